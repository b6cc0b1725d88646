// Turns hazards into findings, one for each wait that is missing.
#include "analysis/checks/sync/Reporter.h"
#include "ir/Blackwell.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;

namespace tw::checks::sync {
namespace {

StringRef nameOf(Flight flight) {
  constexpr std::array names = {"an asynchronous copy", "a TMA store", "an asynchronous gemm", "a TMA load",
                                "a tcgen05 gemm"};
  return names[static_cast<size_t>(flight)];
}

StringRef cureFor(Flight flight) {
  constexpr std::array cures = {"No `T.ptx_wait_group` that ends its group", "No `T.tma_store_wait` that ends it",
                                "No `T.wait_wgmma` that ends it", "No wait for its phase of the barrier",
                                "No wait for its `mbar`, or for a later `T.tcgen05_mma_arrive`,"};
  return flight == Flight::None ? "No barrier" : cures[static_cast<size_t>(flight)];
}

bool isInPipeline(Operation *op) {
  for (; op; op = op->getParentOp())
    if (op->hasAttr(tile::stagesAttr))
      return true;
  return false;
}

bool isOfOverlays(const Touch &first, const Touch &second) {
  return first.access.scope == tile::Scope::Tmem && first.view != second.view;
}

class HazardReporter {
public:
  HazardReporter(Reporter &reporter, const Hazard &hazard)
      : reporter_(reporter), trace_(reporter.trace), hazard_(hazard), fault_(trace_.touchAt(hazard.fault)),
        other_(trace_.touchAt(hazard.other)), name_(facts::nameOf(fault_.view)) {}

  void reportPartialBarrier() {
    Operation *barrier = hazard_.partialBarrier;
    ir::ThreadRange role = ir::threadsOf(barrier);
    std::string message =
        llvm::formatv("only threads {0}-{1} reach this barrier, but they go on to read what the others write\n{2}\n"
                      "In a branch on the thread index it covers that branch alone.{3}",
                      role.first, role.end() - 1, witness(),
                      trace_.script.barriersAreOff ? "" : " Tilewright adds a barrier; TileLang does not.");
    Diagnostic &finding = reporter_.report(Code::BarrierDivergence, barrier->getLoc(), message,
                                           other_.isScalar ? "" : "which threads write what they read");
    relate(finding, other_.access.op()->getLoc(), "the write");
    relate(finding, fault_.access.op()->getLoc(), "the read");
    proposeWait(reporter_, finding, hazard_);
  }

  void reportMissing() {
    bool reads = !fault_.access.writes;
    std::string message = llvm::formatv(
        "`{0}` is {1} while {2} may still be {3} {6}\n{4} {5} comes between.", name_, reads ? "read" : "written",
        other_.flight == Flight::None ? actor(hazard_.other, hazard_.overlap.firstThread) : describeWork(),
        other_.access.writes ? "writing" : "reading", witness(), cureFor(other_.flight),
        isOfOverlays(fault_, other_) ? "`" + facts::nameOf(other_.view).str() + "` in the same columns" : "it");
    if (other_.strandedIn && !trace_.script.barriersAreOff)
      message += "\nThe compiler can put none in a loop that only some threads run.";
    // Only the role that starts a queue's work can wait for it.
    const Event &work = trace_[hazard_.other];
    bool isHandedOverEarly = other_.flight < Flight::Load && work.signalled < 0 && hazard_.followsStart &&
                             !other_.threads.overlaps(fault_.threads);
    const Touch &blamed = isHandedOverEarly ? other_ : fault_;
    const Touch &linked = isHandedOverEarly ? fault_ : other_;
    Diagnostic &finding = reporter_.report(isOfOverlays(fault_, other_) ? Code::TmemOverlap : Code::MissingBarrier,
                                           blamed.access.op()->getLoc(), message, unproven());
    relate(finding, linked.access.op()->getLoc(), linked.access.writes ? "the write" : "the read");
    if (work.signalled >= 0)
      reporter_.linkUses(finding, trace_[{hazard_.other.strand, work.signalled}].target);
    proposeWait(reporter_, finding, hazard_);
  }

private:
  std::string describeWork() const {
    if (isa<blackwell::CopyScalesOp>(other_.access.op()))
      return "a copy of scales";
    return isa<blackwell::CancelOp>(other_.access.op()) ? "a request to cancel a cluster" : nameOf(other_.flight).str();
  }

  std::string actor(Place place, int thread) const {
    return thread == anyThread ? reporter_.who(place) : "thread " + std::to_string(thread);
  }

  std::string witness() const {
    auto deed = [&](const Touch &touch, Place place, int thread) {
      return (touch.access.writes ? "written by " : "read by ") + actor(place, thread) + reporter_.when(place);
    };
    return llvm::formatv("`{0}[{1:$[, ]}]` is {2}, and {3}.", name_, llvm::iterator_range(hazard_.overlap.element),
                         deed(other_, hazard_.other, hazard_.overlap.firstThread),
                         deed(fault_, hazard_.fault, hazard_.overlap.secondThread));
  }

  StringRef unproven() const {
    if (!fault_.isToMemory())
      return "that it matters here, since Tilewright adds the wait; TileLang does not";
    if (hazard_.overlap.doubt)
      return "that both are made, which depends on data";
    if (isOutrun(trace_, hazard_))
      return "that the result changes, since the product has been issued and a load is usually slower";
    if (isInPipeline(fault_.access.op()) || isInPipeline(other_.access.op()))
      return "a pipelined loop may give each iteration its own copy, or add the wait";
    if (fault_.flight == Flight::None && other_.flight == Flight::None)
      return "that the result changes, since the timing may always favour one order";
    return {};
  }

  Reporter &reporter_;
  const Trace &trace_;
  const Hazard &hazard_;
  const Touch &fault_, &other_;
  StringRef name_;
};

} // namespace

bool reportHazards(Reporter &reporter, ArrayRef<Hazard> hazards) {
  const Trace &trace = reporter.trace;
  // One missing wait exposes every buffer that two roles hand over in a loop, in both directions.
  std::set<std::tuple<ir::ThreadRange, ir::ThreadRange, bool>> handovers;
  DenseSet<int> roots;
  // A gemm that is not awaited exposes its registers and its shared operands. The first of them counts, since the wait
  // that the compiler adds for the registers ends its reading too.
  std::set<ir::ThreadRange> unawaited;
  // A missing wait exposes a buffer's overlays too, so those come last. So does what only timing excuses.
  auto ordered = llvm::to_vector<4>(hazards);
  std::ranges::stable_partition(ordered, [&](const Hazard &hazard) {
    return !isOfOverlays(trace.touchAt(hazard.fault), trace.touchAt(hazard.other)) && !isOutrun(trace, hazard);
  });
  for (const Hazard &hazard : ordered) {
    const Touch &fault = trace.touchAt(hazard.fault);
    const Touch &other = trace.touchAt(hazard.other);
    if (other.flight == Flight::Gemms && !unawaited.insert(other.threads).second)
      continue;
    bool isNew = roots.insert(fault.root).second;
    isNew &= handovers
                 .emplace(std::min(fault.threads, other.threads), std::max(fault.threads, other.threads),
                          trace[hazard.fault].lap < 0 && trace[hazard.other].lap < 0)
                 .second;
    if (isNew && hazard.partialBarrier)
      HazardReporter(reporter, hazard).reportPartialBarrier();
    else if (isNew)
      HazardReporter(reporter, hazard).reportMissing();
  }
  return !hazards.empty();
}

} // namespace tw::checks::sync
