// How far an index in a parallel loop lies from where it is in the first iteration, as a table for each variable.
//
// Invariant: an answer is exact, whatever values the index takes from outside the loop.
#pragma once

#include "ir/Int.h"

namespace tw::passes::schedule {

struct Offsets {
  /// For each variable, what each of its values adds. None is negative, and the first is 0.
  llvm::SmallVector<std::vector<int64_t>, 2> tables;

  /// Nothing unless the index is a sum of terms that each follow one variable of a static loop.
  static std::optional<Offsets> of(mlir::Value index, tile::ParallelOp loop);
  int64_t largest() const;
};

/// These take an index that has offsets. The first builds the offset, inside the loop. The second builds the first
/// iteration's index, outside it.
ir::Int createOffset(ir::Builder &builder, mlir::Value index, tile::ParallelOp loop);
mlir::Value createStart(ir::Builder &builder, mlir::Value index, tile::ParallelOp loop);

/// Whether iterations that differ have different offsets, and those fill the box from 0 to the largest.
bool fillsBox(llvm::ArrayRef<Offsets> indices);

} // namespace tw::passes::schedule
