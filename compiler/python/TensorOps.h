// What the files that model PyTorch's operations share. A method is the function of its name, given the tensor first.
#pragma once

#include "python/Interpreter.h"
#include "python/Native.h"
#include "python/Torch.h"
#include "support/DType.h"

namespace tw::python {

using Shape = Tensor::Shape;
using Contents = std::optional<Storage::Elements>;

constexpr size_t maxRank = 16;
/// We model part of each function, and what its other options hold does not matter.
constexpr int loose = Builtin::Partial | Builtin::SeesUnknown;

// ---- Tensors.cpp

Value notFollowed(Interpreter &python);
int64_t times(int64_t left, int64_t right);
int64_t countOf(ArrayRef<int64_t> shape);
Value sizeValue(Interpreter &python, int64_t size);
/// Whether a new tensor of this shape and dtype would keep its elements.
bool isTracked(Interpreter &python, const Shape &shape, Value dtype);
/// A dense tensor, or Unknown.
Value makeTensor(Interpreter &python, const Shape &shape, Value dtype, Contents contents = std::nullopt);
/// A new tensor whose axes lie in memory in the same order as those of `model`.
Value makeLike(Interpreter &python, const Tensor &model, Value dtype, Contents contents = std::nullopt);
Tensor &makeView(Interpreter &python, const Tensor &base, Shape shape, Shape strides);
/// Visits the place in storage of each element of a view, in row-major order.
void forEachOffset(const Tensor &view, llvm::function_ref<void(int64_t)> visit);
/// Nothing if the shapes do not broadcast.
std::optional<Shape> broadcast(Shape left, Shape right);
/// The elements of a tensor or an int, spread over `shape`.
Contents contentsAs(Interpreter &python, Value value, const Shape &shape);
/// The dtype of an operation on two tensors or numbers.
Value promote(Interpreter &python, Value left, Value right);
/// Nothing for a dtype that is not known, or that kernels lack.
std::optional<DType> elementTypeOf(Value dtype);
bool isFloating(Value dtype);

/// In the manner of Call's accessors: after a failure these give a stand-in.
Tensor &tensorOf(Call &call, Value value);
inline Tensor &inputOf(Call &call) { return tensorOf(call, call["input"]); }
size_t axisOf(Call &call, int64_t axis, size_t rank);
/// The sizes in a sequence, or the one size.
Shape sizesOf(Call &call, Value sizes);
/// The sizes given one by one, as one sequence, or as `size=`.
Shape sizesOf(Call &call);
Value dtypeOr(Call &call, Value fallback);

// ---- TensorViews.cpp

Value reshaped(Interpreter &python, const Tensor &input, Shape shape);
Tensor &permuted(Interpreter &python, const Tensor &input, ArrayRef<size_t> order);
Value expanded(Interpreter &python, const Tensor &input, Shape shape);
bool isContiguous(const Tensor &tensor);
ArrayRef<Builtin> viewFunctions();

// ---- TensorMath.cpp

ArrayRef<Builtin> creationFunctions();
/// The function of this name that computes a new tensor, or null.
const Builtin *findTensorMath(StringRef name);

// ---- Torch.cpp

/// The function of `torch` or `torch.nn.functional`, or the method, of this name.
std::optional<Value> findTensorFunction(Interpreter &python, StringRef name);

} // namespace tw::python
