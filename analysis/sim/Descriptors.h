// Decodes the descriptors of wgmma and tcgen05, by the tables of the PTX manual.
//
// Invariant: a descriptor that the manual does not allow is refused. A problem reads on from "this mma".
#pragma once

#include "analysis/sim/BlackwellOps.h"
#include "analysis/sim/Matrix.h"

#include "llvm/Support/Error.h"

namespace tw::sim::threads {

/// TMA's and the tensor cores' swizzle of a shared-space address. `spanBytes` is 32, 64 or 128, or 16 for none.
inline int64_t swizzle(int64_t address, int64_t spanBytes) { return address ^ ((address >> 3) & (spanBytes - 16)); }

/// A or B in shared memory. A line is a row of A or a column of B.
struct SharedMatrix {
  int64_t start;
  int64_t leadingBytes;
  int64_t strideBytes;
  int64_t spanBytes; ///< Of the swizzle; 16 for none.

  static llvm::Expected<SharedMatrix> ofWgmma(uint64_t descriptor);
  static llvm::Expected<SharedMatrix> ofTcgen05(uint64_t descriptor);

  /// K-major: the address of one of the runs of 16 bytes of a line.
  int64_t alongK(int line, int run) const;
  /// MN-major: the address of the elements at `k` of the `group`-th 16 bytes of lines.
  int64_t acrossLines(int group, int k) const;
};

/// What the instruction descriptor of a dense `tcgen05.mma` says.
struct Product {
  struct Operand {
    FactorType type;
    bool isNegated;
    bool isTransposed;
    int firstScaleByte = 0;
  };

  int rows; ///< Of both blocks, in a pair.
  int columns;
  Operand a;
  Operand b;
  DType totalType = DType::Float32;
  DType scaleType = DType::Float8E8M0;

  static llvm::Expected<Product> decode(uint32_t descriptor, const TensorMma &mma);
};

} // namespace tw::sim::threads
