// What TMA can copy, and the boxes that a copy is cut into. The limits are those of `cuTensorMapEncodeTiled`.
#pragma once

#include "facts/Indices.h"
#include "layout/Layout.h"
#include "layout/SharedLayout.h"
#include "passes/Obstacle.h"

namespace tw::passes {

constexpr int64_t maxBoxExtent = 256;
constexpr int64_t boxAlignmentBytes = 128;

struct TmaBoxes {
  layout::Coordinates extents;                    ///< For each axis of the shared tile.
  llvm::SmallVector<layout::Coordinates> origins; ///< Where each box starts in the tile's region.
};

/// A copy between a global region and a region of a shared tile, in either direction.
struct TmaCopy {
  /// Of a `tile.copy`, `tile.tma_load` or `tile.tma_store`.
  explicit TmaCopy(mlir::Operation *copy);
  /// Of a store whose source is yet to be put in a whole tile.
  TmaCopy(tile::CopyOp store, layout::SharedLayout staging);

  /// Why TMA cannot do it.
  Obstacle obstacle(const PassContext &context) const;
  /// Whether it is one aligned run of bytes at both ends, all in bounds, and so needs no tensor map.
  bool isBulk() const;
  /// Gives nothing if the region cannot be cut into boxes that are contiguous and aligned in shared memory.
  std::optional<TmaBoxes> boxes() const;
  /// Whether the tile's rows run over several axes of the tensor. A box then has all of them.
  bool isFolded() const;
  /// The axis of the tile along which it can be cut into two halves that are each a few boxes.
  std::optional<size_t> axisOfHalves() const;
  /// Those that an mbarrier counts, which leaves out the gaps in a tile of fp4.
  int64_t bytes() const { return llvm::product_of(extents, int64_t{bitsOf(dtype)}) / 8; }
  /// "TMA load, 2 boxes of 64x128".
  std::string describe() const;

  mlir::Operation *op;
  bool isStore;
  tile::RegionOp global;
  layout::SharedLayout tile;
  DType dtype;
  layout::Coordinates extents;
  llvm::SmallVector<mlir::Value> offsets; ///< Empty for a staging tile.

private:
  bool startsOnMultipleOf(int64_t alignmentBytes) const;
  Obstacle obstacleToBoxes(const PassContext &context) const;
};

/// Whether only TMA can do this: a multicast, or a load whose bytes the author tells the mbarrier to expect.
bool hasNoStandIn(mlir::Operation *op);

/// Marks a copy that TMA will do as bulk, if it is, and tells the author how it goes.
void commitToTma(mlir::Operation *copy, PassContext &context, llvm::StringRef reason);

} // namespace tw::passes
