// Turns `break`, `continue` and `T.thread_return` into branches, since the IR has no jumps.
//
// Each jump leaves a mark that means "go to the end of the innermost loop's body", or of the launch's. A `break` also
// sets a variable that ends the loop, and a return inside a loop is a `break` that is repeated after that loop.
#include "ir/Scalars.h"
#include "language/api/Copies.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

namespace scf = mlir::scf;
using Mark = mlir::UnrealizedConversionCastOp;

constexpr size_t maxJumpsPerBody = 200;
/// A loop this short idles through the rounds after a `break`, so that it can be unrolled and index registers.
constexpr int64_t maxIdleRounds = 128;

mlir::Block::iterator endOf(mlir::Block &block) {
  return !block.empty() && block.back().hasTrait<mlir::OpTrait::IsTerminator>() ? block.back().getIterator()
                                                                                : block.end();
}

/// Moves the ops from `first` on to the end of `dest`, and gives where they now start.
mlir::Block::iterator moveTail(mlir::Block &source, mlir::Block::iterator first, mlir::Block &dest) {
  if (first == endOf(source))
    return endOf(dest);
  dest.getOperations().splice(endOf(dest), source.getOperations(), first, endOf(source));
  return first;
}

/// Puts the ops from `first` on under `if not flag`.
mlir::Block &unless(Tracer &tracer, Expr *flag, mlir::Block &block, mlir::Block::iterator first) {
  mlir::OpBuilder::InsertionGuard guard(tracer.builder);
  tracer.builder.setInsertionPoint(&block, first);
  auto branch = scf::IfOp::create(tracer.builder, tracer.here(), tracer.emit(negation(tracer.exprs, flag)), false);
  moveTail(block, first, *branch.thenBlock());
  return *branch.thenBlock();
}

void set(Tracer &tracer, Expr *flag, bool value) { tracer.store(*flag, Value::boolean(value)); }

/// Makes one body skip what follows each mark. Where an arm of an `if` always jumps, what follows moves into the other
/// arm; only otherwise is a flag needed.
class Restructurer {
public:
  explicit Restructurer(Tracer &tracer) : tracer_(tracer), builder_(tracer.builder) {}

  void run(mlir::Block &body, bool isLaunch) {
    mlir::OpBuilder::InsertionGuard guard(builder_);
    visit(body, body.begin());
    for (Mark mark : reached_) {
      builder_.setInsertionPoint(mark);
      if (skips_)
        set(tracer_, skips_, true);
      mark.erase();
    }
    if (!skips_)
      return;
    if (isLaunch)
      tracer_.moveToAllocations();
    else
      builder_.setInsertionPointToStart(&body);
    set(tracer_, skips_, false);
  }

private:
  enum class Jumps : uint8_t { Never, Maybe, Always };

  Jumps visit(mlir::Block &block, mlir::Block::iterator first) {
    for (mlir::Operation &op : llvm::make_range(first, endOf(block))) {
      if (auto mark = mlir::dyn_cast<Mark>(op)) {
        reached_.push_back(mark);
        return eraseAfter(op);
      }
      if (auto branch = mlir::dyn_cast<scf::IfOp>(op))
        if (Jumps jumps = visit(branch); jumps != Jumps::Never)
          return jumps;
    }
    return Jumps::Never;
  }

  /// Unless it never jumps, this deals with the rest of its block too.
  Jumps visit(scf::IfOp branch) {
    auto arm = [&](mlir::Block *block) { return block ? visit(*block, block->begin()) : Jumps::Never; };
    Jumps then = arm(branch.thenBlock());
    Jumps otherwise = arm(branch.elseBlock());
    if (then == otherwise && then != Jumps::Maybe)
      return then == Jumps::Never ? then : eraseAfter(*branch);
    mlir::Block &block = *branch->getBlock();
    auto rest = std::next(branch->getIterator());
    if (rest == endOf(block))
      return Jumps::Maybe;
    mlir::Block *dest = nullptr;
    if (then == Jumps::Maybe || otherwise == Jumps::Maybe) {
      skips_ = skips_ ? skips_ : tracer_.variable("loop.skips", DType::Bool);
      dest = &unless(tracer_, skips_, block, rest);
    } else {
      mlir::Region &other = then == Jumps::Always ? branch.getElseRegion() : branch.getThenRegion();
      scf::IfOp::ensureTerminator(other, builder_, branch.getLoc());
      dest = &other.front();
      moveTail(block, rest, *dest);
    }
    return visit(*dest, rest) == Jumps::Always ? Jumps::Always : Jumps::Maybe;
  }

  static Jumps eraseAfter(mlir::Operation &op) {
    while (&*std::prev(endOf(*op.getBlock())) != &op)
      std::prev(endOf(*op.getBlock()))->erase();
    return Jumps::Always;
  }

  Tracer &tracer_;
  mlir::OpBuilder &builder_;
  llvm::SmallVector<Mark> reached_;
  Expr *skips_ = nullptr;
};

} // namespace

Expr *Tracer::variable(StringRef name, DType dtype) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  moveToAllocations();
  auto type = tile::BufferType::get(builder.getContext(), {}, dtype, tile::Scope::Local);
  auto alloc = tile::AllocOp::create(builder, here(), type, name);
  launch->lastAllocation = alloc;
  return exprs.load(*python.make<Buffer>(alloc, ExprList(), launch->lifetime), {});
}

void Tracer::jump(syntax::Kind kind) {
  using Kind = JumpTarget::Kind;
  bool returns = kind == syntax::Kind::Return;
  if (!launch) {
    python.unsupported("leaving a loop outside `with T.Kernel(...)` is not supported");
  } else if (target_->kind == Kind::Launch && !returns) {
    python.fail(Code::Misplaced, "there is no run-time loop here to leave");
  } else if (target_->kind == Kind::Parallel && kind != syntax::Kind::Continue) {
    python.unsupported("leaving `T.Parallel` early is not supported: its iterations have no order");
  } else if (++target_->jumps > maxJumpsPerBody) {
    python.unsupported("more than 200 jumps out of one block are not supported");
  } else {
    auto raise = [&](Expr *&flag, StringRef name) {
      set(*this, flag = flag ? flag : variable(name, DType::Bool), true);
    };
    if (target_->kind == Kind::Loop && kind != syntax::Kind::Continue)
      raise(target_->broke, "loop.broke");
    if (target_->kind == Kind::Loop && returns)
      raise(target_->returned, "loop.returned");
    Mark::create(builder, here(), mlir::TypeRange(), mlir::ValueRange());
  }
}

void Tracer::inTarget(JumpTarget &target, mlir::Block &block, StringRef construct, Body body) {
  llvm::SaveAndRestore innermost(target_, &target);
  inBlock(block, construct, [&] {
    body();
    // After a finding the IR is dropped, and until then what was bound in dead code must stay.
    if (target.jumps > 0 && !python.hasFindings())
      Restructurer(*this).run(block, target.kind == JumpTarget::Kind::Launch);
  });
}

void Tracer::stopAtBreak(scf::ForOp loop, Expr *broke) {
  loop->removeAttr(tile::stagesAttr);
  std::optional<int64_t> start = ir::constantOf(loop.getLowerBound());
  std::optional<int64_t> stop = ir::constantOf(loop.getUpperBound());
  if (start && stop && (loop->hasAttr(tile::unrollAttr) || Integer{*stop} - *start <= maxIdleRounds)) {
    unless(*this, broke, *loop.getBody(), loop.getBody()->begin());
    return;
  }
  DType dtype = ir::dtypeOf(loop.getLowerBound().getType());
  Expr *next = variable("loop.next", dtype);
  store(*next, bound(loop.getLowerBound(), dtype));
  Expr *goesOn =
      both(exprs, negation(exprs, broke), exprs.apply(Operation::Less, next, bound(loop.getUpperBound(), dtype)));
  auto op = scf::WhileOp::create(builder, loop.getLoc(), mlir::TypeRange(), mlir::ValueRange());
  inBlock(op.getBefore().emplaceBlock(), "loop",
          [&] { scf::ConditionOp::create(builder, loop.getLoc(), emit(goesOn), mlir::ValueRange()); });
  inBlock(op.getAfter().emplaceBlock(), "loop", [&] {
    Expr *index = let(next);
    store(*next, exprs.apply(Operation::Add, index, 1));
    loop.getInductionVar().replaceAllUsesWith(index->value);
    op.getAfterBody()->getOperations().splice(op.getAfterBody()->end(), loop.getBody()->getOperations());
  });
  loop.erase();
}

void Tracer::finishLoop(const JumpTarget &target, mlir::Operation *loop) {
  if (!target.broke || python.hasFindings())
    return;
  mlir::OpBuilder::InsertPoint after = builder.saveInsertionPoint();
  builder.setInsertionPoint(loop);
  for (Expr *flag : {target.broke, target.returned})
    if (flag)
      set(*this, flag, false);
  if (auto counted = mlir::dyn_cast<scf::ForOp>(loop)) {
    stopAtBreak(counted, target.broke);
  } else {
    // After a `break` the condition is not evaluated again.
    scf::ConditionOp end = mlir::cast<scf::WhileOp>(loop).getConditionOp();
    mlir::Block &before = *end->getBlock();
    mlir::Block::iterator first = before.begin();
    builder.setInsertionPointToStart(&before);
    auto branch = scf::IfOp::create(builder, end.getLoc(), builder.getI1Type(), emit(target.broke), true);
    moveTail(before, first, *branch.elseBlock());
    inBlock(*branch.thenBlock(), "loop",
            [&] { scf::YieldOp::create(builder, end.getLoc(), emit(exprs.integer(0, DType::Bool))); });
    builder.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(builder, end.getLoc(), end.getCondition());
    end.getConditionMutable().assign(branch.getResult(0));
  }
  builder.restoreInsertionPoint(after);
  if (target.returned)
    guarded(target.returned, [&] { jump(syntax::Kind::Return); });
}

} // namespace tw::language
