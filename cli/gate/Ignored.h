// Tells which files a search of a folder leaves out: those of .gitignore files, and of `exclude` in pyproject.toml.
//
// It follows git's rules and needs no git. The folder that is searched is itself never left out.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <map>
#include <string>
#include <vector>

namespace tw::cli {

class Ignored {
public:
  explicit Ignored(const std::string &folder);

  bool contains(const std::string &path, bool isFolder);

private:
  struct Rule {
    std::vector<std::string> parts;
    bool isNegated = false;
    bool isForFolders = false;
  };

  static void addRule(llvm::StringRef line, std::vector<Rule> &rules);
  const std::vector<Rule> &rulesOf(llvm::StringRef folder);

  std::string gitTop_; ///< The repository's root, or else the folder. No .gitignore above it counts.
  std::string top_;    ///< That, or the project's root if it is higher.
  std::map<std::string, std::vector<Rule>, std::less<>> rules_;
};

} // namespace tw::cli
