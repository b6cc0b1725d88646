// That form is `tile[i, j] = X[row, j]` in a parallel loop, where `row` follows from tensors alone.
//
// A row may also come from a table that the block filled, be masked, or be copied by itself. A load from outside a
// tensor gives zero, so a masked row is row -1.
#include "passes/schedule/ShapeGathers.h"

#include "facts/AccessesTo.h"
#include "facts/Uniformity.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "passes/Rewrite.h"
#include "passes/Zero.h"
#include "passes/schedule/Gather.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

class GatherShaper {
public:
  explicit GatherShaper(tile::LaunchOp launch)
      : launch_(launch), written_(facts::writtenRoots(launch)), uniformity_(launch) {}

  /// Works on a copy, which replaces the loop only if it ends as a gather.
  void shape(tile::ParallelOp loop) {
    if (loop.getLayoutAttr() || !onlyFillsTile(loop))
      return;
    auto twin = cast<tile::ParallelOp>(OpBuilder(loop).clone(*loop));
    SetVector<Operation *> fillers;
    for (tile::LoadOp load : collect<tile::LoadOp>(twin))
      if (Operation *filler = fillerOf(load, twin)) {
        fillers.insert(filler);
        lookUpInTensor(load, filler);
      }
    bool isShaped = !ir::holds(*twin, [&](Operation *op) {
      return !isa<tile::ParallelOp, tile::StoreOp, scf::IfOp, scf::YieldOp>(op) && !isHarmless(op);
    });
    for (scf::IfOp branch : isShaped ? collect<scf::IfOp>(twin) : SmallVector<scf::IfOp>())
      isShaped = isShaped && flatten(branch);
    if (!isShaped || !foldMask(twin))
      return twin.erase();
    loop.erase();
    for (Operation *filler : fillers)
      eraseIfUnread(filler);
  }

  /// `for i in serial(rows): copy(X[row, a:b], tile[i, :])`.
  void joinRowCopies(scf::ForOp loop) {
    auto copy = dyn_cast_if_present<tile::CopyOp>(loop.getBody()->getTerminator()->getPrevNode());
    if (!copy || copy.getAsync() || copy.getLayoutAttr() || stagesOf(loop) > 0)
      return;
    tile::RegionOp source = tile::regionOf(copy.getSource());
    tile::RegionOp dest = tile::regionOf(copy.getDest());
    tile::BufferType type = dest.getBufferType();
    auto isLookup = [](Value value) { return static_cast<bool>(value.getDefiningOp<tile::LoadOp>()); };
    if (type.getScope() != tile::Scope::Shared || type.getRank() != 2 || !isReadOnly(source.getBuffer()) ||
        source.getBufferType().getDType() != type.getDType() || type.getShape()[1] == 1 ||
        dest.getExtents() != ArrayRef<int64_t>{1, type.getShape()[1]} || ir::constantOf(dest.getOffsets()[1]) != 0 ||
        dest.getOffsets()[0] != loop.getInductionVar() || !loop.getInductionVar().getType().isInteger(32) ||
        ir::constantOf(loop.getLowerBound()) != 0 || ir::constantOf(loop.getStep()) != 1 ||
        ir::constantOf(loop.getUpperBound()) != type.getShape()[0] || !facts::dependsOn(source, isLookup))
      return;
    auto prelude = llvm::make_range(loop.getBody()->begin(), copy->getIterator());
    if (!llvm::all_of(prelude, [&](Operation &op) {
          auto load = dyn_cast<tile::LoadOp>(op);
          return isHarmless(&op) || (load && load.getBuffer().getType().getScope() == tile::Scope::Shared &&
                                     facts::rootOf(load.getBuffer()) != facts::rootOf(dest));
        }))
      return;
    ir::Builder builder(copy.getLoc(), loop);
    createParallel(builder, type.getShape(), [&](ValueRange at) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(), at[0]);
      for (Operation &op : prelude)
        builder.clone(op, mapping);
      Value element = loadFromRegion(builder, tile::regionOf(mapping.lookupOrDefault(copy.getSource())), at[1]);
      tile::StoreOp::create(builder, element, mapping.lookupOrDefault(dest.getBuffer()), at);
    })->setAttr(attrs::authored, builder.getUnitAttr());
    loop.erase();
  }

private:
  bool isReadOnly(Value buffer) const {
    return tile::bufferTypeOf(buffer).getScope() == tile::Scope::Global && !written_.contains(facts::rootOf(buffer));
  }

  /// It may also run where a condition kept it from running.
  bool isHarmless(Operation *op) const {
    if (auto load = dyn_cast<tile::LoadOp>(op))
      return isReadOnly(load.getBuffer());
    if (isa<arith::FloorDivSIOp, arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp, tile::FloorModOp>(op))
      return ir::constantOf(op->getOperand(1)) > 0;
    return op->getNumRegions() == 0 && isMemoryEffectFree(op);
  }

  static bool onlyFillsTile(tile::ParallelOp loop) {
    return llvm::all_of(facts::accessesOf(loop), [&](const facts::Access &access) {
      return !access.writes ||
             (access.scope == tile::Scope::Shared && llvm::equal(access.indices(), loop.getBody()->getArguments()));
    });
  }

  /// Whether any thread would store the same in an iteration, since others than its own will repeat it.
  bool isAlikeInAllThreads(Operation *store, tile::ParallelOp loop) const {
    return !facts::dependsOn(cast<tile::StoreOp>(store).getValue(), [&](Value part) {
      return part.getDefiningOp<tile::ThreadIdOp>() ||
             (!loop->isAncestor(part.getParentBlock()->getParentOp()) && !uniformity_.isUniform(part));
    });
  }

  /// The one copy or parallel loop that, before `user`, sets all of the table that is read from tensors; or null.
  Operation *fillerOf(tile::LoadOp load, Operation *user) const {
    auto table = load.getBuffer().getDefiningOp<tile::AllocOp>();
    if (!table || table.getType().getRank() != 1 || table.getType().getScope() == tile::Scope::Local)
      return nullptr;
    SmallVector<facts::Access> writes = facts::accessesTo(table, launch_);
    llvm::erase_if(writes, [](const facts::Access &access) { return !access.writes; });
    if (writes.size() != 1)
      return nullptr;
    Operation *filler = writes.front().op();
    if (auto copy = dyn_cast<tile::CopyOp>(filler)) {
      tile::RegionOp source = tile::regionOf(copy.getSource());
      tile::RegionOp dest = tile::regionOf(copy.getDest());
      if (!isReadOnly(source.getBuffer()) || !dest.isWhole() || dest.getBuffer() != table.getResult() ||
          source.getBufferType().getDType() != table.getType().getDType() || source.getSqueezedShape().size() != 1)
        return nullptr;
    } else {
      auto loop = dyn_cast<tile::ParallelOp>(filler->getParentOp());
      if (!loop || !isa<tile::StoreOp>(filler) || writes.front().operand->get() != table.getResult() ||
          !llvm::equal(writes.front().indices(), loop.getBody()->getArguments()) ||
          ir::constantOf(loop->getOperand(0)) != table.getType().getShape().front() ||
          !isAlikeInAllThreads(filler, loop) || ir::holds(*loop, [&](Operation *op) {
            return op != loop && op != filler && !isa<scf::IfOp>(op) && !isHarmless(op);
          }))
        return nullptr;
      filler = loop;
    }
    Operation *statement = filler->getBlock()->findAncestorOpInBlock(*user);
    return statement && filler->isBeforeInBlock(statement) ? filler : nullptr;
  }

  static void lookUpInTensor(tile::LoadOp load, Operation *filler) {
    ir::Builder builder(load.getLoc(), load);
    Value index = Int(builder, load.getIndices().front()).resize(32);
    Value found;
    if (auto copy = dyn_cast<tile::CopyOp>(filler)) {
      found = loadFromRegion(builder, tile::regionOf(copy.getSource()), index);
    } else {
      Block *body = cast<tile::ParallelOp>(filler).getBody();
      IRMapping mapping;
      mapping.map(body->getArgument(0), index);
      for (Operation &op : *body)
        if (auto store = dyn_cast<tile::StoreOp>(op))
          found = mapping.lookupOrDefault(store.getValue());
        else
          builder.clone(op, mapping);
    }
    load.replaceAllUsesWith(found);
    load.erase();
  }

  void eraseIfUnread(Operation *filler) const {
    if (facts::accessesTo(*facts::writtenRoots(filler).begin(), launch_).size() == 1)
      filler->erase();
  }

  /// Both sides then run, and a select picks between their results, or between what they store.
  static bool flatten(scf::IfOp branch) {
    if (!branch.elseBlock())
      return false;
    SmallVector<tile::StoreOp> first(branch.thenBlock()->getOps<tile::StoreOp>());
    SmallVector<tile::StoreOp> second(branch.elseBlock()->getOps<tile::StoreOp>());
    if (first.size() != second.size() || collect<tile::StoreOp>(branch).size() != 2 * first.size() ||
        first.size() > 1 || (!first.empty() && first[0].getBuffer() != second[0].getBuffer()))
      return false;
    for (Block *side : {branch.thenBlock(), branch.elseBlock()})
      branch->getBlock()->getOperations().splice(branch->getIterator(), side->getOperations(), side->begin(),
                                                 side->getTerminator()->getIterator());
    ir::Builder builder(branch.getLoc(), branch);
    for (auto [result, left, right] :
         llvm::zip_equal(branch.getResults(), branch.thenYield().getOperands(), branch.elseYield().getOperands()))
      result.replaceAllUsesWith(arith::SelectOp::create(builder, branch.getCondition(), left, right));
    if (!first.empty()) {
      first[0].getValueMutable().set(
          arith::SelectOp::create(builder, branch.getCondition(), first[0].getValue(), second[0].getValue()));
      first[0]->moveBefore(branch);
      second[0].erase();
    }
    branch.erase();
    return true;
  }

  /// Returns whether the loop is then a gather.
  static bool foldMask(tile::ParallelOp loop) {
    SmallVector<tile::StoreOp> stores = collect<tile::StoreOp>(loop);
    if (stores.size() != 1)
      return false;
    tile::StoreOp store = stores.front();
    Value column = loop.getBody()->getArgument(1);
    Value value = store.getValue();
    SmallVector<std::pair<Value, bool>> masks;
    while (auto select = value.getDefiningOp<arith::SelectOp>()) {
      bool keeps = isZero(select.getFalseValue());
      if ((!keeps && !isZero(select.getTrueValue())) || facts::dependsOn(select.getCondition(), column))
        return false;
      masks.emplace_back(select.getCondition(), keeps);
      value = keeps ? select.getTrueValue() : select.getFalseValue();
    }
    auto load = value.getDefiningOp<tile::LoadOp>();
    if (!load || load.getIndices().size() < 2 || !facts::dependsOn(load.getIndices().back(), column))
      return false;
    SmallVector<Value> indices(load.getIndices());
    Value *row =
        llvm::find_if(indices, [&](Value index) { return facts::dependsOn(index, loop.getBody()->getArgument(0)); });
    if (row == indices.end() || facts::dependsOn(*row, column))
      return false;
    store->moveBefore(loop.getBody(), loop.getBody()->end());
    ir::Builder builder(load.getLoc(), store);
    Value outside = Int(builder, *row).like(-1);
    for (auto [condition, keeps] : masks)
      *row = arith::SelectOp::create(builder, condition, keeps ? *row : outside, keeps ? outside : *row);
    store.getValueMutable().set(tile::LoadOp::create(builder, load.getBuffer(), indices));
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*loop.getBody())))
      if (&op != store && op.use_empty())
        op.erase();
    SmallVector<tile::LoadOp> lookups = schedule::Gather(loop).lookups();
    return !lookups.empty() &&
           llvm::none_of(lookups, [&](tile::LoadOp each) { return facts::dependsOn(each, column); });
  }

  tile::LaunchOp launch_;
  DenseSet<Value> written_;
  facts::Uniformity uniformity_;
};

} // namespace

void shapeGathers(tile::LaunchOp launch, PassContext &context) {
  if (context.tuning.choice("gathers") == 0)
    return;
  std::optional<GatherShaper> shaper;
  auto canRunAhead = [&](Operation *op) {
    scf::ForOp pipeline = pipelineAround(op);
    if (!pipeline || (stagesOf(pipeline) == 1 && !context.gpu.hasWgmma()))
      return false;
    if (!shaper)
      shaper.emplace(launch);
    return true;
  };
  for (scf::ForOp loop : collect<scf::ForOp>(launch))
    if (canRunAhead(loop))
      shaper->joinRowCopies(loop);
  SmallVector<tile::ParallelOp> loops = collect<tile::ParallelOp>(launch);
  // A table's loop may be erased on the way.
  llvm::erase_if(loops, [](tile::ParallelOp loop) { return loop.getBody()->getNumArguments() != 2; });
  for (tile::ParallelOp loop : loops)
    if (canRunAhead(loop))
      shaper->shape(loop);
}

} // namespace tw::passes
