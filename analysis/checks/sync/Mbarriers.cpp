// Finds why an mbarrier hangs or lets a thread through too soon.
//
// A hang shows on every barrier of a ring at once. So the trace is played again with other counts and parities, and
// the change that cures it names the cause.
#include "analysis/checks/sync/Reporter.h"

#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "support/Text.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr int64_t maxReplayedEvents = 400'000;

/// What the first block's copy of an mbarrier sees in a whole trace.
struct Traffic {
  int64_t arrivals = 0;
  int64_t threads = 0; ///< That arrive at all.
  int64_t waits = 0;   ///< Of the strand that has the most.
};

std::vector<Traffic> trafficOf(const Trace &trace, int rank) {
  std::vector<Traffic> traffic(trace.script.mbarriers.size());
  DenseSet<std::pair<int, int>> arrivers;
  trace.forEach(Event::Kind::Signal, [&](Place place, const Event &event) {
    if (event.rank != rank || event.amount == 0)
      return;
    traffic[event.target].arrivals += event.amount;
    traffic[event.target].threads += arrivers.insert({place.strand, event.target}).second ? event.amount : 0;
  });
  trace.forEach(Event::Kind::Await, [&](Place, const Event &event) {
    if (event.rank == rank)
      traffic[event.target].waits = std::max<int64_t>(traffic[event.target].waits, event.ordinal + 1);
  });
  return traffic;
}

bool isCommittedTo(Mbarrier barrier) {
  return llvm::any_of(barrier.alloc->getUsers(), llvm::IsaPred<blackwell::CommitOp>);
}

SmallVector<Place> stuckWaitsOf(const Schedule &schedule) {
  return llvm::filter_to_vector(schedule.stuck,
                                [&](Place place) { return schedule.trace[place].kind == Event::Kind::Await; });
}

/// Other counts for the barriers of each allocation: the threads that arrive, or the arrivals for each wait.
std::vector<Repair> countRepairs(const Trace &trace) {
  std::vector<Traffic> traffic = trafficOf(trace, 0);
  std::vector<Repair> repairs;
  for (std::optional<int> sparePhases : {std::optional<int>(), {0}, {-1}, {1}}) {
    llvm::MapVector<Operation *, Repair> byAllocation;
    for (auto [number, barrier, seen] : llvm::enumerate(trace.script.mbarriers, traffic)) {
      int64_t phases = seen.waits + sparePhases.value_or(0);
      int64_t count = !sparePhases                                ? seen.threads
                      : phases > 0 && seen.arrivals % phases == 0 ? seen.arrivals / phases
                                                                  : 0;
      if (count != 0 && count != barrier.expected && seen.waits != 0)
        byAllocation[barrier.alloc].counts[static_cast<int>(number)] = count;
    }
    for (auto &[alloc, repair] : byAllocation)
      if (llvm::none_of(repairs, [&](const Repair &other) { return other.counts == repair.counts; }))
        repairs.push_back(std::move(repair));
  }
  return repairs;
}

/// Other parities for each wait of the source; then for those of a role on one allocation, of a role, and of all.
std::vector<Repair> parityRepairs(const Trace &trace) {
  using Waits = SmallPtrSet<Operation *, 4>;
  llvm::MapVector<Operation *, int> ops;
  // The patterns from 0 and from 1 that each op departs from.
  DenseMap<Operation *, std::array<bool, 2>> departs;
  trace.forEach(Event::Kind::Await, [&](Place, const Event &event) {
    ops.try_emplace(event.op, event.target - trace.script.mbarriers[event.target].index);
    departs[event.op][1 - (event.amount + event.ordinal) % 2] = true;
  });
  std::map<SourceRange, Waits> bySource;
  std::map<std::pair<ir::ThreadRange, int>, Waits> byBarrier, byRole;
  Waits all;
  for (auto [op, barrier] : ops) {
    bySource[ir::originOf(op->getLoc()).range].insert(op);
    byBarrier[{ir::threadsOf(op), barrier}].insert(op);
    byRole[{ir::threadsOf(op), 0}].insert(op);
    all.insert(op);
  }
  std::vector<Repair> repairs;
  auto add = [&](const Waits &waits, Repair::Parity parity) {
    if (llvm::none_of(repairs, [&](const Repair &other) { return other.parity == parity && other.waits == waits; }))
      repairs.push_back({Repair().counts, waits, parity});
  };
  auto isErratic = [&](Operation *op) { return departs[op][0] && departs[op][1]; };
  auto addAll = [&](const Waits &waits) {
    if (llvm::any_of(waits, isErratic))
      for (Repair::Parity parity : {Repair::Parity::FromFirst, Repair::Parity::FromZero, Repair::Parity::FromOne})
        add(waits, parity);
    add(waits, Repair::Parity::Inverted);
  };
  llvm::for_each(llvm::make_second_range(bySource), addAll);
  llvm::for_each(llvm::make_second_range(byBarrier), addAll);
  llvm::for_each(llvm::make_second_range(byRole), addAll);
  addAll(all);
  return repairs;
}

void reportCount(Reporter &reporter, const Repair &repair) {
  int number = *llvm::min_element(llvm::make_first_range(repair.counts));
  Mbarrier barrier = reporter.trace.script.mbarriers[number];
  int64_t count = repair.counts.lookup(number);
  bool isShort = count < barrier.expected;
  std::string message = llvm::formatv(
      "barrier {0} expects {1}, {2} {3}\n{4} Each thread that runs an arrive counts once, and a `T.tma_copy` not at "
      "all.",
      reporter.nameOf(number), formatCount(barrier.expected, "arrival"), count, isShort ? "can arrive" : "arrive",
      isShort ? "Its phase is not complete when it should be, so the waits for it hang."
              : "Its phase ends before all have arrived, so the waits for it pass too soon or miss it.");
  if (isCommittedTo(barrier))
    message += " A gemm's `mbar` counts once, and `T.tcgen05_mma_arrive` once for each warp.";
  Diagnostic &finding = reporter.report(Code::BarrierCount, barrier.alloc.getLoc(), message, {}, true);
  reporter.linkUses(finding, number);
  proposeCounts(reporter, finding, number, repair);
}

void reportParity(Reporter &reporter, const Repair &repair, Place place) {
  const Event &wait = reporter.trace[place];
  std::string message = llvm::formatv(
      "this wait for {0} has parity {1}{2}, where it needs {3}\n"
      "It is wait {4} of {5} for that barrier. {6}",
      reporter.nameOf(wait.target), wait.amount, reporter.when(place), 1 - wait.amount, wait.ordinal + 1,
      reporter.who(place),
      wait.ordinal == 0
          ? "On a new barrier, parity 1 passes at once and parity 0 waits for the first phase; it flips once a lap."
          : "The parity flips each time that one barrier is used again: in a ring, once a lap.");
  Diagnostic &finding = reporter.report(Code::BarrierParity, wait.op->getLoc(), message, {}, wait.lap <= 0);
  reporter.linkUses(finding, wait.target);
  proposeParity(reporter, finding, place, repair);
}

/// A sentence if the wait's barrier gets no arrival, and its twin in the pair's other block does.
std::string describeStrayArrivals(const Trace &trace, const Event &wait) {
  int peer = wait.rank ^ 1;
  if (peer >= trace.ranks || trafficOf(trace, wait.rank)[wait.target].arrivals != 0 ||
      trafficOf(trace, peer)[wait.target].arrivals == 0)
    return "";
  return llvm::formatv(" Each block has its own barrier, and all the arrivals go to that of block {0}.{1}", peer,
                       isCommittedTo(trace.script.mbarriers[wait.target]) ? " `arrive_2cta=True` arrives in both."
                                                                          : "");
}

/// A wait whose barrier has no arrival, or has bytes that never come. A first wait that should pass at once is not one.
bool reportStarved(Reporter &reporter, const Schedule &schedule) {
  for (Place place : stuckWaitsOf(schedule)) {
    const Event &wait = schedule.trace[place];
    Mbarrier barrier = schedule.trace.script.mbarriers[wait.target];
    if (int64_t bytes = schedule.phasesOf(wait).bytes; bytes != 0) {
      Operation *announcer = nullptr;
      schedule.trace.forEach(Event::Kind::Signal, [&](Place, const Event &event) {
        announcer = !announcer && event.target == wait.target && event.bytes != 0 ? event.op : announcer;
      });
      std::string message = llvm::formatv(
          bytes < 0 ? "barrier {0} gets {1} that nothing has told it to expect\n"
                      "Only `T.tma_copy` announces its own bytes, so the wait of {2}{3} ends too soon, or never."
                    : "barrier {0} expects {1} that no copy brings\n"
                      "`T.tma_copy` announces its own bytes, so the wait of {2}{3} never ends.",
          reporter.nameOf(wait.target), formatBytes(std::abs(bytes)), reporter.who(place), reporter.when(place));
      reporter.linkUses(reporter.report(Code::BarrierCount, announcer->getLoc(), message, {}, true), wait.target);
      return true;
    }
    std::vector<Traffic> traffic = trafficOf(schedule.trace, wait.rank);
    bool mayBeInverted =
        wait.ordinal == 0 && traffic[wait.target].waits == 1 &&
        llvm::any_of(ArrayRef(traffic).slice(wait.target - barrier.index, barrier.alloc.getArrivals()->size()),
                     [](const Traffic &other) { return other.arrivals != 0; });
    bool isUnused =
        llvm::none_of(barrier.alloc->getUsers(), llvm::IsaPred<tile::SignalOp, tile::PeerCopyOp, blackwell::CommitOp>);
    if (traffic[wait.target].arrivals != 0 || !(schedule.trace.isWhole() || isUnused) || mayBeInverted)
      continue;
    std::string message = llvm::formatv("barrier {0} expects {1}, none can arrive\nThe wait of {2}{3} never ends.",
                                        reporter.nameOf(wait.target), formatCount(barrier.expected, "arrival"),
                                        reporter.who(place), reporter.when(place));
    message += describeStrayArrivals(schedule.trace, wait);
    reporter.linkUses(reporter.report(Code::BarrierCount, barrier.alloc.getLoc(), message, {}, isUnused), wait.target);
    return true;
  }
  return false;
}

/// A wait for more phases than all the arrivals of the trace complete.
bool reportShortage(Reporter &reporter, const Schedule &schedule) {
  for (Place place : schedule.trace.isWhole() ? stuckWaitsOf(schedule) : SmallVector<Place>()) {
    const Event &wait = schedule.trace[place];
    Traffic traffic = trafficOf(schedule.trace, wait.rank)[wait.target];
    int64_t expected = schedule.trace.script.mbarriers[wait.target].expected;
    int64_t phase = schedule.phasesOf(wait).completed + 1;
    if (traffic.arrivals >= phase * expected || phase > wait.ordinal + 2)
      continue;
    std::string message =
        llvm::formatv("this wait needs {0} of {1}, but the arrivals complete only {2}\n"
                      "The wait of {3}{4} never ends: the barrier gets {5} in all, and each phase takes {6}.",
                      formatCount(phase, "phase"), reporter.nameOf(wait.target), traffic.arrivals / expected,
                      reporter.who(place), reporter.when(place), formatCount(traffic.arrivals, "arrival"), expected);
    reporter.linkUses(reporter.report(Code::BarrierCount, wait.op->getLoc(), message), wait.target);
    return true;
  }
  return false;
}

/// The repair that leaves no hang and the fewest hazards.
struct Cure {
  Repair repair;
  std::optional<Place> changed;
  std::vector<Hazard> hazards;
};

/// The waits before the accesses of hazards that saw no new phase, and so may have passed too soon.
SmallPtrSet<Operation *, 8> idleWaitsOf(const Schedule &schedule, ArrayRef<Hazard> hazards) {
  SmallPtrSet<Operation *, 8> idle;
  schedule.trace.forEach(Event::Kind::Await, [&](Place place, const Event &wait) {
    const auto &sightings = schedule.phasesOf(wait).sightings[place.strand];
    if (llvm::any_of(hazards,
                     [&](const Hazard &hazard) {
                       return hazard.fault.strand == place.strand || hazard.other.strand == place.strand;
                     }) &&
        !std::ranges::binary_search(sightings, place.event, {}, &std::pair<int64_t, int>::second))
      idle.insert(wait.op);
  });
  return idle;
}

/// Where a trace is cut, a repair may end the hazards by a hang that does not show as one.
bool holdsBack(const Schedule &replay, const Schedule &played) {
  return !llvm::equal(replay.progress, played.progress, [](int now, int before) { return 2 * now >= before; });
}

std::optional<Cure> findCure(const Schedule &played, ArrayRef<Hazard> seen, Overlaps &overlaps) {
  const Trace &trace = played.trace;
  std::vector<Repair> repairs = countRepairs(trace);
  SmallPtrSet<Operation *, 8> idle = idleWaitsOf(played, seen);
  for (Repair &repair : parityRepairs(trace))
    if (!played.stuck.empty() || llvm::any_of(idle, [&](Operation *wait) { return repair.waits.contains(wait); }))
      repairs.push_back(std::move(repair));
  int64_t events = 0;
  for (const Strand &strand : trace.strands)
    events += std::ssize(strand.events);
  repairs.resize(std::min<size_t>(repairs.size(), maxReplayedEvents / (events + 1)));
  std::optional<Cure> best;
  for (Repair &repair : repairs) {
    Schedule replay = schedule(trace, repair);
    if (!replay.stuck.empty() || replay.overflow ||
        (repair.counts.empty() &&
         (!replay.changed || holdsBack(replay, played) || readsBeforeWrites(replay, overlaps))))
      continue;
    std::vector<Hazard> hazards = findHazards(replay, overlaps);
    if (!best || hazards.size() < best->hazards.size())
      best = {std::move(repair), replay.changed, std::move(hazards)};
    if (best->hazards.empty())
      break;
  }
  return best;
}

} // namespace

bool reportMbarrierCause(Reporter &reporter, const Schedule &schedule, ArrayRef<Hazard> hazards, Overlaps &overlaps) {
  const Trace &trace = schedule.trace;
  bool isBroken = !schedule.stuck.empty() || schedule.overflow;
  if (trace.script.mbarriers.empty() || (!isBroken && hazards.empty()))
    return false;
  if (reportStarved(reporter, schedule))
    return true;
  std::optional<Cure> cure = findCure(schedule, hazards, overlaps);
  // A race that stands outside all loops, and is there with or without the change, is another matter.
  auto isApart = [&](const Hazard &hazard) {
    return trace[hazard.fault].lap < 0 && trace[hazard.other].lap < 0 &&
           trace.touchAt(hazard.fault).flight == Flight::None && trace.touchAt(hazard.other).flight == Flight::None;
  };
  bool isClean = cure && llvm::all_of(cure->hazards, isApart) && (isBroken || cure->hazards.size() < hazards.size());
  // A lower count ends a hang but leaves a race when one of several roles never arrives.
  bool endsHang = cure && !cure->repair.counts.empty() && isBroken && llvm::all_of(hazards, isApart);
  if (!isClean && !endsHang)
    return llvm::all_of(hazards, isApart) && reportShortage(reporter, schedule);
  if (cure->changed)
    reportParity(reporter, cure->repair, *cure->changed);
  else
    reportCount(reporter, cure->repair);
  return true;
}

bool reportHang(Reporter &reporter, const Schedule &schedule) {
  const Trace &trace = schedule.trace;
  SmallVector<Place> waits = stuckWaitsOf(schedule);
  if (waits.empty())
    return false;
  if (reportShortage(reporter, schedule))
    return true;
  for (Place place : waits) {
    const Event &wait = trace[place];
    if (int64_t completed = schedule.phasesOf(wait).completed; completed > wait.ordinal + 1) {
      std::string message =
          llvm::formatv("this wait may miss its phase of {0}, since nothing holds the arrivals back\n"
                        "The barrier can have completed {1} by wait {2} of {3}{4}, which then never ends.",
                        reporter.nameOf(wait.target), formatCount(completed, "phase"), wait.ordinal + 1,
                        reporter.who(place), reporter.when(place));
      reporter.linkUses(
          reporter.report(Code::BarrierParity, wait.op->getLoc(), message, "it depends on which threads are faster"),
          wait.target);
      return true;
    }
  }
  std::ranges::stable_partition(waits,
                                [&](Place place) { return !describeStrayArrivals(trace, trace[place]).empty(); });
  const Event &wait = trace[waits.front()];
  std::string message =
      llvm::formatv("the arrivals that this wait needs at {0} come only after it has ended\n"
                    "The wait of {1}{2} never ends.",
                    reporter.nameOf(wait.target), reporter.who(waits.front()), reporter.when(waits.front()));
  message += describeStrayArrivals(trace, wait);
  Diagnostic &finding = reporter.report(Code::BarrierCount, wait.op->getLoc(), message);
  for (Place place : schedule.stuck)
    if (trace[place].op != wait.op)
      relate(finding, trace[place].op->getLoc(), "meanwhile this holds " + reporter.who(place) + reporter.when(place));
  reporter.linkUses(finding, wait.target);
  return true;
}

} // namespace tw::checks::sync
