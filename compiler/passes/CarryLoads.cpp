// A fragment that each trip loads from a tensor, such as a row of a mask, is loaded for the next trip as soon as this
// one has done with it. The gemms that follow then hide the wait. Its registers stay taken, so they must be to spare.
#include "facts/Liveness.h"
#include "ir/Holds.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Latency.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// Addresses, cursors and temporaries, beside a thread's buffers.
constexpr int64_t scalarRegisters = 40;
constexpr int64_t mostCarriedRegisters = 32;

/// The fragment into which a loop only copies elements of a tensor that the launch does not write; else null.
tile::AllocOp fragmentLoadedBy(tile::ParallelOp loop, const DenseSet<Value> &written) {
  SmallVector<facts::Access> accesses = facts::accessesOf(loop);
  auto load = accesses.size() == 2 ? dyn_cast<tile::LoadOp>(accesses[0].op()) : nullptr;
  auto store = load ? dyn_cast<tile::StoreOp>(accesses[1].op()) : nullptr;
  auto isOther = [&](Operation &op) { return &op != load && &op != store && !isMemoryEffectFree(&op); };
  if (!store || store.getValue() != load.getResult() || accesses[0].scope != tile::Scope::Global ||
      written.contains(accesses[0].root) || accesses[1].scope != tile::Scope::Fragment ||
      llvm::any_of(*loop.getBody(), isOther))
    return {};
  return facts::allocOf(store.getBuffer());
}

/// The ops of the trip that compute where a load reads, in order. Nothing unless they can be done for any trip.
std::optional<SmallVector<Operation *>> positionOf(tile::ParallelOp load, scf::ForOp loop) {
  DenseSet<Value> needed;
  load.walk([&](Operation *op) { needed.insert_range(op->getOperands()); });
  DenseSet<Value> assigned = facts::writtenRoots(loop);
  SmallVector<Operation *> ops;
  for (Operation *op = load->getPrevNode(); op; op = op->getPrevNode()) {
    if (llvm::none_of(op->getResults(), [&](Value result) { return needed.contains(result); }))
      continue;
    auto variable = dyn_cast<tile::LoadOp>(op);
    if (variable ? variable.getBuffer().getType().getScope() != tile::Scope::Local ||
                       assigned.contains(facts::rootOf(variable.getBuffer()))
                 : op->getNumRegions() != 0 || !isMemoryEffectFree(op))
      return std::nullopt;
    needed.insert_range(op->getOperands());
    ops.insert(ops.begin(), op);
  }
  return ops;
}

/// The trip's last statement that uses the fragment, if the load is its first and a gemm comes later; else null.
Operation *lastUseOf(tile::AllocOp fragment, tile::ParallelOp load, scf::ForOp loop) {
  Operation *last = nullptr;
  for (const facts::Access &access : facts::accessesOf(loop)) {
    if (access.root != fragment)
      continue;
    bool isFirst = !last;
    last = loop.getBody()->findAncestorOpInBlock(*access.op());
    // A gemm may go on using it after its own statement.
    if ((isFirst && last != load) || !isa<tile::LoadOp, tile::StoreOp>(access.op()))
      return nullptr;
  }
  for (Operation *op = last->getNextNode(); op; op = op->getNextNode())
    if (ir::holdsAny<tile::GemmOp>(op))
      return last;
  return nullptr;
}

/// What a thread may add to its registers without spilling, or leaving room for fewer blocks on an SM.
int64_t spareRegistersOf(scf::ForOp loop, tile::LaunchOp launch, const Gpu &gpu) {
  int64_t used = facts::peakBufferRegisters(launch) + scalarRegisters;
  if (auto role = loop->getParentOfType<tile::RoleOp>(); role && role.getRegisters())
    return static_cast<int64_t>(*role.getRegisters()) - used;
  int threads = launchedThreadsOf(launch);
  int fit = computeOccupancy(gpu, threads, planSharedMemory(launch).totalBytes, static_cast<int>(used)).blocksPerSm;
  return registerBudget(threads, static_cast<int>(launch.getMinBlocks().value_or(std::max(fit, 1)))) - used;
}

void carry(tile::ParallelOp load, ArrayRef<Operation *> position, Operation *lastUse, scf::ForOp loop) {
  ir::Builder builder(load.getLoc(), loop);
  auto loadFor = [&](Int trip) {
    Int end(builder, loop.getUpperBound());
    ir::createIf(builder, trip < end, [&] {
      IRMapping mapping;
      // The trip is in range already; saying so keeps the load free of guards.
      mapping.map(loop.getInductionVar(), Value(trip.min(end - 1)));
      for (Operation *op : position)
        builder.clone(*op, mapping);
      builder.clone(*load, mapping);
    });
  };
  loadFor(Int(builder, loop.getLowerBound()));
  builder.setInsertionPointAfter(lastUse);
  loadFor(Int(builder, loop.getInductionVar()) + 1);
  load.erase();
}

} // namespace

void carryLoads(tile::LaunchOp launch, PassContext &context) {
  if (context.tuning.choice("early-loads") == 0 || !ir::holdsAny<tile::GemmOp>(launch) ||
      ir::synchronizesByHand(launch))
    return;
  DenseSet<Value> written = facts::writtenRoots(launch);
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    if (stagesOf(loop) == 0 || ir::constantOf(loop.getStep()) != 1)
      continue;
    std::optional<int64_t> spare;
    for (tile::ParallelOp load : llvm::to_vector(loop.getOps<tile::ParallelOp>())) {
      tile::AllocOp fragment = fragmentLoadedBy(load, written);
      Operation *lastUse = fragment && fragment.getLayoutAttr() ? lastUseOf(fragment, load, loop) : nullptr;
      std::optional<SmallVector<Operation *>> position = lastUse ? positionOf(load, loop) : std::nullopt;
      if (!position)
        continue;
      // Narrow elements that are loaded one by one take a register each.
      int64_t registers = std::max(fragment.getLayoutAttr().getValue().slots(), facts::registersOf(fragment));
      spare = spare ? *spare : std::min(spareRegistersOf(loop, launch, context.gpu), mostCarriedRegisters);
      if (registers > *spare)
        continue;
      *spare -= registers;
      context.note(Note::Kind::Loop, load.getLoc(), "loaded a trip ahead", "there are registers to hold it meanwhile");
      carry(load, *position, lastUse, loop);
    }
  }
}

} // namespace tw::passes
