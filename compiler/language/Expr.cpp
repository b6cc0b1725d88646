#include "language/Expr.h"

#include "language/Api.h"
#include "language/api/Vectors.h"
#include "language/checks/Advice.h"
#include "language/checks/Traps.h"
#include "python/Interpreter.h"

#include <array>

namespace tw::language {
namespace {

using Kind = Expr::Kind;
using syntax::Op;

constexpr int maxExprDepth = 500;

struct OperatorRow {
  Operation operation;
  Op op;
};

constexpr std::array<OperatorRow, 17> operators = {{
    {Operation::Add, Op::Add},
    {Operation::Sub, Op::Sub},
    {Operation::Mul, Op::Mul},
    {Operation::Div, Op::Div},
    {Operation::FloorDiv, Op::FloorDiv},
    {Operation::FloorMod, Op::Mod},
    {Operation::And, Op::BitAnd},
    {Operation::Or, Op::BitOr},
    {Operation::Xor, Op::BitXor},
    {Operation::ShiftLeft, Op::ShiftLeft},
    {Operation::ShiftRight, Op::ShiftRight},
    {Operation::Less, Op::Less},
    {Operation::LessEqual, Op::LessEqual},
    {Operation::Greater, Op::Greater},
    {Operation::GreaterEqual, Op::GreaterEqual},
    {Operation::Equal, Op::Equal},
    {Operation::NotEqual, Op::NotEqual},
}};

const OperatorRow *rowOf(Operation operation) {
  const auto *row = llvm::find_if(operators, [&](const OperatorRow &each) { return each.operation == operation; });
  return row == operators.end() ? nullptr : row;
}

bool isBitwise(Operation operation) { return operation >= Operation::And && operation <= Operation::ShiftRight; }
bool isShift(Operation operation) { return operation == Operation::ShiftLeft || operation == Operation::ShiftRight; }
bool isDivision(Operation operation) { return operation >= Operation::Div && operation <= Operation::TruncMod; }

std::optional<Integer> fold(Interpreter &python, Operation operation, Integer left, Integer right) {
  if ((isDivision(operation) && right == 0) || (isShift(operation) && (right < 0 || right > 63)))
    return std::nullopt;
  switch (operation) {
  case Operation::Mul:
    return static_cast<Integer>(static_cast<unsigned __int128>(left) * static_cast<unsigned __int128>(right));
  case Operation::Div:
  case Operation::TruncDiv:
    return left / right;
  case Operation::TruncMod:
    return left % right;
  case Operation::Min:
    return std::min(left, right);
  case Operation::Max:
    return std::max(left, right);
  default:
    Value result = python.binary(rowOf(operation)->op, Value::integer(left), Value::integer(right));
    return result.isInt() ? std::optional(result.asInt()) : std::nullopt;
  }
}

std::optional<Bounds> boundsAfter(Operation operation, Bounds left, Bounds right) {
  constexpr Bounds narrow{INT64_MIN, INT64_MAX};
  if (!narrow.contains(left) || !narrow.contains(right))
    return std::nullopt;
  switch (operation) {
  case Operation::Add:
    return Bounds{left.low + right.low, left.high + right.high};
  case Operation::Sub:
    return Bounds{left.low - right.high, left.high - right.low};
  case Operation::Mul: {
    auto [low, high] =
        std::minmax({left.low * right.low, left.low * right.high, left.high * right.low, left.high * right.high});
    return Bounds{low, high};
  }
  case Operation::FloorDiv:
    return left.low >= 0 && right.low > 0 ? std::optional(Bounds{left.low / right.high, left.high / right.low})
                                          : std::nullopt;
  case Operation::FloorMod:
    return right.low > 0 ? std::optional(Bounds{0, right.high - 1}) : std::nullopt;
  case Operation::Min:
    return Bounds{std::min(left.low, right.low), std::min(left.high, right.high)};
  case Operation::Max:
    return Bounds{std::max(left.low, right.low), std::max(left.high, right.high)};
  default:
    return std::nullopt;
  }
}

/// The dtype that both sides take, as a DTypeObject, or Unknown.
Value commonDType(Interpreter &python, Expr &left, Expr &right) {
  std::optional<DType> dtype = promote(left.dtype, right.dtype);
  if (!dtype)
    return python.fail(Code::TypeMismatch,
                       nameOf(left.dtype) + " and " + nameOf(right.dtype) + " do not mix: cast one of them");
  for (const Expr *side : {&left, &right})
    if (side->isLiteral && isInteger(*dtype) && !boundsOf(*dtype).contains(side->bounds))
      return python.fail(Code::TypeMismatch,
                         python::repr(Value::integer(side->bounds.low)) + " does not fit " + nameOf(*dtype));
  return dtypeObject(python, nameOf(*dtype));
}

/// In a bit operation a Python int takes the other operand's dtype.
Value adoptDType(Interpreter &python, Value value, Value other) {
  auto *expr = other.as<Expr>();
  if (!value.isInt() || !expr || !isInteger(expr->dtype))
    return toExpr(python, value);
  if (!boundsOf(expr->dtype).contains({value.asInt(), value.asInt()}))
    return python.fail(Code::TypeMismatch, python::repr(value) + " does not fit " + nameOf(expr->dtype) +
                                               ", the dtype of the other operand");
  return Exprs(python).integer(value.asInt(), expr->dtype);
}

/// What is wrong with the operands; empty if nothing.
std::string findFault(Operation operation, const Expr &left, const Expr &right, DType dtype) {
  const OperatorRow *row = rowOf(operation);
  std::string name = row ? "`" + syntax::spellingOf(row->op).str() + "`" : "this division";
  if (isFloat(dtype) && (isBitwise(operation) || (isDivision(operation) && operation != Operation::Div)))
    return name + " takes integers, not " + nameOf(dtype).str();
  if (operation == Operation::Div && isSignedInteger(left.dtype) && isSignedInteger(right.dtype))
    return "`/` between integers is ambiguous: use `//`, or cast one side to a float";
  if (isShift(operation) && right.isIntegerConstant() &&
      (right.bounds.low < 0 || right.bounds.low >= std::max(bitsOf(dtype), 32)))
    return "cannot shift " + nameOf(dtype).str() + " by " + python::repr(Value::integer(right.bounds.low));
  return {};
}

} // namespace

Expr *Exprs::make(Kind kind, DType dtype, ArrayRef<Expr *> operands) const {
  auto *expr = python_.make<Expr>(kind, dtype);
  expr->site = python_.site();
  for (Expr *operand : operands) {
    expr->depth = std::max(expr->depth, operand->depth + 1);
    expr->touchesMemory |= operand->touchesMemory;
    expr->hasEffects |= operand->hasEffects;
    expr->variesByThread |= operand->variesByThread;
    expr->variesByBlock |= operand->variesByBlock;
  }
  expr->operands.assign(operands.begin(), operands.end());
  if (expr->depth <= maxExprDepth)
    return expr;
  Expr *standIn = make(Kind::Symbol, dtype);
  standIn->taint = python_.unsupported("this expression is nested more than 500 levels deep");
  return standIn;
}

Expr *Exprs::integer(Integer value, std::optional<DType> dtype) const {
  Expr *expr = make(Kind::Constant, dtype.value_or(value == static_cast<int32_t>(value) ? DType::Int32 : DType::Int64));
  auto [low, high] = expr->bounds;
  Integer wrapped = value & (high - low);
  expr->bounds.low = expr->bounds.high = wrapped > high ? wrapped - (high - low + 1) : wrapped;
  return expr;
}

Expr *Exprs::real(double value, DType dtype) const {
  Expr *expr = make(Kind::Constant, dtype);
  expr->real = value;
  return expr;
}

Expr *Exprs::symbol(StringRef name, DType dtype) const {
  Expr *expr = make(Kind::Symbol, dtype);
  expr->name = name;
  expr->bounds.low = 0;
  return expr;
}

Expr *Exprs::cast(Expr *operand, DType dtype) const {
  if (operand->dtype == dtype)
    return operand;
  if (operand->isIntegerConstant() && !isFloat(dtype))
    return integer(dtype == DType::Bool ? Integer{operand->bounds.low != 0} : operand->bounds.low, dtype);
  if (operand->isLiteral && isFloat(dtype) && bitsOf(dtype) > 8)
    return real(isFloat(operand->dtype) ? operand->real : static_cast<double>(operand->bounds.low), dtype);
  Expr *expr = make(Kind::Cast, dtype, operand);
  if (!isFloat(operand->dtype) && expr->bounds.contains(operand->bounds) && bitsOf(operand->dtype) >= 32)
    expr->bounds = operand->bounds;
  return expr;
}

Expr *Exprs::apply(Operation operation, Expr *left, Expr *right) const {
  DType dtype = promote(left->dtype, right->dtype).value_or(DType::Float32);
  DType result = isComparison(operation) ? DType::Bool : dtype;
  left = cast(left, dtype);
  right = cast(right, dtype);
  if (left->isIntegerConstant() && right->isIntegerConstant())
    if (std::optional<Integer> folded = fold(python_, operation, left->bounds.low, right->bounds.low))
      return integer(*folded, result);
  // TileLang drops a zero term, and takes a product with zero or a quotient of zero for zero whatever the other side
  // is.
  auto isZero = [](Expr *side) { return side->kind == Kind::Constant && isFloat(side->dtype) && side->real == 0; };
  if ((operation == Operation::Add || operation == Operation::Mul) && isZero(left) != isZero(right) &&
      !left->hasEffects && !right->hasEffects)
    return isZero(left) == (operation == Operation::Mul) ? left : right;
  if (operation == Operation::Div && isZero(left) && right->kind != Kind::Constant && !right->hasEffects)
    return left;
  Expr *expr = make(Kind::Apply, result, {left, right});
  expr->operation = operation;
  if (std::optional<Bounds> bounds = boundsAfter(operation, left->bounds, right->bounds);
      bounds && isInteger(dtype) && expr->bounds.contains(*bounds))
    expr->bounds = *bounds;
  return expr;
}

Expr *Exprs::ceilDiv(Expr *left, Expr *right) const {
  Expr *slack = apply(Operation::Sub, right, integer(1, right->dtype));
  return apply(Operation::FloorDiv, apply(Operation::Add, left, slack), right);
}

Expr *Exprs::select(Expr *condition, Expr *then, Expr *otherwise) const {
  DType dtype = promote(then->dtype, otherwise->dtype).value_or(DType::Float32);
  then = cast(then, dtype);
  otherwise = cast(otherwise, dtype);
  if (condition->isIntegerConstant())
    return condition->bounds.low != 0 ? then : otherwise;
  Expr *expr = make(Kind::Select, dtype, {condition, then, otherwise});
  expr->bounds = {std::min(then->bounds.low, otherwise->bounds.low),
                  std::max(then->bounds.high, otherwise->bounds.high)};
  return expr;
}

Expr *Exprs::function(StringRef name, ArrayRef<Expr *> operands) const {
  Expr *expr = make(Kind::Function, operands[0]->dtype, operands);
  expr->name = name;
  return expr;
}

Expr *Exprs::load(Buffer &buffer, ArrayRef<Expr *> indices) const {
  Expr *expr = make(Kind::Load, buffer.dtype, indices);
  expr->buffer = &buffer;
  expr->touchesMemory = true;
  expr->variesByThread |= buffer.scope == tile::Scope::Local;
  return expr;
}

Expr *Exprs::effect(DType dtype, ArrayRef<Expr *> operands, Expr::Builder build) const {
  Expr *expr = make(Kind::Effect, dtype, operands);
  expr->build = std::move(build);
  expr->hasEffects = expr->touchesMemory = expr->variesByThread = true;
  return expr;
}

Value toExpr(Interpreter &python, Value value, const Node *node) {
  if (auto *reference = value.as<Reference>())
    return &reference->element;
  if (auto *address = value.as<Address>())
    return address->number(python);
  if (value.as<Expr>() || value.isUnknown())
    return value;
  if (isVector(value)) {
    Call call(python, "a slice", {});
    ExprList lanes = lanesOf(call, value);
    if (lanes.size() > 1)
      return python.unsupported("a vector of " + llvm::Twine(lanes.size()) + " lanes is not supported here", node);
    return call.failure ? Value(call.failure) : lanes[0];
  }
  if (auto *buffer = value.as<Buffer>())
    return python::failWith(python, Code::TypeMismatch,
                            "`" + buffer->name + "` is a whole buffer: index it to get a number", node,
                            [&](Unknown &mistake) { addDeclaration(mistake, *buffer); });
  Exprs exprs(python);
  Expr *literal = nullptr;
  if (value.isFloat())
    literal = exprs.real(value.asFloat(), DType::Float32);
  else if (std::optional<int64_t> index = value.index())
    literal = exprs.integer(*index, value.isBool() ? std::optional(DType::Bool) : std::nullopt);
  else if (value.isInt() && boundsOf(DType::UInt64).contains({value.asInt(), value.asInt()}))
    literal = exprs.integer(value.asInt(), DType::UInt64);
  else
    return python.fail(Code::BadValue, "a number of at most 64 bits is needed here, not " + describe(value), node);
  literal->isLiteral = true;
  return literal;
}

Value applyChecked(Interpreter &python, Operation operation, Value left, Value right) {
  if (isVector(left) || isVector(right))
    return mapLanes(python, {left, right},
                    [&](ArrayRef<Value> lane) { return applyChecked(python, operation, lane[0], lane[1]); });
  auto convert = [&](Value value, Value other) {
    other = other.as<Reference>() ? toExpr(python, other) : other;
    return isBitwise(operation) ? adoptDType(python, value, other) : toExpr(python, value);
  };
  Value first = convert(left, right);
  Value second = first.isUnknown() ? first : convert(right, left);
  Value common = second.isUnknown() ? second : commonDType(python, *first.as<Expr>(), *second.as<Expr>());
  if (common.isUnknown())
    return common;
  Expr &divisor = *second.as<Expr>();
  DType dtype = parseDType(*common.string()).value_or(DType::Float32);
  if (std::string fault = findFault(operation, *first.as<Expr>(), divisor, dtype); !fault.empty())
    return python::failWith(python, Code::TypeMismatch, fault, nullptr, offerOperator);
  if (isDivision(operation) && divisor.index() == 0)
    return python.fail(Code::BadValue, "this divides by zero");
  traps::checkOperands(python, operation, *first.as<Expr>(), divisor);
  return Exprs(python).apply(operation, first.as<Expr>(), &divisor);
}

Value selectChecked(Interpreter &python, Value condition, Value then, Value otherwise) {
  std::array values{condition, then, otherwise};
  if (llvm::any_of(values, isVector))
    return mapLanes(python, values,
                    [&](ArrayRef<Value> lane) { return selectChecked(python, lane[0], lane[1], lane[2]); });
  for (Value &value : values)
    if (value = toExpr(python, value); value.isUnknown())
      return value;
  auto [test, first, second] = std::array{values[0].as<Expr>(), values[1].as<Expr>(), values[2].as<Expr>()};
  if (test->dtype != DType::Bool)
    return python.fail(Code::TypeMismatch,
                       "the condition must be a bool, not " + nameOf(test->dtype) + ": compare it with 0");
  Value common = commonDType(python, *first, *second);
  traps::checkOperands(python, std::nullopt, *first, *second);
  return common.isUnknown() ? common : Exprs(python).select(test, first, second);
}

Value hostIfConstant(Expr *expr) {
  return expr->isIntegerConstant() && isInteger(expr->dtype) ? Value::integer(expr->bounds.low) : expr;
}

Expr *exprArgument(Call &call, StringRef parameter) {
  Value value = call.failure ? call.failure : toExpr(call.python, call[parameter], call.nodeOf(parameter));
  return call.check(value) ? value.as<Expr>() : Exprs(call.python).integer(1);
}

Expr *indexOf(Call &call, Value value, const Node *node, const llvm::Twine &role) {
  Exprs exprs(call.python);
  Value converted = value.index() || value.as<Reference>() ? toExpr(call.python, value) : value;
  if (auto *expr = converted.as<Expr>(); expr && !isFloat(expr->dtype))
    return exprs.toIndex(expr);
  if (call.check(converted) && !call.failure)
    call.check(call.python.fail(converted.as<Expr>() ? Code::TypeMismatch : Code::BadValue,
                                role + " must be an integer" + (value.isInt() ? " of at most 64 bits" : "") + ", not " +
                                    describe(value),
                                node));
  return exprs.integer(1);
}

Expr *indexArgument(Call &call, StringRef parameter) {
  return indexOf(call, call[parameter], call.nodeOf(parameter), "`" + parameter + "` of `" + call.name + "`");
}

Expr *Expr::place() {
  Expr *expr = this;
  while (expr->definition)
    expr = expr->definition;
  return expr->kind == Kind::Load ? expr : nullptr;
}

std::optional<int64_t> Expr::index() const {
  return isIntegerConstant() ? Value::integer(bounds.low).index() : std::nullopt;
}

std::optional<Value> Expr::attribute(Interpreter &python, StringRef member) {
  if (member == "dtype")
    return dtypeObject(python, nameOf(dtype));
  if (member == "value" && kind == Kind::Constant)
    return isFloat(dtype) ? Value::real(real) : Value::integer(bounds.low);
  if (member == "name" && kind == Kind::Symbol)
    return python.string(name);
  if (member == "buffer" && kind == Kind::Load)
    return buffer;
  return vectorAttribute(python, this, member);
}

/// Older programs write `v[0]` for a `T.alloc_var`.
std::optional<Value> Expr::item(Interpreter &python, Value index) {
  return kind == Kind::Load && operands.empty() && index.index() == 0 ? std::optional<Value>(this) : std::nullopt;
}

bool Expr::setItem(Interpreter &python, Value index, Value stored) {
  return item(python, index) && buffer->setItem(python, python.tuple({}), stored);
}

std::optional<Value> Expr::unary(Interpreter &python, Op op) {
  Exprs exprs(python);
  if (op == Op::Add)
    return this;
  if (op == Op::Invert)
    return isFloat(dtype) ? std::nullopt
                          : std::optional<Value>(exprs.apply(Operation::Xor, this, exprs.integer(-1, dtype)));
  if (isUnsigned(dtype))
    return python.fail(Code::TypeMismatch, "cannot negate " + nameOf(dtype) + ": cast it to a signed type first");
  if (!isFloat(dtype))
    return exprs.apply(Operation::Sub, exprs.integer(0, dtype), this);
  return kind == Kind::Constant ? exprs.real(-real, dtype) : exprs.function("arith.negf", this);
}

std::optional<Value> Expr::binary(Interpreter &python, Op op, Value left, Value right) {
  Value other = left.object() == this ? right : left;
  if (other.as<python::Sequence>() || other.as<python::Instance>() || other.string() || other.isNone())
    return std::nullopt;
  for (const OperatorRow &row : operators)
    if (row.op == op)
      return applyChecked(python, row.operation, left, right);
  if (op == Op::Pow)
    return python::failWith(python, Code::TypeMismatch, "a run-time value has no `**`: use `T.pow`", nullptr,
                            offerOperator);
  return std::nullopt;
}

std::optional<Value> Expr::elements(Interpreter &python) {
  return isSoleIndex ? std::optional(python.tuple({this})) : std::nullopt;
}

Value Expr::truth(Interpreter &python) {
  if (isIntegerConstant())
    return Value::boolean(bounds.low != 0);
  // Plain Python sees `==` between run-time values as a test of identity.
  if (kind == Kind::Apply && (operation == Operation::Equal || operation == Operation::NotEqual)) {
    traps::checkIdentity(python, *this);
    return Value::boolean((operands[0] == operands[1]) == (operation == Operation::Equal));
  }
  return python.fail(Code::TypeMismatch, "plain Python cannot test a run-time value: use `T.min`, `T.max`, `T.abs` or "
                                         "`T.if_then_else`, or make the function a `@T.macro`");
}

} // namespace tw::language
