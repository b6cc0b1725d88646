#include "language/values/WrittenOut.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::language {
namespace {

using syntax::Kind;

constexpr int maxDepth = 32;

bool isPureBuiltin(StringRef name) {
  return llvm::is_contained({"abs", "bool", "float", "int", "len", "max", "min", "pow", "round", "tuple"}, name);
}

/// The modules whose attributes are constants.
bool isConstantModule(Value value) {
  auto *module = value.as<python::NativeModule>();
  return module && llvm::is_contained({"T", "tilelang", "torch", "math"}, StringRef(module->path).split('.').first);
}

bool isImmutable(Value value) {
  if (auto *items = value.as<python::Sequence>())
    return !items->isMutable() && llvm::all_of(items->items, isImmutable);
  return !value.object() || !value.object()->isMutable();
}

/// The part of an assignment's value that goes to `name`, or null.
const Node *assignedTo(const Node &name, const Node &target, const Node &value) {
  if (&target == &name)
    return &value;
  auto isStarred = [](const Node *item) { return item->is(Kind::Starred); };
  if (target.is(Kind::Tuple) && value.is(Kind::Tuple) && target.children.size() == value.children.size() &&
      llvm::none_of(target.children, isStarred) && llvm::none_of(value.children, isStarred))
    for (auto [inner, part] : llvm::zip(target.children, value.children))
      if (inner->contains(name))
        return assignedTo(name, *inner, *part);
  return nullptr;
}

} // namespace

const syntax::Variables &WrittenOut::variablesOf(const python::SourceModule &module) {
  return variables_.try_emplace(&module, *module.tree().root).first->second;
}

std::optional<Value> WrittenOut::valueOf(const syntax::Variable &variable, python::SourceModule &module) {
  if (auto [known, isNew] = values_.try_emplace(&variable); !isNew || variable.bindings.size() != 1)
    return known->second;
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  const Node &name = *variable.bindings.front();
  if (!name.is(Kind::Name) || depth_ > maxDepth)
    return std::nullopt;
  const Node &statement = variablesOf(module).statementOf(name);
  const Node *expression = statement.is(Kind::AnnAssign) && &statement[0] == &name ? statement.children[2] : nullptr;
  for (const Node *target : statement.is(Kind::Assign) ? statement.children.drop_front() : ArrayRef<const Node *>())
    expression = expression ? expression : assignedTo(name, *target, statement[0]);
  std::optional<Value> value;
  if (expression) {
    value = evaluate(*expression, module);
    value = value && isImmutable(*value) ? value : std::nullopt;
  } else if (variable.scope == module.tree().root &&
             llvm::is_contained({Kind::Import, Kind::ImportFrom, Kind::Class}, statement.kind)) {
    python::SourceModule *from = nullptr;
    python_.runTask(module, [&] {
      value = module.findLate(python_, variable.name);
      if (statement.is(Kind::ImportFrom))
        from = python_.importModule(statement.text, module).as<python::SourceModule>();
    });
    auto *type = value ? value->as<python::Class>() : nullptr;
    const syntax::Variable *there = from ? variablesOf(*from).find(*from->tree().root, statement[1].text) : nullptr;
    if (!value || !(isConstantModule(*value) || (type && (type->isEnum() || type->hasFields()))))
      value = there ? valueOf(*there, *from) : std::nullopt;
  }
  return values_[&variable] = value;
}

std::optional<Value> WrittenOut::valueOf(const Node &name, python::SourceModule &module) {
  if (const syntax::Variable *variable = variablesOf(module).variableOf(name))
    return valueOf(*variable, module);
  return isPureBuiltin(name.text) ? python::findPythonBuiltin(python_, name.text) : std::nullopt;
}

std::optional<Value> WrittenOut::evaluate(const Node &expression, python::SourceModule &module) {
  auto *scope = python_.make<python::Scope>(module, nullptr);
  bool isWrittenOut = !variablesOf(module).isIncomplete();
  syntax::walk(expression, [&](const Node &node) {
    // A function of a module may ask the machine or the environment.
    if (node.kind >= Kind::Lambda || (node.is(Kind::Call) && !node[0].is(Kind::Name)))
      isWrittenOut = false;
    if (isWrittenOut && node.is(Kind::Name)) {
      std::optional<Value> value = valueOf(node, module);
      isWrittenOut = value.has_value();
      scope->names[node.text] = value.value_or(Value());
    }
    return isWrittenOut;
  });
  if (!isWrittenOut)
    return std::nullopt;
  Value value;
  python_.runTask(module, [&] { value = python_.evaluateIn(expression, module, scope); });
  auto *instance = value.as<python::Instance>();
  bool isKnown = !python::findUnknown(value) &&
                 !(instance && llvm::any_of(llvm::make_second_range(instance->members), python::findUnknown));
  return isKnown ? std::optional(value) : std::nullopt;
}

bool WrittenOut::dependsOn(const Node &expression, const Node &parameter, python::SourceModule &module) {
  const syntax::Variables &variables = variablesOf(module);
  const syntax::Variable *wanted = variables.variableOf(parameter);
  llvm::DenseSet<const syntax::Variable *> seen;
  for (std::vector<const Node *> pending = {&expression}; wanted && !pending.empty();) {
    const Node *next = pending.back();
    pending.pop_back();
    syntax::walk(*next, [&](const Node &node) {
      const syntax::Variable *variable = node.is(Kind::Name) ? variables.variableOf(node) : nullptr;
      if (variable && variable->scope == wanted->scope && seen.insert(variable).second)
        for (const Node *binding : variable->bindings)
          if (binding->is(Kind::Name))
            pending.push_back(&variables.statementOf(*binding));
      return !node.is(Kind::Block);
    });
  }
  return seen.contains(wanted);
}

} // namespace tw::language
