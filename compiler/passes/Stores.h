// Stores to global memory by TMA, from the author's shared tiles or from one added for a fragment.
#pragma once

#include "layout/SharedLayout.h"
#include "passes/Pass.h"

namespace tw::passes {

/// Like `obstacleToTma`, and also checks that nothing in the launch needs the store to have landed.
std::string obstacleToTmaStore(tile::CopyOp copy, const layout::SharedLayout &tile, DType dtype,
                               const PassContext &context);
void replaceByTmaStore(tile::CopyOp copy, mlir::Value source, PassContext &context, llvm::StringRef reason);

/// The shared tile through which a fragment could leave by TMA, if it can.
std::optional<layout::SharedLayout> stagingTileOf(tile::CopyOp copy, const PassContext &context);
void stageStore(tile::CopyOp copy, const layout::SharedLayout &tile, PassContext &context);

} // namespace tw::passes
