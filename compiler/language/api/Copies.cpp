// Operations that move elements one for one: copies, fills and transposes.
#include "language/api/Copies.h"

#include "language/Api.h"
#include "language/api/Layouts.h"
#include "language/checks/Traps.h"

#include "llvm/ADT/SetVector.h"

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

} // namespace

bool pairUp(Call &call, Region &source, Region &dest) {
  std::string sizes = describeRegion(source) + " but " + describeRegion(dest);
  if (source.form == Form::Point || dest.form == Form::Point) {
    auto [point, other] = source.form == Form::Point ? std::pair(&source, &dest) : std::pair(&dest, &source);
    if (!takeExtents(*point, *other))
      call.fail(Code::ShapeMismatch, {},
                describeRegion(*other) + ", which has more axes than `" + point->buffer.name + "`");
    else
      traps::checkOrigin(call, *point, point == &source);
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
  }
  if (isWrong) {
    call.fail(Code::ShapeMismatch, {}, sizes + traps::explainOpenEnd(source) + traps::explainOpenEnd(dest));
    return false;
  }
  traps::checkExtents(call, decider, follower, destDecides, sizes, isRagged);
  for (auto [own, other] : llvm::zip(decider.wideAxes(), follower.wideAxes()))
    follower.extents[other] = decider.extents[own];
  return true;
}

Expr *elementAt(Tracer &tracer, const Region &region, ArrayRef<Expr *> indices) {
  ExprList place = region.offsets;
  for (auto [axis, index] : llvm::zip(region.wideAxes(), indices))
    place[axis] = tracer.exprs.apply(Operation::Add, place[axis], index);
  return tracer.exprs.load(region.buffer, place);
}

Expr *elementAfter(Tracer &tracer, const Region &region, int64_t step) {
  return elementAfter(tracer, region, tracer.exprs.integer(step));
}

Expr *elementAfter(Tracer &tracer, const Region &region, Expr *step) {
  ExprList place = region.offsets;
  if (step->index() != 0 && !place.empty())
    place.back() = tracer.exprs.apply(Operation::Add, place.back(), step);
  return tracer.exprs.load(region.buffer, place);
}

Expr *both(const Exprs &exprs, Expr *left, Expr *right) {
  if (left->index() == 1 || right->index() == 1)
    return left->index() == 1 ? right : left;
  return exprs.apply(Operation::And, left, right);
}

Expr *isInBounds(const Exprs &exprs, const Expr &element) {
  Expr *inside = exprs.integer(1, DType::Bool);
  for (auto [index, size] : llvm::zip_equal(element.operands, element.buffer->shape)) {
    if (index->bounds.low < 0)
      inside = both(exprs, inside, exprs.apply(Operation::GreaterEqual, index, Integer{0}));
    if (index->bounds.high >= size->bounds.low)
      inside = both(exprs, inside, exprs.apply(Operation::Less, index, size));
  }
  return inside;
}

Expr *loadsAreInBounds(const Exprs &exprs, ArrayRef<Expr *> values) {
  Expr *inside = exprs.integer(1, DType::Bool);
  llvm::SmallSetVector<Expr *, 16> parts(values.begin(), values.end());
  for (size_t next = 0; next < parts.size(); ++next) {
    Expr *part = parts[next];
    if (part->kind == Expr::Kind::Load && part->buffer->scope == Scope::Global && !part->hasEffects)
      inside = both(exprs, inside, isInBounds(exprs, *part));
    // What a conditional expression loads is guarded by its author.
    if (part->touchesMemory && part->kind != Expr::Kind::Select)
      parts.insert_range(part->operands);
  }
  return inside;
}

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
  // Global accesses test their bounds themselves.
  auto isInside = [&](const Expr &element) {
    return element.buffer->scope == Scope::Global ? tracer.exprs.integer(1, DType::Bool)
                                                  : isInBounds(tracer.exprs, element);
  };
  auto each = [&](ArrayRef<Expr *> indices) {
    Expr *element = elementAt(tracer, dest, indices);
    Expr *isActive = isInside(*element);
    for (auto [index, extent, limit] : llvm::zip(indices, extents, limits))
      if (extent != limit)
        isActive = both(tracer.exprs, isActive, tracer.exprs.apply(Operation::Less, index, limit));
    Expr *value = source ? elementAt(tracer, *source, indices) : scalar;
    if (source)
      value = tracer.exprs.select(isInside(*value), value, tracer.exprs.cast(tracer.exprs.integer(0), value->dtype));
    tracer.guarded(isActive, [&] { body(*element, value); });
  };
  if (inner.buffer.scope == Scope::Local)
    tracer.grid(extents, each);
  else
    tracer.parallel(extents.empty() ? ExprList{tracer.exprs.integer(1)} : extents, tracer.python.site(), each);
}

namespace {

Value copy(Call &call) {
  Region *source = regionArgument(call, "src");
  Region *dest = regionArgument(call, "dst");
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
  if (tracer && pairUp(call, *source, *dest)) {
    emitCopy(*tracer, *source, *dest, disablesTma || call.has("loop_layout"));
    applyHintsToCopy(call, *tracer);
  }
  return {};
}

Value fillWith(Call &call, Expr *value) {
  if (call["annotations"].isNumber() && call["annotations"].asFloat() != 0)
    return call.fail(Code::BadCall, "annotations",
                     "`" + call.name +
                         "` takes a dict of annotations here; `T.fill(buffer, value)` fills with a value");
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
  // The last two axes are swapped, or else the only two that are wider than 1.
  bool areMatrices = source->wideAxes().size() == 2 && dest->wideAxes().size() == 2;
  Region *swapped = toRegion(call.python, *source);
  size_t rank = source->extents.size();
  if (rank < 2 || !source->isStatic() || !dest->isStatic())
    return call.fail(Code::Unsupported, {}, "`T.transpose` is supported only between matrices of static size");
  auto extentsOf = [](const Region &region) {
    return llvm::map_to_vector<4>(region.wideAxes(), [&](size_t axis) { return *region.extents[axis]->index(); });
  };
  bool isBatch = rank == dest->extents.size() &&
                 source->extents[rank - 1]->index() == dest->extents[rank - 2]->index() &&
                 source->extents[rank - 2]->index() == dest->extents[rank - 1]->index();
  bool swapsLast = isBatch || !areMatrices;
  size_t first = swapsLast ? rank - 2 : source->wideAxes()[0];
  size_t second = swapsLast ? rank - 1 : source->wideAxes()[1];
  std::swap(swapped->extents[first], swapped->extents[second]);
  if (extentsOf(*swapped) != extentsOf(*dest))
    return call.fail(Code::ShapeMismatch, {},
                     describeRegion(*source) + " but " + describeRegion(*dest) + ", which is not its transpose");
  ExprList extents = llvm::map_to_vector<4>(dest->wideAxes(), [&](size_t axis) { return dest->extents[axis]; });
  std::swap(swapped->offsets[first], swapped->offsets[second]);
  tracer->parallel(extents.empty() ? ExprList{tracer->exprs.integer(1)} : extents, call.python.site(),
                   [&](ArrayRef<Expr *> indices) {
                     ExprList place(ArrayRef(elementAt(*tracer, *swapped, indices)->operands));
                     std::swap(place[first], place[second]);
                     tracer->store(*elementAt(*tracer, *dest, indices), tracer->exprs.load(source->buffer, place));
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
