#include "passes/Contiguity.h"

#include "ir/Scalars.h"
#include "passes/Rewrite.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// What a block's index or a serial loop's counter stays below; null for any other value.
Value limitOf(Value counter) {
  if (auto block = counter.getDefiningOp<tile::BlockIdOp>())
    return block->getParentOfType<tile::LaunchOp>()->getOperand(block.getAxis());
  scf::ForOp loop = scf::getForInductionVarOwner(counter);
  return loop ? loop.getUpperBound() : Value();
}

/// Whether an index stays below a size that is known only at launch, because its counters run up to that very size.
bool staysBelow(Value index, Value size, facts::Indices &facts) {
  // A linear form is exact only if nothing wraps, and the range of what may wrap is its whole type.
  auto isExact = [&](Value value) { return facts.rangeOf(value).isWithin(-INT32_MAX, INT32_MAX); };
  if (facts.rangeOf(index).low < 0 || !isExact(index) || !isExact(size))
    return false;
  constexpr int64_t largestFactor = 1 << 12;
  llvm::MapVector<Value, int64_t> terms;
  facts::LinearForm form = facts::linearFormOf(index);
  int64_t excess = form.constant;
  auto add = [&](Value value, int64_t scale) {
    facts::LinearForm part = facts::linearFormOf(value);
    excess += part.constant * scale;
    for (auto [term, factor] : part.terms)
      terms[term] += factor * scale;
  };
  add(size, -1);
  for (auto [term, factor] : form.terms) {
    if (Value limit = limitOf(term); limit && isExact(limit) && factor > 0 && factor <= largestFactor) {
      add(limit, factor);
      excess -= factor;
    } else {
      terms[term] += factor;
    }
  }
  for (auto [term, factor] : terms) {
    if (std::abs(factor) > largestFactor || !isExact(term))
      return false;
    excess += factor * (factor > 0 ? facts.rangeOf(term).high : facts.rangeOf(term).low);
  }
  return excess < 0;
}

/// Follows a loop's variable through sums, quotients and remainders. A length is a power of two, and counts steps of
/// the variable from a multiple of as many.
class Runs {
public:
  Runs(Value variable, facts::Indices &facts) : variable_(variable), facts_(facts) {}

  /// For how long a value stays the same.
  int64_t steadyLength(Value value) {
    if (!facts::dependsOn(value, variable_))
      return facts::Indices::maxAlignment;
    Operation *op = value.getDefiningOp();
    if (!op || ++steps_ > mostSteps || op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return 1;
    int64_t length = facts::Indices::maxAlignment;
    for (Value operand : op->getOperands())
      length = std::min(length, steadyLength(operand));
    return isa<arith::DivUIOp, arith::FloorDivSIOp>(op) ? std::max(length, uncarriedLength(op)) : length;
  }

  /// Takes out of a sum the term that rises by one at each step, and gives for how long it does so from a multiple of
  /// that length while the others stay the same. Gives 0 if there is no such term.
  int64_t takeRisingTerm(facts::LinearForm &sum) {
    for (auto *term = sum.terms.begin(); term != sum.terms.end(); ++term) {
      int64_t length = term->first == variable_ ? facts::Indices::maxAlignment : 1;
      if (Operation *op = term->first.getDefiningOp(); isa_and_present<arith::RemUIOp, tile::FloorModOp>(op))
        length = uncarriedLength(op);
      if (term->second != 1 || length == 1)
        continue;
      sum.terms.erase(term);
      for (Value other : llvm::make_first_range(sum.terms))
        length = std::min(length, steadyLength(other));
      return length;
    }
    return 0;
  }

private:
  static constexpr int mostSteps = 256;

  /// For how long a dividend rises by one and reaches no multiple of the divisor.
  int64_t uncarriedLength(Operation *division) {
    Value divisor = division->getOperand(1);
    if (++steps_ > mostSteps || facts::dependsOn(divisor, variable_) || facts_.rangeOf(divisor).low < 1)
      return 1;
    facts::LinearForm rest = facts::linearFormOf(division->getOperand(0));
    int64_t length = takeRisingTerm(rest);
    return length == 0 ? 1 : std::min({length, facts_.alignmentOf(rest), facts_.alignmentOf(divisor)});
  }

  Value variable_;
  facts::Indices &facts_;
  int steps_ = 0;
};

} // namespace

bool needsGuard(tile::TensorOp tensor, size_t axis, Value index, facts::Indices &facts) {
  Value size = tensor.getSizes()[axis];
  return !facts.rangeOf(index).isWithin(0, std::max<int64_t>(facts.rangeOf(size).low, 0) - 1) &&
         (ir::constantOf(size) || !staysBelow(index, size, facts));
}

std::string cureForOffset(Value column, DType dtype) {
  auto isRunTime = [](Value part) {
    return part.getDefiningOp<tile::LoadOp>() ||
           (isa<BlockArgument>(part) && isa<tile::FuncOp>(part.getParentBlock()->getParentOp()));
  };
  // What we cannot follow, such as a quotient, may well be aligned.
  int64_t unit = maxVectorBytes / bytesOf(dtype);
  facts::LinearForm form = facts::linearFormOf(column);
  auto isUnaligned = [&](std::pair<Value, int64_t> term) {
    return term.second % unit != 0 && (term.second != 1 || isa<BlockArgument>(term.first)) &&
           facts::Indices().alignmentOf(term.first) * term.second % unit != 0;
  };
  llvm::erase_if(form.terms, [](auto term) {
    return isa<BlockArgument>(term.first) && isa<tile::ParallelOp>(term.first.getParentBlock()->getParentOp());
  });
  if (facts::dependsOn(column, isRunTime) || (form.constant % unit == 0 && llvm::none_of(form.terms, isUnaligned)))
    return "";
  return llvm::formatv("A first column that is a multiple of {0} would allow it.", unit);
}

int64_t widestOf(const facts::Access &access, const Gpu &gpu) {
  if (isa<tile::LoadOp, tile::StoreOp>(access.op()))
    return maxVectorBytes;
  auto atomic = dyn_cast<tile::AtomicOp>(access.op());
  if (!atomic || !atomic->use_empty() || access.scope != tile::Scope::Global ||
      atomic.getCombiner() != tile::Combiner::Sum || atomic.getOrder() != tile::Order::Relaxed)
    return 1;
  DType dtype = atomic.getBuffer().getType().getDType();
  if (gpu.capability < 90)
    return dtype == DType::Float16 ? 2 : 1;
  return llvm::is_contained({DType::Float32, DType::Float16, DType::BFloat16}, dtype) ? maxVectorBytes / bytesOf(dtype)
                                                                                      : 1;
}

Contiguity contiguityOf(const facts::Access &access, Value variable, facts::Indices &facts) {
  OperandRange indices = access.indices();
  Value buffer = access.operand->get();
  auto tensor = buffer.getDefiningOp<tile::TensorOp>();
  Contiguity apart{.reason = "neighbouring elements are not neighbours in memory"};
  if (indices.empty() || (tensor && ir::constantOf(tensor.getStrides().back()) != 1))
    return apart;
  facts::LinearForm rest = facts::linearFormOf(indices.back());
  Runs runs(variable, facts);
  int64_t run = runs.takeRisingTerm(rest);
  for (Value index : indices.drop_back())
    run = run < 2 ? run : std::min(run, runs.steadyLength(index));
  if (run < 2)
    return apart;

  int64_t bytes = bytesOf(tile::bufferTypeOf(buffer).getDType());
  Contiguity result{.elements = maxVectorBytes / bytes};
  if (run < result.elements)
    result = {.elements = run, .reason = "only so many neighbouring elements are neighbours in memory"};
  auto limit = [&](int64_t alignment, size_t axis, StringRef reason) {
    if (alignment < result.elements)
      result = {.elements = alignment, .reason = reason, .unalignedAxis = axis};
  };
  limit(facts.alignmentOf(rest), indices.size() - 1, "the first column may not be aligned");
  for (auto [axis, index] : llvm::enumerate(indices.drop_back())) {
    int64_t stride = tensor
                         ? facts.alignmentOf(tensor.getStrides()[axis])
                         : static_cast<int64_t>(llvm::MinAlign(sharedLayoutOf(buffer).strideBytes(axis) / bytes, 16));
    limit(stride * facts.alignmentOf(index), axis, "the row stride is not a multiple of 16 B");
  }
  result.uncutElements = result.elements;
  result.mayRepeat = run < facts::Indices::maxAlignment;
  if (tensor && needsGuard(tensor, indices.size() - 1, indices.back(), facts))
    result.uncutElements = std::min(result.elements, facts.alignmentOf(tensor.getSizes().back()));
  return result;
}

} // namespace tw::passes
