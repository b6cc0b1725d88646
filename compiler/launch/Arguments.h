// Binds what a caller passes to a kernel's signature.
//
// Invariant: a bound tensor has exactly its parameter's type, shape and strides. An error says what was expected and
// what came.
#pragma once

#include "launch/LaunchPlan.h"
#include "launch/Tensor.h"

#include <map>

namespace tw::launch {

/// A tensor that the caller passes, and what messages call it, such as its file.
struct Input {
  std::string label;
  Tensor tensor;
};

/// Python literals by name: "3", "0.5", "True". Names that are not scalar or symbol parameters are ignored.
using Scalars = std::map<std::string, std::string>;

/// Both vectors have an entry for each parameter of the signature.
struct Arguments {
  /// Empty for scalars and symbols.
  std::vector<Tensor> tensors;
  /// The value of an integer, the bits of a float in its own type, and 0 for a tensor.
  std::vector<int64_t> values;
};

/// `inputs` are the `Input` parameters in order. Symbols come from their shapes, else from `scalars`.
/// Outputs and scratch are allocated with every bit set.
llvm::Expected<Arguments> bindArguments(const Signature &signature, std::vector<Input> inputs, const Scalars &scalars);

/// Binds with no tensor passed: every symbol comes from `scalars`, and inputs are allocated as outputs are.
llvm::Expected<Arguments> allocateArguments(const Signature &signature, const Scalars &scalars);

} // namespace tw::launch
