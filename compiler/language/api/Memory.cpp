// Tensor types and allocations.
#include "language/api/Memory.h"

#include "ir/BlackwellForms.h"
#include "language/Api.h"
#include "language/api/Vectors.h"
#include "language/checks/Advice.h"

#include "llvm/ADT/StringSwitch.h"

namespace tw::language {
namespace {

constexpr Integer maxTileElements = Integer{1} << 30;

TensorType *readTensorType(Call &call, Value shape, const Node *shapeNode) {
  auto *type = call.python.make<TensorType>();
  type->shape = shapeOf(call, shape, shapeNode, true);
  auto [dtype, lanes] = elementsArgument(call, type->shape);
  type->dtype = dtype;
  type->lanes = lanes;
  type->strides = stridesOf(call, type->shape);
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
  if (auto *parameter = call["ptr"].as<Pointer>(); parameter && activeTracer(call.python)) {
    Value tensor = call.failure ? Value() : activeTracer(call.python)->declareTensor(*parameter, *type);
    if (auto *buffer = tensor.as<Buffer>())
      buffer->value.getDefiningOp()->setAttr("over_pointer", activeTracer(call.python)->builder.getUnitAttr());
    return tensor;
  }
  auto *element = call["ptr"].as<Address>();
  if (call["ptr"].as<Buffer>() || call["ptr"].as<Region>() ||
      (element && element->first.buffer.scope != tile::Scope::Global))
    return call.fail(Code::Unsupported, "ptr",
                     "`" + call.name + "` is supported only on a `T.ptr` parameter or an address in global memory");
  Expr *address = exprArgument(call, "ptr");
  if (!isInteger(address->dtype) || bitsOf(address->dtype) != 64)
    call.mismatch("ptr", "a `T.ptr` or an address of 64 bits");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  mlir::Value pointer = thread::PointerCastOp::create(
      tracer->builder, tracer->here(), tracer->builder.getType<tile::PointerType>(), tracer->emit(address));
  return tracer->declareTensor(*call.python.make<Pointer>(pointer), *type);
}

Value makeTensorAtAddress(Call &call) {
  if (call.string("storage_scope", "global") != "global")
    return call.fail(Code::Unsupported, "storage_scope", "`" + call.name + "` is supported only in global memory");
  call.named.push_back({call["addr"], "ptr", call.nodeOf("addr")});
  return makeTensor(call);
}

Value allocateGlobal(Call &call) {
  TensorType *type = readTensorType(call, call["shape"], call.nodeOf("shape"));
  Tracer *tracer = activeTracer(call.python);
  if (!tracer || call.failure)
    return call.python.placeholder();
  return tracer->declareTensor(*tracer->addParameter("scratch", "scratch"), *type);
}

template <tile::Scope Usual>
Value allocateTile(Call &call) {
  ExprList shape = shapeOf(call, call["shape"], call.nodeOf("shape"), Usual == tile::Scope::Local);
  // TileLang accepts a private array of no elements, and programs keep one value in it.
  for (Expr *&size : shape)
    if (size->index() == 0)
      size = Exprs(call.python).integer(1);
  bool isUnpacked = Usual == tile::Scope::Shared && dtypeNameOf(call["dtype"]) == "float4_e2m1_unpacked";
  auto [dtype, lanes] = isUnpacked ? Lanes{DType::Float4E2M1, 1} : elementsArgument(call, shape);
  auto scope = llvm::StringSwitch<tile::Scope>(call.string("scope"))
                   .Case("", Usual)
                   .Cases({"shared", "shared.dyn"}, tile::Scope::Shared)
                   .Case("local.fragment", tile::Scope::Fragment)
                   .Case("local", tile::Scope::Local)
                   .Default(tile::Scope::Global);
  if (scope == tile::Scope::Global && llvm::is_contained({"", "global"}, call.string("scope")))
    return allocateGlobal(call);
  if (scope == tile::Scope::Global)
    return call.fail(Code::Unsupported, "scope", "a buffer in this scope is not supported yet");
  Buffer *buffer = allocate(call, shape.empty() ? ExprList{Exprs(call.python).integer(1)} : shape, dtype, scope);
  if (!buffer)
    return {};
  buffer->lanes = lanes;
  if (isUnpacked)
    buffer->value.getDefiningOp()->setAttr(blackwell::unpackedAttr, mlir::UnitAttr::get(buffer->value.getContext()));
  return shape.empty() ? reindexed(call.python, *buffer, shape, dtype) : buffer;
}

Value allocateVariable(Call &call) {
  Value initial = call["init"];
  for (const python::Argument &argument : call.rest)
    if (!argument.value.string())
      initial = argument.value;
  ExprList shape{Exprs(call.python).integer(1)};
  auto [dtype, lanes] = elementsArgument(call, shape);
  Buffer *buffer = allocate(call, lanes == 1 ? ExprList() : shape, dtype, tile::Scope::Local);
  if (!buffer)
    return {};
  Tracer &tracer = *activeTracer(call.python);
  mlir::OpBuilder::InsertionGuard guard(tracer.builder);
  // With no initial value it is zeroed once, however often the statement runs.
  if (initial.isNone())
    tracer.moveToAllocations();
  initial = initial.isNone() ? Value::integer(0) : initial;
  if (lanes > 1) {
    buffer->lanes = lanes;
    Region *whole = toRegion(call.python, buffer);
    whole->boundIn = &tracer.lifetime();
    storeVector(call.python, whole, initial);
    return whole;
  }
  Expr *element = tracer.exprs.load(*buffer, {});
  tracer.store(*element, initial);
  return call.python.make<Reference>(*element, tracer.lifetime());
}

/// With `data=buffer.data` it is a view of that buffer.
Value tensorType(Call &call) {
  if (!call["data"].as<Buffer>() || call.has("elem_offset") || !call.has("dtype"))
    return readTensorType(call, call["shape"], call.nodeOf("shape"));
  call.named.push_back({call["data"], "src", call.nodeOf("data")});
  return view(call);
}

/// It annotates a macro's parameter, where nothing reads it.
Value tileAnnotation(Call &call) {
  return call["data"].as<Buffer>() ? tensorType(call) : call.python.make<TensorType>();
}

constexpr StringRef annotationSignature = "shape, dtype=, data=, strides=, elem_offset=, scope=, **options";
constexpr StringRef tileSignature = "shape, dtype, scope=";
constexpr int subscriptable = demands | python::Builtin::CalledBySubscript;

const python::Builtin functions[] = {
    {"Tensor", "shape, dtype=, data=, scope=", tensorType, subscriptable},
    {"StridedTensor", "shape, strides, dtype=, scope=, *, data=", tensorType, subscriptable},
    {"Buffer", annotationSignature, tensorType, subscriptable},
    {"SharedBuffer", annotationSignature, tileAnnotation, subscriptable},
    {"FragmentBuffer", annotationSignature, tileAnnotation, subscriptable},
    {"LocalBuffer", annotationSignature, tileAnnotation, subscriptable},
    {"ptr", "dtype=, storage_scope=, **options", [](Call &call) { return dtypeObject(call.python, "handle"); }},
    {"empty", "*shape, dtype=", empty, demands},
    {"make_tensor", "ptr, shape, dtype=, strides=", makeTensor, demands},
    {"make_tensor_from_addr", "addr, shape, dtype=, strides=, storage_scope=", makeTensorAtAddress, demands},
    {"match_buffer", "ptr, shape, dtype=, *, strides=, align=", makeTensor, demands | python::Builtin::Partial},
    {"alloc_global", tileSignature, allocateGlobal, demands},
    {"alloc_shared", tileSignature, allocateTile<tile::Scope::Shared>, demands},
    {"alloc_fragment", tileSignature, allocateTile<tile::Scope::Fragment>, demands},
    {"alloc_local", tileSignature, allocateTile<tile::Scope::Local>, demands},
    {"alloc_buffer", "shape, dtype=, scope=, annotations=", allocateTile<tile::Scope::Global>, demands},
    {"alloc_var", "dtype, *init, scope=, init=", allocateVariable, demands},
};

} // namespace

ArrayRef<python::Builtin> memoryFunctions() { return functions; }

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

Buffer *allocate(Call &call, ArrayRef<Expr *> shape, DType dtype, tile::Scope scope) {
  Tracer *tracer = statementTracer(call);
  tile::BufferType type = tracer ? tileType(call, *tracer, shape, dtype, scope) : nullptr;
  if (call.failure)
    return nullptr;
  mlir::OpBuilder::InsertionGuard guard(tracer->builder);
  tracer->moveToAllocations();
  auto op = tile::AllocOp::create(tracer->builder, tracer->here(), type, "buffer");
  tracer->launch->lastAllocation = op;
  auto *buffer = call.python.make<Buffer>(op, ExprList(shape), tracer->launch->lifetime);
  noteAllocation(call.python, *buffer, tracer->lifetime());
  return buffer;
}

ExprList stridesOf(Call &call, ArrayRef<Expr *> shape) {
  ExprList strides;
  if (!call.has("strides"))
    return strides;
  for (Value stride : call.items("strides"))
    strides.push_back(indexOf(call, stride, call.nodeOf("strides"), "a stride"));
  if (strides.size() != shape.size())
    call.fail(Code::ShapeMismatch, "strides", "the shape " + formatExtents(shape) + " needs a stride for each axis");
  return strides;
}

Buffer *allocateLike(Call &call, const Region &region) {
  Buffer *buffer = allocate(call, region.extents, region.buffer.dtype, region.buffer.scope);
  if (buffer)
    buffer->adoptName(region.buffer.name + ".reshaped");
  return buffer;
}

} // namespace tw::language
