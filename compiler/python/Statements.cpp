// Runs statements.
#include "python/Host.h"
#include "python/Interpreter.h"
#include "python/Observer.h"
#include "python/Torch.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::python {

using syntax::Kind;
using Binding = Staging::Binding;

namespace {

/// Outside a kernel, a longer loop that fills a tensor is a reference implementation or makes test data.
constexpr int maxRoundsFillingTensors = 8;

bool catches(const Node *type, StringRef exception) {
  if (!type || exception.empty())
    return true;
  if (type->is(Kind::Tuple))
    return llvm::any_of(type->children, [&](const Node *option) { return catches(option, exception); });
  return llvm::is_contained({exception, StringRef("Exception"), StringRef("BaseException")}, syntax::lastNameOf(*type));
}

} // namespace

Interpreter::Flow Interpreter::execute(const Node &node) {
  llvm::SaveAndRestore current(task_.node, &node);
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Flow flow = step() ? executeKind(node) : Flow::Return;
  for (Observer *observer : observers)
    observer->onDone(node);
  return task_.stop ? Flow::Return : flow;
}

Interpreter::Flow Interpreter::executeKind(const Node &node) {
  switch (node.kind) {
  case Kind::Block:
    for (const Node *statement : node.children)
      if (Flow flow = execute(*statement); flow != Flow::Next)
        return flow;
    break;
  case Kind::Expression:
    discarded_ = &node[0];
    if (Value value = evaluate(node[0]); frame().isTraced)
      task_.staging->discard(value);
    break;
  case Kind::Assign: {
    Value value = evaluate(node[0]);
    for (const Node *target : node.children.drop_front())
      assign(*target, value);
    break;
  }
  case Kind::AugAssign:
    update(node);
    break;
  case Kind::AnnAssign:
    annotate(node);
    break;
  case Kind::If:
    return ifStatement(node);
  case Kind::For:
    return forStatement(node);
  case Kind::While:
    return whileStatement(node);
  case Kind::With:
    return withStatement(node);
  case Kind::Try:
    return tryStatement(node);
  case Kind::Def:
  case Kind::Class:
    store(node.text, define(node));
    break;
  case Kind::Return:
    frame().result = node.children[0] ? evaluate(node[0]) : Value();
    return Flow::Return;
  case Kind::Raise:
    // If the function gives anything, it is what it may have returned already.
    if (frame().mayHaveReturned)
      return Flow::Return;
    if (Host *host = hostOf(*this))
      hostedRaise(*host, node);
    else
      raise(node);
    break;
  case Kind::Assert:
    check(node);
    break;
  case Kind::Delete:
    erase(node[0]);
    break;
  case Kind::Break:
  case Kind::Continue:
    if (frame().isInStagedLoop)
      task_.staging->jump(node.kind);
    return node.is(Kind::Break) ? Flow::Break : Flow::Continue;
  case Kind::Global:
  case Kind::Nonlocal:
    for (const Node *name : frame().scope ? node.children : ArrayRef<const Node *>())
      (node.is(Kind::Global) ? frame().scope->globals : frame().scope->nonlocals).push_back(name->text);
    break;
  case Kind::Import:
  case Kind::ImportFrom:
    if (Host *host = hostOf(*this))
      hostedImport(*host, node);
    else
      import(node);
    break;
  case Kind::Broken:
  case Kind::Opaque: {
    Unknown *cause = demand(evaluate(node).as<Unknown>());
    poison(node, cause);
    if (node.source().contains("return"))
      frame().mayHaveReturned = cause;
    break;
  }
  default:
    break;
  }
  return Flow::Next;
}

void Interpreter::assign(const Node &target, Value value, Binding binding) {
  llvm::SaveAndRestore current(task_.node, &target);
  if (task_.stop)
    return;
  if (target.is(Kind::Name)) {
    if (frame().isTraced) {
      auto *old = frame().scope->names.find(target.text);
      bool isBound = old != frame().scope->names.end();
      value = task_.staging->bind(target.text, value, isBound ? std::optional(old->second) : std::nullopt, binding);
    }
    store(target.text, value);
  } else if (target.is(Kind::Subscript)) {
    Value object = evaluate(target[0]);
    setItem(object, evaluate(target[1]), value);
  } else if (target.is(Kind::Attribute)) {
    setAttribute(evaluate(target[0]), target.text, value);
  } else {
    unpack(target, value, binding);
  }
}

void Interpreter::unpack(const Node &target, Value value, Binding binding) {
  ArrayRef<const Node *> targets = target.children;
  size_t star = llvm::find_if(targets, [](const Node *node) { return node->is(Kind::Starred); }) - targets.begin();
  bool hasStar = star < targets.size();
  value = elements(value);
  Values items = value.isUnknown() ? Values() : value.as<Sequence>()->items;
  if (!value.isUnknown() && (hasStar ? items.size() + 1 < targets.size() : items.size() != targets.size()))
    value =
        fail(Code::BadValue, "cannot unpack " + llvm::Twine(items.size()) + (items.size() == 1 ? " value" : " values") +
                                 " into " + llvm::Twine(targets.size()) + " names");
  if (value.isUnknown()) {
    items.assign(targets.size(), value);
  } else if (hasStar) {
    auto first = items.begin() + static_cast<ptrdiff_t>(star);
    auto last = items.end() - static_cast<ptrdiff_t>(targets.size() - star - 1);
    Value middle = list(Values(first, last));
    items.insert(items.erase(first, last), middle);
  } else if (frame().isTraced && binding == Binding::Assignment) {
    // In a swap, every value is taken before any target is written.
    for (auto [node, item] : llvm::zip_equal(targets, items))
      item = task_.staging->bind(syntax::lastNameOf(*node), item, std::nullopt, binding);
  }
  for (auto [node, item] : llvm::zip_equal(targets, items))
    assign(node->is(Kind::Starred) ? (*node)[0] : *node, item, binding);
}

void Interpreter::setItem(Value object, Value index, Value value) {
  if (object.isUnknown() || object.as<Tensor>())
    ++untrackedWrites_;
  if (object.isUnknown())
    demand(object.as<Unknown>());
  else if (Host *host = object.as<Sequence>() && index.as<Slice>() ? hostOf(*this) : nullptr)
    host->ask("set_item", {object, index, value});
  else if (!object.object() || !object.object()->setItem(*this, index, value))
    refuse(Code::TypeMismatch, "cannot assign to an element of " + describe(object), object);
}

void Interpreter::setAttribute(Value object, StringRef name, Value value) {
  if (object.isUnknown() || (object.object() && object.object()->setAttribute(*this, name, value)))
    return;
  if (frame().isTraced)
    fail(Code::Misplaced, "traced code cannot assign to an attribute of " + describe(object));
  else
    unsupported("assigning to an attribute of " + describe(object) + " is not supported");
}

void Interpreter::update(const Node &node) {
  const Node &target = node[0];
  Value object = target.is(Kind::Name) ? Value() : evaluate(target[0]);
  Value index = target.is(Kind::Subscript) ? evaluate(target[1]) : Value();
  task_.node = &target;
  Value old = target.is(Kind::Name)        ? evaluate(target)
              : target.is(Kind::Subscript) ? item(object, index)
                                           : attribute(object, target.text);
  Value operand = evaluate(node[1]);
  task_.node = &node;
  auto *container = old.as<Sequence>();
  if (container && container->isMutable() && node.op == (container->kind == Sequence::Kind::Set ? Op::BitOr : Op::Add))
    return container->extend(*this, operand);
  if (old.as<Dict>() && node.op == Op::BitOr)
    return old.as<Dict>()->update(*this, operand);
  Host *host = hostOf(*this);
  Value result = host && host->owns(old) ? host->ask("update", {string(syntax::spellingOf(node.op)), old, operand})
                                         : binary(node.op, old, operand);
  if (container && container->isMutable() && result.as<Sequence>() && beginChange(*container)) {
    container->items = result.as<Sequence>()->items;
    result = old;
  }
  // A tensor changes in place, and its views with it.
  if (auto *tensor = old.as<Tensor>()) {
    tensor->forget(*this);
    result = old;
  }
  task_.node = &target;
  if (target.is(Kind::Name))
    assign(target, result, Binding::Update);
  else if (target.is(Kind::Attribute))
    setAttribute(object, target.text, result);
  else if (old.isUnknown() && old.as<Unknown>()->isMistake())
    demand(old.as<Unknown>());
  else
    setItem(object, index, result);
}

void Interpreter::annotate(const Node &node) {
  if (node.children[2])
    return assign(node[0], evaluate(node[2]));
  if (!frame().isTraced || !node[0].is(Kind::Name) || !frame().scope->names.contains(node[0].text))
    return;
  Value annotation = evaluate(node[1]);
  task_.node = &node[0];
  store(node[0].text, task_.staging->annotate(node[0].text, frame().scope->names[node[0].text], annotation));
}

void Interpreter::erase(const Node &target) {
  if (target.is(Kind::Name) && frame().scope) {
    frame().scope->names.erase(target.text);
  } else if (target.is(Kind::Tuple) || target.is(Kind::List)) {
    for (const Node *item : target.children)
      erase(*item);
  } else if (target.is(Kind::Subscript) || target.is(Kind::Attribute)) {
    Value object = evaluate(target[0]);
    if (Host *host = hostOf(*this); host && (host->owns(object) || isPlainData(object)))
      host->ask(target.is(Kind::Subscript) ? "delete_item" : "delete_attribute",
                {object, target.is(Kind::Subscript) ? evaluate(target[1]) : string(target.text)});
    else if (object.as<Dict>() && target.is(Kind::Subscript))
      object.as<Dict>()->erase(*this, evaluate(target[1]));
    else if (object.object() && object.object()->isMutable())
      object.object()->taint = unknown("this `del` is not evaluated");
  }
}

void Interpreter::check(const Node &node) {
  Value condition = evaluate(node[0]);
  if (isStaged(condition)) {
    Value message = node.children[1] ? evaluate(node[1]) : Value();
    task_.staging->check(condition, message.string().value_or(node[0].source()));
    return;
  }
  condition = truth(condition);
  if (condition.isUnknown() || condition.asInt() != 0 || mayHaveChanged(node[0]))
    return;
  Value message = node.children[1] ? evaluate(node[1]) : Value();
  std::string detail = message.as<String>() ? ": " + str(message) : "";
  task_.stop = fail(Code::BadValue, "`" + node[0].source() + "` is false with these values" + detail, &node[0]);
  task_.stop->exception = "AssertionError";
}

void Interpreter::raise(const Node &node) {
  const Node *value = node.children[0];
  StringRef exception = value ? syntax::lastNameOf(*value) : StringRef();
  Value message;
  if (value && value->is(Kind::Call) && value->children.size() > 1 && !(*value)[1].is(Kind::Starred) &&
      !(*value)[1].is(Kind::Keyword) && !(*value)[1].is(Kind::DoubleStarred))
    message = evaluate((*value)[1]);
  std::string detail = message.as<String>() ? ": " + str(message) : "";
  task_.stop = fail(Code::BadValue,
                    "this raises " + (exception.empty() ? "an exception" : exception) + " with these values" + detail);
  task_.stop->exception = exception;
}

void Interpreter::runSpeculatively(const Node &statement, Unknown *doubt, ArrayRef<const Node *> blocks) {
  for (const Node *block : blocks) {
    if (!block)
      continue;
    speculate(doubt, [&] {
      Flow flow = execute(*block);
      if (flow == Flow::Return && !task_.stop)
        frame().mayHaveReturned = doubt;
      else if (flow != Flow::Next && flow != Flow::Return && !statement.is(Kind::For) && !statement.is(Kind::While))
        frame().mayHaveLeftLoop = doubt;
    });
  }
  poison(statement, doubt);
}

/// Runs a block under staged control flow, which only the jumps of a staged loop can leave.
void Interpreter::runStaged(const Node *block) {
  Flow flow = block ? execute(*block) : Flow::Next;
  if (flow == Flow::Next || task_.stop || (flow != Flow::Return && frame().isInStagedLoop))
    return;
  Kind kind = flow == Flow::Return ? Kind::Return : flow == Flow::Break ? Kind::Break : Kind::Continue;
  const Node *jump = nullptr;
  syntax::walk(*block, [&](const Node &node) {
    if (node.is(kind) && !jump)
      jump = &node;
    return !node.is(Kind::Def);
  });
  if (kind == Kind::Return)
    fail(Code::Misplaced, "`return` cannot stand under a run-time `if` or loop: it would end tracing, not the thread",
         jump);
  else
    fail(Code::Misplaced,
         "`" + jump->source() + "` cannot stand under a run-time `if` in a loop that is expanded while tracing", jump);
}

void Interpreter::runStagedLoopBody(const Node &block) {
  llvm::SaveAndRestore staged(frame().isInStagedLoop, true);
  llvm::SaveAndRestore doubt(frame().mayHaveLeftLoop, static_cast<Unknown *>(nullptr));
  runStaged(&block);
  if (frame().mayHaveLeftLoop)
    demand(frame().mayHaveLeftLoop);
}

Interpreter::Flow Interpreter::ifStatement(const Node &node) {
  Value condition = evaluate(node[0]);
  task_.node = &node[0];
  bool isRunTime = isStaged(condition);
  condition = isRunTime ? condition : truth(condition);
  for (Observer *observer : observers)
    observer->onTest(node, condition);
  if (isRunTime) {
    task_.staging->branch(condition, [&] { runStaged(&node[1]); }, [&] { runStaged(node.children[2]); });
    return Flow::Next;
  }
  if (condition.isUnknown()) {
    runSpeculatively(node, condition.as<Unknown>(), node.children.drop_front());
    return Flow::Next;
  }
  const Node *taken = node.children[condition.asInt() != 0 ? 1 : 2];
  return taken ? execute(*taken) : Flow::Next;
}

/// Runs a For or a While on the host for as long as `advance` says.
Interpreter::Flow Interpreter::repeat(const Node &node, llvm::function_ref<bool()> advance) {
  const Node &body = node[node.children.size() - 2];
  Unknown *outer = std::exchange(frame().mayHaveLeftLoop, nullptr);
  bool wasStaged = std::exchange(frame().isInStagedLoop, false);
  Flow flow = Flow::Next;
  size_t writes = untrackedWrites_;
  for (int round = 0; flow != Flow::Break && flow != Flow::Return && !frame().mayHaveLeftLoop && advance(); ++round) {
    if (round >= maxRoundsFillingTensors && writes != untrackedWrites_ && !task_.staging) {
      frame().mayHaveLeftLoop = unknown("a long loop that fills a tensor is not followed to its end");
      break;
    }
    for (const Node *statement : body.children) {
      flow = execute(*statement);
      if (flow != Flow::Next || frame().mayHaveLeftLoop)
        break;
    }
  }
  if (Unknown *doubt = frame().mayHaveLeftLoop) {
    runSpeculatively(node, doubt, {&body, node.children.back()});
    flow = Flow::Break;
  }
  frame().mayHaveLeftLoop = outer;
  frame().isInStagedLoop = wasStaged;
  if (flow == Flow::Break || flow == Flow::Return)
    return flow == Flow::Return ? flow : Flow::Next;
  return node.children.back() ? execute(*node.children.back()) : Flow::Next;
}

Interpreter::Flow Interpreter::forStatement(const Node &node) {
  task_.node = &node[1];
  Value subject = node[1].is(Kind::Call) ? evaluateCall(node[1], frame().isTraced) : evaluate(node[1]);
  if (subject.object() && subject.object()->taint)
    subject = subject.object()->taint;
  auto stagedBody = [&](Value index) {
    assign(node[0], index, Binding::LoopTarget);
    runStagedLoopBody(node[2]);
  };
  if (frame().isTraced && !task_.stop && task_.staging->loop(subject, stagedBody)) {
    if (node.children[3])
      fail(Code::Misplaced, "a run-time loop cannot have an `else`");
    return Flow::Next;
  }
  if (Host *host = hostOf(*this); host && host->owns(subject))
    return hostedFor(*host, node, subject);
  subject = elements(subject);
  if (auto *doubt = subject.as<Unknown>()) {
    assign(node[0], doubt, Binding::LoopTarget);
    runSpeculatively(node, doubt, node.children.drop_front(2));
    return Flow::Next;
  }
  const Values &items = subject.as<Sequence>()->items;
  size_t next = 0;
  return repeat(node, [&] {
    if (next >= items.size())
      return false;
    assign(node[0], items[next++], Binding::LoopTarget);
    return step();
  });
}

Interpreter::Flow Interpreter::whileStatement(const Node &node) {
  task_.node = &node[0];
  return repeat(node, [&] {
    auto test = [&] { return evaluate(node[0]); };
    std::optional<Value> plain =
        frame().isTraced ? task_.staging->loopWhile(test, [&] { runStagedLoopBody(node[1]); }) : test();
    if (!plain && node.children[2])
      fail(Code::Misplaced, "a run-time loop cannot have an `else`");
    if (!plain)
      return false;
    Value condition = truth(*plain);
    if (frame().isTraced && !condition.isUnknown() && condition.asInt() != 0)
      condition = fail(Code::BadValue, "this condition is always true: in a kernel, `while` tests a run-time value");
    frame().mayHaveLeftLoop = condition.as<Unknown>();
    return !condition.isUnknown() && condition.asInt() != 0;
  });
}

Interpreter::Flow Interpreter::withStatement(const Node &node) {
  Value manager = evaluate(node[0]);
  task_.node = &node[0];
  Flow flow = Flow::Next;
  auto body = [&](Value entered) {
    if (node.children[1])
      assign(node[1], entered, Binding::LoopTarget);
    flow = execute(node[2]);
  };
  if (frame().isTraced && !task_.stop && task_.staging->enter(manager, body))
    return flow != Flow::Return && frame().isInStagedLoop ? Flow::Next : flow; // Only some threads may have jumped.
  if (Host *host = hostOf(*this); host && host->owns(manager))
    return hostedWith(*host, node, manager);
  Value entered = call(attribute(manager, "__enter__"), {});
  if (entered.isUnknown() && task_.staging) {
    speculate(entered.as<Unknown>(), [&] { body(entered); });
    return flow;
  }
  body(entered);
  if (manager.as<Instance>())
    manager.as<Instance>()->callMethod(*this, "__exit__", {{}, {}, {}});
  return flow;
}

Interpreter::Flow Interpreter::tryStatement(const Node &node) {
  if (Host *host = hostOf(*this))
    return hostedTry(*host, node);
  ArrayRef<const Node *> handlers = node.children.drop_front(3);
  task_.tryDepth += handlers.empty() ? 0 : 1;
  Flow flow = execute(node[0]);
  task_.tryDepth -= handlers.empty() ? 0 : 1;
  Unknown *raised = task_.stop;
  const auto *handler = llvm::find_if(handlers, [&](const Node *candidate) {
    return raised && !raised->isFatal && catches(candidate->children[0], raised->exception);
  });
  if (handler != handlers.end()) {
    std::erase_if(task_.findings, [&](const Finding &finding) { return finding.cause == raised; });
    task_.stop = nullptr;
    if (const Node *name = (*handler)->children[1])
      assign(*name, unknown("an exception object is not evaluated"));
    flow = execute((**handler)[2]);
  } else if (flow == Flow::Next && node.children[1]) {
    flow = execute(node[1]);
  }
  // Whether a package that we do not model is installed cannot be known.
  for (const Node *statement : raised ? ArrayRef<const Node *>() : node[0].children)
    if (statement->is(Kind::Import) || statement->is(Kind::ImportFrom))
      if (auto *doubt = importModule(statement->text, *frame().module).as<Unknown>())
        for (const Node *other : handlers)
          poison(*other, doubt);
  Flow last = node.children[2] ? execute(node[2]) : Flow::Next;
  return last == Flow::Next ? flow : last;
}

} // namespace tw::python
