// Parallel loops that only copy a box of a tensor into a whole shared tile, and so can run ahead as `T.copy` does.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// The tile that the loop fills, if it is such a loop.
tile::AllocOp tileFilledBy(tile::ParallelOp loop);

/// The pass that turns those in pipelined loops into copies.
void findBoxes(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
