#include "analysis/checks/sync/Overlaps.h"

#include "analysis/checks/sync/Columns.h"
#include "analysis/checks/sync/Nest.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr int maxMisses = 2;
/// How many trips of each loop to take, by the number of loops.
constexpr std::array<int64_t, 4> tileSamples = {1, 128, 8, 3};
constexpr std::array<int64_t, 4> scalarSamples = {1, 4, 2, 2};

/// Calls `visit` with the flat bounds of each stretch of a box, which is cut to the shape.
void forEachStretch(ArrayRef<facts::Range> box, ArrayRef<int64_t> shape, int64_t base,
                    function_ref<void(int64_t, int64_t)> visit) {
  if (box.empty())
    return visit(base, base + 1);
  int64_t low = std::max<int64_t>(box[0].low, 0);
  int64_t high = std::min(box[0].high, shape[0] - 1);
  int64_t stride = llvm::product_of(shape.drop_front(), int64_t{1});
  bool isRestWhole = llvm::all_of(llvm::zip(box.drop_front(), shape.drop_front()), [](auto axis) {
    return std::get<0>(axis).low <= 0 && std::get<0>(axis).high >= std::get<1>(axis) - 1;
  });
  if (isRestWhole && low <= high)
    return visit(base + low * stride, base + (high + 1) * stride);
  for (int64_t index = low; index <= high; ++index)
    forEachStretch(box.drop_front(), shape.drop_front(), base + index * stride, visit);
}

} // namespace

bool Overlaps::boxesMeet(Place first, Place second) const {
  const Touch &left = trace_.touchAt(first);
  if (left.view != trace_.touchAt(second).view)
    return left.access.scope != tile::Scope::Tmem || searchColumns(first, second);
  for (size_t axis = 0; axis < left.axes.size(); ++axis) {
    facts::Range one = trace_.strands[first.strand].boxes[trace_[first].box + axis];
    facts::Range other = trace_.strands[second.strand].boxes[trace_[second].box + axis];
    if (one.high < other.low || other.high < one.low)
      return false;
  }
  return true;
}

const std::vector<Overlaps::Run> &Overlaps::runsOf(Place place) {
  auto [entry, isNew] = runs_.try_emplace({place.strand, place.event});
  std::vector<Run> &runs = entry->second;
  if (!isNew)
    return runs;
  const Script &script = trace_.script;
  const Strand &strand = trace_.strands[place.strand];
  const Event &event = trace_[place];
  const Touch &touch = script.touches[event.target];
  Nest nest(event.op, touch.statement->getParentOp());
  facts::Formula &formula = nest.formula;
  tile::RegionOp region = tile::regionOf(touch.access.operand->get());
  auto starts = llvm::map_to_vector<3>(region ? region.getOffsets() : touch.access.indices(),
                                       [&](Value start) { return formula.add(start); });
  for (Slot slot = 0; slot < formula.size(); ++slot)
    for (auto [index, known] : llvm::enumerate(script.state))
      if (formula.inputAt(slot) == script.formula.inputAt(known))
        formula.set(slot, strand.states[event.state + index]);
  for (unsigned axis = 0; axis < 3; ++axis)
    formula.set(formula.blockIndex(axis), strand.block[axis]);

  tile::BufferType type = tile::bufferTypeOf(touch.view);
  int64_t bits = bitsOf(type.getDType());
  int64_t samples = (touch.isScalar ? scalarSamples : tileSamples)[std::min(nest.loopCount(), 3)];
  for (int thread = strand.group->first; thread < maxThreadsPerBlock && budget_ > 0; ++thread) {
    if (!strand.group->threads[thread])
      continue;
    formula.set(formula.threadIndex(), thread);
    nest.forEach(nest.loopCount() > 6 ? 1 : samples, [&](Operation *doubt) {
      SmallVector<facts::Range, 3> box(ArrayRef(strand.boxes).slice(event.box, starts.size()));
      bool isExact = true;
      for (auto [range, slot, axis] : llvm::zip_equal(box, starts, touch.axes)) {
        if (std::optional<int64_t> start = formula[slot])
          range = {*start, std::min<int64_t>(*start, INT32_MAX) + axis.extent - 1};
        isExact &= formula[slot].has_value();
      }
      forEachStretch(box, type.getShape(), 0, [&](int64_t begin, int64_t end) {
        runs.push_back({begin * bits, end * bits, touch.isScalar ? thread : anyThread, isExact, doubt});
        --budget_;
      });
    });
    // An access that is only known to be somewhere is so in every thread.
    if (!touch.isScalar || (!runs.empty() && !runs.back().isExact))
      break;
  }
  llvm::stable_sort(runs, [](const Run &left, const Run &right) { return left.begin < right.begin; });
  return runs;
}

std::optional<Overlap> Overlaps::search(Place first, Place second) {
  const Script &script = trace_.script;
  const Touch &touch = trace_.touchAt(second);
  bool areOrdinary = touch.flight == Flight::None && trace_.touchAt(first).flight == Flight::None;
  ArrayRef<Run> left = runsOf(first);
  ArrayRef<Run> right = runsOf(second);
  // A vague access counts only against one stretch that holds all of it.
  auto holdsAll = [](const Run &run, ArrayRef<Run> vague) {
    return run.isExact && run.begin <= vague.front().begin && vague.back().end <= run.end;
  };
  ArrayRef<Run> rest = right;
  for (const Run &one : left) {
    rest = rest.drop_while([&](const Run &other) { return other.end <= one.begin; });
    for (const Run &other : rest.take_while([&](const Run &run) { return run.begin < one.end; })) {
      Operation *doubt = one.doubt ? one.doubt : other.doubt;
      int unit = script.hasWarpBarriers ? warpSize : 1;
      bool isOneThread = std::min(one.thread, other.thread) != anyThread && one.thread / unit == other.thread / unit;
      if (--budget_ < 0)
        return std::nullopt;
      if (other.end <= one.begin || (areOrdinary && (doubt || isOneThread || !one.isExact || !other.isExact)) ||
          (!one.isExact && !holdsAll(other, left)) || (!other.isExact && !holdsAll(one, right)))
        continue;
      tile::BufferType type = tile::bufferTypeOf(touch.view);
      Overlap overlap{SmallVector<int64_t, 3>(type.getShape()), one.thread, other.thread, doubt};
      int64_t flat = std::max(one.begin, other.begin) / bitsOf(type.getDType());
      for (int64_t &index : llvm::reverse(overlap.element))
        flat /= std::exchange(index, flat % index);
      return overlap;
    }
  }
  return std::nullopt;
}

std::optional<Overlap> Overlaps::searchColumns(Place first, Place second) const {
  auto left = stripesOf(trace_, first).value_or(SmallVector<Stripe, 2>());
  for (const Stripe &other : stripesOf(trace_, second).value_or(SmallVector<Stripe, 2>()))
    for (const Stripe &one : left)
      if (one.meets(other))
        return Overlap{commonElement(trace_.touchAt(second).view, other, one), anyThread, anyThread, nullptr};
  return std::nullopt;
}

std::optional<Overlap> Overlaps::find(Place first, Place second) {
  if (trace_.touchAt(first).access.scope == tile::Scope::Tmem)
    return searchColumns(first, second);
  std::array key{first.strand, first.event, second.strand, second.event};
  if (auto known = answers_.find(key); known != answers_.end())
    return known->second;
  int &misses = misses_[{first.strand, trace_[first].target, second.strand, trace_[second].target}];
  if (misses >= maxMisses || budget_ <= 0)
    return std::nullopt;
  std::optional<Overlap> overlap = search(first, second);
  misses += overlap ? 0 : 1;
  return answers_[key] = overlap;
}

} // namespace tw::checks::sync
