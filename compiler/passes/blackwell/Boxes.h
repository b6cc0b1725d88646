// What TMA does on Blackwell alone: four chosen rows in one instruction, and fp4 with gaps for tcgen05.
#pragma once

#include "passes/Tma.h"

namespace tw::passes {

/// Leaves `blackwell::rowAttr` only where one instruction can take all four rows, given their tile's swizzle.
void planRows(tile::LaunchOp launch);
/// The TMA copies that are lowered together with this one, in order; most are alone.
llvm::SmallVector<mlir::Operation *> copiesWith(mlir::Operation *copy);
/// Of a copy that has `blackwell::rowAttr`.
TmaBoxes boxesOfRow(const TmaCopy &row);

/// Why a tensor map of `16U4_ALIGN16B` cannot do a copy of fp4.
Obstacle obstacleToGaps(const TmaCopy &copy);

} // namespace tw::passes
