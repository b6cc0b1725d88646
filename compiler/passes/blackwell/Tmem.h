// What the passes for tensor memory share: its buffers, and which threads can reach which of its elements.
#pragma once

#include "facts/Accesses.h"
#include "ir/BlackwellForms.h"
#include "ir/Roles.h"
#include "passes/Pass.h"

namespace tw::passes {

namespace attrs {
/// On a launch: how many columns it allocates.
constexpr llvm::StringLiteral tmemColumns = "blackwell.columns";
/// On the shared word to which the allocation's address is written.
constexpr llvm::StringLiteral tmemAddress = "blackwell.address";
/// On the mbarriers by which gemms that wait are awaited. A gemm has the index of its own.
constexpr llvm::StringLiteral gemmBarrier = "blackwell.gemm_barrier";
} // namespace attrs

/// Of a buffer or a region.
tile::BufferType typeOfMemory(mlir::Value memory);
inline bool isInTmem(mlir::Value memory) { return typeOfMemory(memory).getScope() == tile::Scope::Tmem; }
/// The accesses to tensor memory inside `op`.
llvm::SmallVector<facts::Access> tmemAccessesOf(mlir::Operation *op);
bool isPair(tile::LaunchOp launch);
/// Of all its slots.
int64_t columnsOf(tile::AllocOp alloc);
/// How many of a folded accumulator's columns one instruction has.
int64_t foldedWidthOf(tile::AllocOp alloc);
/// How many blocks can hold their tensor memory at once, if no columns were reused. It may be 0.
int blocksByTmem(tile::LaunchOp launch);

/// The part of a region that has `extent` elements along `axis`, from `start` on.
tile::RegionOp partOf(ir::Builder &builder, tile::RegionOp region, size_t axis, ir::Int start, int64_t extent);
/// The ops next to `op` in its block, leaving out those that only compute or load scalars; null at the ends.
mlir::Operation *nextStatement(mlir::Operation *op);
mlir::Operation *previousStatement(mlir::Operation *op);

/// How threads share out a region. A warp reaches only a quarter of the lanes, by its place in its warp group, and
/// further warp groups take other rows, or else other columns.
struct Spread {
  ir::ThreadRange threads;
  int64_t rowGroups = 1;
  int64_t columnGroups = 1;
  /// The buffer has 64 rows, which the instructions move as they would an accumulator of `mma`.
  bool isHalf = false;
  int64_t elementBytes = 4;
  /// With `isHalf`: the region's columns are not whole instructions of the widest shape.
  bool isNarrow = false;
  /// A folded accumulator is moved by whole rows, and further warp groups take other columns of each part.
  int64_t folds = 1;
  int64_t foldedWidth = 0;

  /// The most of `available` that can move the region together; nothing if none can.
  static std::optional<Spread> of(tile::RegionOp region, ir::ThreadRange available);

  /// The fewest columns of elements that an instruction moves.
  int64_t columnUnit() const;
  /// The layout of a fragment of this shape; each thread has all of any leading axes.
  layout::Layout layoutFor(llvm::ArrayRef<int64_t> shape) const;
  llvm::StringRef instructionShape() const;
  /// The `.num` of the instructions that move this many columns of elements.
  int64_t repeatsFor(int64_t columns, tile::LaunchOp launch) const;
};

} // namespace tw::passes
