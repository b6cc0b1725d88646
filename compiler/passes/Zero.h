// Telling a constant zero.
#pragma once

#include "mlir/IR/Matchers.h"

namespace tw::passes {

/// An integer 0, or a float's positive one.
inline bool isZero(mlir::Value value) {
  return mlir::matchPattern(value, mlir::m_PosZeroFloat()) || mlir::matchPattern(value, mlir::m_Zero());
}

} // namespace tw::passes
