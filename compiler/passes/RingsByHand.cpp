// Gives stages to a pipeline that the author wrote with one slot: a role that loads tiles, a role that reads them, and
// an mbarrier each way. The loader's wait only keeps it from overwriting the tiles, so with N slots of each tile and
// barrier it may run N trips ahead.
#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"
#include "passes/SourceTiles.h"
#include "passes/Tiles.h"
#include "support/Text.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

class HandPipeline {
public:
  explicit HandPipeline(scf::ForOp loop) : loop_(loop), launch_(loop->getParentOfType<tile::LaunchOp>()) {}

  bool read() {
    SmallVector<tile::RoleOp> roles;
    for (Operation &op : *loop_.getBody()) {
      if (auto role = dyn_cast<tile::RoleOp>(op))
        roles.push_back(role);
      else if (!isMemoryEffectFree(&op))
        return false;
    }
    if (roles.size() != 2 || ir::rangeOf(roles[0]).overlaps(ir::rangeOf(roles[1])) ||
        ir::constantOf(loop_.getLowerBound()) != 0 || ir::constantOf(loop_.getStep()) != 1 ||
        !loop_.getInductionVar().getType().isInteger(32))
      return false;
    if (roles[0].getOps<tile::TmaLoadOp>().empty())
      std::swap(roles[0], roles[1]);
    loader_ = sideOf(roles[0], 1);
    reader_ = sideOf(roles[1], 0);
    return loader_.await && reader_.await && loader_.signal.getBarriers() == reader_.await.getBarriers() &&
           reader_.signal.getBarriers() == loader_.await.getBarriers() &&
           loader_.await.getBarriers() != reader_.await.getBarriers() && readLoads() && readUses();
  }

  int64_t stageBytes() const {
    int64_t bytes = 0;
    for (tile::AllocOp tile : tiles_)
      bytes += slotBytesOf(tile);
    return bytes;
  }

  void widen(int64_t stages) {
    ir::Builder builder(loop_.getLoc(), &loop_.getBody()->front());
    Int trip(builder, loop_.getInductionVar());
    Value slot = trip % stages;
    Int lap = trip / stages;
    reader_.await.getParityMutable().set(lap % 2);
    loader_.await.getParityMutable().set((lap + 1) % 2);
    for (Value barriers : {Value(loader_.await.getBarriers()), Value(reader_.await.getBarriers())}) {
      tile::AllocOp alloc = facts::allocOf(barriers);
      alloc.setArrivals(SmallVector<int32_t>(stages, alloc.getArrivals()->front()));
      barriers.setType(tile::BufferType::get(loop_.getContext(), stages, DType::Int64, tile::Scope::Shared));
      // The index follows the barriers in each op.
      for (OpOperand &use : barriers.getUses())
        use.getOwner()->setOperand(use.getOperandNumber() + 1, slot);
    }
    for (const facts::Access &access : facts::accessesOf(loop_))
      if (tile::AllocOp tile = facts::allocOf(access.root); tiles_.contains(tile)) {
        builder.setInsertionPoint(access.op());
        if (auto around = access.op()->getParentOfType<tile::ParallelOp>())
          builder.setInsertionPoint(around);
        tile.setSlots(stages);
        redirect(*access.operand, tile::SlotOp::create(builder, tile, slot));
      }
  }

private:
  struct Side {
    tile::RoleOp role;
    tile::AwaitOp await;
    tile::SignalOp signal;
  };

  /// Has no `await` unless the role waits once, for the phase `lag` trips back, and later completes one phase.
  Side sideOf(tile::RoleOp role, int64_t lag) const {
    SmallVector<tile::AwaitOp> awaits = collect<tile::AwaitOp>(role);
    SmallVector<tile::SignalOp> signals = collect<tile::SignalOp>(role);
    if (role.getSingle() || awaits.size() != 1 || signals.size() != 1 || awaits[0]->getParentOp() != role ||
        signals[0]->getParentOp() != role || !awaits[0]->isBeforeInBlock(signals[0]) ||
        signals[0].getKind() != tile::Signal::Arrive || signals[0].getRank())
      return {};
    Operation *parity = awaits[0].getParity().getDefiningOp();
    int64_t modulus = isa_and_present<arith::AndIOp>(parity) ? 1 : 2;
    if (!isa_and_present<arith::RemUIOp, tile::FloorModOp, arith::AndIOp>(parity) ||
        ir::constantOf(parity->getOperand(1)) != modulus)
      return {};
    facts::LinearForm phase = facts::linearFormOf(parity->getOperand(0));
    tile::AllocOp barriers = facts::allocOf(signals[0].getBarriers());
    ArrayRef<int32_t> arrivals = barriers.getArrivals().value_or(ArrayRef<int32_t>());
    auto isElsewhere = [&](Operation *user) {
      return !loop_->isAncestor(user) || !isa<tile::AwaitOp, tile::SignalOp, tile::TmaLoadOp>(user);
    };
    if (phase.terms.size() != 1 || phase.terms[0].first != scf::ForOp(loop_).getInductionVar() ||
        phase.terms[0].second != 1 || (phase.constant & 1) != lag || arrivals.size() != 1 ||
        arrivals[0] != ir::rangeOf(role).count || llvm::any_of(barriers->getUsers(), isElsewhere))
      return {};
    return {role, awaits[0], signals[0]};
  }

  static bool isBetween(Operation *op, const Side &side) {
    Operation *statement = side.await->getBlock()->findAncestorOpInBlock(*op);
    return statement && side.await->isBeforeInBlock(statement) && statement->isBeforeInBlock(side.signal);
  }

  bool readLoads() {
    DenseSet<Value> written = facts::writtenRoots(launch_);
    for (Operation &op : *loader_.role.getBody()) {
      auto load = dyn_cast<tile::TmaLoadOp>(op);
      if (!load && !isMemoryEffectFree(&op) && !isa<tile::AwaitOp, tile::SignalOp>(op))
        return false;
      if (!load)
        continue;
      tile::AllocOp tile = facts::allocOf(load.getDest());
      if (!isBetween(load, loader_) || !load.getAnnounces() || load.getBarriers() != loader_.signal.getBarriers() ||
          !tile::regionOf(load.getDest()).isWhole() || written.contains(facts::rootOf(load.getSource())) ||
          facts::hasViews(tile) || tile.getSlots() || !tiles_.insert(tile))
        return false;
    }
    return !tiles_.empty() && collect<tile::TmaLoadOp>(reader_.role).empty();
  }

  bool readUses() const {
    return llvm::all_of(facts::accessesOf(launch_), [&](const facts::Access &access) {
      if (!tiles_.contains(facts::allocOf(access.root)) || access.op()->getParentOp() == loader_.role)
        return true;
      auto gemm = dyn_cast<tile::GemmOp>(access.op());
      auto copy = dyn_cast<tile::CopyOp>(access.op());
      bool endsInPlace = (gemm && !gemm.getAsync()) || (copy && !copy.getAsync()) || isa<tile::LoadOp>(access.op());
      return endsInPlace && !access.writes && isBetween(access.op(), reader_);
    });
  }

  scf::ForOp loop_;
  tile::LaunchOp launch_;
  Side loader_;
  Side reader_;
  SetVector<tile::AllocOp> tiles_;
};

} // namespace

void widenRingsByHand(tile::LaunchOp launch, PassContext &context) {
  if (context.ambition != Ambition::Full || launch.getCluster() || !context.gpu.hasWgmma())
    return;
  for (scf::ForOp loop : llvm::to_vector(launch.getOps<scf::ForOp>())) {
    HandPipeline pipeline(loop);
    if (!pipeline.read())
      continue;
    int64_t own = std::max<int64_t>(stagesOf(loop), 1);
    int64_t usedBytes = planSharedMemory(launch).totalBytes + (own - 1) * pipeline.stageBytes();
    int64_t stages = context.tuning.choice("resize") == 0 || keepsSourceTiles() || launch.getMinBlocks()
                         ? own
                         : stagesWithRoom(loop, pipeline.stageBytes(), usedBytes, context.gpu);
    if (stagesOf(loop) > 0)
      stages = context.tuning.stages.value_or(stages);
    if (stages < 2)
      continue;
    pipeline.widen(stages);
    context.hasLowerRung = true;
    // This replaces what `plan-copies` said of the loop.
    SourceRange range = ir::originOf(loop.getLoc()).range;
    llvm::erase_if(context.notes,
                   [&](const Note &note) { return note.summary == "serial" && note.origin.range == range; });
    context.note(Note::Kind::Loop, loop.getLoc(), formatCount(stages, "stage") + ", filled by your loading role",
                 "its wait only guards the tiles, so they and the two barriers get a slot for each stage");
  }
}

} // namespace tw::passes
