// Which values are the same in all of a block's threads, and which code all of them run.
//
// Invariant: "uniform" is proven; anything unproven is divergent.
#pragma once

#include "ir/Tile.h"

namespace tw::facts {

class Uniformity {
public:
  explicit Uniformity(tile::LaunchOp launch);

  bool isUniform(mlir::Value value) const { return !divergent_.contains(value); }
  /// Whether threads may take different paths through this loop or branch.
  bool diverges(mlir::Operation *control) const;
  /// The outermost loop or branch around `op` that diverges, or null.
  mlir::Operation *divergentAncestor(mlir::Operation *op) const;

private:
  bool propagate(mlir::Operation *op);

  /// Also holds the private buffers whose contents may differ between threads.
  llvm::DenseSet<mlir::Value> divergent_;
};

} // namespace tw::facts
