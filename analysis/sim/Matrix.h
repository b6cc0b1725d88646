// The arithmetic of the tensor cores, for gemms, mma, wgmma and tcgen05 alike.
//
// Invariant: the accumulator is rounded after each 32 bytes of a row of A, as after one instruction. So tile IR and
// thread IR give the same bits when they walk K in the same order.
#pragma once

#include "analysis/sim/Memory.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

namespace tw::sim {

/// How much of K one instruction spans.
constexpr int instructionDepthBytes = 32;

/// What the elements of A or B are.
struct FactorType {
  DType dtype;
  bool hasNibbles = false; ///< Each element is a byte that holds two 4-bit integers or floats.
};

/// A or B. A line is a row of A or a column of B.
class Factor {
public:
  Factor(FactorType type, int64_t lines, int64_t depth)
      : type_(type), lines_(lines), depth_(type.hasNibbles ? 2 * depth : depth), values_(lines * depth_),
        poison_(lines) {}

  /// `linesAreRows` says that each row of the row-major `values` runs along K.
  static Factor ofRows(llvm::ArrayRef<Scalar> values, FactorType type, int64_t lines, bool linesAreRows);
  /// The lines of one, and then those of the other.
  static Factor join(const Factor &first, const Factor &second);

  DType dtype() const { return type_.dtype; }
  int64_t lines() const { return lines_; }
  /// Each nibble counts.
  int64_t depth() const { return depth_; }
  /// Cuts float32 to tf32.
  void set(int64_t line, int64_t k, Scalar value);
  /// Multiplies `count` elements of a line by the scale in the low byte of `scale`, which has no sign.
  void scale(int64_t line, int64_t firstK, int64_t count, Scalar scale, DType dtype);
  void negate();
  /// Makes this the kept half of a matrix of twice the depth. `metadata(line, group)` has a group's in its low 4 bits.
  void scatter(llvm::function_ref<Scalar(int64_t, int64_t)> metadata);

  /// `c += a @ b`, where `c` is row-major.
  friend void multiplyAdd(const Factor &a, const Factor &b, DType dtype, llvm::MutableArrayRef<Scalar> c);

private:
  FactorType type_;
  int64_t lines_;
  int64_t depth_;
  std::vector<double> values_;  ///< Lines vary fastest.
  std::vector<int64_t> places_; ///< Where along K each of those lies; empty unless the matrix is sparse.
  std::vector<Poison> poison_;  ///< For each line.
};

} // namespace tw::sim
