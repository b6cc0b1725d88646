// Accesses outside a buffer, and guards that hide a mistake.
#include "analysis/checks/Families.h"
#include "analysis/checks/bounds/Rules.h"
#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "ir/Scalars.h"

using namespace mlir;

namespace tw::checks {
namespace bounds {
namespace {

/// An mbarrier is not an access to memory: its buffer is an operand, and its index the next.
SmallVector<Span> spansOfBarriers(tile::AllocOp barriers) {
  SmallVector<Span> spans;
  for (OpOperand &use : barriers->getUses())
    if (Operation *op = use.getOwner(); isa<tile::SignalOp, tile::ArriveOp, tile::AwaitOp, tile::TmaLoadOp,
                                            tile::PeerCopyOp, blackwell::CommitOp, blackwell::CancelOp>(op))
      spans.push_back({op, barriers, 0, op->getOperand(use.getOperandNumber() + 1), 1, false, false});
  std::reverse(spans.begin(), spans.end());
  return spans;
}

std::vector<Span> doubtfulSpans(Kernel &kernel) {
  std::vector<Span> doubtful;
  auto keep = [&](ArrayRef<Span> spans) {
    llvm::copy_if(spans, std::back_inserter(doubtful),
                  [&](const Span &span) { return !span.isInside(kernel.context.indices); });
  };
  // An address may be one past the end, a cp.async has its own test, and the others only name what they wait for.
  for (const facts::Access &access : kernel.accesses)
    if (!isa<tile::AddressOp, tile::WaitOp, tile::GemmFenceOp>(access.op()) &&
        !(isa<tile::CpAsyncOp>(access.op()) && access.reads))
      keep(spansOf(access));
  for (auto launch : kernel.func.getOps<tile::LaunchOp>())
    for (auto alloc : launch.getOps<tile::AllocOp>())
      if (alloc.getArrivals())
        keep(spansOfBarriers(alloc));
  return doubtful;
}

} // namespace

bool Kernel::isReported(Operation *op) const {
  return !reported.empty() && reported.contains(ir::originOf(op->getLoc()).range);
}

bool Kernel::claim(Operation *op) { return reported.insert(ir::originOf(op->getLoc()).range).second; }

bool Kernel::isGuarded(const Span &span) {
  if (span.isRegion && span.extent > 1 && isa<tile::CopyOp>(span.op))
    return true;
  if (!span.isGlobal())
    return false;
  if (isa<tile::TmaLoadOp, tile::TmaStoreOp>(span.op))
    return true;
  // TileLang does not test an index that is a constant.
  if (ir::constantOf(span.offset) && !dynamicSizeOf(span.buffer, span.axis))
    return false;
  if (!func.isEnabled("tl.disable_safe_memory_legalize"))
    return true;
  // A tile operation that became a loop has its place in common with that loop, and still has its own guards.
  auto loop = span.op->getParentOfType<tile::ParallelOp>();
  return span.isRegion || (loop && loop.getLoc() == span.op->getLoc());
}

} // namespace bounds

void checkBounds(tile::FuncOp func, Context &context) {
  bounds::Kernel kernel{func, context, facts::accessesOf(func), bounds::samplesOf(func)};
  kernel.doubtful = bounds::doubtfulSpans(kernel);
  if (kernel.doubtful.empty())
    return;
  for (auto *rule : {bounds::checkNegativeIndices, bounds::checkOverruns, bounds::checkHiddenTiles,
                     bounds::checkSentinels, bounds::checkPadding})
    rule(kernel);
}

} // namespace tw::checks
