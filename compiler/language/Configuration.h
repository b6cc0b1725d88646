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
  std::string file; ///< The pattern, as it is written.
};

/// One `[[tool.tilewright.budgets]]`. It holds for each launch.
struct Budget {
  struct Limit {
    int64_t value = 0;
    SourceRange range;
  };

  std::string kernel;       ///< Empty if it is for every kernel.
  const Gpu *gpu = nullptr; ///< Null if it is for every target.
  std::optional<Limit> sharedBytes, registers, spillBytes;
  std::optional<Limit> blocksPerSm; ///< The least.
};

/// As `Choice::kernel`, these choose for every kernel. With the first, `Choice::gpu` is one of the project's `targets`.
/// With the second, `Choice::option` counts from 1 among a kernel's cases, and selects the kernels that have so many.
constexpr llvm::StringLiteral targetChoiceKey = "<target>";
constexpr llvm::StringLiteral caseChoiceKey = "<case>";

struct Configuration {
  std::optional<std::string> root; ///< The folder of the pyproject.toml.
  const Gpu *gpu = nullptr;
  std::vector<Case> cases;            ///< Those whose `file` matches.
  std::vector<std::string> cudaFlags; ///< `include-paths` and `includes`, as the words of `-I` and `-include`.
  /// From `[tool.tilewright.severity]`. A code with no severity is switched off.
  std::map<Code, std::optional<Severity>> severities;
  std::optional<std::string> recordsFile; ///< As in `Request`.
  /// These are for `check`.
  std::vector<const Gpu *> targets;
  std::vector<Budget> budgets;       ///< Those whose `file` matches.
  std::vector<std::string> excluded; ///< Patterns as in .gitignore, from the root.
  std::optional<std::string> baselineFile;
  std::vector<std::string> errors;
};

Configuration readConfiguration(const std::string &path, const FileReader &readFile);
/// Where a script's absolute imports are looked for: its own folder, those that a `sys.path` line would add, and the
/// project's.
std::vector<std::string> searchPathOf(const std::string &path, const Configuration &configuration);

} // namespace tw::language
