// Gives the loops that gather a tile's rows by index to two more warps of the producer's group, which run ahead with
// cp.async. Each tile is a ring, as those that TMA fills are.
#include "ir/Roles.h"
#include "ir/RunsAhead.h"
#include "passes/Clone.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Batches.h"
#include "passes/schedule/Gather.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;

namespace tw::passes {
namespace {

using namespace schedule;

/// The batches of gathers are numbered after those of TMA.
constexpr int64_t firstBatch = 1 << 20;

class GatherExpander {
public:
  GatherExpander(tile::LaunchOp launch, ArrayRef<tile::ParallelOp> loops)
      : loops_(loops), consumer_(consumerOf(launch)), builder_(launch.getLoc(), launch.getContext()) {
    tile::RoleOp producer = *launch.getOps<tile::RoleOp>().begin();
    builder_.setInsertionPointToEnd(launch.getBody());
    role_ = tile::RoleOp::create(builder_, "gatherer", producer.getFirst() + warpGroupSize - gatherThreads,
                                 gatherThreads, false, producer.getRegistersAttr());
    role_.getBodyRegion().emplaceBlock();
    role_->setAttr(attrs::added, builder_.getUnitAttr());
    role_->setAttr(ir::runsAheadAttr, builder_.getUnitAttr());
    producer.setCount(warpGroupSize - gatherThreads);
    facts::Fills fills(launch);
    for (tile::ParallelOp loop : loops) {
      slice_.walkTo(loop);
      if (std::optional<SetVector<Operation *>> inputs = fills.sliceOf(Gather(loop).inputs()))
        slice_.compute(inputs->getArrayRef());
    }
  }

  void run() {
    for (tile::ParallelOp loop : loops_)
      rings_.push_back(createRing(Gather(loop)));
    builder_.setInsertionPointToEnd(role_.getBody());
    for (Operation &op : *consumer_.getBody())
      slice_.clone(builder_, &op, mapping_, [&](Operation *inner) { return produceAt(inner); });
    // A thread may not end while its copies are on their way.
    tile::CommitOp::create(builder_);
    tile::WaitOp::create(builder_, tile::Queue::Copies, 0, ValueRange());
    for (auto [index, loop] : llvm::enumerate(loops_))
      consume(Gather(loop), rings_[index], firstBatch + static_cast<int64_t>(index));
    for (tile::ParallelOp loop : loops_)
      loop.erase();
  }

private:
  struct Ring {
    Value full, empty;
    Cursor gatherer, consumer;
  };

  Ring createRing(Gather gather) {
    auto slots = static_cast<int64_t>(gather.buffer().getSlots().value_or(1));
    StringRef name = gather.buffer().getName();
    builder_.setLoc(gather.buffer().getLoc());
    auto barriers = [&](StringRef suffix, int64_t arrivals) {
      tile::AllocOp alloc = createBuffer(builder_, name + suffix, slots, DType::Int64, tile::Scope::Shared);
      alloc.setArrivals(SmallVector<int32_t>(slots, static_cast<int32_t>(arrivals)));
      return alloc;
    };
    builder_.setInsertionPointToEnd(role_.getBody());
    Cursor gatherer(builder_, name + ".fill", slots, 1);
    builder_.setInsertionPointToStart(consumer_.getBody());
    Cursor consumer(builder_, name + ".use", slots, 0);
    return {barriers(".full", gatherThreads), barriers(".empty", consumer_.getCount() / warpSize), gatherer, consumer};
  }

  bool produceAt(Operation *op) {
    const auto *found = llvm::find_if(loops_, [&](Operation *loop) { return loop == op; });
    if (found != loops_.end())
      produce(Gather(*found), rings_[found - loops_.begin()]);
    return found != loops_.end();
  }

  /// The rows' indices are read before the wait for the slot, so that their latency passes meanwhile.
  void produce(Gather gather, const Ring &ring) {
    builder_.setLoc(gather.loop.getLoc());
    SmallVector<Value> tables = gather.createTables(builder_, gatherThreads);
    gather.lookUp(builder_, mapping_, tables);
    Value slot = ring.gatherer.slot(builder_);
    tile::AwaitOp::create(builder_, ring.empty, slot, ring.gatherer.phase(builder_));
    gather.copy(builder_, mapping_, tables, slot, gatherThreads);
    tile::SignalOp::create(builder_, tile::Signal::ArriveAfterCopies, ring.full, slot, Value(), Value());
    ring.gatherer.advance(builder_);
  }

  void consume(Gather gather, const Ring &ring, int64_t batch) {
    SmallVector<facts::Access> uses = gather.uses();
    llvm::erase_if(uses, [&](const facts::Access &use) { return !consumer_->isAncestor(use.op()); });
    Block *block = gather.loop->getBlock();
    builder_.setLoc(gather.loop.getLoc());
    builder_.setInsertionPoint(block->findAncestorOpInBlock(*uses.front().op()));
    Value slot;
    markBatch(builder_, attrs::acquires, batch, [&] {
      slot = ring.consumer.slot(builder_);
      tile::AwaitOp::create(builder_, ring.full, slot, ring.consumer.phase(builder_));
      ring.consumer.advance(builder_);
    });
    markBatch(builder_, attrs::batch, batch, [&] {
      Value source = tile::SlotOp::create(builder_, gather.buffer(), slot);
      for (const facts::Access &use : uses)
        redirect(*use.operand, source);
    });
    builder_.setInsertionPointAfter(block->findAncestorOpInBlock(*uses.back().op()));
    markBatch(builder_, attrs::releases, batch,
              [&] { tile::ArriveOp::create(builder_, ring.empty, slot, IntegerAttr()); });
  }

  ArrayRef<tile::ParallelOp> loops_;
  tile::RoleOp consumer_;
  ir::Builder builder_;
  tile::RoleOp role_;
  SmallVector<Ring> rings_;
  RoleSlice slice_;
  IRMapping mapping_;
};

} // namespace

void expandGathers(tile::LaunchOp launch, PassContext &) {
  if (SmallVector<tile::ParallelOp> loops = gathersOf(launch); !loops.empty())
    GatherExpander(launch, loops).run();
}

void settleGathers(tile::LaunchOp launch) {
  for (tile::ParallelOp loop : gathersOf(launch)) {
    if (loop->hasAttr(attrs::asyncBytes))
      continue;
    ir::Builder builder(loop.getLoc(), loop->getNextNode());
    tile::FenceOp::create(builder);
    cast<tile::SignalOp>(*builder.getInsertionPoint()).setKind(tile::Signal::Arrive);
  }
}

} // namespace tw::passes
