// Decides what concerns the whole launch: how registers are split between roles, whether results leave through shared
// memory, whether blocks are persistent, and in which order they take their tiles.
#include "facts/Liveness.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "ir/ScheduleHints.h"
#include "ir/Thread.h"
#include "passes/Gemms.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"
#include "passes/Stores.h"
#include "passes/blackwell/Tmem.h"
#include "passes/schedule/Balance.h"
#include "passes/schedule/Gather.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// What a producer keeps unless the consumers are short: its tile arithmetic divides.
constexpr int producerRegisters = 40;
constexpr int leastProducerRegisters = 32;
/// A thread that gathers keeps an address for each of its rows.
constexpr int gathererRegisters = 72;
/// One that computes its rows keeps their coordinates too.
constexpr int computingGathererRegisters = 88;
/// More blocks than this would hide no more latency, and would only tighten the cap on registers.
constexpr int maxPlannedBlocks = 2;

struct RegisterSplit {
  int producerThreads = warpSize;
  int producer = 0; ///< 0: no `setmaxnreg`.
  int consumer = 0;
};

class SchedulePlanner {
public:
  SchedulePlanner(tile::LaunchOp launch, PassContext &context)
      : launch_(launch), context_(context), copies_(collect<tile::CopyOp>(launch)),
        threads_(static_cast<int>(launch.getThreads())), hasGathers_(!gathersOf(launch).empty()) {}

  void run() {
    bool hasProducer = llvm::any_of(copies_, [](tile::CopyOp copy) { return goesVia(copy, attrs::viaTma); });
    if (hasProducer || hasGathers_)
      planRoles();
    else if (launch_.getMinBlocks())
      keepAuthoredBlocks();
    planTileOrder();
    if (ir::holdsAny<tile::GemmOp, blackwell::GemmOp, blackwell::ScaledStepOp>(launch_))
      planStagedStores();
    if (hasProducer)
      planPersistence();
  }

private:
  int blocksThatFit(int64_t sharedBytes) const {
    return std::min(computeOccupancy(context_.gpu, threads_ + warpSize, sharedBytes, 0).blocksPerSm,
                    std::max(blocksByTmem(launch_), 1));
  }

  /// Loops of scalar work keep many more values alive than a bare chain of gemms does.
  int neededRegisters() {
    int64_t buffers = facts::peakBufferRegisters(launch_);
    bool hasScalarWork = llvm::any_of(collect<tile::ParallelOp>(launch_), [](tile::ParallelOp loop) {
      return static_cast<bool>(loop->getParentOfType<scf::ForOp>());
    });
    bool usesMma = llvm::any_of(collect<tile::GemmOp>(launch_), [](tile::GemmOp gemm) { return !gemm.getWgmma(); });
    usesMma |= ir::holdsAny<blackwell::ScaledStepOp>(launch_);
    return static_cast<int>(std::min<int64_t>(buffers + (hasScalarWork || usesMma ? 64 : 32), registersPerSm));
  }

  /// One producer warp is enough unless the consumers need its registers; only a whole warp group can give them up.
  RegisterSplit splitRegisters(int blocks, int needed) const {
    int added = hasGathers_ ? warpGroupSize : warpSize;
    RegisterSplit plain{.producerThreads = added, .consumer = registerBudget(threads_ + added, blocks)};
    std::optional<int> asked = context_.tuning.choice("producer-registers");
    if (auto hint = launch_->getAttrOfType<IntegerAttr>(tile::producerRegistersAttr); hint && !asked)
      asked = hint.getInt();
    if (plain.consumer >= needed || asked == 0 || threads_ % warpGroupSize != 0 ||
        threads_ + warpGroupSize > maxThreadsPerBlock || !context_.gpu.canMoveRegisters())
      return plain;
    auto keeping = [&](int kept) {
      return RegisterSplit{warpGroupSize, kept, registerBudgetBesideProducer(threads_, blocks, kept)};
    };
    RegisterSplit split = keeping(hasGathers_ ? gathererRegisters : producerRegisters);
    auto computesRows = [](tile::ParallelOp loop) { return schedule::Gather(loop).lookups().empty(); };
    if (llvm::any_of(gathersOf(launch_), computesRows) && keeping(computingGathererRegisters).consumer >= needed)
      split = keeping(computingGathererRegisters);
    if (split.consumer < needed && !hasGathers_ && keeping(leastProducerRegisters).consumer > split.consumer)
      split = keeping(leastProducerRegisters);
    if (asked)
      split = keeping(std::min(*asked / 8 * 8, registerBudget(threads_ + warpGroupSize, blocks)));
    return split.consumer > plain.consumer ? split : plain;
  }

  /// The registers of one `wgmma` cannot spill.
  bool gemmsFit(int threads, int blocks) {
    return llvm::all_of(collect<tile::GemmOp>(launch_), [&](tile::GemmOp gemm) {
      return !gemm.getWgmma() ||
             wgmmaRegisters(wgmmaColumns(gemm, warpGridOf(gemm).columns)) <= registerBudget(threads, blocks);
    });
  }

  /// An author who asks for a number of blocks accepts that registers may spill.
  bool hasRoomFor(int blocks, int needed) {
    RegisterSplit split = splitRegisters(blocks, needed);
    int threads = threads_ + split.producerThreads;
    bool isEnough = launch_.getMinBlocks() ? computeOccupancy(context_.gpu, threads, 0, 0).blocksPerSm >= blocks
                                           : split.consumer >= needed;
    return isEnough && gemmsFit(threads, blocks);
  }

  void setBlocks() {
    if (std::optional<uint32_t> asked = launch_.getMinBlocks(); asked && std::cmp_not_equal(*asked, blocks_))
      context_.note(Note::Kind::Schedule, launch_.getLoc(),
                    llvm::formatv("planned for {0} on each SM", formatCount(blocks_, "block")),
                    llvm::formatv("the kernel asks for {0}", *asked));
    launch_.setMinBlocks(blocks_);
  }

  void keepAuthoredBlocks() {
    int most = computeOccupancy(context_.gpu, threads_, 0, 0).blocksPerSm;
    blocks_ = std::clamp(most, 1, static_cast<int>(*launch_.getMinBlocks()));
    while (blocks_ > 1 && !gemmsFit(threads_, blocks_))
      --blocks_;
    setBlocks();
  }

  void planRoles() {
    int needed = neededRegisters();
    blocks_ = std::clamp(blocksThatFit(planSharedMemory(launch_).totalBytes), 1,
                         context_.tuning.blocksPerSm.value_or(launch_.getMinBlocks().value_or(maxPlannedBlocks)));
    if (countTiles().value_or(INT64_MAX) <= context_.gpu.smCount && countTiles() > context_.gpu.smCount / 4 &&
        !context_.tuning.blocksPerSm && !launch_.getMinBlocks())
      blocks_ = 1;
    while (blocks_ > 1 && !hasRoomFor(blocks_, needed))
      --blocks_;
    RegisterSplit split = splitRegisters(blocks_, needed);
    setBlocks();
    launch_->setAttr(attrs::roles, Builder(launch_).getDenseI32ArrayAttr(
                                       {split.producerThreads, split.producer, split.producer ? split.consumer : 0}));
    if (split.producer == 0)
      return context_.note(Note::Kind::Schedule, launch_.getLoc(),
                           hasGathers_ ? "1 producer warp group added" : "1 producer warp added");
    context_.note(Note::Kind::Schedule, launch_.getLoc(),
                  llvm::formatv("1 producer warp group added, registers split {0}/{1}", split.producer, split.consumer),
                  "the consumers need more than an even share");
  }

  /// Stores straight from a tensor-core fragment fill half a sector at a time. A tile is added where it costs no block.
  void planStagedStores() {
    if (context_.ambition != Ambition::Full || !context_.tuning.stagedStores.value_or(true))
      return;
    for (tile::CopyOp copy : collect<tile::CopyOp>(launch_)) {
      std::optional<layout::SharedLayout> tile = stagingTileOf(copy, context_);
      if (!tile)
        continue;
      int64_t before = planSharedMemory(launch_).totalBytes;
      // After the last loop, the tile can lie over that loop's buffers.
      bool overlays = copy->getParentOp() == launch_;
      // A persistent block stores from tensor memory during the next tile's gemms, which gains more than a staged tile.
      if (isInTmem(copy.getSource()) && launch_->hasAttr(attrs::roles)) {
        balance_ = schedule::balanceOf(launch_, context_.gpu.smCount * blocks_);
        overlays &= !obstacleToPersistence().empty();
      }
      int64_t after = overlays ? std::max(before, tile->sizeBytes()) : before + tile->sizeBytes();
      if (blocksThatFit(after) < std::clamp(blocksThatFit(before), 1, std::max(blocks_, maxPlannedBlocks)))
        continue;
      stageStore(copy, *tile, context_);
      context_.hasLowerRung = true;
    }
  }

  bool blocksAreIndependent() {
    return collect<scf::WhileOp>(launch_).empty() && !ir::holdsAny<thread::GridSyncOp, blackwell::CancelOp>(launch_) &&
           !launch_.getCluster() && !foreignCodeMentions(launch_, {"blockIdx", "gridDim", "ctaid"}) &&
           llvm::all_of(collect<tile::AtomicOp>(launch_), [](tile::AtomicOp atomic) { return atomic->use_empty(); });
  }

  std::optional<int64_t> countTiles() {
    double tiles = 1;
    for (Value extent : launch_->getOperands()) {
      std::optional<int64_t> constant = ir::constantOf(extent);
      if (!constant)
        return std::nullopt;
      tiles *= static_cast<double>(*constant);
    }
    return static_cast<int64_t>(std::min(tiles, 1e18));
  }

  std::string obstacleToPersistence() {
    if (!blocksAreIndependent())
      return "blocks may wait for one another";
    std::optional<int64_t> tiles = countTiles();
    if (tiles && *tiles > INT32_MAX / 2)
      return "there are too many tiles to count in 32 bits";
    int64_t sharedBytes = 0;
    for (auto [alloc, lifetime] : facts::sharedLifetimes(launch_))
      sharedBytes += totalBytesOf(alloc);
    constexpr int64_t barrierBytes = 256;
    if (context_.ambition != Ambition::Full || blocksThatFit(sharedBytes + barrierBytes) < blocks_)
      return llvm::formatv("buffers could no longer overlap, and would need {0}", formatBytes(sharedBytes));
    if (context_.tuning.persistent)
      return *context_.tuning.persistent ? "" : "it is switched off";
    if (tiles && *tiles <= int64_t{context_.gpu.smCount} * blocks_)
      return "all blocks fit the GPU at once";
    if (blocks_ > 1)
      return "a second block on each SM already hides the epilogue";
    if (int needed = neededRegisters(); needed - 32 > splitRegisters(blocks_, needed).consumer)
      return "the fragments leave no registers for walking the tiles";
    return balance_.isEven ? "" : "blocks do unequal work, which the hardware balances better";
  }

  void planPersistence() {
    balance_ = schedule::balanceOf(launch_, context_.gpu.smCount * blocks_);
    std::string obstacle = obstacleToPersistence();
    if (!obstacle.empty())
      return context_.note(Note::Kind::Schedule, launch_.getLoc(), "not persistent", obstacle);
    launch_.setResident(blocks_);
    std::string reason = "the next tile loads during the epilogue";
    if (balance_.alternates) {
      launch_->setAttr(attrs::alternates, UnitAttr::get(launch_.getContext()));
      reason += "; every other round is dealt in reverse, which evens out unequal tiles";
    }
    context_.note(Note::Kind::Schedule, launch_.getLoc(), "persistent", reason);
  }

  /// The bytes that a loop's trip loads which depend on the block's index along `axis` but not along the other.
  double bytesAlong(unsigned axis) {
    auto follows = [](tile::CopyOp copy, unsigned which) {
      return facts::dependsOn(copy.getSource(), [&](Value value) {
        auto block = value.getDefiningOp<tile::BlockIdOp>();
        return block && block.getAxis() == which;
      });
    };
    double bytes = 0;
    for (tile::CopyOp copy : copies_) {
      tile::RegionOp source = tile::regionOf(copy.getSource());
      if (source.getBufferType().getScope() == tile::Scope::Global && copy->getParentOfType<scf::ForOp>() &&
          follows(copy, axis) && !follows(copy, 1 - axis))
        bytes += llvm::product_of(source.getExtents(), 1.0) * bytesOf(source.getBufferType().getDType());
    }
    return bytes;
  }

  /// Blocks that run together should cover a patch of the grid that needs as few distinct bytes as possible in L2.
  void planTileOrder() {
    double alongX = bytesAlong(0);
    double alongY = bytesAlong(1);
    int running = context_.gpu.smCount * blocks_;
    int64_t rows = launch_.getPanel().value_or(1);
    if (alongX > 0 && alongY > 0)
      rows = int64_t{1} << std::clamp(std::lround(std::log2(running * alongX / alongY) / 2), 0L, 6L);
    rows = context_.tuning.tileGroup.value_or(rows);
    std::optional<int64_t> width = ir::constantOf(launch_.getGridX());
    std::optional<int64_t> height = ir::constantOf(launch_.getGridY());
    rows = std::min(rows, height.value_or(rows));
    bool fitsOrOverflows = width && height && (*width * *height <= running || *width * *height > INT32_MAX / 2);
    if (rows <= 1 || width == 1 || fitsOrOverflows || !blocksAreIndependent())
      return;
    launch_->setAttr(attrs::tileGroup, Builder(launch_).getI64IntegerAttr(rows));
    context_.note(Note::Kind::Schedule, launch_.getLoc(), llvm::formatv("tiles in groups of {0} rows", rows),
                  "blocks that run together share their loads in L2");
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  /// As they were before any store was staged.
  SmallVector<tile::CopyOp> copies_;
  int threads_;
  bool hasGathers_;
  int blocks_ = 1;
  schedule::Balance balance_;
};

} // namespace

void planSchedule(tile::LaunchOp launch, PassContext &context) { SchedulePlanner(launch, context).run(); }

} // namespace tw::passes
