// The files of the caches under $XDG_CACHE_HOME: a line with the format's version and a checksum, and then a body.
//
// Invariant: a body is read exactly as it was written, or not at all. Any number of processes may share a folder.
#pragma once

#include "llvm/Support/Error.h"

#include <optional>

namespace tw::cache {

/// `tilewright/NAME` in the user's cache folder. Empty where there is none.
std::string folderOf(llvm::StringRef name);

/// Nothing if the entry is missing, damaged or of another version. `key` is a hash, in hexadecimal.
std::optional<std::string> read(llvm::StringRef folder, llvm::StringRef key);
llvm::Error write(llvm::StringRef folder, llvm::StringRef key, llvm::StringRef body);
void remove(llvm::StringRef folder, llvm::StringRef key);

/// Removes what has not been used for 30 days, and then the oldest entries past `maxBytes`.
void prune(llvm::StringRef folder, uint64_t maxBytes);

} // namespace tw::cache
