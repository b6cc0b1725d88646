// Small pieces of tile IR that several passes build.
#pragma once

#include "facts/Fills.h"
#include "facts/Indices.h"
#include "ir/Int.h"
#include "layout/SharedLayout.h"

namespace tw::passes {

/// A new buffer at the top of the launch that holds the builder's position.
tile::AllocOp createBuffer(ir::Builder &builder, const llvm::Twine &name, llvm::ArrayRef<int64_t> shape, DType dtype,
                           tile::Scope scope);
mlir::Value wholeOf(ir::Builder &builder, mlir::Value buffer);

/// The ops of a launch's body other than its allocations, which stay at the top when these are wrapped.
llvm::SmallVector<mlir::Operation *> statementsOf(tile::LaunchOp launch);

using LoopBody = llvm::function_ref<void(mlir::ValueRange)>;
tile::ParallelOp createParallel(ir::Builder &builder, llvm::ArrayRef<int64_t> shape, LoopBody body);
/// The same iterations, all of them in each thread.
void createSerialNest(ir::Builder &builder, llvm::ArrayRef<int64_t> shape, LoopBody body);

/// Reads or writes a region's element, given a coordinate for each extent other than 1. An element that may lie
/// outside the buffer is guarded, as in global memory.
mlir::Value loadFromRegion(ir::Builder &builder, tile::RegionOp region, mlir::ValueRange coordinates);
void storeToRegion(ir::Builder &builder, mlir::Value value, tile::RegionOp region, mlir::ValueRange coordinates);

/// Makes an operand, a buffer or a region of one, name `buffer` instead.
void redirect(mlir::OpOperand &operand, mlir::Value buffer);
/// Makes a fill's uses read slot `index` of its buffer; the builder stands before the first of them.
void redirectToSlot(ir::Builder &builder, const facts::Fill &fill, mlir::Value index);

layout::SharedLayout sharedLayoutOf(mlir::Value buffer);
/// The distance between a shared buffer's slots, and the alignment of each.
int64_t slotBytesOf(tile::AllocOp alloc);
int64_t alignmentBytesOf(tile::AllocOp alloc);
inline int64_t totalBytesOf(tile::AllocOp alloc) { return slotBytesOf(alloc) * int64_t(alloc.getSlots().value_or(1)); }

/// The `T.Pipelined` loop that holds `op` with only branches between them, or null.
mlir::scf::ForOp pipelineAround(mlir::Operation *op);
int64_t stagesOf(mlir::scf::ForOp loop);

} // namespace tw::passes
