// Gives the loops that only load and multiply into tensor memory to a warp of their own, so that a launch with a
// producer has three roles: it loads, this warp issues the gemms, and the author's threads do what follows.
//
// The tensor cores free each slot of the producer's rings by a commit. A loop's accumulators are one more ring, which
// this warp fills and the author's threads empty.
#include "ir/Scalars.h"
#include "passes/Clone.h"
#include "passes/Cursor.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Promote.h"
#include "passes/blackwell/Tmem.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::passes {
namespace {

struct GemmLoop {
  SetVector<tile::AllocOp> accumulators;
  /// The first and last ops after the loop, in its block, that use them.
  Operation *firstUse = nullptr;
  Operation *lastUse = nullptr;
  Value full, empty;
  std::optional<Cursor> cursor; ///< The issuer's.
};

class Issuer {
public:
  Issuer(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), builder_(launch.getLoc(), launch.getContext()) {}

  /// Before roles are expanded. Returns whether every gemm of the launch can move.
  bool plan() {
    facts::Fills fills(launch_);
    accesses_ = facts::accessesOf(launch_);
    for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch_)) {
      auto loop = dyn_cast<scf::ForOp>(gemm->getParentOp());
      if (!loop || (!loops_.contains(loop) && !addLoop(loop, fills)))
        return false;
    }
    return !loops_.empty() && launch_.getThreads() + 2 * warpSize <= maxThreadsPerBlock;
  }

  /// After they are.
  void split() {
    auto roles = llvm::to_vector(launch_.getOps<tile::RoleOp>());
    consumer_ = roles[1];
    builder_.setInsertionPointToEnd(launch_.getBody());
    // Of a producer's warp group, it takes the warps that are idle.
    int threads = std::max(static_cast<int>(roles[0].getCount()) - warpSize, warpSize);
    roles[0].setCount(warpSize);
    issuer_ = tile::RoleOp::create(builder_, "issuer", roles[0].getFirst() + warpSize, threads, true,
                                   roles[0].getRegistersAttr());
    issuer_.getBodyRegion().emplaceBlock();
    issuer_->setAttr(attrs::added, builder_.getUnitAttr());
    for (auto &[loop, ring] : loops_) {
      addRing(cast<scf::ForOp>(loop), ring);
      commitSlots(cast<scf::ForOp>(loop));
    }
    builder_.setInsertionPointToEnd(issuer_.getBody());
    for (Operation &op : *consumer_.getBody())
      slice_.clone(builder_, &op, mapping_, [&](Operation *inner) { return produceAt(inner); });
    for (auto &[loop, ring] : loops_) {
      loop->erase();
      consume(ring);
    }
    context_.note(Note::Kind::Schedule, launch_.getLoc(), "1 warp added to issue the gemms",
                  "the block's own threads only wait for the accumulator, and store it");
  }

private:
  bool isOnlyIn(scf::ForOp loop, Value memory) const {
    return llvm::all_of(accesses_, [&](const facts::Access &access) {
      return access.root != facts::rootOf(memory) || access.op()->getParentOp() == loop;
    });
  }

  bool addLoop(scf::ForOp loop, const facts::Fills &fills) {
    GemmLoop &ring = loops_[loop];
    DenseSet<Value> loaded;
    SmallVector<Value> inputs;
    for (Operation &op : loop.getBody()->without_terminator()) {
      auto load = dyn_cast<tile::LoadOp>(op);
      if (auto copy = dyn_cast<tile::CopyOp>(op);
          copy && goesVia(copy, attrs::viaTma) && isOnlyIn(loop, copy.getDest())) {
        loaded.insert(facts::rootOf(copy.getDest()));
        llvm::append_range(inputs, llvm::drop_begin(facts::Fills::inputsOf(copy)));
      } else if (auto gemm = dyn_cast<blackwell::GemmOp>(op)) {
        bool isFirst = ring.accumulators.insert(facts::allocOf(gemm.getC()));
        if (!gemm.getWaits() || gemm.getScalesA() || !loaded.contains(facts::rootOf(gemm.getA())) ||
            !loaded.contains(facts::rootOf(gemm.getB())) || !tile::regionOf(gemm.getC()).isWhole() ||
            facts::hasViews(facts::allocOf(gemm.getC())) || (isFirst && !clearsAtFirst(loop, gemm.getClear())))
          return false;
        slice_.compute(gemm.getC().getDefiningOp());
        inputs.push_back(gemm.getClear());
        for (Value region : {gemm.getA(), gemm.getB(), gemm.getC()})
          llvm::append_range(inputs, tile::regionOf(region).getOffsets());
      } else if (load ? !llvm::is_contained({tile::Scope::Global, tile::Scope::Local},
                                            load.getBuffer().getType().getScope())
                      : !isMemoryEffectFree(&op)) {
        return false;
      }
    }
    std::optional<SetVector<Operation *>> slice = fills.sliceOf(inputs);
    if (!slice || !findUses(loop, ring))
      return false;
    slice_.walkTo(loop);
    slice_.compute(slice->getArrayRef());
    return true;
  }

  /// Nothing may flow through an accumulator into the loop, from before it or from its last run.
  bool findUses(scf::ForOp loop, GemmLoop &ring) const {
    for (const facts::Access &access : accesses_) {
      if (!ring.accumulators.contains(facts::allocOf(access.root)) || loop->isAncestor(access.op()))
        continue;
      Operation *use = loop->getBlock()->findAncestorOpInBlock(*access.op());
      if (!use || use->isBeforeInBlock(loop) || isa<blackwell::GemmOp>(access.op()))
        return false;
      ring.firstUse = ring.firstUse ? ring.firstUse : use;
      ring.lastUse = use;
    }
    return ring.firstUse != nullptr;
  }

  /// A second slot lets the next tile's gemms run while this one is stored.
  void addRing(scf::ForOp loop, GemmLoop &ring) {
    auto setSlots = [&](int64_t slots) {
      for (tile::AllocOp accumulator : ring.accumulators)
        accumulator.setSlots(slots);
    };
    setSlots(loop->getParentOfType<LoopLikeOpInterface>() ? 2 : 1);
    if (blocksByTmem(launch_) < static_cast<int>(launch_.getMinBlocks().value_or(1)))
      setSlots(1);
    tile::AllocOp first = ring.accumulators.front();
    auto slots = static_cast<int64_t>(*first.getSlots());
    builder_.setLoc(first.getLoc());
    builder_.setInsertionPointToEnd(issuer_.getBody());
    ring.cursor.emplace(builder_, first.getName() + ".fill", slots, 1);
    auto barriers = [&](StringRef suffix, unsigned arrivals) {
      tile::AllocOp alloc = createBuffer(builder_, first.getName() + suffix, slots, DType::Int64, tile::Scope::Shared);
      alloc.setArrivals(SmallVector<int32_t>(slots, static_cast<int32_t>(arrivals)));
      return alloc;
    };
    ring.full = barriers(".full", 1);
    ring.empty = barriers(".empty", launch_.getThreads() / warpSize);
  }

  void commitSlots(scf::ForOp loop) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*loop.getBody()))) {
      if (auto gemm = dyn_cast<blackwell::GemmOp>(op)) {
        gemm.setWaits(false);
      } else if (auto release = dyn_cast<tile::ArriveOp>(op)) {
        tile::AllocOp barriers = facts::allocOf(release.getBarriers());
        barriers.setArrivals(SmallVector<int32_t>(barriers.getArrivals()->size(), 1));
        OpBuilder builder(release);
        blackwell::CommitOp::create(builder, release.getLoc(), barriers, release.getIndex());
        release.erase();
      } else if (auto advance = dyn_cast<tile::StoreOp>(op)) {
        // The issuer takes over the cursor, with its start.
        for (Operation *user : advance.getBuffer().getUsers())
          if (user->getParentOp() == consumer_)
            slice_.compute(user);
      } else if (isOpTriviallyDead(&op)) {
        slice_.forget(&op);
        op.erase();
      }
    }
  }

  void redirectAccumulators(Operation *op, const GemmLoop &ring, const IRMapping &slots) {
    for (const facts::Access &access : tmemAccessesOf(op))
      if (ring.accumulators.contains(facts::allocOf(access.root)))
        redirect(*access.operand, slots.lookup(access.root));
  }

  IRMapping slotsOf(const GemmLoop &ring, Value slot) {
    IRMapping slots;
    for (tile::AllocOp accumulator : ring.accumulators)
      slots.map(accumulator.getResult(), tile::SlotOp::create(builder_, accumulator, slot));
    return slots;
  }

  void produce(Operation *loop, const GemmLoop &ring) {
    builder_.setLoc(loop->getLoc());
    Value slot = ring.cursor->slot(builder_);
    tile::AwaitOp::create(builder_, ring.empty, slot, ring.cursor->phase(builder_));
    IRMapping slots = slotsOf(ring, slot);
    redirectAccumulators(builder_.clone(*loop, mapping_), ring, slots);
    blackwell::CommitOp::create(builder_, ring.full, slot);
    ring.cursor->advance(builder_);
  }

  /// The issuer has every constant, since the loops that it takes whole may use any.
  bool produceAt(Operation *op) {
    if (auto *found = loops_.find(op); found != loops_.end())
      produce(op, found->second);
    else if (isa<arith::ConstantOp>(op))
      builder_.clone(*op, mapping_);
    else
      return false;
    return true;
  }

  void consume(const GemmLoop &ring) {
    tile::AllocOp first = ring.accumulators.front();
    builder_.setLoc(ring.firstUse->getLoc());
    builder_.setInsertionPointToStart(consumer_.getBody());
    Cursor cursor(builder_, first.getName() + ".use", static_cast<int64_t>(*first.getSlots()), 0);
    builder_.setInsertionPoint(ring.firstUse);
    Value slot = cursor.slot(builder_);
    tile::AwaitOp::create(builder_, ring.full, slot, cursor.phase(builder_));
    IRMapping slots = slotsOf(ring, slot);
    for (Operation *op = ring.firstUse; op != ring.lastUse->getNextNode(); op = op->getNextNode())
      redirectAccumulators(op, ring, slots);
    builder_.setInsertionPointAfter(ring.lastUse);
    tile::ArriveOp::create(builder_, ring.empty, slot, IntegerAttr());
    cursor.advance(builder_);
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  ir::Builder builder_;
  SmallVector<facts::Access> accesses_;
  llvm::MapVector<Operation *, GemmLoop> loops_;
  RoleSlice slice_;
  tile::RoleOp consumer_;
  tile::RoleOp issuer_;
  IRMapping mapping_;
};

} // namespace

void expandRolesWithIssuer(tile::LaunchOp launch, PassContext &context) {
  Issuer issuer(launch, context);
  bool isAdded = context.gpu.hasTmem() && launch->hasAttr(attrs::roles) && issuer.plan();
  expandRoles(launch, context);
  if (isAdded)
    issuer.split();
}

} // namespace tw::passes
