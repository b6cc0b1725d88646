// Mbarriers, queues and fences.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>

namespace tw::sim::threads {
namespace {

/// The limit on an mbarrier's arrivals.
constexpr int64_t maxMbarrierCount = (1 << 20) - 1;

Ordering::Channel channelOf(Queue queue) {
  return queue == Queue::Copies ? Ordering::Channel::Copies : Ordering::Channel::Stores;
}

} // namespace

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
    // Authors let one thread release a tile for its whole warp group, as CUTLASS does.
    for (const Warp &member : llvm::ArrayRef(warps_).slice(warp.index - warp.index % warpsPerGroup, warpsPerGroup))
      if (isByHand_ || &member == &warp)
        clock.see({member.gemmAgent, warp.gemmsCompleted});
    ordering_.acquire(warp.number, warp.activeLanes(), clock);
  }
}

void ThreadMachine::execute(Warp &warp, const FenceProxy &) {
  if (requireCapability(warp, 90))
    ordering_.fence(warp.number, warp.activeLanes());
}

void ThreadMachine::execute(Warp &warp, const SetMaxRegisters &set) {
  if (!requireCapability(warp, 90) || !joinWarpGroup(warp, llvm::hash_combine(set.count, set.increase)))
    return;
  auto count = static_cast<int>(set.count);
  if (count < 24 || count > 256 || count % 8 != 0)
    refuse(Code::DeviceFault, warp, 0, "takes a multiple of 8 from 24 to 256, not " + llvm::Twine(count));
  else if (!set.increase && count > warp.registers)
    refuse(Code::DeviceFault, warp, 0, llvm::formatv("cannot decrease from {0} to {1}", warp.registers, count));
  warp.registers = count;
  warp.registersSite = warp.team.position();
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
    mbarriers_[offset] = {.offset = offset, .agent = ordering_.addAgent(), .counts = {init.arrivals}};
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
  if (!barrier.counts.isDue())
    return;
  // A parity wait that came after this would take the new phase for the one that it wants, and hang.
  for (const Passage &wait : barrier.waits)
    if (llvm::none_of(wait.stamps, [&](Stamp stamp) { return barrier.gathered.hasSeen(stamp); }))
      tolerate(Code::Deadlock, warp, lane,
               llvm::formatv("can complete phase {0} of {1} before thread {2} has seen the phase before",
                             barrier.counts.phases, describeShared(barrier.offset, wait.site),
                             *ordering_.threadOf(wait.stamps.front().agent) - warps_.front().thread(0)),
               related(wait.site, "that thread could wait here for ever"));
  barrier.waits.clear();
  barrier.counts.startNext();
  barrier.gathered.see({barrier.agent, barrier.counts.phases});
  barrier.published = barrier.gathered;
}

void ThreadMachine::execute(Warp &warp, const MbarrierSignal &signal) {
  bool arrives = signal.kind != common::Signal::Expect;
  for (int lane : warp.team.lanes()) {
    ThreadMachine *owner = reachPeer(warp, lane, warp.team.integer(signal.rank, lane));
    Mbarrier *barrier = owner != nullptr ? owner->findMbarrier(warp, lane, signal.offset) : nullptr;
    if (barrier == nullptr || !count(warp.team, lane, barrier->counts, arrives, warp.team.integer(signal.bytes, lane)))
      return;
    signalAtStep(barrier->gathered);
    if (arrives)
      ordering_.release(warp.number, LaneMask{1} << lane, barrier->gathered);
    if (signal.kind == common::Signal::ArriveAfterCopies)
      barrier->gathered.see(ordering_.cut(Channel::Copies, warp.thread(lane)));
    owner->advance(warp, lane, *barrier);
  }
}

bool ThreadMachine::execute(Warp &warp, const MbarrierWait &await) {
  llvm::SmallMapVector<Mbarrier *, LaneMask, 1> passing;
  Lanes waiting;
  for (uint16_t lane : warp.team.lanes()) {
    int64_t offset = warp.team.integer(await.offset, lane);
    std::optional<int64_t> parity = parityOf(warp.team, lane, await.parity);
    auto found = mbarriers_.find(offset);
    if (parity && found != mbarriers_.end() && found->second.counts.holds(*parity)) {
      waiting.push_back(lane);
      wait(warp.team, lane, [&] {
        return llvm::formatv("at {0}, {1}", describeShared(offset, warp.team.position()),
                             found->second.counts.describe())
            .str();
      });
      continue;
    }
    Mbarrier *barrier = findMbarrier(warp, lane, await.offset);
    if (barrier == nullptr)
      return false;
    Tick phases = barrier->counts.phases;
    if (phases > 1 && !ordering_.isBefore({barrier->agent, phases - 1}, warp.thread(lane)) &&
        !tolerate(Code::DataRace, warp, lane,
                  llvm::formatv("for phase {0} of {1} does not come after phase {2}, so it could pass on an older one",
                                phases - 1, describeShared(offset, warp.team.position()), phases - 2)))
      return false;
    passing[barrier] |= LaneMask{1} << lane;
  }
  for (auto [barrier, lanes] : passing) {
    Passage &passage = barrier->waits.emplace_back(Passage{{}, warp.team.position()});
    for (LaneMask rest = lanes; rest != 0; rest &= rest - 1)
      passage.stamps.push_back(now(warp, std::countr_zero(rest)));
    barrier->phasesAwaited = barrier->counts.phases;
    ordering_.acquire(warp.number, lanes, barrier->published);
    waitUntilStep(barrier->published);
    spend(launch_.threads / 8);
  }
  return passAllBut(warp.team, waiting);
}

} // namespace tw::sim::threads
