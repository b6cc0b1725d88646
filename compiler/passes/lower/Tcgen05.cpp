// Blackwell's tensor-core instructions, and the scales that they take.
#include "passes/lower/Lowering.h"

#include "passes/Rewrite.h"
#include "passes/blackwell/Instructions.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// A matrix descriptor is wgmma's, with this version.
constexpr int64_t descriptorVersion = int64_t{1} << 46;
constexpr int64_t chunkWords = 128;
/// Where the instruction descriptor says which byte of a word of scales is A's, and B's.
constexpr std::array<int, 2> scaleByteShifts = {29, 4};

int64_t chunksOf(Value words) { return llvm::product_of(tile::regionOf(words).getExtents(), int64_t{1}) / chunkWords; }

} // namespace

void Lowering::lowerTcgen05(blackwell::GemmOp gemm) {
  Tcgen05Mma instruction(gemm);
  Int base(builder_, thread::SharedBaseOp::create(builder_));
  auto describe = [&](unsigned operand) {
    return describeMatrix(tile::regionOf(gemm->getOperand(operand)), instruction.isKMajor(operand), number(0), base,
                          descriptorVersion);
  };
  auto describeA = isInTmem(gemm.getA()) ? nullptr : describe(0);
  auto describeB = describe(1);
  Value keeps = Int(builder_, valueOf(gemm.getClear())).equals(0);
  auto issue = [&](Int step, Int row, Int column) {
    Int depth = step * instruction.depth;
    Int descriptor = number(static_cast<int32_t>(instruction.descriptor()));
    SmallVector<Value> scales;
    for (unsigned side = 0; side < 2 && gemm.getScalesA(); ++side) {
      Value words = side == 0 ? gemm.getScalesA() : gemm.getScalesB();
      int64_t width = 4 * llvm::divideCeilSigned(side == 0 ? gemm.getM() : gemm.getN(), tmemLanes);
      int64_t count = tile::regionOf(words).getExtents().back() / width;
      Int scale = (intOf(gemm.getKStart()) + depth * (gemm.getNibbles() ? 2 : 1)) /
                  (side == 0 ? gemm.getGranularityA() : gemm.getGranularityB());
      scales.push_back(
          tmemAddressOf(words, number(0), scale / 4 % count * width + (side == 0 ? row : column) / warpSize));
      descriptor = descriptor + scale % 4 * (1 << scaleByteShifts[side]);
    }
    Value a = describeA ? describeA(row, depth) : Value(tmemAddressOf(gemm.getA(), row, depth));
    Value b = describeB(column, depth);
    Value sum = tmemAddressOf(gemm.getC(), row, column);
    Value accumulates = builder_.createOrFold<arith::OrIOp>(number(0) < step, keeps);
    auto mma = blackwell::MmaOp::create(builder_, sum, a, b, descriptor, accumulates, scales, instruction.kind,
                                        instruction.scaleVector, gemm.getPair());
    if (instruction.rows == warpSize)
      mma->setAttr(blackwell::stationaryAttr, builder_.getUnitAttr());
  };
  ir::createUnrolled(builder_, gemm.getM() / instruction.rows, [&](Int rowTile) {
    ir::createUnrolled(builder_, gemm.getN() / instruction.columns, [&](Int columnTile) {
      ir::createUnrolled(builder_, gemm.getK() / instruction.depth,
                         [&](Int step) { issue(step, rowTile * instruction.rows, columnTile * instruction.columns); });
    });
  });
}

/// A chunk is 32 rows of 16 bytes with no swizzle, so each eight of them lie 128 bytes after the last.
void Lowering::lowerCopyScales(blackwell::CopyScalesOp copy) {
  constexpr int64_t fields = descriptorVersion | int64_t{128 / 16} << 32;
  Int start(builder_, addressOf(copy.getSource()).offset);
  start = start + Int(builder_, thread::SharedBaseOp::create(builder_));
  ir::createUnrolled(builder_, chunksOf(copy.getSource()), [&](Int chunk) {
    Int low = ((start + chunk * (4 * chunkWords)) & 0x3FFFF) / 16;
    Value descriptor = low.resize(64) + fields;
    blackwell::CpOp::create(builder_, tmemAddressOf(copy.getDest(), number(0), chunk * 4), descriptor, copy.getPair());
  });
}

void Lowering::lowerTransposeScales(blackwell::TransposeScalesOp transpose) {
  if (threads_.count < warpSize || threads_.first % warpSize != 0)
    return (void)context_.fail(Code::Unsupported, transpose.getLoc(), "transposing scales takes a whole warp");
  Type word = builder_.getI32Type();
  ir::createIf(builder_, threads_.count > warpSize ? warp().equals(0) : Value(), [&] {
    Int first(builder_, addressOf(transpose.getTarget()).offset);
    Value held = createArray("scales", 4, word);
    ir::createUnrolled(builder_, chunksOf(transpose.getTarget()), [&](Int chunk) {
      Int start = first + chunk * (4 * chunkWords);
      ir::createUnrolled(builder_, 4, [&](Int index) {
        thread::SetOp::create(builder_, loadElement({{}, start + (index * warpSize + thread()) * 4, {}}, word), held,
                              index);
      });
      thread::SyncWarpOp::create(builder_);
      thread::StoreVectorOp::create(builder_, held, number(0), Value(), start + thread() * 16, 4);
    });
  });
}

/// The scales of a row of A or a column of B for this step, from the lowest byte on.
Value Lowering::loadScales(blackwell::ScaledStepOp step, unsigned side, Int row) {
  tile::RegionOp region = tile::regionOf(side == 0 ? step.getScalesA() : step.getScalesB());
  int64_t words = region.getExtents().back();
  Int scale = intOf(step.getK()) / (side == 0 ? step.getGranularityA() : step.getGranularityB());
  Int word = scale / 4 % words;
  if (step.getChunked()) {
    int64_t rows = region.getExtents().take_back(2)[0];
    Int position = word * rows + row % 32 * (rows / 32) + row / 32;
    row = position / words;
    word = position % words;
  }
  Ints element = intsOf(region.getOffsets());
  element.end()[-2] = element.end()[-2].resize(32) + row;
  element.back() = element.back().resize(32) + word;
  Value bytes = loadElement(addressOf(region.getBuffer(), {}, element), builder_.getI32Type());
  return step.getE4m3Scales() ? bytes : builder_.createOrFold<arith::ShRUIOp>(bytes, scale % 4 * 8);
}

/// With thread selectors of 0, the first lane of each four gives a row's scales, and the second those 8 rows on.
void Lowering::lowerScaledStep(blackwell::ScaledStepOp step) {
  int64_t warpRows = step.getWarps()[0];
  ArrayRef<int64_t> shape = tile::regionOf(step.getC()).getExtents();
  int64_t columns = shape[1] / step.getWarps()[1];
  Int lane = thread() % warpSize;
  auto slot = [&](Value region, Int row, Int column) -> Value {
    return slotOf(facts::allocOf(region).getLayoutAttr().getValue(), {row, column});
  };
  ir::createUnrolled(builder_, shape[0] / 16 / warpRows, [&](Int rowTile) {
    Int row = rowTile * (16 * warpRows);
    Value a = slot(step.getA(), row, number(0));
    Value left = loadScales(step, 0, row + warp() % warpRows * 16 + lane / 4 + lane % 2 * 8);
    ir::createUnrolled(builder_, columns / 8, [&](Int columnTile) {
      Int column = columnTile * 8;
      Value b = slot(step.getB(), column, number(0));
      Value right = loadScales(step, 1, column + warp() / warpRows * columns + lane / 4);
      blackwell::ScaledMmaOp::create(builder_, arrayOf(step.getA()), a, arrayOf(step.getB()), b, arrayOf(step.getC()),
                                     slot(step.getC(), row, column), left, right,
                                     scaleVectorOf(step.getNibbles(), step.getE4m3Scales()));
    });
  });
}

} // namespace tw::passes
