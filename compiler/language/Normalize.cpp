// Rewrites that need a whole loop or launch to have been traced.
#include "ir/Holds.h"
#include "ir/Int.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "language/Tracer.h"
#include "language/api/WarpLoops.h"

#include "mlir/IR/IRMapping.h"

namespace tw::language {
namespace {

bool passesSharedData(tile::CallOp call) {
  return llvm::any_of(call.getArguments(), [](mlir::Value argument) {
    tile::RegionOp region = tile::regionOf(argument);
    return region && region.getBufferType().getScope() != tile::Scope::Local;
  });
}

bool fillsOnlyLocals(tile::ParallelOp loop) {
  bool stores = false;
  mlir::WalkResult result = loop.walk([&](mlir::Operation *op) {
    auto load = mlir::dyn_cast<tile::LoadOp>(op);
    auto store = mlir::dyn_cast<tile::StoreOp>(op);
    auto call = mlir::dyn_cast<tile::CallOp>(op);
    // The variables that stand for jumps are not the author's, and do not count.
    if (auto alloc = store ? store.getBuffer().getDefiningOp<tile::AllocOp>() : nullptr;
        alloc && alloc.getName().starts_with("loop."))
      return mlir::WalkResult::advance();
    stores = stores || store;
    bool isShared =
        mlir::isa<tile::AtomicOp, tile::AccumulateOp, tile::CpAsyncOp>(op) || (call && passesSharedData(call)) ||
        (load && load.getBuffer().getType().getScope() == tile::Scope::Fragment) ||
        (store && (store.getBuffer().getType().getScope() != tile::Scope::Local || store.getIndices().empty()));
    return isShared ? mlir::WalkResult::interrupt() : mlir::WalkResult::advance();
  });
  return stores && !result.wasInterrupted();
}

void serialize(tile::ParallelOp loop) {
  mlir::OpBuilder builder(loop);
  mlir::Value zero = ir::createInt(builder, loop.getLoc(), 0);
  mlir::Value one = ir::createInt(builder, loop.getLoc(), 1);
  for (auto [extent, index] : llvm::zip_equal(loop.getExtents(), loop.getBody()->getArguments())) {
    auto serial = mlir::scf::ForOp::create(builder, loop.getLoc(), zero, extent, one);
    index.replaceAllUsesWith(serial.getInductionVar());
    builder.setInsertionPointToStart(serial.getBody());
  }
  builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(), loop.getBody()->getOperations());
  loop.erase();
}

/// Moves the ops that compute `value` out of the loop. Fails if it depends on the loop.
bool hoist(mlir::Value value, tile::ParallelOp loop) {
  if (!loop.getBodyRegion().isAncestor(value.getParentRegion()))
    return true;
  mlir::Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() > 0 ||
      !llvm::all_of(op->getOperands(), [&](mlir::Value operand) { return hoist(operand, loop); }))
    return false;
  op->moveBefore(loop);
  return true;
}

bool merge(tile::ParallelOp outer, tile::ParallelOp inner) {
  mlir::Block &body = *outer.getBody();
  auto isInert = [](mlir::Operation &op) { return mlir::isMemoryEffectFree(&op); };
  if (&body.back() != inner || !std::all_of(body.begin(), inner->getIterator(), isInert) ||
      !llvm::all_of(inner.getExtents(), [&](mlir::Value extent) { return hoist(extent, outer); }))
    return false;
  outer.getExtentsMutable().append(inner.getExtents());
  for (mlir::BlockArgument index : inner.getBody()->getArguments())
    index.replaceAllUsesWith(body.addArgument(index.getType(), index.getLoc()));
  body.getOperations().splice(inner->getIterator(), inner.getBody()->getOperations());
  inner.erase();
  return true;
}

bool isBarrier(mlir::Operation &op) {
  return mlir::isa<tile::SyncOp, thread::NamedBarrierOp, thread::GridSyncOp, thread::ClusterArriveOp,
                   thread::ClusterWaitOp>(op);
}

bool holdsBarrier(mlir::Operation &op) {
  return op.walk([](mlir::Operation *inner) { return mlir::WalkResult(mlir::failure(isBarrier(*inner))); })
      .wasInterrupted();
}

/// Cuts a loop in which no thread has two iterations at each of its barriers. What was loaded cannot cross a cut, and
/// nor can a thread's variables, since the pieces may have different layouts.
bool split(tile::ParallelOp loop) {
  auto shape = loop.getStaticShape();
  auto storesLocal = [](tile::StoreOp store) {
    return mlir::WalkResult(mlir::failure(store.getBuffer().getType().getScope() == tile::Scope::Local));
  };
  if (!shape || llvm::product_of(*shape, 1.0) > static_cast<double>(ir::threadsOf(loop).count) ||
      loop.walk(storesLocal).wasInterrupted())
    return false;
  mlir::Block &body = *loop.getBody();
  for (auto barrier = llvm::find_if(body, holdsBarrier); barrier != body.end();
       barrier = llvm::find_if(body, holdsBarrier)) {
    if (!isBarrier(*barrier) ||
        !llvm::all_of(barrier->getOperands(), [&](mlir::Value each) { return hoist(each, loop); }))
      return false;
    mlir::Block &piece = *mlir::cast<tile::ParallelOp>(mlir::OpBuilder(loop).clone(*loop)).getBody();
    for (auto kept = std::distance(body.begin(), barrier); std::ssize(piece.getOperations()) > kept;)
      piece.back().erase();
    auto before = llvm::to_vector(llvm::make_pointer_range(llvm::make_range(body.begin(), barrier)));
    barrier->moveBefore(loop);
    for (mlir::Operation *op : llvm::reverse(before)) {
      if (op->use_empty())
        op->erase();
      else if (!mlir::isMemoryEffectFree(op))
        return false;
    }
  }
  return true;
}

bool sharesFragment(tile::ParallelOp loop) {
  auto isShared = [&](mlir::Value operand) {
    auto type = mlir::dyn_cast<tile::BufferType>(operand.getType());
    return type && type.getScope() == tile::Scope::Fragment &&
           !llvm::all_of(operand.getUsers(), [&](mlir::Operation *user) { return loop->isAncestor(user); });
  };
  return ir::holds(loop, [&](mlir::Operation *op) { return llvm::any_of(op->getOperands(), isShared); });
}

/// 0 if they are counted only at run time, or are too many for 32 bits.
int64_t iterationsOf(tile::ParallelOp loop) {
  auto shape = loop.getStaticShape();
  double count = shape ? llvm::product_of(*shape, 1.0) : 0;
  return count > INT32_MAX ? 0 : static_cast<int64_t>(count);
}

/// Gives the iterations, in row-major order, to the threads in turn.
void spread(tile::ParallelOp loop) {
  ir::ThreadRange threads = ir::threadsOf(loop);
  auto shape = loop.getStaticShape();
  int64_t count = iterationsOf(loop);
  mlir::ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  auto number = [&](int64_t value) { return ir::createInt(builder, loop.getLoc(), value); };
  auto rounds =
      mlir::scf::ForOp::create(builder, number(0), number(llvm::divideCeilSigned(count, threads.count)), number(1));
  builder.setInsertionPointToStart(rounds.getBody());
  ir::Int rest = ir::Int(builder, rounds.getInductionVar()) * threads.count +
                 (ir::Int(builder, tile::ThreadIdOp::create(builder)) - threads.first);
  if (count % threads.count != 0) {
    mlir::Value isActive = mlir::arith::CmpIOp::create(builder, mlir::arith::CmpIPredicate::slt, rest, number(count));
    builder.setInsertionPointToStart(mlir::scf::IfOp::create(builder, isActive, false).thenBlock());
  }
  for (size_t axis = shape->size(); axis-- > 0; rest = rest / (*shape)[axis])
    loop.getBody()->getArgument(axis).replaceAllUsesWith(rest % (*shape)[axis]);
  builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(), loop.getBody()->getOperations());
  loop.erase();
}

/// With more iterations than threads TileLang may give a thread several in a row, and a fragment or a hint brings a
/// layout of its own.
bool hasIterationPerLane(tile::ParallelOp loop) {
  auto usesFragment = [](mlir::Operation *op) {
    return mlir::isa<tile::AccumulateOp>(op) || llvm::any_of(op->getOperandTypes(), [](mlir::Type type) {
             auto buffer = mlir::dyn_cast<tile::BufferType>(type);
             return buffer && buffer.getScope() == tile::Scope::Fragment;
           });
  };
  ir::ThreadRange threads = ir::threadsOf(loop);
  int64_t count = iterationsOf(loop);
  bool fillsSomeWarps = count > 0 && count < threads.count && ir::ThreadRange{threads.first, count}.isWholeWarps() &&
                        !holdsBarrier(*loop);
  return (count == threads.count || fillsSomeWarps) && loop->getAttrDictionary().empty() &&
         !ir::holds(loop, usesFragment);
}

} // namespace

mlir::LogicalResult normalizeParallel(tile::ParallelOp loop) {
  tile::ParallelOp inner;
  loop.getBody()->walk([&](tile::ParallelOp nested) { inner = nested; });
  if (inner && !merge(loop, inner))
    return mlir::failure();
  if (fillsOnlyLocals(loop) && !loop->getParentOfType<tile::ParallelOp>())
    serialize(loop);
  return mlir::success();
}

mlir::LogicalResult spreadLoopsWithBarriers(tile::LaunchOp launch) {
  bool isSpread = true;
  launch.walk([&](tile::ParallelOp loop) {
    if (!holdsBarrier(*loop))
      return;
    if (int64_t count = iterationsOf(loop);
        count > 0 && count % ir::threadsOf(loop).count == 0 && !sharesFragment(loop))
      spread(loop);
    else
      isSpread &= split(loop);
    localizeFragments(launch);
  });
  return mlir::success(isSpread);
}

mlir::LogicalResult spreadLoopsWithWarpOps(tile::LaunchOp launch) {
  bool isSpread = true;
  launch.walk([&](tile::ParallelOp loop) {
    if (!ir::holds(loop, llvm::IsaPred<tile::ShuffleOp, thread::VoteOp, tile::SyncWarpOp>))
      return;
    if (hasIterationPerLane(loop))
      spread(loop);
    else
      isSpread = false;
  });
  return mlir::success(isSpread);
}

void localizeFragments(tile::LaunchOp launch) {
  for (tile::AllocOp alloc : launch.getOps<tile::AllocOp>()) {
    tile::BufferType type = alloc.getType();
    bool isPrivate = llvm::all_of(alloc->getUsers(), [](mlir::Operation *user) {
      if (mlir::isa<tile::RegionOp>(user))
        return llvm::all_of(user->getUsers(), [](mlir::Operation *taker) {
          return mlir::isa<tile::FillOp, tile::CallOp, tile::AddressOp, tile::MmaOp, tile::LdMatrixOp,
                           tile::GemmFenceOp>(taker) &&
                 !taker->getParentOfType<tile::ParallelOp>();
        });
      return mlir::isa<tile::LoadOp, tile::StoreOp>(user) && !user->getParentOfType<tile::ParallelOp>();
    });
    bool isIndexed = llvm::any_of(alloc->getUsers(), [](mlir::Operation *user) {
      return !mlir::isa<tile::RegionOp>(user) ||
             llvm::any_of(user->getUsers(), llvm::IsaPred<tile::MmaOp, tile::LdMatrixOp>);
    });
    if (type.getScope() == tile::Scope::Fragment && isPrivate && isIndexed)
      alloc.getResult().setType(
          tile::BufferType::get(type.getContext(), type.getShape(), type.getDType(), tile::Scope::Local));
  }
}

} // namespace tw::language
