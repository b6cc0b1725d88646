// Gives each buffer in tensor memory its columns, checks the total, and describes them.
#include "ir/Location.h"
#include "passes/LiveLines.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Tmem.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// The least that can be allocated. Anything as wide starts on a multiple of it, and scales on a multiple of 4.
constexpr int64_t leastColumns = 32;

int64_t allocatedFor(int64_t columns) {
  return std::max(static_cast<int64_t>(llvm::PowerOf2Ceil(columns)), leastColumns);
}

/// The plan's offsets and total count columns.
SharedPlan place(tile::LaunchOp launch, bool reuses) {
  SharedPlan plan{.lifetimes = facts::lifetimesIn(launch, tile::Scope::Tmem)};
  SmallVector<tile::AllocOp> order(llvm::make_first_range(plan.lifetimes));
  llvm::sort(order, [](tile::AllocOp left, tile::AllocOp right) {
    return columnsOf(left) != columnsOf(right) ? columnsOf(left) > columnsOf(right) : left->isBeforeInBlock(right);
  });
  for (tile::AllocOp alloc : order) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (auto [other, start] : plan.offsets)
      if (!reuses || plan.lifetimes[other].overlaps(plan.lifetimes[alloc]))
        taken.emplace_back(start, start + columnsOf(other));
    llvm::sort(taken);
    int64_t column = 0;
    for (auto [start, end] : taken)
      if (start < column + columnsOf(alloc))
        column = std::max<int64_t>(column, llvm::alignTo(end, columnsOf(alloc) < leastColumns ? 4 : leastColumns));
    plan.offsets[alloc] = column;
    plan.totalBytes = std::max(plan.totalBytes, column + columnsOf(alloc));
  }
  return plan;
}

/// `allocate-shared` has made one for each launch, in order.
LaunchSummary &summaryOf(tile::LaunchOp launch, PassContext &context) {
  auto launches = launch->getParentOfType<tile::FuncOp>().getOps<tile::LaunchOp>();
  return context.launches.end()[-std::distance(llvm::find(launches, launch), launches.end())];
}

void reportOverflow(tile::LaunchOp launch, const SharedPlan &plan, PassContext &context) {
  tile::AllocOp largest = plan.offsets.front().first;
  bool isAlone = columnsOf(largest) > tmemColumns;
  Diagnostic &error = context.fail(Code::TmemLimit, isAlone ? largest.getLoc() : launch.getLoc(),
                                   llvm::formatv("{0} needs {1} columns of tensor memory, but an SM has {2}",
                                                 isAlone ? ("`" + largest.getName() + "`").str() : "the block",
                                                 isAlone ? columnsOf(largest) : plan.totalBytes, tmemColumns));
  constexpr size_t maxListed = 4;
  for (auto [alloc, column] : plan.offsets.getArrayRef().take_front(isAlone ? 0 : maxListed))
    error.related.push_back(
        {ir::originOf(alloc->getLoc()).range, llvm::formatv("`{0}` takes {1}", facts::nameOf(alloc->getResult(0)),
                                                            formatCount(columnsOf(alloc), "column"))});
}

void describe(Value buffer, int64_t first, const SharedBuffer &life, StringRef detail, PassContext &context) {
  tile::BufferType type = tile::bufferTypeOf(buffer);
  tile::AllocOp alloc = facts::allocOf(buffer);
  bool isOverlay = buffer != alloc.getResult();
  TmemBuffer &entry = summaryOf(alloc->getParentOfType<tile::LaunchOp>(), context)
                          .tmemBuffers.emplace_back(TmemBuffer{
                              facts::nameOf(buffer).str(), ir::originOf(buffer.getLoc()), first,
                              isOverlay ? blackwell::TmemShape(type).columns : blackwell::slotColumnsOf(alloc),
                              static_cast<int64_t>(alloc.getSlots().value_or(1)),
                              isOverlay ? alloc.getName().str() : "", life.liveFrom, life.liveTo});
  context.note(Note::Kind::Buffer, buffer.getLoc(),
               llvm::formatv("{0} {1}, tensor-memory columns {2} to {3}{4}", formatShape(type.getShape()),
                             nameOf(type.getDType()), first, first + entry.slotColumns * entry.slots - 1,
                             entry.slots == 1 ? "" : ", " + formatCount(entry.slots, "stage")),
               detail.str());
}

void describe(tile::LaunchOp launch, const SharedPlan &plan, PassContext &context) {
  std::vector<SharedBuffer> lives(plan.offsets.size());
  describeLifetimes(launch, plan, lives);
  for (auto [entry, life] : llvm::zip_equal(plan.offsets, lives)) {
    tile::AllocOp alloc = entry.first;
    int64_t first = entry.second;
    SmallVector<std::string> others;
    for (auto [other, start] : plan.offsets)
      if (other != alloc && start < first + columnsOf(alloc) && first < start + columnsOf(other))
        others.push_back(("`" + other.getName() + "`").str());
    describe(alloc, first, life, others.empty() ? "" : "shares its columns with " + llvm::join(others, ", "), context);
    for (tile::ViewOp view : collect<tile::ViewOp>(launch))
      if (facts::allocOf(view) == alloc)
        describe(view, first + blackwell::overlayColumnOf(view), life, ("lies over `" + alloc.getName() + "`").str(),
                 context);
  }
}

} // namespace

void allocateTmem(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasTmem() || tmemAccessesOf(launch).empty())
    return;
  // Reuse costs barriers, so it has to gain something. In a pair, no barrier of ours would hold the other block back.
  SharedPlan plan = place(launch, false);
  if (SharedPlan tight = place(launch, !isPair(launch)); allocatedFor(tight.totalBytes) < allocatedFor(plan.totalBytes))
    plan = std::move(tight);
  for (auto [alloc, column] : plan.offsets)
    alloc.setOffset(column);
  int64_t columns = allocatedFor(plan.totalBytes);
  launch->setAttr(attrs::tmemColumns, Builder(launch).getI64IntegerAttr(columns));
  summaryOf(launch, context).tmemColumns = columns;
  describe(launch, plan, context);
  if (columns > tmemColumns)
    reportOverflow(launch, plan, context);
}

} // namespace tw::passes
