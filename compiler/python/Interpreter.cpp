// Tasks, limits, findings and names.
#include "python/Interpreter.h"

#include "python/Host.h"
#include "python/Mistakes.h"
#include "python/Native.h"
#include "python/Observer.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::python {
namespace {

/// The mistakes that are mistakes whatever the values.
bool holdsForAnyValues(Code code) {
  return code == Code::UndefinedName || code == Code::UnknownApi || code == Code::BadCall || code == Code::SyntaxError;
}

} // namespace

Interpreter::Interpreter(FileReader readFile, const Gpu &gpu) : gpu(gpu), readFile_(std::move(readFile)) {}

Value Interpreter::string(const llvm::Twine &text) {
  std::string flat = text.str();
  if (!allowSize(flat.size()) || !reserve(flat.size()))
    return stopped();
  return make<String>(std::move(flat));
}

Value Interpreter::sequence(Sequence::Kind kind, Values items) {
  if (!allowSize(items.size()) || !reserve(items.size() * sizeof(Value)) ||
      !spend(static_cast<int64_t>(items.size() / 8)))
    return stopped();
  if (kind != Sequence::Kind::Set)
    return make<Sequence>(kind, std::move(items));
  auto *set = make<Sequence>(kind, Values());
  for (Value value : items)
    set->add(*this, value);
  return set->taint ? static_cast<Object *>(set->taint) : set;
}

bool Interpreter::beginChange(Object &object) {
  if (task_.doubt && object.age < task_.doubtAge && !object.taint)
    object.taint = task_.doubt;
  return !object.taint && reserve(2 * sizeof(Value));
}

void Interpreter::stopAtLimit(const llvm::Twine &reason) {
  if (task_.stop && task_.stop->isFatal)
    return;
  task_.stop = nullptr;
  // Making the object must not pass the limit again.
  llvm::SaveAndRestore<size_t> room(heapBytes_, 0);
  llvm::SaveAndRestore<size_t> taskRoom(task_.bytes, 0);
  Unknown *limit = unknown(reason);
  limit->isFatal = true;
  task_.findings.push_back({limit, site()});
  task_.stop = limit;
}

bool Interpreter::spend(int64_t steps) {
  task_.fuel -= steps;
  steps_ += steps;
  if (task_.fuel < 0 || steps_ > maxSteps)
    stopAtLimit(llvm::Twine("evaluating this takes more than the limit of ") + (hostOf(*this) ? "20" : "2") +
                " million steps");
  return !task_.stop;
}

bool Interpreter::step() {
  if (depth_ > maxDepth)
    stopAtLimit("calls are nested more deeply here than the evaluator allows");
  return spend(1);
}

bool Interpreter::reserve(size_t bytes) {
  heapBytes_ += bytes;
  task_.bytes += bytes;
  if ((task_.bytes > maxBytesPerTask || heapBytes_ > maxHeapBytes) && task_.frame)
    stopAtLimit("evaluating this takes more than the limit of 128 MiB");
  return !task_.stop;
}

bool Interpreter::allowSize(Integer size) {
  if (size > static_cast<Integer>(maxContainerSize))
    stopAtLimit("this holds more than the limit of 1,048,576 items");
  return !task_.stop;
}

Unknown *Interpreter::unknown(const llvm::Twine &reason, const Node *node, Code code) {
  if (task_.stop)
    return task_.stop;
  auto *result = make<Unknown>(code, reason.str(), site(node));
  result->aroseInTrace = task_.staging != nullptr;
  reserve(result->reason.size());
  return result;
}

Unknown *Interpreter::fail(Code code, const llvm::Twine &message, const Node *node) {
  if (task_.stop)
    return task_.stop;
  Unknown *mistake = unknown(message, node, code);
  // Nor may the code after a `return` under an unknown condition run.
  Unknown *doubt = task_.doubt;
  for (const Frame *outer = task_.frame; outer && !doubt; outer = outer->previous)
    doubt = outer->mayHaveReturned;
  if (doubt && !holdsForAnyValues(code))
    return demand(doubt);
  task_.findings.push_back({mistake, mistake->where});
  if (task_.tryDepth > 0 && !task_.stop)
    task_.stop = mistake;
  return mistake;
}

Unknown *Interpreter::refuse(Code code, const llvm::Twine &message, ArrayRef<Value> operands) {
  for (Value operand : operands)
    if (operand.object() && !operand.object()->isComplete())
      return demand(unknown("this use of " + describe(operand) + " is not evaluated"));
  return fail(code, message);
}

Unknown *Interpreter::demand(Unknown *value) {
  if (task_.staging && !task_.stop && !task_.doubt && (task_.findings.empty() || task_.findings.back().cause != value))
    task_.findings.push_back({value, site()});
  return value;
}

Diagnostic *Interpreter::warn(Code code, const llvm::Twine &message, const Node *node) {
  return warn(code, message, site(node));
}

Diagnostic *Interpreter::warn(Code code, const llvm::Twine &message, const Site &site) {
  if (task_.doubt || task_.stop || !reserve(1024))
    return nullptr;
  Diagnostic &warning = task_.warnings.emplace_back(code, site.origin(), message.str());
  warning.severity = std::max(warning.severity, Severity::Warning);
  return &warning;
}

Unknown *Interpreter::placeholder() {
  if (task_.doubt)
    return task_.doubt;
  return hasFindings() ? task_.findings.back().cause : unknown("this works only inside a kernel");
}

void Interpreter::halt() {
  if (task_.stop)
    return;
  task_.stop = unknown("evaluation ended before this");
  task_.stop->isFatal = true;
}

Interpreter::Outcome Interpreter::runTask(SourceModule &module, llvm::function_ref<void()> work, int64_t fuel) {
  Frame top{.module = &module};
  Task outer = std::exchange(task_, Task{.frame = &top, .number = ++taskCount_, .fuel = fuel});
  // A task may start another, as when one module-level name needs the next.
  llvm::SaveAndRestore deeper(depth_, depth_ + 2);
  work();
  Task done = std::exchange(task_, std::move(outer));
  return {std::move(done.findings), std::move(done.warnings)};
}

void Interpreter::at(const Node &node, llvm::function_ref<void()> work) {
  llvm::SaveAndRestore current(task_.node, &node);
  work();
}

void Interpreter::speculate(Unknown *doubt, llvm::function_ref<void()> work) {
  if (task_.stop)
    return;
  demand(doubt);
  llvm::SaveAndRestore condition(task_.doubt, doubt);
  llvm::SaveAndRestore age(task_.doubtAge, heap_.size());
  llvm::SaveAndRestore noHandler(task_.tryDepth, 0);
  work();
  if (task_.stop && !task_.stop->isFatal)
    task_.stop = nullptr;
}

Value Interpreter::inFrame(Frame inner, llvm::function_ref<Value()> work) {
  inner.previous = task_.frame;
  llvm::SaveAndRestore current(task_.frame, &inner);
  return work();
}

Value Interpreter::evaluateIn(const Node &expression, SourceModule &module, Scope *scope) {
  return inFrame({.module = &module, .scope = scope}, [&] { return evaluate(expression); });
}

void Interpreter::runTopLevel(const Node &statement, SourceModule &module, int64_t fuel) {
  runTask(
      module,
      [&] {
        execute(statement);
        if (task_.stop)
          poison(statement, task_.stop);
      },
      fuel);
}

Value Interpreter::lookUp(const Node &name) {
  for (Scope *scope = frame().scope; scope && !llvm::is_contained(scope->globals, name.text); scope = scope->parent) {
    auto *found = scope->names.find(name.text);
    if (found != scope->names.end())
      return frame().isTraced ? task_.staging->read(name.text, found->second) : found->second;
  }
  SourceModule &module = *frame().module;
  if (Host *host = hostOf(*this)) {
    std::optional<Value> global = host->findGlobal(module, name.text);
    return global ? *global : undefined(name.text);
  }
  std::optional<Value> value = module.find(*this, name.text);
  if (!value)
    value = findPythonBuiltin(*this, name.text);
  if (!value)
    value = module.findLate(*this, name.text);
  return value ? *value : undefined(name.text);
}

/// The name then holds the mistake, so that its other uses add no finding.
Value Interpreter::undefined(StringRef name) {
  auto candidates = [&] {
    std::vector<StringRef> names;
    for (Scope *scope = frame().scope; scope; scope = scope->parent)
      llvm::append_range(names, llvm::make_first_range(scope->names));
    return names;
  };
  // Advice takes a search of the function, and is given for more names than are reported.
  constexpr unsigned maxAdvised = 60;
  auto isUndefined = [](const auto &entry) {
    return entry.second.isUnknown() && entry.second.template as<Unknown>()->code == Code::UndefinedName;
  };
  Unknown *mistake =
      frame().scope && llvm::hasNItemsOrMore(llvm::make_filter_range(frame().scope->names, isUndefined), maxAdvised)
          ? fail(Code::UndefinedName, "`" + name + "` is not defined")
          : failUndefined(*this, *frame().module, name, candidates());
  if (frame().scope && task_.tryDepth == 0)
    frame().scope->names[name] = mistake;
  return mistake;
}

void Interpreter::store(StringRef name, Value value) {
  for (Observer *observer : observers)
    observer->onStore(name, value);
  Scope *scope = frame().scope;
  bool isOuter = scope && (llvm::is_contained(scope->globals, name) || llvm::is_contained(scope->nonlocals, name));
  if (isOuter && task_.doubt)
    value = task_.doubt;
  if (!scope || llvm::is_contained(scope->globals, name)) {
    if (Host *host = hostOf(*this))
      host->ask("set_item", {host->globalsOf(*frame().module), string(name), value});
    return frame().module->assign(name, value);
  }
  while (isOuter && scope->parent && !scope->names.contains(name))
    scope = scope->parent;
  Host *host = isOuter && !scope->names.contains(name) ? hostOf(*this) : nullptr;
  if (!host || !host->setFree(*frame().module, name, value))
    scope->names[name] = value;
}

void Interpreter::poison(const Node &node, Unknown *cause) {
  syntax::forEachBoundName(node, [&](StringRef name) { store(name, cause); });
}

} // namespace tw::python
