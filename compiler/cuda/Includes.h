// The files that foreign code includes.
#pragma once

#include "cuda/Unavailable.h"

#include "llvm/ADT/ArrayRef.h"

#include <optional>
#include <string>
#include <vector>

namespace tw::cuda {

/// The folders of CUDA's own headers. Fails with `Unavailable`.
llvm::Expected<std::vector<std::string>> findCudaHeaders();

/// Headers that NVRTC is given empty, because `standard.cuh` and `foreign.cuh` stand in for them.
llvm::ArrayRef<const char *> replacedHeaders();

struct Included {
  std::vector<std::pair<std::string, std::string>> hashes; ///< Each file's path and SHA-256.
  bool isComplete = true; ///< Not if a macro names a file, since then only the preprocessor can tell.
};

/// The files that `text` may include from `folders` or by their whole paths, at any depth.
Included findIncluded(llvm::StringRef text, llvm::ArrayRef<std::string> folders);
/// Changes with the contents of any of those. Nothing if they are not all known.
std::optional<std::string> fingerprintIncludes(llvm::StringRef text, llvm::ArrayRef<std::string> folders);

} // namespace tw::cuda
