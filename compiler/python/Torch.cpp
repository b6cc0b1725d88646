#include "python/Torch.h"

#include "python/Interpreter.h"
#include "python/Native.h"
#include "support/DType.h"
#include "support/Text.h"

#include <numeric>

namespace tw::python {
namespace {

using Shape = Tensor::Shape;

constexpr size_t maxRank = 16;
constexpr int64_t maxElements = int64_t{1} << 56;
/// We model part of each function, and what its other options hold does not matter.
constexpr int loose = Builtin::Partial | Builtin::SeesUnknown;

Value notFollowed(Interpreter &python) { return python.unknown("this tensor operation is not evaluated"); }

int64_t countOf(const Shape &shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

Value makeTensor(Interpreter &python, const Shape &shape, Value dtype) {
  Integer count = 1;
  for (int64_t size : shape)
    count = size < 0 || count > maxElements ? Integer{maxElements} + 1 : count * std::max<int64_t>(size, 1);
  return count > maxElements || shape.size() > maxRank ? notFollowed(python) : python.make<Tensor>(shape, dtype);
}

Value tupleOf(Interpreter &python, const Shape &numbers) {
  Values items;
  for (int64_t number : numbers)
    items.push_back(Value::integer(number));
  return python.tuple(std::move(items));
}

/// Ints given one by one or as one sequence.
Shape integersOf(Call &call, ArrayRef<Argument> arguments) {
  Shape result;
  for (const Argument &argument : arguments) {
    for (Value item : argument.value.as<Sequence>() ? call.itemsOf(argument.value) : Values{argument.value}) {
      if (!item.index())
        call.check(item.isUnknown() ? item : notFollowed(call.python));
      result.push_back(item.index().value_or(1));
    }
  }
  return result;
}

Shape sizeOf(Call &call) { return integersOf(call, call.find("size") ? ArrayRef(*call.find("size")) : call.rest); }

Value dtypeOr(Call &call, Value fallback) { return call.has("dtype") ? call["dtype"] : fallback; }
Value dtypeOr(Call &call, StringRef fallback) { return dtypeOr(call, torchDType(call.python, fallback)); }

/// The tensor of a method, or the `input` of a function. After a failure it is a stand-in.
Tensor &inputOf(Call &call) {
  Value input = call.self.isNone() ? call["input"] : call.self;
  if (auto *tensor = input.as<Tensor>())
    return *tensor;
  call.check(input.isUnknown() ? input : notFollowed(call.python));
  return *call.python.make<Tensor>(Shape{1}, Value());
}

/// An axis below `rank`, which must be positive unless the call is to fail.
size_t axisOf(Call &call, int64_t axis, size_t rank) {
  auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count)
    return axis < 0 ? axis + count : axis;
  call.check(notFollowed(call.python));
  return 0;
}

Value create(Call &call) { return makeTensor(call.python, sizeOf(call), dtypeOr(call, "float32")); }

Value createLike(Call &call) {
  return makeTensor(call.python, inputOf(call).shape, dtypeOr(call, inputOf(call).dtype));
}

Value createNew(Call &call) { return makeTensor(call.python, sizeOf(call), dtypeOr(call, inputOf(call).dtype)); }

Value randomIntegers(Call &call) {
  if (call.rest.size() > 1)
    call.rest.erase(call.rest.begin(), call.rest.end() - 1);
  return makeTensor(call.python, sizeOf(call), dtypeOr(call, "int64"));
}

Value arange(Call &call) {
  Value range =
      call.rest.size() <= 3 && llvm::all_of(call.rest, [](const Argument &bound) { return bound.value.isInt(); })
          ? call.python.call(*findPythonBuiltin(call.python, "range"), call.rest)
          : notFollowed(call.python);
  return range.isUnknown()
             ? range
             : makeTensor(call.python, {static_cast<int64_t>(range.as<Range>()->size())}, dtypeOr(call, "int64"));
}

Value fromData(Call &call) {
  Shape shape;
  Value item = call["data"];
  for (; item.as<Sequence>() && !item.as<Sequence>()->items.empty() && shape.size() <= maxRank;
       item = item.as<Sequence>()->items[0])
    shape.push_back(static_cast<int64_t>(item.as<Sequence>()->items.size()));
  return item.isNumber() ? makeTensor(call.python, shape, dtypeOr(call, item.isFloat() ? "float32" : "int64"))
                         : notFollowed(call.python);
}

Value convert(Call &call) {
  Value dtype = dtypeOr(call, inputOf(call).dtype);
  for (const Argument &argument : call.rest)
    if (argument.value.as<TorchDType>() || argument.value.isUnknown())
      dtype = argument.value;
  return makeTensor(call.python, inputOf(call).shape, dtype);
}

Value reshape(Call &call) {
  Tensor &input = inputOf(call);
  if (auto *dtype = call.rest.size() == 1 ? call.rest[0].value.as<TorchDType>() : nullptr) {
    Value from = call.python.attribute(input.dtype, "itemsize");
    Value to = call.python.attribute(dtype, "itemsize");
    if (!from.isInt() || !to.isInt() || input.shape.empty())
      return notFollowed(call.python);
    Shape shape = input.shape;
    shape.back() = static_cast<int64_t>(shape.back() * from.asInt() / to.asInt());
    return makeTensor(call.python, shape, dtype);
  }
  Shape shape = sizeOf(call);
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = countOf(input.shape);
    for (int64_t &size : shape)
      *open /= &size == open || size <= 0 ? 1 : size;
  }
  return makeTensor(call.python, shape, input.dtype);
}

Value permuted(Interpreter &python, const Tensor &input, ArrayRef<size_t> order) {
  auto *result = python.make<Tensor>(input.shape, input.dtype);
  for (auto [axis, source] : llvm::enumerate(order)) {
    result->shape[axis] = input.shape[source];
    result->strides[axis] = input.strides[source];
  }
  return result;
}

Value swapped(Call &call, int64_t first, int64_t second) {
  Tensor &input = inputOf(call);
  llvm::SmallVector<size_t> order(input.shape.size());
  std::iota(order.begin(), order.end(), 0);
  size_t one = axisOf(call, first, order.size());
  size_t other = axisOf(call, second, order.size());
  if (!call.failure)
    std::swap(order[one], order[other]);
  return permuted(call.python, input, order);
}

Value permute(Call &call) {
  Tensor &input = inputOf(call);
  llvm::SmallVector<size_t> order;
  for (int64_t axis : sizeOf(call))
    order.push_back(axisOf(call, axis, input.shape.size()));
  llvm::SmallVector<size_t> ascending = order;
  llvm::sort(ascending);
  bool isPermutation = order.size() == input.shape.size() && llvm::unique(ascending) == ascending.end();
  return isPermutation && !call.failure ? permuted(call.python, input, order) : notFollowed(call.python);
}

Value unsqueeze(Call &call) {
  Shape shape = inputOf(call).shape;
  shape.insert(shape.begin() + axisOf(call, call.integer("dim"), shape.size() + 1), 1);
  return makeTensor(call.python, shape, inputOf(call).dtype);
}

Value squeeze(Call &call) {
  Tensor &input = inputOf(call);
  Shape shape;
  for (auto [axis, size] : llvm::enumerate(input.shape))
    if (size != 1 || (call.has("dim") && axis != axisOf(call, call.integer("dim"), input.shape.size())))
      shape.push_back(size);
  return makeTensor(call.python, shape, input.dtype);
}

template <Shape Tensor::*Numbers>
Value measure(Call &call) {
  const Shape &numbers = inputOf(call).*Numbers;
  size_t axis = call.has("dim") ? axisOf(call, call.integer("dim"), numbers.size()) : 0;
  return call.has("dim") && !call.failure ? Value::integer(numbers[axis]) : tupleOf(call.python, numbers);
}

Value deviceProperties(Call &call) {
  const Gpu &gpu = call.python.gpu;
  return makeRecord(call.python, "device",
                    {{"name", call.python.string(gpu.productName)},
                     {"major", Value::integer(gpu.capability / 10)},
                     {"minor", Value::integer(gpu.capability % 10)},
                     {"multi_processor_count", Value::integer(gpu.smCount)},
                     {"max_threads_per_multi_processor", Value::integer(gpu.maxThreadsPerSm)},
                     {"shared_memory_per_block_optin", Value::integer(gpu.maxSharedBytesPerBlock())},
                     {"shared_memory_per_multiprocessor", Value::integer(gpu.sharedBytesPerSm)},
                     {"warp_size", Value::integer(warpSize)}});
}

Value numberLimits(Call &call) {
  auto *dtype = call["type"].as<TorchDType>();
  std::optional<DType> known = dtype ? parseDType(dtype->name) : std::nullopt;
  if (!known)
    return notFollowed(call.python);
  Integer count = Integer{1} << bitsOf(*known);
  Value high =
      isFloat(*known) ? Value::real(largestFinite(*known)) : Value::integer(count / (isUnsigned(*known) ? 1 : 2) - 1);
  Value low = isFloat(*known) ? Value::real(-high.asFloat()) : Value::integer(high.asInt() + 1 - count);
  return makeRecord(call.python, "type info", {{"max", high}, {"min", low}, {"bits", Value::integer(bitsOf(*known))}});
}

Value itself(Call &call) { return call.self; }
Value nothing(Call &call) { return {}; }

const Builtin sameShape{"", "input, *rest, dtype=, **options", createLike, loose};
const Builtin sameShapeMethod{"", "*rest, dtype=, **options", createLike, loose};
const Builtin inPlace{"", "*rest, **options", itself, loose};
const Builtin ofSize{"", "*sizes, size=, dtype=, **options", create, loose};
const Builtin ofSizeMethod{"", "*sizes, size=, dtype=, **options", createNew, loose};
const Builtin conversion{"", "*rest, dtype=, **options", convert, loose};

const Builtin methods[] = {
    {"size", "dim=", measure<&Tensor::shape>},
    {"stride", "dim=", measure<&Tensor::strides>},
    {"dim", "", [](Call &call) { return Value::integer(inputOf(call).shape.size()); }},
    {"numel", "", [](Call &call) { return Value::integer(countOf(inputOf(call).shape)); }},
    {"element_size", "", [](Call &call) { return call.python.attribute(inputOf(call).dtype, "itemsize"); }},
    {"is_contiguous", "",
     [](Call &call) { return Value::boolean(Tensor(inputOf(call).shape, {}).strides == inputOf(call).strides); },
     loose},
    {"view", "*sizes", reshape, loose},
    {"reshape", "*sizes", reshape, loose},
    {"flatten", "",
     [](Call &call) { return makeTensor(call.python, {countOf(inputOf(call).shape)}, inputOf(call).dtype); }, loose},
    {"t", "", [](Call &call) { return swapped(call, 0, -1); }},
    {"transpose", "dim0, dim1", [](Call &call) { return swapped(call, call.integer("dim0"), call.integer("dim1")); }},
    {"permute", "*order", permute, loose},
    {"unsqueeze", "dim", unsqueeze},
    {"squeeze", "dim=", squeeze, Builtin::Partial},
};

const Builtin functions[] = {
    {"torch.full", "size, fill_value, dtype=, **options", create, loose},
    {"torch.randint", "*bounds, size=, dtype=, **options", randomIntegers, loose},
    {"torch.randperm", "*sizes, dtype=, **options", arange, loose},
    {"torch.arange", "*bounds, dtype=, device=", arange, loose},
    {"torch.tensor", "data, dtype=, **options", fromData, loose},
    {"torch.Tensor", "*sizes", create, loose},
    {"torch.dtype", "", nothing},
    {"torch.finfo", "type", numberLimits, Builtin::Partial},
    {"torch.iinfo", "type", numberLimits},
    {"torch.Size", "sizes", [](Call &call) { return call.python.tuple(call.items("sizes")); }},
    {"torch.device", "type, index=", [](Call &call) { return call["type"]; }},
    {"torch.no_grad", "*function", passThrough},
    {"torch.inference_mode", "*function", passThrough},
    {"torch.compile", "*function, **options", passThrough},
    {"torch.cuda.is_available", "", [](Call &) { return Value::boolean(true); }},
    {"torch.cuda.current_device", "", [](Call &) { return Value::integer(0); }},
    {"torch.cuda.device_count", "", [](Call &) { return Value::integer(1); }},
    {"torch.cuda.get_device_name",
     "device=", [](Call &call) { return call.python.string(call.python.gpu.productName); }, loose},
    {"torch.cuda.get_device_properties", "device=", deviceProperties, loose},
    {"torch.cuda.get_device_capability", "device=",
     [](Call &call) {
       return tupleOf(call.python, {call.python.gpu.capability / 10, call.python.gpu.capability % 10});
     },
     loose},
};

bool keepsShape(StringRef name) {
  return llvm::is_contained({"abs", "clamp",      "clone",       "contiguous", "cos",  "cumsum",  "exp",
                             "log", "logsigmoid", "masked_fill", "normalize",  "relu", "sigmoid", "silu",
                             "sin", "softmax",    "sqrt",        "tanh",       "tril", "triu"},
                            name);
}

/// Applies one index to the axis at `axis`, and gives the axis after it.
std::optional<size_t> applyIndex(Interpreter &python, Tensor &tensor, size_t axis, Value index) {
  if (index.isNone()) {
    tensor.shape.insert(tensor.shape.begin() + axis, 1);
    tensor.strides.insert(tensor.strides.begin() + axis, 1);
    return axis + 1;
  }
  if (axis >= tensor.shape.size() || (!index.isInt() && !index.as<Slice>()))
    return std::nullopt;
  if (index.isInt()) {
    tensor.shape.erase(tensor.shape.begin() + axis);
    tensor.strides.erase(tensor.strides.begin() + axis);
    return axis;
  }
  auto *slice = index.as<Slice>();
  bool isPlain = llvm::all_of(std::array{slice->start, slice->stop, slice->step},
                              [](Value bound) { return bound.isNone() || bound.isInt(); });
  auto *range = isPlain ? slice->positions(python, tensor.shape[axis]).as<Range>() : nullptr;
  if (!range)
    return std::nullopt;
  tensor.shape[axis] = static_cast<int64_t>(range->size());
  tensor.strides[axis] *= range->size() > 1 ? range->step : 1;
  return axis + 1;
}

} // namespace

Value torchDType(Interpreter &python, StringRef name) {
  std::optional<DType> known = parseDType(name);
  if (!known && !name.starts_with("float8_") && !name.starts_with("float4_"))
    return python.unknown("`torch." + name + "` is not evaluated");
  Value &dtype = python.singletons["torch." + (known ? nameOf(*known) : name).str()];
  if (dtype.isNone())
    dtype = python.make<TorchDType>((known ? nameOf(*known) : name).str());
  return dtype;
}

std::optional<Value> TorchDType::attribute(Interpreter &python, StringRef member) {
  std::optional<DType> dtype = parseDType(name);
  if (member == "itemsize")
    return Value::integer(dtype ? bytesOf(*dtype) : 1);
  return member == "is_floating_point" ? std::optional(Value::boolean(StringRef(name).contains("float")))
                                       : std::nullopt;
}

Tensor::Tensor(Shape sizes, Value dtype) : shape(std::move(sizes)), strides(shape.size(), 1), dtype(dtype) {
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
}

std::string Tensor::repr() const { return "tensor of shape " + formatShape(shape); }

std::optional<Value> Tensor::attribute(Interpreter &python, StringRef name) {
  if (name == "shape" || name == "ndim" || name == "dtype")
    return name == "shape" ? tupleOf(python, shape) : name == "ndim" ? Value::integer(shape.size()) : dtype;
  if (name == "device" || name == "is_cuda")
    return name == "device" ? python.string("cuda") : Value::boolean(true);
  if (name == "data" || name == "grad")
    return this;
  if (name == "T" || name == "mT")
    return python.call(python.attribute(this, "transpose"), {{Value::integer(-1)}, {Value::integer(-2)}});
  if (parseDType(name))
    return python.make<Partial>(python.attribute(this, "to"), Argument{torchDType(python, name)});
  const Builtin *family = name == "to" || name == "type"                                               ? &conversion
                          : name.ends_with("_") || llvm::is_contained({"cuda", "cpu", "detach"}, name) ? &inPlace
                          : llvm::is_contained({"new_empty", "new_zeros", "new_ones"}, name)           ? &ofSizeMethod
                          : keepsShape(name) ? &sameShapeMethod
                                             : nullptr;
  return family ? python.make<Native>(*family, name.str(), this) : findBuiltin(python, methods, name, this);
}

std::optional<Value> Tensor::item(Interpreter &python, Value index) {
  Values indices = index.as<Sequence>() && !index.object()->isMutable() ? index.as<Sequence>()->items : Values{index};
  auto *result = python.make<Tensor>(shape, dtype);
  result->strides = strides;
  std::optional<size_t> axis = 0;
  for (auto [position, each] : llvm::enumerate(indices)) {
    auto later = static_cast<size_t>(llvm::count_if(ArrayRef(indices).drop_front(position + 1).take_front(maxRank),
                                                    [](Value next) { return !next.isNone(); }));
    bool isEllipsis = each.as<Slice>() && each.as<Slice>()->step.string();
    axis = isEllipsis && later <= result->shape.size() ? result->shape.size() - later
                                                       : applyIndex(python, *result, *axis, each);
    if (!axis || result->shape.size() > maxRank)
      return notFollowed(python);
  }
  return result;
}

std::optional<Value> Tensor::binary(Interpreter &python, Op op, Value left, Value right) {
  Value other = left.object() == this ? right : left;
  auto *second = other.as<Tensor>();
  if (op == Op::MatMul || (!second && !other.isNumber()))
    return notFollowed(python);
  Shape result = shape;
  if (second) {
    if (second->shape.size() > result.size())
      result.insert(result.begin(), second->shape.size() - result.size(), 1);
    for (auto [size, theirs] : llvm::zip(llvm::reverse(result), llvm::reverse(second->shape)))
      size = std::max(size, theirs);
  }
  bool isFloat = dtype.as<TorchDType>() && StringRef(dtype.as<TorchDType>()->name).contains("float");
  bool keepsDType = (second ? second->dtype.isSame(dtype) : isFloat || other.isInt()) && (isFloat || op != Op::Div);
  return makeTensor(python, result,
                    syntax::isComparison(op) ? torchDType(python, "bool")
                    : keepsDType             ? dtype
                                             : notFollowed(python));
}

std::optional<Value> Tensor::elements(Interpreter &python) {
  return python.unknown("a tensor's elements are not known");
}

Value Tensor::truth(Interpreter &python) { return *elements(python); }

std::optional<Value> resolveTorch(Interpreter &python, StringRef path) {
  StringRef name = path.rsplit('.').second;
  if (llvm::is_contained({"torch.cuda", "torch.version", "torch.nn", "torch.nn.functional", "torch.autograd"}, path))
    return python.make<NativeModule>(path.str(), resolveTorch);
  if (path == "torch.nn.Module" || path == "torch.autograd.Function")
    return python.make<Class>(name.str(), name == "Module" ? Class::Kind::TorchModule : Class::Kind::TorchFunction);
  if (path == "torch.version.hip" || path == "torch.version.cuda")
    return name == "hip" ? Value() : python.string("13.0");
  if (keepsShape(name) || name.ends_with("_like") || name == "Parameter")
    return python.make<Native>(sameShape, path.str(), Value());
  if (llvm::is_contained({"torch.empty", "torch.zeros", "torch.ones", "torch.rand", "torch.randn"}, path))
    return python.make<Native>(ofSize, path.str(), Value());
  if (std::optional<Value> function = findBuiltin(python, functions, path))
    return function;
  Value dtype = path.count('.') == 1 ? torchDType(python, name) : Value();
  return dtype.as<TorchDType>() ? std::optional(dtype) : std::nullopt;
}

} // namespace tw::python
