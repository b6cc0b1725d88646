// Checks that `--kernel` and each `-D` mean something in at least one file.
#pragma once

#include "analysis/Build.h"
#include "cli/Command.h"

#include <set>

namespace tw::cli {

/// What the flags met in one file.
struct Selection {
  std::vector<std::string> kernelNames;
  std::vector<std::string> unusedDefinitions;
  bool hasKernel = false; ///< One that is selected.
  bool isBroken = false;
};

Selection selectionOf(const analysis::FileBuild &file);

class SelectionCheck {
public:
  explicit SelectionCheck(const Options &options) : options_(options) {}

  void add(const Selection &file);
  llvm::Error verdict() const;

private:
  const Options &options_;
  std::vector<std::string> kernelNames_; ///< The first few.
  std::set<std::string> usedDefinitions_;
  bool hasKernel_ = false;
  bool isBroken_ = false;
};

} // namespace tw::cli
