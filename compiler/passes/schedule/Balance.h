// Whether persistent blocks, which are dealt their tiles in a fixed order, would get about equal work.
#pragma once

#include "ir/Tile.h"

namespace tw::passes::schedule {

struct Balance {
  bool isEven = false;
  /// Every other round of tiles should be dealt in reverse.
  bool alternates = false;
};

/// A tile's work is taken to be its number of TMA loads. Unknown work is not even.
Balance balanceOf(tile::LaunchOp launch, int64_t blocks);

} // namespace tw::passes::schedule
