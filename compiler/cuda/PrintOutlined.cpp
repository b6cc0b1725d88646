#include "cuda/PrintOutlined.h"

using namespace mlir;

namespace tw::cuda {
namespace {

/// Whether a thread may come to `op` after the marker's block, if no loop is around that.
bool mayFollow(Operation *marker, Operation *op) {
  for (Operation *outer = marker->getParentOp(); !isa<thread::KernelOp>(outer); outer = outer->getParentOp())
    if (Operation *sibling = outer->getBlock()->findAncestorOpInBlock(*op))
      return outer->isBeforeInBlock(sibling);
  return false;
}

} // namespace

std::optional<Outlined> Outlined::after(blackwell::OutlineOp marker) {
  Outlined function;
  auto isInside = [&](Operation *op) {
    Operation *sibling = op ? marker->getBlock()->findAncestorOpInBlock(*op) : nullptr;
    return sibling && marker->isBeforeInBlock(sibling);
  };
  auto isOwn = [&](Value value) {
    return isInside(isa<BlockArgument>(value) ? value.getParentBlock()->getParentOp() : value.getDefiningOp());
  };
  bool repeats = marker->getParentOfType<LoopLikeOpInterface>() != nullptr;
  auto capture = [&](Value value) {
    if (isOwn(value) || value.getDefiningOp<arith::ConstantOp>())
      return;
    auto array = dyn_cast<thread::ArrayType>(value.getType());
    auto follows = [&](Operation *user) { return mayFollow(marker, user); };
    // An array that the compiler added, and that is used only here, is set before it is read.
    auto isFresh = [](thread::ArrayOp op) { return op->hasAttr(blackwell::ownAttr) || op.getName().contains('.'); };
    if (!array)
      function.values.insert(value);
    else if ((!repeats || isFresh(value.getDefiningOp<thread::ArrayOp>())) && llvm::all_of(value.getUsers(), isInside))
      function.ownArrays.insert(value);
    else if (!repeats && array.getSize() == 1 && llvm::none_of(value.getUsers(), follows))
      function.copiedArrays.insert(value);
    else
      function.sharedArrays.insert(value);
  };
  for (Operation *op = marker->getNextNode(); op; op = op->getNextNode()) {
    if (op->hasTrait<OpTrait::IsTerminator>())
      return llvm::any_of(op->getOperands(), isOwn) ? std::nullopt : std::optional(std::move(function));
    function.body.push_back(op);
    op->walk([&](Operation *inner) { llvm::for_each(inner->getOperands(), capture); });
  }
  return function;
}

} // namespace tw::cuda
