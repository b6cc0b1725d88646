// Tensor-core instructions, and the matrix descriptors through which wgmma reads shared memory.
#include "passes/lower/Lowering.h"

#include "passes/Gemms.h"
#include "passes/Rewrite.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// The fields of a matrix descriptor other than the address, from the PTX manual's canonical layouts.
int64_t descriptorFields(const layout::SharedLayout &tile, bool depthIsLast) {
  int64_t eightRows = 8 * tile.panelBytes;
  bool isSwizzled = tile.swizzleMask() != 0;
  int64_t leading = tile.panelStrideBytes();
  int64_t stride = eightRows;
  if (depthIsLast && isSwizzled)
    leading = 16; // Unused: an instruction's K lies within one panel.
  if (!depthIsLast && !isSwizzled)
    std::swap(leading, stride);
  uint64_t mode = isSwizzled ? 8 - llvm::Log2_64(tile.panelBytes) : 0;
  return static_cast<int64_t>(mode << 62) | (stride >> 4 & 0x3FFF) << 32 | (leading >> 4 & 0x3FFF) << 16;
}

} // namespace

/// The slot of an operand's element, given as a row and column of A (M x K), B (K x N) or C.
Int Lowering::registerIndex(tile::GemmOp gemm, unsigned operand, Int row, Int column) {
  tile::RegionOp region = tile::regionOf(gemm->getOperand(operand));
  Ints element = intsOf(region.getOffsets());
  if (isTransposed(gemm, operand))
    std::swap(row, column);
  element[element.size() - 2] = element[element.size() - 2] + row;
  element.back() = element.back() + column;
  return slotOf(facts::allocOf(region).getLayoutAttr().getValue(), element);
}

/// This lane's word of metadata, for the instruction at `step` along K in which its warp's rows start at `row`.
Value Lowering::loadMetadata(tile::GemmOp gemm, Int row, Int step) {
  tile::RegionOp region = tile::regionOf(gemm.getMetadata());
  int64_t bits = bitsOf(region.getBufferType().getDType());
  Int lane = thread() % warpSize;
  row = row + warp() % warpGridOf(gemm).rows * 16 + lane / 4;
  Type word = builder_.getI32Type();
  // Sixteen bits of a row's metadata, or eight if its elements have no more.
  auto loadPiece = [&](Int line, Int firstBit) -> Value {
    Ints element = intsOf(region.getOffsets());
    std::array place = {line, firstBit / bits};
    if (gemm.getTransposeMetadata())
      std::swap(place[0], place[1]);
    for (auto [index, within] : llvm::zip_equal(MutableArrayRef(element).take_back(2), place))
      index = index.resize(32) + within;
    Value piece = loadElement(addressOf(region.getBuffer(), {}, element), builder_.getIntegerType(bits));
    if (bits < 32)
      return arith::ExtUIOp::create(builder_, word, piece);
    return Int(builder_, arith::ShRUIOp::create(builder_, piece, firstBit % bits)) & 0xFFFF;
  };
  // With 64 bits to a row, four lanes hold the halves of two rows. With 32, each of two holds a half of both rows.
  bool isWide = metadataBits(gemm) == 64;
  Value metadata = number(0);
  for (int64_t shift = 0; shift < 32; shift += std::min<int64_t>(bits, 16)) {
    Value piece = isWide ? loadPiece(row + lane % 2 * 8, step * 64 + lane % 4 / 2 * 32 + shift)
                         : loadPiece(row + shift / 16 * 8, step * 32 + lane % 2 * 16 + shift % 16);
    metadata =
        builder_.createOrFold<arith::OrIOp>(builder_.createOrFold<arith::ShLIOp>(piece, number(shift)), metadata);
  }
  return metadata;
}

void Lowering::lowerMma(tile::GemmOp gemm) {
  layout::WarpGrid warps = warpGridOf(gemm);
  DType dtype = operandTypeOf(gemm);
  int64_t height = dtype == DType::Float64 ? 8 : 16;
  ir::createUnrolled(builder_, gemm.getM() / height / warps.rows, [&](Int rowTile) {
    Int row = rowTile / (16 / height) * (16 * warps.rows) + rowTile % (16 / height) * height;
    Value a = registerIndex(gemm, 0, row, number(0));
    Value metadata = gemm.getMetadata() ? loadMetadata(gemm, row, number(0)) : Value();
    ir::createUnrolled(builder_, gemm.getN() / 8 / warps.columns, [&](Int columnTile) {
      Int column = columnTile * 8;
      Value b = registerIndex(gemm, 1, number(0), column);
      thread::MmaOp::create(builder_, arrayOf(gemm.getA()), a, arrayOf(gemm.getB()), b, arrayOf(gemm.getC()),
                            registerIndex(gemm, 2, row, column), metadata, isUnsigned(dtype), false,
                            gemm.getNibblesAttr());
    });
  });
}

void Lowering::lowerMatrix(Operation *op) {
  // In a fragment too, the row-major position of a region's start is the number of a slot.
  auto start = [&](Value region) -> Value {
    tile::RegionOp run = tile::regionOf(region);
    return slotOf(layout::Layout::replicated(run.getBufferType().getShape(), 1), intsOf(run.getOffsets()));
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::GemmOp gemm) { gemm.getWgmma() ? lowerWgmma(gemm) : lowerMma(gemm); })
      .Case([&](tile::MmaOp mma) {
        std::array starts = {start(mma.getA()), start(mma.getB()), start(mma.getC())};
        thread::MmaOp::create(builder_, arrayOf(mma.getA()), starts[0], arrayOf(mma.getB()), starts[1],
                              arrayOf(mma.getC()), starts[2], Value(),
                              isUnsigned(tile::regionOf(mma.getA()).getBufferType().getDType()), mma.getShallow(),
                              mma.getNibblesAttr());
      })
      .Case([&](tile::LdMatrixOp load) {
        Value offset = addressOf(load.getSource()).offset;
        thread::LdMatrixOp::create(builder_, arrayOf(load.getDest()), start(load.getDest()), offset, load.getCount(),
                                   load.getTranspose());
      })
      .Case([&](tile::GemmFenceOp fence) {
        if (fence.getRegisters())
          thread::PinOp::create(builder_, arrayOf(fence.getRegisters()));
        else
          thread::WgmmaFenceOp::create(builder_);
      });
}

/// Gives a function from an instruction's place, along M or N from `start` and along K, to its descriptor.
std::function<Value(Int, Int)> Lowering::describeOperand(tile::GemmOp gemm, unsigned operand, Int start) {
  Int base(builder_, thread::SharedBaseOp::create(builder_));
  if (gemm->hasAttr(freshDescriptorsAttr)) {
    Value held = createArray("base", 1, builder_.getI32Type());
    thread::SetOp::create(builder_, base, held, number(0));
    thread::PinOp::create(builder_, held);
    base = Int(builder_, thread::GetOp::create(builder_, builder_.getI32Type(), held, number(0)));
  }
  return describeMatrix(tile::regionOf(gemm->getOperand(operand)), isKMajor(gemm, operand), start, base, 0);
}

/// The same for any tile, where `base` is the address of shared memory.
std::function<Value(Int, Int)> Lowering::describeMatrix(tile::RegionOp region, bool depthIsLast, Int start, Int base,
                                                        int64_t otherFields) {
  layout::SharedLayout tile = sharedLayoutOf(region.getBuffer());
  Ints origin = intsOf(region.getOffsets());
  size_t depthAxis = origin.size() - (depthIsLast ? 1 : 2);
  size_t otherAxis = origin.size() - (depthIsLast ? 2 : 1);
  // A step along K may cross a panel, so all of K's offset is left to each instruction.
  Int firstDepth = std::exchange(origin[depthAxis], number(0));
  origin[otherAxis] = origin[otherAxis] + start;
  Int address = base + sharedBase(region.getBuffer());
  int64_t fields = descriptorFields(tile, depthIsLast) | otherFields;
  Int low = ((address + sharedOffset(tile, origin, false)) & 0x3FFFF) / 16 + (fields & 0xFFFFFFFF);
  return [=, this](Int along, Int depth) -> Value {
    Ints step(origin.size(), number(0));
    step[otherAxis] = along;
    step[depthAxis] = firstDepth + depth;
    Value word = arith::ExtUIOp::create(builder_, builder_.getI64Type(), low + sharedOffset(tile, step, false) / 16);
    return arith::OrIOp::create(builder_, word, Int(builder_, fields & ~int64_t{0xFFFFFFFF}, 64));
  };
}

void Lowering::lowerWgmma(tile::GemmOp gemm) {
  layout::WarpGrid warps = warpGridOf(gemm);
  DType dtype = operandTypeOf(gemm);
  tile::BufferType aType = tile::regionOf(gemm.getA()).getBufferType();
  bool aIsShared = aType.getScope() == tile::Scope::Shared;
  int64_t groupColumns = gemm.getN() / warps.columns;
  int64_t width = wgmmaColumns(gemm, warps.columns);
  Int firstRow = warps.rows == 4 ? number(0) : warp() % warps.rows / 4 * 64;
  Int firstColumn = warps.columns == 1 ? number(0) : warp() / warps.rows * groupColumns;
  auto describeA = aIsShared ? describeOperand(gemm, 0, firstRow) : nullptr;
  auto describeB = describeOperand(gemm, 1, firstColumn);
  Value accumulator = arrayOf(gemm.getC());
  Value keeps = Int(builder_, valueOf(gemm.getClear())).equals(0);
  int64_t steps = gemm.getK() / instructionK(gemm);
  int64_t rowTiles = gemm.getM() / 16 / warps.rows;
  Type bType = tile::regionOf(gemm.getB()).getBufferType().getValueType();

  Value metadata;
  if (gemm.getMetadata()) {
    metadata = createArray("metadata", steps * rowTiles, builder_.getI32Type());
    ir::createUnrolled(builder_, steps * rowTiles, [&](Int index) {
      Value word = loadMetadata(gemm, index % rowTiles * (16 * warps.rows), index / rowTiles);
      thread::SetOp::create(builder_, word, metadata, index);
    });
    thread::PinOp::create(builder_, metadata);
  }
  if (!aIsShared)
    thread::PinOp::create(builder_, arrayOf(gemm.getA()));
  thread::PinOp::create(builder_, accumulator);
  thread::WgmmaFenceOp::create(builder_);
  ir::createUnrolled(builder_, steps, [&](Int step) {
    Int depth = step * instructionK(gemm);
    Int aDepth = step * instructionK(gemm, 0);
    Value accumulates = builder_.createOrFold<arith::OrIOp>(number(0) < step, keeps);
    ir::createUnrolled(builder_, rowTiles, [&](Int rowTile) {
      Int row = rowTile * (16 * warps.rows);
      Value aDescriptor = aIsShared ? describeA(row, aDepth) : Value();
      Value aIndex = aIsShared ? Value() : Value(registerIndex(gemm, 0, row, aDepth));
      Value word = metadata
                       ? thread::GetOp::create(builder_, builder_.getI32Type(), metadata, step * rowTiles + rowTile)
                       : Value();
      ir::createUnrolled(builder_, groupColumns / width, [&](Int columnTile) {
        Int column = columnTile * width;
        Value cIndex = registerIndex(gemm, 2, row, column);
        thread::WgmmaOp::create(builder_, accumulator, cIndex, aDescriptor, aIsShared ? Value() : arrayOf(gemm.getA()),
                                aIndex, describeB(column, depth), accumulates, word, width, aType.getValueType(),
                                isUnsigned(dtype), aIsShared && gemm.getTransposeA(), !gemm.getTransposeB(),
                                bType == aType.getValueType() ? TypeAttr() : TypeAttr::get(bType));
      });
    });
  });
  thread::CommitOp::create(builder_, tile::Queue::Gemms);
  if (gemm.getAsync())
    return;
  thread::WaitOp::create(builder_, tile::Queue::Gemms, 0);
  thread::PinOp::create(builder_, accumulator);
}

} // namespace tw::passes
