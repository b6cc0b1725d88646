// Holds the tensors of one call against a kernel's signature, and finds the values of its symbols.
//
// Invariant: what passes has the dtype, shape and strides that the kernel was compiled for, but for strides that no
// index multiplies. An error says what was expected and what came.
#pragma once

#include "launch/LaunchPlan.h"

#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/Error.h"

namespace tw::launcher {

constexpr int hostDevice = -1;
/// Of a tensor that neither CUDA nor the simulator can reach.
constexpr int foreignDevice = -2;

using Sizes = llvm::SmallVector<int64_t, 5>;

/// A caller's tensor, in its own elements.
struct View {
  bool isPresent = false;
  uint64_t address = 0;
  int device = hostDevice;
  std::optional<DType> dtype; ///< A 4-bit one stands for bytes that each hold two.
  int elementBytes = 1;
  Sizes shape, strides;

  bool isEmpty() const { return llvm::is_contained(shape, 0); }
  /// From the first element to the end of the last.
  int64_t spanBytes() const;
};

/// Each has an entry for each parameter. `values` comes with the scalars, and gets the symbols.
llvm::Error bindSymbols(const launch::Signature &signature, llvm::ArrayRef<View> views,
                        llvm::MutableArrayRef<int64_t> values);

/// The shape and strides to allocate for an output or a scratch tensor. Those of a 4-bit dtype count bytes.
llvm::Expected<View> layOut(const launch::Parameter &parameter, llvm::ArrayRef<int64_t> values);

bool fits(int64_t value, DType dtype);

} // namespace tw::launcher
