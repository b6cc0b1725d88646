#include "analysis/checks/flow/Uses.h"

#include "ir/Blackwell.h"
#include "ir/Scalars.h"

using namespace mlir;

namespace tw::checks {
namespace {

constexpr unsigned maxVariables = 60;
/// Walks over an expression stop after this many steps.
constexpr int maxSteps = 256;

bool isArithmetic(Operation *op) {
  return isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) || isa<tile::FloorModOp, thread::FunctionOp>(op);
}

void findSources(Value value, Source path, SmallVectorImpl<Source> &sources, int &steps) {
  Operation *op = value.getDefiningOp();
  if (!op || ++steps > maxSteps)
    return;
  auto follow = [&](Value side, Value condition, bool holds) {
    Source guarded = path;
    guarded.guards.emplace_back(condition, holds);
    findSources(side, std::move(guarded), sources, steps);
  };
  if (auto load = dyn_cast<tile::LoadOp>(op)) {
    path.load = load;
    sources.push_back(std::move(path));
  } else if (isa<arith::SelectOp, scf::IfOp>(op)) {
    findSources(op->getOperand(0), path, sources, steps);
    for (unsigned side : {0, 1})
      follow(op->getNumRegions() == 0
                 ? op->getOperand(1 + side)
                 : op->getRegion(side).front().back().getOperand(cast<OpResult>(value).getResultNumber()),
             op->getOperand(0), side == 0);
  } else if (isa<arith::AndIOp, arith::OrIOp>(op) && value.getType().isInteger(1)) {
    for (unsigned side : {0, 1})
      follow(op->getOperand(side), op->getOperand(1 - side), isa<arith::AndIOp>(op));
  } else if (isArithmetic(op) || isa<tile::ShuffleOp, tile::CallOp>(op)) {
    path.crossesLanes |= !isArithmetic(op);
    path.isLossy |=
        isa<arith::AndIOp, arith::MulIOp, arith::TruncIOp, arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp, tile::CallOp>(
            op);
    for (Value operand : op->getOperands())
      findSources(operand, path, sources, steps);
  }
}

bool isConstant(Value value, int depth = 0) {
  Operation *op = value.getDefiningOp();
  return op && depth < 4 && isArithmetic(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) { return isConstant(operand, depth + 1); });
}

Value withoutCasts(Value value) {
  while (isa_and_present<CastOpInterface>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

} // namespace

SmallVector<Source> sourcesOf(Value value) {
  SmallVector<Source> sources;
  int steps = 0;
  findSources(value, {}, sources, steps);
  return sources;
}

SmallVector<OpOperand *> sinksOf(Value value) {
  SmallVector<OpOperand *> sinks;
  SmallVector<Value> pending = {value};
  SmallPtrSet<Operation *, 16> seen;
  while (!pending.empty())
    for (OpOperand &use : pending.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (!isArithmetic(user) && !isa<scf::YieldOp>(user))
        sinks.push_back(&use);
      else if (seen.insert(user).second)
        llvm::append_range(pending, (isa<scf::YieldOp>(user) ? user->getParentOp() : user)->getResults());
    }
  return sinks;
}

Value writtenValueOf(Operation *op) {
  return isa<tile::StoreOp, tile::AtomicOp, tile::FillOp, tile::AccumulateOp>(op) ? op->getOperand(0) : Value();
}

Value clearOf(Operation *op) {
  if (auto gemm = dyn_cast<blackwell::GemmOp>(op))
    return gemm.getClear();
  auto gemm = dyn_cast<tile::GemmOp>(op);
  return gemm ? Value(gemm.getClear()) : Value();
}

bool isOverlaid(const Use &use) { return use.scope == tile::Scope::Tmem && facts::hasViews(facts::allocOf(use.root)); }

bool writesConstant(const Use &use) {
  return isa<tile::StoreOp, tile::FillOp>(use.op()) && isConstant(writtenValueOf(use.op()));
}

std::optional<tile::Combiner> accumulationOf(const Use &update) {
  using tile::Combiner;
  if (!update.isUpdate || isa<tile::ScanOp>(update.op()))
    return std::nullopt;
  if (auto combiner = update.op()->getAttrOfType<tile::CombinerAttr>("combiner"))
    return combiner.getValue();
  if (!update.old)
    return Combiner::Sum;
  Operation *join = withoutCasts(writtenValueOf(update.op())).getDefiningOp();
  if (isa<arith::AddFOp, arith::AddIOp, arith::SubFOp, arith::SubIOp>(join))
    return Combiner::Sum;
  if (isa<arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>(join))
    return Combiner::Max;
  return isa<arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp>(join) ? std::optional(Combiner::Min) : std::nullopt;
}

Uses::Uses(tile::LaunchOp launch) : launch_(launch), written_(facts::writtenRoots(launch)) {
  auto func = launch->getParentOfType<tile::FuncOp>();
  for (auto [argument, parameter] : llvm::zip(func.getBody()->getArguments(), func.getParameters()))
    inputs_[argument] = cast<DictionaryAttr>(parameter).getAs<StringAttr>("kind") == "symbol" ? sizeInput : dataInput;
  for (Operation &op : *func.getBody())
    if (op.getNumResults() == 1 && !isa<tile::TensorOp>(op))
      for (Value operand : op.getOperands())
        inputs_[op.getResult(0)] = inputsOf(op.getResult(0)) | inputsOf(operand);
  visit(*launch.getBody(), threadVariable + 1, 0);
  if (isTooDeep_)
    uses_.clear();
  for (const Use &use : uses_)
    byRoot_[use.root].push_back(&use);
  for (Use &use : uses_)
    if (isa<tile::StoreOp>(use.op()))
      findOldValue(use);
}

Inputs Uses::inputsOf(Operation *control) const {
  if (auto repeat = dyn_cast<scf::WhileOp>(control))
    return privateInput | inputsOf(repeat.getConditionOp().getCondition());
  Inputs inputs = 0;
  for (Value operand : control->getOperands())
    inputs |= inputsOf(operand);
  return inputs;
}

Inputs Uses::variablesOf(Operation *loop) const {
  return inputOf(depthOf(&loop->getRegion(0).front())) - inputOf(depthOf(loop->getBlock()));
}

Inputs Uses::ownInputsOf(Operation *op) const {
  if (isArithmetic(op) || isa<scf::IfOp, tile::RegionOp, tile::AllocOp, tile::ViewOp, tile::TensorOp>(op))
    return 0;
  if (auto block = dyn_cast<tile::BlockIdOp>(op))
    return inputOf(block.getAxis());
  if (isa<tile::ThreadIdOp, thread::ElectOp>(op))
    return threadInput;
  auto load = dyn_cast<tile::LoadOp>(op);
  if (!load || load.getBuffer().getType().getScope() == tile::Scope::Local)
    return privateInput;
  return dataInput | (written_.contains(facts::rootOf(load.getBuffer())) ? blockInputs : 0);
}

void Uses::visit(Block &block, unsigned depth, Inputs control) {
  depths_[&block] = depth;
  for (Operation &op : block) {
    if (op.getNumOperands() == 0 && isa<arith::ConstantOp>(op))
      continue;
    unsigned first = uses_.size();
    Inputs inputs = inputsOf(&op);
    for (Region &region : op.getRegions())
      for (Block &inner : region) {
        unsigned innerDepth = depth + inner.getNumArguments();
        if (isTooDeep_ |= innerDepth > maxVariables; isTooDeep_)
          return;
        Inputs start = isa<scf::ForOp>(op) ? inputsOf(op.getOperand(0)) | inputsOf(op.getOperand(2)) : 0;
        for (BlockArgument variable : inner.getArguments())
          inputs_[variable] = inputOf(depth + variable.getArgNumber()) | start;
        visit(inner, innerDepth, control | inputsOf(&op));
        if (op.getNumResults() != 0)
          inputs |= inputsOf(&inner.back());
      }
    for (Value result : op.getResults())
      inputs_[result] = inputs | ownInputsOf(&op);
    if (op.getNumRegions() == 0 && !isArithmetic(&op) && !isa<tile::RegionOp, tile::GemmFenceOp, tile::WaitOp>(op))
      add(&op, control);
    if (uses_.size() > first)
      spans_[&op] = {first, uses_.size()};
  }
}

void Uses::add(Operation *op, Inputs control) {
  SmallVector<facts::Access> accesses = facts::accessesOf(op);
  std::stable_partition(accesses.begin(), accesses.end(), [](const facts::Access &access) { return !access.writes; });
  for (const facts::Access &access : accesses) {
    Use &use = uses_.emplace_back(Use{access, access.operand->get(), access.indices()});
    if (tile::RegionOp region = tile::regionOf(use.buffer)) {
      use.buffer = region.getBuffer();
      use.offsets = region.getOffsets();
      use.extents = region.getExtents();
    }
    for (Value offset : use.offsets)
      use.placeInputs |= inputsOf(offset);
    use.controlInputs = control;
    use.isOpenEnded = isa<tile::AddressOp, tile::CallOp, tile::LdMatrixOp, tile::MmaOp>(op) ||
                      (isa<tile::PeerCopyOp>(op) && use.writes);
    if (use.writes && clearOf(op))
      use.reads = ir::constantOf(clearOf(op)).value_or(0) == 0;
    if (auto combiner = op->getAttrOfType<tile::CombinerAttr>("combiner");
        use.writes && combiner && isa<tile::AtomicOp, tile::TmaStoreOp>(op))
      use.reads = combiner.getValue() != tile::Combiner::Replace || !op->use_empty();
    use.isUpdate = use.reads && use.writes && !isa<tile::AddressOp, tile::CallOp>(op);
  }
}

void Uses::findOldValue(Use &store) const {
  for (Source &source : sourcesOf(writtenValueOf(store.op())))
    if (source.load.getBuffer() == store.buffer && source.guards.empty() &&
        isSamePlace(inside(source.load).front(), store)) {
      store.old = &inside(source.load).front();
      store.isUpdate = true;
    }
}

ArrayRef<Use> Uses::inside(Operation *op) const {
  auto [first, end] = spans_.lookup(op);
  return all().slice(first, end - first);
}

bool Uses::isSame(Value left, Value right) const {
  int steps = 0;
  return isSame(left, right, steps);
}

bool Uses::isSame(Value left, Value right, int &steps) const {
  if (left == right)
    return true;
  Operation *first = left.getDefiningOp();
  Operation *second = right.getDefiningOp();
  if (!first || !second || ++steps > maxSteps || first->getName() != second->getName() ||
      left.getType() != right.getType() || first->getNumOperands() != second->getNumOperands() ||
      !first->getName().compareOpProperties(first->getPropertiesStorage(), second->getPropertiesStorage()))
    return false;
  if (isa<tile::LoadOp>(first)) {
    auto [earlier, later] = std::minmax({inside(first).data(), inside(second).data()});
    auto isBetween = [&](const Use *use) { return use->writes && earlier < use && use < later; };
    if (written_.contains(earlier->root) &&
        (first->getBlock() != second->getBlock() || llvm::any_of(of(earlier->root), isBetween)))
      return false;
  } else if (!isArithmetic(first) && !isa<tile::BlockIdOp, tile::ThreadIdOp>(first)) {
    return false;
  }
  return llvm::equal(first->getOperands(), second->getOperands(),
                     [&](Value one, Value other) { return isSame(one, other, steps); });
}

bool Uses::isSamePlace(const Use &left, const Use &right) const {
  return left.buffer == right.buffer && !left.isOpenEnded && !right.isOpenEnded &&
         llvm::all_of(llvm::seq(left.offsets.size()), [&](size_t axis) {
           return left.extent(axis) == right.extent(axis) && isSame(left.offsets[axis], right.offsets[axis]);
         });
}

} // namespace tw::checks
