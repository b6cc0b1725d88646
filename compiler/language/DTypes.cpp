#include "language/DTypes.h"

#include "language/Api.h"
#include "language/UpstreamNames.h"
#include "language/api/Vectors.h"
#include "python/Interpreter.h"
#include "python/Mistakes.h"
#include "python/Torch.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

/// Splits "float16x2" into "float16" and 2.
std::pair<StringRef, int> splitLanes(StringRef name) {
  auto [element, suffix] = name.rsplit('x');
  int lanes = 0;
  if (suffix.getAsInteger(10, lanes) || !llvm::is_contained({2, 3, 4, 8, 16, 32, 64}, lanes))
    return {name, 1};
  return {element, lanes};
}

int bitsInName(StringRef name) {
  int bits = 0;
  if (name == "float4_e2m1_unpacked")
    return 8;
  if (name.drop_until(llvm::isDigit).consumeInteger(10, bits))
    return name == "bool" ? 8 : 64;
  return bits;
}

Value asTorch(Call &call) {
  StringRef name = *call.self.string();
  if (name.starts_with("float4_e2m1fn"))
    return python::torchDType(call.python, "float4_e2m1fn_x2");
  std::optional<DType> dtype = parseDType(name);
  return python::torchDType(call.python, dtype && dtype != DType::Float8E8M0 ? nameOf(holderOf(*dtype)) : name);
}

Value withLanes(Call &call) {
  int64_t lanes = call.integer("lanes");
  return dtypeObject(call.python,
                     splitLanes(*call.self.string()).first.str() + (lanes == 1 ? "" : "x" + std::to_string(lanes)));
}

/// `is_float4` and its kin ask how the name starts.
Value isOfFamily(Call &call) { return Value::boolean(call.self.string()->starts_with(call.name.split("is_").second)); }

const python::Builtin methods[] = {
    {"as_torch", "", asTorch},
    {"with_lanes", "lanes", withLanes},
    {"is_float4", "", isOfFamily},
    {"is_float4_e2m1fn", "", isOfFamily},
    {"is_float4_e2m1_unpacked", "", isOfFamily},
};

} // namespace

bool isDTypeName(StringRef name) {
  StringRef element = splitLanes(name).first;
  return parseDType(element) || llvm::is_contained({"int1", "int2", "uint1", "uint2", "handle", "float4_e2m1_unpacked",
                                                    "float6_e2m3fn", "float6_e3m2fn", "float8_e3m4",
                                                    "float8_e4m3b11fnuz", "float8_e4m3fnuz", "float8_e5m2fnuz"},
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
    name = torch->name == "float4_e2m1fn_x2" ? StringRef("float4_e2m1fnx2") : StringRef(torch->name);
  else if (auto *builtin = value.as<python::Native>())
    name = builtin->name == "T.ptr" ? StringRef("handle") : StringRef(builtin->name);
  return name && isDTypeName(*name) ? name : std::nullopt;
}

Lanes lanesArgument(Call &call, StringRef parameter, DType fallback) {
  if (!call.find(parameter))
    return {fallback, 1};
  std::optional<StringRef> name = dtypeNameOf(call[parameter]);
  auto [element, count] = splitLanes(name.value_or(""));
  if (!name && call[parameter].string() && !call.failure)
    call.check(python::failMisspelt(
        call.python, Code::BadValue,
        "`" + call.name + "` needs a dtype for `" + parameter + "`, not " + describe(call[parameter]),
        call.nodeOf(parameter), *call[parameter].string(), llvm::filter_to_vector(upstreamLanguageNames, isDTypeName)));
  else if (!name)
    call.mismatch(parameter, "a dtype");
  else if (!parseDType(element))
    call.fail(Code::Unsupported, parameter,
              "the dtype " + *name +
                  (element == "float4_e2m1_unpacked" ? " is supported only in `T.alloc_shared`" : " is not supported"));
  return {parseDType(element).value_or(fallback), count};
}

DType dtypeArgument(Call &call, StringRef parameter, DType fallback) {
  auto [dtype, count] = lanesArgument(call, parameter, fallback);
  if (count != 1)
    call.fail(Code::Unsupported, parameter, "`" + call.name + "` of a vector dtype is not supported");
  return dtype;
}

std::string vectorName(DType dtype, size_t lanes) {
  return nameOf(dtype).str() + (lanes == 1 ? "" : "x" + std::to_string(lanes));
}

std::optional<Value> DTypeObject::attribute(Interpreter &python, StringRef member) {
  auto [element, lanes] = splitLanes(name);
  if (member == "bits" || member == "lanes")
    return Value::integer(member == "bits" ? bitsInName(element) : lanes);
  if (member == "bytes" || member == "itemsize")
    return Value::integer((bitsInName(element) * lanes + 7) / 8);
  if (std::optional<Value> method = findBuiltin(python, methods, member, this))
    return method;
  return python.attribute(python.string(name), member);
}

std::optional<Value> DTypeObject::call(Interpreter &python, python::Arguments arguments) {
  if (arguments.empty())
    return python.unsupported("calling a dtype with no value to make a variable is not supported yet");
  Value cast = *findBuiltin(python, mathFunctions(), "cast", {}, "T.");
  if (arguments.size() == 1)
    return python.call(cast, {{arguments[0].value, {}, arguments[0].node}, {this}});
  Call call(python, name, {});
  ExprList lanes;
  for (const python::Argument &argument : arguments)
    llvm::append_range(lanes,
                       lanesOf(call, python.call(cast, {argument, {dtypeObject(python, splitLanes(name).first)}})));
  return call.failure ? call.failure : python.call(cast, {{makeVector(python, lanes)}, {this}});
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
  for (DType winner : {DType::Float64, DType::Float32, DType::Float16, DType::TFloat32, DType::BFloat16})
    if (left == winner || right == winner)
      return winner;
  if (isFloat(left) && isFloat(right))
    return bitsOf(left) == bitsOf(right) ? std::nullopt : std::optional(std::max(left, right));
  return isFloat(left) ? left : right;
}

Bounds boundsOf(DType dtype) {
  Integer count = Integer{1} << (dtype == DType::Bool ? 1 : bitsOf(dtype));
  return isSignedInteger(dtype) ? Bounds{-count / 2, count / 2 - 1} : Bounds{0, count - 1};
}

} // namespace tw::language
