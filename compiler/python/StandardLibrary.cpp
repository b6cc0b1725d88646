// Models of the standard modules that kernels' files use. The environment is empty and the command line has no flags.
#include "python/Interpreter.h"
#include "python/Native.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <cmath>
#include <numbers>
#include <numeric>

namespace tw::python {
namespace {

Value checkedReal(Call &call, double result) {
  if (!std::isfinite(result) && std::isfinite(call.real("x")))
    return call.fail(Code::BadValue, "x", "`" + call.name + "` has no finite value at " + repr(call["x"]));
  return Value::real(result);
}

template <double (*Function)(double)>
Value realFunction(Call &call) {
  return checkedReal(call, Function(call.real("x")));
}

template <double (*Function)(double)>
Value wholeFunction(Call &call) {
  Value whole = call["x"].isInt() ? call["x"] : Value::real(Function(call.real("x")));
  return call.python.call(*findPythonBuiltin(call.python, "int"), Argument{whole});
}

Value logarithm(Call &call) {
  return checkedReal(call, std::log(call.real("x")) / (call.find("base") ? std::log(call.real("base")) : 1));
}

template <bool IsMultiple>
Value commonFactor(Call &call) {
  Value result = Value::integer(IsMultiple ? 1 : 0);
  for (const Argument &argument : call.rest) {
    std::optional<int64_t> next = argument.value.index();
    std::optional<int64_t> soFar = result.index();
    if (!next || !soFar || *next == INT64_MIN)
      return call.python.unknown("`" + call.name + "` of these values is not evaluated");
    int64_t divisor = std::gcd(*soFar, *next);
    result = Value::integer(!IsMultiple || divisor == 0 ? divisor : Integer{*soFar} / divisor * std::abs(*next));
  }
  return result;
}

Value product(Call &call) {
  Value total = call.find("start") ? call["start"] : Value::integer(1);
  for (Value item : call.items("items"))
    total = call.python.binary(Op::Mul, total, item);
  return total;
}

Value cartesianProduct(Call &call) {
  std::vector<Values> axes;
  Integer count = 1;
  for (int64_t round = 0; round < call.integer("repeat", 1) && call.python.allowSize(count) && call.python.spend(1);
       ++round)
    for (const Argument &argument : call.rest)
      if (call.python.allowSize(count))
        count *= axes.emplace_back(call.itemsOf(argument.value)).size();
  Values rows;
  for (size_t number = 0; number < count && call.python.allowSize(count); ++number) {
    Values row(axes.size());
    for (size_t axis = axes.size(), rest = number; axis-- > 0; rest /= axes[axis].size())
      row[axis] = axes[axis][rest % axes[axis].size()];
    rows.push_back(call.python.tuple(std::move(row)));
  }
  return call.python.iterator(std::move(rows));
}

Value chain(Call &call) {
  auto *result = call.python.make<Sequence>(Sequence::Kind::Iterator, Values());
  for (const Argument &argument : call.rest)
    result->extend(call.python, argument.value);
  return result;
}

/// Each partial result of folding from the left.
Values fold(Call &call, StringRef function) {
  Values results;
  if (call.has("initial"))
    results.push_back(call["initial"]);
  for (Value item : call.items("iterable"))
    results.push_back(results.empty()      ? item
                      : call.has(function) ? call.python.call(call[function], {{results.back()}, {item}})
                                           : call.python.binary(Op::Add, results.back(), item));
  return results;
}

Value reduce(Call &call) {
  Values results = fold(call, "function");
  return results.empty() ? call.fail(Code::BadValue, "iterable", "there is nothing to reduce") : results.back();
}

Value partial(Call &call) {
  llvm::append_range(call.rest, call.keywords);
  return call.python.make<Partial>(call["function"], call.rest);
}

Value decoratorFactory(Call &call) {
  call.rest.clear();
  return passThrough(call);
}

Value dataclass(Call &call) {
  if (!call.has("cls"))
    return *resolveStandardLibrary(call.python, "dataclasses.dataclass");
  if (auto *type = call["cls"].as<Class>())
    type->kind = Class::Kind::Dataclass;
  return call["cls"];
}

Value field(Call &call) {
  if (call.has("default_factory"))
    return call.python.make<DefaultFactory>(call["default_factory"]);
  return call.find("default") ? call["default"] : call.python.unknown("this field has no default");
}

Value copyOf(Call &call) {
  auto *instance = call["object"].as<Instance>();
  if (!instance)
    return call["object"].object() && call["object"].object()->isMutable()
               ? call.python.call(call.python.attribute(call["object"], "copy"), {})
               : call["object"];
  auto *copy = call.python.make<Instance>(instance->type);
  copy->members = instance->members;
  for (const Argument &change : call.keywords)
    copy->members[change.name] = change.value;
  return copy;
}

Value namedTuple(Call &call) {
  auto *type = call.python.make<Class>(call.string("typename").str(), Class::Kind::NamedTuple);
  llvm::SmallVector<StringRef> names;
  for (Value name : call["field_names"].string() ? Values{call["field_names"]} : call.items("field_names"))
    llvm::SplitString(name.string().value_or(""), names, ", ");
  type->fields.assign(names.begin(), names.end());
  return type;
}

Value simpleNamespace(Call &call) {
  auto *record = call.python.make<Instance>(*call.python.make<Class>("namespace"));
  for (const Argument &keyword : call.keywords)
    record->members[keyword.name] = keyword.value;
  return record;
}

template <Op Which>
Value applyOperator(Call &call) {
  return call.python.binary(Which, call["a"], call["b"]);
}

const Builtin functions[] = {
    {"math.sqrt", "x", realFunction<std::sqrt>},
    {"math.exp", "x", realFunction<std::exp>},
    {"math.exp2", "x", realFunction<std::exp2>},
    {"math.log2", "x", realFunction<std::log2>},
    {"math.log10", "x", realFunction<std::log10>},
    {"math.log1p", "x", realFunction<std::log1p>},
    {"math.sin", "x", realFunction<std::sin>},
    {"math.cos", "x", realFunction<std::cos>},
    {"math.tan", "x", realFunction<std::tan>},
    {"math.tanh", "x", realFunction<std::tanh>},
    {"math.erf", "x", realFunction<std::erf>},
    {"math.fabs", "x", realFunction<std::fabs>},
    {"math.ceil", "x", wholeFunction<std::ceil>},
    {"math.floor", "x", wholeFunction<std::floor>},
    {"math.trunc", "x", wholeFunction<std::trunc>},
    {"math.log", "x, base=", logarithm},
    {"math.pow", "x, y", [](Call &call) { return checkedReal(call, std::pow(call.real("x"), call.real("y"))); }},
    {"math.isqrt", "x",
     [](Call &call) {
       return Value::integer(
           static_cast<int64_t>(std::sqrt(static_cast<long double>(std::max<int64_t>(call.integer("x"), 0)))));
     }},
    {"math.isinf", "x", [](Call &call) { return Value::boolean(std::isinf(call.real("x"))); }},
    {"math.isnan", "x", [](Call &call) { return Value::boolean(std::isnan(call.real("x"))); }},
    {"math.isfinite", "x", [](Call &call) { return Value::boolean(std::isfinite(call.real("x"))); }},
    {"math.gcd", "*integers", commonFactor<false>},
    {"math.lcm", "*integers", commonFactor<true>},
    {"math.prod", "items, *, start=", product},
    {"itertools.product", "*axes, repeat=", cartesianProduct},
    {"itertools.chain", "*parts", chain},
    {"itertools.accumulate",
     "iterable, func=, *, initial=", [](Call &call) { return call.python.iterator(fold(call, "func")); }},
    {"functools.reduce", "function, iterable, initial=", reduce},
    {"functools.partial", "function, *arguments, **keywords", partial, Builtin::SeesUnknown},
    {"functools.lru_cache", "*arguments, **options", passThrough},
    {"functools.cache", "*arguments", passThrough},
    {"functools.wraps", "*arguments, **options", decoratorFactory, Builtin::SeesUnknown},
    {"dataclasses.dataclass", "cls=, **options", dataclass},
    {"dataclasses.field", "*, default=, default_factory=, **options", field},
    {"dataclasses.replace", "object, **changes", copyOf},
    {"copy.copy", "object", copyOf},
    {"collections.namedtuple", "typename, field_names", namedTuple, Builtin::Partial},
    {"types.SimpleNamespace", "**members", simpleNamespace, Builtin::SeesUnknown},
    {"typing.cast", "type, value", [](Call &call) { return call["value"]; }, Builtin::SeesUnknown},
    {"enum.auto", "", [](Call &) { return Value(); }},
    {"os.getenv", "key, default=", [](Call &call) { return call["default"]; }},
    {"operator.add", "a, b", applyOperator<Op::Add>},
    {"operator.sub", "a, b", applyOperator<Op::Sub>},
    {"operator.mul", "a, b", applyOperator<Op::Mul>},
};

/// `os.environ`: a variable with no default is unknown rather than missing, since the author's shell may set it.
class Environment final : public Object {
public:
  std::string typeName() const override { return "environment"; }
  std::optional<Value> attribute(Interpreter &python, StringRef name) override {
    return name == "get" ? findBuiltin(python, functions, "os.getenv") : std::nullopt;
  }
  std::optional<Value> item(Interpreter &python, Value index) override {
    return python.unknown("the environment variable " + python::repr(index) + " is not read");
  }
  std::optional<Value> elements(Interpreter &python) override { return python.list({}); }
  bool setItem(Interpreter &python, Value index, Value value) override { return true; }
};

std::optional<Value> findConstant(StringRef path) {
  return llvm::StringSwitch<std::optional<Value>>(path)
      .Case("math.pi", Value::real(std::numbers::pi))
      .Case("math.tau", Value::real(2 * std::numbers::pi))
      .Case("math.e", Value::real(std::numbers::e))
      .Case("math.inf", Value::real(std::numeric_limits<double>::infinity()))
      .Case("math.nan", Value::real(std::numeric_limits<double>::quiet_NaN()))
      .Case("sys.maxsize", Value::integer(INT64_MAX))
      .Case("typing.TYPE_CHECKING", Value::boolean(false))
      .Default(std::nullopt);
}

} // namespace

bool isModelledLibrary(StringRef name) {
  return llvm::is_contained({"abc", "collections", "copy", "dataclasses", "enum", "functools", "itertools", "math",
                             "operator", "os", "sys", "types", "typing"},
                            name);
}

std::optional<Value> resolveStandardLibrary(Interpreter &python, StringRef path) {
  auto base = llvm::StringSwitch<std::optional<Class::Kind>>(path)
                  .Cases({"abc.ABC", "typing.Generic", "typing.Protocol"}, Class::Kind::Plain)
                  .Case("typing.NamedTuple", Class::Kind::NamedTuple)
                  .Case("enum.Enum", Class::Kind::Enum)
                  .Case("enum.IntEnum", Class::Kind::IntEnum)
                  .Default(std::nullopt);
  if (base)
    return python.make<Class>(path.split('.').second.str(), *base);
  StringRef builtin = llvm::StringSwitch<StringRef>(path)
                          .Case("dataclasses.asdict", "vars")
                          .Case("functools.cached_property", "property")
                          .Case("collections.OrderedDict", "dict")
                          .Default({});
  if (!builtin.empty())
    return findPythonBuiltin(python, builtin);
  if (path == "os.environ")
    return python.make<Environment>();
  std::optional<Value> constant = findConstant(path);
  return constant ? constant : findBuiltin(python, functions, path);
}

} // namespace tw::python
