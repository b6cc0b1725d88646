// Pairs of accesses that conflict and that nothing orders, among those that the compiler leaves to the author.
#pragma once

#include "analysis/checks/sync/Overlaps.h"
#include "analysis/checks/sync/Schedule.h"

namespace tw::checks::sync {

struct Hazard {
  Place fault; ///< The access that should have waited.
  Place other;
  Overlap overlap; ///< Of `other` and then `fault`.
  /// The barrier that was meant to order the two, and that the threads of `other` do not reach; or null.
  mlir::Operation *partialBarrier = nullptr;
  /// `fault` surely comes after `other` has started.
  bool followsStart = false;
};

/// Whether another role loads into a slot once the product that reads it has been issued. Some kernels count on the
/// product being the faster.
bool isOutrun(const Trace &trace, const Hazard &hazard);

/// The first hazard of each pair of ops, in the order in which they arise.
std::vector<Hazard> findHazards(const Schedule &schedule, Overlaps &overlaps);

/// Whether a box is read before the first write to it starts.
bool readsBeforeWrites(const Schedule &schedule, const Overlaps &overlaps);

} // namespace tw::checks::sync
