// Gives each shared buffer its offset, checks the launch's budgets, and describes its buffers.
#include "facts/Liveness.h"
#include "ir/Location.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/LiveLines.h"
#include "passes/Pass.h"
#include "passes/Registers.h"
#include "passes/Rewrite.h"
#include "passes/SharedPlan.h"
#include "passes/blackwell/Tmem.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// Addresses, indices and temporaries, beside a thread's buffers.
constexpr int scalarRegisters = 26;

bool isAuthored(tile::AllocOp alloc) { return !alloc.getName().contains('.'); }

std::string describeType(tile::AllocOp alloc) {
  return formatShape(alloc.getType().getShape()) + " " + nameOf(alloc.getType().getDType()).str();
}

std::string describeBytes(tile::AllocOp alloc) {
  std::string bytes = formatBytes(sharedLayoutOf(alloc).sizeBytes());
  auto slots = static_cast<int64_t>(alloc.getSlots().value_or(1));
  return slots == 1 ? bytes : bytes + " x " + formatCount(slots, "stage");
}

void describeShared(tile::AllocOp alloc, const SharedPlan &plan, PassContext &context) {
  if (!alloc.getOffset())
    return context.note(Note::Kind::Buffer, alloc.getLoc(), describeType(alloc) + ", never used");
  if (std::optional<ArrayRef<int32_t>> arrivals = alloc.getArrivals())
    return context.note(Note::Kind::Buffer, alloc.getLoc(),
                        formatCount(static_cast<int64_t>(arrivals->size()), "mbarrier") + ", " + describeBytes(alloc));
  int64_t offset = plan.offsets.lookup(alloc);
  SmallVector<std::string> others;
  for (auto [other, start] : plan.offsets)
    if (other != alloc && start < offset + totalBytesOf(alloc) && offset < start + totalBytesOf(other))
      others.push_back(("`" + other.getName() + "`").str());
  context.note(Note::Kind::Buffer, alloc.getLoc(),
               describeType(alloc) + ", " + describeBytes(alloc) + ", " + sharedLayoutOf(alloc).str(),
               others.empty() ? "" : "shares its bytes with " + llvm::join(others, ", "));
}

void describeFragment(tile::AllocOp alloc, PassContext &context) {
  const layout::Layout &layout = alloc.getLayoutAttr().getValue();
  SmallVector<int64_t> threads;
  SmallVector<int64_t> held;
  for (int axis = 0; axis < static_cast<int>(layout.axes().size()); ++axis) {
    held.push_back(layout.project(axis).slots());
    threads.push_back(layout.axes()[axis].cover() / held.back());
  }
  std::string detail =
      llvm::formatv("{0:$[x]} threads hold {1:$[x]} each", llvm::make_range(threads.begin(), threads.end()),
                    llvm::make_range(held.begin(), held.end()));
  if (layout.replication() == layout.threads())
    detail = "every thread holds all of it";
  else if (layout.replication() > 1)
    detail += llvm::formatv(", in {0} copies", layout.replication());
  context.note(Note::Kind::Buffer, alloc.getLoc(),
               describeType(alloc) + ", " + formatCount(facts::registersOf(alloc), "reg") + "/thread", detail);
}

std::string describeGrid(tile::LaunchOp launch) {
  SmallVector<std::string> extents;
  for (Value extent : launch->getOperands()) {
    std::optional<int64_t> constant = ir::constantOf(extent);
    extents.push_back(constant ? std::to_string(*constant) : "?");
  }
  while (extents.size() > 1 && extents.back() == "1")
    extents.pop_back();
  return "(" + llvm::join(extents, ", ") + ")";
}

LaunchSummary summarize(tile::LaunchOp launch, const SharedPlan &plan) {
  auto grid = launch->getAttrOfType<StringAttr>(attrs::authoredGrid);
  LaunchSummary summary{.origin = ir::originOf(launch.getLoc()),
                        .kernel = kernelNameOf(launch),
                        .grid = grid ? grid.str() : describeGrid(launch),
                        .threads = launchedThreadsOf(launch),
                        .sharedBytes = plan.totalBytes};
  summary.estimatedRegisters =
      static_cast<int>(std::min<int64_t>(facts::peakBufferRegisters(launch) + scalarRegisters,
                                         registerBudget(std::min(summary.threads, maxThreadsPerBlock),
                                                        static_cast<int>(launch.getMinBlocks().value_or(1)))));
  for (auto [alloc, offset] : plan.offsets)
    summary.buffers.push_back({alloc.getName().str(), ir::originOf(alloc.getLoc()), offset, slotBytesOf(alloc),
                               static_cast<int64_t>(alloc.getSlots().value_or(1)), alloc.getArrivals().has_value()});
  describeLifetimes(launch, plan, summary.buffers);
  for (tile::RoleOp role : collect<tile::RoleOp>(launch)) {
    if (!isNamed(role) || llvm::any_of(summary.roles, [&](const Role &other) { return other.name == role.getName(); }))
      continue;
    summary.roles.push_back({role.getName().str(), static_cast<int>(role.getFirst()), static_cast<int>(role.getCount()),
                             role.getRegisters()});
    for (auto request : role.getOps<thread::SetMaxRegistersOp>())
      summary.roles.back().registers = request.getCount();
  }
  return summary;
}

/// The finding stands on the pipelined loop if its stages are what does not fit, else on the launch.
void reportOverflow(tile::LaunchOp launch, const SharedPlan &plan, PassContext &context) {
  SmallVector<tile::AllocOp> buffers(llvm::make_first_range(plan.offsets));
  llvm::stable_sort(buffers,
                    [](tile::AllocOp left, tile::AllocOp right) { return totalBytesOf(left) > totalBytesOf(right); });
  int64_t stageBytes = 0;
  int64_t stages = 1;
  for (tile::AllocOp buffer : buffers)
    if (buffer.getSlots().value_or(1) > 1) {
      stageBytes += slotBytesOf(buffer);
      stages = std::max(stages, static_cast<int64_t>(buffer.getSlots().value_or(1)));
    }
  int64_t limit = context.gpu.maxSharedBytesPerBlock();
  std::string message = llvm::formatv("the block needs {0} of shared memory, but {1} allows {2}",
                                      formatBytes(plan.totalBytes), context.gpu.target, formatBytes(limit));
  Location location = launch.getLoc();
  if (stageBytes != 0 && plan.totalBytes - (stages - 1) * stageBytes <= limit) {
    message += "; each of the " + formatCount(stages, "stage") + " takes " + formatBytes(stageBytes);
    for (scf::ForOp loop : collect<scf::ForOp>(launch))
      if (stagesOf(loop) == stages)
        location = loop.getLoc();
  }
  Diagnostic &error = context.fail(Code::SharedMemoryLimit, location, message);
  constexpr size_t maxListed = 4;
  for (tile::AllocOp buffer : ArrayRef(buffers).take_front(maxListed))
    if (!buffer.getArrivals())
      error.related.push_back({ir::originOf(buffer.getLoc()).range,
                               llvm::formatv("`{0}` takes {1}", buffer.getName(), describeBytes(buffer))});
}

} // namespace

void rememberGrid(tile::LaunchOp launch) {
  if (!launch->hasAttr(attrs::authoredGrid))
    launch->setAttr(attrs::authoredGrid, StringAttr::get(launch.getContext(), describeGrid(launch)));
}

SharedPlan planSharedMemory(tile::LaunchOp launch) {
  llvm::MapVector<tile::AllocOp, facts::Lifetime> lifetimes = facts::sharedLifetimes(launch);
  const facts::Lifetime always = facts::Lifetime::always();
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch)) {
    if (goesVia(copy, attrs::viaTma)) {
      facts::Lifetime &lifetime = lifetimes[facts::allocOf(copy.getDest())];
      lifetime.own.first = lifetime.toOthers.first = 0;
    }
  }
  // Reusing a few bytes would save nothing and cost a barrier.
  constexpr int64_t smallBytes = 256;
  for (auto alloc : launch.getOps<tile::AllocOp>())
    if (alloc.getArrivals() || alloc->hasAttr(attrs::tmemAddress) ||
        (lifetimes.contains(alloc) && totalBytesOf(alloc) <= smallBytes))
      lifetimes[alloc] = always;
  if (launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_shared_memory_reuse"))
    for (auto &entry : lifetimes)
      entry.second = always;

  // The most strictly aligned go first, so that little is lost to padding; then the largest.
  SmallVector<tile::AllocOp> order(llvm::make_first_range(lifetimes));
  llvm::stable_sort(order, [](tile::AllocOp left, tile::AllocOp right) {
    return std::pair(alignmentBytesOf(left), totalBytesOf(left)) >
           std::pair(alignmentBytesOf(right), totalBytesOf(right));
  });
  SharedPlan plan;
  for (tile::AllocOp alloc : order) {
    SmallVector<std::pair<int64_t, int64_t>> taken;
    for (auto [other, start] : plan.offsets)
      if (lifetimes[other].overlaps(lifetimes[alloc]))
        taken.emplace_back(start, start + totalBytesOf(other));
    llvm::sort(taken);
    int64_t offset = 0;
    for (auto [start, end] : taken)
      if (start < offset + totalBytesOf(alloc))
        offset = std::max(offset, static_cast<int64_t>(llvm::alignTo(end, alignmentBytesOf(alloc))));
    plan.offsets[alloc] = offset;
    plan.totalBytes = std::max(plan.totalBytes, offset + totalBytesOf(alloc));
  }
  plan.lifetimes = std::move(lifetimes);
  return plan;
}

void allocateShared(tile::LaunchOp launch, PassContext &context) {
  SharedPlan plan = planSharedMemory(launch);
  for (auto [alloc, offset] : plan.offsets)
    alloc.setOffset(offset);
  launch.setSharedBytes(plan.totalBytes);
  for (auto alloc : launch.getOps<tile::AllocOp>()) {
    if (isAuthored(alloc) && alloc.getType().getScope() == tile::Scope::Shared)
      describeShared(alloc, plan, context);
    else if (isAuthored(alloc) && alloc.getLayoutAttr())
      describeFragment(alloc, context);
  }
  context.launches.push_back(summarize(launch, plan));
  checkRegisters(launch, context.launches.back(), context);
  if (plan.totalBytes > context.gpu.maxSharedBytesPerBlock())
    reportOverflow(launch, plan, context);
}

} // namespace tw::passes
