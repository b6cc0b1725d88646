#include "facts/Ownership.h"

#include "facts/Indices.h"
#include "ir/Scalars.h"

using namespace mlir;

namespace tw::facts {
namespace {

/// More index evaluations than this are not attempted; the access then counts as a mismatch.
constexpr double maxEvaluations = 1 << 20;

IndexPattern patternOf(Value index, tile::ParallelOp loop) {
  auto axisOf = [&](Value value) -> std::optional<unsigned> {
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && argument.getOwner() == loop.getBody() ? std::optional(argument.getArgNumber()) : std::nullopt;
  };
  if (Operation *op = index.getDefiningOp(); isa_and_present<arith::DivUIOp, arith::RemUIOp>(op)) {
    IndexPattern sum = patternOf(op->getOperand(0), loop);
    int64_t divisor = ir::constantOf(op->getOperand(1)).value_or(0);
    if (sum.kind == IndexPattern::Kind::Linear && !sum.terms.empty() && !sum.hasOffset && divisor > 0)
      return {isa<arith::DivUIOp>(op) ? IndexPattern::Kind::Quotient : IndexPattern::Kind::Remainder, sum.terms, false,
              divisor};
  }
  LinearForm form = linearFormOf(index);
  IndexPattern pattern{.hasOffset = form.constant != 0};
  for (auto [value, factor] : form.terms) {
    std::optional<unsigned> axis = axisOf(value);
    if (axis && ir::constantOf(loop.getExtents()[*axis]) == 1)
      continue;
    if (axis && factor > 0)
      pattern.terms.push_back({*axis, factor});
    else if (dependsOn(value, [&](Value other) { return axisOf(other).has_value(); }))
      return {IndexPattern::Kind::Opaque};
    else
      pattern.hasOffset = true;
  }
  llvm::sort(pattern.terms, [](auto left, auto right) { return left.factor < right.factor; });
  return pattern;
}

/// Tries every thread, slot and trip of the serial loops that the index reads.
class AxisEnumeration {
public:
  AxisEnumeration(const Access &access, size_t axis, tile::ParallelOp loop, const layout::Layout &loopLayout,
                  const layout::Layout &fragmentLayout)
      : access_(access), index_(access.indices()[axis]), loopLayout_(loopLayout),
        held_(fragmentLayout.project(static_cast<int>(axis))) {
    for (Value variable : loop.getBody()->getArguments())
      variables_.emplace_back(variable, 0);
    for (auto serial = access.op()->getParentOfType<scf::ForOp>(); serial;
         serial = serial->getParentOfType<scf::ForOp>())
      if (dependsOn(index_, serial.getInductionVar())) {
        variables_.emplace_back(serial.getInductionVar(), 0);
        trips_.push_back(facts_.rangeOf(serial.getInductionVar()));
        steps_.push_back(facts_.alignmentOf(serial.getInductionVar()));
      }
  }

  std::optional<Mismatch> run() {
    auto evaluations = static_cast<double>(loopLayout_.threads() * loopLayout_.slots());
    for (auto [range, step] : llvm::zip_equal(trips_, steps_))
      evaluations *= (static_cast<double>(range.high) - static_cast<double>(range.low)) / static_cast<double>(step) + 1;
    return evaluations > maxEvaluations ? Mismatch() : overTrips(0);
  }

private:
  std::optional<Mismatch> overTrips(size_t level) {
    if (level == trips_.size())
      return overSlots();
    int64_t &trip = variables_[loopLayout_.axes().size() + level].second;
    for (trip = trips_[level].low / steps_[level] * steps_[level]; trip <= trips_[level].high; trip += steps_[level])
      if (std::optional<Mismatch> mismatch = overTrips(level + 1))
        return mismatch;
    return std::nullopt;
  }

  std::optional<Mismatch> overSlots() {
    for (int64_t slot = 0, slots = loopLayout_.slots(); slot < slots; ++slot) {
      std::optional<int64_t> firstSlot;
      for (int64_t thread = 0; thread < loopLayout_.threads(); ++thread) {
        layout::Coordinates iteration = loopLayout_.elementAt(thread, slot);
        for (auto [variable, coordinate] : llvm::zip(variables_, iteration))
          variable.second = coordinate;
        std::optional<int64_t> coordinate = evaluate(index_, variables_);
        if (!coordinate)
          return Mismatch();
        if (!loopLayout_.contains(iteration) || !held_.contains(*coordinate))
          continue;
        if (!held_.holds(thread, *coordinate))
          return Mismatch{element(), thread};
        // Lowering takes the slot from thread 0's index.
        if (thread == 0)
          firstSlot = held_.slotOf(*coordinate);
        if (firstSlot != held_.slotOf(*coordinate))
          return Mismatch();
      }
    }
    return std::nullopt;
  }

  layout::Coordinates element() const {
    layout::Coordinates element;
    for (Value index : access_.indices())
      element.push_back(evaluate(index, variables_).value_or(0));
    return element;
  }

  const Access &access_;
  Value index_;
  const layout::Layout &loopLayout_;
  layout::Layout held_;
  Indices facts_;
  SmallVector<std::pair<Value, int64_t>> variables_;
  SmallVector<Range> trips_;
  SmallVector<int64_t> steps_;
};

} // namespace

bool hasThreadDigits(const layout::Axis &axis) {
  return llvm::any_of(axis.digits, [](const layout::Digit &digit) { return digit.isThread(); });
}

SmallVector<IndexPattern, 2> patternsOf(const Access &access, tile::ParallelOp loop) {
  return llvm::map_to_vector<2>(access.indices(), [&](Value index) { return patternOf(index, loop); });
}

std::optional<Mismatch> findMismatch(const Access &access, tile::ParallelOp loop, const layout::Layout &loopLayout,
                                     const layout::Layout &fragmentLayout) {
  for (auto [axis, pattern] : llvm::enumerate(patternsOf(access, loop))) {
    if (!hasThreadDigits(fragmentLayout.axes()[axis]))
      continue;
    if (pattern.isVariable() && loopLayout.project(static_cast<int>(pattern.terms[0].loopAxis))
                                    .hasSameHolders(fragmentLayout.project(static_cast<int>(axis))))
      continue;
    if (std::optional<Mismatch> mismatch = AxisEnumeration(access, axis, loop, loopLayout, fragmentLayout).run())
      return mismatch;
  }
  if (!access.writes || loopLayout.replication() == fragmentLayout.replication())
    return std::nullopt;
  // Some holder of the first element is not among the threads that run the first iteration.
  layout::Coordinates first(fragmentLayout.axes().size(), 0);
  layout::Coordinates firstIteration(loopLayout.axes().size(), 0);
  for (int64_t thread = 0; thread < loopLayout.threads(); ++thread)
    if (fragmentLayout.holds(thread, first) && !loopLayout.holds(thread, firstIteration))
      return Mismatch{first, thread, true};
  return Mismatch();
}

} // namespace tw::facts
