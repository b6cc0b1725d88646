// Lets the loads of a serial loop's trips wait for memory together.
//
// ptxas moves no load from shared memory past a store to it, so a short loop that does both makes all of its loads
// first, into registers. A long loop that loads from tensors is unrolled as far as registers allow.
#include "facts/Liveness.h"
#include "ir/Holds.h"
#include "ir/KernelHints.h"
#include "ir/Scalars.h"
#include "passes/Contiguity.h"
#include "passes/Finishing.h"
#include "passes/Rewrite.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

constexpr int64_t maxShortTrips = 16;
constexpr int64_t maxRegistersAhead = 16;
/// For counters and addresses.
constexpr int64_t spareRegisters = 8;
constexpr int64_t maxRegistersInFlight = 48;
/// NVRTC goes this far by itself.
constexpr int64_t usualUnrolling = 4;
constexpr int64_t maxUnrolling = 16;
constexpr int64_t maxUnrolledOps = 4096;

/// Of a loop that counts up from 0; else 0.
int64_t tripsOf(scf::ForOp loop) {
  bool isPlain = ir::constantOf(loop.getLowerBound()) == 0 && ir::constantOf(loop.getStep()) == 1 &&
                 loop.getNumResults() == 0 && loop.getInductionVar().getType().isInteger(32);
  return isPlain ? std::max<int64_t>(ir::constantOf(loop.getUpperBound()).value_or(0), 0) : 0;
}

/// Foreign code counts if it works on the thread's own arrays.
bool isOwnWork(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return tripsOf(loop) != 0;
  if (!isa<tile::CallOp>(op))
    return isa<tile::LoadOp, tile::StoreOp, scf::IfOp>(op) || (op->getNumRegions() == 0 && isMemoryEffectFree(op));
  SmallVector<facts::Access> accesses = facts::accessesOf(op);
  return !accesses.empty() && llvm::none_of(accesses, isInMemory);
}

/// How many ops one trip is once its inner loops are unrolled.
int64_t sizeOf(Region &region) {
  int64_t size = 0;
  for (Operation &op : region.getOps()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    ++size;
    for (Region &inner : op.getRegions())
      size = std::min(size + sizeOf(inner) * (loop ? tripsOf(loop) : 1), maxUnrolledOps);
  }
  return size;
}

class Reader {
public:
  Reader(scf::ForOp loop, int64_t freeRegisters, PassContext &context)
      : loop_(loop), trips_(tripsOf(loop)), freeRegisters_(freeRegisters), context_(context),
        accesses_(facts::accessesOf(loop)) {
    DenseSet<Value> written = facts::writtenRoots(loop);
    for (const facts::Access &access : accesses_)
      if (auto load = dyn_cast<tile::LoadOp>(access.op());
          load && isInMemory(access) && !written.contains(access.root) && isPredictable(load))
        loads_.push_back(load);
  }

  /// Returns whether it changed the loop.
  bool run() { return trips_ <= maxShortTrips ? loadFirst() : unroll(); }

private:
  /// Whether every trip makes the load, directly or in one inner loop, at a place that follows from the counters.
  bool isPredictable(tile::LoadOp load) {
    Operation *parent = load->getParentOp();
    auto isComputedLate = [&](Value part) {
      Operation *op = part.getDefiningOp();
      return op && loop_->isAncestor(op) && (op->getNumRegions() != 0 || !isMemoryEffectFree(op));
    };
    return (parent == loop_ || (isa<scf::ForOp>(parent) && parent->getParentOp() == loop_)) &&
           facts::dependsOn(load, loop_.getInductionVar()) &&
           llvm::none_of(load->getOperands(), [&](Value operand) { return facts::dependsOn(operand, isComputedLate); });
  }

  /// The loop inside a trip that holds the load, or null.
  scf::ForOp runAround(tile::LoadOp load) {
    return load->getParentOp() == loop_ ? scf::ForOp() : cast<scf::ForOp>(load->getParentOp());
  }

  int64_t countOf(tile::LoadOp load) { return runAround(load) ? tripsOf(runAround(load)) : 1; }

  int64_t registersOfTrip() {
    int64_t registers = 0;
    for (tile::LoadOp load : loads_)
      registers += llvm::divideCeilSigned(countOf(load) * bytesOf(load.getBuffer().getType().getDType()), 4);
    return registers;
  }

  static bool isShared(tile::LoadOp load) { return load.getBuffer().getType().getScope() == tile::Scope::Shared; }

  bool loadFirst() {
    auto storesShared = [](const facts::Access &access) {
      return access.writes && access.scope == tile::Scope::Shared;
    };
    if (llvm::none_of(accesses_, storesShared) || llvm::none_of(loads_, isShared) ||
        registersOfTrip() * trips_ > std::min(maxRegistersAhead, freeRegisters_) ||
        sizeOf(loop_.getRegion()) * trips_ > maxUnrolledOps)
      return false;
    llvm::for_each(loads_, [&](tile::LoadOp load) { moveAhead(load); });
    context_.note(Note::Kind::Loop, loop_.getLoc(), llvm::formatv("the loads of all {0} trips come first", trips_),
                  "each would wait behind the stores of the trip before");
    return true;
  }

  void moveAhead(tile::LoadOp load) {
    ir::Builder builder(load.getLoc(), loop_);
    scf::ForOp run = runAround(load);
    Value ahead = createBuffer(builder, facts::nameOf(load.getBuffer()) + ".ahead", {trips_, countOf(load)},
                               load.getBuffer().getType().getDType(), tile::Scope::Local);
    auto repeat = [&](int64_t count, function_ref<void(Int)> body) {
      ir::createFor(builder, Int(builder, 0), Int(builder, count), Int(builder, 1), body);
    };
    auto fetch = [&](Value trip, Value step) {
      IRMapping mapping;
      mapping.map(loop_.getInductionVar(), trip);
      if (run)
        mapping.map(run.getInductionVar(), step);
      loop_.getBody()->walk([&](Operation *op) {
        if (op->getNumResults() != 0 && facts::dependsOn(load, op->getResult(0)))
          builder.clone(*op, mapping);
      });
      tile::StoreOp::create(builder, mapping.lookup(load.getResult()), ahead, ValueRange{trip, step});
    };
    repeat(trips_, [&](Int trip) {
      if (run)
        return repeat(countOf(load), [&](Int step) { fetch(trip, step); });
      fetch(trip, trip.like(0));
    });
    builder.setInsertionPoint(load);
    Value step = run ? run.getInductionVar() : Value(Int(builder, 0));
    load.replaceAllUsesWith(
        tile::LoadOp::create(builder, ahead, ValueRange{loop_.getInductionVar(), step}).getResult());
    load.erase();
  }

  bool unroll() {
    auto indexesRegisters = [&](const facts::Access &access) {
      return !isInMemory(access) && llvm::any_of(access.indices(), [&](Value index) {
        return facts::dependsOn(index, loop_.getInductionVar());
      });
    };
    llvm::erase_if(loads_, isShared);
    if (loads_.empty() || loop_->hasAttr(tile::unrollAttr) || llvm::any_of(accesses_, indexesRegisters))
      return false;
    int64_t most = std::min({maxUnrolling, std::min(maxRegistersInFlight, freeRegisters_) / registersOfTrip(),
                             maxUnrolledOps / sizeOf(loop_.getRegion())});
    if (most <= usualUnrolling)
      return false;
    auto factor = static_cast<int64_t>(llvm::MinAlign(llvm::bit_floor(static_cast<uint64_t>(most)), trips_));
    if (factor <= usualUnrolling)
      return false;
    loop_->setAttr(thread::unrollByAttr, Builder(loop_).getI64IntegerAttr(factor));
    context_.note(Note::Kind::Loop, loop_.getLoc(), llvm::formatv("unrolled {0} times", factor),
                  "so many trips' loads wait for memory together");
    return true;
  }

  scf::ForOp loop_;
  int64_t trips_;
  int64_t freeRegisters_;
  PassContext &context_;
  SmallVector<facts::Access> accesses_;
  SmallVector<tile::LoadOp> loads_;
};

} // namespace

void readAhead(tile::LaunchOp launch, PassContext &context) {
  if (!context.tuning.choice("read-ahead").value_or(1) || ir::holdsAny<tile::AddressOp>(launch) ||
      foreignCodeMentions(launch, {"__sync", "bar.", "barrier", "fence"}))
    return;
  std::optional<int64_t> used;
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<tile::ParallelOp>(op))
      return WalkResult::skip();
    auto loop = dyn_cast<scf::ForOp>(op);
    if (!loop || tripsOf(loop) < 2 || ir::holds(*op, std::not_fn(isOwnWork)))
      return WalkResult::advance();
    used = used ? *used : facts::peakBufferRegisters(launch) + spareRegisters;
    int64_t budget = registerBudget(std::min(launchedThreadsOf(launch), maxThreadsPerBlock),
                                    static_cast<int>(launch.getMinBlocks().value_or(1)));
    if (auto role = op->getParentOfType<tile::RoleOp>())
      budget = role.getRegisters().value_or(budget);
    return Reader(loop, budget - *used, context).run() ? WalkResult::skip() : WalkResult::advance();
  });
}

} // namespace tw::passes
