// Scalar functions, casts and constants.
#include "language/Api.h"
#include "language/Buffers.h"
#include "python/Interpreter.h"

#include "llvm/ADT/StringExtras.h"

#include <numbers>

namespace tw::language {
namespace {

StringRef shortName(const Call &call) { return call.name.rsplit('.').second; }

/// Integers known while tracing give a Python int.
Value hostIfAllHost(Call &call, Value result) {
  bool isHost = llvm::all_of(call.named, [](const python::Argument &argument) { return argument.value.isInt(); });
  return isHost && result.as<Expr>() ? hostIfConstant(result.as<Expr>()) : result;
}

template <Operation Which>
Value binary(Call &call) {
  return hostIfAllHost(
      call, applyChecked(call.python, Which, call[call.find("a") ? "a" : "x"], call[call.find("b") ? "b" : "y"]));
}

Value ceilDivide(Call &call) {
  Expr *left = indexArgument(call, "lhs");
  Expr *right = indexArgument(call, "rhs");
  if (right->index() == 0)
    return call.fail(Code::BadValue, "rhs", "this divides by zero");
  Exprs exprs(call.python);
  bool isHost = left->index() && right->index();
  return hostIfConstant(exprs.ceilDiv(isHost ? exprs.cast(left, DType::Int64) : left, right));
}

Value alignUp(Call &call) {
  Value count = ceilDivide(call);
  return call.python.binary(syntax::Op::Mul, count, call["rhs"]);
}

Expr *floatArgument(Call &call, StringRef parameter) {
  Expr *operand = exprArgument(call, parameter);
  return isFloat(operand->dtype) ? operand : Exprs(call.python).cast(operand, DType::Float32);
}

/// The op of the `math` dialect that has the function's name; `T.__exp` and its kin are the approximate ones.
Value mathFunction(Call &call) {
  Exprs exprs(call.python);
  StringRef name = shortName(call);
  bool isApproximate = name.consume_front("__");
  Expr *operand = floatArgument(call, "x");
  Expr *result = nullptr;
  if (name == "exp10" && !isApproximate)
    result = exprs.function("math.powf", {exprs.real(10, operand->dtype), operand});
  else if (name == "exp10")
    result =
        exprs.function("math.exp2", exprs.apply(Operation::Mul, operand,
                                                exprs.real(std::numbers::ln10 / std::numbers::ln2, operand->dtype)));
  else
    result = exprs.function("math." + name.str(), operand);
  result->isApproximate = isApproximate;
  bool keepsDType = name == "sqrt" || name == "rsqrt";
  return keepsDType ? exprs.cast(result, exprArgument(call, "x")->dtype) : result;
}

Value rounding(Call &call) {
  StringRef name = shortName(call);
  if (name == "round" || name == "nearbyint")
    name = call.has("rounding_mode") && call.string("rounding_mode") == "ties-away-from-zero" ? "round" : "roundeven";
  Expr *operand = exprArgument(call, "x");
  return isFloat(operand->dtype) ? Exprs(call.python).function("math." + name.str(), operand) : operand;
}

/// The named arguments as floats of one dtype.
ExprList floatOperands(Call &call, ArrayRef<StringRef> parameters) {
  ExprList operands;
  DType dtype = DType::Bool;
  for (StringRef parameter : parameters)
    dtype = promote(dtype, operands.emplace_back(exprArgument(call, parameter))->dtype).value_or(DType::Float32);
  for (Expr *&operand : operands)
    operand = Exprs(call.python).cast(operand, isFloat(dtype) ? dtype : DType::Float32);
  return operands;
}

Value twoFloats(Call &call) {
  ExprList operands = floatOperands(call, {"x1", "x2"});
  return Exprs(call.python).function("math." + shortName(call).str(), operands);
}

Value power(Call &call) {
  Exprs exprs(call.python);
  int64_t exponent = call["y"].index().value_or(0);
  if (exponent < 1 || exponent > 64)
    return exprs.function("math.powf", floatOperands(call, {"x", "y"}));
  Expr *base = exprArgument(call, "x");
  Expr *result = base;
  while (--exponent > 0)
    result = exprs.apply(Operation::Mul, result, base);
  return result;
}

Expr *absoluteOf(const Exprs &exprs, Expr *operand) {
  if (operand->isIntegerConstant())
    return exprs.integer(operand->bounds.low < 0 ? -operand->bounds.low : operand->bounds.low, operand->dtype);
  return isUnsigned(operand->dtype) ? operand
                                    : exprs.function(isFloat(operand->dtype) ? "math.absf" : "math.absi", operand);
}

Value sigmoid(Call &call) {
  Exprs exprs(call.python);
  Expr *operand = floatArgument(call, "x");
  Expr *one = exprs.real(1, operand->dtype);
  return exprs.apply(
      Operation::Div, one,
      exprs.apply(Operation::Add, one, exprs.function("math.exp", exprs.function("arith.negf", operand))));
}

Value classify(Call &call) {
  Exprs exprs(call.python);
  Expr *operand = floatArgument(call, "x");
  if (shortName(call) == "isnan")
    return exprs.apply(Operation::NotEqual, operand, operand);
  Expr *infinity = exprs.real(std::numeric_limits<double>::infinity(), DType::Float32);
  return exprs.apply(shortName(call) == "isinf" ? Operation::Equal : Operation::Less, absoluteOf(exprs, operand),
                     infinity);
}

Value countBits(Call &call) {
  Expr *operand = exprArgument(call, "x");
  if (!isInteger(operand->dtype) || bitsOf(operand->dtype) < 32)
    return call.fail(Code::Unsupported, "x", "`" + call.name + "` is supported only on 32-bit and 64-bit integers");
  Exprs exprs(call.python);
  return shortName(call) == "clz" ? exprs.cast(exprs.function("math.ctlz", operand), DType::Int32)
                                  : exprs.function("math.ctpop", operand);
}

Value clamp(Call &call) {
  Value raised = applyChecked(call.python, Operation::Max, call["dst"], call["min_val"]);
  return applyChecked(call.python, Operation::Min, raised, call["max_val"]);
}

Value cast(Call &call) {
  if (!llvm::is_contained({"", "rn"}, call.string("round")) || !call.flag("sat", true))
    return call.fail(Code::Unsupported, {}, "a cast with its own rounding or without saturation is not supported yet");
  DType dtype = dtypeArgument(call, "dtype");
  Exprs exprs(call.python);
  if (double parsed = 0; isFloat(dtype) && call["value"].string() && llvm::to_float(*call["value"].string(), parsed))
    return exprs.real(parsed, dtype);
  Expr *operand = exprArgument(call, "value");
  // A cast is not a literal, even where it changes nothing.
  if (operand->isLiteral && operand->dtype == dtype)
    return isFloat(dtype) ? exprs.real(operand->real, dtype) : exprs.integer(operand->bounds.low, dtype);
  return exprs.cast(operand, dtype);
}

Value reinterpret(Call &call) {
  bool isSwapped = dtypeNameOf(call["value"]).has_value();
  Expr *operand = exprArgument(call, isSwapped ? "dtype" : "value");
  DType dtype = dtypeArgument(call, isSwapped ? "value" : "dtype");
  if (bitsOf(dtype) != bitsOf(operand->dtype))
    return call.fail(Code::TypeMismatch, {},
                     "cannot reinterpret " + nameOf(operand->dtype) + " as " + nameOf(dtype) + ": their widths differ");
  Exprs exprs(call.python);
  operand = operand->dtype == DType::Bool ? exprs.cast(operand, DType::UInt8) : operand;
  return exprs.cast(exprs.make(Expr::Kind::Bitcast, dtype == DType::Bool ? DType::UInt8 : dtype, operand), dtype);
}

Value infinity(Call &call) {
  DType dtype = dtypeArgument(call, "dtype");
  if (!isFloat(dtype) || dtype == DType::Float8E4M3)
    return call.fail(Code::TypeMismatch, "dtype", nameOf(dtype) + " has no infinity");
  return Exprs(call.python).real(std::numeric_limits<double>::infinity(), dtype);
}

template <bool IsMax>
Value limit(Call &call) {
  DType dtype = dtypeArgument(call, "dtype");
  if (!isFloat(dtype))
    return Exprs(call.python).integer(IsMax ? boundsOf(dtype).high : boundsOf(dtype).low, dtype);
  return Exprs(call.python).real(IsMax ? largestFinite(dtype) : -largestFinite(dtype), dtype);
}

template <Operation Which>
Value foldConditions(Call &call) {
  Value result = Value::boolean(Which == Operation::And);
  for (const python::Argument &argument : call.rest)
    result = &argument == call.rest.begin() ? argument.value : applyChecked(call.python, Which, result, argument.value);
  return result;
}

Value coordinates(Call &call) {
  Exprs exprs(call.python);
  Expr *rest = indexArgument(call, "index");
  ExprList shape = shapeOf(call, call["shape"], call.nodeOf("shape"));
  Values result(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; rest = exprs.apply(Operation::FloorDiv, rest, shape[axis]))
    result[axis] = exprs.apply(Operation::FloorMod, rest, shape[axis]);
  return call.python.list(std::move(result));
}

constexpr StringRef one = "x, span=, *, dtype=";
constexpr StringRef two = "a, b, span=, *, dtype=";
constexpr StringRef bitPair = "x, y, span=, *, dtype=";

const python::Builtin functions[] = {
    {"ceildiv", "lhs, rhs, span=", ceilDivide, demands},
    {"cdiv", "lhs, rhs, span=", ceilDivide, demands},
    {"align_up", "lhs, rhs", alignUp, demands | python::Builtin::Partial},
    {"floordiv", two, binary<Operation::FloorDiv>, demands},
    {"floormod", two, binary<Operation::FloorMod>, demands},
    {"truncdiv", two, binary<Operation::TruncDiv>, demands},
    {"truncmod", two, binary<Operation::TruncMod>, demands},
    {"min", "a, b, *, dtype=", binary<Operation::Min>, demands},
    {"max", "a, b, *, dtype=", binary<Operation::Max>, demands},
    {"Min", two, binary<Operation::Min>, demands},
    {"Max", two, binary<Operation::Max>, demands},
    {"shift_left", bitPair, binary<Operation::ShiftLeft>, demands},
    {"shift_right", bitPair, binary<Operation::ShiftRight>, demands},
    {"bitwise_and", bitPair, binary<Operation::And>, demands},
    {"bitwise_or", bitPair, binary<Operation::Or>, demands},
    {"bitwise_xor", bitPair, binary<Operation::Xor>, demands},
    {"bitwise_not", one, [](Call &call) { return call.python.unary(syntax::Op::Invert, call["x"]); }, demands},
    {"And", "*conditions", foldConditions<Operation::And>, demands},
    {"Or", "*conditions", foldConditions<Operation::Or>, demands},
    {"Not", "a, span=",
     [](Call &call) { return applyChecked(call.python, Operation::Equal, call["a"], Value::boolean(false)); }, demands},
    {"if_then_else", "cond, t, f, span=, *, dtype=",
     [](Call &call) { return selectChecked(call.python, call["cond"], call["t"], call["f"]); }, demands},
    {"Select", "condition, true_value, false_value, span=",
     [](Call &call) { return selectChecked(call.python, call["condition"], call["true_value"], call["false_value"]); },
     demands},
    {"likely", "cond, span=, *, dtype=", [](Call &call) { return call["cond"]; }, demands},
    {"__ldg", "element", [](Call &call) { return call["element"]; }, demands | python::Builtin::Partial},
    {"clamp", "dst, min_val, max_val", clamp, demands},
    {"abs", one,
     [](Call &call) { return hostIfAllHost(call, absoluteOf(Exprs(call.python), exprArgument(call, "x"))); }, demands},
    {"fabs", one, [](Call &call) -> Value { return absoluteOf(Exprs(call.python), exprArgument(call, "x")); }, demands},
    {"round", "x, rounding_mode=, span=, *, dtype=", rounding, demands},
    {"nearbyint", one, rounding, demands},
    {"floor", one, rounding, demands},
    {"ceil", one, rounding, demands},
    {"trunc", one, rounding, demands},
    {"pow", bitPair, power, demands},
    {"atan2", "x1, x2, *, dtype=", twoFloats, demands},
    {"copysign", "x1, x2, *, dtype=", twoFloats, demands},
    {"fmod", bitPair,
     [](Call &call) -> Value { return Exprs(call.python).function("arith.remf", floatOperands(call, {"x", "y"})); },
     demands},
    {"fma", "x, y, z",
     [](Call &call) -> Value { return Exprs(call.python).function("math.fma", floatOperands(call, {"x", "y", "z"})); },
     demands},
    {"sigmoid", one, sigmoid, demands},
    {"isnan", one, classify, demands},
    {"isinf", one, classify, demands},
    {"isfinite", one, classify, demands},
    {"popcount", one, countBits, demands},
    {"clz", one, countBits, demands},
    {"cast", "value, dtype, round=, sat=, rbits=, span=", cast, demands},
    {"Cast", "dtype, value, annotations=, span=", cast, demands},
    {"IntImm", "dtype, value, span=", cast, demands},
    {"FloatImm", "dtype, value, span=", cast, demands},
    {"reinterpret", "value, dtype, span=", reinterpret, demands},
    {"infinity", "dtype, span=", infinity, demands},
    {"max_value", "dtype, span=", limit<true>, demands},
    {"min_value", "dtype, span=", limit<false>, demands},
    {"index_to_coordinates", "index, shape", coordinates, demands},
    // clang-format off
    {"exp", one, mathFunction, demands}, {"exp2", one, mathFunction, demands}, {"exp10", one, mathFunction, demands},
    {"log", one, mathFunction, demands}, {"log2", one, mathFunction, demands}, {"log10", one, mathFunction, demands},
    {"log1p", one, mathFunction, demands}, {"sqrt", one, mathFunction, demands}, {"rsqrt", one, mathFunction, demands},
    {"sin", one, mathFunction, demands}, {"cos", one, mathFunction, demands}, {"tan", one, mathFunction, demands},
    {"asin", one, mathFunction, demands}, {"acos", one, mathFunction, demands}, {"atan", one, mathFunction, demands},
    {"sinh", one, mathFunction, demands}, {"cosh", one, mathFunction, demands}, {"tanh", one, mathFunction, demands},
    {"asinh", one, mathFunction, demands}, {"acosh", one, mathFunction, demands}, {"atanh", one, mathFunction, demands},
    {"erf", one, mathFunction, demands}, {"__exp", one, mathFunction, demands}, {"__exp10", one, mathFunction, demands},
    {"__log", one, mathFunction, demands}, {"__log2", one, mathFunction, demands}, {"__log10", one, mathFunction, demands},
    {"__sin", one, mathFunction, demands}, {"__cos", one, mathFunction, demands}, {"__tan", one, mathFunction, demands},
    // clang-format on
};

} // namespace

ArrayRef<python::Builtin> mathFunctions() { return functions; }

} // namespace tw::language
