// The pass that brings the ways of writing a gather into the one form that can run ahead.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

void shapeGathers(tile::LaunchOp launch, PassContext &context);

} // namespace tw::passes
