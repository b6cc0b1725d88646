// The files that `build` writes for one kernel.
//
// Invariant: the bytes depend only on the source, the flags and the compilers' versions: not on a folder or a time.
// Only `--source-lines` writes paths into them.
#pragma once

#include "cli/Kernels.h"

namespace tw::cli {

struct Product {
  std::string kind; ///< Its key in the JSON.
  std::string file;
  std::string contents;
};

/// The name of a build's CUDA or cubin. All but the first carry their target.
std::string fileFor(llvm::ArrayRef<LoadedKernel> builds, size_t index, llvm::StringRef suffix);

/// `builds` are of the file at `path`, one for each target. Fails if they do not take the same arguments.
llvm::Expected<std::vector<Product>> makeProducts(llvm::MutableArrayRef<LoadedKernel> builds, const std::string &path);

} // namespace tw::cli
