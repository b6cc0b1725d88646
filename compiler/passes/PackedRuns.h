// How wide a load could be when several steps of a loop's variable read one element, each for a few of its bits, as in
// `B[i, j // 2] >> j % 2 * 4`.
#pragma once

#include "passes/Contiguity.h"

namespace tw::passes {

/// On a load with `attrs::vector`, which then counts steps.
constexpr llvm::StringLiteral stepsPerElementAttr = "tile.steps_per_element";

struct PackedRun {
  /// A power of two: this many steps, from a multiple of as many, read one aligned run that no edge cuts. It is 0 for
  /// any other access.
  int64_t steps = 0;
  int64_t stepsPerElement = 1;
};

PackedRun packedRunOf(const facts::Access &access, mlir::Value variable, facts::Indices &facts);

} // namespace tw::passes
