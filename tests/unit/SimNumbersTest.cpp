#include "analysis/sim/Arithmetic.h"

#include "llvm/ADT/APFloat.h"

#include <doctest/doctest.h>

#include <cmath>

using namespace tw;
using namespace tw::sim;

namespace {

int64_t apply(llvm::StringRef name, int64_t left, int64_t right, DType from = DType::Int32, DType to = DType::Int32) {
  Bits a = normalize(left, from);
  Bits b = normalize(right, from);
  Bits result = 0;
  findLaneFunction(name)({&result, {&a, &b, &a}, 1, from, to});
  return static_cast<int64_t>(result);
}

int64_t castFloat(double value, DType to) {
  return static_cast<int64_t>(convert(roundFloat(value, DType::Float32), DType::Float32, to));
}

} // namespace

TEST_CASE("small floats decode and round as APFloat does") {
  using llvm::APFloat;
  for (auto [dtype, semantics] :
       {std::pair(DType::Float16, &APFloat::IEEEhalf()), std::pair(DType::BFloat16, &APFloat::BFloat()),
        std::pair(DType::Float8E4M3, &APFloat::Float8E4M3FN()), std::pair(DType::Float8E5M2, &APFloat::Float8E5M2())}) {
    int mismatches = 0;
    for (Bits bits = 0; bits < Bits{1} << bitsOf(dtype); ++bits) {
      double value = APFloat(*semantics, llvm::APInt(bitsOf(dtype), bits)).convertToDouble();
      mismatches += std::isnan(value) ? !std::isnan(toDouble(bits, dtype)) : toDouble(bits, dtype) != value;
      double tie = (value + toDouble(bits + 1, dtype)) / 2;
      if (!std::isfinite(tie))
        continue;
      for (double probe : {value, tie, std::nextafter(tie, 0.0), std::nextafter(tie, tie * 2)}) {
        APFloat expected(probe);
        bool isInexact = false;
        expected.convert(*semantics, APFloat::rmNearestTiesToEven, &isInexact);
        mismatches += roundFloat(probe, dtype) != expected.bitcastToAPInt().getZExtValue();
      }
    }
    CHECK_MESSAGE(mismatches == 0, nameOf(dtype).str());
  }
}

TEST_CASE("overflow gives infinity in 16 bits and saturates in 8") {
  CHECK(roundFloat(65519.9, DType::Float16) == 0x7bff);
  CHECK(roundFloat(65520, DType::Float16) == 0x7c00);
  CHECK(roundFloat(-1e300, DType::BFloat16) == 0xff80);
  CHECK(toDouble(roundFloat(1e9, DType::Float8E4M3), DType::Float8E4M3) == 448);
  CHECK(toDouble(roundFloat(-INFINITY, DType::Float8E5M2), DType::Float8E5M2) == -57344);
  CHECK(std::isnan(toDouble(roundFloat(NAN, DType::Float8E4M3), DType::Float8E4M3)));
}

TEST_CASE("a float becomes an integer toward zero, and saturates") {
  CHECK(castFloat(-2.9, DType::Int32) == -2);
  CHECK(castFloat(3e9, DType::Int32) == INT32_MAX);
  CHECK(castFloat(-3e9, DType::Int32) == INT32_MIN);
  CHECK(castFloat(-5, DType::UInt32) == 0);
  CHECK(castFloat(300, DType::Int8) == 127);
  CHECK(castFloat(1e30, DType::Int64) == INT64_MAX);
  CHECK(castFloat(NAN, DType::Int32) == 0);
}

TEST_CASE("integer division rounds as each op says, and never traps") {
  CHECK(apply("arith.divsi", -7, 2) == -3);
  CHECK(apply("arith.floordivsi", -7, 2) == -4);
  CHECK(apply("arith.ceildivsi", 7, 2) == 4);
  CHECK(apply("arith.remsi", -7, 2) == -1);
  CHECK(apply("tile.floormod", -7, 2) == 1);
  CHECK(apply("tile.floormod", 7, -2) == -1);
  CHECK(apply("arith.divui", -2, 2) == INT32_MAX);
  CHECK(apply("arith.divsi", 1, 0) == -1);
  CHECK(apply("arith.divsi", INT64_MIN, -1, DType::Int64, DType::Int64) == INT64_MIN);
}

TEST_CASE("narrow integers wrap, and shifts clamp") {
  CHECK(apply("arith.addi", 127, 1, DType::Int8, DType::Int8) == -128);
  CHECK(apply("arith.shrui", -128, 4, DType::Int8, DType::Int8) == 8);
  CHECK(apply("arith.shli", 1, 40) == 0);
  CHECK(apply("arith.shrsi", -5, 40) == -1);
  CHECK(apply("arith.extui", -1, 0, DType::Int8) == 255);
  CHECK(apply("arith.extsi", 1, 0, DType::Bool) == -1);
  CHECK(apply("arith.cmpi ult", 1, -1, DType::Int32, DType::Bool) == 1);
}
