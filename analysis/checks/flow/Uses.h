// The accesses of one launch in program order, and what their places and conditions are computed from.
//
// Invariant: a set of `Inputs` may hold too much, never too little. `isSame` is true only of values that are equal.
#pragma once

#include "facts/Accesses.h"

#include "llvm/ADT/MapVector.h"

namespace tw::checks {

/// Bit n stands for the n-th of an op's `Executions::variables()`, and the highest for what is unknown.
using Inputs = uint64_t;
constexpr unsigned threadVariable = 3;
constexpr Inputs blockInputs = 7;
constexpr Inputs threadInput = 8;
constexpr Inputs sizeInput = Inputs{1} << 61;
/// Memory that a block's threads see alike, and scalar arguments.
constexpr Inputs dataInput = Inputs{1} << 62;
/// Variables, local buffers, exchanges between lanes and calls.
constexpr Inputs privateInput = Inputs{1} << 63;
constexpr Inputs variableInputs = sizeInput - 1;
constexpr Inputs loopInputs = variableInputs & ~(blockInputs | threadInput);
constexpr Inputs inputOf(size_t variable) { return Inputs{1} << variable; }

struct Use : facts::Access {
  mlir::Value buffer;
  mlir::ValueRange offsets;
  llvm::ArrayRef<int64_t> extents; ///< Empty for an element.
  Inputs placeInputs = 0;
  Inputs controlInputs = 0; ///< Of the loops and branches around it.
  /// It may go on from the element that it is given.
  bool isOpenEnded = false;
  /// What it writes is computed from what was there.
  bool isUpdate = false;
  /// For an update by a store: the read of the old value.
  const Use *old = nullptr;

  int64_t extent(size_t axis) const { return extents.empty() ? 1 : extents[axis]; }
  llvm::ArrayRef<int64_t> shape() const { return tile::bufferTypeOf(buffer).getShape(); }
  mlir::Location location() const { return op()->getLoc(); }
  bool isIn(mlir::Operation *outer) const { return outer->isAncestor(op()); }
  bool isIn(mlir::Block *block) const { return block->findAncestorOpInBlock(*op()); }
};

/// A load that a value is computed from.
struct Source {
  tile::LoadOp load;
  /// The conditions under which the value depends on it.
  llvm::SmallVector<std::pair<mlir::Value, bool>, 2> guards;
  bool isLossy = false; ///< Some of its bits may be dropped on the way.
  bool crossesLanes = false;
};

llvm::SmallVector<Source> sourcesOf(mlir::Value value);
/// The operands through which a value, or what is computed from it, reaches an op with an effect.
llvm::SmallVector<mlir::OpOperand *> sinksOf(mlir::Value value);
/// What a store, an atomic, a fill or a reducer's update writes; else null.
mlir::Value writtenValueOf(mlir::Operation *op);
/// The condition under which a gemm clears its accumulator; null for any other op.
mlir::Value clearOf(mlir::Operation *op);
/// Whether it is tensor memory with overlays, whose elements are not those of a row-major view.
bool isOverlaid(const Use &use);
/// Whether what it writes is computed from constants alone.
bool writesConstant(const Use &use);
/// How an update joins new data to the old value, if it is a sum, a maximum or a minimum.
std::optional<tile::Combiner> accumulationOf(const Use &update);

/// Uses compare by address as they come in the program. An op's reads come before its writes.
class Uses {
public:
  using List = llvm::SmallVector<const Use *, 6>;

  explicit Uses(tile::LaunchOp launch);
  Uses(const Uses &) = delete;
  Uses &operator=(const Uses &) = delete;

  tile::LaunchOp launch() const { return launch_; }
  /// Empty if the loops are nested too deeply for `Inputs`.
  llvm::ArrayRef<Use> all() const { return uses_; }
  const llvm::MapVector<mlir::Value, List> &byRoot() const { return byRoot_; }
  const List &of(mlir::Value root) const { return byRoot_.find(root)->second; }
  llvm::ArrayRef<Use> inside(mlir::Operation *op) const;

  Inputs inputsOf(mlir::Value value) const { return inputs_.lookup(value); }
  /// Of a branch's condition or a loop's bounds.
  Inputs inputsOf(mlir::Operation *control) const;
  /// How many variables there are at the start of a block.
  unsigned depthOf(mlir::Block *block) const { return depths_.lookup(block); }
  /// Those of the variables that a loop adds.
  Inputs variablesOf(mlir::Operation *loop) const;

  bool isSame(mlir::Value left, mlir::Value right) const;
  bool isSamePlace(const Use &left, const Use &right) const;

private:
  void visit(mlir::Block &block, unsigned depth, Inputs control);
  void add(mlir::Operation *op, Inputs control);
  Inputs ownInputsOf(mlir::Operation *op) const;
  void findOldValue(Use &store) const;
  bool isSame(mlir::Value left, mlir::Value right, int &steps) const;

  tile::LaunchOp launch_;
  llvm::DenseSet<mlir::Value> written_;
  std::vector<Use> uses_;
  llvm::MapVector<mlir::Value, List> byRoot_;
  llvm::DenseMap<mlir::Operation *, std::pair<unsigned, unsigned>> spans_;
  llvm::DenseMap<mlir::Value, Inputs> inputs_;
  llvm::DenseMap<mlir::Block *, unsigned> depths_;
  bool isTooDeep_ = false;
};

} // namespace tw::checks
