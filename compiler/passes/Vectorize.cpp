// Chooses the instruction for each load and store of a parallel loop: a vector, ldmatrix or stmatrix, or cp.async.
//
// A thread works through its slots in groups. Wide loads are done before the group's iterations and wide stores after
// them, which is right because iterations are independent.
#include "passes/Vectorize.h"

#include "facts/Aliasing.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "layout/Matrix.h"
#include "passes/Contiguity.h"
#include "passes/Obstacle.h"
#include "passes/PackedRuns.h"
#include "passes/Rewrite.h"
#include "passes/ShuffledRuns.h"

#include <set>

using namespace mlir;

namespace tw::passes {
namespace {

class LoopVectorizer {
public:
  LoopVectorizer(tile::ParallelOp loop, facts::Indices &facts, PassContext &context)
      : loop_(loop), layout_(loop.getLayoutAttr().getValue()), facts_(facts), context_(context), builder_(loop),
        accesses_(facts::accessesOf(loop)), written_(facts::writtenRoots(loop)), work_(loop.getBody()) {
    for (auto [index, axis] : llvm::enumerate(layout_.axes())) {
      if (axis.digits.empty() || axis.digits[0].isThread() || axis.digits[0].stride != 1)
        continue;
      variable_ = loop.getBody()->getArgument(index);
      run_ = static_cast<int64_t>(llvm::MinAlign(llvm::MinAlign(axis.digits[0].extent, axis.extent), maxVectorBytes));
    }
  }

  void run() {
    extendChoice();
    scf::IfOp guard = findGuard();
    if (guard) {
      work_ = guard.thenBlock();
      // The other side goes element by element.
      llvm::erase_if(accesses_, [&](const facts::Access &access) {
        return guard.getElseRegion().isAncestor(access.op()->getParentRegion());
      });
    }
    ir::ThreadRange threads = ir::threadsOf(loop_);
    bool warpIsWhole = !guard && threads.first % warpSize == 0 && threads.count % warpSize == 0;
    for (const facts::Access &access : llvm::make_filter_range(accesses_, isInMemory))
      if (!tile::regionOf(access.operand->get()))
        choices_.push_back(choose(access, warpIsWhole));
    chooseAsyncCopy();
    int64_t group = 1;
    for (const Choice &choice : choices_) {
      apply(choice);
      group = std::max(group, choice.elements);
    }
    loop_.setGroup(group);
    if (guard && group > 1)
      guard->setAttr(attrs::groupGuard, builder_.getUnitAttr());
    describe();
    for (const Choice &choice : choices_)
      hintIfNarrow(choice);
  }

private:
  struct Choice {
    facts::Access access;
    int64_t elements = 1;
    int64_t matrices = 0;
    bool isRagged = false;
    StringRef reason;
    int64_t stepsPerElement = 1;
    ShuffledRun shuffle;

    int64_t bytes() const {
      return (shuffle.width > 1 ? shuffle.width : elements / stepsPerElement) *
             bytesOf(tile::bufferTypeOf(access.operand->get()).getDType());
    }
  };

  /// Whether a value can be computed for a whole group before any of its iterations has run.
  bool isKnownEarly(Value value) const {
    return !facts::dependsOn(value, [&](Value part) {
      Operation *op = part.getDefiningOp();
      if (!op || !loop_->isProperAncestor(op))
        return false;
      if (auto load = dyn_cast<tile::LoadOp>(op))
        return written_.contains(facts::rootOf(load.getBuffer()));
      return op->getNumRegions() != 0 || !isMemoryEffectFree(op);
    });
  }

  /// Whether a condition cannot change within an aligned run along the variable, as `base + j < size` cannot when the
  /// base and size are aligned too.
  bool holdsForRun(Value condition) {
    if (!facts::dependsOn(condition, variable_))
      return true;
    Operation *op = condition.getDefiningOp();
    if (isa_and_present<arith::AndIOp, arith::OrIOp>(op))
      return holdsForRun(op->getOperand(0)) && holdsForRun(op->getOperand(1));
    auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
    if (!compare || !llvm::is_contained({arith::CmpIPredicate::slt, arith::CmpIPredicate::sge}, compare.getPredicate()))
      return false;
    facts::LinearForm rest = facts::linearFormOf(compare.getLhs());
    llvm::erase(rest.terms, std::pair(variable_, int64_t{1}));
    auto varies = [&](Value value) { return facts::dependsOn(value, variable_); };
    return llvm::none_of(llvm::make_first_range(rest.terms), varies) && !varies(compare.getRhs()) &&
           std::min(facts_.alignmentOf(rest), facts_.alignmentOf(compare.getRhs())) >= run_;
  }

  /// In `x[i, j] = A[i, j] if inside else 0`, what follows the choice moves into both of its sides. It is then a guard.
  void extendChoice() {
    auto branches = work_->getOps<scf::IfOp>();
    if (!variable_ || !llvm::hasSingleElement(branches))
      return;
    scf::IfOp choice = *branches.begin();
    auto isInTheWay = [&](const facts::Access &access) {
      if (choice->isAncestor(access.op()))
        return !isa<tile::LoadOp>(access.op()) || access.op()->getBlock() != choice.thenBlock();
      bool isAfter = choice->isBeforeInBlock(work_->findAncestorOpInBlock(*access.op()));
      return isAfter ? isInMemory(access) && (access.reads || access.scope == tile::Scope::Global)
                     : !isSharedByRun(access);
    };
    auto isWide = [&](const facts::Access &access) {
      return access.scope == tile::Scope::Global && contiguityOf(access, variable_, facts_).elements > 1;
    };
    auto rest =
        llvm::to_vector(llvm::make_pointer_range(llvm::make_range(std::next(choice->getIterator()), work_->end())));
    auto isPlain = [](Operation *op) { return isa<tile::LoadOp, tile::StoreOp>(op) || isMemoryEffectFree(op); };
    if (choice.getNumResults() == 0 || !isKnownEarly(choice.getCondition()) || !holdsForRun(choice.getCondition()) ||
        !llvm::all_of(rest, isPlain) || llvm::any_of(accesses_, isInTheWay) ||
        llvm::none_of(facts::accessesOf(choice), isWide))
      return;
    OpBuilder builder = OpBuilder::atBlockEnd(work_);
    auto guard = scf::IfOp::create(builder, choice.getLoc(), choice.getCondition(), true);
    for (auto [from, to] :
         {std::pair(choice.elseBlock(), guard.elseBlock()), std::pair(choice.thenBlock(), guard.thenBlock())}) {
      IRMapping mapping;
      mapping.map(choice.getResults(), from->getTerminator()->getOperands());
      to->getOperations().splice(to->begin(), from->getOperations(), from->begin(),
                                 from->getTerminator()->getIterator());
      builder.setInsertionPoint(to->getTerminator());
      for (Operation *op : rest)
        builder.clone(*op, mapping);
    }
    for (Operation *op : llvm::reverse(rest))
      op->erase();
    choice.erase();
    facts_ = facts::Indices();
    accesses_ = facts::accessesOf(loop_);
  }

  /// Whether an access ahead of a guard neither needs a vector nor is disturbed by one.
  bool isSharedByRun(const facts::Access &access) const {
    return !written_.contains(access.root) &&
           (!isInMemory(access) || !facts::dependsOn(access.op()->getResult(0), variable_));
  }

  /// A branch that holds all of the loop's work and is taken for a whole group or not at all.
  scf::IfOp findGuard() {
    auto branch = work_->empty() ? scf::IfOp() : dyn_cast<scf::IfOp>(work_->back());
    if (!variable_ || !branch || branch.getNumResults() != 0 || !isKnownEarly(branch.getCondition()) ||
        !holdsForRun(branch.getCondition()))
      return {};
    bool onlyReadsBefore = llvm::all_of(accesses_, [&](const facts::Access &access) {
      return branch->isAncestor(access.op()) || isSharedByRun(access);
    });
    return onlyReadsBefore ? branch : scf::IfOp();
  }

  /// A load may move before the group if no store precedes it, and a store after it if it is the buffer's last access.
  bool canMove(const facts::Access &access) const {
    if (widestOf(access, context_.gpu) == 1 || access.op()->getBlock() != work_ ||
        !llvm::all_of(access.indices(), [&](Value index) { return isKnownEarly(index); }))
      return false;
    bool isBefore = true;
    for (const facts::Access &other : accesses_) {
      if (other.operand == access.operand)
        isBefore = false;
      else if (facts::mayAlias(other, access) && (access.writes ? !isBefore : isBefore && other.writes))
        return false;
    }
    return true;
  }

  /// The loop axis whose variable an index is, apart from an offset that the whole warp shares.
  std::optional<size_t> axisOf(Value index, int64_t alignment) {
    facts::LinearForm rest = facts::linearFormOf(index);
    for (BlockArgument variable : loop_.getBody()->getArguments()) {
      auto *term = llvm::find(rest.terms, std::pair(Value(variable), int64_t{1}));
      if (term == rest.terms.end())
        continue;
      rest.terms.erase(term);
      if (llvm::any_of(llvm::make_first_range(rest.terms), [&](Value value) { return variesInWarp(value); }) ||
          facts_.alignmentOf(rest) < alignment)
        return std::nullopt;
      return variable.getArgNumber();
    }
    return std::nullopt;
  }

  bool variesInWarp(Value value) const {
    return facts::dependsOn(value, [&](Value part) {
      return isa_and_present<tile::ThreadIdOp, tile::LoadOp, tile::AtomicOp>(part.getDefiningOp()) ||
             (isa<BlockArgument>(part) && part.getParentBlock()->getParentOp() == loop_);
    });
  }

  /// Whether slots up to `count` and from it on are read by different digits, so that their coordinates add.
  bool isDigitBoundary(int64_t count) const {
    for (const layout::Axis &axis : layout_.axes())
      for (const layout::Digit &digit : axis.digits)
        if (!digit.isThread() && digit.stride < count && count < digit.stride * digit.extent &&
            (count % digit.stride != 0 || digit.extent % (count / digit.stride) != 0))
          return false;
    return layout_.slots() % count == 0;
  }

  std::optional<Choice> chooseMatrices(const facts::Access &access) {
    OperandRange indices = access.indices();
    if (access.scope != tile::Scope::Shared || indices.size() < 2 || (access.writes && context_.gpu.capability < 90))
      return std::nullopt;
    // Other lanes give the addresses of a lane's elements, and nothing orders those accesses with the lane's own.
    auto conflicts = [&](const facts::Access &other) {
      return other.root == access.root && other.operand != access.operand && (other.writes || access.writes);
    };
    if (llvm::any_of(accesses_, conflicts))
      return std::nullopt;
    layout::SharedLayout tile = sharedLayoutOf(access.operand->get());
    std::optional<size_t> row = axisOf(indices[indices.size() - 2], 1);
    std::optional<size_t> column = axisOf(indices.back(), 16 / tile.elementBytes);
    if (!row || !column || tile.shape.back() * tile.elementBytes % 16 != 0 ||
        llvm::any_of(indices.drop_back(2), [&](Value index) { return variesInWarp(index); }))
      return std::nullopt;
    bool transposed = tile.elementBytes == 2 && layout::holdsMatrices(layout_, *column, *row, 2);
    if (!transposed && !layout::holdsMatrices(layout_, *row, *column, tile.elementBytes))
      return std::nullopt;
    int64_t count = 4;
    while (!isDigitBoundary(count * 4 / tile.elementBytes))
      count /= 2;
    return Choice{access, count * 4 / tile.elementBytes, transposed ? -count : count};
  }

  Choice choose(const facts::Access &access, bool warpIsWhole) {
    if (!canMove(access))
      return {.access = access, .reason = "it is conditional, or ordered with another access"};
    if (std::optional<Choice> matrices = warpIsWhole ? chooseMatrices(access) : std::nullopt)
      return *matrices;
    if (!variable_)
      return {.access = access, .reason = "a thread holds no neighbouring elements"};
    if (auto [steps, stepsPerElement] = packedRunOf(access, variable_, facts_); steps != 0 && run_ >= stepsPerElement)
      return {.access = access, .elements = std::min(steps, run_), .stepsPerElement = stepsPerElement};
    Contiguity contiguity = contiguityOf(access, variable_, facts_);
    if (auto load = dyn_cast<tile::LoadOp>(access.op()); load && contiguity.elements == 0)
      if (ShuffledRun shuffle = shuffledRunOf(load, variable_, run_, facts_); shuffle.width > 1)
        return {.access = access, .elements = run_, .shuffle = std::move(shuffle)};
    if (isa<tile::AtomicOp>(access.op()))
      contiguity.elements = std::min(contiguity.uncutElements, widestOf(access, context_.gpu));
    int64_t elements = std::clamp<int64_t>(contiguity.elements, 1, run_);
    return {access, elements, 0, elements > std::max<int64_t>(contiguity.uncutElements, 1),
            run_ < contiguity.elements ? "a thread holds no more neighbouring elements" : contiguity.reason};
  }

  /// cp.async moves 4, 8 or 16 bytes unchanged, and fills all or none of them with zeros.
  void chooseAsyncCopy() {
    if (!loop_->hasAttr(attrs::via))
      return;
    auto store = choices_.size() == 2 ? dyn_cast<tile::StoreOp>(choices_[1].access.op()) : tile::StoreOp();
    if (store && store.getValue().getDefiningOp() == choices_[0].access.op() && store->getBlock() == loop_.getBody()) {
      Choice common = choices_[0].elements < choices_[1].elements ? choices_[0] : choices_[1];
      if (choices_[0].isRagged)
        common.elements = std::min(common.elements, contiguityOf(choices_[0].access, variable_, facts_).uncutElements);
      if (common.bytes() >= 4 && choices_[1].matrices == 0 && choices_[0].stepsPerElement == 1 &&
          choices_[0].shuffle.width == 1) {
        for (Choice &choice : choices_)
          choice = {choice.access, common.elements, 0, false, common.reason};
        loop_->setAttr(attrs::asyncBytes, builder_.getI64IntegerAttr(common.bytes()));
        return;
      }
    }
    if (goesVia(loop_, attrs::viaAsync))
      loop_->removeAttr(attrs::via);
  }

  void apply(const Choice &choice) {
    Operation *op = choice.access.op();
    if (choice.matrices != 0)
      op->setAttr(attrs::matrices, builder_.getI64IntegerAttr(choice.matrices));
    if (choice.elements > 1 || choice.matrices != 0)
      op->setAttr(attrs::vector, builder_.getI64IntegerAttr(choice.elements));
    if (choice.stepsPerElement > 1)
      op->setAttr(stepsPerElementAttr, builder_.getI64IntegerAttr(choice.stepsPerElement));
    if (choice.shuffle.width > 1) {
      SmallVector<int64_t> numbers = {choice.shuffle.width};
      llvm::append_range(numbers, choice.shuffle.places);
      op->setAttr(shuffleAttr, builder_.getDenseI64ArrayAttr(numbers));
    }
    if (choice.isRagged)
      op->setAttr(attrs::ragged, builder_.getUnitAttr());
  }

  static std::string instructionOf(const Choice &choice) {
    bool writes = choice.access.writes;
    if (choice.matrices != 0)
      return llvm::formatv("{0}matrix.x{1}{2}", writes ? "st" : "ld", std::abs(choice.matrices),
                           choice.matrices < 0 ? ".trans" : "");
    return llvm::formatv("{0}.{1}, {2} B", isa<tile::AtomicOp>(choice.access.op()) ? "atom" : (writes ? "st" : "ld"),
                         tile::stringifyScope(choice.access.scope), choice.bytes());
  }

  /// Only alignment is the author's to mend, and not where a loop reads its neighbours too, as a stencil does.
  void hintIfNarrow(const Choice &choice) {
    constexpr int64_t leastRowBytes = 64;
    const facts::Access &access = choice.access;
    Value tensor = access.operand->get();
    if (access.scope != tile::Scope::Global || choice.bytes() >= maxVectorBytes || isa<tile::AtomicOp>(access.op()))
      return;
    DType dtype = tile::bufferTypeOf(tensor).getDType();
    auto isElsewhere = [&](const facts::Access &other) {
      return other.root == access.root && !llvm::equal(other.indices(), access.indices());
    };
    if (layout_.slots() * bytesOf(dtype) < maxVectorBytes || llvm::any_of(accesses_, isElsewhere) || !canMove(access))
      return;
    for (auto [variable, axis] : llvm::zip_equal(loop_.getBody()->getArguments(), layout_.axes())) {
      Contiguity contiguity = contiguityOf(access, variable, facts_);
      if (!contiguity.unalignedAxis || contiguity.elements > choice.elements ||
          axis.extent * bytesOf(dtype) < leastRowBytes)
        continue;
      Obstacle obstacle{contiguity.reason.str()};
      if (*contiguity.unalignedAxis + 1 == access.indices().size())
        obstacle.cure = cureForOffset(access.indices().back(), dtype);
      else if (auto stride =
                   ir::constantOf(tensor.getDefiningOp<tile::TensorOp>().getStrides()[*contiguity.unalignedAxis]))
        obstacle.cure = llvm::formatv("Rows that lie {0} elements apart, not {1}, would allow it.",
                                      llvm::alignTo(*stride, maxVectorBytes / bytesOf(dtype)), *stride);
      hintAt(access.op(), Code::NarrowAccess,
             llvm::formatv("`{0}` is {1} {2} B at a time, not {3}", facts::nameOf(tensor),
                           access.writes ? "stored" : "loaded", choice.bytes(), maxVectorBytes)
                 .str(),
             obstacle, context_);
    }
  }

  void describe() {
    auto why = loop_->getAttrOfType<StringAttr>(attrs::why);
    if (!why && !loop_->hasAttr(attrs::authored))
      return;
    SetVector<std::string, SmallVector<std::string>, std::set<std::string>> instructions;
    SetVector<std::string, SmallVector<std::string>, std::set<std::string>> reasons;
    if (!why)
      instructions.insert(llvm::formatv("{0} per thread", layout_.slots()));
    else if (!why.empty())
      reasons.insert(why.str());
    bool isAsync = loop_->hasAttr(attrs::asyncBytes);
    for (const Choice &choice : choices_) {
      instructions.insert(isAsync ? llvm::formatv("cp.async, {0} B", choice.bytes()) : instructionOf(choice));
      if (choice.matrices == 0 && choice.bytes() < maxVectorBytes && !choice.reason.empty() &&
          (why || choice.access.scope == tile::Scope::Global))
        reasons.insert(
            llvm::formatv("narrow on `{0}`: {1}", facts::nameOf(choice.access.operand->get()), choice.reason));
    }
    context_.note(why ? Note::Kind::Copy : Note::Kind::Loop, loop_.getLoc(),
                  instructions.empty() ? "in registers" : llvm::join(instructions, "; "), llvm::join(reasons, "; "));
  }

  tile::ParallelOp loop_;
  const layout::Layout &layout_;
  facts::Indices &facts_;
  PassContext &context_;
  Builder builder_;
  SmallVector<facts::Access> accesses_;
  DenseSet<Value> written_;
  Block *work_;
  /// The variable that a thread's first slots step through, and how many of them, as a power of two.
  Value variable_;
  int64_t run_ = 1;
  SmallVector<Choice> choices_;
};

} // namespace

void vectorizeLoop(tile::ParallelOp loop, facts::Indices &facts, PassContext &context) {
  LoopVectorizer(loop, facts, context).run();
}

void vectorize(tile::LaunchOp launch, PassContext &context) {
  facts::Indices facts;
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch))
    if (loop.getLayoutAttr())
      vectorizeLoop(loop, facts, context);
}

} // namespace tw::passes
