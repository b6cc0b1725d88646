// Puts a barrier between any two accesses that different threads may make to the same bytes, one of them a write,
// with the waits and proxy fences that asynchronous accesses need before it.
//
// It walks the program with the set of accesses that no barrier has ordered for the whole block.
#include "facts/Uniformity.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Crossings.h"
#include "passes/Events.h"
#include "passes/Latency.h"

#include <set>

using namespace mlir;
using tw::ir::ThreadRange;

namespace tw::passes {
namespace {

/// An access that has been made, and what has happened since.
struct Made {
  size_t event;
  bool hasLanded;
  bool isFenced;
  /// The threads that have passed a barrier together.
  ThreadRange orderedFor;
  auto operator<=>(const Made &) const = default;
};

using Pending = std::set<Made>;

ThreadRange hullOf(ThreadRange left, ThreadRange right) {
  int64_t first = std::min(left.first, right.first);
  return {first, std::max(left.end(), right.end()) - first};
}

/// The latest groups of copies, which a wait may leave on their way.
struct Younger {
  int64_t groups = 0;
  SmallVector<Operation *, 2> loops; ///< Those of them that the compiler must still wait for.
};

/// Looks back from the builder's place, over the copies that were started ahead of need and are not `needed` yet.
Younger youngerThan(const DenseSet<Operation *> &needed, const ir::Builder &builder) {
  auto commits = [](Operation &op) {
    auto commit = dyn_cast<tile::CommitOp>(op);
    return commit && commit.getQueue() == tile::Queue::Copies;
  };
  Younger younger;
  for (Operation &op : llvm::reverse(llvm::make_range(builder.getBlock()->begin(), builder.getInsertionPoint()))) {
    if (goesVia(&op, attrs::viaAsync) && op.hasAttr(earlyAttr) && !needed.contains(&op)) {
      younger.loops.push_back(&op);
      ++younger.groups;
    } else if (ir::holds(op, [](Operation *inner) { return goesVia(inner, attrs::viaAsync); })) {
      break;
    } else if (auto loop = dyn_cast<scf::ForOp>(op); loop && loop.getStaticTripCount()) {
      younger.groups += loop.getStaticTripCount()->getSExtValue() * llvm::count_if(*loop.getBody(), commits);
    } else if (commits(op)) {
      ++younger.groups;
    }
  }
  // A long loop would give more than the instruction can count.
  constexpr int64_t mostGroups = 16;
  return younger.groups > mostGroups ? Younger() : younger;
}

/// Whether no two trips of the loops around a store write the same place: for each of them, some axis of its region
/// moves on by a whole extent, and by nothing else that changes in that loop.
bool movesOn(tile::TmaStoreOp store) {
  tile::RegionOp dest = tile::regionOf(store.getDest());
  for (Operation *op = store->getParentOfType<LoopLikeOpInterface>(); op;
       op = op->getParentOfType<LoopLikeOpInterface>()) {
    auto loop = dyn_cast<scf::ForOp>(op);
    auto movesAlong = [&](size_t axis) {
      facts::LinearForm form = facts::linearFormOf(dest.getOffsets()[axis]);
      size_t terms = form.terms.size();
      llvm::erase_if(form.terms, [&](auto term) {
        return term.first == loop.getInductionVar() && term.second >= dest.getExtents()[axis];
      });
      return form.terms.size() < terms &&
             llvm::all_of(
                 llvm::make_first_range(form.terms), [&](Value other) { return loop.isDefinedOutsideOfLoop(other); });
    };
    if (!loop || llvm::none_of(llvm::seq(dest.getExtents().size()), movesAlong))
      return false;
  }
  return true;
}

class BarrierInserter {
public:
  explicit BarrierInserter(tile::LaunchOp launch)
      : launch_(launch), uniformity_(launch), events_(launch), isByHand_(ir::synchronizesByHand(launch)) {}

  void run() {
    fenceAfterAwaits();
    Pending pending;
    visit(launch_.getBody(), pending);
    if (launchedThreadsOf(launch_) == ir::threadsOf(launch_).count)
      finish(launch_, pending);
  }

private:
  /// A thread that lets its copies signal an mbarrier is not there to fence them, so their readers do.
  void fenceAfterAwaits() {
    SmallVector<ThreadRange> readers;
    DenseSet<Value> signalled;
    for (tile::SignalOp signal : collect<tile::SignalOp>(launch_))
      if (signal.getKind() == tile::Signal::ArriveAfterCopies)
        signalled.insert(signal.getBarriers());
    if (!signalled.empty())
      for (const facts::Access &access : facts::accessesOf(launch_))
        if (facts::isByWgmma(access) && !isa<tile::WaitOp>(access.op()))
          readers.push_back(ir::threadsOf(access.op()));
    for (tile::AwaitOp await : collect<tile::AwaitOp>(launch_)) {
      ir::Builder builder(await.getLoc(), await->getBlock(), std::next(await->getIterator()));
      // An author's readers may hear of the copies at second hand.
      if ((isByHand_ || signalled.contains(await.getBarriers())) &&
          llvm::any_of(readers, [&](ThreadRange threads) { return threads.overlaps(ir::threadsOf(await)); }))
        tile::FenceOp::create(builder);
    }
  }

  /// Changes what is pending of the accesses that `threads` made.
  void update(Pending &pending, ThreadRange threads, function_ref<void(Made &, const Event &)> change) const {
    Pending changed;
    for (Made made : pending) {
      if (threads.contains(events_[made.event].threads))
        change(made, events_[made.event]);
      if (made.orderedFor.count != ir::threadsOf(launch_).count)
        changed.insert(made);
    }
    pending = std::move(changed);
  }

  void land(Pending &pending, ThreadRange threads, tile::WaitOp wait) const {
    SmallVector<Operation *, 2> left = leftBy_.lookup(wait);
    update(pending, threads, [&](Made &made, const Event &event) {
      made.hasLanded |=
          event.queue == wait.getQueue() &&
          !llvm::is_contained(left, event.access.op()->getParentOfType<tile::ParallelOp>().getOperation());
    });
  }

  /// Waits for the queues of the pending accesses that `matters` picks. They stay pending until a barrier.
  void drain(ir::Builder &builder, Pending &pending, ThreadRange threads, function_ref<bool(const Made &)> matters) {
    for (tile::Queue queue : {tile::Queue::Copies, tile::Queue::Stores}) {
      auto isAwaited = [&](const Made &made) {
        const Event &event = events_[made.event];
        return !made.hasLanded && event.queue == queue && threads.contains(event.threads) && matters(made);
      };
      if (llvm::none_of(pending, isAwaited))
        continue;
      // At the block's end a store need only have read its source; in a loop, the next store must not overtake it.
      bool mustLand = queue == tile::Queue::Stores &&
                      builder.getBlock()->getParent()->getParentOfType<LoopLikeOpInterface>() &&
                      (ir::holds(*launch_, isHandshake) || !llvm::all_of(collect<tile::TmaStoreOp>(launch_), movesOn));
      DenseSet<Operation *> needed;
      for (const Made &made : llvm::make_filter_range(pending, isAwaited))
        needed.insert(events_[made.event].access.op()->getParentOfType<tile::ParallelOp>());
      Younger younger = queue == tile::Queue::Copies && !isByHand_ ? youngerThan(needed, builder) : Younger();
      auto wait = tile::WaitOp::create(builder, queue, younger.groups, ValueRange(), mustLand);
      leftBy_[wait] = younger.loops;
      land(pending, threads, wait);
    }
  }

  void drainAll(ir::Builder &builder, Pending &pending, ThreadRange threads) {
    drain(builder, pending, threads, [](const Made &) { return true; });
  }

  /// Only the threads that started a copy can wait for it, and shared memory must outlive it.
  void finish(Operation *scope, Pending &pending) {
    Block *body = &scope->getRegion(0).front();
    ir::Builder builder(launch_.getLoc(), body, body->end());
    auto role = dyn_cast<tile::RoleOp>(scope);
    ThreadRange threads = role ? ir::rangeOf(role) : ir::threadsOf(launch_);
    drainAll(builder, pending, threads);
    auto isLeftToRun = [](tile::TmaStoreOp store) { return store.getAwaitedByHand(); };
    if (threads == ir::threadsOf(launch_) && llvm::any_of(collect<tile::TmaStoreOp>(launch_), isLeftToRun))
      tile::WaitOp::create(builder, tile::Queue::Stores, 0, ValueRange());
    if (role && !scope->hasAttr(attrs::added))
      fence(builder, pending, threads);
  }

  void fence(ir::Builder &builder, Pending &pending, ThreadRange threads) {
    bool isNeeded = false;
    update(pending, threads, [&](Made &made, const Event &) {
      isNeeded |= made.hasLanded && !made.isFenced;
      made.isFenced |= made.hasLanded;
    });
    if (isNeeded)
      tile::FenceOp::create(builder);
  }

  /// What a barrier leaves unordered is the asynchronous work that has not been awaited.
  void passBarrier(Operation *barrier, Pending &pending) {
    ThreadRange threads = ir::threadsOf(barrier);
    ir::Builder builder(barrier->getLoc(), barrier);
    fence(builder, pending, threads);
    update(pending, threads, [&](Made &made, const Event &) {
      if (made.hasLanded && !made.orderedFor.contains(threads))
        made.orderedFor = threads;
    });
  }

  /// Whether all the threads of the op's role or block meet at it.
  bool isBarrier(Operation *op) const {
    if (auto named = dyn_cast<thread::NamedBarrierOp>(op))
      return !named.getArrivesOnly() && ir::constantOf(named.getCount()) >= ir::threadsOf(op).count &&
             !uniformity_.divergentAncestor(op);
    return isa<tile::SyncOp, thread::GridSyncOp, thread::BlockVoteOp>(op);
  }

  void passSynchronization(Operation *op, Pending &pending) {
    ThreadRange threads = ir::threadsOf(op);
    if (auto wait = dyn_cast<tile::WaitOp>(op); wait && (wait.getPending() == 0 || leftBy_.contains(wait)))
      land(pending, threads, wait);
    if (isa<tile::FenceOp>(op))
      update(pending, threads, [](Made &made, const Event &) { made.isFenced |= made.hasLanded; });
    if (isHandshake(op) || (isByHand_ && isa<tile::SyncOp>(op))) {
      ir::Builder builder(op->getLoc(), op);
      drainAll(builder, pending, threads);
      fence(builder, pending, threads);
    }
    if (isBarrier(op))
      passBarrier(op, pending);
  }

  /// Orders what is inside `op` after what is pending, with a barrier before `place`. It leaves out the pairs of
  /// accesses whose threads, taken together, can meet further in.
  void separate(Operation *op, Operation *place, Pending &pending, function_ref<bool(ThreadRange)> isInner) {
    std::optional<ThreadRange> involved;
    Pending conflicting;
    for (const Made &made : pending) {
      for (size_t index : events_.inside(op)) {
        const Event &later = events_[index];
        ThreadRange both = hullOf(events_[made.event].threads, later.threads);
        if (made.orderedFor.contains(later.threads) || isInner(both) || !events_.conflict(events_[made.event], later))
          continue;
        involved = hullOf(involved.value_or(both), both);
        conflicting.insert(made);
      }
    }
    if (!involved)
      return;
    ir::Builder builder(op->getLoc(), place);
    ThreadRange threads = ir::threadsOf(op);
    // Another role may be waiting for these threads, so it takes no part.
    if (isByHand_ && threads != *involved && threads.contains(*involved) && isa<tile::RoleOp>(op) &&
        involved->isWholeWarps()) {
      threads = *involved;
      builder.setInsertionPointToStart(ir::createRole(builder, builder.getLoc(), threads).getBody());
    }
    drain(builder, pending, threads, [&](const Made &made) { return conflicting.contains(made); });
    passBarrier(tile::SyncOp::create(builder), pending);
  }

  void visitLoop(Operation *loop, Pending &pending) {
    // What one trip leaves pending meets the next trip. Barriers only shrink that, so this soon settles.
    for (size_t known = SIZE_MAX; known != pending.size();) {
      known = pending.size();
      Pending trip = pending;
      for (Region &region : loop->getRegions()) {
        visit(&region.front(), trip);
        pending.insert(trip.begin(), trip.end());
      }
    }
  }

  void visitBranch(scf::IfOp branch, Pending &pending) {
    Pending other = pending;
    visit(branch.thenBlock(), pending);
    if (branch.elseBlock())
      visit(branch.elseBlock(), other);
    pending.merge(other);
  }

  void visitStatement(Operation *op, Pending &pending) {
    ThreadRange threads = ir::threadsOf(op);
    auto isSmaller = [&](ThreadRange both) { return !both.contains(threads); };
    // A barrier could not be lifted out of a loop in a branch that only some threads take.
    bool diverges =
        uniformity_.diverges(op) || (isa<scf::ForOp, scf::WhileOp>(op) && uniformity_.divergentAncestor(op));
    if (auto role = dyn_cast<tile::RoleOp>(op)) {
      separate(op, op, pending, [&](ThreadRange both) { return ir::rangeOf(role).contains(both); });
      visit(role.getBody(), pending);
      return finish(role, pending);
    }
    if (auto branch = dyn_cast<scf::IfOp>(op); branch && (!diverges || branch.getNumResults() == 0)) {
      if (diverges)
        separate(op, op, pending, isSmaller);
      return visitBranch(branch, pending);
    }
    if (isa<scf::ForOp, scf::WhileOp>(op) && !diverges &&
        !(isa<scf::ForOp>(op) && keepsThreadsApart(cast<scf::ForOp>(op)))) {
      // A barrier before a loop is cheaper than one in it, but a TMA store should have as long as it can.
      if (llvm::none_of(pending, [&](const Made &made) {
            return !made.hasLanded && events_[made.event].queue == tile::Queue::Stores;
          }))
        separate(op, op, pending, isSmaller);
      return visitLoop(op, pending);
    }
    separate(op, op, pending, [](ThreadRange) { return false; });
    for (size_t index : events_.inside(op))
      if (const Event &event = events_[index]; event.part != Event::Part::Start)
        pending.insert({index, !event.queue, !events_.needsFence(event), {}});
  }

  void visit(Block *block, Pending &pending) {
    for (Operation &op : *block) {
      // A barrier between roles that wait for each other would never be reached, so it goes ahead of them all.
      for (Operation *later = events_.holdsHandshake(&op) ? op.getNextNode() : nullptr;
           later && (events_.holdsHandshake(later) || events_.inside(later).empty()) && !isBarrier(later);
           later = later->getNextNode())
        separate(later, &op, pending, [&](ThreadRange both) { return !both.contains(ir::threadsOf(later)); });
      passSynchronization(&op, pending);
      if (!events_.inside(&op).empty() || (op.getNumRegions() != 0 && !isa<tile::ParallelOp>(op) && !pending.empty()))
        visitStatement(&op, pending);
    }
  }

  tile::LaunchOp launch_;
  facts::Uniformity uniformity_;
  Events events_;
  bool isByHand_;
  /// For each wait that was added, the copies that it leaves on their way.
  DenseMap<Operation *, SmallVector<Operation *, 2>> leftBy_;
};

} // namespace

void insertBarriers(tile::LaunchOp launch, PassContext &) { BarrierInserter(launch).run(); }

} // namespace tw::passes
