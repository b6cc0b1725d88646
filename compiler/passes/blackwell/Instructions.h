// How a gemm into tensor memory divides into `tcgen05.mma` instructions; planning and lowering must agree on it.
#pragma once

#include "ir/Blackwell.h"
#include "passes/Obstacle.h"
#include "passes/Panels.h"

namespace tw::passes {

struct Tcgen05Mma {
  explicit Tcgen05Mma(blackwell::GemmOp gemm);

  /// Why the gemm cannot be made of such instructions, given the swizzles that its tiles can still take.
  Obstacle obstacle(const Gpu &gpu) const;
  /// The swizzles under which operand 0 (A) or 1 (B) starts on a panel wherever an instruction needs it to.
  Panels panelsFor(unsigned operand) const;
  /// Whether K runs along the operand's last axis.
  bool isKMajor(unsigned operand) const;
  /// The instruction descriptor, with 0 for the bytes of the scales.
  uint32_t descriptor() const;
  /// Such as "m256n128k16".
  std::string str() const;

  mutable blackwell::GemmOp gemm;
  int64_t blocks;
  int64_t rows;    ///< In each block.
  int64_t columns; ///< 0 if no instruction divides the gemm's.
  int64_t depth;   ///< In elements of the operands' buffers.
  llvm::StringRef kind;
  int64_t scaleVector = 0;
  int64_t folds; ///< Of the accumulator.

private:
  int64_t columnStep() const;
  Obstacle obstacleToShape() const;
  Obstacle obstacleInTmem(mlir::Value operand) const;
  Obstacle obstacleInShared(unsigned operand) const;
};

/// How many scales of a row one instruction takes: 1, 2 or 4.
int64_t scaleVectorOf(bool isFp4, bool hasE4m3Scales);
/// Why the instructions cannot apply a gemm's scales, on either target.
Obstacle obstacleToScales(blackwell::GemmOp gemm);

} // namespace tw::passes
