// Tensor maps, and the boxes in which TMA moves a tile.
#include "passes/lower/Lowering.h"

#include "ir/BlackwellForms.h"
#include "ir/HostExpr.h"
#include "passes/Multicast.h"
#include "passes/Rewrite.h"
#include "passes/Tma.h"
#include "passes/blackwell/Boxes.h"

using namespace mlir;
using tw::launch::Expr;

namespace tw::passes {
namespace {

/// Spreads one value for each axis of a tile over the axes of a global region; their extents of 1 do not pair up.
SmallVector<int64_t> alongTensor(tile::RegionOp global, ArrayRef<int64_t> tileShape, ArrayRef<int64_t> values,
                                 int64_t elsewhere) {
  SmallVector<int64_t> result;
  size_t axis = 0;
  for (int64_t extent : global.getExtents()) {
    while (extent != 1 && tileShape[axis] == 1)
      ++axis;
    result.push_back(extent == 1 ? elsewhere : values[axis++]);
  }
  return result;
}

} // namespace

Value Lowering::tensorMapOf(tile::RegionOp global, const layout::SharedLayout &tile, ArrayRef<int64_t> box) {
  auto tensor = global.getBuffer().getDefiningOp<tile::TensorOp>();
  launch::TensorMap map{.parameter = static_cast<int>(cast<BlockArgument>(tensor.getPointer()).getArgNumber()),
                        .dtype = tensor.getType().getDType(),
                        .box = {box.rbegin(), box.rend()},
                        .swizzleBytes = static_cast<int>(tile.swizzleMask() == 0 ? 0 : tile.panelBytes)};
  auto positive = [&](Value value) {
    Expr expr = ir::toHostExpr(value).value_or(Expr());
    auto isThis = [&](const launch::Precondition &precondition) { return precondition.value == expr; };
    if (expr.kind != Expr::Kind::Constant && llvm::none_of(context_.variant.preconditions, isThis))
      context_.variant.preconditions.push_back({expr, 1});
    return expr;
  };
  for (Value size : llvm::reverse(tensor.getSizes()))
    map.sizes.push_back(positive(size));
  for (Value stride : llvm::reverse(tensor.getStrides().drop_back()))
    map.strideBytes.push_back(isSubByte(map.dtype)
                                  ? Expr::binary(Expr::Kind::FloorDiv, positive(stride), Expr::constant(2))
                                  : Expr::binary(Expr::Kind::Mul, positive(stride), Expr::constant(tile.elementBytes)));

  auto key = [](const launch::TensorMap &other) {
    return std::tie(other.parameter, other.dtype, other.sizes, other.strideBytes, other.box, other.swizzleBytes);
  };
  size_t index =
      llvm::find_if(plan_.tensorMaps, [&](const launch::TensorMap &other) { return key(other) == key(map); }) -
      plan_.tensorMaps.begin();
  if (index == plan_.tensorMaps.size()) {
    plan_.tensorMaps.push_back(map);
    kernel_.getBody()->addArgument(thread::TensorMapType::get(builder_.getContext()), tensor.getLoc());
  }
  return kernel_.getBody()->getArgument(plan_.parameters.size() + index);
}

void Lowering::issueTma(Operation *op, Value barrier, uint32_t multicast) {
  // Four rows go together, where the last of them stands.
  SmallVector<Operation *> rows = copiesWith(op);
  if (op != rows.back())
    return;
  TmaCopy copy(rows.front());
  Value buffer = tile::regionOf(op->getOperand(barrier ? 1 : 0)).getBuffer();
  ir::Int base = sharedBase(buffer) + sharedOffset(copy.tile, intsOf(copy.offsets), false);
  if (op->hasAttr(attrs::bulk)) {
    Address global = addressOf(copy.global);
    if (barrier)
      thread::BulkLoadOp::create(builder_, base, global.pointer, global.offset, barrier, copy.bytes(), multicast);
    else
      thread::BulkStoreOp::create(builder_, base, global.pointer, global.offset, copy.bytes());
    return;
  }
  // The second block of a pair starts half a tile further on.
  layout::Coordinates half(copy.extents.size(), 0);
  ir::Int rank = number(0);
  if (std::optional<size_t> axis = op->hasAttr(attrs::paired) ? copy.axisOfHalves() : std::nullopt) {
    half[*axis] = copy.extents[*axis] /= blocksInPair;
    rank = ir::Int(builder_, thread::ClusterRankOp::create(builder_));
    base = base + rank * copy.tile.offsetBytes(half);
  }
  TmaBoxes boxes = copy.boxes().value_or(TmaBoxes());
  auto spread = [&](ArrayRef<int64_t> values, bool areExtents) {
    if (!copy.isFolded())
      return alongTensor(copy.global, copy.extents, values, areExtents ? 1 : 0);
    SmallVector<int64_t> result;
    for (int64_t extent : copy.global.getExtents())
      result.push_back(areExtents ? extent : 0);
    result.back() = values.back();
    return result;
  };
  Value map = tensorMapOf(copy.global, copy.tile, spread(boxes.extents, true));
  for (const layout::Coordinates &origin : boxes.origins) {
    SmallVector<Value> coordinates;
    for (auto [offset, step, skipped] :
         llvm::zip_equal(copy.global.getOffsets(), spread(origin, false), spread(half, false)))
      coordinates.insert(coordinates.begin(), intOf(offset).resize(32) + rank * skipped + step);
    for (Operation *row : llvm::drop_begin(rows))
      coordinates.push_back(intOf(TmaCopy(row).global.getOffsets().front()).resize(32));
    Value start = base + copy.tile.offsetBytes(origin);
    Operation *issued = nullptr;
    if (barrier)
      issued = thread::TmaLoadOp::create(builder_, map, start, barrier, coordinates, multicast);
    else
      issued = thread::TmaStoreOp::create(builder_, map, start, coordinates, cast<tile::TmaStoreOp>(op).getCombiner());
    for (StringRef form : {blackwell::toLeaderAttr, blackwell::rowAttr})
      if (op->hasAttr(form))
        issued->setAttr(form, builder_.getUnitAttr());
  }
}

void Lowering::lowerTmaLoad(tile::TmaLoadOp load) {
  Value barrier = barrierOffset(load.getBarriers(), load.getIndex());
  bool isPaired = load->hasAttr(blackwell::toLeaderAttr);
  if (load.getAnnounces())
    ir::createIf(builder_, isPaired ? ir::Int(builder_, thread::ClusterRankOp::create(builder_)).equals(0) : Value(),
                 [&] {
                   Value bytes = number(TmaCopy(load).bytes() * (isPaired ? 2 : 1));
                   thread::MbarrierSignalOp::create(builder_, tile::Signal::Expect, barrier, bytes, Value());
                 });
  if (load->hasAttr(attrs::paired))
    return issueTma(load, barrier, llvm::maskTrailingOnes<uint32_t>(blocksInPair));
  uint32_t ranks = load.getMulticast();
  if (ranks == 0)
    return issueTma(load, barrier, 0);
  ir::Int rank(builder_, thread::ClusterRankOp::create(builder_));
  ir::createIf(builder_, rank.equals(llvm::countr_zero(ranks)), [&] { issueTma(load, barrier, ranks); });
  if (llvm::popcount(ranks) == llvm::product_of(launch_.getCluster().value_or(ArrayRef<int32_t>()), 1))
    return;
  ir::Int isMember(builder_, arith::ShRUIOp::create(builder_, number(ranks), rank));
  ir::createIf(builder_, (isMember & 1).equals(0), [&] { issueTma(load, barrier, 0); });
}

} // namespace tw::passes
