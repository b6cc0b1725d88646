#include "passes/Registers.h"

#include "facts/Liveness.h"
#include "facts/Ownership.h"
#include "ir/Location.h"
#include "ir/Thread.h"
#include "passes/Conflicts.h"
#include "passes/Rewrite.h"
#include "support/Text.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// NVRTC picks among the elements of a smaller array with selects.
constexpr int64_t leastIndexedRegisters = 5;

struct Limit {
  int64_t registers;
  std::string reason; ///< Empty for the hardware's.
};

/// The registers of the threads that carry out `op`.
Limit limitAt(Operation *op, ArrayRef<thread::SetMaxRegistersOp> requests, const LaunchSummary &summary) {
  int64_t requested = 0;
  for (thread::SetMaxRegistersOp request : requests)
    if (ir::threadsOf(request).contains(ir::threadsOf(op)))
      requested = std::max<int64_t>(requested, request.getCount());
  if (requested != 0)
    return {requested, " after `T.set_max_nreg`"};
  for (auto role = op->getParentOfType<tile::RoleOp>(); role; role = role->getParentOfType<tile::RoleOp>())
    if (std::optional<uint32_t> registers = role.getRegisters())
      return {*registers, llvm::formatv(" in a block of {0} threads", summary.threads)};
  auto blocks = static_cast<int>(op->getParentOfType<tile::LaunchOp>().getMinBlocks().value_or(1));
  int budget = registerBudget(std::min(summary.threads, maxThreadsPerBlock), blocks);
  if (budget >= maxRegistersPerThread)
    return {maxRegistersPerThread};
  if (blocks > 1)
    return {budget, llvm::formatv(" with {0} blocks of {1} threads on an SM", blocks, summary.threads)};
  return {budget, llvm::formatv(" in a block of {0} threads", summary.threads)};
}

void reportExcess(facts::LiveBuffers live, const Limit &limit, PassContext &context) {
  llvm::stable_sort(live.buffers, [](tile::AllocOp left, tile::AllocOp right) {
    return facts::registersOf(left) > facts::registersOf(right);
  });
  tile::AllocOp largest = live.buffers.front();
  bool isAlone = facts::registersOf(largest) > limit.registers;
  std::string subject = ("`" + authorsName(largest) + "`").str();
  subject += isAlone ? " needs" : " and " + formatCount(std::ssize(live.buffers) - 1, "other buffer") + " need";
  auto role = live.op->getParentOfType<tile::RoleOp>();
  Diagnostic &warning =
      context.warn(Code::RegisterSpill, largest.getLoc(),
                   llvm::formatv("{0} {1} registers per thread{2}, but the limit is {3}{4}\n"
                                 "Not proven: this is an estimate, which counts buffers only.",
                                 subject, isAlone ? facts::registersOf(largest) : live.registers,
                                 role && isNamed(role) ? " of the role `" + role.getName().str() + "`" : "",
                                 limit.registers, limit.reason));
  if (isAlone)
    return;
  constexpr size_t maxListed = 4;
  warning.related.push_back({ir::originOf(live.op->getLoc()).range, "they are all live here"});
  for (tile::AllocOp buffer : ArrayRef(live.buffers).take_front(maxListed).drop_front())
    warning.related.push_back(
        {ir::originOf(buffer.getLoc()).range,
         llvm::formatv("`{0}` takes {1}", authorsName(buffer), formatCount(facts::registersOf(buffer), "register"))});
}

/// One finding for each range of threads, at the statement where they are shortest of registers.
void checkLiveBuffers(tile::LaunchOp launch, const LaunchSummary &summary, PassContext &context) {
  SmallVector<thread::SetMaxRegistersOp> requests = collect<thread::SetMaxRegistersOp>(launch);
  for (const facts::LiveBuffers &live : facts::peakLiveBuffers(launch)) {
    Limit limit = limitAt(live.op, requests, summary);
    auto isTooLarge = [&](tile::AllocOp buffer) { return facts::registersOf(buffer) > limit.registers; };
    // ptxas interleaves statements, and so often saves a few of these.
    if (live.registers > limit.registers + limit.registers / 8 || llvm::any_of(live.buffers, isTooLarge))
      reportExcess(live, limit, context);
  }
}

/// What keeps an index from being a constant once loops are unrolled; empty if nothing surely does.
StringRef whatVaries(Value index, bool isLocal) {
  StringRef cause;
  facts::dependsOn(index, [&](Value part) {
    auto load = part.getDefiningOp<tile::LoadOp>();
    scf::ForOp loop = scf::getForInductionVarOwner(part);
    if (load && llvm::is_contained({tile::Scope::Global, tile::Scope::Shared}, load.getBuffer().getType().getScope()))
      cause = "data";
    else if (loop && !loop.getStaticTripCount() && !loop->hasAttr(tile::unrollAttr) &&
             !facts::Indices().rangeOf(part).isWithin(0, ir::maxUnrolledSlots))
      cause = "a loop whose length is known only at run time";
    else if (isLocal && part.getDefiningOp<tile::ThreadIdOp>())
      cause = "the thread's index";
    return !cause.empty();
  });
  return cause;
}

void checkIndices(tile::LaunchOp launch, PassContext &context) {
  for (auto alloc : launch.getOps<tile::AllocOp>()) {
    tile::Scope scope = alloc.getType().getScope();
    if (scope == tile::Scope::Shared || facts::registersOf(alloc) < leastIndexedRegisters)
      continue;
    Operation *culprit = nullptr;
    StringRef cause;
    for (Operation *user : alloc->getUsers())
      if (isa<tile::LoadOp, tile::StoreOp>(user))
        for (Value index : user->getOperands().take_back(alloc.getType().getRank()))
          if (StringRef found = whatVaries(index, scope == tile::Scope::Local); !found.empty())
            std::tie(culprit, cause) = std::pair(user, found);
    if (!culprit)
      continue;
    Diagnostic &warning =
        context.warn(Code::RegisterSpill, culprit->getLoc(),
                     llvm::formatv("this index depends on {0}, so `{1}` lives in local memory instead of registers\n"
                                   "Not proven: NVRTC may find a way to choose among its {2}.",
                                   cause, authorsName(alloc), formatCount(facts::registersOf(alloc), "register")));
    warning.related.push_back(
        {ir::originOf(alloc.getLoc()).range, llvm::formatv("`{0}` takes {1} in each thread", authorsName(alloc),
                                                           formatBytes(4 * facts::registersOf(alloc)))});
  }
}

} // namespace

void checkRegisters(tile::LaunchOp launch, LaunchSummary &summary, PassContext &context) {
  tile::AllocOp largest;
  for (auto alloc : launch.getOps<tile::AllocOp>())
    if (!llvm::is_contained({tile::Scope::Shared, tile::Scope::Tmem}, alloc.getType().getScope()) &&
        alloc.getType().getRank() != 0 && !alloc->use_empty() &&
        (!largest || facts::registersOf(alloc) > facts::registersOf(largest)))
      largest = alloc;
  summary.largestFragment = largest ? ir::originOf(largest.getLoc()) : summary.origin;
  if (!largest || context.isGeneralVariant)
    return;
  size_t before = context.diagnostics.size();
  checkLiveBuffers(launch, summary, context);
  if (context.diagnostics.size() == before)
    checkIndices(launch, context);
}

} // namespace tw::passes
