// The thread dialect's operations as plain data. compiler/ir/Thread*.td says what each means.
#pragma once

#include "analysis/sim/BlackwellOps.h"
#include "analysis/sim/CommonOps.h"
#include "analysis/sim/Elements.h"
#include "analysis/sim/MatrixOps.h"

#include "llvm/ADT/SmallVector.h"

#include <string>
#include <variant>

namespace tw::sim::threads {

// In the order of `tile::Queue`.
enum class Queue : uint8_t { Copies, Stores, Gemms };

struct Array {
  std::string name;
  DType dtype;
  int64_t size;
  bool feedsWgmma;
  bool isOfProbes;
};

struct Address {
  std::optional<Register> pointer; ///< Without one, the address is in shared memory.
  Register offset;
};

struct Declare {
  int array;
};

struct Get {
  Register result;
  Slot slot;
};

struct Set {
  Register value;
  Slot slot;
};

struct Load {
  Register result;
  DType dtype;
  Address address;
};

struct Store {
  Register value;
  DType dtype;
  Address address;
};

struct MoveVector {
  bool isStore;
  Slot slot;
  Address address;
  unsigned count;
};

struct AddVector {
  Slot slot;
  Address address;
  unsigned count;
};

struct Atomic {
  Register result;
  Combiner combiner;
  Register value;
  DType dtype;
  Address address;
  bool acquires;
  bool releases;
};

struct StorePeer {
  Register value;
  DType dtype;
  Register offset;
  Register rank;
};

struct CpAsync {
  Register sharedOffset;
  Address source;
  Register valid;
  unsigned bytes;
};

/// `cp.async.bulk`, of a tensor map's box or of a run of bytes.
struct Tma {
  struct Box {
    unsigned map; ///< An argument of the kernel.
    llvm::SmallVector<Register, 4> coordinates;
  };

  struct Run {
    Address start;
    int64_t bytes;
  };

  std::variant<Box, Run> global;
  Register sharedOffset;
  std::optional<Register> barrierOffset; ///< A load has one.
  uint32_t multicast = 0;
  Combiner combiner = Combiner::Replace;
  bool signalsLeader = false; ///< Its mbarrier is in the even block of the receiver's pair.
};

struct Commit {
  Queue queue;
};

struct Wait {
  Queue queue;
  unsigned pending;
};

struct FenceProxy {};

struct MbarrierInit {
  Register offset;
  unsigned arrivals;
};

struct MbarrierSignal {
  common::Signal kind;
  Register offset;
  Register bytes;
  Register rank;
};

struct MbarrierWait {
  Register offset;
  Register parity;
};

struct SetMaxRegisters {
  unsigned count;
  bool increase;
};

// These two are the probe dialect's. The clock is `Machine::teamSteps`.
struct ReadClock {
  Register result;
};

struct Record {
  Register condition;
  Address address;
  llvm::SmallVector<Register, 4> words;
};

using Op = std::variant<Declare, Get, Set, Load, Store, MoveVector, AddVector, Atomic, StorePeer, CpAsync, Tma, Commit,
                        Wait, FenceProxy, MbarrierInit, MbarrierSignal, MbarrierWait, SetMaxRegisters, MatrixOp,
                        BlackwellOp, ReadClock, Record>;

/// The shared-space address of offset 0. Not zero, so that a descriptor that leaves it out is caught.
constexpr int64_t sharedBase = 1024;

/// What the operations of one kernel refer to.
struct Declarations {
  int threads = 0;
  int minBlocks = 1;
  int64_t sharedBytes = 0;
  std::vector<Array> arrays;
  bool acquires = false; ///< Whether an atomic does.
  std::vector<PlacedBuffer> buffers;
};

} // namespace tw::sim::threads
