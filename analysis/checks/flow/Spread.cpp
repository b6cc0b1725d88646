#include "analysis/checks/flow/Spread.h"

#include <numeric>

#include "ir/Blackwell.h"

using namespace mlir;

namespace tw::checks {
namespace {

constexpr int64_t maxSamples = 600;
/// Handling this many elements of a region costs about as much as a visit.
constexpr int64_t elementsPerVisit = 16;

int64_t sizeOf(const Use &use) { return llvm::product_of(use.extents, int64_t{1}); }

/// The element that is the n-th of a region, in row-major order.
Element nthOf(const Use &use, Element start, int64_t n) {
  for (size_t axis = use.extents.size(); axis-- > 0; n /= use.extents[axis])
    start[axis] += n % use.extents[axis];
  return start;
}

std::optional<size_t> findCell(Footprints &footprints, const Use &read, const Element &element, const Cells &cells) {
  auto [first, end] = footprints.cellsOf(read, element);
  return first < end && cells.find_first_unset_in(first, end) < 0 ? std::optional(first) : std::nullopt;
}

/// A run of a region's elements, by their row-major numbers.
struct Run {
  int64_t first;
  int64_t step = 1;
  int64_t count = 1;
};

/// What the n-th element of `read` goes into.
Run imageOf(const Use &read, const Use &write, int64_t n) {
  if (&read == &write)
    return {n};
  if (auto reduce = dyn_cast<tile::ReduceOp>(read.op())) {
    int64_t inner = llvm::product_of(read.extents.drop_front(reduce.getAxis() + 1), int64_t{1});
    return {n / (inner * read.extents[reduce.getAxis()]) * inner + n % inner};
  }
  int64_t row = read.extents.empty() ? 0 : n / read.extents.back();
  int64_t column = read.extents.empty() ? 0 : n % read.extents.back();
  if (auto gemm = dyn_cast<blackwell::GemmOp>(read.op()); gemm && read.operand == &gemm.getAMutable())
    return {(gemm.getTransposeA() ? column : row) * gemm.getN(), 1, gemm.getN()};
  if (auto gemm = dyn_cast<blackwell::GemmOp>(read.op()); gemm && read.operand == &gemm.getBMutable())
    return {gemm.getTransposeB() ? row : column, gemm.getN(), gemm.getM()};
  // Scales are not followed.
  if (isa<blackwell::GemmOp, blackwell::CopyScalesOp>(read.op()))
    return {sizeOf(write)};
  auto gemm = dyn_cast<tile::GemmOp>(read.op());
  if (!gemm)
    return {n};
  if (read.operand == &gemm.getBMutable())
    return {gemm.getTransposeB() ? row : column, gemm.getN(), gemm.getM()};
  bool isTransposed = read.operand == &gemm.getAMutable() ? gemm.getTransposeA() : gemm.getTransposeMetadata();
  return {(isTransposed ? column : row) * gemm.getN(), 1, gemm.getN()};
}

} // namespace

void spreadOverRegions(Footprints &footprints, const Use &read, const Cells &cells, const Use &write,
                       const Places &places, Reached reached) {
  Executions &executions = footprints.executionsOf(write.op());
  Start sourceStart(read, executions);
  Start destStart(write, executions);
  Executions::Reach reach = executions.visit(ArrayRef(places).take_front(executions.variables().size()));
  std::optional<Element> from = sourceStart.get();
  std::optional<Element> to = destStart.get();
  if (reach == Executions::Reach::Never || !from)
    return;
  footprints.budget -= sizeOf(read) / elementsPerVisit;
  if (footprints.budget < 0)
    return;
  Cells seen(sizeOf(write));
  for (int64_t n = 0, count = sizeOf(read); n < count; ++n) {
    std::optional<size_t> cell = findCell(footprints, read, nthOf(read, *from, n), cells);
    if (!cell)
      continue;
    Run run = imageOf(read, write, n);
    if (run.first >= seen.size() || seen[run.first])
      continue;
    seen.set(run.first);
    for (int64_t step = 0; step < run.count; ++step)
      if (!reached(to ? nthOf(write, *to, run.first + step * run.step) : Element(), *cell,
                   reach == Executions::Reach::Sure))
        return;
  }
}

void spreadThroughScalars(const Uses &uses, Footprints &footprints, const Source &source, const Cells &cells,
                          const Use &write, Places places, Inputs free, Reached reached) {
  const Use &read = uses.inside(source.load).front();
  Executions &executions = footprints.executionsOf(write.op());
  Start sourceStart(read, executions);
  Start destStart(write, executions);
  Inputs inputs = read.placeInputs | write.placeInputs | write.controlInputs;
  SmallVector<std::pair<Executions::Slot, bool>, 2> guards;
  for (auto [condition, holds] : source.guards) {
    guards.emplace_back(executions.watch(condition), holds);
    inputs |= uses.inputsOf(condition);
  }
  places.resize(executions.variables().size());
  executions.visit(places);
  SmallVector<std::pair<size_t, int64_t>> counts;
  int64_t total = 1;
  for (size_t variable = places.size(); variable-- > 0;)
    if ((inputs & free & inputOf(variable)) != 0 && total < INT32_MAX)
      total *= counts
                   .emplace_back(variable, std::clamp<int64_t>(countOf(executions, write.op(), variable).value_or(1), 1,
                                                               INT32_MAX))
                   .second;
  // A step with no factor in common with the extents comes to every row and column.
  int64_t step = llvm::divideCeilSigned(total, maxSamples);
  while (std::gcd(step, total) != 1)
    ++step;
  for (int64_t n = total - 1; n >= 0 && --footprints.budget >= 0; n = n > 0 ? std::max<int64_t>(n - step, 0) : -1) {
    int64_t rest = n;
    for (auto [variable, count] : counts)
      places[variable] = std::exchange(rest, rest / count) % count;
    Executions::Reach reach = executions.visit(places);
    std::optional<Element> from = sourceStart.get();
    if (reach == Executions::Reach::Never || !from ||
        llvm::any_of(guards, [&](auto guard) { return executions[guard.first] == !guard.second; }))
      continue;
    bool isSure =
        reach == Executions::Reach::Sure && llvm::all_of(guards, [&](auto guard) { return executions[guard.first]; });
    if (std::optional<size_t> cell = findCell(footprints, read, *from, cells))
      if (!reached(destStart.get().value_or(Element()), *cell, isSure))
        return;
  }
}

} // namespace tw::checks
