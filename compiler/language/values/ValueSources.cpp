// The values that are given by name.
#include "language/Session.h"

namespace tw::language {
namespace {

using syntax::Kind;

const Definition *findDefinition(const Request &request, StringRef name) {
  for (const Definition &definition : llvm::reverse(request.definitions))
    if (definition.name == name)
      return &definition;
  return nullptr;
}

const Case::Entry *findEntry(const Case *chosen, StringRef name) {
  for (const Case::Entry &entry : chosen ? ArrayRef(chosen->values) : ArrayRef<Case::Entry>())
    if (entry.name == name)
      return &entry;
  return nullptr;
}

/// An expression may use these modules though the file does not import them.
python::Scope *usualImports(Session &session, const Node &expression) {
  auto *scope = session.python.make<python::Scope>(session.module, nullptr);
  syntax::walk(expression, [&](const Node &node) {
    if (node.is(Kind::Name) && llvm::is_contained({"T", "math", "torch"}, node.text) &&
        !session.module.findLate(session.python, node.text))
      scope->names[node.text] =
          session.python.importModule(node.text == "T" ? "tilelang.language" : node.text, session.module);
    return true;
  });
  return scope;
}

} // namespace

bool GivenValues::has(StringRef name) const {
  return findDefinition(session_.request, name) || (directive_ && directive_->find(name)) || findEntry(case_, name);
}

void GivenValues::prefer(const Case &chosen) {
  case_ = &chosen;
  prefersCase_ = true;
}

void GivenValues::prefer(const llvm::DenseMap<const Node *, CallRecord> &calls) {
  calls_ = calls;
  if (llvm::any_of(calls, [](const auto &call) { return call.second.unknowns > 0; }))
    return;
  directive_ = nullptr;
  case_ = nullptr;
}

const CallRecord *GivenValues::chosenCall(const Node &definition) const {
  auto call = calls_.find(&definition);
  return call == calls_.end() ? nullptr : &call->second;
}

Value GivenValues::evaluate(StringRef text, const llvm::Twine &subject) {
  Interpreter &python = session_.python;
  const syntax::Tree &tree = *session_.expressions.emplace_back(syntax::parse({}, text.trim()));
  const Node *expression = syntax::soleExpression(tree);
  Value value;
  python.runTask(session_.module, [&] {
    if (!expression)
      value = python.unknown("it is not a Python expression");
    else if (expression->is(Kind::Name) && isDTypeName(expression->text) &&
             !session_.module.find(python, expression->text))
      value = dtypeObject(python, expression->text);
    else
      value = python.evaluateIn(*expression, session_.module, usualImports(session_, *expression));
  });
  Unknown *problem = python::findUnknown(value);
  if (!problem)
    return value;
  std::string hint = problem->code == Code::UndefinedName && expression && expression->is(Kind::Name)
                         ? "; a string needs quotes, and a bool is True or False"
                         : "";
  std::string message = (subject + " cannot be evaluated: " + problem->reason + hint).str();
  if (!llvm::is_contained(session_.usageErrors, message))
    session_.usageErrors.push_back(message);
  python.runTask(session_.module, [&] { value = python.unknown(message, nullptr, Code::NeedsValues); });
  return value;
}

std::optional<SourcedValue> GivenValues::find(StringRef name) {
  if (auto known = found_.find(name); known != found_.end())
    return known->second;
  std::optional<SourcedValue> result;
  bool isPassed = llvm::any_of(calls_, [&](const auto &call) { return call.second.values.contains(name); });
  const Case::Entry *entry = isPassed ? nullptr : findEntry(case_, name);
  bool isOverruled = isPassed || (entry && prefersCase_) || name == "kernel" || name == "target";
  if (const Definition *definition = findDefinition(session_.request, name)) {
    session_.usedDefinitions.insert(name);
    result = {
        evaluate(definition->expression, "`-D " + name + "=" + definition->expression + "`"), ValueSource::Flag, {}};
  } else if (const Node *literal = directive_ && !isOverruled ? directive_->find(name) : nullptr) {
    result = {{}, ValueSource::Directive, directive_->range};
    Interpreter &python = session_.python;
    bool isDType = literal->is(Kind::String) && isDTypeName(literal->text);
    python.runTask(session_.module, [&] {
      result->value =
          isDType ? dtypeObject(python, literal->text) : python.evaluateIn(*literal, session_.module, nullptr);
    });
  } else if (entry) {
    result = {evaluate(entry->expression,
                       entry->range.file + ":" + llvm::Twine(entry->range.begin.line) + ": `" + name + "`"),
              ValueSource::Case, entry->range};
  }
  return found_[name] = result;
}

bool answersTo(const KernelDefinition &kernel, StringRef name) {
  return llvm::any_of(kernel.chain, [&](const Node *definition) { return definition->text == name; });
}

const syntax::Directive *chooseDirective(ArrayRef<syntax::Directive> directives, const KernelDefinition &kernel) {
  int line = kernel.definition()[0].range().begin.line;
  const syntax::Directive *chosen = nullptr;
  for (const syntax::Directive &directive : directives) {
    const Node *name = directive.find("kernel");
    if ((!name || answersTo(kernel, name->text)) && (!chosen || directive.range.begin.line <= line))
      chosen = &directive;
  }
  return chosen;
}

const Case *chooseCase(const Configuration &configuration, const KernelDefinition &kernel) {
  for (const Case &entry : configuration.cases)
    if (entry.kernel.empty() || answersTo(kernel, entry.kernel))
      return &entry;
  return nullptr;
}

const Gpu *targetOf(const syntax::Directive &directive, std::string *problem) {
  const Node *target = directive.find("target");
  if (!target || target->text == "cuda" || target->text == "auto")
    return nullptr;
  const Gpu *gpu = findTarget(target->text.substr(target->text.find("sm_")).split(' ').first);
  if (!gpu && problem)
    *problem = "the target `" + target->source().str() + "` is ignored: Tilewright knows";
  for (const Gpu &known : !gpu && problem ? knownGpus() : ArrayRef<Gpu>())
    if (findTarget(known.target) == &known)
      *problem += (problem->ends_with("knows") ? " " : ", ") + known.target.str();
  return gpu;
}

} // namespace tw::language
