// Follows the control flow of one role, with its counters and flags but no data.
#include "analysis/anatomy/Outline.h"
#include "facts/Formula.h"
#include "ir/Thread.h"
#include "passes/Pass.h"
#include "passes/blackwell/Tmem.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace mlir;

namespace tw::anatomy {
namespace {

using Action = Strand::Action;
using Ending = Pipeline::Ending;
using Number = std::optional<int64_t>;
using Threads = SmallVector<int64_t, 0>;

constexpr size_t maxActions = 2000;
constexpr int64_t maxOps = 50'000;
constexpr int64_t guessedSize = 4096;
constexpr int64_t guessedTrips = 32;
/// Barriers that are no mbarriers are told from them by a negative number.
constexpr int namedBarriers = -1, clusterBarrier = -2, firstRangeBarrier = -3;

class Follower {
public:
  Follower(const Outline &outline, size_t role, const Gpu &gpu)
      : outline_(outline), launch_(outline.launch), role_(outline.pipeline.roles[role]), steps_(outline.steps[role]),
        gpu_(gpu), threads_(llvm::to_vector<0>(llvm::seq(role_.firstThread, role_.firstThread + role_.threads))) {
    for (Operation *op : llvm::make_first_range(steps_))
      for (Operation *parent = op->getParentOp(); parent != launch_; parent = parent->getParentOp()) {
        holdsSteps_.insert(parent);
        if (Pipeline::Kind kind = role_.steps[steps_.lookup(op)].kind;
            kind != Pipeline::Kind::Loop && kind <= Pipeline::Kind::Compute)
          holdsWork_.insert(parent);
      }
  }

  Strand run(bool isLastBlock) {
    for (auto [index, extent] : llvm::zip_equal(block_, launch_->getOperands()))
      index = isLastBlock && !launch_.getResident() ? std::max<int64_t>(valueOf(extent).value_or(1) - 1, 0) : 0;
    strand_.guesses = false;
    run(*launch_.getBody());
    return std::move(strand_);
  }

private:
  struct Expression {
    facts::Formula formula = facts::Formula(facts::Formula::Variables::AreFollowed);
    facts::Formula::Slot result = 0;
    bool readsThread = false;
  };

  static bool isVariable(Value buffer) {
    return tile::bufferTypeOf(buffer).getScope() == tile::Scope::Local && tile::bufferTypeOf(buffer).getRank() <= 1;
  }
  Number cellOf(ValueRange indices) { return indices.empty() ? 0 : valueOf(indices.front()); }

  Number read(tile::LoadOp load) {
    Number cell = isVariable(load.getBuffer()) ? cellOf(load.getIndices()) : std::nullopt;
    return cell ? cells_[load.getBuffer()][*cell] : std::nullopt;
  }

  Number inputOf(Value input) {
    if (auto known = known_.find(input); known != known_.end())
      return known->second;
    if (auto load = input.getDefiningOp<tile::LoadOp>())
      return read(load);
    if (input.getDefiningOp<tile::BlockCountOp>())
      return gpu_.smCount * static_cast<int64_t>(launch_.getResident().value_or(1));
    if (auto shuffle = input.getDefiningOp<tile::ShuffleOp>(); shuffle && valueOf(shuffle.getLane()) == 0)
      return valueOf(shuffle.getValue());
    if (input.getDefiningOp<thread::ClusterRankOp>())
      return 0;
    if (!isa<BlockArgument>(input) || !isa<tile::FuncOp>(input.getParentBlock()->getParentOp()))
      return std::nullopt;
    strand_.guesses = true;
    return guessedSize;
  }

  /// With its inputs set, for the first of the threads that are here.
  Expression &prepare(Value value) {
    auto [entry, isNew] = expressions_.try_emplace(value.getAsOpaquePointer());
    auto &[formula, result, readsThread] = entry->second;
    if (isNew) {
      result = formula.add(value);
      llvm::BitVector sources(formula.size());
      formula.markSources(sources.set(result));
      readsThread = sources.test(formula.threadIndex());
    }
    for (facts::Formula::Slot slot = formula.blockIndex(2) + 1; slot < formula.size(); ++slot)
      if (Value input = formula.inputAt(slot))
        formula.set(slot, inputOf(input));
    for (unsigned axis : {0, 1, 2})
      formula.set(formula.blockIndex(axis), block_[axis]);
    formula.set(formula.threadIndex(), threads_.front());
    formula.evaluate();
    return entry->second;
  }

  Number valueOf(Value value) {
    Expression &expression = prepare(value);
    return expression.formula[expression.result];
  }

  /// A value without which the role cannot be followed.
  int64_t demand(Value value, int64_t end = INT64_MAX) {
    int64_t number = valueOf(value).value_or(-1);
    if (number >= 0 && number < end)
      return number;
    strand_.ending = Ending::Lost;
    return 0;
  }

  void assign(ValueRange names, ValueRange values) {
    auto numbers = llvm::map_to_vector(values, [&](Value value) { return valueOf(value); });
    for (auto [name, number] : llvm::zip_equal(names, numbers))
      known_[name] = number;
  }

  void forgetWritesOf(Operation *op) {
    for (Value root : facts::writtenRoots(op))
      cells_.erase(root);
  }

  bool isOver() {
    if (strand_.ending == Ending::Finished && (strand_.actions.size() > maxActions || ++ops_ > maxOps))
      strand_.ending = Ending::GoesOn;
    return strand_.ending != Ending::Finished;
  }

  void run(Block &block, Threads threads) {
    llvm::SaveAndRestore narrowed(threads_, std::move(threads));
    if (!threads_.empty())
      run(block);
  }

  void run(Block &block) {
    for (Operation &op : block) {
      if (isOver())
        return;
      if (auto role = dyn_cast<tile::RoleOp>(op)) {
        Threads inside(
            llvm::make_filter_range(threads_, [&](int64_t id) { return ir::rangeOf(role).contains({id, 1}); }));
        inside.truncate(role.getSingle() ? std::min<size_t>(inside.size(), 1) : inside.size());
        run(*role.getBody(), std::move(inside));
      } else if (threadsOf(role_).overlaps(ir::threadsOf(&op))) {
        run(&op);
      }
    }
  }

  void run(Operation *op) {
    bool isStep = steps_.contains(op) && !holdsSteps_.contains(op);
    if (isStep && !synchronize(op))
      work(op);
    TypeSwitch<Operation *>(op)
        .Case([&](scf::IfOp branch) { runBranch(branch); })
        .Case<scf::ForOp, scf::WhileOp>([&](auto loop) { isStep ? forgetWritesOf(op) : runLoop(loop); })
        .Case([&](tile::ParallelOp) { forgetWritesOf(op); })
        .Case([&](tile::CommitOp commit) { add(Action::Kind::Commit).queue = queueOf(commit.getQueue()); })
        .Case([&](tile::LoadOp load) { known_[load] = load.getType().isInteger() ? read(load) : std::nullopt; })
        .Case([&](tile::StoreOp store) {
          if (Number cell = isVariable(store.getBuffer()) ? cellOf(store.getIndices()) : std::nullopt) {
            Number number = valueOf(store.getValue());
            cells_[store.getBuffer()][*cell] = number;
          } else {
            cells_.erase(store.getBuffer());
          }
        });
  }

  void runBranch(scf::IfOp branch) {
    auto &[formula, result, readsThread] = prepare(branch.getCondition());
    std::array<Threads, 2> sides;
    for (int64_t thread : threads_) {
      if (readsThread && holdsSteps_.contains(branch)) {
        formula.set(formula.threadIndex(), thread);
        formula.evaluate();
      }
      if (!formula[result] && !holdsSteps_.contains(branch))
        return forgetWritesOf(branch);
      strand_.guesses |= !formula[result];
      sides[formula[result] == 0 ? 1 : 0].push_back(thread);
    }
    for (auto [region, threads] : llvm::zip_equal(branch->getRegions(), sides))
      if (!region.empty())
        run(region.front(), std::move(threads));
  }

  void runTrip(Operation *loop, Block &body, int64_t trip) {
    llvm::SaveAndRestore counted(trip_, holdsWork_.contains(loop) ? trip : trip_);
    run(body);
  }

  void runLoop(scf::ForOp loop) {
    auto [start, stop, stride] =
        std::array{valueOf(loop.getLowerBound()), valueOf(loop.getUpperBound()), valueOf(loop.getStep())};
    bool isKnown = start && stop && stride > 0;
    int64_t trips = isKnown ? llvm::divideCeilSigned(*stop - *start, *stride) : guessedTrips;
    if (!holdsSteps_.contains(loop) && (!isKnown || trips > guessedTrips))
      return forgetWritesOf(loop);
    strand_.guesses |= !isKnown;
    assign(loop.getRegionIterArgs(), loop.getInitArgs());
    for (int64_t trip = 0; trip < trips && !isOver(); ++trip) {
      known_[loop.getInductionVar()] = start.value_or(0) + trip * stride.value_or(1);
      runTrip(loop, *loop.getBody(), trip);
      assign(loop.getRegionIterArgs(), loop.getYieldedValues());
    }
    assign(loop.getResults(), loop.getRegionIterArgs());
  }

  void runLoop(scf::WhileOp loop) {
    if (!holdsSteps_.contains(loop))
      return forgetWritesOf(loop);
    assign(loop.getBeforeArguments(), loop.getInits());
    for (int64_t trip = 0; !isOver(); ++trip) {
      runTrip(loop, *loop.getBeforeBody(), trip);
      Number goesOn = valueOf(loop.getConditionOp().getCondition());
      strand_.guesses |= !goesOn;
      if (goesOn ? *goesOn == 0 : trip >= guessedTrips)
        break;
      assign(loop.getAfterArguments(), loop.getConditionOp().getArgs());
      runTrip(loop, *loop.getAfterBody(), trip);
      assign(loop.getBeforeArguments(), loop.getYieldOp().getOperands());
    }
    assign(loop.getResults(), loop.getConditionOp().getArgs());
  }

  static Strand::Queue queueOf(tile::Queue queue) { return static_cast<Strand::Queue>(queue); }
  int64_t warps() const { return (threads_.back() / warpSize) - (threads_.front() / warpSize) + 1; }

  /// With no op, the action is no event. Once the role is lost, it goes nowhere.
  Action &add(Action::Kind kind, Operation *op = nullptr) {
    Action action{kind, op ? std::optional(steps_.lookup(op)) : std::nullopt, trip_};
    return strand_.ending == Ending::Lost ? dropped_ = action : strand_.actions.emplace_back(action);
  }

  Action &addAt(Action::Kind kind, Operation *op, Value barriers, Value index) {
    tile::AllocOp alloc = facts::allocOf(barriers);
    int64_t slot = demand(index, std::ssize(*alloc.getArrivals()));
    Action &action = add(kind, op);
    action.barrier = {outline_.mbarriers.lookup(alloc), slot};
    action.expected = (*alloc.getArrivals())[slot];
    return action;
  }

  void arrive(Operation *op, std::pair<int, int64_t> barrier, int64_t expected, int64_t amount) {
    Action &action = add(Action::Kind::Arrive, op);
    std::tie(action.barrier, action.expected, action.amount) = std::tie(barrier, expected, amount);
  }

  /// The blocks of a cluster are taken to be alike, so what this one signals to another, another signals to it.
  void signal(tile::SignalOp op) {
    bool onlyExpects = op.getKind() == tile::Signal::Expect;
    int64_t bytes = op.getBytes() ? demand(op.getBytes(), INT32_MAX) : 0;
    Action &action = addAt(Action::Kind::Arrive, onlyExpects ? nullptr : op, op.getBarriers(), op.getIndex());
    // In a pair, both blocks signal the same rank, and the leader is the one that is followed.
    int64_t senders = !isPair_ || !op.getRank() ? 1 : valueOf(op.getRank()) == 0 ? 2 : 0;
    action.amount = onlyExpects ? 0 : std::ssize(threads_) * senders;
    action.bytes = bytes * std::ssize(threads_);
    action.queue = op.getKind() == tile::Signal::ArriveAfterCopies ? Strand::Queue::Copies : Strand::Queue::None;
  }

  void meet(Operation *op) {
    ir::ThreadRange range = ir::threadsOf(op);
    std::pair<int, int64_t> barrier{firstRangeBarrier - range.first, range.count};
    arrive(nullptr, barrier, range.count,
           std::min(range.end(), threadsOf(role_).end()) - std::max(range.first, role_.firstThread));
    add(Action::Kind::Meet, op).barrier = barrier;
  }

  bool synchronize(Operation *op) {
    bool isHandled = true;
    TypeSwitch<Operation *>(op)
        .Case([&](tile::AwaitOp wait) {
          int64_t parity = demand(wait.getParity()) % 2;
          addAt(Action::Kind::Await, op, wait.getBarriers(), wait.getIndex()).amount = parity;
        })
        .Case([&](tile::SignalOp each) { signal(each); })
        .Case([&](tile::ArriveOp each) {
          Action &action =
              addAt(Action::Kind::Arrive, each.getExpectBytes() ? nullptr : op, each.getBarriers(), each.getIndex());
          action.amount = each.getExpectBytes() ? std::ssize(threads_) : warps();
          action.bytes = static_cast<int64_t>(each.getExpectBytes().value_or(0));
        })
        .Case([&](blackwell::CommitOp commit) {
          addAt(Action::Kind::Arrive, op, commit.getBarriers(), commit.getIndex()).amount =
              threads_.front() == ir::threadsOf(op).first ? 1 : 0;
        })
        .Case([&](blackwell::CancelOp cancel) {
          constexpr int64_t answerBytes = 16;
          addAt(Action::Kind::Arrive, op, cancel.getBarriers(), cancel.getIndex()).bytes = -answerBytes;
        })
        .Case([&](tile::WaitOp wait) {
          Action &action = add(Action::Kind::Drain, op);
          std::tie(action.queue, action.amount) = std::pair(queueOf(wait.getQueue()), wait.getPending());
        })
        .Case<tile::SyncOp, thread::GridSyncOp>([&](auto) { meet(op); })
        .Case([&](thread::NamedBarrierOp each) {
          std::pair barrier{namedBarriers, demand(each.getId())};
          arrive(each.getArrivesOnly() ? op : nullptr, barrier, demand(each.getCount()), warps() * warpSize);
          if (!each.getArrivesOnly())
            add(Action::Kind::Meet, op).barrier = barrier;
        })
        .Case([&](thread::ClusterArriveOp) {
          arrive(op, {clusterBarrier, 0}, launch_.getThreads(), std::ssize(threads_));
        })
        .Case([&](thread::ClusterWaitOp) { add(Action::Kind::Meet, op).barrier = {clusterBarrier, 0}; })
        .Default([&](Operation *) { isHandled = false; });
    return isHandled;
  }

  Number slotOf(const facts::Access &access, bool isByHand) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    if (isByHand)
      return valueOf(region ? region.getOffsets().front() : access.indices().front());
    Value buffer = region ? region.getBuffer() : access.operand->get();
    while (auto view = buffer.getDefiningOp<tile::ViewOp>())
      buffer = view.getSource();
    auto slot = buffer.getDefiningOp<tile::SlotOp>();
    return slot ? valueOf(slot.getIndex()) : 0;
  }

  void work(Operation *op) {
    std::vector<Strand::Touch> touches;
    for (const facts::Access &access : facts::accessesOf(op))
      if (auto staged = outline_.buffers.find(access.root); staged != outline_.buffers.end())
        if (Number slot = slotOf(access, staged->second.isByHand);
            slot >= 0 && slot < outline_.pipeline.buffers[staged->second.number].slots)
          touches.push_back({staged->second.number, *slot, !access.reads});
    auto load = dyn_cast<tile::TmaLoadOp>(op);
    auto peer = dyn_cast<tile::PeerCopyOp>(op);
    Action &action = load                         ? addAt(Action::Kind::Work, op, load.getBarriers(), load.getIndex())
                     : peer && peer.getBarriers() ? addAt(Action::Kind::Work, op, peer.getBarriers(), peer.getIndex())
                                                  : add(Action::Kind::Work, op);
    action.touches = std::move(touches);
    action.amount = peer ? 1 : 0;
    if (load && !load.getAnnounces()) {
      tile::RegionOp dest = tile::regionOf(load.getDest());
      action.bytes = -llvm::product_of(dest.getExtents(), int64_t{bytesOf(dest.getBufferType().getDType())});
      action.bytes *= op->hasAttr(blackwell::toLeaderAttr) ? 2 : 1;
    }
    auto gemm = dyn_cast<tile::GemmOp>(op);
    if (copiesAsynchronously(op)) {
      action.queue = Strand::Queue::Copies;
    } else if (isa<tile::TmaStoreOp>(op) || (gemm && gemm.getAsync())) {
      Strand::Queue queue = action.queue = gemm ? Strand::Queue::Gemms : Strand::Queue::Stores;
      add(Action::Kind::Commit).queue = queue;
    }
  }

  const Outline &outline_;
  tile::LaunchOp launch_;
  bool isPair_ = passes::isPair(launch_);
  const Pipeline::Role &role_;
  const DenseMap<Operation *, int> &steps_;
  const Gpu &gpu_;
  Threads threads_; ///< Those of the role that have come here.
  DenseSet<Operation *> holdsSteps_, holdsWork_;
  std::array<int64_t, 3> block_{};
  std::map<void *, Expression> expressions_;
  DenseMap<Value, Number> known_;
  DenseMap<Value, std::map<int64_t, Number>> cells_;
  Number trip_;
  int64_t ops_ = 0;
  Strand strand_;
  Action dropped_;
};

} // namespace

Strand strandOf(const Outline &outline, size_t role, const Gpu &gpu, bool isLastBlock) {
  return Follower(outline, role, gpu).run(isLastBlock);
}

} // namespace tw::anatomy
