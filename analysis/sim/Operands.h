// The places that instructions name, beside registers.
#pragma once

#include "analysis/sim/Register.h"

#include "llvm/ADT/SmallVector.h"

namespace tw::sim::tiles {

/// The threads of a role or block.
struct Crew {
  int first;
  int count;

  bool contains(int thread) const { return thread >= first && thread < first + count; }
};

struct Element {
  int buffer;
  llvm::SmallVector<Register, 4> indices;
};

struct Box {
  Element corner;
  llvm::SmallVector<int64_t, 4> extents;
};

struct Mbarrier {
  int buffer;
  Register index;
};

} // namespace tw::sim::tiles

namespace tw::sim::threads {

/// An element of an array.
struct Slot {
  int array;
  Register index;
};

} // namespace tw::sim::threads
