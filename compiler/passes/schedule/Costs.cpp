#include "passes/schedule/Costs.h"

#include "facts/Liveness.h"
#include "ir/Thread.h"
#include "passes/Gemms.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;

namespace tw::passes::schedule {
namespace {

/// Four lanes of a warp enter the special-function unit in a cycle.
constexpr double specialCycles = 8;
constexpr double globalLatencyCycles = 500;
constexpr double sharedBytesPerCycle = 128;
/// What one SM gets of L2 when all of them load or store.
constexpr double globalBytesPerCycle = 32;
constexpr double statementCycles = 8;
constexpr double shuffleCycles = 50;
constexpr double barrierCycles = 100;
constexpr double mostCycles = 1e6;

/// Units work side by side, so the busiest decides.
struct Load {
  double issue = 0;
  double special = 0;
  double memory = 0;
  double latency = 0;

  double cycles() const { return std::max({issue, special, memory}) + latency; }
};

void addAccess(const facts::Access &access, double times, Load &load) {
  if (isa<tile::TmaStoreOp>(access.op()) || access.scope == tile::Scope::Fragment || access.scope == tile::Scope::Local)
    return;
  tile::RegionOp region = tile::regionOf(access.operand->get());
  tile::BufferType type = region ? region.getBufferType() : tile::bufferTypeOf(access.operand->get());
  // Reads of a row's or a column's values are mostly shared among a thread's elements.
  auto loop = access.op()->getParentOfType<tile::ParallelOp>();
  bool repeats = loop && llvm::any_of(loop.getBody()->getArguments(), [&](Value variable) {
                   return llvm::none_of(access.indices(), [&](Value at) { return facts::dependsOn(at, variable); });
                 });
  double bytes = times * warpGroupSize * bytesOf(type.getDType()) / (repeats ? 16 : 1);
  bool isGlobal = access.scope == tile::Scope::Global;
  load.memory += bytes / (isGlobal ? globalBytesPerCycle : sharedBytesPerCycle);
  load.issue += times / 4;
  if (isGlobal && !access.writes)
    load.latency = globalLatencyCycles;
}

void add(Operation *op, double times, Load &load) {
  if (auto reduce = dyn_cast<tile::ReduceOp>(op)) {
    load.issue += times * static_cast<double>(facts::registersOf(facts::allocOf(reduce.getSource())));
    load.latency += shuffleCycles + (reduce.getScratch() ? barrierCycles : 0);
    return;
  }
  if (op->getNumRegions() == 0) {
    for (const facts::Access &access : facts::accessesOf(op))
      addAccess(access, times, load);
    bool isFloat = llvm::any_of(op->getResultTypes(), llvm::IsaPred<FloatType>);
    if (isa<arith::DivFOp, thread::FunctionOp>(op) ||
        (isa<math::MathDialect>(op->getDialect()) && !isa<math::AbsFOp, math::FmaOp>(op)))
      load.special += times * specialCycles;
    if (op->getNumOperands() != 0 && !isa<tile::LoadOp, tile::StoreOp, scf::YieldOp>(op))
      load.issue += times * (isFloat ? 1 : 0.3);
    return;
  }
  constexpr uint64_t assumedTrips = 8;
  if (auto parallel = dyn_cast<tile::ParallelOp>(op))
    times *= static_cast<double>(parallel.getLayoutAttr() ? parallel.getLayoutAttr().getValue().slots() : assumedTrips);
  else if (auto loop = dyn_cast<scf::ForOp>(op))
    times *= static_cast<double>(loop.getStaticTripCount().value_or(APInt(64, assumedTrips)).getLimitedValue(1024));
  else if (!op->getParentOfType<tile::ParallelOp>())
    times /= 4; // Most trips pass a branch by.
  for (Region &region : op->getRegions())
    for (Operation &inner : region.getOps())
      add(&inner, times, load);
}

/// An instruction takes as long as its multiplications, or as the reading of its operands from shared memory.
int tensorCyclesOf(tile::GemmOp gemm) {
  layout::WarpGrid grid = warpGridOf(gemm);
  int64_t width = wgmmaColumns(gemm, grid.columns);
  bool readsA = tile::regionOf(gemm.getA()).getBufferType().getScope() == tile::Scope::Shared;
  int64_t instructions =
      gemm.getK() / instructionK(gemm) * (gemm.getM() / 16 / grid.rows) * (gemm.getN() / grid.columns / width);
  return static_cast<int>(instructions * std::max(width / 2, width / 4 + (readsA ? 16 : 0)));
}

int64_t bytesOfBatch(Block &block, int64_t batch) {
  int64_t bytes = 0;
  for (auto slot : block.getOps<tile::SlotOp>())
    if (auto number = slot->getAttrOfType<IntegerAttr>(attrs::batch); number && number.getInt() == batch)
      bytes += sharedLayoutOf(slot).sizeBytes();
  return bytes;
}

bool needsOldValue(const facts::Access &access) {
  auto gemm = dyn_cast<tile::GemmOp>(access.op());
  return access.reads && !(gemm && access.writes && matchPattern(gemm.getClear(), m_One()));
}

bool isInRegisters(const facts::Access &access) {
  return access.scope == tile::Scope::Fragment || access.scope == tile::Scope::Local;
}

/// Whether the first access after `scope` reads what a buffer held, and one before it exists.
int registersKeptThrough(Operation *scope, const DenseSet<Value> &touched) {
  DenseSet<Value> earlier;
  int64_t registers = 0;
  bool isAfter = false;
  for (const facts::Access &access : facts::accessesOf(scope->getParentOfType<tile::LaunchOp>())) {
    isAfter |= scope->isAncestor(access.op());
    if (!isInRegisters(access) || touched.contains(access.root))
      continue;
    if (!isAfter)
      earlier.insert(access.root);
    else if (earlier.erase(access.root) && needsOldValue(access) && access.scope == tile::Scope::Fragment)
      registers += facts::registersOf(facts::allocOf(access.root));
  }
  return static_cast<int>(registers);
}

} // namespace

Costs::Costs(const Graph &graph) : threadCycles(graph.size()), tensorCycles(graph.size()), fillCycles(graph.size()) {
  llvm::MapVector<Value, Fragment> byRoot;
  DenseSet<Value> written;
  DenseSet<Value> read;
  for (unsigned index : graph.indices()) {
    const Step &step = graph[index];
    if (step.kind == Step::Kind::Acquire)
      fillCycles[index] = static_cast<int>(
          2 * globalLatencyCycles + static_cast<double>(bytesOfBatch(graph.block(), step.batch)) / globalBytesPerCycle);
    if (step.batch >= 0)
      continue;
    Operation *op = step.ops.front();
    Load load{.latency = statementCycles};
    if (step.kind == Step::Kind::Gemm)
      tensorCycles[index] = tensorCyclesOf(cast<tile::GemmOp>(op));
    else
      add(op, 1, load);
    threadCycles[index] = static_cast<int>(std::min(load.cycles(), mostCycles));
    for (const facts::Access &access : facts::accessesOf(op)) {
      if (access.scope == tile::Scope::Shared && access.writes)
        written.insert(access.root);
      if (access.scope == tile::Scope::Shared && access.reads && !isa<tile::TmaStoreOp>(access.op()))
        read.insert(access.root);
      if (!isInRegisters(access))
        continue;
      Fragment &fragment = byRoot[access.root];
      fragment.registers = static_cast<int>(facts::registersOf(facts::allocOf(access.root)));
      if (!fragment.users[index])
        fragment.readers[index] = needsOldValue(access);
      fragment.users.set(index);
    }
  }
  isLockstep = llvm::any_of(written, [&](Value root) { return read.contains(root); });
  DenseSet<Value> touched;
  for (auto &[root, fragment] : byRoot) {
    fragments.push_back(fragment);
    touched.insert(root);
  }
  idleRegisters = registersKeptThrough(graph.block().getParentOp(), touched);
}

} // namespace tw::passes::schedule
