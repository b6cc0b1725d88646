// Applies the planned order of tiles and persistence, by changing what the block indices are.
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// The column and row of the `linear`th tile, when tiles are taken down each group of `rows` rows, then across it.
std::pair<Int, Int> placeInGroups(Int linear, Int width, Int height, int64_t rows) {
  Int firstRow = linear / (width * rows) * rows;
  Int inGroup = linear % (width * rows);
  bool isEven = rows == 1 || height.constant().value_or(1) % rows == 0;
  Int groupRows = isEven ? linear.like(rows) : (height - firstRow).min(linear.like(rows));
  return {inGroup / groupRows, firstRow + inGroup % groupRows};
}

/// The index is in range already; saying so lets later passes drop guards.
Value withinGrid(Int index, Int extent) { return index.min(extent - 1).max(index.like(0)); }

} // namespace

void mapBlocks(tile::LaunchOp launch, PassContext &) {
  auto group = launch->getAttrOfType<IntegerAttr>(attrs::tileGroup);
  if (!group && !launch.getResident())
    return;
  SmallVector<tile::BlockIdOp> oldIndices = collect<tile::BlockIdOp>(launch);
  SmallVector<Operation *> work = statementsOf(launch);

  ir::Builder builder(launch.getLoc(), launch);
  Int width(builder, launch.getGridX());
  Int height(builder, launch.getGridY());
  Int depth(builder, launch.getGridZ());
  auto blockId = [&](int axis) { return Int(builder, tile::BlockIdOp::create(builder, axis)); };
  auto place = [&](Int linear, Value z) {
    auto [x, y] = placeInGroups(linear, width, height, group ? group.getInt() : 1);
    std::array<Value, 3> indices = {withinGrid(x, width), withinGrid(y, height), z};
    for (Operation *op : work)
      op->moveBefore(builder.getInsertionBlock(), builder.getInsertionPoint());
    for (tile::BlockIdOp old : oldIndices) {
      old.replaceAllUsesWith(indices[old.getAxis()]);
      old.erase();
    }
  };

  if (!launch.getResident()) {
    builder.setInsertionPointToEnd(launch.getBody());
    Int linear = blockId(1) * width;
    linear = linear + blockId(0);
    return place(linear, blockId(2));
  }
  rememberGrid(launch);
  Int zero = width.like(0);
  Int tiles = width.max(zero) * height.max(zero) * depth.max(zero);
  launch->setOperands({tiles, zero + 1, zero + 1});
  builder.setInsertionPointToEnd(launch.getBody());
  Value first = blockId(0);
  Value stride = tile::BlockCountOp::create(builder);
  auto take = [&](Int tile) {
    if (depth.constant() == 1)
      return place(tile, zero);
    Int plane = width * height;
    place(tile % plane, withinGrid(tile / plane, depth));
  };
  if (!launch->hasAttr(attrs::alternates))
    return (void)ir::createFor(builder, first, tiles, stride, take);
  Int blocks(builder, stride);
  auto placeIn = [&](Int round) {
    return Int(builder,
               builder.createOrFold<arith::SelectOp>((round & 1).equals(0), first, blocks - 1 - Int(builder, first)));
  };
  Int whole = tiles / blocks;
  Value rounds = builder.createOrFold<arith::SelectOp>(placeIn(whole) < tiles % blocks, whole + 1, whole);
  ir::createFor(builder, zero, rounds, zero + 1,
                [&](Int round) { take(Int(builder, withinGrid(round * blocks + placeIn(round), tiles))); });
}

} // namespace tw::passes
