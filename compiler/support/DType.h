// The element types of tensors and scalars.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <optional>

namespace tw {

enum class DType : uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float8E4M3,
  Float8E5M2,
  Float16,
  BFloat16,
  Float32,
  Float64,
};

/// TileLang's spelling, such as "float16".
llvm::StringRef nameOf(DType dtype);
/// Takes the names that `nameOf` gives and TileLang's aliases ("float", "half", "int").
std::optional<DType> parseDType(llvm::StringRef name);

/// The width in memory. A bool takes 8 bits.
int bitsOf(DType dtype);
inline int bytesOf(DType dtype) { return bitsOf(dtype) / 8; }
bool isFloat(DType dtype);
/// Of a float dtype.
double largestFinite(DType dtype);
bool isSignedInteger(DType dtype);
/// Bool counts as unsigned.
inline bool isUnsigned(DType dtype) { return !isFloat(dtype) && !isSignedInteger(dtype); }

} // namespace tw
