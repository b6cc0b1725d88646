// Functions of floats. Each is the CUDA function that TileLang calls for the dtype, or has the same results.
#include "language/Api.h"
#include "language/api/Vectors.h"
#include "python/Interpreter.h"

namespace tw::language {
namespace {

StringRef shortName(const Call &call) { return call.name.rsplit('.').second; }

Expr *floatArgument(Call &call, StringRef parameter) {
  Expr *operand = exprArgument(call, parameter);
  return isFloat(operand->dtype) ? operand : Exprs(call.python).cast(operand, DType::Float32);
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

/// The first of `x`, `y` and `z` that the function has, all in the dtype of `x`.
ExprList operandsLikeFirst(Call &call) {
  ExprList operands{exprArgument(call, "x")};
  if (!isFloat(operands[0]->dtype))
    call.fail(Code::TypeMismatch, "x", "`" + call.name + "` takes floats, not " + nameOf(operands[0]->dtype));
  for (StringRef parameter : {"y", "z"})
    if (call.find(parameter))
      operands.push_back(Exprs(call.python).cast(exprArgument(call, parameter), operands[0]->dtype));
  return operands;
}

/// Calls the CUDA function for float32 or that for float64. Narrower floats go through float32.
Expr *deviceFunction(const Exprs &exprs, const llvm::Twine &single, const llvm::Twine &twice, ExprList operands) {
  DType dtype = operands[0]->dtype;
  for (Expr *&operand : operands)
    if (isFloat(operand->dtype) && dtype != DType::Float64)
      operand = exprs.cast(operand, DType::Float32);
  return exprs.cast(exprs.function((dtype == DType::Float64 ? twice : single).str(), operands), dtype);
}

bool isRoundedCorrectlyByCuda(StringRef name, DType dtype) {
  if (dtype == DType::Float16)
    return llvm::is_contained({"exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos"}, name);
  return dtype == DType::BFloat16 && (name == "exp" || name == "exp10");
}

/// The op of the `math` dialect that has the function's name; `T.__exp` and its kin are the approximate ones.
Value mathFunction(Call &call) {
  Exprs exprs(call.python);
  StringRef name = shortName(call);
  bool isFast = name.consume_front("__");
  Expr *operand = floatArgument(call, "x");
  if (isRoundedCorrectlyByCuda(name, operand->dtype))
    return exprs.function("tw::" + name.str() + "Half", operand);
  // CUDA takes the logarithms of bfloat16 from the fast instruction.
  bool isApproximate = operand->dtype == DType::BFloat16 ? llvm::is_contained({"log", "log2", "log10"}, name)
                                                         : isFast && operand->dtype == DType::Float32;
  if (name == "exp10")
    return deviceFunction(exprs, isApproximate ? "__exp10f" : "exp10f", "exp10", {operand});
  Expr *result = exprs.function("math." + name.str(), operand);
  result->isApproximate = isApproximate;
  bool keepsDType = name == "sqrt" || name == "rsqrt";
  return keepsDType ? exprs.cast(result, exprArgument(call, "x")->dtype) : result;
}

Value rounding(Call &call) {
  StringRef name = shortName(call);
  StringRef mode = call.has("rounding_mode") ? call.string("rounding_mode") : "ties-to-even";
  if (mode != "ties-to-even" && mode != "ties-away-from-zero")
    return call.fail(Code::BadValue, "rounding_mode", R"(`rounding_mode` is "ties-to-even" or "ties-away-from-zero")");
  if (name == "round" || name == "nearbyint")
    name = mode == "ties-to-even" ? "roundeven" : "round";
  Expr *operand = exprArgument(call, "x");
  return isFloat(operand->dtype) ? Exprs(call.python).function("math." + name.str(), operand) : operand;
}

Value twoFloats(Call &call) {
  Exprs exprs(call.python);
  ExprList operands = floatOperands(call, {"x1", "x2"});
  if (shortName(call) == "hypot")
    return deviceFunction(exprs, "hypotf", "hypot", operands);
  Expr *size = exprArgument(call, "x1");
  if (shortName(call) != "copysign" || !isFloat(size->dtype) || bitsOf(size->dtype) != 16)
    return exprs.function("math." + shortName(call).str(), operands);
  // A conversion would lose the sign and the payload of a NaN.
  Expr *sign = exprArgument(call, "x2");
  if (sign->isLiteral || !isFloat(sign->dtype) || bitsOf(sign->dtype) < 16)
    sign = exprs.cast(sign, DType::Float32);
  Expr *kept = exprs.apply(Operation::And, reinterpretLanes(exprs, size, DType::UInt16)[0],
                           exprs.integer(0x7fff, DType::UInt16));
  Expr *taken = exprs.apply(Operation::And, reinterpretLanes(exprs, sign, DType::UInt16).back(),
                            exprs.integer(0x8000, DType::UInt16));
  return reinterpretLanes(exprs, exprs.apply(Operation::Or, kept, taken), size->dtype)[0];
}

Value scaleByPowerOfTwo(Call &call) {
  Exprs exprs(call.python);
  return deviceFunction(exprs, "ldexpf", "ldexp",
                        {floatArgument(call, "x1"), exprs.cast(exprArgument(call, "x2"), DType::Int32)});
}

Value nextAfter(Call &call) {
  Exprs exprs(call.python);
  Expr *from = floatArgument(call, "x1");
  Expr *toward = floatArgument(call, "x2");
  DType dtype = from->dtype;
  if (bitsOf(dtype) < 16 || dtype == DType::TFloat32)
    return call.fail(Code::Unsupported, "x1", "`T.nextafter` of " + nameOf(dtype) + " is not supported");
  DType integers = *parseDType("int" + std::to_string(bitsOf(dtype)));
  auto asFloat = [&](Expr *bits) { return reinterpretLanes(exprs, exprs.cast(bits, integers), dtype)[0]; };
  DType wide = dtype == toward->dtype ? dtype : DType::Float64;
  auto compare = [&](Operation how) { return exprs.apply(how, exprs.cast(from, wide), exprs.cast(toward, wide)); };
  Expr *zero = exprs.real(0, dtype);
  // A float's magnitude grows with its bits.
  Expr *grows = exprs.apply(Operation::Equal, compare(Operation::Less), exprs.apply(Operation::Greater, from, zero));
  Expr *stepped = asFloat(exprs.apply(Operation::Add, reinterpretLanes(exprs, from, integers)[0],
                                      exprs.select(grows, exprs.integer(1), exprs.integer(-1))));
  Expr *target = exprs.cast(toward, dtype);
  Expr *least = exprs.function("math.copysign", {asFloat(exprs.integer(1)), target});
  Expr *differs = exprs.apply(Operation::Or, compare(Operation::Less), compare(Operation::Greater));
  return exprs.select(differs, exprs.select(exprs.apply(Operation::Equal, from, zero), least, stepped),
                      exprs.select(exprs.apply(Operation::Equal, from, from), target, from));
}

Value power(Call &call) {
  Exprs exprs(call.python);
  int64_t exponent = call["y"].index().value_or(-1);
  if (exponent < 0 || exponent > 256)
    return exprs.function("math.powf", floatOperands(call, {"x", "y"}));
  Expr *base = exprArgument(call, "x");
  Expr *result = exponent == 0 ? exprs.cast(exprs.integer(1), base->dtype) : base;
  while (--exponent > 0)
    result = exprs.apply(Operation::Mul, result, base);
  return result;
}

Value sigmoid(Call &call) {
  Exprs exprs(call.python);
  Expr *operand = floatArgument(call, "x");
  Expr *one = exprs.real(1, operand->dtype);
  Value power = call.python.call(*findBuiltin(call.python, floatFunctions(), "exp", {}, "T."),
                                 {{exprs.function("arith.negf", operand)}});
  return applyChecked(call.python, Operation::Div, one, applyChecked(call.python, Operation::Add, one, power));
}

Value classify(Call &call) {
  Exprs exprs(call.python);
  Expr *operand = floatArgument(call, "x");
  if (shortName(call) == "isnan")
    return exprs.apply(Operation::NotEqual, operand, operand);
  Expr *infinity = exprs.real(std::numeric_limits<double>::infinity(), DType::Float32);
  return exprs.apply(shortName(call) == "isinf" ? Operation::Equal : Operation::Less,
                     exprs.function("math.absf", operand), infinity);
}

Expr *fused(const Exprs &exprs, ArrayRef<Expr *> operands) {
  return exprs.function(bitsOf(operands[0]->dtype) == 16 ? "tw::fmaHalf" : "math.fma", operands);
}

/// `T.ieee_add` and its kin, and `T.fmul`: one operation, rounded as asked, that is never fused with another.
Value roundedOperation(Call &call) {
  Exprs exprs(call.python);
  StringRef name = shortName(call);
  name.consume_front("ieee_");
  name.consume_front("f");
  StringRef mode = call.has("rounding_mode") ? call.string("rounding_mode") : "rn";
  ExprList operands = operandsLikeFirst(call);
  DType dtype = operands[0]->dtype;
  if (!llvm::is_contained({"rn", "rz", "ru", "rd"}, mode))
    return call.fail(Code::BadValue, "rounding_mode", R"(`rounding_mode` is "rn", "rz", "ru" or "rd")");
  if (dtype < DType::Float32 && mode != "rn")
    return call.fail(Code::BadValue, "rounding_mode", nameOf(dtype) + R"( is rounded only to nearest, "rn")");
  if (name == "rsqrt" && dtype == DType::Float64)
    return call.fail(Code::TypeMismatch, "x", "`" + call.name + "` does not take float64");
  if (name == "maf" && dtype < DType::Float32)
    return fused(exprs, operands);
  return deviceFunction(exprs, "__f" + name + "_" + mode, (name == "maf" ? "__fma" : "__d" + name.str()) + "_" + mode,
                        operands);
}

Value fastPowerOfTwo(Call &call) {
  Exprs exprs(call.python);
  return exprs.function("tw::fastExp2", exprs.cast(floatArgument(call, "x"), DType::Float32));
}

Value flushedMaximum(Call &call) {
  Exprs exprs(call.python);
  return exprs.function("tw::maxFlushed", {exprs.cast(exprArgument(call, "a"), DType::Float32),
                                           exprs.cast(exprArgument(call, "b"), DType::Float32)});
}

Value fastReciprocal(Call &call) {
  Exprs exprs(call.python);
  Expr *operand = floatArgument(call, "x");
  return exprs.cast(exprs.function("tw::fastReciprocal", exprs.cast(operand, DType::Float32)), operand->dtype);
}

/// The smaller magnitude, with the product of the signs. A NaN on either side stays.
Value clampSymmetric(Call &call) {
  Exprs exprs(call.python);
  Expr *value = floatArgument(call, "x");
  Expr *limit = exprs.cast(exprArgument(call, "limit"), value->dtype);
  auto magnitude = [&](Expr *operand) { return exprs.function("math.absf", operand); };
  auto isNan = [&](Expr *operand) { return exprs.apply(Operation::NotEqual, operand, operand); };
  Expr *product =
      exprs.apply(Operation::Mul, value, exprs.function("math.copysign", {exprs.real(1, value->dtype), limit}));
  Expr *least =
      exprs.function("math.copysign", {exprs.apply(Operation::Min, magnitude(value), magnitude(limit)), product});
  return exprs.select(isNan(value), value, exprs.select(isNan(limit), limit, least));
}

Value remainder(Call &call) { return Exprs(call.python).function("arith.remf", floatOperands(call, {"x", "y"})); }
Value multiplyAdd(Call &call) { return fused(Exprs(call.python), floatOperands(call, {"x", "y", "z"})); }

constexpr StringRef one = "x, span=, *, dtype=";
constexpr StringRef two = "x, y, span=, *, dtype=";
constexpr StringRef numbered = "x1, x2, *, dtype=";
constexpr auto math = [](StringRef name) { return lanewise<mathFunction>(name, one); };
constexpr auto rounded = lanewise<roundedOperation>;

const python::Builtin functions[] = {
    lanewise<rounding>("round", "x, rounding_mode=, span=, *, dtype="),
    lanewise<rounding>("nearbyint", one),
    lanewise<rounding>("floor", one),
    lanewise<rounding>("ceil", one),
    lanewise<rounding>("trunc", one),
    lanewise<power>("pow", two),
    lanewise<power>("power", two),
    lanewise<twoFloats>("atan2", numbered),
    lanewise<twoFloats>("copysign", numbered),
    lanewise<twoFloats>("hypot", numbered),
    lanewise<scaleByPowerOfTwo>("ldexp", numbered),
    lanewise<nextAfter>("nextafter", numbered),
    lanewise<remainder>("fmod", two),
    lanewise<multiplyAdd>("fma", "x, y, z"),
    lanewise<multiplyAdd>("fma2", "x, y, z"),
    lanewise<sigmoid>("sigmoid", one),
    lanewise<classify>("isnan", one),
    lanewise<classify>("isinf", one),
    lanewise<classify>("isfinite", one),
    lanewise<fastReciprocal>("fast_rcp", "x"),
    lanewise<fastPowerOfTwo>("exp2_approx", "x"),
    lanewise<fastPowerOfTwo>("tcgen05_exp2f_approx", "x"),
    lanewise<flushedMaximum>("fmax2_ftz", "a, b"),
    lanewise<clampSymmetric>("clamp_symmetric", "x, limit"),
    rounded("fmul", "x, y"),
    rounded("ieee_add", "x, y, rounding_mode="),
    rounded("ieee_sub", "x, y, rounding_mode="),
    rounded("ieee_mul", "x, y, rounding_mode="),
    rounded("ieee_fdiv", "x, y, rounding_mode="),
    rounded("ieee_fmaf", "x, y, z, rounding_mode="),
    rounded("ieee_frcp", "x, rounding_mode="),
    rounded("ieee_fsqrt", "x, rounding_mode="),
    rounded("ieee_frsqrt", "x"),
    // clang-format off
    math("exp"), math("exp2"), math("exp10"), math("log"), math("log2"), math("log10"), math("log1p"), math("sqrt"),
    math("rsqrt"), math("sin"), math("cos"), math("tan"), math("asin"), math("acos"), math("atan"), math("sinh"),
    math("cosh"), math("tanh"), math("asinh"), math("acosh"), math("atanh"), math("erf"), math("__exp"),
    math("__exp10"), math("__log"), math("__log2"), math("__log10"), math("__sin"), math("__cos"), math("__tan"),
    // clang-format on
};

} // namespace

ArrayRef<python::Builtin> floatFunctions() { return functions; }

} // namespace tw::language
