#include "analysis/sim/Matrix.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>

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

Factor Factor::ofRows(llvm::ArrayRef<Scalar> values, FactorType type, int64_t lines, bool linesAreRows) {
  int64_t depth = std::ssize(values) / lines;
  Factor factor(type, lines, depth);
  for (int64_t line = 0; line < lines; ++line)
    for (int64_t k = 0; k < depth; ++k)
      factor.set(line, k, values[linesAreRows ? line * depth + k : k * lines + line]);
  return factor;
}

Factor Factor::join(const Factor &first, const Factor &second) {
  Factor both = first;
  both.lines_ += second.lines_;
  llvm::append_range(both.poison_, second.poison_);
  both.values_.clear();
  for (int64_t k = 0; k < both.depth_; ++k)
    for (const Factor *part : {&first, &second})
      llvm::append_range(both.values_, llvm::ArrayRef(part->values_).slice(k * part->lines_, part->lines_));
  return both;
}

void Factor::scale(int64_t line, int64_t firstK, int64_t count, Scalar scale, DType dtype) {
  poison_[line] = std::max(poison_[line], scale.poison);
  double value = std::abs(toDouble(scale.bits & 0xff, dtype));
  for (int64_t k = firstK; k < firstK + count; ++k)
    values_[k * lines_ + line] *= value;
}

void Factor::negate() {
  for (double &value : values_)
    value = -value;
}

void Factor::set(int64_t line, int64_t k, Scalar value) {
  poison_[line] = std::max(poison_[line], value.poison);
  if (!type_.hasNibbles) {
    values_[k * lines_ + line] = toDouble(bytesOf(type_.dtype) == 4 ? value.bits & tf32Mask : value.bits, type_.dtype);
    return;
  }
  for (int half : {0, 1}) {
    Bits nibble = value.bits >> (4 * half) & 0xf;
    values_[(2 * k + half) * lines_ + line] =
        isFloat(type_.dtype) ? toDouble(nibble, type_.dtype)
                             : static_cast<double>(isUnsigned(type_.dtype) ? static_cast<int64_t>(nibble)
                                                                           : llvm::SignExtend64<4>(nibble));
  }
}

void Factor::scatter(llvm::function_ref<Scalar(int64_t, int64_t)> metadata) {
  places_.resize(values_.size());
  // A group keeps two of four elements, or both halves of one tf32 of two.
  int64_t kept = bytesOf(type_.dtype) == 4 ? 1 : 2;
  for (int64_t line = 0; line < lines_; ++line) {
    for (int64_t k = 0; k < depth_; ++k) {
      Scalar group = metadata(line, k / kept);
      auto index = static_cast<int64_t>(group.bits >> (k % kept * 2) & 3);
      places_[k * lines_ + line] = k / kept * 2 * kept + index * kept / 2;
      poison_[line] = std::max(poison_[line], group.poison);
    }
  }
}

void multiplyAdd(const Factor &a, const Factor &b, DType dtype, llvm::MutableArrayRef<Scalar> c) {
  int64_t columns = b.lines_;
  int64_t step = instructionDepthBytes / bytesOf(a.type_.dtype) * (a.type_.hasNibbles ? 2 : 1);
  std::vector<double> sums(columns);
  for (int64_t row = 0; row < a.lines_; ++row) {
    Scalar *totals = &c[row * columns];
    for (int64_t first = 0; first < a.depth_; first += step) {
      std::ranges::fill(sums, 0.0);
      for (int64_t k = first; k < std::min(first + step, a.depth_); ++k) {
        double left = a.values_[k * a.lines_ + row];
        const double *right = &b.values_[(a.places_.empty() ? k : a.places_[k * a.lines_ + row]) * columns];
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
