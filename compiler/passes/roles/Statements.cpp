// Cuts a launch into scopes and statements, and says what each statement needs and leaves behind.
#include "facts/Indices.h"
#include "facts/Ownership.h"
#include "ir/AskedRoles.h"
#include "ir/Blackwell.h"
#include "ir/Holds.h"
#include "ir/Location.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/blackwell/Promote.h"
#include "passes/roles/Script.h"
#include "passes/schedule/Graph.h"

#include <numeric>

using namespace mlir;

namespace tw::passes::roles {
namespace {

bool isPlainValue(Operation *op) {
  return isa<tile::LoadOp, tile::ShuffleOp, thread::VoteOp, scf::IfOp>(op) ||
         (op->getNumRegions() == 0 && isMemoryEffectFree(op));
}

bool hasUnknownEffect(Operation *op) {
  return isa<tile::CallOp, thread::CallOp, thread::PrintOp, thread::AssertOp>(op);
}

/// Outside a parallel loop each thread does these for itself, with an effect or a result of its own.
bool countsThreads(Operation *op) {
  if (auto loop = dyn_cast<tile::ParallelOp>(op))
    return facts::observesThreads(loop);
  return !op->getParentOfType<tile::ParallelOp>() && isa<tile::AtomicOp, tile::CallOp, thread::CallOp, thread::PrintOp,
                                                         thread::ElectOp, tile::MmaOp, tile::LdMatrixOp>(op);
}

/// The elements of an axis that an access may reach: `first` to `last`, plus any multiple of `period`.
struct Stripe {
  int64_t first, last, period = 0;
};

Stripe stripeOf(const facts::Access &access, size_t axis, facts::Indices &facts) {
  tile::RegionOp region = tile::regionOf(access.operand->get());
  facts::LinearForm form = facts::linearFormOf(region ? region.getOffsets()[axis] : access.indices()[axis]);
  Stripe stripe{form.constant, form.constant + (region ? region.getExtents()[axis] - 1 : 0)};
  for (auto [value, factor] : form.terms) {
    bool isInTile = isa<BlockArgument>(value) && isa<tile::ParallelOp>(value.getParentBlock()->getParentOp());
    if (isInTile && factor > 0 && facts.rangeOf(value).isWithin(0, INT16_MAX))
      stripe.last += factor * facts.rangeOf(value).high;
    else
      stripe.period = std::gcd(stripe.period, factor);
  }
  return stripe;
}

Value bufferOf(const facts::Access &access) {
  tile::RegionOp region = tile::regionOf(access.operand->get());
  return region ? Value(region.getBuffer()) : access.operand->get();
}

/// Whether the copies that a statement starts are committed and then awaited under the same name and conditions.
bool awaitsItsCopies(const Statement &statement) {
  bool isCommitted = true;
  bool isOver = true;
  for (Operation *op = statement.op; op; op = op->getNextNode()) {
    if (op != statement.op && !isMemoryEffectFree(op) &&
        op->getAttr(tile::stepNameAttr) != statement.op->getAttr(tile::stepNameAttr))
      break;
    auto commit = dyn_cast<tile::CommitOp>(op);
    auto wait = dyn_cast<tile::WaitOp>(op);
    if (ir::holdsAny<tile::CpAsyncOp>(op))
      isCommitted = isOver = false;
    isCommitted |= commit && commit.getQueue() == tile::Queue::Copies;
    isOver |= isCommitted && wait && wait.getQueue() == tile::Queue::Copies && wait.getPending() == 0;
  }
  return isOver;
}

class StatementFinder {
public:
  StatementFinder(tile::LaunchOp launch, ArrayRef<StringRef> loops, Script &script)
      : launch_(launch), loops_(loops), script_(script) {}

  void run() { visit(*launch_.getBody(), script_.scopes.emplace_back(Scope{tile::rootScopeName}), {}); }

private:
  static StringRef nameOf(Operation *op) {
    auto name = op->getAttrOfType<StringAttr>(tile::stepNameAttr);
    return name ? name.getValue() : "";
  }

  void visit(Block &block, Scope &scope, const SmallVector<Guard, 1> &guards) {
    for (Operation &op : block) {
      if (isMemoryEffectFree(&op) || isa<tile::AllocOp>(op))
        continue;
      if (auto branch = dyn_cast<scf::IfOp>(op); branch && nameOf(&op).empty() && op.getNumResults() == 0) {
        for (Region &side : op.getRegions()) {
          SmallVector<Guard, 1> inner = guards;
          inner.push_back({branch.getCondition(), side.getRegionNumber() == 0});
          if (!side.empty())
            visit(side.front(), scope, inner);
        }
        continue;
      }
      Statement &statement = script_.statements.emplace_back(Statement{&op, nameOf(&op), &scope, guards});
      scope.statements.push_back(&statement);
      byOp_[&op] = &statement;
      if (isa<scf::ForOp, scf::WhileOp>(op) && llvm::is_contained(loops_, statement.name))
        statement.scope = &script_.scopes.emplace_back(Scope{statement.name, &statement});
      describe(statement);
      if (statement.scope)
        visit(op.getRegions().back().front(), *statement.scope, {});
    }
  }

  /// The ops that make up a statement; of a scope, those that test its condition.
  static SmallVector<Operation *> partsOf(const Statement &statement) {
    if (!statement.scope)
      return {statement.op};
    auto loop = dyn_cast<scf::WhileOp>(statement.op);
    return loop ? SmallVector<Operation *>(llvm::make_pointer_range(loop.getBefore().front()))
                : SmallVector<Operation *>();
  }

  void describe(Statement &statement) {
    SmallVector<Value> pending(statement.op->getOperands());
    for (const Guard &guard : statement.guards)
      pending.push_back(guard.condition);
    statement.isQuery = true;
    for (Operation *part : partsOf(statement)) {
      llvm::append_range(pending, schedule::inputsOf(part));
      statement.isQuery &= !ir::holds(*part, [](Operation *op) { return !isPlainValue(op); });
      statement.isObservable |= ir::holds(*part, hasUnknownEffect);
      statement.countsThreads |= ir::holds(*part, countsThreads);
      for (const facts::Access &access : facts::accessesOf(part))
        addTouch(statement, access);
    }
    DenseSet<Value> seen;
    while (!pending.empty()) {
      Value value = pending.pop_back_val();
      Operation *source = value.getDefiningOp();
      if (!source || !launch_->isProperAncestor(source) || statement.op->isAncestor(source) ||
          !seen.insert(value).second)
        continue;
      statement.countsThreads |= isa<tile::ThreadIdOp>(source);
      if (const Statement *input = byOp_.lookup(source))
        statement.inputs.push_back(input);
      else
        llvm::append_range(pending, schedule::inputsOf(source));
    }
  }

  const Scope *scopeOf(Operation *loop) const {
    const Statement *statement = byOp_.lookup(loop);
    return statement ? statement->scope : nullptr;
  }

  /// Whether a value is the same each time that the statement runs in one trip of some scopes, which are noted.
  bool isFixed(Value value, const Statement &statement, Touch &touch) const {
    return !facts::dependsOn(value, [&](Value part) {
      if (Operation *op = part.getDefiningOp())
        return !isMemoryEffectFree(op) && !isa<tile::AllocOp>(op);
      Operation *loop = part.getParentBlock()->getParentOp();
      if (const Scope *scope = scopeOf(loop)) {
        touch.along.push_back(scope);
        return !ir::constantOf(loop->getOperand(0));
      }
      return launch_->isProperAncestor(loop) && !statement.op->isAncestor(loop);
    });
  }

  /// Whether each execution of `op` comes after one of `earlier`, both being within one statement.
  static bool follows(Operation *op, Operation *earlier) {
    Operation *holder = earlier->getBlock()->findAncestorOpInBlock(*op);
    return holder && earlier->isBeforeInBlock(holder);
  }

  static bool coversBuffer(const facts::Access &access) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    return bufferOf(access) == access.root &&
           (region ? region.isWhole() : access.indices().empty() && !access.op()->getParentOfType<tile::ParallelOp>());
  }

  static Value clearOf(const facts::Access &access) {
    if (auto gemm = dyn_cast<tile::GemmOp>(access.op()); gemm && access.writes)
      return gemm.getClear();
    auto gemm = dyn_cast<blackwell::GemmOp>(access.op());
    return gemm && access.writes ? gemm.getClear() : Value();
  }

  void addTouch(Statement &statement, const facts::Access &access) {
    Operation *op = access.op();
    Value clear = clearOf(access);
    Touch touch{access, access.reads && !(clear && matchPattern(clear, m_One()))};
    touch.reads &= llvm::none_of(statement.touches, [&](const Touch &earlier) {
      return earlier.access.root == access.root && earlier.access.writes && coversBuffer(earlier.access) &&
             isa<tile::CopyOp, tile::FillOp, tile::StoreOp, tile::ReduceOp>(earlier.access.op()) &&
             follows(op, earlier.access.op());
    });
    statement.isObservable |= access.writes && access.scope == tile::Scope::Global;
    if (access.writes && access.scope != tile::Scope::Global && !isa<tile::CallOp>(op)) {
      auto isFixedHere = [&](Value value) { return isFixed(value, statement, touch); };
      touch.replacesOwn = isFixedHere(access.operand->get()) && llvm::all_of(access.indices(), isFixedHere);
      touch.replacesAll = coversBuffer(access);
      for (Operation *outer = op; outer != statement.op;) {
        outer = outer->getParentOp();
        auto loop = dyn_cast<scf::ForOp>(outer);
        touch.replacesOwn &= !isa<scf::WhileOp>(outer) && llvm::all_of(outer->getOperands(), isFixedHere);
        touch.replacesAll &= loop && !loop.getStaticTripCount().value_or(APInt(1, 0)).isZero();
      }
      auto around = statement.home->loop ? dyn_cast<scf::ForOp>(statement.home->loop->op) : scf::ForOp();
      if (clear && op == statement.op && around && clearsAtFirst(around, clear))
        touch.clearedBy = statement.home;
    }
    statement.touches.push_back(touch);
  }

  tile::LaunchOp launch_;
  ArrayRef<StringRef> loops_;
  Script &script_;
  DenseMap<Operation *, const Statement *> byOp_;
};

} // namespace

std::string Statement::label() const {
  return name.empty() ? llvm::formatv("line {0}", ir::originOf(op->getLoc()).range.begin.line).str()
                      : llvm::formatv("`{0}`", name).str();
}

bool Statement::setsVariable() const {
  return name.empty() && isa<tile::StoreOp>(op) && touches.front().access.scope == tile::Scope::Local;
}

bool areApart(const facts::Access &left, const facts::Access &right) {
  auto first = dyn_cast<tile::AtomicOp>(left.op());
  auto second = dyn_cast<tile::AtomicOp>(right.op());
  if (first && second && first->use_empty() && second->use_empty() && first.getCombiner() == second.getCombiner() &&
      first.getCombiner() != tile::Combiner::Replace)
    return true;
  // A call or a matrix instruction may go on from the element that it is given.
  if (bufferOf(left) != bufferOf(right) ||
      llvm::any_of(std::array{left.op(), right.op()}, llvm::IsaPred<tile::CallOp, tile::LdMatrixOp, tile::MmaOp>))
    return false;
  facts::Indices facts;
  return facts::areDisjoint(left, right) ||
         llvm::any_of(llvm::seq<size_t>(tile::bufferTypeOf(bufferOf(left)).getRank()), [&](size_t axis) {
           Stripe one = stripeOf(left, axis, facts);
           Stripe other = stripeOf(right, axis, facts);
           int64_t period = std::gcd(one.period, other.period);
           int64_t start = period == 0 ? 0 : llvm::mod(other.first - one.first, period);
           return start > one.last - one.first && start + other.last - other.first < period;
         });
}

Objection findStatements(tile::LaunchOp launch, ArrayRef<StringRef> loops, Script &script) {
  StatementFinder(launch, loops, script).run();
  for (StringRef name : loops) {
    auto count = llvm::count_if(script.scopes, [&](const Scope &scope) { return scope.name == name; });
    if (count != 1)
      return llvm::formatv("{0} serial or `while` loop is named `{1}`", count == 0 ? "no" : "more than one", name);
  }
  for (const Statement &statement : script.statements)
    if (!statement.scope && ir::holdsAny<tile::CpAsyncOp>(statement.op) && !awaitsItsCopies(statement))
      return llvm::formatv("{0} starts copies that it does not wait for", statement.label());
  for (const Statement &statement : script.statements)
    if (statement.op->getNumResults() > (statement.scope ? 0 : 1) || (statement.scope && !statement.isQuery))
      return llvm::formatv("{0} cannot be taken out of its surroundings", statement.label());
  return std::nullopt;
}

} // namespace tw::passes::roles
