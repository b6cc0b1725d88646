// Gives the gemms that multiply tiles from the producer's rings to a warp of their own, so that a launch has three
// roles: the producer loads, this warp issues the gemms, and the author's threads do the rest.
//
// The issuer is one more reader of those rings, and frees their slots by a commit. Each accumulator is a ring too,
// which it fills and the author's threads empty. No role waits for anything that comes later in the author's order.
#include "facts/AccessesTo.h"
#include "ir/ScheduleHints.h"
#include "passes/Clone.h"
#include "passes/Cursor.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Promote.h"
#include "passes/blackwell/Tmem.h"
#include "passes/schedule/Schedule.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// All the gemms into one accumulator.
struct Sum {
  tile::AllocOp accumulator;
  SmallVector<blackwell::GemmOp> gemms;
  /// Statements of one block: the first and last that are or hold a gemm, and then those that use the result.
  Operation *first = nullptr, *last = nullptr, *firstUse = nullptr, *lastUse = nullptr;
  /// The gemms need what the author's threads put there, so they cannot run ahead.
  bool isPrimed = false;
};

void noteUnmoved(ArrayRef<blackwell::GemmOp> gemms, const std::string &obstacle, PassContext &context) {
  for (blackwell::GemmOp gemm : gemms)
    context.note(Note::Kind::Gemm, gemm.getLoc(), "issued and awaited by the block's own threads", obstacle);
}

class Issuer {
public:
  Issuer(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), builder_(launch.getLoc(), launch.getContext()) {}

  /// Before roles are expanded. Returns whether any gemm can move.
  bool plan() {
    facts::Fills fills(launch_);
    llvm::MapVector<Operation *, Sum> sums;
    for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch_))
      sums.try_emplace(facts::allocOf(gemm.getC()), Sum{facts::allocOf(gemm.getC())})
          .first->second.gemms.push_back(gemm);
    for (Sum &sum : llvm::make_second_range(sums)) {
      std::string obstacle = add(sum, fills);
      if (!obstacle.empty())
        noteUnmoved(sum.gemms, obstacle, context_);
    }
    return !sums_.empty();
  }

  /// After they are. The issuer's work is first written into the consumer's, and then sliced out of it.
  void split() {
    auto roles = llvm::to_vector(launch_.getOps<tile::RoleOp>());
    consumer_ = roles[1];
    for (const Sum &sum : sums_)
      handOver(sum);
    shareRings();
    for (Operation *op : moved_)
      need(op);
    builder_.setLoc(launch_.getLoc());
    builder_.setInsertionPointToEnd(launch_.getBody());
    // Of a producer's warp group, it takes the warps that are idle.
    int threads = std::max(static_cast<int>(roles[0].getCount()) - warpSize, warpSize);
    roles[0].setCount(warpSize);
    auto issuer = tile::RoleOp::create(builder_, "issuer", roles[0].getFirst() + warpSize, threads, true,
                                       roles[0].getRegistersAttr());
    issuer->setAttr(attrs::added, builder_.getUnitAttr());
    builder_.setInsertionPointToEnd(&issuer.getBodyRegion().emplaceBlock());
    IRMapping mapping;
    for (Operation &op : *consumer_.getBody())
      slice_.clone(builder_, &op, mapping, [](Operation *) { return false; });
    consumer_.getBody()->walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
      if (op->use_empty() && (moved_.contains(op) || dropped_.contains(op) || isOpTriviallyDead(op)))
        op->erase();
    });
    context_.note(Note::Kind::Schedule, launch_.getLoc(), "1 warp added to issue the gemms",
                  collect<blackwell::GemmOp>(consumer_).empty()
                      ? "the block's own threads only wait for the accumulator, and use it"
                      : "it runs ahead with those whose operands are only loaded");
  }

private:
  /// Returns what is in the way, if anything is.
  std::string add(Sum &sum, const facts::Fills &fills) {
    SmallVector<Value> inputs;
    SetVector<Value> tiles;
    for (blackwell::GemmOp gemm : sum.gemms) {
      if (!gemm.getWaits() || gemm.getScalesA() || facts::hasViews(sum.accumulator))
        return "it has scales, or its accumulator has a view";
      tiles.insert_range(std::array{facts::rootOf(gemm.getA()), facts::rootOf(gemm.getB())});
      inputs.push_back(gemm.getClear());
      for (Value region : {gemm.getA(), gemm.getB(), gemm.getC()})
        llvm::append_range(inputs, tile::regionOf(region).getOffsets());
      for (Operation *outer = gemm->getParentOp(); outer != launch_; outer = outer->getParentOp()) {
        if (!isa<scf::SCFDialect>(outer->getDialect()) || outer->getNumResults() != 0)
          return "only some of the threads reach it";
        llvm::append_range(inputs, outer->getOperands());
        if (auto loop = dyn_cast<scf::WhileOp>(outer))
          inputs.push_back(loop.getConditionOp().getCondition());
      }
    }
    for (Value operand : tiles) {
      for (const facts::Access &access : facts::accessesTo(facts::allocOf(operand), launch_)) {
        if (access.writes && !goesVia(access.op(), attrs::viaTma))
          return llvm::formatv("they write `{0}` themselves", facts::nameOf(operand).split('.').first);
        if (access.writes)
          llvm::append_range(inputs, llvm::drop_begin(facts::Fills::inputsOf(cast<tile::CopyOp>(access.op()))));
      }
    }
    if (!launch_->hasAttr(attrs::roles) || !gathersOf(launch_).empty() ||
        launch_.getThreads() + 2 * warpSize > maxThreadsPerBlock)
      return "the block has no warp to spare";
    std::optional<SetVector<Operation *>> slice = fills.sliceOf(inputs);
    if (!slice)
      return "whether or where it runs depends on values that they compute";
    if (std::string obstacle = findUses(sum); !obstacle.empty())
      return obstacle;
    slice_.compute(slice->getArrayRef());
    sums_.push_back(sum);
    return "";
  }

  std::string findUses(Sum &sum) const {
    const SmallVector<facts::Access> accesses = facts::accessesTo(sum.accumulator, launch_);
    auto isGemm = [&](const facts::Access &access) { return llvm::is_contained(sum.gemms, access.op()); };
    const auto *start = llvm::find_if(accesses, isGemm);
    const auto *next = std::find_if_not(start, accesses.end(), isGemm);
    if (next == accesses.end() || std::any_of(next, accesses.end(), isGemm))
      return "they use its accumulator between its gemms";
    Block *block = next->op()->getBlock();
    while (!block->findAncestorOpInBlock(*start->op()))
      block = block->getParentOp()->getBlock();
    auto statementOf = [&](const facts::Access &access) { return block->findAncestorOpInBlock(*access.op()); };
    sum.first = statementOf(*start);
    sum.last = statementOf(*std::prev(next));
    sum.firstUse = statementOf(*next);
    sum.lastUse = statementOf(accesses.back());
    if (start != accesses.begin() && sum.first->isAncestor(std::prev(start)->op()))
      return "they use its accumulator between its gemms";
    blackwell::GemmOp gemm = sum.gemms.front();
    auto loop = dyn_cast<scf::ForOp>(sum.first);
    bool isAfresh = sum.accumulator->hasAttr(afreshAttr) ||
                    (tile::regionOf(gemm.getC()).isWhole() &&
                     (sum.first == gemm ? matchPattern(gemm.getClear(), m_One())
                                        : gemm->getParentOp() == loop && clearsAtFirst(loop, gemm.getClear())));
    sum.isPrimed = !isAfresh || start != accesses.begin() || !sum.lastUse;
    if (sum.last == sum.firstUse || (sum.isPrimed && !loop))
      return "it adds to what they have just computed";
    return loop || gemm->getParentOfType<LoopLikeOpInterface>() ? "" : "it is in no loop";
  }

  /// What `build` creates is the issuer's alone.
  void forIssuer(function_ref<void()> build) {
    Operation *start = arith::ConstantIntOp::create(builder_, 0, 32);
    build();
    for (Operation &op : llvm::make_range(std::next(start->getIterator()), builder_.getInsertionPoint()))
      moved_.insert(&op);
    start->erase();
  }

  /// Makes the issuer do an op of the consumer's too, with all that it needs there.
  void need(Operation *op) {
    if (!op || !consumer_->isProperAncestor(op) || !needed_.insert(op).second)
      return;
    slice_.compute(op);
    slice_.walkTo(op);
    for (Value operand : op->getOperands())
      need(operand.getDefiningOp());
  }

  /// A second slot lets the next gemms run while the last result is in use.
  int64_t chooseSlots(const Sum &sum) {
    tile::AllocOp accumulator = sum.accumulator;
    auto depth = accumulator->getAttrOfType<IntegerAttr>(tile::depthAttr);
    int64_t slots = sum.isPrimed || !sum.first->getParentOfType<LoopLikeOpInterface>() ? 1 : depth ? depth.getInt() : 2;
    for (;; --slots) {
      accumulator.setSlots(slots);
      if (slots == 1 || blocksByTmem(launch_) >= static_cast<int>(launch_.getMinBlocks().value_or(1)))
        return slots;
    }
  }

  void handOver(const Sum &sum) {
    tile::AllocOp accumulator = sum.accumulator;
    int64_t slots = chooseSlots(sum);
    builder_.setLoc(accumulator.getLoc());
    builder_.setInsertionPointToStart(consumer_.getBody());
    auto barriers = [&](StringRef suffix, unsigned arrivals) {
      tile::AllocOp alloc =
          createBuffer(builder_, accumulator.getName() + suffix, slots, DType::Int64, tile::Scope::Shared);
      alloc.setArrivals(SmallVector<int32_t>(slots, static_cast<int32_t>(arrivals)));
      return alloc;
    };
    Value full = barriers(".full", 1);
    Value empty = barriers(".empty", launch_.getThreads() / warpSize);
    Cursor user(builder_, accumulator.getName() + ".use", slots, 0);
    std::optional<Cursor> filler;
    forIssuer([&] { filler.emplace(builder_, accumulator.getName() + ".fill", slots, sum.isPrimed ? 0 : 1); });

    Value slot, filled, used;
    builder_.setLoc(sum.first->getLoc());
    builder_.setInsertionPoint(sum.first);
    if (sum.isPrimed)
      tile::ArriveOp::create(builder_, empty, user.slot(builder_), IntegerAttr());
    forIssuer([&] {
      slot = filler->slot(builder_);
      tile::AwaitOp::create(builder_, empty, slot, filler->phase(builder_));
      filled = tile::SlotOp::create(builder_, accumulator, slot);
    });
    builder_.setInsertionPointAfter(sum.last);
    forIssuer([&] {
      blackwell::CommitOp::create(builder_, full, slot);
      filler->advance(builder_);
    });

    builder_.setLoc(sum.firstUse->getLoc());
    builder_.setInsertionPoint(sum.firstUse);
    slot = user.slot(builder_);
    tile::AwaitOp::create(builder_, full, slot, user.phase(builder_));
    if (!sum.isPrimed) {
      used = tile::SlotOp::create(builder_, accumulator, slot);
      builder_.setInsertionPointAfter(sum.lastUse);
      tile::ArriveOp::create(builder_, empty, slot, IntegerAttr());
    }
    user.advance(builder_);
    for (const facts::Access &access :
         sum.isPrimed ? SmallVector<facts::Access>() : facts::accessesTo(accumulator, consumer_))
      redirect(*access.operand, isa<blackwell::GemmOp>(access.op()) ? filled : used);
    for (blackwell::GemmOp gemm : sum.gemms) {
      gemm.setWaits(false);
      moved_.insert(gemm);
    }
  }

  /// The ops by which the consumer goes round one of the producer's rings.
  struct Ring {
    SmallVector<Operation *> steps;
    bool isIssuers = false;
    bool isConsumers = false;
  };

  /// Whether the consumer, by waiting for an accumulator, always learns that the issuer has passed `step`.
  bool precedesResult(Operation *step) const {
    return llvm::any_of(sums_, [&](const Sum &sum) {
      Operation *statement = sum.last->getBlock()->findAncestorOpInBlock(*step);
      return statement && !sum.last->isBeforeInBlock(statement);
    });
  }

  llvm::MapVector<Value, Ring> findRings() {
    auto batchOf = [](Operation *op, StringRef mark) { return op->getAttrOfType<IntegerAttr>(mark); };
    DenseMap<Attribute, Value> emptyOf;
    for (tile::ArriveOp release : collect<tile::ArriveOp>(consumer_))
      if (Attribute batch = batchOf(release, attrs::releases))
        emptyOf[batch] = release.getBarriers();
    llvm::MapVector<Value, Ring> rings;
    consumer_.walk([&](Operation *op) {
      for (StringRef mark : {attrs::acquires, attrs::releases})
        if (Value empty = emptyOf.lookup(batchOf(op, mark)))
          rings[empty].steps.push_back(op);
      // A load has to be over before its bytes are reused, even if no gemm came to read them.
      if (Value empty = emptyOf.lookup(batchOf(op, attrs::acquires)); empty && !precedesResult(op))
        rings[empty].isConsumers = true;
    });
    for (const facts::Access &access : facts::accessesOf(consumer_)) {
      tile::RegionOp region = tile::regionOf(access.operand->get());
      auto slot = (region ? region.getBuffer() : access.operand->get()).getDefiningOp<tile::SlotOp>();
      if (Value empty = slot ? emptyOf.lookup(batchOf(slot, attrs::batch)) : Value())
        (moved_.contains(access.op()) ? rings[empty].isIssuers : rings[empty].isConsumers) = true;
    }
    return rings;
  }

  void shareRings() {
    for (auto &[empty, ring] : findRings()) {
      if (!ring.isIssuers)
        continue;
      tile::AllocOp barriers = facts::allocOf(empty);
      ArrayRef<int32_t> arrivals = *barriers.getArrivals();
      barriers.setArrivals(SmallVector<int32_t>(arrivals.size(), 1 + (ring.isConsumers ? arrivals.front() : 0)));
      for (Operation *step : ring.steps) {
        if (!ring.isConsumers)
          dropped_.insert(step);
        if (auto release = dyn_cast<tile::ArriveOp>(step)) {
          OpBuilder builder(release);
          moved_.insert(blackwell::CommitOp::create(builder, release.getLoc(), barriers, release.getIndex()));
        } else if (!isa<tile::FenceOp>(step)) {
          need(step);
        }
        // Each role has its own copy of the cursor, from its start on.
        if (auto advance = dyn_cast<tile::StoreOp>(step))
          for (Operation *user : advance.getBuffer().getUsers())
            if (isa<tile::StoreOp>(user))
              need(user);
      }
    }
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  ir::Builder builder_;
  SmallVector<Sum> sums_;
  RoleSlice slice_;
  tile::RoleOp consumer_;
  SetVector<Operation *> moved_;  ///< What the issuer does in place of the consumer.
  DenseSet<Operation *> dropped_; ///< The consumer's steps round rings that it no longer reads.
  DenseSet<Operation *> needed_;
};

} // namespace

void expandRolesWithIssuer(tile::LaunchOp launch, PassContext &context) {
  Issuer issuer(launch, context);
  bool isAdded = context.gpu.hasTmem() && !arrangesOwnThreads(launch) && issuer.plan();
  expandRoles(launch, context);
  if (isAdded)
    issuer.split();
}

} // namespace tw::passes
