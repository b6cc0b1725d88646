// Tensors that may share memory. Unless the author says so, no two do.
#pragma once

#include "ir/Tile.h"

namespace tw::ir {

/// What `T.annotate_restrict_buffers` adds to a launch's prelude.
constexpr llvm::StringLiteral overlapPrelude = "#undef __restrict__\n#define __restrict__";

/// Whether a write to one tensor may change another, in a launch or in an op inside one.
inline bool tensorsMayOverlap(mlir::Operation *op) {
  auto launch = llvm::isa<tile::LaunchOp>(op) ? llvm::cast<tile::LaunchOp>(op) : op->getParentOfType<tile::LaunchOp>();
  return launch && launch.getPrelude().value_or("").contains(overlapPrelude);
}

} // namespace tw::ir
