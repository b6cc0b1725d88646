// What `tl-analyze speed` found, and its three forms.
//
// Invariant: names from users' files stay text in the Markdown.
#pragma once

#include "cli/Command.h"
#include "profiler/Contest.h"

namespace tw::cli {

struct SpeedRow {
  /// In the order of the table.
  enum class Outcome : uint8_t {
    Failed, ///< It does not compile, or it faults or hangs.
    Slower, ///< Beyond both the threshold and the noise.
    NotTimed,
    Tolerated, ///< Slower beyond the noise, but within the threshold.
    Faster,
    WithinNoise,
    New,
    Unchanged, ///< Its CUDA and its launch are the same, so it was not run.
  };

  std::string path;
  int line = 0;
  std::string kernel;
  std::string values; ///< `Variant::label`.
  Outcome outcome = Outcome::Unchanged;
  std::string reason; ///< Why it has no times.
  int64_t beforeNanoseconds = 0;
  int64_t afterNanoseconds = 0;
  std::optional<profiler::Margin> margin;
};

struct SpeedTable {
  std::string against;
  std::string commit;
  double thresholdPercent = 0;
  std::optional<profiler::Device> device;
  std::string cache;
  std::vector<std::string> warnings;
  std::vector<SpeedRow> rows;

  ExitCode exitCode() const;
  void print() const;
  void writeMarkdown(llvm::raw_ostream &out) const;
  llvm::json::Object toJson() const;
};

} // namespace tw::cli
