// Finds the axis of the grid along which neighbours load the same tiles, and makes pairs of them.
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Multicast.h"
#include "passes/Rewrite.h"
#include "passes/Tiles.h"
#include "passes/Tma.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

struct Pairing {
  unsigned axis = 0;
  SmallVector<tile::CopyOp> copies;
  int64_t bytes = 0;
};

/// Whether the op gives the same for an even first operand as for the next number.
bool dropsLowestBit(Operation *op) {
  int64_t right = op->getNumOperands() == 2 ? ir::constantOf(op->getOperand(1)).value_or(0) : 0;
  return right > 0 && (isa<arith::ShRSIOp>(op) || (isa<arith::DivUIOp, arith::FloorDivSIOp>(op) && right % 2 == 0));
}

/// Whether blocks `2n` and `2n + 1` along the axis make this copy equally often, and from the same places.
bool isAlikeInPairs(tile::CopyOp copy, unsigned axis, const facts::Fills &fills) {
  auto isIndex = [&](Value value) {
    auto index = value.getDefiningOp<tile::BlockIdOp>();
    return index && index.getAxis() == axis;
  };
  auto tellsApart = [&](Operation *op) { return llvm::any_of(op->getOperands(), isIndex) && !dropsLowestBit(op); };
  auto isControlledBy = [&](Operation *op) {
    for (Operation *parent = op->getParentOp(); !isa<tile::LaunchOp>(parent); parent = parent->getParentOp())
      if (tellsApart(parent))
        return true;
    return false;
  };
  for (Operation *parent = copy->getParentOp(); !isa<tile::LaunchOp>(parent); parent = parent->getParentOp())
    if (parent->getNumResults() != 0)
      return false;
  std::optional<SetVector<Operation *>> slice = fills.sliceOf(facts::Fills::inputsOf(copy));
  return slice && !isControlledBy(copy) &&
         llvm::none_of(*slice, [&](Operation *op) { return ir::holds(*op, tellsApart) || isControlledBy(op); });
}

bool canHalve(const facts::Fill &fill) {
  return goesVia(fill.copy, attrs::viaTma) && pipelineAround(fill.copy) && !fill.copy->hasAttr(attrs::bulk) &&
         TmaCopy(fill.copy).axisOfHalves() &&
         llvm::none_of(fill.uses, [](const facts::Access &use) { return use.writes; });
}

/// A buffer's fills go round one ring, so all of them are shared or none.
Pairing pairingAlong(unsigned axis, const facts::Fills &fills) {
  llvm::MapVector<Operation *, bool> isShared;
  for (const facts::Fill &fill : fills.all())
    isShared.try_emplace(fill.buffer(), true).first->second &= canHalve(fill) && isAlikeInPairs(fill.copy, axis, fills);
  Pairing pairing{axis};
  for (const facts::Fill &fill : fills.all()) {
    if (!isShared[fill.buffer()])
      continue;
    pairing.copies.push_back(fill.copy);
    pairing.bytes += TmaCopy(fill.copy).bytes();
  }
  return pairing;
}

std::string obstacleInLaunch(tile::LaunchOp launch, const Gpu &gpu) {
  if (!gpu.hasWgmma())
    return "the compiler adds it only on sm_90a";
  if (!launch->hasAttr(attrs::roles))
    return "no producer warp was added";
  if (ir::holdsAny<scf::WhileOp>(launch) || foreignCodeMentions(launch, {"blockIdx", "gridDim", "ctaid", "cluster"}) ||
      llvm::any_of(collect<tile::AtomicOp>(launch), [](tile::AtomicOp atomic) { return !atomic->use_empty(); }))
    return "blocks may wait for one another";
  return "";
}

/// A loop whose length follows the block's index is taken to run half of its most trips. 0 if data decides.
double meanTripsOf(scf::ForOp loop) {
  constexpr int64_t mostTrips = 1 << 16;
  facts::Indices facts;
  facts::Range start = facts.rangeOf(loop.getLowerBound());
  facts::Range stop = facts.rangeOf(loop.getUpperBound());
  if (ir::constantOf(loop.getStep()) != 1 || !start.isWithin(0, mostTrips) || !stop.isWithin(0, mostTrips))
    return 0;
  return static_cast<double>(stop.low + stop.high - start.low - start.high) / 2;
}

double multiplicationsOfTrip(scf::ForOp loop) {
  double total = 0;
  for (tile::GemmOp gemm : collect<tile::GemmOp>(loop)) {
    // The three operands have each of M, N and K twice.
    double square = 1;
    for (Value operand : std::array<Value, 3>{gemm.getA(), gemm.getB(), gemm.getC()})
      square *= llvm::product_of(tile::regionOf(operand).getExtents(), 1.0);
    total += std::sqrt(square);
  }
  return total;
}

/// The bounds are measured; docs/compiler.md has the figures. A loop of gemms alone already keeps the tensor cores
/// full, and short launches, or blocks that share an SM, lose more by keeping in step than they save.
bool isLikelyToGain(tile::LaunchOp launch, scf::ForOp loop, const Gpu &gpu) {
  constexpr double leastTrips = 8;
  auto blocks = static_cast<double>(countBlocks(launch).value_or(0));
  double trips = meanTripsOf(loop);
  bool writesTensor = llvm::any_of(facts::accessesOf(loop), [](const facts::Access &access) {
    return access.writes && access.scope == tile::Scope::Global;
  });
  return launch.getMinBlocks() == 1U && blocks >= 2 * gpu.smCount && trips >= leastTrips &&
         ir::holdsAny<tile::StoreOp, tile::ReduceOp>(loop) &&
         blocks * trips * multiplicationsOfTrip(loop) >= (writesTensor ? 0x1p40 : 0x1p36);
}

void apply(tile::LaunchOp launch, const Pairing &pairing) {
  UnitAttr mark = UnitAttr::get(launch.getContext());
  rememberGrid(launch);
  launch->setAttr(attrs::paired, mark);
  for (tile::CopyOp copy : pairing.copies)
    copy->setAttr(attrs::paired, mark);
  ir::Builder builder(launch.getLoc(), launch);
  launch->setOperand(pairing.axis, Int(builder, launch->getOperand(pairing.axis)) / blocksInPair);
  if (auto rows = launch->getAttrOfType<IntegerAttr>(attrs::tileGroup); rows && pairing.axis == 1)
    launch->setAttr(attrs::tileGroup, builder.getI64IntegerAttr(llvm::divideCeilSigned(rows.getInt(), blocksInPair)));
  for (tile::BlockIdOp old : collect<tile::BlockIdOp>(launch)) {
    if (old.getAxis() != pairing.axis)
      continue;
    builder.setInsertionPoint(old);
    Int first = Int(builder, tile::BlockIdOp::create(builder, pairing.axis)) * blocksInPair;
    old.replaceAllUsesWith(Value(first + Int(builder, thread::ClusterRankOp::create(builder)) % blocksInPair));
    old.erase();
  }
}

} // namespace

void pairBlocks(tile::LaunchOp launch, PassContext &context) {
  std::optional<bool> asked = context.tuning.multicast;
  if (asked == false)
    return;
  auto decline = [&](const std::string &reason) {
    if (asked)
      context.note(Note::Kind::Schedule, launch.getLoc(), "no multicast", reason);
  };
  if (std::string obstacle = obstacleInLaunch(launch, context.gpu); !obstacle.empty())
    return decline(obstacle);
  auto gains = [&](scf::ForOp loop) { return asked.has_value() || isLikelyToGain(launch, loop, context.gpu); };
  if (llvm::none_of(collect<scf::ForOp>(launch), gains) && !asked)
    return;
  facts::Fills fills(launch);
  Pairing best;
  std::string obstacle = "no two neighbouring blocks load the same tiles by TMA on the same trips";
  for (auto [axis, extent] : llvm::enumerate(launch->getOperands())) {
    Pairing pairing = pairingAlong(axis, fills);
    if (pairing.bytes <= best.bytes || ir::constantOf(extent) == 1)
      continue;
    if (facts::Indices().alignmentOf(extent) % blocksInPair == 0)
      best = std::move(pairing);
    else
      obstacle = llvm::formatv("the number of blocks along {0} may be odd", "xyz"[axis]);
  }
  if (best.copies.empty())
    return decline(obstacle);
  if (llvm::none_of(best.copies, [&](tile::CopyOp copy) { return gains(pipelineAround(copy)); }))
    return;
  SetVector<StringRef> names;
  for (tile::CopyOp copy : best.copies) {
    names.insert(facts::nameOf(copy.getDest()));
    context.note(Note::Kind::Copy, copy.getLoc(), "multicast", "each block of a pair loads half for both");
  }
  context.note(Note::Kind::Schedule, launch.getLoc(), llvm::formatv("clusters of 2 blocks along {0}", "xyz"[best.axis]),
               llvm::formatv("both need the same `{0}`, so each reads {1} less from L2 on a trip",
                             llvm::join(names, "` and `"), formatBytes(best.bytes / blocksInPair)));
  apply(launch, best);
}

} // namespace tw::passes
