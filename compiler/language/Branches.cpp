// What tests a run-time value: `if`, `assert`, conditional expressions, `and`, `or` and `not`.
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "language/Tracer.h"
#include "language/api/Copies.h"
#include "language/checks/Traps.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

const Expr *definitionOf(const Expr *expr) { return expr->definition ? definitionOf(&*expr->definition) : expr; }

/// Whether a condition parts the block into ranges of whole warps, each of which then acts as the block did.
bool partsWarps(const Expr &condition, const Expr *thread) {
  const Expr &test = *definitionOf(&condition);
  if (test.kind != Expr::Kind::Apply)
    return false;
  const Expr &left = *definitionOf(test.operands[0]);
  if (test.operation == Operation::And)
    return test.dtype == DType::Bool && partsWarps(left, thread) && partsWarps(*test.operands[1], thread);
  auto isWholeWarps = [](const Expr &count) { return count.index().value_or(1) % warpSize == 0; };
  if (!isComparison(test.operation) || !test.operands[1]->index())
    return false;
  if (&left == thread)
    return (test.operation == Operation::Less || test.operation == Operation::GreaterEqual) &&
           isWholeWarps(*test.operands[1]);
  return left.kind == Expr::Kind::Apply && left.operation == Operation::FloorDiv && left.operands[0] == thread &&
         isWholeWarps(*left.operands[1]);
}

} // namespace

bool Tracer::isStaged(Value condition) {
  return condition.as<Reference>() || (condition.as<Expr>() && !condition.as<Expr>()->isIntegerConstant());
}

void Tracer::inBlock(mlir::Block &block, StringRef construct, Body body) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (block.mightHaveTerminator())
    builder.setInsertionPoint(block.getTerminator());
  else
    builder.setInsertionPointToEnd(&block);
  llvm::SaveAndRestore inner(lifetime_, python.make<Lifetime>(construct));
  traps::enterBlock(*this, block);
  body();
  lifetime_->isOpen = false;
}

void Tracer::branch(Value condition, Body then, Body otherwise) {
  Expr *test = exprs.toBool(toExpr(python, condition).as<Expr>());
  if (!launch && !test->touchesMemory) {
    for (auto [holds, arm] : {std::pair(test, then), std::pair(negation(exprs, test), otherwise)}) {
      hostConditions_.push_back(holds);
      arm();
      hostConditions_.pop_back();
    }
    return;
  }
  allowsStatement("a run-time `if`");
  traps::noteUse(*this, *test);
  llvm::SaveAndRestore divergence(isThreadDependent_,
                                  isThreadDependent_ ||
                                      (test->variesByThread && !(launch && partsWarps(*test, launch->thread))));
  auto op = mlir::scf::IfOp::create(builder, here(), emit(test), true);
  inBlock(*op.thenBlock(), "`if`", then);
  inBlock(*op.elseBlock(), "`if`", otherwise);
  if (op.elseBlock()->without_terminator().empty())
    op.elseBlock()->erase();
}

void Tracer::guarded(Expr *condition, Body body) {
  if (!condition->isIntegerConstant())
    branch(condition, body, [] {});
  else if (condition->bounds.low != 0)
    body();
}

void Tracer::check(Value condition, StringRef message) {
  Expr *test = exprs.toBool(toExpr(python, condition).as<Expr>());
  if (!launch && !test->touchesMemory) {
    for (Expr *open : hostConditions_)
      test = exprs.apply(Operation::Or, negation(exprs, open), test);
    hostChecks_.emplace_back(test, message);
  } else if (test->index().value_or(0) == 0 && allowsStatement("an `assert` on a run-time value")) {
    thread::AssertOp::create(builder, here(), emit(test), message);
  }
}

Value Tracer::inExpression(Operand operand) {
  llvm::SaveAndRestore inside(isInExpression_, true);
  return operand();
}

Value Tracer::select(Value condition, Operand then, Operand otherwise) {
  Value first = inExpression(then);
  return selectChecked(python, condition, first, inExpression(otherwise));
}

Value Tracer::logical(syntax::Kind kind, Value left, Operand right) {
  bool isAnd = kind == syntax::Kind::And;
  Value other = toExpr(python, kind == syntax::Kind::Not ? Value::boolean(true) : inExpression(right));
  if (other.isUnknown())
    return other;
  Expr *first = toExpr(python, left).as<Expr>();
  Expr *second = other.as<Expr>();
  for (Expr *operand : {first, second})
    if (operand->dtype != DType::Bool)
      return python.fail(Code::TypeMismatch, "`and`, `or` and `not` take run-time bools, not " +
                                                 nameOf(operand->dtype) + ": compare it with 0");
  if (kind == syntax::Kind::Not || isHarmless(*second))
    return exprs.apply(kind == syntax::Kind::Not ? Operation::Xor
                       : isAnd                   ? Operation::And
                                                 : Operation::Or,
                       first, second);
  Expr *decided = exprs.integer(isAnd ? 0 : 1, DType::Bool);
  return exprs.select(first, isAnd ? second : decided, isAnd ? decided : second);
}

} // namespace tw::language
