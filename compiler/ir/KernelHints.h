// What lowering tells the printer of a `thread.kernel` beyond its own attributes.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tw::thread {

/// ptxas is given no number of blocks for each SM, and so spends fewer registers on moving loads ahead.
constexpr llvm::StringLiteral manyBlocksAttr = "thread.many_blocks";

} // namespace tw::thread
