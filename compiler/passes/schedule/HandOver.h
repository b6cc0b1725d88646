// Tiles that the first warp group writes for all the groups to read.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

namespace attrs {
/// On such a tile: mbarriers of its own order all its accesses.
constexpr llvm::StringLiteral handedOver = "tile.handed_over";
} // namespace attrs

void handOverTiles(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
