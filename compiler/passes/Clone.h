// Copies of loops and branches whose contents the caller writes.
#pragma once

#include "ir/Tile.h"

#include "mlir/IR/IRMapping.h"

namespace tw::passes {

/// Gives `twin`, a copy of `op` without its regions, a block for each of `op`'s, and calls `fill` with the builder in
/// it.
inline void cloneBlocks(mlir::OpBuilder &builder, mlir::Operation *op, mlir::Operation *twin, mlir::IRMapping &mapping,
                        llvm::function_ref<void(mlir::Block &)> fill) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  for (auto [from, to] : llvm::zip_equal(op->getRegions(), twin->getRegions())) {
    if (from.empty())
      continue;
    mlir::Block *block = builder.createBlock(&to);
    for (mlir::BlockArgument argument : from.getArguments())
      mapping.map(argument, block->addArgument(argument.getType(), argument.getLoc()));
    fill(from.front());
  }
}

/// The part of a block's work that an added role does again for itself: the values that it computes, and the loops and
/// branches that it walks. Both roles then take the same path, and so agree on slots and phases.
class RoleSlice {
public:
  /// Makes the added role walk the loops and branches around an op.
  void walkTo(mlir::Operation *op) {
    for (op = op->getParentOp(); !llvm::isa<tile::LaunchOp>(op); op = op->getParentOp())
      control_.insert(op);
  }

  /// Makes it compute what `facts::Fills::sliceOf` found.
  void compute(llvm::ArrayRef<mlir::Operation *> ops) {
    for (mlir::Operation *op : ops) {
      values_.insert(op);
      if (llvm::isa<tile::StoreOp>(op))
        walkTo(op);
    }
  }

  /// For an op that is about to be erased.
  void forget(mlir::Operation *op) { values_.erase(op); }

  /// Writes the slice's part of `op`. `replace` sees each op first, and returns true if it has dealt with it.
  void clone(mlir::OpBuilder &builder, mlir::Operation *op, mlir::IRMapping &mapping,
             llvm::function_ref<bool(mlir::Operation *)> replace) const {
    if (replace(op))
      return;
    if (values_.contains(op) || op->hasTrait<mlir::OpTrait::IsTerminator>())
      builder.clone(*op, mapping);
    if (!control_.contains(op))
      return;
    mlir::Operation *twin = builder.cloneWithoutRegions(*op, mapping);
    twin->setDiscardableAttrs(llvm::ArrayRef<mlir::NamedAttribute>());
    cloneBlocks(builder, op, twin, mapping, [&](mlir::Block &block) {
      for (mlir::Operation &inner : block)
        clone(builder, &inner, mapping, replace);
    });
  }

private:
  llvm::DenseSet<mlir::Operation *> values_;
  llvm::DenseSet<mlir::Operation *> control_;
};

} // namespace tw::passes
