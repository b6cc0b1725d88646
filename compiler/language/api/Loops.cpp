// Run-time loops: `T.serial`, `T.Pipelined`, `T.Parallel` and their kin, `range` and `while`.
#include "ir/ScheduleHints.h"
#include "language/Api.h"
#include "language/Tracer.h"
#include "language/api/Layouts.h"
#include "language/checks/Traps.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

using Kind = LoopRequest::Kind;

constexpr int64_t maxStages = 1024;

LoopRequest *request(Call &call, Kind kind) {
  auto *loop = call.python.make<LoopRequest>(kind);
  loop->site = call.python.site();
  loop->stages = call.has("num_stages") ? call.integer("num_stages") : 0;
  if (loop->stages < 0 || loop->stages > maxStages)
    call.fail(Code::BadValue, "num_stages",
              "`num_stages` must be between 0 and 1024, and this is " + llvm::Twine(loop->stages));
  return loop;
}

template <Kind Which>
Value counted(Call &call) {
  LoopRequest *loop = request(call, Which);
  auto bound = [&](StringRef parameter) {
    return indexOf(call, call[parameter], call.nodeOf(parameter), "a loop's bound");
  };
  loop->start = call.has("stop") && call.has("start") ? bound("start") : Exprs(call.python).integer(0);
  loop->extents = {bound(call.has("stop") ? "stop" : "start")};
  loop->step = call.has("step") ? indexArgument(call, "step") : Exprs(call.python).integer(1);
  if (loop->step->index() == 0)
    return call.fail(Code::BadValue, "step", "a loop's step cannot be zero");
  return loop;
}

/// `order` and `stage` act only together, and then set the number of stages. A -1 is an older spelling for a role.
Value pipelinedLoop(Call &call) {
  Value result = counted<Kind::Serial>(call);
  auto numbersOf = [&](StringRef parameter) {
    llvm::SmallVector<int64_t> numbers;
    if (auto *list = call[parameter].as<python::Sequence>())
      for (Value item : list->items)
        numbers.push_back(item.index().value_or(-1));
    return llvm::all_of(numbers, [](int64_t number) { return number >= 0 && number < maxStages; })
               ? numbers
               : llvm::SmallVector<int64_t>();
  };
  llvm::SmallVector<int64_t> order = numbersOf("order");
  llvm::SmallVector<int64_t> stages = numbersOf("stage");
  auto *loop = result.as<LoopRequest>();
  Tracer *tracer = activeTracer(call.python);
  if (!loop || !tracer || order.empty() || order.size() != stages.size())
    return result;
  loop->stages = *llvm::max_element(stages) + 1;
  loop->hints.emplace_back(tile::askedOrderAttr, tracer->builder.getDenseI64ArrayAttr(order));
  loop->hints.emplace_back(tile::askedStagesAttr, tracer->builder.getDenseI64ArrayAttr(stages));
  return result;
}

template <Kind Which>
Value nested(Call &call) {
  LoopRequest *loop = request(call, Which);
  loop->hints = layoutHintsOf(call);
  if (call.rest.empty() || call.rest.size() > 16)
    return call.fail(Code::BadCall, {}, "`" + call.name + "` takes from 1 to 16 extents");
  for (const python::Argument &extent : call.rest) {
    int64_t size =
        loop->extents.emplace_back(indexOf(call, extent.value, extent.node, "a loop's extent"))->index().value_or(0);
    if ((size < 0 || size > INT32_MAX) && !call.failure)
      return call.python.fail(Code::BadValue, "a loop's extent cannot be " + llvm::Twine(size), extent.node);
  }
  return loop;
}

Value parallelRange(Call &call) {
  Value loop = counted<Kind::Parallel>(call);
  if (auto *request = loop.as<LoopRequest>();
      request && (request->start->index() != 0 || request->extents[0]->bounds.high < 0))
    return call.fail(Code::Unsupported, {}, "`T.parallel` is supported only from 0 up");
  return loop;
}

Value persistentLoop(Call &call) {
  LoopRequest *loop = request(call, Kind::Persistent);
  loop->extents = shapeOf(call, call["domain"], call.nodeOf("domain"));
  loop->step = indexArgument(call, "wave_size");
  loop->start = indexArgument(call, "index");
  loop->group = call.integer("group_size", 8);
  if (loop->group < 1 || loop->extents.empty() || loop->step->bounds.high < 1)
    return call.fail(Code::BadValue, {}, "`T.Persistent` needs a domain, and a positive `wave_size` and `group_size`");
  return loop;
}

Value threadLoop(Call &call) {
  // With one bound, the axis may come second.
  for (python::Argument &argument : call.named)
    if (argument.name == "stop" && argument.value.string())
      argument.name = "thread";
  auto *loop = counted<Kind::Thread>(call).as<LoopRequest>();
  Tracer *tracer = statementTracer(call);
  StringRef thread = call.string("thread");
  size_t axis =
      thread.consume_front("threadIdx.") && thread.size() == 1 ? StringRef("xyz").find(thread) : StringRef::npos;
  if (!tracer || call.failure || axis > 2 || loop->start->index() != 0 ||
      loop->extents[0]->index() != tracer->launch->request->threads[axis])
    return call.fail(Code::Unsupported, {},
                     "`T.thread_binding` is supported only over all the threads of one axis of the block");
  loop->group = static_cast<int64_t>(axis);
  return loop;
}

template <syntax::Kind Which>
Value jumpOut(Call &call) {
  if (Tracer *tracer = statementTracer(call))
    tracer->jump(Which);
  return {};
}

constexpr StringRef serialSignature = "start, stop=, step=, *, annotations=";
constexpr StringRef unrollSignature = "start, stop=, step=, *, explicit=, unroll_factor=, annotations=";
constexpr StringRef rangeSignature = "start, stop=, *, annotations=";

const python::Builtin functions[] = {
    {"serial", serialSignature, counted<Kind::Serial>, demands},
    {"Serial", serialSignature, counted<Kind::Serial>, demands},
    {"parallel", rangeSignature, parallelRange, demands},
    {"unroll", unrollSignature, counted<Kind::Unrolled>, demands},
    {"Unroll", unrollSignature, counted<Kind::Unrolled>, demands},
    {"vectorized", rangeSignature, counted<Kind::Unrolled>, demands},
    {"Vectorized", rangeSignature, counted<Kind::Unrolled>, demands},
    {"Pipelined", "start, stop=, num_stages=, order=, stage=, annotations=, *, sync=, group=", pipelinedLoop, demands},
    {"Parallel", "*extents, coalesced_width=, loop_layout=, prefer_async=, annotations=", nested<Kind::Parallel>,
     demands},
    {"grid", "*extents", nested<Kind::Grid>, demands},
    {"Persistent", "domain, wave_size, index, group_size=, num_stages=, *, annotations=", persistentLoop, demands},
    {"thread_binding", "start, stop=, thread=, *, annotations=", threadLoop, demands},
    {"loop_break", "", jumpOut<syntax::Kind::Break>},
    {"break_loop", "", jumpOut<syntax::Kind::Break>},
    {"continue_loop", "", jumpOut<syntax::Kind::Continue>},
    {"thread_return", "", jumpOut<syntax::Kind::Return>},
};

} // namespace

ArrayRef<python::Builtin> loopFunctions() { return functions; }

/// Outside a launch there is no device to loop on, so constant bounds expand while tracing.
Value Tracer::range(python::Arguments arguments) {
  bool isHost = !launch && llvm::all_of(arguments, [](const python::Argument &bound) { return bound.value.index(); });
  return python.call(isHost ? *findPythonBuiltin(python, "range")
                            : python.make<python::Native>(functions[0], "range", Value()),
                     arguments);
}

void Tracer::serial(const LoopRequest &request, Expr *start, Expr *stop, IndexedBody body) {
  DType dtype = std::max(start->dtype, stop->dtype);
  auto bounds = emit({exprs.cast(start, dtype), exprs.cast(stop, dtype), exprs.integer(1, dtype)});
  auto op = mlir::scf::ForOp::create(builder, locate(request.site), bounds[0], bounds[1], bounds[2]);
  if (request.stages > 0 && allowsTileOperation("T.Pipelined"))
    op->setAttr(tile::stagesAttr, builder.getI32IntegerAttr(static_cast<int32_t>(request.stages)));
  applyHints(op, request.hints);
  if (request.kind == Kind::Unrolled)
    op->setAttr(tile::unrollAttr, builder.getUnitAttr());
  bool diverges = start->variesByThread || stop->variesByThread;
  llvm::SaveAndRestore divergence(isThreadDependent_, isThreadDependent_ || diverges);
  JumpTarget target{JumpTarget::Kind::Loop};
  inTarget(target, *op.getBody(), "loop", [&] {
    Expr *index = bound(op.getInductionVar(), dtype, Bounds{start->bounds.low, stop->bounds.high - 1});
    index->variesByThread = diverges;
    body(index);
  });
  finishLoop(target, op);
}

void Tracer::stepped(const LoopRequest &request, IndexedBody body) {
  Expr *stop = request.extents[0];
  if (request.step->index() == 1)
    return serial(request, request.start, stop, body);
  Expr *start = let(request.start);
  Expr *step = let(request.step);
  Expr *back = exprs.apply(Operation::Sub, start, stop);
  Expr *count = step->bounds.high < 0 ? exprs.ceilDiv(back, exprs.apply(Operation::Mul, step, -1))
                : step->bounds.low < 0
                    ? exprs.apply(Operation::Sub, exprs.integer(0), exprs.apply(Operation::FloorDiv, back, step))
                    : exprs.ceilDiv(exprs.apply(Operation::Sub, stop, start), step);
  serial(request, exprs.integer(0), count, [&](ArrayRef<Expr *> round) {
    body(let(exprs.apply(Operation::Add, start, exprs.apply(Operation::Mul, round[0], step))));
  });
}

void Tracer::grid(ArrayRef<Expr *> extents, IndexedBody body, ExprList indices) {
  if (extents.empty())
    return body(indices);
  LoopRequest request(Kind::Serial);
  request.site = python.site();
  serial(request, exprs.integer(0), extents[0], [&](ArrayRef<Expr *> index) {
    indices.push_back(index[0]);
    grid(extents.drop_front(), body, indices);
  });
}

/// From slowest to fastest: the group of the last axis, the other axes, the place within the group.
void Tracer::persistent(const LoopRequest &request, IndexedBody body) {
  ArrayRef<Expr *> domain = request.extents;
  Expr *group = let(exprs.apply(Operation::Min, domain.back(), request.group));
  Expr *total = exprs.apply(Operation::Mul, exprs.ceilDiv(domain.back(), group), group);
  for (Expr *extent : domain.drop_back())
    total = exprs.apply(Operation::Mul, total, extent);
  Expr *waves = exprs.ceilDiv(exprs.apply(Operation::Sub, total, request.start), request.step);
  serial(request, exprs.integer(0), waves, [&](ArrayRef<Expr *> wave) {
    Expr *position =
        let(exprs.apply(Operation::Add, exprs.apply(Operation::Mul, wave[0], request.step), request.start));
    Expr *rest = exprs.apply(Operation::FloorDiv, position, group);
    ExprList indices(domain.size());
    for (size_t axis = domain.size() - 1; axis-- > 0; rest = exprs.apply(Operation::FloorDiv, rest, domain[axis]))
      indices[axis] = let(exprs.apply(Operation::FloorMod, rest, domain[axis]));
    indices.back() = let(exprs.apply(Operation::Add, exprs.apply(Operation::Mul, rest, group),
                                     exprs.apply(Operation::FloorMod, position, group)));
    if (exprs.apply(Operation::FloorMod, domain.back(), group)->index() == 0)
      body(indices);
    else
      guarded(exprs.apply(Operation::Less, indices.back(), domain.back()), [&] { body(indices); });
  });
}

void Tracer::parallel(ArrayRef<Expr *> extents, const python::Site &site, IndexedBody body) {
  if (llvm::any_of(extents, [](Expr *extent) { return extent->index() == 0; }))
    return;
  auto narrowed = llvm::map_to_vector<4>(extents, [&](Expr *extent) { return exprs.cast(extent, DType::Int32); });
  auto op = tile::ParallelOp::create(builder, locate(site), emit(narrowed));
  llvm::SaveAndRestore inside(isInParallel_, true);
  JumpTarget target{JumpTarget::Kind::Parallel};
  inTarget(target, *op.getBody(), "loop", [&] {
    ExprList indices;
    for (auto [index, extent] : llvm::zip_equal(op.getBody()->getArguments(), extents))
      indices.push_back(bound(index, DType::Int32, Bounds{0, extent->bounds.high - 1}));
    body(indices);
  });
  if (!python.hasFindings() && mlir::failed(normalizeParallel(op)))
    python.fail(
        Code::Misplaced,
        "another `T.Parallel` inside this one must be its only statement, with extents that do not depend on it",
        site.node);
}

bool Tracer::loop(Value subject, BodyOf body) {
  if (auto *range = subject.as<python::Range>(); range && launch)
    subject =
        this->range({{Value::integer(range->start)}, {Value::integer(range->stop)}, {Value::integer(range->step)}});
  auto *request = subject.as<LoopRequest>();
  if (!request)
    return false;
  // Outside a launch there is no device to loop on, so constant bounds expand while tracing.
  if (!launch && request->kind <= Kind::Unrolled && request->start->index() && request->extents[0]->index() &&
      request->step->index()) {
    python::Range range(*request->start->index(), *request->extents[0]->index(), *request->step->index());
    for (Integer round = 0; round < range.size() && python.spend(1); ++round)
      body(Value::integer(range.start + round * range.step));
    return true;
  }
  allowsStatement("a run-time loop");
  auto run = [&](ArrayRef<Expr *> indices) {
    indices[0]->isSoleIndex = indices.size() == 1;
    body(indices.size() == 1 ? Value(indices[0]) : python.tuple(Values(indices.begin(), indices.end())));
  };
  if (request->kind == Kind::Parallel)
    parallel(request->extents, request->site, [&](ArrayRef<Expr *> indices) {
      applyHints(indices[0]->value.getParentBlock()->getParentOp(), request->hints);
      run(indices);
    });
  else if (request->kind == Kind::Grid)
    grid(request->extents, run);
  else if (request->kind == Kind::Persistent)
    persistent(*request, run);
  else if (request->kind != Kind::Thread)
    stepped(*request, run);
  else if (launch)
    run(threadIndex(request->group));
  return true;
}

/// The condition is evaluated inside the loop, so that what it emits on the way happens before each round.
std::optional<Value> Tracer::loopWhile(Operand condition, Body body) {
  mlir::Location location = here();
  auto op = mlir::scf::WhileOp::create(builder, location, mlir::TypeRange(), mlir::ValueRange());
  mlir::Block &before = op.getBefore().emplaceBlock();
  Value tested;
  Expr *test = nullptr;
  inBlock(before, "loop", [&] {
    tested = condition();
    if (!isStaged(tested))
      return;
    test = exprs.toBool(toExpr(python, tested).as<Expr>());
    mlir::scf::ConditionOp::create(builder, location, emit(test), mlir::ValueRange());
  });
  if (!test) {
    op->getBlock()->getOperations().splice(op->getIterator(), before.getOperations());
    op.erase();
    traps::checkHostWhile(python, tested);
    return tested;
  }
  allowsStatement("a run-time loop");
  mlir::Block &after = op.getAfter().emplaceBlock();
  inBlock(after, "loop", [&] { mlir::scf::YieldOp::create(builder, location); });
  JumpTarget target{JumpTarget::Kind::Loop};
  llvm::SaveAndRestore divergence(isThreadDependent_, isThreadDependent_ || test->variesByThread);
  inTarget(target, after, "loop", body);
  finishLoop(target, op);
  return std::nullopt;
}

} // namespace tw::language
