// All threads must reach a barrier, so one in a branch that only some take moves between two halves of that branch.
#include "facts/Uniformity.h"
#include "ir/Scalars.h"
#include "passes/Pass.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// Afterwards the ops from `first` to `last` stand between a new branch, with what came before them, and the old one.
void splitBranch(Operation *first, Operation *last) {
  auto branch = cast<scf::IfOp>(first->getParentOp());
  Block *block = first->getBlock();
  ir::Builder builder(branch.getLoc(), branch);
  bool isThen = block == branch.thenBlock();
  auto isAfter = [&](Operation *user) { return last->isBeforeInBlock(block->findAncestorOpInBlock(*user)); };
  SmallVector<Value> crossing;
  for (Operation &op : llvm::make_range(block->begin(), first->getIterator()))
    for (Value result : op.getResults())
      if (result.getType().isIntOrFloat() && llvm::any_of(result.getUsers(), isAfter))
        crossing.push_back(result);

  auto half = scf::IfOp::create(builder, ValueRange(crossing).getTypes(), branch.getCondition(), true, true);
  Block *taken = isThen ? half.thenBlock() : half.elseBlock();
  taken->getOperations().splice(taken->end(), block->getOperations(), block->begin(), first->getIterator());
  for (auto [value, result] : llvm::zip_equal(crossing, half.getResults()))
    value.replaceUsesWithIf(result, [&](OpOperand &use) { return !half->isAncestor(use.getOwner()); });
  branch->getBlock()->getOperations().splice(branch->getIterator(), block->getOperations(), first->getIterator(),
                                             std::next(last->getIterator()));
  // Views are not values that a branch can yield, so the second half gets its own.
  builder.setInsertionPointToStart(block);
  for (Operation &op : *taken)
    if (op.getNumResults() == 1 && !op.getResult(0).getType().isIntOrFloat())
      op.getResult(0).replaceUsesWithIf(builder.clone(op)->getResult(0),
                                        [&](OpOperand &use) { return branch->isAncestor(use.getOwner()); });

  builder.setInsertionPointToEnd(taken);
  scf::YieldOp::create(builder, crossing);
  builder.setInsertionPointToEnd(isThen ? half.elseBlock() : half.thenBlock());
  scf::YieldOp::create(builder, llvm::map_to_vector(crossing, [&](Value value) {
                         return ir::createNumber(builder, value.getLoc(), 0, ir::dtypeOf(value.getType()));
                       }));
}

} // namespace

void liftBarriers(tile::LaunchOp launch, PassContext &context) {
  facts::Uniformity uniformity(launch);
  SmallVector<std::pair<tile::SyncOp, Operation *>> stranded;
  for (tile::SyncOp barrier : collect<tile::SyncOp>(launch))
    if (Operation *outermost = uniformity.divergentAncestor(barrier))
      stranded.emplace_back(barrier, outermost);
  for (auto [barrier, outermost] : stranded) {
    Operation *first = barrier;
    while (isa_and_present<tile::WaitOp, tile::FenceOp>(first->getPrevNode()))
      first = first->getPrevNode();
    while (outermost->isAncestor(barrier) && isa<scf::IfOp>(barrier->getParentOp()))
      splitBranch(first, barrier);
    if (outermost->isAncestor(barrier)) {
      context.fail(Code::Unsupported, barrier.getLoc(),
                   "a barrier is needed here, in a loop that only some of the block's threads may run");
      return;
    }
  }
}

} // namespace tw::passes
