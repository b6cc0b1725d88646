// The dtypes that tensor cores multiply and accumulate.
#pragma once

#include "support/DType.h"

#include "llvm/ADT/SmallVector.h"

namespace tw::language {

/// The usual one first; none if tensor cores do not multiply this dtype.
inline llvm::SmallVector<DType, 2> accumulatorsFor(DType input) {
  switch (input) {
  case DType::Float16:
  case DType::Float8E4M3:
  case DType::Float8E5M2:
  case DType::Float4E2M1:
    return {DType::Float32, DType::Float16};
  case DType::BFloat16:
  case DType::TFloat32:
  case DType::Float32:
    return {DType::Float32};
  case DType::Int4:
  case DType::UInt4:
  case DType::Int8:
  case DType::UInt8:
    return {DType::Int32};
  case DType::Float64:
    return {DType::Float64};
  default:
    return {};
  }
}

/// Operands have one dtype, but the two kinds of fp8 mix, as do float32 and tfloat32.
inline bool canMultiply(DType left, DType right) {
  auto family = [](DType dtype) {
    return dtype == DType::Float8E5M2 ? DType::Float8E4M3 : dtype == DType::TFloat32 ? DType::Float32 : dtype;
  };
  return family(left) == family(right);
}

} // namespace tw::language
