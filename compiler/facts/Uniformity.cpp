#include "facts/Uniformity.h"

#include "facts/Accesses.h"

using namespace mlir;

namespace tw::facts {

Uniformity::Uniformity(tile::LaunchOp launch) {
  // Values flow forward, so a second round is needed only when a variable turns out to diverge.
  for (bool changed = true; changed;) {
    changed = false;
    launch.walk<WalkOrder::PreOrder>([&](Operation *op) { changed |= propagate(op); });
  }
}

bool Uniformity::diverges(Operation *control) const {
  if (auto loop = dyn_cast<scf::WhileOp>(control))
    return !isUniform(loop.getConditionOp().getCondition());
  if (isa<scf::IfOp, scf::ForOp>(control))
    return !llvm::all_of(control->getOperands(), [&](Value operand) { return isUniform(operand); });
  return isa<tile::ParallelOp>(control);
}

Operation *Uniformity::divergentAncestor(Operation *op) const {
  Operation *outermost = nullptr;
  for (Operation *parent = op->getParentOp(); !isa<tile::LaunchOp, tile::FuncOp>(parent);
       parent = parent->getParentOp())
    if (diverges(parent))
      outermost = parent;
  return outermost;
}

/// Returns whether something that earlier ops may read has changed.
bool Uniformity::propagate(Operation *op) {
  bool differs = isa<tile::ThreadIdOp, tile::AtomicOp, tile::ParallelOp>(op) ||
                 !llvm::all_of(op->getOperands(), [&](Value operand) { return isUniform(operand); });
  if (isa<scf::YieldOp, scf::ConditionOp>(op) && differs) {
    bool changed = false;
    for (Value result : op->getParentOp()->getResults())
      changed |= divergent_.insert(result).second;
    return changed;
  }
  if (differs) {
    divergent_.insert_range(op->getResults());
    for (Region &region : op->getRegions())
      if (!region.empty())
        divergent_.insert_range(region.getArguments());
  }
  if (op->getNumRegions() != 0)
    return false;
  bool changed = false;
  for (const Access &access : accessesOf(op)) {
    // A fragment that a parallel loop writes is one tile for the block; written by scalar code, each thread has its
    // own.
    bool isPrivate =
        access.scope == tile::Scope::Local ||
        (access.scope == tile::Scope::Fragment && isa<tile::StoreOp>(op) && !op->getParentOfType<tile::ParallelOp>());
    if (access.writes && isPrivate && (differs || divergentAncestor(op)))
      changed |= divergent_.insert(access.root).second;
  }
  return changed;
}

} // namespace tw::facts
