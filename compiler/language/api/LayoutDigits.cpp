// Reads an author's fragment layout as digits of the layout algebra, where it is one.
#include "language/api/Layouts.h"
#include "layout/DigitSum.h"

namespace tw::language {
namespace {

using layout::Digit;
using layout::DigitSum;

/// Reads expressions of the variables as sums of their digits.
class DigitReader {
public:
  explicit DigitReader(const FunctionLayout &layout) : variables_(layout.variables) {
    variables_.push_back(layout.replica);
  }

  std::optional<DigitSum> read(Expr *expr) {
    DigitSum sum;
    if (--budget_ < 0 || expr->bounds.low < -maxLayoutExtent || expr->bounds.high > maxLayoutExtent)
      return std::nullopt;
    if (auto *variable = llvm::find(variables_, expr); variable != variables_.end()) {
      sum.add({static_cast<unsigned>(variable - variables_.begin()), 1, static_cast<int64_t>(expr->bounds.high) + 1, 1,
               true});
      return sum;
    }
    if (expr->isIntegerConstant())
      return DigitSum{.constant = static_cast<int64_t>(expr->bounds.low)};
    if (expr->kind == Expr::Kind::Cast && bitsOf(expr->dtype) >= 32 && isInteger(expr->dtype))
      return read(expr->operands[0]);
    std::optional<DigitSum> left = expr->kind == Expr::Kind::Apply ? read(expr->operands[0]) : std::nullopt;
    std::optional<DigitSum> right = left ? read(expr->operands[1]) : std::nullopt;
    return right ? join(*expr, *left, *right) : std::nullopt;
  }

private:
  static std::optional<DigitSum> join(const Expr &expr, DigitSum left, DigitSum right) {
    using enum Operation;
    Operation operation = expr.operation;
    if (operation == Add || operation == Sub) {
      left.add(right, operation == Add ? 1 : -1);
      return left;
    }
    if ((operation == Mul || operation == And) && left.pieces.empty())
      std::swap(left, right);
    int64_t number = right.constant;
    bool shifts = operation == ShiftLeft || operation == ShiftRight;
    if (!right.pieces.empty() || number < 0 || (shifts && number > 30) ||
        (operation == And && !llvm::isMask_64(number)))
      return std::nullopt;
    number = shifts ? int64_t{1} << number : number + (operation == And ? 1 : 0);
    if (operation == Mul || operation == ShiftLeft) {
      DigitSum product;
      product.add(left, number);
      return product;
    }
    auto parts = number > 0 && expr.operands[0]->bounds.low >= 0 ? left.split(number) : std::nullopt;
    if (parts && llvm::is_contained({FloorMod, TruncMod, And}, operation))
      return parts->first;
    if (parts && llvm::is_contained({FloorDiv, TruncDiv, ShiftRight}, operation))
      return parts->second;
    return std::nullopt;
  }

  ExprList variables_;
  int budget_ = 4096;
};

/// The thread takes some digits of an axis, and the others are slots, in the order that `slot` gives them.
std::optional<layout::Axis> axisOf(unsigned variable, int64_t extent, const DigitSum &thread, const DigitSum &slot) {
  constexpr int64_t afterTheOthers = int64_t{1} << 40;
  auto pieceAt = [&](const DigitSum &sum, int64_t weight) {
    const auto *found = llvm::find_if(
        sum.pieces, [&](const layout::Piece &piece) { return piece.variable == variable && piece.stride == weight; });
    return found == sum.pieces.end() ? nullptr : found;
  };
  auto taken = llvm::filter_to_vector(thread.pieces, [&](auto piece) { return piece.variable == variable; });
  llvm::sort(taken, [](auto left, auto right) { return left.stride < right.stride; });
  layout::Axis axis{extent, {}};
  auto fillTo = [&](int64_t weight, bool isExact) {
    for (int64_t size = 0; size = llvm::divideCeilSigned(weight, axis.cover()), size > 1;) {
      const layout::Piece *own = pieceAt(slot, axis.cover());
      axis.digits.push_back(
          Digit::slot(own && size % own->extent == 0 ? own->extent : size, own ? own->factor : afterTheOthers));
    }
    return !isExact || axis.cover() == weight;
  };
  for (const layout::Piece &piece : taken) {
    if (piece.factor < 1 || !fillTo(piece.stride, true))
      return std::nullopt;
    axis.digits.push_back(Digit::thread(piece.extent, piece.factor));
  }
  fillTo(extent, false);
  return axis;
}

} // namespace

std::optional<layout::Layout> FunctionLayout::toDigits(const Exprs &exprs) const {
  DigitReader reader(*this);
  std::optional<DigitSum> holder = reader.read(thread);
  Expr *flat = flatPlace(exprs);
  DigitSum slot = (flat ? reader.read(flat) : std::nullopt).value_or(DigitSum());
  if (!holder || holder->constant != 0)
    return std::nullopt;
  llvm::SmallVector<layout::Axis, 2> axes;
  for (auto [variable, size] : llvm::enumerate(shape)) {
    std::optional<layout::Axis> axis = size->index() ? axisOf(variable, *size->index(), *holder, slot) : std::nullopt;
    if (!axis)
      return std::nullopt;
    axes.push_back(*axis);
  }
  int64_t threads = 1;
  for (const layout::Piece &piece : holder->pieces) {
    if (piece.factor < threads)
      return std::nullopt;
    threads = piece.factor * piece.extent;
  }
  return layout::Layout(axes, threads).over(threads);
}

} // namespace tw::language
