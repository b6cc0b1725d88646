#include "passes/Derive.h"

using namespace mlir;
using tw::facts::IndexPattern;
using tw::layout::Axis;
using tw::layout::Digit;
using tw::layout::Digits;

namespace tw::passes {
namespace {

constexpr int64_t lastSlots = int64_t{1} << 41;

int64_t coverOf(const Digits &digits) { return Axis{1, digits}.cover(); }

/// Grows or shrinks the top slot digit so that the digits just cover `extent`.
Axis fitTo(Digits digits, int64_t extent) {
  int64_t stride = lastSlots;
  while (!digits.empty() && !digits.back().isThread() && coverOf(digits) >= extent)
    stride = digits.pop_back_val().stride;
  digits.push_back(Digit::slot(llvm::divideCeilSigned(extent, coverOf(digits)), stride));
  return {extent, digits};
}

/// A loop axis: digits that a fragment fixes, and a free part below or above them.
struct PartialAxis {
  Digits fixed;
  int64_t freeExtent;
  bool freeIsLow = true;
  bool isTaken = false;
};

void takeDigits(MutableArrayRef<PartialAxis> axes, const IndexPattern &pattern, const Axis &from) {
  for (auto [loopAxis, factor] : pattern.terms) {
    PartialAxis &axis = axes[loopAxis];
    int64_t extent = axis.freeExtent;
    if (axis.isTaken || (pattern.kind != IndexPattern::Kind::Linear && (pattern.terms.size() > 1 || factor != 1)))
      continue;
    if (pattern.kind == IndexPattern::Kind::Quotient) {
      // The free part lies below the fixed digits, so it must be covered exactly; only powers of two are sure to be.
      auto low = static_cast<int64_t>(llvm::MinAlign(pattern.divisor, 0));
      axis = {from.digits, low, true, true};
      axis.fixed.insert(axis.fixed.begin(), Digit::slot(pattern.divisor / low, lastSlots));
    } else if (pattern.kind == IndexPattern::Kind::Remainder) {
      if (from.cover() == pattern.divisor)
        axis = {from.digits, llvm::divideCeilSigned(extent, pattern.divisor), false, true};
    } else if (auto parts = layout::splitDigits(from.digits, factor)) {
      // The top variable takes all that is left, under a mask if it is shorter: other threads do not hold its elements.
      auto exact =
          loopAxis == pattern.terms.back().loopAxis ? std::nullopt : layout::splitDigits(parts->second, extent);
      axis = {exact ? exact->first : parts->second, 1, true, true};
    }
  }
}

std::optional<Digits> digitsOfIndex(const IndexPattern &pattern, const layout::Layout &loop) {
  Digits digits;
  for (auto [loopAxis, factor] : pattern.terms) {
    if (factor % coverOf(digits) != 0)
      return std::nullopt;
    digits.push_back(Digit::slot(factor / coverOf(digits), 0));
    llvm::append_range(digits, loop.axes()[loopAxis].digits);
  }
  if (pattern.kind == IndexPattern::Kind::Linear)
    return digits;
  auto parts = layout::splitDigits(digits, pattern.divisor);
  if (!parts)
    return std::nullopt;
  return pattern.kind == IndexPattern::Kind::Quotient ? parts->second : parts->first;
}

} // namespace

Axis wholeAxis(int64_t extent) { return {extent, {Digit::slot(extent, lastSlots)}}; }

layout::Layout deriveLoopLayout(const LoopWishes &wishes, ArrayRef<IndexPattern> patterns,
                                const layout::Layout &fragment, bool writes) {
  SmallVector<PartialAxis> partial;
  for (const layout::FreeAxis &axis : wishes.axes)
    partial.push_back({{}, axis.extent});
  for (auto [pattern, axis] : llvm::zip_equal(patterns, fragment.axes()))
    takeDigits(partial, pattern, axis);

  SmallVector<size_t> order;
  for (size_t index = 0; index < partial.size(); ++index)
    if (index != wishes.fastestAxis && partial[index].freeExtent > 1)
      order.push_back(index);
  bool fastestIsFree = !partial.empty() && partial[wishes.fastestAxis].freeExtent > 1;
  if (fastestIsFree)
    order.push_back(wishes.fastestAxis);
  SmallVector<layout::FreeAxis> free;
  for (size_t index : order)
    free.push_back({partial[index].freeExtent, wishes.axes[index].staysInThread});
  SmallVector<Digits, 2> spread =
      layout::spread(free, writes ? Digits() : fragment.replicas(), fastestIsFree ? wishes.vector : 1);
  for (auto [index, digits] : llvm::zip_equal(order, spread)) {
    PartialAxis &axis = partial[index];
    axis.fixed.insert(axis.freeIsLow ? axis.fixed.begin() : axis.fixed.end(), digits.begin(), digits.end());
  }

  SmallVector<Axis, 2> axes;
  for (auto [axis, wish] : llvm::zip_equal(partial, wishes.axes))
    axes.push_back(fitTo(axis.fixed, wish.extent));
  return {axes, fragment.threads()};
}

SmallVector<Axis, 2> deriveFragmentAxes(ArrayRef<int64_t> shape, ArrayRef<IndexPattern> patterns,
                                        const layout::Layout &loop) {
  SmallVector<Axis, 2> axes;
  // A thread digit may be read only once, so a variable that indexes two axes lays out only the first, unless the two
  // take different parts of it.
  Digits used;
  auto isUsed = [&](const Digit &digit) {
    return digit.isThread() && llvm::any_of(used, [&](const Digit &other) {
             return other.isThread() && digit.stride < other.stride * other.extent &&
                    other.stride < digit.stride * digit.extent;
           });
  };
  for (auto [extent, pattern] : llvm::zip_equal(shape, patterns)) {
    std::optional<Digits> digits = digitsOfIndex(pattern, loop);
    if (!digits || llvm::any_of(*digits, isUsed))
      digits.emplace();
    llvm::append_range(used, *digits);
    axes.push_back(fitTo(*digits, extent));
  }
  return axes;
}

} // namespace tw::passes
