#include "profiler/tuning/Space.h"

#include "analysis/fixes/Apply.h"
#include "profiler/tuning/Lookups.h"

#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace tw::profiler::tuning {
namespace {

using llvm::StringRef;
using syntax::Kind;
using syntax::Node;

llvm::Error refuse(const llvm::Twine &message) { return llvm::createStringError(message); }

const language::KernelValue *findValue(const analysis::KernelReport &kernel, StringRef name) {
  auto found = llvm::find_if(kernel.values, [&](const auto &value) { return value.name == name; });
  return found == kernel.values.end() ? nullptr : &*found;
}

bool isDefined(const language::Request &request, StringRef name) {
  return llvm::any_of(request.definitions, [&](const auto &definition) { return definition.name == name; });
}

language::Request withEdits(const language::Request &request, llvm::ArrayRef<Edit> edits) {
  std::optional<analysis::Overlay> overlay = edits.empty() ? std::nullopt : analysis::applyEdits(request, edits);
  return overlay ? analysis::withOverlay(request, std::move(*overlay)) : request;
}

const Node *definitionOf(const Space &space) {
  const Node *node = space.files->nodeAt(space.current.range);
  while (node && !node->is(Kind::Def))
    node = syntax::parentOf(*node);
  return node;
}

/// A name that the kernel reads and one assignment gives.
const Node *findConstant(const Space &space, StringRef name) {
  const Node *use = nullptr;
  if (const Node *definition = definitionOf(space))
    syntax::walk((*definition)[3], [&](const Node &node) {
      use = !use && node.is(Kind::Name) && node.text == name ? &node : use;
      return use == nullptr;
    });
  return use ? findAssignment(name, *use) : nullptr;
}

bool isParameter(const Space &space, StringRef name) {
  bool found = findValue(space.current, name) != nullptr;
  // One that has no value yet is known only from the syntax.
  for (const Node *node = definitionOf(space); node && space.current.status == analysis::Status::NeedsValues;
       node = syntax::parentOf(*node))
    if (node->is(Kind::Def))
      found |= llvm::any_of((*node)[2].children, [&](const Node *each) { return each && each->text == name; });
  return found;
}

llvm::Error chooseKernel(Space &space, bool wantsList) {
  language::Request &request = space.subject.request;
  analysis::FileBuild file = analysis::trace(request);
  for (const Diagnostic &finding : file.header.diagnostics)
    if (finding.code == Code::SyntaxError)
      return refuse(llvm::formatv("{0}:{1}: {2}", request.path, finding.range.begin.line, finding.message));
  if (file.header.kernelNames.empty())
    return refuse("no kernel found in " + request.path +
                  "; a kernel is a function under @tilelang.jit or @T.prim_func");
  std::string all = llvm::join(file.header.kernelNames, ", ");
  if (file.kernels.empty() && request.kernel.empty())
    return refuse("no kernel of " + request.path + " has that case or record");
  if (file.kernels.empty())
    return refuse("no kernel is named '" + request.kernel + "'; choose from " + all);
  std::vector<language::ConfigList> lists = language::listConfigs(request, maxCandidates);
  std::map<std::string, size_t> named, listed; // As in Python, the last definition of a name counts.
  for (auto [index, kernel] : llvm::enumerate(file.kernels)) {
    named[kernel.report.name] = index;
    if (lists[index].range.isKnown())
      listed[kernel.report.name] = index;
  }
  const auto &choices = wantsList && !listed.empty() ? listed : named;
  if (choices.size() > 1)
    return refuse(llvm::formatv("{0} has {1} kernels{2}; choose one with --kernel: {3}", request.path, choices.size(),
                                &choices == &listed ? " with an autotune list" : "",
                                llvm::join(llvm::make_first_range(choices), ", ")));
  analysis::KernelBuild &kernel = file.kernels[choices.begin()->second];
  space.current = kernel.report;
  space.files = kernel.files;
  space.list = std::move(lists[choices.begin()->second]);
  if (file.kernels.size() > 1) {
    request.kernel = kernel.report.name;
    file = analysis::trace(request);
  }
  if (!file.usageErrors.empty())
    return refuse(file.usageErrors.front());
  if (!file.unusedDefinitions.empty())
    return refuse(llvm::formatv("-D {0}: the kernel takes no value named '{0}'", file.unusedDefinitions.front()));
  return llvm::Error::success();
}

/// Gets the whole list back, where Apply has pinned one config.
void lookPastPin(Space &space) {
  if (!space.list.configs.empty())
    space.configInForce = space.list.configs.front();
  const Node *node = findListNode(space);
  const Node *pin = node ? findPin(*node) : nullptr;
  if (!pin)
    return;
  StringRef text = node->tree->text();
  size_t end = pin->end;
  while (!text.substr(end).starts_with("or"))
    end = text[end] == '#' ? text.find('\n', end) : end + 1;
  space.unpin = {node->tree->range(pin->begin, end + 2), std::string(text.slice(pin->begin, end).count('\n'), '\n')};
  for (language::ConfigList &list :
       language::listConfigs(withEdits(space.subject.request, *space.unpin), maxCandidates))
    if (list.range.isKnown())
      space.list = {space.list.range, std::move(list.configs), std::move(list.problem)};
}

llvm::Error addList(Space &space) {
  const language::ConfigList &list = space.list;
  if (!list.range.isKnown())
    return refuse("`" + space.current.name + "` has no autotune list; give values to try, as in --try NAME=64,128");
  if (!list.problem.empty())
    return refuse(llvm::formatv("the autotune list at {0}:{1} cannot be used: {2}; give values with --try instead",
                                list.range.file, list.range.begin.line, StringRef(list.problem).split('\n').first));
  space.candidates.clear();
  for (auto [index, config] : llvm::enumerate(list.configs)) {
    space.candidates.push_back({index});
    for (const std::string &name : llvm::make_first_range(config))
      if (!llvm::is_contained(space.names, name) && !isDefined(space.subject.request, name))
        space.names.push_back(name);
  }
  space.source = llvm::formatv("the autotune list on line {0}", list.range.begin.line);
  return llvm::Error::success();
}

/// The name of a range's column.
llvm::Expected<std::string> resolveName(Space &space, StringRef name) {
  if (isDefined(space.subject.request, name))
    return refuse("-D gives it a value too; leave one of them out");
  if (isParameter(space, name))
    return name.str();
  if (const Node *constant = findConstant(space, name)) {
    space.constants[name.str()] = constant;
    return name.str();
  }
  bool isSchedule = name.consume_front(schedulePrefix);
  llvm::Error error = passes::Tuning().set((name + "=1").str());
  if (!error)
    return (schedulePrefix + name).str();
  if (isSchedule)
    return error;
  llvm::consumeError(std::move(error));
  auto known = llvm::map_range(space.current.values, [](const auto &value) { return StringRef(value.name); });
  return refuse(llvm::formatv("'{0}' is not a parameter of `{1}`, a name that it assigns once, or a choice of "
                              "--schedule{2}{3}",
                              name, space.current.name, space.current.values.empty() ? "" : "; its values are ",
                              llvm::join(known, ", ")));
}

llvm::Error addRange(Space &space, StringRef range) {
  auto [typedName, expression] = range.split('=');
  if (typedName.trim().empty() || expression.trim().empty())
    return refuse("it takes NAME=VALUES, as in block_M=64,128 or 'stages=range(1, 5)'");
  llvm::Expected<std::string> name = resolveName(space, typedName.trim());
  if (!name)
    return name.takeError();
  if (space.candidates.front().typed.contains(*name))
    return refuse("'" + *name + "' is given twice");
  auto values = language::expandValues(space.subject.request, *space.current.gpu, expression, maxCandidates);
  if (!values)
    return values.takeError();
  if (StringRef choice = *name; choice.consume_front(schedulePrefix))
    for (const std::string &value : *values)
      if (llvm::Error error = passes::Tuning().set((choice + "=" + value).str()))
        return error;
  if (size_t count = space.candidates.size() * values->size(); count > maxCandidates)
    return refuse(llvm::formatv("that makes at least {0} candidates, and the limit is {1}", count, maxCandidates));
  for (const Candidate &earlier : std::exchange(space.candidates, {}))
    for (const std::string &value : *values)
      space.candidates.emplace_back(earlier).typed[*name] = value;
  if (!llvm::is_contained(space.names, *name))
    space.names.push_back(*name);
  return llvm::Error::success();
}

} // namespace

const Node *findListNode(const Space &space) {
  const Node *node = space.files->nodeAt(space.list.range);
  return node && node->is(Kind::Keyword) ? &(*node)[0] : node;
}

Values Space::valuesOf(const Candidate &candidate) const {
  Values values = candidate.typed;
  for (const auto &[name, text] : candidate.config ? list.configs[*candidate.config] : language::Config())
    if (llvm::is_contained(names, name))
      values.try_emplace(name, text);
  if (candidate.config || !candidate.typed.empty())
    return values;
  for (const std::string &name : names)
    if (constants.contains(name))
      values[name] = syntax::quote(*constants.at(name));
    else if (const language::KernelValue *value = findValue(current, name))
      values[name] = value->text;
  return values;
}

Values Space::fixedValues(const analysis::KernelBuild &kernel) const {
  Values values;
  for (const language::KernelValue &value : kernel.report.values)
    if (!llvm::is_contained(names, value.name))
      values[value.name] = value.text;
  for (const language::RuntimeValue &given : kernel.runtimeValues)
    values[given.name] =
        std::visit([](auto number) { return llvm::formatv("{0}", llvm::json::Value(number)).str(); }, given.value);
  return values;
}

Subject Space::subjectOf(const Candidate &candidate) const {
  Subject result = subject;
  std::vector<Edit> edits;
  if (candidate.config)
    result.request.choices.push_back(language::chooseConfig(*candidate.config));
  if (candidate.config && unpin)
    edits.push_back(*unpin);
  for (const auto &[name, text] : candidate.typed) {
    if (StringRef choice = name; choice.consume_front(schedulePrefix))
      llvm::consumeError(result.schedule.set((choice + "=" + text).str()));
    else if (constants.contains(name))
      edits.push_back(syntax::replace(*constants.at(name), text));
    else
      result.request.definitions.push_back({name, text});
  }
  result.request = withEdits(result.request, edits);
  return result;
}

Candidate Space::candidateWith(const Values &values) {
  Candidate candidate{.typed = values};
  for (auto [index, config] : llvm::enumerate(list.configs)) {
    auto agrees = [&](const auto &entry) {
      auto given = values.find(entry.first);
      return given != values.end() ? given->second == entry.second : isDefined(subject.request, entry.first);
    };
    if (!llvm::all_of(config, agrees))
      continue;
    candidate.config = index;
    for (const std::string &name : llvm::make_first_range(config))
      candidate.typed.erase(name);
    break;
  }
  for (const std::string &name : llvm::make_first_range(candidate.typed))
    if (const Node *constant = isParameter(*this, name) ? nullptr : findConstant(*this, name))
      constants[name] = constant;
  return candidate;
}

llvm::Expected<analysis::KernelBuild> traceKernel(const Space &space, const Subject &subject,
                                                  analysis::Policy *policy) {
  analysis::FileBuild file = analysis::trace(subject.request);
  if (!file.usageErrors.empty())
    return refuse(file.usageErrors.front());
  analysis::KernelBuild *found = nullptr;
  for (analysis::KernelBuild &kernel : file.kernels)
    if (kernel.report.name == space.current.name && (!found || found->report.range != space.current.range))
      found = &kernel;
  if (!found)
    return refuse("with these values the file has no kernel named `" + space.current.name + "`");
  llvm::append_range(found->cudaFlags, subject.cudaFlags);
  found->report.foreign.outerFlags = found->cudaFlags;
  if (policy)
    *policy = std::move(file.header.policy);
  return std::move(*found);
}

llvm::Expected<Space> makeSpace(Subject subject, llvm::ArrayRef<std::string> ranges, bool crossesList,
                                bool mayBeEmpty) {
  Space space{.subject = std::move(subject), .candidates = {Candidate()}};
  bool wantsList = ranges.empty() || crossesList;
  if (llvm::Error error = chooseKernel(space, wantsList))
    return error;
  lookPastPin(space);
  if (mayBeEmpty && ranges.empty() && space.list.configs.empty())
    return space;
  if (llvm::Error error = wantsList ? addList(space) : llvm::Error::success())
    return error;
  for (const std::string &range : ranges)
    if (llvm::Error error = addRange(space, range))
      return refuse("--try " + StringRef(range).take_front(60) + ": " + llvm::toString(std::move(error)));
  if (!ranges.empty())
    space.source += space.source.empty() ? "the typed values" : ", crossed with the typed values";
  std::set<Values> seen;
  // Two objects that print alike may differ.
  std::erase_if(space.candidates, [&](const Candidate &candidate) {
    Values values = space.valuesOf(candidate);
    return llvm::none_of(llvm::make_second_range(values), [](StringRef text) { return text.contains('<'); }) &&
           !seen.insert(values).second;
  });
  space.candidates.insert(space.candidates.begin(), Candidate());
  return space;
}

} // namespace tw::profiler::tuning
