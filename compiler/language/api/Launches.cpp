// `T.Kernel`, and what a kernel can ask about its blocks and threads.
#include "ir/Roles.h"
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/Outgrown.h"
#include "language/api/Arrivals.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"
#include "language/api/WarpLoops.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

/// Up to three positive ints, or one.
template <typename Int>
void readExtents(Call &call, StringRef parameter, std::array<Int, 3> &extents) {
  ExprList given = call.has(parameter) ? shapeOf(call, call[parameter], call.nodeOf(parameter)) : ExprList();
  int64_t count = 1;
  for (auto [extent, slot] : llvm::zip(given, extents)) {
    count *= extent->index().value_or(0);
    slot = static_cast<Int>(extent->index().value_or(1));
  }
  if (!call.failure && (count == 0 || given.size() > 3))
    call.mismatch(parameter, "up to three ints known while tracing");
  if (count > INT32_MAX)
    call.fail(Code::LaunchLimit, parameter, "`" + parameter + "` cannot come to " + llvm::Twine(count));
}

bool hasClusters(const LaunchRequest &request) { return request.cluster != std::array{1, 1, 1}; }

void readCluster(Call &call, LaunchRequest &request) {
  readExtents(call, "cluster_dims", request.cluster);
  if (call.failure || !hasClusters(request) || !needsHopper(call, "a cluster of blocks"))
    return;
  for (auto [blocks, extent] : llvm::zip(request.grid, request.cluster))
    if (blocks->index().value_or(0) % extent != 0)
      call.fail(Code::LaunchLimit, "cluster_dims",
                "clusters of " + llvm::Twine(extent) + " blocks do not divide a grid of " +
                    llvm::Twine(*blocks->index()));
}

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
  if (call.flag("is_cpu"))
    return call.fail(Code::Unsupported, "is_cpu", "a kernel for the CPU is not supported");
  readExtents(call, "threads", request->threads);
  constexpr int maxThreadsAlongZ = 64;
  if (request->threads[2] > maxThreadsAlongZ && !call.failure)
    return call.fail(Code::LaunchLimit, "threads",
                     "a block has " + llvm::Twine(request->threads[2]) + " threads along z, but may have at most " +
                         llvm::Twine(maxThreadsAlongZ));
  readCluster(call, *request);
  request->prelude = call.has("prelude") ? call.string("prelude") : "";
  request->name = call.has("name") ? call.string("name") : "";
  if (call.has("name") && !isIdentifier(request->name))
    return call.mismatch("name", "a C identifier");
  return request;
}

Value threadBinding(Tracer &tracer, size_t axis) { return tracer.threadIndex(axis); }
Value threadExtent(Tracer &tracer, size_t axis) { return Value::integer(tracer.launch->request->threads[axis]); }
Value blockBinding(Tracer &tracer, size_t axis) { return tracer.launch->blockIndices[axis]; }

Value blockExtent(Tracer &tracer, size_t axis) {
  const ExprList &grid = tracer.launch->request->grid;
  return axis < grid.size() ? hostIfConstant(grid[axis]) : Value::integer(1);
}

Value clusterBinding(Tracer &tracer, size_t axis) {
  return tracer.exprs.apply(Operation::FloorDiv, tracer.launch->blockIndices[axis],
                            tracer.launch->request->cluster[axis]);
}

Value clusterDimension(Tracer &tracer, size_t axis) { return Value::integer(tracer.launch->request->cluster[axis]); }

Value clusterExtent(Tracer &tracer, size_t axis) {
  Expr *blocks = toExpr(tracer.python, blockExtent(tracer, axis)).as<Expr>();
  return hostIfConstant(tracer.exprs.ceilDiv(blocks, tracer.exprs.integer(tracer.launch->request->cluster[axis])));
}

Value clusterSize(Call &call) {
  Tracer *tracer = launchTracer(call);
  return tracer ? Value::integer(llvm::product_of(tracer->launch->request->cluster)) : Value();
}

Value clusterRank(Call &call) {
  Tracer *tracer = launchTracer(call);
  if (!tracer || !hasClusters(*tracer->launch->request))
    return Value::integer(0);
  Expr *rank = tracer->bound(thread::ClusterRankOp::create(tracer->builder, tracer->here()), DType::Int32,
                             Bounds{0, clusterSize(call).asInt() - 1});
  rank->variesByBlock = true;
  return rank;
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
       axis < (Query == blockBinding || Query == clusterBinding ? tracer->launch->request->grid.size() : 3); ++axis)
    answers.push_back(Query(*tracer, axis));
  return call.python.list(std::move(answers));
}

template <Operation Which, int Warps>
Value placeInBlock(Call &call) {
  const Exprs exprs(call.python);
  auto size = [&](StringRef parameter, int usual) {
    return call.has(parameter) ? indexArgument(call, parameter) : exprs.integer(usual);
  };
  Expr *threads = exprs.apply(Operation::Mul, size("warp_size", warpSize), size("warps_per_group", Warps));
  Tracer *tracer = launchTracer(call);
  return tracer ? applyChecked(call.python, Which, tracer->launch->thread, threads) : Value();
}

/// The first thread of each group of `thread_extent`, or with 0, of the block.
Value elect(Call &call) {
  int64_t extent = call.integer("thread_extent");
  if (extent < 0 || extent > maxThreadsPerBlock || extent % warpSize != 0)
    return call.mismatch("thread_extent", "0 or a whole number of warps");
  Tracer *tracer = launchTracer(call);
  if (!tracer)
    return {};
  Expr *thread = tracer->launch->thread;
  bool isOne = extent == 0 || extent > thread->bounds.high;
  return tracer->exprs.apply(Operation::Equal,
                             isOne ? thread : tracer->exprs.apply(Operation::FloorMod, thread, extent), Integer{0});
}

const python::Builtin functions[] = {
    {"Kernel", "*blocks, threads=, prelude=, cluster_dims=, name=, is_cpu=", kernel, demands},
    {"ClusterKernel", "*blocks, cluster_dims, threads=, prelude=, name=", kernel, demands},
    {"get_thread_binding", "dim=", alongAxis<threadBinding>, demands},
    {"get_thread_extent", "dim=", alongAxis<threadExtent>, demands},
    {"get_block_binding", "dim=", alongAxis<blockBinding>, demands},
    {"get_block_extent", "dim=", alongAxis<blockExtent>, demands},
    {"get_thread_bindings", "", alongEachAxis<threadBinding>},
    {"get_thread_extents", "", alongEachAxis<threadExtent>},
    {"get_block_bindings", "", alongEachAxis<blockBinding>},
    {"get_block_extents", "", alongEachAxis<blockExtent>},
    {"get_cluster_id", "dim=", alongAxis<clusterBinding>, demands},
    {"get_cluster_extent", "dim=", alongAxis<clusterExtent>, demands},
    {"get_cluster_ids", "", alongEachAxis<clusterBinding>},
    {"get_cluster_extents", "", alongEachAxis<clusterExtent>},
    {"get_cluster_dims", "", alongEachAxis<clusterDimension>},
    {"get_cluster_size", "", clusterSize},
    {"block_rank_in_cluster", "", clusterRank},
    {"get_lane_idx", "warp_size=", placeInBlock<Operation::FloorMod, 1>, demands},
    {"get_warp_idx", "warp_size=", placeInBlock<Operation::FloorDiv, 1>, demands},
    {"get_warp_idx_sync", "warp_size=", placeInBlock<Operation::FloorDiv, 1>, demands},
    {"get_warp_group_idx", "warp_size=, warps_per_group=", placeInBlock<Operation::FloorDiv, warpGroupSize / warpSize>,
     demands},
    {"shuffle_elect", "thread_extent", elect, demands},
};

} // namespace

ArrayRef<python::Builtin> launchFunctions() { return functions; }

bool needsHopper(Call &call, const llvm::Twine &what) {
  if (!call.python.gpu.hasTma())
    call.fail(Code::Unsupported, {}, what + " needs sm_90a or later, and the target is " + call.python.gpu.target);
  return call.python.gpu.hasTma();
}

bool isIdentifier(StringRef text) {
  return !text.empty() && !llvm::isDigit(text[0]) &&
         llvm::all_of(text, [](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
}

void Tracer::addPrelude(StringRef text) {
  std::string prelude = launch ? launch->op.getPrelude().value_or("").str() : hostPrelude_;
  if (text.trim().empty() || StringRef("\n" + prelude).contains(("\n" + text + "\n").str()))
    return;
  // A backslash at the end must not join the next line.
  prelude += text.str() + (text.rtrim().ends_with("\\") ? "\n\n" : "\n");
  if (launch)
    launch->op.setPrelude(prelude);
  else
    hostPrelude_ = prelude;
}

void Tracer::inThreads(int64_t first, int64_t end, Body body) {
  Expr *thread = launch->thread;
  Expr *always = exprs.integer(1, DType::Bool);
  guarded(both(exprs, first > 0 ? exprs.apply(Operation::GreaterEqual, thread, first) : always,
               end <= thread->bounds.high ? exprs.apply(Operation::Less, thread, end) : always),
          body);
}

void Tracer::traceLaunch(LaunchRequest &request, tile::LaunchOp op, ArrayRef<Expr *> extents, BodyOf body) {
  mlir::Location location = op.getLoc();
  launch = OpenLaunch{op, &request, lifetime_};
  if (!hostPrelude_.empty())
    op.setPrelude(hostPrelude_);
  addPrelude(request.prelude);
  launch->thread = bound(tile::ThreadIdOp::create(builder, location), DType::Int32, Bounds{0, op.getThreads() - 1});
  launch->thread->variesByThread = true;
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    Expr *index =
        bound(tile::BlockIdOp::create(builder, location, axis), DType::Int32, Bounds{0, extent->bounds.high - 1});
    index->variesByBlock = true;
    index->isSoleIndex = request.grid.size() < 2;
    launch->blockIndices.push_back(index);
  }
  for (auto &[condition, message] : hostChecks_)
    check(condition, message);
  Expr *runs = exprs.integer(1, DType::Bool);
  for (Expr *condition : hostConditions_)
    runs = both(exprs, runs, condition);
  auto given = ArrayRef(launch->blockIndices).take_front(request.grid.size());
  guarded(runs, [&] {
    body(given.size() < 2 ? Value(launch->blockIndices[0]) : python.tuple(Values(given.begin(), given.end())));
  });
}

bool Tracer::enter(Value manager, BodyOf body) {
  if (auto *block = manager.as<BlockRequest>()) {
    block->run(*this, [&] { body({}); });
    return true;
  }
  if (manager.as<LoopRequest>()) {
    Unknown *mistake = python.fail(Code::Misplaced, "this is a loop: write `for ... in`, not `with`");
    python.speculate(mistake, [&] { body(mistake); });
    return true;
  }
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
  auto op = tile::LaunchOp::create(builder, locate(request->site), grid, threads);
  if (hasClusters(*request))
    op.setCluster(ArrayRef<int32_t>(request->cluster));
  if (!request->name.empty())
    op.setName(request->name);
  JumpTarget target{JumpTarget::Kind::Launch};
  inTarget(target, *op.getBody(), "kernel", [&] { traceLaunch(*request, op, extents, body); });
  launch->blockIndices.push_back(launch->thread);
  for (Expr *index : launch->blockIndices)
    if (index->value.use_empty())
      index->value.getDefiningOp()->erase();
  for (Buffer *tensor : launch->rearranged) {
    tensor->storage = nullptr;
    tensor->placement = {};
    tensor->safeValue = nullptr;
  }
  launch.reset();
  if (python.hasFindings())
    return true;
  settlePair(op);
  growOutgrownFragments(python, op, request->site);
  localizeFragments(op);
  ir::formRoles(op);
  addArrivals(op);
  if (mlir::failed(spreadLoopsWithWarpOps(op)))
    python.unsupported("a shuffle, a vote or `T.sync_warp` is supported inside a `T.Parallel` only if the loop has one "
                       "iteration for each lane of some warps, and no fragment or layout",
                       request->site.node);
  else if (mlir::failed(spreadLoopsWithBarriers(op)))
    python.unsupported("the threads cannot all meet at a barrier inside a `T.Parallel` of this kernel; one between two "
                       "such loops is supported",
                       request->site.node);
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
