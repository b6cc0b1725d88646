// Turns the buffers that must hold two 4-bit elements in each byte into buffers of bytes.
//
// Tensors must, and so must gemm operands and whatever is seen through a view or a pointer. A tile that only copies
// from those fill is packed as well, so that the copies stay copies. Any other tile keeps an element in each
// byte, where threads can write neighbours freely.
//
// Invariant: no thread writes a byte of which it has only half, unless it does so atomically or the buffer is its own.
#pragma once

#include "passes/Compile.h"

namespace tw::passes {

struct PassContext;

void packSubBytes(mlir::ModuleOp module, PassContext &context);
/// Runs the pass alone on a copy, which is the tile IR that the simulator takes.
llvm::Expected<ir::Program> withPackedBytes(const ir::Program &tileProgram, const Gpu &gpu);

} // namespace tw::passes
