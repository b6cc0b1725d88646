// Finds reads of tensor memory that nothing has written, by playing the trace's touches on a map of each allocation.
//
// The checks of flow follow one buffer through one block in the order of its source. This takes what they cannot:
// overlays, pairs of blocks, and a gemm whose accumulator another role reads.
#include "analysis/checks/sync/Columns.h"
#include "analysis/checks/sync/Reporter.h"
#include "ir/Blackwell.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

struct Written {
  std::array<LaneSet, tmemColumns> columns;
  bool isUnknown = false;
};

auto columnsOf(const Stripe &stripe) {
  auto clamp = [](int64_t column) { return std::min<int64_t>(column, tmemColumns); };
  return llvm::seq(clamp(stripe.beginBit / columnBits), clamp(llvm::divideCeilSigned(stripe.endBit, columnBits)));
}

class UnwrittenChecker {
public:
  UnwrittenChecker(Reporter &reporter, const Schedule &schedule)
      : reporter_(reporter), schedule_(schedule), trace_(schedule.trace) {}

  bool run() {
    for (Place place : schedule_.touches)
      if (const Touch &touch = trace_.touchAt(place);
          touch.access.scope == tile::Scope::Tmem && trace_.strands[place.strand].group->threads[touch.threads.first])
        play(place);
    return !reported_.empty();
  }

private:
  bool hasTouch(const Touch &like, function_ref<bool(const Touch &)> accepts) const {
    return llvm::any_of(trace_.script.touches,
                        [&](const Touch &other) { return other.root == like.root && accepts(other); });
  }

  bool isOurs(const Touch &read) const {
    // Threads that rescale an accumulator may do so once before the gemm that clears it.
    if (!read.access.writes && hasTouch(read, [&](const Touch &other) {
          return other.view == read.view && other.access.writes && other.threads == read.threads &&
                 other.flight == Flight::None && read.flight == Flight::None;
        }))
      return false;
    return facts::hasViews(facts::allocOf(read.access.root)) || hasTouch(read, [&](const Touch &other) {
             return (other.access.writes && other.reachesPair) ||
                    (read.access.writes && other.access.reads && other.threads != read.threads &&
                     ir::synchronizesByHand(trace_.script.launch));
           });
  }

  void play(Place place) {
    const Touch &touch = trace_.touchAt(place);
    Written &written = written_[{trace_[place].rank, touch.root}];
    std::optional<SmallVector<Stripe, 2>> stripes = stripesOf(trace_, place);
    written.isUnknown |= touch.access.writes && !stripes;
    if (!stripes || written.isUnknown)
      return;
    if (touch.access.reads && !trace_[place].overwrites && !reported_.contains(touch.root))
      checkRead(place, *stripes, written);
    for (const Stripe &stripe : touch.access.writes ? *stripes : ArrayRef<Stripe>())
      for (int64_t column : columnsOf(stripe))
        written.columns[column] |= stripe.lanes;
  }

  void checkRead(Place place, ArrayRef<Stripe> stripes, const Written &written) {
    const Touch &touch = trace_.touchAt(place);
    SmallVector<int64_t, 3> element;
    bool isEntire = true;
    for (const Stripe &stripe : stripes) {
      for (int64_t column : columnsOf(stripe)) {
        LaneSet missing = stripe.lanes & ~written.columns[column];
        isEntire &= missing == stripe.lanes;
        if (missing.any() && element.empty())
          element = commonElement(touch.view, stripe, {missing, column * columnBits, (column + 1) * columnBits});
      }
    }
    // A gemm is given all the words of its scales, and reads only some. A copy's spare rows or columns may go nowhere.
    auto gemm = dyn_cast<blackwell::GemmOp>(touch.access.op());
    bool needsAll = gemm && (touch.access.writes || touch.access.operand == &gemm.getAMutable());
    if (!element.empty() && (isEntire || needsAll) && isOurs(touch) && !followsGap(schedule_, place))
      report(place, element, isEntire);
  }

  void report(Place place, ArrayRef<int64_t> element, bool isEntire) {
    const Touch &touch = trace_.touchAt(place);
    reported_.insert(touch.root);
    std::string message =
        llvm::formatv("{0}\n`{1}[{2:$[, ]}]` holds an undefined value{3}{4}.{5}",
                      llvm::formatv(!isEntire             ? "more of `{0}` is read here than has been written"
                                    : touch.access.writes ? "this accumulates into `{0}` before anything has set it"
                                                          : "`{0}` is read before anything has written it",
                                    facts::nameOf(touch.view)),
                      facts::nameOf(touch.view), llvm::iterator_range(element), reporter_.when(place),
                      trace_.ranks > 1 ? " in the cluster's block " + std::to_string(trace_[place].rank) : "",
                      touch.access.writes ? " The first gemm of a sum takes `clear_accum=True`." : "");
    Diagnostic &finding = reporter_.report(Code::UninitializedRead, touch.access.op()->getLoc(), message,
                                           "that this value reaches a result");
    relate(finding, touch.view.getLoc(), "a new buffer holds whatever was there before");
  }

  Reporter &reporter_;
  const Schedule &schedule_;
  const Trace &trace_;
  std::map<std::pair<int, int>, Written> written_; ///< By rank and allocation.
  DenseSet<int> reported_;
};

} // namespace

bool reportUnwrittenColumns(Reporter &reporter, const Schedule &schedule) {
  return UnwrittenChecker(reporter, schedule).run();
}

} // namespace tw::checks::sync
