// A model of PyTorch in which a tensor has a shape, strides and a dtype, and no elements. The device is the target's
// card.
#pragma once

#include "python/Value.h"

namespace tw::python {

class TorchDType final : public Object {
public:
  explicit TorchDType(std::string name) : name(std::move(name)) {}
  std::string typeName() const override { return "dtype"; }
  std::string repr() const override { return "torch." + name; }
  std::optional<Value> attribute(Interpreter &python, StringRef member) override;

  const std::string name; ///< As TileLang spells it.
};

/// The one object for a dtype; Unknown if PyTorch has no such name.
Value torchDType(Interpreter &python, StringRef name);

class Tensor final : public Object {
public:
  using Shape = llvm::SmallVector<int64_t, 4>;

  /// Dense and row-major.
  Tensor(Shape shape, Value dtype);
  std::string typeName() const override { return "tensor"; }
  std::string repr() const override;
  std::optional<Value> attribute(Interpreter &python, StringRef name) override;
  std::optional<Value> item(Interpreter &python, Value index) override;
  std::optional<Value> unary(Interpreter &python, Op op) override { return this; }
  std::optional<Value> binary(Interpreter &python, Op op, Value left, Value right) override;
  std::optional<Value> elements(Interpreter &python) override;
  Value truth(Interpreter &python) override;
  bool setAttribute(Interpreter &python, StringRef name, Value value) override { return true; }
  bool setItem(Interpreter &python, Value index, Value value) override { return true; }

  Shape shape, strides;
  Value dtype; ///< A TorchDType or Unknown.
};

std::optional<Value> resolveTorch(Interpreter &python, StringRef path);

} // namespace tw::python
