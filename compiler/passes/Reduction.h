// How the threads that share a line of a fragment combine their partial results.
#pragma once

#include "ir/Tile.h"

namespace tw::passes {

struct Reduction {
  /// Thread digits of the reduced axis that butterfly shuffles cover.
  layout::Digits shuffled;
  /// The others, whose partial results meet in shared memory.
  layout::Digits staged;

  explicit Reduction(tile::ReduceOp reduce);
  int64_t partials() const { return layout::Axis{1, staged}.cover(); }
};

} // namespace tw::passes
