#include "passes/Crossings.h"

#include "facts/Accesses.h"
#include "facts/Formula.h"
#include "facts/Indices.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Pass.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t mostPoints = 1 << 16;

bool isScalarCode(Operation *op) {
  if (auto call = dyn_cast<tile::CallOp>(op))
    return llvm::all_of(facts::accessesOf(call),
                        [](const facts::Access &access) { return access.scope == tile::Scope::Local; });
  return isa<tile::LoadOp, tile::StoreOp, scf::ForOp, scf::IfOp>(op) ||
         (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

/// Whether every thread stores the same: a function of the trip, and of tensors that the loop does not write.
bool isSameInAllThreads(tile::StoreOp store) {
  return llvm::none_of(store->getOperands(), [&](Value operand) {
    return operand != store.getBuffer() && facts::dependsOn(operand, [](Value part) {
             Operation *op = part.getDefiningOp();
             if (auto load = dyn_cast_if_present<tile::LoadOp>(op))
               return load.getBuffer().getType().getScope() != tile::Scope::Global;
             if (auto around = op ? nullptr : part.getParentBlock()->getParentOp())
               return !isa<tile::FuncOp>(around) &&
                      !(isa<scf::ForOp>(around) && cast<scf::ForOp>(around).getStaticTripCount());
             return isa<tile::ThreadIdOp>(op) || op->getNumRegions() != 0 || !isMemoryEffectFree(op);
           });
  });
}

/// Records who touches each element: the thread, or with `byTrip` the trip. Fails if that is ever two.
bool claim(const facts::Access &access, scf::ForOp outermost, bool byTrip, std::vector<int64_t> &owners) {
  facts::Formula formula;
  auto indices = llvm::map_to_vector(access.indices(), [&](Value index) { return formula.add(index); });
  SmallVector<std::pair<facts::Formula::Slot, scf::ForOp>> counters;
  ir::ThreadRange threads = ir::threadsOf(outermost);
  int64_t trips = 1;
  for (Operation *op = access.op(); op != outermost;) {
    op = op->getParentOp();
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop)
      continue;
    int64_t count = ir::constantOf(loop.getUpperBound()).value_or(0);
    if (ir::constantOf(loop.getLowerBound()) != 0 || ir::constantOf(loop.getStep()) != 1 || count < 1 ||
        count > mostPoints / trips / threads.count)
      return false;
    trips *= count;
    counters.emplace_back(formula.add(loop.getInductionVar()), loop);
  }
  ArrayRef<int64_t> shape = tile::bufferTypeOf(access.root).getShape();
  for (int64_t trip = 0; trip < trips; ++trip) {
    int64_t rest = trip;
    for (auto [slot, loop] : counters) {
      int64_t count = *ir::constantOf(loop.getUpperBound());
      formula.set(slot, std::exchange(rest, rest / count) % count);
    }
    for (int64_t thread = threads.first; thread < (byTrip ? threads.first + 1 : threads.end()); ++thread) {
      formula.set(formula.threadIndex(), thread);
      formula.evaluate();
      int64_t element = 0;
      for (auto [index, size] : llvm::zip_equal(indices, shape)) {
        if (int64_t value = formula[index].value_or(-1); value < 0 || value >= size)
          return false;
        element = element * size + *formula[index];
      }
      int64_t owner = byTrip ? trip : thread;
      if (int64_t before = std::exchange(owners[element], owner); before != -1 && before != owner)
        return false;
    }
  }
  return true;
}

} // namespace

bool keepsThreadsApart(scf::ForOp loop) {
  if (!llvm::all_of(collect<Operation *>(loop), isScalarCode))
    return false;
  SmallVector<facts::Access> accesses = facts::accessesOf(loop);
  SetVector<Value> written;
  for (const facts::Access &access : accesses) {
    if (access.writes && access.scope == tile::Scope::Global)
      return false;
    if (access.writes && access.scope == tile::Scope::Shared)
      written.insert(access.root);
  }
  return !written.empty() && llvm::all_of(written, [&](Value root) {
    auto own = llvm::filter_to_vector(accesses, [&](const facts::Access &access) { return access.root == root; });
    double elements = llvm::product_of(tile::bufferTypeOf(root).getShape(), 1.0);
    if (elements > 4 * mostPoints)
      return false;
    std::vector<int64_t> owners(static_cast<size_t>(elements), -1);
    bool byTrip = own.size() == 1 && isSameInAllThreads(cast<tile::StoreOp>(own[0].op()));
    return llvm::all_of(own, [&](const facts::Access &access) {
      return access.operand->get() == root && claim(access, loop, byTrip, owners);
    });
  });
}

} // namespace tw::passes
