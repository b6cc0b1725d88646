// Enlarges the tiles of a loop whose blocks all add a product to one tensor, as a backward pass does.
//
// Two blocks that become one add their two products as a single gemm, which halves the traffic of atomics. That changes
// only the order of a sum which had none. Two trips that become one then give that gemm the rows that wgmma needs.
#include "facts/Liveness.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/TileAxes.h"
#include "passes/Tiles.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t wgmmaRows = 64;
/// Of the 240 that two warp groups can have.
constexpr int64_t mostFragmentRegisters = 208;
constexpr int64_t leastWaves = 4;

bool isClearing(Operation *op) {
  auto fill = dyn_cast<tile::FillOp>(op);
  return fill && matchPattern(fill.getValue(), m_PosZeroFloat());
}

bool isSoleSum(const facts::Access &access, ArrayRef<facts::Access> all) {
  auto atomic = dyn_cast<tile::AtomicOp>(access.op());
  return atomic && atomic.getCombiner() == tile::Combiner::Sum &&
         llvm::count_if(all, [&](const facts::Access &other) { return other.root == access.root; }) == 1;
}

/// The atomic that adds a gemm's result as it is to a float32 tensor, if that and clearing are all that is done to it.
tile::AtomicOp sumOf(tile::GemmOp gemm, ArrayRef<facts::Access> all) {
  tile::AtomicOp sum;
  for (const facts::Access &access : all) {
    if (access.root != facts::rootOf(gemm.getC()) || (access.op() == gemm && access.writes) || isClearing(access.op()))
      continue;
    auto load = dyn_cast<tile::LoadOp>(access.op());
    auto atomic = load && load->hasOneUse() ? dyn_cast<tile::AtomicOp>(*load->user_begin()) : tile::AtomicOp();
    if (sum || !atomic || !load.getType().isF32() || !isa<tile::ParallelOp>(atomic->getParentOp()) ||
        !isSoleSum(facts::accessesOf(atomic).front(), all))
      return {};
    sum = atomic;
  }
  return sum;
}

} // namespace

bool TileAxes::canJoinSummingBlocks(Axis axis, int64_t factor) const {
  tile::BlockIdOp block = isFree(axis) ? blockIndexOf(axis) : nullptr;
  if (!block || facts::Indices().alignmentOf(launch_->getOperand(block.getAxis())) % factor != 0 ||
      !continuesAlong(axis, block))
    return false;
  SmallVector<facts::Access> accesses = facts::accessesOf(launch_);
  DenseSet<Operation *> sums;
  for (tile::GemmOp gemm : collect<tile::GemmOp>(launch_)) {
    if (!areTied(axisOf(gemm.getA(), gemm.getTransposeA()), axis))
      continue;
    tile::AtomicOp sum = sumOf(gemm, accesses);
    if (!sum || carries(sum, axis))
      return false;
    sums.insert(sum);
  }
  return llvm::all_of(accesses, [&](const facts::Access &write) {
    if (!write.writes || write.scope != tile::Scope::Global || sums.contains(write.op()))
      return true;
    bool mayOverwrite = !isa<tile::AtomicOp>(write.op()) && write.op()->getParentOfType<scf::ForOp>();
    return carries(write.op(), axis) && !mayOverwrite &&
           llvm::count_if(accesses, [&](const facts::Access &other) { return other.root == write.root; }) == 1;
  });
}

bool TileAxes::canJoinSummingTrips(Axis axis, scf::ForOp loop, int64_t factor) const {
  facts::Indices facts;
  if (!isFree(axis) || ir::constantOf(loop.getStep()) != 1 || facts.rangeOf(loop.getLowerBound()).low < 0 ||
      facts.alignmentOf(loop.getLowerBound()) % factor != 0 || facts.alignmentOf(loop.getUpperBound()) % factor != 0 ||
      !continuesAlong(axis, loop.getInductionVar()) || !startsAfresh(loop, axis))
    return false;
  SmallVector<facts::Access> all = facts::accessesOf(launch_);
  SmallVector<facts::Access> inLoop = facts::accessesOf(loop);
  return llvm::all_of(inLoop, [&](const facts::Access &access) {
    Operation *op = access.op();
    auto around = op->getParentOfType<tile::ParallelOp>();
    if ((around ? around->getParentOp() : op->getParentOp()) != loop)
      return false;
    if (!access.writes)
      return true;
    if (access.scope == tile::Scope::Global)
      return carries(op, axis) && isSoleSum(access, all);
    if (countIn(facts::allocOf(access.root), axis) != 0)
      return true;
    auto gemm = dyn_cast<tile::GemmOp>(op);
    return gemm && areTied(axisOf(gemm.getA(), gemm.getTransposeA()), axis) &&
           matchPattern(gemm.getClear(), m_Zero()) &&
           llvm::count_if(inLoop, [&](const facts::Access &other) { return other.root == access.root; }) == 1;
  });
}

namespace {

class SumJoiner {
public:
  SumJoiner(tile::GemmOp gemm, PassContext &context)
      : gemm_(gemm), launch_(gemm->getParentOfType<tile::LaunchOp>()), loop_(pipelineAround(gemm)), context_(context) {}

  void run() {
    joinBlocks();
    joinTrips();
  }

private:
  void describe(Location location, std::string change, StringRef reason) {
    context_.hasLowerRung = true;
    context_.note(Note::Kind::Schedule, location, std::move(change),
                  (reason + "; `--schedule resize=0` keeps yours").str());
  }

  /// Whether the loop's tiles, doubled along the axis, leave room for the one through which the sums leave.
  bool fitsDoubled(const TileAxes &axes, TileAxes::Axis axis) {
    SmallVector<tile::AllocOp> rings = ringsOf(loop_);
    SetVector<Value> roots;
    for (const facts::Access &access : facts::accessesOf(loop_))
      if (access.scope == tile::Scope::Shared || access.root == facts::rootOf(gemm_.getC()))
        roots.insert(access.root);
    int64_t bytes = 1024;
    for (Value root : roots) {
      tile::AllocOp alloc = facts::allocOf(root);
      bytes += sharedLayoutOf(alloc).sizeBytes() * (axes.countIn(alloc, axis) + 1) *
               (llvm::is_contained(rings, alloc) ? stagesOf(loop_) : 1);
    }
    return bytes <= context_.gpu.maxSharedBytesPerBlock();
  }

  void joinBlocks() {
    if (launch_.getThreads() != warpGroupSize || gemm_.getK() != wgmmaRows ||
        !context_.tuning.choice("join-blocks")
             .value_or(countBlocks(launch_).value_or(0) >= leastWaves * context_.gpu.smCount))
      return;
    TileAxes axes(launch_);
    TileAxes::Axis axis = TileAxes::axisOf(gemm_.getA(), gemm_.getTransposeA());
    // With twice the threads, each holds what it held, if the other gemms have their rows along the axis.
    auto hasRowsAlong = [&](tile::GemmOp other) {
      return other == gemm_ || axes.areTied(TileAxes::axisOf(other.getC(), 1), axis);
    };
    if (!llvm::all_of(collect<tile::GemmOp>(launch_), hasRowsAlong) || gemm_.getN() % 64 != 0 ||
        facts::peakBufferRegisters(launch_) > mostFragmentRegisters || !axes.canJoinSummingBlocks(axis, 2) ||
        !fitsDoubled(axes, axis))
      return;
    axes.joinBlocks(axis, 2);
    launch_.setThreads(2 * warpGroupSize);
    describe(launch_.getLoc(), "two blocks joined, on 256 threads",
             "they add their products before the atomics, which halves those");
  }

  void joinTrips() {
    if (launch_.getThreads() != 2 * warpGroupSize || 2 * gemm_.getM() != wgmmaRows || gemm_.getN() % 16 != 0)
      return;
    TileAxes axes(launch_);
    TileAxes::Axis axis = TileAxes::axisOf(gemm_.getC(), 1);
    SetVector<Value> kept;
    for (tile::GemmOp other : collect<tile::GemmOp>(loop_))
      if (axes.countIn(facts::allocOf(other.getC()), axis) == 0)
        kept.insert(facts::rootOf(other.getC()));
    int64_t registers = 2 * facts::peakBufferRegisters(launch_);
    for (Value root : kept)
      registers -= facts::registersOf(facts::allocOf(root));
    if (registers > mostFragmentRegisters || !axes.canJoinSummingTrips(axis, loop_, 2) || !fitsDoubled(axes, axis))
      return;
    axes.joinTrips(axis, loop_, 2);
    ir::Builder builder(loop_.getLoc(), loop_);
    loop_.setLowerBound(
        builder.createOrFold<arith::DivUIOp>(loop_.getLowerBound(), ir::Int(builder, loop_.getLowerBound()).like(2)));
    describe(loop_.getLoc(), "two trips joined", "wgmma needs 64 rows");
  }

  tile::GemmOp gemm_;
  tile::LaunchOp launch_;
  scf::ForOp loop_;
  PassContext &context_;
};

} // namespace

void joinSums(tile::LaunchOp launch, PassContext &context) {
  SmallVector<tile::GemmOp> gemms = collect<tile::GemmOp>(launch);
  auto isValid = [&](tile::GemmOp gemm) {
    return bitsOf(tile::regionOf(gemm.getA()).getBufferType().getDType()) == 16 && gemm.getK() % 16 == 0 &&
           gemm.getM() % 32 == 0 && gemm.getN() % 32 == 0;
  };
  // A loop in the author's own order stays as it is.
  auto isOrdered = [](scf::ForOp loop) { return llvm::range_size(loop->getDiscardableAttrs()) > 1; };
  if (gemms.size() < 2 || !mayResize(launch, context) || !llvm::all_of(gemms, isValid) ||
      llvm::any_of(collect<scf::ForOp>(launch), isOrdered))
    return;
  SmallVector<facts::Access> accesses = facts::accessesOf(launch);
  for (tile::GemmOp gemm : gemms)
    if (pipelineAround(gemm) && sumOf(gemm, accesses))
      return SumJoiner(gemm, context).run();
}

} // namespace tw::passes
