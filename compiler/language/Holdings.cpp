#include "language/Holdings.h"

#include "ir/Location.h"
#include "language/Buffers.h"
#include "python/Containers.h"
#include "syntax/Edits.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <array>

namespace tw::language {
namespace {

using syntax::Kind;

constexpr size_t maxTextBytes = 240;
constexpr size_t maxAxes = 16;

std::string spellNumber(Integer number) { return python::repr(Value::integer(number)); }

/// A size in the names of the `T.dynamic` sizes, with "?" for any other run-time value.
std::string spellSize(const Expr &size, int depth = 0) {
  constexpr int maxDepth = 4;
  constexpr std::array operators = {" + ", " - ", " * ", " / ", " // ", " % "};
  if (size.isIntegerConstant())
    return spellNumber(size.bounds.low);
  if ((size.kind == Expr::Kind::Symbol || size.kind == Expr::Kind::Bound) && !size.name.empty())
    return size.name;
  if (size.kind == Expr::Kind::Cast)
    return spellSize(*size.operands[0], depth);
  if (size.kind != Expr::Kind::Apply || size.operation > Operation::FloorMod || depth == maxDepth)
    return "?";
  std::string text = spellSize(*size.operands[0], depth + 1) + operators[static_cast<size_t>(size.operation)] +
                     spellSize(*size.operands[1], depth + 1);
  return depth == 0 ? text : "(" + text + ")";
}

std::optional<Held> heldOf(const Buffer &buffer, ArrayRef<Expr *> shape) {
  static_assert(static_cast<int>(tile::Scope::Local) == static_cast<int>(MemoryScope::Local));
  if (!buffer.lifetime->isOpen)
    return std::nullopt;
  auto view = buffer.value.getDefiningOp<tile::ViewOp>();
  mlir::Value root = view ? mlir::Value(view.getSource()) : buffer.value;
  auto alloc = root.getDefiningOp<tile::AllocOp>();
  auto tensor = root.getDefiningOp<tile::TensorOp>();
  Held held{.kind = Held::Kind::Buffer,
            .text = formatAxes(llvm::map_to_vector(shape, [](Expr *size) { return spellSize(*size); })),
            .type = alloc && alloc.getArrivals() ? "mbarrier" : nameOf(buffer.dtype).str(),
            .scope = static_cast<MemoryScope>(buffer.scope),
            .buffer = alloc ? alloc.getName().str() : buffer.name,
            .allocation = ir::originOf(root.getLoc()),
            .isView = view || (buffer.storage && alloc),
            .isParameter = tensor && mlir::isa<mlir::BlockArgument>(tensor.getPointer())};
  auto bits = static_cast<double>(buffer.dtype == DType::Bool ? 8 : bitsOf(buffer.dtype));
  for (Expr *size : shape)
    bits *= static_cast<double>(size->index().value_or(0));
  constexpr double maxExactBits = 0x1p53;
  if (bits > 0 && bits < maxExactBits)
    held.bytes = llvm::divideCeilSigned(static_cast<int64_t>(bits), 8);
  return held;
}

Held heldOf(const Expr &expr) {
  Held held{.kind = Held::Kind::RunTime, .type = nameOf(expr.dtype).str()};
  Bounds all = boundsOf(expr.dtype);
  if (expr.kind == Expr::Kind::Constant) {
    held.kind = Held::Kind::Constant;
    held.text = isFloat(expr.dtype) ? python::repr(Value::real(expr.real)) : spellNumber(expr.bounds.low);
  } else if (expr.kind == Expr::Kind::Symbol) {
    held.text = "a size that each call may change";
  } else if (isInteger(expr.dtype) && expr.bounds.low > all.low) {
    held.text = spellNumber(expr.bounds.low) +
                (expr.bounds.high < all.high ? " to " + spellNumber(expr.bounds.high) : " or more");
  }
  return held;
}

/// Empty if the value is not plain data.
std::string spellConstant(Value value) {
  auto *sequence = value.as<python::Sequence>();
  auto isExpr = [](Value item) { return item.as<Expr>() != nullptr; };
  auto isSize = [](Value item) { return item.isInt() || (item.as<Expr>() && isInteger(item.as<Expr>()->dtype)); };
  if (sequence && sequence->items.size() <= maxAxes && llvm::any_of(sequence->items, isExpr) &&
      llvm::all_of(sequence->items, isSize))
    return formatAxes(llvm::map_to_vector(
        sequence->items, [&](Value item) { return isExpr(item) ? spellSize(*item.as<Expr>()) : python::repr(item); }));
  if (value.object() && !value.string() && !sequence && !value.as<python::Dict>() && !value.as<python::Instance>())
    return "";
  std::string text = python::repr(value);
  if (!value.string() && StringRef(text).contains('<'))
    return "";
  if (text.size() <= maxTextBytes)
    return text;
  size_t end = maxTextBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80)
    --end;
  return text.substr(0, end) + "...";
}

} // namespace

std::string formatAxes(ArrayRef<std::string> sizes) {
  return "(" + llvm::join(sizes, ", ") + (sizes.size() == 1 ? ",)" : ")");
}

std::optional<Held> heldOf(Value value) {
  if (auto *buffer = value.as<Buffer>())
    return heldOf(*buffer, buffer->shape);
  if (auto *variable = value.as<Reference>()) {
    const Buffer &buffer = *variable->element.buffer;
    std::optional<Held> held = heldOf(buffer, {});
    if (held && !buffer.shape.empty())
      held->isView = true;
    return held;
  }
  if (auto *region = value.as<Region>(); region && region->form != Region::Form::Point) {
    std::optional<Held> held = heldOf(region->buffer, region->extents);
    if (held && region->form == Region::Form::Slice)
      held->isView = true;
    return held;
  }
  if (auto *expr = value.as<Expr>())
    return heldOf(*expr);
  auto *sequence = value.as<python::Sequence>();
  if (Unknown *unknown =
          sequence && sequence->items.size() <= maxAxes ? python::findUnknown(value) : value.as<Unknown>())
    return unknown->code == Code::NeedsValues ? std::optional(Held{Held::Kind::Missing, unknown->reason})
                                              : std::nullopt;
  std::string text = spellConstant(value);
  return text.empty() ? std::nullopt : std::optional(Held{Held::Kind::Constant, std::move(text), value.typeName()});
}

std::optional<BufferDeclaration> readDeclaration(const Node &expression) {
  StringRef name = syntax::lastNameOf(expression);
  auto scope = llvm::StringSwitch<std::optional<MemoryScope>>(name)
                   .Cases({"Tensor", "StridedTensor", "Buffer", "empty", "alloc_global"}, MemoryScope::Global)
                   .Case("alloc_shared", MemoryScope::Shared)
                   .Cases({"alloc_fragment", "alloc_reducer"}, MemoryScope::Fragment)
                   .Case("alloc_tmem", MemoryScope::Tmem)
                   .Case("alloc_local", MemoryScope::Local)
                   .Default(std::nullopt);
  if (!scope || (!expression.is(Kind::Call) && !expression.is(Kind::Subscript)) ||
      llvm::is_contained({"torch", "np", "numpy"}, syntax::rootOf(expression).text))
    return std::nullopt;
  size_t dtypePlace = name == "StridedTensor" ? 2 : 1;
  if (expression.is(Kind::Subscript)) {
    if (!expression[1].is(Kind::Tuple) || expression[1].children.size() <= dtypePlace)
      return std::nullopt;
    return BufferDeclaration{*scope, {&expression[1][0]}, &expression[1][dtypePlace]};
  }
  const Node *shape = syntax::argumentOf(expression, 0, "shape");
  if (!shape || syntax::argumentOf(expression, SIZE_MAX, "scope"))
    return std::nullopt;
  BufferDeclaration declaration{*scope, {shape}, syntax::argumentOf(expression, dtypePlace, "dtype")};
  if (name == "empty" && syntax::argumentOf(expression, SIZE_MAX, "dtype")) {
    declaration.dtype = syntax::argumentOf(expression, SIZE_MAX, "dtype");
    while (const Node *size = syntax::argumentOf(expression, declaration.shape.size(), {}))
      declaration.shape.push_back(size);
  } else if (name == "empty" && syntax::argumentOf(expression, 2, {})) {
    declaration.shape.assign(expression.children.begin() + 1, expression.children.end() - 1);
    declaration.dtype = expression.children.back();
  }
  return declaration;
}

} // namespace tw::language
