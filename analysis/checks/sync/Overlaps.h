// Finds an element that two touches of a trace both reach.
//
// Invariant: an element that it gives is really reached by both, if they run. It looks only at a sample of each one's
// loops, and gives up on a pair of touches that it has often found apart.
#pragma once

#include "analysis/checks/sync/Trace.h"

#include <map>

namespace tw::checks::sync {

struct Overlap {
  llvm::SmallVector<int64_t, 3> element; ///< In the second touch's view.
  /// Who makes each access; `anyThread` for a tile operation.
  int firstThread, secondThread;
  /// A loop or branch that may keep one of them from running, or null.
  mlir::Operation *doubt;
};

constexpr int anyThread = -1;

class Overlaps {
public:
  explicit Overlaps(const Trace &trace) : trace_(trace) {}

  /// A quick test, which errs towards yes.
  bool boxesMeet(Place first, Place second) const;
  /// Two ordinary accesses by one thread do not count.
  std::optional<Overlap> find(Place first, Place second);

private:
  /// Bits of the allocation.
  struct Run {
    int64_t begin, end;
    int thread;
    bool isExact; ///< Otherwise the access is somewhere in it.
    mlir::Operation *doubt;
  };

  const std::vector<Run> &runsOf(Place place);
  std::optional<Overlap> search(Place first, Place second);
  std::optional<Overlap> searchColumns(Place first, Place second) const;

  const Trace &trace_;
  std::map<std::pair<int, int>, std::vector<Run>> runs_;
  std::map<std::array<int, 4>, std::optional<Overlap>> answers_;
  std::map<std::array<int, 4>, int> misses_;
  int64_t budget_ = 40'000;
};

} // namespace tw::checks::sync
