#include "passes/Tma.h"

#include "facts/Accesses.h"
#include "ir/BlackwellForms.h"
#include "ir/HostExpr.h"
#include "ir/Scalars.h"
#include "passes/Contiguity.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Boxes.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr size_t maxRank = 5;
constexpr size_t maxBoxes = 32;

/// The largest multiple of `step` that divides `extent` and fits a box, or 0.
int64_t largestPiece(int64_t extent, int64_t step) {
  int64_t piece = std::min(extent, maxBoxExtent) / step * step;
  while (piece != 0 && extent % piece != 0)
    piece -= step;
  return piece;
}

layout::Coordinates boxExtents(const layout::SharedLayout &tile, ArrayRef<int64_t> region) {
  layout::Coordinates extents(region.size(), 1);
  size_t last = extents.size() - 1;
  if (tile.panelBytes != 0) {
    extents[last] = region[last] % tile.panelElements() == 0 ? tile.panelElements() : 0;
    extents[last - 1] = largestPiece(region[last - 1], 8);
    return extents;
  }
  for (size_t axis = last + 1; axis-- > 0;) {
    extents[axis] = largestPiece(region[axis], axis == last ? 16 / tile.elementBytes : 1);
    if (extents[axis] != tile.shape[axis])
      break;
  }
  return extents;
}

/// Whether the elements of a box follow one another, given each axis' step in elements.
bool isOneRun(ArrayRef<int64_t> extents, function_ref<std::optional<int64_t>(size_t)> strideOf) {
  int64_t run = 1;
  for (size_t axis = extents.size(); axis-- > 0; run *= extents[axis])
    if (extents[axis] != 1 && strideOf(axis) != run)
      return false;
  return true;
}

bool isGlobal(Value region) { return tile::regionOf(region).getBufferType().getScope() == tile::Scope::Global; }

Obstacle obstacleInTensor(tile::TensorOp tensor, bool isStore, bool mayAssume) {
  facts::Indices facts;
  StringRef name = tensor.getName();
  int64_t bytes = bytesOf(tensor.getType().getDType());
  if (!isa<BlockArgument>(tensor.getPointer()))
    return {llvm::formatv("the address of `{0}` is not known before the launch", name)};
  if (tensor.getType().getRank() > maxRank)
    return {llvm::formatv("`{0}` has more than {1} axes", name, maxRank)};
  if (ir::constantOf(tensor.getStrides().back()) != 1)
    return {llvm::formatv("the rows of `{0}` are not contiguous", name)};
  for (Value value : llvm::concat<Value>(tensor.getSizes(), tensor.getStrides())) {
    std::optional<int64_t> constant = ir::constantOf(value);
    if (constant ? *constant < 1 : !mayAssume || !ir::toHostExpr(value))
      return {llvm::formatv("`{0}` may be empty, or its shape is not known before the launch", name)};
  }
  for (Value stride : tensor.getStrides().drop_back()) {
    if (facts.alignmentOf(stride) * bytes >= 16)
      continue;
    if (std::optional<int64_t> elements = ir::constantOf(stride))
      return {llvm::formatv("row stride {0} B is not a multiple of 16", *elements * bytes),
              llvm::formatv("Rows of `{0}` that lie {1} elements apart, not {2}, would allow it.", name,
                            llvm::alignTo(*elements, 16 / bytes), *elements)};
    return {"the row stride may not be a multiple of 16 B"};
  }
  if (isStore && facts.alignmentOf(tensor.getSizes().back()) * bytes < 16)
    return {llvm::formatv("a row of `{0}` may not end on a multiple of 16 B", name)};
  return {};
}

} // namespace

TmaCopy::TmaCopy(Operation *copy)
    : op(copy), isStore(isGlobal(copy->getOperand(1))), global(tile::regionOf(copy->getOperand(isStore ? 1 : 0))) {
  tile::RegionOp shared = tile::regionOf(copy->getOperand(isStore ? 0 : 1));
  tile = sharedLayoutOf(shared.getBuffer());
  dtype = shared.getBufferType().getDType();
  extents.assign(shared.getExtents().begin(), shared.getExtents().end());
  offsets = shared.getOffsets();
}

TmaCopy::TmaCopy(tile::CopyOp store, layout::SharedLayout staging)
    : op(store), isStore(true), global(tile::regionOf(store.getDest())), tile(std::move(staging)),
      dtype(global.getBufferType().getDType()), extents(tile.shape.begin(), tile.shape.end()) {}

bool TmaCopy::startsOnMultipleOf(int64_t alignmentBytes) const {
  facts::Indices facts;
  for (auto [axis, offset] : llvm::enumerate(offsets)) {
    int64_t multiple = facts.alignmentOf(offset);
    size_t fromEnd = offsets.size() - axis;
    if (tile.panelBytes != 0 && fromEnd <= 2 ? multiple % (fromEnd == 1 ? tile.panelElements() : 8) != 0
                                             : multiple * tile.strideBytes(axis) % alignmentBytes != 0)
      return false;
  }
  return true;
}

bool TmaCopy::isFolded() const { return tile::RegionOp(global).getSqueezedShape().size() > extents.size(); }

bool TmaCopy::isBulk() const {
  auto tensor = tile::RegionOp(global).getBuffer().getDefiningOp<tile::TensorOp>();
  auto store = dyn_cast<tile::TmaStoreOp>(op);
  if (tile.panelBytes != 0 || op->hasAttr(blackwell::toLeaderAttr) || op->hasAttr(blackwell::rowAttr) ||
      bytes() % 16 != 0 || !startsOnMultipleOf(16) || !isa<BlockArgument>(tensor.getPointer()) ||
      (store && store.getCombiner() != tile::Combiner::Replace) ||
      !isOneRun(extents, [&](size_t axis) { return tile.strideBytes(axis) / tile.elementBytes; }))
    return false;
  tile::RegionOp region = global;
  facts::Indices facts;
  for (auto [offset, extent, size, stride] :
       llvm::zip_equal(region.getOffsets(), region.getExtents(), tensor.getSizes(), tensor.getStrides()))
    if (!facts.rangeOf(offset).isWithin(0, facts.rangeOf(size).low - extent) ||
        facts.alignmentOf(offset) * facts.alignmentOf(stride) * tile.elementBytes < 16)
      return false;
  return isOneRun(region.getExtents(), [&](size_t axis) { return ir::constantOf(tensor.getStrides()[axis]); });
}

std::optional<TmaBoxes> TmaCopy::boxes() const {
  if (op->hasAttr(blackwell::rowAttr))
    return boxesOfRow(*this);
  if (tile.shape.empty() || tile.sizeBytes() < boxAlignmentBytes || !startsOnMultipleOf(boxAlignmentBytes))
    return std::nullopt;
  TmaBoxes boxes{boxExtents(tile, extents), {{}}};
  if (isFolded() && boxes.extents[0] != extents[0])
    return std::nullopt;
  for (auto [size, extent] : llvm::zip_equal(extents, boxes.extents)) {
    if (extent == 0 || boxes.origins.size() * (size / extent) > maxBoxes)
      return std::nullopt;
    SmallVector<layout::Coordinates> longer;
    for (const layout::Coordinates &origin : boxes.origins)
      for (int64_t start = 0; start < size; start += extent)
        longer.emplace_back(origin).push_back(start);
    boxes.origins = std::move(longer);
  }
  for (const layout::Coordinates &origin : boxes.origins)
    if (tile.offsetBytes(origin) % boxAlignmentBytes != 0)
      return std::nullopt;
  return boxes;
}

std::optional<size_t> TmaCopy::axisOfHalves() const {
  // Whole panels keep the boxes as large as they were.
  bool hasEvenPanels = tile.panelBytes != 0 && extents.back() % (2 * tile.panelElements()) == 0;
  size_t axis = hasEvenPanels ? extents.size() - 1
                              : llvm::find_if(extents, [](int64_t extent) { return extent != 1; }) - extents.begin();
  if (isFolded() || axis == extents.size() || extents[axis] % 2 != 0 || extents[axis] == 2)
    return std::nullopt;
  TmaCopy half = *this;
  layout::Coordinates second(extents.size(), 0);
  second[axis] = half.extents[axis] /= 2;
  if (!half.boxes() || tile.offsetBytes(second) % std::max(boxAlignmentBytes, tile.alignmentBytes()) != 0)
    return std::nullopt;
  return axis;
}

Obstacle TmaCopy::obstacleToBoxes(const PassContext &context) const {
  tile::RegionOp region = global;
  if (region.getExtents().empty() || region.getExtents().back() == 1 || extents.back() == 1)
    return {"the copy does not run along rows"};
  Obstacle obstacle = obstacleInTensor(region.getBuffer().getDefiningOp<tile::TensorOp>(), isStore,
                                       !context.isGeneralVariant || hasNoStandIn(op));
  if (obstacle.reason.empty() && isSubByte(dtype))
    obstacle = obstacleToGaps(*this);
  if (!obstacle.reason.empty())
    return obstacle;
  facts::Indices facts;
  if (facts.alignmentOf(region.getOffsets().back()) * tile.elementBytes < 16)
    return {"the first column may not lie on a multiple of 16 B", cureForOffset(region.getOffsets().back(), dtype)};
  for (Value offset : region.getOffsets()) {
    if (!facts.rangeOf(offset).isWithin(INT32_MIN, INT32_MAX))
      return {"an index may not fit 32 bits"};
    if (isStore && isa<tile::CopyOp>(op) && facts.rangeOf(offset).low < 0)
      return {"an index may be negative"};
  }
  return {boxes() ? "" : "the tile does not cut into a few aligned boxes of at most 256 elements a side"};
}

Obstacle TmaCopy::obstacle(const PassContext &context) const {
  if (!context.gpu.hasTma())
    return {(context.gpu.target + " has none").str()};
  if (auto copy = dyn_cast<tile::CopyOp>(op)) {
    if (copy.getDisableTma() || copy.getAsync() ||
        copy->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_tma_lower"))
      return {"it is switched off"};
    facts::Indices facts;
    for (auto [offset, extent, size] : llvm::zip(offsets, extents, tile.shape))
      if (extent != 1 && !facts.rangeOf(offset).isWithin(0, size - extent))
        return {"it may reach past the tile"};
  }
  if (DType stored = tile::RegionOp(global).getBufferType().getDType(); stored != dtype)
    return {"the copy converts",
            obstacleToBoxes(context).reason.empty()
                ? llvm::formatv("A shared tile of {0}, like `{1}`, would allow it; convert where the tile is {2}.",
                                nameOf(stored), facts::nameOf(tile::RegionOp(global)), isStore ? "written" : "read")
                      .str()
                : ""};
  return isBulk() ? Obstacle() : obstacleToBoxes(context);
}

std::string TmaCopy::describe() const {
  std::string direction = isStore ? "TMA store, " : "TMA load, ";
  if (op->hasAttr(attrs::bulk))
    return direction + "bulk copy of " + formatBytes(bytes());
  if (op->hasAttr(blackwell::rowAttr))
    return direction + (isStore ? "scatter4" : "gather4");
  TmaBoxes cut = boxes().value_or(TmaBoxes());
  return llvm::formatv("{0}{1} of {2:$[x]}", direction,
                       cut.origins.size() == 1 ? "1 box" : std::to_string(cut.origins.size()) + " boxes",
                       llvm::make_range(cut.extents.begin(), cut.extents.end()));
}

bool hasNoStandIn(Operation *op) {
  auto load = dyn_cast<tile::TmaLoadOp>(op);
  return load && (!load.getAnnounces() || load.getMulticast() != 0);
}

void commitToTma(Operation *copy, PassContext &context, StringRef reason) {
  TmaCopy tma(copy);
  if (tma.isBulk())
    copy->setAttr(attrs::bulk, UnitAttr::get(copy->getContext()));
  copy->setAttr(attrs::why, StringAttr::get(copy->getContext(), ""));
  context.note(Note::Kind::Copy, copy->getLoc(), tma.describe(), reason.str());
}

} // namespace tw::passes
