#include "language/values/ConfigValues.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::language {
namespace {

using python::Dict;
using python::Sequence;
using syntax::Kind;

constexpr size_t maxCombinations = 1 << 16;

bool isSeries(Value value) { return value.as<Sequence>() || value.as<python::Range>(); }

} // namespace

Choice chooseConfig(size_t index) { return {.kernel = configChoiceKey.str(), .option = std::to_string(index)}; }

Value expandConfigs(Interpreter &python, Value configs) {
  if (configs.object() && configs.object()->taint)
    return configs.object()->taint;
  auto *lists = configs.as<Dict>();
  if (!lists || python::findUnknown(configs))
    return configs;
  std::vector<Values> axes;
  size_t count = 1;
  for (Value value : llvm::make_second_range(lists->entries)) {
    Value items = isSeries(value) ? python.elements(value) : python.list({value});
    if (!items.as<Sequence>())
      return items;
    count *= axes.emplace_back(items.as<Sequence>()->items).size();
    if (count > maxCombinations)
      return python.unknown("it has more than " + llvm::Twine(maxCombinations) + " combinations");
  }
  Values all;
  for (size_t index = 0; index < count; ++index) {
    auto *config = python.make<Dict>();
    size_t period = count;
    for (auto [entry, axis] : llvm::zip_equal(lists->entries, axes)) {
      period /= axis.size();
      config->entries.emplace_back(entry.first, axis[index / period % axis.size()]);
    }
    all.emplace_back(config);
  }
  return python.list(std::move(all));
}

ConfigList describeConfigs(ArrayRef<Value> configs, const SourceRange &range, size_t most) {
  if (configs.size() > most)
    return {range, {}, llvm::formatv("it has {0} configs, and the limit is {1}", configs.size(), most)};
  if (configs.empty())
    return {range, {}, "it is empty"};
  ConfigList list{range};
  for (Value config : configs) {
    if (Unknown *unknown = python::findUnknown(config))
      return {range, {}, unknown->reason};
    if (!config.as<Dict>())
      return {range, {}, "a config must be a dict, not " + python::describe(config)};
    Config &described = list.configs.emplace_back();
    for (auto [name, value] : config.as<Dict>()->entries)
      described.emplace_back(python::str(name), python::repr(value));
  }
  return list;
}

llvm::Expected<std::vector<std::string>> expandValues(const Request &request, const Gpu &gpu, StringRef expression,
                                                      size_t most) {
  std::unique_ptr<syntax::Tree> typed = syntax::parse({}, expression.trim());
  const Node *whole = syntax::soleExpression(*typed);
  if (!whole)
    return llvm::createStringError("it is not a Python expression");
  // What is written out keeps its spelling, which the file's scope is sure to know.
  bool isWrittenOut = whole->is(Kind::Tuple) || whole->is(Kind::List);
  Request asking = request;
  asking.definitions.clear();
  for (const Node *item : isWrittenOut ? whole->children : ArrayRef(whole))
    asking.definitions.push_back({std::to_string(asking.definitions.size()), item->source().str()});
  Configuration configuration = readConfiguration(request.path, request.readFile);
  Session session(asking, configuration, syntax::parse(request.path, request.text), gpu);
  GivenValues given(session, nullptr, nullptr);
  std::vector<std::string> values;
  auto tooMany = [&] { return llvm::createStringError("it has more than " + llvm::Twine(most) + " values"); };
  if (asking.definitions.size() > most)
    return tooMany();
  for (const Definition &item : asking.definitions) {
    Value value = given.find(item.name)->value;
    if (!session.usageErrors.empty())
      return llvm::createStringError("`" + item.expression + "` cannot be evaluated: " +
                                     StringRef(session.usageErrors.front()).split("evaluated: ").second);
    auto *range = value.as<python::Range>();
    if (!range && (isWrittenOut || !value.as<Sequence>())) {
      values.push_back(item.expression);
      continue;
    }
    if (range ? range->size() > static_cast<python::Integer>(most) : value.as<Sequence>()->items.size() > most)
      return tooMany();
    for (int64_t index = 0; range && index < range->size(); ++index)
      values.push_back(std::to_string(range->start + index * range->step));
    for (Value each : range ? Values() : value.as<Sequence>()->items)
      values.push_back(python::repr(each));
    if (values.size() > most)
      return tooMany();
  }
  if (values.empty())
    return llvm::createStringError("it has no values");
  return values;
}

} // namespace tw::language
