// Tiles of fp4 for the tcgen05 instructions that take bytes: sixteen elements fill the first half of each 16 bytes.
//
// Such a tile has the dtype fp4 and a byte for each element. So has a second view of its tensor, which only TMA reads.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// Opens the gaps in the packed tiles whose gemms need them.
void openGaps(tile::LaunchOp launch, PassContext &context);
/// Once copies are planned: has threads do those into such tiles that TMA does not.
void expandCopiesWithGaps(tile::LaunchOp launch);

} // namespace tw::passes
