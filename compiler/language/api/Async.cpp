// Copies whose start is separate from their end: TMA, cp.async and copies within a cluster.
#include "ir/Roles.h"
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/api/Arrivals.h"
#include "language/api/Copies.h"
#include "language/api/Layouts.h"

namespace tw::language {
namespace {

using tile::Queue;
using tile::Scope;

constexpr int64_t maxClusterMask = 0xffff;

/// The two sides of a copy, with the same extents.
struct Sides {
  Region *source;
  Region *dest;
  Tracer *tracer; ///< Null after a failure.

  explicit Sides(Call &call)
      : source(regionArgument(call, "src")), dest(regionArgument(call, "dst")), tracer(tileTracer(call)) {
    if (tracer && !pairUp(call, *source, *dest))
      tracer = nullptr;
  }

  bool goes(Scope from, Scope to) const { return source->buffer.scope == from && dest->buffer.scope == to; }

  /// Whether the bytes of one box are moved as they are.
  bool isPlain() const {
    return source->isStatic() && dest->isStatic() && source->buffer.dtype == dest->buffer.dtype &&
           !source->buffer.storage && !dest->buffer.storage;
  }

  bool demandPlain(Call &call) const {
    if (source->buffer.dtype != dest->buffer.dtype)
      call.fail(Code::TypeMismatch, {},
                "`" + call.name + "` cannot convert " + nameOf(source->buffer.dtype) + " to " +
                    nameOf(dest->buffer.dtype));
    else if (!isPlain())
      call.fail(Code::Unsupported, {},
                "`" + call.name + "` is supported only with static extents, and no layout or safe value of a tensor");
    return !call.failure;
  }

  std::pair<mlir::Value, mlir::Value> emit() const { return {tracer->emit(*source), tracer->emit(*dest)}; }
};

uint32_t multicastOf(Call &call, Tracer &tracer) {
  int64_t mask = call.has("cluster_mask") ? call.integer("cluster_mask") : 0;
  if (call.has("cluster_mask") && (mask < 1 || mask > maxClusterMask))
    call.mismatch("cluster_mask", "a mask of up to 16 ranks");
  else if (llvm::bit_width(static_cast<uint32_t>(mask)) > llvm::product_of(tracer.launch->request->cluster))
    call.fail(Code::BadValue, "cluster_mask", "this mask names a block that the cluster lacks");
  return llvm::has_single_bit(static_cast<uint32_t>(mask)) ? 0 : static_cast<uint32_t>(mask);
}

void emitTma(Call &call, const Sides &sides) {
  Tracer &tracer = *sides.tracer;
  auto [from, to] = sides.emit();
  if (sides.goes(Scope::Shared, Scope::Global)) {
    tile::TmaStoreOp::create(tracer.builder, tracer.here(), from, to, true, tile::Combiner::Replace);
    return;
  }
  auto [barriers, index] = barrierArgument(call, tracer, "barrier");
  uint32_t multicast = multicastOf(call, tracer);
  if (call.failure)
    return;
  auto load = tile::TmaLoadOp::create(tracer.builder, tracer.here(), from, to, barriers, index, true, multicast);
  if (auto *annotations = call["annotations"].as<python::Dict>())
    if (auto arrives = annotations->find(call.python, call.python.string("emit_arrive"));
        arrives && arrives->index() != 0)
      load->setAttr(arrivesAttr, tracer.builder.getUnitAttr());
}

Value tmaCopy(Call &call) {
  needsHopper(call, "`T.tma_copy`");
  Sides sides(call);
  if (!sides.tracer || !sides.demandPlain(call))
    return {};
  if (!sides.goes(Scope::Global, Scope::Shared) && !sides.goes(Scope::Shared, Scope::Global))
    return call.fail(Code::TypeMismatch, {}, "`T.tma_copy` goes between global and shared memory");
  if (!call.has("leader_scope_threads")) {
    emitTma(call, sides);
    return {};
  }
  // Each group of this many threads makes a copy of its own.
  int64_t group = call.integer("leader_scope_threads");
  if (group < 1 || group > maxThreadsPerBlock || group % warpSize != 0)
    return call.mismatch("leader_scope_threads", "the threads of a whole number of warps");
  int64_t threads = std::min<int64_t>(sides.tracer->launch->op.getThreads(), maxThreadsPerBlock);
  for (int64_t first = 0; first < threads; first += group)
    sides.tracer->inThreads(first, first + group, [&] { emitTma(call, sides); });
  return {};
}

/// A multicast that is complete when the next statement starts, as `T.copy` is.
void multicastAndWait(Call &call, const Sides &sides, uint32_t mask) {
  Tracer &tracer = *sides.tracer;
  mlir::OpBuilder &builder = tracer.builder;
  mlir::Operation *parent = builder.getInsertionBlock()->getParentOp();
  if (mlir::isa<mlir::scf::IfOp>(parent) || parent->getParentOfType<mlir::scf::IfOp>())
    call.fail(Code::Unsupported, {},
              "a multicast by `T.copy_cluster` under a run-time condition is not supported; one by `T.tma_copy` is");
  Buffer *barrier = allocateBarriers(call, static_cast<int32_t>(tracer.launch->op.getThreads()));
  if (!barrier)
    return;
  barrier->adoptName(sides.dest->buffer.name + ".full");
  Expr *parity = tracer.variable("parity", DType::Int32);
  {
    mlir::OpBuilder::InsertionGuard guard(builder);
    tracer.moveToAllocations();
    tracer.store(*parity, Value::integer(0));
  }
  // No block may be written to while it still reads what was there.
  mlir::Location location = tracer.here();
  tile::FenceOp::create(builder, location);
  thread::ClusterArriveOp::create(builder, location, false);
  thread::ClusterWaitOp::create(builder, location);
  auto [from, to] = sides.emit();
  mlir::Value index = tracer.emit(tracer.exprs.integer(0));
  tile::TmaLoadOp::create(builder, location, from, to, barrier->value, index, true, mask);
  tile::SignalOp::create(builder, location, tile::Signal::Arrive, barrier->value, index, nullptr, nullptr);
  tile::AwaitOp::create(builder, location, barrier->value, index, tracer.emit(parity));
  tracer.store(*parity, tracer.exprs.apply(Operation::Xor, parity, 1));
}

Value clusterCopy(Call &call) {
  needsHopper(call, "`T.copy_cluster`");
  Sides sides(call);
  if (!sides.tracer)
    return {};
  Tracer &tracer = *sides.tracer;
  if (!call.has("dst_block")) {
    uint32_t mask = multicastOf(call, tracer);
    if (mask != 0 && sides.goes(Scope::Global, Scope::Shared) && sides.isPlain())
      multicastAndWait(call, sides, mask);
    else
      emitCopy(tracer, *sides.source, *sides.dest);
    return {};
  }
  if (!sides.goes(Scope::Shared, Scope::Shared))
    return call.fail(Code::TypeMismatch, "dst_block",
                     "a copy to another block goes from shared memory to shared memory");
  mlir::Value rank = tracer.emit(tracer.exprs.cast(indexArgument(call, "dst_block"), DType::Int32));
  auto [barriers, index] = call.has("remote_barrier") ? barrierArgument(call, tracer, "remote_barrier")
                                                      : std::pair<mlir::Value, mlir::Value>();
  if (!sides.demandPlain(call))
    return {};
  auto [from, to] = sides.emit();
  tile::PeerCopyOp::create(tracer.builder, tracer.here(), from, to, rank, barriers, index);
  return {};
}

/// What cp.async cannot move is copied at once, and an empty group keeps the count of groups.
Value asyncCopy(Call &call) {
  Sides sides(call);
  if (!sides.tracer)
    return {};
  Tracer &tracer = *sides.tracer;
  if (sides.isPlain() && sides.goes(Scope::Global, Scope::Shared)) {
    auto [from, to] = sides.emit();
    tile::CopyOp::create(tracer.builder, tracer.here(), from, to, true).setAsync(true);
    applyHintsToCopy(call, tracer);
  } else {
    emitCopy(tracer, *sides.source, *sides.dest, true);
    tile::CommitOp::create(tracer.builder, tracer.here(), Queue::Copies);
  }
  return {};
}

Value copyRun(Call &call) {
  Region *dest = regionArgument(call, "dst_access_ptr");
  Region *source = regionArgument(call, "src_access_ptr");
  int64_t count = call.integer("num_elems");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  const Exprs &exprs = tracer->exprs;
  if (source->buffer.scope != Scope::Global || dest->buffer.scope != Scope::Shared || source->offsets.empty())
    return call.fail(Code::TypeMismatch, {},
                     "`" + call.name +
                         "` copies from its second pointer, to global memory, to its first, to shared memory");
  int64_t bits = bitsOf(dest->buffer.dtype);
  // Older programs count bytes.
  if (count > 128 / bits && (count == 4 || count == 8 || count == 16))
    count = count * 8 / bits;
  if (count < 1 || count > 128 / bits)
    return call.mismatch("num_elems", "a number of elements that take at most 16 bytes");
  if (bits != bitsOf(source->buffer.dtype) || source->buffer.storage)
    return call.fail(Code::Unsupported, {},
                     "`" + call.name + "` is supported only between plain elements of one width");
  Expr *valid = call.has("predicate") ? exprs.toBool(exprArgument(call, "predicate")) : exprs.integer(1, DType::Bool);
  if (count * bits >= 32 && llvm::isPowerOf2_64(count) && !tracer->isInParallel()) {
    valid = both(exprs, valid, isInBounds(exprs, *elementAt(*tracer, *source)));
    for (Region *side : {source, dest}) {
      llvm::fill(side->extents, exprs.integer(1));
      side->extents.back() = exprs.integer(count);
    }
    mlir::Value from = tracer->emit(*source);
    mlir::Value to = tracer->emit(*dest);
    tile::CpAsyncOp::create(tracer->builder, tracer->here(), from, to, tracer->emit(valid));
    return {};
  }
  valid = tracer->let(valid);
  for (int64_t step = 0; step < count; ++step) {
    Expr *element = elementAfter(*tracer, *source, step);
    tracer->store(*elementAfter(*tracer, *dest, step),
                  exprs.make(Expr::Kind::Bitcast, dest->buffer.dtype,
                             exprs.select(valid, element, exprs.cast(exprs.integer(0), element->dtype))));
  }
  return {};
}

template <Queue Which>
Value commit(Call &call) {
  if (Tracer *tracer = tileTracer(call))
    tile::CommitOp::create(tracer->builder, tracer->here(), Which);
  return {};
}

template <Queue Which>
Value wait(Call &call) {
  StringRef parameter = Which == Queue::Copies ? "num" : "count";
  int64_t pending = call.integer(parameter);
  if (pending < 0 || pending > INT32_MAX)
    return call.mismatch(parameter, "a number of groups");
  if (Tracer *tracer = tileTracer(call))
    tile::WaitOp::create(tracer->builder, tracer->here(), Which, pending, mlir::ValueRange(), !call.flag("read", true));
  return {};
}

Value fence(Call &call) {
  if (Tracer *tracer = statementTracer(call); tracer && call.python.gpu.hasTma())
    tile::FenceOp::create(tracer->builder, tracer->here());
  return {};
}

const python::Builtin functions[] = {
    {"tma_copy", "src, dst, *, barrier=, cluster_mask=, leader_scope_threads=, eviction_policy=, annotations=", tmaCopy,
     demands},
    {"copy_cluster",
     "src, dst, *, dst_block=, cluster_mask=, remote_barrier=, eviction_policy=, coalesced_width=, annotations=, "
     "loop_layout=",
     clusterCopy, demands},
    {"async_copy", "src, dst, *, coalesced_width=, annotations=, loop_layout=", asyncCopy, demands},
    {"ptx_cp_async", "dst_access_ptr, src_access_ptr, num_elems, predicate=", copyRun,
     demands | python::Builtin::Partial},
    {"ptx_commit_group", "", commit<Queue::Copies>},
    {"ptx_wait_group", "num", wait<Queue::Copies>, demands},
    {"tma_store_arrive", "", commit<Queue::Stores>},
    {"tma_store_wait", "count=, read=", wait<Queue::Stores>, demands},
    {"fence_proxy_async", "", fence},
};

} // namespace

void addArrivals(tile::LaunchOp launch) {
  llvm::SmallVector<tile::TmaLoadOp> loads;
  launch.walk([&](tile::TmaLoadOp load) {
    if (load->removeAttr(arrivesAttr))
      loads.push_back(load);
  });
  for (tile::TmaLoadOp load : loads) {
    mlir::OpBuilder builder(load);
    if (ir::ThreadRange threads = ir::threadsOf(load); threads.count > 1) {
      mlir::Block *body = ir::createRole(builder, load.getLoc(), {threads.first, 1}).getBody();
      load->moveBefore(body, body->end());
    }
    builder.setInsertionPointAfter(load);
    tile::SignalOp::create(builder, load.getLoc(), tile::Signal::Arrive, load.getBarriers(), load.getIndex(), nullptr,
                           nullptr);
  }
}

ArrayRef<python::Builtin> asyncFunctions() { return functions; }

} // namespace tw::language
