// Spells out the waits of gemms into tensor memory, and puts the tcgen05 fences on both sides of each hand-off.
#include "ir/Thread.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Tmem.h"

#include <set>

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// Whether the gemm's threads have all met since they last waited for one.
bool followsBarrier(blackwell::GemmOp gemm) {
  for (Operation *op = gemm->getPrevNode(); op; op = op->getPrevNode()) {
    if (isa<tile::SyncOp>(op))
      return true;
    if (!collect<blackwell::GemmOp>(op).empty())
      break;
  }
  return false;
}

void expandWaits(tile::LaunchOp launch, tile::AllocOp barriers) {
  ir::Builder builder(launch.getLoc(), launch.getBody(), std::next(barriers->getIterator()));
  SmallVector<Value> phases;
  for (size_t index = 0; index < barriers.getArrivals()->size(); ++index) {
    phases.push_back(createBuffer(builder, "gemms.phase", {}, DType::Int32, tile::Scope::Local));
    tile::StoreOp::create(builder, Int(builder, 0), phases.back(), ValueRange());
  }
  for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
    if (!gemm.getWaits())
      continue;
    int64_t index = cast<IntegerAttr>(gemm->removeAttr(attrs::gemmBarrier)).getInt();
    builder.setLoc(gemm.getLoc());
    builder.setInsertionPoint(gemm);
    // A warp that is two phases behind would take the barrier for one that has yet to complete.
    if (!followsBarrier(gemm))
      tile::SyncOp::create(builder);
    builder.setInsertionPointAfter(gemm);
    blackwell::CommitOp::create(builder, barriers, Int(builder, index), gemm.getPair());
    Int phase(builder, tile::LoadOp::create(builder, phases[index], ValueRange()));
    tile::AwaitOp::create(builder, barriers, Int(builder, index), phase);
    tile::StoreOp::create(builder, phase ^ 1, phases[index], ValueRange());
    gemm.setWaits(false);
  }
}

bool isBarrier(Operation *op) {
  auto named = dyn_cast<thread::NamedBarrierOp>(op);
  return named ? !named.getArrivesOnly()
               : isa<tile::SyncOp, tile::SyncWarpOp, thread::BlockVoteOp, thread::GridSyncOp>(op);
}

bool signals(Operation *op) {
  auto signal = dyn_cast<tile::SignalOp>(op);
  return signal ? signal.getKind() != tile::Signal::Expect
                : isBarrier(op) || isa<tile::ArriveOp, thread::NamedBarrierOp, thread::ClusterArriveOp>(op);
}

bool waits(Operation *op) { return isBarrier(op) || isa<tile::AwaitOp, thread::ClusterWaitOp>(op); }

bool isFence(Operation *op, bool isAfter) {
  auto fence = dyn_cast_if_present<blackwell::FenceOp>(op);
  return fence && fence.getAfter() == isAfter;
}

} // namespace

void orderTmem(tile::LaunchOp launch, PassContext &) {
  if (!launch->hasAttr(attrs::tmemColumns))
    return;
  for (tile::AllocOp alloc : collect<tile::AllocOp>(launch))
    if (alloc->hasAttr(attrs::gemmBarrier))
      expandWaits(launch, alloc);
  std::set<ir::ThreadRange> users;
  for (const facts::Access &access : tmemAccessesOf(launch))
    users.insert(ir::threadsOf(access.op()));
  SmallVector<Operation *> handOffs;
  launch.walk([&](Operation *op) {
    if ((signals(op) || waits(op)) &&
        llvm::any_of(users, [&](ir::ThreadRange threads) { return threads.overlaps(ir::threadsOf(op)); }))
      handOffs.push_back(op);
  });
  for (Operation *op : handOffs) {
    ir::Builder builder(op->getLoc(), op);
    if (signals(op) && !isFence(previousStatement(op), false))
      blackwell::FenceOp::create(builder, false);
    builder.setInsertionPointAfter(op);
    if (waits(op) && !isFence(nextStatement(op), true))
      blackwell::FenceOp::create(builder, true);
  }
}

} // namespace tw::passes
