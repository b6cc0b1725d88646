#include "passes/Tma.h"

#include "facts/Accesses.h"
#include "ir/HostExpr.h"
#include "ir/Scalars.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t maxBoxExtent = 256;
constexpr size_t maxRank = 5;
constexpr size_t maxBoxes = 32;
constexpr int64_t boxAlignmentBytes = 128;

/// The largest multiple of `step` that divides `extent` and fits a box, or 0.
int64_t largestPiece(int64_t extent, int64_t step) {
  int64_t piece = std::min(extent, maxBoxExtent) / step * step;
  while (piece != 0 && extent % piece != 0)
    piece -= step;
  return piece;
}

layout::Coordinates boxExtents(const layout::SharedLayout &tile) {
  layout::Coordinates extents(tile.shape.size(), 1);
  size_t last = extents.size() - 1;
  if (tile.panelBytes != 0) {
    extents[last] = tile.panelElements();
    extents[last - 1] = largestPiece(tile.shape[last - 1], 8);
    return extents;
  }
  for (size_t axis = last + 1; axis-- > 0;) {
    extents[axis] = largestPiece(tile.shape[axis], axis == last ? 16 / tile.elementBytes : 1);
    if (extents[axis] != tile.shape[axis])
      break;
  }
  return extents;
}

std::string obstacleInTensor(tile::TensorOp tensor, bool isStore, const PassContext &context) {
  facts::Indices facts;
  StringRef name = tensor.getName();
  int64_t bytes = bytesOf(tensor.getType().getDType());
  if (tensor.getType().getRank() > maxRank)
    return llvm::formatv("`{0}` has more than {1} axes", name, maxRank);
  if (ir::constantOf(tensor.getStrides().back()) != 1)
    return llvm::formatv("the rows of `{0}` are not contiguous", name);
  for (Value value : llvm::concat<Value>(tensor.getSizes(), tensor.getStrides())) {
    std::optional<int64_t> constant = ir::constantOf(value);
    if (constant ? *constant < 1 : context.isGeneralVariant || !ir::toHostExpr(value))
      return llvm::formatv("`{0}` may be empty, or its shape is not known before the launch", name);
  }
  for (Value stride : tensor.getStrides().drop_back()) {
    if (facts.alignmentOf(stride) * bytes >= 16)
      continue;
    if (std::optional<int64_t> elements = ir::constantOf(stride))
      return llvm::formatv("row stride {0} B is not a multiple of 16", *elements * bytes);
    return "the row stride may not be a multiple of 16 B";
  }
  if (isStore && facts.alignmentOf(tensor.getSizes().back()) * bytes < 16)
    return llvm::formatv("a row of `{0}` may not end on a multiple of 16 B", name);
  return "";
}

} // namespace

std::optional<TmaBoxes> cutIntoBoxes(const layout::SharedLayout &tile) {
  if (tile.shape.empty() || tile.sizeBytes() < boxAlignmentBytes)
    return std::nullopt;
  TmaBoxes boxes{boxExtents(tile), {{}}};
  for (auto [size, extent] : llvm::zip_equal(tile.shape, boxes.extents)) {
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

std::string obstacleToTma(tile::CopyOp copy, const layout::SharedLayout &tile, DType dtype,
                          const PassContext &context) {
  bool isStore = tile::regionOf(copy.getDest()).getBufferType().getScope() == tile::Scope::Global;
  tile::RegionOp global = tile::regionOf(isStore ? copy.getDest() : copy.getSource());
  if (!context.gpu.hasTma())
    return (context.gpu.target + " has none").str();
  if (copy.getDisableTma() || copy->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_tma_lower"))
    return "it is switched off";
  if (global.getBufferType().getDType() != dtype)
    return "the copy converts";
  if (global.getExtents().empty() || global.getExtents().back() == 1 || tile.shape.back() == 1)
    return "the copy does not run along rows";
  std::string obstacle = obstacleInTensor(global.getBuffer().getDefiningOp<tile::TensorOp>(), isStore, context);
  if (!obstacle.empty())
    return obstacle;
  facts::Indices facts;
  if (facts.alignmentOf(global.getOffsets().back()) * tile.elementBytes < 16)
    return "the first column may not lie on a multiple of 16 B";
  for (Value offset : global.getOffsets()) {
    if (!facts.rangeOf(offset).isWithin(INT32_MIN, INT32_MAX))
      return "an index may not fit 32 bits";
    if (isStore && facts.rangeOf(offset).low < 0)
      return "an index may be negative";
  }
  if (!cutIntoBoxes(tile))
    return "the tile does not cut into a few aligned boxes of at most 256 elements a side";
  return "";
}

std::string describeTma(StringRef direction, const layout::SharedLayout &tile) {
  TmaBoxes boxes = cutIntoBoxes(tile).value_or(TmaBoxes());
  return llvm::formatv("TMA {0}, {1} of {2:$[x]}", direction,
                       boxes.origins.size() == 1 ? "1 box" : std::to_string(boxes.origins.size()) + " boxes",
                       llvm::make_range(boxes.extents.begin(), boxes.extents.end()));
}

} // namespace tw::passes
