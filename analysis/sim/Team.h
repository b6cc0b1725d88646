// Threads that take each instruction together: a warp in thread IR, and all the threads of a block in tile IR.
//
// A team is a coroutine whose whole state is its position, its registers and its stack of lane sets. It does the
// arithmetic and control flow itself, and hands every other instruction to its machine.
// Invariant: whenever an instruction runs, some lane is active, and `lanes()` is in rising order.
#pragma once

#include "analysis/sim/Memory.h"
#include "analysis/sim/Routine.h"

#include "llvm/ADT/ArrayRef.h"

namespace tw::sim {

class Machine;

class Team {
public:
  /// `values` has an entry for each argument of the function or kernel.
  Team(const Routine &routine, int firstThread, int width, llvm::ArrayRef<int64_t> values);

  /// Goes to the start of a block's code. A new team is at the start of the host arithmetic.
  void enterBlock(const std::array<int64_t, 3> &block, int64_t blockCount);
  /// Runs until the team waits, stops, faults or has had its turn. Returns whether it got anywhere.
  bool resume(Machine &machine);

  int firstThread() const { return firstThread_; }
  int width() const { return width_; }
  llvm::ArrayRef<uint16_t> lanes() const { return lanes_; }
  bool isConverged() const { return static_cast<int>(lanes_.size()) == width_; }
  uint32_t position() const { return position_; }
  const Instruction &instruction() const { return routine_.instructions[position_]; }
  bool hasStopped() const { return std::holds_alternative<Stop>(instruction()); }

  Scalar get(Register source, int lane) const { return {bits_[at(source, lane)], poison_[at(source, lane)]}; }
  int64_t integer(Register source, int lane) const { return static_cast<int64_t>(bits_[at(source, lane)]); }
  /// Whether every active lane has the same value.
  bool agreesOn(Register source) const;

  void set(Register target, int lane, Scalar value) {
    bits_[at(target, lane)] = value.bits;
    poison_[at(target, lane)] = value.poison;
    isUniform_[target] = 0;
  }

private:
  struct Frame {
    llvm::SmallVector<uint16_t, 32> lanes;
    uint64_t dealt = 0; ///< Iterations of a parallel loop.
  };

  size_t at(Register target, int lane) const { return static_cast<size_t>(target) * width_ + lane; }
  void broadcast(Register target, Scalar value);
  /// Activates those of `candidates` where `condition` is `wanted`, and goes to `target` if there are none.
  void filter(llvm::ArrayRef<uint16_t> candidates, Register condition, bool wanted, uint32_t target);

  // Each starts with the position already on the next instruction.
  void step(const Compute &compute);
  void step(const Select &select);
  void step(const Move &move);
  void step(const Fork &fork);
  void step(const Join &join);
  void step(const Keep &keep);
  void step(const Otherwise &otherwise);
  void step(const Deal &deal);

  const Routine &routine_;
  int firstThread_;
  int width_;
  uint32_t position_ = 0;
  llvm::SmallVector<uint16_t, 32> lanes_;
  std::vector<Frame> frames_;
  std::vector<Bits> bits_;
  std::vector<Poison> poison_;
  /// Set only where every lane, active or not, has the same value, so that it can be computed once.
  std::vector<uint8_t> isUniform_;
};

} // namespace tw::sim
