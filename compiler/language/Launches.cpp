// `T.Kernel`, and what a kernel can ask about its blocks and threads.
#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {
namespace {

Value kernel(Call &call) {
  auto *request = call.python.make<LaunchRequest>();
  request->site = call.python.site();
  if (call.rest.size() > 3)
    return call.python.fail(Code::BadCall,
                            "`T.Kernel` takes at most three grid extents; the block's size is `threads=`",
                            call.rest[3].node);
  for (const python::Argument &extent : call.rest) {
    int64_t size =
        request->grid.emplace_back(indexOf(call, extent.value, extent.node, "a grid's extent"))->index().value_or(1);
    if ((size < 1 || size > INT32_MAX) && !call.failure)
      return call.python.fail(size < 1 ? Code::BadValue : Code::LaunchLimit,
                              "a grid cannot have " + llvm::Twine(size) + " blocks along an axis", extent.node);
  }
  for (StringRef option : {"prelude", "cluster_dims", "is_cpu"})
    if (call.flag(option))
      return call.fail(Code::Unsupported, option, "`" + option + "` is not supported yet");
  ExprList threads = call.has("threads") ? shapeOf(call, call["threads"], call.nodeOf("threads")) : ExprList();
  int64_t count = 1;
  for (auto [extent, slot] : llvm::zip(threads, request->threads))
    count *= slot = extent->index().value_or(0);
  if (!call.failure && (count == 0 || threads.size() > 3))
    return call.mismatch("threads", "up to three ints known while tracing");
  if (count > INT32_MAX)
    return call.fail(Code::LaunchLimit, "threads", "a block cannot have " + llvm::Twine(count) + " threads");
  return request;
}

Value threadBinding(Tracer &tracer, size_t axis) { return tracer.threadIndex(axis); }
Value threadExtent(Tracer &tracer, size_t axis) { return Value::integer(tracer.launch->request->threads[axis]); }
Value blockBinding(Tracer &tracer, size_t axis) { return tracer.launch->blockIndices[axis]; }

Value blockExtent(Tracer &tracer, size_t axis) {
  const ExprList &grid = tracer.launch->request->grid;
  return axis < grid.size() ? hostIfConstant(grid[axis]) : Value::integer(1);
}

/// Unlike a statement, a query may stand inside a conditional expression.
Tracer *launchTracer(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  return tracer && tracer->launch ? tracer : statementTracer(call);
}

template <Value (*Query)(Tracer &, size_t)>
Value alongAxis(Call &call) {
  int64_t axis = call.integer("dim");
  if (axis < 0 || axis > 2)
    return call.fail(Code::BadValue, "dim", "`dim` must be 0, 1 or 2");
  Tracer *tracer = launchTracer(call);
  return tracer ? Query(*tracer, axis) : Value();
}

template <Value (*Query)(Tracer &, size_t)>
Value alongEachAxis(Call &call) {
  Tracer *tracer = launchTracer(call);
  if (!tracer)
    return {};
  Values answers;
  for (size_t axis = 0;
       axis < (Query == blockBinding || Query == blockExtent ? tracer->launch->request->grid.size() : 3); ++axis)
    answers.push_back(Query(*tracer, axis));
  return call.python.list(std::move(answers));
}

template <Operation Which, int Size>
Value placeInBlock(Call &call) {
  Tracer *tracer = launchTracer(call);
  return tracer ? tracer->exprs.apply(Which, tracer->launch->thread, Size) : Value();
}

Value syncThreads(Call &call) {
  if (call.has("barrier_id") || call.has("arrive_count"))
    return call.fail(Code::Unsupported, {}, "named barriers are not supported yet");
  Tracer *tracer = statementTracer(call);
  if (tracer && tracer->isInParallel())
    return call.fail(Code::Unsupported, {}, "a barrier inside `T.Parallel` is not supported");
  if (tracer)
    tile::SyncOp::create(tracer->builder, tracer->here());
  return {};
}

const python::Builtin functions[] = {
    {"Kernel", "*blocks, threads=, prelude=, cluster_dims=, name=, is_cpu=", kernel, demands},
    {"get_thread_binding", "dim=", alongAxis<threadBinding>, demands},
    {"get_thread_extent", "dim=", alongAxis<threadExtent>, demands},
    {"get_block_binding", "dim=", alongAxis<blockBinding>, demands},
    {"get_block_extent", "dim=", alongAxis<blockExtent>, demands},
    {"get_thread_bindings", "", alongEachAxis<threadBinding>},
    {"get_thread_extents", "", alongEachAxis<threadExtent>},
    {"get_block_bindings", "", alongEachAxis<blockBinding>},
    {"get_block_extents", "", alongEachAxis<blockExtent>},
    {"get_lane_idx", "", placeInBlock<Operation::FloorMod, warpSize>, python::Builtin::Partial},
    {"get_warp_idx", "", placeInBlock<Operation::FloorDiv, warpSize>, python::Builtin::Partial},
    {"get_warp_idx_sync", "", placeInBlock<Operation::FloorDiv, warpSize>, python::Builtin::Partial},
    {"get_warp_group_idx", "", placeInBlock<Operation::FloorDiv, warpGroupSize>, python::Builtin::Partial},
    {"sync_threads", "barrier_id=, arrive_count=", syncThreads, demands},
};

} // namespace

ArrayRef<python::Builtin> launchFunctions() { return functions; }

bool Tracer::enter(Value manager, BodyOf body) {
  auto *request = manager.as<LaunchRequest>();
  if (!request)
    return false;
  if (probe)
    python.halt();
  ExprList extents = request->grid;
  extents.resize(3, exprs.integer(1));
  auto grid = llvm::map_to_vector(extents, [&](Expr *extent) { return emitOnHost(extent, DType::Int32); });
  Unknown *problem = python.stopped();
  if (launch)
    problem = python.fail(Code::Misplaced, "a `T.Kernel` cannot stand inside another");
  else if (llvm::is_contained(grid, nullptr))
    problem = python.unsupported(
        "a grid that the host cannot work out from sizes with + - * // % min max is not supported yet");
  if (problem) {
    python.speculate(problem, [&] { body(problem); });
    return true;
  }
  auto threads = static_cast<int>(request->threads[0] * request->threads[1] * request->threads[2]);
  mlir::Location location = locate(request->site);
  auto op = tile::LaunchOp::create(builder, location, grid, threads);
  inBlock(*op.getBody(), "kernel", [&] {
    launch = OpenLaunch{op, request, lifetime_};
    launch->thread = bound(tile::ThreadIdOp::create(builder, location), DType::Int32, Bounds{0, threads - 1});
    launch->thread->variesByThread = true;
    for (auto [axis, extent] : llvm::enumerate(extents)) {
      Expr *index =
          bound(tile::BlockIdOp::create(builder, location, axis), DType::Int32, Bounds{0, extent->bounds.high - 1});
      index->variesByBlock = true;
      index->isSoleIndex = request->grid.size() < 2;
      launch->blockIndices.push_back(index);
    }
    auto given = ArrayRef(launch->blockIndices).take_front(request->grid.size());
    body(given.size() < 2 ? Value(launch->blockIndices[0]) : python.tuple(Values(given.begin(), given.end())));
  });
  launch->blockIndices.push_back(launch->thread);
  for (Expr *index : launch->blockIndices)
    if (index->value.use_empty())
      index->value.getDefiningOp()->erase();
  for (Buffer *tensor : launch->rearranged) {
    tensor->storage = nullptr;
    tensor->placement = {};
  }
  launch.reset();
  localizeFragments(op);
  return true;
}

void Tracer::moveToAllocations() {
  if (launch->lastAllocation)
    builder.setInsertionPointAfter(launch->lastAllocation);
  else
    builder.setInsertionPointToStart(launch->op.getBody());
}

Expr *Tracer::threadIndex(size_t axis) {
  auto [x, y, z] = launch->request->threads;
  if (launch->request->threads[axis] == x * y * z)
    return launch->thread;
  Expr *quotient = exprs.apply(Operation::FloorDiv, launch->thread, axis == 0 ? 1 : axis == 1 ? x : x * y);
  return exprs.apply(Operation::FloorMod, quotient, launch->request->threads[axis]);
}

} // namespace tw::language
