// How quantities are written in messages.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <string>

namespace tw {

/// "48 B", "8 KiB", "48.05 KiB".
std::string formatBytes(int64_t bytes);
/// "(128, 32)" or "(128,)", as Python writes a shape.
std::string formatShape(llvm::ArrayRef<int64_t> shape);
/// "1 stage", "3 stages".
std::string formatCount(int64_t count, llvm::StringRef noun);

} // namespace tw
