// Writes files, and finds those of a project.
//
// Invariant: a reader sees a file's old contents or all of the new, never a part.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tw {

/// Creates the folders that lead to `path`. Errors name the file.
llvm::Error writeFile(llvm::StringRef path, llvm::function_ref<void(llvm::raw_ostream &)> write);

struct FolderListing {
  std::vector<std::string> files;
  std::vector<std::pair<std::string, std::error_code>> unreadable; ///< Folders.
  bool isCut = false;                                              ///< There were more than `maxEntries`.
};

/// The `.py` files under a folder, in order. Hidden folders, virtual environments and links to folders are left out.
FolderListing listPythonFiles(const std::string &folder, size_t maxEntries = SIZE_MAX);

/// The same, less what `skips` says. It is asked of each folder before anything in it.
FolderListing listPythonFilesExcept(const std::string &folder,
                                    llvm::function_ref<bool(const std::string &path, bool isFolder)> skips);

/// Keeps others who take it out of the folder that holds `file`, where the file system allows.
class FolderLock {
public:
  explicit FolderLock(llvm::StringRef file);
  ~FolderLock();
  FolderLock(const FolderLock &) = delete;
  FolderLock &operator=(const FolderLock &) = delete;

private:
  int descriptor_;
};

} // namespace tw
