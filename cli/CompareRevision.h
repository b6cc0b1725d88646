// Reads files as they were in a git commit.
//
// Invariant: git is only asked for objects, so nothing in the repository or its work tree changes.
#pragma once

#include "language/Frontend.h"

#include "llvm/Support/Error.h"

namespace tw::cli::compare {

struct Revision {
  std::string commit; ///< Its hash in full.
  /// A file outside the repository, or in one of its submodules, comes from the disk.
  language::FileReader read;
};

/// The revision `name` of the repository that holds `path`, in which that file must exist. A failure is bad usage.
llvm::Expected<Revision> openRevision(const std::string &name, const std::string &path);
/// The same, but the file need not be in it.
llvm::Expected<Revision> openCommit(const std::string &name, const std::string &path);

} // namespace tw::cli::compare
