#include "passes/schedule/Graph.h"

#include "facts/Accesses.h"
#include "ir/Holds.h"
#include "ir/Overlap.h"
#include "ir/Scalars.h"
#include "passes/Gemms.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;

namespace tw::passes::schedule {
namespace {

using Kind = Step::Kind;

int64_t numberOf(Operation *op, StringRef name) {
  auto number = op ? op->getAttrOfType<IntegerAttr>(name) : IntegerAttr();
  return number ? number.getInt() : -1;
}

/// Whether `facts::accessesOf` tells all that the op does, and it is over when the next op starts.
bool isUnderstood(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case([](tile::AtomicOp atomic) { return atomic.getOrder() == tile::Order::Relaxed && atomic->use_empty(); })
      .Case([](tile::GemmOp gemm) { return !gemm.getWgmma(); })
      .Case([](tile::TmaStoreOp store) { return !store.getAwaitedByHand(); })
      .Case<tile::LoadOp, tile::StoreOp, tile::AccumulateOp, tile::ReduceOp, tile::ShuffleOp, tile::ParallelOp,
            scf::ForOp, scf::IfOp>([](auto) { return true; })
      .Default([](Operation *other) { return other->getNumRegions() == 0 && isMemoryEffectFree(other); });
}

Step stepOf(Operation *op) {
  if (int64_t batch = numberOf(op, attrs::acquires); batch >= 0)
    return {.kind = Kind::Acquire, .batch = batch};
  if (int64_t batch = numberOf(op, attrs::releases); batch >= 0)
    return {.kind = Kind::Release, .batch = batch};
  if (auto gemm = dyn_cast<tile::GemmOp>(op); gemm && gemm.getWgmma())
    return {gemm.getAsync() || gemm.getMetadata() ? Kind::Opaque : Kind::Gemm};
  return {ir::holds(*op, [](Operation *inner) { return !isUnderstood(inner); }) ? Kind::Opaque : Kind::Work};
}

struct Touch {
  bool writes = false;
  bool isFragment = false;
};

using Touches = llvm::SmallDenseMap<Value, Touch, 8>;

Touches touchesOf(const Step &step) {
  Touches touches;
  for (Operation *op : step.ops)
    for (const facts::Access &access : facts::accessesOf(op)) {
      // The producer writes a slot that no other trip is using.
      if (isa<tile::TmaLoadOp>(access.op()))
        continue;
      // Tensors that may overlap count as one.
      Touch &touch = touches[access.scope == tile::Scope::Global && ir::tensorsMayOverlap(op) ? Value() : access.root];
      touch.writes |= access.writes;
      touch.isFragment = access.scope == tile::Scope::Fragment;
    }
  return touches;
}

bool usesBatch(const Step &step, int64_t batch) {
  return llvm::any_of(step.ops, [&](Operation *op) {
    return llvm::any_of(facts::accessesOf(op), [&](const facts::Access &access) {
      tile::RegionOp region = tile::regionOf(access.operand->get());
      return numberOf((region ? region.getBuffer() : access.operand->get()).getDefiningOp(), attrs::batch) == batch;
    });
  });
}

/// One wgmma may follow another into the same registers, or take A from the same ones, with no wait between them.
bool areChained(const Step &first, const Step &second, Value root) {
  if (second.kind != Kind::Gemm)
    return false;
  auto left = cast<tile::GemmOp>(first.ops.front());
  auto right = cast<tile::GemmOp>(second.ops.front());
  bool isAccumulator = facts::rootOf(left.getC()) == root;
  if (isAccumulator != (facts::rootOf(right.getC()) == root))
    return false;
  return !isAccumulator || (tile::regionOf(left.getC()).isWhole() && tile::regionOf(right.getC()).isWhole() &&
                            left.getWarpsAttr() == right.getWarpsAttr() && operandTypeOf(left) == operandTypeOf(right));
}

tile::AwaitOp awaitOf(const Step &step) {
  return cast<tile::AwaitOp>(*llvm::find_if(step.ops, llvm::IsaPred<tile::AwaitOp>));
}

} // namespace

SmallVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
        inputs.insert(operand);
  });
  return SmallVector<Value>(inputs.getArrayRef());
}

llvm::iterator_range<Block::iterator> workOf(Block &block) {
  return {block.begin(), isa<tile::RoleOp>(block.getParentOp()) ? block.end() : std::prev(block.end())};
}

std::optional<Graph> Graph::of(Block &block) {
  Graph graph(block);
  std::vector<Step> &steps = graph.steps_;
  for (Operation &op : workOf(block)) {
    if (isMemoryEffectFree(&op))
      continue;
    Step step = stepOf(&op);
    if (steps.empty() || step.batch < 0 || steps.back().batch != step.batch || steps.back().kind != step.kind)
      steps.push_back(step);
    steps.back().ops.push_back(&op);
    if (steps.size() > maxSteps)
      return std::nullopt;
  }
  graph.linkValues();
  graph.linkAccesses();
  graph.linkRings();
  return graph;
}

void Graph::order(unsigned earlier, unsigned later) {
  steps_[later].after.set(earlier);
  steps_[earlier].afterLastTrip.set(later);
}

void Graph::linkValues() {
  DenseMap<Operation *, unsigned> owners;
  for (unsigned index : indices()) {
    Step &step = steps_[index];
    SmallVector<Value> pending;
    for (Operation *op : step.ops) {
      owners[op] = index;
      llvm::append_range(pending, inputsOf(op));
    }
    DenseSet<Value> seen;
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      Operation *source = value.getDefiningOp();
      if (!source || source->getBlock() != block_ || !seen.insert(value).second)
        continue;
      if (auto owner = owners.find(source); owner == owners.end()) {
        llvm::append_range(pending, inputsOf(source));
      } else if (owner->second != index) {
        step.after.set(owner->second);
        step.inputs.push_back(value);
      }
    }
  }
}

void Graph::linkAccesses() {
  SmallVector<Touches, 0> touches = llvm::map_to_vector<0>(steps_, touchesOf);
  for (unsigned first : indices()) {
    for (unsigned second : indices()) {
      if (first == second)
        continue;
      bool conflicts = steps_[first].kind == Kind::Opaque || steps_[second].kind == Kind::Opaque;
      bool ends = conflicts;
      for (auto [root, touch] : touches[first]) {
        auto other = touches[second].find(root);
        if (other == touches[second].end())
          continue;
        bool writes = touch.writes || other->second.writes;
        conflicts |= writes;
        // A wgmma's registers may not even be read while it is in flight.
        if (steps_[first].kind == Kind::Gemm)
          ends |= touch.isFragment ? !areChained(steps_[first], steps_[second], root) : writes;
      }
      if (conflicts && first < second)
        order(first, second);
      steps_[second].ends[first] = ends && steps_[first].kind == Kind::Gemm;
    }
  }
}

/// The producer fills in the author's order, and stops at a slot that the consumers still hold. So they may not wait
/// for a later fill while they hold the only slot that an earlier one can go into.
void Graph::linkRings() {
  SmallVector<unsigned> ringSteps =
      llvm::filter_to_vector(indices(), [&](unsigned at) { return steps_[at].batch >= 0; });
  DenseSet<Value> rings;
  bool refills = false;
  for (unsigned index : ringSteps) {
    Step &step = steps_[index];
    if (step.kind == Kind::Acquire) {
      step.slots = awaitOf(step).getBarriers().getType().getShape().front();
      refills |= !rings.insert(awaitOf(step).getBarriers()).second;
    }
    for (unsigned user : indices()) {
      if (steps_[user].batch >= 0 || !usesBatch(steps_[user], step.batch))
        continue;
      if (step.kind == Kind::Acquire) {
        steps_[user].after.set(index);
      } else {
        step.after.set(user);
        step.ends[user] = steps_[user].kind == Kind::Gemm;
      }
    }
  }
  for (unsigned first : ringSteps)
    for (unsigned second : ringSteps) {
      if (refills && first < second)
        order(first, second);
      if (steps_[first].kind != Kind::Acquire || steps_[second].kind != Kind::Release ||
          steps_[first].batch != steps_[second].batch)
        continue;
      steps_[second].after.set(first);
      for (unsigned next : ringSteps)
        if (steps_[first].slots == 1 && steps_[next].kind == Kind::Acquire && steps_[next].batch >= steps_[first].batch)
          steps_[next].afterLastTrip.set(second);
    }
}

StringRef Graph::obstacleToStages() const {
  auto loop = dyn_cast<scf::ForOp>(block_->getParentOp());
  if (!loop)
    return "the gemms are under a condition, or in a role";
  if (ir::constantOf(loop.getStep()) != 1 || loop->hasAttr(tile::unrollAttr))
    return "the loop is unrolled, or does not count by ones";
  if (llvm::any_of(steps_, [](const Step &step) { return step.kind == Kind::Opaque; }))
    return "the loop has a barrier, a call, or a gemm in a branch or an inner loop";
  constexpr uint64_t leastTrips = 3;
  if (std::optional<APInt> trips = loop.getStaticTripCount(); trips && trips->ult(leastTrips))
    return "the loop has too few trips";
  return "";
}

StepSet Graph::withFollowers(StepSet steps) const {
  for (unsigned index : indices())
    steps[index] = steps[index] || (steps_[index].after & steps).any();
  return steps;
}

StepSet Graph::withLateSlots(StepSet late) const {
  for (unsigned step : llvm::reverse(indices()))
    if (steps_[step].kind == Kind::Acquire && (withFollowers(StepSet().set(step)) & ~late).count() == 1)
      late.set(step);
  return late;
}

StepSet Graph::predecessorsOf(unsigned step, const StepSet &late) const {
  return late[step] ? steps_[step].after & late : steps_[step].after | (steps_[step].afterLastTrip & late);
}

StepSet Graph::gemmsEndedBy(unsigned step, const StepSet &late) const {
  // A gemm of the other stage reads another slot.
  return steps_[step].kind == Kind::Release ? steps_[step].ends & (late[step] ? late : ~late) : steps_[step].ends;
}

void Graph::record(const Schedule &schedule) const {
  for (auto [position, index] : llvm::enumerate(schedule.order)) {
    Operation *op = steps_[index].ops.front();
    op->setAttr(attrs::place, DenseI64ArrayAttr::get(op->getContext(), {schedule.late[index], int64_t(position)}));
  }
}

std::optional<Schedule> Graph::recorded() const {
  Schedule schedule{SmallVector<unsigned, 32>(size())};
  for (unsigned index : indices()) {
    auto place = steps_[index].ops.front()->getAttrOfType<DenseI64ArrayAttr>(attrs::place);
    if (!place || place.size() != 2 || static_cast<size_t>(place[1]) >= size())
      return std::nullopt;
    schedule.late[index] = place[0] != 0;
    schedule.order[place[1]] = index;
  }
  return schedule;
}

} // namespace tw::passes::schedule
