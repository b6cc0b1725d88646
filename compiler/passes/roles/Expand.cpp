// Writes a script out as roles, slots and mbarriers, in the form of a kernel that was specialised by hand.
#include "ir/AskedRoles.h"
#include "ir/Blackwell.h"
#include "ir/Thread.h"
#include "passes/Cursor.h"
#include "passes/roles/Script.h"
#include "passes/schedule/Graph.h"

#include "mlir/IR/IRMapping.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes::roles {
namespace {

using Kind = Step::Kind;

struct Barriers {
  Value full, empty;
};

/// An author's name goes into the generated source.
std::string plainName(StringRef name) {
  std::string plain = name.str();
  std::ranges::replace_if(
      plain, [](char letter) { return llvm::isASCII(letter) && !llvm::isAlnum(letter) && letter != ' '; }, '_');
  return plain;
}

/// A warp that only issues needs no arrival of its own, since the tensor cores make one.
int64_t warpArrivalsOf(const Role &role) {
  return role.onlyIssues && role.threads.count == warpSize ? 0 : role.threads.count / warpSize;
}

class RoleWriter {
public:
  RoleWriter(tile::LaunchOp launch, const Script &script, unsigned role, ArrayRef<Barriers> barriers, bool usesTma)
      : launch_(launch), script_(script), index_(role), role_(script.roles[role]), barriers_(barriers),
        usesTma_(usesTma), builder_(launch.getLoc(), launch.getBody(), launch.getBody()->end()) {}

  /// `held` is how many registers a thread starts with.
  void run(int held) {
    tile::RoleOp role = ir::createRole(builder_, launch_.getLoc(), role_.threads);
    role.setName(plainName(role_.name));
    role->setAttr(tile::scriptedAttr, builder_.getUnitAttr());
    builder_.setInsertionPointToStart(role.getBody());
    if (role_.registers != 0)
      thread::SetMaxRegistersOp::create(builder_, role_.registers, role_.registers >= held);
    for (auto [index, pipeline] : llvm::enumerate(script_.pipelines)) {
      // A wait for parity 1 passes on a fresh barrier, so a producer finds every slot empty at first.
      bool produces = llvm::is_contained(pipeline.producers, index_);
      if (produces || llvm::is_contained(pipeline.consumers, index_))
        cursors_.try_emplace(index, builder_, plainName(pipeline.name) + (produces ? ".fill" : ".use"), pipeline.depth,
                             produces ? 1 : 0);
    }
    IRMapping mapping;
    Value thread = Int(builder_, tile::ThreadIdOp::create(builder_)) - role_.threads.first;
    for (auto index : launch_.getOps<tile::ThreadIdOp>())
      mapping.map(index.getResult(), thread);
    for (const Step &step : script_.scopes.front().steps[index_])
      write(step, mapping, Value());
  }

private:
  /// A trip whose work a round of a loop does, for one lag.
  struct Turn {
    Value index;
    Value happens; ///< Null: always.
  };

  /// Copies the pure ops that compute a value.
  Value compute(Value value, IRMapping &mapping) {
    Operation *source = value.getDefiningOp();
    if (source && !mapping.contains(value) && launch_->isProperAncestor(source) && !isa<tile::AllocOp>(source))
      copy(source, mapping);
    return mapping.lookupOrDefault(value);
  }

  Operation *copy(Operation *op, IRMapping &mapping) {
    for (Value input : schedule::inputsOf(op))
      compute(input, mapping);
    return builder_.clone(*op, mapping);
  }

  void write(const Step &step, IRMapping &mapping, Value happens) {
    if (!step.statement)
      return ir::createIf(builder_, happens, [&] { handOver(step); });
    Operation *op = step.statement->op;
    builder_.setLoc(op->getLoc());
    IRMapping own = mapping;
    Value result = under(happens, op, [&] { return writeGuarded(step, step.statement->guards, own); });
    if (result)
      mapping.map(op->getResult(0), result);
  }

  /// Gives the op's result, if it has one.
  Value under(Value condition, Operation *op, function_ref<Value()> body) {
    if (op->getNumResults() != 0)
      return ir::createOrZero(builder_, condition, op->getResult(0).getType(), body);
    ir::createIf(builder_, condition, [&] { body(); });
    return {};
  }

  Value writeGuarded(const Step &step, ArrayRef<Guard> guards, IRMapping &mapping) {
    const Statement &statement = *step.statement;
    if (!guards.empty()) {
      Value condition = compute(guards.front().condition, mapping);
      if (!guards.front().holds)
        condition = arith::XOrIOp::create(builder_, condition, Int(builder_, 1, 1));
      return under(condition, statement.op, [&] { return writeGuarded(step, guards.drop_front(), mapping); });
    }
    if (!statement.scope)
      return writeStatement(step, mapping);
    if (auto loop = dyn_cast<scf::ForOp>(statement.op))
      writeCounted(*statement.scope, loop, mapping);
    else
      writeWhile(*statement.scope, cast<scf::WhileOp>(statement.op), mapping);
    return {};
  }

  Value writeStatement(const Step &step, IRMapping &mapping) {
    Operation *twin = copy(step.statement->op, mapping);
    OpBuilder::InsertionGuard guard(builder_);
    takeSlots(twin);
    // A statement is over when the next one starts, unless the role's next hand-over says when it is.
    twin->walk([&](Operation *op) {
      TypeSwitch<Operation *>(op)
          .Case<tile::CopyOp, tile::GemmOp>([](auto work) { work.setAsync(false); })
          .Case([&](blackwell::GemmOp gemm) { gemm.setWaits(!role_.onlyIssues); })
          .Case([](scf::ForOp loop) { loop->removeAttr(tile::stagesAttr); });
    });
    if (!step.pipeline || !usesTma_)
      return twin->getNumResults() == 0 ? Value() : twin->getResult(0);
    builder_.setInsertionPoint(twin);
    tile::TmaLoadOp::create(builder_, twin->getOperand(0), twin->getOperand(1), barriers_[*step.pipeline].full,
                            cursors_.at(*step.pipeline).slot(builder_), /*announces=*/true, /*multicast=*/0);
    twin->erase();
    return {};
  }

  void takeSlots(Operation *statement) {
    DenseMap<Value, Value> indices;
    DenseMap<Value, Value> slots;
    for (const facts::Access &access : facts::accessesOf(statement)) {
      if (script_.slotsOf(access.root) == 1)
        continue;
      builder_.setInsertionPoint(statement);
      Value &index = indices[access.root];
      if (!index) {
        Int sum(builder_, 0);
        for (unsigned pipeline : script_.holders.lookup(access.root))
          if (int64_t depth = script_.pipelines[pipeline].depth; depth > 1)
            sum = sum * depth + cursors_.at(pipeline).slot(builder_);
        index = sum;
      }
      tile::RegionOp region = tile::regionOf(access.operand->get());
      Value buffer = region ? Value(region.getBuffer()) : access.operand->get();
      if (statement->isAncestor(buffer.getDefiningOp()))
        builder_.setInsertionPointAfterValue(buffer);
      if (!slots.contains(buffer))
        slots[buffer] = tile::SlotOp::create(builder_, buffer, index);
      redirect(*access.operand, slots[buffer]);
    }
  }

  void handOver(const Step &step) {
    const Cursor &cursor = cursors_.at(*step.pipeline);
    Barriers pair = barriers_[*step.pipeline];
    Value barriers = step.kind == Kind::Commit || step.kind == Kind::Wait ? pair.full : pair.empty;
    Value slot = cursor.slot(builder_);
    if (step.kind == Kind::Acquire || step.kind == Kind::Wait)
      return (void)tile::AwaitOp::create(builder_, barriers, slot, cursor.phase(builder_));
    if (role_.onlyIssues)
      blackwell::CommitOp::create(builder_, barriers, slot);
    if (warpArrivalsOf(role_) != 0)
      tile::ArriveOp::create(builder_, barriers, slot, IntegerAttr())
          ->setAttr(tile::scriptedAttr, builder_.getUnitAttr());
    cursor.advance(builder_);
  }

  /// The steps whose lag is from `least` to `most`.
  void writeRound(const Scope &scope, const IRMapping &around, int least, int most, function_ref<Turn(int)> turnOf) {
    SmallVector<Turn> turns(most + 1);
    SmallVector<IRMapping> mappings(most + 1, around);
    for (int lag = least; lag <= most; ++lag) {
      turns[lag] = turnOf(lag);
      if (auto loop = dyn_cast<scf::ForOp>(scope.loop->op))
        mappings[lag].map(loop.getInductionVar(), turns[lag].index);
    }
    ArrayRef<Step> steps = scope.steps[index_];
    for (const Step &step : steps) {
      if (step.lag < least || step.lag > most)
        continue;
      // A wait stands on the line that waits, and an arrival on the line that it follows.
      if (step.kind == Kind::Acquire || step.kind == Kind::Wait)
        if (const Step *next = std::find_if(&step, steps.end(), [](const Step &each) { return each.statement; });
            next != steps.end())
          builder_.setLoc(next->statement->op->getLoc());
      write(step, mappings[step.lag], turns[step.lag].happens);
    }
    builder_.setLoc(scope.loop->op->getLoc());
  }

  /// The rounds in which some lag has no trip stand before and after the loop, so that it needs no tests.
  void writeCounted(const Scope &scope, scf::ForOp loop, IRMapping &mapping) {
    int most = scope.lagOf(index_);
    Int start(builder_, compute(loop.getLowerBound(), mapping));
    Int stop(builder_, compute(loop.getUpperBound(), mapping));
    for (int round = 0; round < most; ++round)
      writeRound(scope, mapping, 0, round,
                 [&](int lag) { return Turn{start + (round - lag), start + (round - lag) < stop}; });
    scf::ForOp twin = ir::createFor(builder_, start + most, stop, start.like(1), [&](Int index) {
      writeRound(scope, mapping, 0, most, [&](int lag) { return Turn{index - lag}; });
    });
    if (loop->hasAttr(tile::unrollAttr))
      twin->setAttr(tile::unrollAttr, builder_.getUnitAttr());
    for (int round = 0; round < most; ++round)
      writeRound(scope, mapping, round + 1, most,
                 [&](int lag) { return Turn{stop + (round - lag), start + (most - round - 1) < stop}; });
  }

  void writeWhile(const Scope &scope, scf::WhileOp loop, IRMapping &mapping) {
    int most = scope.lagOf(index_);
    Value counter = most == 0 ? Value() : createBuffer(builder_, "trips.done", {}, DType::Int32, tile::Scope::Local);
    auto done = [&] { return Int(builder_, tile::LoadOp::create(builder_, counter, ValueRange())); };
    if (counter)
      tile::StoreOp::create(builder_, Int(builder_, 0), counter, ValueRange());
    auto twin = scf::WhileOp::create(builder_, TypeRange(), ValueRange());
    builder_.createBlock(&twin.getBefore());
    IRMapping test = mapping;
    for (Operation &op : loop.getBefore().front())
      copy(&op, test);
    builder_.createBlock(&twin.getAfter());
    writeRound(scope, mapping, 0, most,
               [&](int lag) { return Turn{Value(), lag == 0 ? Value() : Int(builder_, lag - 1) < done()}; });
    if (counter)
      tile::StoreOp::create(builder_, done() + 1, counter, ValueRange());
    scf::YieldOp::create(builder_);
    builder_.setInsertionPointAfter(twin);
    for (int round = 0; round < most; ++round)
      writeRound(scope, mapping, round + 1, most,
                 [&](int lag) { return Turn{Value(), Int(builder_, lag - round - 1) < done()}; });
  }

  tile::LaunchOp launch_;
  const Script &script_;
  unsigned index_;
  const Role &role_;
  ArrayRef<Barriers> barriers_;
  bool usesTma_;
  ir::Builder builder_;
  DenseMap<size_t, Cursor> cursors_;
};

} // namespace

void expand(tile::LaunchOp launch, const Script &script, bool usesTma) {
  SmallVector<Operation *> written = statementsOf(launch);
  ir::Builder builder(launch.getLoc(), launch.getBody(), launch.getBody()->begin());
  SmallVector<Barriers> barriers;
  for (auto [index, pipeline] : llvm::enumerate(script.pipelines)) {
    builder.setLoc(launch.getLoc());
    for (auto [root, holders] : llvm::reverse(script.holders))
      if (llvm::is_contained(holders, index))
        builder.setLoc(root.getLoc());
    auto create = [&, &each = pipeline](StringRef suffix, ArrayRef<unsigned> parties) -> Value {
      int64_t arrivals = 0;
      for (unsigned party : parties)
        arrivals += warpArrivalsOf(script.roles[party]) + (script.roles[party].onlyIssues ? 1 : 0);
      tile::AllocOp alloc =
          createBuffer(builder, plainName(each.name) + suffix, each.depth, DType::Int64, tile::Scope::Shared);
      alloc.setArrivals(SmallVector<int32_t>(each.depth, static_cast<int32_t>(arrivals)));
      return alloc;
    };
    barriers.push_back(pipeline.scope
                           ? Barriers{create(".full", pipeline.producers), create(".empty", pipeline.consumers)}
                           : Barriers());
  }
  for (const auto &[root, holders] : script.holders)
    if (script.slotsOf(root) > 1)
      facts::allocOf(root).setSlots(script.slotsOf(root));
  // ptxas starts each thread with the most that any asks for, or with an even share if that is less.
  int held = 0;
  for (const Role &role : script.roles)
    held = std::max(held, role.registers);
  held = std::min(held, registerBudget(script.threads, static_cast<int>(launch.getMinBlocks().value_or(1))));
  launch.setThreads(script.threads);
  for (unsigned role = 0; role < script.roles.size(); ++role)
    if (script.roles[role].registers != 0 || !script.scopes.front().steps[role].empty())
      RoleWriter(launch, script, role, barriers, usesTma).run(held);
  for (Operation *op : llvm::reverse(written))
    op->erase();
}

} // namespace tw::passes::roles
