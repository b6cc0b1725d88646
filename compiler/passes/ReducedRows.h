// The layout of a tile whose rows are reduced. Each row that a thread has a part of costs it a chain of shuffles, and
// then all the work on the row's result. So a thread should have few rows, and more of each.
#pragma once

#include "passes/Derive.h"

namespace tw::passes {

/// `free` is the layout that suits a loop's accesses. Gives it back if none of `reduces` gains by another.
layout::Layout withFewerLanesToRow(const layout::Layout &free, const LoopWishes &wishes,
                                   llvm::ArrayRef<tile::ReduceOp> reduces);

} // namespace tw::passes
