// A tensor's subscripts.
#include "python/TensorOps.h"

namespace tw::python {
namespace {

/// Applies a subscript one index at a time.
class Indexer {
public:
  Indexer(Interpreter &python, const Tensor &base)
      : python_(python), view_(makeView(python, base, base.shape, base.strides)) {}

  Value run(Value index) {
    Values indices = index.as<Sequence>() && !index.object()->isMutable() ? index.as<Sequence>()->items : Values{index};
    if (indices.size() > 2 * maxRank)
      return notFollowed(python_);
    for (Value &each : indices)
      if (each.as<Sequence>())
        each = python_.call(*findTensorFunction(python_, "tensor"), Argument{each});
    for (auto [position, each] : llvm::enumerate(indices))
      if (!apply(each, ArrayRef(indices).drop_front(position + 1)) || view_.shape.size() > maxRank)
        return notFollowed(python_);
    return gathered_.empty() ? &view_ : gather();
  }

private:
  static bool isMask(Value index) {
    return index.as<Tensor>() && elementTypeOf(index.as<Tensor>()->dtype) == DType::Bool;
  }

  static size_t axesOf(Value index) {
    return index.isNone() ? 0 : isMask(index) ? index.as<Tensor>()->shape.size() : 1;
  }

  bool apply(Value index, ArrayRef<Value> later) {
    auto *slice = index.as<Slice>();
    auto *tensor = index.as<Tensor>();
    if (slice && slice->step.string()) {
      size_t left = 0;
      for (Value next : later)
        left += axesOf(next);
      return axis_ + left <= view_.shape.size() && (axis_ = view_.shape.size() - left, true);
    }
    if (axis_ + axesOf(index) > view_.shape.size())
      return false;
    if (index.isNone()) {
      view_.shape.insert(view_.shape.begin() + axis_, 1);
      view_.strides.insert(view_.strides.begin() + axis_++, 1);
      return true;
    }
    if (slice)
      return applySlice(*slice);
    if (tensor && (isMask(index) || !tensor->shape.empty()))
      return applyTensor(*tensor);
    return (tensor || index.isInt()) && !index.isBool() && applyPosition(index.index());
  }

  bool applyPosition(std::optional<int64_t> position) {
    int64_t size = view_.shape[axis_];
    if (!position || size == unknownSize)
      lose();
    else if (*position < -size || *position >= size)
      return false;
    else if (view_.storage && view_.offset >= 0)
      view_.offset += (*position < 0 ? *position + size : *position) * view_.strides[axis_];
    view_.shape.erase(view_.shape.begin() + axis_);
    view_.strides.erase(view_.strides.begin() + axis_);
    return true;
  }

  bool applySlice(const Slice &slice) {
    size_t axis = axis_++;
    if (slice.start.isNone() && slice.stop.isNone() && slice.step.isNone())
      return true;
    int64_t step = slice.step.isNone() ? 1 : slice.step.index().value_or(0);
    if (step <= 0)
      return false;
    auto isKnown = [](Value bound) { return bound.isNone() || bound.index(); };
    auto *range = isKnown(slice.start) && isKnown(slice.stop) && view_.shape[axis] != unknownSize
                      ? slice.positions(python_, view_.shape[axis]).as<Range>()
                      : nullptr;
    if (!range)
      lose();
    else if (view_.storage && view_.offset >= 0)
      view_.offset += range->start * view_.strides[axis];
    view_.shape[axis] = range ? static_cast<int64_t>(range->size()) : unknownSize;
    view_.strides[axis] = times(view_.strides[axis], view_.shape[axis] == 1 ? 1 : step);
    return true;
  }

  bool applyTensor(Tensor &index) {
    Contents mask = isMask(&index) ? index.contents() : std::nullopt;
    std::optional<Shape> picked =
        broadcast(picked_, isMask(&index) ? Shape{mask ? llvm::count(*mask, 1) : unknownSize} : index.shape);
    picked_ = picked.value_or(Shape());
    for (size_t count = axesOf(&index); count > 0; --count)
      gathered_.push_back(axis_++);
    return picked && index.dtype.as<TorchDType>();
  }

  /// The axes that tensors pick take the place of the first if they are neighbours, and else come first.
  Value gather() {
    Shape shape = view_.shape;
    for (size_t axis : llvm::reverse(gathered_))
      shape.erase(shape.begin() + axis);
    bool areNeighbours = gathered_.back() - gathered_.front() + 1 == gathered_.size();
    shape.insert(shape.begin() + (areNeighbours ? gathered_.front() : 0), picked_.begin(), picked_.end());
    return makeTensor(python_, shape, view_.dtype);
  }

  /// A write through a view whose place is not known could change any element.
  void lose() { view_.offset = unknownSize; }

  Interpreter &python_;
  Tensor &view_;
  size_t axis_ = 0;
  llvm::SmallVector<size_t> gathered_;
  Shape picked_;
};

} // namespace

std::optional<Value> Tensor::item(Interpreter &python, Value index) { return Indexer(python, *this).run(index); }

} // namespace tw::python
