// Builders, accessors and verifiers of the tile ops. A verifier catches our mistakes, never the author's.
#include "ir/Scalars.h"
#include "ir/Tile.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::tile {
namespace {

LogicalResult verifyElementAccess(Operation *op, BufferType buffer, ValueRange indices, Type value) {
  if (indices.size() != buffer.getRank())
    return op->emitOpError("needs one index for each axis");
  if (value != buffer.getValueType())
    return op->emitOpError("moves a value that is not of the buffer's type");
  return success();
}

} // namespace

SmallVector<int64_t, 4> squeeze(ArrayRef<int64_t> extents) {
  return llvm::filter_to_vector<4>(extents, [](int64_t extent) { return extent != 1; });
}

Value createWholeRegion(OpBuilder &builder, Location location, Value buffer) {
  BufferType type = bufferTypeOf(buffer);
  SmallVector<Value> offsets(type.getRank(), ir::createInt(builder, location, 0));
  return RegionOp::create(builder, location, buffer, offsets, type.getShape());
}

bool FuncOp::isEnabled(StringRef key) {
  auto value = getConfig().getAs<IntegerAttr>(key);
  return value && !value.getValue().isZero();
}

LogicalResult FuncOp::verify() {
  if (getParameters().size() != getBody()->getNumArguments())
    return emitOpError("needs one entry in `parameters` for each argument");
  return success();
}

void LaunchOp::build(OpBuilder &builder, OperationState &state, ValueRange grid, int threads) {
  build(builder, state, grid[0], grid[1], grid[2], threads, {}, {}, {}, {}, {}, {}, {});
  state.regions.front()->emplaceBlock();
}

void ParallelOp::build(OpBuilder &builder, OperationState &state, ValueRange extents) {
  build(builder, state, extents, LayoutAttr(), IntegerAttr());
  Block &body = state.regions.front()->emplaceBlock();
  for (Value extent : extents)
    body.addArgument(extent.getType(), state.location);
}

std::optional<SmallVector<int64_t, 4>> ParallelOp::getStaticShape() {
  SmallVector<int64_t, 4> shape;
  for (Value extent : getExtents()) {
    std::optional<int64_t> constant = ir::constantOf(extent);
    if (!constant)
      return std::nullopt;
    shape.push_back(*constant);
  }
  return shape;
}

LogicalResult ParallelOp::verify() {
  if (getBody()->getNumArguments() != getExtents().size())
    return emitOpError("needs one argument for each extent");
  if (ParallelOp loop = *this; loop->getParentOfType<ParallelOp>() && !loop->hasAttr("tile.each_thread"))
    return emitOpError("cannot be nested");
  return success();
}

OpFoldResult FloorModOp::fold(FoldAdaptor adaptor) {
  auto left = dyn_cast_if_present<IntegerAttr>(adaptor.getLhs());
  auto right = dyn_cast_if_present<IntegerAttr>(adaptor.getRhs());
  if (!left || !right || right.getInt() <= 0)
    return {};
  return IntegerAttr::get(getType(), llvm::mod(left.getInt(), right.getInt()));
}

LogicalResult TensorOp::verify() {
  if (getType().getScope() != Scope::Global || getSizes().size() != getType().getRank())
    return emitOpError("must be global, with a size and a stride for each axis");
  return success();
}

void AllocOp::build(OpBuilder &builder, OperationState &state, BufferType type, StringRef name) {
  build(builder, state, type, name, false, {}, {}, {}, {}, {});
}

SmallVector<int64_t, 4> RegionOp::getSqueezedShape() { return squeeze(getExtents()); }

bool RegionOp::isWhole() {
  return getExtents() == getBufferType().getShape() &&
         llvm::all_of(getOffsets(), [](Value offset) { return matchPattern(offset, m_Zero()); });
}

LogicalResult RegionOp::verify() {
  if (getOffsets().size() != getBufferType().getRank() || getExtents().size() != getOffsets().size())
    return emitOpError("needs an offset and an extent for each axis");
  if (llvm::any_of(getExtents(), [](int64_t extent) { return extent < 1; }))
    return emitOpError("needs positive extents");
  return success();
}

void LoadOp::build(OpBuilder &builder, OperationState &state, Value buffer, ValueRange indices) {
  build(builder, state, bufferTypeOf(buffer).getValueType(), buffer, indices);
}

LogicalResult LoadOp::verify() { return verifyElementAccess(*this, getBuffer().getType(), getIndices(), getType()); }

LogicalResult StoreOp::verify() {
  return verifyElementAccess(*this, getBuffer().getType(), getIndices(), getValue().getType());
}

LogicalResult AtomicOp::verify() {
  return verifyElementAccess(*this, getBuffer().getType(), getIndices(), getValue().getType());
}

LogicalResult CopyOp::verify() {
  SmallVector<int64_t, 4> source = regionOf(getSource()).getSqueezedShape();
  // `find-boxes` may lay several axes of a tensor along the rows of a tile.
  if (source.size() > 2 && regionOf(getDest()).getExtents().size() == 2)
    source = {llvm::product_of(ArrayRef(source).drop_back(), int64_t{1}), source.back()};
  if (source != regionOf(getDest()).getSqueezedShape())
    return emitOpError("needs regions of the same extents");
  return success();
}

LogicalResult ReduceOp::verify() {
  SmallVector<int64_t> extents(regionOf(getSource()).getExtents());
  if (getAxis() >= extents.size())
    return emitOpError("reduces an axis that the source lacks");
  extents[getAxis()] = 1;
  if (squeeze(extents) != regionOf(getDest()).getSqueezedShape())
    return emitOpError("has a destination of the wrong extents");
  return success();
}

} // namespace tw::tile
