// The compiler, top to bottom.
#include "passes/Pipeline.h"

#include "passes/Boxes.h"
#include "passes/Finishing.h"
#include "passes/Gemms.h"
#include "passes/Latency.h"
#include "passes/Multicast.h"
#include "passes/Tiles.h"
#include "passes/blackwell/Passes.h"

#include "passes/PackSubBytes.h"
#include "passes/SplitAddresses.h"
#include "passes/roles/Follow.h"
#include "passes/schedule/HandOver.h"
#include "passes/schedule/HoistLookups.h"
#include "passes/schedule/Schedule.h"
#include "passes/schedule/ShapeGathers.h"

using namespace mlir;

namespace tw::passes {
namespace {

template <void (*Run)(tile::LaunchOp, PassContext &)>
void onLaunches(ModuleOp module, PassContext &context) {
  for (auto func : module.getOps<tile::FuncOp>())
    for (tile::LaunchOp launch : llvm::to_vector(func.getOps<tile::LaunchOp>()))
      Run(launch, context);
}

const std::array passes = {
    // Understand the program.
    Pass{"follow-roles", "Gives statements to the roles that `T.annotate_ws_schedule` names", onLaunches<followRoles>},
    Pass{"pack-sub-bytes", "Turns buffers of 4-bit elements into buffers of bytes", packSubBytes},
    Pass{"assume-alignment", "Lets the fast variant assume that dynamic rows are multiples of 16 B", assumeAlignment},
    Pass{"simplify", "Folds constants and what index ranges decide", simplify},
    Pass{"find-statements", "Pairs a loop's statements with its `order` and `stage`", onLaunches<findStatements>},
    Pass{"normalize", "Checks limits and rewrites work on local buffers", onLaunches<normalize>},
    Pass{"shape-tmem", "Moves accumulators to tensor memory, and its copies to the warps that reach them",
         onLaunches<shapeTmem>},
    Pass{"expose-fills", "Rewrites branches and tables that would keep copies from running ahead",
         onLaunches<exposeFills>},
    Pass{"narrow-tiles", "Keeps 16-bit floats as they are in a float32 tile", onLaunches<narrowTiles>},
    Pass{"shape-gathers", "Rewrites gathers that are masked, read a table or copy row by row",
         onLaunches<shapeGathers>},
    Pass{"join-sums", "Joins blocks that add products to one tensor, and their trips", onLaunches<joinSums>},
    Pass{"plan-tiles", "Joins or halves blocks, and joins trips, to suit the GPU", onLaunches<planTiles>},
    Pass{"deepen-rings", "Gives a launch with few blocks more stages", onLaunches<deepenRings>},
    Pass{"find-boxes", "Turns parallel loops that only load a box into copies", onLaunches<findBoxes>},
    Pass{"assign-gemms", "Gives a gemm that is too small to share to one warp group", onLaunches<assignGemms>},
    Pass{"assign-fragments", "Gives each fragment to the role that uses it", onLaunches<assignFragments>},
    Pass{"adopt-layouts", "Fits the author's layouts to the threads that use them", onLaunches<adoptLayouts>},
    Pass{"expand-collectives", "Makes reductions, reducers and scans work on fragments", onLaunches<expandCollectives>},
    // Plan.
    Pass{"plan-gemms", "Chooses tensor-core instructions and anchors their operands' layouts", onLaunches<planGemms>},
    Pass{"plan-tmem", "Chooses tcgen05 instructions and swizzles their tiles", onLaunches<planTmem>},
    Pass{"expand-scaled-gemms", "Splits the block-scaled gemms of sm_120 into steps", onLaunches<expandScaledGemms>},
    Pass{"await-gemms", "Ties the author's waits to the gemms that they end", onLaunches<awaitGemms>},
    Pass{"skip-masks", "Skips masks on the tiles that they do not cut", onLaunches<skipMasks>},
    Pass{"plan-gathers", "Finds the loops that gather rows by index and may run ahead", onLaunches<planGathers>},
    Pass{"plan-copies", "Chooses TMA or cp.async, and gives pipelined buffers their slots", onLaunches<planCopies>},
    Pass{"plan-by-hand", "Checks the author's own TMA copies, barriers and clusters", onLaunches<planByHand>},
    Pass{"widen-rings", "Gives stages to the author's own pipelines of one slot", onLaunches<widenRingsByHand>},
    Pass{"reduce-tiles", "Hands atomic sums over whole tiles to TMA", onLaunches<reduceTiles>},
    Pass{"load-early", "Starts asynchronous loads ahead of the work that needs none of them", onLaunches<loadEarly>},
    Pass{"plan-schedule", "Chooses the register split, persistence and the order of tiles", onLaunches<planSchedule>},
    Pass{"pair-blocks", "Makes clusters of two blocks that load the same tiles", onLaunches<pairBlocks>},
    // Expand the schedule.
    Pass{"map-blocks", "Maps blocks to tiles", onLaunches<mapBlocks>},
    Pass{"prefetch-copies", "Runs cp.async copies ahead of their loop", onLaunches<prefetchCopies>},
    Pass{"expand-roles", "Splits the launch into a TMA producer, consumers and a tcgen05 issuer",
         onLaunches<expandRolesWithIssuer>},
    Pass{"expand-tmem", "Turns copies of tensor memory into moves to and from fragments", onLaunches<expandTmem>},
    Pass{"expand-gathers", "Gives those loops to two more warps of the producer", onLaunches<expandGathers>},
    Pass{"expand-tile-ops", "Turns copies and fills into parallel loops", onLaunches<expandTileOps>},
    // Place data.
    Pass{"infer-layouts", "Decides which thread holds each element and does each iteration", onLaunches<inferLayouts>},
    Pass{"convert-layouts", "Moves fragments through shared memory where layouts conflict", onLaunches<convertLayouts>},
    Pass{"expand-scans", "Writes out scans as shuffles and partial totals", onLaunches<expandScans>},
    Pass{"hand-over", "Lets the first warp group run ahead of those that it feeds", onLaunches<handOverTiles>},
    Pass{"vectorize", "Chooses vector widths, ldmatrix, stmatrix and cp.async", onLaunches<vectorize>},
    Pass{"plan-overlap", "Orders each trip's steps so that gemms overlap other work", onLaunches<planOverlap>},
    Pass{"expand-overlap", "Writes out that order, with its waits and its first and last trips",
         onLaunches<expandOverlap>},
    Pass{"carry-loads", "Loads the next trip's small fragments during this one's gemms", onLaunches<carryLoads>},
    Pass{"store-by-warps", "Lets each warp store the part of a tile that it wrote", onLaunches<storeByWarps>},
    Pass{"allocate-shared", "Places shared buffers, reusing bytes, and checks budgets", onLaunches<allocateShared>},
    Pass{"allocate-tmem", "Places buffers in tensor memory, reusing columns", onLaunches<allocateTmem>},
    Pass{"insert-barriers", "Orders accesses that may cross threads", onLaunches<insertBarriers>},
    Pass{"lift-barriers", "Moves barriers out of branches that only some threads take", onLaunches<liftBarriers>},
    Pass{"order-tmem", "Awaits tcgen05 gemms, and fences each hand-off of tensor memory", onLaunches<orderTmem>},
    Pass{"take-turns", "Makes warp groups start their gemms in turns", onLaunches<takeTurns>},
    Pass{"hoist-lookups", "Starts all the lookups of a short loop of copies at once", onLaunches<hoistLookups>},
    Pass{"read-ahead", "Lets the loads of a serial loop's trips wait for memory together", onLaunches<readAhead>},
    Pass{"vectorize-serial", "Widens the accesses of short serial loops", onLaunches<vectorizeSerial>},
    Pass{"split-interior", "Gives guarded loops a copy for tiles inside their tensors", onLaunches<splitInterior>},
    Pass{"share-rings", "Makes a pair's blocks release slots to each other, and wait before they end",
         onLaunches<shareRings>},
    // Lower.
    Pass{"lower-to-thread", "Writes out what one thread does", lowerToThread},
    Pass{"widen-in-words", "Casts 4-bit and fp8 elements to wider floats several at a time", widenInWords},
    Pass{"pair-conversions", "Narrows floats to fp8 two at a time", pairConversions},
    Pass{"share-exponentials", "Leaves some `exp2`s to a polynomial, if asked", shareExponentials},
    Pass{"split-addresses", "Makes the slots of unrolled loops constant offsets", splitAddresses},
    Pass{"clean-up", "Removes repeated and unused values", cleanUp},
};

} // namespace

ArrayRef<Pass> pipeline() { return passes; }

} // namespace tw::passes
