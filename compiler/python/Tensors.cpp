// A tensor's operators and its elements.
#include "python/TensorOps.h"
#include "support/DType.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::python {
namespace {

constexpr int64_t maxElements = int64_t{1} << 56;
constexpr int64_t maxTrackedInOne = 1 << 15;
constexpr size_t maxTrackedInAll = 1 << 20;
constexpr int64_t maxIterated = 256;

int64_t wrapped(int64_t value, DType dtype) {
  if (dtype == DType::Bool)
    return value != 0 ? 1 : 0;
  auto bits = static_cast<unsigned>(bitsOf(dtype));
  return isUnsigned(dtype) ? static_cast<int64_t>(value & llvm::maskTrailingOnes<uint64_t>(bits))
                           : llvm::SignExtend64(value, bits);
}

std::optional<int64_t> compute(Op op, Integer left, Integer right) {
  if (syntax::isComparison(op)) {
    std::array answers{(left < right), left <= right, (left > right), left >= right, left == right, left != right};
    return answers[static_cast<size_t>(op) - static_cast<size_t>(Op::Less)];
  }
  std::optional<Integer> result =
      (right > 0 || (op != Op::FloorDiv && op != Op::Mod && op != Op::Pow && op < Op::ShiftLeft))
          ? integerResult(op, left, right)
          : std::nullopt;
  return result ? std::optional(static_cast<int64_t>(*result)) : std::nullopt;
}

/// The axes from the one with the longest stride.
llvm::SmallVector<size_t> memoryOrder(const Tensor &tensor) {
  auto order = llvm::to_vector(llvm::seq(tensor.shape.size()));
  if (!isContiguous(tensor) && llvm::all_of(tensor.strides, [](int64_t stride) { return stride > 0; }))
    llvm::stable_sort(order, [&](size_t left, size_t right) { return tensor.strides[left] > tensor.strides[right]; });
  return order;
}

} // namespace

Value notFollowed(Interpreter &python) { return python.unknown("this tensor operation is not evaluated"); }

int64_t times(int64_t left, int64_t right) {
  return left < 0 || right < 0 || Integer{left} * right > maxElements ? unknownSize : left * right;
}

int64_t countOf(ArrayRef<int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    count = times(count, size);
  return count;
}

Value sizeValue(Interpreter &python, int64_t size) {
  return size == unknownSize ? python.unknown("this size depends on a tensor's elements") : Value::integer(size);
}

std::optional<DType> elementTypeOf(Value dtype) {
  return dtype.as<TorchDType>() ? parseDType(dtype.as<TorchDType>()->name) : std::nullopt;
}

bool isFloating(Value dtype) {
  return dtype.as<TorchDType>() && StringRef(dtype.as<TorchDType>()->name).contains("float");
}

bool isTracked(Interpreter &python, const Shape &shape, Value dtype) {
  int64_t count = countOf(shape);
  return count >= 0 && count <= maxTrackedInOne && python.trackedElements < maxTrackedInAll && elementTypeOf(dtype) &&
         !isFloating(dtype) && elementTypeOf(dtype) != DType::UInt64;
}

Value makeTensor(Interpreter &python, const Shape &shape, Value dtype, Contents contents) {
  auto isBad = [](int64_t size) { return size != unknownSize && (size < 0 || size > maxElements); };
  if (shape.size() > maxRank || llvm::any_of(shape, isBad))
    return notFollowed(python);
  auto *tensor = python.make<Tensor>(shape, dtype);
  if (contents && isTracked(python, shape, dtype) && std::ssize(*contents) == countOf(shape)) {
    DType element = *elementTypeOf(dtype);
    for (int64_t &value : *contents)
      value = wrapped(value, element);
    python.trackedElements += contents->size();
    tensor->storage = python.make<Storage>(std::move(*contents));
  }
  return tensor;
}

Value makeLike(Interpreter &python, const Tensor &model, Value dtype, Contents contents) {
  llvm::SmallVector<size_t> order = memoryOrder(model);
  if (llvm::is_sorted(order))
    return makeTensor(python, model.shape, dtype, std::move(contents));
  auto *result = python.make<Tensor>(model.shape, dtype);
  int64_t stride = 1;
  for (size_t axis : llvm::reverse(order))
    stride = times(result->strides[axis] = stride, model.shape[axis]);
  return result;
}

Tensor &makeView(Interpreter &python, const Tensor &base, Shape shape, Shape strides) {
  auto *view = python.make<Tensor>(std::move(shape), base.dtype);
  view->strides = std::move(strides);
  view->storage = base.storage;
  view->offset = base.offset;
  return *view;
}

void forEachOffset(const Tensor &view, llvm::function_ref<void(int64_t)> visit) {
  Shape position(view.shape.size());
  int64_t offset = view.offset;
  for (int64_t left = countOf(view.shape); left > 0; --left) {
    visit(offset);
    for (size_t axis = position.size(); axis-- > 0;) {
      offset += view.strides[axis];
      if (++position[axis] < view.shape[axis])
        break;
      offset -= std::exchange(position[axis], 0) * view.strides[axis];
    }
  }
}

std::optional<Shape> broadcast(Shape left, Shape right) {
  if (left.size() < right.size())
    std::swap(left, right);
  for (auto [size, other] : llvm::zip(llvm::reverse(left), llvm::reverse(right))) {
    if (size == 1 || (size == unknownSize && other != 1))
      size = other;
    else if (other != 1 && other != unknownSize && other != size)
      return std::nullopt;
  }
  return left;
}

Contents contentsAs(Interpreter &python, Value value, const Shape &shape) {
  if (value.isInt() && value.index() && isTracked(python, shape, torchDType(python, "int64")))
    return Storage::Elements(countOf(shape), *value.index());
  auto *tensor = value.as<Tensor>();
  tensor = tensor && tensor->storage ? expanded(python, *tensor, shape).as<Tensor>() : nullptr;
  return tensor ? tensor->contents() : std::nullopt;
}

Value promote(Interpreter &python, Value left, Value right) {
  // The kind decides first, then a tensor with axes over one without or a number, and then the width.
  auto rankOf = [&](Value operand) {
    auto *tensor = operand.as<Tensor>();
    Value dtype = tensor ? tensor->dtype
                         : torchDType(python, operand.isBool()  ? "bool"
                                              : operand.isInt() ? "int64"
                                                                : "float32");
    std::optional<DType> known = elementTypeOf(dtype);
    int kind = isFloating(dtype) ? 2 : known == DType::Bool ? 0 : 1;
    return std::pair(std::array{kind,
                                !tensor                 ? 0
                                : tensor->shape.empty() ? 1
                                                        : 2,
                                known ? int(bitsOf(*known)) : 8},
                     dtype);
  };
  auto [leftRank, leftType] = rankOf(left);
  auto [rightRank, rightType] = rankOf(right);
  if (!leftType.as<TorchDType>() || !rightType.as<TorchDType>())
    return notFollowed(python);
  if (leftRank == rightRank && !leftType.isSame(rightType))
    return isFloating(leftType) ? torchDType(python, "float32") : notFollowed(python);
  return leftRank < rightRank ? rightType : leftType;
}

Tensor &tensorOf(Call &call, Value value) {
  if (auto *tensor = value.as<Tensor>())
    return *tensor;
  call.check(value.isUnknown() ? value : notFollowed(call.python));
  return *call.python.make<Tensor>(Shape{1}, Value());
}

size_t axisOf(Call &call, int64_t axis, size_t rank) {
  auto count = static_cast<int64_t>(rank);
  if (axis >= -count && axis < count)
    return axis < 0 ? axis + count : axis;
  call.check(notFollowed(call.python));
  return 0;
}

Shape sizesOf(Call &call, Value sizes) {
  Shape result;
  for (Value item : sizes.as<Sequence>() ? call.itemsOf(sizes) : Values{sizes}) {
    if (!item.index() && !item.isUnknown() && !item.as<Tensor>())
      call.check(notFollowed(call.python));
    result.push_back(item.index().value_or(unknownSize));
  }
  // One unknown value may be a whole shape.
  call.check(sizes);
  return result;
}

Shape sizesOf(Call &call) {
  if (call.find("size") || call.rest.size() == 1)
    return sizesOf(call, call.find("size") ? call["size"] : call.rest[0].value);
  Values items;
  for (const Argument &argument : call.rest)
    items.push_back(argument.value);
  return sizesOf(call, call.python.tuple(std::move(items)));
}

Value dtypeOr(Call &call, Value fallback) {
  if (auto *type = call["dtype"].as<Native>())
    return torchDType(call.python, type->name == "int" ? "int64" : type->name == "float" ? "float64" : type->name);
  return call.has("dtype") ? call["dtype"] : fallback;
}

Tensor::Tensor(Shape sizes, Value dtype) : shape(std::move(sizes)), strides(shape.size(), 1), dtype(dtype) {
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = times(strides[axis], shape[axis]);
}

std::string Tensor::repr() const {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : ", ") + (size == unknownSize ? "?" : std::to_string(size));
  return "tensor of shape (" + text + (shape.size() == 1 ? ",)" : ")");
}

Contents Tensor::contents() const {
  int64_t count = countOf(shape);
  if (!storage || storage->taint || offset < 0 || count < 0 || count > maxTrackedInOne)
    return std::nullopt;
  Storage::Elements values;
  values.reserve(count);
  forEachOffset(*this, [&](int64_t place) { values.push_back(storage->values[place]); });
  return values;
}

void Tensor::forget(Interpreter &python) {
  if (storage && !storage->taint)
    storage->taint = python.unknown("a tensor's elements are not known");
}

std::optional<int64_t> Tensor::index() const {
  Contents values = countOf(shape) == 1 ? contents() : std::nullopt;
  return values ? std::optional(values->front()) : std::nullopt;
}

std::optional<Value> Tensor::attribute(Interpreter &python, StringRef name) {
  if (name == "shape" || name == "ndim")
    return python.call(*findTensorFunction(python, name == "shape" ? "size" : "dim"), Argument{this});
  if (name == "dtype" || name == "data")
    return name == "dtype" ? dtype : this;
  if (name == "device" || name == "is_cuda")
    return name == "device" ? python.call(*resolveTorch(python, "torch.device"), Argument{python.string("cuda")})
                            : Value::boolean(true);
  if (name == "grad")
    return makeLike(python, *this, dtype);
  if (name == "T" || name == "mT")
    return python.call(python.attribute(this, "transpose"), {{Value::integer(-1)}, {Value::integer(-2)}});
  if (Value type = parseDType(name) || name == "long" ? torchDType(python, name) : Value(); !type.isNone())
    return python.make<Partial>(python.attribute(this, "to"), Argument{type});
  std::optional<Value> function = findTensorFunction(python, name);
  return function ? std::optional<Value>(python.make<Partial>(*function, Argument{this})) : std::nullopt;
}

bool Tensor::setItem(Interpreter &python, Value index, Value value) {
  if (!storage || storage->taint)
    return true;
  auto *target = item(python, index)->as<Tensor>();
  Contents values = target && target->storage == storage && target->offset >= 0
                        ? contentsAs(python, value, target->shape)
                        : std::nullopt;
  if (!values || !python.beginChange(*storage)) {
    forget(python);
    return true;
  }
  size_t next = 0;
  DType element = *elementTypeOf(dtype);
  python.spend(std::ssize(*values) / 64);
  forEachOffset(*target, [&](int64_t place) { storage->values[place] = wrapped((*values)[next++], element); });
  return true;
}

std::optional<Value> Tensor::unary(Interpreter &python, Op op) {
  if (op == Op::Invert && elementTypeOf(dtype) == DType::Bool)
    return python.binary(Op::Equal, this, Value::integer(0));
  return op == Op::Add ? this : python.binary(Op::Sub, Value::integer(op == Op::Sub ? 0 : -1), this);
}

std::optional<Value> Tensor::binary(Interpreter &python, Op op, Value left, Value right) {
  if (op == Op::MatMul)
    return python.call(*findTensorFunction(python, "matmul"), {{left}, {right}});
  Value other = left.object() == this ? right : left;
  auto *second = other.as<Tensor>();
  std::optional<Shape> result = second ? broadcast(shape, second->shape) : shape;
  if (!result || (!second && !other.isNumber()))
    return notFollowed(python);
  Value type = syntax::isComparison(op) ? torchDType(python, "bool") : promote(python, left, right);
  if (op == Op::Div && type.as<TorchDType>() && !isFloating(type))
    type = torchDType(python, "float32");
  Contents values = storage && isTracked(python, *result, type) ? contentsAs(python, left, *result) : std::nullopt;
  Contents others = values ? contentsAs(python, right, *result) : std::nullopt;
  for (size_t index = 0; others && index < others->size(); ++index) {
    if (std::optional<int64_t> value = compute(op, (*values)[index], (*others)[index]))
      (*others)[index] = *value;
    else
      others.reset();
  }
  return *result == shape ? makeLike(python, *this, type, std::move(others))
                          : makeTensor(python, *result, type, std::move(others));
}

std::optional<Value> Tensor::elements(Interpreter &python) {
  if (shape.empty() || shape[0] > maxIterated || !contents())
    return python.unknown("a tensor's elements are not known");
  Values rows;
  for (int64_t row = 0; row < shape[0]; ++row)
    rows.push_back(python.item(this, Value::integer(row)));
  return python.list(std::move(rows));
}

Value Tensor::truth(Interpreter &python) {
  std::optional<int64_t> value = index();
  return value ? Value::boolean(*value != 0) : python.unknown("a tensor's elements are not known");
}

} // namespace tw::python
