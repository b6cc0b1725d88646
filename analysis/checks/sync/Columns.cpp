#include "analysis/checks/sync/Columns.h"

#include "ir/Blackwell.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {} // namespace

std::optional<SmallVector<Stripe, 2>> stripesOf(const Trace &trace, Place place) {
  const Touch &touch = trace.touchAt(place);
  tile::BufferType type = tile::bufferTypeOf(touch.view);
  SmallVector<facts::Range, 3> box(ArrayRef(trace.strands[place.strand].boxes).slice(trace[place].box, type.getRank()));
  for (auto [range, axis, size] : llvm::zip_equal(box, touch.axes, type.getShape())) {
    if (range.high - range.low + 1 != axis.extent)
      return std::nullopt;
    range = {std::max<int64_t>(range.low, 0), std::min(range.high, size - 1)};
    if (range.low > range.high)
      return SmallVector<Stripe, 2>();
  }
  blackwell::TmemShape shape(type);
  int64_t firstBit = blackwell::overlayColumnOf(touch.view) * columnBits;
  int64_t bits = (box.back().high - box.back().low + 1) * bitsOf(type.getDType());
  size_t rowAxis = box.size() - 2;
  SmallVector<Stripe, 2> stripes;
  auto element = llvm::map_to_vector<3>(box, [](facts::Range range) { return range.low; });
  for (bool isLeft = true; isLeft && stripes.size() <= tmemColumns;) {
    int64_t begin = firstBit + blackwell::TmemShape::bitOf(type, element);
    Stripe &stripe = stripes.emplace_back(Stripe{{}, begin, begin + bits, element});
    do
      stripe.lanes.set(shape.laneOf(element[rowAxis]++));
    while (element[rowAxis] <= box[rowAxis].high && element[rowAxis] % tmemLanes != 0);
    for (size_t axis = rowAxis; isLeft && element[axis] > box[axis].high; --axis) {
      element[axis] = box[axis].low;
      isLeft = axis != 0;
      if (isLeft)
        ++element[axis - 1];
    }
  }
  return stripes;
}

bool followsGap(const Schedule &schedule, Place place) {
  return llvm::any_of(llvm::enumerate(schedule.trace.strands), [&](auto entry) {
    auto number = static_cast<int>(entry.index());
    std::optional<int> gap = entry.value().firstGap;
    return gap && (number == place.strand ? *gap <= place.event : schedule.precedes({number, *gap}, place));
  });
}

SmallVector<int64_t, 3> commonElement(Value view, const Stripe &stripe, const Stripe &other) {
  tile::BufferType type = tile::bufferTypeOf(view);
  SmallVector<int64_t, 3> element = stripe.corner;
  element.back() += std::max<int64_t>(other.beginBit - stripe.beginBit, 0) / bitsOf(type.getDType());
  for (int64_t &row = element[element.size() - 2]; !other.lanes[blackwell::TmemShape(type).laneOf(row)];)
    ++row;
  return element;
}

} // namespace tw::checks::sync
