// Shuffles and votes in a parallel loop, whose results depend on which thread runs an iteration.
#pragma once

#include "ir/Tile.h"

namespace tw::language {

/// Gives iteration `i` of each parallel loop that holds one to thread `i`. Fails if TileLang may choose otherwise.
mlir::LogicalResult spreadLoopsWithWarpOps(tile::LaunchOp launch);

} // namespace tw::language
