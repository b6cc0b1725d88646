// Splits a launch into a producer, which issues the planned TMA loads, and consumers, which do everything else.
//
// Each buffer is a ring of slots with a `full` and an `empty` mbarrier for each. Both roles walk the author's control
// flow and count fills in the same order, so they agree on the slot and phase whatever the loops and branches are.
#include "ir/Scalars.h"
#include "passes/Clone.h"
#include "passes/Cursor.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/Tma.h"
#include "passes/schedule/Batches.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

struct Ring {
  Value full;
  Value empty;
  Cursor producer;
  Cursor consumer;
  int64_t slots;
};

/// Fills that are awaited and released together.
struct Batch {
  SmallVector<const facts::Fill *> fills;
  size_t ring;

  const facts::Fill &last() const { return *fills.back(); }
};

class RoleExpander {
public:
  RoleExpander(tile::LaunchOp launch, ArrayRef<int> roles)
      : launch_(launch), roles_(roles), fills_(launch), builder_(launch.getLoc(), launch.getContext()) {}

  void run() {
    SmallVector<Operation *> work = statementsOf(launch_);
    int threads = static_cast<int>(launch_.getThreads());
    producer_ = createRole("producer", threads, roles_[0], roles_[1]);
    producer_.setSingle(true);
    consumer_ = createRole("consumer", 0, threads, roles_[2]);
    formBatches();

    builder_.setInsertionPointToEnd(producer_.getBody());
    for (Operation *op : work)
      slice_.clone(builder_, op, mapping_, [&](Operation *inner) { return produceAt(inner); });
    for (Operation *op : work)
      op->moveBefore(consumer_.getBody(), consumer_.getBody()->end());
    for (scf::ForOp loop : collect<scf::ForOp>(consumer_))
      if (canLeaveGemmsInFlight(loop))
        leaveGemmsInFlight(loop);
    for (const Batch &batch : batches_)
      consume(batch);
    for (const Batch &batch : batches_)
      for (const facts::Fill *fill : batch.fills)
        fill->copy->erase();
  }

private:
  tile::RoleOp createRole(StringRef name, int first, int count, int registers) {
    builder_.setInsertionPointToEnd(launch_.getBody());
    auto role = tile::RoleOp::create(builder_, name, first, count, false,
                                     registers == 0 ? IntegerAttr() : builder_.getI32IntegerAttr(registers));
    role.getBodyRegion().emplaceBlock();
    role->setAttr(attrs::added, builder_.getUnitAttr());
    return role;
  }

  size_t createRing(tile::AllocOp buffer) {
    auto slots = static_cast<int64_t>(buffer.getSlots().value_or(1));
    builder_.setLoc(buffer.getLoc());
    auto barriers = [&](StringRef suffix, unsigned arrivals) {
      tile::AllocOp alloc = createBuffer(builder_, buffer.getName() + suffix, slots, DType::Int64, tile::Scope::Shared);
      alloc.setArrivals(SmallVector<int32_t>(slots, static_cast<int32_t>(arrivals)));
      return alloc;
    };
    // A wait for parity 1 passes on a fresh barrier, so the producer finds every slot empty at first.
    builder_.setInsertionPointToEnd(producer_.getBody());
    Cursor producer(builder_, buffer.getName() + ".fill", slots, 1);
    builder_.setInsertionPointToEnd(consumer_.getBody());
    Cursor consumer(builder_, buffer.getName() + ".use", slots, 0);
    rings_.push_back(
        {barriers(".full", 1), barriers(".empty", launch_.getThreads() / warpSize), producer, consumer, slots});
    return rings_.size() - 1;
  }

  void formBatches() {
    DenseMap<Operation *, int> fillCounts;
    for (const facts::Fill &fill : fills_.all())
      ++fillCounts[fill.buffer()];
    DenseMap<Operation *, size_t> ringOfBuffer;
    for (const facts::Fill &fill : fills_.all()) {
      if (!goesVia(fill.copy, attrs::viaTma))
        continue;
      auto *batch = llvm::find_if(batches_, [&](const Batch &other) {
        const facts::Fill &peer = other.last();
        return peer.firstUse == fill.firstUse && peer.lastUse == fill.lastUse && fillCounts[peer.buffer()] == 1 &&
               fillCounts[fill.buffer()] == 1 && peer.buffer().getSlots() == fill.buffer().getSlots();
      });
      if (batch == batches_.end()) {
        if (!ringOfBuffer.contains(fill.buffer()))
          ringOfBuffer[fill.buffer()] = createRing(fill.buffer());
        batch = &batches_.emplace_back(Batch{{}, ringOfBuffer[fill.buffer()]});
      }
      batch->fills.push_back(&fill);
      slice_.walkTo(fill.copy);
      if (std::optional<SetVector<Operation *>> inputs = fills_.sliceOf(facts::Fills::inputsOf(fill.copy)))
        slice_.compute(inputs->getArrayRef());
    }
  }

  /// The producer issues a batch where its last copy stands, so that gives its number.
  void mark(StringRef name, const Batch &batch, function_ref<void()> build) {
    schedule::markBatch(builder_, name, &batch.last() - fills_.all().data(), build);
  }

  void produce(const Batch &batch) {
    const Ring &ring = rings_[batch.ring];
    builder_.setLoc(batch.fills.front()->copy->getLoc());
    Value slot = ring.producer.slot(builder_);
    tile::AwaitOp::create(builder_, ring.empty, slot, ring.producer.phase(builder_));
    int64_t bytes = 0;
    for (const facts::Fill *fill : batch.fills)
      bytes += TmaCopy(fill->copy).bytes();
    tile::ArriveOp::create(builder_, ring.full, slot, builder_.getI64IntegerAttr(bytes));
    for (const facts::Fill *fill : batch.fills) {
      tile::CopyOp copy = fill->copy;
      builder_.setLoc(copy.getLoc());
      Value dest = wholeOf(builder_, tile::SlotOp::create(builder_, fill->buffer(), slot));
      tile::TmaLoadOp::create(builder_, mapping_.lookupOrDefault(copy.getSource()), dest, ring.full, slot)
          ->setDiscardableAttrs(copy->getDiscardableAttrDictionary());
    }
    ring.producer.advance(builder_);
  }

  bool produceAt(Operation *op) {
    const Batch *batch = llvm::find_if(batches_, [&](const Batch &each) { return each.last().copy == op; });
    if (batch != batches_.end())
      mark(attrs::acquires, *batch, [&] { produce(*batch); });
    return batch != batches_.end();
  }

  /// True of a loop that only multiplies tiles from rings: nothing in it reads an accumulator.
  bool canLeaveGemmsInFlight(scf::ForOp loop) {
    bool hasGemm = false;
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (auto gemm = dyn_cast<tile::GemmOp>(op)) {
        if (!gemm.getWgmma() || gemm.getMetadata() ||
            tile::regionOf(gemm.getA()).getBufferType().getScope() != tile::Scope::Shared)
          return false;
        hasGemm = true;
      } else if (auto copy = dyn_cast<tile::CopyOp>(op)) {
        // The consumers hold the slot before while they wait for the next, so a buffer is filled once a trip.
        auto sameBuffer = [&](tile::CopyOp other) {
          return facts::rootOf(other.getDest()) == facts::rootOf(copy.getDest());
        };
        if (!goesVia(copy, attrs::viaTma) || facts::allocOf(copy.getDest()).getSlots().value_or(1) < 2 ||
            llvm::count_if(loop.getOps<tile::CopyOp>(), sameBuffer) > 1)
          return false;
      } else if (!isMemoryEffectFree(&op) && !isa<tile::LoadOp>(op)) {
        return false;
      } else if (auto load = dyn_cast<tile::LoadOp>(op)) {
        if (!llvm::is_contained({tile::Scope::Global, tile::Scope::Local}, load.getBuffer().getType().getScope()))
          return false;
      }
    }
    return hasGemm;
  }

  /// Each trip waits only for the gemms of the trip before, and then releases that trip's slots.
  void leaveGemmsInFlight(scf::ForOp loop) {
    SmallVector<tile::GemmOp> gemms = collect<tile::GemmOp>(loop);
    builder_.setLoc(gemms.back().getLoc());
    auto releasePrevious = [&](Value condition) {
      ir::createIf(builder_, condition, [&] {
        for (const Batch &batch : batches_)
          if (batch.last().copy->getParentOp() == loop)
            tile::ArriveOp::create(builder_, rings_[batch.ring].empty,
                                   rings_[batch.ring].consumer.previousSlot(builder_), IntegerAttr());
      });
    };
    Int start(builder_, loop.getLowerBound());
    builder_.setInsertionPoint(loop.getBody()->getTerminator());
    tile::WaitOp::create(builder_, tile::Queue::Gemms, gemms.size(), ValueRange());
    releasePrevious(start < Int(builder_, loop.getInductionVar()));

    builder_.setInsertionPointAfter(loop);
    SetVector<Value> accumulators;
    for (tile::GemmOp gemm : gemms) {
      gemm.setAsync(true);
      accumulators.insert(facts::rootOf(gemm.getC()));
    }
    SmallVector<Value> filled;
    for (Value accumulator : accumulators)
      filled.push_back(wholeOf(builder_, accumulator));
    tile::WaitOp::create(builder_, tile::Queue::Gemms, 0, filled);
    releasePrevious(start < Int(builder_, loop.getUpperBound()));
    inFlightLoops_.insert(loop);
  }

  void consume(const Batch &batch) {
    const Ring &ring = rings_[batch.ring];
    const facts::Fill &last = batch.last();
    builder_.setLoc(batch.fills.front()->copy->getLoc());
    builder_.setInsertionPoint(last.firstUse);
    bool isInFlight = inFlightLoops_.contains(last.copy->getParentOp());
    Value slot;
    mark(attrs::acquires, batch, [&] {
      slot = ring.consumer.slot(builder_);
      tile::AwaitOp::create(builder_, ring.full, slot, ring.consumer.phase(builder_));
      if (!isInFlight)
        ring.consumer.advance(builder_);
    });
    bool needsFence = false;
    for (const facts::Fill *fill : batch.fills) {
      mark(attrs::batch, batch, [&] { redirectToSlot(builder_, *fill, slot); });
      needsFence |= !llvm::all_of(fill->uses, facts::isByWgmma);
    }
    if (isInFlight) {
      builder_.setInsertionPoint(last.copy->getBlock()->getTerminator());
      return ring.consumer.advance(builder_);
    }
    // The last gemms of an inner loop read the slot until the wait that follows it.
    Operation *end = last.lastUse;
    while (inFlightLoops_.contains(last.lastUse) && !isa<tile::WaitOp>(end))
      end = end->getNextNode();
    builder_.setInsertionPointAfter(end);
    mark(attrs::releases, batch, [&] {
      // An mbarrier alone does not hold TMA back until ordinary loads have read the slot.
      if (needsFence)
        tile::FenceOp::create(builder_);
      tile::ArriveOp::create(builder_, ring.empty, slot, IntegerAttr());
    });
  }

  tile::LaunchOp launch_;
  ArrayRef<int> roles_;
  facts::Fills fills_;
  ir::Builder builder_;
  tile::RoleOp producer_;
  tile::RoleOp consumer_;
  SmallVector<Ring> rings_;
  SmallVector<Batch> batches_;
  RoleSlice slice_;
  DenseSet<Operation *> inFlightLoops_;
  IRMapping mapping_;
};

} // namespace

void expandRoles(tile::LaunchOp launch, PassContext &) {
  if (auto roles = launch->getAttrOfType<DenseI32ArrayAttr>(attrs::roles))
    RoleExpander(launch, roles.asArrayRef()).run();
  launch->removeAttr(attrs::roles);
}

} // namespace tw::passes
