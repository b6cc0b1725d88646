// Rewrites of a block, once its layouts are known, that leave a schedule more freedom. None changes a result.
#pragma once

#include "ir/Tile.h"

namespace tw::passes::schedule {

/// A loop over an accumulator that reads a value for each row from global memory would wait for it after the gemm.
/// Those reads become a loop of their own.
void separateRowLoads(mlir::Block &block);

/// Makes each gemm read a copy of its A, where long work writes that, so that the next trip's work need not wait for
/// it. Gives the loops that copy.
llvm::SmallVector<tile::ParallelOp> renameOperands(mlir::Block &block);
void undoRenaming(tile::ParallelOp copy);

} // namespace tw::passes::schedule
