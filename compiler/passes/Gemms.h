// How a planned gemm divides into instructions; planning and lowering must agree on it.
#pragma once

#include "layout/Matrix.h"
#include "passes/Pass.h"

namespace tw::passes {

/// On a gemm of fp8 for which the target has no instruction: it multiplies float16, which holds every such value.
constexpr llvm::StringLiteral widenedAttr = "tile.widened";

/// On a gemm whose descriptors are worked out just before it, since NVRTC would keep too many of them in registers.
constexpr llvm::StringLiteral freshDescriptorsAttr = "tile.fresh_descriptors";

inline layout::WarpGrid warpGridOf(tile::GemmOp gemm) {
  llvm::ArrayRef<int64_t> warps = gemm.getWarpsAttr().asArrayRef();
  return {warps[0], warps[1]};
}

/// What the instructions read or write. Operands are numbered 0 (A), 1 (B) and 2 (C).
inline DType operandTypeOf(tile::GemmOp gemm, unsigned operand = 0) {
  if (operand != 2 && gemm->hasAttr(widenedAttr))
    return DType::Float16;
  return tile::regionOf(gemm->getOperand(operand)).getBufferType().getDType();
}

inline bool isTransposed(tile::GemmOp gemm, unsigned operand) {
  return operand == 0 ? gemm.getTransposeA() : operand == 1 && gemm.getTransposeB();
}

/// Whether K runs along the last axis of A or B.
inline bool isKMajor(tile::GemmOp gemm, unsigned operand) { return isTransposed(gemm, operand) == (operand == 1); }

/// How many bytes along K one instruction takes of A or B.
inline int64_t instructionBytes(tile::GemmOp gemm, unsigned operand) {
  return layout::instructionKBytes * (operand == 1 && gemm.getMetadata() ? 2 : 1);
}

/// The same in elements.
inline int64_t instructionK(tile::GemmOp gemm, unsigned operand = 1) {
  return instructionBytes(gemm, operand) / bytesOf(operandTypeOf(gemm));
}

/// How many bits of each row's metadata one sparse instruction takes.
inline int64_t metadataBits(tile::GemmOp gemm) { return bytesOf(operandTypeOf(gemm)) == 1 ? 64 : 32; }

/// ptxas needs a wgmma of this width to fit the registers that a thread starts with, even if `setmaxnreg` adds more.
constexpr int64_t wgmmaRegisters(int64_t width) { return width / 2 + 32; }

/// The widest wgmma that divides a warp group's columns, with this many warps along N; 0 if there is none.
int64_t wgmmaColumns(tile::GemmOp gemm, int64_t warpColumns);

/// The layout of an operand in a fragment of this shape. Each thread has all of any leading axes.
layout::Layout operandLayout(tile::GemmOp gemm, unsigned operand, llvm::ArrayRef<int64_t> shape);

/// Registers can be named only by constants, so this asks for the loops that a region's place depends on to be
/// unrolled. Fails if it depends on anything else.
bool unrollAround(tile::RegionOp region);

/// The pass that ties waits to the asynchronous gemms that they end.
void awaitGemms(tile::LaunchOp launch, PassContext &context);

/// Splits each gemm that uses mma into steps along K, and gives each step its operands in registers.
void expandGemms(tile::LaunchOp launch);

} // namespace tw::passes
