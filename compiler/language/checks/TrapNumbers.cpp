// Numbers that silently get another dtype than the author would think, and lose range, sign or a fraction by it.
#include "language/checks/TrapRules.h"

#include <cmath>

namespace tw::language::traps {
namespace {

using syntax::Kind;

/// A sum of fewer 16-bit terms than this loses little more than its terms have.
constexpr int64_t leastLongSum = 64;

/// Whether a float surely has no fraction.
bool isWhole(Expr *expr, int depth = 8) {
  expr = behindLets(expr);
  auto areWhole = [&](ArrayRef<Expr *> operands) {
    return depth > 0 && llvm::all_of(operands, [&](Expr *operand) { return isWhole(operand, depth - 1); });
  };
  if (!isFloat(expr->dtype))
    return true;
  switch (expr->kind) {
  case Expr::Kind::Constant:
    return std::isfinite(expr->real) && expr->real == std::trunc(expr->real);
  case Expr::Kind::Function:
    return llvm::is_contained({"math.floor", "math.ceil", "math.trunc", "math.round", "math.roundeven"}, expr->name) ||
           ((expr->name == "math.absf" || expr->name == "arith.negf") && areWhole(expr->operands));
  case Expr::Kind::Apply:
    return expr->operation != Operation::Div && areWhole(expr->operands);
  case Expr::Kind::Cast:
  case Expr::Kind::Select:
    return areWhole(expr->operands);
  default:
    return false;
  }
}

/// The right side of the plain assignment whose target is being stored to, or null.
const Node *assignedNode(Interpreter &python) {
  const Node *statement = syntax::parentOf(*python.site().node);
  return statement && statement->is(Kind::Assign) ? &(*statement)[0] : nullptr;
}

/// The node of the left or right operand of the operator being evaluated, or null.
const Node *operandNode(Interpreter &python, bool isLeft) {
  const Node *node = python.site().node;
  if (node->is(Kind::Binary))
    return &(*node)[isLeft ? 0 : 1];
  if (node->is(Kind::Compare) && node->children.size() == 2)
    return isLeft ? &(*node)[0] : &(*node)[1][0];
  return nullptr;
}

void reportConversion(Interpreter &python, const llvm::Twine &message, bool castsLeft, DType wide) {
  Diagnostic *finding = report(python, Code::ImplicitConversion, python.site(), message);
  if (const Node *operand = finding ? operandNode(python, castsLeft) : nullptr)
    finding->fixes.push_back({"work in " + nameOf(wide).str(), {castEdit(*operand, wide)}});
}

std::string numberText(Integer number) { return python::repr(Value::integer(number)); }

/// `side` is converted to the float dtype of the other operand.
void checkRange(Interpreter &python, Expr &side, DType common, bool isLeft) {
  if (side.dtype == common || common == DType::BFloat16 || bitsOf(common) > 16)
    return;
  auto largest = static_cast<Integer>(largestFinite(common));
  std::string head = (nameOf(side.dtype) + " and " + nameOf(common) + " give " + nameOf(common) +
                      ", which holds no more than " + numberText(largest))
                         .str();
  if (side.dtype == DType::BFloat16)
    return reportConversion(python, head + "\nNot proven: that the bfloat16 side is ever larger.", !isLeft,
                            DType::Float32);
  // Most 32-bit integers of which nothing is known are small.
  bool isKnown = side.bounds.high < INT32_MAX / 2 && side.bounds.low > INT32_MIN / 2;
  if (!isInteger(side.dtype) || side.bounds.high <= largest ||
      !(isKnown || bitsOf(side.dtype) == 64 || behindLets(&side)->kind == Expr::Kind::Symbol))
    return;
  reportConversion(python,
                   head + (side.isIntegerConstant() ? "\nThe integer is " + numberText(side.bounds.high) + "."
                                                    : "\nNot proven: that the integer is ever larger."),
                   !isLeft, DType::Float32);
}

/// Whether there is a reason to think that a signed value goes below zero, beyond its dtype.
bool tendsNegative(Expr *expr, int depth = 6) {
  expr = behindLets(expr);
  if (expr->bounds.low >= 0 || depth == 0)
    return false;
  if (expr->kind == Expr::Kind::Load)
    return expr->buffer->scope == tile::Scope::Global;
  if (expr->bounds.low > boundsOf(expr->dtype).low)
    return true;
  return expr->kind == Expr::Kind::Apply &&
         (expr->operation == Operation::Sub ||
          (expr->operation == Operation::Add &&
           llvm::any_of(expr->operands, [&](Expr *operand) { return tendsNegative(operand, depth - 1); })));
}

void checkSigns(Interpreter &python, Operation operation, Expr &left, Expr &right, DType common) {
  bool isOrdered = operation >= Operation::Less && operation <= Operation::GreaterEqual;
  if (!isOrdered && (operation < Operation::FloorDiv || operation > Operation::Max))
    return;
  bool isLeft = isSignedInteger(left.dtype);
  if (Expr &side = isLeft ? left : right; isSignedInteger(side.dtype) && tendsNegative(&side))
    return reportConversion(python,
                            nameOf(left.dtype) + " and " + nameOf(right.dtype) + " give " + nameOf(common) +
                                ", in which -1 is " + numberText(boundsOf(common).high) +
                                "\nNot proven: that the signed side is ever negative.",
                            !isLeft, DType::Int64);
  Expr *tested = behindLets(&left);
  if (right.index() == 0 && (operation == Operation::Less || operation == Operation::GreaterEqual) &&
      tested->kind == Expr::Kind::Apply && tested->operation == Operation::Sub)
    report(python, Code::ImplicitConversion, python.site(),
           llvm::Twine("this is always ") + (operation == Operation::Less ? "false" : "true") + ": the difference is " +
               nameOf(common) + ", so it wraps and is never negative");
}

/// A sum or a product of 8- or 16-bit elements is worked out in 32 bits, unless it is given a name.
void checkNamedNarrow(Interpreter &python, const Expr &value, DType wanted) {
  const Expr *sum = value.definition;
  if (!sum || !isInteger(value.dtype) || bitsOf(value.dtype) > 16 || bitsOf(wanted) <= bitsOf(value.dtype) ||
      sum->kind != Expr::Kind::Apply || sum->operation > Operation::Mul ||
      !llvm::all_of(sum->operands, [](Expr *operand) { return operand->place(); }))
    return;
  Diagnostic *finding =
      report(python, Code::ImplicitConversion, sum->site,
             "this wraps to " + nameOf(value.dtype) + " because it is given a name, before it is used as " +
                 nameOf(wanted) + "\nNot proven: that it ever leaves that range.");
  if (finding && sum->site.node->is(Kind::Binary))
    finding->fixes.push_back({"work in int32", {castEdit((*sum->site.node)[0], DType::Int32)}});
}

/// The dtype that an annotation names. It is not evaluated, since it may name anything.
std::optional<DType> annotatedDType(Interpreter &python, const Node &annotation) {
  if (annotation.is(Kind::Attribute) || annotation.is(Kind::String))
    return parseDType(annotation.text);
  if (!annotation.is(Kind::Name))
    return std::nullopt;
  python::Scope *scope = python.currentScope();
  while (scope && !scope->names.contains(annotation.text))
    scope = scope->parent;
  Value named = scope ? scope->names.lookup(annotation.text)
                      : python.currentScope()->module.find(python, annotation.text).value_or(Value());
  return parseDType(named.string().value_or(""));
}

} // namespace

void checkStoredValue(Interpreter &python, const Buffer &buffer, Expr &value, const Node *written) {
  checkNamedNarrow(python, value, buffer.dtype);
  if (!isInteger(buffer.dtype) || isWhole(&value))
    return;
  bool isInfinite = value.kind == Expr::Kind::Constant && !std::isfinite(value.real);
  Diagnostic *finding =
      report(python, Code::ImplicitConversion, python.site(written),
             "a " + nameOf(value.dtype) + " is stored in `" + buffer.name + "`, which is " + nameOf(buffer.dtype) +
                 (isInfinite ? " and has no infinity" : ", so its fraction is cut off"));
  if (const Node *node = !finding || isInfinite ? nullptr : written ? written : assignedNode(python)) {
    finding->fixes.push_back({"say so with a cast", {castEdit(*node, buffer.dtype)}});
    finding->fixes.push_back(
        {"round to the nearest", {syntax::replace(*node, spell(*node, "round") + "(" + node->source() + ")")}});
  }
}

void checkOperands(Interpreter &python, std::optional<Operation> operation, Expr &left, Expr &right) {
  std::optional<DType> common = promote(left.dtype, right.dtype);
  if (!common || !python.site().node)
    return;
  checkNamedNarrow(python, left, *common);
  checkNamedNarrow(python, right, *common);
  if (isFloat(*common)) {
    checkRange(python, left, *common, true);
    checkRange(python, right, *common, false);
  } else if (operation == Operation::Div) {
    Diagnostic *finding = report(python, Code::IntegerDivision, python.site(),
                                 "`/` with an unsigned operand divides as integers: 7 / 2 is 3");
    if (const Node *operand = finding ? operandNode(python, true) : nullptr)
      finding->fixes.push_back({"divide in float32", {castEdit(*operand, DType::Float32)}});
  } else if (operation && isUnsigned(*common) && *common != DType::Bool) {
    checkSigns(python, *operation, left, right, *common);
  }
}

void checkAnnotation(Interpreter &python, const Node &statement) {
  if (!statement.children[2] || !statement[0].is(Kind::Name))
    return;
  auto *value = python.currentScope()->names.lookup(statement[0].text).as<Expr>();
  std::optional<DType> dtype = annotatedDType(python, statement[1]);
  if (!value || !dtype || value->dtype == *dtype)
    return;
  if (Diagnostic *finding = report(python, Code::IgnoredAnnotation, python.site(&statement[1]),
                                   ticked(statement[0]) + " is " + nameOf(value->dtype) + ", not " + nameOf(*dtype) +
                                       ": an annotation casts nothing"))
    finding->fixes.push_back({"cast it to " + nameOf(*dtype).str(), {castEdit(statement[2], *dtype)}});
}

void checkMathCall(Call &call, Expr &result) {
  Interpreter &python = call.python;
  const Node *operand = writtenFor(call, call.find("a") ? "a" : "x");
  if ((call.name == "T.sqrt" || call.name == "T.rsqrt") && !isFloat(result.dtype)) {
    double root = std::sqrt(static_cast<double>(call["x"].index().value_or(2)));
    if (call.name == "T.sqrt" && root == std::trunc(root))
      return;
    Diagnostic *finding = report(python, Code::IntegerDivision, python.site(),
                                 "`" + call.name + "` of " + nameOf(result.dtype) + " is " + nameOf(result.dtype) +
                                     ", so `" + call.name + (call.name == "T.sqrt" ? "(8)` is 2" : "(8)` is 0"));
    if (finding && operand)
      finding->fixes.push_back({"work in float32", {castEdit(*operand, DType::Float32)}, call.name == "T.rsqrt"});
    return;
  }
  std::optional<DType> asked = call.has("dtype") ? parseDType(dtypeNameOf(call["dtype"]).value_or("")) : std::nullopt;
  if (!asked || *asked == result.dtype || !call.nodeOf("dtype") || !call.nodeOf("dtype")->is(Kind::Keyword))
    return;
  Diagnostic *finding =
      report(python, Code::IgnoredArgument, python.site(call.nodeOf("dtype")),
             "`" + call.name + "` ignores `dtype`: the result is " + nameOf(result.dtype) + ", not " + nameOf(*asked));
  if (finding && operand)
    finding->fixes.push_back({"cast the operand to " + nameOf(*asked).str(), {castEdit(*operand, *asked)}});
}

void checkPrecision(Call &call) {
  Interpreter &python = call.python;
  if (call.name.contains("gemm")) {
    if (Region *left = toRegion(python, call["A"]);
        left && left->buffer.dtype == DType::Float32 &&
        claim(python, Code::ReducedPrecision, *activeTracer(python)->launch->request->site.node))
      report(python, Code::ReducedPrecision, python.site(),
             "this gemm multiplies float32 as tfloat32: only 10 of the 23 bits of each fraction count\n"
             "So does each such gemm of the kernel. Declare the operands `T.tfloat32` to say that this is meant.");
    return;
  }
  Region *source = toRegion(python, call["buffer"]);
  Region *dest = toRegion(python, call["out"]);
  if (!source || !dest || !isFloat(dest->buffer.dtype) || bitsOf(dest->buffer.dtype) > 16)
    return;
  auto rank = std::ssize(source->extents);
  int64_t terms = source->extents[(call["dim"].index().value_or(-1) + rank) % rank]->index().value_or(0);
  if (terms >= leastLongSum)
    report(python, Code::ReducedPrecision, python.site(),
           llvm::Twine(terms) + " terms are added in " + nameOf(dest->buffer.dtype) + ", the dtype of `" +
               dest->buffer.name + "`, and each partial sum is rounded to it\nA float32 result keeps the precision.");
}

} // namespace tw::language::traps
