// Finds a project's file of records, starts one, and tidies it after a run.
//
// Invariant: the file changes only under the lock on its folder that the recorder takes too, and only as a whole.
#pragma once

#include "cli/Command.h"
#include "language/Records.h"

namespace tw::cli {

class RecordStore {
public:
  /// The one that `--records` names, else that of the project around the working folder. It need not exist.
  static llvm::Expected<RecordStore> locate(const Options &options);

  const std::string &path() const { return path_; }
  bool exists() const;
  llvm::Expected<language::RecordFile> read() const;
  /// The same, but a missing file is made.
  llvm::Expected<language::RecordFile> open() const;
  /// Rewrites the file with a line for each record, and removes the tensors that none names. Gives the records that
  /// `run` wrote; with `dropsOthers`, only those stay, if there are any.
  llvm::Expected<std::vector<language::Record>> settle(llvm::StringRef run, bool dropsOthers) const;

private:
  RecordStore(std::string path, std::string root) : path_(std::move(path)), root_(std::move(root)) {}

  std::string path_;
  std::string root_; ///< For a new file.
};

} // namespace tw::cli
