#include "ir/Blackwell.h"

#include "ir/BlackwellDialect.cpp.inc"
#define GET_OP_CLASSES
#include "ir/BlackwellOps.cpp.inc"

using namespace mlir;

namespace tw::blackwell {
namespace {

constexpr int64_t lanes = 128;
constexpr int64_t columnBits = 32;

} // namespace

void BlackwellDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "ir/BlackwellOps.cpp.inc"
      >();
}

int64_t GemmOp::getM() { return tile::regionOf(getC()).getExtents().take_back(2)[0]; }
int64_t GemmOp::getN() { return tile::regionOf(getC()).getExtents().back(); }
int64_t GemmOp::getK() { return tile::regionOf(getA()).getExtents().take_back(2)[getTransposeA() ? 0 : 1]; }

TmemShape::TmemShape(tile::BufferType type)
    : rows(type.getShape().take_back(2)[0]),
      rowColumns(llvm::divideCeilSigned(type.getShape().back() * bitsOf(type.getDType()), columnBits)),
      columns(llvm::product_of(type.getShape().drop_back(2), rowColumns * llvm::divideCeilSigned(rows, lanes))) {}

int64_t TmemShape::laneOf(int64_t row) const { return rows == lanes / 2 ? row / 16 * 32 + row % 16 : row % lanes; }

int64_t TmemShape::bitOf(tile::BufferType type, ArrayRef<int64_t> element) {
  TmemShape shape(type);
  int64_t matrix = 0;
  for (auto [index, size] : llvm::zip_equal(element.drop_back(2), type.getShape().drop_back(2)))
    matrix = matrix * size + index;
  int64_t band = matrix * llvm::divideCeilSigned(shape.rows, lanes) + element.take_back(2)[0] / lanes;
  return band * shape.rowColumns * columnBits + element.back() * bitsOf(type.getDType());
}

int64_t overlayColumnOf(Value memory) {
  int64_t column = 0;
  for (Operation *op = memory.getDefiningOp(); isa<tile::RegionOp, tile::ViewOp, tile::SlotOp>(op);
       op = op->getOperand(0).getDefiningOp())
    if (auto start = op->getAttrOfType<IntegerAttr>(columnAttr))
      column += start.getInt();
  return column;
}

} // namespace tw::blackwell
