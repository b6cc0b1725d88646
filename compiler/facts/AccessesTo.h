// The accesses that reach one buffer.
#pragma once

#include "facts/Accesses.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::facts {

/// Those of `accessesOf(scope)` that have this root, in the same order.
inline llvm::SmallVector<Access> accessesTo(mlir::Value root, mlir::Operation *scope) {
  return llvm::filter_to_vector(accessesOf(scope), [&](const Access &access) { return access.root == root; });
}

} // namespace tw::facts
