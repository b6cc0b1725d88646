#include "facts/Liveness.h"

#include "facts/Accesses.h"
#include "facts/RegisterLifetimes.h"
#include "ir/Blackwell.h"
#include "ir/RunsAhead.h"

#include "mlir/IR/Matchers.h"

#include <map>

using namespace mlir;

namespace tw::facts {
namespace {

/// The positions at which each op starts and ends.
class Timeline {
public:
  explicit Timeline(tile::LaunchOp launch) {
    int position = 0;
    launch->walk([&](Operation *op, const WalkStage &stage) {
      if (stage.isBeforeAllRegions())
        spans_[op].first = ++position;
      if (stage.isAfterAllRegions())
        spans_[op].last = position;
    });
  }

  /// The span of the outermost loop around `op` that `counts`, else of `op` itself.
  Interval spanAround(Operation *op, function_ref<bool(Operation *)> counts) const {
    Operation *outermost = op;
    for (Operation *parent = op->getParentOp(); !isa<tile::LaunchOp>(parent); parent = parent->getParentOp())
      if (isa<scf::ForOp, scf::WhileOp, tile::ParallelOp>(parent) && counts(parent))
        outermost = parent;
    return spans_.lookup(outermost);
  }

private:
  DenseMap<Operation *, Interval> spans_;
};

Interval hullOf(Interval left, Interval right) {
  return {std::min(left.first, right.first), std::max(left.last, right.last)};
}

bool isAny(Operation *) { return true; }

/// An added producer only runs ahead of its consumers, who are the threads that the author launched.
bool isAuthors(tile::RoleOp role) {
  return !ir::runsAhead(role) && ir::rangeOf(role) != ir::threadsOf(role->getParentOfType<tile::LaunchOp>());
}

Interval spanOfRoles(tile::LaunchOp launch, const Timeline &timeline) {
  Interval span{INT_MAX, 0};
  launch.walk([&](tile::RoleOp role) {
    if (isAuthors(role))
      span = hullOf(span, timeline.spanAround(role, isAny));
  });
  return span;
}

/// How long a gemm goes on reading: if it is asynchronous, up to the first wait for all gemms that follows it.
int endOfGemm(tile::GemmOp gemm, const Timeline &timeline) {
  for (Operation *outer = gemm; gemm.getAsync() && !isa<tile::LaunchOp>(outer); outer = outer->getParentOp())
    for (Operation *op = outer->getNextNode(); op; op = op->getNextNode())
      if (auto wait = dyn_cast<tile::WaitOp>(op);
          wait && wait.getQueue() == tile::Queue::Gemms && wait.getPending() == 0)
        return timeline.spanAround(wait, isAny).last;
  return gemm.getAsync() ? INT_MAX : 0;
}

Lifetime lifetimeOf(const Access &access, const Timeline &timeline, Interval roles, int lastAwait) {
  Operation *op = access.op();
  auto role = op->getParentOfType<tile::RoleOp>();
  if (ir::runsAhead(role)) {
    Interval span{0, isStartedOnTensorCores(op) ? lastAwait : 0};
    return {span, span, ir::threadsOf(role->getParentOp())};
  }
  // Another block, or whoever holds the address, may come at any time.
  auto load = dyn_cast<tile::TmaLoadOp>(op);
  if (isa<tile::PeerCopyOp, tile::AddressOp, blackwell::CancelOp>(op) || (load && load.getMulticast() != 0))
    return Lifetime::always();
  Interval span = timeline.spanAround(op, isAny);
  if (load)
    span.first = 0;
  if (auto gemm = dyn_cast<tile::GemmOp>(op))
    span.last = std::max(span.last, endOfGemm(gemm, timeline));
  // In a pair, the other block may be the one that starts it, and waits.
  if (isStartedOnTensorCores(op) || op->hasAttr("pair"))
    span.last = lastAwait < span.first ? INT_MAX : std::max(span.last, lastAwait);
  if (auto store = dyn_cast<tile::TmaStoreOp>(op); store && store.getAwaitedByHand())
    span.last = INT_MAX;
  return {span, role && isAuthors(role) ? hullOf(span, roles) : span, ir::threadsOf(op)};
}

llvm::MapVector<tile::AllocOp, RegisterLifetime> registerLifetimes(tile::LaunchOp launch, const Timeline &timeline) {
  llvm::MapVector<tile::AllocOp, RegisterLifetime> lifetimes;
  DenseMap<Value, Operation *> firstAccess;
  for (const Access &access : accessesOf(launch)) {
    if (access.scope != tile::Scope::Fragment && access.scope != tile::Scope::Local)
      continue;
    // A buffer is carried round a loop if it was touched before the loop began.
    Operation *first = firstAccess.try_emplace(access.root, access.op()).first->second;
    // So is an accumulator that its gemm clears in the first trip only.
    auto gemm = dyn_cast<tile::GemmOp>(first);
    bool accumulates = gemm && rootOf(gemm.getC()) == access.root && !matchPattern(gemm.getClear(), m_Constant());
    Interval span = timeline.spanAround(access.op(), [&](Operation *loop) {
      return !loop->isAncestor(first) || (accumulates && loop == first->getParentOp());
    });
    ir::ThreadRange threads = ir::threadsOf(access.op());
    RegisterLifetime &lifetime = lifetimes.try_emplace(allocOf(access.root), RegisterLifetime{span}).first->second;
    lifetime = {hullOf(lifetime.span, span), threads.count > lifetime.threads.count ? threads : lifetime.threads};
  }
  return lifetimes;
}

} // namespace

tile::AwaitOp lastAwaitOf(tile::LaunchOp launch) {
  tile::AwaitOp last;
  launch.walk([&](tile::AwaitOp await) {
    if (auto role = await->getParentOfType<tile::RoleOp>(); !role || !role.getSingle())
      last = await;
  });
  return last;
}

llvm::MapVector<tile::AllocOp, Lifetime> sharedLifetimes(tile::LaunchOp launch) {
  return lifetimesIn(launch, tile::Scope::Shared);
}

llvm::MapVector<tile::AllocOp, Lifetime> lifetimesIn(tile::LaunchOp launch, tile::Scope scope) {
  Timeline timeline(launch);
  tile::AwaitOp await = lastAwaitOf(launch);
  int lastAwait = await ? timeline.spanAround(await, isAny).last : INT_MAX;
  Interval roles = spanOfRoles(launch, timeline);
  llvm::MapVector<tile::AllocOp, Lifetime> lifetimes;
  for (const Access &access : accessesOf(launch)) {
    if (access.scope != scope)
      continue;
    Lifetime part = lifetimeOf(access, timeline, roles, lastAwait);
    Lifetime &whole = lifetimes.try_emplace(allocOf(access.root), part).first->second;
    whole = {hullOf(whole.own, part.own), hullOf(whole.toOthers, part.toOthers),
             whole.threads == part.threads ? part.threads : std::nullopt};
  }
  return lifetimes;
}

llvm::MapVector<tile::AllocOp, RegisterLifetime> registerLifetimes(tile::LaunchOp launch) {
  return registerLifetimes(launch, Timeline(launch));
}

int64_t registersOf(tile::AllocOp alloc) {
  tile::BufferType type = alloc.getType();
  int64_t slots = llvm::product_of(type.getShape(), int64_t{1});
  if (alloc.getLayoutAttr())
    slots = alloc.getLayoutAttr().getValue().slots();
  else if (type.getScope() == tile::Scope::Fragment)
    slots = llvm::divideCeilSigned(slots, int64_t{alloc->getParentOfType<tile::LaunchOp>().getThreads()});
  return llvm::divideCeilSigned(slots * bytesOf(type.getDType()), 4);
}

int64_t peakBufferRegisters(tile::LaunchOp launch) {
  SmallVector<std::pair<int, int64_t>> changes;
  for (auto [alloc, lifetime] : registerLifetimes(launch, Timeline(launch))) {
    changes.emplace_back(lifetime.span.first, registersOf(alloc));
    changes.emplace_back(lifetime.span.last + 1, -registersOf(alloc));
  }
  llvm::sort(changes);
  int64_t live = 0;
  int64_t peak = 0;
  for (auto [position, change] : changes) {
    live += change;
    peak = std::max(peak, live);
  }
  return peak;
}

SmallVector<LiveBuffers> peakLiveBuffers(tile::LaunchOp launch) {
  Timeline timeline(launch);
  llvm::MapVector<tile::AllocOp, RegisterLifetime> lifetimes = registerLifetimes(launch, timeline);
  std::map<ir::ThreadRange, LiveBuffers> peaks;
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<tile::ParallelOp, tile::GemmOp, tile::MmaOp, tile::ReduceOp, scf::ForOp>(op))
      return WalkResult::advance();
    int position = timeline.spanAround(op, [](Operation *) { return false; }).first;
    ir::ThreadRange threads = ir::threadsOf(op);
    LiveBuffers live{op};
    for (auto [alloc, lifetime] : lifetimes)
      if (lifetime.span.first < position && position <= lifetime.span.last && lifetime.threads.contains(threads) &&
          alloc.getType().getRank() != 0 && !alloc.getName().contains('.')) {
        live.buffers.push_back(alloc);
        live.registers += registersOf(alloc);
      }
    if (live.registers > peaks[threads].registers)
      peaks[threads] = live;
    return isa<tile::ParallelOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return llvm::filter_to_vector(llvm::make_second_range(peaks), [](const LiveBuffers &live) { return live.op; });
}

} // namespace tw::facts
