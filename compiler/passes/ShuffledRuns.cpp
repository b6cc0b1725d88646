#include "passes/ShuffledRuns.h"

#include "ir/Scalars.h"

using namespace mlir;

namespace tw::passes {
namespace {

using Element = SmallVector<int64_t, 6>;

/// Tells the terms of an index that stay the same through a run from those that follow only the step within it.
class Terms {
public:
  Terms(Value variable, int64_t run, facts::Indices &facts) : variable_(variable), run_(run), facts_(facts) {}

  bool isSteady(Value value, int depth = 0) {
    if (!facts::dependsOn(value, variable_))
      return true;
    Operation *op = value.getDefiningOp();
    if (!op || depth > maxDepth || op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return false;
    if (isa<arith::DivUIOp, arith::FloorDivSIOp>(op) && divisorOfCounter(op) >= run_)
      return true;
    return llvm::all_of(op->getOperands(), [&](Value operand) { return isSteady(operand, depth + 1); });
  }

  /// Nothing unless the term is the same at this step of every run.
  std::optional<int64_t> atStep(Value term, int64_t step) {
    SmallVector<std::pair<Value, int64_t>> remainders;
    facts::dependsOn(term, [&](Value part) {
      if (Operation *op = part.getDefiningOp(); isa_and_present<arith::RemUIOp, tile::FloorModOp>(op))
        if (int64_t divisor = divisorOfCounter(op); divisor != 0 && divisor <= run_)
          remainders.emplace_back(part, step % divisor);
      return false;
    });
    return facts::evaluate(term, remainders);
  }

private:
  static constexpr int maxDepth = 8;

  /// The power of two by which the op divides a number that is a multiple of the run plus the step; else 0.
  int64_t divisorOfCounter(Operation *op) {
    int64_t divisor = ir::constantOf(op->getOperand(1)).value_or(0);
    facts::LinearForm rest = facts::linearFormOf(op->getOperand(0));
    auto *step = llvm::find(rest.terms, std::pair(variable_, int64_t{1}));
    if (step == rest.terms.end() || divisor < 1 || !llvm::isPowerOf2_64(divisor))
      return 0;
    rest.terms.erase(step);
    auto varies = [&](auto term) { return facts::dependsOn(term.first, variable_); };
    return llvm::none_of(rest.terms, varies) && facts_.alignmentOf(rest) >= run_ ? divisor : 0;
  }

  Value variable_;
  int64_t run_;
  facts::Indices &facts_;
};

/// Where each element goes if they are all of some aligned vectors of this width; else nothing.
SmallVector<int64_t, 16> placesInVectors(ArrayRef<Element> elements, int64_t width) {
  SmallVector<Element> starts;
  SmallVector<int64_t, 16> places;
  for (Element start : elements) {
    int64_t lane = start.back() & (width - 1);
    start.back() -= lane;
    if (!llvm::is_contained(starts, start))
      starts.push_back(start);
    int64_t place = (llvm::find(starts, start) - starts.begin()) * width + lane;
    if (place >= std::ssize(elements) || llvm::is_contained(places, place))
      return {};
    places.push_back(place);
  }
  return places;
}

} // namespace

ShuffledRun shuffledRunOf(tile::LoadOp load, Value variable, int64_t run, facts::Indices &facts) {
  auto tensor = load.getBuffer().getDefiningOp<tile::TensorOp>();
  if (!tensor || run < 2 || load.getIndices().empty() || ir::constantOf(tensor.getStrides().back()) != 1)
    return {};
  // No edge may cut a vector.
  int64_t width = std::min(run, maxVectorBytes / bytesOf(tensor.getType().getDType()));
  width = std::min(width, facts.alignmentOf(tensor.getSizes().back()));
  for (Value stride : tensor.getStrides().drop_back())
    width = std::min(width, facts.alignmentOf(stride));
  Terms terms(variable, run, facts);
  SmallVector<Element> elements(run, Element(load.getIndices().size(), 0));
  facts::LinearForm steady;
  for (auto [axis, index] : llvm::enumerate(load.getIndices())) {
    facts::LinearForm form = facts::linearFormOf(index);
    steady = {form.constant};
    for (auto [term, factor] : form.terms) {
      if (terms.isSteady(term)) {
        steady.terms.emplace_back(term, factor);
        continue;
      }
      for (auto [step, element] : llvm::enumerate(elements)) {
        std::optional<int64_t> value = terms.atStep(term, static_cast<int64_t>(step));
        if (!value)
          return {};
        element[axis] += *value * factor;
      }
    }
  }
  for (width = std::min(width, facts.alignmentOf(steady)); width > 1; width /= 2)
    if (SmallVector<int64_t, 16> places = placesInVectors(elements, width); !places.empty())
      return {width, std::move(places)};
  return {};
}

} // namespace tw::passes
