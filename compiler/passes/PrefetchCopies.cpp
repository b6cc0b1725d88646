// Software-pipelines the loops whose copies are planned to run ahead with cp.async. With S stages:
//
//     issue trips 0 to S-2, a group each
//     each trip: wait until S-2 groups are left; barrier; issue the trip S-1 ahead; do this trip's work
//
// The one barrier both publishes this trip's tiles and frees the slot that the last trip read. A gather reads its
// indices a trip before it is issued.
//
// With two stages that keeps one trip's loads in flight, and none while it waits. So a loop that reads its tiles first
// and computes afterwards takes a second barrier between the two, and refills the slot there, two trips ahead.
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Gather.h"
#include "passes/schedule/Schedule.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// With smaller stages an SM holds enough blocks to hide the wait, and a second barrier costs more than it gains.
constexpr int64_t leastRefilledBytes = 8192;

class LoopPrefetcher {
public:
  LoopPrefetcher(scf::ForOp loop, ArrayRef<const facts::Fill *> fills, const facts::Fills &analysis,
                 std::optional<int> asked)
      : loop_(loop), fills_(fills), builder_(fills.empty() ? loop.getLoc() : fills.front()->copy->getLoc(), loop),
        stages_(stagesOf(loop)), threads_(loop->getParentOfType<tile::LaunchOp>().getThreads()), asked_(asked) {
    for (tile::ParallelOp gather : gathersOf(loop, attrs::prefetches))
      if (gather->getParentOp() == loop) {
        gathers_.push_back({schedule::Gather(gather), schedule::Gather(gather).uses()});
        gathers_.back().tables = gathers_.back().gather.createTables(builder_, threads_);
        slice_.insert_range(*analysis.sliceOf(gathers_.back().gather.inputs()));
      }
    for (const facts::Fill *fill : fills)
      if (auto slice = analysis.sliceOf(fill->copy->getOperand(0)))
        slice_.insert_range(*slice);
    for (Operation &op : *loop.getBody())
      if (slice_.contains(&op))
        indexOps_.push_back(&op);
  }

  void run() {
    Int start(builder_, loop_.getLowerBound());
    Int step(builder_, loop_.getStep());
    lookUp(start);
    Operation *afterReads = findWorkAfterReads();
    int64_t ahead = afterReads ? stages_ : stages_ - 1;
    ir::createUnrolled(builder_, ahead, [&](Int trip) { issue(start + trip * step, trip); });

    builder_.setInsertionPointToStart(loop_.getBody());
    Int position(builder_, loop_.getInductionVar());
    Int trip = (position - start) / step;
    tile::WaitOp::create(builder_, tile::Queue::Copies, ahead - 1, ValueRange());
    if (feedsWgmma())
      tile::FenceOp::create(builder_);
    tile::SyncOp::create(builder_);
    auto refill = [&] { issue(position + step * ahead, ((trip + ahead) % stages_).resize(32)); };
    if (!afterReads)
      refill();
    Value slot = (trip % stages_).resize(32);
    for (const facts::Fill *fill : fills_)
      redirectToSlot(builder_, *fill, slot);
    if (afterReads) {
      builder_.setInsertionPoint(afterReads);
      tile::SyncOp::create(builder_);
      refill();
    }
    for (const facts::Fill *fill : fills_)
      fill->copy->erase();
    for (Gathered &each : gathers_) {
      Value source = tile::SlotOp::create(builder_, each.gather.buffer(), slot);
      for (const facts::Access &use : each.uses)
        redirect(*use.operand, source);
    }
    for (Gathered &each : gathers_)
      each.gather.loop.erase();
  }

private:
  struct Gathered {
    schedule::Gather gather;
    SmallVector<facts::Access> uses;
    SmallVector<Value> tables;
  };

  /// What follows the trip's last read of its tiles, if a parallel loop is still to come; else null.
  Operation *findWorkAfterReads() const {
    int64_t stageBytes = 0;
    for (const facts::Fill *fill : fills_)
      stageBytes += slotBytesOf(fill->buffer());
    if (stages_ != 2 || !gathers_.empty() || asked_.value_or(stageBytes >= leastRefilledBytes) == 0 || feedsWgmma() ||
        ir::holdsAny<tile::GemmOp, tile::CommitOp>(loop_))
      return nullptr;
    Operation *last = fills_.front()->lastUse;
    for (const facts::Fill *fill : fills_)
      last = last->isBeforeInBlock(fill->lastUse) ? fill->lastUse : last;
    for (Operation *op = last->getNextNode(); op; op = op->getNextNode())
      if (ir::holdsAny<tile::ParallelOp>(op))
        return last->getNextNode();
    return nullptr;
  }

  bool feedsWgmma() const {
    return llvm::any_of(fills_, [](const facts::Fill *fill) { return llvm::any_of(fill->uses, facts::isByWgmma); }) ||
           llvm::any_of(gathers_, [](const Gathered &each) { return llvm::any_of(each.uses, facts::isByWgmma); });
  }

  /// Builds `body` for a trip, if the loop has it.
  void atTrip(Int position, function_ref<void(IRMapping &)> body) {
    ir::createIf(builder_, position < Int(builder_, loop_.getUpperBound()), [&] {
      IRMapping mapping;
      // The position is in range already; saying so lets later passes drop guards.
      Int last = Int(builder_, loop_.getUpperBound()) - 1;
      mapping.map(loop_.getInductionVar(), Value(ir::constantOf(loop_.getStep()) == 1 ? position.min(last) : position));
      for (Operation *op : indexOps_)
        builder_.clone(*op, mapping);
      body(mapping);
    });
  }

  void lookUp(Int position) {
    if (!gathers_.empty())
      atTrip(position, [&](IRMapping &mapping) {
        for (Gathered &each : gathers_)
          each.gather.lookUp(builder_, mapping, each.tables);
      });
  }

  /// A group is committed even past the end, so that the count of groups in flight stays the same.
  void issue(Int position, Int slot) {
    atTrip(position, [&](IRMapping &mapping) {
      for (Gathered &each : gathers_)
        each.gather.copy(builder_, mapping, each.tables, slot, threads_);
      for (const facts::Fill *fill : fills_) {
        tile::CopyOp copy = fill->copy;
        mapping.map(copy.getDest(), wholeOf(builder_, tile::SlotOp::create(builder_, fill->buffer(), slot)));
        builder_.clone(*copy, mapping);
      }
    });
    tile::CommitOp::create(builder_);
    if (!gathers_.empty())
      lookUp(position + Int(builder_, loop_.getStep()));
  }

  scf::ForOp loop_;
  ArrayRef<const facts::Fill *> fills_;
  ir::Builder builder_;
  int64_t stages_;
  int64_t threads_;
  std::optional<int> asked_; ///< The choice `early-loads`.
  SmallVector<Gathered, 2> gathers_;
  DenseSet<Operation *> slice_;
  SmallVector<Operation *> indexOps_;
};

} // namespace

void prefetchCopies(tile::LaunchOp launch, PassContext &context) {
  facts::Fills fills(launch);
  llvm::MapVector<Operation *, SmallVector<const facts::Fill *>> byLoop;
  for (const facts::Fill &fill : fills.all())
    if (goesVia(fill.copy, attrs::viaPrefetch))
      byLoop[fill.copy->getParentOp()].push_back(&fill);
  for (tile::ParallelOp gather : gathersOf(launch, attrs::prefetches))
    byLoop[gather->getParentOp()];
  for (auto &[loop, loopFills] : byLoop)
    LoopPrefetcher(cast<scf::ForOp>(loop), loopFills, fills, context.tuning.choice("early-loads")).run();
}

} // namespace tw::passes
