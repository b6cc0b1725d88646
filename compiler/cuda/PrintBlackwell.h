// The CUDA for the blackwell dialect's instructions.
#pragma once

#include "cuda/PrintOps.h"
#include "ir/Blackwell.h"

namespace tw::cuda {

/// Nothing for an op of another dialect.
std::optional<std::string> printBlackwell(mlir::Operation *op, Operands operands, Prelude &prelude);

// Wrappers in the manner of those in PrintPrelude.h.
std::string defineTmemMove(Prelude &prelude, bool isStore, mlir::Type element, llvm::StringRef shape, int64_t count);
std::string defineScaledMma(Prelude &prelude, blackwell::ScaledMmaOp op);

} // namespace tw::cuda
