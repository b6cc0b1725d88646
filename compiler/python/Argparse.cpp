// A model of `argparse` for a command line with no flags: every option has its default.
#include "python/Interpreter.h"
#include "python/Native.h"

namespace tw::python {
namespace {

class Parser final : public Object {
public:
  std::string typeName() const override { return "argument parser"; }
  bool isMutable() const override { return true; }
  std::optional<Value> attribute(Interpreter &python, StringRef name) override;

  std::vector<std::pair<StringRef, Value>> defaults;
};

Value defaultOf(Call &call, StringRef flag) {
  if (call.find("default")) {
    bool isConverted = call["default"].as<String>() && call.has("type");
    return isConverted ? call.python.call(call["type"], Argument{call["default"]}) : call["default"];
  }
  StringRef action = call["action"].string().value_or("");
  if (action == "store_true" || action == "store_false")
    return Value::boolean(action == "store_false");
  if (!flag.starts_with("-") || call.has("required"))
    return call.python.unknown("`" + flag + "` comes from the command line");
  return {};
}

Value addArgument(Call &call) {
  StringRef flag;
  for (const Argument &name : call.rest)
    if (!flag.starts_with("--"))
      flag = name.value.string().value_or("");
  std::string name = call.string("dest", flag.ltrim('-')).str();
  std::ranges::replace(name, '-', '_');
  Value value = defaultOf(call, flag);
  auto &defaults = call.self.as<Parser>()->defaults;
  // Of two options with one destination, the first gives the default.
  if (std::optional<StringRef> saved = call.python.string(name).string();
      saved && !llvm::is_contained(llvm::make_first_range(defaults), *saved))
    defaults.emplace_back(*saved, value);
  return {};
}

Value setDefaults(Call &call) {
  for (const Argument &keyword : call.keywords)
    call.self.as<Parser>()->defaults.emplace_back(keyword.name, keyword.value);
  return {};
}

Value parse(Call &call) { return makeRecord(call.python, "namespace", call.self.as<Parser>()->defaults); }

Value itself(Call &call) { return call.self; }

const Builtin methods[] = {
    {"add_argument", "*names, default=, type=, action=, dest=, required=, **options", addArgument,
     Builtin::SeesUnknown},
    {"set_defaults", "**values", setDefaults, Builtin::SeesUnknown},
    {"parse_args", "args=", parse, Builtin::SeesUnknown | Builtin::Partial},
    {"parse_known_args", "args=", [](Call &call) { return call.python.tuple({parse(call), call.python.list({})}); },
     Builtin::SeesUnknown | Builtin::Partial},
    {"add_argument_group", "*rest, **options", itself, Builtin::SeesUnknown},
    {"add_mutually_exclusive_group", "**options", itself, Builtin::SeesUnknown},
};

const Builtin functions[] = {
    {"argparse.ArgumentParser", "*rest, **options", [](Call &call) -> Value { return call.python.make<Parser>(); },
     Builtin::SeesUnknown},
};

std::optional<Value> Parser::attribute(Interpreter &python, StringRef name) {
  return findBuiltin(python, methods, name, this);
}

} // namespace

std::optional<Value> resolveArgparse(Interpreter &python, StringRef path) {
  if (path == "argparse.Namespace")
    return resolveStandardLibrary(python, "types.SimpleNamespace");
  return findBuiltin(python, functions, path);
}

} // namespace tw::python
