#include "language/Buffers.h"

#include "ir/BlackwellForms.h"
#include "language/Api.h"
#include "language/Tracer.h"
#include "language/api/Vectors.h"
#include "language/checks/Advice.h"
#include "support/Text.h"
#include "syntax/Edits.h"

namespace tw::language {
namespace {

constexpr size_t maxRank = 16;

Value hostTuple(Interpreter &python, ArrayRef<Expr *> exprs) {
  Values items;
  for (Expr *expr : exprs)
    items.push_back(hostIfConstant(expr));
  return python.tuple(std::move(items));
}

/// An index that is surely negative counts from the end.
Expr *wrapped(Call &call, Expr *index, Expr *size, const Node *node) {
  if (index->bounds.high >= 0)
    return index;
  if (index->bounds.high < -size->bounds.high && !call.failure)
    call.check(call.python.fail(
        Code::BadValue, "this index is before the start of an axis of " + python::repr(hostIfConstant(size)), node));
  return Exprs(call.python).apply(Operation::Add, index, size);
}

/// Along an axis that 32 bits cannot span, an index is worked out in 64 bits from its leaves up.
Expr *widened(const Exprs &exprs, Expr *index, int &budget) {
  if (index->dtype != DType::Int32 || --budget < 0)
    return exprs.cast(index, DType::Int64);
  if (index->definition && !index->definition->touchesMemory)
    return widened(exprs, index->definition, budget);
  if (index->kind != Expr::Kind::Apply || index->operation > Operation::Max)
    return exprs.cast(index, DType::Int64);
  Expr *left = widened(exprs, index->operands[0], budget);
  return exprs.apply(index->operation, left, widened(exprs, index->operands[1], budget));
}

Expr *indexAlong(Call &call, Value value, Expr *size, const Node *node, const llvm::Twine &role) {
  Expr *index = indexOf(call, value, node, role);
  int budget = 256;
  return size->bounds.high > INT32_MAX ? widened(Exprs(call.python), index, budget) : index;
}

bool isCopied(const Node *subscript) {
  const Node *parent = subscript ? syntax::parentOf(*subscript) : nullptr;
  return parent && parent->is(syntax::Kind::Call) && syntax::lastNameOf(*parent).ends_with("copy");
}

void appendSlice(Call &call, Region &region, const python::Slice &slice, Expr *size, const Node *node) {
  Exprs exprs(call.python);
  if (slice.step.index().value_or(1) != 1 && isCopied(call.python.site().node))
    call.fail(Code::BadValue, {}, "a slice in a copy cannot have a step: use a `T.Parallel` loop");
  else if (!slice.step.isNone() && slice.step.index() != 1)
    call.fail(Code::Unsupported, {}, "a slice with a step, or `...`, is not supported on a buffer");
  Expr *start = slice.start.isNone() ? exprs.integer(0) : indexAlong(call, slice.start, size, node, "a slice's start");
  Expr *stop = slice.stop.isNone() ? size : indexAlong(call, slice.stop, size, node, "a slice's end");
  std::optional<int64_t> length = constantDifference(*stop, *start);
  if (length && (*length > INT32_MAX || size->index() == 0))
    call.fail(Code::Unsupported, {}, "a slice of an empty axis, or of 2^31 elements or more, is not supported");
  if (length && *length < 1 && !call.failure)
    call.check(call.python.fail(Code::BadValue,
                                "this slice's length, its end minus its start, is " + llvm::Twine(*length), node));
  region.offsets.push_back(wrapped(call, start, size, node));
  region.extents.push_back(length ? exprs.integer(*length) : exprs.apply(Operation::Sub, stop, start));
}

/// Unlike a scalar, a lane of a vector index also counts from the end where it is only sometimes negative.
Value wrapLanes(Interpreter &python, Value index, Expr *size) {
  auto *vector = index.as<Vector>();
  // Bounds that are no tighter than the dtype's say nothing of the sign.
  auto mayWrap = [&](Expr *lane) {
    return !isFloat(lane->dtype) && lane->bounds.low < 0 && lane->bounds.low > boundsOf(lane->dtype).low / 2;
  };
  if (!vector || llvm::none_of(vector->lanes, mayWrap))
    return index;
  Exprs exprs(python);
  ExprList lanes;
  for (Expr *lane : vector->lanes)
    lanes.push_back(
        exprs.select(exprs.apply(Operation::Less, lane, Integer{0}), exprs.apply(Operation::Add, lane, size), lane));
  return makeVector(python, lanes);
}

/// An index such as `T.Ramp(first, 1, lanes)` is a slice.
Value sliceIfConsecutive(Interpreter &python, Value index) {
  auto *vector = index.as<Vector>();
  if (!vector || isFloat(vector->lanes[0]->dtype))
    return index;
  Expr *first = vector->lanes[0];
  for (auto [step, lane] : llvm::enumerate(vector->lanes))
    if (constantDifference(*lane, *first) != static_cast<int64_t>(step))
      return index;
  return python.make<python::Slice>(first, Exprs(python).apply(Operation::Add, first, vector->lanes.size()), Value());
}

/// The expression of one of a subscript's indices, if the subscript is what is being evaluated.
const Node *indexNode(Interpreter &python, size_t axis, size_t rank) {
  const Node *node = python.site().node;
  if (!node || !node->is(syntax::Kind::Subscript))
    return nullptr;
  const Node &index = (*node)[1];
  return index.is(syntax::Kind::Tuple) && index.children.size() == rank ? &index[axis] : &index;
}

} // namespace

Buffer::Buffer(mlir::Value value, ExprList shape, Lifetime *lifetime, std::optional<DType> viewedAs)
    : value(value), dtype(viewedAs.value_or(tile::bufferTypeOf(value).getDType())),
      scope(tile::bufferTypeOf(value).getScope()), shape(std::move(shape)), lifetime(lifetime) {}

void Buffer::adoptName(StringRef variable) {
  if (variable.empty() || !lifetime->isOpen || std::exchange(isNamed, true))
    return;
  name = variable;
  if (auto alloc = value.getDefiningOp<tile::AllocOp>())
    alloc.setName(name);
  else if (auto tensor = value.getDefiningOp<tile::TensorOp>())
    tensor.setName(name);
  else if (scope == tile::Scope::Tmem)
    value.getDefiningOp()->setAttr(blackwell::nameAttr, mlir::StringAttr::get(value.getContext(), name));
}

std::optional<Value> Buffer::attribute(Interpreter &python, StringRef member) {
  static const python::Builtin scopeMethod{
      "scope", "", [](Call &call) {
        constexpr std::array names = {"global", "shared.dyn", "local.fragment", "local"};
        return call.python.string(names[static_cast<size_t>(call.self.as<Buffer>()->scope)]);
      }};
  if (member == "shape")
    return hostTuple(python, shapeInVectors(Exprs(python), *this));
  if (member == "strides")
    return hostTuple(python, strides.empty() ? denseStrides(python, shape) : strides);
  if (member == "dtype" && dtype == DType::Float4E2M1 && lifetime->isOpen &&
      value.getDefiningOp()->hasAttr(blackwell::unpackedAttr))
    return dtypeObject(python, "float4_e2m1_unpacked");
  if (member == "dtype" || member == "name")
    return member == "name" ? python.string(name) : dtypeObject(python, vectorName(dtype, lanes));
  if (member == "data")
    return this;
  if (member == "access_ptr")
    return python.make<python::Partial>(*findBuiltin(python, foreignFunctions(), "access_ptr", {}, "T."),
                                        python::Argument{this});
  if (member == "scope")
    return python.make<python::Native>(scopeMethod, "scope", this);
  return std::nullopt;
}

std::optional<Value> Buffer::item(Interpreter &python, Value index) {
  if (Unknown *inside = python::findUnknown(index))
    return python.demand(inside);
  Values indices = index.as<python::Sequence>() ? index.as<python::Sequence>()->items : Values{index};
  if (indices.size() != shape.size())
    return python::failWith(python, Code::ShapeMismatch,
                            "`" + name + "` has shape " + formatExtents(shape) + ", so it takes " +
                                llvm::Twine(shape.size()) + (shape.size() == 1 ? " index" : " indices") + ", not " +
                                llvm::Twine(indices.size()),
                            nullptr, [&](Unknown &mistake) { addDeclaration(mistake, *this); });
  if (lanes == 1)
    for (auto [each, size] : llvm::zip_equal(indices, shape))
      each = wrapLanes(python, each, size);
  if (llvm::count_if(indices, isVector) == 1)
    indices.back() = sliceIfConsecutive(python, indices.back());
  if (llvm::any_of(indices, isVector))
    return mapLanes(python, indices, [&](ArrayRef<Value> lane) { return *item(python, python.tuple(lane)); });
  Call call(python, name, this);
  Exprs exprs(python);
  ExprList sizes = shapeInVectors(exprs, *this);
  bool isSlice = llvm::any_of(indices, [](Value each) { return each.as<python::Slice>(); });
  Region region(*this, isSlice ? Region::Form::Slice : Region::Form::Point);
  for (auto [axis, each] : llvm::enumerate(indices)) {
    const Node *node = indexNode(python, axis, shape.size());
    if (auto *slice = each.as<python::Slice>()) {
      appendSlice(call, region, *slice, sizes[axis], node);
      continue;
    }
    region.offsets.push_back(wrapped(call, indexAlong(call, each, sizes[axis], node, "an index"), sizes[axis], node));
    region.extents.push_back(isSlice || lanes > 1 ? exprs.integer(1) : nullptr);
  }
  if (call.failure)
    return call.failure;
  if (lanes > 1)
    for (ExprList *list : {&region.offsets, &region.extents})
      list->back() = exprs.apply(Operation::Mul, list->back(), lanes);
  return isSlice || lanes > 1 ? Value(toRegion(python, region)) : exprs.load(*this, region.offsets);
}

bool Buffer::setItem(Interpreter &python, Value index, Value stored) {
  Value place = item(python, index).value_or(Value());
  if (place.isUnknown())
    return true;
  Tracer *tracer = activeTracer(python);
  if (isVector(place))
    storeVector(python, place, stored);
  else if (tracer)
    tracer->store(*place.as<Expr>(), stored);
  return true;
}

std::optional<Value> Buffer::binary(Interpreter &python, syntax::Op op, Value left, Value right) {
  if (op == syntax::Op::Equal || op == syntax::Op::NotEqual)
    return std::nullopt;
  return toExpr(python, this);
}

Value Buffer::truth(Interpreter &python) { return toExpr(python, this); }

std::optional<Value> Region::attribute(Interpreter &python, StringRef member) {
  if (member == "buffer")
    return &buffer;
  return member == "dtype" ? buffer.attribute(python, member) : vectorAttribute(python, this, member);
}

std::optional<Value> Region::item(Interpreter &python, Value index) {
  return python.unsupported("indexing a slice is not supported yet");
}

bool Region::setItem(Interpreter &python, Value index, Value stored) { return item(python, index).has_value(); }

std::optional<Value> Region::unary(Interpreter &python, syntax::Op op) { return unaryOnLanes(python, op, this); }

std::optional<Value> Region::binary(Interpreter &python, syntax::Op op, Value left, Value right) {
  return binaryOnLanes(python, op, left, right);
}

bool Region::isStatic() const {
  return llvm::all_of(extents, [](Expr *extent) { return extent->index().has_value(); });
}

llvm::SmallVector<size_t, 4> Region::wideAxes() const {
  return llvm::filter_to_vector<4>(llvm::seq(extents.size()), [&](size_t axis) { return extents[axis]->index() != 1; });
}

Value Address::number(Interpreter &python) const {
  if (!first.buffer.lifetime->isOpen || first.buffer.storage)
    return python.unsupported("the address of an element of `" + first.buffer.name + "` is not supported here");
  auto build = [buffer = first.buffer.value](Tracer &tracer, mlir::Location location, ArrayRef<mlir::Value> offsets) {
    llvm::SmallVector<int64_t> extents(offsets.size(), 1);
    mlir::Value element = tile::RegionOp::create(tracer.builder, location, buffer, offsets, extents);
    return tile::AddressOp::create(tracer.builder, location, element);
  };
  Expr *address = Exprs(python).effect(DType::UInt64, first.offsets, build);
  address->buffer = &first.buffer;
  return address;
}

std::optional<Value> Reference::binary(Interpreter &python, syntax::Op op, Value left, Value right) {
  return element.binary(python, op, left.object() == this ? &element : left, right.object() == this ? &element : right);
}

std::optional<Value> TensorType::attribute(Interpreter &python, StringRef member) {
  if (member == "shape" || member == "dtype")
    return member == "shape" ? hostTuple(python, shape) : dtypeObject(python, nameOf(dtype));
  if (member == "strides")
    return hostTuple(python, strides.empty() ? denseStrides(python, shape) : strides);
  return std::nullopt;
}

std::optional<Value> Pointer::item(Interpreter &python, Value index) {
  return python.fail(Code::TypeMismatch,
                     "this parameter has no shape yet: annotate it with `T.Tensor(shape, dtype)` first");
}

Region *toRegion(Interpreter &python, const Region &region) {
  auto *copy = python.make<Region>(region.buffer, region.form);
  copy->offsets = region.offsets;
  copy->extents = region.extents;
  return copy;
}

Region *toRegion(Interpreter &python, Value value) {
  if (auto *region = value.as<Region>())
    return toRegion(python, *region);
  if (auto *address = value.as<Address>())
    return toRegion(python, address->first);
  Expr *expr = value.as<Reference>() ? &value.as<Reference>()->element : value.as<Expr>();
  Expr *element = expr ? expr->place() : nullptr;
  Buffer *buffer = element ? element->buffer : value.as<Buffer>();
  if (!buffer)
    return nullptr;
  auto *region = python.make<Region>(*buffer, element ? Region::Form::Point : Region::Form::Whole);
  ExprList same(buffer->shape.size(), Exprs(python).integer(element ? 1 : 0));
  region->offsets = element ? ExprList(ArrayRef(element->operands)) : same;
  region->extents = element ? same : buffer->shape;
  return region;
}

Region *regionArgument(Call &call, StringRef parameter) {
  Region *region = toRegion(call.python, call[parameter]);
  if (!region)
    call.fail(Code::TypeMismatch, parameter,
              "`" + call.name + "` needs a buffer for `" + parameter + "`, not " + describe(call[parameter]));
  else if (!region->buffer.lifetime->isOpen)
    call.fail(Code::PossiblyUnbound, parameter, "`" + region->buffer.name + "` belongs to a `T.Kernel` that has ended");
  else if (llvm::any_of(region->extents, [](Expr *extent) { return extent->index() == 0; }))
    call.fail(Code::Unsupported, parameter, "`" + call.name + "` is not supported on the whole of an empty tensor");
  return call.failure ? nullptr : region;
}

ExprList shapeOf(Call &call, Value sizes, const Node *node, bool isTensor) {
  Values items = sizes.as<python::Sequence>() ? call.itemsOf(sizes) : Values{sizes};
  const Node *display = node && node->is(syntax::Kind::Keyword) ? &(*node)[0] : node;
  bool isSpelledOut = display && (display->is(syntax::Kind::Tuple) || display->is(syntax::Kind::List)) &&
                      display->children.size() == items.size();
  if (items.size() > maxRank)
    call.fail(Code::Unsupported, {}, "a shape with more than 16 axes is not supported");
  ExprList shape;
  Integer count = 1;
  for (size_t axis = 0; axis < items.size() && !call.failure; ++axis) {
    const Node *own = isSpelledOut ? &(*display)[axis] : node;
    int64_t size = shape.emplace_back(indexOf(call, items[axis], own, "a size"))->index().value_or(1);
    count *= std::max<int64_t>(size, 1);
    if (size < (isTensor ? 0 : 1) || count > (Integer{1} << 56))
      call.check(call.python.fail(Code::BadValue,
                                  size < 1 ? "a size must be positive, and this is " + std::to_string(size)
                                           : "this shape has more elements than any memory holds",
                                  own));
  }
  return shape;
}

ExprList denseStrides(Interpreter &python, ArrayRef<Expr *> shape) {
  Exprs exprs(python);
  ExprList strides(shape.size(), exprs.integer(1, DType::Int64));
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = exprs.apply(Operation::Mul, strides[axis], shape[axis]);
  return strides;
}

std::string formatExtents(ArrayRef<Expr *> extents) {
  std::string text = "(";
  for (Expr *extent : extents)
    text += (text.size() == 1 ? "" : ", ") + (extent->index()        ? python::repr(hostIfConstant(extent))
                                              : extent->name.empty() ? "?"
                                                                     : extent->name);
  return text + (extents.size() == 1 ? ",)" : ")");
}

} // namespace tw::language
