// Finds the buffers, sizes and parameters that have no effect.
//
// Invariant: a use anywhere in the source counts, in a branch that is taken or not.
#include "language/checks/SourceChecks.h"
#include "python/Mistakes.h"
#include "syntax/Edits.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::language {
namespace {

using syntax::holds;
using syntax::Kind;
using syntax::lastNameOf;
using syntax::Variable;
using syntax::Variables;

bool calls(const Node &node, std::initializer_list<StringRef> names) {
  return node.is(Kind::Call) && llvm::is_contained(names, lastNameOf(node[0]));
}

bool isAllocation(const Node &node) {
  if (node.is(Kind::Conditional))
    return isAllocation(node[1]) || isAllocation(node[2]);
  if ((node.is(Kind::List) || node.is(Kind::ListComprehension)) && !node.children.empty())
    return isAllocation(node[0]);
  return calls(node, {"alloc_shared", "alloc_fragment", "alloc_local", "alloc_var", "alloc_global", "alloc_buffer",
                      "alloc_barrier", "alloc_cluster_barrier", "alloc_reducer", "alloc_tmem"});
}

/// Whether evaluating an expression does nothing but give a value, or allocate.
bool isPure(const Node &expression, bool mayAllocate) {
  return !holds(expression, [&](const Node &node) {
    if (!node.is(Kind::Call))
      return node.is(Kind::Walrus) || node.is(Kind::Yield);
    return !(mayAllocate && isAllocation(node)) && syntax::rootOf(node).text != "math" &&
           !calls(node, {"ceildiv", "cdiv", "min", "max", "abs", "int", "float", "bool", "len", "range", "tuple",
                         "list", "next_power_of_2"});
  });
}

/// What an assignment gives to the Name `target`, or null.
const Node *valueOf(const Variables &variables, const Node &target) {
  const Node &parent = *variables.parentOf(target);
  if (parent.is(Kind::Assign) || parent.is(Kind::AnnAssign))
    return parent.children.size() == 2 ? &parent[0] : parent.is(Kind::AnnAssign) ? parent.children[2] : nullptr;
  const Node *all = parent.is(Kind::Tuple) ? valueOf(variables, parent) : nullptr;
  if (!all || !all->is(Kind::Tuple) || all->children.size() != parent.children.size())
    return all && calls(*all, {"const"}) ? all : nullptr;
  return all->children[llvm::find(parent.children, &target) - parent.children.begin()];
}

/// The file's one `def` of this name, or null.
const Node *findDefinition(const Node &name) {
  llvm::SmallVector<const Node *> found;
  syntax::walk(*name.tree->root, [&](const Node &node) {
    if (node.is(Kind::Def) && node.text == name.text)
      found.push_back(&node);
    return node.kind >= Kind::Block;
  });
  return found.size() == 1 && name.is(Kind::Name) ? found[0] : nullptr;
}

/// A name that only a misspelling keeps from being used gets no finding of its own.
bool mayBeMeant(const SourceUnit &unit, StringRef name) {
  return llvm::any_of(unit.findings, [&](const Diagnostic &finding) {
    return finding.code == Code::UndefinedName &&
           (finding.fixes.empty() || python::respell(StringRef(finding.message).drop_front().split('`').first, name));
  });
}

bool isExempt(const SourceUnit &unit, const Variable &variable) {
  return variable.name.starts_with("_") || mayBeMeant(unit, variable.name);
}

/// Whether `read` is an argument of one of the file's macros, which never names that parameter.
bool isIgnoredArgument(const Variables &variables, const Node &read) {
  const Node &call = *variables.parentOf(read);
  const Node *macro =
      call.is(Kind::Call) && call[0].is(Kind::Name) && &call[0] != &read ? findDefinition(call[0]) : nullptr;
  if (!macro || !syntax::hasDecorator(*macro, "macro"))
    return false;
  for (auto [position, parameter] : llvm::enumerate((*macro)[2].children))
    if (syntax::argumentOf(call, position, parameter->text) == &read)
      return !parameter->text.starts_with("_") && !holds((*macro)[3], [&](const Node &node) {
        return node.is(Kind::Broken) || (node.is(Kind::Name) && node.text == parameter->text);
      });
  return false;
}

/// Whether `read` only says how its buffer is laid out.
bool isLayoutKey(const Variables &variables, const Node &read) {
  const Node *pair = variables.enclosing(read, [](const Node &outer) { return outer.is(Kind::Pair); });
  return pair && (*pair)[0].text == read.text &&
         calls(*variables.parentOf(*variables.parentOf(*pair)), {"annotate_layout"});
}

/// Whether `read` only makes a view of its buffer, which nothing reads.
bool isUnusedView(const Variables &variables, const Node &read) {
  const Node &statement = variables.statementOf(read);
  if (!statement.is(Kind::Assign) || statement.children.size() != 2 || !statement[1].is(Kind::Name))
    return false;
  const Variable *alias = variables.variableOf(statement[1]);
  bool isView = calls(statement[0], {"view", "reshape"}) && syntax::argumentOf(statement[0], 0, "src") == &read;
  return isView && alias && alias->reads.empty() && !alias->name.starts_with("_");
}

void checkAllocation(const SourceUnit &unit, const Variable &variable, const Node &target, const Node &value) {
  const Variables &variables = unit.variables;
  // Assigning to a `T.alloc_var` stores into it, and so replaces nothing.
  bool isScalar = calls(value, {"alloc_var"});
  if (isScalar && llvm::any_of(variable.bindings, [&](const Node *binding) { return binding->begin > target.begin; }))
    return;
  std::vector<RelatedPlace> idleUses;
  for (const Node *read : variable.reads) {
    if (!variables.reaches(target, *read))
      continue;
    std::string reason = isLayoutKey(variables, *read)         ? "this only gives it a layout"
                         : isIgnoredArgument(variables, *read) ? "the macro ignores this argument"
                         : isUnusedView(variables, *read)      ? "nothing uses this view of it"
                                                               : "";
    if (reason.empty())
      return;
    if (idleUses.empty() || idleUses.back().message != reason)
      idleUses.push_back({read->range(), reason});
  }
  if (isExempt(unit, variable))
    return;
  const Node &statement = variables.statementOf(target);
  Diagnostic &finding =
      unit.warn(Code::UnusedSymbol, target, "`" + variable.name + "` is allocated, but nothing uses it");
  finding.related = idleUses;
  const auto *next = llvm::find(variable.bindings, &target) + 1;
  if (idleUses.empty() && !variable.reads.empty() && next != variable.bindings.end())
    finding.related.push_back({(*next)->range(), "the name is bound again here"});
  if (idleUses.empty() && variables.parentOf(target) == &statement && isPure(value, true))
    finding.fixes.push_back({"remove the allocation", {syntax::remove(statement)}, true});
}

void checkConst(const SourceUnit &unit, const Variable &variable, const Node &target, const Node &call) {
  if (isExempt(unit, variable) ||
      llvm::any_of(variable.reads, [&](const Node *read) { return unit.variables.reaches(target, *read); }))
    return;
  Diagnostic &finding =
      unit.warn(Code::UnusedSymbol, target, "the size `" + variable.name + "` is declared, but nothing uses it");
  const Node &targets = *unit.variables.parentOf(target);
  llvm::SmallVector<StringRef> names = constNamesOf(call);
  std::string title = "remove it; callers must no longer pass `" + variable.name.str() + "`";
  if (!targets.is(Kind::Tuple)) {
    finding.fixes.push_back({title, {syntax::remove(targets)}});
  } else if (names.size() == targets.children.size() && names.size() > 1) {
    auto kept = llvm::map_to_vector(targets.children, [](const Node *name) { return name->source(); });
    auto position = llvm::find(targets.children, &target) - targets.children.begin();
    kept.erase(kept.begin() + position);
    names.erase(names.begin() + position);
    finding.fixes.push_back({title,
                             {syntax::replace(targets, llvm::join(kept, ", ")),
                              syntax::replace(call[1], "\"" + llvm::join(names, ", ") + "\"")}});
  }
}

/// Follows a host value through the variables that are computed from it.
class Flow {
public:
  explicit Flow(const Variables &variables) : variables_(variables) {}

  bool hasEffect(const Node &binding) {
    const Variable *variable = variables_.variableOf(binding);
    if (!variable || (variable->name.starts_with("_") && variable->reads.empty()) || isStore(*variable))
      return true;
    return seen_.insert(&binding).second && llvm::any_of(variable->reads, [&](const Node *read) {
             return variables_.reaches(binding, *read) && readHasEffect(*read);
           });
  }

  /// Where the value goes before it is lost.
  std::vector<RelatedPlace> deadEnds;

private:
  static constexpr size_t maxValuesFollowed = 200;

  /// Whether assigning to the name may store into a `T.alloc_var` or a `T.Ref`.
  bool isStore(const Variable &variable) const {
    return llvm::any_of(variable.bindings, [&](const Node *binding) {
      if (binding->is(Kind::Parameter))
        return syntax::hasDecorator(*variable.scope, "macro");
      const Node *value = valueOf(variables_, *binding);
      return value && !isPure(*value, false) && binding != variable.bindings.back();
    });
  }

  bool readHasEffect(const Node &read) {
    const Node &statement = variables_.statementOf(read);
    if (statement.is(Kind::Expression) && statement[0].is(Kind::Call) && statement[0][0].source() == "print") {
      deadEnds.push_back({read.range(), "this only prints it"});
      return false;
    }
    if (statement.kind < Kind::Assign || statement.kind > Kind::AnnAssign || !isPure(statement, false) ||
        seen_.size() > maxValuesFollowed)
      return true;
    ArrayRef<const Node *> targets =
        statement.is(Kind::Assign) ? statement.children.drop_front() : statement.children.take_front();
    if (targets.size() == 1 && targets[0]->is(Kind::Tuple))
      targets = targets[0]->children;
    if (llvm::any_of(targets, [&](const Node *target) { return !target->is(Kind::Name) || hasEffect(*target); }))
      return true;
    RelatedPlace place{targets[0]->range(), "it goes into `" + targets[0]->text.str() + "`, which has no effect"};
    if (!llvm::is_contained(deadEnds, place))
      deadEnds.push_back(place);
    return false;
  }

  const Variables &variables_;
  llvm::DenseSet<const Node *> seen_;
};

/// An autotuner passes the kernel's arguments on to the functions that its decorator names.
bool isForDecorator(const Node &definition, StringRef name) {
  return holds(definition[1], [&](const Node &node) {
    const Node *function = node.is(Kind::Name) ? findDefinition(node) : node.is(Kind::Lambda) ? &node : nullptr;
    return function && llvm::any_of((*function)[function->children.size() - 2].children,
                                    [&](const Node *parameter) { return parameter->text == name; });
  });
}

void checkHostParameter(const SourceUnit &unit, const Variable &variable, const Node &parameter) {
  Flow flow(unit.variables);
  if (flow.hasEffect(parameter) || isExempt(unit, variable) || isForDecorator(unit.definition, variable.name))
    return;
  bool isOverwritten = flow.deadEnds.empty() && variable.bindings.size() > 1;
  Diagnostic &finding =
      unit.warn(Code::UnusedSymbol, parameter,
                "the parameter `" + variable.name +
                    (isOverwritten ? "` is overwritten before it is read" : "` never reaches the kernel"));
  if (syntax::hasDecorator(unit.definition, "autotune"))
    finding.message += "\nconfigs that differ only in it build the same kernel";
  finding.related = flow.deadEnds;
  if (!isOverwritten)
    return;
  const Node &target = *variable.bindings[1];
  finding.related.push_back({target.range(), "it is overwritten here"});
  if (const Node *statement = unit.variables.parentOf(target);
      statement->is(Kind::Assign) && statement->children.size() == 2)
    finding.fixes.push_back({"remove the assignment, so that the argument counts", {syntax::remove(*statement)}});
}

void checkTensor(const SourceUnit &unit, const Variable &variable, const Node &parameter, const Kernel &kernel) {
  if (!variable.reads.empty() || isExempt(unit, variable))
    return;
  // Variants of a kernel share one signature, so that callers need not know which they have.
  if (llvm::any_of(unit.variables.all(), [&](const Variable &other) {
        return other.name == variable.name && !other.reads.empty() && syntax::hasDecorator(*other.scope, "prim_func");
      }))
    return;
  // An output that nothing writes has a finding of its own.
  if (kernel.program)
    if (std::optional<launch::Signature> signature = llvm::expectedToOptional(kernel.program.signature()))
      for (const launch::Parameter &passed : signature->parameters)
        if (passed.name == variable.name && passed.kind == launch::Parameter::Kind::Output)
          return;
  // A tensor may be there only to give a size its value.
  auto annotationOf = [&](const Node *each) {
    const Node *inBody = bodyAnnotationOf(*variable.scope, each->text);
    return inBody ? inBody : each->children[0];
  };
  auto isOwnSize = [&](const Node &size) {
    const Variable *own = size.is(Kind::Name) ? unit.variables.variableOf(size) : nullptr;
    const Node *value = own && own->bindings[0]->is(Kind::Name) ? valueOf(unit.variables, *own->bindings[0]) : nullptr;
    return value && calls(*value, {"const", "dynamic", "symbolic"}) &&
           llvm::none_of((*variable.scope)[2].children, [&](const Node *other) {
             return other != &parameter && annotationOf(other) &&
                    holds(*annotationOf(other), [&](const Node &node) { return node.text == size.text; });
           });
  };
  if (!annotationOf(&parameter) || !holds(*annotationOf(&parameter), isOwnSize))
    unit.warn(Code::UnusedSymbol, parameter, "the kernel takes `" + variable.name + "`, but never uses it");
}

} // namespace

void checkUnusedLocals(const SourceUnit &unit) {
  for (const Variable &variable : unit.variables.all()) {
    for (const Node *target : variable.bindings) {
      const Node *value =
          target->is(Kind::Name) && unit.definition.contains(*target) ? valueOf(unit.variables, *target) : nullptr;
      if (value && isAllocation(*value))
        checkAllocation(unit, variable, *target, *value);
      else if (value && calls(*value, {"const"}) && !constNamesOf(*value).empty())
        checkConst(unit, variable, *target, *value);
    }
  }
}

void checkUnusedParameters(const SourceUnit &unit, const KernelDefinition &definition, const Kernel &kernel) {
  for (const Variable &variable : unit.variables.all()) {
    const Node &parameter = *variable.bindings[0];
    if (!parameter.is(Kind::Parameter) || parameter.passing >= syntax::Passing::ExtraPositional ||
        !unit.definition.contains(parameter))
      continue;
    bool isOwn = variable.scope == &unit.definition;
    if (syntax::hasDecorator(*variable.scope, "prim_func") ||
        (isOwn && definition.style == KernelDefinition::Style::Eager && isTensorParameter(unit.definition, parameter)))
      checkTensor(unit, variable, parameter, kernel);
    else if (isOwn)
      checkHostParameter(unit, variable, parameter);
  }
}

} // namespace tw::language
