// The tile dialect's operations as plain data. compiler/ir/Tile*.td says what each means.
#pragma once

#include "analysis/sim/BlackwellOps.h"
#include "analysis/sim/CommonOps.h"
#include "analysis/sim/MatrixOps.h"

#include "llvm/ADT/SmallVector.h"

#include <string>
#include <variant>

namespace tw::sim::tiles {

/// A shared, fragment or local buffer's storage.
struct Allocation {
  std::string name;
  int64_t bytes;
  bool isPrivate;                ///< Each thread has a copy.
  std::vector<int32_t> arrivals; ///< For each of its mbarriers, if it holds those.
  std::vector<Crew> owners;      ///< Roles that each have a copy.

  int64_t copies(int threads) const { return isPrivate ? threads : std::max<int64_t>(std::ssize(owners), 1); }
};

struct Buffer {
  std::string name;
  DType dtype;
  bool isGlobal;
  int storage; ///< The register of its pointer if the buffer is global, else an allocation.
  llvm::SmallVector<Register, 4> sizes;
  llvm::SmallVector<Register, 4> strideElements;
  std::optional<Register> slot;
  std::optional<LanePlace> lanes; ///< If it is in tensor memory.
};

struct Load {
  Register result;
  Element element;
};

struct Store {
  Register value;
  Element element;
};

struct Atomic {
  Register result;
  Combiner combiner;
  Register value;
  Element element;
  bool acquires;
  bool releases;
};

struct Copy {
  Box source;
  Box dest;
};

/// Waits until none of the threads that carry out the next operation together is elsewhere.
struct Gather {
  Crew crew;
};

struct Accumulate {
  Combiner combiner;
  Register value;
  Element element;
  bool isOnce; ///< For all the active threads.
};

struct AddressOf {
  Register result;
  Element element;
};

struct Signal {
  Mbarrier barrier;
  bool arrives;
  Register bytes;
  Register rank;
  bool isOncePerWarp = false;
};

struct Await {
  Mbarrier barrier;
  Register parity;
};

struct TmaLoad {
  Copy copy;
  Crew crew;
  Mbarrier barrier;
  bool announces;
  uint32_t multicast;
  bool signalsLeader;
};

struct TmaStore {
  Copy copy;
  Combiner combiner;
};

struct CpAsync {
  Copy copy;
  Register valid;
};

struct PeerCopy {
  Copy copy;
  Register rank;
  std::optional<Mbarrier> barrier;
};

struct Fill {
  Register value;
  Box dest;
};

struct Reduce {
  Combiner combiner;
  Box source;
  Box dest;
  unsigned axis;
  bool clear;
};

struct Scan {
  Combiner combiner;
  Box target;
  unsigned axis;
  bool reverse;
};

/// Comes before each run of a parallel loop.
struct BeginParallel {
  int loop;
};

/// Takes a snapshot for one of the caller's watches.
struct Look {
  int watch;
  int buffer;
};

using Op = std::variant<Load, Store, Atomic, Accumulate, AddressOf, Gather, Signal, Await, TmaLoad, TmaStore, CpAsync,
                        PeerCopy, Copy, Fill, MatrixOp, BlackwellOp, Reduce, Scan, BeginParallel, Look>;

/// What the operations of one launch refer to.
struct Declarations {
  int threads = 0;
  std::array<Register, 3> grid{};
  std::array<int, 3> cluster = {1, 1, 1};
  std::vector<Allocation> allocations;
  std::vector<Buffer> buffers;
  bool acquires = false;  ///< Whether an atomic does.
  bool maySignal = false; ///< Whether a block could learn how far another has got.
};

} // namespace tw::sim::tiles
