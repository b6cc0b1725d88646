// Roles as branches on the thread index, and the barriers among their threads.
#include "passes/lower/Lowering.h"

#include "ir/AskedRoles.h"
#include "ir/Holds.h"
#include "ir/RunsAhead.h"
#include "ir/Scalars.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using tw::ir::Int;
using tw::ir::ThreadRange;

namespace tw::passes {

int launchedThreadsOf(tile::LaunchOp launch) {
  unsigned threads = launch.getThreads();
  for (auto role : launch.getOps<tile::RoleOp>())
    threads = std::max(threads, role.getFirst() + role.getCount());
  return static_cast<int>(threads);
}

bool isNamed(tile::RoleOp role) {
  if (role->hasAttr(attrs::added) || role->hasAttr(tile::scriptedAttr))
    return true;
  // The waits of a consumer's own parts do not make them roles.
  auto outer = role->getParentOfType<tile::RoleOp>();
  return ir::rangeOf(role).isWholeWarps() && !(outer && outer->hasAttr(attrs::added)) &&
         ir::holdsAny<tile::AwaitOp, thread::NamedBarrierOp, thread::SetMaxRegistersOp>(role);
}

/// `setmaxnreg` takes effect only if the roles are the two sides of one branch.
void Lowering::lowerAddedRoles(tile::RoleOp producer, tile::RoleOp consumer) {
  builder_.setLoc(launch_.getLoc());
  int64_t producerWarp = producer.getFirst() / warpSize;
  auto prefetch = scf::IfOp::create(builder_, thread().equals(producer.getFirst()), false);
  initializeBarriers();
  auto branch = scf::IfOp::create(builder_, warp() < producerWarp, true);
  branch->setAttr(thread::roleAttr, builder_.getStrArrayAttr({consumer.getName(), producer.getName()}));
  builder_.setInsertionPointToStart(branch.elseBlock());
  if (std::optional<uint32_t> registers = producer.getRegisters())
    thread::SetMaxRegistersOp::create(builder_, *registers, false);
  for (auto role : launch_.getOps<tile::RoleOp>()) {
    if (!role.getSingle())
      continue;
    builder_.setLoc(launch_.getLoc());
    bool hasOtherWarps = plan_.threads > static_cast<int>(producer.getFirst()) + warpSize;
    ir::createIf(builder_, hasOtherWarps ? warp().equals(role.getFirst() / warpSize) : Value(), [&] {
      if (role != producer)
        builder_.getBlock()->getParentOp()->setAttr(thread::roleAttr, builder_.getStrArrayAttr({role.getName()}));
      ir::createIf(builder_, thread::ElectOp::create(builder_), [&] {
        llvm::SaveAndRestore elected(threads_, ThreadRange{role.getFirst(), 1});
        lowerBlock(*role.getBody());
      });
    });
  }
  for (auto role : launch_.getOps<tile::RoleOp>()) {
    if (!role->hasAttr(ir::runsAheadAttr))
      continue;
    auto own = scf::IfOp::create(builder_, isAmong(ir::rangeOf(role), {producer.getFirst(), warpGroupSize}), false);
    own->setAttr(thread::roleAttr, builder_.getStrArrayAttr({role.getName()}));
    builder_.setInsertionPointToStart(own.thenBlock());
    lowerRoleBody(role);
    builder_.setInsertionPointAfter(own);
  }
  builder_.setLoc(launch_.getLoc());
  builder_.setInsertionPointToStart(branch.thenBlock());
  if (std::optional<uint32_t> registers = consumer.getRegisters())
    thread::SetMaxRegistersOp::create(builder_, *registers, true);
  lowerBlock(*consumer.getBody());

  builder_.setLoc(launch_.getLoc());
  builder_.setInsertionPointToStart(prefetch.thenBlock());
  for (Value map : kernel_.getBody()->getArguments().take_back(plan_.tensorMaps.size()))
    thread::PrefetchMapOp::create(builder_, map);
  builder_.setInsertionPointAfter(branch);
}

/// Whether this thread, one of `candidates`, is one of `threads`; null if they all are.
Value Lowering::isAmong(ThreadRange threads, ThreadRange candidates) {
  int64_t unit = threads.isWholeWarps() ? warpSize : 1;
  Int index(builder_, unit == 1 ? threadInBlock_ : warpInBlock_);
  if (threads.contains(candidates))
    return {};
  if (threads.count == unit)
    return index.equals(threads.first / unit);
  Value below = threads.end() < candidates.end() ? index < threads.end() / unit : Value();
  Value above = threads.first > candidates.first ? index.like(threads.first / unit - 1) < index : Value();
  return ir::createAnd(builder_, above, below);
}

void Lowering::lowerRoleBody(tile::RoleOp role) {
  builder_.setLoc(role.getLoc());
  llvm::SaveAndRestore threads(threads_, ir::rangeOf(role));
  llvm::SaveAndRestore index(thread_, Value(Int(builder_, threadInBlock_) - threads_.first));
  llvm::SaveAndRestore group(warp_, Value(threads_.first % warpSize == 0
                                              ? Int(builder_, warpInBlock_) - threads_.first / warpSize
                                              : thread() / warpSize));
  lowerBlock(*role.getBody());
}

/// Roles that follow one another become one chain of branches, which `setmaxnreg` needs.
Operation *Lowering::lowerRoles(tile::RoleOp first) {
  SmallVector<tile::RoleOp> chain = {first};
  for (Operation *op = first->getNextNode(); op; op = op->getNextNode()) {
    auto role = dyn_cast<tile::RoleOp>(op);
    auto overlaps = [&](tile::RoleOp other) { return ir::rangeOf(other).overlaps(ir::rangeOf(role)); };
    if (role ? llvm::any_of(chain, overlaps) : !isMemoryEffectFree(op) && !isa<tile::ShuffleOp, thread::ElectOp>(op))
      break;
    if (role)
      chain.push_back(role);
  }
  for (Operation &op : llvm::make_range(first->getIterator(), chain.back()->getIterator()))
    if (!isa<tile::RoleOp>(op))
      lower(&op);

  OpBuilder::InsertionGuard guard(builder_);
  ThreadRange rest = threads_;
  for (tile::RoleOp role : chain) {
    ThreadRange threads = ir::rangeOf(role);
    builder_.setLoc(role.getLoc());
    Value condition = isAmong(threads, rest);
    // A branch of its own gives the last role its name in profiles.
    auto branch = scf::IfOp::create(builder_, condition ? condition : Value(Int(builder_, 1, 1)), role != chain.back());
    if (isNamed(role))
      branch->setAttr(thread::roleAttr, builder_.getStrArrayAttr({role.getName()}));
    builder_.setInsertionPointToStart(branch.thenBlock());
    lowerRoleBody(role);
    if (branch.elseBlock())
      builder_.setInsertionPointToStart(branch.elseBlock());
    if (threads.first == rest.first || threads.end() == rest.end())
      rest = {threads.first == rest.first ? threads.end() : rest.first, rest.count - threads.count};
  }
  return chain.back();
}

/// Barrier 0 is the whole block's. Each other range of threads gets the lowest that the author does not use.
int Lowering::barrierIdOf(ThreadRange threads) {
  if (threads.count == plan_.threads)
    return 0;
  if (!barrierUsers_.front()) {
    barrierUsers_.front().emplace();
    launch_.walk([&](thread::NamedBarrierOp barrier) {
      constexpr facts::Range authors{3, 15};
      facts::Range ids = facts_.rangeOf(barrier.getId());
      ids = ids.isWithin(0, authors.high) ? ids : authors;
      for (int64_t id = ids.low; id <= ids.high; ++id)
        barrierUsers_[id].emplace();
    });
  }
  auto *users = llvm::find_if(barrierUsers_, [&](const auto &other) { return !other || other == threads; });
  if (users == barrierUsers_.end()) {
    context_.fail(Code::Unsupported, builder_.getLoc(), "this role needs a barrier of its own, but all 16 are taken");
    return 0;
  }
  *users = threads;
  return static_cast<int>(users - barrierUsers_.begin());
}

void Lowering::createBarrier() {
  bool endsBlock = threads_.first % warpSize == 0 && threads_.end() == launch_.getThreads();
  if (threads_.count != launch_.getThreads() && threads_.isInOneWarp()) {
    auto lanes = llvm::maskTrailingOnes<uint32_t>(threads_.count) << threads_.first % warpSize;
    if (threads_.count > 1)
      thread::SyncWarpOp::create(builder_, number(static_cast<int32_t>(lanes)));
  } else if (threads_.isWholeWarps() || endsBlock) {
    thread::BarrierOp::create(builder_, barrierIdOf(threads_), llvm::alignTo(threads_.count, warpSize));
  } else {
    context_.fail(Code::Unsupported, builder_.getLoc(),
                  llvm::formatv("a barrier is needed here among threads {0} to {1}, which are not whole warps",
                                threads_.first, threads_.end() - 1));
  }
}

/// With `elect.sync`, ptxas knows that one thread is active and keeps a copy's operands in uniform registers.
void Lowering::inOneThread(function_ref<void()> body) {
  if (threads_.count == 1)
    return body();
  if (!threads_.isWholeWarps())
    return ir::createIf(builder_, thread().equals(0), body);
  ir::createIf(builder_, threads_.count > warpSize ? warp().equals(0) : Value(),
               [&] { ir::createIf(builder_, thread::ElectOp::create(builder_), body); });
}

} // namespace tw::passes
