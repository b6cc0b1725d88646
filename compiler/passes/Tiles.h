// The passes that fit the author's tiles and stages to the GPU.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// On a pipelined loop whose stages the compiler has set: the author's number.
constexpr llvm::StringLiteral authoredStagesAttr = "tile.authored_stages";

constexpr int64_t mostStages = 8;
/// What one SM's tensor cores do in a clock, as M * N * the bytes along K.
constexpr int64_t productBytesPerClock = 4096;

/// Whether this compile may change tiles and stages at all.
bool mayResize(tile::LaunchOp launch, const PassContext &context);
/// Nothing if the grid is known only at launch.
std::optional<int64_t> countBlocks(tile::LaunchOp launch);
/// The most trips that the loop may make, or a typical number if that is large and not certain.
int64_t tripsOf(mlir::scf::ForOp loop);
/// The shared buffers that a pipelined loop can load ahead.
llvm::SmallVector<tile::AllocOp> ringsOf(mlir::scf::ForOp loop);
/// What the launch's shared buffers take, with a slot of each ring for each stage.
int64_t sharedBytesOf(tile::LaunchOp launch);
/// The loop's stages, or more where a launch with few blocks has room beside the bytes that it uses with those.
int64_t stagesWithRoom(mlir::scf::ForOp loop, int64_t stageBytes, int64_t usedBytes, const Gpu &gpu);
void setStages(mlir::scf::ForOp loop, int64_t stages, PassContext &context);

/// Whether the variant joined blocks of a grid that is known only at launch. Small grids then need another.
bool assumesManyBlocks(const launch::Variant &variant);

void joinSums(tile::LaunchOp launch, PassContext &context);
void planTiles(tile::LaunchOp launch, PassContext &context);
void deepenRings(tile::LaunchOp launch, PassContext &context);
void widenRingsByHand(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
