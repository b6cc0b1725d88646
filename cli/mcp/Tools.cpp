#include "cli/mcp/Tools.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>

namespace tw::cli::mcp {
namespace {

namespace json = llvm::json;
using llvm::StringRef;

enum class Type : uint8_t { String, Strings, Integer, Number, Boolean, Values };

struct Parameter {
  StringRef name;
  Type type;
  StringRef flag; ///< Empty for a positional argument, which is required.
  StringRef description;
  std::vector<StringRef> choices = {};
};

struct Tool {
  StringRef name;
  StringRef description;
  std::vector<Parameter> parameters;
  bool isReadOnly = true;
};

constexpr StringRef textFlag = "--unsaved";

std::vector<Parameter> forKernel(Parameter subject, std::vector<Parameter> own) {
  std::vector<Parameter> all = {
      std::move(subject),
      {"text", Type::String, textFlag, "Use this source in place of the file, which then need not exist"},
      {"kernel", Type::String, "--kernel", "The kernel's name, if the file has several"},
      {"values", Type::Values, "-D",
       R"(The kernel's arguments and sizes. A string is a Python expression: {"M": 1024, "dtype": "float16"})"},
      {"target", Type::String, "--target", "Such as sm_80 or sm_90a; by default the file or the project decides"},
      {"record", Type::String, "--record", "The id of a recorded call to take the values from"},
      {"format", Type::String, "--format", "Text, the default, is the shorter", {"text", "json"}}};
  all.insert(all.begin() + 1, own.begin(), own.end());
  return all;
}

std::vector<Tool> toolsFor(const Permissions &permissions) {
  const Parameter path{"path", Type::String, "", "A Python file with a TileLang kernel"};
  const Parameter quick{"no_ptxas", Type::Boolean, "--no-ptxas",
                        "Faster, but registers are estimates and spills are missed"};
  const Parameter inputs{"inputs", Type::String, "--inputs",
                         "A Python function that gives the inputs: NAME or other.py:NAME. It is run"};
  std::vector<StringRef> places = {"sim", "tile"};
  if (permissions.gpu)
    places.emplace_back("gpu");
  std::vector<Tool> tools = {
      {"check",
       "Find mistakes in TileLang kernels, such as bad accesses, races, hangs, spills and slow copies, with fixes. It "
       "runs none of the code and needs no GPU. Use it after each edit.",
       forKernel(
           {"paths", Type::Strings, "", "Python files, and folders to search"},
           {quick, {"no_baseline", Type::Boolean, "--no-baseline", "Also report what the project has accepted"}})},
      {"show",
       "The source with the compiler's decisions on each line: layouts, instructions and why, shared memory, registers "
       "and occupancy.",
       forKernel(path, {quick})},
      {"ir", "A kernel's IR after a pass of the compiler, or its CUDA, PTX or SASS.",
       forKernel(path, {{"pass", Type::String, "--pass", "A pass's name, or cuda, ptx or sass"},
                        {"diff", Type::Boolean, "--diff", "Only what the pass changed"}})},
      {"explain",
       "What a finding's code means, with a kernel that has the mistake and its cure.",
       {{"code", Type::String, "", "Such as out-of-bounds"}}},
      {"run",
       "Run a kernel in the CPU simulator, which finds races, hangs and bad accesses, and compare it with a reference. "
       "Keep the sizes small. Float inputs are random.",
       forKernel(path,
                 {{"on", Type::String, "--on", "sim runs the generated code, and tile the program as written", places},
                  {"reference", Type::String, "--reference",
                   "A Python function of the inputs to compare with: NAME or other.py:NAME. It is run"},
                  inputs,
                  {"seed", Type::Integer, "--seed", "Seeds the random inputs"},
                  {"rtol", Type::Number, "--rtol", "The relative tolerance; by default from the dtypes"},
                  {"atol", Type::Number, "--atol", "The absolute tolerance"},
                  {"watch", Type::Strings, "--watch", "Print buffers, each as BUFFER@LINE"},
                  {"block", Type::String, "--block", "Simulate only this block, as X,Y"}}),
       false}};
  if (!permissions.gpu)
    return tools;
  tools.push_back({"profile", "Time a kernel on the GPU, and show where its time goes, line by line.",
                   forKernel(path, {inputs, {"quick", Type::Boolean, "--quick", "Skip the slower counters"}}), false});
  tools.push_back(
      {"compare", "Check a kernel's results against another version on the GPU, and time the two.",
       forKernel(path,
                 {{"against", Type::String, "--against", "A git revision or another file; by default HEAD"}, inputs}),
       false});
  return tools;
}

json::Object schemaOf(const Parameter &parameter) {
  constexpr std::array names = {"string", "array", "integer", "number", "boolean", "object"};
  json::Object schema{{"type", names[static_cast<size_t>(parameter.type)]}, {"description", parameter.description}};
  if (parameter.type == Type::Strings)
    schema["items"] = json::Object{{"type", "string"}};
  if (!parameter.choices.empty())
    schema["enum"] = json::Array(parameter.choices);
  return schema;
}

std::string pythonOf(const json::Value &value) {
  if (std::optional<bool> flag = value.getAsBoolean())
    return *flag ? "True" : "False";
  if (const json::Array *items = value.getAsArray())
    return "(" + llvm::join(llvm::map_range(*items, pythonOf), ", ") + (items->size() == 1 ? ",)" : ")");
  if (value.getAsNull())
    return "None";
  return value.getAsString() ? value.getAsString()->str() : llvm::formatv("{0}", value).str();
}

/// Nothing if the value has another type.
std::optional<std::vector<std::string>> wordsOf(const Parameter &parameter, const json::Value &value) {
  std::vector<std::string> words;
  if (const json::Object *values = value.getAsObject(); values && parameter.type == Type::Values) {
    for (const auto *entry : json::sortedElements(*values))
      words.push_back(entry->first.str() + "=" + pythonOf(entry->second));
    return words;
  }
  if (json::Path::Root root; parameter.type == Type::Strings)
    return fromJSON(value, words, root) ? std::optional(words) : std::nullopt;
  bool fits = (parameter.type == Type::String && value.getAsString()) ||
              (parameter.type == Type::Integer && value.getAsInteger()) ||
              (parameter.type == Type::Number && value.getAsNumber()) ||
              (parameter.type == Type::Boolean && value.getAsBoolean());
  return fits ? std::optional(std::vector{pythonOf(value)}) : std::nullopt;
}

llvm::Error add(const Parameter &parameter, const json::Value &value, Invocation &invocation,
                std::vector<std::string> &positional) {
  std::optional<std::vector<std::string>> words = wordsOf(parameter, value);
  if (!words)
    return llvm::createStringError(
        llvm::formatv("`{0}` must have the type {1}", parameter.name, *schemaOf(parameter).getString("type")));
  for (const std::string &word : *words) {
    if (!parameter.choices.empty() && !llvm::is_contained(parameter.choices, word))
      return llvm::createStringError(
          "`" + parameter.name + "` is one of " + llvm::join(parameter.choices, ", ") +
          (word == "gpu" ? "; the GPU needs a server that was started with --allow-gpu" : ""));
    if (parameter.flag != textFlag && (word.empty() || word.find('\0') != std::string::npos))
      return llvm::createStringError("`" + parameter.name + "` cannot be empty, or hold a zero byte");
    if (parameter.flag.empty())
      positional.push_back(word.starts_with('-') ? "./" + word : word);
    else if (parameter.flag == textFlag)
      invocation.input = llvm::formatv("{0}", json::Value(json::Object{{positional.front(), word}}));
    if (parameter.type == Type::Boolean && word == "True")
      invocation.arguments.push_back(parameter.flag.str());
    else if (parameter.type != Type::Boolean && !parameter.flag.empty())
      invocation.arguments.push_back(
          (parameter.flag + (parameter.type == Type::Values ? "" : "=") + (parameter.flag == textFlag ? "-" : word))
              .str());
  }
  return llvm::Error::success();
}

} // namespace

json::Array listTools(const Permissions &permissions) {
  json::Array listed;
  for (const Tool &tool : toolsFor(permissions)) {
    json::Object properties;
    for (const Parameter &parameter : tool.parameters)
      properties[parameter.name] = schemaOf(parameter);
    json::Object schema{{"type", "object"},
                        {"properties", std::move(properties)},
                        {"required", json::Array{tool.parameters.front().name}},
                        {"additionalProperties", false}};
    listed.push_back(
        json::Object{{"name", tool.name},
                     {"description", tool.description},
                     {"inputSchema", std::move(schema)},
                     {"annotations", json::Object{{"readOnlyHint", tool.isReadOnly}, {"openWorldHint", false}}}});
  }
  return listed;
}

bool hasTool(StringRef name, const Permissions &permissions) {
  return llvm::any_of(toolsFor(permissions), [&](const Tool &tool) { return tool.name == name; });
}

llvm::Expected<Invocation> invocationOf(StringRef name, const json::Object &arguments, const Permissions &permissions) {
  std::vector<Tool> tools = toolsFor(permissions);
  const Tool &tool = *llvm::find_if(tools, [&](const Tool &each) { return each.name == name; });
  auto names = llvm::map_range(tool.parameters, [](const Parameter &parameter) { return parameter.name; });
  for (const auto &entry : arguments)
    if (!llvm::is_contained(names, StringRef(entry.first)))
      return llvm::createStringError("`" + name + "` takes " + llvm::join(names, ", ") + ", and no `" +
                                     entry.first.str() + "`");
  Invocation invocation{{name.str()}};
  std::vector<std::string> positional;
  for (const Parameter &parameter : tool.parameters) {
    if (const json::Value *value = arguments.get(parameter.name); value && !value->getAsNull())
      if (llvm::Error error = add(parameter, *value, invocation, positional))
        return error;
    if (positional.empty())
      return llvm::createStringError("`" + parameter.name + "` is required");
  }
  if (!invocation.input.empty() && positional.size() > 1)
    return llvm::createStringError("with `text`, give one path");
  if (!permissions.runner.empty() && !tool.isReadOnly && (name != "run" || arguments.getString("on") == "gpu"))
    invocation.arguments.push_back("--runner=" + permissions.runner);
  invocation.arguments.insert(invocation.arguments.begin() + 1, positional.begin(), positional.end());
  return invocation;
}

} // namespace tw::cli::mcp
