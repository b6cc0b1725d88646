// Tells whether a kernel that was compiled earlier, and elsewhere, is the one that has just been traced.
//
// Invariant: the key is the same for a kernel that is read from its file and one that a running program traces.
#pragma once

#include "ir/Program.h"

#include <map>

namespace tw::analysis {

struct Identity {
  std::string key; ///< A SHA-256 of the tile IR and of the flags that change code. Neither names nor folders count.
  /// The SHA-256 of each file that its foreign CUDA may include from its own folders, by path.
  std::map<std::string, std::string> headers;
  bool hasAllHeaders = true; ///< Not if a macro names one.
};

/// `outerFlags` are `-I` and `-include` from outside the kernel's file, a word each. They count only for the headers.
Identity identityOf(const ir::Program &tileProgram, bool hasForeignCode, llvm::ArrayRef<std::string> outerFlags);

} // namespace tw::analysis
