// The attributes that choose among the forms of Blackwell's buffers and instructions.
#pragma once

#include "ir/Blackwell.h"
#include "support/Gpu.h"

namespace tw::blackwell {

/// On the `tile.alloc` of a shared tile of `T.float4_e2m1_unpacked`. Its dtype is fp4, and its gemms decide how it
/// lies.
constexpr llvm::StringLiteral unpackedAttr = "blackwell.unpacked";
/// On each of the four `tile.tma_load`s or `tile.tma_store`s of a row that may be one instruction: its number. On a
/// `thread.tma_load` or `thread.tma_store`: it is `.tile::gather4` or `.tile::scatter4`, of a column and four rows.
constexpr llvm::StringLiteral rowAttr = "blackwell.row";
constexpr int64_t gatheredRows = 4;
/// On a `blackwell.mma`: it is `.ws`, which those of 32 rows are and no others.
constexpr llvm::StringLiteral stationaryAttr = "blackwell.ws";
/// On the `tile.alloc` of an accumulator whose instructions have 64 or 32 rows in each block, and fill all the lanes:
/// 2 or 4. An instruction's columns are cut into that many parts, and each part has the next lanes.
constexpr llvm::StringLiteral foldsAttr = "blackwell.folds";

inline int64_t foldsOf(tile::AllocOp alloc) {
  auto folds = alloc->getAttrOfType<mlir::IntegerAttr>(foldsAttr);
  return folds ? folds.getInt() : 1;
}

/// The columns of one slot of a buffer in tensor memory.
inline int64_t slotColumnsOf(tile::AllocOp alloc) {
  return foldsOf(alloc) == 1 ? TmemShape(alloc.getType()).columns
                             : llvm::product_of(alloc.getType().getShape(), int64_t{1}) / tmemLanes;
}

} // namespace tw::blackwell
