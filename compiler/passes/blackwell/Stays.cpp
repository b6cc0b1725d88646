// Rewrites the gemms of a stay, and brings their accumulator to tensor memory and back.
#include "facts/AccessesTo.h"
#include "facts/Aliasing.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/Zero.h"
#include "passes/blackwell/Promote.h"
#include "passes/blackwell/Tmem.h"

#include <deque>

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// The last statement before `op`, in its block, that uses the fragment; or null.
Operation *lastUseBefore(tile::AllocOp fragment, Operation *op) {
  do
    op = op->getPrevNode();
  while (op && facts::accessesTo(fragment, op).empty());
  return op;
}

/// Whether the statement sets every element of the fragment from other values, and writes nothing else.
bool setsWhole(tile::AllocOp fragment, Operation *op) {
  if (auto fill = dyn_cast<tile::FillOp>(op))
    return facts::allocOf(fill.getDest()) == fragment && tile::regionOf(fill.getDest()).isWhole();
  auto isSole = [](Block &block, function_ref<bool(Operation *)> sets) {
    auto effects = llvm::filter_to_vector(llvm::make_pointer_range(block), [](Operation *inner) {
      return !isMemoryEffectFree(inner) && !wouldOpBeTriviallyDead(inner);
    });
    return effects.size() == 1 && sets(effects.front());
  };
  if (auto loop = dyn_cast<tile::ParallelOp>(op))
    return llvm::equal(loop.getStaticShape().value_or(SmallVector<int64_t, 4>()), fragment.getType().getShape()) &&
           facts::accessesTo(fragment, loop).size() == 1 && isSole(*loop.getBody(), [&](Operation *inner) {
             auto store = dyn_cast<tile::StoreOp>(inner);
             return store && store.getBuffer() == fragment.getResult() &&
                    llvm::equal(store.getIndices(), loop.getBody()->getArguments());
           });
  return isa<scf::IfOp>(op) && op->getNumResults() == 0 &&
         llvm::none_of(facts::accessesTo(fragment, op), [](const facts::Access &access) { return access.reads; }) &&
         llvm::all_of(op->getRegions(), [&](Region &arm) {
           return !arm.empty() && isSole(arm.front(), [&](Operation *inner) { return setsWhole(fragment, inner); });
         });
}

/// A mask of zeros and infinities stays a choice that leaves the element alone.
Value addTo(ir::Builder &builder, Value old, Value value) {
  if (isZero(value))
    return old;
  if (auto choice = value.getDefiningOp<arith::SelectOp>();
      choice && (isZero(choice.getTrueValue()) || isZero(choice.getFalseValue()))) {
    Value first = addTo(builder, old, choice.getTrueValue());
    return arith::SelectOp::create(builder, choice.getCondition(), first, addTo(builder, old, choice.getFalseValue()));
  }
  if (isa<FloatType>(old.getType()))
    return arith::AddFOp::create(builder, old, value);
  return arith::AddIOp::create(builder, old, value);
}

/// Makes a statement of `setsWhole` add its values.
void turnIntoSum(tile::AllocOp fragment, Operation *start) {
  for (const facts::Access &access : facts::accessesTo(fragment, start)) {
    ir::Builder builder(access.op()->getLoc(), access.op());
    Value value = access.op()->getOperand(0);
    auto add = [&](ValueRange at) {
      tile::StoreOp::create(builder, addTo(builder, tile::LoadOp::create(builder, fragment, at), value), fragment, at);
    };
    if (auto store = dyn_cast<tile::StoreOp>(access.op()))
      add(store.getIndices());
    else if (!isZero(value))
      createParallel(builder, fragment.getType().getShape(), add);
    access.op()->erase();
  }
}

class Mover {
public:
  explicit Mover(const Stay &stay)
      : stay_(stay), fragment_(stay.fragment), builder_(fragment_.getLoc(), stay.gemms.front()) {}

  void replaceGemms() {
    tile::BufferType type = fragment_.getType();
    sum_ = createBuffer(builder_, fragment_.getName() + ".tmem", type.getShape(), type.getDType(), tile::Scope::Tmem);
    for (tile::GemmOp gemm : stay_.gemms) {
      builder_.setInsertionPoint(gemm);
      blackwell::GemmOp twin = gemms_.emplace_back(createTwin(gemm, sum_));
      ir::Builder builder(gemm.getLoc(), twin);
      if (isInTmem(twin.getA()))
        tile::CopyOp::create(builder, gemm.getA(), twin.getA(), false);
      gemm.erase();
    }
    fragment_->setAttr(promotedAttr, builder_.getUnitAttr());
  }

  void connect() {
    builder_.setLoc(gemms_.front().getLoc());
    StringRef why = !stay_.loop ? "its result goes to registers at once"
                    : stay_.isVisited
                        ? "its accumulator is kept in tensor memory, and fetched for the loop's other work"
                        : "the loop only multiplies into its accumulator, which is kept in tensor memory";
    sum_->setAttr(attrs::why, builder_.getStringAttr(why));
    if (stay_.loop ? connectLoop(stay_.loop) : connectRun())
      sum_->setAttr(afreshAttr, builder_.getUnitAttr());
  }

private:
  void copy(Value source, Value dest) {
    Value from = wholeOf(builder_, source);
    tile::CopyOp::create(builder_, from, wholeOf(builder_, dest), false);
  }

  void clearAlso(blackwell::GemmOp gemm, Value condition) {
    gemm.getClearMutable().set(builder_.createOrFold<arith::OrIOp>(condition, gemm.getClear()));
  }

  /// Each of these two says whether the gemms start afresh.
  bool connectRun() {
    builder_.setInsertionPoint(gemms_.front());
    if (stay_.start)
      clearAlso(gemms_.front(), ir::createInt(builder_, builder_.getLoc(), 1, 1));
    bool isAfresh = matchPattern(gemms_.front().getClear(), m_One());
    if (!isAfresh)
      copy(fragment_, sum_);
    builder_.setInsertionPointAfter(gemms_.back());
    copy(sum_, fragment_);
    if (stay_.start) {
      stay_.start->moveBefore(builder_.getInsertionBlock(), builder_.getInsertionPoint());
      turnIntoSum(fragment_, stay_.start);
    }
    return isAfresh;
  }

  bool connectLoop(scf::ForOp loop) {
    auto fill = dyn_cast_if_present<tile::FillOp>(lastUseBefore(fragment_, loop));
    if (fill && (stay_.isVisited || !isZero(fill.getValue()) || !setsWhole(fragment_, fill)))
      fill = nullptr;
    bool isDirect = gemms_.front()->getParentOp() == loop;
    bool isAfresh = fill || (!stay_.isVisited && isDirect && clearsAtFirst(loop, gemms_.front().getClear()));
    bool isSet = llvm::any_of(facts::accessesTo(fragment_, fragment_->getParentOp()),
                              [](const facts::Access &access) { return access.writes; });
    if (stay_.isVisited)
      fetchForVisits(loop);
    builder_.setInsertionPoint(loop);
    Value hasNoGemm;
    if (!isAfresh)
      copy(fragment_, sum_);
    else
      hasNoGemm = isDirect ? clearInFirstTrip(loop, fill) : clearAtFirstGemm(loop);
    if (!hasNoGemm)
      builder_.setInsertionPointAfter(loop);
    else if (isSet)
      ir::createIf(builder_, hasNoGemm, [&] {
        if (fill)
          tile::FillOp::create(builder_, fill.getValue(), wholeOf(builder_, sum_));
        else
          copy(fragment_, sum_);
      });
    copy(sum_, fragment_);
    if (fill)
      fill.erase();
    return isAfresh;
  }

  /// These two give the condition, after the loop, that no gemm has run; null if one always has.
  Value clearInFirstTrip(scf::ForOp loop, tile::FillOp fill) {
    Int start(builder_, loop.getLowerBound());
    builder_.setInsertionPoint(gemms_.front());
    if (fill)
      clearAlso(gemms_.front(), Int(builder_, loop.getInductionVar()).compare(arith::CmpIPredicate::eq, start));
    builder_.setInsertionPointAfter(loop);
    facts::Indices facts;
    if (facts.rangeOf(loop.getLowerBound()).high < facts.rangeOf(loop.getUpperBound()).low)
      return {};
    return start.compare(arith::CmpIPredicate::sge, Int(builder_, loop.getUpperBound()));
  }

  Value clearAtFirstGemm(scf::ForOp loop) {
    Value started = createBuffer(builder_, fragment_.getName() + ".started", {}, DType::Int32, tile::Scope::Local);
    auto set = [&](int value) { tile::StoreOp::create(builder_, Int(builder_, value), started, ValueRange()); };
    auto isUnset = [&] { return Int(builder_, tile::LoadOp::create(builder_, started, ValueRange())).equals(0); };
    set(0);
    for (blackwell::GemmOp gemm : gemms_) {
      builder_.setInsertionPoint(gemm);
      clearAlso(gemm, isUnset());
      set(1);
    }
    builder_.setInsertionPointAfter(loop);
    return isUnset();
  }

  /// The fragment is fetched once for all the statements between two of its gemms.
  void fetchForVisits(scf::ForOp loop) {
    Operation *last = nullptr;
    bool isChanged = false;
    for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*loop.getBody()))) {
      if (llvm::is_contained(gemms_, op) || op->hasTrait<OpTrait::IsTerminator>()) {
        if (std::exchange(isChanged, false)) {
          builder_.setInsertionPointAfter(last);
          copy(fragment_, sum_);
        }
        last = nullptr;
      }
      for (const facts::Access &access : facts::accessesTo(fragment_, op)) {
        isChanged |= access.writes;
        builder_.setInsertionPoint(op);
        if (!std::exchange(last, op))
          copy(sum_, fragment_);
      }
    }
  }

  const Stay &stay_;
  tile::AllocOp fragment_;
  ir::Builder builder_;
  tile::AllocOp sum_;
  SmallVector<blackwell::GemmOp> gemms_;
};

} // namespace

bool clearsAtFirst(scf::ForOp loop, Value clear) {
  if (matchPattern(clear, m_One()))
    return true;
  if (auto either = clear.getDefiningOp<arith::OrIOp>())
    return clearsAtFirst(loop, either.getLhs()) || clearsAtFirst(loop, either.getRhs());
  auto test = clear.getDefiningOp<arith::CmpIOp>();
  std::optional<int64_t> start = ir::constantOf(loop.getLowerBound());
  return test && test.getPredicate() == arith::CmpIPredicate::eq && test.getLhs() == loop.getInductionVar() &&
         (test.getRhs() == loop.getLowerBound() || (start && ir::constantOf(test.getRhs()) == start));
}

Operation *findStart(const Stay &run) {
  Operation *start = lastUseBefore(run.fragment, run.gemms.front());
  if (!start || !setsWhole(run.fragment, start) ||
      !llvm::all_of(run.gemms, [](tile::GemmOp gemm) { return matchPattern(gemm.getClear(), m_Zero()); }))
    return nullptr;
  SmallVector<facts::Access> reads =
      llvm::filter_to_vector(facts::accessesOf(start), [](const facts::Access &access) { return access.reads; });
  for (Operation *op = start->getNextNode(); !reads.empty() && op != run.gemms.back(); op = op->getNextNode()) {
    SmallVector<facts::Access> writes =
        llvm::filter_to_vector(facts::accessesOf(op), [](const facts::Access &access) { return access.writes; });
    auto isOverwritten = [&](const facts::Access &read) {
      return llvm::any_of(writes, [&](const facts::Access &write) { return facts::mayAlias(read, write); });
    };
    if ((writes.empty() && !isMemoryEffectFree(op) && !wouldOpBeTriviallyDead(op)) ||
        llvm::any_of(reads, isOverwritten))
      return nullptr;
  }
  return start;
}

blackwell::GemmOp createTwin(tile::GemmOp gemm, Value sum) {
  ir::Builder builder(gemm.getLoc(), gemm);
  Value a = gemm.getA();
  if (tile::BufferType type = typeOfMemory(a); type.getScope() == tile::Scope::Fragment) {
    tile::AllocOp held =
        createBuffer(builder, facts::nameOf(a) + ".tmem", type.getShape(), type.getDType(), tile::Scope::Tmem);
    held->setLoc(facts::rootOf(a).getLoc());
    a = wholeOf(builder, held);
  }
  return blackwell::GemmOp::create(builder, a, gemm.getB(), wholeOf(builder, sum), gemm.getClear(), nullptr, nullptr,
                                   nullptr, gemm.getTransposeA(), gemm.getTransposeB(), /*pair=*/false, /*waits=*/true);
}

void moveToTmem(ArrayRef<Stay> stays) {
  std::deque<Mover> movers;
  for (const Stay &stay : stays)
    movers.emplace_back(stay).replaceGemms();
  // In program order, so that what one stay leaves in a fragment is a use that the next one sees.
  for (Mover &mover : movers)
    mover.connect();
}

} // namespace tw::passes
