// Other ways to see a buffer: with another shape or dtype, or with a value of the author's beyond its bounds.
#include "language/Api.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"
#include "language/api/Memory.h"
#include "language/api/Vectors.h"
#include "language/checks/Traps.h"

namespace tw::language {
namespace {

bool isDense(Interpreter &python, const Buffer &buffer) {
  for (auto [size, stride, dense] : llvm::zip(buffer.shape, buffer.strides, denseStrides(python, buffer.shape)))
    if (size->index() != 1 && constantDifference(*stride, *dense) != 0)
      return false;
  return true;
}

Buffer *ofLanes(Buffer *buffer, int lanes) {
  buffer->lanes = lanes;
  return buffer;
}

DType unsignedLike(DType dtype) { return *parseDType("uint" + std::to_string(bitsOf(dtype))); }

Expr *bitcast(const Exprs &exprs, Expr *value, DType dtype) {
  return value->dtype == dtype ? value : exprs.make(Expr::Kind::Bitcast, dtype, value);
}

/// The bits of an element of a retyped buffer: the elements of its storage that hold them, the lowest first, and where
/// they start in the first.
struct Bits {
  Bits(const Exprs &exprs, const Expr &element) {
    Buffer &storage = *element.buffer->storage;
    int own = bitsOf(element.dtype);
    int theirs = bitsOf(storage.dtype);
    word = own > 32 || theirs > 32 ? DType::UInt64 : DType::UInt32;
    ExprList from = element.buffer->shape;
    ExprList to = storage.shape;
    from.push_back(exprs.integer(std::max(own / theirs, 1)));
    to.push_back(exprs.integer(std::max(theirs / own, 1)));
    for (int part = 0; part < from.back()->index(); ++part) {
      ExprList indices(ArrayRef(element.operands));
      indices.push_back(exprs.integer(part));
      indices = reshapeIndices(exprs, indices, from, to);
      shift = exprs.cast(exprs.apply(Operation::Mul, indices.pop_back_val(), own), word);
      holders.push_back(exprs.load(storage, indices));
    }
  }

  Expr *toWord(const Exprs &exprs, Expr *value) const {
    return exprs.cast(bitcast(exprs, value, unsignedLike(value->dtype)), word);
  }

  static Expr *fromWord(const Exprs &exprs, Expr *bits, DType dtype) {
    return bitcast(exprs, exprs.cast(bits, unsignedLike(dtype)), dtype);
  }

  ExprList holders;
  Expr *shift = nullptr;
  DType word;
};

Expr *loadRetyped(const Exprs &exprs, const Expr &element) {
  Bits bits(exprs, element);
  if (bitsOf(bits.holders[0]->dtype) == bitsOf(element.dtype))
    return bitcast(exprs, bits.holders[0], element.dtype);
  Expr *all = exprs.apply(Operation::ShiftRight, bits.toWord(exprs, bits.holders[0]), bits.shift);
  for (auto [part, holder] : llvm::drop_begin(llvm::enumerate(bits.holders)))
    all = exprs.apply(Operation::Or, all,
                      exprs.apply(Operation::ShiftLeft, bits.toWord(exprs, holder),
                                  exprs.integer(Integer{part} * bitsOf(holder->dtype), bits.word)));
  return Bits::fromWord(exprs, all, element.dtype);
}

Value annotateSafeValues(Call &call) {
  auto *values = call["safe_value_map"].as<python::Dict>();
  if (!values)
    return call.mismatch("safe_value_map", "a dict from buffers to numbers");
  Tracer *tracer = statementTracer(call);
  for (auto [key, value] : tracer ? values->entries : decltype(values->entries)()) {
    auto *tensor = key.as<Buffer>();
    Value safe = toExpr(call.python, value);
    if (!tensor || !tensor->lifetime->isOpen || !call.check(safe))
      return call.mismatch("safe_value_map", "a dict from buffers to numbers");
    if ((tensor->storage && !tensor->safeValue) || tensor->scope != tile::Scope::Global)
      return call.fail(Code::Unsupported, {}, "a safe value is supported only for a global tensor with no layout");
    bool isUsed = llvm::any_of(tensor->value.getUsers(),
                               [&](mlir::Operation *user) { return tracer->launch->op->isAncestor(user); });
    if (isUsed && !tensor->safeValue)
      return call.fail(Code::Unsupported, {}, "a safe value is supported only before the tensor's first use");
    tensor->storage = call.python.make<Buffer>(tensor->value, tensor->shape, tensor->lifetime);
    tensor->safeValue = tracer->exprs.cast(safe.as<Expr>(), tensor->dtype);
    tracer->launch->rearranged.push_back(tensor);
  }
  return {};
}

const python::Builtin functions[] = {
    {"reshape", "src, shape", view, demands},
    {"view", "src, shape=, dtype=, strides=", view, demands},
    {"annotate_safe_value", "safe_value_map", annotateSafeValues, demands},
};

} // namespace

ArrayRef<python::Builtin> viewFunctions() { return functions; }

Buffer *reindexed(Interpreter &python, Buffer &source, const ExprList &shape, DType dtype) {
  auto *result = python.make<Buffer>(source.value, shape, source.lifetime, dtype);
  result->storage = source.storage ? source.storage : &source;
  result->name = source.name;
  result->isNamed = source.isNamed;
  return result;
}

Value view(Call &call) {
  auto *source = call["src"].as<Buffer>();
  Tracer *tracer = activeTracer(call.python);
  if (!source || !tracer || !source->lifetime->isOpen)
    return call.mismatch("src", "a whole buffer");
  if (source->attribute(call.python, "dtype")->string() == "float4_e2m1_unpacked")
    return call.fail(Code::Unsupported, "src", "a view of a tile of float4_e2m1_unpacked is not supported");
  TensorType type;
  type.shape =
      call.has("shape") ? shapeOf(call, call["shape"], call.nodeOf("shape")) : shapeInVectors(tracer->exprs, *source);
  if (!call.has("dtype"))
    call.named.insert(call.named.begin(), {*source->attribute(call.python, "dtype"), "dtype"});
  auto [dtype, lanes] = elementsArgument(call, type.shape);
  type.dtype = dtype;
  type.lanes = lanes;
  type.strides = stridesOf(call, type.shape);
  auto tensor = source->value.getDefiningOp<tile::TensorOp>();
  bool losesStrides = type.strides.empty() && !isDense(call.python, *source);
  if (losesStrides && call.name == "T.reshape")
    traps::reportDroppedStrides(call, *source);
  if (!source->placement.isNone() || (type.strides.empty() ? losesStrides && call.name != "T.reshape" : !tensor))
    return call.fail(Code::Unsupported, {},
                     "`" + call.name + "` is supported only on a dense buffer, or on a tensor with `strides=`");
  if (source->safeValue)
    return call.fail(Code::Unsupported, {}, "a view of a tensor that has a safe value is not supported");
  Integer before = elementCount(source->shape) * bitsOf(source->dtype);
  Integer after = call.failure ? 0 : elementCount(type.shape) * bitsOf(type.dtype);
  if (before != after && before != 0 && after != 0)
    return call.fail(call.has("data") ? Code::Unsupported : Code::ShapeMismatch, "shape",
                     "`" + source->name + "` is " + formatExtents(source->shape) + " " + nameOf(source->dtype) +
                         ", which is not as many bytes as " + formatExtents(type.shape) + " " + nameOf(type.dtype));
  if (call.failure)
    return {};
  if (tensor)
    return tracer->declareTensor(*call.python.make<Pointer>(tensor.getPointer()), type);
  tile::BufferType viewed = tileType(call, *tracer, type.shape, type.dtype, source->scope);
  if (source->scope == tile::Scope::Tmem)
    return call.failure ? Value() : viewOfTmem(call, *source, type.shape, viewed);
  auto isAwkward = [](DType dtype) { return dtype == DType::Bool || bitsOf(dtype) < 8; };
  if (source->scope != tile::Scope::Shared && type.dtype != source->dtype &&
      (isAwkward(type.dtype) || isAwkward(source->dtype)))
    call.fail(Code::Unsupported, {},
              "viewing a fragment or local buffer as or from a dtype this small is not supported yet");
  if (call.failure)
    return {};
  if (source->scope != tile::Scope::Shared || (type.shape.empty() && type.dtype == source->dtype))
    return ofLanes(reindexed(call.python, *source, type.shape, type.dtype), lanes);
  auto earlier = source->value.getDefiningOp<tile::ViewOp>();
  mlir::OpBuilder::InsertionGuard guard(tracer->builder);
  tracer->moveToAllocations();
  auto op =
      tile::ViewOp::create(tracer->builder, tracer->here(), viewed, earlier ? earlier.getSource() : source->value);
  return ofLanes(call.python.make<Buffer>(op, type.shape, source->lifetime), lanes);
}

Expr *rewriteLoad(Tracer &tracer, const Expr &load) {
  const Exprs &exprs = tracer.exprs;
  const Buffer &buffer = *load.buffer;
  if (buffer.safeValue)
    return exprs.select(isInBounds(exprs, load), exprs.load(*buffer.storage, load.operands), buffer.safeValue);
  return buffer.storage && buffer.storage->dtype != buffer.dtype ? loadRetyped(exprs, load) : nullptr;
}

void storeRetyped(Tracer &tracer, const Expr &element, Expr *value) {
  const Exprs &exprs = tracer.exprs;
  Bits bits(exprs, element);
  Expr *first = bits.holders[0];
  if (bitsOf(first->dtype) == bitsOf(element.dtype))
    return tracer.store(*first, bitcast(exprs, value, first->dtype));
  Expr *all = tracer.let(bits.toWord(exprs, value));
  if (bitsOf(first->dtype) > bitsOf(element.dtype)) {
    if (element.buffer->scope == tile::Scope::Fragment && tracer.isInParallel())
      tracer.python.unsupported("storing in parallel to parts of a fragment's elements is not supported");
    Expr *ones = exprs.integer((Integer{1} << bitsOf(element.dtype)) - 1, bits.word);
    Expr *kept =
        exprs.apply(Operation::Xor, exprs.apply(Operation::ShiftLeft, ones, bits.shift), exprs.integer(-1, bits.word));
    all = exprs.apply(Operation::Or, exprs.apply(Operation::And, bits.toWord(exprs, first), kept),
                      exprs.apply(Operation::ShiftLeft, all, bits.shift));
  }
  for (auto [part, holder] : llvm::enumerate(bits.holders)) {
    Expr *shift = exprs.integer(Integer{part} * bitsOf(holder->dtype), bits.word);
    tracer.store(*holder, Bits::fromWord(exprs, exprs.apply(Operation::ShiftRight, all, shift), holder->dtype));
  }
}

/// Axes are taken in the smallest groups that hold as many elements on both sides, which keeps the indices as simple
/// as layout inference needs them.
ExprList reshapeIndices(const Exprs &exprs, ArrayRef<Expr *> indices, ArrayRef<Expr *> from, ArrayRef<Expr *> to) {
  ExprList result;
  size_t taken = 0;
  Expr *flat = nullptr;
  for (auto [axis, index] : llvm::enumerate(indices)) {
    flat = flat ? exprs.apply(Operation::Add, exprs.apply(Operation::Mul, flat, from[axis]), index) : index;
    Integer count = elementCount(from.take_front(axis + 1));
    while (taken < to.size() && elementCount(to.take_front(taken)) < count)
      ++taken;
    if (elementCount(to.take_front(taken)) != count)
      continue;
    for (size_t first = result.size(), next = first; next < taken; ++next) {
      Expr *part = exprs.apply(Operation::FloorDiv, flat, elementCount(to.slice(next + 1, taken - next - 1)));
      result.push_back(next == first ? part : exprs.apply(Operation::FloorMod, part, to[next]));
    }
    flat = nullptr;
  }
  result.resize(to.size(), exprs.integer(0));
  return result;
}

} // namespace tw::language
