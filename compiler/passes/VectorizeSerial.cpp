// Widens the accesses of short serial loops, such as `T.vectorized` and copies to local buffers.
//
// Such a loop becomes a parallel loop whose iterations all belong to each thread. They still run in order, and only
// its loads and stores move, so nothing is assumed of the author. This runs after barriers are placed, since to that
// pass a parallel loop is work that the threads share. It is the one way that a parallel loop comes to be in another.
#include "facts/Aliasing.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "passes/Contiguity.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/Vectorize.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr int64_t maxTrips = 64;
constexpr int64_t fewTrips = 8;

bool isPlainScalarCode(scf::ForOp loop) {
  return !loop.getBody()
              ->walk([](Operation *op) {
                auto atomic = dyn_cast<tile::AtomicOp>(op);
                bool isPlain = isa<tile::LoadOp, tile::StoreOp, scf::IfOp>(op) ||
                               (atomic && atomic->use_empty() && atomic.getOrder() == tile::Order::Relaxed) ||
                               (op->getNumRegions() == 0 && isMemoryEffectFree(op));
                return WalkResult(success(isPlain));
              })
              .wasInterrupted();
}

/// A vector that the tensor's edge may cut is a branch, and later loads then wait for it. That is not worth it for a
/// few numbers which the whole block reads.
bool isBetterOneByOne(const facts::Access &access, const Contiguity &run, scf::ForOp loop) {
  auto isOwn = [](Value part) { return part.getDefiningOp<tile::ThreadIdOp>(); };
  return access.reads && run.uncutElements < run.elements && ir::constantOf(loop.getUpperBound()) <= fewTrips &&
         isa<tile::LaunchOp, tile::RoleOp>(loop->getParentOp()) &&
         llvm::none_of(access.indices(), [&](Value index) { return facts::dependsOn(index, isOwn); });
}

/// True if some access can be wide, and no trip can touch memory that another writes.
bool gainsByVectors(scf::ForOp loop, facts::Indices &facts, const Gpu &gpu) {
  SmallVector<facts::Access> accesses = facts::accessesOf(loop);
  bool gains = false;
  for (const facts::Access &access : llvm::make_filter_range(accesses, isInMemory)) {
    Contiguity run = contiguityOf(access, loop.getInductionVar(), facts);
    auto mayCrossTrips = [&](const facts::Access &other) {
      return facts::mayAlias(other, access) && other.operand != access.operand &&
             (run.elements == 0 || run.mayRepeat || other.operand->get() != access.operand->get() ||
              !llvm::equal(other.indices(), access.indices()));
    };
    if (access.writes && llvm::any_of(accesses, mayCrossTrips))
      return false;
    gains |= widestOf(access, gpu) > 1 && run.elements > 1 && !isBetterOneByOne(access, run, loop);
  }
  return gains;
}

} // namespace

void vectorizeSerial(tile::LaunchOp launch, PassContext &context) {
  for (scf::ForOp loop : collect<scf::ForOp>(launch)) {
    int64_t trips = ir::constantOf(loop.getUpperBound()).value_or(0);
    facts::Indices before;
    if (trips < 2 || trips > maxTrips || trips % 2 != 0 || ir::constantOf(loop.getLowerBound()) != 0 ||
        ir::constantOf(loop.getStep()) != 1 || !loop.getInductionVar().getType().isInteger(32) ||
        !isPlainScalarCode(loop) || !gainsByVectors(loop, before, context.gpu))
      continue;
    ir::Builder builder(loop.getLoc(), loop);
    tile::ParallelOp wide = createParallel(builder, trips, [&](ValueRange index) {
      loop.getInductionVar().replaceAllUsesWith(index[0]);
      auto &work = loop.getBody()->getOperations();
      builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(), work, work.begin(),
                                                          std::prev(work.end()));
    });
    loop.erase();
    wide.setLayoutAttr(
        tile::LayoutAttr::get(builder.getContext(), layout::Layout::replicated(trips, ir::threadsOf(wide).count)));
    wide->setAttr(attrs::eachThread, builder.getUnitAttr());
    if (!wide->getParentOfType<tile::ParallelOp>())
      wide->setAttr(attrs::authored, builder.getUnitAttr());
    facts::Indices after;
    vectorizeLoop(wide, after, context);
  }
}

} // namespace tw::passes
