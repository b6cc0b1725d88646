// How threads wait for one another: mbarriers, named barriers, and the barriers of a block, a cluster and a grid.
#include "ir/Blackwell.h"
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/api/Copies.h"

namespace tw::language {
namespace {

using tile::Signal;

constexpr int64_t maxArrivals = (1 << 20) - 1;
constexpr int64_t maxBarrierId = 15;

mlir::Value emitInt32(Call &call, Tracer &tracer, StringRef parameter) {
  return call.has(parameter) ? tracer.emit(tracer.exprs.cast(indexArgument(call, parameter), DType::Int32)) : nullptr;
}

Buffer *allocateCounted(Call &call, const Values &counts) {
  llvm::SmallVector<int32_t> arrivals;
  for (Value count : counts.size() == 1 && !counts[0].index() ? call.itemsOf(counts[0]) : counts) {
    int64_t number = count.index().value_or(0);
    if (number < 1 || number > maxArrivals)
      call.fail(Code::BadValue, {}, "an mbarrier expects from 1 to 1,048,575 arrivals, not " + python::repr(count));
    arrivals.push_back(static_cast<int32_t>(number));
  }
  if (arrivals.empty())
    call.fail(Code::BadValue, {}, "`" + call.name + "` needs at least one count of arrivals");
  return allocateBarriers(call, arrivals);
}

Value allocateNamed(Call &call) {
  Buffer *barriers = allocateCounted(call, {call["arrive_count"]});
  if (barriers && call.name.contains("cluster") && call.python.gpu.hasTmem())
    barriers->value.getDefiningOp()->setAttr(blackwell::clusterBarrierAttr,
                                             mlir::UnitAttr::get(barriers->value.getContext()));
  return barriers ? barriers : Value();
}

/// Older programs make one list, and then name each barrier by its number.
Value allocateNumbered(Call &call) {
  Values counts;
  for (const python::Argument &count : call.rest)
    counts.push_back(count.value);
  if (Buffer *barriers = allocateCounted(call, counts)) {
    barriers->adoptName("mbarriers");
    activeTracer(call.python)->launch->numberedBarriers = barriers;
  }
  return {};
}

template <Signal Which>
Value signal(Call &call) {
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  auto [barriers, index] = barrierArgument(call, *tracer, "mbarrier");
  mlir::Value bytes = emitInt32(call, *tracer, "tx");
  if (!bytes && (Which == Signal::Expect || Which == Signal::ArriveExpect))
    return call.mismatch("tx", "a number of bytes");
  mlir::Value rank = tracer->launch->op.getCluster() ? emitInt32(call, *tracer, "cta_id") : nullptr;
  const Exprs &exprs = tracer->exprs;
  Expr *takesPart = exprs.integer(1, DType::Bool);
  if (call.flag("lane0"))
    takesPart =
        exprs.apply(Operation::Equal, exprs.apply(Operation::FloorMod, tracer->launch->thread, warpSize), Integer{0});
  if (!call.failure)
    tracer->guarded(takesPart, [&] {
      tile::SignalOp::create(tracer->builder, tracer->here(), Which, barriers, index, bytes, rank);
    });
  return {};
}

Value signalAfterCopies(Call &call) {
  call.named[0].name = "mbarrier";
  return signal<Signal::ArriveAfterCopies>(call);
}

Value await(Call &call) {
  Expr *parity = indexArgument(call, "parity");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  auto [barriers, index] = barrierArgument(call, *tracer, "mbarrier");
  // The instruction looks at the lowest bit alone.
  parity = tracer->exprs.cast(parity, DType::Int32);
  if (!Bounds{0, 1}.contains(parity->bounds))
    parity = tracer->exprs.apply(Operation::And, parity, 1);
  if (!call.failure)
    tile::AwaitOp::create(tracer->builder, tracer->here(), barriers, index, tracer->emit(parity));
  return {};
}

void emitNamedBarrier(Call &call, Tracer &tracer, StringRef countName, bool arrivesOnly) {
  const Exprs &exprs = tracer.exprs;
  Expr *id = call.has("barrier_id") ? indexArgument(call, "barrier_id") : exprs.integer(0);
  int64_t warps = llvm::divideCeil(tracer.launch->op.getThreads(), warpSize);
  Expr *count = call.has(countName) ? indexArgument(call, countName) : exprs.integer(warps * warpSize);
  if (id->bounds.high < 0 || id->bounds.low > maxBarrierId)
    call.fail(Code::BarrierIdCollision, "barrier_id",
              "a block has named barriers 0 to 15, and this id is none of them; those from 3 on are free");
  if (int64_t threads = count->index().value_or(warpSize); threads < 1 || threads % warpSize != 0)
    call.fail(Code::BarrierCount, countName,
              "a named barrier counts the threads of a whole number of warps, not " + std::to_string(threads));
  auto operands = tracer.emit({exprs.cast(id, DType::Int32), exprs.cast(count, DType::Int32)});
  thread::NamedBarrierOp::create(tracer.builder, tracer.here(), operands[0], operands[1], arrivesOnly);
}

Value syncThreads(Call &call) {
  Tracer *tracer = statementTracer(call);
  if (tracer && (call.has("barrier_id") || call.has("arrive_count")))
    emitNamedBarrier(call, *tracer, "arrive_count", false);
  else if (tracer)
    tile::SyncOp::create(tracer->builder, tracer->here());
  return {};
}

Value arriveAtNamed(Call &call) {
  if (Tracer *tracer = statementTracer(call))
    emitNamedBarrier(call, *tracer, "thread_count", true);
  return {};
}

template <typename Op>
Value meet(Call &call) {
  if (Tracer *tracer = statementTracer(call))
    Op::create(tracer->builder, tracer->here());
  return {};
}

Value syncStorage(Call &call) {
  StringRef scope = call.string("storage_scope");
  if (scope == "warp" || scope == "global")
    return scope == "warp" ? meet<tile::SyncWarpOp>(call) : meet<thread::GridSyncOp>(call);
  return scope.starts_with("shared") ? syncThreads(call) : call.mismatch("storage_scope", "'shared' or 'warp'");
}

template <bool Arrives, bool Waits, bool IsRelaxed = false>
Value meetCluster(Call &call) {
  Tracer *tracer = needsHopper(call, "`" + call.name + "`") ? statementTracer(call) : nullptr;
  if (tracer && Arrives)
    thread::ClusterArriveOp::create(tracer->builder, tracer->here(), IsRelaxed);
  if (tracer && Waits)
    thread::ClusterWaitOp::create(tracer->builder, tracer->here());
  return {};
}

/// For what is done anyway: mbarriers are initialised and fenced, and a launch starts after the one before has ended.
Value nothing(Call &call) { return {}; }

const python::Builtin functions[] = {
    {"alloc_barrier", "arrive_count", allocateNamed, demands},
    {"alloc_cluster_barrier", "arrive_count", allocateNamed, demands},
    {"create_list_of_mbarrier", "*counts", allocateNumbered, demands},
    {"get_mbarrier", "index", [](Call &call) { return call["index"]; }, demands},
    {"mbarrier_arrive", "mbarrier, cta_id=, *, lane0=", signal<Signal::Arrive>, demands},
    {"barrier_arrive", "mbarrier, *, lane0=", signal<Signal::Arrive>, demands},
    {"ptx_arrive_barrier", "mbarrier", signal<Signal::Arrive>, demands},
    {"ptx_arrive_cluster_barrier", "mbarrier, cta_id", signal<Signal::Arrive>, demands},
    {"mbarrier_expect_tx", "mbarrier, tx, *, lane0=", signal<Signal::Expect>, demands},
    {"mbarrier_arrive_expect_tx", "mbarrier, tx, *, lane0=", signal<Signal::ArriveExpect>, demands},
    {"ptx_arrive_barrier_expect_tx", "mbarrier, tx", signal<Signal::ArriveExpect>, demands},
    {"cp_async_barrier_noinc", "barrier", signalAfterCopies, demands},
    {"mbarrier_wait_parity", "mbarrier, parity, *, lane0=", await, demands},
    {"barrier_wait", "mbarrier, parity", await, demands},
    {"tcgen05_wait_barrier", "mbarrier, parity, *, lane0=", await, demands},
    {"sync_threads", "barrier_id=, arrive_count=", syncThreads, demands},
    {"tvm_storage_sync", "storage_scope, barrier_id=, arrive_count=", syncStorage, demands},
    {"named_barrier_arrive", "barrier_id, thread_count", arriveAtNamed, demands},
    {"sync_grid", "", meet<thread::GridSyncOp>},
    {"sync_global", "", meet<thread::GridSyncOp>},
    {"cluster_sync", "", meetCluster<true, true>},
    {"cluster_arrive", "", meetCluster<true, false>},
    {"cluster_arrive_relaxed", "", meetCluster<true, false, true>},
    {"cluster_wait", "", meetCluster<false, true>},
    {"ptx_fence_barrier_init", "", nothing},
    {"pdl_sync", "", nothing},
    {"pdl_trigger", "", nothing},
};

} // namespace

ArrayRef<python::Builtin> barrierFunctions() { return functions; }

Buffer *allocateBarriers(Call &call, ArrayRef<int32_t> arrivals) {
  needsHopper(call, "an mbarrier");
  Buffer *barriers = allocate(call, Exprs(call.python).integer(arrivals.size()), DType::Int64, tile::Scope::Shared);
  if (barriers)
    barriers->value.getDefiningOp<tile::AllocOp>().setArrivals(arrivals);
  return barriers;
}

std::pair<mlir::Value, mlir::Value> barrierArgument(Call &call, Tracer &tracer, StringRef parameter) {
  auto holdsBarriers = [](const Region *region) {
    auto alloc =
        region && region->buffer.lifetime->isOpen ? region->buffer.value.getDefiningOp<tile::AllocOp>() : nullptr;
    return alloc && alloc.getArrivals();
  };
  Region *region = toRegion(call.python, call[parameter]);
  Buffer *barriers = holdsBarriers(region) ? &region->buffer : tracer.launch->numberedBarriers;
  if (!barriers) {
    if (region && region->buffer.scope == tile::Scope::Shared && bitsOf(region->buffer.dtype) == 64)
      call.fail(Code::Unsupported, parameter, "an mbarrier that `T.alloc_barrier` did not make is not supported");
    call.mismatch(parameter, "a barrier from `T.alloc_barrier`");
    return {};
  }
  Expr *index = holdsBarriers(region) ? region->offsets[0] : indexArgument(call, parameter);
  if (index->bounds.low >= barriers->shape[0]->bounds.high || index->bounds.high < 0)
    call.fail(Code::OutOfBounds, parameter,
              "this is outside `" + barriers->name + "`, which is " + formatExtents(barriers->shape));
  return {barriers->value, tracer.emit(tracer.exprs.cast(index, DType::Int32))};
}

} // namespace tw::language
