// Proposes a loop's layout from that of a fragment it touches, and the other way round.
//
// These are proposals: `facts::findMismatch` has the last word.
#pragma once

#include "facts/Ownership.h"
#include "layout/Spread.h"

namespace tw::passes {

/// What a loop would like of the axes that no fragment fixes.
struct LoopWishes {
  llvm::SmallVector<layout::FreeAxis, 2> axes;
  size_t fastestAxis = 0;
  int64_t vector = 1;
};

/// For a read, threads that hold the same element share out the loop's other axes; a write needs them all.
layout::Layout deriveLoopLayout(const LoopWishes &wishes, llvm::ArrayRef<facts::IndexPattern> patterns,
                                const layout::Layout &fragment, bool writes);

/// An axis whose index cannot be followed is held whole by each thread.
llvm::SmallVector<layout::Axis, 2> deriveFragmentAxes(llvm::ArrayRef<int64_t> shape,
                                                      llvm::ArrayRef<facts::IndexPattern> patterns,
                                                      const layout::Layout &loop);

layout::Axis wholeAxis(int64_t extent);

} // namespace tw::passes
