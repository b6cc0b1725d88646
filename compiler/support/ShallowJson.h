// Parses JSON that comes from outside.
//
// Invariant: no input overflows the stack, though LLVM's parser recurses.
#pragma once

#include "llvm/Support/JSON.h"

namespace tw {

/// Fails too where arrays and objects nest more than 100 deep.
llvm::Expected<llvm::json::Value> parseShallowJson(llvm::StringRef text);

} // namespace tw
