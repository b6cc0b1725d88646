#include "analysis/checks/sync/Schedule.h"

#include "ir/Thread.h"

#include <map>

using namespace mlir;

namespace tw::checks::sync {
namespace {

using Clock = SmallVector<int, 8>;
using Clash = Schedule::Clash;

void join(Clock &into, const Clock &other) {
  for (auto [mine, theirs] : llvm::zip(into, other))
    mine = std::max(mine, theirs);
}

class Scheduler {
public:
  Scheduler(const Trace &trace, const Repair &repair)
      : trace_(trace), repair_(repair), result_{trace}, zero_(trace.strands.size()), runners_(trace.strands.size()) {
    size_t barriers = trace.ranks * trace.script.mbarriers.size();
    result_.progress.resize(runners_.size());
    result_.mbarriers.resize(barriers);
    for (Schedule::Phases &phases : result_.mbarriers)
      phases.sightings.resize(runners_.size());
    released_.resize(barriers, zero_);
    completed_.resize(barriers, zero_);
    for (auto [runner, strand] : llvm::zip_equal(runners_, trace.strands)) {
      runner.clock = zero_;
      runner.firstParities.resize(trace.script.mbarriers.size());
      result_.stamps.emplace_back(strand.events.size());
    }
  }

  Schedule run() {
    auto count = static_cast<int>(runners_.size());
    for (bool moved = true; std::exchange(moved, false);)
      for (int strand = 0; strand < count; ++strand)
        moved |= takeTurn(strand);
    for (int strand = 0; strand < count; ++strand) {
      if (!hasEnded(strand)) {
        result_.stuck.push_back({strand, result_.progress[strand]});
      } else if (trace_.strands[strand].isCut) {
        result_.stuck.clear();
        break;
      }
    }
    return std::move(result_);
  }

private:
  struct Runner {
    Clock clock;
    int saved = -1; ///< Where the clock was last written down, unless it has moved since.
    bool isMeeting = false;
    size_t clusterWaits = 0;
    SmallVector<Clock, 0> clusterArrivals;
    SmallVector<int> firstParities;
  };
  struct Meeting {
    int64_t arrived = 0;
    SmallVector<Place, 4> present, previous;
    Clock clock;
  };

  bool hasEnded(int strand) const { return result_.progress[strand] == std::ssize(trace_.strands[strand].events); }

  /// Runs a strand until it has to wait or has told the others something. Returns whether anything happened.
  bool takeTurn(int strand) {
    Runner &runner = runners_[strand];
    int &progress = result_.progress[strand];
    int start = progress;
    while (!runner.isMeeting && !hasEnded(strand)) {
      Place place{strand, progress};
      const Event &event = trace_[place];
      runner.clock[strand] = progress + 1;
      if (event.kind == Event::Kind::Meet) {
        meet(place);
        return true;
      }
      if (!perform(place, runner))
        break;
      ++progress;
      if (event.kind == Event::Kind::Signal && event.amount != 0)
        break;
    }
    return progress != start;
  }

  bool perform(Place place, Runner &runner) {
    switch (trace_[place].kind) {
    case Event::Kind::Touch:
      if (runner.saved < 0) {
        runner.saved = static_cast<int>(result_.clocks.size());
        llvm::append_range(result_.clocks, runner.clock);
      }
      result_.stamps[place.strand][place.event] = runner.saved;
      result_.touches.push_back(place);
      return true;
    case Event::Kind::Signal:
      signal(place);
      return true;
    case Event::Kind::Await:
      return await(place, runner);
    case Event::Kind::ClusterArrive:
      runner.clusterArrivals.push_back(runner.clock);
      return true;
    case Event::Kind::ClusterWait:
      return awaitCluster(runner);
    default:
      return true;
    }
  }

  static void learn(Runner &runner, const Clock &clock) {
    join(runner.clock, clock);
    runner.saved = -1;
  }

  size_t numberOf(const Event &event) const { return event.rank * trace_.script.mbarriers.size() + event.target; }

  void signal(Place place) {
    const Event &event = trace_[place];
    size_t number = numberOf(event);
    Schedule::Phases &phases = result_.mbarriers[number];
    int64_t expected = repair_.counts.lookup_or(event.target, trace_.script.mbarriers[event.target].expected);
    result_.stamps[place.strand][place.event] = static_cast<int>(phases.completed);
    join(released_[number], runners_[place.strand].clock);
    phases.arrived += event.amount;
    phases.bytes += event.bytes;
    if (phases.arrived > expected && phases.bytes == 0 && !result_.overflow)
      result_.overflow = place;
    if (phases.arrived >= expected && phases.bytes == 0) {
      phases.completed += phases.arrived / expected;
      phases.arrived %= expected;
      completed_[number] = released_[number];
    }
  }

  bool await(Place place, Runner &runner) {
    const Event &event = trace_[place];
    if (event.ordinal == 0)
      runner.firstParities[event.target] = event.amount;
    int parity = repair_.waits.contains(event.op)
                     ? repairedParity(event, runner.firstParities[event.target], repair_.parity)
                     : event.amount;
    if (parity != event.amount && !result_.changed)
      result_.changed = place;
    Schedule::Phases &phases = result_.mbarriers[numberOf(event)];
    if (phases.completed % 2 == parity)
      return false;
    auto &sightings = phases.sightings[place.strand];
    if (phases.completed > (sightings.empty() ? 0 : sightings.back().first)) {
      sightings.emplace_back(phases.completed, place.event);
      learn(runner, completed_[numberOf(event)]);
    }
    return true;
  }

  /// Threads that have ended count as having arrived.
  bool awaitCluster(Runner &runner) {
    for (auto [strand, other] : llvm::enumerate(runners_))
      if (other.clusterArrivals.size() <= runner.clusterWaits &&
          (!hasEnded(static_cast<int>(strand)) || trace_.strands[strand].isCut))
        return false;
    for (const Runner &other : runners_)
      learn(runner, runner.clusterWaits < other.clusterArrivals.size() ? other.clusterArrivals[runner.clusterWaits]
                                                                       : other.clock);
    ++runner.clusterWaits;
    return true;
  }

  /// A barrier counts whole warps, so the last threads of a role that fills none stand for the missing lanes.
  int64_t weightOf(Place place) const {
    const Group &group = *trace_.strands[place.strand].group;
    ir::ThreadRange threads = ir::threadsOf(trace_[place].op);
    return group.size + (group.threads[threads.end() - 1] ? llvm::mod(-threads.count, warpSize) : 0);
  }

  void findClash(const Meeting &meeting, Place place) {
    const Event &event = trace_[place];
    const Clock &clock = runners_[place.strand].clock;
    auto isOwn = [&](Place other) { return other.strand == place.strand; };
    auto isKnown = [&](Place other) { return clock[other.strand] > other.event; };
    if (!meeting.present.empty() && trace_[meeting.present.front()].amount != event.amount)
      result_.clash = {Clash::Kind::Counts, meeting.present.front(), place};
    else if (meeting.arrived > event.amount)
      result_.clash = {Clash::Kind::Overflow, meeting.present.empty() ? place : meeting.present.front(), place};
    else if (const Place *own = llvm::find_if(meeting.present, isOwn); own != meeting.present.end())
      result_.clash = {Clash::Kind::Again, *own, place};
    else if (const Place *before = llvm::find_if(meeting.previous, isOwn); !llvm::all_of(meeting.previous, isKnown))
      result_.clash = before != meeting.previous.end() ? Clash{Clash::Kind::Again, *before, place}
                                                       : Clash{Clash::Kind::Strangers, meeting.previous.front(), place};
  }

  void meet(Place place) {
    const Event &event = trace_[place];
    ir::ThreadRange role = event.target == roleBarrier ? ir::threadsOf(event.op) : ir::ThreadRange();
    Meeting &meeting = meetings_[{event.rank, event.target, role}];
    Runner &runner = runners_[place.strand];
    meeting.arrived += weightOf(place);
    if (!result_.clash)
      findClash(meeting, place);
    meeting.present.push_back(place);
    meeting.clock.resize(zero_.size());
    join(meeting.clock, runner.clock);
    auto named = dyn_cast<thread::NamedBarrierOp>(event.op);
    runner.isMeeting = !named || !named.getArrivesOnly();
    result_.progress[place.strand] += runner.isMeeting ? 0 : 1;
    if (meeting.arrived < event.amount)
      return;
    for (Place member : meeting.present) {
      if (result_.progress[member.strand] != member.event)
        continue;
      runners_[member.strand].isMeeting = false;
      learn(runners_[member.strand], meeting.clock);
      ++result_.progress[member.strand];
    }
    meeting = {.previous = meeting.present};
  }

  const Trace &trace_;
  const Repair &repair_;
  Schedule result_;
  Clock zero_;
  std::vector<Runner> runners_;
  /// For each mbarrier: what all its arrivals so far knew, and what those of its complete phases did.
  std::vector<Clock> released_, completed_;
  std::map<std::tuple<int, int, ir::ThreadRange>, Meeting> meetings_;
};

} // namespace

int repairedParity(const Event &wait, int first, Repair::Parity parity) {
  if (parity == Repair::Parity::Inverted)
    return 1 - wait.amount;
  if (parity != Repair::Parity::FromFirst)
    first = parity == Repair::Parity::FromOne ? 1 : 0;
  return (first + wait.ordinal) % 2;
}

bool Schedule::precedes(Place event, Place touch) const {
  return event.event <
         (event.strand == touch.strand ? touch.event : clocks[stamps[touch.strand][touch.event] + event.strand]);
}

bool Schedule::isOver(Place earlier, Place later) const {
  const Event &event = trace[earlier];
  if (trace.script.touches[event.target].flight == Flight::None)
    return precedes(earlier, later);
  if (event.retired >= 0 && precedes({earlier.strand, event.retired}, later))
    return true;
  auto isAwaited = [&](int signal) {
    int64_t phase = stamps[earlier.strand][signal];
    for (auto [strand, sightings] : llvm::enumerate(phasesOf(trace[{earlier.strand, signal}]).sightings)) {
      const auto *first = llvm::partition_point(sightings, [&](auto sighting) { return sighting.first <= phase; });
      if (first != sightings.end() && precedes({static_cast<int>(strand), first->second}, later))
        return true;
    }
    return false;
  };
  if (trace.script.touches[event.target].flight != Flight::Products)
    return event.signalled >= 0 && event.signalled < progress[earlier.strand] && isAwaited(event.signalled);
  const std::vector<int> &commits = trace.strands[earlier.strand].commits;
  for (auto commit = llvm::upper_bound(commits, earlier.event);
       commit != commits.end() && precedes({earlier.strand, *commit}, later); ++commit)
    if (isAwaited(*commit))
      return true;
  return false;
}

Schedule schedule(const Trace &trace, const Repair &repair) { return Scheduler(trace, repair).run(); }

} // namespace tw::checks::sync
