#include "passes/blackwell/Tmem.h"

#include "facts/Indices.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"

#include <numeric>

using namespace mlir;
using tw::layout::Digit;

namespace tw::passes {
namespace {

/// An instruction's registers are consecutive, and must fit those that a thread starts with.
constexpr int64_t shortRun = 32;
constexpr int64_t longRun = 128;

bool isScalarWork(Operation *op) {
  return op->getNumRegions() == 0 && (isMemoryEffectFree(op) || isa<tile::LoadOp>(op));
}

} // namespace

tile::BufferType typeOfMemory(Value memory) {
  tile::RegionOp region = tile::regionOf(memory);
  return region ? region.getBufferType() : tile::bufferTypeOf(memory);
}

SmallVector<facts::Access> tmemAccessesOf(Operation *op) {
  return llvm::filter_to_vector(facts::accessesOf(op),
                                [](const facts::Access &access) { return access.scope == tile::Scope::Tmem; });
}

bool isPair(tile::LaunchOp launch) {
  return ir::holds(*launch, [](Operation *op) {
    return isa<blackwell::GemmOp, blackwell::CommitOp, blackwell::CopyScalesOp>(op) && op->hasAttr("pair");
  });
}

int64_t columnsOf(tile::AllocOp alloc) {
  return blackwell::slotColumnsOf(alloc) * static_cast<int64_t>(alloc.getSlots().value_or(1));
}

int64_t foldedWidthOf(tile::AllocOp alloc) {
  int64_t width = alloc.getType().getShape().back();
  return blackwell::foldsOf(alloc) == 2 ? width : std::gcd(width, 256);
}

int blocksByTmem(tile::LaunchOp launch) {
  int64_t columns = 0;
  for (auto alloc : launch.getOps<tile::AllocOp>())
    columns +=
        isInTmem(alloc) ? static_cast<int64_t>(llvm::alignTo(columnsOf(alloc), columnsOf(alloc) < 32 ? 4 : 32)) : 0;
  return columns == 0 ? INT_MAX : static_cast<int>(tmemColumns / llvm::PowerOf2Ceil(columns));
}

tile::RegionOp partOf(ir::Builder &builder, tile::RegionOp region, size_t axis, ir::Int start, int64_t extent) {
  SmallVector<Value> offsets(region.getOffsets());
  SmallVector<int64_t> extents(region.getExtents());
  offsets[axis] = ir::Int(builder, offsets[axis]) + start.resize(offsets[axis].getType().getIntOrFloatBitWidth());
  extents[axis] = extent;
  return tile::RegionOp::create(builder, region.getBuffer(), offsets, extents);
}

Operation *nextStatement(Operation *op) {
  do
    op = op->getNextNode();
  while (op && isScalarWork(op));
  return op;
}

Operation *previousStatement(Operation *op) {
  do
    op = op->getPrevNode();
  while (op && isScalarWork(op));
  return op;
}

std::optional<Spread> Spread::of(tile::RegionOp region, ir::ThreadRange available) {
  tile::BufferType type = region.getBufferType();
  Spread spread{.isHalf = blackwell::TmemShape(type).rows == tmemLanes / 2, .elementBytes = bytesOf(type.getDType())};
  int64_t rows = region.getExtents().take_back(2)[0];
  int64_t columns = region.getExtents().back();
  Value top = region.getOffsets().take_back(2)[0];
  facts::Indices facts;
  auto first = static_cast<int64_t>(llvm::alignTo(available.first, warpGroupSize));
  int64_t mostGroups = (available.end() - first) / warpGroupSize;
  if (tile::AllocOp alloc = facts::allocOf(region); blackwell::foldsOf(alloc) != 1) {
    spread = {.folds = blackwell::foldsOf(alloc), .foldedWidth = foldedWidthOf(alloc)};
    if (mostGroups < 1 || rows % (tmemLanes / spread.folds) != 0 || facts.alignmentOf(top) < tmemLanes / spread.folds)
      return std::nullopt;
    spread.columnGroups = std::gcd(mostGroups, spread.foldedWidth / spread.folds);
    spread.threads = {first, spread.columnGroups * warpGroupSize};
    return spread;
  }
  spread.isNarrow = columns % spread.columnUnit() != 0;
  if (columns % spread.columnUnit() != 0 || facts.alignmentOf(region.getOffsets().back()) * spread.elementBytes < 4)
    return std::nullopt;
  if (!spread.isHalf && rows < tmemLanes) {
    int64_t lane = ir::constantOf(top).value_or(-1) % tmemLanes;
    spread.threads = {available.first + llvm::mod(lane - available.first, tmemLanes), rows};
    bool fits = lane >= 0 && lane + rows <= tmemLanes && spread.threads.isWholeWarps();
    return fits && available.contains(spread.threads) ? std::optional(spread) : std::nullopt;
  }
  if (rows % (spread.isHalf ? tmemLanes / 2 : tmemLanes) != 0 || facts.alignmentOf(top) < tmemLanes)
    return std::nullopt;
  for (int64_t groups = mostGroups; groups > 0; --groups) {
    spread.threads = {first, groups * warpGroupSize};
    spread.rowGroups = spread.isHalf ? 1 : std::gcd(groups, rows / tmemLanes);
    spread.columnGroups = groups / spread.rowGroups;
    if (columns % (spread.columnGroups * spread.columnUnit()) == 0)
      return spread;
  }
  return std::nullopt;
}

int64_t Spread::columnUnit() const {
  return isHalf ? std::max<int64_t>(16 / elementBytes, isNarrow ? 4 : 8) : 4 / elementBytes;
}

layout::Layout Spread::layoutFor(ArrayRef<int64_t> shape) const {
  int64_t rows = shape.take_back(2)[0];
  int64_t columns = shape.back();
  int64_t own = columns / columnGroups;
  Digit group = Digit::thread(columnGroups, warpGroupSize * rowGroups);
  int64_t rowThreads = threads.count / columnGroups;
  // Slot strides give only the order of the digits.
  SmallVector<layout::Axis, 2> axes;
  if (int64_t partRows = tmemLanes / folds; folds != 1)
    axes = {{rows, {Digit::thread(partRows, 1), Digit::slot(rows / partRows, 3)}},
            {columns,
             {Digit::slot(foldedWidth / folds / columnGroups, 1), group, Digit::thread(folds, partRows),
              Digit::slot(columns / foldedWidth, 2)}}};
  else if (isHalf)
    axes = {
        {rows, {Digit::thread(8, 4), Digit::slot(2, 2), Digit::thread(4, warpSize)}},
        {columns, {Digit::slot(columnUnit() / 4, 1), Digit::thread(4, 1), Digit::slot(own / columnUnit(), 3), group}}};
  else
    axes = {{rows, {Digit::thread(rowThreads, 1), Digit::slot(rows / rowThreads, 2)}},
            {columns, {Digit::slot(own, 1), group}}};
  int64_t order = 4;
  for (int64_t size : llvm::reverse(shape.drop_back(2)))
    axes.insert(axes.begin(), {size, {Digit::slot(size, order++)}});
  return {axes, threads.count};
}

StringRef Spread::instructionShape() const {
  return !isHalf ? "32x32b" : columnUnit() * elementBytes == 32 ? "16x256b" : "16x128b";
}

/// A row takes as few instructions as it can, as long as that leaves half of a full set of registers for other values.
int64_t Spread::repeatsFor(int64_t columns, tile::LaunchOp launch) const {
  int64_t registers = !isHalf ? 1 : columnUnit() * elementBytes / 8;
  int64_t repeats = (folds == 1 ? columns : foldedWidth / folds) / columnGroups / columnUnit();
  bool hasRoom = repeats * registers <= longRun &&
                 registerBudget(launchedThreadsOf(launch), static_cast<int>(launch.getMinBlocks().value_or(1))) ==
                     maxRegistersPerThread;
  return std::gcd(repeats, (hasRoom ? longRun : shortRun) / registers);
}

} // namespace tw::passes
