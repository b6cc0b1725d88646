// The passes that schedule the consumers' work, and the attributes in which a schedule is written down.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

namespace attrs {
/// On the ops that take a ring's next slot, in either role: the number of the batch of fills that goes into it.
/// Numbers rise in the order of the author's copies.
constexpr llvm::StringLiteral acquires = "tile.acquires";
/// The same on the ops that hand the slot back.
constexpr llvm::StringLiteral releases = "tile.releases";
/// The same on the `tile.slot` through which the consumers use it.
constexpr llvm::StringLiteral batch = "tile.batch";
/// On the first op of a step: its stage, which is 1 if it runs a trip late, and its position in a trip.
constexpr llvm::StringLiteral place = "tile.place";
/// On a parallel loop that gathers a tile's rows by index: a producer does it, or its own threads do it trips ahead.
constexpr llvm::StringLiteral gathers = "tile.gathers";
constexpr llvm::StringLiteral prefetches = "tile.prefetches";
/// On a persistent launch: blocks take every other round of tiles in reverse.
constexpr llvm::StringLiteral alternates = "tile.alternates";
/// On a gemm: the warp groups should start it in turns. Later, on the barriers that see to that.
constexpr llvm::StringLiteral inTurns = "tile.in_turns";
/// On a shared tile, and on its TMA stores: each warp writes and stores a part of its own.
constexpr llvm::StringLiteral byWarp = "tile.by_warp";
} // namespace attrs

/// The role that does the author's work beside an added producer; null if there is none.
tile::RoleOp consumerOf(tile::LaunchOp launch);

/// Whether an added warp would upset something that counts the block's threads.
bool arrangesOwnThreads(tile::LaunchOp launch);
llvm::SmallVector<tile::ParallelOp> gathersOf(mlir::Operation *root, llvm::StringRef mark = attrs::gathers);
/// Makes the gathers that cannot use cp.async, as is known only after `vectorize`, signal for themselves.
void settleGathers(tile::LaunchOp launch);

void findStatements(tile::LaunchOp launch, PassContext &context);
void assignGemms(tile::LaunchOp launch, PassContext &context);
void skipMasks(tile::LaunchOp launch, PassContext &context);
void planGathers(tile::LaunchOp launch, PassContext &context);
void expandGathers(tile::LaunchOp launch, PassContext &context);
void reduceTiles(tile::LaunchOp launch, PassContext &context);
void planOverlap(tile::LaunchOp launch, PassContext &context);
void expandOverlap(tile::LaunchOp launch, PassContext &context);
void storeByWarps(tile::LaunchOp launch, PassContext &context);
void takeTurns(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
