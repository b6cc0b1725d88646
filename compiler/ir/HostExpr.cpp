#include "ir/HostExpr.h"

#include "ir/Scalars.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::ir {
namespace {

using launch::Expr;

/// An expression is a tree, so a value that is used twice is written twice; this bounds the growth.
constexpr int maxNodes = 4096;

std::optional<Expr::Kind> kindOf(Operation *op) {
  // The unsigned forms appear only where both sides are proven not to be negative.
  return TypeSwitch<Operation *, std::optional<Expr::Kind>>(op)
      .Case([](arith::AddIOp) { return Expr::Kind::Add; })
      .Case([](arith::SubIOp) { return Expr::Kind::Sub; })
      .Case([](arith::MulIOp) { return Expr::Kind::Mul; })
      .Case<arith::FloorDivSIOp, arith::DivUIOp>([](auto) { return Expr::Kind::FloorDiv; })
      .Case<tile::FloorModOp, arith::RemUIOp>([](auto) { return Expr::Kind::FloorMod; })
      .Case([](arith::MinSIOp) { return Expr::Kind::Min; })
      .Case([](arith::MaxSIOp) { return Expr::Kind::Max; })
      .Default([](Operation *) { return std::nullopt; });
}

std::optional<Expr> convert(Value value, int &nodes) {
  if (!value.getType().isInteger() || ++nodes > maxNodes)
    return std::nullopt;
  if (std::optional<int64_t> constant = constantOf(value))
    return Expr::constant(*constant);
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    if (!isa<tile::FuncOp>(argument.getOwner()->getParentOp()))
      return std::nullopt;
    return Expr::parameter(argument.getArgNumber());
  }
  Operation *op = value.getDefiningOp();
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op))
    return convert(op->getOperand(0), nodes);
  std::optional<Expr::Kind> kind = kindOf(op);
  if (!kind)
    return std::nullopt;
  std::optional<Expr> left = convert(op->getOperand(0), nodes);
  std::optional<Expr> right = convert(op->getOperand(1), nodes);
  if (!left || !right)
    return std::nullopt;
  return Expr::binary(*kind, std::move(*left), std::move(*right));
}

} // namespace

std::optional<Expr> toHostExpr(Value value) {
  int nodes = 0;
  return convert(value, nodes);
}

} // namespace tw::ir
