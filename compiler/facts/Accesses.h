// Which memory each op of tile IR reads and writes. Every dependence analysis starts here.
#pragma once

#include "ir/Tile.h"

namespace tw::facts {

struct Access {
  mlir::OpOperand *operand; ///< The buffer or region through which the op reaches the memory.
  mlir::Value root;         ///< The `tile.alloc` result, or a tensor's pointer.
  tile::Scope scope;
  bool reads;
  bool writes;

  mlir::Operation *op() const { return operand->getOwner(); }
  /// The indices of a load, store or atomic; empty for an op on regions.
  mlir::OperandRange indices() const;
};

/// The allocation or pointer behind a buffer, view, slot or region.
mlir::Value rootOf(mlir::Value memory);
inline tile::AllocOp allocOf(mlir::Value memory) { return rootOf(memory).getDefiningOp<tile::AllocOp>(); }
/// The author's name for a buffer or region.
llvm::StringRef nameOf(mlir::Value memory);

/// The accesses of `op` and of everything inside it, in program order. mbarriers are not memory in this sense.
llvm::SmallVector<Access> accessesOf(mlir::Operation *op);
/// The roots that are written anywhere inside `op`.
llvm::DenseSet<mlir::Value> writtenRoots(mlir::Operation *op);

/// Whether the op is tcgen05 work that goes on after it, until a wait for its commit.
bool isStartedOnTensorCores(mlir::Operation *op);
/// wgmma and tcgen05 reach shared memory through the async proxy, as TMA does, and not as loads and stores do.
bool isByWgmma(const Access &access);

/// Whether a buffer must stay row-major, since it is also reached under another shape or dtype, or by its address.
bool hasViews(tile::AllocOp alloc);

/// Whether two accesses to one root touch no element in common, whenever and wherever each is made.
bool areDisjoint(const Access &left, const Access &right);

} // namespace tw::facts
