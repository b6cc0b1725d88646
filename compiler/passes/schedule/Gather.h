// A loop that fills a tile with rows that indices pick, and the two loops that do the same with cp.async.
//
//     for row, column in T.Parallel(...): tile[row, column] = tensor[..., table[row], ..., column]
//
// Arithmetic alone may pick them too, as it does the pixels of a convolution's window.
#pragma once

#include "passes/Rewrite.h"
#include "support/Gpu.h"

#include "mlir/IR/IRMapping.h"

namespace tw::passes::schedule {

/// Of a producer's warp group.
constexpr int64_t gatherThreads = 2 * warpSize;

struct Gather {
  /// `store` and `load` are null if the loop does not end with a store of what it loads.
  explicit Gather(tile::ParallelOp loop);

  tile::AllocOp buffer() { return store.getBuffer().getDefiningOp<tile::AllocOp>(); }
  mlir::Value column() { return loop.getBody()->getArgument(1); }
  llvm::SmallVector<tile::LoadOp> lookups();
  /// The buffer's other accesses, in program order.
  llvm::SmallVector<facts::Access> uses();
  /// What it takes from outside, and the bounds and conditions around it.
  llvm::SmallVector<mlir::Value> inputs();
  /// A thread takes 16 bytes at a time, and few rows. Nothing if the tile does not divide so.
  std::optional<layout::Layout> layout(int64_t threads);

  /// A fragment for each lookup, which holds its value for each row.
  llvm::SmallVector<mlir::Value> createTables(ir::Builder &builder, int64_t threads);
  void lookUp(ir::Builder &builder, mlir::IRMapping mapping, mlir::ValueRange tables);
  void copy(ir::Builder &builder, mlir::IRMapping mapping, mlir::ValueRange tables, mlir::Value slot, int64_t threads);

  tile::ParallelOp loop;
  tile::StoreOp store;
  tile::LoadOp load;
};

/// The tile of a loop that would be gathered ahead with no lookup, if its pipeline had stages; else null.
tile::AllocOp tileOfComputedRows(tile::ParallelOp loop, const facts::Fills &fills);

} // namespace tw::passes::schedule
