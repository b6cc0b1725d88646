// Writes files.
//
// Invariant: a reader sees a file's old contents or all of the new, never a part.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tw {

/// Creates the folders that lead to `path`. Errors name the file.
llvm::Error writeFile(llvm::StringRef path, llvm::function_ref<void(llvm::raw_ostream &)> write);

} // namespace tw
