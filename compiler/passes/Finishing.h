// The passes that make finished code cheaper, and change neither where data lies nor who waits for whom.
#pragma once

#include "passes/Pass.h"

namespace tw::passes {

/// On a parallel loop: all of its accesses to tensors are in bounds.
constexpr llvm::StringLiteral interiorAttr = "tile.interior";

void readAhead(tile::LaunchOp launch, PassContext &context);
void splitInterior(tile::LaunchOp launch, PassContext &context);
void widenInWords(mlir::ModuleOp module, PassContext &context);
void pairConversions(mlir::ModuleOp module, PassContext &context);
void shareExponentials(mlir::ModuleOp module, PassContext &context);

} // namespace tw::passes
