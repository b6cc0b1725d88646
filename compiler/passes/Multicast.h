// Pairs of blocks that load the same tiles. The two make a cluster, and each loads half of such a tile for both.
//
// Invariant: the blocks of a pair fill such a buffer equally often and in the same order, and every fill of it has a
// half from each. So neither can get a phase ahead of the other at the ring's mbarriers.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

namespace attrs {
/// On a launch: its grid and its block indices count pairs. On a copy and its TMA load: each block loads half. On the
/// mbarriers that say a slot is empty: both blocks' consumers arrive at both blocks' barriers.
constexpr llvm::StringLiteral paired = "tile.paired";
} // namespace attrs

constexpr int blocksInPair = 2;

void pairBlocks(tile::LaunchOp launch, PassContext &context);
void shareRings(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
