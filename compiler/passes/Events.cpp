#include "passes/Events.h"

#include "facts/Liveness.h"
#include "ir/AskedRoles.h"
#include "ir/RunsAhead.h"
#include "ir/Thread.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Tmem.h"
#include "passes/schedule/HandOver.h"
#include "passes/schedule/Schedule.h"

#include <numeric>

using namespace mlir;

namespace tw::passes {
namespace {

std::optional<Event::Owner> ownerInLoop(const facts::Access &access, tile::ParallelOp loop) {
  if (!loop.getLayoutAttr() || loop.getLayoutAttr().getValue().replication() > 1 ||
      access.op()->hasAttr(attrs::matrices))
    return std::nullopt;
  Event::Owner owner{loop.getLayoutAttr()};
  for (Value variable : loop.getBody()->getArguments()) {
    auto position = llvm::find(access.indices(), variable);
    if (position == access.indices().end())
      return std::nullopt;
    owner.key.push_back(position - access.indices().begin());
  }
  return owner;
}

/// The queue in which a `tile.wait` that is already in the program ends this access.
std::optional<tile::Queue> awaitedQueueOf(const facts::Access &access) {
  Operation *op = access.op();
  auto loop = op->getParentOfType<tile::ParallelOp>();
  if (isa<tile::CpAsyncOp>(op) || (loop && goesVia(loop, attrs::viaPrefetch)))
    return tile::Queue::Copies;
  if (auto store = dyn_cast<tile::TmaStoreOp>(op); store && store.getAwaitedByHand())
    return tile::Queue::Stores;
  if (auto gemm = dyn_cast<tile::GemmOp>(op); gemm && gemm.getAsync())
    return tile::Queue::Gemms;
  return std::nullopt;
}

/// The author awaits the tcgen05 work that they start, all the threads of any other gemm wait for it, and within a warp
/// group each warp has lanes of its own.
bool isOrderedByTmem(const Event &earlier, const Event &later) {
  Operation *op = earlier.access.op();
  if (facts::isStartedOnTensorCores(op))
    return earlier.access.root == later.access.root;
  if (isa<blackwell::GemmOp>(op))
    return earlier.threads.contains(later.threads);
  return isa<blackwell::MoveOp>(op) && isa<blackwell::MoveOp>(later.access.op()) && earlier.threads == later.threads &&
         earlier.threads.count <= warpGroupSize;
}

bool isViewed(Value buffer) {
  auto slot = buffer.getDefiningOp<tile::SlotOp>();
  return (slot ? Value(slot.getBuffer()) : buffer).getDefiningOp<tile::ViewOp>();
}

/// Whether a tile is cut among the warps, each of which orders its own part, or has mbarriers of its own.
bool ordersItself(Value root) {
  tile::AllocOp alloc = facts::allocOf(root);
  return alloc && (alloc->hasAttr(attrs::byWarp) || alloc->hasAttr(attrs::handedOver));
}

} // namespace

bool isHandshake(Operation *op) {
  if (auto atomic = dyn_cast<tile::AtomicOp>(op))
    return atomic.getOrder() != tile::Order::Relaxed || op->getParentOfType<scf::WhileOp>();
  if (isa<tile::ArriveOp, blackwell::CommitOp>(op))
    return op->hasAttr(tile::scriptedAttr);
  return isa<tile::SignalOp, thread::NamedBarrierOp, thread::ClusterArriveOp, thread::GridSyncOp>(op);
}

Events::Events(tile::LaunchOp launch)
    : launch_(launch),
      barriersAreOff_(launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_thread_storage_sync")),
      waits_(collect<tile::WaitOp>(launch)) {
  if (ir::synchronizesByHand(launch))
    launch.walk([&](Operation *op) {
      if (isa<tile::RoleOp>(op) && op->hasAttr(tile::scriptedAttr))
        aroundHandshakes_.insert(op);
      if (isHandshake(op) || isa<tile::AwaitOp, blackwell::CommitOp>(op))
        for (Operation *outer = op->getParentOfType<tile::RoleOp>(); outer && outer != launch;
             outer = outer->getParentOp())
          aroundHandshakes_.insert(outer);
    });
  DenseSet<Value> written = facts::writtenRoots(launch);
  for (const facts::Access &access : facts::accessesOf(launch)) {
    // Global memory is ordered only between tile operations, which hide from the author who does what.
    bool isOrderedGlobal = access.scope == tile::Scope::Global && written.contains(access.root) &&
                           access.op()->getParentOfType<tile::ParallelOp>();
    // A producer's rings are ordered by their own mbarriers.
    auto role = access.op()->getParentOfType<tile::RoleOp>();
    if ((access.scope == tile::Scope::Shared || access.scope == tile::Scope::Tmem || isOrderedGlobal) &&
        !ir::runsAhead(role) && !isa<tile::WaitOp>(access.op()))
      add(access);
  }
}

ArrayRef<size_t> Events::inside(Operation *op) const {
  auto found = inside_.find(op);
  return found == inside_.end() ? ArrayRef<size_t>() : found->second;
}

ArrayRef<int64_t> Events::byThread(Value value) {
  auto [entry, isNew] = byThread_.try_emplace(value);
  Value index;
  if (!isNew ||
      !facts::dependsOn(value, [&](Value source) { return (index = source).getDefiningOp<tile::ThreadIdOp>(); }))
    return entry->second;
  std::vector<int64_t> table(launch_.getThreads());
  ir::ThreadRange threads = ir::threadsOf(index.getDefiningOp());
  for (int64_t thread = threads.first; thread < threads.end(); ++thread) {
    std::optional<int64_t> result = facts::evaluate(value, {{index, thread}});
    if (!result)
      return {};
    table[thread] = *result;
  }
  return entry->second = std::move(table);
}

/// Cuts an axis into cells of one width, which repeat with a period, so that each thread stays in one cell whatever the
/// index's other terms are. Gives the width, the period (0 for none) and each thread's cell.
SmallVector<int64_t> Events::cellsOf(Value index, ir::ThreadRange threads) {
  facts::LinearForm form = facts::linearFormOf(index);
  SmallVector<int64_t> cells(threads.count);
  llvm::erase_if(form.terms, [&](std::pair<Value, int64_t> term) {
    ArrayRef<int64_t> table = byThread(term.first);
    if (!table.empty())
      for (auto [cell, value] : llvm::zip(cells, table.drop_front(threads.first)))
        cell += term.second * value;
    return !table.empty();
  });
  int64_t width = 0;
  for (int64_t cell : cells)
    width = std::gcd(width, cell - cells.front());
  if (width == 0)
    return {};
  int64_t inCell = llvm::mod(form.constant + cells.front(), width);
  int64_t period = 0;
  for (auto [value, factor] : form.terms) {
    facts::Range range = facts_.rangeOf(value);
    if (factor > 0 && factor < width && range.isWithin(0, width))
      inCell += factor * range.high;
    else
      period = std::gcd(period, factor * facts_.alignmentOf(value));
  }
  if (inCell >= width || period % width != 0)
    return {};
  for (int64_t &cell : cells)
    cell = llvm::divideFloorSigned(period == 0 ? cell + form.constant : llvm::mod(cell + form.constant, period), width);
  cells.append({width, period});
  return cells;
}

/// An element names its thread if no two threads stay in the same cell on every axis.
std::optional<Event::Owner> Events::ownerInScalarCode(const facts::Access &access) {
  ir::ThreadRange threads = ir::threadsOf(access.op());
  if (threads.count == 1)
    return Event::Owner();
  Event::Owner owner;
  SmallVector<size_t> places(threads.count);
  for (auto [axis, index] : llvm::enumerate(access.indices())) {
    SmallVector<int64_t> cells = cellsOf(index, threads);
    if (cells.empty())
      continue;
    for (auto [place, cell] : llvm::zip(places, cells))
      place = llvm::hash_combine(place, cell);
    owner.key.push_back(static_cast<int64_t>(axis));
    owner.key.append(cells);
    llvm::SmallDenseSet<size_t> distinct(places.begin(), places.end());
    if (distinct.size() == places.size())
      return owner;
  }
  return std::nullopt;
}

void Events::attach(const Event &event, Operation *op) {
  for (Operation *parent = op; parent != launch_; parent = parent->getParentOp())
    inside_[parent].push_back(events_.size());
  events_.push_back(event);
}

void Events::add(const facts::Access &access) {
  Operation *op = access.op();
  Event event{access, ir::threadsOf(op)};
  auto loop = op->getParentOfType<tile::ParallelOp>();
  if (!isViewed(access.operand->get()) && !access.indices().empty())
    event.owner = loop ? ownerInLoop(access, loop) : ownerInScalarCode(access);
  for (Operation *parent = op; parent != launch_; parent = parent->getParentOp())
    event.isInHandshake |= isa<tile::RoleOp>(parent) && holdsHandshake(parent);
  if (access.scope == tile::Scope::Shared) {
    tile::AllocOp alloc = facts::allocOf(access.root);
    event.firstByte = static_cast<int64_t>(alloc.getOffset().value_or(0));
    event.endByte = event.firstByte + totalBytesOf(alloc);
    if (isa<tile::TmaStoreOp>(op) || facts::isByWgmma(access))
      readByAsyncProxy_.insert(access.root);
    if (isa<tile::TmaLoadOp, blackwell::CancelOp>(op))
      writtenByAsyncProxy_.insert(access.root);
  } else if (access.scope == tile::Scope::Tmem) {
    // Columns count as bytes below shared memory's first.
    event.firstByte = static_cast<int64_t>(facts::allocOf(access.root).getOffset().value_or(0)) - tmemColumns;
    event.endByte = event.firstByte + columnsOf(facts::allocOf(access.root));
  }
  std::optional<tile::Queue> awaited = awaitedQueueOf(access);
  if (awaited || isa<tile::TmaLoadOp, blackwell::CancelOp>(op) || facts::isStartedOnTensorCores(op))
    event.part = Event::Part::Start;
  else if (isa<tile::TmaStoreOp>(op))
    event.queue = tile::Queue::Stores;
  else if (loop && access.writes && goesVia(loop, attrs::viaAsync))
    event.queue = tile::Queue::Copies;
  attach(event, op);
  event.part = Event::Part::End;
  for (tile::WaitOp wait : waits_)
    if (wait.getQueue() == awaited && ir::threadsOf(wait).overlaps(event.threads))
      attach(event, wait);
  // Whoever reuses the bytes must come after all the threads that may have waited.
  if (tile::AwaitOp await = facts::isStartedOnTensorCores(op) ? facts::lastAwaitOf(launch_) : nullptr) {
    event.threads = ir::threadsOf(launch_);
    attach(event, await);
  }
}

bool Events::isLeftToAuthor(const Event &earlier, const Event &later) const {
  // A barrier between two roles would make one wait for the other to end.
  if (earlier.isInHandshake && later.isInHandshake && !earlier.threads.overlaps(later.threads))
    return true;
  // The author cannot know which thread has which part of a tile operation, so those are still ordered.
  auto isScalar = [](const Event &event) {
    return !ir::isCollective(event.access.op()) && !event.access.op()->getParentOfType<tile::ParallelOp>();
  };
  return barriersAreOff_ && (earlier.threads != later.threads || (isScalar(earlier) && isScalar(later)));
}

bool Events::conflict(const Event &earlier, const Event &later) const {
  const facts::Access &first = earlier.access;
  const facts::Access &second = later.access;
  if (later.part == Event::Part::End)
    return false;
  if (first.root == second.root && ordersItself(first.root))
    return false;
  // TMA stores are not ordered among themselves, and a later trip may store to the same place.
  if (earlier.queue == tile::Queue::Stores && first.op() == second.op())
    return true;
  if ((!first.writes && !second.writes) || isOrderedByTmem(earlier, later))
    return false;
  if (first.root != second.root)
    return earlier.firstByte < later.endByte && later.firstByte < earlier.endByte;
  if (isa<tile::AtomicOp>(first.op()) && isa<tile::AtomicOp>(second.op()))
    return false;
  // A store that repeats nearly always moves on through its tensor.
  if (first.scope == tile::Scope::Global && first.op() == second.op())
    return false;
  if (isLeftToAuthor(earlier, later) || facts::areDisjoint(first, second))
    return false;
  bool sameView = first.scope == tile::Scope::Shared || first.operand->get() == second.operand->get();
  return earlier.queue || !earlier.owner || earlier.owner != later.owner || earlier.threads != later.threads ||
         !sameView;
}

bool Events::needsFence(const Event &event) const {
  const facts::Access &access = event.access;
  if (isa<tile::TmaStoreOp>(access.op()) || facts::isByWgmma(access))
    return false;
  // An mbarrier alone does not hold TMA back until ordinary loads have read what it overwrites.
  return (access.writes && readByAsyncProxy_.contains(access.root)) || writtenByAsyncProxy_.contains(access.root);
}

} // namespace tw::passes
