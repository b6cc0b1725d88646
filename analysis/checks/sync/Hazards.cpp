#include "analysis/checks/sync/Hazards.h"

#include "ir/Blackwell.h"
#include "ir/Holds.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr size_t maxHazards = 24;
constexpr int64_t maxComparisons = 200'000;

/// Threads that spin on an atomic order one another in a way that a trace does not show.
bool spins(tile::LaunchOp launch) {
  return ir::holds(*launch, [](Operation *op) {
    auto loop = dyn_cast<scf::WhileOp>(op);
    return loop && ir::holdsAny<tile::AtomicOp>(loop);
  });
}

class HazardFinder {
public:
  HazardFinder(const Schedule &schedule, Overlaps &overlaps)
      : schedule_(schedule), trace_(schedule.trace), script_(trace_.script), overlaps_(overlaps),
        latest_(static_cast<size_t>(trace_.ranks) * script_.rootCount) {}

  std::vector<Hazard> run() {
    for (Place place : schedule_.touches) {
      std::vector<Place> &latest = latestOf(place);
      auto same = llvm::find_if(latest, [&](Place earlier) { return repeats(earlier, place); });
      for (Place earlier : latest)
        compare(earlier, place);
      if (same != latest.end())
        *same = place;
      else
        latest.push_back(place);
      budget_ -= std::ssize(latest);
      if (hazards_.size() >= maxHazards || budget_ < 0)
        break;
    }
    return std::move(hazards_);
  }

private:
  std::vector<Place> &latestOf(Place place) {
    return latest_[trace_[place].rank * script_.rootCount + trace_.touchAt(place).root];
  }

  bool repeats(Place earlier, Place later) const {
    if (earlier.strand != later.strand || trace_[earlier].target != trace_[later].target)
      return false;
    ArrayRef<facts::Range> boxes = trace_.strands[later.strand].boxes;
    size_t rank = trace_.touchAt(later).axes.size();
    return llvm::equal(boxes.slice(trace_[earlier].box, rank), boxes.slice(trace_[later].box, rank),
                       [](facts::Range one, facts::Range other) { return one.low == other.low; });
  }

  static bool conflict(const Touch &first, const Touch &second) {
    if (!first.access.writes && !second.access.writes)
      return false;
    if (!first.isToMemory())
      return first.flight == Flight::Gemms && first.threads == second.threads && !isa<tile::GemmOp>(second.access.op());
    if (isa<tile::AtomicOp>(first.access.op()) && isa<tile::AtomicOp>(second.access.op()))
      return false;
    // Two writes of one kind often store the same, and the read that they would spoil is found as well.
    return first.access.reads || second.access.reads || first.flight != second.flight;
  }

  /// The rule of `passes::Events`, which says between which accesses the compiler puts a barrier.
  bool isLeftToAuthor(Place earlier, Place later) const {
    const Touch &first = trace_.touchAt(earlier);
    const Touch &second = trace_.touchAt(later);
    if (first.flight != Flight::None || trace_.strands[earlier.strand].rank != trace_.strands[later.strand].rank)
      return true;
    if (first.isInHandshake && second.isInHandshake && !first.threads.overlaps(second.threads))
      return true;
    if (first.strandedIn && first.strandedIn == second.strandedIn)
      return true;
    return script_.barriersAreOff && (first.threads != second.threads || (first.isScalar && second.isScalar));
  }

  /// The threads of a role take each step together, so one of them may speak for all.
  bool isOverInAnyStrand(Place earlier, Place later) const {
    const Event &event = trace_[earlier];
    for (auto [number, strand] : llvm::enumerate(trace_.strands)) {
      ArrayRef<int> times = strand.timesOf[event.target];
      if (strand.rank == trace_.strands[earlier.strand].rank && event.amount < std::ssize(times) &&
          schedule_.isOver({static_cast<int>(number), times[event.amount]}, later))
        return true;
    }
    return false;
  }

  /// The schedule knows no automatic barrier, so it may run one strand of a role ahead of another. This tells whether
  /// the role as a whole does the two in the other order, which its first strand has then compared.
  bool isOutOfStep(Place earlier, Place later) const {
    const Touch &first = trace_.touchAt(earlier);
    const Touch &second = trace_.touchAt(later);
    bool isIssuedForAll = first.flight == Flight::Products && !isLeftToAuthor(later, earlier);
    if ((first.threads != second.threads && !isIssuedForAll) || (first.isScalar && second.isScalar) ||
        trace_.strands[earlier.strand].rank != trace_.strands[later.strand].rank)
      return false;
    ArrayRef<int> times = trace_.strands[earlier.strand].timesOf[trace_[later].target];
    return trace_[later].amount < std::ssize(times) && times[trace_[later].amount] < earlier.event;
  }

  /// Whether a barrier or a wait stands between two events of one strand.
  bool meetsBetween(Place earlier, Place later) const {
    ArrayRef<Event> events = trace_.strands[later.strand].events;
    return llvm::any_of(events.slice(earlier.event, later.event - earlier.event),
                        [](const Event &event) { return event.kind != Event::Kind::Touch; });
  }

  bool isOrdered(Place earlier, Place later) const {
    const Touch &first = trace_.touchAt(earlier);
    const Touch &second = trace_.touchAt(later);
    bool isOrdinary = first.flight == Flight::None;
    if (isOrdinary && earlier.strand == later.strand)
      return !first.isScalar || !second.isScalar || meetsBetween(earlier, later);
    if (isOrdinary && first.threads.overlaps(second.threads) && first.isScalar && second.isScalar)
      return schedule_.isOver(earlier, later);
    // Products run in the order of their issue.
    if (first.flight == Flight::Products && isa<blackwell::GemmOp, blackwell::CopyScalesOp>(second.access.op()))
      return schedule_.precedes(earlier, later) || first.threads == second.threads;
    return isOverInAnyStrand(earlier, later) ||
           ((first.flight == Flight::Gemms || first.flight == Flight::Products) && isDrained(earlier, later));
  }

  /// A gemm that waits for itself ends those before it too.
  bool isDrained(Place gemm, Place later) const {
    ArrayRef<Event> events = trace_.strands[gemm.strand].events;
    for (int place = gemm.event; place < std::ssize(events) && schedule_.precedes({gemm.strand, place}, later); ++place)
      if (trace_.touchAt(gemm).flight == Flight::Products
              ? isa<blackwell::GemmOp>(events[place].op) && cast<blackwell::GemmOp>(events[place].op).getWaits()
              : isa<tile::GemmOp>(events[place].op) && !cast<tile::GemmOp>(events[place].op).getAsync())
        return true;
    return false;
  }

  /// The barrier of a role that is all that stands between a block's write and that role's read.
  Operation *partialBarrierBetween(Place write, Place read) const {
    const Touch &first = trace_.touchAt(write);
    const Touch &second = trace_.touchAt(read);
    if (!first.access.writes || !second.access.reads || first.flight != Flight::None || first.isInHandshake ||
        first.threads == second.threads || second.threads.contains({trace_.strands[write.strand].group->first, 1}))
      return nullptr;
    Operation *barrier = nullptr;
    ArrayRef<Event> events = trace_.strands[read.strand].events;
    for (const Event &event : llvm::reverse(events.take_front(read.event))) {
      if (event.kind == Event::Kind::Meet && event.target == roleBarrier)
        barrier = event.op;
      else if (event.kind == Event::Kind::Touch && event.target == trace_[write].target)
        return barrier;
      else if (event.kind != Event::Kind::Touch || (barrier && script_.touches[event.target].access.reads))
        return nullptr;
    }
    return first.threads.overlaps(second.threads) ? nullptr : barrier;
  }

  /// Whether a read got its data in good order, so that it is the next write that comes too soon.
  bool isServed(Place read, Place write) {
    ArrayRef<Event> events = trace_.strands[write.strand].events;
    for (int place = write.event - 1; place >= 0; --place) {
      Place earlier{write.strand, place};
      if (events[place].kind == Event::Kind::Touch && trace_.touchAt(earlier).root == trace_.touchAt(read).root &&
          trace_.touchAt(earlier).access.writes && overlaps_.boxesMeet(earlier, read) &&
          schedule_.isOver(earlier, read))
        return true;
    }
    return false;
  }

  void compare(Place earlier, Place later) {
    const Touch &first = trace_.touchAt(earlier);
    const Touch &second = trace_.touchAt(later);
    bool sharesMemory = first.isToMemory() || earlier.strand == later.strand;
    if (!sharesMemory || !conflict(first, second) || !overlaps_.boxesMeet(earlier, later) ||
        isOutOfStep(earlier, later))
      return;
    bool isAuthors = isLeftToAuthor(earlier, later);
    Operation *partialBarrier = schedule_.isOver(earlier, later) ? nullptr : partialBarrierBetween(earlier, later);
    if (!partialBarrier && (!isAuthors || isOrdered(earlier, later)))
      return;
    std::pair<Operation *, Operation *> pair = std::minmax({first.access.op(), second.access.op()});
    if (found_.contains(pair) || !overlaps_.find(earlier, later))
      return;
    found_.insert(pair);
    Hazard hazard{later, earlier, {}, partialBarrier, schedule_.precedes(earlier, later)};
    if (!partialBarrier && earlier.strand != later.strand && !hazard.followsStart) {
      auto [read, write] = first.access.writes ? std::pair(later, earlier) : std::pair(earlier, later);
      std::tie(hazard.fault, hazard.other) = isServed(read, write) ? std::pair(write, read) : std::pair(read, write);
    }
    if (std::optional<Overlap> overlap = overlaps_.find(hazard.other, hazard.fault)) {
      hazard.overlap = std::move(*overlap);
      hazards_.push_back(std::move(hazard));
    }
  }

  const Schedule &schedule_;
  const Trace &trace_;
  const Script &script_;
  Overlaps &overlaps_;
  /// For each allocation: the last time that each strand made each touch, on each box.
  std::vector<std::vector<Place>> latest_;
  DenseSet<std::pair<Operation *, Operation *>> found_;
  std::vector<Hazard> hazards_;
  int64_t budget_ = maxComparisons;
};

} // namespace

bool isOutrun(const Trace &trace, const Hazard &hazard) {
  const Touch &load = trace.touchAt(hazard.fault);
  const Touch &product = trace.touchAt(hazard.other);
  return product.flight == Flight::Products && product.access.scope == tile::Scope::Shared && hazard.followsStart &&
         !load.threads.overlaps(product.threads) &&
         llvm::any_of(facts::accessesOf(load.statement),
                      [](const facts::Access &access) { return access.scope == tile::Scope::Global; });
}

std::vector<Hazard> findHazards(const Schedule &schedule, Overlaps &overlaps) {
  return spins(schedule.trace.script.launch) ? std::vector<Hazard>() : HazardFinder(schedule, overlaps).run();
}

bool readsBeforeWrites(const Schedule &schedule, const Overlaps &overlaps) {
  const Trace &trace = schedule.trace;
  std::vector<SmallVector<Place>> writes(trace.script.rootCount);
  for (Place place : schedule.touches)
    if (const Touch &touch = trace.touchAt(place); touch.access.writes)
      writes[touch.root].push_back(place);
  return llvm::any_of(schedule.touches, [&](Place read) {
    const Touch &touch = trace.touchAt(read);
    auto meets = [&](Place write) { return overlaps.boxesMeet(write, read); };
    return trace[read].amount == 0 && !touch.access.writes && llvm::any_of(writes[touch.root], meets) &&
           llvm::none_of(writes[touch.root],
                         [&](Place write) { return meets(write) && !schedule.precedes(read, write); });
  });
}

} // namespace tw::checks::sync
