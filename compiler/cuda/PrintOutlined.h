// What the function that a `blackwell.outline` asks for holds, and what it must be given.
#pragma once

#include "ir/Blackwell.h"

namespace tw::cuda {

struct Outlined {
  /// What follows the op in its block, but for a terminator.
  llvm::SmallVector<mlir::Operation *> body;
  /// Scalars, pointers and tensor maps from outside; constants are left out.
  llvm::SetVector<mlir::Value> values;
  /// Arrays that nothing else uses; those of one element that nothing uses afterwards; and the others.
  llvm::SetVector<mlir::Value> ownArrays, copiedArrays, sharedArrays;

  /// Nothing if the block's terminator needs one of the body's results.
  static std::optional<Outlined> after(blackwell::OutlineOp marker);
};

} // namespace tw::cuda
