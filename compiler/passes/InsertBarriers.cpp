// Puts a barrier between any two accesses that different threads may make to the same bytes, one of them a write,
// with the waits and proxy fences that asynchronous accesses need before it.
//
// It walks the program with the list of accesses made since the last barrier. Buffers are compared by their real byte
// ranges, so reuse of shared memory is covered. Rings and prefetches are ordered by their own schedules.
#include "facts/Uniformity.h"
#include "passes/Contiguity.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// Who touches which element. Two accesses to one buffer with equal, known owners never cross threads.
struct Owner {
  Attribute layout;
  SmallVector<int64_t, 4> key;
  bool operator==(const Owner &) const = default;
};

struct Event {
  facts::Access access;
  std::optional<Owner> owner;
  /// The queue that must drain before the access is over.
  std::optional<tile::Queue> queue;
  bool isPrefetch = false;
  int64_t firstByte = 0;
  int64_t endByte = 0;
};

/// Indices into the list of events.
using Pending = llvm::SmallSetVector<size_t, 8>;

class BarrierInserter {
public:
  explicit BarrierInserter(tile::LaunchOp launch) : launch_(launch), uniformity_(launch) {
    DenseSet<Value> written = facts::writtenRoots(launch);
    for (const facts::Access &access : facts::accessesOf(launch)) {
      // Global memory is ordered only between tile operations, which hide from the author who does what.
      bool isOrderedGlobal = access.scope == tile::Scope::Global && written.contains(access.root) &&
                             access.op()->getParentOfType<tile::ParallelOp>();
      if ((access.scope == tile::Scope::Shared || isOrderedGlobal) && !isa<tile::TmaLoadOp>(access.op()))
        addEvent(access);
    }
  }

  void run() {
    Block *body = launch_.getBody();
    for (auto role : launch_.getOps<tile::RoleOp>())
      if (!role.getSingle())
        body = role.getBody();
    Pending pending;
    visit(body, pending);
    // Shared memory must outlive the copies that use it.
    ir::Builder builder(launch_.getLoc(), body, body->end());
    drain(builder, pending, [](const Event &) { return true; });
  }

private:
  std::optional<Owner> ownerInLoop(const facts::Access &access, tile::ParallelOp loop) {
    if (!loop.getLayoutAttr() || loop.getLayoutAttr().getValue().replication() > 1 ||
        access.op()->hasAttr(attrs::matrices))
      return std::nullopt;
    Owner owner{loop.getLayoutAttr()};
    for (Value variable : loop.getBody()->getArguments()) {
      auto position = llvm::find(access.indices(), variable);
      if (position == access.indices().end())
        return std::nullopt;
      owner.key.push_back(position - access.indices().begin());
    }
    return owner;
  }

  /// An index of the form `stride * thread + (less than stride) + (a multiple of stride * threads)` names its thread.
  std::optional<Owner> ownerInScalarCode(const facts::Access &access) {
    for (auto [axis, index] : llvm::enumerate(access.indices())) {
      facts::LinearForm form = facts::linearFormOf(index);
      auto *thread =
          llvm::find_if(form.terms, [](auto term) { return term.first.template getDefiningOp<tile::ThreadIdOp>(); });
      if (thread == form.terms.end() || thread->second < 1)
        continue;
      int64_t period = thread->second * launch_.getThreads();
      int64_t rest = llvm::mod(form.constant, period);
      for (auto [value, factor] : form.terms) {
        if (value == thread->first || factor % period == 0)
          continue;
        facts::Range range = facts_.rangeOf(value);
        rest += factor > 0 && range.isWithin(0, period) && factor < period ? factor * range.high : period;
      }
      if (rest < thread->second)
        return Owner{{}, {static_cast<int64_t>(axis), thread->second}};
    }
    return std::nullopt;
  }

  void addEvent(const facts::Access &access) {
    Event event{access};
    Operation *op = access.op();
    auto loop = op->getParentOfType<tile::ParallelOp>();
    if (!access.operand->get().getDefiningOp<tile::ViewOp>())
      event.owner = loop ? ownerInLoop(access, loop) : ownerInScalarCode(access);
    if (isa<tile::TmaStoreOp>(op))
      event.queue = tile::Queue::Stores;
    else if (loop && access.writes && goesVia(loop, attrs::viaAsync))
      event.queue = tile::Queue::Copies;
    event.isPrefetch = loop && goesVia(loop, attrs::viaPrefetch);
    if (access.scope == tile::Scope::Shared) {
      tile::AllocOp alloc = facts::allocOf(access.root);
      event.firstByte = static_cast<int64_t>(alloc.getOffset().value_or(0));
      event.endByte = event.firstByte + totalBytesOf(alloc);
      if (isa<tile::TmaStoreOp>(op) || facts::isByWgmma(access))
        readByAsyncProxy_.insert(access.root);
    }
    for (Operation *parent = op; parent != launch_; parent = parent->getParentOp())
      eventsIn_[parent].push_back(events_.size());
    events_.push_back(event);
  }

  static bool conflict(const Event &earlier, const Event &later) {
    const facts::Access &first = earlier.access;
    const facts::Access &second = later.access;
    // TMA stores are not ordered among themselves, and a later trip may store to the same place.
    if (isa<tile::TmaStoreOp>(first.op()) && first.op() == second.op())
      return true;
    if (!first.writes && !second.writes)
      return false;
    if (first.root != second.root)
      return earlier.firstByte < later.endByte && later.firstByte < earlier.endByte;
    if (isa<tile::AtomicOp>(first.op()) && isa<tile::AtomicOp>(second.op()))
      return false;
    // A store that repeats nearly always moves on through its tensor.
    if (first.scope == tile::Scope::Global && first.op() == second.op())
      return false;
    bool sameView = first.scope == tile::Scope::Shared || first.operand->get() == second.operand->get();
    return earlier.queue || !earlier.owner || earlier.owner != later.owner || !sameView;
  }

  /// Waits for the queues of the pending accesses that `matters` picks. They stay pending until a barrier.
  void drain(ir::Builder &builder, const Pending &pending, function_ref<bool(const Event &)> matters) {
    for (tile::Queue queue : {tile::Queue::Copies, tile::Queue::Stores}) {
      if (llvm::any_of(pending, [&](size_t index) { return events_[index].queue == queue && matters(events_[index]); }))
        tile::WaitOp::create(builder, queue, 0, ValueRange());
    }
  }

  /// What a barrier leaves pending is the asynchronous work that was not awaited just before it.
  void passBarrier(tile::SyncOp barrier, Pending &pending) {
    bool isFenced = false;
    SmallVector<tile::Queue> drained;
    for (Operation *op = barrier->getPrevNode(); isa_and_present<tile::WaitOp, tile::FenceOp>(op);
         op = op->getPrevNode()) {
      isFenced |= isa<tile::FenceOp>(op);
      if (auto wait = dyn_cast<tile::WaitOp>(op); wait && wait.getPending() == 0)
        drained.push_back(wait.getQueue());
    }
    bool needsFence = false;
    pending.remove_if([&](size_t index) {
      const Event &event = events_[index];
      bool isOver = !event.queue || llvm::is_contained(drained, *event.queue);
      needsFence |= isOver && event.access.writes && readByAsyncProxy_.contains(event.access.root);
      return isOver;
    });
    ir::Builder builder(barrier.getLoc(), barrier);
    if (needsFence && !isFenced)
      tile::FenceOp::create(builder);
  }

  /// Orders everything inside `op` after what is pending.
  void separate(Operation *op, Pending &pending) {
    ArrayRef<size_t> inside = eventsIn_[op];
    auto conflicts = [&](const Event &earlier) {
      return llvm::any_of(inside, [&](size_t index) { return conflict(earlier, events_[index]); });
    };
    if (llvm::none_of(pending, [&](size_t index) { return conflicts(events_[index]); }))
      return;
    ir::Builder builder(op->getLoc(), op);
    drain(builder, pending, conflicts);
    passBarrier(tile::SyncOp::create(builder), pending);
  }

  void visitLoop(Operation *loop, Pending &pending) {
    // What one trip leaves pending meets the next trip. Barriers only shrink that, so this soon settles.
    for (size_t known = SIZE_MAX; known != pending.size();) {
      known = pending.size();
      Pending trip = pending;
      for (Region &region : loop->getRegions()) {
        visit(&region.front(), trip);
        pending.set_union(trip);
      }
    }
  }

  void visit(Block *block, Pending &pending) {
    for (Operation &op : *block) {
      if (auto barrier = dyn_cast<tile::SyncOp>(op))
        passBarrier(barrier, pending);
      if (!eventsIn_.contains(&op))
        continue;
      bool diverges = uniformity_.diverges(&op);
      // A barrier before a loop is cheaper than one in it, but a TMA store should have as long as it can.
      bool waitsForStore =
          llvm::any_of(pending, [&](size_t index) { return events_[index].queue == tile::Queue::Stores; });
      if (!isa<scf::IfOp, scf::ForOp>(op) || diverges || (isa<scf::ForOp>(op) && !waitsForStore))
        separate(&op, pending);
      if (auto branch = dyn_cast<scf::IfOp>(op); branch && (!diverges || branch.getNumResults() == 0)) {
        Pending other = pending;
        visit(branch.thenBlock(), pending);
        if (branch.elseBlock())
          visit(branch.elseBlock(), other);
        pending.set_union(other);
      } else if (isa<scf::ForOp, scf::WhileOp>(op) && !diverges) {
        visitLoop(&op, pending);
      } else {
        for (size_t index : eventsIn_[&op])
          if (!events_[index].isPrefetch)
            pending.insert(index);
      }
    }
  }

  tile::LaunchOp launch_;
  facts::Uniformity uniformity_;
  facts::Indices facts_;
  SmallVector<Event> events_;
  DenseMap<Operation *, SmallVector<size_t>> eventsIn_;
  DenseSet<Value> readByAsyncProxy_;
};

} // namespace

void insertBarriers(tile::LaunchOp launch, PassContext &) { BarrierInserter(launch).run(); }

} // namespace tw::passes
