// The steps of one block of tile IR, and the orders among them that a schedule must keep.
//
// Invariant: two steps that touch one buffer, one of them writing it, stay in the program's order, within a trip and
// from one trip to the next. A step whose effects are not all understood stays in order with every other.
#pragma once

#include "ir/Tile.h"

#include <bitset>

namespace tw::passes::schedule {

constexpr size_t maxSteps = 128;
using StepSet = std::bitset<maxSteps>;

struct Step {
  enum class Kind : uint8_t {
    Work,
    Gemm,    ///< A wgmma, which may be left in flight.
    Acquire, ///< Waits for a ring's next slot.
    Release,
    Opaque,
  };

  Kind kind = Kind::Work;
  /// Pure ops belong to no step: they go wherever their results are needed.
  llvm::SmallVector<mlir::Operation *, 2> ops;
  int64_t batch = -1;
  /// Of the ring, for an `Acquire`.
  int64_t slots = 0;
  /// The steps that it follows in its own trip, and those of the trip before.
  StepSet after, afterLastTrip;
  /// The gemms that may not be in flight when it starts.
  StepSet ends;
  /// The results of other steps that it reads.
  llvm::SmallVector<mlir::Value, 2> inputs;
};

/// An order for a block's steps. The late ones do the work of the trip before.
struct Schedule {
  llvm::SmallVector<unsigned, 32> order;
  StepSet late;
};

class Graph {
public:
  /// Nothing if there are more than `maxSteps`.
  static std::optional<Graph> of(mlir::Block &block);

  mlir::Block &block() const { return *block_; }
  size_t size() const { return steps_.size(); }
  const Step &operator[](size_t index) const { return steps_[index]; }
  auto indices() const { return llvm::seq<unsigned>(steps_.size()); }

  /// Why no step may run a trip late; empty if some may.
  llvm::StringRef obstacleToStages() const;
  /// `steps`, and all that follow them in a trip.
  StepSet withFollowers(StepSet steps) const;
  /// `late`, and the waits for the slots that only those steps use.
  StepSet withLateSlots(StepSet late) const;
  /// What comes before a step in a trip of the scheduled loop.
  StepSet predecessorsOf(unsigned step, const StepSet &late) const;
  /// The gemms that must be over when it starts there. No gemm is in flight from one trip to the next.
  StepSet gemmsEndedBy(unsigned step, const StepSet &late) const;

  void record(const Schedule &schedule) const;
  /// What `record` wrote, if anything.
  std::optional<Schedule> recorded() const;

private:
  explicit Graph(mlir::Block &block) : block_(&block) {}
  void order(unsigned earlier, unsigned later);
  void linkValues();
  void linkAccesses();
  void linkRings();

  mlir::Block *block_;
  std::vector<Step> steps_;
};

/// All but the terminator, which a role lacks.
llvm::iterator_range<mlir::Block::iterator> workOf(mlir::Block &block);

/// The values that an op, or anything inside it, takes from outside it.
llvm::SmallVector<mlir::Value> inputsOf(mlir::Operation *op);

} // namespace tw::passes::schedule
