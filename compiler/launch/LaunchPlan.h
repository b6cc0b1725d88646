// How to call a compiled kernel, as data. The simulator and the runner interpret it.
//
// Invariant: every tensor starts on a 16-byte boundary.
#pragma once

#include "launch/Expr.h"
#include "support/DType.h"

#include <array>
#include <string>

namespace tw::launch {

struct Parameter {
  enum class Kind : uint8_t {
    Input,   ///< A tensor that the caller passes. The kernel may write it.
    Output,  ///< A tensor that is allocated, uninitialised, and returned.
    Scratch, ///< A tensor that is allocated, uninitialised, and dropped.
    Scalar,  ///< A number that the caller passes.
    Symbol,  ///< A `T.dynamic` size, bound where it is a whole dimension or stride of an input.
  };

  std::string name;
  Kind kind = Kind::Input;
  DType dtype = DType::Float32;
  std::vector<Expr> shape;
  std::vector<Expr> strideElements;
  bool isWritten = false;
  bool isUsed = true;     ///< A tensor that the kernel never touches may be left out.
  bool isPointer = false; ///< Declared `T.ptr`: the caller gives an address, whatever its tensor's shape and dtype.

  bool isTensor() const { return kind != Kind::Scalar && kind != Kind::Symbol; }
};

struct Signature {
  std::string name;
  std::vector<Parameter> parameters;
  std::vector<int> results; ///< Indices of the outputs, in the order they are returned.
};

/// The arguments of `cuTensorMapEncodeTiled`. Axes run from the innermost out; what is out of bounds reads as zero.
struct TensorMap {
  int parameter = 0;
  DType dtype = DType::Float32;
  std::vector<Expr> sizes;
  std::vector<Expr> strideBytes; ///< One fewer than `sizes`: the innermost axis is dense.
  std::vector<int> box;
  int swizzleBytes = 0; ///< 0, 32, 64 or 128.
};

constexpr std::array<int, 3> noCluster = {1, 1, 1};

/// The CUDA kernel takes the listed parameters (tensors as pointers), then the tensor maps by value.
/// A launch whose grid is empty is skipped.
struct Launch {
  std::string kernel;
  std::array<Expr, 3> grid;
  int threads = 0; ///< Blocks have one dimension.
  int64_t sharedBytes = 0;
  std::vector<int> parameters;
  std::vector<TensorMap> tensorMaps;
  std::array<int, 3> cluster = noCluster; ///< Blocks in a cluster along each axis. They must divide the grid.
  bool cooperative = false;               ///< All blocks must be resident at once, since they wait for one another.
};

/// Holds when `value` is a positive multiple of `multiple`.
struct Precondition {
  Expr value;
  int64_t multiple = 1;
};

struct Variant {
  std::vector<Precondition> preconditions;
  std::vector<Launch> launches; ///< Run in order.
};

struct LaunchPlan {
  static constexpr int version = 1;

  std::string target;
  Signature signature;
  std::vector<Variant> variants; ///< The first whose preconditions hold runs.
};

} // namespace tw::launch
