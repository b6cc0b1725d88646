// Operations that move elements one for one: copies, fills and atomics.
#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {
namespace {

using Form = Region::Form;
using tile::Scope;

std::string describeRegion(const Region &region) {
  return (region.form == Form::Whole ? "`" : "the slice of `") + region.buffer.name + "` is " +
         formatExtents(region.extents);
}

/// Global memory is 0, and registers are the most inner.
int innerness(const Region &region) {
  return std::min(static_cast<int>(region.buffer.scope), static_cast<int>(Scope::Fragment));
}

/// Gives a point the other side's extents, aligned to its last axes.
bool takeExtents(Region &point, const Region &other) {
  if (point.extents.size() < other.extents.size() && !other.wideAxes().empty() &&
      other.wideAxes().front() < other.extents.size() - point.extents.size())
    return false;
  for (auto [extent, theirs] : llvm::zip(llvm::reverse(point.extents), llvm::reverse(other.extents)))
    extent = theirs;
  return true;
}

/// Where the sides have different numbers of axes wider than 1, a whole buffer grows to the other side's extents.
void growWhole(Region &whole, const Region &other) {
  if (whole.form != Form::Whole)
    return;
  for (auto [extent, theirs] : llvm::zip(llvm::reverse(whole.extents), llvm::reverse(other.extents)))
    if (extent->index() == 1)
      extent = theirs;
}

/// Makes the extents of the two sides agree. The side in the innermost memory decides them.
bool pairUp(Call &call, Region &source, Region &dest) {
  std::string sizes = describeRegion(source) + " but " + describeRegion(dest);
  if (source.form == Form::Point || dest.form == Form::Point) {
    auto [point, other] = source.form == Form::Point ? std::pair(&source, &dest) : std::pair(&dest, &source);
    if (!takeExtents(*point, *other))
      call.fail(Code::ShapeMismatch, {},
                describeRegion(*other) + ", which has more axes than `" + point->buffer.name + "`");
    return !call.failure;
  }
  bool areWhole = source.form == Form::Whole && dest.form == Form::Whole;
  bool isRagged = source.wideAxes().size() != dest.wideAxes().size();
  if (isRagged && !areWhole) {
    growWhole(source, dest);
    growWhole(dest, source);
  }
  bool destDecides = innerness(dest) > innerness(source);
  Region &decider = destDecides ? dest : source;
  Region &follower = destDecides ? source : dest;
  bool isWrong = source.wideAxes().size() != dest.wideAxes().size();
  for (auto [own, other] : llvm::zip(decider.wideAxes(), follower.wideAxes())) {
    int64_t excess = constantDifference(*follower.extents[other], *decider.extents[own]).value_or(0);
    isWrong = isWrong || (excess != 0 && areWhole) || (excess > 0 && destDecides);
    isRagged = isRagged || excess != 0;
    follower.extents[other] = decider.extents[own];
  }
  if (isWrong)
    call.fail(Code::ShapeMismatch, {}, sizes);
  else if (isRagged)
    call.python.warn(Code::ShapeMismatch, sizes + "; " + formatExtents(decider.extents) +
                                              " elements are moved, because a slice's end is not a mask");
  return !isWrong;
}

/// The element of `region` at `indices`, which go with its axes wider than 1.
Expr *elementAt(Tracer &tracer, const Region &region, ArrayRef<Expr *> indices) {
  ExprList place = region.offsets;
  for (auto [axis, index] : llvm::zip(region.wideAxes(), indices))
    place[axis] = tracer.exprs.apply(Operation::Add, place[axis], index);
  return tracer.exprs.load(region.buffer, place);
}

/// Whether an element is inside its buffer; global accesses test that themselves.
Expr *isInside(Tracer &tracer, const Expr &element) {
  const Exprs &exprs = tracer.exprs;
  Expr *inside = exprs.integer(1, DType::Bool);
  for (auto [index, size] : llvm::zip_equal(element.operands, element.buffer->shape)) {
    if (element.buffer->scope == Scope::Global || (index->bounds.low >= 0 && index->bounds.high < size->bounds.low))
      continue;
    Expr *fits = exprs.apply(Operation::And, exprs.apply(Operation::GreaterEqual, index, Integer{0}),
                             exprs.apply(Operation::Less, index, size));
    inside = inside->isIntegerConstant() ? fits : exprs.apply(Operation::And, inside, fits);
  }
  return inside;
}

void when(Tracer &tracer, Expr *condition, Tracer::Body body) {
  if (!condition->isIntegerConstant())
    tracer.guarded(condition, body);
  else if (condition->bounds.low != 0)
    body();
}

/// Runs `body` in a parallel loop over `dest`, with its element and that of `source`, or else `scalar`.
/// Where a tile limits a run-time extent, the loop covers the tile and tests the extent.
void forEachElement(Tracer &tracer, const Region *source, Expr *scalar, const Region &dest,
                    llvm::function_ref<void(Expr &element, Expr *value)> body) {
  const Region &inner = source && innerness(*source) > innerness(dest) ? *source : dest;
  ExprList extents, limits;
  for (size_t axis : inner.wideAxes()) {
    limits.push_back(tracer.let(inner.extents[axis]));
    bool isCovered = !limits.back()->index() && inner.buffer.scope != Scope::Global;
    extents.push_back(isCovered ? inner.buffer.shape[axis] : limits.back());
  }
  auto each = [&](ArrayRef<Expr *> indices) {
    Expr *element = elementAt(tracer, dest, indices);
    Expr *isActive = isInside(tracer, *element);
    for (auto [index, extent, limit] : llvm::zip(indices, extents, limits))
      if (extent != limit)
        isActive = tracer.exprs.apply(Operation::And, isActive, tracer.exprs.apply(Operation::Less, index, limit));
    Expr *value = source ? elementAt(tracer, *source, indices) : scalar;
    if (source)
      value = tracer.exprs.select(isInside(tracer, *value), value,
                                  tracer.exprs.cast(tracer.exprs.integer(0), value->dtype));
    when(tracer, isActive, [&] { body(*element, value); });
  };
  if (inner.buffer.scope == Scope::Local)
    tracer.grid(extents, each);
  else
    tracer.parallel(extents.empty() ? ExprList{tracer.exprs.integer(1)} : extents, tracer.python.site(), each);
}

Value copy(Call &call) {
  Region *source = regionArgument(call, "src");
  Region *dest = regionArgument(call, "dst");
  if (call.has("loop_layout"))
    return call.fail(Code::Unsupported, "loop_layout", "`loop_layout` is not supported yet");
  if (call.failure)
    return {};
  // Between two elements it is a plain assignment, which may stand anywhere.
  if (source->form == Form::Point && dest->form == Form::Point) {
    if (Tracer *tracer = statementTracer(call))
      tracer->store(*elementAt(*tracer, *dest, {}), elementAt(*tracer, *source, {}));
    return {};
  }
  bool disablesTma = call.flag("disable_tma") ||
                     llvm::is_contained({"cp_async", "sync"}, call["prefer_instruction"].string().value_or(""));
  Tracer *tracer = tileTracer(call);
  if (tracer && pairUp(call, *source, *dest))
    emitCopy(*tracer, *source, *dest, disablesTma);
  return {};
}

Value fillWith(Call &call, Expr *value) {
  Region *dest = regionArgument(call, "buffer");
  bool isElement = dest && dest->form == Form::Point && dest->buffer.scope == Scope::Local;
  Tracer *tracer = isElement ? statementTracer(call) : tileTracer(call);
  if (!tracer)
    return {};
  for (auto [offset, extent, size] : llvm::zip_equal(dest->offsets, dest->extents, dest->buffer.shape))
    if (offset->index() && extent->index() && offset->bounds.low + extent->bounds.low > size->bounds.high)
      return call.fail(Code::ShapeMismatch, "buffer",
                       "this runs past the end of `" + dest->buffer.name + "`, which is " +
                           formatExtents(dest->buffer.shape));
  value = tracer->let(tracer->exprs.cast(value, dest->buffer.dtype));
  if (isElement) {
    tracer->store(*elementAt(*tracer, *dest, {}), value);
  } else if (dest->isStatic() && !dest->buffer.storage) {
    mlir::Value scalar = tracer->emit(value);
    tile::FillOp::create(tracer->builder, tracer->here(), scalar, tracer->emit(*dest));
  } else {
    forEachElement(*tracer, nullptr, value, *dest, [&](Expr &element, Expr *each) { tracer->store(element, each); });
  }
  return {};
}

Value transpose(Call &call) {
  Region *source = regionArgument(call, "src");
  Region *dest = regionArgument(call, "dst");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  auto from = source->wideAxes();
  auto to = dest->wideAxes();
  if (from.size() != 2 || to.size() != 2 || !source->isStatic() || !dest->isStatic())
    return call.fail(Code::Unsupported, {}, "`T.transpose` is supported only between matrices of static size");
  ExprList extents{dest->extents[to[0]], dest->extents[to[1]]};
  if (source->extents[from[1]]->index() != extents[0]->index() ||
      source->extents[from[0]]->index() != extents[1]->index())
    return call.fail(Code::ShapeMismatch, {},
                     describeRegion(*source) + " but " + describeRegion(*dest) + ", which is not its transpose");
  tracer->parallel(extents, call.python.site(), [&](ArrayRef<Expr *> indices) {
    tracer->store(*elementAt(*tracer, *dest, indices), elementAt(*tracer, *source, {indices[1], indices[0]}));
  });
  return {};
}

/// Row `r` of the matrix is an output pixel, and column `c` a kernel row, a kernel column and a channel.
Value imageToColumns(Call &call) {
  Region *image = regionArgument(call, "img");
  Region *matrix = regionArgument(call, "col");
  auto [rowStep, columnStep, kernel, stride, dilation, pad] =
      std::array{indexArgument(call, "nhw_step"), indexArgument(call, "c_step"),   indexArgument(call, "kernel"),
                 indexArgument(call, "stride"),   indexArgument(call, "dilation"), indexArgument(call, "pad")};
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  if (image->form != Form::Whole || image->buffer.scope != Scope::Global || image->extents.size() != 4 ||
      matrix->wideAxes().size() != 2 || matrix->extents.size() != 2 || !matrix->isStatic())
    return call.fail(Code::Unsupported, {},
                     "`" + call.name + "` is supported only from a whole NHWC tensor to a matrix");
  const Exprs &exprs = tracer->exprs;
  auto add = [&](Expr *left, Expr *right) { return exprs.apply(Operation::Add, left, right); };
  auto mul = [&](Expr *left, Expr *right) { return exprs.apply(Operation::Mul, left, right); };
  auto div = [&](Expr *left, Expr *right) { return exprs.apply(Operation::FloorDiv, left, right); };
  auto mod = [&](Expr *left, Expr *right) { return exprs.apply(Operation::FloorMod, left, right); };
  Expr *reach =
      exprs.apply(Operation::Sub, add(pad, pad), add(mul(add(kernel, exprs.integer(-1)), dilation), exprs.integer(1)));
  Expr *height = add(div(add(image->extents[1], reach), stride), exprs.integer(1));
  Expr *width = add(div(add(image->extents[2], reach), stride), exprs.integer(1));
  Expr *channels = image->extents[3];
  auto position = [&](Expr *pixel, Expr *tap) {
    return exprs.apply(Operation::Sub, add(mul(pixel, stride), mul(tap, dilation)), pad);
  };
  tracer->parallel(matrix->extents, call.python.site(), [&](ArrayRef<Expr *> indices) {
    Expr *row = add(mul(rowStep, matrix->extents[0]), indices[0]);
    Expr *column = add(mul(columnStep, matrix->extents[1]), indices[1]);
    Expr *tap = div(column, channels);
    tracer->store(*elementAt(*tracer, *matrix, indices),
                  exprs.load(image->buffer,
                             {div(row, mul(height, width)), position(mod(div(row, width), height), div(tap, kernel)),
                              position(mod(row, width), mod(tap, kernel)), mod(column, channels)}));
  });
  return {};
}

Expr *atomicOn(Tracer &tracer, Operation operation, const Expr &element, Expr *value) {
  ExprList operands(ArrayRef(element.operands));
  operands.push_back(tracer.exprs.cast(value, element.dtype));
  Expr *atomic = tracer.exprs.make(Expr::Kind::Atomic, element.dtype, operands);
  atomic->operation = operation;
  atomic->buffer = element.buffer;
  atomic->touchesMemory = atomic->variesByThread = true;
  return atomic;
}

Region *atomicTarget(Call &call) {
  Region *dest = regionArgument(call, "dst");
  if (dest && dest->buffer.scope != Scope::Global && dest->buffer.scope != Scope::Shared)
    call.fail(Code::Unsupported, "dst",
              "an atomic is supported only on global and shared memory; the destination comes first");
  if (call.has("memory_order") && call.string("memory_order") != "relaxed")
    call.fail(Code::Unsupported, "memory_order", "only relaxed atomics are supported yet");
  return dest;
}

template <Operation Which>
Value atomic(Call &call) {
  Region *dest = atomicTarget(call);
  bool isTileSource = call["value"].as<Buffer>() || call["value"].as<Region>();
  bool isScalar = dest && dest->form == Form::Point && !isTileSource;
  Region *source = isTileSource ? regionArgument(call, "value") : nullptr;
  Expr *scalar = isTileSource ? nullptr : exprArgument(call, "value");
  if (Tracer *tracer = activeTracer(call.python); tracer && isScalar && call.flag("return_prev"))
    return atomicOn(*tracer, Which, *elementAt(*tracer, *dest, {}), scalar);
  if (call.flag("return_prev"))
    return call.fail(Code::BadCall, "return_prev", "`return_prev` applies only to an atomic on one element");
  Tracer *tracer = isScalar ? statementTracer(call) : tileTracer(call);
  if (!tracer)
    return {};
  auto update = [&](Expr &element, Expr *value) { tracer->let(atomicOn(*tracer, Which, element, value)); };
  if (isScalar) {
    update(*elementAt(*tracer, *dest, {}), scalar);
    return {};
  }
  // As in a copy, an element written out as the source is an origin.
  if (scalar && scalar->kind == Expr::Kind::Load && !scalar->operands.empty())
    source = toRegion(call.python, scalar);
  if (!source || pairUp(call, *source, *dest))
    forEachElement(*tracer, source, source ? nullptr : tracer->let(scalar), *dest, update);
  return {};
}

/// Both arguments are the first of `Count` consecutive elements.
template <int Count>
Value atomicAddMany(Call &call) {
  Region *dest = atomicTarget(call);
  Region *source = regionArgument(call, "value");
  if (call.flag("return_prev") || (source && (source->offsets.empty() || source->buffer.scope == Scope::Fragment)))
    return call.fail(Code::Unsupported, {}, "this form of `" + call.name + "` is not supported yet");
  Tracer *tracer = statementTracer(call);
  if (!tracer || dest->offsets.empty())
    return {};
  auto next = [&](const Region &region, int step) {
    ExprList place = region.offsets;
    place.back() = tracer->exprs.apply(Operation::Add, place.back(), step);
    return tracer->exprs.load(region.buffer, place);
  };
  for (int step = 0; step < Count; ++step)
    tracer->let(atomicOn(*tracer, Operation::Add, *next(*dest, step), next(*source, step)));
  return {};
}

constexpr StringRef imageSignature =
    "img, col, nhw_step, c_step, kernel, stride, dilation, pad, eviction_policy=, annotations=";

const python::Builtin functions[] = {
    {"copy",
     "src, dst, coalesced_width=, disable_tma=, eviction_policy=, *, prefer_instruction=, annotations=, loop_layout=",
     copy, demands},
    {"fill", "buffer, value, annotations=", [](Call &call) { return fillWith(call, exprArgument(call, "value")); },
     demands},
    {"clear", "buffer, annotations=", [](Call &call) { return fillWith(call, Exprs(call.python).integer(0)); },
     demands},
    {"transpose", "src, dst, annotations=", transpose, demands},
    {"im2col", imageSignature, imageToColumns, demands},
    {"c2d_im2col", imageSignature, imageToColumns, demands},
    {"atomic_add", "dst, value, memory_order=, return_prev=, use_tma=, annotations=", atomic<Operation::Add>, demands},
    {"atomic_max", "dst, value, memory_order=, return_prev=, annotations=", atomic<Operation::Max>, demands},
    {"atomic_min", "dst, value, memory_order=, return_prev=, annotations=", atomic<Operation::Min>, demands},
    {"atomic_addx2", "dst, value, return_prev=", atomicAddMany<2>, demands},
    {"atomic_addx4", "dst, value, return_prev=", atomicAddMany<4>, demands},
};

} // namespace

ArrayRef<python::Builtin> copyFunctions() { return functions; }

void emitCopy(Tracer &tracer, const Region &source, const Region &dest, bool disablesTma) {
  if (!source.isStatic() || !dest.isStatic() || source.buffer.storage || dest.buffer.storage)
    return forEachElement(tracer, &source, nullptr, dest,
                          [&](Expr &element, Expr *value) { tracer.store(element, value); });
  mlir::Value from = tracer.emit(source);
  tile::CopyOp::create(tracer.builder, tracer.here(), from, tracer.emit(dest), disablesTma);
}

} // namespace tw::language
