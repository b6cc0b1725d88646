#include "analysis/checks/sync/Trace.h"

#include "analysis/checks/sync/Nest.h"
#include "ir/Blackwell.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr int64_t maxSteps = 60'000;
constexpr int64_t maxRanks = 16;
/// The trips of a loop whose accesses are kept: enough for two laps of a deep ring, and for what its end leaves.
constexpr int64_t firstTrips = 10;
constexpr int64_t lastTrips = 2;
constexpr size_t maxTimesPerTouch = 48;
constexpr int answerBytes = 16;

class Tracer {
public:
  Tracer(const Trace &trace, Strand &strand, facts::Formula &formula, int64_t budget)
      : trace_(trace), script_(trace.script), strand_(strand), formula_(formula), budget_(budget),
        cells_(script_.cellCount), waits_(script_.mbarriers.size()) {
    strand.timesOf.resize(script_.touches.size());
  }

  void run(ArrayRef<Step> steps) {
    for (const Step &step : steps) {
      if (strand_.isCut |= --budget_ < 0; strand_.isCut)
        return;
      run(step);
    }
  }

private:
  /// The touches of a queue that no wait has ended yet, each with the number of its group.
  struct Queue {
    SmallVector<std::pair<int, int64_t>> open;
    int64_t committed = 0;
  };

  std::optional<int64_t> operand(const Step &step, size_t index) const { return formula_[step.slots[index]]; }

  /// An operand without which the strand cannot go on.
  int demand(const Step &step, size_t index, int64_t limit = INT32_MAX) {
    int64_t value = operand(step, index).value_or(-1);
    strand_.isCut |= value < 0 || value >= limit;
    return static_cast<int>(value);
  }

  void run(const Step &step) {
    switch (step.kind) {
    case Step::Kind::Compute:
      return formula_.evaluate(step.index, step.count);
    case Step::Kind::Role:
      if (ir::rangeOf(cast<tile::RoleOp>(step.op)).contains({strand_.group->first, 1}))
        run(step.body);
      return;
    case Step::Kind::If:
      if (std::optional<int64_t> condition = operand(step, 0))
        return run(*condition != 0 ? step.body : step.other);
      return skip(step);
    case Step::Kind::For:
      return runFor(step);
    case Step::Kind::While:
      return runWhile(step);
    case Step::Kind::Load:
    case Step::Kind::Store:
      return accessVariable(step);
    case Step::Kind::Data:
      return formula_.set(step.slots[0], guessData(step));
    case Step::Kind::Touches:
      return touch(step);
    case Step::Kind::Sync:
      return synchronize(step);
    }
  }

  /// Elements rise along the last axis, as offsets do, and flags are set.
  std::optional<int64_t> guessData(const Step &step) const {
    if (isa<thread::ClusterRankOp>(step.op))
      return strand_.rank;
    if (step.op->getResult(0).getType().getIntOrFloatBitWidth() < 32)
      return 1;
    std::optional<int64_t> index = step.slots[0] == step.slots[1] ? 0 : operand(step, 1);
    return index ? std::optional((*index % 1024 + 1) * trace_.guess / 4) : std::nullopt;
  }

  /// Goes past a loop or branch that may or may not run.
  void skip(const Step &step) {
    strand_.isCut |= step.synchronizes;
    if (step.kind == Step::Kind::Touches)
      drop(step);
    if (step.kind == Step::Kind::Store)
      std::fill_n(cells_.begin() + step.index, step.count, std::nullopt);
    if (step.kind == Step::Kind::Compute)
      formula_.evaluate(step.index, step.count);
    if (step.kind == Step::Kind::Load || step.kind == Step::Kind::Data)
      formula_.set(step.slots[0], std::nullopt);
    for (const Step &inner : llvm::concat<const Step>(step.body, step.other))
      skip(inner);
  }

  void runLap(const Step &loop, int64_t value, bool keepsTouches) {
    strand_.laps.push_back({lap_, loop.op, value});
    llvm::SaveAndRestore lap(lap_, static_cast<int>(strand_.laps.size()) - 1);
    llvm::SaveAndRestore keeps(keepsTouches_, keepsTouches_ && keepsTouches);
    strand_.isCut |= --budget_ < 0;
    run(loop.body);
  }

  void runFor(const Step &step) {
    auto [start, stop, stride] = std::array{operand(step, 1), operand(step, 2), operand(step, 3)};
    if (!start || !stop || !stride)
      return skip(step);
    int64_t trips = tripsOf(*start, *stop, *stride);
    for (int64_t trip = 0; trip < trips && !strand_.isCut; ++trip) {
      formula_.set(step.slots[0], *start + trip * *stride);
      runLap(step, *start + trip * *stride, trip < firstTrips || trips - trip <= lastTrips);
    }
    formula_.set(step.slots[0], std::nullopt);
  }

  void runWhile(const Step &step) {
    for (int64_t trip = 0; !strand_.isCut; ++trip) {
      run(step.other);
      std::optional<int64_t> condition = operand(step, 0);
      if (!condition)
        return skip(step);
      if (*condition == 0)
        return;
      runLap(step, trip, trip < firstTrips);
    }
  }

  void accessVariable(const Step &step) {
    int64_t index = step.slots.size() == 2 ? operand(step, 1).value_or(-1) : 0;
    bool isKnown = index >= 0 && index < step.count && !step.slots.empty();
    if (step.kind == Step::Kind::Load)
      formula_.set(step.slots[0], isKnown ? cells_[step.index + index] : std::nullopt);
    else if (isKnown && step.slots.size() == 2)
      cells_[step.index + index] = operand(step, 0);
    else
      std::fill_n(cells_.begin() + step.index, step.count, isKnown ? operand(step, 0) : std::nullopt);
  }

  int emit(Event::Kind kind, Operation *op, int target = 0, int amount = 0) {
    if (!strand_.isCut)
      strand_.events.push_back({kind, op, lap_, strand_.rank, target, amount});
    return static_cast<int>(strand_.events.size()) - 1;
  }

  /// One thread issues a bulk copy for its role.
  bool leads(Operation *op) const { return strand_.group->threads[ir::threadsOf(op).first]; }

  void drop(const Touch &touch) {
    if (touch.access.scope == tile::Scope::Tmem && touch.access.writes && !strand_.firstGap)
      strand_.firstGap = static_cast<int>(strand_.events.size());
  }

  void drop(const Step &step) {
    for (const Touch &touch : ArrayRef(script_.touches).slice(step.index, step.count))
      drop(touch);
  }

  void touch(const Step &step) {
    if (!keepsTouches_)
      return drop(step);
    if (isa<tile::TmaLoadOp, tile::TmaStoreOp>(step.op) && !leads(step.op))
      return;
    auto state = static_cast<int>(strand_.states.size());
    for (Slot slot : script_.state)
      strand_.states.push_back(formula_[slot]);
    for (int index = step.index; index < step.index + step.count; ++index) {
      const Touch &touch = script_.touches[index];
      if ((touch.flight == Flight::Products && !leads(touch.access.op())) ||
          llvm::any_of(touch.guards, [&](auto guard) { return formula_[guard.first] == (guard.second ? 0 : 1); }))
        continue;
      addTouch(index, state, strand_.rank);
      if (touch.reachesPair && (strand_.rank ^ 1) < trace_.ranks)
        addTouch(index, state, strand_.rank ^ 1);
    }
  }

  void addTouch(int index, int state, int rank) {
    const Touch &touch = script_.touches[index];
    SmallVector<int, 4> &times = strand_.timesOf[index];
    if (times.size() == maxTimesPerTouch * (touch.reachesPair ? 2 : 1))
      return drop(touch);
    times.push_back(emit(Event::Kind::Touch, touch.access.op(), index, static_cast<int>(times.size())));
    Event &event = strand_.events.back();
    event.rank = rank;
    event.state = state;
    event.box = static_cast<int>(strand_.boxes.size());
    event.overwrites = touch.clears && formula_[*touch.clears] != 0;
    for (const Touch::Axis &axis : touch.axes) {
      std::optional<int64_t> start = axis.start ? formula_[*axis.start] : std::nullopt;
      strand_.boxes.push_back({start.value_or(axis.starts.low),
                               std::min<int64_t>(start.value_or(axis.starts.high), INT32_MAX) + axis.extent - 1});
    }
    if (touch.flight < Flight::Load) {
      Queue &queue = queues_[static_cast<size_t>(touch.flight)];
      queue.open.emplace_back(times.back(), queue.committed);
    }
  }

  Queue &queueOf(tile::Queue queue) { return queues_[static_cast<size_t>(queue)]; }

  void retire(tile::WaitOp wait) {
    Queue &queue = queueOf(wait.getQueue());
    int place = emit(Event::Kind::Retire, wait);
    llvm::erase_if(queue.open, [&](std::pair<int, int64_t> entry) {
      bool isOver = queue.committed - entry.second > wait.getPending();
      if (isOver)
        strand_.events[entry.first].retired = place;
      return isOver;
    });
  }

  void signal(tile::SignalOp op, const Step &step) {
    int size = strand_.group->size;
    int barrier = step.index + demand(step, 0, step.count);
    int bytes = op.getBytes() ? demand(step, 1, INT32_MAX / maxThreadsPerBlock) : 0;
    int rank = op.getRank() ? demand(step, step.slots.size() - 1, trace_.ranks) : strand_.rank;
    int place = emit(Event::Kind::Signal, op, barrier, op.getKind() == tile::Signal::Expect ? 0 : size);
    if (strand_.isCut)
      return;
    strand_.events.back().bytes = bytes * size;
    strand_.events.back().rank = rank;
    if (op.getKind() == tile::Signal::ArriveAfterCopies)
      for (auto [copy, group] : queueOf(tile::Queue::Copies).open)
        if (strand_.events[copy].signalled < 0)
          strand_.events[copy].signalled = place;
  }

  /// The touch that the op has just made of its destination, or null.
  Event *destinationOf(Operation *op) {
    Event *last = strand_.events.empty() ? nullptr : &strand_.events.back();
    return last && last->op == op && last->kind == Event::Kind::Touch ? last : nullptr;
  }

  void load(tile::TmaLoadOp op, const Step &step) {
    int barrier = step.index + demand(step, 0, step.count);
    if (!leads(op))
      return;
    if (Event *dest = destinationOf(op))
      dest->signalled = static_cast<int>(strand_.events.size()) - (strand_.isCut ? 1 : 0);
    int place = emit(Event::Kind::Signal, op, barrier);
    if (strand_.isCut)
      return;
    if (op->hasAttr(blackwell::toLeaderAttr))
      strand_.events[place].rank &= ~1;
    if (tile::RegionOp box = tile::regionOf(op.getDest()); !op.getAnnounces())
      strand_.events[place].bytes =
          -static_cast<int>(llvm::product_of(box.getExtents(), int64_t{bitsOf(box.getBufferType().getDType())}) / 8);
  }

  void commit(blackwell::CommitOp op, const Step &step) {
    int barrier = step.index + demand(step, 0, step.count);
    for (int rank = 0; rank < trace_.ranks && leads(op) && !strand_.isCut; ++rank) {
      if (rank != strand_.rank && !(op.getBoth() && rank == (strand_.rank ^ 1)))
        continue;
      strand_.commits.push_back(emit(Event::Kind::Signal, op, barrier, 1));
      strand_.events.back().rank = rank;
    }
  }

  void cancel(blackwell::CancelOp op, const Step &step) {
    int barrier = step.index + demand(step, 0, step.count);
    Event *answer = destinationOf(op);
    if (answer && !strand_.isCut)
      answer->signalled = static_cast<int>(strand_.events.size()) + (op.getMulticast() ? strand_.rank : 0);
    for (int rank = 0; rank < trace_.ranks && !strand_.isCut; ++rank) {
      if (rank != strand_.rank && !op.getMulticast())
        continue;
      Event &event = strand_.events[emit(Event::Kind::Signal, op, barrier)];
      event.rank = rank;
      event.bytes = -answerBytes * strand_.group->size;
    }
  }

  void copyToPeer(tile::PeerCopyOp op, const Step &step) {
    int rank = demand(step, 0, trace_.ranks);
    int barrier = op.getBarriers() ? step.index + demand(step, 1, step.count) : 0;
    if (Event *dest = destinationOf(op); dest && !strand_.isCut)
      dest->rank = rank;
    if (op.getBarriers() && leads(op) && !strand_.isCut)
      strand_.events[emit(Event::Kind::Signal, op, barrier, 1)].rank = rank;
  }

  void await(tile::AwaitOp op, const Step &step) {
    int barrier = step.index + demand(step, 0, step.count);
    int place = emit(Event::Kind::Await, op, barrier, demand(step, 1, 2));
    if (!strand_.isCut)
      strand_.events[place].ordinal = waits_[barrier]++;
  }

  void meet(Operation *op) {
    bool isOfRole = isa<tile::SyncOp>(op) && op->getParentOfType<tile::RoleOp>();
    int64_t threads = isOfRole ? ir::threadsOf(op).count : ir::threadsOf(script_.launch).count;
    emit(Event::Kind::Meet, op, isOfRole ? roleBarrier : 0, static_cast<int>(llvm::alignTo(threads, warpSize)));
  }

  void synchronize(const Step &step) {
    TypeSwitch<Operation *>(step.op)
        .Case([&](tile::SignalOp op) { signal(op, step); })
        .Case([&](tile::AwaitOp op) { await(op, step); })
        .Case([&](tile::TmaLoadOp op) { load(op, step); })
        .Case([&](tile::PeerCopyOp op) { copyToPeer(op, step); })
        .Case([&](blackwell::CommitOp op) { commit(op, step); })
        .Case([&](blackwell::CancelOp op) { cancel(op, step); })
        .Case([&](tile::WaitOp op) { retire(op); })
        .Case([&](tile::CommitOp op) { ++queueOf(op.getQueue()).committed; })
        .Case([&](tile::CopyOp) { ++queueOf(tile::Queue::Copies).committed; })
        .Case([&](tile::TmaStoreOp) { ++queueOf(tile::Queue::Stores).committed; })
        .Case([&](tile::GemmOp) { ++queueOf(tile::Queue::Gemms).committed; })
        .Case([&](thread::NamedBarrierOp op) { emit(Event::Kind::Meet, op, demand(step, 0), demand(step, 1)); })
        .Case([&](thread::ClusterArriveOp op) { emit(Event::Kind::ClusterArrive, op); })
        .Case([&](thread::ClusterWaitOp op) { emit(Event::Kind::ClusterWait, op); })
        .Default([&](Operation *op) { meet(op); });
  }

  const Trace &trace_;
  const Script &script_;
  Strand &strand_;
  facts::Formula &formula_;
  int64_t budget_;
  std::vector<std::optional<int64_t>> cells_;
  std::vector<int> waits_;
  std::array<Queue, 3> queues_;
  int lap_ = -1;
  bool keepsTouches_ = true;
};

} // namespace

void Trace::forEach(Event::Kind kind, function_ref<void(Place, const Event &)> visit) const {
  for (auto [number, strand] : llvm::enumerate(strands))
    for (auto [place, event] : llvm::enumerate(strand.events))
      if (event.kind == kind)
        visit({static_cast<int>(number), static_cast<int>(place)}, event);
}

Trace trace(const Script &script, Corner corner, int64_t guess) {
  Trace result{script, guess};
  facts::Formula formula = script.formula;
  for (Slot size : script.sizes)
    formula.set(size, guess);
  formula.evaluate();
  std::array<int32_t, 3> cluster = {1, 1, 1};
  llvm::copy(tile::LaunchOp(script.launch).getCluster().value_or(ArrayRef<int32_t>()).take_front(3), cluster.begin());
  result.ranks = static_cast<int>(std::clamp<int64_t>(llvm::product_of(cluster, int64_t{1}), 1, maxRanks));
  int64_t budget = maxSteps / (result.ranks * std::ssize(script.groups));
  for (int rank = 0; rank < result.ranks; ++rank) {
    std::array<int64_t, 3> block{};
    for (int axis = 0, rest = rank; axis < 3; rest /= cluster[axis++]) {
      int64_t last = std::max<int64_t>(formula[script.grid[axis]].value_or(0) - cluster[axis], 0);
      block[axis] = (corner == Corner::Last ? last : 0) + rest % cluster[axis];
      formula.set(formula.blockIndex(axis), block[axis]);
    }
    for (const Group &group : script.groups) {
      formula.set(formula.threadIndex(), group.first);
      result.strands.push_back({&group, rank, block});
      Tracer(result, result.strands.back(), formula, budget).run(script.steps);
    }
  }
  return result;
}

} // namespace tw::checks::sync
