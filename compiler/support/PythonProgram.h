// Which Python runs an author's code.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <string>

namespace tw {

/// A path, or a name to look for on PATH: `given` unless it is empty, else $TILEWRIGHT_PYTHON, else that of the
/// environment that these programs are installed in, else `python3`.
std::string choosePython(llvm::StringRef given);

} // namespace tw
