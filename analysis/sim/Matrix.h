// The arithmetic of the tensor cores, for `tile.gemm`, mma and wgmma alike.
//
// Invariant: the accumulator is rounded after each 32 bytes of K, as after one instruction. So tile IR and thread IR
// give the same bits when they walk K in the same order.
#pragma once

#include "analysis/sim/Memory.h"

#include "llvm/ADT/ArrayRef.h"

namespace tw::sim {

/// How much of K one instruction spans.
constexpr int instructionDepthBytes = 32;

/// A or B. A line is a row of A or a column of B.
class Factor {
public:
  Factor(DType dtype, int64_t lines, int64_t depth)
      : dtype_(dtype), lines_(lines), depth_(depth), values_(lines * depth), poison_(lines) {}

  /// Cuts float32 to tf32.
  void set(int64_t line, int64_t k, Scalar value);

  /// `c += a @ b`, where `c` is row-major.
  friend void multiplyAdd(const Factor &a, const Factor &b, DType dtype, llvm::MutableArrayRef<Scalar> c);

private:
  DType dtype_;
  int64_t lines_;
  int64_t depth_;
  std::vector<double> values_; ///< Lines vary fastest.
  std::vector<Poison> poison_; ///< For each line.
};

} // namespace tw::sim
