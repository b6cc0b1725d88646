// Gives accesses to the race detectors, and words what they find. Races between clusters are left to tile IR, whose
// blocks are the author's.
#include "analysis/sim/ThreadMachine.h"

namespace tw::sim::threads {
namespace {

constexpr const char *byTiming =
    "Not proven to change the result: with barriers by hand, timing often keeps the two apart.";

/// Whether a thread of another role had already done its part when this access was made.
bool isBetweenRoles(const Ordering &ordering, const RaceDetector::Access &access,
                    const RaceDetector::Conflict &conflict, int roleThreads) {
  std::optional<int> other = ordering.threadOf(conflict.agent);
  return other && conflict.agent == ordering.agentOf(Ordering::Channel::Program, *other) && !conflict.lacksOnlyFence &&
         (access.kind == RaceDetector::Kind::Read || conflict.kind == RaceDetector::Kind::Read) &&
         *other / roleThreads != access.thread / roleThreads;
}

} // namespace

std::string ThreadMachine::describeShared(int64_t offset, uint32_t site) const {
  return describeSharedByte(declarations_.buffers, offset, routine_.sites[site].origin().range.begin.line);
}

std::string ThreadMachine::describeThread(int thread) const {
  auto [rank, index] = std::div(thread, static_cast<int>(warps_.size()) * warpSize);
  return "thread " + std::to_string(index) + " of " + grid_.describeBlock(cluster_.blocks[rank]->index());
}

bool ThreadMachine::reportRace(const Warp &warp, int lane, const RaceDetector::Access &access,
                               const RaceDetector::Conflict &conflict, std::optional<int> parameter) {
  // Some kernels free a slot once they have issued the product that reads it, and count on the next load being slower.
  auto start = cluster_.productStarts.find({conflict.agent, conflict.tick});
  bool followsIssue = start != cluster_.productStarts.end() && ordering_.isBefore(start->second, access.thread) &&
                      *ordering_.threadOf(start->second.agent) / warpSize != warp.number;
  bool isTolerated = isByHand_ && (followsIssue || isBetweenRoles(ordering_, access, conflict,
                                                                  gpu_.hasTmem() ? warpSize : warpGroupSize));
  if (isTolerated && device_.hasWarned(Code::DataRace, routine_.sites[access.site]))
    return true;
  auto isAsync = [&](Agent agent) { return agent >= ordering_.agentOf(Channel::Copies, 0); };
  auto actorOf = [&](Agent agent, std::optional<int> thread, uint32_t site) {
    if (!isAsync(agent))
      return describeThread(*thread);
    return "a " + mnemonic(site) + (thread ? " from " + describeThread(*thread) : "");
  };
  Race race{.later = {access.kind, actorOf(access.stamp.agent, access.thread, access.site), access.site},
            .earlier = {conflict.kind, actorOf(conflict.agent, ordering_.threadOf(conflict.agent), conflict.site),
                        conflict.site},
            .rival =
                isAsync(conflict.agent) ? "a " + mnemonic(conflict.site) + " that may be in flight" : "another thread",
            .lack = "no barrier or wait lies between them",
            .doubt = isTolerated ? byTiming : ""};
  if (isAsync(access.stamp.agent) && !isAsync(conflict.agent))
    race.rival = "a thread, since the " + mnemonic(access.site) + " is asynchronous";
  if (conflict.lacksOnlyFence) {
    race.rival = "a thread, for lack of a proxy fence";
    race.lack = "no `T.fence_proxy_async()` lies between them";
  }
  if (std::string iteration = describeIteration(warp.team, lane); !iteration.empty())
    race.later.actor += " (" + iteration + ')';
  if (parameter) {
    race.element =
        formatElement(device_.signature.parameters[*parameter].name, device_.elementAt({*parameter, conflict.offset}));
  } else {
    race.element = describeShared(conflict.offset, access.site);
    if (std::string other = describeShared(conflict.offset, conflict.site); other != race.element)
      race.otherElement = other;
  }
  return report(race);
}

bool ThreadMachine::checkRace(const Warp &warp, int lane, const RaceDetector::Access &access) {
  std::optional<RaceDetector::Conflict> conflict = races_.add(access);
  return !conflict || reportRace(warp, lane, access, *conflict, std::nullopt);
}

bool ThreadMachine::accessGlobal(const Warp &warp, int lane, Kind kind, Device::Place place, int bytes,
                                 bool changesNothing) {
  if (!device_.isWritable(place.parameter))
    return true;
  Stamp stamp = now(warp, lane);
  uint32_t site = warp.team.position();
  auto isOrdered = [&](const AccessHistory::Access &earlier) {
    return earlier.block / std::ssize(cluster_.blocks) != cluster_.number ||
           ordering_.isBefore({earlier.who, earlier.tick}, warp.thread(lane));
  };
  auto conflict = grid_.history.add(
      {place.parameter, bytesOf(device_.signature.parameters[place.parameter].dtype), place.offset, bytes},
      {blockNumber(), stamp.tick, stamp.agent, site, kind, changesNothing}, isOrdered);
  return !conflict ||
         reportRace(warp, lane, {kind, warp.thread(lane), stamp, site, place.offset, bytes},
                    {conflict->earlier.kind, conflict->earlier.who, conflict->earlier.site, false, conflict->offset},
                    place.parameter);
}

} // namespace tw::sim::threads
