// The pass that gives a kernel the roles of its `T.annotate_ws_schedule`.
//
// Invariant: the kernel computes what its statements do in their written order. Roles that might change that, hang, or
// fail to compile are not followed, and a note says why.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

void followRoles(tile::LaunchOp launch, PassContext &context);

/// Whether a compile that followed such roles went on to report a failure.
bool failedInAskedRoles(const PassContext &context);
/// Gives that failure as the reason in the notes of a compile that left them out.
void blameAskedRoles(const PassContext &failed, PassContext &plain);

} // namespace tw::passes
