// A warp reaches only the 32 lanes of tensor memory that go with its place in its warp group.
#include "analysis/checks/sync/Rules.h"
#include "facts/Accesses.h"
#include "ir/Blackwell.h"
#include "ir/Roles.h"

#include "llvm/Support/FormatVariadic.h"

#include <bitset>

using namespace mlir;

namespace tw::checks::sync {
namespace {

constexpr int64_t quarters = tmemLanes / warpSize;

/// The first row that the threads cannot reach, from wherever in `starts` the rows begin.
std::optional<int64_t> findStrayRow(blackwell::TmemShape shape, facts::Range starts, int64_t rows,
                                    ir::ThreadRange threads) {
  std::bitset<quarters> owned;
  for (int64_t warp = llvm::divideCeilSigned(threads.first, int64_t{warpSize}); warp < threads.end() / warpSize; ++warp)
    owned.set(warp % quarters);
  int64_t first = std::max<int64_t>(starts.high, 0);
  int64_t end =
      std::min({std::min(starts.low, shape.rows) + rows, shape.rows, std::min(first, shape.rows) + tmemLanes});
  for (int64_t row = first; row < end; ++row)
    if (!owned[shape.laneOf(row) / warpSize])
      return row;
  return std::nullopt;
}

} // namespace

void checkLanes(tile::LaunchOp launch, Context &context) {
  for (const facts::Access &access : facts::accessesOf(launch)) {
    if (access.scope != tile::Scope::Tmem || !isa<tile::CopyOp, tile::FillOp>(access.op()))
      continue;
    tile::RegionOp region = tile::regionOf(access.operand->get());
    size_t axis = region.getExtents().size() - 2;
    blackwell::TmemShape shape(region.getBufferType());
    ir::ThreadRange threads = ir::threadsOf(access.op());
    std::optional<int64_t> row =
        findStrayRow(shape, context.indices.rangeOf(region.getOffsets()[axis]), region.getExtents()[axis], threads);
    if (!row)
      continue;
    int64_t quarter = shape.laneOf(*row) / warpSize;
    std::string message = llvm::formatv(
        "threads {0}-{1} cannot {2} row {3} of `{4}`, which lies in lanes that none of their warps owns\n"
        "Lanes {5}-{6} of tensor memory belong to warp {7} of each warp group, with all its 32 threads. A whole tile "
        "takes four warps in a row.",
        threads.first, threads.end() - 1, access.writes ? "write" : "read", *row, facts::nameOf(region.getBuffer()),
        quarter * warpSize, (quarter + 1) * warpSize - 1, quarter);
    Diagnostic &finding = context.report(Code::TmemLanes, Severity::Error, access.op()->getLoc(), message);
    auto role = access.op()->getParentOfType<tile::RoleOp>();
    relate(finding, role ? role.getLoc() : launch.getLoc(), "these are the threads");
  }
}

} // namespace tw::checks::sync
