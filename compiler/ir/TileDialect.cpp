// Registers the tile dialect, and reads and writes its types and attributes.
#include "ir/Scalars.h"
#include "ir/Tile.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "ir/Enums.cpp.inc"
#include "ir/TileDialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "ir/TileTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "ir/TileAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "ir/TileOps.cpp.inc"

using namespace mlir;

namespace tw::tile {

void TileDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "ir/TileTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ir/TileAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ir/TileOps.cpp.inc"
      >();
}

Operation *TileDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type, Location location) {
  return arith::ConstantOp::materialize(builder, value, type, location);
}

Type BufferType::getValueType() const { return ir::valueTypeOf(getContext(), getDType()); }

Type BufferType::parse(AsmParser &parser) {
  SmallVector<int64_t> shape;
  StringRef dtypeName;
  StringRef scopeName;
  if (parser.parseLess() || parser.parseDimensionList(shape) || parser.parseKeyword(&dtypeName) ||
      parser.parseComma() || parser.parseKeyword(&scopeName) || parser.parseGreater())
    return {};
  std::optional<DType> dtype = parseDType(dtypeName);
  std::optional<Scope> scope = symbolizeScope(scopeName);
  if (!dtype || !scope) {
    parser.emitError(parser.getNameLoc(), "expected a dtype and a scope");
    return {};
  }
  return get(parser.getContext(), shape, *dtype, *scope);
}

void BufferType::print(AsmPrinter &printer) const {
  printer << '<';
  printer.printDimensionList(getShape());
  printer << (getRank() == 0 ? "" : "x") << nameOf(getDType()) << ", " << stringifyScope(getScope()) << '>';
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  std::string text;
  if (parser.parseLess() || parser.parseString(&text) || parser.parseGreater())
    return {};
  std::optional<layout::Layout> parsed = layout::Layout::parse(text);
  if (!parsed) {
    parser.emitError(parser.getNameLoc(), "malformed layout");
    return {};
  }
  return get(parser.getContext(), *parsed);
}

void LayoutAttr::print(AsmPrinter &printer) const { printer << "<\"" << getValue().str() << "\">"; }

} // namespace tw::tile
