#include "passes/PackedRuns.h"

#include "ir/Scalars.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t maxStepsPerElement = 8;

bool isShifted(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(user) ? isShifted(user->getResult(0))
                                                                      : isa<arith::ShRSIOp, arith::ShRUIOp>(user);
  });
}

/// What a quotient by a constant is divided by; else 0.
int64_t divisorOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::DivUIOp, arith::FloorDivSIOp, arith::ShRSIOp>(op))
    return 0;
  int64_t right = ir::constantOf(op->getOperand(1)).value_or(0);
  return isa<arith::ShRSIOp>(op) ? int64_t{1} << (right & 31) : right;
}

} // namespace

PackedRun packedRunOf(const facts::Access &access, Value variable, facts::Indices &facts) {
  auto load = dyn_cast<tile::LoadOp>(access.op());
  auto varies = [&](Value value) { return facts::dependsOn(value, variable); };
  if (!load || load.getIndices().empty() || !isShifted(load) || llvm::any_of(load.getIndices().drop_back(), varies))
    return {};
  facts::LinearForm index = facts::linearFormOf(load.getIndices().back());
  auto quotients = llvm::filter_to_vector(llvm::make_first_range(index.terms), varies);
  int64_t steps = quotients.size() == 1 ? divisorOf(quotients[0]) : 0;
  if (steps < 2 || steps > maxStepsPerElement || !llvm::isPowerOf2_64(steps))
    return {};
  facts::LinearForm rest = facts::linearFormOf(quotients[0].getDefiningOp()->getOperand(0));
  auto *step = llvm::find(rest.terms, std::pair(variable, int64_t{1}));
  if (step == rest.terms.end())
    return {};
  rest.terms.erase(step);
  if (llvm::any_of(llvm::make_first_range(rest.terms), varies))
    return {};
  int64_t elements = std::min(contiguityOf(access, quotients[0], facts).uncutElements, facts.alignmentOf(rest) / steps);
  return {elements * steps, steps};
}

} // namespace tw::passes
