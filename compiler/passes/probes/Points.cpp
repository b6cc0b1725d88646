#include "passes/probes/Points.h"

#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "ir/Location.h"
#include "passes/probes/Parts.h"

#include "llvm/Support/SaveAndRestore.h"

#include <set>

using namespace mlir;

namespace tw::probes {
namespace {

using Kind = Point::Kind;

bool isWait(Operation *op) {
  if (auto named = dyn_cast<thread::NamedBarrierOp>(op))
    return !named.getArrivesOnly();
  if (auto request = dyn_cast<thread::SetMaxRegistersOp>(op))
    return request.getIncrease();
  return isa<thread::MbarrierWaitOp, thread::BarrierOp, thread::BlockVoteOp, thread::WaitOp, thread::GridSyncOp,
             thread::ClusterWaitOp>(op);
}

/// Whether a loop can be ended only by another thread: it reads memory, and does nothing else that lasts.
bool isSpin(Operation *op) {
  auto works = [](Operation *inner) {
    return inner->getNumRegions() == 0 && !isMemoryEffectFree(inner) && !inner->hasTrait<OpTrait::IsTerminator>() &&
           !isa<thread::AtomicOp, thread::LoadOp, thread::GetOp, thread::SetOp, thread::ArrayOp>(inner);
  };
  return isa<scf::WhileOp>(op) && ir::holdsAny<thread::AtomicOp>(op) && !ir::holds(*op, works);
}

bool isAuthorsLoop(Operation *op) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && !ir::givenName(loop.getInductionVar()).empty();
}

/// Whether an op is, or is a part of, a statement on a whole tile.
bool isTileWork(Operation *op) {
  return (isa<scf::ForOp>(op) && !isAuthorsLoop(op)) ||
         isa<thread::TmaLoadOp, thread::TmaStoreOp, thread::BulkLoadOp, thread::BulkStoreOp>(op);
}

/// Whether the statements inside an op get points of their own.
bool isOpened(Operation *op) {
  if (op->getNumRegions() == 0)
    return false;
  if (ir::holds(*op, [&](Operation *inner) {
        return isWait(inner) || inner->hasAttr(thread::roleAttr) || (inner != op && isSpin(inner));
      }))
    return true;
  if (isa<scf::ForOp>(op) && (!isAuthorsLoop(op) || op->hasAttr(tile::unrollAttr)))
    return false;
  return ir::holds(*op, isTileWork);
}

class PointFinder {
public:
  PointFinder(thread::KernelOp kernel, const ir::Program &tileProgram, Detail detail, Kernel &described)
      : detail_(detail), described_(described) {
    tileProgram.module().walk([&](tile::SyncOp sync) { authoredBarriers_.insert(ir::originOf(sync.getLoc())); });
    visit(*kernel.getBody());
  }

  std::vector<Anchor> anchors;

private:
  /// Whether an op is worth a point: it takes time, or in a guard, could fault or block.
  bool counts(Operation *op) const {
    if (isa<scf::IfOp>(op))
      return ir::holds(*op, [&](Operation *inner) { return !isa<scf::IfOp>(inner) && counts(inner); });
    if (isa<scf::ForOp, scf::WhileOp>(op) || isWait(op))
      return true;
    if (auto set = dyn_cast<thread::SetOp>(op))
      return set.getArray().getType().getSize() > 1;
    if (isMemoryEffectFree(op) || op->hasTrait<OpTrait::IsTerminator>() ||
        isa<thread::ArrayOp, thread::GetOp, thread::PinOp, thread::ElectOp, thread::PrefetchMapOp, thread::CommitOp,
            thread::FenceProxyOp, thread::SetMaxRegistersOp, blackwell::FenceOp, blackwell::OutlineOp>(op))
      return false;
    return detail_ == Detail::Accesses ||
           !isa<thread::LoadOp, thread::SyncWarpOp, thread::MbarrierArriveOp, thread::MbarrierSignalOp>(op);
  }

  Kind kindOf(Operation *op) const {
    if (!isWait(op))
      return isSpin(op) ? Kind::Spin : Kind::Work;
    return TypeSwitch<Operation *, Kind>(op)
        .Case([](thread::MbarrierWaitOp) { return Kind::Mbarrier; })
        .Case([&](thread::BarrierOp) {
          return authoredBarriers_.contains(ir::originOf(op->getLoc())) ? Kind::SyncThreads : Kind::AddedBarrier;
        })
        .Case([](thread::NamedBarrierOp) { return Kind::NamedBarrier; })
        .Case([](thread::ClusterWaitOp) { return Kind::ClusterBarrier; })
        .Case([](thread::GridSyncOp) { return Kind::GridBarrier; })
        .Case([](thread::SetMaxRegistersOp) { return Kind::Registers; })
        .Case([](thread::WaitOp wait) {
          constexpr std::array byQueue = {Kind::Copies, Kind::Stores, Kind::Gemms};
          return byQueue[static_cast<size_t>(wait.getQueue())];
        })
        .Default(Kind::SyncThreads);
  }

  /// Setting up the mbarriers, and the barrier after that, belong to the launch.
  Origin originOf(Operation *op) const {
    Operation *first = op;
    while (isa<thread::BarrierOp, thread::ClusterArriveOp, thread::ClusterWaitOp>(first) && first->getPrevNode() &&
           (first == op || isa<thread::ClusterArriveOp>(first)))
      first = first->getPrevNode();
    return ir::holdsAny<thread::MbarrierInitOp>(first) ? described_.origin : ir::originOf(op->getLoc());
  }

  bool isInWait() const { return current_ && described_.points[*current_].kind != Kind::Work; }

  bool continuesWork(Operation *op) const {
    if (!current_ || isInWait())
      return false;
    const Point &point = described_.points[*current_];
    Origin origin = originOf(op);
    return point.role == role_ && origin.range.begin.line == point.origin.range.begin.line &&
           origin.range.file == point.origin.range.file && origin.calls == point.origin.calls;
  }

  void add(Kind kind, Operation *op, Block::iterator before) {
    if (anchors.size() == maxPoints)
      return;
    Point point{kind, originOf(op), role_.str()};
    point.isAtLaunch = point.origin == described_.origin;
    if (kind == Kind::Mbarrier)
      point.barriers = barriersAt(cast<thread::MbarrierWaitOp>(op).getOffset(), described_.barriers);
    Anchor &anchor = anchors.emplace_back(Anchor{op->getBlock(), before, op});
    for (scf::ForOp loop : ArrayRef(loops_).take_back(notedLoops)) {
      anchor.loops.push_back(loop.getInductionVar());
      point.loops.push_back({ir::givenName(loop.getInductionVar()).str(), ir::originOf(loop.getLoc())});
    }
    current_ = described_.points.size();
    described_.points.push_back(std::move(point));
  }

  void visitInside(Operation *op) {
    std::optional<size_t> outside = current_;
    size_t before = anchors.size();
    if (isAuthorsLoop(op))
      loops_.push_back(cast<scf::ForOp>(op));
    for (Region &region : op->getRegions()) {
      llvm::SaveAndRestore role(role_, roleOf(region).value_or(role_));
      current_ = isa<scf::IfOp>(op) ? outside : std::nullopt;
      for (Block &block : region)
        visit(block);
    }
    if (isAuthorsLoop(op))
      loops_.pop_back();
    current_ = anchors.size() == before ? outside : std::nullopt;
  }

  /// A statement starts where the one before it ended, so that its index arithmetic belongs to it.
  void visit(Block &block) {
    Block::iterator start = block.begin();
    Operation *last = nullptr;
    for (Operation &op : block) {
      if (!counts(&op))
        continue;
      Kind kind = kindOf(&op);
      bool opens = kind == Kind::Work && isOpened(&op);
      if (kind != Kind::Work)
        add(kind, &op, op.getIterator());
      else if (opens ? isInWait() : !continuesWork(&op))
        add(kind, &op, start);
      if (opens)
        visitInside(&op);
      start = std::next(op.getIterator());
      last = &op;
    }
    // Every wait is ended in its own block, so no path leaves one open.
    if (last && isInWait())
      add(Kind::Work, last, start);
  }

  Detail detail_;
  Kernel &described_;
  std::set<Origin> authoredBarriers_;
  std::optional<size_t> current_; ///< The point that every path has passed last.
  StringRef role_;
  SmallVector<scf::ForOp> loops_;
};

} // namespace

std::vector<Anchor> findPoints(thread::KernelOp kernel, const ir::Program &tileProgram, Detail detail,
                               Kernel &described) {
  described.origin = ir::originOf(kernel.getLoc());
  described.barriers = barriersOf(kernel);
  described.roles = rolesOf(kernel);
  return PointFinder(kernel, tileProgram, detail, described).anchors;
}

} // namespace tw::probes
