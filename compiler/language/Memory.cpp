// Tensor types, allocations and views.
#include "language/Api.h"
#include "language/Tracer.h"

#include "llvm/ADT/StringSwitch.h"

namespace tw::language {
namespace {

constexpr Integer maxTileElements = Integer{1} << 30;

TensorType *readTensorType(Call &call, Value shape, const Node *shapeNode) {
  auto *type = call.python.make<TensorType>();
  type->shape = shapeOf(call, shape, shapeNode, true);
  type->dtype = dtypeArgument(call, "dtype");
  if (call.has("strides"))
    for (Value stride : call.items("strides"))
      type->strides.push_back(indexOf(call, stride, call.nodeOf("strides"), "a stride"));
  if (call.has("strides") && type->strides.size() != type->shape.size())
    call.fail(Code::ShapeMismatch, "strides",
              "the shape " + formatExtents(type->shape) + " needs a stride for each axis");
  if (call.has("data") || call.has("elem_offset") || (call.has("scope") && call.string("scope") != "global"))
    call.fail(Code::Unsupported, {}, "a tensor over other storage is not supported yet");
  return type;
}

Value empty(Call &call) {
  if (!call.find("dtype") && call.rest.size() > 1 && dtypeNameOf(call.rest.back().value)) {
    call.named.push_back(call.rest.pop_back_val());
    call.named.back().name = "dtype";
  }
  Values sizes;
  for (const python::Argument &size : call.rest)
    sizes.push_back(size.value);
  TensorType *type = sizes.size() == 1 ? readTensorType(call, sizes[0], call.rest[0].node)
                                       : readTensorType(call, call.python.tuple(sizes), nullptr);
  type->isOutput = true;
  return type;
}

Value makeTensor(Call &call) {
  TensorType *type = readTensorType(call, call["shape"], call.nodeOf("shape"));
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || !call["ptr"].as<Pointer>())
    return call.fail(Code::Unsupported, {}, "`" + call.name + "` is supported only on a `T.ptr` parameter");
  return call.failure ? Value() : tracer->declareTensor(*call["ptr"].as<Pointer>(), *type);
}

Value allocateGlobal(Call &call) {
  TensorType *type = readTensorType(call, call["shape"], call.nodeOf("shape"));
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || call.failure)
    return call.python.placeholder();
  return tracer->declareTensor(*tracer->addParameter("scratch", "scratch"), *type);
}

Integer elementCount(ArrayRef<Expr *> shape) {
  Integer count = 1;
  for (Expr *size : shape)
    count *= size->index().value_or(0);
  return count;
}

tile::BufferType tileType(Call &call, Tracer &tracer, ArrayRef<Expr *> shape, DType dtype, tile::Scope scope) {
  if (elementCount(shape) == 0)
    call.fail(Code::Unsupported, "shape", "a tile whose size is known only at run time is not supported");
  else if (elementCount(shape) > maxTileElements)
    call.fail(Code::BadValue, "shape",
              "a tile of shape " + formatExtents(shape) + " is larger than any block's memory");
  auto sizes = llvm::map_to_vector(shape, [](Expr *size) { return size->index().value_or(1); });
  return tile::BufferType::get(tracer.builder.getContext(), sizes, dtype, scope);
}

Buffer *allocate(Call &call, const ExprList &shape, DType dtype, tile::Scope scope) {
  Tracer *tracer = statementTracer(call);
  tile::BufferType type = tracer ? tileType(call, *tracer, shape, dtype, scope) : nullptr;
  if (call.failure)
    return nullptr;
  mlir::OpBuilder::InsertionGuard guard(tracer->builder);
  tracer->moveToAllocations();
  auto op = tile::AllocOp::create(tracer->builder, tracer->here(), type, "buffer");
  tracer->launch->lastAllocation = op;
  return call.python.make<Buffer>(op, shape, tracer->launch->lifetime);
}

template <tile::Scope Usual>
Value allocateTile(Call &call) {
  ExprList shape = shapeOf(call, call["shape"], call.nodeOf("shape"));
  DType dtype = dtypeArgument(call, "dtype");
  auto scope = llvm::StringSwitch<tile::Scope>(call.string("scope"))
                   .Case("", Usual)
                   .Cases({"shared", "shared.dyn"}, tile::Scope::Shared)
                   .Case("local.fragment", tile::Scope::Fragment)
                   .Case("local", tile::Scope::Local)
                   .Default(tile::Scope::Global);
  if (scope == tile::Scope::Global || shape.empty())
    return call.fail(Code::Unsupported, "scope", "a buffer in this scope, or with no axes, is not supported yet");
  Buffer *buffer = allocate(call, shape, dtype, scope);
  return buffer ? buffer : Value();
}

Value allocateVariable(Call &call) {
  Value initial = call["init"];
  for (const python::Argument &argument : call.rest)
    if (!argument.value.string())
      initial = argument.value;
  Buffer *buffer = allocate(call, {}, dtypeArgument(call, "dtype"), tile::Scope::Local);
  if (!buffer)
    return {};
  Tracer &tracer = *activeTracer(call.python);
  Expr *element = tracer.exprs.load(*buffer, {});
  mlir::OpBuilder::InsertionGuard guard(tracer.builder);
  // With no initial value it is zeroed once, however often the statement runs.
  if (initial.isNone())
    tracer.moveToAllocations();
  tracer.store(*element, initial.isNone() ? Value::integer(0) : initial);
  return call.python.make<Reference>(*element, tracer.lifetime());
}

/// Registers have no addresses, so each access is rewritten to one of the source.
Buffer *reshapeRegisters(Interpreter &python, Buffer &source, const ExprList &shape) {
  auto *reshaped = python.make<Buffer>(source.value, shape, source.lifetime);
  reshaped->storage = source.storage ? source.storage : &source;
  reshaped->name = source.name;
  reshaped->isNamed = true;
  return reshaped;
}

Value view(Call &call) {
  auto *source = call["src"].as<Buffer>();
  Tracer *tracer = activeTracer(call.python);
  if (!source || !tracer || !source->lifetime->isOpen)
    return call.mismatch("src", "a whole buffer");
  TensorType type;
  type.shape = call.has("shape") ? shapeOf(call, call["shape"], call.nodeOf("shape")) : source->shape;
  type.dtype = call.has("dtype") ? dtypeArgument(call, "dtype") : source->dtype;
  bool isInRegisters = source->scope == tile::Scope::Fragment || source->scope == tile::Scope::Local;
  if (call.has("strides") || !source->strides.empty() || !source->placement.isNone())
    return call.fail(Code::Unsupported, {}, "`" + call.name + "` is supported only on dense buffers");
  if (isInRegisters && type.dtype != source->dtype)
    return call.fail(Code::Unsupported, {}, "viewing a fragment or local buffer as another dtype is not supported yet");
  Integer before = elementCount(source->shape) * bitsOf(source->dtype);
  Integer after = call.failure ? 0 : elementCount(type.shape) * bitsOf(type.dtype);
  if (before != after && before != 0 && after != 0)
    return call.fail(call.has("data") ? Code::Unsupported : Code::ShapeMismatch, "shape",
                     "`" + source->name + "` is " + formatExtents(source->shape) + " " + nameOf(source->dtype) +
                         ", which is not as many bytes as " + formatExtents(type.shape) + " " + nameOf(type.dtype));
  if (call.failure)
    return {};
  if (auto tensor = source->value.getDefiningOp<tile::TensorOp>())
    return tracer->declareTensor(*call.python.make<Pointer>(mlir::cast<mlir::BlockArgument>(tensor.getPointer())),
                                 type);
  tile::BufferType viewed = tileType(call, *tracer, type.shape, type.dtype, source->scope);
  if (isInRegisters)
    return call.failure ? Value() : reshapeRegisters(call.python, *source, type.shape);
  auto earlier = source->value.getDefiningOp<tile::ViewOp>();
  mlir::OpBuilder::InsertionGuard guard(tracer->builder);
  tracer->moveToAllocations();
  auto op =
      tile::ViewOp::create(tracer->builder, tracer->here(), viewed, earlier ? earlier.getSource() : source->value);
  return call.python.make<Buffer>(op, type.shape, source->lifetime);
}

/// With `data=buffer.data` it is a view of that buffer.
Value tensorType(Call &call) {
  if (!call["data"].as<Buffer>() || call.has("elem_offset") || !call.has("dtype"))
    return readTensorType(call, call["shape"], call.nodeOf("shape"));
  call.named.push_back({call["data"], "src", call.nodeOf("data")});
  return view(call);
}

constexpr StringRef tileSignature = "shape, dtype, scope=";
constexpr int subscriptable = demands | python::Builtin::CalledBySubscript;

const python::Builtin functions[] = {
    {"Tensor", "shape, dtype=, data=, scope=", tensorType, subscriptable},
    {"StridedTensor", "shape, strides, dtype=, scope=, *, data=", tensorType, subscriptable},
    {"Buffer", "shape, dtype=, data=, strides=, elem_offset=, scope=, **options", tensorType, subscriptable},
    {"ptr", "dtype=, storage_scope=, **options", [](Call &call) { return dtypeObject(call.python, "handle"); }},
    {"empty", "*shape, dtype=", empty, demands},
    {"make_tensor", "ptr, shape, dtype=, strides=", makeTensor, demands},
    {"match_buffer", "ptr, shape, dtype=, *, strides=", makeTensor, demands | python::Builtin::Partial},
    {"alloc_global", tileSignature, allocateGlobal, demands},
    {"alloc_shared", tileSignature, allocateTile<tile::Scope::Shared>, demands},
    {"alloc_fragment", tileSignature, allocateTile<tile::Scope::Fragment>, demands},
    {"alloc_local", tileSignature, allocateTile<tile::Scope::Local>, demands},
    {"alloc_buffer", "shape, dtype=, scope=, annotations=", allocateTile<tile::Scope::Global>, demands},
    {"alloc_var", "dtype, *init, scope=, init=", allocateVariable, demands},
    {"reshape", "src, shape", view, demands},
    {"view", "src, shape=, dtype=, strides=", view, demands},
};

} // namespace

ArrayRef<python::Builtin> memoryFunctions() { return functions; }

Buffer *allocateLike(Call &call, const Region &region) {
  Buffer *buffer = allocate(call, region.extents, region.buffer.dtype, region.buffer.scope);
  if (buffer)
    buffer->adoptName(region.buffer.name + ".reshaped");
  return buffer;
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
