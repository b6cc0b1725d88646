#include "passes/blackwell/Promote.h"

#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Instructions.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

class Promoter {
public:
  Promoter(tile::LaunchOp launch, tile::AllocOp fragment, scf::ForOp loop)
      : launch_(launch), fragment_(fragment), loop_(loop), builder_(fragment.getLoc(), loop) {}

  /// Returns the columns that it took, which are at most `room`.
  int64_t run(int64_t room) {
    tile::BufferType type = fragment_.getType();
    if (!gatherGemms() || type.getRank() != 2 || fragment_.getLayoutAttr() || blackwell::TmemShape(type).columns > room)
      return 0;
    tile::AllocOp sum =
        createBuffer(builder_, fragment_.getName() + ".tmem", type.getShape(), type.getDType(), tile::Scope::Tmem);
    whole_ = wholeOf(builder_, sum);
    SmallVector<blackwell::GemmOp> twins;
    for (tile::GemmOp gemm : gemms_) {
      OpBuilder builder(gemm);
      twins.push_back(blackwell::GemmOp::create(builder, gemm.getLoc(), gemm.getA(), gemm.getB(), whole_,
                                                gemm.getClear(), nullptr, nullptr, nullptr, gemm.getTransposeA(),
                                                gemm.getTransposeB(), /*pair=*/false, /*waits=*/true));
    }
    if (!llvm::all_of(twins, isPossible)) {
      for (blackwell::GemmOp twin : twins)
        twin.erase();
      whole_.getDefiningOp()->erase();
      sum.erase();
      return 0;
    }
    for (tile::GemmOp gemm : gemms_)
      gemm.erase();
    connect(twins.front());
    fragment_->setAttr(promotedAttr, builder_.getUnitAttr());
    return columnsOf(sum);
  }

private:
  static bool isPossible(blackwell::GemmOp gemm) {
    Tcgen05Mma instruction(gemm);
    return gemm.getK() % instruction.depth == 0 && instruction.obstacle().reason.empty() &&
           Spread::of(tile::regionOf(gemm.getC()), ir::threadsOf(gemm)).value_or(Spread()).threads ==
               ir::threadsOf(gemm);
  }

  bool gatherGemms() {
    for (const facts::Access &access : accessesIn(loop_)) {
      auto gemm = dyn_cast<tile::GemmOp>(access.op());
      auto isShared = [](Value operand) { return typeOfMemory(operand).getScope() == tile::Scope::Shared; };
      if (!gemm || gemm->getParentOp() != loop_ || !isShared(gemm.getA()) || !isShared(gemm.getB()) ||
          gemm.getMetadata() || gemm.getNibbles() || gemm.getAsync() || !tile::regionOf(gemm.getC()).isWhole())
        return false;
      gemms_.push_back(gemm);
    }
    return !gemms_.empty();
  }

  SmallVector<facts::Access> accessesIn(Operation *op) {
    return llvm::filter_to_vector(facts::accessesOf(op),
                                  [&](const facts::Access &access) { return access.root == fragment_.getResult(); });
  }

  /// The fill with zeros that last touches the fragment before the loop, or null.
  tile::FillOp clearBefore() {
    Operation *op = loop_->getPrevNode();
    while (op && accessesIn(op).empty())
      op = op->getPrevNode();
    auto fill = dyn_cast_if_present<tile::FillOp>(op);
    bool isZero = fill && (matchPattern(fill.getValue(), m_PosZeroFloat()) || matchPattern(fill.getValue(), m_Zero()));
    return isZero && tile::regionOf(fill.getDest()).isWhole() ? fill : nullptr;
  }

  void connect(blackwell::GemmOp first) {
    builder_.setLoc(first.getLoc());
    Value registers = wholeOf(builder_, fragment_);
    tile::FillOp fill = clearBefore();
    Int start(builder_, loop_.getLowerBound());
    if (fill) {
      OpBuilder::InsertionGuard guard(builder_);
      builder_.setInsertionPoint(first);
      Value isFirst = Int(builder_, loop_.getInductionVar()).compare(arith::CmpIPredicate::eq, start);
      first.getClearMutable().set(builder_.createOrFold<arith::OrIOp>(isFirst, first.getClear()));
    }
    bool overwrites = fill || clearsAtFirst(loop_, first.getClear());
    if (!overwrites)
      tile::CopyOp::create(builder_, registers, whole_, false);
    builder_.setInsertionPointAfter(loop_);
    facts::Indices facts;
    bool mayBeEmpty = facts.rangeOf(loop_.getLowerBound()).high >= facts.rangeOf(loop_.getUpperBound()).low;
    bool isSet = llvm::any_of(accessesIn(launch_), [](const facts::Access &access) { return access.writes; });
    if (overwrites && mayBeEmpty && isSet)
      ir::createIf(builder_, start.compare(arith::CmpIPredicate::sge, Int(builder_, loop_.getUpperBound())), [&] {
        if (fill)
          tile::FillOp::create(builder_, fill.getValue(), whole_);
        else
          tile::CopyOp::create(builder_, registers, whole_, false);
      });
    tile::CopyOp::create(builder_, whole_, registers, false);
    if (fill)
      fill.erase();
  }

  tile::LaunchOp launch_;
  tile::AllocOp fragment_;
  scf::ForOp loop_;
  ir::Builder builder_;
  SmallVector<tile::GemmOp> gemms_;
  Value whole_;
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

void promoteAccumulators(tile::LaunchOp launch, PassContext &context) {
  // An author who uses tensor memory or roles has arranged them already.
  if (context.tuning.choice("tmem").value_or(1) == 0 || !tmemAccessesOf(launch).empty() ||
      !collect<tile::RoleOp>(launch).empty() || launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_wgmma"))
    return;
  // A block stalls until its columns are free, which they never would be if their holder were waiting for it.
  auto waitsForOthers = [](Operation *op) {
    return isa<thread::GridSyncOp>(op) || (isa<tile::AtomicOp>(op) && op->getParentOfType<scf::WhileOp>());
  };
  if (ir::holds(*launch, waitsForOthers))
    return;
  SetVector<std::pair<Operation *, Operation *>> candidates;
  for (tile::GemmOp gemm : collect<tile::GemmOp>(launch))
    if (isa<scf::ForOp>(gemm->getParentOp()))
      candidates.insert({facts::allocOf(gemm.getC()), gemm->getParentOp()});
  int64_t room = tmemColumns;
  for (auto [fragment, loop] : candidates)
    room -= static_cast<int64_t>(
        llvm::alignTo(Promoter(launch, cast<tile::AllocOp>(fragment), cast<scf::ForOp>(loop)).run(room), 32));
}

} // namespace tw::passes
