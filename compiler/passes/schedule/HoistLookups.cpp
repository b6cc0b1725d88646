// ptxas moves no load past a barrier or an asynchronous copy. A loop of them that reads an index in each trip would
// wait for memory once a trip, and not once in all.
#include "passes/schedule/HoistLookups.h"

#include "ir/Holds.h"
#include "ir/RunsAhead.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t maxTrips = 16;
/// What the values of one loop may take while they wait.
constexpr int64_t maxBytes = 64;

bool isOrdering(Operation *op) { return isa<tile::SyncOp, tile::AwaitOp, tile::FenceOp>(op); }

/// An added producer is ahead already, and like any role that gave up its registers has none to spare.
bool isInProducer(Operation *op) {
  constexpr uint32_t enoughRegisters = 64;
  auto role = op->getParentOfType<tile::RoleOp>();
  return role && (ir::runsAhead(role) || llvm::any_of(role.getOps<thread::SetMaxRegistersOp>(), [&](auto request) {
                    return request.getCount() < enoughRegisters;
                  }));
}

/// It holds ptxas back, and is small enough to unroll. Foreign code might be waiting for the tensor to be written.
bool isWorthIt(scf::ForOp loop) {
  return !isInProducer(loop) && ir::holdsAny<tile::CpAsyncOp, tile::TmaLoadOp, tile::SyncOp>(loop) &&
         !ir::holdsAny<tile::ParallelOp, tile::GemmOp, tile::MmaOp, tile::ReduceOp, tile::RoleOp, tile::CallOp,
                       thread::CallOp, scf::WhileOp>(loop);
}

/// Whether the value is computed by `start` or after it.
bool comesFrom(Operation *start, Value value) {
  Operation *source = value.getDefiningOp();
  Operation *statement = source ? start->getBlock()->findAncestorOpInBlock(*source) : nullptr;
  return statement && !statement->isBeforeInBlock(start);
}

/// Whether the value can be worked out just before `start`, given the loop's counter.
bool isKnownAt(Value value, Operation *start) {
  return !facts::dependsOn(value, [&](Value part) {
    return comesFrom(start, part) &&
           (part.getDefiningOp()->getNumRegions() != 0 || !isMemoryEffectFree(part.getDefiningOp()));
  });
}

Operation *recompute(Operation *op, Operation *start, OpBuilder &builder, IRMapping &mapping) {
  for (Value operand : op->getOperands())
    if (comesFrom(start, operand) && !mapping.contains(operand))
      recompute(operand.getDefiningOp(), start, builder, mapping);
  return builder.clone(*op, mapping);
}

void hoistFrom(scf::ForOp loop, int64_t trips, const DenseSet<Value> &written, PassContext &context) {
  // Their latency may also pass during the waits that lead up to the loop.
  Operation *start = loop;
  for (Operation *op = loop->getPrevNode(); op && (isOrdering(op) || isMemoryEffectFree(op)); op = op->getPrevNode())
    start = isOrdering(op) ? op : start;
  int64_t bytes = 0;
  for (tile::LoadOp load : llvm::to_vector(loop.getOps<tile::LoadOp>())) {
    tile::BufferType type = load.getBuffer().getType();
    if (type.getScope() != tile::Scope::Global || written.contains(facts::rootOf(load.getBuffer())) ||
        !facts::dependsOn(load, loop.getInductionVar()) ||
        !llvm::all_of(load->getOperands(), [&](Value operand) { return isKnownAt(operand, start); }))
      continue;
    bytes += trips * std::max<int64_t>(bytesOf(type.getDType()), 4);
    if (bytes > maxBytes)
      return;
    ir::Builder builder(load.getLoc(), start);
    Value values =
        createBuffer(builder, facts::nameOf(load.getBuffer()) + ".early", trips, type.getDType(), tile::Scope::Local);
    ir::createUnrolled(builder, trips, [&](ir::Int trip) {
      IRMapping mapping;
      mapping.map(loop.getInductionVar(), Value(trip));
      tile::StoreOp::create(builder, recompute(load, start, builder, mapping)->getResult(0), values, Value(trip));
    });
    load->setOperands({values, loop.getInductionVar()});
    loop->setAttr(tile::unrollAttr, builder.getUnitAttr());
    context.note(Note::Kind::Loop, loop.getLoc(), "its lookups all start before the first trip",
                 "each would otherwise wait behind the copies and barriers of the trip before");
  }
}

} // namespace

void hoistLookups(tile::LaunchOp launch, PassContext &context) {
  std::optional<DenseSet<Value>> written;
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    auto trips = static_cast<int64_t>(loop.getStaticTripCount().value_or(APInt(1, 0)).getLimitedValue(maxTrips + 1));
    if (trips < 2 || trips > maxTrips || ir::constantOf(loop.getLowerBound()) != 0 ||
        ir::constantOf(loop.getStep()) != 1 || !loop.getInductionVar().getType().isInteger(32) ||
        loop->getParentOfType<tile::ParallelOp>() || !isWorthIt(loop) || context.tuning.choice("early-loads") == 0)
      continue;
    hoistFrom(loop, trips, written ? *written : written.emplace(facts::writtenRoots(launch)), context);
  }
}

} // namespace tw::passes
