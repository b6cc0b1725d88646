// Loads of which a run of a loop's steps takes whole aligned vectors, but not in order, as from a tensor with a layout.
#pragma once

#include "passes/Contiguity.h"

namespace tw::passes {

/// On a load with `attrs::vector`, which then counts steps: `ShuffledRun::width`, and then its `places`.
constexpr llvm::StringLiteral shuffleAttr = "tile.shuffle";

struct ShuffledRun {
  int64_t width = 1; ///< The elements of one vector.
  /// For each step, where its element is once the vectors are loaded one after another.
  llvm::SmallVector<int64_t, 16> places;
};

/// For any `run` steps of the variable from a multiple of as many. The width is 1 if they are not such a run.
ShuffledRun shuffledRunOf(tile::LoadOp load, mlir::Value variable, int64_t run, facts::Indices &facts);

} // namespace tw::passes
