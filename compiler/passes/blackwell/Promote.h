// Moves the accumulators of plain gemm loops from registers to tensor memory.
#pragma once

#include "ir/Blackwell.h"
#include "passes/Pass.h"

namespace tw::passes {

/// On a fragment whose gemms now work in tensor memory.
constexpr llvm::StringLiteral promotedAttr = "blackwell.promoted";

/// A fragment that a loop only multiplies into is in tensor memory for as long as that loop runs.
void promoteAccumulators(tile::LaunchOp launch, PassContext &context);

/// Whether a gemm with this `clear` overwrites its accumulator in the loop's first trip.
bool clearsAtFirst(mlir::scf::ForOp loop, mlir::Value clear);

} // namespace tw::passes
