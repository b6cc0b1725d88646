// What the front end asks of the schedule, and the schedule of the printer, as attributes. None changes a result.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tw::tile {

/// On a pipelined loop: the `stage` and the `order` of each of its statements.
constexpr llvm::StringLiteral askedStagesAttr = "tile.asked_stages";
constexpr llvm::StringLiteral askedOrderAttr = "tile.asked_order";
/// On an allocation: how many slots it has if it is filled ahead.
constexpr llvm::StringLiteral depthAttr = "tile.depth";
/// On a launch: the registers that an added producer keeps; 0 forbids `setmaxnreg`.
constexpr llvm::StringLiteral producerRegistersAttr = "tile.producer_registers";

/// On a wait for gemms, in either dialect: the work before it must not slip after it.
constexpr llvm::StringLiteral afterWorkAttr = "tile.after_work";

} // namespace tw::tile
