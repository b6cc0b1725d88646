#include "analysis/work/Causes.h"

#include "facts/Accesses.h"
#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "ir/Thread.h"

#include <map>

using namespace mlir;

namespace tw::work {
namespace {

using Kind = Cause::Kind;

const facts::Access *findAccess(ArrayRef<facts::Access> accesses, function_ref<bool(const facts::Access &)> fits) {
  const auto *found = llvm::find_if(accesses, fits);
  return found == accesses.end() ? nullptr : found;
}

bool reaches(Operation *op, tile::Scope scope, bool isWrite) {
  return llvm::any_of(facts::accessesOf(op), [&](const facts::Access &access) {
    return access.scope == scope && (isWrite ? access.writes : access.reads);
  });
}

bool readsTensor(Operation *op) { return op->getNumRegions() == 0 && reaches(op, tile::Scope::Global, false); }

std::string describe(Operation *op) {
  SmallVector<facts::Access> accesses = facts::accessesOf(op);
  auto name = [&](bool isWritten) {
    const facts::Access *found = findAccess(accesses, [&](const auto &access) { return access.writes == isWritten; });
    return found ? facts::nameOf(found->operand->get()).str() : "memory";
  };
  return TypeSwitch<Operation *, std::string>(op)
      .Case<tile::GemmOp, tile::MmaOp, blackwell::GemmOp>([&](auto) { return "the gemm into " + name(true); })
      .Case<tile::ReduceOp, tile::ScanOp, tile::FinalizeOp>([&](auto) { return "the reduction into " + name(true); })
      .Case<tile::LoadOp>([&](auto) { return "the load from " + name(false); })
      .Case<tile::StoreOp, tile::FillOp, tile::AccumulateOp>([&](auto) { return "the store to " + name(true); })
      .Case<tile::AtomicOp>([&](auto) { return "the atomic on " + name(true); })
      .Case<tile::CallOp, tile::AddressOp>([](auto) { return "the foreign call"; })
      .Default([&](auto) { return "the copy from " + name(false) + " into " + name(true); });
}

/// The loads from tensors that a scalar is computed from.
void collectLoads(Value value, SetVector<Operation *> &loads, DenseSet<Value> &seen) {
  constexpr size_t mostValues = 256;
  Operation *op = value.getDefiningOp();
  if (!op || seen.size() > mostValues || !seen.insert(value).second)
    return;
  if (readsTensor(op))
    loads.insert(op);
  else
    for (Value operand : op->getOperands())
      collectLoads(operand, loads, seen);
}

class Finder {
public:
  Finder(tile::LaunchOp launch, std::vector<Cause> &causes) : causes_(causes) {
    launch.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      positions_[op] = static_cast<int>(ops_.size());
      ops_.push_back(op);
      if (op->getNumRegions() > 0)
        return;
      for (const facts::Access &access : facts::accessesOf(op)) {
        (access.writes ? writers_ : readers_)[access.root].push_back(op);
        if (access.scope == tile::Scope::Shared)
          sharers_.push_back(op);
      }
      if (auto load = dyn_cast<tile::TmaLoadOp>(op))
        landings_[facts::rootOf(load.getBarriers())].push_back(op);
      if (auto signal = dyn_cast<tile::SignalOp>(op))
        signals_[facts::rootOf(signal.getBarriers())].push_back(op);
      if (std::optional<tile::Queue> queue = queueOf(op))
        queues_[*queue].push_back(op);
    });
  }

  void run() {
    for (Operation *op : ops_)
      TypeSwitch<Operation *>(op)
          .Case([&](tile::AwaitOp await) { visitAwait(await); })
          .Case([&](tile::WaitOp wait) {
            add(wait.getQueue() == tile::Queue::Gemms ? Kind::Gemm : Kind::Data, op,
                lastBefore(queues_[wait.getQueue()], op));
          })
          .Case([&](scf::ForOp loop) { visitLoop(loop); })
          .Case<tile::SyncOp, thread::NamedBarrierOp>([&](auto) { add(Kind::Others, op, lastBefore(sharers_, op)); })
          .Default([&](auto) { visitUse(op); });
  }

private:
  using Ops = SmallVector<Operation *>;

  static std::optional<tile::Queue> queueOf(Operation *op) {
    if (isa<tile::GemmOp>(op))
      return tile::Queue::Gemms;
    if (isa<tile::TmaStoreOp>(op))
      return tile::Queue::Stores;
    auto copy = dyn_cast<tile::CopyOp>(op);
    return isa<tile::CpAsyncOp>(op) || (copy && copy.getAsync()) ? std::optional(tile::Queue::Copies) : std::nullopt;
  }

  /// The last of `ops` before `op`. With none, a loop or another role has run the very last before it.
  Operation *lastBefore(const Ops &ops, Operation *op) {
    const auto *next = llvm::partition_point(ops, [&](Operation *each) { return positions_[each] < positions_[op]; });
    if (next != ops.begin())
      return *std::prev(next);
    bool mayFollow = op->getParentOfType<scf::ForOp>() || op->getParentOfType<tile::RoleOp>();
    return mayFollow && !ops.empty() && ops.back() != op ? ops.back() : nullptr;
  }

  void add(Kind kind, Operation *heldUp, Operation *awaited, const Twine &suffix = "") {
    if (awaited)
      causes_.push_back({kind, ir::originOf(heldUp->getLoc()), ir::originOf(awaited->getLoc()),
                         ((kind == Kind::Others ? "other warps to finish "
                           : kind == Kind::Slot ? "a free slot, after "
                                                : "") +
                          describe(awaited) + suffix)
                             .str()});
  }

  /// A signal says that the last gemm or copy before it is done.
  void visitAwait(tile::AwaitOp await) {
    Value barriers = facts::rootOf(await.getBarriers());
    for (Operation *load : landings_[barriers])
      add(Kind::Data, await, load);
    if (!landings_[barriers].empty())
      return;
    for (Operation *signal : signals_[barriers])
      if (Operation *work = lastBefore(sharers_, signal);
          work && work->getParentOfType<tile::RoleOp>() == signal->getParentOfType<tile::RoleOp>())
        add(Kind::Data, await, work, ", after which " + facts::nameOf(barriers) + " is signalled");
  }

  void visitLoop(scf::ForOp loop) {
    if (!loop->hasAttr(tile::stagesAttr))
      return;
    for (tile::CopyOp copy : loop.getOps<tile::CopyOp>())
      if (readsTensor(copy)) {
        add(Kind::Data, loop, copy);
        add(Kind::Others, loop, copy);
      }
  }

  void visitUse(Operation *op) {
    if (op->getNumRegions() > 0)
      return;
    SmallVector<facts::Access> accesses = facts::accessesOf(op);
    if (accesses.empty())
      return;
    if (readsTensor(op))
      add(Kind::Data, op, op);
    if (isa<tile::ReduceOp, tile::ScanOp, tile::FinalizeOp>(op))
      add(Kind::Others, op, op);
    for (Operation *load : loadsBehind(op))
      add(Kind::Data, op, load);
    for (const facts::Access &access : accesses) {
      if (access.scope == tile::Scope::Global)
        continue;
      bool isShared = access.scope == tile::Scope::Shared;
      if (Operation *writer = access.reads ? lastBefore(writers_[access.root], op) : nullptr) {
        if (readsTensor(writer))
          add(Kind::Data, op, writer);
        for (Operation *load : loadsBehind(writer))
          add(Kind::Data, op, load);
        if (isShared)
          add(Kind::Others, op, writer);
        if (isa<tile::GemmOp>(writer) && !isa<tile::GemmOp>(op))
          add(Kind::Gemm, op, writer);
      }
      if (!isShared || !access.writes)
        continue;
      const Ops &readers = readers_[access.root];
      add(Kind::Others, op, lastBefore(readers, op));
      if (readsTensor(op) && !readers.empty())
        add(Kind::Slot, op, readers.back());
    }
  }

  static SetVector<Operation *> loadsBehind(Operation *op) {
    SetVector<Operation *> loads;
    DenseSet<Value> seen;
    for (Value operand : op->getOperands())
      collectLoads(operand, loads, seen);
    return loads;
  }

  std::vector<Cause> &causes_;
  Ops ops_; ///< This and all the lists below are in program order.
  DenseMap<Operation *, int> positions_;
  DenseMap<Value, Ops> readers_, writers_;
  DenseMap<Value, Ops> landings_, signals_; ///< By mbarrier.
  std::map<tile::Queue, Ops> queues_;
  Ops sharers_; ///< Those that touch shared memory.
};

} // namespace

std::vector<Cause> findCauses(const ir::Program &tileProgram) {
  std::vector<Cause> causes;
  tileProgram.module().walk([&](tile::LaunchOp launch) { Finder(launch, causes).run(); });
  return causes;
}

} // namespace tw::work
