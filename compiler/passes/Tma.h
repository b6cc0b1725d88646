// What TMA can copy, and the boxes that a copy is cut into. The limits are those of `cuTensorMapEncodeTiled`.
#pragma once

#include "facts/Indices.h"
#include "layout/Layout.h"
#include "layout/SharedLayout.h"
#include "passes/Pass.h"

namespace tw::passes {

struct TmaBoxes {
  layout::Coordinates extents;                    ///< For each axis of the shared tile.
  llvm::SmallVector<layout::Coordinates> origins; ///< Where each box starts in the tile.
};

/// Gives nothing if the tile cannot be cut into boxes that are contiguous and aligned in shared memory.
std::optional<TmaBoxes> cutIntoBoxes(const layout::SharedLayout &tile);

/// Why TMA cannot copy between a global region and a whole shared tile of `dtype`; empty if it can.
std::string obstacleToTma(tile::CopyOp copy, const layout::SharedLayout &tile, DType dtype, const PassContext &context);

/// "TMA load, 2 boxes of 64x128".
std::string describeTma(llvm::StringRef direction, const layout::SharedLayout &tile);

} // namespace tw::passes
