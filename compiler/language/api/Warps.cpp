// Exchanges among the lanes of a warp, or the threads of a block: shuffles, votes and reductions of a value from each.
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/Tracer.h"
#include "language/api/Vectors.h"

namespace tw::language {
namespace {

enum class Direction : uint8_t { Index, Xor, Up, Down };
using tile::VoteKind;

/// The tracer, if the block's threads run this call together.
Tracer *blockTracer(Call &call) {
  Tracer *tracer = launchTracer(call);
  if (tracer && tracer->isInParallel())
    call.fail(Code::Unsupported, {}, "`" + call.name + "` inside `T.Parallel` is not supported");
  return call.failure ? nullptr : tracer;
}

Expr *maskArgument(Call &call) {
  Exprs exprs(call.python);
  return call.has("mask") ? exprs.cast(indexArgument(call, "mask"), DType::Int32) : exprs.integer(-1);
}

/// Null for all 32 lanes.
mlir::Value partial(mlir::Value mask) { return ir::constantOf(mask) == -1 ? nullptr : mask; }

Expr *laneOf(Tracer &tracer) { return tracer.exprs.apply(Operation::FloorMod, tracer.launch->thread, warpSize); }

/// What `value` is in another lane.
Expr *fromLane(const Exprs &exprs, Expr *value, Expr *lane, Expr *mask) {
  return exprs.effect(value->dtype, {value, lane, mask},
                      [](Tracer &tracer, mlir::Location location, ArrayRef<mlir::Value> operands) -> mlir::Value {
                        return tile::ShuffleOp::create(tracer.builder, location, operands[0], operands[1],
                                                       partial(operands[2]));
                      });
}

Expr *fromPartner(Tracer &tracer, Expr *value, int64_t distance) {
  const Exprs &exprs = tracer.exprs;
  return fromLane(exprs, value, exprs.apply(Operation::Xor, laneOf(tracer), distance), exprs.integer(-1));
}

/// A warp is cut into groups of `width` lanes. A lane whose source is past its group's end reads itself.
Expr *sourceLane(const Exprs &exprs, Direction direction, Expr *lane, Expr *operand, Expr *width) {
  bool isWhole = width->index() == warpSize;
  Expr *first = isWhole ? exprs.integer(0)
                        : exprs.apply(Operation::And, lane, exprs.apply(Operation::Sub, exprs.integer(0), width));
  if (direction == Direction::Index)
    return exprs.apply(Operation::Add, first,
                       exprs.apply(Operation::And, operand, exprs.apply(Operation::Sub, width, 1)));
  operand = exprs.apply(Operation::And, operand, warpSize - 1);
  if (direction == Direction::Up) {
    Expr *source = exprs.apply(Operation::Sub, lane, operand);
    return exprs.select(exprs.apply(Operation::GreaterEqual, source, first), source, lane);
  }
  Expr *source = exprs.apply(direction == Direction::Xor ? Operation::Xor : Operation::Add, lane, operand);
  if (direction == Direction::Xor && isWhole)
    return source;
  return exprs.select(exprs.apply(Operation::Less, source, exprs.apply(Operation::Add, first, width)), source, lane);
}

template <Direction Which>
Value shuffle(Call &call) {
  Exprs exprs(call.python);
  Expr *value = exprArgument(call, "value");
  Expr *operand = exprs.cast(indexArgument(call, call.find("delta") ? "delta" : "srcLane"), DType::Int32);
  Expr *width = call.has("width") ? exprs.cast(indexArgument(call, "width"), DType::Int32) : exprs.integer(warpSize);
  if (int64_t lanes = width->index().value_or(1); lanes > warpSize || !llvm::isPowerOf2_64(lanes))
    return call.fail(Code::BadValue, "width", "`width` must be a power of two from 1 to 32");
  Expr *mask = maskArgument(call);
  Tracer *tracer = launchTracer(call);
  return tracer ? fromLane(exprs, value, sourceLane(exprs, Which, laneOf(*tracer), operand, width), mask) : Value();
}

template <Operation Which>
Value reduceWarp(Call &call) {
  Expr *value = exprArgument(call, "value");
  if (isFloat(value->dtype) && (Which == Operation::And || Which == Operation::Or))
    return call.fail(Code::TypeMismatch, "value", "`" + call.name + "` takes integers or bools");
  Tracer *tracer = launchTracer(call);
  if (!tracer)
    return {};
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    value = tracer->exprs.apply(Which, value, fromPartner(*tracer, value, distance));
  return value;
}

Value syncWarp(Call &call) {
  Expr *mask = maskArgument(call);
  if (Tracer *tracer = statementTracer(call))
    tile::SyncWarpOp::create(tracer->builder, tracer->here(), partial(tracer->emit(mask)));
  return {};
}

Expr *predicateArgument(Call &call) {
  Expr *predicate = exprArgument(call, "predicate");
  if (isFloat(predicate->dtype))
    call.fail(Code::TypeMismatch, "predicate", "`" + call.name + "` takes a bool or an integer, not a float");
  return Exprs(call.python).toBool(predicate);
}

template <VoteKind Kind>
Value vote(Call &call) {
  Exprs exprs(call.python);
  constexpr bool isMatch = Kind == VoteKind::MatchAny || Kind == VoteKind::MatchAll;
  Expr *value = isMatch                    ? exprArgument(call, "value")
                : Kind == VoteKind::Active ? exprs.integer(1, DType::Bool)
                                           : predicateArgument(call);
  if (isMatch && bitsOf(value->dtype) < 32)
    value = exprs.cast(value, isFloat(value->dtype) ? DType::Float32 : DType::Int32);
  if (isMatch)
    value = reinterpretLanes(exprs, value, bitsOf(value->dtype) == 64 ? DType::Int64 : DType::Int32)[0];
  Expr *mask = maskArgument(call);
  if (!launchTracer(call))
    return {};
  constexpr bool isTruth = Kind == VoteKind::Any || Kind == VoteKind::All;
  Expr *result =
      exprs.effect(isTruth ? DType::Int32 : DType::UInt32, {value, mask},
                   [](Tracer &tracer, mlir::Location location, ArrayRef<mlir::Value> operands) -> mlir::Value {
                     return thread::VoteOp::create(tracer.builder, location, tracer.builder.getI32Type(), Kind,
                                                   operands[0], operands[1]);
                   });
  return isTruth || isMatch ? result : exprs.cast(result, DType::UInt64);
}

template <VoteKind Kind>
Value voteInBlock(Call &call) {
  Expr *predicate = predicateArgument(call);
  Tracer *tracer = blockTracer(call);
  if (!tracer)
    return {};
  Expr *result = tracer->exprs.effect(
      DType::Int32, predicate,
      [](Tracer &active, mlir::Location location, ArrayRef<mlir::Value> operands) -> mlir::Value {
        return thread::BlockVoteOp::create(active.builder, location, active.builder.getI32Type(), Kind, operands[0]);
      });
  result->variesByThread = false;
  return result;
}

/// `T.comm_reducer` stands for its function. A `T.attr` with no `with` is left to the latest one.
Value commutativeReducer(Call &call) { return call.python.singletons["T.comm_reducer"] = call["combiner"]; }

/// Reduces over thread axes: by shuffles among the lanes of a warp, then through shared memory.
class AllReduce {
public:
  AllReduce(Call &call, Tracer &tracer, Value combiner, ExprList values)
      : call_(call), tracer_(tracer), exprs_(tracer.exprs), combiner_(combiner), values_(std::move(values)) {}

  void alongAxis(size_t axis) {
    ArrayRef<int64_t> threads = tracer_.launch->request->threads;
    int64_t stride = llvm::product_of(threads.take_front(axis));
    int64_t extent = threads[axis];
    if (llvm::isPowerOf2_64(stride) && llvm::product_of(threads) % warpSize == 0)
      for (; stride < warpSize && extent % 2 == 0; stride *= 2, extent /= 2)
        combine(llvm::map_to_vector<4>(values_, [&](Expr *value) { return fromPartner(tracer_, value, stride); }));
    if (extent > 1)
      throughMemory(llvm::product_of(threads), stride, extent);
  }

  ArrayRef<Expr *> values() const { return values_; }

private:
  void combine(ArrayRef<Expr *> others) {
    llvm::SmallVector<python::Argument> arguments;
    for (Expr *value : values_)
      arguments.push_back({value});
    for (Expr *other : others)
      arguments.push_back({tracer_.let(other)});
    Value result = call_.python.call(combiner_, arguments);
    Values results = result.as<python::Sequence>() ? call_.itemsOf(result) : Values{result};
    for (auto [value, combined] : llvm::zip(values_, results))
      value = tracer_.let(exprs_.cast(lanesOf(call_, combined)[0], value->dtype));
  }

  void throughMemory(int64_t threads, int64_t stride, int64_t extent) {
    Expr *thread = tracer_.launch->thread;
    llvm::SmallVector<Buffer *> partials;
    tile::SyncOp::create(tracer_.builder, tracer_.here());
    for (Expr *value : values_) {
      if (!partials.emplace_back(allocate(call_, exprs_.integer(threads), value->dtype, tile::Scope::Shared)))
        return;
      partials.back()->adoptName("partials");
      tracer_.store(*exprs_.load(*partials.back(), thread), value);
    }
    tile::SyncOp::create(tracer_.builder, tracer_.here());
    Expr *place = exprs_.apply(Operation::FloorMod, exprs_.apply(Operation::FloorDiv, thread, stride), extent);
    Expr *first = exprs_.apply(Operation::Sub, thread, exprs_.apply(Operation::Mul, place, stride));
    auto read = [&](int64_t step) {
      return llvm::map_to_vector<4>(partials, [&](Buffer *buffer) {
        return tracer_.let(exprs_.load(*buffer, exprs_.apply(Operation::Add, first, Integer{step} * stride)));
      });
    };
    values_ = read(0);
    for (int64_t step = 1; step < extent; ++step)
      combine(read(step));
  }

  Call &call_;
  Tracer &tracer_;
  const Exprs &exprs_;
  Value combiner_;
  ExprList values_;
};

/// The arguments are a count, that many values, a condition, as many destinations, and the thread indices to reduce
/// over.
Value reduceOverThreads(Call &call) {
  Tracer *tracer = statementTracer(call);
  ArrayRef<python::Argument> rest = call.rest;
  int64_t count = rest.empty() ? 0 : rest[0].value.index().value_or(0);
  if (count < 1 || count > std::ssize(rest) / 2 - 1)
    return call.fail(Code::BadCall, {},
                     "`" + call.name + "` takes a count, values, a condition, results and thread indices");
  if (!tracer || !blockTracer(call))
    return {};
  Value combiner = call.python.singletons["T.comm_reducer"];
  for (auto [key, subject] : tracer->attributes)
    combiner = key == "reduce_scope" ? subject : combiner;
  if (combiner.isNone() || rest[count + 1].value.index() != 1)
    return call.fail(Code::Unsupported, {},
                     "`" + call.name + "` needs a `T.comm_reducer`, and `True` for its condition");
  auto scalar = [&](const python::Argument &argument) { return lanesOf(call, argument.value)[0]; };
  AllReduce reduction(call, *tracer, combiner,
                      llvm::map_to_vector<4>(rest.slice(1, count), [&](const python::Argument &argument) {
                        return tracer->let(scalar(argument));
                      }));
  for (Expr *index : llvm::map_range(rest.drop_front(2 * count + 2), scalar)) {
    size_t axis = 0;
    while (axis < 3 && constantDifference(*index, *tracer->threadIndex(axis)) != 0)
      ++axis;
    if (axis < 3)
      reduction.alongAxis(axis);
    else if (index->index() != 0)
      return call.fail(Code::Unsupported, {}, "`" + call.name + "` reduces only over a thread index itself");
  }
  for (auto [dest, value] : llvm::zip(llvm::map_range(rest.slice(count + 2, count), scalar), reduction.values())) {
    if (!dest->place())
      return call.fail(Code::TypeMismatch, {}, "`" + call.name + "` puts each result in an element of a buffer");
    tracer->store(*dest->place(), value);
  }
  return {};
}

constexpr StringRef byDelta = "value, delta, width=, mask=";
constexpr StringRef maskFirst = "mask, value, delta, width, warp_size, *, dtype=";

const python::Builtin functions[] = {
    lanewise<shuffle<Direction::Index>>("shfl_sync", "value, srcLane, width=, mask="),
    lanewise<shuffle<Direction::Xor>>("shfl_xor", byDelta),
    lanewise<shuffle<Direction::Up>>("shfl_up", byDelta),
    lanewise<shuffle<Direction::Down>>("shfl_down", byDelta),
    lanewise<shuffle<Direction::Index>>("tvm_warp_shuffle", maskFirst),
    lanewise<shuffle<Direction::Xor>>("tvm_warp_shuffle_xor", maskFirst),
    lanewise<shuffle<Direction::Up>>("tvm_warp_shuffle_up", maskFirst),
    lanewise<shuffle<Direction::Down>>("tvm_warp_shuffle_down", maskFirst),
    lanewise<reduceWarp<Operation::Add>>("warp_reduce_sum", "value"),
    lanewise<reduceWarp<Operation::Max>>("warp_reduce_max", "value"),
    lanewise<reduceWarp<Operation::Min>>("warp_reduce_min", "value"),
    lanewise<reduceWarp<Operation::And>>("warp_reduce_bitand", "value"),
    lanewise<reduceWarp<Operation::Or>>("warp_reduce_bitor", "value"),
    {"sync_warp", "mask=", syncWarp, demands},
    {"any_sync", "predicate, mask=", vote<VoteKind::Any>, demands},
    {"all_sync", "predicate, mask=", vote<VoteKind::All>, demands},
    {"ballot_sync", "predicate, mask=", vote<VoteKind::Ballot>, demands},
    {"ballot", "predicate", vote<VoteKind::Ballot>, demands},
    {"match_any_sync", "value, mask=", vote<VoteKind::MatchAny>, demands},
    {"match_all_sync", "value, mask=", vote<VoteKind::MatchAll>, demands},
    {"activemask", "", vote<VoteKind::Active>},
    {"tvm_warp_activemask", "", vote<VoteKind::Active>},
    {"syncthreads_or", "predicate", voteInBlock<VoteKind::Any>, demands},
    {"syncthreads_and", "predicate", voteInBlock<VoteKind::All>, demands},
    {"syncthreads_count", "predicate", voteInBlock<VoteKind::Count>, demands},
    {"comm_reducer", "combiner, identity", commutativeReducer, demands},
    {"tvm_thread_allreduce", "*arguments, dtype=", reduceOverThreads, demands},
};

} // namespace

ArrayRef<python::Builtin> warpFunctions() { return functions; }

} // namespace tw::language
