// Barriers, mbarriers, queues, and exchanges within a warp.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>

namespace tw::sim::threads {
namespace {

constexpr unsigned namedBarrierCount = 16;
/// The limit on an mbarrier's arrivals and on the bytes that it waits for.
constexpr int64_t maxMbarrierCount = (1 << 20) - 1;

/// Gives nothing where the source is past either end of the warp.
std::optional<int> sourceLane(ShuffleKind kind, int lane, int64_t operand) {
  auto amount = static_cast<int>(operand & (warpSize - 1));
  switch (kind) {
  case ShuffleKind::Index:
    return amount;
  case ShuffleKind::Xor:
    return lane ^ amount;
  case ShuffleKind::Up:
    return lane >= amount ? std::optional(lane - amount) : std::nullopt;
  case ShuffleKind::Down:
    return lane + amount < warpSize ? std::optional(lane + amount) : std::nullopt;
  }
  llvm_unreachable("every kind is handled");
}

Ordering::Channel channelOf(Queue queue) {
  return queue == Queue::Copies ? Ordering::Channel::Copies : Ordering::Channel::Stores;
}

} // namespace

bool ThreadMachine::execute(Warp &warp, const Barrier &barrier) {
  NamedBarrier &state = namedBarriers_[barrier.id];
  if (!warp.awaitedRound) {
    if (barrier.id >= namedBarrierCount || barrier.count == 0 || barrier.count % warpSize != 0)
      return refuse(Code::DeviceFault, warp, std::nullopt,
                    llvm::formatv("{0} for {1} threads: the id must be below 16, and the count a multiple of 32",
                                  barrier.id, barrier.count));
    if (!requireConverged(warp))
      return false;
    if (!state.arrived.empty() && state.count != barrier.count)
      return refuse(Code::DeviceFault, warp, 0,
                    llvm::formatv("{0} is for {1} threads here, but other warps wait at it for {2}", barrier.id,
                                  barrier.count, state.count),
                    {related(state.arrived.front()->team.position(), "they wait here")});
    state.count = barrier.count;
    state.arrived.push_back(&warp);
    warp.awaitedRound = state.round;
    ordering_.release(warp.index, warp.activeLanes(), state.clock);
    if (state.arrived.size() * warpSize == state.count) {
      for (Warp *arrived : state.arrived)
        ordering_.acquire(arrived->index, arrived->activeLanes(), state.clock);
      state = {.round = state.round + 1};
    }
    spend(launch_.threads / 8);
  }
  if (*warp.awaitedRound == state.round)
    return false;
  warp.awaitedRound.reset();
  return true;
}

void ThreadMachine::execute(Warp &warp, const SyncWarp &) {
  if (!requireConverged(warp))
    return;
  Clock clock;
  ordering_.release(warp.index, warp.activeLanes(), clock);
  ordering_.acquire(warp.index, warp.activeLanes(), clock);
}

void ThreadMachine::execute(Warp &warp, const Elect &elect) {
  if (requireCapability(warp, 90) && requireConverged(warp))
    for (int lane : warp.team.lanes())
      warp.team.set(elect.result, lane, {lane == 0 ? 1U : 0U});
}

void ThreadMachine::execute(Warp &warp, const Shuffle &shuffle) {
  if (!requireConverged(warp))
    return;
  for (int lane : warp.team.lanes()) {
    int source = sourceLane(shuffle.kind, lane, warp.team.integer(shuffle.lane, lane)).value_or(lane);
    warp.team.set(shuffle.result, lane,
                  source < warp.team.width() ? warp.team.get(shuffle.value, source)
                                             : Scalar{0, device_.poisonFor("a lane past the end of the block")});
  }
}

void ThreadMachine::execute(Warp &warp, const Commit &commit) {
  if (commit.queue != Queue::Gemms)
    for (int lane : warp.team.lanes())
      ordering_.commit(channelOf(commit.queue), warp.thread(lane));
  else if (joinWarpGroup(warp, 0))
    ++warp.gemmsCommitted;
}

void ThreadMachine::execute(Warp &warp, const Wait &wait) {
  if (wait.queue != Queue::Gemms) {
    for (int lane : warp.team.lanes())
      ordering_.wait(channelOf(wait.queue), warp.thread(lane), wait.pending);
  } else if (joinWarpGroup(warp, 0) && warp.gemmsCommitted > warp.gemmsCompleted + wait.pending) {
    warp.gemmsCompleted = warp.gemmsCommitted - wait.pending;
    Clock clock;
    clock.see({warp.gemmAgent, warp.gemmsCompleted});
    ordering_.acquire(warp.index, warp.activeLanes(), clock);
  }
}

void ThreadMachine::execute(Warp &warp, const FenceProxy &) {
  if (requireCapability(warp, 90))
    ordering_.fence(warp.index, warp.activeLanes());
}

void ThreadMachine::execute(Warp &warp, const SetMaxRegisters &set) {
  if (!requireCapability(warp, 90) || !joinWarpGroup(warp, 0))
    return;
  auto count = static_cast<int>(set.count);
  if (count < 24 || count > 256 || count % 8 != 0)
    refuse(Code::DeviceFault, warp, 0, "takes a multiple of 8 from 24 to 256, not " + llvm::Twine(count));
  else if (!set.increase && count > warp.registers)
    refuse(Code::DeviceFault, warp, 0, llvm::formatv("cannot decrease from {0} to {1}", warp.registers, count));
  warp.registers = count;
}

void ThreadMachine::execute(Warp &warp, const MbarrierInit &init) {
  if (init.arrivals < 1 || init.arrivals > maxMbarrierCount) {
    refuse(Code::DeviceFault, warp, std::nullopt, "cannot expect " + llvm::Twine(init.arrivals) + " arrivals");
    return;
  }
  for (int lane : warp.team.lanes()) {
    int64_t offset = warp.team.integer(init.offset, lane);
    if (!accessShared(warp, lane, Kind::Write, now(warp, lane), offset, mbarrierBytes))
      return;
    holdsMbarrier_[offset / mbarrierBytes] = true;
    mbarriers_[offset] = {.agent = ordering_.addAgent(), .arrivals = init.arrivals, .pendingArrivals = init.arrivals};
  }
}

ThreadMachine::Mbarrier *ThreadMachine::findMbarrier(const Warp &warp, int lane, Register offset) {
  auto found = mbarriers_.find(warp.team.integer(offset, lane));
  if (found == mbarriers_.end()) {
    refuse(Code::DeviceFault, warp, lane,
           "uses shared byte " + llvm::Twine(warp.team.integer(offset, lane)) + ", where no mbarrier is initialised");
    return nullptr;
  }
  RaceDetector::Access use{Kind::Read,           warp.thread(lane), now(warp, lane),
                           warp.team.position(), found->first,      mbarrierBytes};
  return checkRace(warp, lane, use) ? &found->second : nullptr;
}

void ThreadMachine::advance(const Warp &warp, int lane, Mbarrier &barrier) {
  if (std::abs(barrier.pendingBytes) > maxMbarrierCount)
    refuse(Code::DeviceFault, warp, lane, "leaves the mbarrier with more bytes than it can count");
  if (barrier.pendingArrivals != 0 || barrier.pendingBytes != 0)
    return;
  // A parity wait that came after this would take the new phase for the one that it wants, and hang.
  for (const Pending &wait : barrier.waits)
    if (!barrier.gathered.hasSeen(wait.stamp))
      refuse(Code::Deadlock, warp, lane,
             llvm::formatv("can complete phase {0} of its mbarrier before thread {1} has seen the phase before",
                           barrier.phases, *ordering_.threadOf(wait.stamp.agent)),
             {related(wait.site, "that thread could wait here for ever")});
  barrier.waits.clear();
  barrier.pendingArrivals = barrier.arrivals;
  barrier.gathered.see({barrier.agent, ++barrier.phases});
  barrier.published = barrier.gathered;
}

void ThreadMachine::execute(Warp &warp, const MbarrierArrive &arrive) {
  for (int lane : warp.team.lanes()) {
    Mbarrier *barrier = findMbarrier(warp, lane, arrive.offset);
    if (barrier == nullptr)
      return;
    if (barrier->pendingArrivals == 0) {
      refuse(Code::DeviceFault, warp, lane,
             llvm::formatv("is one too many: phase {0} has had all its arrivals, and still counts {1} bytes",
                           barrier->phases, barrier->pendingBytes));
      return;
    }
    ordering_.release(warp.index, LaneMask{1} << lane, barrier->gathered);
    barrier->pendingBytes += arrive.expectBytes;
    --barrier->pendingArrivals;
    advance(warp, lane, *barrier);
  }
}

bool ThreadMachine::execute(Warp &warp, const MbarrierWait &wait) {
  llvm::SmallMapVector<Mbarrier *, LaneMask, 1> waiters;
  for (int lane : warp.team.lanes()) {
    Mbarrier *barrier = findMbarrier(warp, lane, wait.offset);
    if (barrier == nullptr)
      return false;
    int64_t parity = warp.team.integer(wait.parity, lane);
    if (parity != 0 && parity != 1)
      return refuse(Code::DeviceFault, warp, lane, "takes a parity of 0 or 1, not " + llvm::Twine(parity));
    if (barrier->phases % 2 == parity)
      return false;
    if (barrier->phases > 1 && !ordering_.isBefore({barrier->agent, barrier->phases - 1}, warp.thread(lane)))
      return refuse(Code::DataRace, warp, lane,
                    llvm::formatv("for phase {0} does not come after phase {1}, so it could pass on an older one",
                                  barrier->phases - 1, barrier->phases - 2));
    waiters[barrier] |= LaneMask{1} << lane;
  }
  for (auto [barrier, lanes] : waiters) {
    for (LaneMask rest = lanes; rest != 0; rest &= rest - 1)
      barrier->waits.push_back({now(warp, std::countr_zero(rest)), warp.team.position()});
    barrier->phasesAwaited = barrier->phases;
    ordering_.acquire(warp.index, lanes, barrier->published);
  }
  spend(launch_.threads / 8);
  return true;
}

} // namespace tw::sim::threads
