#include "analysis/checks/sync/Relevance.h"

#include "ir/Blackwell.h"

#include <map>

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr size_t maxGroups = 40;
constexpr int64_t maxCellsPerVariable = 64;

bool canTrack(Value root) {
  auto type = dyn_cast<tile::BufferType>(root.getType());
  return type && type.getScope() == tile::Scope::Local && type.getValueType().isInteger() && type.getRank() <= 1 &&
         (type.getRank() == 0 || type.getShape()[0] <= maxCellsPerVariable);
}

/// What an integer is computed from.
SmallVector<Value, 4> sourcesOf(Value value) {
  Operation *op = value.getDefiningOp();
  SmallVector<Value, 4> sources;
  if (op)
    llvm::append_range(sources, op->getOperands());
  if (auto branch = dyn_cast_if_present<scf::IfOp>(op))
    for (scf::YieldOp side : {branch.thenYield(), branch.elseYield()})
      sources.push_back(side.getOperand(cast<OpResult>(value).getResultNumber()));
  llvm::erase_if(sources, [](Value source) { return !source.getType().isInteger(); });
  return sources;
}

} // namespace

bool isSyncOp(Operation *op) {
  if (auto copy = dyn_cast<tile::CopyOp>(op))
    return copy.getAsync();
  return isa<tile::SignalOp, tile::AwaitOp, tile::TmaLoadOp, tile::TmaStoreOp, tile::PeerCopyOp, tile::CommitOp,
             tile::WaitOp, tile::SyncOp, thread::NamedBarrierOp, thread::BlockVoteOp, thread::GridSyncOp,
             thread::ClusterArriveOp, thread::ClusterWaitOp, blackwell::CommitOp, blackwell::CancelOp>(op) ||
         (isa<tile::GemmOp>(op) && cast<tile::GemmOp>(op).getAsync());
}

Relevance::Relevance(tile::LaunchOp launch, const Variance &variance) : launch_(launch), variance_(variance) {
  for (const facts::Access &access : facts::accessesOf(launch))
    if (access.writes && access.scope == tile::Scope::Local)
      writers_[access.root].push_back(access.op());
}

void Relevance::follow(Operation *op) {
  if (isa<tile::RoleOp>(op))
    entered_.insert(op);
  enterAround(op);
  if (!isa<thread::BlockVoteOp, tile::GemmOp>(op))
    for (Value operand : op->getOperands())
      need(operand, ir::threadsOf(op));
}

void Relevance::enterAround(Operation *op) {
  for (op = op->getParentOp(); op != launch_ && entered_.insert(op); op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      need(loop.getConditionOp().getCondition(), ir::threadsOf(op));
    for (Value operand : op->getOperands())
      need(operand, ir::threadsOf(op));
  }
}

void Relevance::need(Value value, ir::ThreadRange threads) {
  if (!value.getType().isInteger() || !visited_.insert({value, threads.first, threads.count}).second)
    return;
  controlling_.insert(value);
  if (variance_.varies(value) && isOfThreadAlone(value)) {
    telling_.emplace_back(value, threads);
    threads = {};
  }
  if (auto load = value.getDefiningOp<tile::LoadOp>()) {
    if (canTrack(load.getBuffer()))
      track(load.getBuffer());
    else if (variance_.varies(value))
      return;
  }
  if (!value.getDefiningOp<tile::AtomicOp>())
    for (Value source : sourcesOf(value))
      need(source, threads);
}

void Relevance::wish(Value value) {
  if (!wished_.insert(value).second)
    return;
  if (auto load = value.getDefiningOp<tile::LoadOp>(); load && canTrack(load.getBuffer()) && !variance_.varies(value))
    track(load.getBuffer());
  for (Value source : sourcesOf(value))
    wish(source);
}

void Relevance::track(Value root) {
  auto isInParallel = [](Operation *op) { return op->getParentOfType<tile::ParallelOp>() != nullptr; };
  SmallVector<Operation *> writers = writers_.lookup(root);
  if (llvm::none_of(writers, isInParallel) && variables_.insert(root).second)
    for (Operation *writer : writers)
      follow(writer);
}

bool Relevance::isOfThreadAlone(Value value) {
  if (auto known = ofThreadAlone_.find(value); known != ofThreadAlone_.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool isAlone = op &&
                 (isa<arith::ArithDialect>(op->getDialect()) ||
                  isa<tile::ThreadIdOp, thread::ElectOp, tile::FloorModOp, tile::ShuffleOp, scf::IfOp>(op)) &&
                 llvm::all_of(sourcesOf(value), [&](Value source) { return isOfThreadAlone(source); });
  return ofThreadAlone_[value] = isAlone;
}

std::vector<Group> Relevance::formGroups() const {
  facts::Formula formula;
  SmallVector<std::pair<Slot, ir::ThreadRange>> values;
  for (auto [value, threads] : telling_)
    if (threads.count != 0)
      values.emplace_back(formula.add(value), threads);
  SmallVector<ir::ThreadRange> roles;
  for (Operation *op : entered_)
    if (auto role = dyn_cast<tile::RoleOp>(op); role && !llvm::is_contained(roles, ir::rangeOf(role)))
      roles.push_back(ir::rangeOf(role));

  std::vector<Group> groups;
  std::map<SmallVector<int64_t, 8>, size_t> numbers;
  SmallVector<int64_t, 8> key;
  for (int thread = 0; thread < ir::threadsOf(launch_).count; ++thread) {
    formula.set(formula.threadIndex(), thread);
    formula.evaluate();
    key.clear();
    for (ir::ThreadRange role : roles)
      key.push_back(role.contains({thread, 1}) ? 1 : 0);
    for (auto [slot, threads] : values)
      key.push_back(threads.contains({thread, 1}) ? formula[slot].value_or(0) : 0);
    auto [entry, isNew] = numbers.try_emplace(key, groups.size());
    if (isNew && groups.size() == maxGroups)
      return {};
    if (isNew)
      groups.push_back({{}, thread, 0});
    groups[entry->second].threads.set(thread);
    ++groups[entry->second].size;
  }
  return groups;
}

} // namespace tw::checks::sync
