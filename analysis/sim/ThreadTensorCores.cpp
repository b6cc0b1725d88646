// `tcgen05.mma` and `tcgen05.cp`, and sm_120's `mma` with block scales, from the layouts of the PTX manual.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {
namespace {

using Use = TensorMemory::Use;

constexpr int columnBytes = TensorMemory::columnBytes;
constexpr int bandLanes = TensorMemory::bandLanes;
constexpr int64_t productsPerStep = 64;
/// CUTLASS leaves the scales' first byte in the top of their address, where the hardware ignores it.
constexpr Bits scaleAddressMask = 0x3fffffff;

} // namespace

/// The part of a product that one set of a block's lanes computes: the manual's layouts A, B, D, F and G.
struct ThreadMachine::Share {
  const TensorMma &mma;
  const Product &product;
  Stamp stamp;
  int rows;
  int firstLane;
  int columns;

  /// 64 rows for one block take 16 lanes of each 32.
  int laneOf(int row) const {
    return firstLane + (product.rows == tmemLanes / 2 ? row / bandLanes * warpSize + row % bandLanes : row);
  }
};

bool ThreadMachine::useRows(const Warp &warp, int lane, const Share &share, Use use, int column, int columns) {
  for (int row = 0; row < share.rows; row += bandLanes)
    if (!useCells(warp, lane, use, share.stamp, {share.laneOf(row), column, bandLanes, columns}))
      return false;
  return true;
}

std::optional<Factor> ThreadMachine::readA(const Warp &warp, int lane, const Share &share) {
  const Product::Operand &a = share.product.a;
  Bits bits = warp.team.get(share.mma.a, lane).bits;
  if (!share.mma.isAInTensorMemory)
    return readSharedFactor(warp, lane, share.stamp, SharedMatrix::ofTcgen05(bits), a.type, 0, share.rows,
                            instructionDepthBytes, a.isTransposed);
  Patch start = Patch::at(bits);
  if (start.lane != Patch::at(warp.team.get(share.mma.d, lane).bits).lane) {
    refuse(Code::DeviceFault, warp, lane, "has A and the accumulator start at different lanes");
    return std::nullopt;
  }
  if (a.type.dtype == DType::Float4E2M1 && !a.type.hasNibbles) {
    fault(Code::Unsupported, warp.team, lane, "the simulator cannot read padded 4-bit floats from tensor memory");
    return std::nullopt;
  }
  if (!useRows(warp, lane, share, Use::Operand, start.column, instructionDepthBytes / columnBytes))
    return std::nullopt;
  int64_t elementBytes = bytesOf(a.type.dtype);
  Factor factor(a.type, share.rows, instructionDepthBytes / elementBytes);
  for (int row = 0; row < share.rows; ++row)
    for (int64_t k = 0; k < instructionDepthBytes / elementBytes; ++k)
      factor.set(row, k,
                 tensorMemory_.cells.read(TensorMemory::offsetOf(share.laneOf(row), start.column) + k * elementBytes,
                                          a.type.dtype));
  return factor;
}

// Line `i` has its scales in column `i / 32` and lane `i % 32`, and each 32 lanes read their own copy of that.
bool ThreadMachine::applyScales(const Warp &warp, int lane, const Share &share, bool isOfA, Factor &factor) {
  Patch start = Patch::at(warp.team.get(share.mma.scales[isOfA ? 0 : 1], lane).bits & scaleAddressMask, tmemLanes,
                          llvm::divideCeilSigned(static_cast<int>(factor.lines()), warpSize));
  if (!useCells(warp, lane, Use::Operand, share.stamp, start))
    return false;
  int firstByte = (isOfA ? share.product.a : share.product.b).firstScaleByte;
  int64_t span = factor.depth() / share.mma.scaleVector;
  for (int line = 0; line < factor.lines(); ++line) {
    for (int index = 0; index < share.mma.scaleVector; ++index) {
      auto copyIn = [&](int quarter) {
        return tensorMemory_.cells.read(
            TensorMemory::offsetOf(quarter * warpSize + line % warpSize, start.column + line / warpSize) + firstByte +
                index,
            DType::UInt8);
      };
      Scalar scale = copyIn(isOfA ? line / warpSize : 0);
      for (int quarter = 1; !isOfA && quarter < warpsPerGroup; ++quarter)
        if (copyIn(quarter).bits != scale.bits)
          return refuse(Code::DeviceFault, warp, lane,
                        llvm::formatv("finds other scales for column {0} of B in each 32 lanes", line));
      factor.scale(line, index * span, span, scale, share.product.scaleType);
    }
  }
  return true;
}

bool ThreadMachine::computeShare(const Warp &warp, int lane, const Share &share, Factor b) {
  const Product &product = share.product;
  std::optional<Factor> a = readA(warp, lane, share);
  int first = Patch::at(warp.team.get(share.mma.d, lane).bits).column;
  if (!a ||
      (!share.mma.scales.empty() &&
       (!applyScales(warp, lane, share, true, *a) || !applyScales(warp, lane, share, false, b))) ||
      !useRows(warp, lane, share, Use::Accumulator, first, share.columns))
    return false;
  if (product.a.isNegated != product.b.isNegated)
    a->negate();
  std::vector<Scalar> totals(static_cast<size_t>(share.rows) * share.columns);
  auto forEachTotal = [&](auto action) {
    for (int row = 0; row < share.rows; ++row)
      for (int column = 0, at = share.laneOf(row); column < share.columns; ++column)
        action(totals[row * share.columns + column], TensorMemory::offsetOf(at, first + column));
  };
  Memory &cells = tensorMemory_.cells;
  if (warp.team.integer(share.mma.accumulate, lane) != 0)
    forEachTotal([&](Scalar &total, int64_t offset) { total = cells.read(offset, product.totalType); });
  multiplyAdd(*a, b, product.totalType, totals);
  // A total of 16 bits has a column to itself.
  forEachTotal([&](Scalar &total, int64_t offset) { cells.write(offset, DType::Int32, total); });
  spend(std::ssize(totals) * b.depth() / productsPerStep);
  return true;
}

llvm::SmallVector<ThreadMachine *, 2> ThreadMachine::reachBlocks(const Warp &warp, int lane, bool isPair) {
  if (!isPair)
    return {this};
  ThreadMachine *peer = reachPeer(warp, lane, rank_ ^ 1);
  if (peer == nullptr)
    return {};
  return {rank_ % 2 == 0 ? this : peer, rank_ % 2 == 0 ? peer : this};
}

bool ThreadMachine::issue(Warp &warp, int lane, const TensorMma &mma) {
  llvm::Expected<Product> product = Product::decode(warp.team.get(mma.instruction, lane).bits, mma);
  if (!product)
    return refuse(Code::DeviceFault, warp, lane, llvm::toString(product.takeError()));
  int firstLane = Patch::at(warp.team.get(mma.d, lane).bits).lane;
  if (firstLane != 0 && (firstLane != bandLanes || product->rows != tmemLanes / 2))
    return refuse(Code::DeviceFault, warp, lane, "has its accumulator start at lane " + llvm::Twine(firstLane));
  llvm::SmallVector<ThreadMachine *, 2> blocks = reachBlocks(warp, lane, mma.isPair);
  Stamp stamp = issueProduct(warp, lane);
  int count = mma.isPair ? 2 : 1;
  // With 32 rows, each quarter of the columns takes the next 32 lanes.
  int partsOfBlock = product->rows == warpSize ? warpsPerGroup : 1;
  int lines = product->columns / count / partsOfBlock;
  std::vector<Factor> parts;
  for (ThreadMachine *block : blocks)
    for (int index = 0; index < partsOfBlock && !hasFault(); ++index)
      if (std::optional<Factor> part = block->readSharedFactor(
              warp, lane, stamp, SharedMatrix::ofTcgen05(warp.team.get(mma.b, lane).bits), product->b.type,
              index * lines, lines, instructionDepthBytes, product->b.isTransposed))
        parts.push_back(std::move(*part));
  if (hasFault())
    return false;
  int rows = product->rows / count;
  // With 64 rows to each block of a pair, the second half of the columns takes the other 64 lanes.
  bool isFolded = mma.isPair && rows < tmemLanes;
  if (isFolded && !mma.scales.empty()) {
    fault(Code::Unsupported, warp.team, lane, "the simulator cannot apply block scales to 64 rows of a block");
    return false;
  }
  if (mma.isPair && !isFolded)
    parts = {Factor::join(parts[0], parts[1])};
  for (ThreadMachine *block : blocks)
    for (auto [index, b] : llvm::enumerate(parts))
      if (!block->computeShare(
              warp, lane,
              {mma, *product, stamp, rows, firstLane + static_cast<int>(index) * rows, static_cast<int>(b.lines())}, b))
        return false;
  return true;
}

void ThreadMachine::execute(Warp &warp, const TensorMma &mma) {
  activity_.changesShared = true;
  for (int lane : warp.team.lanes())
    if (!requireTensorMemory(warp, mma.isPair) || !issue(warp, lane, mma))
      return;
}

// Each of 32 rows of 16 bytes goes to four columns of one lane in each 32.
void ThreadMachine::execute(Warp &warp, const TensorCopy &copy) {
  if (!requireTensorMemory(warp, copy.isPair))
    return;
  activity_.changesShared = true;
  for (int lane : warp.team.lanes()) {
    llvm::Expected<SharedMatrix> source = SharedMatrix::ofTcgen05(warp.team.get(copy.descriptor, lane).bits);
    if (!source) {
      refuse(Code::DeviceFault, warp, lane, llvm::toString(source.takeError()));
      return;
    }
    Patch dest = Patch::at(warp.team.get(copy.address, lane).bits, tmemLanes, lineBytes / columnBytes);
    Stamp stamp = issueProduct(warp, lane);
    for (ThreadMachine *block : reachBlocks(warp, lane, copy.isPair)) {
      if (!block->useCells(warp, lane, Use::Copy, stamp, dest))
        return;
      for (int row = 0; row < warpSize; ++row) {
        int64_t offset = source->alongK(row, 0) - sharedBase;
        if (!block->accessShared(warp, lane, Kind::Read, stamp, offset, lineBytes))
          return;
        for (int target = row; target < tmemLanes; target += warpSize)
          block->tensorMemory_.cells.copy(TensorMemory::offsetOf(target, dest.column), block->shared_, offset,
                                          lineBytes);
      }
    }
    spend(warpSize);
  }
}

// With selectors of 0, the first two lanes of each four give the scales of rows `lane / 4` and eight on, and the first
// gives those of column `lane / 4`.
void ThreadMachine::execute(Warp &warp, const ScaledMma &mma) {
  if (!gpu_.hasScaledMma()) {
    refuse(Code::DeviceFault, warp, std::nullopt, "needs sm_120, but the target is " + gpu_.target);
    return;
  }
  if (!requireFullWarp(warp))
    return;
  auto typeOf = [&](Slot slot) {
    return mma.scaleVector == 1 ? FactorType{declarations_.arrays[slot.array].dtype}
                                : FactorType{DType::Float4E2M1, true};
  };
  auto isNarrowFloat = [&](Slot slot) { return isFloat(typeOf(slot).dtype) && bytesOf(typeOf(slot).dtype) == 1; };
  if (!llvm::is_contained({1, 2, 4}, mma.scaleVector) || !isNarrowFloat(mma.a) || !isNarrowFloat(mma.b) ||
      declarations_.arrays[mma.c.array].dtype != DType::Float32) {
    refuse(Code::DeviceFault, warp, std::nullopt, "has no form for these types and scales");
    return;
  }
  MatrixShape shape = MatrixShape::ofMma(DType::Float8E4M3, false, false);
  std::optional<Registers> a = locateOperand(warp, mma.a, shape.aBytes(), true);
  std::optional<Registers> b = locateOperand(warp, mma.b, shape.bBytes(), true);
  std::optional<Registers> c = locateOperand(warp, mma.c, int64_t{shape.accumulators()} * registerBytes, true);
  if (!a || !b || !c)
    return;
  auto readScaled = [&](Registers registers, Slot slot, int lines, Register scales) {
    Factor factor = readFactor(registers, typeOf(slot), lines, instructionDepthBytes);
    int64_t span = factor.depth() / mma.scaleVector;
    for (int line = 0; line < lines; ++line) {
      Scalar word = warp.team.get(scales, line % linesPerPiece * lanesPerLine + line / linesPerPiece);
      for (int index = 0; index < mma.scaleVector; ++index)
        factor.scale(line, index * span, span, {word.bits >> (8 * index), word.poison},
                     mma.scaleVector == 4 ? DType::Float8E4M3 : DType::Float8E8M0);
    }
    return factor;
  };
  Factor left = readScaled(*a, mma.a, shape.rows, mma.scaleA);
  multiply(warp, left, readScaled(*b, mma.b, shape.columns, mma.scaleB), std::nullopt, *c, DType::Float32, shape, true);
  activity_.changesOwn = true;
}

} // namespace tw::sim::threads
