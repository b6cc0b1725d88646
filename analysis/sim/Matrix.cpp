#include "analysis/sim/Matrix.h"

#include <bit>

namespace tw::sim {
namespace {

constexpr Bits tf32Mask = ~Bits{0x1fff};

Bits accumulate(Bits total, double sum, DType dtype) {
  if (dtype == DType::Float32)
    return std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<float>(static_cast<uint32_t>(total)) + sum));
  if (isFloat(dtype))
    return roundFloat(toDouble(total, dtype) + sum, dtype);
  return normalize(total + floatToInteger(std::bit_cast<Bits>(sum), DType::Float64, 64, true), dtype);
}

} // namespace

void Factor::set(int64_t line, int64_t k, Scalar value) {
  values_[k * lines_ + line] = toDouble(dtype_ == DType::Float32 ? value.bits & tf32Mask : value.bits, dtype_);
  poison_[line] = std::max(poison_[line], value.poison);
}

void multiplyAdd(const Factor &a, const Factor &b, DType dtype, llvm::MutableArrayRef<Scalar> c) {
  int64_t columns = b.lines_;
  int64_t step = instructionDepthBytes / bytesOf(a.dtype_);
  std::vector<double> sums(columns);
  for (int64_t row = 0; row < a.lines_; ++row) {
    Scalar *totals = &c[row * columns];
    for (int64_t first = 0; first < a.depth_; first += step) {
      std::ranges::fill(sums, 0.0);
      for (int64_t k = first; k < std::min(first + step, a.depth_); ++k) {
        double left = a.values_[k * a.lines_ + row];
        const double *right = &b.values_[k * columns];
        for (int64_t column = 0; column < columns; ++column)
          sums[column] += left * right[column];
      }
      for (int64_t column = 0; column < columns; ++column)
        totals[column].bits = accumulate(totals[column].bits, sums[column], dtype);
    }
    for (int64_t column = 0; column < columns; ++column)
      totals[column].poison = std::max({totals[column].poison, a.poison_[row], b.poison_[column]});
  }
}

} // namespace tw::sim
