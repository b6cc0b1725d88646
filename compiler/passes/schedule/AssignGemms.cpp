// Gives a gemm that is too small to share to the first warp group, with all the work on its result.
//
// Warp groups that share 64 rows each read all of A, which takes longer than multiplying a few columns, and they meet
// at a barrier for each sum over a row. One group alone can keep the tensor cores busy. The others get what they need
// of its fragments through shared memory.
#include "facts/AccessesTo.h"
#include "facts/Ownership.h"
#include "ir/Holds.h"
#include "ir/Roles.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Schedule.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t groupRows = 64;
/// With more columns than this, a group's multiplications take as long as its reads.
constexpr int64_t narrowColumns = 32;
constexpr int64_t maxSharedElements = 256;
/// Of an operand that each group holds in registers.
constexpr int64_t maxHeldColumns = 64;

bool isSharedTile(Value operand) {
  tile::RegionOp region = tile::regionOf(operand);
  return region.getBufferType().getScope() == tile::Scope::Shared && !facts::hasViews(facts::allocOf(operand)) &&
         region.getBufferType().getShape().back() % 16 == 0 &&
         llvm::all_of(region.getOffsets(), [](Value offset) { return facts::Indices().alignmentOf(offset) >= 64; });
}

bool isNarrow(tile::GemmOp gemm, int64_t groups) {
  return gemm.getM() == groupRows && gemm.getN() % (8 * groups) == 0 &&
         gemm.getN() <= narrowColumns * std::min<int64_t>(groups, 4) && isSharedTile(gemm.getA()) &&
         isSharedTile(gemm.getB()) && !gemm.getAsync() && !gemm.getMetadata() &&
         bitsOf(tile::regionOf(gemm.getA()).getBufferType().getDType()) == 16 && pipelineAround(gemm);
}

class GemmAssigner {
public:
  GemmAssigner(tile::LaunchOp launch, PassContext &context) : launch_(launch), context_(context) {
    for (const facts::Access &access : facts::accessesOf(launch))
      if (access.scope == tile::Scope::Fragment) {
        Operation *loop = access.op()->getParentOfType<tile::ParallelOp>();
        statements_[loop ? loop : access.op()].push_back(access);
      }
  }

  void run() {
    SmallVector<tile::GemmOp> narrow;
    for (tile::GemmOp gemm : collect<tile::GemmOp>(launch_)) {
      if (isNarrow(gemm, launch_.getThreads() / warpGroupSize))
        narrow.push_back(gemm);
      else
        for (const facts::Access &access : statements_.lookup(gemm))
          wide_.insert(access.root);
    }
    if (narrow.empty() || wide_.empty())
      return;
    spread(wide_, [](const facts::Access &access) { return access.writes; });
    for (tile::GemmOp gemm : narrow)
      own_.insert(facts::rootOf(gemm.getC()));
    spread(own_, [&](const facts::Access &access) { return !touches(statementOf(access), wide_); });
    if (!isPossible() || !context_.tuning.choice("one-group").value_or(sumsRows()))
      return;
    for (auto &[statement, accesses] : statements_)
      if (touches(statement, wide_))
        share(statement, accesses);
      else if (touches(statement, own_))
        moved_.push_back(statement);
    for (tile::GemmOp gemm : collect<tile::GemmOp>(launch_))
      if (touches(gemm, wide_) && isFedByFirstGroup(gemm))
        passThroughRegisters(gemm.getAMutable());
    formRoles();
    context_.hasLowerRung = true;
    for (tile::GemmOp gemm : narrow)
      context_.note(Note::Kind::Gemm, gemm.getLoc(), "by the first warp group alone",
                    "shared among the groups, it would wait for shared memory, and its rows for barriers");
  }

private:
  static Operation *statementOf(const facts::Access &access) {
    Operation *loop = access.op()->getParentOfType<tile::ParallelOp>();
    return loop ? loop : access.op();
  }

  bool touches(Operation *statement, const DenseSet<Value> &fragments) const {
    return llvm::any_of(statements_.find(statement)->second,
                        [&](const facts::Access &access) { return fragments.contains(access.root); });
  }

  /// Adds the fragments that `joins` accepts of each statement that touches the set.
  void spread(DenseSet<Value> &fragments, function_ref<bool(const facts::Access &)> joins) {
    for (size_t known = 0; known != fragments.size();) {
      known = fragments.size();
      for (auto &[statement, accesses] : statements_)
        if (touches(statement, fragments))
          for (const facts::Access &access : accesses)
            if (joins(access))
              fragments.insert(access.root);
    }
  }

  bool sumsRows() const {
    return llvm::any_of(collect<tile::ReduceOp>(launch_), [&](tile::ReduceOp reduce) {
      return own_.contains(facts::rootOf(reduce.getSource())) && reduce.getAxis() == 1 && pipelineAround(reduce);
    });
  }

  /// Which thread does what may not show, and the other groups may only read a little.
  bool isPossible() const {
    return llvm::all_of(statements_, [&](const auto &entry) {
      auto loop = dyn_cast<tile::ParallelOp>(entry.first);
      return llvm::all_of(entry.second, [&](const facts::Access &access) {
        tile::AllocOp fragment = facts::allocOf(access.root);
        if (!own_.contains(access.root))
          return true;
        if (wide_.contains(access.root) || fragment.getLayoutAttr() || isa<tile::AccumulateOp>(access.op()))
          return false;
        if (touches(entry.first, wide_))
          return loop && llvm::product_of(fragment.getType().getShape(), int64_t{1}) <= maxSharedElements;
        return loop ? isPlain(loop)
                    : isa<tile::GemmOp, tile::FillOp, tile::ReduceOp>(entry.first) || isPlainCopy(entry.first);
      });
    });
  }

  static bool isPlain(tile::ParallelOp loop) {
    return !loop.getLayoutAttr() && !facts::observesThreads(loop) &&
           llvm::none_of(facts::accessesOf(loop), [](const facts::Access &access) {
             return access.writes && access.scope == tile::Scope::Local;
           });
  }

  static bool isPlainCopy(Operation *op) {
    auto copy = dyn_cast<tile::CopyOp>(op);
    return copy && !copy.getLayoutAttr() && llvm::none_of(facts::accessesOf(op), [](const facts::Access &access) {
             return access.scope == tile::Scope::Local;
           });
  }

  void share(Operation *statement, ArrayRef<facts::Access> accesses) {
    DenseMap<Value, Value> copies;
    for (const facts::Access &access : accesses) {
      if (!own_.contains(access.root))
        continue;
      ir::Builder builder(statement->getLoc(), statement);
      tile::AllocOp fragment = facts::allocOf(access.root);
      Value &tile = tiles_[access.root];
      if (!tile)
        tile = createBuffer(builder, fragment.getName() + ".shared", fragment.getType().getShape(),
                            fragment.getType().getDType(), tile::Scope::Shared);
      Value &copy = copies[access.root];
      if (!copy) {
        moved_.push_back(tile::CopyOp::create(builder, wholeOf(builder, fragment), wholeOf(builder, tile), false));
        copy = handsOver(statement) ? loadWhole(builder, tile) : tile;
      }
      redirect(*access.operand, copy);
    }
  }

  /// `hand-over` spares the first group the trip through shared memory, if all read the tile into registers.
  bool handsOver(Operation *statement) const {
    return context_.tuning.choice("hand-over") != 0 && isa<scf::ForOp>(statement->getParentOp());
  }

  static Value loadWhole(ir::Builder &builder, Value tile) {
    tile::BufferType type = tile::bufferTypeOf(tile);
    Value held =
        createBuffer(builder, facts::nameOf(tile) + ".held", type.getShape(), type.getDType(), tile::Scope::Fragment);
    tile::CopyOp::create(builder, wholeOf(builder, tile), wholeOf(builder, held), false);
    return held;
  }

  /// Whether A is a small tile that the first group writes in each trip, for this gemm alone.
  bool isFedByFirstGroup(tile::GemmOp gemm) const {
    tile::BufferType type = tile::regionOf(gemm.getA()).getBufferType();
    if (!handsOver(gemm) || !isSharedTile(gemm.getA()) || !isSharedTile(gemm.getB()) ||
        !tile::regionOf(gemm.getA()).isWhole() || gemm.getM() != groupRows || gemm.getTransposeA() || gemm.getAsync() ||
        gemm.getMetadata() || bitsOf(type.getDType()) != 16 || gemm.getK() > maxHeldColumns)
      return false;
    SmallVector<facts::Access> accesses = facts::accessesTo(facts::rootOf(gemm.getA()), launch_);
    Operation *writer = statementOf(accesses.front());
    return accesses.size() == 2 && accesses.front().writes && writer->getBlock() == gemm->getBlock() &&
           llvm::is_contained(moved_, writer);
  }

  static void passThroughRegisters(OpOperand &operand) {
    ir::Builder builder(operand.getOwner()->getLoc(), operand.getOwner());
    redirect(operand, loadWhole(builder, facts::rootOf(operand.get())));
  }

  /// Neighbours share a role. The first that writes shared memory starts another, since a barrier goes before it.
  void formRoles() {
    auto writesShared = [](Operation *op) {
      return llvm::any_of(facts::accessesOf(op), [](const facts::Access &access) {
        return access.writes && access.scope == tile::Scope::Shared;
      });
    };
    for (Operation *statement : moved_) {
      Operation *before = statement->getPrevNode();
      SmallVector<Operation *> pure;
      for (; before && isMemoryEffectFree(before) && !isa<tile::RoleOp>(before); before = before->getPrevNode())
        pure.push_back(before);
      auto role = dyn_cast_if_present<tile::RoleOp>(before);
      if (role && (writesShared(role) || !writesShared(statement))) {
        for (Operation *op : llvm::reverse(pure))
          op->moveBefore(role);
      } else {
        OpBuilder builder(statement);
        role = ir::createRole(builder, statement->getLoc(), {0, warpGroupSize});
      }
      statement->moveBefore(role.getBody(), role.getBody()->end());
    }
  }

  tile::LaunchOp launch_;
  PassContext &context_;
  /// Each op or parallel loop that touches fragments, in program order.
  llvm::MapVector<Operation *, SmallVector<facts::Access>> statements_;
  /// The fragments of all the groups, and those of the first.
  DenseSet<Value> wide_, own_;
  DenseMap<Value, Value> tiles_;
  SmallVector<Operation *> moved_;
};

} // namespace

void assignGemms(tile::LaunchOp launch, PassContext &context) {
  if (context.gpu.hasWgmma() && context.ambition == Ambition::Full && launch.getThreads() % warpGroupSize == 0 &&
      launch.getThreads() > warpGroupSize && !launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_wgmma") &&
      !launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_thread_storage_sync") &&
      !ir::holdsAny<tile::RoleOp, tile::WaitOp, tile::ThreadIdOp, tile::CallOp>(launch) &&
      !ir::synchronizesByHand(launch))
    GemmAssigner(launch, context).run();
}

} // namespace tw::passes
