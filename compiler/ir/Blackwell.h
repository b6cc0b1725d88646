// The blackwell dialect; Blackwell.td says what each op means.
#pragma once

#include "ir/Thread.h"

#include "ir/BlackwellDialect.h.inc"
#define GET_OP_CLASSES
#include "ir/BlackwellOps.h.inc"

namespace tw::blackwell {

/// On the `tile.view` that `T.alloc_tmem(alias=...)` makes: how many columns into its source it starts, and its name.
constexpr llvm::StringLiteral columnAttr = "blackwell.column";
constexpr llvm::StringLiteral nameAttr = "blackwell.name";
/// On the `tile.alloc` of `T.alloc_cluster_barrier`.
constexpr llvm::StringLiteral clusterBarrierAttr = "blackwell.cluster_barrier";
/// On a `tile.tma_load` or `thread.tma_load` in a pair: its bytes count on the leader's mbarrier, by `.cta_group::2`.
/// If it `announces`, the leader announces twice its bytes and the other block nothing.
constexpr llvm::StringLiteral toLeaderAttr = "blackwell.to_leader";
/// On a `tile.launch`: the warp that allocates tensor memory, if it is not warp 0.
constexpr llvm::StringLiteral allocWarpAttr = "blackwell.alloc_warp";
/// On the `tile.alloc` and `thread.array` of a buffer that a `T.device_func` allocates: no call needs what the last
/// left.
constexpr llvm::StringLiteral ownAttr = "blackwell.own";

/// Where the elements of a buffer in tensor memory lie. A row takes a lane, packed from the low bits of its first
/// column on. Each 128 rows, and each matrix of the leading axes, take the next columns. A buffer of 64 rows has the
/// first 16 lanes of each 32.
struct TmemShape {
  int64_t rows;
  int64_t rowColumns; ///< Of one row.
  int64_t columns;    ///< Of the whole buffer.

  explicit TmemShape(tile::BufferType type);
  int64_t laneOf(int64_t row) const;
  /// Counted in bits from the buffer's first column, along the element's lane.
  static int64_t bitOf(tile::BufferType type, llvm::ArrayRef<int64_t> element);
};

/// How many columns into its allocation a buffer, a view or a region's buffer starts; slots aside.
int64_t overlayColumnOf(mlir::Value memory);

} // namespace tw::blackwell
