// When each buffer of a launch holds something that is still needed, as an interval of program order.
#pragma once

#include "ir/Roles.h"

#include "llvm/ADT/MapVector.h"

namespace tw::facts {

struct Interval {
  int first;
  int last;
  bool overlaps(Interval other) const { return first <= other.last && other.first <= last; }
};

/// Program order holds only among the same threads. To any others, a buffer of a role lives as long as all roles do.
struct Lifetime {
  Interval own;
  Interval toOthers;
  /// Empty if accesses differ in their threads.
  std::optional<ir::ThreadRange> threads;

  bool overlaps(const Lifetime &other) const {
    return threads && threads == other.threads ? own.overlaps(other.own) : toOthers.overlaps(other.toOthers);
  }
  static Lifetime always() { return {{0, INT_MAX}, {0, INT_MAX}}; }
};

/// Shared buffers that anything accesses. One that a loop touches lives through the whole loop, one that TMA fills
/// lives from the start, since its producer runs ahead, and one in the author's asynchronous work until the last wait.
llvm::MapVector<tile::AllocOp, Lifetime> sharedLifetimes(tile::LaunchOp launch);

/// The same for shared or tensor memory.
llvm::MapVector<tile::AllocOp, Lifetime> lifetimesIn(tile::LaunchOp launch, tile::Scope scope);
/// The last wait for an mbarrier by the author's threads, or null. Work that tcgen05 started is taken to end there.
tile::AwaitOp lastAwaitOf(tile::LaunchOp launch);

/// How many 32-bit registers a fragment or local buffer takes in a thread; an even share if it has no layout yet.
int64_t registersOf(tile::AllocOp alloc);
/// The most registers that fragments and local buffers take at once. An estimate: it ignores scalars and addresses.
int64_t peakBufferRegisters(tile::LaunchOp launch);

/// The author's fragments and local buffers whose values a thread keeps as it comes to a statement.
struct LiveBuffers {
  mlir::Operation *op = nullptr;
  llvm::SmallVector<tile::AllocOp> buffers;
  int64_t registers = 0;
};

/// For each range of threads that has statements of its own, where they keep the most. What is first written or last
/// read within a statement is not counted twice, so this is less than `peakBufferRegisters`.
llvm::SmallVector<LiveBuffers> peakLiveBuffers(tile::LaunchOp launch);

} // namespace tw::facts
