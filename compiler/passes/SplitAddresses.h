// The pass that turns the slots of unrolled loops into constant offsets.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

void splitAddresses(mlir::ModuleOp module, PassContext &context);

} // namespace tw::passes
