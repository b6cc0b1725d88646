// Finds accesses to a block's shared memory that conflict, and that nothing orders.
//
// Invariant: what it finds does not depend on the order in which warps ran. Threads that store the same value to one
// place do not conflict, and a reader needs to come after only one of them.
#pragma once

#include "analysis/sim/Ordering.h"

#include "llvm/ADT/SmallVector.h"

namespace tw::sim {

class RaceDetector {
public:
  /// No access crosses a boundary of this size.
  static constexpr int chunkBytes = 16;

  enum class Kind : uint8_t { Read, Write, Atomic };

  struct Access {
    Kind kind;
    int thread; ///< Who does or starts it.
    Stamp stamp;
    uint32_t site;
    int64_t offset;
    int bytes;
    bool changesNothing = false; ///< A write of the bytes that are already there.
  };

  /// The earlier access of a race.
  struct Conflict {
    Kind kind;
    Agent agent;
    uint32_t site;
    bool lacksOnlyFence = false;
    int64_t offset = 0; ///< The first byte that both touch.
    Tick tick = 0;
  };

  explicit RaceDetector(const Ordering &ordering) : ordering_(ordering) {}

  void reset(int64_t sharedBytes);
  /// Checks an access against the earlier ones, and remembers it.
  std::optional<Conflict> add(const Access &access);

private:
  using ByteMask = uint16_t;

  /// Accesses by some of 32 consecutive agents, at one tick, to the same bytes of a chunk.
  struct Record {
    Agent firstAgent;
    LaneMask lanes;
    Tick tick;
    uint32_t site;
    ByteMask bytes;
  };
  using Records = llvm::SmallVector<Record, 0>;

  /// The latest writes to each byte, and the other accesses since.
  struct Chunk {
    Records writes;
    Records reads;
    Records atomics;
  };

  static void append(Records &records, const Access &access, ByteMask bytes);
  static void dropSuperseded(Records &records);
  std::optional<Conflict> checkOne(Stamp stamp, uint32_t site, Kind kind, const Access &access) const;
  /// Every record that touches `bytes` must come before the access.
  std::optional<Conflict> checkAll(const Records &records, Kind kind, const Access &access, ByteMask bytes) const;
  /// For each of `bytes` that was written, one of its writes must come before the access.
  std::optional<Conflict> checkVisible(const Records &writes, const Access &access, ByteMask bytes) const;
  std::optional<Conflict> addWrite(Chunk &chunk, const Access &access, ByteMask bytes);

  const Ordering &ordering_;
  std::vector<Chunk> chunks_;
};

} // namespace tw::sim
