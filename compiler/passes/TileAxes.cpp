// Which axes are tied, and what may be done along them.
#include "passes/TileAxes.h"

#include "facts/Accesses.h"
#include "ir/Assumptions.h"
#include "ir/LayoutHints.h"
#include "ir/Overlap.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Pass.h"

using namespace mlir;

namespace tw::passes {
namespace {

bool isTensor(Value memory) { return !facts::allocOf(memory); }

TileAxes::Axis axisAt(Value region, size_t index) {
  return {isTensor(region) ? region : facts::rootOf(region), static_cast<unsigned>(index)};
}

/// Null unless the value is a parallel loop's variable.
tile::ParallelOp loopOf(Value value) {
  return isa<BlockArgument>(value) ? dyn_cast<tile::ParallelOp>(value.getParentBlock()->getParentOp()) : nullptr;
}

int64_t extentOf(Value variable) {
  return (*loopOf(variable).getStaticShape())[cast<BlockArgument>(variable).getArgNumber()];
}

bool writesTensor(const facts::Access &access) { return access.writes && access.scope == tile::Scope::Global; }

/// Whether `count` steps of `unit` reach the size.
bool covers(Value count, int64_t unit, Value size) {
  facts::Indices facts;
  if (facts.rangeOf(count).low * unit >= facts.rangeOf(size).high)
    return true;
  auto quotient = count.getDefiningOp<arith::DivUIOp>();
  if (!quotient || ir::constantOf(quotient.getRhs()) != unit)
    return false;
  facts::LinearForm rounded = facts::linearFormOf(quotient.getLhs());
  facts::LinearForm exact = facts::linearFormOf(size);
  return rounded.terms == exact.terms && rounded.constant >= exact.constant + unit - 1;
}

/// With the counter left at the first of the joined steps and the variable running on into the next, an integer is
/// off by its gap for each step. Gives nothing if the op's result is off by no fixed amount.
std::optional<int64_t> gapOf(Operation *op, const DenseMap<Value, int64_t> &gaps) {
  if (llvm::none_of(op->getOperands(), [&](Value operand) { return gaps.lookup(operand) != 0; }))
    return 0;
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isInteger() ||
      op->getResult(0).getType().getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  int64_t left = gaps.lookup(op->getOperand(0));
  int64_t right = gaps.lookup(op->getOperands().back());
  if (isa<arith::ExtSIOp>(op))
    return left;
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? left + right : left - right;
  std::optional<int64_t> constant = ir::constantOf(op->getOperand(left != 0 ? op->getNumOperands() - 1 : 0));
  if (!constant || !llvm::isInt<31>(*constant) || !llvm::isInt<31>(left + right))
    return std::nullopt;
  if (isa<arith::MulIOp>(op))
    return (left + right) * *constant;
  // The dividend must stay positive.
  bool mayFall = left < 0 && facts::dependsOn(op->getOperand(0), [](Value part) { return bool(loopOf(part)); });
  if (!isa<arith::DivUIOp, arith::RemUIOp>(op) || left == 0 || *constant <= 0 || left % *constant != 0 || mayFall)
    return std::nullopt;
  return isa<arith::DivUIOp>(op) ? left / *constant : 0;
}

} // namespace

TileAxes::TileAxes(tile::LaunchOp launch) : launch_(launch) {
  isPlain_ = !launch.getCluster() && !launch.getMinBlocks() && !launch.getResident() && !ir::tensorsMayOverlap(launch);
  for (Operation *op : collect<Operation *>(launch))
    isPlain_ = isPlain_ && (op == launch || follow(op));
}

TileAxes::Axis TileAxes::axisOf(Value region, unsigned fromEnd) {
  return axisAt(region, tile::regionOf(region).getExtents().size() - 1 - fromEnd);
}

void TileAxes::followRegion(tile::RegionOp region) {
  for (auto [index, extent, size] : llvm::enumerate(region.getExtents(), region.getBufferType().getShape()))
    if (extent == 1 || (!isTensor(region) && (extent != size || ir::constantOf(region.getOffsets()[index]) != 0)))
      pinned_.push_back(axisAt(region, index));
}

/// A variable may run along a whole axis, or along one that is a fixed number of times shorter.
void TileAxes::followAccess(Value buffer, ValueRange indices) {
  for (auto [axis, index, size] : llvm::enumerate(indices, tile::bufferTypeOf(buffer).getShape())) {
    auto quotient = index.getDefiningOp<arith::DivUIOp>();
    Value variable = quotient ? quotient.getLhs() : index;
    int64_t divisor = quotient ? ir::constantOf(quotient.getRhs()).value_or(0) : 1;
    if (loopOf(variable) && size > 1 && extentOf(variable) % size == 0 && extentOf(variable) / size == divisor)
      ties_.unionSets({buffer, static_cast<unsigned>(axis)}, {variable, 0});
    else
      pinned_.emplace_back(buffer, axis);
  }
}

void TileAxes::tieLongAxes(Value left, Value right, std::optional<unsigned> leftOut) {
  auto longAxes = [](Value region, std::optional<unsigned> skipped) {
    SmallVector<Axis> axes;
    for (auto [index, extent] : llvm::enumerate(tile::regionOf(region).getExtents()))
      if (extent != 1 && index != skipped)
        axes.push_back(axisAt(region, index));
    return axes;
  };
  SmallVector<Axis> others = longAxes(right, std::nullopt);
  for (auto [index, axis] : llvm::enumerate(longAxes(left, leftOut)))
    ties_.unionSets(axis, others[index]);
}

bool TileAxes::follow(Operation *op) {
  for (StringRef name : {StringRef("layout"), StringRef(tile::coalescedWidthAttr), StringRef(tile::unfollowedAttr),
                         StringRef(tile::reducerAttr), StringRef(ir::assumedAttr)})
    if (op->getAttr(name))
      return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case(
          [](tile::AllocOp alloc) { return alloc.getType().getScope() != tile::Scope::Local && !alloc.getArrivals(); })
      .Case([&](tile::RegionOp region) { return followRegion(region), true; })
      .Case([&](tile::CopyOp copy) { return tieLongAxes(copy.getSource(), copy.getDest()), !copy.getAsync(); })
      .Case([&](tile::ReduceOp reduce) {
        pinned_.push_back(axisAt(reduce.getSource(), reduce.getAxis()));
        return tieLongAxes(reduce.getSource(), reduce.getDest(), reduce.getAxis()), true;
      })
      .Case([&](tile::GemmOp gemm) {
        summed_.push_back(axisOf(gemm.getA(), gemm.getTransposeA()));
        ties_.unionSets(summed_.back(), axisOf(gemm.getB(), !gemm.getTransposeB()));
        ties_.unionSets(axisOf(gemm.getC(), 1), axisOf(gemm.getA(), !gemm.getTransposeA()));
        ties_.unionSets(axisOf(gemm.getC(), 0), axisOf(gemm.getB(), gemm.getTransposeB()));
        return !gemm.getMetadata() && !gemm.getAsync() && !gemm.getNibbles();
      })
      .Case([](tile::ParallelOp loop) { return loop.getStaticShape().has_value(); })
      .Case<tile::LoadOp, tile::StoreOp>([&](auto access) {
        if (!isTensor(access.getBuffer()))
          followAccess(access.getBuffer(), access.getIndices());
        return true;
      })
      .Case([](tile::AtomicOp atomic) {
        return isTensor(atomic.getBuffer()) && atomic->use_empty() && atomic.getOrder() == tile::Order::Relaxed &&
               atomic.getCombiner() != tile::Combiner::Replace && atomic->getParentOfType<tile::ParallelOp>();
      })
      .Case<tile::FillOp, tile::BlockIdOp, tile::FloorModOp, thread::FunctionOp, scf::ForOp, scf::IfOp, scf::YieldOp>(
          [](auto) { return true; })
      .Default(
          [](Operation *other) { return llvm::is_contained({"arith", "math"}, other->getDialect()->getNamespace()); });
}

int TileAxes::countIn(Operation *op, Axis axis) const {
  int count = 0;
  if (auto loop = dyn_cast<tile::ParallelOp>(op))
    for (Value variable : loop.getBody()->getArguments())
      count += areTied({variable, 0}, axis);
  else if (auto alloc = dyn_cast<tile::AllocOp>(op))
    for (unsigned index = 0; index < alloc.getType().getRank(); ++index)
      count += areTied({alloc, index}, axis);
  else if (auto region = dyn_cast<tile::RegionOp>(op))
    for (size_t index = 0; index < region.getExtents().size(); ++index)
      count += areTied(axisAt(region, index), axis);
  return count;
}

/// For an access to an element, whether its parallel loop does.
bool TileAxes::carries(Operation *op, Axis axis) const {
  if (auto loop = op->getParentOfType<tile::ParallelOp>())
    return countIn(loop, axis) != 0;
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return tile::regionOf(operand) && countIn(operand.getDefiningOp(), axis) != 0;
  });
}

bool TileAxes::isFree(Axis axis) const {
  auto isTwice = [&](Operation *op) { return countIn(op, axis) > 1; };
  // All the iterations along the axis would write one element.
  auto losesAxis = [&](const facts::Access &access) {
    return access.writes && !isTensor(access.root) && !isa<tile::GemmOp>(access.op()) && carries(access.op(), axis) &&
           countIn(facts::allocOf(access.root), axis) == 0;
  };
  return isPlain_ && llvm::none_of(pinned_, [&](Axis other) { return areTied(axis, other); }) &&
         llvm::none_of(collect<Operation *>(launch_), isTwice) && llvm::none_of(facts::accessesOf(launch_), losesAxis);
}

bool TileAxes::isIndependentAlong(Axis axis) const {
  SmallVector<facts::Access> accesses = facts::accessesOf(launch_);
  auto isOwnResult = [&](const facts::Access &write) {
    auto isOther = [&](const facts::Access &other) {
      return other.root == write.root && other.operand != write.operand;
    };
    bool mayOverwrite = !isa<tile::AtomicOp>(write.op()) && write.op()->getParentOfType<scf::ForOp>();
    return carries(write.op(), axis) && !mayOverwrite && llvm::none_of(accesses, isOther);
  };
  return isFree(axis) && llvm::none_of(summed_, [&](Axis other) { return areTied(axis, other); }) &&
         llvm::all_of(llvm::make_filter_range(accesses, writesTensor), isOwnResult);
}

tile::BlockIdOp TileAxes::blockIndexOf(Axis axis) const {
  SmallVector<tile::BlockIdOp> indices = collect<tile::BlockIdOp>(launch_);
  for (tile::RegionOp region : collect<tile::RegionOp>(launch_))
    for (auto [index, offset] : llvm::enumerate(region.getOffsets()))
      for (tile::BlockIdOp block : indices) {
        auto isSame = [&](tile::BlockIdOp other) { return other.getAxis() == block.getAxis(); };
        if (areTied(axisAt(region, index), axis) && facts::dependsOn(offset, block) &&
            llvm::count_if(indices, isSame) == 1)
          return block;
      }
  return {};
}

/// Whether the counter's next value only carries on along the axis, where this one's tiles and loops end.
bool TileAxes::continuesAlong(Axis axis, Value counter) const {
  DenseMap<Value, int64_t> gaps = {{counter, -1}};
  for (Operation *op : collect<Operation *>(launch_)) {
    if (auto loop = dyn_cast<tile::ParallelOp>(op)) {
      for (Value variable : loop.getBody()->getArguments())
        gaps[variable] = areTied({variable, 0}, axis) ? extentOf(variable) : 0;
    } else if (auto region = dyn_cast<tile::RegionOp>(op)) {
      for (auto [index, offset, extent] : llvm::enumerate(region.getOffsets(), region.getExtents()))
        if (gaps.lookup(offset) != (isTensor(region) && areTied(axisAt(region, index), axis) ? -extent : 0))
          return false;
    } else if (isa<tile::LoadOp, tile::StoreOp>(op) && !isTensor(facts::accessesOf(op).front().root)) {
      facts::Access access = facts::accessesOf(op).front();
      for (auto [index, value] : llvm::enumerate(access.indices()))
        if (gaps.lookup(value) != 0 && !areTied({access.root, static_cast<unsigned>(index)}, axis))
          return false;
      if (access.writes && gaps.lookup(op->getOperand(0)) != 0)
        return false;
    } else if (std::optional<int64_t> gap = gapOf(op, gaps); !gap) {
      return false;
    } else if (*gap != 0) {
      gaps[op->getResult(0)] = *gap;
    }
  }
  return true;
}

/// Whether a copy would lie wholly past its tensor's end if the counter went on beyond `count`.
bool TileAxes::endsWithTensors(Operation *op, Axis axis, Value counter, Value count) const {
  auto copy = dyn_cast<tile::CopyOp>(op);
  if (!copy || isTensor(copy.getSource()) == isTensor(copy.getDest()))
    return false;
  tile::RegionOp region = tile::regionOf(isTensor(copy.getSource()) ? copy.getSource() : copy.getDest());
  auto tensor = region.getBuffer().getDefiningOp<tile::TensorOp>();
  for (auto [index, offset, extent] : llvm::enumerate(region.getOffsets(), region.getExtents())) {
    facts::LinearForm form = facts::linearFormOf(offset);
    if (areTied(axisAt(region, index), axis))
      return form.constant >= 0 && form.terms.size() == 1 && form.terms[0] == std::pair(counter, extent) &&
             covers(count, extent, tensor.getSizes()[index]);
  }
  return false;
}

bool TileAxes::canJoinBlocks(Axis axis, int64_t factor) const {
  tile::BlockIdOp block = isIndependentAlong(axis) ? blockIndexOf(axis) : nullptr;
  if (!block || !continuesAlong(axis, block))
    return false;
  Value count = launch_->getOperand(block.getAxis());
  if (facts::Indices().alignmentOf(count) % factor == 0)
    return true;
  // What the last block has beyond the author's grid computes on zeros, and stores nothing.
  auto mayDivideByZero = [](Operation *op) {
    return isa<arith::DivSIOp, arith::DivUIOp, arith::FloorDivSIOp, arith::RemSIOp, arith::RemUIOp, tile::FloorModOp>(
               op) &&
           !ir::constantOf(op->getOperand(1));
  };
  return llvm::none_of(collect<Operation *>(launch_), mayDivideByZero) &&
         llvm::all_of(facts::accessesOf(launch_), [&](const facts::Access &access) {
           return !writesTensor(access) || endsWithTensors(access.op(), axis, block, count);
         });
}

/// Whether each trip writes all of the buffers that have the axis before it reads them, and nothing else uses them.
bool TileAxes::startsAfresh(scf::ForOp loop, Axis axis) const {
  DenseSet<Value> filled;
  for (const facts::Access &access : facts::accessesOf(launch_)) {
    if (isTensor(access.root) || countIn(facts::allocOf(access.root), axis) == 0)
      continue;
    if (!loop->isAncestor(access.op()))
      return false;
    if (!filled.insert(access.root).second)
      continue;
    auto around = dyn_cast<tile::ParallelOp>(access.op()->getParentOp());
    tile::RegionOp region = tile::regionOf(access.operand->get());
    bool isWhole =
        region ? region.isWhole()
               : around && llvm::equal(access.indices(), around.getBody()->getArguments()) &&
                     ArrayRef<int64_t>(*around.getStaticShape()) == facts::allocOf(access.root).getType().getShape();
    if (access.reads || !isWhole)
      return false;
  }
  return true;
}

bool TileAxes::canJoinTrips(Axis axis, scf::ForOp loop, int64_t factor) const {
  if (!isFree(axis) || ir::constantOf(loop.getLowerBound()) != 0 || ir::constantOf(loop.getStep()) != 1 ||
      !continuesAlong(axis, loop.getInductionVar()) || !startsAfresh(loop, axis))
    return false;
  SmallVector<facts::Access> accesses = facts::accessesOf(loop);
  bool isEven = facts::Indices().alignmentOf(loop.getUpperBound()) % factor == 0;
  for (const facts::Access &access : accesses) {
    Operation *op = access.op();
    auto around = op->getParentOfType<tile::ParallelOp>();
    auto gemm = dyn_cast<tile::GemmOp>(op);
    if ((around ? around->getParentOp() : op->getParentOp()) != loop || writesTensor(access) ||
        (access.writes && !carries(op, axis)))
      return false;
    // Past the author's last trip, zeros are multiplied by zeros.
    if (!isEven && !gemm && !endsWithTensors(op, axis, loop.getInductionVar(), loop.getUpperBound()))
      return false;
    if (!gemm || !access.writes)
      continue;
    auto isOther = [&](const facts::Access &other) { return other.root == access.root && other.op() != op; };
    if (!areTied(axisOf(gemm.getA(), gemm.getTransposeA()), axis) || !matchPattern(gemm.getClear(), m_Zero()) ||
        llvm::any_of(accesses, isOther))
      return false;
  }
  return true;
}

bool TileAxes::overhangsByHalf(Axis axis) const {
  facts::Indices facts;
  return llvm::all_of(facts::accessesOf(launch_), [&](const facts::Access &access) {
    if (!writesTensor(access))
      return true;
    tile::RegionOp region = tile::regionOf(access.operand->get());
    auto tensor = region ? region.getBuffer().getDefiningOp<tile::TensorOp>() : nullptr;
    return tensor && llvm::any_of(llvm::seq(region.getExtents().size()), [&](size_t index) {
             int64_t first = facts.rangeOf(region.getOffsets()[index]).low;
             return areTied(axisAt(region, index), axis) && first >= 0 &&
                    facts.rangeOf(tensor.getSizes()[index]).high - first <= region.getExtents()[index] / 2;
           });
  });
}

bool TileAxes::canHalve(Axis axis) const {
  auto staysLong = [&](tile::AllocOp alloc) {
    for (auto [index, size] : llvm::enumerate(alloc.getType().getShape()))
      if (areTied({alloc, static_cast<unsigned>(index)}, axis) && (size % 2 != 0 || size < 4))
        return false;
    return true;
  };
  return isIndependentAlong(axis) && llvm::all_of(collect<tile::AllocOp>(launch_), staysLong);
}

} // namespace tw::passes
