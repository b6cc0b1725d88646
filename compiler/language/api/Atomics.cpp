// Atomic updates, loads and stores, of one element or of a tile.
#include "language/Api.h"
#include "language/api/Copies.h"
#include "language/api/Vectors.h"

namespace tw::language {
namespace {

using tile::Combiner;
using tile::Order;
using tile::Scope;

Expr *atomicOn(Tracer &tracer, Combiner combiner, Order order, const Expr &element, Expr *value) {
  auto [buffer, operands] = tracer.place(*element.buffer, element.operands);
  operands.push_back(tracer.exprs.cast(value, element.dtype));
  auto build = [=, target = buffer->value](Tracer &active, mlir::Location location, ArrayRef<mlir::Value> values) {
    return tile::AtomicOp::create(active.builder, location, values.back().getType(), combiner, values.back(), target,
                                  values.drop_back(), order);
  };
  Expr *atomic = tracer.exprs.effect(element.dtype, operands, build);
  atomic->buffer = buffer;
  Expr *safe = element.buffer->safeValue;
  return safe ? tracer.exprs.select(isInBounds(tracer.exprs, element), atomic, safe) : atomic;
}

/// An update whose value comes from outside a tensor is skipped. Adding the zero that is read there comes to the same.
Expr *happens(Tracer &tracer, Combiner combiner, Expr *value) {
  Expr *bare = value;
  while (bare->kind == Expr::Kind::Cast)
    bare = bare->operands[0];
  bool addsZero = combiner == Combiner::Sum && bare->kind == Expr::Kind::Load && !bare->buffer->safeValue;
  return loadsAreInBounds(tracer.exprs, addsZero ? ArrayRef<Expr *>() : ArrayRef(value));
}

Order orderOf(Call &call, Order usual, ArrayRef<Order> wrong = {}) {
  if (!call.has("memory_order"))
    return usual;
  StringRef name = call.string("memory_order");
  std::optional<Order> order = name == "consume" ? Order::Acquire : tile::symbolizeOrder(name);
  if (!order || llvm::is_contained(wrong, *order))
    call.fail(Code::BadValue, "memory_order", "`" + call.name + "` has no memory order '" + name + "'");
  return order.value_or(usual);
}

Region *targetOf(Call &call, StringRef parameter) {
  Region *target = regionArgument(call, parameter);
  if (target && target->buffer.scope != Scope::Global && target->buffer.scope != Scope::Shared)
    call.fail(Code::Unsupported, parameter,
              "an atomic is supported only on global and shared memory; the destination comes first");
  return target;
}

/// Where TMA cannot do it, threads do.
bool updateWithTma(Call &call, Tracer &tracer, Combiner combiner, const Region &source, const Region &dest) {
  if (!call.flag("use_tma") || !call.python.gpu.hasTma() || source.buffer.scope != Scope::Shared ||
      dest.buffer.scope != Scope::Global || source.buffer.dtype != dest.buffer.dtype || !source.isStatic() ||
      !dest.isStatic() || dest.buffer.storage)
    return false;
  mlir::Value from = tracer.emit(source);
  tile::TmaStoreOp::create(tracer.builder, tracer.here(), from, tracer.emit(dest), false, combiner);
  return true;
}

template <Combiner Which>
Value update(Call &call) {
  Region *dest = targetOf(call, "dst");
  Order order = orderOf(call, Order::Relaxed);
  bool isTileSource = call["value"].as<Buffer>() || call["value"].as<Region>();
  bool isScalar = dest && dest->form == Region::Form::Point && !isTileSource;
  Region *source = isTileSource ? regionArgument(call, "value") : nullptr;
  Expr *scalar = isTileSource ? nullptr : exprArgument(call, "value");
  if (dest && Which == Combiner::BitOr && !isInteger(dest->buffer.dtype))
    return call.fail(Code::TypeMismatch, "dst",
                     "`" + call.name + "` takes integers, not " + nameOf(dest->buffer.dtype));
  if (call.flag("return_prev") && !isScalar)
    return call.fail(Code::BadCall, "return_prev", "`return_prev` applies only to an atomic on one element");
  Tracer *tracer = call.flag("return_prev") ? launchTracer(call) : isScalar ? statementTracer(call) : tileTracer(call);
  if (!tracer)
    return {};
  if (isScalar) {
    Expr *atomic = atomicOn(*tracer, Which, order, *elementAt(*tracer, *dest), scalar);
    if (call.flag("return_prev"))
      return atomic;
    tracer->guarded(happens(*tracer, Which, scalar), [&] { tracer->let(atomic); });
    return {};
  }
  // Unlike in a copy, a source of one element is no origin: it goes into every element of the destination.
  if (source && source->wideAxes().empty() && !dest->wideAxes().empty() &&
      (source->form != Region::Form::Whole || dest->form != Region::Form::Whole)) {
    scalar = elementAt(*tracer, *source);
    source = nullptr;
  }
  if (source && (!pairUp(call, *source, *dest) || updateWithTma(call, *tracer, Which, *source, *dest)))
    return {};
  auto each = [&](Expr &element, Expr *value) {
    tracer->guarded(happens(*tracer, Which, value),
                    [&] { tracer->let(atomicOn(*tracer, Which, order, element, value)); });
  };
  // Each thread has a local source of its own, but an element that they all name is updated once.
  if (source && source->buffer.scope == Scope::Local && dest->isStatic() &&
      llvm::none_of(dest->offsets, [](Expr *offset) { return offset->variesByThread; })) {
    ExprList extents;
    for (size_t axis : dest->wideAxes())
      extents.push_back(dest->extents[axis]);
    tracer->parallel(
        extents.empty() ? ExprList{tracer->exprs.integer(1)} : extents, call.python.site(),
        [&](ArrayRef<Expr *> at) { each(*elementAt(*tracer, *dest, at), elementAt(*tracer, *source, at)); });
    return {};
  }
  forEachElement(*tracer, source, source ? nullptr : tracer->let(scalar), *dest, each);
  return {};
}

/// Both arguments are the first of `Count` consecutive elements.
template <int Count>
Value addMany(Call &call) {
  for (python::Argument &argument : call.named)
    if (auto *vector = argument.value.as<Vector>(); vector && argument.name == "dst")
      argument.value = vector->lanes[0];
  Region *dest = targetOf(call, "dst");
  auto *vector = call["value"].as<Vector>();
  Region *source = vector ? nullptr : regionArgument(call, "value");
  if (vector ? vector->lanes.size() != Count : source && source->offsets.empty())
    return call.mismatch("value", "the first of " + llvm::Twine(Count) + " consecutive elements");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  // A loop can become one wide instruction; a fragment's layout is found from constant indices.
  if (source && source->buffer.scope != Scope::Fragment && !call.flag("return_prev")) {
    tracer->grid(tracer->exprs.integer(Count), [&](ArrayRef<Expr *> step) {
      tracer->let(atomicOn(*tracer, Combiner::Sum, Order::Relaxed, *elementAfter(*tracer, *dest, step[0]),
                           elementAfter(*tracer, *source, step[0])));
    });
    return {};
  }
  ExprList old;
  for (int step = 0; step < Count; ++step)
    old.push_back(tracer->let(atomicOn(*tracer, Combiner::Sum, Order::Relaxed, *elementAfter(*tracer, *dest, step),
                                       vector ? vector->lanes[step] : elementAfter(*tracer, *source, step))));
  return call.flag("return_prev") ? makeVector(call.python, old) : Value();
}

Value load(Call &call) {
  Region *source = targetOf(call, "src");
  Order order = orderOf(call, Order::Sequential, {Order::Release, Order::AcquireRelease});
  Tracer *tracer = launchTracer(call);
  return tracer ? atomicOn(*tracer, Combiner::Keep, order, *elementAt(*tracer, *source), tracer->exprs.integer(0))
                : Value();
}

Value store(Call &call) {
  Region *dest = targetOf(call, "dst");
  Expr *value = exprArgument(call, "src");
  Order order = orderOf(call, Order::Sequential, {Order::Acquire, Order::AcquireRelease});
  if (Tracer *tracer = statementTracer(call))
    tracer->let(atomicOn(*tracer, Combiner::Replace, order, *elementAt(*tracer, *dest), value));
  return {};
}

constexpr StringRef extremumSignature = "dst, value, memory_order=, return_prev=, annotations=";

const python::Builtin functions[] = {
    {"atomic_add", "dst, value, memory_order=, return_prev=, use_tma=, annotations=", update<Combiner::Sum>, demands},
    {"atomic_max", extremumSignature, update<Combiner::Max>, demands},
    {"atomic_min", extremumSignature, update<Combiner::Min>, demands},
    {"atomic_or", "dst, value, memory_order=", update<Combiner::BitOr>, demands},
    {"atomic_addx2", "dst, value, return_prev=", addMany<2>, demands},
    {"atomic_addx4", "dst, value, return_prev=", addMany<4>, demands},
    {"atomic_load", "src, memory_order=", load, demands},
    {"atomic_store", "dst, src, memory_order=", store, demands},
};

} // namespace

ArrayRef<python::Builtin> atomicFunctions() { return functions; }

} // namespace tw::language
