// Operators by name, functions of integers, casts and constants.
#include "language/Api.h"
#include "language/api/Vectors.h"
#include "python/Interpreter.h"

#include "llvm/ADT/StringExtras.h"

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

/// As C divides.
Value divide(Call &call) {
  bool isReal = isFloat(exprArgument(call, "a")->dtype) || isFloat(exprArgument(call, "b")->dtype);
  return isReal ? binary<Operation::Div>(call) : binary<Operation::TruncDiv>(call);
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

Expr *absoluteOf(const Exprs &exprs, Expr *operand) {
  if (operand->isIntegerConstant())
    return exprs.integer(operand->bounds.low < 0 ? -operand->bounds.low : operand->bounds.low, operand->dtype);
  return isUnsigned(operand->dtype) ? operand
                                    : exprs.function(isFloat(operand->dtype) ? "math.absf" : "math.absi", operand);
}

Value absolute(Call &call) {
  Expr *result = absoluteOf(Exprs(call.python), exprArgument(call, "x"));
  return shortName(call) == "abs" ? hostIfAllHost(call, result) : result;
}

/// Its own bits in at least 32, the rest zero.
Expr *bitsArgument(Call &call, StringRef parameter) {
  Exprs exprs(call.python);
  Expr *operand = exprArgument(call, parameter);
  if (isFloat(operand->dtype)) {
    call.fail(Code::TypeMismatch, parameter, "`" + call.name + "` takes an integer, not " + nameOf(operand->dtype));
    return exprs.integer(1);
  }
  int bits = bitsOf(operand->dtype);
  return bits >= 32 ? operand : exprs.apply(Operation::And, exprs.cast(operand, DType::Int32), (1 << bits) - 1);
}

Value countSetBits(Call &call) {
  Exprs exprs(call.python);
  return exprs.cast(exprs.function("math.ctpop", bitsArgument(call, "x")), exprArgument(call, "x")->dtype);
}

Value countLeadingZeros(Call &call) {
  Exprs exprs(call.python);
  Expr *zeros = exprs.cast(exprs.function("math.ctlz", bitsArgument(call, "x")), DType::Int32);
  return exprs.apply(Operation::Sub, zeros, std::max(32 - bitsOf(exprArgument(call, "x")->dtype), 0));
}

/// Counting from 1; 0 if no bit is set.
Value firstSetBit(Call &call) {
  Exprs exprs(call.python);
  Expr *bits = bitsArgument(call, "value");
  Expr *zeros = exprs.cast(exprs.function("math.cttz", bits), DType::Int32);
  return exprs.select(exprs.toBool(bits), exprs.apply(Operation::Add, zeros, 1), exprs.integer(0));
}

Value nthSetBit(Call &call) {
  Exprs exprs(call.python);
  return exprs.function("__fns", {exprs.cast(bitsArgument(call, "mask"), DType::UInt32),
                                  exprs.cast(indexArgument(call, "base"), DType::UInt32),
                                  exprs.cast(indexArgument(call, "offset"), DType::Int32)});
}

Value clamp(Call &call) {
  Value raised = applyChecked(call.python, Operation::Max, call["dst"], call["min_val"]);
  return applyChecked(call.python, Operation::Min, raised, call["max_val"]);
}

/// `cvt.rn.tf32.f32`, which differs from a plain cast at ties.
Expr *roundToEvenTFloat32(const Exprs &exprs, Expr *value, bool saturates) {
  Expr *bits = reinterpretLanes(exprs, value, DType::UInt32)[0];
  Expr *isOdd = exprs.apply(Operation::And, exprs.apply(Operation::ShiftRight, bits, 13), 1);
  Expr *raised = exprs.apply(Operation::Add, exprs.apply(Operation::Add, bits, 0xfff), isOdd);
  Expr *rounded = reinterpretLanes(exprs, exprs.apply(Operation::And, raised, exprs.integer(~0x1fff, DType::UInt32)),
                                   DType::Float32)[0];
  if (double largest = largestFinite(DType::TFloat32); saturates)
    rounded = exprs.apply(Operation::Max, exprs.apply(Operation::Min, rounded, exprs.real(largest, DType::Float32)),
                          exprs.real(-largest, DType::Float32));
  Expr *result = exprs.select(exprs.apply(Operation::Equal, value, value), rounded, exprs.real(NAN, DType::Float32));
  return reinterpretLanes(exprs, result, DType::TFloat32)[0];
}

Value castLane(Call &call) {
  DType dtype = lanesArgument(call, "dtype").dtype;
  Exprs exprs(call.python);
  if (double parsed = 0; isFloat(dtype) && call["value"].string() && llvm::to_float(*call["value"].string(), parsed))
    return exprs.real(parsed, dtype);
  Expr *operand = exprArgument(call, "value");
  StringRef mode = call.has("round") ? call.string("round") : "";
  if (mode == "rn" && dtype == DType::TFloat32)
    return roundToEvenTFloat32(exprs, exprs.cast(operand, DType::Float32), call.flag("sat", true));
  if (!llvm::is_contained({"", "rn", "rz", "rp", "rm", "rs"}, mode))
    return call.fail(Code::BadValue, "round", R"(`round` is "rn", "rz", "rp", "rm" or "rs")");
  if (!mode.empty() && (mode != "rn" || !isFloat(dtype)))
    return call.fail(Code::Unsupported, "round", "a cast to " + nameOf(dtype) + " that rounds so is not supported");
  // A cast is not a literal, even where it changes nothing.
  if (operand->isLiteral && operand->dtype == dtype)
    return isFloat(dtype) ? exprs.real(operand->real, dtype) : exprs.integer(operand->bounds.low, dtype);
  return exprs.cast(operand, dtype);
}

Value cast(Call &call) {
  int count = lanesArgument(call, "dtype").count;
  Value result = callOnLanes(call, castLane);
  if (count == 1 || result.isUnknown() || call.failure)
    return result;
  ExprList lanes = lanesOf(call, result);
  if (lanes.size() > 1 && std::ssize(lanes) != count)
    return call.fail(Code::TypeMismatch, "dtype",
                     "a cast keeps the number of lanes, here " + llvm::Twine(lanes.size()));
  return makeVector(call.python, lanes.size() == 1 ? ExprList(count, lanes[0]) : lanes);
}

Value reinterpret(Call &call) {
  Exprs exprs(call.python);
  bool isSwapped = dtypeNameOf(call["value"]).has_value();
  StringRef target = isSwapped ? "value" : "dtype";
  ExprList lanes = lanesOf(call, call[isSwapped ? "dtype" : "value"]);
  DType from = lanes[0]->dtype;
  if (dtypeNameOf(call[target]) == "handle" && lanes.size() == 1 && bitsOf(from) == 64)
    return reinterpretLanes(exprs, lanes, DType::Int64)[0];
  auto [dtype, count] = lanesArgument(call, target);
  if (call.failure)
    return {};
  if (std::ssize(lanes) * bitsOf(from) == count * bitsOf(dtype))
    return makeVector(call.python, reinterpretLanes(exprs, lanes, dtype));
  // Alone, a float4 takes up a byte.
  if (lanes.size() == 1 && count == 1 && from == DType::Float4E2M1 && bitsOf(dtype) == 8)
    return reinterpretLanes(exprs, {lanes[0], exprs.real(0, from)}, dtype)[0];
  if (lanes.size() == 1 && count == 1 && dtype == DType::Float4E2M1 && bitsOf(from) == 8)
    return reinterpretLanes(exprs, lanes, dtype)[0];
  return call.fail(Code::TypeMismatch, {},
                   "cannot reinterpret " + vectorName(from, lanes.size()) + " as " + vectorName(dtype, count) +
                       ": their widths differ");
}

Value infinity(Call &call) {
  DType dtype = dtypeArgument(call, "dtype");
  if (!isFloat(dtype) || dtype <= DType::Float8E4M3)
    return call.fail(Code::TypeMismatch, "dtype", nameOf(dtype) + " has no infinity");
  return Exprs(call.python).real(std::numeric_limits<double>::infinity(), dtype);
}

template <bool IsMax>
Value limit(Call &call) {
  DType dtype = dtypeArgument(call, "dtype");
  if (!isFloat(dtype))
    return Exprs(call.python).integer(IsMax ? boundsOf(dtype).high : boundsOf(dtype).low, dtype);
  double least = dtype == DType::Float8E8M0 ? 0x1p-127 : -largestFinite(dtype);
  return Exprs(call.python).real(IsMax ? largestFinite(dtype) : least, dtype);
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
    {"FloorDiv", two, binary<Operation::FloorDiv>, demands},
    {"indexdiv", two, binary<Operation::FloorDiv>, demands},
    {"floormod", two, binary<Operation::FloorMod>, demands},
    {"FloorMod", two, binary<Operation::FloorMod>, demands},
    {"indexmod", two, binary<Operation::FloorMod>, demands},
    {"truncdiv", two, binary<Operation::TruncDiv>, demands},
    {"truncmod", two, binary<Operation::TruncMod>, demands},
    {"Mod", two, binary<Operation::TruncMod>, demands},
    lanewise<divide>("div", two),
    lanewise<divide>("Div", two),
    {"Add", two, binary<Operation::Add>, demands},
    {"Sub", two, binary<Operation::Sub>, demands},
    {"Mul", two, binary<Operation::Mul>, demands},
    {"LT", two, binary<Operation::Less>, demands},
    {"LE", two, binary<Operation::LessEqual>, demands},
    {"GT", two, binary<Operation::Greater>, demands},
    {"GE", two, binary<Operation::GreaterEqual>, demands},
    {"EQ", two, binary<Operation::Equal>, demands},
    {"NE", two, binary<Operation::NotEqual>, demands},
    {"add2", "x, y", binary<Operation::Add>, demands},
    {"sub2", "x, y", binary<Operation::Sub>, demands},
    {"mul2", "x, y", binary<Operation::Mul>, demands},
    {"min2", "x, y", binary<Operation::Min>, demands},
    {"max2", "x, y", binary<Operation::Max>, demands},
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
    {"all", "*conditions", foldConditions<Operation::And>, demands},
    {"any", "*conditions", foldConditions<Operation::Or>, demands},
    {"convert", "value, span=", [](Call &call) { return toExpr(call.python, call["value"]); }, demands},
    {"Not", "a, span=",
     [](Call &call) { return applyChecked(call.python, Operation::Equal, call["a"], Value::boolean(false)); }, demands},
    {"if_then_else", "cond, t, f, span=, *, dtype=",
     [](Call &call) { return selectChecked(call.python, call["cond"], call["t"], call["f"]); }, demands},
    {"Select", "condition, true_value, false_value, span=",
     [](Call &call) { return selectChecked(call.python, call["condition"], call["true_value"], call["false_value"]); },
     demands},
    {"likely", "cond, span=, *, dtype=", [](Call &call) { return call["cond"]; }, demands},
    {"clamp", "dst, min_val, max_val", clamp, demands},
    lanewise<absolute>("abs", one),
    lanewise<absolute>("fabs", one),
    lanewise<absolute>("abs2", "x"),
    lanewise<countSetBits>("popcount", one),
    lanewise<countLeadingZeros>("clz", one),
    lanewise<firstSetBit>("__ffs", "value"),
    lanewise<nthSetBit>("__fns", "mask, base, offset"),
    {"cast", "value, dtype, round=, sat=, rbits=, span=", cast, demands},
    {"Cast", "dtype, value, annotations=, span=", cast, demands},
    {"IntImm", "dtype, value, span=", cast, demands},
    {"FloatImm", "dtype, value, span=", cast, demands},
    {"reinterpret", "value, dtype, span=", reinterpret, demands},
    {"infinity", "dtype, span=", infinity, demands},
    {"max_value", "dtype, span=", limit<true>, demands},
    {"min_value", "dtype, span=", limit<false>, demands},
    {"index_to_coordinates", "index, shape", coordinates, demands},
};

} // namespace

ArrayRef<python::Builtin> mathFunctions() { return functions; }

} // namespace tw::language
