#include "analysis/Report.h"

#include <array>

namespace tw::analysis {

llvm::StringRef nameOf(Status status) {
  constexpr std::array names = {"traced", "compiled", "failed", "needs-values", "unsupported"};
  return names[static_cast<size_t>(status)];
}

Occupancy LaunchReport::occupancy(const Gpu &gpu) const {
  Occupancy most = computeOccupancy(gpu, std::max(summary.threads, 1), summary.sharedBytes, registers());
  // A further block would be started, and then wait for its columns.
  if (summary.tmemColumns * most.blocksPerSm > tmemColumns)
    return {static_cast<int>(tmemColumns / summary.tmemColumns), "tmem"};
  return most;
}

} // namespace tw::analysis
