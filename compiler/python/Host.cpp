// The statements that work differently beside a real Python.
#include "python/Host.h"

#include "python/Interpreter.h"
#include "python/Torch.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::python {
namespace {

constexpr StringRef hostKey = "<host>";

/// Work that the host can have done later.
class Callback final : public Object {
public:
  explicit Callback(std::function<Value(Arguments)> work) : work_(std::move(work)) {}
  std::string typeName() const override { return "function"; }
  std::optional<Value> call(Interpreter &python, Arguments arguments) override { return work_(arguments); }

private:
  std::function<Value(Arguments)> work_;
};

} // namespace

Host *hostOf(Interpreter &python) { return static_cast<Host *>(python.singletons.lookup(hostKey).object()); }

void attach(Interpreter &python, Host &host) { python.singletons[hostKey] = &host; }

bool isPlainData(Value value) {
  auto *sequence = value.as<Sequence>();
  return !value.object() || (sequence && sequence->kind != Sequence::Kind::Iterator) || value.as<String>() ||
         value.as<Dict>() || value.as<Slice>() || value.as<Range>() || value.as<TorchDType>();
}

Unknown *Interpreter::abort(Unknown *cause) {
  if (task_.stop)
    return task_.stop;
  task_.findings.push_back({cause, site()});
  return task_.stop = cause;
}

Value Interpreter::attempt(llvm::function_ref<Value()> work) {
  if (task_.stop)
    return task_.stop;
  llvm::SaveAndRestore handler(task_.tryDepth, task_.tryDepth + 1);
  size_t earlier = task_.findings.size();
  Value result = work();
  if (task_.stop && task_.stop->isFatal)
    return task_.stop;
  Unknown *cause = task_.findings.size() > earlier ? task_.findings[earlier].cause : task_.stop;
  task_.findings.resize(std::min(earlier, task_.findings.size()));
  task_.stop = nullptr;
  return cause ? cause : result;
}

/// Lets evaluation go on after an exception. Null if there is none, or if nothing may catch it.
Unknown *Interpreter::takeRaised() {
  Unknown *raised = task_.stop;
  if (!raised || raised->isFatal || !raised->isMistake())
    return nullptr;
  std::erase_if(task_.findings, [&](const Finding &finding) { return finding.cause == raised; });
  task_.stop = nullptr;
  return raised;
}

/// The host runs the clauses, so that each item is evaluated only when it is asked for.
Value Interpreter::hostedGenerator(Host &host, const Node &node) {
  Value first = evaluate(node[1][1]);
  Frame inner{.module = frame().module,
              .scope = make<Scope>(*frame().module, frame().scope),
              .function = frame().function,
              .caller = frame().caller,
              .isTraced = frame().isTraced};
  auto evaluator = [&](const Node &part) {
    return make<Callback>([this, inner, &part](Arguments) { return inFrame(inner, [&] { return evaluate(part); }); });
  };
  auto binder = [&](const Node &target) {
    return make<Callback>([this, inner, &target](Arguments item) {
      return inFrame(inner, [&] {
        frame().isTraced = false;
        assign(target, item.front().value);
        return Value();
      });
    });
  };
  Values clauses;
  for (const Node *clause : node.children.drop_front())
    clauses.push_back(clause->is(syntax::Kind::ForClause) ? tuple({evaluator((*clause)[1]), binder((*clause)[0])})
                                                          : tuple({evaluator(*clause), Value()}));
  return host.ask("generate", {first, evaluator(node[0]), tuple(std::move(clauses))});
}

void Interpreter::hostedImport(Host &host, const Node &node) {
  Value globals = host.globalsOf(*frame().module);
  bool isFrom = node.is(syntax::Kind::ImportFrom);
  if (node.children[0])
    store(node[0].text,
          host.ask(isFrom ? "import_from" : "import_module", {globals, string(node.text), string(node[1].text)}));
}

void Interpreter::hostedRaise(Host &host, const Node &node) {
  if (node.children[0])
    host.ask("throw", evaluate(node[0]));
  else
    abort(host.handled.empty() ? fail(Code::Misplaced, "there is no exception to raise again") : host.handled.back());
}

/// A generator may build part of the kernel between its items, and may never end.
Interpreter::Flow Interpreter::hostedFor(Host &host, const Node &node, Value subject) {
  Value iterator = host.ask("iterate", subject);
  return repeat(node, [&] {
    auto *next = host.ask("advance", iterator).as<Sequence>();
    if (!next || next->items.empty())
      return false;
    assign(node[0], next->items[0], Staging::Binding::LoopTarget);
    return step();
  });
}

Interpreter::Flow Interpreter::hostedWith(Host &host, const Node &node, Value manager) {
  Value entered = host.ask("enter", manager);
  if (task_.stop)
    return Flow::Return;
  if (node.children[1])
    assign(node[1], entered, Staging::Binding::LoopTarget);
  Flow flow = execute(node[2]);
  Unknown *raised = takeRaised();
  // What nothing may catch still leaves the manager.
  Unknown *stop = std::exchange(task_.stop, nullptr);
  Value isHandled = host.ask("leave", {manager, raised ? host.exceptionOf(*raised) : Value()});
  task_.stop = stop ? stop : task_.stop;
  if (raised && isHandled.index() != 1)
    abort(raised);
  return raised ? Flow::Next : flow;
}

Interpreter::Flow Interpreter::hostedTry(Host &host, const Node &node) {
  Flow flow = execute(node[0]);
  Unknown *raised = takeRaised();
  if (!raised && flow == Flow::Next && node.children[1])
    flow = execute(node[1]);
  for (const Node *handler : raised ? node.children.drop_front(3) : ArrayRef<const Node *>()) {
    // Which class CPython would have raised for one of our own findings is not known.
    bool hasClass = host.hasRaised(*raised) || !raised->exception.empty();
    if (handler->children[0] && hasClass &&
        host.ask("matches", {host.exceptionOf(*raised), evaluate((*handler)[0])}).index() != 1)
      continue;
    if (handler->children[1])
      assign((*handler)[1], host.exceptionOf(*raised));
    host.handled.push_back(std::exchange(raised, nullptr));
    flow = execute((*handler)[2]);
    host.handled.pop_back();
    break;
  }
  if (Unknown *later = takeRaised())
    raised = later;
  if (Flow last = node.children[2] ? execute(node[2]) : Flow::Next; last != Flow::Next)
    return last;
  if (raised)
    abort(raised);
  return flow;
}

} // namespace tw::python
