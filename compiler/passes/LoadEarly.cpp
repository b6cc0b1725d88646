// Starts each asynchronous load as early in its block as it can, so that loads wait for memory together, not in turn.
//
// Loads keep their order, and take no more shared memory than they did. No store is in their way, since only loads from
// tensors that the launch does not write are asynchronous.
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

/// An op that was moved, and where it was.
using Move = std::pair<Operation *, OpBuilder::InsertPoint>;

/// Gives the moves that it made, in order.
SmallVector<Move> moveUp(tile::CopyOp copy) {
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
  SmallVector<Move> moves;
  for (Operation *op : llvm::reverse(ArrayRef(moved).take_front(count))) {
    moves.emplace_back(op, OpBuilder::InsertPoint(op->getBlock(), std::next(op->getIterator())));
    op->moveBefore(earliest);
  }
  if (earliest && goesVia(copy, attrs::viaAsync))
    copy->setAttr(earlyAttr, UnitAttr::get(copy.getContext()));
  return moves;
}

} // namespace

void loadEarly(tile::LaunchOp launch, PassContext &context) {
  if (context.ambition != Ambition::Full || context.tuning.choice("early-loads") == 0 || launch.getCluster() ||
      ir::synchronizesByHand(launch))
    return;
  SmallVector<tile::CopyOp> outsideLoops;
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch)) {
    if (!isWorthMoving(copy) || facts::hasViews(facts::allocOf(copy.getDest())))
      continue;
    // A buffer that a loop touches lives through the whole loop anyway, and one that TMA fills from the start.
    if (copy->getParentOfType<scf::ForOp>() || goesVia(copy, attrs::viaTma))
      moveUp(copy);
    else
      outsideLoops.push_back(copy);
  }
  // A lone load has no other to wait with.
  if (outsideLoops.size() < 2)
    return;
  int64_t bytes = planSharedMemory(launch).totalBytes;
  SmallVector<Move> moves;
  for (tile::CopyOp copy : outsideLoops)
    llvm::append_range(moves, moveUp(copy));
  if (moves.empty() || planSharedMemory(launch).totalBytes <= bytes) {
    context.hasLowerRung |= !moves.empty();
    return;
  }
  for (auto [op, place] : llvm::reverse(moves)) {
    op->moveBefore(place.getBlock(), place.getPoint());
    op->removeAttr(earlyAttr);
  }
}

} // namespace tw::passes
