#include "analysis/checks/sync/Reporter.h"

#include "ir/Location.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks::sync {

std::string describe(const Threads &threads) {
  SmallVector<int> members;
  for (int thread = 0; thread < maxThreadsPerBlock; ++thread)
    if (threads[thread])
      members.push_back(thread);
  if (members.size() == 1)
    return "thread " + std::to_string(members.front());
  if (members.back() - members.front() + 1 == std::ssize(members))
    return llvm::formatv("threads {0}-{1}", members.front(), members.back());
  return llvm::formatv("{0} threads from {1} to {2}", members.size(), members.front(), members.back());
}

StringRef variableOf(Operation *loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  return counted ? ir::givenName(counted.getInductionVar()) : "";
}

Diagnostic &Reporter::report(Code code, Location location, std::string message, StringRef unproven,
                             bool holdsForAnySize) {
  if (unproven.empty() && trace.script.guesses && !holdsForAnySize)
    unproven = "the path depends on run-time sizes or data, of which two samples were tried";
  if (!unproven.empty())
    message.insert(std::min(message.find('\n'), message.size()), ("\nNot proven: " + unproven + ".").str());
  return context.report(code, unproven.empty() ? Severity::Error : Severity::Warning, location, std::move(message));
}

std::string Reporter::who(Place place) const {
  Threads threads;
  int rank = trace.strands[place.strand].rank;
  for (const Strand &strand : trace.strands)
    if (strand.rank == rank &&
        llvm::any_of(strand.events, [&](const Event &event) { return event.op == trace[place].op; }))
      threads |= strand.group->threads;
  return describe(threads) + (trace.ranks > 1 ? " of the cluster's block " + std::to_string(rank) : "");
}

std::string Reporter::when(Place place) const {
  const Strand &strand = trace.strands[place.strand];
  SmallVector<std::string> parts;
  for (int lap = trace[place].lap; lap >= 0; lap = strand.laps[lap].outer) {
    StringRef name = variableOf(strand.laps[lap].loop);
    parts.push_back((name.empty() ? "iteration " : name.str() + " = ") + std::to_string(strand.laps[lap].value));
  }
  std::string text = parts.empty() ? "" : " at " + llvm::join(llvm::reverse(parts), ", ");
  if (trace.ranks == 1 && strand.block != std::array<int64_t, 3>{})
    text += llvm::formatv(" in block ({0}, {1}, {2})", strand.block[0], strand.block[1], strand.block[2]);
  return text;
}

std::string Reporter::nameOf(int mbarrier) const {
  tile::AllocOp alloc = trace.script.mbarriers[mbarrier].alloc;
  if (alloc.getArrivals()->size() == 1)
    return ("`" + alloc.getName() + "`").str();
  return llvm::formatv("`{0}[{1}]`", alloc.getName(), trace.script.mbarriers[mbarrier].index);
}

void Reporter::linkUses(Diagnostic &finding, int mbarrier) const {
  tile::AllocOp alloc = trace.script.mbarriers[mbarrier].alloc;
  auto link = [&](Operation *op, const Twine &message) {
    if (ir::originOf(op->getLoc()).range != finding.range)
      relate(finding, op->getLoc(), message.str());
  };
  link(alloc, "`" + alloc.getName() + "` is made here");
  SmallPtrSet<Operation *, 8> linked;
  for (Event::Kind kind : {Event::Kind::Signal, Event::Kind::Await})
    trace.forEach(kind, [&](Place place, const Event &event) {
      if (trace.script.mbarriers[event.target].alloc != alloc || !linked.insert(event.op).second)
        return;
      StringRef what = kind == Event::Kind::Await ? "a wait"
                       : event.amount != 0        ? "an arrival"
                       : event.bytes > 0          ? "bytes are announced"
                                                  : "a load, which does not arrive,";
      link(event.op, what + " by " + who(place));
    });
}

const syntax::Node *callAt(Context &context, Operation *op) {
  const syntax::Node *node = context.nodeAt(op->getLoc());
  if (node && (node->is(syntax::Kind::Expression) || node->is(syntax::Kind::Assign)))
    node = node->children.front();
  return node && node->is(syntax::Kind::Call) ? node : nullptr;
}

} // namespace tw::checks::sync
