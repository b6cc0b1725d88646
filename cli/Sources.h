// Finds and reads the author's files.
//
// Invariant: a file is read once, so what is printed is what was compiled.
#pragma once

#include "analysis/SourceText.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>

namespace tw::cli {

class Sources {
public:
  /// Fails with a message for a file that is missing, unreadable or not a regular file.
  llvm::Expected<const analysis::SourceText &> read(const std::string &path);
  /// Empty if the file cannot be read.
  const analysis::SourceText &textOf(const std::string &path);

private:
  std::map<std::string, analysis::SourceText> files_;
};

struct FoundFile {
  std::string path;
  bool isNamed = false; ///< Given itself, and not found in a folder.
};

/// The named files and the `.py` files under the named folders, each once. Hidden folders, virtual environments and
/// links to folders are left out.
llvm::Expected<std::vector<FoundFile>> findFiles(llvm::ArrayRef<std::string> paths);

} // namespace tw::cli
