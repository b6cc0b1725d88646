#include "language/api/Vectors.h"

#include "ir/Scalars.h"
#include "language/Api.h"
#include "language/Tracer.h"
#include "language/api/Copies.h"

namespace tw::language {
namespace {

DType unsignedOfWidth(int bits) { return *parseDType("uint" + std::to_string(bits)); }

/// Between dtypes of one width.
Expr *bitcast(const Exprs &exprs, Expr *value, DType dtype) {
  if (value->dtype == dtype)
    return value;
  if (!isFloat(value->dtype) && !isFloat(dtype))
    return exprs.cast(value, dtype);
  DType bits = unsignedOfWidth(bitsOf(dtype));
  if (!isFloat(value->dtype))
    return exprs.make(Expr::Kind::Bitcast, dtype, exprs.cast(value, bits));
  return isFloat(dtype) ? exprs.make(Expr::Kind::Bitcast, dtype, value)
                        : exprs.cast(exprs.make(Expr::Kind::Bitcast, bits, value), dtype);
}

int64_t checkedLength(Call &call, const Region &region) {
  if (lengthOf(region) == 0)
    call.fail(Code::Unsupported, {},
              "a slice is a value only along its last axis, with a fixed length of at most 64; `T.copy` takes others");
  return call.failure ? 1 : lengthOf(region);
}

/// A local buffer through which a short loop moves the lanes, so that it becomes one wide access; null if that
/// would gain nothing, or no statement may stand here.
Buffer *stagingFor(Call &call, const Region &origin, int64_t count) {
  Tracer *tracer = activeTracer(call.python);
  bool isInMemory = origin.buffer.scope == tile::Scope::Global || origin.buffer.scope == tile::Scope::Shared;
  if (count < 2 || !isInMemory || !tracer || !tracer->launch || tracer->isInParallel() || tracer->isInExpression())
    return nullptr;
  return allocateLanes(call, origin.buffer.dtype, count);
}

} // namespace

int64_t lengthOf(const Region &region) {
  bool isRow = llvm::all_of(llvm::drop_end(region.extents), [](Expr *extent) { return extent->index() == 1; });
  int64_t length = region.extents.back()->index().value_or(0);
  return isRow && length <= maxLanes ? length : 0;
}

Expr *laneAfter(const Exprs &exprs, const Region &origin, Expr *step, int64_t count) {
  ExprList indices = origin.offsets;
  if (indices.empty())
    return exprs.load(origin.buffer, {});
  indices.back() = exprs.apply(Operation::Add, indices.back(), step);
  ArrayRef<Expr *> shape = origin.buffer.shape;
  bool isSlice = origin.extents.back()->index() == count;
  if (!isSlice && shape.size() > 1 && shape.back()->index().value_or(count) % count != 0)
    indices = reshapeIndices(exprs, indices, shape, shape);
  return exprs.load(origin.buffer, indices);
}

Buffer *allocateLanes(Call &call, DType dtype, int64_t count) {
  Buffer *buffer = allocate(call, Exprs(call.python).integer(count), dtype, tile::Scope::Local);
  if (buffer)
    buffer->adoptName("lanes");
  return buffer;
}

std::optional<Value> vectorAttribute(Interpreter &python, Value vector, StringRef member) {
  if (member != "astype")
    return std::nullopt;
  return python.make<python::Partial>(*findBuiltin(python, mathFunctions(), "cast", {}, "T."),
                                      python::Argument{vector});
}

std::optional<Value> Vector::attribute(Interpreter &python, StringRef member) {
  return member == "dtype" ? dtypeObject(python, vectorName(lanes[0]->dtype, lanes.size()))
                           : vectorAttribute(python, this, member);
}

std::optional<Value> Vector::unary(Interpreter &python, syntax::Op op) { return unaryOnLanes(python, op, this); }

std::optional<Value> Vector::binary(Interpreter &python, syntax::Op op, Value left, Value right) {
  return binaryOnLanes(python, op, left, right);
}

Value Vector::truth(Interpreter &python) { return toExpr(python, this); }

Value makeVector(Interpreter &python, ExprList lanes) {
  return lanes.size() == 1 ? Value(lanes[0]) : python.make<Vector>(std::move(lanes));
}

ExprList lanesOf(Call &call, Value value) {
  if (auto *vector = value.as<Vector>())
    return vector->lanes;
  if (auto *region = value.as<Region>()) {
    int64_t length = checkedLength(call, *region);
    Tracer *tracer = activeTracer(call.python);
    if (!tracer || !region->boundAt || !region->boundIn->isOpen)
      return loadLanes(call, *region, length);
    mlir::OpBuilder::InsertionGuard guard(tracer->builder);
    tracer->builder.setInsertionPoint(region->boundAt);
    return llvm::map_to_vector<4>(loadLanes(call, *region, length), [&](Expr *lane) { return tracer->let(lane); });
  }
  Value scalar = toExpr(call.python, value);
  return {call.check(scalar) ? scalar.as<Expr>() : Exprs(call.python).integer(1)};
}

Value mapLanes(Interpreter &python, ArrayRef<Value> operands, llvm::function_ref<Value(ArrayRef<Value>)> function) {
  Call call(python, "a vector", {});
  std::vector<ExprList> vectors;
  size_t count = 1;
  for (Value operand : operands) {
    size_t own = vectors.emplace_back(isVector(operand) ? lanesOf(call, operand) : ExprList()).size();
    if (own > 1 && count > 1 && own != count)
      call.fail(Code::TypeMismatch, {},
                "vectors of " + llvm::Twine(count) + " and " + llvm::Twine(own) + " lanes do not mix");
    count = std::max(count, own);
  }
  ExprList results;
  for (size_t lane = 0; lane < count && !call.failure; ++lane) {
    Values scalars = operands;
    for (auto [scalar, lanes] : llvm::zip_equal(scalars, vectors))
      scalar = lanes.empty() ? scalar : lanes[lane % lanes.size()];
    results.push_back(lanesOf(call, function(scalars))[0]);
  }
  return call.failure ? call.failure : makeVector(python, results);
}

Value unaryOnLanes(Interpreter &python, syntax::Op op, Value operand) {
  return mapLanes(python, operand, [&](ArrayRef<Value> lane) { return python.unary(op, lane[0]); });
}

std::optional<Value> binaryOnLanes(Interpreter &python, syntax::Op op, Value left, Value right) {
  if (left.isNone() || right.isNone())
    return std::nullopt;
  return mapLanes(python, {left, right}, [&](ArrayRef<Value> lane) { return python.binary(op, lane[0], lane[1]); });
}

Value callOnLanes(Call &call, Value (*function)(Call &)) {
  if (llvm::none_of(call.named, [](const python::Argument &argument) { return isVector(argument.value); }))
    return function(call);
  auto operands = llvm::map_to_vector(call.named, [](const python::Argument &argument) { return argument.value; });
  return mapLanes(call.python, operands, [&](ArrayRef<Value> scalars) {
    for (auto [argument, scalar] : llvm::zip_equal(call.named, scalars))
      argument.value = scalar;
    Value result = function(call);
    return call.failure ? call.failure : result;
  });
}

ExprList reinterpretLanes(const Exprs &exprs, ArrayRef<Expr *> lanes, DType dtype) {
  int from = bitsOf(lanes[0]->dtype);
  int to = bitsOf(dtype);
  if (from == to)
    return llvm::map_to_vector<4>(lanes, [&](Expr *lane) { return bitcast(exprs, lane, dtype); });
  DType wide = unsignedOfWidth(std::max(from, to));
  auto shifted = [&](Operation direction, Expr *lane, int bits) {
    return exprs.apply(direction, exprs.cast(bitcast(exprs, lane, unsignedOfWidth(from)), wide),
                       exprs.integer(bits, wide));
  };
  ExprList result;
  for (int start = 0; start < from * std::ssize(lanes); start += to) {
    Expr *bits = shifted(Operation::ShiftRight, lanes[start / from], start % from);
    for (int filled = from; filled < to; filled += from)
      bits = exprs.apply(Operation::Or, bits, shifted(Operation::ShiftLeft, lanes[(start + filled) / from], filled));
    result.push_back(bitcast(exprs, exprs.cast(bits, unsignedOfWidth(to)), dtype));
  }
  return result;
}

ExprList loadLanes(Call &call, const Region &origin, int64_t count) {
  Exprs exprs(call.python);
  Tracer *tracer = activeTracer(call.python);
  Buffer *staging = stagingFor(call, origin, count);
  if (staging)
    tracer->grid(exprs.integer(count), [&](ArrayRef<Expr *> step) {
      tracer->store(*exprs.load(*staging, step), laneAfter(exprs, origin, step[0], count));
    });
  ExprList lanes;
  for (int64_t lane = 0; lane < count; ++lane)
    lanes.push_back(staging ? tracer->let(exprs.load(*staging, exprs.integer(lane)))
                            : laneAfter(exprs, origin, exprs.integer(lane), count));
  return lanes;
}

void storeLanes(Call &call, const Region &origin, ArrayRef<Expr *> lanes) {
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return;
  const Exprs &exprs = tracer->exprs;
  int64_t count = std::ssize(lanes);
  // All is read before anything is written.
  Region &fixed = *toRegion(call.python, origin);
  for (Expr *&offset : fixed.offsets)
    offset = tracer->let(offset);
  auto values = llvm::map_to_vector(lanes, [&](Expr *lane) { return tracer->let(lane); });
  Buffer *staging = stagingFor(call, origin, count);
  for (auto [lane, value] : llvm::enumerate(values)) {
    Expr *step = exprs.integer(lane);
    tracer->store(staging ? *exprs.load(*staging, step) : *laneAfter(exprs, fixed, step, count), value);
  }
  if (staging)
    tracer->grid(exprs.integer(count), [&](ArrayRef<Expr *> step) {
      tracer->store(*laneAfter(exprs, fixed, step[0], count), exprs.load(*staging, step));
    });
}

Lanes elementsArgument(Call &call, ExprList &shape) {
  // A `T.ptr` is an address of 64 bits.
  if (dtypeNameOf(call["dtype"]) == "handle")
    return {DType::Int64, 1};
  Lanes lanes = lanesArgument(call, "dtype");
  if (lanes.count > 1 && (shape.empty() || call.has("strides")))
    call.fail(Code::Unsupported, "dtype", "a buffer of vectors is supported only if it has an axis and is dense");
  else if (lanes.count > 1)
    shape.back() = Exprs(call.python).apply(Operation::Mul, shape.back(), lanes.count);
  return lanes;
}

ExprList shapeInVectors(const Exprs &exprs, const Buffer &buffer) {
  ExprList shape = buffer.shape;
  if (buffer.lanes > 1)
    shape.back() = shape.back()->index() ? exprs.apply(Operation::FloorDiv, shape.back(), buffer.lanes)
                                         : shape.back()->operands[0];
  return shape;
}

Value bindVector(Tracer &tracer, StringRef name, Value value) {
  if (isVectorVariable(value) && !value.as<Region>()->buffer.isNamed) {
    value.as<Region>()->buffer.adoptName(name);
    return value;
  }
  if (auto *slice = value.as<Region>(); slice && slice->form == Region::Form::Slice) {
    Region *region = toRegion(tracer.python, value);
    for (Expr *&offset : region->offsets)
      offset = tracer.let(offset);
    // Most slices are only ever places, so its loads are put here if and when it is used as a value.
    region->boundAt = slice->boundAt;
    region->boundIn = slice->boundAt ? slice->boundIn : &tracer.lifetime();
    if (tracer.launch && !region->boundAt && lengthOf(*region) != 0)
      region->boundAt = ir::createInt(tracer.builder, tracer.here(), 0).getDefiningOp();
    return region;
  }
  return mapLanes(tracer.python, value, [&](ArrayRef<Value> lane) { return tracer.let(lane[0].as<Expr>()); });
}

void storeVector(Interpreter &python, Value place, Value stored) {
  Call call(python, "a store", {});
  ExprList lanes = lanesOf(call, stored);
  auto *region = place.as<Region>();
  size_t count = region ? checkedLength(call, *region) : place.as<Vector>()->lanes.size();
  if (lanes.size() == 1)
    lanes.assign(count, ExprList(lanes)[0]);
  if (lanes.size() != count)
    call.fail(Code::ShapeMismatch, {},
              "this stores " + llvm::Twine(lanes.size()) + " lanes in " + llvm::Twine(count) + " elements");
  Tracer *tracer = statementTracer(call);
  if (!tracer) {
    python.demand(call.failure);
  } else if (region) {
    storeLanes(call, *region, lanes);
  } else {
    for (Expr *&lane : lanes)
      lane = tracer->let(lane);
    for (auto [element, lane] : llvm::zip_equal(place.as<Vector>()->lanes, lanes))
      tracer->store(*element, lane);
  }
}

} // namespace tw::language
