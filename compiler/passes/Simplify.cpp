// Folds what ranges decide, and records what the fast variant may assume of dynamic sizes.
#include "facts/Accesses.h"
#include "facts/Indices.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Tma.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// In `(base + v) / d` or `% d`, a serial loop's counter that stays below the base's alignment moves outside.
Value moveCounterOut(Operation *op, facts::Indices &facts) {
  int64_t divisor = ir::constantOf(op->getOperand(1)).value_or(0);
  facts::LinearForm base = facts::linearFormOf(op->getOperand(0));
  auto *counter =
      llvm::find_if(base.terms, [](auto term) { return term.second == 1 && scf::getForInductionVarOwner(term.first); });
  if (divisor < 2 || !op->getResult(0).getType().isInteger(32) || counter == base.terms.end() ||
      base.terms.size() < 2 || !llvm::all_of(base.terms, [](auto term) { return term.first.getType().isInteger(32); }))
    return {};
  Value variable = counter->first;
  base.terms.erase(counter);
  auto unit = static_cast<int64_t>(llvm::MinAlign(facts.alignmentOf(base), divisor));
  if (!facts.rangeOf(variable).isWithin(0, unit - 1))
    return {};
  ir::Builder builder(op->getLoc(), op);
  auto number = [&](int64_t value) { return ir::createInt(builder, op->getLoc(), static_cast<int32_t>(value)); };
  Value sum = number(base.constant);
  for (auto [value, factor] : base.terms)
    sum = builder.createOrFold<arith::AddIOp>(builder.createOrFold<arith::MulIOp>(value, number(factor)), sum);
  if (isa<arith::FloorDivSIOp>(op))
    return arith::DivUIOp::create(builder, sum, op->getOperand(1));
  return ir::Int(builder, arith::RemUIOp::create(builder, sum, op->getOperand(1))) + ir::Int(builder, variable);
}

/// A simpler value that equals the op's one integer result, or null.
Value foldByRange(Operation *op, facts::Indices &facts) {
  ir::Builder builder(op->getLoc(), op);
  Value result = op->getResult(0);
  if (facts::Range range = facts.rangeOf(result); range.low == range.high)
    return ir::createInt(builder, op->getLoc(), range.low, result.getType().getIntOrFloatBitWidth());
  if (!isa<arith::FloorDivSIOp, tile::FloorModOp, arith::MinSIOp, arith::MaxSIOp>(op))
    return {};
  Value left = op->getOperand(0);
  Value right = op->getOperand(1);
  facts::Range a = facts.rangeOf(left);
  facts::Range b = facts.rangeOf(right);
  if (isa<arith::MinSIOp, arith::MaxSIOp>(op)) {
    if (a.high > b.low && b.high > a.low)
      return {};
    return (a.high <= b.low) == isa<arith::MinSIOp>(op) ? left : right;
  }
  if (a.low < 0 || b.low < 0)
    return {};
  if (Value moved = a.high < b.low ? Value() : moveCounterOut(op, facts))
    return moved;
  if (isa<arith::FloorDivSIOp>(op))
    return arith::DivUIOp::create(builder, left, right);
  return a.high < b.low ? left : arith::RemUIOp::create(builder, left, right);
}

/// Lets the printer use plain signed arithmetic where no sum or product can wrap.
void markNoWrap(Operation *op, facts::Indices &facts) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || !op->getResult(0).getType().isInteger(32))
    return;
  facts::Range a = facts.rangeOf(op->getOperand(0));
  facts::Range b = facts.rangeOf(op->getOperand(1));
  for (int64_t left : {a.low, a.high})
    for (int64_t right : {b.low, b.high})
      if (!llvm::isInt<32>(isa<arith::MulIOp>(op) ? left * right : left + (isa<arith::AddIOp>(op) ? right : -right)))
        return;
  TypeSwitch<Operation *>(op).Case<arith::AddIOp, arith::SubIOp, arith::MulIOp>(
      [](auto typed) { typed.setOverflowFlags(arith::IntegerOverflowFlags::nsw); });
}

void foldByRanges(ModuleOp module) {
  facts::Indices facts;
  module.walk([&](Operation *op) {
    if (op->getNumResults() != 1 || op->getNumOperands() == 0 || op->getNumRegions() != 0 ||
        !op->getResult(0).getType().isInteger() || !isMemoryEffectFree(op))
      return;
    markNoWrap(op, facts);
    if (Value simpler = foldByRange(op, facts))
      op->getResult(0).replaceAllUsesWith(simpler);
  });
}

bool isTFloat32(Value widened) {
  auto call = widened.getDefiningOp<thread::FunctionOp>();
  return call && call.getName() == "tw::fromTFloat32";
}

/// As with any other float, a product of tfloat32s may be fused into a sum, and is then not rounded.
void fuseProduct(arith::AddFOp sum) {
  auto argumentOf = [](Value value, StringRef name) {
    auto call = value ? value.getDefiningOp<thread::FunctionOp>() : nullptr;
    return call && call.getName() == name && value.hasOneUse() ? call.getArguments().front() : Value();
  };
  for (OpOperand &term : sum->getOpOperands())
    if (Value exact = argumentOf(argumentOf(term.get(), "tw::fromTFloat32"), "tw::toTFloat32"))
      if (auto product = exact.getDefiningOp<arith::MulFOp>();
          product && llvm::all_of(product->getOperands(), isTFloat32))
        term.set(product);
}

void eliminateCommon(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, module);
}

/// The symbol parameter that a size is, perhaps widened.
BlockArgument symbolOf(Value size, tile::FuncOp func) {
  facts::LinearForm form = facts::linearFormOf(size);
  auto argument = form.terms.size() == 1 ? dyn_cast<BlockArgument>(form.terms[0].first) : BlockArgument();
  if (!argument || argument.getOwner() != func.getBody() || form.constant != 0)
    return {};
  auto parameter = cast<DictionaryAttr>(func.getParameters()[argument.getArgNumber()]);
  return parameter.getAs<StringAttr>("kind") == "symbol" ? argument : BlockArgument();
}

/// Whether a user of a tensor reaches several elements of a row at once, or could if its loop were widened.
bool runsAlongRows(Operation *user) {
  if (auto region = dyn_cast<tile::RegionOp>(user))
    return region.getExtents().back() != 1 ||
           llvm::any_of(region->getUsers(), [](Operation *op) { return !isa<tile::CopyOp>(op); });
  auto isWidened = [](Value part) {
    if (scf::ForOp loop = scf::getForInductionVarOwner(part))
      return loop.getStaticTripCount().has_value();
    return isa<BlockArgument>(part) && isa<tile::ParallelOp>(part.getParentBlock()->getParentOp());
  };
  return !isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp>(user) ||
         facts::dependsOn(facts::accessesOf(user).front().indices().back(), isWidened);
}

} // namespace

void assumeAlignment(ModuleOp module, PassContext &context) {
  for (auto func : module.getOps<tile::FuncOp>()) {
    facts::Indices facts;
    SmallVector<int64_t> multiples(func.getParameters().size(), 1);
    func.walk([&](tile::TensorOp tensor) {
      auto needsTma = [](Operation *region) { return llvm::any_of(region->getUsers(), hasNoStandIn); };
      // A vector's start is aligned whatever its length.
      if (tensor.getType().getRank() < 2 || llvm::none_of(tensor->getUsers(), runsAlongRows) ||
          (context.isGeneralVariant && llvm::none_of(tensor->getUsers(), needsTma)))
        return;
      int64_t elements = 16 / bytesOf(tensor.getType().getDType());
      SmallVector<Value> lengths(tensor.getStrides().drop_back());
      lengths.push_back(tensor.getSizes().back());
      for (Value length : lengths)
        if (BlockArgument symbol = symbolOf(length, func); symbol && facts.alignmentOf(length) < elements) {
          int64_t &multiple = multiples[symbol.getArgNumber()];
          multiple = std::max(multiple, elements / facts.alignmentOf(length));
        }
    });
    Builder builder(module.getContext());
    SmallVector<Attribute> parameters(func.getParameters().getValue());
    for (auto [index, multiple] : llvm::enumerate(multiples)) {
      if (multiple == 1)
        continue;
      NamedAttrList parameter(cast<DictionaryAttr>(parameters[index]));
      parameter.set(facts::multipleKey, builder.getI64IntegerAttr(multiple));
      parameters[index] = parameter.getDictionary(module.getContext());
      context.variant.preconditions.push_back({launch::Expr::parameter(static_cast<int64_t>(index)), multiple});
    }
    func.setParametersAttr(builder.getArrayAttr(parameters));
  }
}

void simplify(ModuleOp module, PassContext &) {
  foldByRanges(module);
  module.walk(fuseProduct);
  // Loops keep their form: one that runs once may still be pipelined, and the author wants to see that it was.
  RewritePatternSet patterns(module.getContext());
  scf::IfOp::getCanonicalizationPatterns(patterns, module.getContext());
  arith::SelectOp::getCanonicalizationPatterns(patterns, module.getContext());
  (void)applyPatternsGreedily(
      module, std::move(patterns),
      GreedyRewriteConfig().setUseTopDownTraversal().setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
  eliminateCommon(module);
}

void cleanUp(ModuleOp module, PassContext &) {
  eliminateCommon(module);
  module.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() != 0 && isOpTriviallyDead(op))
      op->erase();
  });
}

} // namespace tw::passes
