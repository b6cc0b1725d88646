// When each buffer of a launch holds something that is still needed, as an interval of program order.
#pragma once

#include "ir/Tile.h"

#include "llvm/ADT/MapVector.h"

namespace tw::facts {

struct Interval {
  int first;
  int last;
  bool overlaps(Interval other) const { return first <= other.last && other.first <= last; }
};

/// Shared buffers that anything accesses. One that a loop touches lives through the whole loop, and one that a
/// producer role fills lives from the start, since the producer runs ahead.
llvm::MapVector<tile::AllocOp, Interval> sharedLifetimes(tile::LaunchOp launch);

/// How many 32-bit registers a fragment or local buffer takes in a thread; an even share if it has no layout yet.
int64_t registersOf(tile::AllocOp alloc);
/// The most registers that fragments and local buffers take at once. An estimate: it ignores scalars and addresses.
int64_t peakBufferRegisters(tile::LaunchOp launch);

} // namespace tw::facts
