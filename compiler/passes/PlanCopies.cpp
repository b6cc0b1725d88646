// Chooses how each copy between global and shared memory travels, and gives pipelined buffers their slots.
#include "ir/Holds.h"
#include "ir/Roles.h"
#include "ir/ScheduleHints.h"
#include "ir/Thread.h"
#include "passes/Latency.h"
#include "passes/Rewrite.h"
#include "passes/Stores.h"
#include "passes/Tiles.h"
#include "passes/Tma.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::passes {
namespace {

bool goesBetween(tile::CopyOp copy, tile::Scope from, tile::Scope to) {
  return tile::regionOf(copy.getSource()).getBufferType().getScope() == from &&
         tile::regionOf(copy.getDest()).getBufferType().getScope() == to;
}

void setString(Operation *op, StringRef name, const Twine &text) {
  op->setAttr(name, StringAttr::get(op->getContext(), text));
}

/// A TMA store may not start at a negative index. Keeps the copy from doing so, and gives the condition under which
/// that changes nothing; null if it never does.
Value clampStart(tile::CopyOp store) {
  ir::Builder builder(store.getLoc(), store);
  tile::RegionOp dest = tile::regionOf(store.getDest());
  facts::Indices facts;
  SmallVector<Value> offsets(dest.getOffsets());
  Value isUnchanged;
  for (Value &offset : offsets) {
    if (facts.rangeOf(offset).low >= 0)
      continue;
    ir::Int index(builder, offset);
    isUnchanged = ir::createAnd(builder, isUnchanged, index.like(-1) < index);
    offset = index.max(index.like(0));
  }
  if (isUnchanged)
    store.getDestMutable().set(tile::RegionOp::create(builder, dest.getBuffer(), offsets, dest.getExtents()));
  return isUnchanged;
}

class CopyPlanner {
public:
  CopyPlanner(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), fills_(launch), isScheduledByHand_(arrangesOwnThreads(launch)) {
    for (tile::CopyOp copy : collect<tile::CopyOp>(launch))
      if (goesBetween(copy, tile::Scope::Global, tile::Scope::Shared))
        loads_[copy] = obstacleToProducer(copy);
  }

  void run() {
    if (context_.tuning.stages)
      for (scf::ForOp loop : collect<scf::ForOp>(launch_))
        if (stagesOf(loop) > 0)
          loop->setAttr(tile::stagesAttr, Builder(loop).getI32IntegerAttr(*context_.tuning.stages));
    chooseProducerLoads();
    for (auto &[copy, obstacle] : loads_)
      if (obstacle.empty())
        planTmaLoad(copy);
    DenseSet<Value> written = facts::writtenRoots(launch_);
    for (auto &[copy, obstacle] : loads_)
      if (!obstacle.empty())
        planThreadLoad(copy, obstacle, written.contains(facts::rootOf(copy.getSource())));
    for (tile::CopyOp copy : collect<tile::CopyOp>(launch_))
      if (goesBetween(copy, tile::Scope::Shared, tile::Scope::Global))
        planStore(copy);
    describePipelines();
  }

private:
  std::string obstacleToProducer(tile::CopyOp copy) {
    Obstacle obstacle = TmaCopy(copy).obstacle(context_);
    if (obstacle.reason.empty())
      return obstacleInSchedule(copy);
    if (!obstacle.cure.empty() && pipelineAround(copy) && obstacleInSchedule(copy).empty())
      hintAt(copy, Code::LostTma, "this load does not use TMA", obstacle, context_);
    return obstacle.reason;
  }

  std::string obstacleInSchedule(tile::CopyOp copy) {
    if (copy->getParentOfType<tile::RoleOp>() || isScheduledByHand_)
      return "the kernel arranges its own threads, so no producer is added";
    if (launch_->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_warp_specialized"))
      return "`tl.disable_warp_specialized` is set";
    if (context_.ambition == Ambition::NoRoles)
      return "a producer's buffers would not fit shared memory";
    if (scf::ForOp loop = pipelineAround(copy); loop && loop->hasAttr(withoutProducerAttr))
      return "the source's loop is serial, and a producer would leave room for fewer blocks";
    if (launch_.getThreads() % warpSize != 0 || launch_.getThreads() + warpSize > maxThreadsPerBlock)
      return "the block has no room for a producer warp";
    return fills_.obstacleToRunningAhead(copy);
  }

  /// A producer pays where it feeds a pipelined loop. It then takes the loads before that loop's end as well, but
  /// only if it can do all the fills of their buffers.
  void chooseProducerLoads() {
    DenseSet<Value> mixed;
    auto block = [&](function_ref<bool(tile::CopyOp)> applies, StringRef reason) {
      for (auto &[copy, obstacle] : loads_) {
        if (obstacle.empty() && applies(copy))
          obstacle = reason;
        if (!obstacle.empty())
          mixed.insert(facts::rootOf(copy.getDest()));
      }
    };
    auto isMixed = [&](tile::CopyOp copy) { return mixed.contains(facts::rootOf(copy.getDest())); };
    block([](tile::CopyOp) { return false; }, "");
    block(isMixed, "another copy into this buffer cannot use it");

    DenseSet<Value> wanted;
    DenseSet<Value> earlier;
    for (auto &[copy, obstacle] : loads_) {
      earlier.insert(facts::rootOf(copy.getDest()));
      if (obstacle.empty() && pipelineAround(copy))
        wanted = earlier;
    }
    block([&](tile::CopyOp copy) { return !wanted.contains(facts::rootOf(copy.getDest())); },
          "only loads in or before a pipelined loop get a producer warp");
  }

  static void addSlots(tile::CopyOp copy, int64_t slots) {
    tile::AllocOp buffer = facts::allocOf(copy.getDest());
    buffer.setSlots(std::max<int64_t>(slots, static_cast<int64_t>(buffer.getSlots().value_or(1))));
  }

  void planTmaLoad(tile::CopyOp copy) {
    scf::ForOp loop = pipelineAround(copy);
    setString(copy, attrs::via, attrs::viaTma);
    auto depth = facts::allocOf(copy.getDest())->getAttrOfType<IntegerAttr>(tile::depthAttr);
    addSlots(copy, depth && !context_.tuning.stages ? depth.getInt() : (loop ? stagesOf(loop) : 1));
    producerBuffers_.insert(facts::rootOf(copy.getDest()));
    if (loop)
      producerLoops_.insert(loop);
    context_.hasLowerRung = true;
    commitToTma(copy, context_, "whole tile, rows aligned to 16 B; the producer warp issues it ahead");
  }

  /// A prefetched buffer has one slot for each trip.
  std::string obstacleToPrefetch(tile::CopyOp copy, scf::ForOp loop) const {
    if (copy->getParentOp() != loop)
      return "it is under a condition";
    for (const facts::Fill &fill : fills_.all())
      if (fill.copy != copy && fill.buffer() == facts::allocOf(copy.getDest()) && loop->isAncestor(fill.copy))
        return llvm::formatv("a trip fills `{0}` more than once", facts::nameOf(copy.getDest()));
    auto isAssignedInLoop = [&](Operation *op) { return isa<tile::StoreOp>(op) && loop->isAncestor(op); };
    if (auto slice = fills_.sliceOf(copy.getSource()); slice && llvm::any_of(*slice, isAssignedInLoop))
      return "its position depends on a variable that the loop assigns";
    return fills_.obstacleToRunningAhead(copy);
  }

  void planThreadLoad(tile::CopyOp copy, StringRef obstacle, bool sourceIsWritten) {
    if (copy.getAsync()) {
      setString(copy, attrs::via, attrs::viaPrefetch);
      ir::Builder builder(copy.getLoc(), copy->getBlock(), std::next(copy->getIterator()));
      tile::CommitOp::create(builder);
      return;
    }
    std::string why = ("not TMA: " + obstacle).str();
    scf::ForOp loop = pipelineAround(copy);
    bool prefetches = loop && stagesOf(loop) > 1;
    if (prefetches) {
      std::string late = obstacleToPrefetch(copy, loop);
      prefetches = late.empty();
      if (!prefetches)
        why = (late == obstacle ? "neither TMA nor prefetched: " : why + "; not prefetched: ") + late;
    }
    if (prefetches) {
      addSlots(copy, stagesOf(loop));
      prefetchLoops_.insert(loop);
    }
    if (!sourceIsWritten)
      setString(copy, attrs::via, prefetches ? attrs::viaPrefetch : attrs::viaAsync);
    setString(copy, attrs::why, why);
  }

  void planStore(tile::CopyOp copy) {
    tile::RegionOp source = tile::regionOf(copy.getSource());
    Value dest = copy.getDest();
    // One instruction of one warp stores this much, and needs no fence or wait.
    constexpr int64_t fewBytes = 256;
    if (TmaCopy(copy).bytes() <= fewBytes && context_.gpu.hasTma())
      return setString(copy, attrs::why, "not TMA: threads store so few bytes sooner");
    Value startsInside = clampStart(copy);
    Obstacle obstacle = obstacleToTmaStore(TmaCopy(copy), context_);
    // A role that names its slot waits for the store before it hands the slot on.
    if (source.getBuffer().getDefiningOp<tile::SlotOp>() ||
        (!producerBuffers_.contains(facts::rootOf(source)) && !facts::allocOf(source).getSlots()))
      hintAt(copy, Code::LostTma, "this store does not use TMA", obstacle, context_);
    else if (obstacle.reason.empty())
      obstacle.reason = llvm::formatv("`{0}` is also filled ahead", facts::nameOf(source));
    if (!obstacle.reason.empty()) {
      copy.getDestMutable().set(dest);
      return setString(copy, attrs::why, "not TMA: " + obstacle.reason);
    }
    if (startsInside) {
      ir::Builder builder(copy.getLoc(), copy);
      auto branch = scf::IfOp::create(builder, startsInside, true);
      copy->moveBefore(branch.thenYield());
      builder.setInsertionPoint(branch.elseYield());
      tile::CopyOp::create(builder, source, dest, true);
    }
    replaceByTmaStore(copy, source, context_, "rows aligned to 16 B");
  }

  void describePipelines() {
    for (scf::ForOp loop : collect<scf::ForOp>(launch_)) {
      if (stagesOf(loop) == 0)
        continue;
      std::string stages = formatCount(stagesOf(loop), "stage");
      std::string why;
      if (auto authored = loop->getAttrOfType<IntegerAttr>(authoredStagesAttr);
          authored && authored.getInt() != stagesOf(loop))
        why = llvm::formatv("the source has {0}; this many fit the shared memory that would lie unused",
                            authored.getInt());
      loop->removeAttr(authoredStagesAttr);
      loop->removeAttr(withoutProducerAttr);
      if (producerLoops_.contains(loop) || !gathersOf(loop).empty())
        context_.note(Note::Kind::Loop, loop.getLoc(), stages + ", filled by a producer warp", why);
      else if (prefetchLoops_.contains(loop) || !gathersOf(loop, attrs::prefetches).empty())
        context_.note(Note::Kind::Loop, loop.getLoc(),
                      stages + ", loads run " + formatCount(stagesOf(loop) - 1, "trip") + " ahead", why);
      else
        context_.note(Note::Kind::Loop, loop.getLoc(), "serial",
                      stagesOf(loop) == 1 ? "one stage leaves no slot to load ahead into"
                                          : "no copy into shared memory can run ahead");
    }
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  facts::Fills fills_;
  bool isScheduledByHand_;
  /// Each global-to-shared copy, and why a producer cannot do it.
  llvm::MapVector<tile::CopyOp, std::string> loads_;
  DenseSet<Value> producerBuffers_;
  DenseSet<Operation *> producerLoops_;
  DenseSet<Operation *> prefetchLoops_;
};

} // namespace

bool arrangesOwnThreads(tile::LaunchOp launch) {
  return launch.getCluster() || ir::synchronizesByHand(launch) ||
         ir::holdsAny<thread::BlockVoteOp, thread::GridSyncOp, thread::ClusterArriveOp, thread::ClusterWaitOp,
                      thread::SetMaxRegistersOp>(launch) ||
         foreignCodeMentions(launch, {"__syncthreads", "bar.sync", "barrier.sync", "barrier.cluster", "blockDim"});
}

void planCopies(tile::LaunchOp launch, PassContext &context) { CopyPlanner(launch, context).run(); }

} // namespace tw::passes
