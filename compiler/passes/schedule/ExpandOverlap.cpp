// Writes each scheduled block out in its order, with each gemm awaited just before the first step that needs it over.
//
// A loop with late steps becomes the first trip's other steps, a loop over the remaining trips, and the last trip's
// late steps. No gemm is in flight at the end of any of these, since ptxas would then serialise them all.
#include "facts/Liveness.h"
#include "ir/Scalars.h"
#include "ir/ScheduleHints.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Graph.h"
#include "passes/schedule/Schedule.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

using namespace schedule;

class Expander {
public:
  Expander(const Graph &graph, Schedule schedule, bool pins)
      : graph_(graph), schedule_(std::move(schedule)), block_(graph.block()),
        builder_(block_.getParentOp()->getLoc(), block_.getParentOp()), pins_(pins) {}

  void run() {
    if (schedule_.late.any())
      return stage(cast<scf::ForOp>(block_.getParentOp()));
    SmallVector<Operation *> old(llvm::make_pointer_range(workOf(block_)));
    old_.insert_range(old);
    builder_.setInsertionPointAfter(old.back());
    IRMapping mapping;
    write(&mapping, nullptr);
    for (Operation *op : llvm::reverse(old))
      op->erase();
  }

private:
  /// A scalar that an early step makes for a late one waits in a variable.
  void createVariables() {
    DenseSet<Operation *> early;
    for (unsigned step : graph_.indices())
      if (!schedule_.late[step])
        early.insert_range(graph_[step].ops);
    for (unsigned step : graph_.indices())
      for (Value input : graph_[step].inputs)
        if (schedule_.late[step] && early.contains(input.getDefiningOp()) && !carried_.contains(input))
          carried_[input] = createBuffer(builder_, "late.value", {}, ir::dtypeOf(input.getType()), tile::Scope::Local);
  }

  /// Either trip may be null, and its steps are then left out.
  void writeTrip(scf::ForOp loop, Value earlyTrip, Value lateTrip) {
    IRMapping early;
    IRMapping late;
    early.map(loop.getInductionVar(), earlyTrip);
    late.map(loop.getInductionVar(), lateTrip);
    if (lateTrip)
      for (auto [value, variable] : carried_)
        late.map(value, tile::LoadOp::create(builder_, variable, ValueRange()).getResult());
    write(earlyTrip ? &early : nullptr, lateTrip ? &late : nullptr);
    builder_.setLoc(loop.getLoc());
    if (earlyTrip)
      for (auto [value, variable] : carried_)
        tile::StoreOp::create(builder_, early.lookup(value), variable, ValueRange());
  }

  void stage(scf::ForOp loop) {
    old_.insert_range(llvm::make_pointer_range(block_));
    createVariables();
    Int start(builder_, loop.getLowerBound());
    Int stop(builder_, loop.getUpperBound());
    facts::Indices facts;
    bool runs = facts.rangeOf(loop.getLowerBound()).high < facts.rangeOf(loop.getUpperBound()).low;
    ir::createIf(builder_, runs ? Value() : start < stop, [&] {
      writeTrip(loop, start, Value());
      ir::createFor(builder_, start + 1, stop, loop.getStep(), [&](Int trip) {
        writeTrip(loop, trip, trip - 1);
      })->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
      writeTrip(loop, Value(), stop - 1);
    });
    loop.erase();
  }

  /// Also copies the pure ops that it needs, if this stage has not yet.
  Operation *copy(Operation *op, IRMapping &mapping) {
    SmallVector<Value> pending = inputsOf(op);
    SetVector<Operation *> needed;
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      if (Operation *source = value.getDefiningOp();
          old_.contains(source) && !mapping.contains(value) && needed.insert(source))
        llvm::append_range(pending, inputsOf(source));
    }
    SmallVector<Operation *> inOrder(needed.getArrayRef());
    llvm::sort(inOrder, [](Operation *left, Operation *right) { return left->isBeforeInBlock(right); });
    for (Operation *source : inOrder)
      builder_.clone(*source, mapping);
    Operation *twin = builder_.clone(*op, mapping);
    twin->removeAttr(attrs::place);
    return twin;
  }

  void await(const StepSet &gemms) {
    size_t count = inFlight_.size();
    while (count != 0 && !gemms[inFlight_[count - 1].first])
      --count;
    if (count == 0)
      return;
    SetVector<Value> roots;
    for (auto [position, entry] : llvm::enumerate(inFlight_))
      for (const facts::Access &access : facts::accessesOf(entry.second)) {
        if (position >= count)
          roots.remove(access.root);
        else if (access.writes)
          roots.insert(access.root);
      }
    builder_.setLoc(inFlight_[count - 1].second.getLoc());
    SmallVector<Value> filled = llvm::map_to_vector(roots, [&](Value root) { return wholeOf(builder_, root); });
    for (Value fragment : computed_)
      tile::GemmFenceOp::create(builder_, wholeOf(builder_, fragment));
    auto wait = tile::WaitOp::create(builder_, tile::Queue::Gemms, inFlight_.size() - count, filled);
    if (!computed_.empty())
      wait->setAttr(tile::afterWorkAttr, builder_.getUnitAttr());
    computed_.clear();
    inFlight_.erase(inFlight_.begin(), inFlight_.begin() + count);
  }

  /// NVRTC would put off computing these until their next use, unless they are pinned before the wait.
  void noteResultsOf(Operation *work) {
    constexpr int64_t leastRegisters = 8;
    for (const facts::Access &access : facts::accessesOf(work)) {
      tile::AllocOp fragment = access.scope == tile::Scope::Fragment ? facts::allocOf(access.root) : tile::AllocOp();
      if (pins_ && fragment && access.writes && !isa<tile::RoleOp>(work) && isFloat(fragment.getType().getDType()) &&
          facts::registersOf(fragment) >= leastRegisters && fragment.getLayoutAttr().getValue().slots() % 4 == 0 &&
          fragment.getLayoutAttr().getValue().slots() <= 128)
        computed_.insert(access.root);
    }
  }

  void write(IRMapping *early, IRMapping *late) {
    for (unsigned step : schedule_.order) {
      IRMapping *mapping = schedule_.late[step] ? late : early;
      if (!mapping)
        continue;
      await(graph_.gemmsEndedBy(step, schedule_.late));
      for (Operation *op : graph_[step].ops) {
        Operation *twin = copy(op, *mapping);
        if (graph_[step].kind == Step::Kind::Work && !inFlight_.empty())
          noteResultsOf(twin);
        if (graph_[step].kind != Step::Kind::Gemm)
          continue;
        computed_.clear();
        inFlight_.emplace_back(step, cast<tile::GemmOp>(twin));
        inFlight_.back().second.setAsync(true);
      }
    }
    await(StepSet().set());
  }

  const Graph &graph_;
  Schedule schedule_;
  Block &block_;
  ir::Builder builder_;
  bool pins_;
  DenseSet<Operation *> old_;
  /// The large fragments written since the last gemm started.
  SetVector<Value> computed_;
  llvm::MapVector<Value, Value> carried_;
  SmallVector<std::pair<unsigned, tile::GemmOp>> inFlight_;
};

Block *outermostScheduled(tile::LaunchOp launch) {
  Block *found = nullptr;
  launch.walk<WalkOrder::PreOrder>([&](Block *block) {
    if (llvm::any_of(*block, [](Operation &op) { return op.hasAttr(attrs::place); }))
      found = block;
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  return found;
}

} // namespace

void expandOverlap(tile::LaunchOp launch, PassContext &context) {
  // Expanding an inner loop first would change the steps that the outer schedule names.
  while (Block *block = outermostScheduled(launch)) {
    std::optional<Graph> graph = Graph::of(*block);
    std::optional<Schedule> schedule = graph ? graph->recorded() : std::nullopt;
    if (!schedule) {
      context.fail(Code::InternalError, block->getParentOp()->getLoc(), "a schedule does not place every step");
      return;
    }
    // Pins cost registers, and other warp groups fill the gap that an early wait leaves.
    Expander(*graph, *schedule, context.tuning.choice("pins").value_or(launch.getThreads() == warpGroupSize) != 0)
        .run();
  }
}

} // namespace tw::passes
