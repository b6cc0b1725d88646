// What orders the tcgen05 instructions: waits, commits and fences, by the PTX manual's consistency model for them.
//
// A warp's loads, its stores, and a thread's mmas and copies are each a queue with two agents. A clock sees the first
// once the work is known to be complete, and the second once a `fence::before_thread_sync` has followed it. What a
// thread has seen counts for its own tcgen05 instructions only from its next `fence::after_thread_sync` on.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

namespace tw::sim::threads {
namespace {

using Mark = TensorMemory::Mark;
using Use = TensorMemory::Use;

Stamp fenced(Stamp stamp) { return {stamp.agent + 1, stamp.tick}; }

} // namespace

Stamp ThreadMachine::open(TensorQueue &queue) {
  if (!queue.agent) {
    queue.agent = ordering_.addAgent();
    ordering_.addAgent();
  }
  queue.isOpen = true;
  return {*queue.agent, queue.closed + 1};
}

Stamp ThreadMachine::issueProduct(Warp &warp, int lane) {
  TensorQueue &queue = warp.products[lane];
  bool wasOpen = queue.isOpen;
  Stamp stamp = open(queue);
  if (!wasOpen)
    cluster_.productStarts[{stamp.agent, stamp.tick}] = now(warp, lane);
  return stamp;
}

ThreadMachine::Lack ThreadMachine::findLack(const Warp &warp, int lane, const Mark &earlier, const Mark &later) const {
  const std::shared_ptr<const Clock> &fence = warp.afterFences[lane];
  auto isBehindFence = [&](Stamp stamp) { return fence && fence->hasSeen(stamp); };
  if (earlier.use == Use::Free)
    return later.use == Use::Free ? Lack::Nothing : Lack::Wait;
  // The manual promises this order only for some pairs. Every published attention kernel needs it for the others, but
  // for a product that takes another's result.
  if (earlier.isQueued() && later.isQueued() && (earlier.use != Use::Accumulator || later.use != Use::Operand) &&
      (earlier.thread == later.thread || isBehindFence(fenced(earlier.stamp))))
    return Lack::Nothing;
  if (!ordering_.isBefore(earlier.stamp, later.thread))
    return Lack::Wait;
  if (later.use == Use::Free || (!earlier.isQueued() && earlier.thread / warpSize == warp.number))
    return Lack::Nothing;
  if (!earlier.isQueued() && !ordering_.isBefore(fenced(earlier.stamp), later.thread))
    return Lack::FenceBefore;
  return isBehindFence(earlier.isQueued() ? earlier.stamp : fenced(earlier.stamp)) ? Lack::Nothing : Lack::FenceAfter;
}

bool ThreadMachine::useCells(const Warp &warp, int lane, Use use, Stamp stamp, Patch patch) {
  if (!tensorMemory_.isAllocated(patch))
    return refuse(Code::OutOfBounds, warp, lane,
                  llvm::formatv("takes lanes {0}-{1} of columns {2}-{3}, which {4} has not allocated", patch.lane,
                                patch.lane + patch.lanes - 1, patch.column, patch.column + patch.columns - 1,
                                describeBlock()));
  Mark mark{use, stamp, warp.thread(lane), warp.team.position()};
  Lack lack = Lack::Nothing;
  std::optional<TensorMemory::Conflict> conflict = tensorMemory_.add(
      patch, mark, [&](const Mark &earlier) { return (lack = findLack(warp, lane, earlier, mark)) == Lack::Nothing; });
  if (!conflict)
    return true;
  auto sideOf = [&](const Mark &each) {
    std::string issuer = describeThread(each.thread);
    if (!each.isQueued())
      issuer = llvm::formatv("warp {0} of {1}", each.thread / warpSize % warps_.size(),
                             grid_.describeBlock(cluster_.blocks[each.thread / warpSize / warps_.size()]->index()));
    return Race::Side{each.writes() ? Kind::Write : Kind::Read, "a " + mnemonic(each.site) + " from " + issuer,
                      each.site};
  };
  std::string rival = "a " + mnemonic(conflict->earlier.site);
  Race race{.element = tensorMemory_.describe(conflict->cell),
            .later = sideOf(mark),
            .earlier = sideOf(conflict->earlier),
            .rival = rival + " that may be in flight",
            .lack = "no barrier or wait lies between them"};
  if (lack != Lack::Wait) {
    race.rival = rival + ", for lack of a fence";
    race.lack = lack == Lack::FenceBefore
                    ? "no `tcgen05.fence::before_thread_sync` comes before the barrier between them"
                    : "no `tcgen05.fence::after_thread_sync` follows the barrier between them";
  }
  if (std::string iteration = describeIteration(warp.team, lane); !iteration.empty())
    race.later.actor += " (" + iteration + ')';
  return report(race);
}

void ThreadMachine::execute(Warp &warp, const WaitColumns &wait) {
  TensorQueue &queue = warp.columnMoves[wait.stores ? 1 : 0];
  if (!requireTensorMemory(warp) || !requireFullWarp(warp) || !queue.isOpen)
    return;
  Clock complete;
  complete.see(queue.close());
  ordering_.acquire(warp.number, warp.activeLanes(), complete);
}

void ThreadMachine::fenceBefore(Warp &warp, LaneMask lanes) {
  Clock moves;
  bool hasMoves = false;
  for (const TensorQueue &queue : warp.columnMoves) {
    if (queue.closed != 0)
      moves.see(fenced({*queue.agent, queue.closed}));
    hasMoves |= queue.closed != 0;
  }
  if (hasMoves)
    ordering_.acquire(warp.number, lanes, moves);
  for (; lanes != 0; lanes &= lanes - 1) {
    if (TensorQueue &queue = warp.products[std::countr_zero(lanes)]; queue.isOpen) {
      Clock issued;
      issued.see(fenced(queue.close()));
      ordering_.acquire(warp.number, lanes & -lanes, issued);
    }
  }
}

void ThreadMachine::execute(Warp &warp, const TensorFence &fence) {
  if (!requireTensorMemory(warp))
    return;
  if (!fence.isAfter)
    return fenceBefore(warp, warp.activeLanes());
  for (int lane : warp.team.lanes())
    warp.afterFences[lane] = ordering_.clockOf(warp.thread(lane));
}

void ThreadMachine::execute(Warp &warp, const TensorCommit &commit) {
  if (!requireTensorMemory(warp, commit.isPair))
    return;
  fenceBefore(warp, warp.activeLanes());
  for (int lane : warp.team.lanes()) {
    for (uint32_t ranks = commit.multicast != 0 ? commit.multicast : 1U << rank_; ranks != 0; ranks &= ranks - 1) {
      ThreadMachine *owner = reachPeer(warp, lane, std::countr_zero(ranks));
      Mbarrier *barrier = owner != nullptr ? owner->findMbarrier(warp, lane, commit.offset) : nullptr;
      if (barrier == nullptr || !count(warp.team, lane, barrier->counts, true, 0))
        return;
      signalAtStep(barrier->gathered);
      ordering_.release(warp.number, LaneMask{1} << lane, barrier->gathered);
      if (const TensorQueue &queue = warp.products[lane]; queue.agent)
        barrier->gathered.see({*queue.agent, queue.closed});
      owner->advance(warp, lane, *barrier);
    }
  }
}

} // namespace tw::sim::threads
