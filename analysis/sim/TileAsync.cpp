// Mbarriers, and the copies that an author starts and waits for by hand.
#include "analysis/sim/TileMachine.h"

#include "llvm/Support/FormatVariadic.h"

#include <bit>

namespace tw::sim::tiles {

bool TileMachine::execute(Team &team, const Gather &gather) {
  auto [first, count] = gather.crew;
  return !team.isElsewhere(first, count) ||
         wait(
             team, team.lanes(),
             [&] {
               return llvm::formatv("at a {0} for the rest of threads {1} to {2}", mnemonic(team.position()), first,
                                    first + count - 1)
                   .str();
             },
             true);
}

Phases *TileMachine::findMbarrier(const Team &team, int lane, Mbarrier barrier) {
  std::vector<Phases> &barriers = mbarriers_[declarations_.buffers[barrier.buffer].storage];
  int64_t index = team.integer(barrier.index, lane);
  if (index >= 0 && index < std::ssize(barriers))
    return &barriers[index];
  faultOnBounds(team, lane, viewOf(team, barrier.buffer), index);
  return nullptr;
}

void TileMachine::signal(const Team &team, int lane, Mbarrier barrier, bool arrives, int64_t bytes) {
  Phases *phases = findMbarrier(team, lane, barrier);
  if (phases != nullptr && count(team, lane, *phases, arrives, bytes) && phases->isDue())
    phases->startNext();
}

void TileMachine::execute(Team &team, const Signal &op) {
  activity_.changesShared = true;
  int lastWarp = -1;
  for (int lane : team.lanes())
    if (std::exchange(lastWarp, lane / warpSize) != lane / warpSize || !op.isOncePerWarp)
      if (TileMachine *owner = peerOf(team, lane, team.integer(op.rank, lane)))
        owner->signal(team, lane, op.barrier, op.arrives, team.integer(op.bytes, lane));
}

bool TileMachine::execute(Team &team, const Await &await) {
  Lanes waiting;
  for (uint16_t lane : team.lanes()) {
    const Phases *phases = findMbarrier(team, lane, await.barrier);
    std::optional<int64_t> parity = parityOf(team, lane, await.parity);
    if (phases == nullptr || !parity)
      return false;
    if (!phases->holds(*parity))
      continue;
    waiting.push_back(lane);
    wait(team, lane, [&] {
      return llvm::formatv("at `{0}[{1}]`, {2}", declarations_.buffers[await.barrier.buffer].name,
                           team.integer(await.barrier.index, lane), phases->describe())
          .str();
    });
  }
  return passAllBut(team, waiting);
}

void TileMachine::execute(Team &team, const TmaLoad &load) {
  int lane = team.lanes().front();
  if (!leads(team, load.crew))
    return;
  activity_.changesShared = true;
  auto bytes = static_cast<int64_t>(countOf(load.copy.dest.extents)) * bitsOf(dtypeOf(load.copy.dest)) / 8;
  if (load.announces && (!load.signalsLeader || rank_ % 2 == 0))
    signal(team, lane, load.barrier, false, load.signalsLeader ? 2 * bytes : bytes);
  uint32_t ranks = (load.multicast >> rank_ & 1) != 0 ? load.multicast : 1U << rank_;
  if (std::countr_zero(ranks) != rank_)
    return;
  std::vector<Scalar> values = readSource(team, lane, load.copy);
  for (; ranks != 0; ranks &= ranks - 1) {
    if (TileMachine *receiver = peerOf(team, lane, std::countr_zero(ranks))) {
      receiver->writeBox(team, lane, load.copy.dest, values);
      (load.signalsLeader ? peerOf(team, lane, receiver->rank_ & ~1) : receiver)
          ->signal(team, lane, load.barrier, false, -bytes);
    }
  }
}

void TileMachine::execute(Team &team, const TmaStore &store) {
  int lane = team.lanes().front();
  writeBox(team, lane, store.copy.dest, readSource(team, lane, store.copy), true, store.combiner);
}

void TileMachine::execute(Team &team, const CpAsync &op) {
  for (int lane : team.lanes())
    writeBox(team, lane, op.copy.dest,
             team.integer(op.valid, lane) != 0 ? readSource(team, lane, op.copy)
                                               : std::vector<Scalar>(countOf(op.copy.dest.extents)));
}

void TileMachine::execute(Team &team, const PeerCopy &op) {
  activity_.changesShared = true;
  for (int lane : performers(team, {&op.copy.source, &op.copy.dest}, op.rank)) {
    TileMachine *peer = peerOf(team, lane, team.integer(op.rank, lane));
    if (peer == nullptr)
      return;
    peer->writeBox(team, lane, op.copy.dest, readSource(team, lane, op.copy), true);
    if (op.barrier)
      peer->signal(team, lane, *op.barrier, true, 0);
  }
}

} // namespace tw::sim::tiles
