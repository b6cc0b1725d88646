#include "facts/Liveness.h"

#include "facts/Accesses.h"

using namespace mlir;

namespace tw::facts {
namespace {

/// The positions at which each op starts and ends.
class Timeline {
public:
  explicit Timeline(tile::LaunchOp launch) {
    int position = 0;
    launch->walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions())
        spans_[op].first = ++position;
      if (stage.isAfterAllRegions())
        spans_[op].last = position;
    });
  }

  /// The span of the outermost loop around `op` that `counts`, else of `op` itself.
  Interval spanAround(Operation *op, function_ref<bool(Operation *)> counts) const {
    Operation *outermost = op;
    for (Operation *parent = op->getParentOp(); !isa<tile::LaunchOp>(parent); parent = parent->getParentOp())
      if (isa<scf::ForOp, scf::WhileOp, tile::ParallelOp>(parent) && counts(parent))
        outermost = parent;
    return spans_.lookup(outermost);
  }

private:
  DenseMap<Operation *, Interval> spans_;
};

void extend(llvm::MapVector<tile::AllocOp, Interval> &lifetimes, tile::AllocOp alloc, Interval span) {
  Interval &lifetime = lifetimes.try_emplace(alloc, span).first->second;
  lifetime = {std::min(lifetime.first, span.first), std::max(lifetime.last, span.last)};
}

} // namespace

llvm::MapVector<tile::AllocOp, Interval> sharedLifetimes(tile::LaunchOp launch) {
  Timeline timeline(launch);
  llvm::MapVector<tile::AllocOp, Interval> lifetimes;
  for (const Access &access : accessesOf(launch))
    if (access.scope == tile::Scope::Shared)
      extend(lifetimes, allocOf(access.root),
             isa<tile::TmaLoadOp>(access.op()) ? Interval{0, 0}
                                               : timeline.spanAround(access.op(), [](Operation *) { return true; }));
  return lifetimes;
}

int64_t registersOf(tile::AllocOp alloc) {
  tile::BufferType type = alloc.getType();
  int64_t slots = llvm::product_of(type.getShape(), int64_t{1});
  if (alloc.getLayoutAttr())
    slots = alloc.getLayoutAttr().getValue().slots();
  else if (type.getScope() == tile::Scope::Fragment)
    slots = llvm::divideCeilSigned(slots, int64_t{alloc->getParentOfType<tile::LaunchOp>().getThreads()});
  return llvm::divideCeilSigned(slots * bytesOf(type.getDType()), 4);
}

int64_t peakBufferRegisters(tile::LaunchOp launch) {
  Timeline timeline(launch);
  llvm::MapVector<tile::AllocOp, Interval> lifetimes;
  DenseMap<Value, Operation *> firstAccess;
  for (const Access &access : accessesOf(launch)) {
    if (access.scope != tile::Scope::Fragment && access.scope != tile::Scope::Local)
      continue;
    // A buffer is carried round a loop if it was touched before the loop began.
    Operation *first = firstAccess.try_emplace(access.root, access.op()).first->second;
    extend(lifetimes, allocOf(access.root),
           timeline.spanAround(access.op(), [&](Operation *loop) { return !loop->isAncestor(first); }));
  }
  SmallVector<std::pair<int, int64_t>> changes;
  for (auto [alloc, lifetime] : lifetimes) {
    changes.emplace_back(lifetime.first, registersOf(alloc));
    changes.emplace_back(lifetime.last + 1, -registersOf(alloc));
  }
  llvm::sort(changes);
  int64_t live = 0;
  int64_t peak = 0;
  for (auto [position, change] : changes) {
    live += change;
    peak = std::max(peak, live);
  }
  return peak;
}

} // namespace tw::facts
