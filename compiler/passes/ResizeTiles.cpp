// The rewrites of `TileAxes`.
#include "passes/TileAxes.h"

#include "facts/Accesses.h"
#include "ir/Scalars.h"
#include "passes/Pass.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// Gives the uses that a value has so far something computed from it. The builder stands where it is defined.
void substitute(ir::Builder &builder, Value value, function_ref<Value(Int)> compute) {
  SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
  Value computed = compute(Int(builder, value));
  for (OpOperand *use : uses)
    use->set(computed);
}

Value stepsOf(ir::Builder builder, Value count, int64_t factor) {
  Int steps(builder, count);
  return builder.createOrFold<arith::DivUIOp>(steps.max(steps.like(0)) + (factor - 1), steps.like(factor));
}

} // namespace

void TileAxes::resize(Axis axis, function_ref<int64_t(int64_t)> extentFor) {
  auto resized = [&](Value owner, ArrayRef<int64_t> old) {
    SmallVector<int64_t> extents(old);
    for (auto [index, extent] : llvm::enumerate(extents))
      extent = areTied({owner, static_cast<unsigned>(index)}, axis) ? extentFor(extent) : extent;
    return extents;
  };
  for (tile::AllocOp alloc : collect<tile::AllocOp>(launch_)) {
    tile::BufferType type = alloc.getType();
    alloc->getResult(0).setType(
        tile::BufferType::get(alloc.getContext(), resized(alloc, type.getShape()), type.getDType(), type.getScope()));
  }
  for (tile::RegionOp region : collect<tile::RegionOp>(launch_))
    region.setExtents(resized(facts::allocOf(region) ? facts::rootOf(region) : region, region.getExtents()));
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch_))
    for (auto [variable, extent] : llvm::zip_equal(loop.getBody()->getArguments(), loop->getOpOperands()))
      if (OpBuilder builder(loop); areTied({variable, 0}, axis))
        extent.set(ir::createInt(builder, loop.getLoc(), extentFor(*ir::constantOf(extent.get()))));
}

void TileAxes::joinBlocks(Axis axis, int64_t factor) {
  tile::BlockIdOp block = blockIndexOf(axis);
  OpOperand &count = launch_->getOpOperand(block.getAxis());
  count.set(stepsOf(ir::Builder(launch_.getLoc(), launch_), count.get(), factor));
  ir::Builder builder(block.getLoc(), block->getNextNode());
  substitute(builder, block, [&](Int index) { return index * factor; });
  resize(axis, [&](int64_t extent) { return extent * factor; });
}

void TileAxes::joinTrips(Axis axis, scf::ForOp loop, int64_t factor) {
  loop.setUpperBound(stepsOf(ir::Builder(loop.getLoc(), loop), loop.getUpperBound(), factor));
  ir::Builder builder(loop.getLoc(), &loop.getBody()->front());
  substitute(builder, loop.getInductionVar(), [&](Int trip) { return trip * factor; });
  resize(axis, [&](int64_t extent) { return extent * factor; });
}

/// The two halves are neighbours along x, so that they start together and share their other loads in L2.
void TileAxes::halve(Axis axis) {
  bool needsOneHalf = overhangsByHalf(axis);
  resize(axis, [](int64_t extent) { return extent / 2; });
  if (needsOneHalf)
    return;
  SmallVector<tile::BlockIdOp> oldIndices = collect<tile::BlockIdOp>(launch_);
  ir::Builder builder(launch_.getLoc(), launch_);
  launch_->setOperand(0, Int(builder, launch_.getGridX()) * 2);
  builder.setInsertionPoint(&*llvm::find_if(*launch_.getBody(), [](Operation &op) { return !isa<tile::AllocOp>(op); }));
  Int index(builder, tile::BlockIdOp::create(builder, 0));
  Int half = index % 2;
  Value whole = index / 2;
  for (tile::BlockIdOp old : oldIndices)
    if (old.getAxis() == 0) {
      old.replaceAllUsesWith(whole);
      old.erase();
    }

  for (tile::RegionOp region : collect<tile::RegionOp>(launch_))
    for (auto [place, offset, extent] : llvm::enumerate(region.getOffsetsMutable(), region.getExtents())) {
      builder.setInsertionPoint(region);
      if (!facts::allocOf(region) && areTied({region, static_cast<unsigned>(place)}, axis))
        offset.set(Int(builder, offset.get()) + (half * extent).resize(offset.get().getType().getIntOrFloatBitWidth()));
    }
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch_))
    for (auto [variable, count] : llvm::zip_equal(loop.getBody()->getArguments(), loop.getExtents())) {
      if (!areTied({variable, 0}, axis))
        continue;
      // The tiles hold this half alone, and all else sees the variable as the author's loop ran it.
      int64_t extent = *ir::constantOf(count);
      builder.setInsertionPointToStart(loop.getBody());
      substitute(builder, variable, [&](Int own) { return own + half * extent; });
      for (const facts::Access &access : facts::accessesOf(loop))
        for (auto [place, size] : llvm::enumerate(tile::bufferTypeOf(access.operand->get()).getShape()))
          if (areTied({access.root, static_cast<unsigned>(place)}, axis))
            access.op()->setOperand(access.indices().getBeginOperandIndex() + place,
                                    Int(builder, variable) / (extent / size));
    }
}

} // namespace tw::passes
