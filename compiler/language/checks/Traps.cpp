// Hands what the interpreter does to the rules, and holds those that are about plain Python inside a kernel.
#include "language/checks/TrapRules.h"
#include "python/Observer.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

namespace tw::language::traps {
namespace {

using syntax::Kind;

class Reports final : public python::Object {
public:
  std::string typeName() const override { return "reports"; }

  std::set<std::pair<const Node *, Code>> made;
  std::vector<std::function<void(Tracer &)>> deferred;
};

/// Whether only the truth of an expression matters where it stands.
bool isOnlyTested(const Node &node) {
  const Node *parent = syntax::parentOf(node);
  if (!parent || parent->is(Kind::And) || parent->is(Kind::Or))
    return parent && isOnlyTested(*parent);
  if (parent->is(Kind::Call))
    return syntax::lastNameOf(*parent) == "bool";
  return llvm::is_contained({Kind::If, Kind::While, Kind::Assert, Kind::Not, Kind::Conditional}, parent->kind) &&
         parent->children[0] == &node;
}

void checkShortCircuit(Interpreter &python, Value left) {
  const Node *node = python.site().node;
  // `True` serves wherever 1 does.
  if (!node || !node->is(Kind::Or) || (left.isNumber() && left.asFloat() == 1) ||
      llvm::is_contained({Kind::Compare, Kind::Not, Kind::True, Kind::False}, (*node)[1].kind) || isOnlyTested(*node))
    return;
  const Node &first = (*node)[0];
  Diagnostic *finding = report(python, Code::BooleanOperand, python.site(),
                               "this is `True`, not " + python::repr(left) +
                                   ": in a kernel, `or` gives a bool where Python gives its left side");
  if (finding && (first.is(Kind::Name) || first.is(Kind::Attribute)))
    finding->fixes.push_back(
        {"write it as a conditional expression",
         {syntax::replace(*node, first.source() + " if " + first.source() + " else " + (*node)[1].source())},
         !(*node)[1].is(Kind::Walrus) && !syntax::parentOf(*node)->is(Kind::Conditional)});
}

/// Whether it is made of constants and run-time sizes alone, which plain Python rightly tells apart by identity.
bool isSize(const Expr &expr, int depth = 8) {
  return expr.kind != Expr::Kind::Bound && !expr.touchesMemory && depth > 0 &&
         llvm::all_of(expr.operands, [&](const Expr *operand) { return isSize(*operand, depth - 1); });
}

class Watcher final : public python::Object, public python::Observer {
public:
  explicit Watcher(Interpreter &python) : python_(python) {}
  std::string typeName() const override { return "watcher"; }

  void onRead(const Node &name, Value value) override {
    if (Tracer *tracer = tracerOfTracedCode())
      noteRead(*tracer, name, value);
  }

  void onStore(StringRef name, Value value) override {
    if (Tracer *tracer = tracerOfTracedCode()) {
      noteBinding(*tracer, name, value);
      if (value.as<python::Sequence>())
        noteKept(*tracer, value);
    }
  }

  void onDone(const Node &statement) override {
    Tracer *tracer = tracerOfTracedCode();
    if (tracer && statement.is(Kind::AnnAssign))
      checkAnnotation(python_, statement);
    else if (tracer && statement.is(Kind::AugAssign))
      checkItemUpdate(*tracer, statement);
    else if (tracer && statement.is(Kind::Return))
      checkReturn(*tracer, statement);
  }

  void onShortCircuit(Value left) override {
    if (tracerOfTracedCode())
      checkShortCircuit(python_, left);
  }

  void onBuiltin(Call &call, Value result) override {
    Tracer *tracer = python_.isSpeculating() ? nullptr : activeTracer(python_);
    if (!tracer || !python_.site().node)
      return;
    if (call.name.starts_with("T."))
      checkCall(*tracer, call, result);
    else if (call.self.as<python::Sequence>() && call.name.ends_with("append"))
      for (const python::Argument &argument : call.named)
        noteKept(*tracer, argument.value);
  }

private:
  Tracer *tracerOfTracedCode() const {
    return python_.isInTracedCode() && !python_.isSpeculating() && python_.site().node ? activeTracer(python_)
                                                                                       : nullptr;
  }

  Interpreter &python_;
};

} // namespace

void watch(Interpreter &python) { python.observers.push_back(python.make<Watcher>(python)); }

bool claim(Interpreter &python, Code code, const Node &node) {
  return python.taskState<Reports>().made.emplace(&node, code).second;
}

Diagnostic *report(Interpreter &python, Code code, const python::Site &site, const llvm::Twine &message) {
  if (!site.node || StringRef(site.node->tree->path()).starts_with("<tilewright>") || python.isSpeculating() ||
      !claim(python, code, *site.node))
    return nullptr;
  return python.warn(code, message, site);
}

void defer(Interpreter &python, std::function<void(Tracer &)> work) {
  python.taskState<Reports>().deferred.push_back(std::move(work));
}

void finishTrace(Tracer &tracer) {
  for (const auto &work : std::exchange(tracer.python.taskState<Reports>().deferred, {}))
    work(tracer);
}

Edit castEdit(const Node &node, DType dtype) {
  return syntax::replace(node, spell(node, "cast") + "(" + node.source() + ", " + spell(node, nameOf(dtype)) + ")");
}

const Node *writtenFor(const Call &call, StringRef parameter) {
  const Node *node = call.nodeOf(parameter);
  if (!node || node->is(Kind::Starred) || node->is(Kind::DoubleStarred))
    return nullptr;
  return node->is(Kind::Keyword) ? &(*node)[0] : node;
}

bool isMentionedAfter(Interpreter &python, StringRef name, const Node &node) {
  bool isFound = false;
  if (const python::Function *function = python.currentFunction())
    syntax::walk(function->body(), [&](const Node &other) {
      isFound = isFound || (other.is(Kind::Name) && other.text == name && other.begin >= node.end);
      return !isFound;
    });
  return isFound;
}

void checkIdentity(Interpreter &python, const Expr &comparison) {
  if (!activeTracer(python) || comparison.operands[0] == comparison.operands[1] || isSize(comparison))
    return;
  Diagnostic *finding =
      report(python, Code::IdentityComparison, comparison.site,
             llvm::Twine("this is always ") + (comparison.operation == Operation::Equal ? "false" : "true") +
                 ": plain Python compares run-time values by identity, not by what they will hold");
  const python::Function *function = python.currentFunction();
  if (finding && function && !python.isInTracedCode() && function->definition.is(Kind::Def))
    finding->related.push_back(
        {function->definition[0].range(), "`" + function->name().str() + "` is not traced, since it is no `@T.macro`"});
}

void checkHostWhile(Interpreter &python, Value condition) {
  if (condition.index() == 0)
    report(python, Code::ConstantCondition, python.site(),
           "this condition is false while the kernel is built, so the loop is left out\n"
           "It reads only Python values. To count at run time, keep the counter in a `T.alloc_var`.");
}

void checkSymbol(Tracer &tracer, const Expr &symbol, ArrayRef<Expr *> known) {
  for (const Expr *other : known) {
    if (other == &symbol || other->name != symbol.name || !other->site.node)
      continue;
    auto [first, second] = other->age < symbol.age ? std::pair(other, &symbol) : std::pair(&symbol, other);
    if (Diagnostic *finding = report(tracer.python, Code::DuplicateSymbol, second->site,
                                     "this makes a second run-time size named `" + symbol.name +
                                         "`, and nothing ties it to the first\n"
                                         "Tensors that differ in it are accepted. Make the size once and share it."))
      if (first->site.node && first->site.node != second->site.node)
        finding->related.push_back({first->site.node->range(), "the first `" + symbol.name + "` is made here"});
  }
}

void checkSkippedTuning(Interpreter &python, const python::Function &kernel, const python::Dict &config,
                        const Node *call, const python::Members &given) {
  std::vector<std::string> passed, untuned;
  for (const Node *parameter : kernel.parameters())
    if (llvm::any_of(config.entries, [&](const auto &entry) { return entry.first.string() == parameter->text; }))
      (given.contains(parameter->text) ? passed : untuned).push_back(("`" + parameter->text + "`").str());
  // A caller that gives them all has chosen a configuration.
  if (!call || call->tree != kernel.definition.tree || passed.empty() || untuned.empty())
    return;
  if (Diagnostic *finding =
          report(python, Code::AutotuneSkipped, {call},
                 "this call gives " + llvm::join(passed, ", ") + ", so `" + kernel.name() + "` is not tuned at all\n" +
                     "No configuration is tried for " + llvm::join(untuned, ", ") + " either.")) {
    finding->related.push_back({kernel.definition[0].range(), "its configurations are skipped"});
  }
}

} // namespace tw::language::traps
