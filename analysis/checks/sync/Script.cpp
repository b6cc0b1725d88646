#include "analysis/checks/sync/Script.h"

#include "analysis/checks/sync/Relevance.h"
#include "ir/Blackwell.h"
#include "ir/Holds.h"

using namespace mlir;

namespace tw::checks::sync {
namespace {

using Kind = Step::Kind;

bool hasBarriersOff(tile::LaunchOp launch) {
  return launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_thread_storage_sync");
}

/// Whether foreign code or an address may do what the script would have to know of.
bool hidesSynchronization(Operation *op) {
  if (isa<tile::AddressOp, tile::CallOp>(op) && llvm::any_of(facts::accessesOf(op), [](const facts::Access &access) {
        return access.scope == tile::Scope::Shared && facts::allocOf(access.root).getArrivals();
      }))
    return true;
  if (auto call = dyn_cast<tile::CallOp>(op)) {
    std::string text = (call.getPattern() + op->getParentOfType<tile::LaunchOp>().getPrelude().value_or("")).str();
    return llvm::any_of(std::array{"bar.", "barrier", "syncthreads", "wait", "commit", "arrive"},
                        [&](StringRef word) { return StringRef(text).contains_insensitive(word); });
  }
  return isSyncOp(op) && op->getParentOfType<tile::ParallelOp>();
}

bool isHandshake(Operation *op) {
  return isa<tile::SignalOp, tile::AwaitOp, thread::NamedBarrierOp, thread::ClusterArriveOp, thread::GridSyncOp,
             blackwell::CommitOp>(op);
}

class ScriptWriter {
public:
  ScriptWriter(tile::LaunchOp launch, const Variance &variance, const Gpu &gpu, facts::Indices &indices)
      : variance_(variance), gpu_(gpu), indices_(indices), relevance_(launch, variance),
        script_{.launch = launch, .barriersAreOff = hasBarriersOff(launch)}, formula_(script_.formula) {}

  std::optional<Script> run() {
    tile::LaunchOp launch = script_.launch;
    launch.walk([&](Operation *op) { survey(op); });
    for (const facts::Access &access : facts::accessesOf(launch))
      if (access.scope == tile::Scope::Global && access.writes)
        outputs_.insert(access.root);
      else if (isWatched(access))
        wishFor(access);
    script_.groups = relevance_.formGroups();
    if (script_.groups.empty())
      return std::nullopt;
    for (Value extent : launch->getOperands())
      script_.grid.push_back(read(extent, script_.steps));
    for (Operation &op : llvm::make_range(launch->getBlock()->begin(), launch->getIterator()))
      if (!isa<tile::LaunchOp>(op))
        op.walk([&](Operation *inner) { define(inner, script_.steps); });
    for (Value size : launch->getBlock()->getArguments()) {
      if (size.getType().isInteger())
        script_.sizes.push_back(formula_.add(size));
      script_.guesses |= relevance_.controls(size);
    }
    write(*launch.getBody(), script_.steps);
    script_.rootCount = static_cast<int>(roots_.size());
    return std::move(script_);
  }

private:
  Flight flightOf(Operation *op) const {
    if (auto gemm = dyn_cast<tile::GemmOp>(op))
      return gemm.getAsync() && gpu_.hasWgmma() && gemm.getM() >= 64 && ir::threadsOf(op).count % warpGroupSize == 0
                 ? Flight::Gemms
                 : Flight::None;
    if (auto store = dyn_cast<tile::TmaStoreOp>(op))
      return store.getAwaitedByHand() ? Flight::Stores : Flight::None;
    if (isa<tile::CpAsyncOp>(op) || (isa<tile::CopyOp>(op) && isSyncOp(op)))
      return Flight::Copies;
    if (auto gemm = dyn_cast<blackwell::GemmOp>(op))
      return gemm.getWaits() ? Flight::None : Flight::Products;
    if (isa<blackwell::CopyScalesOp>(op))
      return Flight::Products;
    return isa<tile::TmaLoadOp, blackwell::CancelOp>(op) ? Flight::Load : Flight::None;
  }

  void survey(Operation *op) {
    if (isSyncOp(op) || isa<tile::RoleOp>(op))
      relevance_.follow(op);
    script_.hasWarpBarriers |= isa<tile::SyncWarpOp>(op);
    if (isHandshake(op))
      for (auto role = op->getParentOfType<tile::RoleOp>(); role; role = role->getParentOfType<tile::RoleOp>())
        handshakers_.insert(role);
    if (auto gemm = dyn_cast<tile::GemmOp>(op); gemm && flightOf(op) == Flight::Gemms)
      registers_.insert_range(std::array{facts::rootOf(gemm.getA()), facts::rootOf(gemm.getC())});
    if (auto alloc = dyn_cast<tile::AllocOp>(op); alloc && alloc.getArrivals()) {
      firsts_[alloc] = static_cast<int>(script_.mbarriers.size());
      for (auto [index, expected] : llvm::enumerate(*alloc.getArrivals()))
        script_.mbarriers.push_back({alloc, static_cast<int>(index), expected});
    }
  }

  bool isWatched(const facts::Access &access) const {
    return (access.scope == tile::Scope::Shared || access.scope == tile::Scope::Tmem ||
            registers_.contains(access.root)) &&
           !isa<tile::AddressOp, tile::CallOp, tile::GemmFenceOp, tile::WaitOp>(access.op());
  }

  static ValueRange startsOf(const facts::Access &access) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    return region ? region.getOffsets() : access.indices();
  }

  void wishFor(const facts::Access &access) {
    // Overlays depend on the order of the trips of every loop.
    if (access.scope == tile::Scope::Tmem && !access.op()->getParentOfType<tile::ParallelOp>())
      relevance_.enterAround(access.op());
    if (auto gemm = dyn_cast<blackwell::GemmOp>(access.op()))
      relevance_.wish(gemm.getClear());
    for (Value start : startsOf(access))
      relevance_.wish(start);
    for (Operation *op = access.op()->getParentOp(); op != script_.launch; op = op->getParentOp())
      for (Value operand : op->getOperands())
        relevance_.wish(operand);
  }

  /// The slot of a value, which is computed by the steps so far.
  Slot read(Value value, std::vector<Step> &steps) {
    auto first = static_cast<int>(formula_.size());
    Slot slot = formula_.add(value);
    auto end = static_cast<int>(formula_.size());
    if (!steps.empty() && steps.back().kind == Kind::Compute && steps.back().count == first)
      steps.back().count = end;
    else if (first != end)
      steps.push_back({.kind = Kind::Compute, .index = first, .count = end});
    return slot;
  }

  Step accessVariable(Kind kind, Value root, ValueRange operands, std::vector<Step> &steps) {
    auto count = static_cast<int>(llvm::product_of(tile::bufferTypeOf(root).getShape(), int64_t{1}));
    auto [first, isNew] = firsts_.try_emplace(root, script_.cellCount);
    script_.cellCount += isNew ? count : 0;
    Step step{.kind = kind, .index = first->second, .count = count};
    for (Value operand : operands)
      if (operand != root)
        step.slots.push_back(read(operand, steps));
    return step;
  }

  void defineLoad(tile::LoadOp load, std::vector<Step> &steps) {
    Value buffer = load.getBuffer();
    SmallVector<Value, 2> operands = {load};
    if (!load.getIndices().empty())
      operands.push_back(load.getIndices().back());
    if (relevance_.isVariable(buffer)) {
      steps.push_back(accessVariable(Kind::Load, buffer, operands, steps));
    } else if (load.getBuffer().getType().getScope() == tile::Scope::Global && relevance_.controls(load) &&
               !variance_.varies(load) && !outputs_.contains(facts::rootOf(buffer))) {
      steps.push_back({.kind = Kind::Data, .op = load, .slots = {read(load, steps), read(operands.back(), steps)}});
      script_.guesses = true;
    } else {
      return;
    }
    if (!variance_.varies(load))
      script_.state.push_back(formula_.add(load));
  }

  void define(Operation *op, std::vector<Step> &steps) {
    for (Value result : op->getResults()) {
      if (!relevance_.controls(result) && (!relevance_.isNeeded(result) || variance_.varies(result)))
        continue;
      script_.readsBlockIndex |= isa<tile::BlockIdOp>(op) && relevance_.controls(result);
      read(result, steps);
      if (auto load = dyn_cast<tile::LoadOp>(op))
        defineLoad(load, steps);
      if (isa<thread::ClusterRankOp>(op)) {
        steps.push_back({.kind = Kind::Data, .op = op, .slots = {read(result, steps)}});
        script_.state.push_back(formula_.add(result));
      }
    }
  }

  Touch describe(const facts::Access &access, Operation *statement, std::vector<Step> &steps) {
    Operation *op = access.op();
    tile::RegionOp region = tile::regionOf(access.operand->get());
    Touch touch{access, statement, region ? region.getBuffer() : access.operand->get(), ir::threadsOf(op),
                flightOf(op)};
    touch.root = roots_.try_emplace(access.root, roots_.size()).first->second;
    touch.isScalar = !ir::isCollective(op) &&
                     !isa<blackwell::GemmOp, blackwell::CopyScalesOp, blackwell::TransposeScalesOp>(op) &&
                     !op->getParentOfType<tile::ParallelOp>();
    for (auto [axis, start] : llvm::enumerate(startsOf(access)))
      touch.axes.push_back({variance_.varies(start) ? std::nullopt : std::optional(read(start, steps)),
                            indices_.rangeOf(start), region ? region.getExtents()[axis] : 1});
    touch.reachesPair = isa<blackwell::GemmOp, blackwell::CopyScalesOp>(op) && op->hasAttr("pair");
    if (auto gemm = dyn_cast<blackwell::GemmOp>(op); gemm && access.writes)
      touch.clears = read(gemm.getClear(), steps);
    Operation *loop = nullptr;
    for (Operation *outer = op->getParentOp(); outer != script_.launch;
         op = std::exchange(outer, outer->getParentOp())) {
      touch.isInHandshake |= handshakers_.contains(outer);
      if (!statement->isAncestor(outer))
        continue;
      loop = isa<scf::ForOp, scf::WhileOp>(outer) ? outer : loop;
      if (touch.isScalar && (variance_.diverges(outer) || script_.barriersAreOff))
        touch.strandedIn = loop;
      if (auto branch = dyn_cast<scf::IfOp>(outer); branch && !variance_.diverges(outer))
        touch.guards.emplace_back(read(branch.getCondition(), steps), op->getBlock() == branch.thenBlock());
    }
    return touch;
  }

  void writeStatement(Operation *op, std::vector<Step> &steps) {
    op->walk([&](Operation *inner) { define(inner, steps); });
    if (op->getNumRegions() == 0 && isPure(op))
      return;
    auto first = static_cast<int>(script_.touches.size());
    for (const facts::Access &access : facts::accessesOf(op)) {
      if (isWatched(access))
        script_.touches.push_back(describe(access, op, steps));
      if (!access.writes || !relevance_.isVariable(access.root))
        continue;
      auto fill = dyn_cast<tile::FillOp>(op);
      bool fillsAll = fill && tile::regionOf(fill.getDest()).isWhole();
      ValueRange operands = isa<tile::StoreOp>(op) ? op->getOperands() : op->getOperands().take_front(fillsAll ? 1 : 0);
      steps.push_back(accessVariable(Kind::Store, access.root, operands, steps));
    }
    if (int count = static_cast<int>(script_.touches.size()) - first; count != 0)
      steps.push_back({.kind = Kind::Touches, .op = op, .index = first, .count = count});
    if (isSyncOp(op))
      writeSync(op, steps);
  }

  void writeSync(Operation *op, std::vector<Step> &steps) {
    Step step{.kind = Kind::Sync, .op = op, .synchronizes = true};
    for (Value operand : op->getOperands()) {
      if (operand.getType().isInteger(32) && !isa<thread::BlockVoteOp>(op))
        step.slots.push_back(read(operand, steps));
      if (auto alloc = operand.getDefiningOp<tile::AllocOp>()) {
        step.index = firsts_.lookup(alloc);
        step.count = static_cast<int>(alloc.getArrivals()->size());
      }
    }
    steps.push_back(std::move(step));
  }

  void writeControl(Operation *op, std::vector<Step> &steps) {
    Step step{.kind = Kind::Role, .op = op};
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      step.kind = Kind::For;
      step.slots.push_back(script_.state.emplace_back(formula_.add(loop.getInductionVar())));
    }
    for (Value operand : op->getOperands())
      step.slots.push_back(read(operand, steps));
    if (auto repeat = dyn_cast<scf::WhileOp>(op)) {
      step.kind = Kind::While;
      write(*repeat.getBeforeBody(), step.other);
      step.slots.push_back(read(repeat.getConditionOp().getCondition(), step.other));
      write(*repeat.getAfterBody(), step.body);
    } else {
      write(op->getRegion(0).front(), step.body);
    }
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      step.kind = Kind::If;
      if (branch.elseBlock())
        write(*branch.elseBlock(), step.other);
    }
    step.synchronizes =
        llvm::any_of(llvm::concat<Step>(step.body, step.other), [](const Step &inner) { return inner.synchronizes; });
    steps.push_back(std::move(step));
    define(op, steps);
  }

  void write(Block &block, std::vector<Step> &steps) {
    for (Operation &op : block)
      relevance_.isEntered(&op) ? writeControl(&op, steps) : writeStatement(&op, steps);
  }

  const Variance &variance_;
  const Gpu &gpu_;
  facts::Indices &indices_;
  Relevance relevance_;
  Script script_;
  facts::Formula &formula_;
  DenseSet<Value> registers_, outputs_;
  DenseSet<Operation *> handshakers_;
  /// The first mbarrier, or the first cell, of each allocation.
  DenseMap<Value, int> firsts_;
  DenseMap<Value, int> roots_;
};

} // namespace

bool needsScript(tile::LaunchOp launch) {
  bool barriersAreOff = hasBarriersOff(launch);
  return ir::holds(*launch, [&](Operation *op) {
    if (isa<tile::SyncOp>(op))
      return op->getParentOfType<tile::RoleOp>() != nullptr;
    if (auto store = dyn_cast<tile::StoreOp>(op))
      return store.getBuffer().getType().getScope() == tile::Scope::Shared &&
             (barriersAreOff ||
              (!op->getParentOfType<tile::ParallelOp>() && op->getParentOfType<LoopLikeOpInterface>()));
    if (auto alloc = dyn_cast<tile::AllocOp>(op))
      return alloc.getType().getScope() == tile::Scope::Tmem;
    return isSyncOp(op) || isa<tile::CpAsyncOp>(op) || (barriersAreOff && isa<tile::RoleOp>(op));
  });
}

std::optional<Script> writeScript(tile::LaunchOp launch, const Variance &variance, const Gpu &gpu,
                                  facts::Indices &indices) {
  if (ir::holds(*launch, hidesSynchronization))
    return std::nullopt;
  return ScriptWriter(launch, variance, gpu, indices).run();
}

} // namespace tw::checks::sync
