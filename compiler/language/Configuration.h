// The `[tool.tilewright]` table of the nearest pyproject.toml.
#pragma once

#include "language/Frontend.h"

#include <map>

namespace tw::language {

/// One `[[tool.tilewright.cases]]`.
struct Case {
  struct Entry {
    std::string name;
    std::string expression;
    SourceRange range; ///< Of the value.
    Position key;
  };

  std::string kernel; ///< Empty if it is for every kernel.
  const Gpu *gpu = nullptr;
  std::vector<Entry> values;
  SourceRange kernelRange;
};

struct Configuration {
  std::optional<std::string> root; ///< The folder of the pyproject.toml.
  const Gpu *gpu = nullptr;
  std::vector<Case> cases;            ///< Those whose `file` matches.
  std::vector<std::string> cudaFlags; ///< `include-paths` and `includes`, as the words of `-I` and `-include`.
  /// From `[tool.tilewright.severity]`. A code with no severity is switched off.
  std::map<Code, std::optional<Severity>> severities;
  std::optional<std::string> recordsFile; ///< As in `Request`.
  std::vector<std::string> errors;
};

Configuration readConfiguration(const std::string &path, const FileReader &readFile);
/// Where a script's absolute imports are looked for: its own folder, those that a `sys.path` line would add, and the
/// project's.
std::vector<std::string> searchPathOf(const std::string &path, const Configuration &configuration);

} // namespace tw::language
