#include "launch/Expr.h"

#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/MathExtras.h"

namespace tw::launch {
namespace {

std::optional<int64_t> apply(Expr::Kind kind, int64_t left, int64_t right) {
  switch (kind) {
  case Expr::Kind::Add:
    return llvm::checkedAdd(left, right);
  case Expr::Kind::Sub:
    return llvm::checkedSub(left, right);
  case Expr::Kind::Mul:
    return llvm::checkedMul(left, right);
  case Expr::Kind::Min:
    return std::min(left, right);
  case Expr::Kind::Max:
    return std::max(left, right);
  default:
    break;
  }
  if (right == 0 || llvm::divideSignedWouldOverflow(left, right))
    return std::nullopt;
  int64_t quotient = llvm::divideFloorSigned(left, right);
  return kind == Expr::Kind::FloorDiv ? quotient : left - quotient * right;
}

} // namespace

Expr Expr::binary(Kind kind, Expr left, Expr right) {
  if (left.kind == Kind::Constant && right.kind == Kind::Constant)
    if (std::optional<int64_t> folded = apply(kind, left.value, right.value))
      return constant(*folded);
  return {kind, 0, {std::move(left), std::move(right)}};
}

std::optional<int64_t> Expr::evaluate(llvm::ArrayRef<int64_t> parameters, int smCount) const {
  switch (kind) {
  case Kind::Constant:
    return value;
  case Kind::Parameter:
    return parameters[value];
  case Kind::SmCount:
    return smCount;
  default:
    std::optional<int64_t> left = operands[0].evaluate(parameters, smCount);
    std::optional<int64_t> right = operands[1].evaluate(parameters, smCount);
    return left && right ? apply(kind, *left, *right) : std::nullopt;
  }
}

} // namespace tw::launch
