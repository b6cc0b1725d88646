// A file's new contents, written in full beside it and not yet in its place.
//
// Invariant: until `commit` the file is as it was, whatever becomes of the process or the disk. No signal handler is
// installed, since the process may be an author's Python.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

namespace tw {

class StagedFile {
public:
  /// Creates the folders that lead to `path`. A link is followed, a file keeps its permissions, and a device or a pipe
  /// is written at once. Errors name the file.
  static llvm::Expected<StagedFile> write(llvm::StringRef path, llvm::function_ref<void(llvm::raw_ostream &)> contents);

  StagedFile(StagedFile &&other) noexcept;
  StagedFile &operator=(StagedFile &&) = delete;
  ~StagedFile();

  /// Waits until the contents are on the disk, so that they outlast a loss of power too.
  llvm::Error sync();
  llvm::Error commit();

private:
  explicit StagedFile(llvm::StringRef path) : path_(path), target_(path) {}

  std::error_code open();
  std::error_code giveName();

  std::string path_;
  std::string target_;  ///< Where links lead. Empty for a device or a pipe.
  std::string partial_; ///< Empty while the contents have no name, so that a kill leaves nothing behind.
  int descriptor_ = -1;
};

} // namespace tw
