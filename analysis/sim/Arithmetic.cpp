#include "analysis/sim/Arithmetic.h"

#include "llvm/ADT/StringMap.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

namespace tw::sim {
namespace {

/// An integer operand, seen both ways.
struct Int {
  int64_t s;
  uint64_t u;
  int width;

  Int(Bits bits, int width) : s(llvm::SignExtend64(bits, width)), u(zeroExtend(bits, width)), width(width) {}
};

template <auto Operation>
void integers(const LaneRun &run) {
  auto apply = [&](int width, int resultWidth) __attribute__((always_inline)) {
    Bits *result = run.result;
    auto [left, right, unused] = run.operands;
    for (int lane = 0, count = run.count; lane < count; ++lane)
      result[lane] = wrapInteger(Operation(Int(left[lane], width), Int(right[lane], width)), resultWidth);
  };
  // Index arithmetic is most of the work, and constant widths make it several times faster.
  if (run.firstType == DType::Int32 && run.resultType == DType::Int32)
    apply(32, 32);
  else
    apply(widthOf(run.firstType), widthOf(run.resultType));
}

/// A double has over twice the digits of a float32, so rounding a sum, product, quotient or root twice is harmless.
template <auto Operation>
void floats(const LaneRun &run) {
  auto apply = [&](auto decode, auto encode) {
    for (int lane = 0; lane < run.count; ++lane) {
      auto operand = [&](int index) { return decode(run.operands[index][lane]); };
      if constexpr (std::is_invocable_v<decltype(Operation), double>)
        run.result[lane] = encode(Operation(operand(0)));
      else if constexpr (std::is_invocable_v<decltype(Operation), double, double>)
        run.result[lane] = encode(Operation(operand(0), operand(1)));
      else
        run.result[lane] = encode(Operation(operand(0), operand(1), operand(2)));
    }
  };
  if (run.firstType == DType::Float32 && run.resultType == DType::Float32)
    apply([](Bits bits) -> double { return std::bit_cast<float>(static_cast<uint32_t>(bits)); },
          [](double value) -> Bits { return std::bit_cast<uint32_t>(static_cast<float>(value)); });
  else
    apply([&](Bits bits) { return toDouble(bits, run.firstType); },
          [&](double value) {
            return run.resultType == DType::Bool ? static_cast<Bits>(value) : roundFloat(value, run.resultType);
          });
}

/// For operations that need their types.
template <auto Operation>
void typed(const LaneRun &run) {
  for (int lane = 0; lane < run.count; ++lane)
    run.result[lane] = Operation(run.operands[0][lane], run.operands[1][lane], run.firstType, run.resultType);
}

void fusedMultiplyAdd(const LaneRun &run) {
  if (run.resultType != DType::Float32)
    return floats<[](double a, double b, double c) { return std::fma(a, b, c); }>(run);
  floats<[](double a, double b, double c) -> double {
    return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
  }>(run);
}

uint64_t quotient(Int a, Int b) {
  if (b.s == 0)
    return ~uint64_t{0};
  return b.s == -1 ? -static_cast<uint64_t>(a.s) : a.s / b.s;
}

int64_t remainder(Int a, Int b) {
  if (b.s == 0)
    return -1;
  return b.s == -1 ? 0 : a.s % b.s;
}

/// 1 or -1 where the exact quotient lies above or below the truncated one, else 0.
int roundingLoss(Int a, Int b) {
  if (b.s == 0 || remainder(a, b) == 0)
    return 0;
  return (a.s < 0) == (b.s < 0) ? 1 : -1;
}

uint64_t integerPower(Int base, Int exponent) {
  if (exponent.s < 0 && base.s != 1 && base.s != -1)
    return 0;
  uint64_t power = 1;
  for (uint64_t square = base.s, rest = exponent.u; rest != 0; square *= square, rest >>= 1)
    power *= (rest & 1) != 0 ? square : 1;
  return power;
}

double smallestNormal(DType dtype) {
  static const std::array<double, 7> byType = {0x1p-6, 0x1p-14, 0x1p-14, 0x1p-126, 0x1p-126, 0x1p-126, 0x1p-1022};
  return byType[static_cast<int>(dtype) - static_cast<int>(DType::Float8E4M3)];
}

using Table = llvm::StringMap<LaneFunction>;

#define INTEGER(name, expression) table[name] = integers<[](Int a, Int b) -> uint64_t { return expression; }>
#define UNARY(name, expression) table[name] = floats<[](double a) -> double { return expression; }>
#define BINARY(name, expression) table[name] = floats<[](double a, double b) -> double { return expression; }>
#define TYPED(name, expression)                                                                                        \
  table[name] = typed<[](Bits a, Bits b, DType from, DType to) -> Bits { return expression; }>

void addIntegerOperations(Table &table) {
  INTEGER("arith.addi", a.u + b.u);
  INTEGER("arith.subi", a.u - b.u);
  INTEGER("arith.muli", (a.u * b.u));
  INTEGER("arith.divui", b.u == 0 ? ~uint64_t{0} : a.u / b.u);
  INTEGER("arith.remui", b.u == 0 ? ~uint64_t{0} : a.u % b.u);
  INTEGER("arith.ceildivui", b.u == 0 ? ~uint64_t{0} : llvm::divideCeil(a.u, b.u));
  INTEGER("arith.divsi", quotient(a, b));
  INTEGER("arith.remsi", remainder(a, b));
  INTEGER("arith.ceildivsi", quotient(a, b) + std::max(roundingLoss(a, b), 0));
  INTEGER("arith.floordivsi", quotient(a, b) + std::min(roundingLoss(a, b), 0));
  INTEGER("tile.floormod", remainder(a, b) + (roundingLoss(a, b) < 0 ? b.s : 0));
  INTEGER("arith.andi", (a.u & b.u));
  INTEGER("arith.ori", a.u | b.u);
  INTEGER("arith.xori", a.u ^ b.u);
  // PTX clamps a shift to the width.
  INTEGER("arith.shli", b.u < 64 ? a.u << b.u : 0);
  INTEGER("arith.shrui", b.u < 64 ? a.u >> b.u : 0);
  INTEGER("arith.shrsi", a.s >> std::min<uint64_t>(b.u, 63));
  INTEGER("arith.maxsi", std::max(a.s, b.s));
  INTEGER("arith.minsi", std::min(a.s, b.s));
  INTEGER("arith.maxui", std::max(a.u, b.u));
  INTEGER("arith.minui", std::min(a.u, b.u));
  table["arith.addui_extended"] = table.lookup("arith.addi");
  table["arith.mulsi_extended"] = table.lookup("arith.muli");
  table["arith.mului_extended"] = table.lookup("arith.muli");
  INTEGER("arith.addui_extended 1", zeroExtend(a.u + b.u, a.width) < a.u);
  INTEGER("arith.mulsi_extended 1", static_cast<__int128_t>(a.s) * b.s >> a.width);
  INTEGER("arith.mului_extended 1", static_cast<__uint128_t>(a.u) * b.u >> a.width);
  INTEGER("math.absi", a.s < 0 ? -a.u : a.u);
  INTEGER("math.ctlz", std::countl_zero(a.u) - (64 - a.width));
  INTEGER("math.cttz", std::min(std::countr_zero(a.u), a.width));
  INTEGER("math.ctpop", std::popcount(a.u));
  INTEGER("math.ipowi", integerPower(a, b));
}

void addComparisons(Table &table) {
  INTEGER("arith.cmpi eq", a.u == b.u);
  INTEGER("arith.cmpi ne", a.u != b.u);
  INTEGER("arith.cmpi slt", a.s < b.s);
  INTEGER("arith.cmpi sle", a.s <= b.s);
  INTEGER("arith.cmpi sgt", a.s > b.s);
  INTEGER("arith.cmpi sge", a.s >= b.s);
  INTEGER("arith.cmpi ult", a.u < b.u);
  INTEGER("arith.cmpi ule", a.u <= b.u);
  INTEGER("arith.cmpi ugt", a.u > b.u);
  INTEGER("arith.cmpi uge", a.u >= b.u);
  BINARY("arith.cmpf false", 0);
  BINARY("arith.cmpf oeq", a == b);
  BINARY("arith.cmpf ogt", a > b);
  BINARY("arith.cmpf oge", a >= b);
  BINARY("arith.cmpf olt", a < b);
  BINARY("arith.cmpf ole", a <= b);
  BINARY("arith.cmpf one", std::islessgreater(a, b));
  BINARY("arith.cmpf ord", !std::isunordered(a, b));
  BINARY("arith.cmpf ueq", !std::islessgreater(a, b));
  BINARY("arith.cmpf ugt", !(a <= b));
  BINARY("arith.cmpf uge", !(a < b));
  BINARY("arith.cmpf ult", !(a >= b));
  BINARY("arith.cmpf ule", !(a > b));
  BINARY("arith.cmpf une", a != b);
  BINARY("arith.cmpf uno", std::isunordered(a, b));
  BINARY("arith.cmpf true", 1);
  UNARY("math.isnan", std::isnan(a));
  UNARY("math.isinf", std::isinf(a));
  UNARY("math.isfinite", std::isfinite(a));
  TYPED("math.isnormal", std::isfinite(toDouble(a, from)) && std::abs(toDouble(a, from)) >= smallestNormal(from));
}

void addConversions(Table &table) {
  INTEGER("arith.extsi", a.s);
  INTEGER("arith.extui", a.u);
  INTEGER("arith.trunci", a.u);
  UNARY("arith.extf", a);
  UNARY("arith.truncf", a);
  TYPED("arith.bitcast", normalize(a, to));
  TYPED("arith.fptosi", floatToInteger(a, from, widthOf(to), true));
  TYPED("arith.fptoui", floatToInteger(a, from, widthOf(to), false));
  TYPED("arith.sitofp", integerToFloat(Int(a, widthOf(from)).s, true, to));
  TYPED("arith.uitofp", integerToFloat(Int(a, widthOf(from)).u, false, to));
}

void addFloatOperations(Table &table) {
  BINARY("arith.addf", a + b);
  BINARY("arith.subf", a - b);
  BINARY("arith.mulf", (a * b));
  BINARY("arith.divf", a / b);
  BINARY("arith.remf", std::fmod(a, b));
  BINARY("arith.maxnumf", std::isnan(a) || a < b || (a == b && std::signbit(a)) ? b : a);
  BINARY("arith.minnumf", std::isnan(a) || b < a || (a == b && std::signbit(b)) ? b : a);
  BINARY("arith.maximumf", std::isnan(b) || a < b ? b : a);
  BINARY("arith.minimumf", std::isnan(b) || b < a ? b : a);
  TYPED("arith.negf", a ^ (Bits{1} << (bitsOf(to) - 1)));
  TYPED("math.absf", zeroExtend(a, bitsOf(to) - 1));
  BINARY("math.atan2", std::atan2(a, b));
  BINARY("math.copysign", std::copysign(a, b));
  BINARY("math.powf", std::pow(a, b));
  TYPED("math.fpowi", roundFloat(std::pow(toDouble(a, from), static_cast<int64_t>(b)), to));
  table["math.fma"] = fusedMultiplyAdd;
  table["math.clampf"] = floats<[](double a, double low, double high) { return std::min(std::max(a, low), high); }>;
  UNARY("math.acos", std::acos(a));
  UNARY("math.acosh", std::acosh(a));
  UNARY("math.asin", std::asin(a));
  UNARY("math.asinh", std::asinh(a));
  UNARY("math.atan", std::atan(a));
  UNARY("math.atanh", std::atanh(a));
  UNARY("math.cbrt", std::cbrt(a));
  UNARY("math.ceil", std::ceil(a));
  UNARY("math.cos", std::cos(a));
  UNARY("math.cosh", std::cosh(a));
  UNARY("math.erf", std::erf(a));
  UNARY("math.erfc", std::erfc(a));
  UNARY("math.exp", std::exp(a));
  UNARY("math.exp2", std::exp2(a));
  UNARY("math.expm1", std::expm1(a));
  UNARY("math.floor", std::floor(a));
  UNARY("math.log", std::log(a));
  UNARY("math.log10", std::log10(a));
  UNARY("math.log1p", std::log1p(a));
  UNARY("math.log2", std::log2(a));
  UNARY("math.round", std::round(a));
  UNARY("math.roundeven", std::nearbyint(a));
  UNARY("math.rsqrt", 1 / std::sqrt(a));
  UNARY("math.sin", std::sin(a));
  UNARY("math.sinh", std::sinh(a));
  UNARY("math.sqrt", std::sqrt(a));
  UNARY("math.tan", std::tan(a));
  UNARY("math.tanh", std::tanh(a));
  UNARY("math.trunc", std::trunc(a));
  table["math.sincos"] = table.lookup("math.sin");
  table["math.sincos 1"] = table.lookup("math.cos");
}

/// Runs `Operation` on floats or doubles with the processor's rounding set to `Mode`.
template <int Mode, auto Operation>
void rounded(const LaneRun &run) {
  auto apply = [&]<typename Real, typename Word>() {
    for (int lane = 0; lane < run.count; ++lane) {
      // Being volatile, they keep the arithmetic between the two changes of mode.
      std::array<volatile Real, 3> operands{};
      for (int index = 0; index < 3; ++index)
        operands[index] = std::bit_cast<Real>(static_cast<Word>(run.operands[index][lane]));
      volatile Real result = Operation(Real{operands[0]}, Real{operands[1]}, Real{operands[2]});
      run.result[lane] = std::bit_cast<Word>(Real{result});
    }
  };
  std::fesetround(Mode);
  if (run.resultType == DType::Float32)
    apply.template operator()<float, uint32_t>();
  else
    apply.template operator()<double, uint64_t>();
  std::fesetround(FE_TONEAREST);
}

template <int Mode>
void addRoundedFunctions(Table &table, const std::string &suffix) {
  auto add = [&](const char *single, const char *twice, LaneFunction function) {
    table[single + suffix] = table[twice + suffix] = function;
  };
  add("__fadd", "__dadd", rounded<Mode, [](auto a, auto b, auto) { return a + b; }>);
  add("__fsub", "__dsub", rounded<Mode, [](auto a, auto b, auto) { return a - b; }>);
  add("__fmul", "__dmul", rounded<Mode, [](auto a, auto b, auto) { return a * b; }>);
  add("__fdiv", "__ddiv", rounded<Mode, [](auto a, auto b, auto) { return a / b; }>);
  add("__frcp", "__drcp", rounded<Mode, [](auto a, auto, auto) { return 1 / a; }>);
  add("__fsqrt", "__dsqrt", rounded<Mode, [](auto a, auto, auto) { return std::sqrt(a); }>);
  add("__fmaf", "__fma", rounded<Mode, [](auto a, auto b, auto c) { return std::fma(a, b, c); }>);
}

template <auto Operation>
void ternary(const LaneRun &run) {
  for (int lane = 0; lane < run.count; ++lane)
    run.result[lane] =
        normalize(Operation(run.operands[0][lane], run.operands[1][lane], run.operands[2][lane]), run.resultType);
}

Bits dotOfBytes(Bits left, Bits right, Bits sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += wrapInteger(left >> shift, 8) * wrapInteger(right >> shift, 8);
  return sum;
}

/// PTX's `fns`: the position of the set bit that is `offset` of them from `base`, which counts as the first.
Bits nthSetBit(Bits mask, Bits base, Bits offset) {
  auto left = static_cast<int64_t>(offset);
  int step = left < 0 ? -1 : 1;
  for (uint64_t position = base; position < 32; position += step) {
    bool isSet = (mask >> position & 1) != 0;
    if (isSet && (left == 0 || left == step))
      return position;
    left -= isSet ? step : 0;
    if (offset == 0)
      break;
  }
  return ~Bits{0};
}

/// Word `position` of a stream of Philox 4x32 with ten rounds (Salmon and others, 2011).
Bits philox(Bits key, Bits stream, Bits position) {
  std::array<uint32_t, 4> words = {llvm::Lo_32(position >> 2), llvm::Hi_32(position >> 2), llvm::Lo_32(stream),
                                   llvm::Hi_32(stream)};
  for (uint32_t round = 0; round < 10; ++round) {
    uint64_t first = uint64_t{0xD2511F53} * words[0];
    uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {llvm::Hi_32(second) ^ words[1] ^ (llvm::Lo_32(key) + round * 0x9E3779B9), llvm::Lo_32(second),
             llvm::Hi_32(first) ^ words[3] ^ (llvm::Hi_32(key) + round * 0xBB67AE85), llvm::Lo_32(first)};
  }
  return words[position % 4];
}

Bits permuteBytes(Bits low, Bits high, Bits selectors) {
  uint64_t bytes = llvm::Make_64(high, low);
  Bits result = 0;
  for (int place = 0; place < 4; ++place)
    result |= (bytes >> 8 * (selectors >> 4 * place & 7) & 0xff) << 8 * place;
  return result;
}

/// A word with the byte at `index % 4`. Its other bytes are arbitrary, so that a result which they reach is wrong.
Bits amongOthers(Bits byte, Bits index, Bits) {
  Bits shift = 8 * (index % 4);
  Bits others = (byte + 256 * index + 1) * 0x9E3779B97F4A7C15 >> 32;
  return (others & ~(Bits{0xff} << shift)) | (byte & 0xff) << shift;
}

template <DType Half>
Bits subtractHalves(Bits left, Bits right, Bits) {
  auto at = [&](int shift) {
    auto number = [&](Bits word) { return toDouble(word >> shift & 0xffff, Half); };
    return roundFloat(number(left) - number(right), Half) << shift;
  };
  return at(0) | at(16);
}

template <DType Narrow>
Bits widenPair(Bits bytes, Bits, Bits) {
  return convert(bytes & 0xff, Narrow, DType::Float16) | convert(bytes >> 8 & 0xff, Narrow, DType::Float16) << 16;
}

double flushed(double value) { return std::abs(value) < 0x1p-126 ? std::copysign(0.0, value) : value; }

/// The names that a `thread.function` may have. An approximate instruction is simulated by the exact function.
void addDeviceFunctions(Table &table) {
  addRoundedFunctions<FE_TONEAREST>(table, "_rn");
  addRoundedFunctions<FE_TOWARDZERO>(table, "_rz");
  addRoundedFunctions<FE_UPWARD>(table, "_ru");
  addRoundedFunctions<FE_DOWNWARD>(table, "_rd");
  table["__frsqrt_rn"] = table.lookup("math.rsqrt");
  UNARY("exp10", std::pow(10.0, a));
  table["exp10f"] = table["__exp10f"] = table["tw::exp10Half"] = table.lookup("exp10");
  table["hypotf"] = BINARY("hypot", std::hypot(a, b));
  table["ldexpf"] = TYPED("ldexp", roundFloat(std::ldexp(toDouble(a, from), static_cast<int>(b)), to));
  for (std::string name : {"exp", "exp2", "log", "log2", "log10", "sin", "cos", "fma"})
    table["tw::" + name + "Half"] = table.lookup("math." + name);
  UNARY("tw::fastReciprocal", flushed(1 / flushed(a)));
  UNARY("tw::fastExp2", flushed(std::exp2(flushed(a))));
  BINARY("tw::maxFlushed", std::fmax(flushed(a), flushed(b)));
  TYPED("tw::toFloat4", convert(a, from, DType::Float4E2M1));
  TYPED("tw::fromFloat4", convert(a, DType::Float4E2M1, to));
  TYPED("tw::toScale", convert(a, from, DType::Float8E8M0));
  TYPED("tw::fromScale", convert(a, DType::Float8E8M0, to));
  TYPED("tw::toTFloat32", convert(a, from, DType::TFloat32));
  TYPED("tw::fromTFloat32", convert(a, DType::TFloat32, to));
  table["__dp4a"] = ternary<dotOfBytes>;
  table["__fns"] = ternary<nthSetBit>;
  table["tw::philox"] = ternary<philox>;
  INTEGER("tw::packed::takeHalf", b.u == 0 ? a.u : a.u >> 16);
  table["tw::packed::maskAndFlip"] = ternary<[](Bits bits, Bits mask, Bits flip) { return (bits & mask) ^ flip; }>;
  table["tw::packed::permute"] = ternary<permuteBytes>;
  table["tw::packed::subtractFloat16"] = ternary<subtractHalves<DType::Float16>>;
  table["tw::packed::subtractBFloat16"] = ternary<subtractHalves<DType::BFloat16>>;
  table["tw::packed::widenE4M3"] = ternary<widenPair<DType::Float8E4M3>>;
  table["tw::packed::widenE5M2"] = ternary<widenPair<DType::Float8E5M2>>;
  table["byte among others"] = ternary<amongOthers>;
}

#undef INTEGER
#undef UNARY
#undef BINARY
#undef TYPED

} // namespace

LaneFunction findLaneFunction(llvm::StringRef name) {
  static const Table functions = [] {
    Table table;
    addIntegerOperations(table);
    addComparisons(table);
    addConversions(table);
    addFloatOperations(table);
    addDeviceFunctions(table);
    return table;
  }();
  return functions.lookup(name);
}

} // namespace tw::sim
