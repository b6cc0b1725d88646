#include "passes/blackwell/Boxes.h"

#include "facts/Accesses.h"
#include "ir/BlackwellForms.h"

using namespace mlir;

namespace tw::passes {
namespace {

using blackwell::gatheredRows;

/// A box of fp4 with gaps is this wide, and so its tensor and its place there are multiples of it.
constexpr int64_t gappedColumns = 128;
constexpr int64_t gappedStrideBytes = 32;

std::optional<int64_t> numberOf(Operation *op) {
  auto number = op->getAttrOfType<IntegerAttr>(blackwell::rowAttr);
  return number ? std::optional(number.getInt()) : std::nullopt;
}

int64_t widthOf(const TmaCopy &row) { return row.tile.panelBytes != 0 ? row.tile.panelElements() : row.extents.back(); }

/// The instruction writes its four boxes one after another.
bool fitsOneInstruction(const TmaCopy &first) {
  facts::Indices facts;
  int64_t width = widthOf(first);
  bool isWhole = first.tile.panelBytes == 0
                     ? width == first.tile.shape.back()
                     : first.extents.back() % width == 0 && facts.alignmentOf(first.offsets.back()) >= width;
  return isWhole && width <= maxBoxExtent && gatheredRows * width * first.tile.elementBytes % boxAlignmentBytes == 0 &&
         facts.alignmentOf(first.offsets.front()) >= gatheredRows && !first.op->hasAttr(blackwell::toLeaderAttr);
}

} // namespace

SmallVector<Operation *> copiesWith(Operation *copy) {
  if (!numberOf(copy))
    return {copy};
  while (numberOf(copy) != 0)
    copy = copy->getPrevNode();
  SmallVector<Operation *> rows;
  for (; std::ssize(rows) < gatheredRows; copy = copy->getNextNode())
    if (numberOf(copy))
      rows.push_back(copy);
  return rows;
}

void planRows(tile::LaunchOp launch) {
  launch.walk([](Operation *op) {
    if (numberOf(op) == 0 && !fitsOneInstruction(TmaCopy(op)))
      for (Operation *row : copiesWith(op))
        row->removeAttr(blackwell::rowAttr);
  });
}

TmaBoxes boxesOfRow(const TmaCopy &row) {
  TmaBoxes boxes{{1, widthOf(row)}};
  for (int64_t column = 0; column < row.extents.back(); column += widthOf(row))
    boxes.origins.push_back({0, column});
  return boxes;
}

Obstacle obstacleToGaps(const TmaCopy &copy) {
  tile::RegionOp region = copy.global;
  auto tensor = region.getBuffer().getDefiningOp<tile::TensorOp>();
  facts::Indices facts;
  if (copy.tile.panelBytes != gappedColumns || facts.alignmentOf(region.getOffsets().back()) < gappedColumns ||
      facts.alignmentOf(tensor.getSizes().back()) < gappedColumns)
    return {
        llvm::formatv("it spreads fp4 only by whole runs of 128 columns, of the tile and of `{0}`", tensor.getName())};
  for (Value stride : tensor.getStrides().drop_back())
    if (facts.alignmentOf(stride) < 2 * gappedStrideBytes)
      return {"it spreads fp4 only from rows that lie a multiple of 32 B apart"};
  return {};
}

} // namespace tw::passes
