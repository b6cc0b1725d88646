// The pass that starts all of a short loop's lookups before its first trip.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

void hoistLookups(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
