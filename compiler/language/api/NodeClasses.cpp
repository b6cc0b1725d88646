#include "language/api/NodeClasses.h"

#include "language/api/Vectors.h"
#include "python/Interpreter.h"

namespace tw::language {
namespace {

using Test = bool (*)(Value);

bool isKind(Value value, Expr::Kind kind) { return value.as<Expr>() && value.as<Expr>()->kind == kind; }

constexpr std::pair<StringRef, Test> classes[] = {
    {"PrimExpr", [](Value value) { return value.as<Expr>() || value.as<Reference>() || value.as<Vector>(); }},
    {"IntImm", [](Value value) { return isKind(value, Expr::Kind::Constant) && !isFloat(value.as<Expr>()->dtype); }},
    {"FloatImm", [](Value value) { return isKind(value, Expr::Kind::Constant) && isFloat(value.as<Expr>()->dtype); }},
    {"Var", [](Value value) { return isKind(value, Expr::Kind::Symbol) || isKind(value, Expr::Kind::Bound); }},
    {"BufferLoad", [](Value value) { return isKind(value, Expr::Kind::Load) || value.as<Reference>(); }},
    {"Buffer", [](Value value) { return value.as<Buffer>() != nullptr; }},
    {"BufferRegion", [](Value value) { return value.as<Region>() != nullptr; }},
};

class NodeClass final : public python::Object {
public:
  NodeClass(Test test, std::optional<Value> constructor) : test_(test), constructor_(constructor) {}
  std::string typeName() const override { return "class"; }

  std::optional<Value> attribute(Interpreter &python, StringRef member) override {
    static const python::Builtin check{"__instancecheck__", "value", [](Call &call) {
                                         return Value::boolean(call.self.as<NodeClass>()->test_(call["value"]));
                                       }};
    return findBuiltin(python, check, member, this);
  }

  std::optional<Value> call(Interpreter &python, python::Arguments arguments) override {
    return constructor_ ? python.call(*constructor_, arguments)
                        : python.unknown("making this kind of TVM node by hand is not supported");
  }

private:
  Test test_;
  std::optional<Value> constructor_;
};

} // namespace

std::optional<Value> findNodeClass(Interpreter &python, StringRef name, std::optional<Value> constructor) {
  for (auto [own, test] : classes)
    if (own == name)
      return python.make<NodeClass>(test, constructor);
  return constructor;
}

} // namespace tw::language
