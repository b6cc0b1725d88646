#include "launch/PlanJson.h"

#include "launch/MapTypes.h"

#include "support/Gpu.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::launch {
namespace {

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Path;
using llvm::json::Value;

// Both are in the order of their enum.
constexpr llvm::StringLiteral exprNames[] = {"constant", "parameter", "smCount",  "add", "sub",
                                             "mul",      "floorDiv",  "floorMod", "min", "max"};
constexpr llvm::StringLiteral parameterKinds[] = {"input", "output", "scratch", "scalar", "symbol"};
constexpr int maxExprDepth = 256;

struct Writer {
  template <typename Range>
  static Array list(const Range &items) {
    Array array;
    for (const auto &item : items)
      array.push_back(write(item));
    return array;
  }

  static Value write(const Expr &expr) {
    if (expr.kind == Expr::Kind::Constant)
      return expr.value;
    Array array = list(expr.operands);
    array.insert(array.begin(), Value(exprNames[static_cast<int>(expr.kind)]));
    if (expr.kind == Expr::Kind::Parameter)
      array.push_back(expr.value);
    return array;
  }

  static Value write(const Parameter &parameter) {
    Object object{{"name", parameter.name},
                  {"kind", parameterKinds[static_cast<int>(parameter.kind)]},
                  {"dtype", nameOf(parameter.dtype)},
                  {"shape", list(parameter.shape)},
                  {"strideElements", list(parameter.strideElements)},
                  {"isWritten", parameter.isWritten}};
    if (!parameter.isUsed)
      object["isUsed"] = false;
    if (parameter.isPointer)
      object["isPointer"] = true;
    return object;
  }

  static Value write(const TensorMap &map) {
    return Object{{"parameter", map.parameter},
                  {"dtype", nameOf(map.dtype)},
                  {"dataType", mapTypeOf(map.dtype).number},
                  {"sizes", list(map.sizes)},
                  {"strideBytes", list(map.strideBytes)},
                  {"box", map.box},
                  {"swizzleBytes", map.swizzleBytes}};
  }

  static Value write(const Launch &launch) {
    Object object{{"kernel", launch.kernel},         {"grid", list(launch.grid)},
                  {"threads", launch.threads},       {"sharedBytes", launch.sharedBytes},
                  {"parameters", launch.parameters}, {"tensorMaps", list(launch.tensorMaps)}};
    if (launch.cluster != noCluster)
      object["cluster"] = Array(launch.cluster);
    if (launch.cooperative)
      object["cooperative"] = true;
    return object;
  }

  static Value write(const Precondition &precondition) {
    return Object{{"value", write(precondition.value)}, {"multiple", precondition.multiple}};
  }

  static Value write(const Variant &variant) {
    return Object{{"preconditions", list(variant.preconditions)}, {"launches", list(variant.launches)}};
  }

  static Value write(const Convention::Argument &argument) {
    if (argument.kind == Convention::Argument::Kind::Value)
      return Object{{"value", write(argument.value)}};
    if (argument.kind == Convention::Argument::Kind::Parameter)
      return Object{{"parameter", argument.index}};
    return Object{{"tensorMap", argument.index},
                  {"dataType", argument.dataType},
                  {"l2Promotion", argument.l2Promotion},
                  {"outOfBoundsFill", argument.outOfBoundsFill}};
  }
};

class Reader {
public:
  bool read(const Value &json, LaunchPlan &plan, Path path) {
    Signature &signature = plan.signature;
    const Object *object = json.getAsObject();
    const Array *declared = object ? object->getArray("parameters") : nullptr;
    parameterCount = declared ? std::ssize(*declared) : 0;
    if (!field(json, "target", plan.target, path) || !field(json, "name", signature.name, path) ||
        !field(json, "parameters", signature.parameters, path) || !field(json, "results", signature.results, path))
      return false;
    parameters = signature.parameters;
    return require(llvm::all_of(signature.results, [&](int index) { return isTensor(index); }),
                   "a result is not a tensor", path) &&
           field(json, "variants", plan.variants, path) &&
           require(!plan.variants.empty(), "a plan must have a variant", path);
  }

  bool read(const Value &json, const LaunchPlan &plan, Conventions &conventions, Path path) {
    parameters = plan.signature.parameters;
    parameterCount = std::ssize(parameters);
    if (!require(json.getAsObject() != nullptr, "expected object", path))
      return false;
    for (const Variant &variant : plan.variants)
      for (const Launch &launch : variant.launches)
        if (const Value *given = json.getAsObject()->get(launch.kernel))
          if (!read(*given, launch, conventions[launch.kernel], path.field(launch.kernel)))
            return false;
    return true;
  }

private:
  static bool require(bool holds, llvm::StringLiteral message, Path path) {
    if (!holds)
      path.report(message);
    return holds;
  }

  bool isParameter(int64_t index) const { return index >= 0 && index < parameterCount; }
  bool isTensor(int index) const { return isParameter(index) && parameters[index].isTensor(); }

  template <typename T>
  bool field(const Value &json, llvm::StringLiteral name, T &result, Path path) {
    const Value *value = json.getAsObject() ? json.getAsObject()->get(name) : nullptr;
    return require(value != nullptr, "missing value", path.field(name)) && read(*value, result, path.field(name));
  }

  template <typename T>
  bool optionalField(const Value &json, llvm::StringLiteral name, T &result, Path path) {
    return !json.getAsObject()->get(name) || field(json, name, result, path);
  }

  template <typename T>
  bool read(const Value &json, std::array<T, 3> &sizes, Path path) {
    std::vector<T> items;
    if (!read(json, items, path) || !require(items.size() == sizes.size(), "expected three sizes", path))
      return false;
    llvm::move(items, sizes.begin());
    return true;
  }

  template <typename T>
  bool read(const Value &json, T &result, Path path) {
    return llvm::json::fromJSON(json, result, path);
  }

  template <typename T>
  bool read(const Value &json, std::vector<T> &items, Path path) {
    const Array *array = json.getAsArray();
    if (!require(array != nullptr, "expected array", path))
      return false;
    items.resize(array->size());
    for (size_t index = 0; index < items.size(); ++index)
      if (!read((*array)[index], items[index], path.index(index)))
        return false;
    return true;
  }

  template <typename Enum>
  static bool readName(const Value &json, llvm::ArrayRef<llvm::StringLiteral> names, Enum &result, Path path) {
    const auto *found = llvm::find(names, json.getAsString().value_or(""));
    result = static_cast<Enum>(found - names.begin());
    return require(found != names.end(), "unknown name", path);
  }

  static bool read(const Value &json, Parameter::Kind &kind, Path path) {
    return readName(json, parameterKinds, kind, path);
  }

  static bool read(const Value &json, DType &dtype, Path path) {
    std::optional<DType> parsed = parseDType(json.getAsString().value_or(""));
    dtype = parsed.value_or(dtype);
    return require(parsed.has_value(), "unknown dtype", path);
  }

  bool read(const Value &json, Expr &expr, Path path, int depth = 0) {
    const Array *array = json.getAsArray();
    if (!array)
      return read(json, expr.value, path);
    if (!require(!array->empty() && depth < maxExprDepth, "bad expression", path) ||
        !readName(array->front(), exprNames, expr.kind, path))
      return false;
    if (expr.kind == Expr::Kind::SmCount)
      return true;
    if (expr.kind == Expr::Kind::Parameter)
      return read(array->back(), expr.value, path) && require(isParameter(expr.value), "no such parameter", path);
    expr.operands.resize(2);
    return require(expr.kind != Expr::Kind::Constant && array->size() == 3, "bad expression", path) &&
           read((*array)[1], expr.operands[0], path.index(1), depth + 1) &&
           read((*array)[2], expr.operands[1], path.index(2), depth + 1);
  }

  bool read(const Value &json, Parameter &parameter, Path path) {
    return field(json, "name", parameter.name, path) && field(json, "kind", parameter.kind, path) &&
           field(json, "dtype", parameter.dtype, path) && field(json, "shape", parameter.shape, path) &&
           field(json, "strideElements", parameter.strideElements, path) &&
           field(json, "isWritten", parameter.isWritten, path) &&
           optionalField(json, "isUsed", parameter.isUsed, path) &&
           optionalField(json, "isPointer", parameter.isPointer, path) &&
           require(parameter.shape.size() == parameter.strideElements.size(), "expected a stride for each axis", path);
  }

  bool read(const Value &json, TensorMap &map, Path path) {
    return field(json, "parameter", map.parameter, path) && require(isTensor(map.parameter), "no such tensor", path) &&
           field(json, "dtype", map.dtype, path) && field(json, "sizes", map.sizes, path) &&
           field(json, "strideBytes", map.strideBytes, path) && field(json, "box", map.box, path) &&
           field(json, "swizzleBytes", map.swizzleBytes, path);
  }

  bool read(const Value &json, Launch &launch, Path path) {
    return field(json, "grid", launch.grid, path) && field(json, "kernel", launch.kernel, path) &&
           field(json, "threads", launch.threads, path) && field(json, "sharedBytes", launch.sharedBytes, path) &&
           field(json, "parameters", launch.parameters, path) &&
           require(llvm::all_of(launch.parameters, [&](int index) { return isParameter(index); }), "no such parameter",
                   path) &&
           field(json, "tensorMaps", launch.tensorMaps, path) && optionalField(json, "cluster", launch.cluster, path) &&
           require(std::ranges::min(launch.cluster) > 0, "expected positive sizes", path.field("cluster")) &&
           optionalField(json, "cooperative", launch.cooperative, path);
  }

  bool read(const Value &json, Precondition &precondition, Path path) {
    return field(json, "value", precondition.value, path) && field(json, "multiple", precondition.multiple, path) &&
           require(precondition.multiple > 0, "expected a positive multiple", path);
  }

  bool read(const Value &json, Variant &variant, Path path) {
    return field(json, "preconditions", variant.preconditions, path) && field(json, "launches", variant.launches, path);
  }

  bool read(const Value &json, Convention::Argument &argument, Path path) {
    using Kind = Convention::Argument::Kind;
    const Object *object = json.getAsObject();
    if (object && object->get("parameter"))
      return field(json, "parameter", argument.index, path) &&
             require(isParameter(argument.index), "no such parameter", path);
    argument.kind = object && object->get("tensorMap") ? Kind::TensorMap : Kind::Value;
    if (argument.kind == Kind::Value)
      return field(json, "value", argument.value, path);
    return field(json, "tensorMap", argument.index, path) && field(json, "dataType", argument.dataType, path) &&
           field(json, "l2Promotion", argument.l2Promotion, path) &&
           field(json, "outOfBoundsFill", argument.outOfBoundsFill, path);
  }

  bool read(const Value &json, const Launch &launch, Convention &convention, Path path) {
    auto hasItsMap = [&](const Convention::Argument &argument) {
      return argument.kind != Convention::Argument::Kind::TensorMap ||
             (argument.index >= 0 && argument.index < std::ssize(launch.tensorMaps));
    };
    const std::array<int, 3> &block = convention.block;
    return field(json, "block", convention.block, path) && field(json, "arguments", convention.arguments, path) &&
           require(llvm::all_of(block, [](int size) { return size > 0 && size <= maxThreadsPerBlock; }) &&
                       block[0] * block[1] * block[2] == launch.threads,
                   "the block does not have the launch's threads", path) &&
           require(llvm::all_of(convention.arguments, hasItsMap), "no such tensor map", path);
  }

  int64_t parameterCount = 0;
  llvm::ArrayRef<Parameter> parameters;
};

} // namespace

Value toJSON(const LaunchPlan &plan) {
  return Object{{"version", LaunchPlan::version},    {"target", plan.target},
                {"name", plan.signature.name},       {"parameters", Writer::list(plan.signature.parameters)},
                {"results", plan.signature.results}, {"variants", Writer::list(plan.variants)}};
}

llvm::Expected<LaunchPlan> parsePlan(const Value &json) {
  const Object *object = json.getAsObject();
  std::optional<int64_t> version = object ? object->getInteger("version") : std::nullopt;
  if (version != LaunchPlan::version)
    return llvm::createStringError("expected a launch plan of version " + llvm::Twine(LaunchPlan::version) +
                                   ", but this has " + (version ? "version " + std::to_string(*version) : "none"));
  LaunchPlan plan;
  Path::Root root("launch plan");
  if (!Reader().read(json, plan, root))
    return root.getError();
  return plan;
}

Value toJSON(const Conventions &conventions) {
  Object object;
  for (const auto &[kernel, convention] : conventions)
    object[kernel] = Object{{"block", Array(convention.block)}, {"arguments", Writer::list(convention.arguments)}};
  return object;
}

llvm::Expected<Conventions> parseConventions(const Value &json, const LaunchPlan &plan) {
  Conventions conventions;
  Path::Root root("conventions");
  if (!Reader().read(json, plan, conventions, root))
    return root.getError();
  return conventions;
}

} // namespace tw::launch
