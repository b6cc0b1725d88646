#include "passes/Rewrite.h"

#include "ir/Scalars.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

struct RegionElement {
  SmallVector<Value> indices;
  Value inBounds;
};

RegionElement elementOf(ir::Builder &builder, tile::RegionOp region, ValueRange coordinates) {
  facts::Indices facts;
  tile::BufferType type = region.getBufferType();
  RegionElement element;
  for (auto [offset, extent, size] : llvm::zip_equal(region.getOffsets(), region.getExtents(), type.getShape())) {
    Int index(builder, offset);
    if (extent != 1) {
      index = index + Int(builder, coordinates.front());
      coordinates = coordinates.drop_front();
      if (type.getScope() != tile::Scope::Global && !facts.rangeOf(offset).isWithin(0, size - extent))
        element.inBounds =
            ir::createAnd(builder, element.inBounds, index.compare(arith::CmpIPredicate::ult, index.like(size)));
    }
    element.indices.push_back(index);
  }
  return element;
}

} // namespace

tile::AllocOp createBuffer(ir::Builder &builder, const Twine &name, ArrayRef<int64_t> shape, DType dtype,
                           tile::Scope scope) {
  OpBuilder::InsertionGuard guard(builder);
  auto launch = builder.getInsertionBlock()->getParent()->getParentOfType<tile::LaunchOp>();
  builder.setInsertionPointToStart(launch.getBody());
  return tile::AllocOp::create(builder, tile::BufferType::get(builder.getContext(), shape, dtype, scope), name.str());
}

Value wholeOf(ir::Builder &builder, Value buffer) { return tile::createWholeRegion(builder, builder.getLoc(), buffer); }

SmallVector<Operation *> statementsOf(tile::LaunchOp launch) {
  SmallVector<Operation *> statements;
  for (Operation &op : *launch.getBody())
    if (!isa<tile::AllocOp>(op))
      statements.push_back(&op);
  return statements;
}

tile::ParallelOp createParallel(ir::Builder &builder, ArrayRef<int64_t> shape, LoopBody body) {
  SmallVector<Value> extents;
  for (int64_t extent : shape)
    extents.push_back(Int(builder, extent));
  auto loop = tile::ParallelOp::create(builder, extents);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  body(loop.getBody()->getArguments());
  return loop;
}

void createSerialNest(ir::Builder &builder, ArrayRef<int64_t> shape, LoopBody body) {
  if (shape.empty())
    return body({});
  ir::createUnrolled(builder, shape.front(), [&](Int index) {
    createSerialNest(builder, shape.drop_front(), [&](ValueRange inner) {
      SmallVector<Value> coordinates = {index};
      llvm::append_range(coordinates, inner);
      body(coordinates);
    });
  });
}

Value loadFromRegion(ir::Builder &builder, tile::RegionOp region, ValueRange coordinates) {
  RegionElement element = elementOf(builder, region, coordinates);
  return ir::createOrZero(builder, element.inBounds, region.getBufferType().getValueType(), [&]() -> Value {
    return tile::LoadOp::create(builder, region.getBuffer(), element.indices);
  });
}

void storeToRegion(ir::Builder &builder, Value value, tile::RegionOp region, ValueRange coordinates) {
  RegionElement element = elementOf(builder, region, coordinates);
  ir::createIf(builder, element.inBounds,
               [&] { tile::StoreOp::create(builder, value, region.getBuffer(), element.indices); });
}

void redirect(OpOperand &operand, Value buffer) {
  tile::RegionOp region = tile::regionOf(operand.get());
  if (!region)
    return operand.set(buffer);
  OpBuilder builder(operand.getOwner());
  operand.set(tile::RegionOp::create(builder, region.getLoc(), buffer, region.getOffsets(), region.getExtents()));
}

void redirectToSlot(ir::Builder &builder, const facts::Fill &fill, Value index) {
  Value slot = tile::SlotOp::create(builder, fill.buffer(), index);
  for (const facts::Access &use : fill.uses)
    redirect(*use.operand, slot);
}

layout::SharedLayout sharedLayoutOf(Value buffer) {
  tile::BufferType type = tile::bufferTypeOf(buffer);
  return {SmallVector<int64_t, 4>(type.getShape()), bytesOf(type.getDType()),
          static_cast<int64_t>(facts::allocOf(buffer).getPanelBytes().value_or(0))};
}

int64_t alignmentBytesOf(tile::AllocOp alloc) {
  // TMA needs 128 bytes, and a tile smaller than that is never split into boxes.
  layout::SharedLayout layout = sharedLayoutOf(alloc);
  return alloc.getArrivals() ? 8 : std::max<int64_t>(layout.alignmentBytes(), layout.sizeBytes() < 128 ? 16 : 128);
}

int64_t slotBytesOf(tile::AllocOp alloc) {
  return static_cast<int64_t>(llvm::alignTo(sharedLayoutOf(alloc).sizeBytes(), alignmentBytesOf(alloc)));
}

scf::ForOp pipelineAround(Operation *op) {
  Operation *parent = op->getParentOp();
  while (isa<scf::IfOp>(parent))
    parent = parent->getParentOp();
  auto loop = dyn_cast<scf::ForOp>(parent);
  return loop && stagesOf(loop) > 0 ? loop : scf::ForOp();
}

int64_t stagesOf(scf::ForOp loop) {
  auto stages = loop->getAttrOfType<IntegerAttr>(tile::stagesAttr);
  return stages ? stages.getInt() : 0;
}

} // namespace tw::passes
