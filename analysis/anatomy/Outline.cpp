#include "analysis/anatomy/Outline.h"

#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "ir/Location.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Conflicts.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"
#include "passes/schedule/Schedule.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

#include <set>

using namespace mlir;

namespace tw::anatomy {
namespace {

using Kind = Pipeline::Kind;
using Step = Pipeline::Step;

constexpr int64_t maxSlotsByHand = 16;

/// Whether the order of what it holds matters to others, so that it cannot be one step.
bool synchronizes(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<tile::AwaitOp, tile::ArriveOp, tile::SignalOp, tile::SyncOp, tile::WaitOp, tile::CommitOp,
                   tile::TmaLoadOp, tile::TmaStoreOp, tile::PeerCopyOp, thread::NamedBarrierOp, thread::GridSyncOp,
                   thread::ClusterArriveOp, thread::ClusterWaitOp, blackwell::CommitOp>(op)
                   ? WalkResult::interrupt()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Counters, flags and the reading of an index are not work.
bool isWork(const facts::Access &access) {
  if (access.scope != tile::Scope::Local)
    return access.writes || access.scope == tile::Scope::Shared;
  auto store = dyn_cast<tile::StoreOp>(access.op());
  return access.writes && (!store || !store.getValue().getType().isInteger());
}

std::string namesOf(ArrayRef<facts::Access> accesses, function_ref<bool(const facts::Access &)> isWanted) {
  constexpr size_t mostNamed = 3;
  SetVector<StringRef> names;
  for (const facts::Access &access : llvm::make_filter_range(accesses, isWanted))
    names.insert(access.scope == tile::Scope::Shared ? facts::nameOf(access.root)
                                                     : passes::authorsName(access.operand->get()));
  return llvm::join(names.getArrayRef().take_front(mostNamed), ", ") + (names.size() > mostNamed ? ", …" : "");
}

Step describeWork(Operation *op, ArrayRef<facts::Access> accesses) {
  for (const facts::Access &access : accesses)
    if (Operation *gemm = access.op(); isa<tile::GemmOp, tile::MmaOp, blackwell::GemmOp, blackwell::ScaledStepOp>(gemm))
      return {Kind::Gemm,
              llvm::formatv("{0} += {1} @ {2}", passes::authorsName(gemm->getOperand(2)),
                            passes::authorsName(gemm->getOperand(0)), passes::authorsName(gemm->getOperand(1))),
              isa<blackwell::GemmOp>(gemm)                         ? "tcgen05"
              : facts::isByWgmma(access) || gemm->hasAttr("wgmma") ? "wgmma"
                                                                   : "mma"};
  auto names = [&](bool writes, std::optional<tile::Scope> scope = {}) {
    return namesOf(accesses, [&](const facts::Access &access) {
      return (writes ? access.writes && isWork(access) : access.reads) &&
             (scope ? access.scope == scope : writes || access.scope != tile::Scope::Local);
    });
  };
  auto arrow = [](const std::string &from, const std::string &to) { return from.empty() ? to : from + " → " + to; };
  std::string how = isa<tile::TmaLoadOp, tile::TmaStoreOp>(op) ? "TMA" : copiesAsynchronously(op) ? "cp.async" : "";
  if (auto load = dyn_cast<tile::TmaLoadOp>(op); load && load.getMulticast() != 0)
    how = "TMA multicast";
  if (isa<tile::PeerCopyOp>(op))
    return {Kind::Store, arrow(names(false), names(true)), "to another block"};
  if (std::string to = names(true, tile::Scope::Global); !to.empty())
    return {Kind::Store, arrow(names(false), to), how};
  if (std::string from = names(false, tile::Scope::Global); !from.empty() && !names(true).empty())
    return {Kind::Load, arrow(from, names(true)), how};
  if (isa<blackwell::MoveOp>(op))
    return {Kind::Compute, names(true),
            accesses.front().scope == tile::Scope::Tmem ? "from tensor memory" : "to tensor memory"};
  if (isa<tile::ReduceOp>(op))
    return {Kind::Compute, passes::authorsName(op->getOperand(1)).str(), "reduce"};
  return {Kind::Compute, names(true).empty() ? "from " + names(false) : names(true)};
}

Step describeDrain(tile::WaitOp wait) {
  constexpr std::array queues = {"copies", "stores", "gemms"};
  return {Kind::Drain, llvm::formatv("wait for {0}", queues[static_cast<size_t>(wait.getQueue())]),
          wait.getPending() == 0 ? "" : llvm::formatv("all but {0}", wait.getPending()).str()};
}

std::string describeLoop(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  return trips ? formatCount(trips->getSExtValue(), "trip") : "";
}

/// The first axis of a buffer is a ring if every access keeps to one index of it.
bool isRingByHand(tile::AllocOp alloc, ArrayRef<facts::Access> accesses) {
  ArrayRef<int64_t> shape = alloc.getType().getShape();
  if (alloc.getSlots().value_or(1) > 1 || shape.size() < 2 || shape[0] > maxSlotsByHand)
    return false;
  return llvm::all_of(accesses, [&](const facts::Access &access) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    ValueRange indices = region ? region.getOffsets() : access.indices();
    auto variesWithin = [](Value part) {
      return part.getDefiningOp<tile::ThreadIdOp>() ||
             (isa<BlockArgument>(part) && isa<tile::ParallelOp>(part.getParentBlock()->getParentOp()));
    };
    return indices.size() == shape.size() && (!region || region.getExtents()[0] == 1) &&
           !facts::dependsOn(indices[0], variesWithin);
  });
}

class Outliner {
public:
  Outliner(tile::LaunchOp launch, const passes::LaunchSummary &summary) {
    outline_.launch = launch;
    outline_.pipeline = {.origin = summary.origin, .roles = rolesOf(launch, summary)};
  }

  Outline run() {
    std::vector<Pipeline::Role> &roles = outline_.pipeline.roles;
    findBuffers();
    for (Pipeline::Role &role : roles) {
      role_ = &role;
      outline_.steps.emplace_back();
      read(*outline_.launch.getBody(), 0, false);
    }
    auto rankOf = [](const Pipeline::Role &role) {
      auto has = [&](Kind kind) {
        return llvm::any_of(role.steps, [&](const Step &step) { return step.kind == kind; });
      };
      return has(Kind::Gemm) ? 2 : has(Kind::Load) ? 0 : has(Kind::Compute) || has(Kind::Store) ? 1 : 3;
    };
    auto order = llvm::to_vector(llvm::seq(roles.size()));
    std::ranges::stable_sort(order, {}, [&](size_t index) { return rankOf(roles[index]); });
    Outline sorted = outline_;
    for (auto [to, from] : llvm::enumerate(order))
      std::tie(sorted.pipeline.roles[to], sorted.steps[to]) = std::tie(roles[from], outline_.steps[from]);
    return sorted;
  }

private:
  void findBuffers() {
    llvm::MapVector<Value, SmallVector<facts::Access>> byBuffer;
    for (const facts::Access &access : facts::accessesOf(outline_.launch))
      if (access.scope == tile::Scope::Shared && !isa<tile::WaitOp>(access.op()))
        byBuffer[access.root].push_back(access);
    for (auto &[root, accesses] : byBuffer) {
      auto isStaged = [&](const facts::Access &fill) {
        auto isForOthers = [&](const facts::Access &use) {
          return use.reads && llvm::any_of(outline_.pipeline.roles, [&](const Pipeline::Role &role) {
                   return threadsOf(role).overlaps(ir::threadsOf(use.op())) &&
                          !threadsOf(role).overlaps(ir::threadsOf(fill.op()));
                 });
        };
        Operation *loop = fill.op()->getParentOfType<tile::ParallelOp>();
        return fill.writes && (isa<tile::TmaLoadOp>(fill.op()) || copiesAsynchronously(loop ? loop : fill.op()) ||
                               (outline_.pipeline.roles.size() > 1 && llvm::any_of(accesses, isForOthers)));
      };
      tile::AllocOp alloc = facts::allocOf(root);
      if (alloc.getSlots().value_or(1) == 1 && llvm::none_of(accesses, isStaged))
        continue;
      bool isByHand = isRingByHand(alloc, accesses);
      int64_t slots = isByHand ? alloc.getType().getShape()[0] : static_cast<int64_t>(alloc.getSlots().value_or(1));
      outline_.buffers[root] = {static_cast<int>(outline_.pipeline.buffers.size()), isByHand};
      outline_.pipeline.buffers.push_back(
          {alloc.getName().str(), ir::originOf(alloc.getLoc()), slots, passes::totalBytesOf(alloc) / slots});
    }
  }

  int numberOf(Pipeline::Barrier barrier) {
    std::vector<Pipeline::Barrier> &barriers = outline_.pipeline.barriers;
    auto found = llvm::find_if(barriers, [&](const Pipeline::Barrier &other) {
      return other.name == barrier.name && other.origin == barrier.origin;
    });
    if (found == barriers.end())
      found = barriers.insert(found, std::move(barrier));
    return static_cast<int>(found - barriers.begin());
  }

  int mbarrierOf(Value barriers) {
    tile::AllocOp alloc = facts::allocOf(barriers);
    ArrayRef<int32_t> arrivals = *alloc.getArrivals();
    return outline_.mbarriers[alloc] =
               numberOf({alloc.getName().str(), ir::originOf(alloc.getLoc()), std::ssize(arrivals),
                         llvm::all_equal(arrivals) ? std::optional<int64_t>(arrivals.front()) : std::nullopt});
  }

  Step at(Kind kind, StringRef verb, int barrier, std::string how = "") const {
    return {.kind = kind,
            .label = (verb + " " + outline_.pipeline.barriers[barrier].name).str(),
            .how = std::move(how),
            .barrier = barrier};
  }

  Step describeSignal(tile::SignalOp op) {
    StringRef how = op.getRank()                                      ? "in the cluster"
                    : op.getKind() == tile::Signal::ArriveAfterCopies ? "once the copies land"
                    : op.getKind() == tile::Signal::ArriveExpect      ? "and expect bytes"
                                                                      : "";
    return at(Kind::Signal, op.getKind() == tile::Signal::Expect ? "expect bytes at" : "signal",
              mbarrierOf(op.getBarriers()), how.str());
  }

  Step describeMeeting(thread::NamedBarrierOp op) {
    if (op->hasAttr(passes::attrs::inTurns))
      return op.getArrivesOnly() ? at(Kind::Signal, "pass on", numberOf({"the turn"}))
                                 : at(Kind::Sync, "wait for", numberOf({"the turn"}));
    std::optional<int64_t> id = ir::constantOf(op.getId());
    int barrier = numberOf(
        {.name = id ? "barrier " + std::to_string(*id) : "a named barrier", .arrivals = ir::constantOf(op.getCount())});
    return op.getArrivesOnly() ? at(Kind::Signal, "signal", barrier) : at(Kind::Sync, "sync at", barrier);
  }

  std::optional<Step> describeSynchronization(Operation *op) {
    return TypeSwitch<Operation *, std::optional<Step>>(op)
        .Case([&](tile::AwaitOp wait) { return at(Kind::Wait, "wait for", mbarrierOf(wait.getBarriers())); })
        .Case([&](tile::SignalOp signal) { return describeSignal(signal); })
        .Case([&](tile::ArriveOp arrive) {
          std::optional<uint64_t> bytes = arrive.getExpectBytes();
          return at(Kind::Signal, bytes ? "expect bytes at" : "signal", mbarrierOf(arrive.getBarriers()),
                    bytes ? formatBytes(static_cast<int64_t>(*bytes)) : "");
        })
        .Case([&](blackwell::CommitOp commit) {
          return at(Kind::Signal, "signal", mbarrierOf(commit.getBarriers()), "once the gemms end");
        })
        .Case([&](tile::WaitOp wait) { return describeDrain(wait); })
        .Case([&](tile::SyncOp) { return Step{Kind::Sync, "sync", formatCount(ir::threadsOf(op).count, "thread")}; })
        .Case([&](thread::NamedBarrierOp meeting) { return describeMeeting(meeting); })
        .Case([&](thread::GridSyncOp) { return Step{Kind::Sync, "sync", "the whole grid"}; })
        .Case([&](thread::ClusterArriveOp) { return at(Kind::Signal, "signal", numberOf({"the cluster"})); })
        .Case([&](thread::ClusterWaitOp) { return at(Kind::Wait, "wait for", numberOf({"the cluster"})); })
        .Default(std::nullopt);
  }

  void addWork(Operation *op, const Step &place) {
    SmallVector<facts::Access> accesses = facts::accessesOf(op);
    // One thread issues a bulk copy for all the roles that come to it.
    bool isOthers = !op->hasAttr(passes::attrs::byWarp) &&
                    isa<tile::TmaLoadOp, tile::TmaStoreOp, tile::PeerCopyOp, blackwell::GemmOp>(op) &&
                    ir::threadsOf(op).first < role_->firstThread;
    if (isOthers || llvm::none_of(accesses, isWork))
      return;
    Step step = describeWork(op, accesses);
    if (auto load = dyn_cast<tile::TmaLoadOp>(op))
      step.barrier = mbarrierOf(load.getBarriers());
    if (auto cancel = dyn_cast<blackwell::CancelOp>(op))
      step.barrier = mbarrierOf(cancel.getBarriers());
    if (auto copy = dyn_cast<tile::PeerCopyOp>(op); copy && copy.getBarriers())
      step.barrier = mbarrierOf(copy.getBarriers());
    // What the compiler made of one statement is one step, which its main part names.
    std::vector<Step> &steps = role_->steps;
    auto isPlain = [](const Step &each) { return each.kind == Kind::Compute && each.how.empty(); };
    bool joins = !steps.empty() && steps.back().depth == place.depth && steps.back().kind <= Kind::Compute &&
                 steps.back().kind != Kind::Loop && steps.back().origin.calls == place.origin.calls &&
                 steps.back().origin.range.begin.line == place.origin.range.begin.line &&
                 (isPlain(step) || isPlain(steps.back()) || step.label == steps.back().label);
    Step &kept = joins ? steps.back() : steps.emplace_back(place);
    if (!joins || isPlain(kept))
      std::tie(kept.kind, kept.label, kept.how, kept.barrier) = std::tie(step.kind, step.label, step.how, step.barrier);
    kept.isConditional &= place.isConditional;
    for (const facts::Access &access : accesses)
      if (auto staged = outline_.buffers.find(access.root); staged != outline_.buffers.end())
        if (std::vector<int> &list = access.reads ? kept.reads : kept.fills;
            !llvm::is_contained(list, staged->second.number))
          list.push_back(staged->second.number);
    outline_.steps.back()[op] = static_cast<int>(steps.size()) - 1;
  }

  void add(Operation *op, Step step, const Step &place) {
    std::tie(step.origin, step.depth, step.isConditional) = std::tie(place.origin, place.depth, place.isConditional);
    outline_.steps.back()[op] = static_cast<int>(role_->steps.size());
    role_->steps.push_back(std::move(step));
  }

  void readLoop(Operation *loop, const Step &place) {
    auto counted = dyn_cast<scf::ForOp>(loop);
    bool isOverTiles = outline_.launch.getResident() && place.origin == outline_.pipeline.origin;
    add(loop,
        {Kind::Loop, "loop",
         isOverTiles ? "over the tiles of a persistent block"
         : counted   ? describeLoop(counted)
                     : ""},
        place);
    size_t before = role_->steps.size();
    for (Region &region : loop->getRegions())
      read(region.front(), place.depth + 1, false);
    if (role_->steps.size() > before)
      return;
    role_->steps.pop_back();
    outline_.steps.back().erase(loop);
  }

  void read(Block &block, int depth, bool isConditional) {
    for (Operation &op : block) {
      auto role = dyn_cast<tile::RoleOp>(op);
      if (!threadsOf(*role_).overlaps(role ? ir::rangeOf(role) : ir::threadsOf(&op)) ||
          (op.getNumRegions() == 0 && isMemoryEffectFree(&op)))
        continue;
      Step place{.origin = ir::originOf(op.getLoc()), .depth = depth, .isConditional = isConditional};
      if (role || isa<scf::IfOp>(op)) {
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            read(inner, depth, isConditional || !role);
      } else if (isa<scf::ForOp, scf::WhileOp>(op) &&
                 (synchronizes(&op) || !passes::collect<tile::RoleOp>(&op).empty())) {
        readLoop(&op, place);
      } else if (std::optional<Step> step = describeSynchronization(&op)) {
        add(&op, *step, place);
      } else {
        addWork(&op, place);
      }
    }
  }

  Outline outline_;
  Pipeline::Role *role_ = nullptr;
};

} // namespace

bool copiesAsynchronously(Operation *op) {
  return op
      ->walk([](Operation *inner) {
        return isa<tile::CpAsyncOp>(inner) || inner->hasAttr(passes::attrs::asyncBytes) ? WalkResult::interrupt()
                                                                                        : WalkResult::advance();
      })
      .wasInterrupted();
}

std::vector<Pipeline::Role> rolesOf(tile::LaunchOp launch, const passes::LaunchSummary &summary) {
  SmallVector<tile::RoleOp> named = llvm::filter_to_vector(passes::collect<tile::RoleOp>(launch), passes::isNamed);
  std::set<int64_t> cuts = {0, summary.threads};
  for (tile::RoleOp role : named)
    cuts.insert({ir::rangeOf(role).first, ir::rangeOf(role).end()});
  // Warp groups that take turns, or different gemms, are roles of their own.
  tile::RoleOp consumer = passes::consumerOf(launch);
  bool groupsDiffer = consumer && ir::holds(*consumer, [&](Operation *op) {
                        return isa<thread::NamedBarrierOp>(op) ||
                               (isa<tile::GemmOp>(op) && op->getParentOfType<tile::RoleOp>() != consumer);
                      });
  for (int64_t first = warpGroupSize; groupsDiffer && first < consumer.getCount(); first += warpGroupSize)
    cuts.insert(first);
  std::vector<Pipeline::Role> roles;
  for (auto [first, end] : llvm::zip(cuts, llvm::drop_begin(cuts))) {
    Pipeline::Role &role = roles.emplace_back(Pipeline::Role{
        cuts.size() == 2 ? "all threads" : llvm::formatv("threads {0}-{1}", first, end - 1).str(), first, end - first});
    for (tile::RoleOp op : named) {
      if (ir::rangeOf(op) == threadsOf(role) && !role.isAdded)
        std::tie(role.name, role.isAdded, role.isOneThread) =
            std::tuple(op.getName().str(), op->hasAttr(passes::attrs::added), op.getSingle());
      if (ir::rangeOf(op).contains(threadsOf(role)) && op.getRegisters())
        role.registers = op.getRegisters();
    }
    if (groupsDiffer && end <= consumer.getCount() && first % warpGroupSize == 0 && role.threads == warpGroupSize)
      std::tie(role.name, role.isAdded) = std::pair("consumer " + std::to_string(first / warpGroupSize + 1), true);
    for (thread::SetMaxRegistersOp request : passes::collect<thread::SetMaxRegistersOp>(launch))
      if (ir::threadsOf(request).contains(threadsOf(role)))
        role.registers = request.getCount();
  }
  return roles;
}

Outline outlineOf(tile::LaunchOp launch, const passes::LaunchSummary &summary) {
  return Outliner(launch, summary).run();
}

} // namespace tw::anatomy
