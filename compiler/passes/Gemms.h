// How a planned gemm divides into instructions; planning and lowering must agree on it.
#pragma once

#include "ir/Tile.h"
#include "layout/Matrix.h"

namespace tw::passes {

inline layout::WarpGrid warpGridOf(tile::GemmOp gemm) {
  llvm::ArrayRef<int64_t> warps = gemm.getWarpsAttr().asArrayRef();
  return {warps[0], warps[1]};
}

inline DType operandTypeOf(tile::GemmOp gemm) { return tile::regionOf(gemm.getA()).getBufferType().getDType(); }

/// Operands are numbered 0 (A), 1 (B) and 2 (C).
inline bool isTransposed(tile::GemmOp gemm, unsigned operand) {
  return operand == 0 ? gemm.getTransposeA() : operand == 1 && gemm.getTransposeB();
}

/// Whether K runs along the last axis of A or B.
inline bool isKMajor(tile::GemmOp gemm, unsigned operand) { return isTransposed(gemm, operand) == (operand == 1); }

/// How much of K one instruction covers.
inline int64_t instructionK(tile::GemmOp gemm) { return layout::instructionKBytes / bytesOf(operandTypeOf(gemm)); }

/// ptxas needs a wgmma of this width to fit the registers that a thread starts with, even if `setmaxnreg` adds more.
constexpr int64_t wgmmaRegisters(int64_t width) { return width / 2 + 32; }

/// The widest wgmma that divides a warp group's columns, with this many warps along N; 0 if there is none.
int64_t wgmmaColumns(tile::GemmOp gemm, int64_t warpColumns);

/// The layout of operand 0 (A), 1 (B) or 2 (C) in a fragment of this shape, which may have leading axes of 1.
layout::Layout operandLayout(tile::GemmOp gemm, unsigned operand, llvm::ArrayRef<int64_t> shape);

} // namespace tw::passes
