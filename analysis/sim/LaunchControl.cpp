// Cluster launch control, at both levels. A request takes the next cluster that has not started, so the first clusters
// to run do all the work: an order that a GPU may choose too, and the one that tries a kernel's loop the most.
#include "analysis/sim/ThreadMachine.h"
#include "analysis/sim/TileMachine.h"

namespace tw::sim {
namespace {

constexpr int wordBytes = 4;

/// The real answer is opaque, so this one is not the plain indices either.
constexpr Bits disguise = 0x5a5a5a5a;

} // namespace

std::optional<Memory> Machine::cancelCluster(const Team &team, int lane) {
  if (hasBeenRefused_) {
    refuse(Code::DeviceFault, team, lane, "comes after the block has seen one fail, which is undefined");
    return std::nullopt;
  }
  activity_.changesShared = true;
  std::optional<BlockIndex> block = grid_.cancel();
  Memory answer;
  answer.reset(answerBytes, 0);
  answer.write(0, DType::Int32, {block ? disguise : 0});
  for (int axis = 0; block && axis < 3; ++axis)
    answer.write(int64_t{axis + 1} * wordBytes, DType::Int32, {(*block)[axis] ^ disguise});
  return answer;
}

Scalar Machine::decodeAnswer(const Memory &memory, int64_t offset, std::optional<unsigned> axis) {
  Scalar outcome = memory.read(offset, DType::Int32);
  bool isCancelled = outcome.bits == disguise;
  if (!axis) {
    hasBeenRefused_ |= outcome.bits == 0;
    return {isCancelled ? Bits{1} : 0, outcome.poison};
  }
  if (!isCancelled)
    return {0, std::max(outcome.poison, device_.poisonFor("the answer to a request that failed"))};
  Scalar index = memory.read(offset + int64_t{*axis + 1} * wordBytes, DType::Int32);
  return {index.bits ^ disguise, index.poison};
}

namespace tiles {

void TileMachine::execute(Team &team, const Cancel &cancel) {
  for (int lane : team.lanes()) {
    std::optional<int64_t> offset = locateRun(team, lane, cancel.answer, answerBytes);
    std::optional<Memory> answer = offset ? cancelCluster(team, lane) : std::nullopt;
    for (int rank = 0; answer && rank < std::ssize(cluster_.blocks); ++rank) {
      if (rank != rank_ && !cancel.isMulticast)
        continue;
      TileMachine *receiver = peerOf(team, lane, rank);
      receiver->viewOf(team, cancel.answer.buffer, lane).memory.copy(*offset, *answer, 0, answerBytes);
      receiver->signal(team, lane, cancel.barrier, false, -answerBytes);
    }
  }
}

void TileMachine::execute(Team &team, const Answer &answer) {
  for (int lane : team.lanes())
    if (std::optional<int64_t> offset = locateRun(team, lane, answer.answer, answerBytes))
      team.set(answer.result, lane,
               decodeAnswer(viewOf(team, answer.answer.buffer, lane).memory, *offset, answer.axis));
}

} // namespace tiles

namespace threads {

void ThreadMachine::execute(Warp &warp, const TryCancel &cancel) {
  if (!requireCapability(warp, 100))
    return;
  for (int lane : warp.team.lanes()) {
    std::optional<Memory> answer = cancelCluster(warp.team, lane);
    for (int rank = 0; answer && rank < std::ssize(cluster_.blocks); ++rank) {
      if (rank != rank_ && !cancel.isMulticast)
        continue;
      ThreadMachine *receiver = reachPeer(warp, lane, rank);
      Mbarrier *barrier = receiver != nullptr ? receiver->findMbarrier(warp, lane, cancel.barrierOffset) : nullptr;
      if (barrier == nullptr)
        return;
      Stamp stamp{barrier->agent, barrier->counts.phases + 1};
      if (!receiver->writeShared(warp, lane, stamp, warp.team.integer(cancel.offset, lane), *answer, 0, answerBytes) ||
          !count(warp.team, lane, barrier->counts, false, -answerBytes))
        return;
      barrier->lastLoad = {stamp, warp.team.position()};
      // Whoever gets an answer knows that it was asked for.
      ordering_.release(warp.number, LaneMask{1} << lane, barrier->gathered);
      receiver->advance(warp, lane, *barrier);
    }
  }
}

void ThreadMachine::execute(Warp &warp, const QueryCancel &query) {
  for (int lane : warp.team.lanes()) {
    if (!requireCapability(warp, 100) || read(warp, lane, {std::nullopt, query.offset}, answerBytes) == nullptr)
      return;
    warp.team.set(query.result, lane, decodeAnswer(shared_, warp.team.integer(query.offset, lane), query.axis));
  }
}

} // namespace threads
} // namespace tw::sim
