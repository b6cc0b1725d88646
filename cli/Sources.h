// Finds and reads the author's files.
//
// Invariant: a file is read once, so what is printed is what was compiled.
#pragma once

#include "analysis/SourceText.h"
#include "language/Frontend.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

#include <map>

namespace tw::cli {

/// As `Options::unsaved`.
using UnsavedTexts = std::map<std::string, std::string>;

/// Reads what `--unsaved` names.
llvm::Expected<UnsavedTexts> readUnsaved(const std::string &path);
/// Gives a file's unsaved text, under any spelling of its path, or else what is on the disk.
language::FileReader readerOf(UnsavedTexts texts);

class Sources {
public:
  /// These take the place of the disk for the files that have not been read yet.
  void prefer(UnsavedTexts texts) { unsaved_ = std::move(texts); }
  /// The same, but a file that it lacks is missing.
  void readOnlyFrom(language::FileReader reader) { reader_ = std::move(reader); }
  /// Fails with a message for a file that is missing, unreadable or not a regular file.
  llvm::Expected<const analysis::SourceText &> read(const std::string &path);
  /// Empty if the file cannot be read.
  const analysis::SourceText &textOf(const std::string &path);

private:
  std::map<std::string, analysis::SourceText> files_;
  UnsavedTexts unsaved_;
  language::FileReader reader_;
};

struct FoundFile {
  std::string path;
  bool isNamed = false; ///< Given itself, and not found in a folder.
};

/// The named files and the `.py` files under the named folders, each once. Hidden folders, virtual environments and
/// links to folders are left out, and so is what is ignored or excluded, unless `takesIgnored`.
llvm::Expected<std::vector<FoundFile>> findFiles(llvm::ArrayRef<std::string> paths, bool takesIgnored = false);

/// With no "." or "..".
std::string absolutePath(llvm::StringRef path);

/// From the working folder if it is under that, and otherwise whole.
std::string pathFromHere(llvm::StringRef path);

} // namespace tw::cli
