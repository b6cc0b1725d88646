// Starts each asynchronous load as early in its block as it can, so that loads wait for memory together, not in turn.
//
// Loads keep their order, and take no more shared memory than they did.
#include "ir/Holds.h"
#include "ir/Roles.h"
#include "passes/Latency.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// Whether a load into `tile` may start before this op, and gains by it.
bool mayPass(Operation *op, Value tile) {
  auto isInTheWay = [](Operation *inner) {
    if (auto copy = dyn_cast<tile::CopyOp>(inner))
      return copy.getAsync() || copy->hasAttr(attrs::via);
    if (auto gemm = dyn_cast<tile::GemmOp>(inner))
      return gemm.getAsync();
    return !isa<tile::LoadOp, tile::StoreOp, tile::FillOp, tile::ReduceOp, tile::ParallelOp, scf::ForOp, scf::IfOp>(
               inner) &&
           !isMemoryEffectFree(inner);
  };
  return !ir::holds(*op, isInTheWay) &&
         llvm::none_of(facts::accessesOf(op), [&](const facts::Access &access) { return access.root == tile; });
}

/// The producer runs ahead of all but the scalar code that it shares with the consumers, so only that matters to it.
bool isWorthMoving(tile::CopyOp copy) {
  if (goesVia(copy, attrs::viaTma))
    return isa<tile::LaunchOp>(copy->getParentOp());
  // Any other attribute of a loop is an order of the author's.
  scf::ForOp loop = pipelineAround(copy);
  return goesVia(copy, attrs::viaAsync) && (!loop || llvm::hasSingleElement(loop->getDiscardableAttrs())) &&
         tile::regionOf(copy.getSource()).getBufferType().getDType() ==
             tile::regionOf(copy.getDest()).getBufferType().getDType();
}

void moveUp(tile::CopyOp copy, tile::LaunchOp launch, PassContext &context) {
  SmallVector<Operation *> moved = {copy};
  DenseSet<Value> needed(copy->operand_begin(), copy->operand_end());
  Operation *earliest = nullptr;
  size_t count = 0;
  for (Operation *op = copy->getPrevNode(); op; op = op->getPrevNode()) {
    bool isPure = op->getNumRegions() == 0 && isMemoryEffectFree(op);
    if (llvm::any_of(op->getResults(), [&](Value result) { return needed.contains(result); })) {
      if (!isPure)
        break;
      moved.push_back(op);
      needed.insert_range(op->getOperands());
    } else if (!mayPass(op, facts::rootOf(copy.getDest()))) {
      break;
    } else if (!isPure) {
      earliest = op;
      count = moved.size();
    }
  }
  if (!earliest)
    return;
  // A buffer that a loop touches lives through the whole loop anyway.
  bool mayGrow = !copy->getParentOfType<scf::ForOp>() && goesVia(copy, attrs::viaAsync);
  int64_t bytes = mayGrow ? planSharedMemory(launch).totalBytes : 0;
  Operation *next = copy->getNextNode();
  for (Operation *op : llvm::reverse(ArrayRef(moved).take_front(count)))
    op->moveBefore(earliest);
  if (mayGrow && planSharedMemory(launch).totalBytes > bytes)
    return copy->moveBefore(copy->getBlock(), next ? next->getIterator() : copy->getBlock()->end());
  context.hasLowerRung |= mayGrow;
  if (goesVia(copy, attrs::viaAsync))
    copy->setAttr(earlyAttr, UnitAttr::get(copy.getContext()));
}

} // namespace

void loadEarly(tile::LaunchOp launch, PassContext &context) {
  if (context.ambition != Ambition::Full || context.tuning.choice("early-loads") == 0 || launch.getCluster() ||
      ir::synchronizesByHand(launch))
    return;
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch))
    if (isWorthMoving(copy) && !facts::hasViews(facts::allocOf(copy.getDest())))
      moveUp(copy, launch, context);
}

} // namespace tw::passes
