// A launch with few blocks leaves shared memory unused, and each block waits for memory with few loads in flight. Its
// pipelines get more stages. So do the serial loops of any launch that has few bytes in flight.
#include "ir/Holds.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Boxes.h"
#include "passes/Gemms.h"
#include "passes/Latency.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"
#include "passes/SourceTiles.h"
#include "passes/Tiles.h"
#include "passes/schedule/Gather.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// How long a load from a cold cache takes.
constexpr int64_t loadClocks = 1200;
/// This much in flight keeps an SM's link to memory busy.
constexpr int64_t enoughBytesPerSm = int64_t{160} * 1024;
/// Left for what later passes add.
constexpr int64_t spareBytes = int64_t{16} * 1024;
/// A loop that loads less in the whole launch is over too soon to gain.
constexpr double leastLoadedBytes = 6 << 20;
constexpr int64_t leastTrips = 4;

/// With fewer bytes on their way to an SM, a serial loop of loads waits for memory more than it uses it.
constexpr int64_t fewBytesPerSm = int64_t{64} * 1024;
constexpr int64_t mostAddedStages = 4;
/// Each is weighed against the whole launch, which must not take long.
constexpr size_t mostPipelinedLoops = 4;

bool isKeepingSourceTiles = false;

SmallVector<tile::AllocOp> ringsAmong(const facts::Fills &fills, scf::ForOp loop) {
  SmallVector<tile::AllocOp> rings;
  for (const facts::Fill &fill : fills.all())
    if (pipelineAround(fill.copy) == loop && fills.obstacleToRunningAhead(fill.copy).empty() &&
        !llvm::is_contained(rings, fill.buffer()))
      rings.push_back(fill.buffer());
  for (auto fill : loop.getOps<tile::ParallelOp>()) {
    tile::AllocOp tile = tileFilledBy(fill);
    tile = tile ? tile : schedule::tileOfComputedRows(fill, fills);
    if (tile && !llvm::is_contained(rings, tile))
      rings.push_back(tile);
  }
  return rings;
}

/// In a launch with no gemm, a serial loop that loads tiles gets stages, in shared memory that would lie unused.
void pipelineSerialLoop(scf::ForOp loop, tile::LaunchOp launch, PassContext &context) {
  std::optional<int64_t> blocks = countBlocks(launch);
  if (!blocks || *blocks == 0 || !loop->getDiscardableAttrs().empty() || loop.getOps<tile::CopyOp>().empty() ||
      tripsOf(loop) < leastTrips)
    return;
  loop->setAttr(tile::stagesAttr, Builder(loop).getI32IntegerAttr(1));
  int64_t stageBytes = 0;
  for (tile::AllocOp ring : ringsOf(loop))
    stageBytes += slotBytesOf(ring);
  loop->removeAttr(tile::stagesAttr);
  if (llvm::product_of(std::array{stageBytes, tripsOf(loop), *blocks}, 1.0) < leastLoadedBytes)
    return;
  int64_t usedBytes = sharedBytesOf(launch);
  auto blocksWith = [&](int64_t stages) {
    int64_t bytes = usedBytes + (stages - 1) * stageBytes;
    return std::min<int64_t>(computeOccupancy(context.gpu, static_cast<int>(launch.getThreads()), bytes, 0).blocksPerSm,
                             llvm::divideCeilSigned(*blocks, context.gpu.smCount));
  };
  if (blocksWith(1) == 0 || blocksWith(1) * stageBytes >= fewBytesPerSm)
    return;
  int64_t stages = mostAddedStages;
  while (blocksWith(stages) < blocksWith(1))
    --stages;
  if (stages == 1 || context.tuning.stages)
    return;
  setStages(loop, stages, context);
  loop->setAttr(withoutProducerAttr, UnitAttr::get(loop.getContext()));
}

} // namespace

void keepSourceTiles() { isKeepingSourceTiles = true; }

bool keepsSourceTiles() { return isKeepingSourceTiles; }

bool mayResize(tile::LaunchOp launch, const PassContext &context) {
  auto func = launch->getParentOfType<tile::FuncOp>();
  return context.gpu.hasWgmma() && context.ambition == Ambition::Full && !context.isGeneralVariant &&
         context.tuning.choice("resize").value_or(keepsSourceTiles() ? 0 : 2) != 0 &&
         !func.isEnabled("tl.disable_wgmma") && !func.isEnabled("tl.disable_shared_memory_reuse") &&
         !launch.getMinBlocks() && !launch.getCluster() && !ir::synchronizesByHand(launch);
}

std::optional<int64_t> countBlocks(tile::LaunchOp launch) {
  double blocks = 1;
  for (Value extent : launch->getOperands()) {
    std::optional<int64_t> constant = ir::constantOf(extent);
    if (!constant)
      return std::nullopt;
    blocks *= static_cast<double>(std::max<int64_t>(*constant, 0));
  }
  return static_cast<int64_t>(std::min(blocks, 1e18));
}

int64_t tripsOf(scf::ForOp loop) {
  facts::Indices facts;
  double span = static_cast<double>(facts.rangeOf(loop.getUpperBound()).high) -
                static_cast<double>(facts.rangeOf(loop.getLowerBound()).low);
  double step = static_cast<double>(std::max<int64_t>(facts.rangeOf(loop.getStep()).low, 1));
  constexpr double assumedTrips = 64;
  return static_cast<int64_t>(std::clamp(std::ceil(span / step), 0.0, loop.getStaticTripCount() ? 1e9 : assumedTrips));
}

SmallVector<tile::AllocOp> ringsOf(scf::ForOp loop) {
  return ringsAmong(facts::Fills(loop->getParentOfType<tile::LaunchOp>()), loop);
}

int64_t sharedBytesOf(tile::LaunchOp launch) {
  facts::Fills fills(launch);
  SmallVector<tile::AllocOp> rings;
  for (scf::ForOp loop : collect<scf::ForOp>(launch))
    for (tile::AllocOp ring : stagesOf(loop) > 1 ? ringsAmong(fills, loop) : SmallVector<tile::AllocOp>())
      rings.emplace_back(ring).setSlots(std::max<int64_t>(stagesOf(loop), ring.getSlots().value_or(1)));
  int64_t bytes = planSharedMemory(launch).totalBytes;
  for (tile::AllocOp ring : rings)
    ring.removeSlotsAttr();
  return bytes;
}

void setStages(scf::ForOp loop, int64_t stages, PassContext &context) {
  if (context.tuning.stages)
    return;
  if (!loop->hasAttr(authoredStagesAttr))
    loop->setAttr(authoredStagesAttr, Builder(loop).getI32IntegerAttr(static_cast<int32_t>(stagesOf(loop))));
  loop->setAttr(tile::stagesAttr, Builder(loop).getI32IntegerAttr(static_cast<int32_t>(stages)));
  context.hasLowerRung = true;
}

int64_t stagesWithRoom(scf::ForOp loop, int64_t stageBytes, int64_t usedBytes, const Gpu &gpu) {
  int64_t own = std::max<int64_t>(stagesOf(loop), 1);
  int64_t blocks = countBlocks(loop->getParentOfType<tile::LaunchOp>()).value_or(0);
  int64_t perSm = llvm::divideCeilSigned(blocks, gpu.smCount);
  if (perSm > 2 || tripsOf(loop) < leastTrips ||
      llvm::product_of(std::array{stageBytes, tripsOf(loop), blocks}, 1.0) < leastLoadedBytes)
    return own;
  // Loads that are further ahead than a load takes only delay the first.
  int64_t clocks = 1;
  for (tile::GemmOp gemm : collect<tile::GemmOp>(loop))
    clocks += gemm.getM() * gemm.getN() * gemm.getK() * bytesOf(operandTypeOf(gemm)) / productBytesPerClock;
  clocks *= perSm * (collect<tile::GemmOp>(loop).size() > 1 ? 2 : 1);
  int64_t freeBytes = (gpu.sharedBytesPerSm - spareBytes) / perSm - usedBytes;
  return std::max(own, std::min({own + freeBytes / stageBytes, enoughBytesPerSm / perSm / stageBytes,
                                 2 + loadClocks / clocks, tripsOf(loop), mostStages}));
}

void deepenRings(tile::LaunchOp launch, PassContext &context) {
  if (!mayResize(launch, context))
    return;
  if (SmallVector<scf::ForOp> loops(launch.getOps<scf::ForOp>());
      loops.size() <= mostPipelinedLoops && !ir::holdsAny<tile::GemmOp, tile::RoleOp>(launch))
    for (scf::ForOp loop : loops)
      pipelineSerialLoop(loop, launch, context);
  if (countBlocks(launch).value_or(INT64_MAX) > 2 * context.gpu.smCount)
    return;
  facts::Fills fills(launch);
  std::optional<int64_t> usedBytes;
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    // Any other attribute is an order of the author's, or says that the stages are settled.
    if (stagesOf(loop) == 0 || !llvm::hasSingleElement(loop->getDiscardableAttrs()))
      continue;
    int64_t stageBytes = 0;
    for (tile::AllocOp ring : ringsAmong(fills, loop))
      stageBytes += slotBytesOf(ring);
    usedBytes = usedBytes ? *usedBytes : sharedBytesOf(launch);
    if (int64_t stages = stagesWithRoom(loop, stageBytes, *usedBytes, context.gpu); stages > stagesOf(loop)) {
      setStages(loop, stages, context);
      usedBytes.reset();
    }
  }
}

} // namespace tw::passes
