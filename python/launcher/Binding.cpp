#include "python/launcher/Binding.h"

#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace tw::launcher {
namespace {

using launch::Expr;
using launch::Parameter;

bool accepts(DType wanted, DType given) {
  if (wanted == given)
    return true;
  if (isSubByte(wanted))
    return !isFloat(given) && given != DType::Bool;
  if (wanted == DType::Bool)
    return given == DType::Int8 || given == DType::UInt8;
  return wanted == DType::TFloat32 && given == DType::Float32;
}

/// A view in the parameter's elements, where several of those are packed along its last axis.
struct Unpacked {
  Unpacked(const Parameter &parameter, const View &view)
      : view(view), packing(isSubByte(parameter.dtype) ? 2 * view.elementBytes : 1) {}

  int64_t size(size_t axis) const { return view.shape[axis] * (axis + 1 == view.shape.size() ? packing : 1); }
  int64_t stride(size_t axis) const { return view.strides[axis] * (axis + 1 == view.shape.size() ? 1 : packing); }
  bool usesStride(size_t axis) const { return view.shape[axis] > 1 && !view.isEmpty(); }

  const View &view;
  int64_t packing;
};

class Binder {
public:
  Binder(const launch::Signature &signature, llvm::ArrayRef<View> views, llvm::MutableArrayRef<int64_t> values)
      : parameters_(signature.parameters), views_(views), values_(values), sources_(views.size(), unbound) {
    for (auto [index, parameter] : llvm::enumerate(parameters_)) {
      if (parameter.kind == Parameter::Kind::Symbol)
        ++missing_;
      else
        sources_[index] = static_cast<int>(index);
      if (parameter.kind == Parameter::Kind::Input && views[index].isPresent && !parameter.isPointer)
        checked_.push_back(static_cast<int>(index));
    }
  }

  llvm::Error run() {
    for (int index : checked_) {
      if (!views_[index].dtype || !accepts(parameters_[index].dtype, *views_[index].dtype))
        return wrongDType(index);
      if (!hasRank(index) && !isSubByte(parameters_[index].dtype))
        return wrongShape(index);
    }
    findSymbols();
    for (int index : checked_)
      if (llvm::Error error = check(index))
        return error;
    return checkSymbols();
  }

private:
  static constexpr int unbound = -1;
  /// From the surest source of a symbol to the least sure.
  enum class Round : uint8_t { WholeSizes, Sizes, UsedStrides, Strides };

  bool hasRank(int index) const { return views_[index].shape.size() == parameters_[index].shape.size(); }

  void findSymbols() {
    for (Round round : {Round::WholeSizes, Round::Sizes, Round::UsedStrides, Round::Strides})
      for (int before = 0; missing_ > 0 && missing_ != before;) {
        before = missing_;
        for (int index : checked_)
          if (hasRank(index))
            findSymbols(index, round);
      }
  }

  void findSymbols(int index, Round round) {
    const Parameter &parameter = parameters_[index];
    Unpacked given(parameter, views_[index]);
    for (auto [axis, size, stride] : llvm::enumerate(parameter.shape, parameter.strideElements)) {
      if (round == Round::Sizes || (round == Round::WholeSizes && size.kind == Expr::Kind::Parameter))
        solve(size, given.size(axis), index);
      else if (round == Round::Strides || (round == Round::UsedStrides && given.usesStride(axis)))
        solve(stride, given.stride(axis), index);
    }
  }

  /// Undoes sums, differences and products that have one unknown side. `check` catches what does not divide.
  void solve(const Expr &expr, int64_t value, int source) {
    if (expr.kind == Expr::Kind::Parameter && sources_[expr.value] == unbound) {
      values_[expr.value] = value;
      sources_[expr.value] = source;
      --missing_;
    }
    if (expr.operands.empty())
      return;
    std::optional<int64_t> left = evaluate(expr.operands[0]);
    std::optional<int64_t> right = evaluate(expr.operands[1]);
    if (left.has_value() == right.has_value())
      return;
    const Expr &unknown = expr.operands[left ? 1 : 0];
    int64_t known = left ? *left : *right;
    if (expr.kind == Expr::Kind::Add)
      solve(unknown, value - known, source);
    else if (expr.kind == Expr::Kind::Sub)
      solve(unknown, left ? known - value : value + known, source);
    else if (expr.kind == Expr::Kind::Mul && known > 0)
      solve(unknown, value / known, source);
  }

  bool isBound(const Expr &expr) const {
    if (expr.kind == Expr::Kind::Parameter)
      return sources_[expr.value] != unbound;
    return llvm::all_of(expr.operands, [&](const Expr &operand) { return isBound(operand); });
  }

  std::optional<int64_t> evaluate(const Expr &expr) const {
    if (expr.kind == Expr::Kind::Constant)
      return expr.value;
    return missing_ == 0 || isBound(expr) ? expr.evaluate(values_, /*smCount=*/0) : std::nullopt;
  }

  llvm::Error check(int index) const {
    const Parameter &parameter = parameters_[index];
    Unpacked given(parameter, views_[index]);
    bool hasShape = hasRank(index);
    for (size_t axis = 0; hasShape && axis < parameter.shape.size(); ++axis)
      hasShape = evaluate(parameter.shape[axis]) == given.size(axis);
    if (!hasShape)
      return hasSameBits(index) ? llvm::Error::success() : wrongShape(index);
    for (auto [axis, stride] : llvm::enumerate(parameter.strideElements))
      if (given.usesStride(axis) && (given.stride(axis) < 0 || evaluate(stride) != given.stride(axis)))
        return wrongStrides(index);
    return llvm::Error::success();
  }

  /// Dense 4-bit elements may be packed along any axis.
  bool hasSameBits(int index) const {
    const Parameter &parameter = parameters_[index];
    const View &view = views_[index];
    if (!isSubByte(parameter.dtype))
      return false;
    int64_t wanted = 1;
    for (auto [size, stride] : llvm::reverse(llvm::zip_equal(parameter.shape, parameter.strideElements)))
      if (evaluate(stride) != wanted || llvm::MulOverflow(wanted, evaluate(size).value_or(-1), wanted))
        return false;
    int64_t given = 1;
    for (auto [size, stride] : llvm::reverse(llvm::zip_equal(view.shape, view.strides))) {
      if (size > 1 && stride != given)
        return false;
      given *= size;
    }
    return wanted >= 0 && llvm::divideCeilSigned(wanted, 2) == given * view.elementBytes;
  }

  /// A symbol of tensors that were left out stays 0.
  llvm::Error checkSymbols() const {
    for (auto [index, parameter] : llvm::enumerate(parameters_)) {
      if (parameter.kind != Parameter::Kind::Symbol)
        continue;
      if (sources_[index] == unbound && !isOfMissingTensor(index))
        return llvm::createStringError("no size or stride of a tensor that is passed gives `" + parameter.name +
                                       "` its value");
      if (values_[index] < 0 || !fits(values_[index], parameter.dtype))
        return llvm::createStringError("`" + parameter.name + "` is a size of type " + nameOf(parameter.dtype) +
                                       ", but `" + parameters_[sources_[index]].name + "` makes it " +
                                       llvm::Twine(values_[index]));
    }
    return llvm::Error::success();
  }

  static bool mentions(llvm::ArrayRef<Expr> exprs, size_t symbol) {
    return llvm::any_of(exprs, [&](const Expr &expr) {
      return (expr.kind == Expr::Kind::Parameter && expr.value == static_cast<int64_t>(symbol)) ||
             mentions(expr.operands, symbol);
    });
  }

  bool isOfMissingTensor(size_t symbol) const {
    return llvm::any_of(llvm::zip_equal(parameters_, views_), [&](auto pair) {
      auto [parameter, view] = pair;
      return parameter.kind == Parameter::Kind::Input && !view.isPresent &&
             (mentions(parameter.shape, symbol) || mentions(parameter.strideElements, symbol));
    });
  }

  llvm::Error wrongDType(int index) const {
    std::optional<DType> given = views_[index].dtype;
    return llvm::createStringError("`" + parameters_[index].name + "` must be " + nameOf(parameters_[index].dtype) +
                                   ", but " +
                                   (given ? "is " + nameOf(*given).str() : "has a dtype that no kernel takes"));
  }

  llvm::Error wrongShape(int index) const {
    const Parameter &parameter = parameters_[index];
    return llvm::createStringError("`" + parameter.name + "` must have shape " + format(parameter.shape) +
                                   (isSubByte(parameter.dtype) ? ", with two elements in each byte" : "") +
                                   ", but has shape " + formatShape(views_[index].shape) +
                                   explain(parameter.shape, index));
  }

  llvm::Error wrongStrides(int index) const {
    const Parameter &parameter = parameters_[index];
    const Sizes &strides = views_[index].strides;
    if (llvm::any_of(strides, [](int64_t stride) { return stride < 0; }))
      return llvm::createStringError("`" + parameter.name + "` must have no negative stride, but has strides " +
                                     formatShape(strides));
    return llvm::createStringError("`" + parameter.name + "` must have strides " + format(parameter.strideElements) +
                                   ", but has strides " + formatShape(strides) +
                                   explain(parameter.strideElements, index) +
                                   ". Pass a contiguous tensor, or declare its strides with `T.StridedTensor`");
  }

  std::string format(llvm::ArrayRef<Expr> exprs) const {
    std::vector<std::string> words;
    for (const Expr &expr : exprs) {
      std::optional<int64_t> value = evaluate(expr);
      words.push_back(value                                ? std::to_string(*value)
                      : expr.kind == Expr::Kind::Parameter ? parameters_[expr.value].name
                                                           : "?");
    }
    return "(" + llvm::join(words, ", ") + (words.size() == 1 ? ",)" : ")");
  }

  /// Says which other arguments decided the expressions.
  std::string explain(llvm::ArrayRef<Expr> exprs, int index) const {
    std::string text;
    for (auto [symbol, source] : llvm::enumerate(sources_)) {
      if (source == unbound || source == index || !mentions(exprs, symbol))
        continue;
      text += "; " + parameters_[symbol].name + " = " + std::to_string(values_[symbol]);
      text += source == static_cast<int>(symbol) ? " was passed" : " comes from `" + parameters_[source].name + "`";
    }
    return text;
  }

  llvm::ArrayRef<Parameter> parameters_;
  llvm::ArrayRef<View> views_;
  llvm::MutableArrayRef<int64_t> values_;
  llvm::SmallVector<int, 32> sources_; ///< The parameter that gave each its value.
  llvm::SmallVector<int, 32> checked_;
  int missing_ = 0;
};

} // namespace

int64_t View::spanBytes() const {
  if (!isPresent || isEmpty())
    return 0;
  int64_t last = 0;
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    last += (size - 1) * std::max<int64_t>(stride, 0);
  return (last + 1) * elementBytes;
}

bool fits(int64_t value, DType dtype) {
  if (dtype == DType::Bool)
    return value == 0 || value == 1;
  return isSignedInteger(dtype) ? llvm::isIntN(bitsOf(dtype), value)
                                : value >= 0 && llvm::isUIntN(bitsOf(dtype), value);
}

llvm::Error bindSymbols(const launch::Signature &signature, llvm::ArrayRef<View> views,
                        llvm::MutableArrayRef<int64_t> values) {
  return Binder(signature, views, values).run();
}

llvm::Expected<View> layOut(const Parameter &parameter, llvm::ArrayRef<int64_t> values) {
  View view{.elementBytes = bytesOf(parameter.dtype)};
  for (auto [size, stride] : llvm::zip_equal(parameter.shape, parameter.strideElements)) {
    view.shape.push_back(size.evaluate(values, /*smCount=*/0).value_or(-1));
    view.strides.push_back(stride.evaluate(values, /*smCount=*/0).value_or(-1));
    if (view.shape.back() < 0 || view.strides.back() < 0)
      return llvm::createStringError("with these arguments a size or stride of `" + parameter.name +
                                     "` is negative, overflows or divides by zero");
  }
  if (!isSubByte(parameter.dtype) || view.shape.empty())
    return view;
  view.shape.back() = llvm::divideCeilSigned(view.shape.back(), 2);
  for (int64_t &stride : llvm::drop_end(view.strides)) {
    if (stride % 2 != 0)
      return llvm::createStringError("the rows of `" + parameter.name + "` are " + llvm::Twine(stride) +
                                     " elements of 4 bits apart, which is not a whole number of bytes");
    stride /= 2;
  }
  return view;
}

} // namespace tw::launcher
