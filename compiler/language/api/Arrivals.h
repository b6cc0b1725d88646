// TMA loads that also arrive at their barrier: `annotations={"emit_arrive": 1}`.
#pragma once

#include "ir/Tile.h"

namespace tw::language {

/// On a `tile.tma_load`, until its launch has been traced.
constexpr llvm::StringLiteral arrivesAttr = "arrives";

/// Gives each such load, and one arrival after it, to the first thread of its role.
void addArrivals(tile::LaunchOp launch);

} // namespace tw::language
