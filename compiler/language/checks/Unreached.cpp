// Mistakes on the paths that a kernel does not take with its values, or may not take once it has them.
#include "language/checks/SourceChecks.h"
#include "syntax/Edits.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::language {
namespace {

using syntax::holds;
using syntax::Kind;

/// Each costs a search of the function for what was meant.
constexpr size_t maxFindings = 100;

bool isChoice(const Node &node) {
  return llvm::is_contained({Kind::If, Kind::Conditional, Kind::And, Kind::Or}, node.kind);
}

/// Whether the author allows for the name to be absent, as in code for several versions or back ends.
bool isExcused(const SourceUnit &unit, const Node &name) {
  auto isGuard = [](const Node &node) {
    return (node.is(Kind::Name) || node.is(Kind::Attribute) || node.is(Kind::String)) &&
           llvm::any_of(std::array{"hasattr", "version", "target", "backend"},
                        [&](StringRef word) { return node.text.contains_insensitive(word); });
  };
  return unit.variables.enclosing(name, [&](const Node &outer) {
    return outer.is(Kind::Try) || (isChoice(outer) && holds(outer[0], isGuard));
  }) || holds(*name.tree->root, [&](const Node &node) {
           return node.is(Kind::Call) && syntax::lastNameOf(node) == "hasattr" && node.children.size() == 3 &&
                  node[2].text == name.text;
         });
}

/// Gives a callee unknown arguments, so that only their number and keywords can be wrong.
void checkCall(Interpreter &python, Value callee, const Node &call) {
  std::vector<python::Argument> arguments;
  for (const Node *argument : call.children.drop_front()) {
    if (argument->is(Kind::Starred) || argument->is(Kind::DoubleStarred))
      return;
    arguments.push_back({python.placeholder(), argument->is(Kind::Keyword) ? argument->text : StringRef(), argument});
  }
  auto *native = callee.as<python::Native>();
  if (native && StringRef(native->name).starts_with("T."))
    python.at(call, [&] { python.call(callee, arguments); });
}

/// Evaluates a name of the module with the attributes after it, and checks the call of that.
Interpreter::Outcome evaluateAlone(const SourceUnit &unit, Session &session, const Node &name) {
  const Node *path = &name;
  while (unit.variables.parentOf(*path)->is(Kind::Attribute))
    path = unit.variables.parentOf(*path);
  const Node &outer = *unit.variables.parentOf(*path);
  return session.python.runTask(session.module, [&] {
    // The variables are there only to be suggested.
    auto *scope = session.python.make<python::Scope>(session.module, nullptr);
    for (const syntax::Variable &variable : unit.variables.all())
      if (variable.name != name.text && variable.scope->contains(name))
        scope->names[variable.name] = {};
    Value value = session.python.evaluateIn(*path, session.module, scope);
    if (outer.is(Kind::Call) && &outer[0] == path)
      checkCall(session.python, value, outer);
  });
}

void report(const SourceUnit &unit, const Unknown &mistake) {
  const Node *node = mistake.where.node;
  if (!node || !unit.definition.contains(*node) ||
      !llvm::is_contained({Code::UndefinedName, Code::UnknownApi, Code::BadCall}, mistake.code) ||
      isExcused(unit, *node))
    return;
  std::string subject = "`" + node->text.str() + "` ";
  if (llvm::any_of(unit.findings, [&](const Diagnostic &earlier) {
        return earlier.code == mistake.code && (earlier.range == node->range() || earlier.message.starts_with(subject));
      }))
    return;
  Diagnostic &finding = unit.warn(mistake.code, *node,
                                  mistake.reason + "\nNot proven: that this runs; with these values it is not reached");
  finding.fixes = mistake.fixes;
}

/// The outermost `if` that holds all the variable's bindings in one arm and not `read`, if both its arms may run on.
const Node *findOneArmedIf(const syntax::Variables &variables, const syntax::Variable &variable, const Node &read) {
  const Node *found = nullptr;
  for (const Node *outer = variable.bindings[0]; !outer->contains(read); outer = variables.parentOf(*outer))
    found = outer->is(Kind::If) ? outer : found;
  if (!found || found->end > read.begin)
    return nullptr;
  auto holdsAll = [&](const Node *arm) {
    return arm && llvm::all_of(variable.bindings, [&](const Node *binding) { return arm->contains(*binding); });
  };
  const Node *otherwise = found->children[2];
  const Node *other = holdsAll(&(*found)[1]) ? otherwise : &(*found)[1];
  return (holdsAll(&(*found)[1]) || holdsAll(otherwise)) && !(other && syntax::leaves(*other)) ? found : nullptr;
}

/// Whether some test other than `branch` may keep `read` from running where the name is unbound.
bool mayBeGuarded(const SourceUnit &unit, const syntax::Variable &variable, const Node &branch, const Node &read) {
  const Node *guard = unit.variables.enclosing(read, [](const Node &outer) {
    return isChoice(outer) || outer.is(Kind::Try) || outer.is(Kind::Lambda) ||
           (outer.is(Kind::Def) && !syntax::hasDecorator(outer, "prim_func"));
  });
  auto isTested = [&](const Node &name) {
    return name.is(Kind::Name) &&
           holds(branch[0], [&](const Node &node) { return node.is(Kind::Name) && node.text == name.text; });
  };
  return (guard && !guard->contains(branch)) || holds(*variable.scope, [&](const Node &node) {
           bool mayStop = node.is(Kind::Assert) || (node.is(Kind::If) && syntax::leaves(node[1]));
           return mayStop && node.begin < read.begin && !branch.contains(node) && holds(node[0], isTested);
         });
}

llvm::StringSet<> hostNamesOf(const Node &root) {
  llvm::StringSet<> names;
  syntax::forEachBoundName(root, [&](StringRef name) { names.insert(name); });
  for (const Node *statement : root.children)
    if ((statement->is(Kind::Import) || statement->is(Kind::ImportFrom)) && statement->children[0] &&
        statement->text.starts_with("tile"))
      names.erase((*statement)[0].text);
  return names;
}

} // namespace

void checkUnreached(const SourceUnit &unit, Session &session, const Coverage &coverage) {
  auto names = llvm::filter_to_vector(unit.variables.freeReads(), [&](const Node *name) {
    return !coverage.wasRead(*name) && unit.definition[3].contains(*name);
  });
  if (names.empty())
    return;
  // Of what the module binds, only TileLang is looked into: anything else may take long to evaluate.
  if (!session.hostNames)
    session.hostNames = hostNamesOf(*session.module.tree().root);
  size_t known = unit.findings.size();
  for (const Node *name : names)
    if (unit.findings.size() < known + maxFindings && !session.hostNames->contains(name->text))
      for (const Interpreter::Finding &finding : evaluateAlone(unit, session, *name).findings)
        report(unit, *finding.cause);
}

void checkOneArmedNames(const SourceUnit &unit, const Coverage &coverage) {
  for (const syntax::Variable &variable : unit.variables.all()) {
    for (const Node *read : variable.reads) {
      const Node *branch = coverage.lackedValue(*read) && unit.definition.contains(*read)
                               ? findOneArmedIf(unit.variables, variable, *read)
                               : nullptr;
      if (!branch || !holds((*branch)[0], [&](const Node &node) { return coverage.lackedValue(node); }) ||
          mayBeGuarded(unit, variable, *branch, *read))
        continue;
      std::string condition = "`" + syntax::quote((*branch)[0]) + "`";
      bool isInThen = (*branch)[1].contains(*variable.bindings[0]);
      unit.warn(Code::PossiblyUnbound, *read,
                "`" + variable.name + "` is bound only where " + condition + (isInThen ? " is true" : " is false") +
                    "\nNot proven: that it can be " + (isInThen ? "false" : "true") + "; it depends on a missing value")
          .related.push_back({variable.bindings[0]->range(), "it is bound here"});
      break;
    }
  }
}

} // namespace tw::language
