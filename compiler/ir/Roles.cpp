#include "ir/Roles.h"

#include "ir/AskedRoles.h"
#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"

#include "llvm/ADT/BitVector.h"

#include <deque>

using namespace mlir;

namespace tw::ir {
namespace {

using Known = std::optional<APInt>;

/// What an integer op gives, from as many of its operands as are known.
Known evaluate(Operation *op, ArrayRef<Known> in) {
  unsigned bits = op->getResult(0).getType().getIntOrFloatBitWidth();
  if (isa<arith::SelectOp>(op))
    return in[0] ? in[in[0]->isZero() ? 2 : 1] : std::nullopt;
  for (const Known &side : in)
    if (side && (isa<arith::AndIOp>(op) ? side->isZero() : isa<arith::OrIOp>(op) && side->isAllOnes()))
      return side;
  const Known &left = in.front();
  const Known &right = in.back();
  if (!left || !right)
    return std::nullopt;
  const APInt &a = *left;
  const APInt &b = *right;
  bool divides = a.isNonNegative() && b.isStrictlyPositive();
  return TypeSwitch<Operation *, Known>(op)
      .Case([&](arith::AddIOp) { return a + b; })
      .Case([&](arith::SubIOp) { return a - b; })
      .Case([&](arith::MulIOp) { return a * b; })
      .Case([&](arith::AndIOp) { return a & b; })
      .Case([&](arith::OrIOp) { return a | b; })
      .Case([&](arith::XOrIOp) { return a ^ b; })
      .Case([&](arith::ShLIOp) { return a.shl(b); })
      .Case([&](arith::ShRSIOp) { return a.ashr(b); })
      .Case([&](arith::ShRUIOp) { return a.lshr(b); })
      .Case([&](arith::MinSIOp) { return llvm::APIntOps::smin(a, b); })
      .Case([&](arith::MaxSIOp) { return llvm::APIntOps::smax(a, b); })
      .Case([&](arith::ExtSIOp) { return a.sext(bits); })
      .Case<arith::ExtUIOp, arith::TruncIOp>([&](auto) { return a.zextOrTrunc(bits); })
      .Case([&](arith::CmpIOp compare) { return APInt(1, arith::applyCmpPredicate(compare.getPredicate(), a, b)); })
      .Case<arith::FloorDivSIOp, arith::DivSIOp, arith::DivUIOp>([&](auto) { return divides ? a.udiv(b) : Known(); })
      .Case<tile::FloorModOp, arith::RemSIOp, arith::RemUIOp>([&](auto) { return divides ? a.urem(b) : Known(); })
      .Default(Known());
}

/// What the load gives, if it reads a variable that all threads set once, before it; else null.
Value soleValueOf(Operation *op) {
  auto load = dyn_cast<tile::LoadOp>(op);
  if (!load || !load.getIndices().empty() || load.getBuffer().getType().getScope() != tile::Scope::Local)
    return {};
  auto others = llvm::make_filter_range(load.getBuffer().getUsers(), std::not_fn(llvm::IsaPred<tile::LoadOp>));
  auto store = llvm::hasSingleElement(others) ? dyn_cast<tile::StoreOp>(*others.begin()) : nullptr;
  bool isBefore = store && isa<tile::LaunchOp>(store->getParentOp()) &&
                  store->isBeforeInBlock(store->getBlock()->findAncestorOpInBlock(*op));
  return isBefore ? store.getValue() : Value();
}

/// Works out integers for each thread of a block, as far as its index decides them.
class ThreadValues {
public:
  explicit ThreadValues(size_t threads) : threads_(threads) {}

  Known of(Value value, size_t thread) {
    APInt constant;
    if (matchPattern(value, m_ConstantInt(&constant)))
      return constant;
    const Table *table = tableOf(value);
    return table ? (*table)[thread] : std::nullopt;
  }

  /// The value, if it follows from the index and all these threads agree on it.
  Known commonTo(Value value, ThreadRange threads) {
    const Table *table = tableOf(value);
    bool agree = table && llvm::all_equal(ArrayRef(*table).slice(threads.first, threads.count));
    return agree ? (*table)[threads.first] : std::nullopt;
  }

  bool followsThread(Value value) { return tableOf(value) != nullptr; }

private:
  using Table = std::vector<Known>;

  const Table *tableOf(Value value) {
    if (auto known = tables_.find(value); known != tables_.end())
      return known->second;
    Operation *op = value.getDefiningOp();
    if (!op || !value.getType().isInteger() || !isSourceOrFollows(op))
      return tables_[value] = nullptr;
    Table table;
    for (size_t thread = 0; thread < threads_; ++thread)
      table.push_back(compute(cast<OpResult>(value), thread));
    return tables_[value] = &storage_.emplace_back(std::move(table));
  }

  bool isSourceOrFollows(Operation *op) {
    if (isa<tile::ThreadIdOp, thread::ElectOp>(op))
      return true;
    if (Value stored = soleValueOf(op))
      return followsThread(stored);
    if (auto branch = dyn_cast<scf::IfOp>(op))
      return followsThread(branch.getCondition()) || isSourceOrFollows(branch.thenYield()) ||
             isSourceOrFollows(branch.elseYield());
    return (isa<arith::ArithDialect>(op->getDialect()) || isa<tile::FloorModOp, tile::ShuffleOp, scf::YieldOp>(op)) &&
           llvm::any_of(op->getOperands(), [&](Value operand) { return followsThread(operand); });
  }

  Known compute(OpResult result, size_t thread) {
    Operation *op = result.getOwner();
    if (isa<tile::ThreadIdOp>(op))
      return APInt(32, thread);
    if (Value stored = soleValueOf(op))
      return of(stored, thread);
    // Any one lane would do.
    if (isa<thread::ElectOp>(op))
      return APInt(1, thread % warpSize == 0);
    if (auto shuffle = dyn_cast<tile::ShuffleOp>(op)) {
      Known lane = of(shuffle.getLane(), thread);
      size_t source = lane ? llvm::alignDown(thread, warpSize) + lane->urem(warpSize) : threads_;
      return source < threads_ ? of(shuffle.getValue(), source) : std::nullopt;
    }
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      Known taken = of(branch.thenYield().getOperand(result.getResultNumber()), thread);
      Known other = of(branch.elseYield().getOperand(result.getResultNumber()), thread);
      if (Known condition = of(branch.getCondition(), thread))
        return condition->isZero() ? other : taken;
      return taken == other ? taken : std::nullopt;
    }
    return evaluate(op, llvm::map_to_vector<3>(op->getOperands(), [&](Value operand) { return of(operand, thread); }));
  }

  size_t threads_;
  DenseMap<Value, const Table *> tables_;
  std::deque<Table> storage_;
};

/// Gives a role its own copies of the values that follow from the thread index, as constants where its threads agree.
class Specializer {
public:
  Specializer(tile::RoleOp role, ThreadValues &values)
      : role_(role), values_(values), builder_(OpBuilder::atBlockBegin(role.getBody())) {}

  void run() {
    SmallVector<OpOperand *> uses;
    role_.walk([&](Operation *op) { llvm::append_range(uses, llvm::make_pointer_range(op->getOpOperands())); });
    for (OpOperand *use : uses)
      use->set(specialize(use->get()));
  }

private:
  Value specialize(Value value) {
    if (!values_.followsThread(value))
      return value;
    if (Value done = mapping_.lookupOrNull(value))
      return done;
    Operation *op = value.getDefiningOp();
    if (Known common = values_.commonTo(value, rangeOf(role_))) {
      auto number = IntegerAttr::get(value.getType(), *common);
      mapping_.map(value, arith::ConstantOp::create(builder_, value.getLoc(), number));
    } else if (!role_->isAncestor(op) && op->getNumRegions() == 0 && isMemoryEffectFree(op)) {
      for (Value operand : op->getOperands())
        specialize(operand);
      builder_.clone(*op, mapping_);
    }
    return mapping_.lookupOrDefault(value);
  }

  tile::RoleOp role_;
  ThreadValues &values_;
  OpBuilder builder_;
  IRMapping mapping_;
};

bool needsRole(Operation *op) {
  return isCollective(op) || isa<tile::AwaitOp, thread::NamedBarrierOp, thread::SetMaxRegistersOp>(op);
}

/// A barrier in a loop cannot be moved out of a branch, so it has to be among the threads that take the branch.
bool mayNeedBarrier(Operation *op) {
  auto storesShared = [](Operation *inner) {
    auto store = dyn_cast<tile::StoreOp>(inner);
    return store && store.getBuffer().getType().getScope() == tile::Scope::Shared;
  };
  return isa<tile::SyncOp>(op) || (isa<scf::ForOp, scf::WhileOp>(op) && holds(*op, storesShared));
}

class RoleFormer {
public:
  explicit RoleFormer(tile::LaunchOp launch) : launch_(launch), values_(launch.getThreads()) {}

  void run() {
    visit(*launch_.getBody(), llvm::BitVector(launch_.getThreads(), true));
    for (tile::RoleOp role : roles_)
      Specializer(role, values_).run();
    for (scf::IfOp branch : emptied_)
      branch.erase();
  }

private:
  void visit(Block &block, const llvm::BitVector &active) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      auto branch = dyn_cast<scf::IfOp>(op);
      if (branch && branch.getNumResults() == 0 && (holds(op, needsRole) || holds(op, mayNeedBarrier)) &&
          values_.followsThread(branch.getCondition())) {
        formSide(branch, branch.getThenRegion(), active);
        formSide(branch, branch.getElseRegion(), active);
        emptied_.push_back(branch);
      } else if (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op)) {
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            visit(inner, active);
      }
    }
  }

  /// Moves one side's statements ahead of the branch: into a role if its threads are a range, and under the condition
  /// unless being in that range decides it.
  void formSide(scf::IfOp branch, Region &side, const llvm::BitVector &active) {
    bool isThen = side.getRegionNumber() == 0;
    llvm::BitVector takers(active.size());
    bool isDecided = true;
    for (unsigned thread : active.set_bits()) {
      Known condition = values_.of(branch.getCondition(), thread);
      takers[thread] = !condition || condition->isOne() == isThen;
      isDecided &= condition.has_value();
    }
    if (side.empty() || takers.none() || llvm::hasSingleElement(side.front()))
      return;
    visit(side.front(), takers);
    OpBuilder builder(branch);
    ThreadRange range{takers.find_first(), takers.count()};
    bool isRange = takers.find_last() + 1 == range.end();
    // A side that only chooses among roles needs nothing around them.
    auto isChoice = [&](Operation &op) {
      return isa<tile::RoleOp>(op) || isMemoryEffectFree(&op) || llvm::is_contained(emptied_, &op);
    };
    bool isBare = takers == active || llvm::all_of(side.front(), isChoice);
    bool canMeet = isDecided && (range.isWholeWarps() || range.isInOneWarp());
    bool isRole = isRange && !isBare && (canMeet || holds(side, needsRole));
    if (isRole) {
      roles_.push_back(createRole(builder, isThen ? branch.getLoc() : side.front().front().getLoc(), range));
      builder.setInsertionPointToStart(roles_.back().getBody());
    }
    if (!isDecided || (!isRole && !isBare)) {
      auto guard = scf::IfOp::create(builder, branch.getLoc(), branch.getCondition(), !isThen);
      builder.setInsertionPointToStart(isThen ? guard.thenBlock() : guard.elseBlock());
    }
    builder.getInsertionBlock()->getOperations().splice(builder.getInsertionPoint(), side.front().getOperations(),
                                                        side.front().begin(), std::prev(side.front().end()));
  }

  tile::LaunchOp launch_;
  ThreadValues values_;
  /// Inner ones first.
  SmallVector<tile::RoleOp> roles_;
  SmallVector<scf::IfOp> emptied_;
};

} // namespace

tile::RoleOp createRole(OpBuilder &builder, Location location, ThreadRange threads) {
  std::string name = threads.count == 1 ? llvm::formatv("thread {0}", threads.first).str()
                                        : llvm::formatv("threads {0}-{1}", threads.first, threads.end() - 1).str();
  auto role = tile::RoleOp::create(builder, location, name, threads.first, threads.count, false, IntegerAttr());
  role.getBodyRegion().emplaceBlock();
  return role;
}

ThreadRange threadsOf(Operation *op) {
  if (auto role = op->getParentOfType<tile::RoleOp>())
    return rangeOf(role);
  auto launch = dyn_cast<tile::LaunchOp>(op);
  return {0, (launch ? launch : op->getParentOfType<tile::LaunchOp>()).getThreads()};
}

bool isCollective(Operation *op) {
  if (isa<tile::ParallelOp, tile::TmaLoadOp, tile::TmaStoreOp, tile::PeerCopyOp, blackwell::GemmOp, blackwell::CommitOp,
          blackwell::CopyScalesOp, blackwell::TransposeScalesOp, blackwell::MoveOp, blackwell::ScaledStepOp>(op))
    return true;
  auto isLocal = [](Value operand) {
    return tile::regionOf(operand) && tile::regionOf(operand).getBufferType().getScope() == tile::Scope::Local;
  };
  return isa<tile::CopyOp, tile::FillOp, tile::GemmOp, tile::ReduceOp, tile::ScanOp, tile::FinalizeOp>(op) &&
         llvm::none_of(op->getOperands(), isLocal);
}

bool synchronizesByHand(tile::LaunchOp launch) {
  return holds(*launch, [](Operation *op) {
    auto role = op->getParentOfType<tile::RoleOp>();
    if (isa<tile::AtomicOp>(op))
      return role && op->getParentOfType<scf::WhileOp>();
    // The waits of an added producer and its consumers are the compiler's.
    auto await = dyn_cast<tile::AwaitOp>(op);
    return isa<thread::NamedBarrierOp>(op) || op->hasAttr(tile::scriptedAttr) ||
           (await && !await.getBarriers().getDefiningOp<tile::AllocOp>().getName().contains('.'));
  });
}

void formRoles(tile::LaunchOp launch) {
  if (launch.getThreads() > maxThreadsPerBlock)
    return;
  RoleFormer(launch).run();
}

void joinRoleBarriers(tile::LaunchOp launch) {
  SmallVector<tile::SyncOp> barriers;
  llvm::BitVector reached(launch.getThreads());
  launch.walk([&](tile::SyncOp barrier) {
    if (auto role = barrier->getParentOfType<tile::RoleOp>()) {
      barriers.push_back(barrier);
      reached.set(rangeOf(role).first, rangeOf(role).end());
    }
  });
  // Threads that have ended count as arrived, so a barrier that the other roles never reach is as good as its role's.
  if (!reached.all())
    return;
  for (tile::SyncOp barrier : barriers) {
    OpBuilder builder(barrier);
    Location location = barrier.getLoc();
    thread::NamedBarrierOp::create(builder, location, createInt(builder, location, 0),
                                   createInt(builder, location, llvm::alignTo(launch.getThreads(), warpSize)), false);
    barrier.erase();
  }
}

} // namespace tw::ir
