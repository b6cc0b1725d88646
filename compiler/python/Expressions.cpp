// Evaluates expressions.
#include "python/Generators.h"
#include "python/Host.h"
#include "python/Interpreter.h"
#include "python/Observer.h"

#include "llvm/ADT/APInt.h"
#include "llvm/Support/SaveAndRestore.h"

namespace tw::python {

using syntax::Kind;

namespace {

/// The tree has bytes as a string, and leaves a character's name as it is written.
bool isBeyondText(StringRef literal) {
  return literal.starts_with_insensitive("b") || literal.starts_with_insensitive("rb") || literal.contains("\\N{");
}

} // namespace

Value Interpreter::evaluate(const Node &node) {
  llvm::SaveAndRestore current(task_.node, &node);
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (!step())
    return task_.stop;
  Value value = evaluateKind(node);
  if (task_.stop)
    return task_.stop;
  return value.object() && value.object()->taint ? value.object()->taint : value;
}

Value Interpreter::evaluateKind(const Node &node) {
  auto part = [&](size_t index) { return node.children[index] ? evaluate(node[index]) : Value(); };
  switch (node.kind) {
  case Kind::Name: {
    Value value = lookUp(node);
    for (Observer *observer : observers)
      observer->onRead(node, value);
    return value;
  }
  case Kind::Integer:
  case Kind::Float:
    return number(node);
  case Kind::String:
    if (Host *host = isBeyondText(node.source()) ? hostOf(*this) : nullptr)
      return host->ask("literal", string(node.source()));
    return string(node.text);
  case Kind::FormatString:
    return formatted(node);
  case Kind::True:
  case Kind::False:
    return Value::boolean(node.is(Kind::True));
  case Kind::None:
    return {};
  case Kind::Ellipsis:
    return make<Slice>(Value(), Value(), string("..."));
  case Kind::Tuple:
    return display(node, Sequence::Kind::Tuple);
  case Kind::List:
    return display(node, Sequence::Kind::List);
  case Kind::Set:
    if (Host *host = hostOf(*this))
      return host->ask("make_set", display(node, Sequence::Kind::List));
    return display(node, Sequence::Kind::Set);
  case Kind::Dict:
    return dictDisplay(node);
  case Kind::Attribute: {
    Value value = attribute(part(0), node.text);
    for (Observer *observer : observers)
      observer->onAttribute(node, value);
    return value;
  }
  case Kind::Subscript:
  case Kind::Binary: {
    Value left = part(0);
    return node.is(Kind::Binary) ? binary(node.op, left, part(1)) : item(left, part(1));
  }
  case Kind::Slice: {
    Value start = part(0);
    Value stop = part(1);
    return make<Slice>(start, stop, part(2));
  }
  case Kind::Call:
    return evaluateCall(node);
  case Kind::Unary:
    return unary(node.op, part(0));
  case Kind::Compare:
    return compare(node, 1, part(0));
  case Kind::And:
  case Kind::Or:
  case Kind::Not:
    return logical(node.kind, part(0), [&] { return part(1); });
  case Kind::Conditional:
    return conditional(node);
  case Kind::Lambda:
    return makeFunction(node, *frame().module, frame().scope);
  case Kind::Walrus: {
    Value value = part(1);
    assign(node[0], value);
    return value;
  }
  case Kind::ListComprehension:
  case Kind::SetComprehension:
  case Kind::DictComprehension:
    return comprehension(node);
  case Kind::Generator:
    if (Host *host = hostOf(*this))
      return hostedGenerator(*host, node);
    return runAhead(*this, [&] { return comprehension(node); });
  case Kind::Yield:
  case Kind::YieldFrom:
    return yield(node);
  case Kind::Opaque:
    return unknown(node.text + " is not evaluated");
  case Kind::Broken:
    return unknown("this does not parse", nullptr, Code::SyntaxError);
  default:
    return fail(Code::BadValue, "a starred expression cannot stand here");
  }
}

Value Interpreter::number(const Node &node) {
  std::string digits = node.text.lower();
  std::erase(digits, '_');
  if (node.is(Kind::Float)) {
    double value = 0;
    StringRef(digits).getAsDouble(value);
    return Value::real(value);
  }
  if (uint64_t small = 0; !StringRef(digits).getAsInteger(0, small))
    return Value::integer(small);
  llvm::APInt large;
  if (digits.size() > 130 || StringRef(digits).getAsInteger(0, large) || large.getActiveBits() > 127)
    return hostOf(*this) ? hostOf(*this)->ask("literal", string(node.text))
                         : unknown("this integer needs more than the limit of 128 bits");
  large = large.zextOrTrunc(128);
  return Value::integer(static_cast<Integer>(large.extractBitsAsZExtValue(64, 64)) << 64 |
                        large.extractBitsAsZExtValue(64, 0));
}

Value Interpreter::formatted(const Node &node) {
  std::string text;
  for (const Node *piece : node.children) {
    if (piece->is(Kind::String)) {
      text += piece->text;
      continue;
    }
    Value value = evaluate((*piece)[0]);
    Value specification = piece->children[1] ? evaluate((*piece)[1]) : string("");
    if (specification.isUnknown())
      return specification;
    if (Host *host = hostOf(*this)) {
      value = host->ask("interpolate", {value, string(piece->text), specification});
    } else {
      if (piece->text == "r" && !findUnknown(value))
        value = string(repr(value));
      value = format(*this, value, specification.as<String>()->text);
    }
    if (value.isUnknown() || !allowSize(text.size()))
      return value;
    text += value.as<String>()->text;
  }
  return string(text);
}

Value Interpreter::display(const Node &node, Sequence::Kind kind) {
  Values items;
  Unknown *unknownPart = nullptr;
  for (const Node *child : node.children) {
    if (!child->is(Kind::Starred)) {
      items.push_back(evaluate(*child));
      continue;
    }
    Value spread = elements(evaluate((*child)[0]));
    if (spread.isUnknown())
      unknownPart = spread.as<Unknown>();
    else if (allowSize(items.size()))
      llvm::append_range(items, spread.as<Sequence>()->items);
  }
  return unknownPart ? unknownPart : sequence(kind, std::move(items));
}

Value Interpreter::dictDisplay(const Node &node) {
  auto *dict = make<Dict>();
  for (const Node *entry : node.children) {
    Value first = evaluate((*entry)[0]);
    if (entry->is(Kind::Pair))
      dict->setItem(*this, first, evaluate((*entry)[1]));
    else
      dict->update(*this, first);
  }
  return dict;
}

/// `a < b < c` is `a < b and b < c`.
Value Interpreter::compare(const Node &node, size_t link, Value left) {
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  Value right = evaluate(node[link][0]);
  Value result = binary(node[link].op, left, right);
  if (link + 1 == node.children.size())
    return result;
  return logical(Kind::And, result, [&] { return compare(node, link + 1, right); });
}

Value Interpreter::logical(Kind kind, Value left, Staging::Operand right) {
  if (isStaged(left))
    return task_.staging->logical(kind, left, right);
  Value isTrue = truth(left);
  if (auto *doubt = isTrue.as<Unknown>()) {
    if (kind != Kind::Not)
      speculate(doubt, [&] { right(); });
    return doubt;
  }
  if (kind == Kind::Not)
    return Value::boolean(isTrue.asInt() == 0);
  if ((isTrue.asInt() != 0) == (kind == Kind::And))
    return right();
  for (Observer *observer : observers)
    observer->onShortCircuit(left);
  return frame().isTraced ? isTrue : left;
}

Value Interpreter::conditional(const Node &node) {
  Value condition = evaluate(node[0]);
  bool isRunTime = isStaged(condition);
  condition = isRunTime ? condition : truth(condition);
  for (Observer *observer : observers)
    observer->onTest(node, condition);
  if (isRunTime)
    return task_.staging->select(condition, [&] { return evaluate(node[1]); }, [&] { return evaluate(node[2]); });
  if (!condition.isUnknown())
    return evaluate(node[condition.asInt() != 0 ? 1 : 2]);
  for (const Node *side : node.children.drop_front())
    speculate(condition.as<Unknown>(), [&] { evaluate(*side); });
  return condition;
}

Value Interpreter::comprehension(const Node &node) {
  Object *result = nullptr;
  if (node.is(Kind::DictComprehension))
    result = make<Dict>();
  else
    result = make<Sequence>(node.is(Kind::Generator)          ? Sequence::Kind::Iterator
                            : node.is(Kind::SetComprehension) ? Sequence::Kind::Set
                                                              : Sequence::Kind::List,
                            Values());
  llvm::SaveAndRestore inner(frame().scope, make<Scope>(*frame().module, frame().scope));
  runClauses(node, 1, *result);
  if (Host *host = node.is(Kind::SetComprehension) ? hostOf(*this) : nullptr)
    return host->ask("make_set", list(static_cast<Sequence *>(result)->items));
  return result;
}

void Interpreter::runClauses(const Node &node, size_t clause, Object &result) {
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (clause == node.children.size()) {
    if (!node.is(Kind::DictComprehension))
      return static_cast<Sequence &>(result).add(*this, evaluate(node[0]));
    Value key = evaluate(node[0][0]);
    result.setItem(*this, key, evaluate(node[0][1]));
    return;
  }
  bool isLoop = node[clause].is(Kind::ForClause);
  Value subject = isLoop ? elements(evaluate(node[clause][1])) : truth(evaluate(node[clause]));
  if (subject.isUnknown()) {
    result.taint = subject.as<Unknown>();
  } else if (!isLoop) {
    if (subject.asInt() != 0)
      runClauses(node, clause + 1, result);
  } else {
    const Values &items = subject.as<Sequence>()->items;
    for (size_t index = 0; index < items.size() && !result.taint && step(); ++index) {
      bool wasTraced = std::exchange(frame().isTraced, false);
      assign(node[clause][0], items[index]);
      frame().isTraced = wasTraced;
      runClauses(node, clause + 1, result);
    }
  }
}

/// A generator function runs to its end when it is called.
Value Interpreter::yield(const Node &node) {
  Value value = node.children[0] ? evaluate(node[0]) : Value();
  if (!frame().yielded)
    return unknown("`yield` is not evaluated here");
  const Values &earlier = frame().yielded->items;
  if ((value.as<Sequence>() || value.as<Dict>()) && value.object()->isMutable() && !earlier.empty() &&
      earlier.back().isSame(value))
    frame().yielded->taint =
        unknown("a generator that yields the same " + value.typeName() + " again is not evaluated");
  else if (node.is(Kind::YieldFrom))
    frame().yielded->extend(*this, value);
  else
    frame().yielded->add(*this, value);
  return {};
}

} // namespace tw::python
