// The passes that fit the author's tiles and stages to the GPU. They run before anything is planned for those.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// On a pipelined loop whose stages the compiler has set: the author's number.
constexpr llvm::StringLiteral authoredStagesAttr = "tile.authored_stages";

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
void setStages(mlir::scf::ForOp loop, int64_t stages, PassContext &context);

/// Whether the variant joined blocks of a grid that is known only at launch. Small grids then need another.
bool assumesManyBlocks(const launch::Variant &variant);

void planTiles(tile::LaunchOp launch, PassContext &context);
void deepenRings(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
