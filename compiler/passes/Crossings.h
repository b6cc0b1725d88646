// Whether a serial loop's threads keep out of each other's way in shared memory, and so need no barrier inside it.
#pragma once

#include "ir/Tile.h"

namespace tw::passes {

/// True of a loop of scalar code that writes shared memory, where trying every thread and trip finds no element that
/// is written and that two threads touch, unless all store the same value to it in one trip.
bool keepsThreadsApart(mlir::scf::ForOp loop);

} // namespace tw::passes
