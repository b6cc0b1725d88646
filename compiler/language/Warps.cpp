// Exchanges among the lanes of a warp. Each becomes a `tile.shuffle` from a lane that is worked out here.
#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {
namespace {

enum class Direction : uint8_t { Index, Xor, Up, Down };

/// The tracer, if the lanes of a warp run this call together.
Tracer *warpTracer(Call &call) {
  Tracer *tracer = statementTracer(call);
  if (tracer && tracer->isInParallel())
    call.fail(Code::Unsupported, {}, "`" + call.name + "` inside `T.Parallel` is not supported");
  else if (call.has("mask") && call["mask"].index() != UINT32_MAX && call["mask"].index() != -1)
    call.fail(Code::Unsupported, "mask", "only the mask of all 32 lanes is supported yet");
  return call.failure ? nullptr : tracer;
}

Expr *laneOf(Tracer &tracer) { return tracer.exprs.apply(Operation::FloorMod, tracer.launch->thread, warpSize); }

/// A warp is cut into groups of `width` lanes. A lane whose source is past its group's end reads itself.
Expr *sourceLane(const Exprs &exprs, Direction direction, Expr *lane, Expr *operand, int64_t width) {
  Expr *first = exprs.apply(Operation::And, lane, -width);
  operand = exprs.apply(Operation::And, operand, (direction == Direction::Index ? width : warpSize) - 1);
  if (direction == Direction::Index)
    return exprs.apply(Operation::Add, first, operand);
  if (direction == Direction::Up) {
    Expr *source = exprs.apply(Operation::Sub, lane, operand);
    return exprs.select(exprs.apply(Operation::GreaterEqual, source, first), source, lane);
  }
  Expr *source = exprs.apply(direction == Direction::Xor ? Operation::Xor : Operation::Add, lane, operand);
  return exprs.select(exprs.apply(Operation::Less, source, exprs.apply(Operation::Add, first, width)), source, lane);
}

template <Direction Which>
Value shuffle(Call &call) {
  Expr *value = exprArgument(call, "value");
  Expr *operand = indexArgument(call, Which == Direction::Index ? "srcLane" : "delta");
  if (call["width"].as<Expr>() && !call["width"].index())
    return call.fail(Code::Unsupported, "width", "a width known only at run time is not supported yet");
  int64_t width = call.integer("width", warpSize);
  if (width > warpSize || !llvm::isPowerOf2_64(width))
    return call.fail(Code::BadValue, "width", "`width` must be a power of two from 1 to 32");
  Tracer *tracer = warpTracer(call);
  if (!tracer)
    return {};
  const Exprs &exprs = tracer->exprs;
  return tracer->shuffle(value, sourceLane(exprs, Which, laneOf(*tracer), exprs.cast(operand, DType::Int32), width));
}

template <Operation Which>
Value reduceWarp(Call &call) {
  Expr *value = exprArgument(call, "value");
  if (isFloat(value->dtype) && (Which == Operation::And || Which == Operation::Or))
    return call.fail(Code::TypeMismatch, "value", "`" + call.name + "` takes integers or bools");
  Tracer *tracer = warpTracer(call);
  if (!tracer)
    return {};
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value = tracer->let(value);
    Expr *partner = tracer->exprs.apply(Operation::Xor, laneOf(*tracer), distance);
    value = tracer->exprs.apply(Which, value, tracer->shuffle(value, partner));
  }
  return value;
}

Value syncWarp(Call &call) {
  if (Tracer *tracer = warpTracer(call))
    tile::SyncWarpOp::create(tracer->builder, tracer->here());
  return {};
}

constexpr StringRef deltaSignature = "value, delta, width=, mask=";

const python::Builtin functions[] = {
    {"shfl_sync", "value, srcLane, width=, mask=", shuffle<Direction::Index>, demands},
    {"shfl_xor", deltaSignature, shuffle<Direction::Xor>, demands},
    {"shfl_up", deltaSignature, shuffle<Direction::Up>, demands},
    {"shfl_down", deltaSignature, shuffle<Direction::Down>, demands},
    {"warp_reduce_sum", "value", reduceWarp<Operation::Add>, demands},
    {"warp_reduce_max", "value", reduceWarp<Operation::Max>, demands},
    {"warp_reduce_min", "value", reduceWarp<Operation::Min>, demands},
    {"warp_reduce_bitand", "value", reduceWarp<Operation::And>, demands},
    {"warp_reduce_bitor", "value", reduceWarp<Operation::Or>, demands},
    {"sync_warp", "mask=", syncWarp, demands},
};

} // namespace

ArrayRef<python::Builtin> warpFunctions() { return functions; }

Expr *Tracer::shuffle(Expr *value, Expr *lane) {
  auto operands = emit({value, lane});
  Expr *result = bound(tile::ShuffleOp::create(builder, here(), operands[0], operands[1]), value->dtype);
  result->variesByThread = value->variesByThread;
  result->variesByBlock = value->variesByBlock || lane->variesByBlock;
  return result;
}

} // namespace tw::language
