// The checks of synchronisation that need no trace.
#pragma once

#include "analysis/checks/Context.h"

namespace tw::checks::sync {

/// Barriers, exchanges between lanes and tile operations under a condition that the threads do not take alike.
/// Returns whether a barrier is among them.
bool checkDivergence(tile::LaunchOp launch, Context &context);

/// The registers that roles ask for.
void checkRegisters(tile::LaunchOp launch, Context &context);

/// Copies and fills of tensor memory by warps that do not own its lanes.
void checkLanes(tile::LaunchOp launch, Context &context);

/// The call that an op came from, or null.
const syntax::Node *callAt(Context &context, mlir::Operation *op);

} // namespace tw::checks::sync
