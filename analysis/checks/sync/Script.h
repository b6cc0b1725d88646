// A launch cut down to what decides how its threads wait for one another: the ops that synchronise, the control flow
// and variables around them, and the accesses that they may order. Threads that go through it alike form a group.
//
// Invariant: a loop or branch that holds no such op and sets no such variable is one statement, whose accesses are all
// made at once.
#pragma once

#include "analysis/checks/sync/Variance.h"
#include "facts/Accesses.h"
#include "facts/Formula.h"
#include "facts/Indices.h"
#include "ir/Roles.h"

#include <bitset>

namespace tw::checks::sync {

using Slot = facts::Formula::Slot;
using Threads = std::bitset<maxThreadsPerBlock>;

/// The asynchronous work that an access belongs to. The first three are `tile::Queue`. Products are tcgen05's gemms
/// and copies, which any later commit of their thread ends.
enum class Flight : uint8_t { Copies, Stores, Gemms, Load, Products, None };

/// An access to shared or tensor memory, or to the registers of an asynchronous gemm.
struct Touch {
  struct Axis {
    std::optional<Slot> start; ///< Only if a group's threads agree on it.
    facts::Range starts;
    int64_t extent;
  };

  facts::Access access;
  mlir::Operation *statement;
  mlir::Value view; ///< The buffer that the axes are of.
  ir::ThreadRange threads;
  Flight flight = Flight::None;
  int root = 0; ///< Numbers the allocations.
  bool isScalar = false;
  /// It lies in a role that waits for others or signals to them.
  bool isInHandshake = false;
  /// The loop around it in which the compiler can place no barrier, or null.
  mlir::Operation *strandedIn = nullptr;
  llvm::SmallVector<Axis, 3> axes;
  /// Conditions inside the statement, with the value that lets the access be made.
  llvm::SmallVector<std::pair<Slot, bool>, 1> guards;
  std::optional<Slot> clears; ///< For an accumulator in tensor memory.
  bool reachesPair = false;   ///< It is made in both blocks, by the first.

  bool isToMemory() const { return access.scope == tile::Scope::Shared || access.scope == tile::Scope::Tmem; }
};

struct Step {
  enum class Kind : uint8_t {
    Compute, ///< The slots from `index` up to `count`.
    Role,
    If,
    For,     ///< Its slots are the variable, the start, the stop and the step.
    While,   ///< `other` computes the condition.
    Load,    ///< The first slot gets one of `count` cells from `index` on, which the second slot picks.
    Store,   ///< The reverse. With no second slot all the cells are set, and with no slot they are forgotten.
    Data,    ///< The first slot gets a guess at an input's element, whose last index is the second.
    Touches, ///< `count` of them, from `index` on.
    Sync,    ///< Its slots are the op's integer operands, and `index` is its first mbarrier, of `count`.
  };

  Kind kind;
  mlir::Operation *op = nullptr;
  int index = 0;
  int count = 0;
  bool synchronizes = false; ///< It is, or holds, a `Sync`.
  llvm::SmallVector<Slot, 4> slots;
  std::vector<Step> body, other;
};

struct Mbarrier {
  tile::AllocOp alloc;
  int index;
  int64_t expected;
};

struct Group {
  Threads threads;
  int first;
  int size;
};

struct Script {
  tile::LaunchOp launch;
  bool barriersAreOff = false;
  bool hasWarpBarriers = false;
  bool readsBlockIndex = false;
  /// Control flow depends on run-time sizes or on inputs, so a run has to guess them.
  bool guesses = false;
  facts::Formula formula = facts::Formula();
  std::vector<Step> steps;
  int cellCount = 0;
  int rootCount = 0;
  std::vector<Touch> touches;
  std::vector<Mbarrier> mbarriers;
  std::vector<Group> groups;
  llvm::SmallVector<Slot> sizes;
  llvm::SmallVector<Slot, 3> grid;
  /// The inputs of the formula that a run sets and an index may read.
  llvm::SmallVector<Slot> state;
};

/// Whether the launch has anything that only a run can check.
bool needsScript(tile::LaunchOp launch);

/// Nothing if the launch synchronises in a way that cannot be followed.
std::optional<Script> writeScript(tile::LaunchOp launch, const Variance &variance, const Gpu &gpu,
                                  facts::Indices &indices);

} // namespace tw::checks::sync
