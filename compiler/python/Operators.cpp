// Python's operators, and how they reach objects.
#include "python/Host.h"
#include "python/Interpreter.h"
#include "python/Native.h"

#include "llvm/Support/SaveAndRestore.h"

#include <cmath>

namespace tw::python {
namespace {

constexpr Integer maxInteger = ~(Integer{1} << 127);

template <typename Number>
Value compareNumbers(Op op, Number left, Number right) {
  switch (op) {
  case Op::Less:
    return Value::boolean(left < right);
  case Op::LessEqual:
    return Value::boolean(left <= right);
  case Op::Greater:
    return Value::boolean(left > right);
  case Op::GreaterEqual:
    return Value::boolean(left >= right);
  default:
    return Value::boolean((left == right) == (op == Op::Equal));
  }
}

std::optional<Integer> multiply(Integer left, Integer right) {
  auto size = [](Integer value) { return value < 0 ? -value : value; };
  if (left != 0 && size(right) > maxInteger / size(left))
    return std::nullopt;
  return left * right;
}

std::optional<Integer> power(Integer base, Integer exponent) {
  if (base >= -1 && base <= 1 && exponent > 2)
    exponent = 2 - exponent % 2;
  std::optional<Integer> result = 1;
  for (; exponent > 0 && result; --exponent)
    result = multiply(*result, base);
  return result;
}

std::optional<Value> floatResult(Interpreter &python, Op op, double left, double right) {
  switch (op) {
  case Op::Add:
    return Value::real(left + right);
  case Op::Sub:
    return Value::real(left - right);
  case Op::Mul:
    return Value::real(left * right);
  case Op::Div:
    return Value::real(left / right);
  case Op::FloorDiv:
  case Op::Mod: {
    double remainder = std::fmod(left, right);
    if (remainder != 0 && (remainder < 0) != (right < 0))
      remainder += right;
    return Value::real(op == Op::Mod ? remainder : std::round((left - remainder) / right));
  }
  case Op::Pow:
    if (left == 0 && right < 0)
      return python.fail(Code::BadValue, "zero cannot be raised to a negative power");
    if (left < 0 && right != std::floor(right))
      return python.unknown("a complex number is not evaluated");
    return Value::real(std::pow(left, right));
  default:
    return std::nullopt;
  }
}

std::optional<Value> arithmetic(Interpreter &python, Op op, Value left, Value right) {
  auto askHost = [&] { return hostOf(python)->ask("binary", {python.string(syntax::spellingOf(op)), left, right}); };
  bool areInts = left.isInt() && right.isInt();
  if (syntax::isComparison(op))
    return areInts ? compareNumbers(op, left.asInt(), right.asInt())
                   : compareNumbers(op, left.asFloat(), right.asFloat());
  if ((op == Op::Div || op == Op::FloorDiv || op == Op::Mod) && right.asFloat() == 0)
    return hostOf(python) ? askHost() : python.fail(Code::BadValue, "this divides by zero");
  if (!areInts || op == Op::Div || op == Op::MatMul || (op == Op::Pow && right.asInt() < 0))
    return floatResult(python, op, left.asFloat(), right.asFloat());
  if ((op == Op::ShiftLeft || op == Op::ShiftRight) && right.asInt() < 0)
    return python.fail(Code::BadValue, "this shifts by a negative count");
  std::optional<Integer> result = integerResult(op, left.asInt(), right.asInt());
  if (!result || *result < -maxInteger)
    return hostOf(python) ? askHost() : python.unknown("this integer needs more than the limit of 128 bits");
  bool isLogical = left.isBool() && right.isBool() && op >= Op::BitAnd && op <= Op::BitXor;
  return isLogical ? Value::boolean(*result != 0) : Value::integer(*result);
}

Value contains(Interpreter &python, Value container, Value item) {
  if (container.string() && item.string())
    return Value::boolean(container.string()->contains(*item.string()));
  if (auto *instance = container.as<Instance>())
    if (std::optional<Value> answer = instance->callMethod(python, "__contains__", Argument{item}))
      return python.truth(*answer);
  Value items = python.elements(container);
  if (items.isUnknown())
    return items;
  Value result = Value::boolean(false);
  for (Value candidate : Values(items.as<Sequence>()->items)) {
    Value isEqual = python.equal(candidate, item);
    if (isEqual.isUnknown())
      result = isEqual;
    else if (isEqual.asInt() != 0)
      return isEqual;
  }
  return result;
}

/// A union of types is a tuple of them, which is how `isinstance` takes it.
bool isType(Value value) {
  auto *either = value.as<Sequence>();
  return value.isNone() || value.as<Class>() || value.as<Native>() ||
         (either && !either->isMutable() && either->items.size() == 2 && !either->items[1].as<Sequence>() &&
          isType(either->items[1]));
}

/// The host also knows every way to format with `%`, and when ranges or slices are equal.
bool isForHost(const Host &host, Op op, Value left, Value right) {
  return host.owns(left) || host.owns(right) || (op == Op::Mod && left.as<String>()) || left.as<Range>() ||
         left.as<Slice>();
}

/// Whether a container may lack the item, so that Python has an exception of its own for it.
bool mayLack(Interpreter &python, Value container, Value index) {
  if (auto *dict = container.as<Dict>())
    return !dict->find(python, index);
  auto *sequence = container.as<Sequence>();
  std::optional<int64_t> position = sequence ? index.index() : std::nullopt;
  return position ? *position >= std::ssize(sequence->items) || *position < -std::ssize(sequence->items)
                  : container.as<Range>() || container.as<String>();
}

std::optional<Value> findTaint(Value value) {
  if (value.isUnknown())
    return value;
  if (value.object() && value.object()->taint)
    return value.object()->taint;
  return std::nullopt;
}

} // namespace

/// The most negative value never arises, so negating is always safe.
std::optional<Integer> integerResult(Op op, Integer left, Integer right) {
  Integer result = 0;
  switch (op) {
  case Op::Add:
  case Op::Sub:
    return __builtin_add_overflow(left, op == Op::Add ? right : -right, &result) ? std::nullopt : std::optional(result);
  case Op::Mul:
    return multiply(left, right);
  case Op::FloorDiv:
    return left / right - (left % right != 0 && (left < 0) != (right < 0) ? 1 : 0);
  case Op::Mod:
    return left % right + (left % right != 0 && (left < 0) != (right < 0) ? right : 0);
  case Op::Pow:
    return power(left, right);
  case Op::BitAnd:
    return left & right;
  case Op::BitOr:
    return left | right;
  case Op::BitXor:
    return left ^ right;
  case Op::ShiftLeft:
    return right < 127 ? multiply(left, Integer{1} << right) : left == 0 ? std::optional(left) : std::nullopt;
  default:
    return left >> std::min<Integer>(right, 127);
  }
}

Value Interpreter::binary(Op op, Value left, Value right) {
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (!step())
    return task_.stop;
  // A mistake is the better reason of two.
  if (right.isUnknown() && right.as<Unknown>()->isMistake())
    return right;
  for (Value operand : {left, right})
    if (std::optional<Value> cause = findTaint(operand))
      return *cause;
  if (op == Op::Is || op == Op::IsNot) {
    bool isSame = left.isSame(right) ||
                  (left.string() && left.string() == right.string() && left.object()->tag == right.object()->tag);
    return Value::boolean(isSame == (op == Op::Is));
  }
  Host *host = left.object() || right.object() ? hostOf(*this) : nullptr;
  if (host && isForHost(*host, op, left, right))
    return host->ask("binary", {string(syntax::spellingOf(op)), left, right});
  if (op == Op::In || op == Op::NotIn) {
    Value found = contains(*this, right, left);
    return found.isUnknown() ? found : Value::boolean((found.asInt() != 0) == (op == Op::In));
  }
  std::optional<Value> result;
  if (left.isNumber() && right.isNumber())
    result = arithmetic(*this, op, left, right);
  else if (syntax::isComparison(op) && left.string() && right.string())
    result = compareNumbers(op, left.string()->compare(*right.string()), 0);
  for (Value operand : {left, right})
    if (!result && operand.object())
      result = operand.object()->binary(*this, op, left, right);
  if (result)
    return *result;
  if (op == Op::Equal || op == Op::NotEqual)
    return Value::boolean(left.isSame(right) == (op == Op::Equal));
  if (op == Op::BitOr && isType(left) && isType(right))
    return tuple({left, right});
  if (op == Op::BitOr && !left.isNumber() && !right.isNumber())
    return unknown("a union of types is not evaluated");
  return refuse(Code::BadValue,
                "`" + syntax::spellingOf(op) + "` cannot combine " + describe(left) + " and " + describe(right),
                {left, right});
}

Value Interpreter::unary(Op op, Value operand) {
  if (operand.isUnknown())
    return operand;
  if (operand.isInt())
    return op == Op::Add ? Value::integer(operand.asInt())
                         : binary(Op::Sub, Value::integer(op == Op::Sub ? 0 : -1), operand);
  if (operand.isFloat() && op != Op::Invert)
    return Value::real(op == Op::Sub ? -operand.asFloat() : operand.asFloat());
  std::optional<Value> result = operand.object() ? operand.object()->unary(*this, op) : std::nullopt;
  return result ? *result
                : refuse(Code::BadValue, "`" + syntax::spellingOf(op) + "` cannot take " + describe(operand), operand);
}

Value Interpreter::truth(Value value) {
  if (std::optional<Value> cause = findTaint(value))
    return *cause;
  return value.object() ? value.object()->truth(*this) : Value::boolean(!value.isNone() && value.asFloat() != 0);
}

Value Interpreter::equal(Value left, Value right) {
  if (left.isSame(right) && !left.isUnknown())
    return Value::boolean(true);
  return truth(binary(Op::Equal, left, right));
}

Value Interpreter::elements(Value iterable) {
  if (std::optional<Value> cause = findTaint(iterable))
    return *cause;
  std::optional<Value> result = iterable.object() ? iterable.object()->elements(*this) : std::nullopt;
  return result ? *result : refuse(Code::BadValue, "cannot iterate over " + describe(iterable), iterable);
}

Value Interpreter::attribute(Value object, StringRef name) {
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (!step())
    return task_.stop;
  if (std::optional<Value> cause = findTaint(object))
    return *cause;
  // A list that is filled in a loop need not cross for each item.
  bool isAppend = name == "append" && object.as<Sequence>() && object.object()->isMutable();
  if (Host *host = hostOf(*this); host && !isAppend && (isPlainData(object) || host->owns(object)))
    return host->ask("attribute", {object, string(name)});
  if (std::optional<Value> result =
          object.object() ? object.object()->attribute(*this, name) : findNumberMethod(*this, object, name))
    return *result;
  if (object.isNone() || object.as<Instance>())
    return fail(Code::BadValue, describe(object) + " has no attribute `" + name + "`");
  return unknown("the attribute `" + name + "` of " + describe(object) + " is not evaluated");
}

Value Interpreter::item(Value object, Value index) {
  if (std::optional<Value> cause = findTaint(object))
    return *cause;
  if (Host *host = isPlainData(object) ? hostOf(*this) : nullptr; host && mayLack(*this, object, index))
    return host->ask("item", {object, index});
  std::optional<Value> result = object.object() ? object.object()->item(*this, index) : std::nullopt;
  return result ? *result : refuse(Code::TypeMismatch, describe(object) + " cannot be indexed", object);
}

} // namespace tw::python
