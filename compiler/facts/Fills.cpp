#include "facts/Fills.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::facts {
namespace {

bool isFill(const Access &access) {
  auto copy = dyn_cast<tile::CopyOp>(access.op());
  return copy && !copy.getAsync() && access.writes && tile::regionOf(copy.getDest()).isWhole() &&
         tile::regionOf(copy.getSource()).getBufferType().getScope() == tile::Scope::Global;
}

/// Adds what decides whether and how often an op runs. Returns whether all threads of the block run it for themselves.
bool appendControl(Operation *op, SmallVectorImpl<Value> &values) {
  bool isPlain = true;
  for (Operation *parent = op->getParentOp(); !isa<tile::LaunchOp>(parent); parent = parent->getParentOp()) {
    llvm::append_range(values, parent->getOperands());
    if (auto loop = dyn_cast<scf::WhileOp>(parent))
      values.push_back(loop.getConditionOp().getCondition());
    isPlain &= isa<scf::SCFDialect>(parent->getDialect()) && parent->getNumResults() == 0;
  }
  return isPlain;
}

} // namespace

Fills::Fills(tile::LaunchOp launch) : launch_(launch), written_(writtenRoots(launch)) {
  llvm::MapVector<Value, SmallVector<Access>> byBuffer;
  DenseMap<Operation *, size_t> order;
  for (const Access &access : accessesOf(launch)) {
    order.try_emplace(access.op(), order.size());
    if (access.scope == tile::Scope::Shared)
      byBuffer[access.root].push_back(access);
  }
  for (auto &[root, accesses] : byBuffer)
    if (!hasViews(allocOf(root)))
      addFillsOf(accesses);
  llvm::sort(fills_, [&](const Fill &left, const Fill &right) { return order[left.copy] < order[right.copy]; });
}

void Fills::addFillsOf(ArrayRef<Access> accesses) {
  SmallVector<Fill> fills;
  for (const Access &access : accesses) {
    if (isFill(access)) {
      // A fill inside the last use of the one before would overwrite what that use reads on its next trip.
      if (!fills.empty() && (!fills.back().lastUse || fills.back().lastUse->isAncestor(access.op())))
        return;
      fills.push_back({cast<tile::CopyOp>(access.op())});
      continue;
    }
    Operation *use = fills.empty() ? nullptr : fills.back().copy->getBlock()->findAncestorOpInBlock(*access.op());
    // These go on using the buffer after their own statement.
    if (!use || isStartedOnTensorCores(access.op()) ||
        isa<tile::TmaStoreOp, tile::CpAsyncOp, tile::AddressOp, tile::PeerCopyOp>(access.op()))
      return;
    Fill &fill = fills.back();
    fill.firstUse = fill.firstUse ? fill.firstUse : use;
    fill.lastUse = use;
    fill.uses.push_back(access);
  }
  if (fills.back().lastUse)
    llvm::append_range(fills_, fills);
}

SmallVector<Value> Fills::inputsOf(tile::CopyOp copy) {
  SmallVector<Value> inputs = {copy.getSource()};
  appendControl(copy, inputs);
  return inputs;
}

std::optional<SetVector<Operation *>> Fills::sliceOf(ValueRange values) const {
  SetVector<Operation *> slice;
  DenseSet<Operation *> variables;
  SmallVector<Value> pending(values);
  auto addAssignments = [&](tile::AllocOp variable) {
    return !variables.insert(variable).second || llvm::all_of(variable->getUsers(), [&](Operation *user) {
      if (!isa<tile::StoreOp>(user))
        return isa<tile::LoadOp>(user);
      slice.insert(user);
      llvm::append_range(pending, user->getOperands());
      return appendControl(user, pending);
    });
  };
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val().getDefiningOp();
    if (auto alloc = dyn_cast_if_present<tile::AllocOp>(op)) {
      if (alloc.getType().getScope() != tile::Scope::Local || !addAssignments(alloc))
        return std::nullopt;
      continue;
    }
    if (!op || !launch_->isProperAncestor(op) || !slice.insert(op))
      continue;
    WalkResult result = op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        if (!op->isAncestor(operand.getParentBlock()->getParentOp()))
          pending.push_back(operand);
      if (auto load = dyn_cast<tile::LoadOp>(inner))
        return WalkResult(success(load.getBuffer().getType().getScope() != tile::Scope::Global ||
                                  !written_.contains(rootOf(load.getBuffer()))));
      return WalkResult(success(isa<scf::IfOp>(inner) || (isMemoryEffectFree(inner) && !isa<tile::ThreadIdOp>(inner))));
    });
    if (result.wasInterrupted())
      return std::nullopt;
  }
  return slice;
}

std::string Fills::obstacleToRunningAhead(tile::CopyOp copy) const {
  StringRef buffer = nameOf(copy.getDest());
  if (written_.contains(rootOf(copy.getSource())))
    return llvm::formatv("the kernel also writes `{0}`", nameOf(copy.getSource()));
  if (!tile::regionOf(copy.getDest()).isWhole())
    return llvm::formatv("it fills only part of `{0}`", buffer);
  if (llvm::none_of(fills_, [&](const Fill &fill) { return fill.copy == copy; }))
    return llvm::formatv("`{0}` is also used outside the code that follows its copies", buffer);
  if (!sliceOf(inputsOf(copy)))
    return "its position depends on values that the block computes";
  return "";
}

} // namespace tw::facts
