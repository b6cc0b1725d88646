// Translates the scalars and control flow that both dialects share. A subclass adds its dialect's operations.
//
// Invariant: a register is reused once the region that defines it has ended. Those of constants never are.
#pragma once

#include "analysis/sim/Routine.h"
#include "ir/Tile.h"

#include <map>

namespace tw::sim {

class Translator {
public:
  virtual ~Translator() = default;

protected:
  /// Gives registers to the scalar and pointer arguments of the function or kernel.
  void declareArguments(mlir::Block &body);
  void translate(mlir::Operation &op);
  void translate(mlir::Block &block);
  /// Ends the host arithmetic, and translates what each block runs.
  Routine finish(mlir::Operation *launch);
  /// Returns whether it knows the op.
  virtual bool translateDialectOp(mlir::Operation *op) = 0;

  Register use(mlir::Value value) const { return registers_.at(value); }
  llvm::SmallVector<Register, 4> use(mlir::ValueRange values) const;
  Register define(mlir::Value value) { return registers_[value] = allocate(); }
  void alias(mlir::Value value, Register target) { registers_[value] = target; }
  Register constant(Bits bits);
  /// One that no value has. It lasts until the op that is being translated ends.
  Register allocate();

  uint32_t here() const { return routine_.instructions.size(); }
  /// Gives the instruction's position.
  uint32_t emit(mlir::Operation *op, Instruction instruction);
  /// Makes the branch at `position` go to the next instruction to be emitted.
  template <typename Branch>
  void land(uint32_t position) {
    std::get<Branch>(routine_.instructions[position]).target = here();
  }

  /// What is emitted until `leaveLoop` is in this loop.
  void enterLoop(mlir::Operation *op, mlir::ValueRange counters, Loop loop = {});
  int loopCount() const { return static_cast<int>(routine_.loops.size()); }
  void leaveLoop() { loop_ = routine_.loops[loop_].parent; }
  /// Called once an op has been translated.
  virtual void follow(mlir::Operation *) {}

  static Combiner convertCombiner(tile::Combiner combiner);
  /// Whether an atomic acquires, and whether it releases.
  static std::pair<bool, bool> convertOrder(tile::Order order, tile::Combiner combiner);

  /// Whether branches are the author's, and so must not depend on unwritten memory.
  bool checksSteering_ = false;

private:
  bool translateArithmetic(mlir::Operation *op);
  bool translateCommon(mlir::Operation *op);
  void translateIf(mlir::scf::IfOp op);
  void translateFor(mlir::scf::ForOp op);
  void translateWhile(mlir::scf::WhileOp op);
  llvm::SmallVector<Register, 4> defineAll(mlir::ValueRange values);
  /// All sources are read before any target is written.
  void moveAll(mlir::Operation *op, llvm::ArrayRef<Register> targets, mlir::ValueRange sources);

  Routine routine_;
  int loop_ = -1;
  llvm::DenseMap<mlir::Value, Register> registers_;
  std::map<Bits, Register> constants_;
  std::vector<Register> live_;
  std::vector<Register> free_;
};

} // namespace tw::sim
