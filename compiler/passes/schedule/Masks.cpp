// Skips a mask on the tiles that it does not cut: a loop that would leave a fragment as it is, or fill it with the
// zeros that the next wgmma can start from by itself. One test of a corner of the tile decides, for all threads alike.
#include "facts/Uniformity.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/Zero.h"
#include "passes/schedule/Schedule.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// How a value changes as a variable grows: -1, 0 or 1; nothing if that is not known.
using Slope = std::optional<int>;

Slope sumOf(Slope left, Slope right, int sign) {
  if (!left || !right || *left * *right * sign < 0)
    return std::nullopt;
  return *left != 0 ? *left : *right * sign;
}

Slope slopeOf(Value value, Value variable, int depth = 0) {
  if (value == variable || !facts::dependsOn(value, variable))
    return value == variable ? 1 : 0;
  constexpr int maxDepth = 12;
  Operation *op = value.getDefiningOp();
  if (depth > maxDepth)
    return std::nullopt;
  auto of = [&](unsigned operand) { return slopeOf(op->getOperand(operand), variable, depth + 1); };
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return sumOf(of(0), of(1), isa<arith::AddIOp>(op) ? 1 : -1);
  if (isa<arith::ExtSIOp>(op))
    return of(0);
  bool divides = isa<arith::FloorDivSIOp, arith::DivSIOp>(op) ||
                 (isa<arith::DivUIOp>(op) && facts::Indices().rangeOf(op->getOperand(0)).low >= 0);
  if (std::optional<int64_t> factor = divides || isa<arith::MulIOp>(op) ? ir::constantOf(op->getOperand(1)) : 0;
      factor && *factor != 0)
    return sumOf(0, of(0), *factor > 0 ? 1 : -1);
  return std::nullopt;
}

class MaskSkipper {
public:
  MaskSkipper(tile::ParallelOp loop, const facts::Uniformity &uniformity, PassContext &context)
      : loop_(loop), uniformity_(uniformity), context_(context), builder_(loop.getLoc(), loop) {}

  void run() {
    if (!findStore())
      return;
    tile::GemmOp gemm = nextGemm();
    if (gemm && isZero(store_.getValue())) {
      gemm.getClearMutable().set(ir::createInt(builder_, loop_.getLoc(), 1, 1));
      context_.note(Note::Kind::Loop, loop_.getLoc(), "left to the gemm", "it only writes zeros");
      return loop_.erase();
    }
    Operation *choice = store_.getValue().getDefiningOp();
    if (!isa_and_present<arith::SelectOp, scf::IfOp>(choice) || choice->getNumResults() != 1)
      return;
    for (bool outcome : {true, false}) {
      auto branch = dyn_cast<scf::IfOp>(choice);
      Value arm = branch ? (outcome ? branch.thenYield() : branch.elseYield()).getOperand(0)
                         : choice->getOperand(outcome ? 1 : 2);
      Value isInterior = isOldValue(arm) || (gemm && isZero(arm)) ? always(choice->getOperand(0), outcome) : Value();
      if (!isInterior)
        continue;
      if (!isOldValue(arm))
        gemm.getClearMutable().set(isInterior);
      loop_->moveBefore(scf::IfOp::create(builder_, Int(builder_, isInterior).equals(0), false).thenYield());
      return context_.note(Note::Kind::Loop, loop_.getLoc(), "skipped on tiles that the mask does not cut");
    }
  }

private:
  /// The loop's only effect must be one store to each element of a fragment.
  bool findStore() {
    std::optional<SmallVector<int64_t, 4>> shape = loop_.getStaticShape();
    store_ = loop_.getBody()->empty() ? tile::StoreOp() : dyn_cast<tile::StoreOp>(loop_.getBody()->back());
    if (!shape || !store_ || store_.getBuffer().getType().getScope() != tile::Scope::Fragment ||
        store_.getBuffer().getType().getShape() != ArrayRef(*shape) ||
        !llvm::equal(store_.getIndices(), loop_.getBody()->getArguments()))
      return false;
    shape_ = *shape;
    return llvm::all_of(collect<Operation *>(loop_), [&](Operation *op) {
      return op == loop_ || op == store_ || isa<tile::LoadOp, scf::IfOp>(op) || isMemoryEffectFree(op);
    });
  }

  bool isOldValue(Value value) {
    auto load = value.getDefiningOp<tile::LoadOp>();
    return load && load.getBuffer() == store_.getBuffer() && llvm::equal(load.getIndices(), store_.getIndices());
  }

  /// The wgmma that adds to the whole fragment, if that is the next thing to touch it.
  tile::GemmOp nextGemm() {
    Value fragment = store_.getBuffer();
    auto touches = [&](const facts::Access &access) { return access.root == fragment; };
    Operation *op = loop_->getNextNode();
    while (op && llvm::none_of(facts::accessesOf(op), touches))
      op = op->getNextNode();
    auto gemm = dyn_cast_if_present<tile::GemmOp>(op);
    bool adds = gemm && gemm.getWgmma() && matchPattern(gemm.getClear(), m_Zero()) &&
                facts::rootOf(gemm.getC()) == fragment && facts::rootOf(gemm.getA()) != fragment &&
                tile::regionOf(gemm.getC()).isWhole();
    return adds ? gemm : tile::GemmOp();
  }

  /// Whether every thread can work a value out ahead of the loop, given the loop's variables, and gets the same.
  bool isKnownAhead(Value value) {
    return !facts::dependsOn(value, [&](Value part) {
      Operation *op = part.getDefiningOp();
      if (!loop_->isAncestor(part.getParentBlock()->getParentOp()))
        return !uniformity_.isUniform(part);
      if (!op)
        return false;
      auto load = dyn_cast<tile::LoadOp>(op);
      bool isVariable = load && load.getBuffer().getType().getScope() == tile::Scope::Local &&
                        load.getIndices().empty() && uniformity_.isUniform(load.getBuffer());
      return op->getBlock() != loop_.getBody() || op->getNumRegions() != 0 || isa<tile::ThreadIdOp>(op) ||
             !(isVariable || isMemoryEffectFree(op));
    });
  }

  /// Null, or a condition under which `condition` has this outcome in every iteration.
  Value always(Value condition, bool outcome, int depth = 0) {
    constexpr int maxDepth = 6;
    Operation *op = condition.getDefiningOp();
    if (depth < maxDepth && isa_and_present<arith::AndIOp, arith::OrIOp>(op)) {
      Value left = always(op->getOperand(0), outcome, depth + 1);
      Value right = always(op->getOperand(1), outcome, depth + 1);
      if (isa<arith::AndIOp>(op) == outcome)
        return left && right ? ir::createAnd(builder_, left, right) : Value();
      return left && right ? arith::OrIOp::create(builder_, left, right).getResult() : (left ? left : right);
    }
    if (!isKnownAhead(condition))
      return {};
    IRMapping corner;
    for (auto [variable, extent] : llvm::zip_equal(loop_.getBody()->getArguments(), shape_)) {
      Slope slope = slopeOfTruth(condition, variable);
      if (!slope)
        return {};
      corner.map(variable, Value(Int(builder_, (*slope > 0) == outcome ? 0 : extent - 1)));
    }
    for (Operation &part : *loop_.getBody())
      if (part.getNumResults() != 0 && facts::dependsOn(condition, part.getResult(0)))
        builder_.clone(part, corner);
    Value there = corner.lookupOrDefault(condition);
    return outcome ? there : Int(builder_, there).equals(0);
  }

  static Slope slopeOfTruth(Value condition, Value variable) {
    if (!facts::dependsOn(condition, variable))
      return 0;
    using enum arith::CmpIPredicate;
    auto compare = condition.getDefiningOp<arith::CmpIOp>();
    if (!compare || !llvm::is_contained({sge, sgt, sle, slt}, compare.getPredicate()))
      return std::nullopt;
    Slope difference = sumOf(slopeOf(compare.getLhs(), variable), slopeOf(compare.getRhs(), variable), -1);
    return sumOf(0, difference, llvm::is_contained({sge, sgt}, compare.getPredicate()) ? 1 : -1);
  }

  tile::ParallelOp loop_;
  const facts::Uniformity &uniformity_;
  PassContext &context_;
  ir::Builder builder_;
  tile::StoreOp store_;
  SmallVector<int64_t, 4> shape_;
};

} // namespace

void skipMasks(tile::LaunchOp launch, PassContext &context) {
  if (collect<tile::GemmOp>(launch).empty() || !context.tuning.choice("skip-masks").value_or(1))
    return;
  facts::Uniformity uniformity(launch);
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch))
    if (loop->getParentOfType<scf::ForOp>())
      MaskSkipper(loop, uniformity, context).run();
}

} // namespace tw::passes
