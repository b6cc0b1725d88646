#include "language/values/RecordedValues.h"

#include "language/values/WrittenOut.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

namespace json = llvm::json;
using syntax::Kind;
using syntax::Passing;
using Style = KernelDefinition::Style;

void addNames(const Node &parent, const std::string &prefix, llvm::StringMap<int> &counts,
              llvm::DenseMap<const Node *, std::string> &names) {
  syntax::walk(parent, [&](const Node &node) {
    if (!node.is(Kind::Def) && !node.is(Kind::Class))
      return node.kind >= Kind::Block;
    std::string name = prefix + node.text.str();
    if (int count = node.is(Kind::Def) ? ++counts[name] : 0)
      names[&node] = name + (count > 1 ? "#" + std::to_string(count) : "");
    addNames(node[3], name + ".", counts, names);
    return false;
  });
}

StringRef calleeOf(const Node &callee, StringRef wanted) {
  if (callee.is(Kind::Attribute) && callee.text == "compile" && wanted != "compile")
    return calleeOf(callee[0], wanted);
  return callee.is(Kind::Attribute) || callee.is(Kind::Name) ? callee.text : StringRef();
}

/// The call that a record's site means, or null if calls have been added or removed since.
const Node *findCall(const Node &caller, const json::Object &site, StringRef callee) {
  std::vector<const Node *> calls;
  syntax::walk(caller.is(Kind::Def) ? caller[3] : caller, [&](const Node &node) {
    if (node.is(Kind::Call) && calleeOf(node[0], callee) == callee)
      calls.push_back(&node);
    return !node.is(Kind::Def);
  });
  llvm::stable_sort(calls, [](const Node *left, const Node *right) { return left->begin < right->begin; });
  int64_t index = site.getInteger("index").value_or(-1);
  return site.getInteger("count") == std::ssize(calls) && index >= 0 && index < std::ssize(calls) ? calls[index]
                                                                                                  : nullptr;
}

/// The call's arguments by name, and whether those are all that it passes.
std::pair<llvm::SmallMapVector<StringRef, const Node *, 8>, bool> argumentsOf(const Node &call,
                                                                              const Node &definition) {
  ArrayRef<const Node *> parameters = definition[2].children;
  bool takesAny = llvm::any_of(parameters, [](const Node *each) { return each->passing == Passing::ExtraKeywords; });
  llvm::SmallMapVector<StringRef, const Node *, 8> arguments;
  bool isComplete = parameters.empty() || !llvm::is_contained({"self", "cls"}, parameters.front()->text);
  size_t next = isComplete ? 0 : 1;
  for (const Node *argument : call.children.drop_front()) {
    auto isNamed = [&](const Node *parameter) { return parameter->text == argument->text; };
    if (argument->is(Kind::Keyword) && (!takesAny || llvm::any_of(parameters, isNamed))) {
      arguments[argument->text] = &(*argument)[0];
    } else if (llvm::is_contained({Kind::Keyword, Kind::Starred, Kind::DoubleStarred}, argument->kind) ||
               next >= parameters.size() || parameters[next]->passing > Passing::PositionalOnly) {
      isComplete = false;
      next = parameters.size();
    } else {
      arguments[parameters[next++]->text] = argument;
    }
  }
  return {std::move(arguments), isComplete};
}

bool isGap(Value value) {
  Unknown *unknown = python::findUnknown(value);
  return unknown && !unknown->isMistake();
}

/// The evaluator takes the environment to be empty and the command line to have no flags.
bool readsOutside(const Node &statement, const python::SourceModule &module) {
  auto isSource = [](const Node &node) {
    return (node.is(Kind::Name) || node.is(Kind::Attribute)) &&
           llvm::is_contained({"environ", "getenv", "argv", "parse_args", "parse_known_args"}, node.text);
  };
  llvm::StringSet<> flags;
  for (size_t index = 0; index < module.statementCount(); ++index)
    if (const Node &other = module.statement(index); other.source().contains("_args(") && !other.is(Kind::Def))
      syntax::forEachBoundName(other, [&](StringRef name) { flags.insert(name); });
  return syntax::holds(statement, [&](const Node &node) {
    return isSource(node) || (node.is(Kind::Name) && flags.contains(node.text));
  });
}

/// Only for certain.
bool differ(Session &session, Value left, Value right) {
  Value isEqual;
  session.python.runTask(session.module, [&] { isEqual = session.python.equal(left, right); });
  return isEqual.isBool() && !isEqual.asInt() && !left.as<python::Instance>();
}

} // namespace

llvm::DenseMap<const Node *, std::string> qualifiedNames(const syntax::Tree &tree) {
  llvm::DenseMap<const Node *, std::string> names = {{tree.root, ""}};
  llvm::StringMap<int> counts;
  addNames(*tree.root, "", counts, names);
  return names;
}

std::vector<const Record *> recordsOf(const RecordFile &file, const KernelDefinition &kernel,
                                      const llvm::DenseMap<const Node *, std::string> &names) {
  std::string name = names.lookup(&kernel.definition());
  std::vector<const Record *> found;
  for (const Record &record : file.records) {
    // That of a plain factory is named after the prim_func, and the factory makes the last call.
    const json::Array &calls = *record.fields.getArray("calls");
    const json::Object *last = calls.empty() ? nullptr : calls.back().getAsObject();
    if (record.kernel == name || (kernel.style == Style::Bare && last && last->getString("function") == name))
      found.push_back(&record);
  }
  std::ranges::stable_sort(found, {},
                           [](const Record *record) { return std::pair(record->hasFailed, !record->launch()); });
  return found;
}

RecordedValues::RecordedValues(Session &session, const RecordFile &file, const Record &record,
                               const KernelDefinition &kernel)
    : session_(session), decoder_(session, file.root), range_(file.rangeOf(record)) {
  setGlobals(decoder_.decodeAll(record.fields.getObject("globals")));
  launch_ = decoder_.decodeAll(record.launch());
  names_ = decoder_.decodeAll(record.fields.getObject("names"));
  python::Members options = decoder_.decodeAll(record.fields.getObject("options"));
  options_ = {{options.lookup("out_idx")}, {options.lookup("pass_configs")}, {options.lookup("compile_flags")}};
  llvm::DenseMap<const Node *, std::string> names = qualifiedNames(session.module.tree());
  const Node *outer = nullptr;
  for (const Node *definition : kernel.chain) {
    for (const json::Value &call : *record.fields.getArray("calls"))
      if (call.getAsObject() && call.getAsObject()->getString("function") == names.lookup(definition) &&
          (*definition)[2].is(Kind::Parameters))
        readCall(*definition, *call.getAsObject(), outer);
    outer = definition;
  }
  if (kernel.style == Style::Eager)
    for (const auto &argument : launch_)
      calls_[&kernel.definition()].call.values.insert(argument);
}

void RecordedValues::readCall(const Node &definition, const json::Object &fields, const Node *outer) {
  Passed &passed = calls_[&definition];
  python::Members &values = passed.call.values;
  values = decoder_.decodeAll(fields.getObject("arguments"));
  passed.defaults = decoder_.decodeAll(fields.getObject("defaults"));
  const json::Object *site = fields.getObject("site");
  python::SourceModule *module = site ? decoder_.moduleAt(site->getString("file").value_or("")) : nullptr;
  const Node *caller = nullptr;
  for (const auto &[node, name] : module ? qualifiedNames(module->tree()) : decltype(qualifiedNames(module->tree()))())
    caller = site->getString("function") == name ? node : caller;
  passed.call.node = caller ? findCall(*caller, *site, definition.text) : nullptr;
  if (const Node *call = passed.call.node) {
    WrittenOut writtenOut(session_.python);
    auto [arguments, isComplete] = argumentsOf(*call, definition);
    values.remove_if([&](const auto &entry) { return isComplete && !arguments.contains(entry.first); });
    for (auto [name, expression] : arguments)
      if (std::optional<Value> value = writtenOut.evaluate(*expression, *module)) {
        values[name] = *value;
        passed.writtenOut.insert(name);
      }
    auto repeats = [](const Node &node) {
      return node.is(Kind::For) || node.is(Kind::While) || node.is(Kind::Lambda) ||
             (node.kind >= Kind::ListComprehension && node.kind <= Kind::Generator);
    };
    passed.isCalledOnceByOuter =
        caller == outer && site->getInteger("count") == 1 && !writtenOut.variablesOf(*module).enclosing(*call, repeats);
    python::Members used = decoder_.decodeAll(site->getObject("defaults"));
    for (const Node *parameter :
         caller->is(Kind::Def) && caller != outer ? (*caller)[2].children : ArrayRef<const Node *>()) {
      bool hasDefault = parameter->is(Kind::Parameter) && parameter->children[1] && used.contains(parameter->text);
      std::optional<Value> now = hasDefault ? writtenOut.evaluate((*parameter)[1], *module) : std::nullopt;
      if (now && differ(session_, *now, used[parameter->text]) && writtenOut.dependsOn(*call, *parameter, *module))
        callerNotices.emplace_back(Code::OverriddenDefault, Origin{(*parameter)[1].range(), {}},
                                   "this default has changed, but `" + definition.text.str() +
                                       "` takes its values from a call that was recorded with " +
                                       parameter->text.str() + "=" + python::repr(used[parameter->text]) +
                                       ": record again with --replace, or choose other values");
    }
  }
  passed.tuned = decoder_.decodeAll(fields.getObject("tuned"));
  const json::Value reassigned = json::Object{{"unknown", "reassigned"}};
  const json::Object *stored = fields.getObject("arguments");
  for (auto [name, value] : values)
    if (python::findUnknown(value) && !(stored && stored->get(name) && *stored->get(name) == reassigned))
      passed.opaque.insert(name);
}

/// In the order of the file, so that what is computed from a recorded name still follows the source.
void RecordedValues::setGlobals(const python::Members &globals) {
  python::SourceModule &module = session_.module;
  llvm::StringMap<size_t> lastBinders;
  for (size_t index = 0; !globals.empty() && index < module.statementCount(); ++index)
    syntax::forEachBoundName(module.statement(index), [&](StringRef name) { lastBinders[name] = index; });
  auto ordered = llvm::to_vector(globals);
  std::ranges::stable_sort(ordered, {}, [&](const auto &entry) { return lastBinders.lookup(entry.first); });
  for (auto [name, value] : ordered) {
    bool isSetByFunction = syntax::holds(*module.tree().root, [&](const Node &node) {
      return node.is(Kind::Global) && llvm::any_of(node.children, [&](const Node *each) { return each->text == name; });
    });
    if (!isSetByFunction && !lastBinders.contains(name))
      continue;
    size_t usual = module.horizon;
    llvm::SaveAndRestore at(module.horizon, isSetByFunction ? usual : lastBinders[name]);
    std::optional<Value> evaluated;
    session_.python.runTask(module, [&] { evaluated = module.find(session_.python, name); });
    if (!isSetByFunction && evaluated && !isGap(*evaluated) && !readsOutside(module.statement(module.horizon), module))
      continue;
    module.assign(name, value);
    module.horizon = std::min(module.horizon, usual);
    module.assign(name, value);
  }
}

const RecordedValues::Passed *RecordedValues::passedTo(const Node &definition) const {
  auto found = calls_.find(&definition);
  return found == calls_.end() ? nullptr : &found->second;
}

std::optional<SourcedValue> RecordedValues::find(const Node &definition, StringRef name) const {
  const Passed *passed = passedTo(definition);
  if (!passed || !passed->call.values.contains(name))
    return std::nullopt;
  if (passed->writtenOut.contains(name))
    return SourcedValue{passed->call.values.lookup(name), ValueSource::CallSite, passed->call.node->range()};
  return SourcedValue{passed->call.values.lookup(name), ValueSource::Record, range_};
}

bool RecordedValues::has(StringRef name) const {
  return llvm::any_of(calls_, [&](const auto &entry) {
    return entry.second.call.values.contains(name) || entry.second.tuned.contains(name);
  });
}

std::optional<size_t> RecordedValues::findWinner(const Node &definition, ArrayRef<Value> configs) const {
  const Passed *passed = passedTo(definition);
  Interpreter &python = session_.python;
  const auto *found = llvm::find_if(configs, [&](Value each) {
    auto *config = each.as<python::Dict>();
    return config && passed && llvm::all_of(passed->tuned, [&](const auto &entry) {
             std::optional<Value> value = config->find(python, python.string(entry.first));
             return value && !differ(session_, *value, entry.second);
           });
  });
  return found == configs.end() ? std::nullopt : std::optional<size_t>(found - configs.begin());
}

std::optional<SourcedValue> RecordedValues::findTuned(const Node &definition, StringRef name) const {
  const Passed *passed = passedTo(definition);
  if (!passed || !passed->tuned.contains(name))
    return std::nullopt;
  return SourcedValue{passed->tuned.lookup(name), ValueSource::Record, range_};
}

bool RecordedValues::hasOpaqueArguments() const {
  return llvm::any_of(calls_, [](const auto &entry) { return !entry.second.opaque.empty(); });
}

std::optional<SourcedValue> RecordedValues::findLaunched(StringRef name) const {
  return launch_.contains(name) ? std::optional(SourcedValue{launch_.lookup(name), ValueSource::Record, range_})
                                : std::nullopt;
}

void RecordedValues::fillGaps(python::Scope *scope) const {
  for (; scope; scope = scope->parent)
    for (auto &[name, value] : scope->names)
      if (isGap(value) && python::findUnknown(value)->code != Code::NeedsValues && names_.contains(name))
        value = names_.lookup(name);
}

std::optional<Diagnostic> RecordedValues::checkDefault(const Node &definition, const Node &parameter, Value fallback,
                                                       Value value) const {
  const Passed *passed = passedTo(definition);
  if (!passed || !passed->defaults.contains(parameter.text) ||
      !differ(session_, fallback, passed->defaults.lookup(parameter.text)) || !differ(session_, fallback, value))
    return std::nullopt;
  return Diagnostic(Code::OverriddenDefault, Origin{parameter[1].range(), {}},
                    "this default has changed, but the recorded call passes " + parameter.text.str() + "=" +
                        python::repr(value) + ", which wins: pass `-D " + parameter.text.str() + "=" +
                        python::repr(fallback) + "` to try it, or choose other values");
}

} // namespace tw::language
