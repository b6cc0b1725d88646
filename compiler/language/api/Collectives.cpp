// Reductions and scans.
#include "language/Api.h"
#include "language/api/Copies.h"
#include "language/api/Operands.h"
#include "language/checks/Advice.h"
#include "language/checks/Traps.h"
#include "support/Text.h"

namespace tw::language {
namespace {

using tile::Combiner;
using tile::Scope;

size_t axisArgument(Call &call, const Region *region, int64_t fallback) {
  int64_t axis = call.integer("dim", fallback);
  auto rank = static_cast<int64_t>(region ? region->extents.size() : 0);
  if (axis < -rank || axis >= rank)
    call.fail(Code::ShapeMismatch, "dim",
              region ? quoted(*region) + " is " + formatExtents(region->extents) + ", so it has no axis " +
                           std::to_string(axis)
                     : "");
  return axis < 0 ? axis + rank : axis;
}

void emitReduce(Call &call, Tracer &tracer, Combiner combiner, Region &source, Region &dest, size_t axis, bool clears) {
  Operand from(call, tracer, source, true);
  Operand into(call, tracer, dest, !clears);
  tile::ReduceOp::create(tracer.builder, tracer.here(), combiner, from.value, into.value, axis, clears, nullptr);
  into.writeBack();
}

Expr *ifNan(const Exprs &exprs, Expr *value, Expr *otherwise) {
  return exprs.select(exprs.apply(Operation::NotEqual, value, value), value, otherwise);
}

/// A sum of nothing but each line's NaNs is NaN exactly where a maximum that keeps them is.
void reduceKeepingNans(Call &call, Tracer &tracer, Combiner combiner, Region &source, Region &dest, size_t axis) {
  const Exprs &exprs = tracer.exprs;
  auto nansOf = [&](const Region &region, bool isRead) -> Region * {
    Buffer *buffer = allocate(call, region.extents, dest.buffer.dtype,
                              region.buffer.scope == Scope::Local ? Scope::Local : Scope::Fragment);
    if (!buffer)
      return nullptr;
    buffer->adoptName(region.buffer.name + ".nans");
    Region *nans = toRegion(call.python, buffer);
    if (isRead)
      forEachElement(tracer, &region, nullptr, *nans, [&](Expr &element, Expr *value) {
        tracer.store(element, ifNan(exprs, exprs.cast(value, buffer->dtype), exprs.real(0, buffer->dtype)));
      });
    return nans;
  };
  bool clears = call.flag("clear", true);
  Region *each = nansOf(source, true);
  Region *any = nansOf(dest, !clears);
  if (call.failure)
    return;
  emitReduce(call, tracer, Combiner::Sum, *each, *any, axis, clears);
  emitReduce(call, tracer, combiner, source, dest, axis, clears);
  forEachElement(tracer, any, nullptr, dest,
                 [&](Expr &element, Expr *nan) { tracer.store(element, ifNan(exprs, nan, &element)); });
}

bool checkReducedShape(Call &call, const Region &source, const Region &dest, size_t axis) {
  auto without = [&](size_t removed) {
    auto kept = sizesOf(source);
    kept.erase(kept.begin() + removed);
    return kept;
  };
  auto fits = [&](size_t removed) { return tile::squeeze(without(removed)) == tile::squeeze(sizesOf(dest)); };
  if (fits(axis))
    return true;
  call.fail(Code::ShapeMismatch, "out",
            "reducing " + quoted(source) + " " + formatExtents(source.extents) + " along axis " + llvm::Twine(axis) +
                " leaves " + formatShape(without(axis)) + ", but " + quoted(dest) + " is " +
                formatExtents(dest.extents));
  for (size_t other = 0; other < source.extents.size(); ++other)
    if (fits(other))
      offerArgument(call, call.find("reduce_type") ? 3 : 2, "dim", llvm::Twine(other));
  return false;
}

Value reduceWith(Call &call, Combiner combiner) {
  Region *source = tileArgument(call, "buffer");
  // A `T.alloc_var` may take the result of a local buffer.
  Region *dest = toRegion(call.python, call["out"]);
  dest = dest && dest->offsets.empty() ? regionArgument(call, "out") : tileArgument(call, "out");
  size_t axis = axisArgument(call, source, -1);
  bool clears = call.flag("clear", true);
  if (call.integer("batch", 1) < 1)
    call.mismatch("batch", "a positive int");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  if (!checkReducedShape(call, *source, *dest, axis))
    return {};
  if (isSubByte(dest->buffer.dtype) && dest->buffer.dtype != DType::Bool)
    return call.fail(Code::TypeMismatch, "out",
                     "a reduction needs a result of at least 8 bits, but " + quoted(*dest) + " is " +
                         nameOf(dest->buffer.dtype));
  if (combiner >= Combiner::BitAnd && (isFloat(source->buffer.dtype) || isFloat(dest->buffer.dtype)))
    return call.fail(Code::TypeMismatch, {}, "`" + call.name + "` takes integers or bools");
  if ((source->buffer.scope == Scope::Local) != (dest->buffer.scope == Scope::Local))
    return call.fail(Code::Unsupported, {}, "a reduction between a local buffer and a tile is not supported");
  auto sameSize = [](Expr *extent, Expr *size) { return extent->index() == size->index(); };
  if (source->buffer.scope == Scope::Fragment && !llvm::equal(source->extents, source->buffer.shape, sameSize)) {
    traps::reportFragmentSlice(call, *source);
    Buffer *part = allocateLike(call, *source);
    if (!part)
      return {};
    emitCopy(*tracer, *source, *toRegion(call.python, part));
    source = toRegion(call.python, part);
  }
  if (!call.flag("nan_propagate"))
    emitReduce(call, *tracer, combiner, *source, *dest, axis, clears);
  else if (dest->buffer.dtype == DType::Float16 || dest->buffer.dtype == DType::BFloat16)
    reduceKeepingNans(call, *tracer, combiner, *source, *dest, axis);
  else
    call.fail(Code::TypeMismatch, "nan_propagate",
              "`nan_propagate` needs a float16 or bfloat16 result, but " + quoted(*dest) + " is " +
                  nameOf(dest->buffer.dtype));
  return {};
}

template <Combiner Which>
Value reduce(Call &call) {
  return reduceWith(call, Which);
}

Value reduceByName(Call &call) {
  std::optional<Combiner> combiner = tile::symbolizeCombiner(call.string("reduce_type"));
  return combiner && *combiner <= Combiner::BitXor ? reduceWith(call, *combiner)
                                                   : call.mismatch("reduce_type", "a name such as 'sum' or 'max'");
}

template <Combiner Which>
Value scan(Call &call) {
  Region *source = tileArgument(call, "src");
  Region *dest = call.has("dst") ? tileArgument(call, "dst") : source;
  size_t axis = axisArgument(call, source, 0);
  bool isReversed = call.flag("reverse");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  if (sizesOf(*source) != sizesOf(*dest))
    return call.fail(Code::ShapeMismatch, "dst",
                     quoted(*source) + " is " + formatExtents(source->extents) + " but " + quoted(*dest) + " is " +
                         formatExtents(dest->extents));
  if (dest->buffer.scope == Scope::Local)
    return call.fail(Code::Unsupported, {}, "a scan of a local buffer is not supported yet");
  if (&source->buffer != &dest->buffer || (source != dest && source->form != Region::Form::Whole))
    emitCopy(*tracer, *source, *dest);
  Operand target(call, *tracer, *dest, true);
  tile::ScanOp::create(tracer->builder, tracer->here(), Which, target.value, axis, isReversed);
  target.writeBack();
  return {};
}

constexpr StringRef reduceSignature = "buffer, out, dim=, clear=, batch=, annotations=";
constexpr StringRef extremeSignature = "buffer, out, dim=, clear=, batch=, nan_propagate=, annotations=";
constexpr StringRef scanSignature = "src, dst=, dim=, reverse=, annotations=";

const python::Builtin functions[] = {
    {"reduce", "buffer, out, reduce_type, dim, clear, batch=, nan_propagate=, annotations=", reduceByName, demands},
    {"reduce_sum", reduceSignature, reduce<Combiner::Sum>, demands},
    {"reduce_max", extremeSignature, reduce<Combiner::Max>, demands},
    {"reduce_min", extremeSignature, reduce<Combiner::Min>, demands},
    {"reduce_absmax", extremeSignature, reduce<Combiner::AbsMax>, demands},
    {"reduce_abssum", "buffer, out, dim=, batch=, annotations=", reduce<Combiner::AbsSum>, demands},
    {"reduce_bitand", reduceSignature, reduce<Combiner::BitAnd>, demands},
    {"reduce_bitor", reduceSignature, reduce<Combiner::BitOr>, demands},
    {"reduce_bitxor", reduceSignature, reduce<Combiner::BitXor>, demands},
    {"cumsum", scanSignature, scan<Combiner::Sum>, demands},
    {"cummax", scanSignature, scan<Combiner::Max>, demands},
};

} // namespace

ArrayRef<python::Builtin> collectiveFunctions() { return functions; }

} // namespace tw::language
