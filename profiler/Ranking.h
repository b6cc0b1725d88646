// The kernels of a whole program by their time, from the files that timer/Timer.cpp leaves, one for each process.
//
// A line is a word and its fields, with tabs between: `start`, `end`, `device NAME`, `source NUMBER JSON`,
// `kernel SOURCE COUNT TOTAL SHORTEST LONGEST NAME`, `lost COUNT` or `problem TEXT`. Times are in nanoseconds.
#pragma once

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tw::profiler {

/// The function that a TileLang kernel was made by.
struct KernelSource {
  std::string path;
  int line = 0;
  std::string name;
  std::string compiler;

  auto operator<=>(const KernelSource &) const = default;
};

/// All the launches of one CUDA function from one source, whatever their sizes.
struct RankedKernel {
  std::string name; ///< Demangled.
  std::optional<KernelSource> source;
  int64_t launches = 0;
  int64_t totalNanoseconds = 0;
  int64_t shortestNanoseconds = INT64_MAX;
  int64_t longestNanoseconds = 0;
};

struct Ranking {
  std::vector<RankedKernel> kernels; ///< The most time first.
  std::set<std::string> devices;
  std::set<std::string> problems;
  int processes = 0;
  int processesCutShort = 0; ///< They ended abruptly, so their last launches may be missing.
  int64_t lostLaunches = 0;
};

Ranking readRanking(const std::string &folder);

/// A demangled name without its result, namespaces of no interest and parameters.
std::string shortenKernelName(llvm::StringRef name);

} // namespace tw::profiler
