// How wide an access to global or shared memory could be, along one variable of its parallel loop.
#pragma once

#include "facts/Accesses.h"
#include "facts/Indices.h"
#include "support/Gpu.h"

namespace tw::passes {

constexpr int64_t maxVectorBytes = 16;

struct Contiguity {
  /// A power of two: this many steps of the variable, from a multiple of as many, touch one aligned run. It is 0 if
  /// the variable does not step through neighbouring elements.
  int64_t elements = 0;
  /// Up to this width a run is wholly in bounds or wholly out.
  int64_t uncutElements = 0;
  /// Why `elements` is less than 16 bytes.
  llvm::StringRef reason;
  /// The axis whose index, or whose stride if it is not the last, is not aligned to 16 bytes.
  std::optional<size_t> unalignedAxis;
  /// Two runs may be the same elements, as in `x[i % 4]`.
  bool mayRepeat = false;
};

Contiguity contiguityOf(const facts::Access &access, mlir::Value variable, facts::Indices &facts);

/// A sentence on aligning a first column to 16 bytes; empty if data or a run-time argument decides where it lies.
std::string cureForOffset(mlir::Value column, DType dtype);

/// The most elements that one instruction of this access can move or add.
int64_t widestOf(const facts::Access &access, const Gpu &gpu);

inline bool isInMemory(const facts::Access &access) {
  return access.scope == tile::Scope::Global || access.scope == tile::Scope::Shared;
}

/// Whether an index into a global tensor may be out of bounds.
bool needsGuard(tile::TensorOp tensor, size_t axis, mlir::Value index, facts::Indices &facts);

} // namespace tw::passes
