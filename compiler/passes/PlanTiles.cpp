// Chooses the size of a block's tile, where the program's meaning does not depend on it (see TileAxes.h).
//
// Small tiles load more than L2 can deliver, and large ones leave SMs idle. The author's stays unless a model of both
// promises a clear gain.
#include "facts/Liveness.h"
#include "ir/HostExpr.h"
#include "ir/Scalars.h"
#include "passes/Boxes.h"
#include "passes/Gemms.h"
#include "passes/Rewrite.h"
#include "passes/SourceTiles.h"
#include "passes/TileAxes.h"
#include "passes/Tiles.h"
#include "passes/schedule/Gather.h"

using namespace mlir;

namespace tw::passes {
namespace {

// What one SM of an H100 does in a clock, while all are busy.
constexpr double loadedBytesPerClock = 48;
constexpr double scalarOpsPerClock = 256;
constexpr double resultsPerClock = 16;
/// How long a trip waits for a tile that is not loaded ahead.
constexpr double exposedLoadClocks = 700;
/// A producer gathers up to this many rows. The consumers do more themselves, and a trip then takes longer.
constexpr int64_t mostGatheredRows = 128;
constexpr double ownGatherSlowdown = 1.3;

constexpr double leastGain = 1.15;
/// Fewer multiplications are over before the tiles matter.
constexpr double leastProducts = 1 << 29;
constexpr int64_t largestSide = 256;
constexpr int64_t wgmmaRows = 64;
constexpr int64_t fullSwizzleBytes = 128;
constexpr int64_t mostFragmentRegisters = 208;
/// What is assumed of a grid that is known only at launch.
constexpr int64_t assumedBlocks = 1 << 16;

bool isIn(Value region, tile::Scope scope) { return tile::regionOf(region).getBufferType().getScope() == scope; }

/// Whether it is valid as the author wrote it, and would use wgmma if its tile and threads allowed.
bool suitsWgmma(tile::GemmOp gemm, int64_t threads) {
  int64_t warps = threads / warpSize;
  auto divides = [&](int64_t rows) {
    return warps % rows == 0 && gemm.getM() % (16 * rows) == 0 && gemm.getN() % (8 * warps / rows) == 0;
  };
  // wgmma sums fp8 in fewer bits than mma does, so only what uses it already may be resized.
  DType dtype = operandTypeOf(gemm);
  if (isFloat(dtype) && bitsOf(dtype) == 8 && (gemm.getM() % wgmmaRows != 0 || threads % warpGroupSize != 0))
    return false;
  bool runsAlongK = isKMajor(gemm, 1) && (isKMajor(gemm, 0) || !isIn(gemm.getA(), tile::Scope::Shared));
  return threads % warpSize == 0 && llvm::any_of(llvm::seq<int64_t>(1, warps + 1), divides) &&
         gemm.getK() % instructionK(gemm) == 0 && isIn(gemm.getB(), tile::Scope::Shared) &&
         operandTypeOf(gemm) != DType::Float64 && (bytesOf(operandTypeOf(gemm)) == 2 || runsAlongK);
}

bool mayMoveBlocks(const PassContext &context) { return context.tuning.choice("resize") != 1; }

/// How many multiplications a gemm in a loop makes in the whole launch.
double productsOf(tile::GemmOp gemm) {
  int64_t blocks = countBlocks(gemm->getParentOfType<tile::LaunchOp>()).value_or(assumedBlocks);
  return llvm::product_of(
      std::array{gemm.getM(), gemm.getN(), gemm.getK(), tripsOf(gemm->getParentOfType<scf::ForOp>()), blocks}, 1.0);
}

void describe(tile::LaunchOp launch, std::string change, StringRef reason, PassContext &context) {
  context.hasLowerRung = true;
  context.note(Note::Kind::Schedule, launch.getLoc(), std::move(change),
               (reason + "; `--schedule resize=0` keeps yours").str());
}

/// M, N and K.
using Sides = std::array<int64_t, 3>;

struct Plan {
  Sides sides;
  int64_t threads;
  int64_t stages = 0;
};

/// For a launch whose gemms are all in one pipelined loop, and add to tiles with the same rows and columns.
class ProductPlanner {
public:
  ProductPlanner(tile::GemmOp gemm, const TileAxes &axes, PassContext &context)
      : launch_(gemm->getParentOfType<tile::LaunchOp>()), loop_(pipelineAround(gemm)), axes_(axes), context_(context),
        rings_(ringsOf(loop_)), own_{{gemm.getM(), gemm.getN(), gemm.getK()}, launch_.getThreads(), stagesOf(loop_)},
        along_{TileAxes::axisOf(gemm.getC(), 1), TileAxes::axisOf(gemm.getC(), 0),
               TileAxes::axisOf(gemm.getA(), gemm.getTransposeA())},
        elementBytes_(bytesOf(operandTypeOf(gemm))), blocks_(countBlocks(launch_)), trips_(tripsOf(loop_)) {
    for (auto fill : loop_.getOps<tile::ParallelOp>())
      if (schedule::Gather gather(fill);
          gather.load && llvm::is_contained(rings_, gather.buffer()) && !tileFilledBy(fill))
        gathered_.push_back(fill);
  }

  void run() {
    if (rings_.empty() ||
        (!asked(0) && !asked(1) && !asked(2) && productsOf(collect<tile::GemmOp>(loop_)[0]) < leastProducts))
      return;
    Plan best = own_;
    double least = asked(0) || asked(1) ? INFINITY : clocksOf(own_) / leastGain;
    SmallVector<int64_t> widths = sidesAlong(1);
    for (int64_t rows : sidesAlong(0))
      for (int64_t columns : widths) {
        Plan plan{{rows, columns, own_.sides[2]}, rows % (2 * wgmmaRows) == 0 ? 2 * warpGroupSize : warpGroupSize};
        if (rows % wgmmaRows == 0 && fits(plan) && clocksOf(plan) < least)
          std::tie(best, least) = std::pair(plan, clocksOf(plan));
      }
    Plan deeper = best;
    deeper.sides[2] = asked(2).value_or(fullSwizzleBytes / elementBytes_);
    int64_t joined = deeper.sides[2] / own_.sides[2];
    if (joined > 1 && joined * own_.sides[2] == deeper.sides[2] && (asked(2) || trips_ >= 4 * joined) && fits(deeper) &&
        axes_.canJoinTrips(along_[2], loop_, joined))
      best = deeper;
    if (best.sides != own_.sides || best.threads != own_.threads)
      apply(best);
    else if (own_.stages < 2 && fits(best))
      setStages(loop_, best.stages, context_);
  }

private:
  std::optional<int> asked(size_t axis) const {
    return context_.tuning.choice(std::array{"tile-m", "tile-n", "tile-k"}[axis]);
  }

  SmallVector<int64_t> sidesAlong(size_t axis) const {
    int64_t own = own_.sides[axis];
    SmallVector<int64_t> sides = {own};
    if (own % (2 * wgmmaRows) == 0 && (asked(axis) || (blocks_ && mayMoveBlocks(context_))) &&
        axes_.canHalve(along_[axis]))
      sides.push_back(own / 2);
    bool mayJoin = asked(axis) || mayMoveBlocks(context_);
    for (int64_t factor = 2; mayJoin && own * factor <= largestSide && axes_.canJoinBlocks(along_[axis], factor);
         factor *= 2)
      sides.push_back(own * factor);
    if (asked(axis))
      llvm::erase_if(sides, [&](int64_t side) { return side != *asked(axis); });
    return sides;
  }

  /// How many times larger an allocation, region or parallel loop would be.
  double growthOf(Operation *op, const Plan &plan) const {
    double growth = 1;
    for (auto [axis, side, own] : llvm::zip_equal(along_, plan.sides, own_.sides))
      growth *= axes_.countIn(op, axis) != 0 ? static_cast<double>(side) / static_cast<double>(own) : 1;
    return growth;
  }

  int64_t bytesIn(Operation *op, ArrayRef<int64_t> shape, DType dtype, const Plan &plan) const {
    return static_cast<int64_t>(llvm::product_of(shape, growthOf(op, plan)) * bytesOf(dtype));
  }

  /// Of the buffers in one kind of memory that the loop uses, or that it does not.
  int64_t bufferBytes(const Plan &plan, tile::Scope scope, bool isInLoop, bool isRing = false) const {
    SmallVector<facts::Access> accesses = facts::accessesOf(loop_);
    int64_t bytes = 0;
    for (tile::AllocOp alloc : collect<tile::AllocOp>(launch_)) {
      bool isUsed = llvm::any_of(accesses, [&](const facts::Access &access) { return access.root == alloc; });
      if (alloc.getType().getScope() == scope && isUsed == isInLoop && llvm::is_contained(rings_, alloc) == isRing)
        bytes += bytesIn(alloc, alloc.getType().getShape(), alloc.getType().getDType(), plan);
    }
    return bytes;
  }

  int64_t registersOf(const Plan &plan) const {
    return (bufferBytes(plan, tile::Scope::Fragment, true) + bufferBytes(plan, tile::Scope::Fragment, false) / 2) / 4 /
           plan.threads;
  }

  double blocksOf(const Plan &plan) const {
    auto blocks = static_cast<double>(blocks_.value_or(assumedBlocks));
    for (size_t axis : {0, 1}) {
      if (plan.sides[axis] < own_.sides[axis] && axes_.overhangsByHalf(along_[axis]))
        continue;
      tile::BlockIdOp index = plan.sides[axis] > own_.sides[axis] ? axes_.blockIndexOf(along_[axis]) : nullptr;
      std::optional<int64_t> known = index ? ir::constantOf(launch_->getOperand(index.getAxis())) : std::nullopt;
      auto count = static_cast<double>(std::max<int64_t>(known.value_or(largestSide), 1));
      blocks *=
          std::ceil(count * static_cast<double>(own_.sides[axis]) / static_cast<double>(plan.sides[axis])) / count;
    }
    return std::ceil(blocks);
  }

  /// The tiles through which results leave: the author's, and those that may be added.
  int64_t resultBytes(const Plan &plan) const {
    int64_t bytes = bufferBytes(plan, tile::Scope::Shared, false);
    for (tile::CopyOp copy : collect<tile::CopyOp>(launch_))
      if (tile::RegionOp dest = tile::regionOf(copy.getDest());
          isIn(copy.getSource(), tile::Scope::Fragment) && isIn(dest, tile::Scope::Global))
        bytes += bytesIn(dest, dest.getExtents(), dest.getBufferType().getDType(), plan);
    return bytes;
  }

  bool allowsTwoBlocks(const Plan &plan) const {
    constexpr int scalarRegisters = 32;
    int producerThreads = gathered_.empty() ? warpSize : warpGroupSize;
    return registersOf(plan) + scalarRegisters <= registerBudget(static_cast<int>(plan.threads) + producerThreads, 2);
  }

  /// Sets the plan's stages.
  bool fits(Plan &plan) const {
    bool hasManyWaves = blocksOf(plan) > context_.gpu.smCount;
    int64_t stageBytes = bufferBytes(plan, tile::Scope::Shared, true, true);
    auto stagesBeside = [&](int64_t blocks, int64_t keptBytes) {
      constexpr int64_t spareBytes = 1536;
      return (context_.gpu.sharedBytesPerSm / blocks - spareBytes - bufferBytes(plan, tile::Scope::Shared, true) -
              keptBytes) /
             stageBytes;
    };
    // Either a second block or, in a persistent one, the next tile's loads hide the epilogue.
    plan.stages = !hasManyWaves ? 0 : allowsTwoBlocks(plan) ? stagesBeside(2, 0) : stagesBeside(1, resultBytes(plan));
    if (plan.stages < 3)
      plan.stages = stagesBeside(1, 0);
    bool isDeepEnough = plan.stages >= std::clamp<int64_t>(own_.stages, 2, 3);
    plan.stages = std::min({plan.stages, mostStages, std::max(trips_ * own_.sides[2] / plan.sides[2], own_.stages)});
    return isDeepEnough && registersOf(plan) <= mostFragmentRegisters &&
           bufferBytes(plan, tile::Scope::Shared, false) <= context_.gpu.maxSharedBytesPerBlock() / 2 + stageBytes;
  }

  double clocksOf(const Plan &plan) const {
    auto results = static_cast<double>(plan.sides[0] * plan.sides[1]);
    double work = 0;
    auto loads = static_cast<double>(bufferBytes(plan, tile::Scope::Shared, true, true));
    for (tile::GemmOp gemm : collect<tile::GemmOp>(loop_))
      work += results * static_cast<double>(gemm.getK() * bytesOf(operandTypeOf(gemm))) / productBytesPerClock;
    bool usesWgmma = plan.sides[0] % wgmmaRows == 0 && plan.threads % warpGroupSize == 0;
    // A narrower wgmma reads more of shared memory.
    work *= !usesWgmma ? 1.8 : plan.sides[1] < largestSide ? 1.1 : 1;
    double slowdown = registersOf(plan) > mostFragmentRegisters + 24 ? 3 : 1;
    for (tile::ParallelOp loop : collect<tile::ParallelOp>(loop_)) {
      schedule::Gather fill(loop);
      if (tileFilledBy(loop))
        continue;
      if (llvm::is_contained(gathered_, loop)) {
        bool hasRowsOfA = axes_.areTied({fill.buffer(), 0}, along_[0]);
        slowdown *= hasRowsOfA && plan.sides[0] > mostGatheredRows ? ownGatherSlowdown : 1;
        continue;
      }
      work +=
          llvm::product_of(*loop.getStaticShape(), growthOf(loop, plan)) *
          static_cast<double>(llvm::count_if(*loop.getBody(), [](Operation &op) { return isMemoryEffectFree(&op); })) /
          scalarOpsPerClock;
      if (fill.load && fill.load.getBuffer().getType().getScope() == tile::Scope::Global &&
          fill.store.getBuffer().getType().getScope() == tile::Scope::Shared)
        work += exposedLoadClocks;
    }
    // A warp group that is alone on its SM has no other to multiply while it computes.
    work *= plan.threads == warpGroupSize && !allowsTwoBlocks(plan) ? 1.1 : 1;
    double trip = std::max(work, loads / loadedBytesPerClock) * slowdown;
    return std::ceil(blocksOf(plan) / context_.gpu.smCount) *
           (trip * static_cast<double>(trips_) + results / resultsPerClock);
  }

  /// Smaller launches take another variant, which keeps the author's blocks.
  void requireManyBlocks() {
    using launch::Expr;
    Expr blocks = Expr::constant(1);
    for (Value extent : launch_->getOperands())
      blocks = Expr::binary(Expr::Kind::Mul, blocks, ir::toHostExpr(extent).value_or(Expr()));
    Expr halfOfSms = Expr::binary(Expr::Kind::FloorDiv, {Expr::Kind::SmCount}, Expr::constant(2));
    context_.variant.preconditions.push_back({Expr::binary(Expr::Kind::Sub, blocks, halfOfSms), 1});
  }

  void apply(const Plan &plan) {
    int64_t area = plan.sides[0] * plan.sides[1];
    int64_t ownArea = own_.sides[0] * own_.sides[1];
    bool overhangs = llvm::any_of(llvm::seq(2), [&](int axis) {
      return plan.sides[axis] < own_.sides[axis] && axes_.overhangsByHalf(along_[axis]);
    });
    // Joining comes first, since halving leaves block indices that it cannot follow.
    if (plan.sides[2] > own_.sides[2])
      TileAxes(launch_).joinTrips(along_[2], loop_, plan.sides[2] / own_.sides[2]);
    for (size_t axis : {0, 1})
      if (plan.sides[axis] > own_.sides[axis])
        TileAxes(launch_).joinBlocks(along_[axis], plan.sides[axis] / own_.sides[axis]);
    for (size_t axis : {0, 1})
      if (plan.sides[axis] < own_.sides[axis])
        TileAxes(launch_).halve(along_[axis]);
    launch_.setThreads(plan.threads);
    setStages(loop_, plan.stages, context_);
    if (!blocks_ && (plan.sides[0] > own_.sides[0] || plan.sides[1] > own_.sides[1]) && !asked(0) && !asked(1))
      requireManyBlocks();
    StringRef reason = asked(0) || asked(1) || asked(2) ? "`--schedule` asks for it"
                       : overhangs                      ? "half of your tile lies past the result's edge"
                       : area > ownArea                 ? "joined blocks load less for each product"
                       : area < ownArea                 ? "more blocks keep more SMs busy"
                       : plan.threads > own_.threads    ? "more threads have room for the fragments"
                                                        : "longer trips wait less often";
    describe(launch_,
             llvm::formatv("tiles of {0:$[x]} on {1} threads, not {2:$[x]} on {3}",
                           llvm::make_range(plan.sides.begin(), plan.sides.end()), plan.threads,
                           llvm::make_range(own_.sides.begin(), own_.sides.end()), own_.threads),
             reason, context_);
  }

  tile::LaunchOp launch_;
  scf::ForOp loop_;
  const TileAxes &axes_;
  PassContext &context_;
  SmallVector<tile::AllocOp> rings_;
  /// The loops that fill a ring, and are no box.
  SmallVector<tile::ParallelOp> gathered_;
  Plan own_;
  std::array<TileAxes::Axis, 3> along_;
  int64_t elementBytes_;
  std::optional<int64_t> blocks_;
  int64_t trips_;
};

/// Chained gemms, as in attention, share only their rows. If half of the SMs would idle, each block becomes two. Else a
/// lone warp group that has more rows than its registers hold gets a second.
void shareRows(tile::GemmOp gemm, TileAxes &axes, PassContext &context) {
  auto launch = gemm->getParentOfType<tile::LaunchOp>();
  constexpr int64_t leastBlocks = 16;
  int64_t blocks = countBlocks(launch).value_or(assumedBlocks);
  int64_t rows = gemm.getM();
  int64_t threads = launch.getThreads();
  std::optional<int> asked = context.tuning.choice("tile-m");
  bool wantsHalves = asked ? *asked == wgmmaRows
                           : mayMoveBlocks(context) && blocks >= leastBlocks && 2 * blocks <= context.gpu.smCount;
  if (rows != 2 * wgmmaRows || (threads != warpGroupSize && threads != 2 * warpGroupSize) ||
      !axes.canHalve(TileAxes::axisOf(gemm.getC(), 1)))
    return;
  if (wantsHalves) {
    axes.halve(TileAxes::axisOf(gemm.getC(), 1));
    launch.setThreads(warpGroupSize);
    describe(launch, "tiles of 64 rows on 128 threads", "more blocks keep more SMs busy", context);
  } else if (threads == warpGroupSize && blocks >= leastBlocks &&
             facts::peakBufferRegisters(launch) > mostFragmentRegisters) {
    launch.setThreads(2 * warpGroupSize);
    describe(launch, "256 threads, not 128", "more threads have room for the fragments", context);
  }
}

void chooseTiles(tile::LaunchOp launch, PassContext &context) {
  SmallVector<tile::GemmOp> gemms = collect<tile::GemmOp>(launch);
  if (gemms.empty() || !mayResize(launch, context))
    return;
  TileAxes axes(launch);
  auto shareAxis = [&](unsigned fromEnd) {
    return llvm::all_of(gemms, [&](tile::GemmOp gemm) {
      return axes.areTied(TileAxes::axisOf(gemm.getC(), fromEnd), TileAxes::axisOf(gemms[0].getC(), fromEnd));
    });
  };
  // What is wrong as the author wrote it stays wrong, and a loop in the author's own order stays as it is.
  auto isOrdered = [](scf::ForOp loop) { return llvm::range_size(loop->getDiscardableAttrs()) > 1; };
  auto overflows = [&](tile::AllocOp alloc) {
    return alloc.getType().getScope() == tile::Scope::Fragment && facts::registersOf(alloc) > maxRegistersPerThread;
  };
  if (!axes.isPlain() || llvm::any_of(collect<tile::AllocOp>(launch), overflows) || !shareAxis(1) ||
      llvm::any_of(collect<scf::ForOp>(launch), isOrdered) ||
      !llvm::all_of(gemms, [&](tile::GemmOp gemm) { return suitsWgmma(gemm, launch.getThreads()); }) ||
      sharedBytesOf(launch) > context.gpu.maxSharedBytesPerBlock())
    return;
  auto loop = gemms[0]->getParentOfType<scf::ForOp>();
  auto isInLoop = [&](tile::GemmOp gemm) { return gemm->getParentOfType<scf::ForOp>() == loop; };
  if (!loop || loop->getParentOp() != launch || loop->hasAttr(tile::unrollAttr) || !shareAxis(0) ||
      !llvm::all_of(gemms, isInLoop))
    return shareRows(gemms[0], axes, context);
  if (stagesOf(loop) == 0 && productsOf(gemms[0]) >= leastProducts)
    setStages(loop, 1, context);
  if (stagesOf(loop) > 0)
    ProductPlanner(gemms[0], axes, context).run();
}

} // namespace

bool assumesManyBlocks(const launch::Variant &variant) {
  return llvm::any_of(variant.preconditions, [](const launch::Precondition &precondition) {
    const launch::Expr &value = precondition.value;
    return value.kind == launch::Expr::Kind::Sub && value.operands[1].kind == launch::Expr::Kind::FloorDiv &&
           value.operands[1].operands[0].kind == launch::Expr::Kind::SmCount;
  });
}

void planTiles(tile::LaunchOp launch, PassContext &context) {
  if (!keepsSourceTiles() || collect<tile::GemmOp>(launch).empty())
    return chooseTiles(launch, context);
  PassContext trial{context.gpu, context.tuning, context.ambition, context.isGeneralVariant};
  trial.tuning.choices["resize"] = 2;
  auto copy = cast<tile::LaunchOp>(OpBuilder(launch).clone(*launch));
  chooseTiles(copy, trial);
  copy.erase();
  for (const Note &note : trial.notes)
    context.note(note.kind, launch.getLoc(), "a build takes " + note.summary,
                 "these figures are for your own tiles, and `tl-analyze show` gives the build's");
}

} // namespace tw::passes
