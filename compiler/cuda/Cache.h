// Keeps compiled binaries on disk, in tilewright/cubins under $XDG_CACHE_HOME (else ~/.cache).
//
// Invariant: the cache can only save time. An entry that is damaged is a miss, and one that cannot be written is
// dropped. Any number of processes may share it.
#pragma once

#include "cuda/Nvrtc.h"

#include <optional>

namespace tw::cuda {

/// SHA-256, in hexadecimal.
std::string hashContents(llvm::StringRef contents);

/// Takes the place of `tilewright` under $XDG_CACHE_HOME from now on. An empty path switches the cache off.
void setCacheFolder(std::string folder);

/// `recipe` is everything that the binary depends on.
std::optional<Binary> loadCached(llvm::StringRef recipe);
void storeCached(llvm::StringRef recipe, const Binary &binary);

} // namespace tw::cuda
