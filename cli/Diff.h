// Compares two texts line by line.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace tw::cli {

/// The hunks of a unified diff, with no file names. Empty if the texts have the same lines.
std::string unifiedDiff(llvm::StringRef before, llvm::StringRef after);

} // namespace tw::cli
