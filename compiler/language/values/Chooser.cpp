#include "language/values/Chooser.h"

#include "python/Torch.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/xxhash.h"

namespace tw::language {
namespace {

constexpr size_t maxCalls = 64;
constexpr size_t maxRecords = 512;
constexpr size_t maxConfigs = 512;

/// An id is "kind:fingerprint:number/count".
std::string fingerprintOf(const Option &option) {
  return llvm::formatv("{0}:{1:x-8}:", nameOf(option.source),
                       static_cast<uint32_t>(llvm::xxh3_64bits(llvm::join(option.values, ", "))));
}

void addValue(std::vector<std::string> &values, StringRef name, StringRef text) {
  values.push_back((name + "=" + text).str());
}

/// A tensor is "float16[128, 64]".
std::string textOf(Value value) {
  auto *tensor = value.as<python::Tensor>();
  if (!tensor)
    return python::repr(value);
  auto *dtype = tensor->dtype.as<python::TorchDType>();
  auto sizes = llvm::map_range(tensor->shape,
                               [](int64_t size) { return size == python::unknownSize ? "?" : std::to_string(size); });
  return (dtype ? dtype->name : "tensor") + "[" + llvm::join(sizes, ", ") + "]";
}

/// The calls that lead to a kernel: of the functions around it, and of itself.
using CallPath = llvm::DenseMap<const Node *, CallRecord>;

bool isComplete(const CallPath &path) {
  return llvm::all_of(path, [](const auto &call) { return call.second.unknowns == 0; });
}

Option optionOf(const CallPath &path, const KernelDefinition &kernel) {
  Option option{.source = ValueSource::CallSite};
  for (const Node *definition : kernel.chain) {
    auto call = path.find(definition);
    if (call == path.end())
      continue;
    if (call->second.node && !option.range.isKnown())
      option.range = call->second.node->range();
    for (auto [name, value] : call->second.values)
      addValue(option.values, name, textOf(value));
  }
  return option;
}

} // namespace

std::string kernelKey(ArrayRef<std::string> kernelNames, size_t index) {
  auto earlier = llvm::count(kernelNames.take_front(index), kernelNames[index]);
  return kernelNames[index] + (earlier == 0 ? "" : "#" + std::to_string(earlier + 1));
}

bool Chooser::looksFor(ValueSource source) const { return lists_ || chosen_.split(':').first == nameOf(source); }

std::optional<size_t> Chooser::pick(std::vector<Option> found) {
  std::vector<size_t> distinct;
  llvm::StringSet<> seen;
  for (auto [index, option] : llvm::enumerate(found))
    if (seen.insert(fingerprintOf(option)).second)
      distinct.push_back(index);
  std::optional<size_t> byValues, byPlace;
  for (auto [number, index] : llvm::enumerate(distinct)) {
    std::string place = llvm::formatv("{0}/{1}", number + 1, distinct.size());
    found[index].id = fingerprintOf(found[index]) + place;
    if (chosen_.starts_with(fingerprintOf(found[index])))
      byValues = index;
    if (chosen_.starts_with(nameOf(found[index].source)) && chosen_.rsplit(':').second == place)
      byPlace = index;
  }
  std::optional<size_t> picked = byValues ? byValues : byPlace;
  isFound_ = isFound_ || picked;
  for (size_t index : distinct)
    options_.emplace_back(std::move(found[index])).isChosen = index == picked;
  return lists_ ? std::nullopt : picked;
}

/// One that names no kernel may be meant for another of the file's, which has other parameters.
bool Chooser::concernsKernel(const syntax::Directive &directive) const {
  if (const Node *name = directive.find("kernel"))
    return answersTo(kernel_, name->text);
  llvm::SmallVector<StringRef> names = constNamesOf(kernel_.definition());
  for (const Node *definition : kernel_.chain)
    for (const Node *parameter : (*definition)[2].children)
      names.push_back(parameter->text);
  return llvm::any_of(llvm::make_first_range(directive.values),
                      [&](StringRef name) { return llvm::is_contained(names, name); });
}

const syntax::Directive *Chooser::pickDirective(ArrayRef<syntax::Directive> directives) {
  if (!looksFor(ValueSource::Directive))
    return nullptr;
  std::vector<const syntax::Directive *> candidates;
  std::vector<Option> found;
  const syntax::Directive *usual = chooseDirective(directives, kernel_);
  for (const syntax::Directive &directive : directives) {
    if (&directive != usual && !concernsKernel(directive))
      continue;
    candidates.push_back(&directive);
    Option &option = found.emplace_back(Option{.source = ValueSource::Directive, .range = directive.range});
    for (auto [name, value] : directive.values)
      if (name != "kernel")
        addValue(option.values, name, value->source());
  }
  std::optional<size_t> index = pick(std::move(found));
  return index ? candidates[*index] : nullptr;
}

const Case *Chooser::pickCase(const Configuration &configuration) {
  if (!looksFor(ValueSource::Case))
    return nullptr;
  std::vector<const Case *> candidates;
  std::vector<Option> found;
  for (const Case &each : configuration.cases) {
    if (!each.kernel.empty() && !answersTo(kernel_, each.kernel))
      continue;
    candidates.push_back(&each);
    Option &option = found.emplace_back(Option{.source = ValueSource::Case});
    for (const Case::Entry &entry : each.values) {
      addValue(option.values, entry.name, entry.expression);
      option.range = option.range.isKnown() ? std::min(option.range, entry.range) : entry.range;
    }
    if (each.gpu)
      addValue(option.values, "target", each.gpu->target);
  }
  std::optional<size_t> index = pick(std::move(found));
  return index ? candidates[*index] : nullptr;
}

const Record *Chooser::pickRecord(const RecordFile &file, ArrayRef<const Record *> records) {
  if (!looksFor(ValueSource::Record))
    return nullptr;
  std::vector<Option> found;
  for (const Record *record : records.take_front(maxRecords))
    found.push_back({.source = ValueSource::Record,
                     .range = file.rangeOf(*record),
                     .values = record->describeValues(),
                     .origin = record->origin + (record->hasFailed ? ", failed" : "")});
  std::optional<size_t> index = pick(std::move(found));
  return index ? records[*index] : nullptr;
}

void Chooser::pickCall(Session &session, GivenValues &given) {
  std::vector<CallPath> paths;
  std::vector<std::string> seen;
  CallPath current;
  bool mayExtend = false; // The last path ends at `current`, so a call of a function inside belongs to it.
  surveyCalls(session, kernel_, [&](const Node &definition, const CallRecord &record) {
    bool isDeeper = llvm::all_of(llvm::make_first_range(current), [&](const Node *outer) {
      return outer != &definition && outer->contains(definition);
    });
    if (mayExtend && isDeeper) {
      paths.pop_back();
      seen.pop_back();
    }
    for (const Node *inner : kernel_.chain)
      if (definition.contains(*inner))
        current.erase(inner);
    current[&definition] = record;
    Option option = optionOf(current, kernel_);
    bool isWanted = !lists_ && isComplete(current) && chosen_.starts_with(fingerprintOf(option));
    // Of a call that gives nothing known, only the defaults would be left.
    mayExtend = (record.unknowns == 0 || !option.values.empty()) && !llvm::is_contained(seen, fingerprintOf(option));
    if (mayExtend) {
      paths.push_back(current);
      seen.push_back(fingerprintOf(option));
    }
    return !isWanted && paths.size() < maxCalls;
  });
  // Trying the functions that need no argument also finds calls of which little is known.
  if (llvm::any_of(paths, isComplete))
    std::erase_if(paths, std::not_fn(isComplete));
  std::vector<Option> found;
  found.reserve(paths.size());
  for (const CallPath &path : paths)
    found.push_back(optionOf(path, kernel_));
  std::optional<size_t> index = pick(std::move(found));
  if (index)
    given.prefer(paths[*index]);
  if (!paths.empty())
    session.log.calls = paths[index.value_or(0)];
}

void Chooser::watchConfigs(GivenValues &given) {
  if (!looksFor(ValueSource::Autotune))
    return;
  given.pickConfig = [this](ArrayRef<Value> configs, const SourceRange &range) {
    std::vector<Option> found;
    for (Value config : configs.take_front(maxConfigs)) {
      auto *values = config.as<python::Dict>();
      if (!values)
        break;
      Option &option = found.emplace_back(Option{.source = ValueSource::Autotune, .range = range});
      for (auto [name, value] : values->entries)
        addValue(option.values, python::str(name), textOf(value));
    }
    return pick(std::move(found));
  };
}

} // namespace tw::language
