// The edits that mend a count, a parity or a missing wait.
#include "analysis/checks/sync/Reporter.h"

#include "ir/Location.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

using syntax::Node;

/// A time at which a wait runs, with the parity that it should have.
struct Wanted {
  Place place;
  int parity;
};

std::optional<int64_t> valueAt(const Trace &trace, Place place, StringRef variable) {
  const Strand &strand = trace.strands[place.strand];
  for (int lap = trace[place].lap; lap >= 0; lap = strand.laps[lap].outer)
    if (variableOf(strand.laps[lap].loop) == variable)
      return strand.laps[lap].value;
  return std::nullopt;
}

/// The simplest expression of one loop's variable that gives all the parities, or nothing.
std::string expressionFor(const Trace &trace, ArrayRef<Wanted> wanted, int64_t slots) {
  int first = wanted.front().parity;
  if (llvm::all_of(wanted, [&](Wanted time) { return time.parity == first; }))
    return std::to_string(first);
  for (Operation *loop = trace[wanted.front().place].op; loop; loop = loop->getParentOp()) {
    StringRef name = variableOf(loop);
    for (int64_t period : {int64_t{1}, slots}) {
      for (int shift : {0, 1}) {
        auto fits = [&](Wanted time) {
          std::optional<int64_t> value = valueAt(trace, time.place, name);
          return value && *value >= 0 && (*value / period + shift) % 2 == time.parity;
        };
        if (name.empty() || !llvm::all_of(wanted, fits))
          continue;
        std::string lap = name.str() + (period == 1 ? "" : " // " + std::to_string(period)) + (shift ? " + 1" : "");
        return (lap == name ? lap : "(" + lap + ")") + " % 2";
      }
    }
  }
  return {};
}

const Node *statementAt(Reporter &reporter, Operation *op) {
  const Node *node = reporter.context.nodeAt(op->getLoc());
  return node ? syntax::statementOf(*node) : nullptr;
}

/// Moves a barrier that starts a branch to before that branch.
void proposeLifting(Reporter &reporter, Diagnostic &finding, Operation *barrier) {
  const Node *statement = statementAt(reporter, barrier);
  const Node *block = statement ? syntax::parentOf(*statement) : nullptr;
  const Node *branch = block ? syntax::parentOf(*block) : nullptr;
  if (branch && block->children.front() == statement &&
      (branch->is(syntax::Kind::If) || branch->is(syntax::Kind::With)))
    finding.fixes.push_back({"move the barrier ahead of the branch",
                             {syntax::insertBefore(*branch, statement->source()), syntax::remove(*statement)}});
}

/// What follows the language's alias in a statement that ends the work of a touch; nothing if that is not plain.
std::string waitFor(Reporter &reporter, const Hazard &hazard) {
  const Trace &trace = reporter.trace;
  const Touch &fault = trace.touchAt(hazard.fault);
  const Event &work = trace[hazard.other];
  const Touch &other = trace.script.touches[work.target];
  if (other.flight == Flight::Load) {
    const Node *call = callAt(reporter.context, work.op);
    const Node *barrier = call ? syntax::argumentOf(*call, 2, "barrier") : nullptr;
    return barrier && work.lap < 0 ? ("mbarrier_wait_parity(" + barrier->source() + ", 0)").str() : "";
  }
  if (other.flight == Flight::Products) {
    const Node *call = callAt(reporter.context, work.op);
    const Node *barrier = call ? syntax::argumentOf(*call, SIZE_MAX, "mbar") : nullptr;
    return barrier && barrier->source() != "None" && work.lap < 0
               ? ("mbarrier_wait_parity(" + barrier->source() + ", 0)").str()
               : "";
  }
  if (fault.threads != other.threads || (other.flight == Flight::None && !trace.script.barriersAreOff))
    return {};
  constexpr std::array waits = {"ptx_wait_group(0)", "tma_store_wait()", "wait_wgmma(0)", "", "", "sync_threads()"};
  return waits[static_cast<size_t>(other.flight)];
}

} // namespace

void proposeParity(Reporter &reporter, Diagnostic &finding, Place wait, const Repair &repair) {
  const Trace &trace = reporter.trace;
  const Node *call = callAt(reporter.context, trace[wait].op);
  const Node *argument = call ? syntax::argumentOf(*call, 1, "parity") : nullptr;
  if (!argument)
    return;
  SmallPtrSet<Operation *, 4> copies;
  for (Operation *op : repair.waits)
    if (ir::originOf(op->getLoc()).range == finding.range)
      copies.insert(op);
  SmallVector<Wanted> wanted;
  DenseMap<std::pair<int, int>, int> firsts;
  bool isInverted = true;
  trace.forEach(Event::Kind::Await, [&](Place place, const Event &event) {
    int first = firsts.try_emplace({place.strand, event.target}, event.amount).first->second;
    if (!copies.contains(event.op))
      return;
    wanted.push_back({place, repairedParity(event, first, repair.parity)});
    isInverted &= wanted.back().parity != event.amount;
  });
  tile::AllocOp alloc = trace.script.mbarriers[trace[wait].target].alloc;
  std::string text = expressionFor(trace, wanted, std::ssize(*alloc.getArrivals()));
  if (text.empty() && isInverted)
    text =
        (argument->is(syntax::Kind::Name) ? argument->source().str() : "(" + argument->source().str() + ")") + " ^ 1";
  if (!text.empty())
    finding.fixes.push_back({"wait for parity `" + text + "`", {syntax::replace(*argument, text)}});
}

void proposeCounts(Reporter &reporter, Diagnostic &finding, int mbarrier, const Repair &repair) {
  ArrayRef<Mbarrier> barriers = reporter.trace.script.mbarriers;
  tile::AllocOp alloc = barriers[mbarrier].alloc;
  const Node *call = callAt(reporter.context, alloc);
  const Node *argument = call ? syntax::argumentOf(*call, 0, "arrive_count") : nullptr;
  if (!argument)
    return;
  SmallVector<std::string> counts;
  for (int number = mbarrier - barriers[mbarrier].index; counts.size() < alloc.getArrivals()->size(); ++number)
    counts.push_back(std::to_string(repair.counts.lookup_or(number, barriers[number].expected)));
  const Node &list = argument->is(syntax::Kind::Binary) ? (*argument)[0] : *argument;
  Edit edit = syntax::replace(*argument, "[" + llvm::join(counts, ", ") + "]");
  if (list.is(syntax::Kind::List) && list.children.size() == 1 && llvm::all_equal(counts))
    edit = syntax::replace(list[0], counts.front());
  else if (counts.size() == 1)
    edit = syntax::replace(*argument, counts.front());
  finding.fixes.push_back({"expect " + std::to_string(repair.counts.lookup(mbarrier)) + " in each phase", {edit}});
}

void proposeWait(Reporter &reporter, Diagnostic &finding, const Hazard &hazard) {
  if (hazard.partialBarrier)
    return proposeLifting(reporter, finding, hazard.partialBarrier);
  const Trace &trace = reporter.trace;
  const Node *statement = statementAt(reporter, trace.touchAt(hazard.fault).statement);
  std::string wait = waitFor(reporter, hazard);
  if (!statement || wait.empty())
    return;
  wait = syntax::languageAliasOf(*statement->tree) + "." + wait;
  finding.fixes.push_back({"call `" + wait + "` first", {syntax::insertBefore(*statement, wait)}});
}

} // namespace tw::checks::sync
