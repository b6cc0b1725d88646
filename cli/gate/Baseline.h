// The findings and figures that a project has accepted; docs/ci.md gives the file's format.
//
// Invariant: it holds no line numbers, so moving code changes nothing in it. Nothing excuses `internal-error`.
#pragma once

#include "cli/gate/Survey.h"

#include "llvm/Support/JSON.h"

namespace tw::cli {

class Baseline {
public:
  struct Finding {
    std::string code;
    std::string kernel; ///< The one that it lies in, if any.
    std::string text;   ///< Of its first line, trimmed.
    std::string message;

    auto operator<=>(const Finding &) const = default;
  };

  struct Launch {
    int64_t blocksPerSm = 0;
    int64_t sharedBytes = 0;
    int64_t registers = 0;
    std::optional<int64_t> spillBytes; ///< Without it, ptxas did not run, and the registers are an estimate.
  };

  struct Kernel {
    std::string name;
    std::string gpu;
    std::string values; ///< `Variant::label`.
    std::vector<Launch> launches;
  };

  struct File {
    std::vector<Finding> findings;
    std::vector<Kernel> kernels;
  };

  /// That of the project around `path`, whether or not it exists.
  static std::string usualPathFor(const std::string &path);
  /// Fails for a damaged file or a newer version.
  static llvm::Expected<Baseline> read(const std::string &path);
  /// Replaces what the file says of `files`, and keeps what it says of other files that still exist.
  static llvm::Error update(const std::string &path, llvm::ArrayRef<FoundFile> files, Survey &survey);

  /// Adds a finding for each launch that got worse. Returns how many lack the ptxas figures that the baseline has.
  int64_t addRegressions(Survey &survey) const;
  /// For each of `findings`, whether it is an old one.
  std::vector<bool> match(llvm::ArrayRef<Diagnostic> findings, Survey &survey) const;
  /// How many of its findings are about these files.
  int64_t countFindings(llvm::ArrayRef<FoundFile> files) const;

private:
  explicit Baseline(const std::string &path);
  std::string keyOf(const std::string &file) const;
  /// With the key of each one's file.
  std::vector<std::pair<std::string, Finding>> describe(llvm::ArrayRef<Diagnostic> findings, Survey &survey) const;

  std::string folder_;
  std::map<std::string, File> files_;
};

} // namespace tw::cli
