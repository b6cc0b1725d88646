#include "language/DTypes.h"

#include "language/Api.h"
#include "python/Interpreter.h"
#include "python/Torch.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

/// Splits "float16x2" into "float16" and 2.
std::pair<StringRef, int> splitLanes(StringRef name) {
  auto [element, suffix] = name.rsplit('x');
  int lanes = 0;
  if (suffix.getAsInteger(10, lanes) || !llvm::is_contained({2, 4, 8, 16, 32, 64}, lanes))
    return {name, 1};
  return {element, lanes};
}

int bitsInName(StringRef name) {
  int bits = 0;
  if (name.drop_until(llvm::isDigit).consumeInteger(10, bits))
    return name == "bool" ? 8 : 64;
  return bits;
}

} // namespace

bool isDTypeName(StringRef name) {
  StringRef element = splitLanes(name).first;
  return parseDType(element) ||
         llvm::is_contained({"int1", "int2", "int4", "uint1", "uint2", "uint4", "tfloat32", "handle", "float4_e2m1fn",
                             "float4_e2m1_unpacked", "float6_e2m3fn", "float6_e3m2fn", "float8_e3m4",
                             "float8_e4m3b11fnuz", "float8_e4m3fnuz", "float8_e5m2fnuz", "float8_e8m0fnu"},
                            element);
}

Value dtypeObject(Interpreter &python, StringRef name) {
  if (std::optional<DType> dtype = parseDType(name); dtype && name != "float8_e4m3")
    name = nameOf(*dtype);
  Value &object = python.singletons["T." + name.str()];
  if (object.isNone())
    object = python.make<DTypeObject>(name.str());
  return object;
}

std::optional<StringRef> dtypeNameOf(Value value) {
  std::optional<StringRef> name = value.string();
  if (auto *torch = value.as<python::TorchDType>())
    name = torch->name;
  else if (auto *builtin = value.as<python::Native>())
    name = builtin->name == "T.ptr" ? StringRef("handle") : StringRef(builtin->name);
  return name && isDTypeName(*name) ? name : std::nullopt;
}

DType dtypeArgument(Call &call, StringRef parameter, DType fallback) {
  if (!call.find(parameter))
    return fallback;
  std::optional<StringRef> name = dtypeNameOf(call[parameter]);
  if (!name)
    call.mismatch(parameter, "a dtype");
  else if (!parseDType(*name))
    call.fail(Code::Unsupported, parameter, "the dtype " + *name + " is not supported yet");
  return parseDType(name.value_or("")).value_or(fallback);
}

std::optional<Value> DTypeObject::attribute(Interpreter &python, StringRef member) {
  static const python::Builtin asTorch{"as_torch", "",
                                       [](Call &call) { return python::torchDType(call.python, *call.self.string()); }};
  auto [element, lanes] = splitLanes(name);
  if (member == "bits" || member == "lanes")
    return Value::integer(member == "bits" ? bitsInName(element) : lanes);
  if (member == "bytes" || member == "itemsize")
    return Value::integer((bitsInName(element) * lanes + 7) / 8);
  if (member == asTorch.name)
    return python.make<python::Native>(asTorch, member.str(), this);
  return python.attribute(python.string(name), member);
}

std::optional<Value> DTypeObject::call(Interpreter &python, python::Arguments arguments) {
  if (arguments.size() != 1)
    return python.unsupported("calling a dtype with no value to make a variable is not supported yet");
  return python.call(*findBuiltin(python, mathFunctions(), "cast", {}, "T."),
                     {{arguments[0].value, {}, arguments[0].node}, {this}});
}

std::optional<Value> DTypeObject::binary(Interpreter &python, syntax::Op op, Value left, Value right) {
  if (op == syntax::Op::Add && left.string() && right.string())
    return python.string(*left.string() + *right.string());
  return std::nullopt;
}

std::optional<Value> DTypeObject::item(Interpreter &python, Value index) {
  return python.item(python.string(name), index);
}

std::optional<Value> DTypeObject::elements(Interpreter &python) { return python.elements(python.string(name)); }

std::optional<DType> promote(DType left, DType right) {
  if (left == right)
    return left;
  if (!isFloat(left) && !isFloat(right)) {
    if (left == DType::Bool || right == DType::Bool)
      return left == DType::Bool ? right : left;
    if (bitsOf(left) != bitsOf(right))
      return bitsOf(left) > bitsOf(right) ? left : right;
    return isUnsigned(left) ? left : right;
  }
  for (DType winner : {DType::Float64, DType::Float32, DType::Float16, DType::BFloat16})
    if (left == winner || right == winner)
      return winner;
  if (isFloat(left) && isFloat(right))
    return std::nullopt;
  return isFloat(left) ? left : right;
}

Bounds boundsOf(DType dtype) {
  Integer count = Integer{1} << (dtype == DType::Bool ? 1 : bitsOf(dtype));
  return isSignedInteger(dtype) ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

} // namespace tw::language
