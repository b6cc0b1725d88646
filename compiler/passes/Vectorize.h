// Chooses the instruction for each load and store of one parallel loop.
#pragma once

#include "facts/Indices.h"
#include "passes/Pass.h"

namespace tw::passes {

/// The loop must have a layout.
void vectorizeLoop(tile::ParallelOp loop, facts::Indices &facts, PassContext &context);

} // namespace tw::passes
