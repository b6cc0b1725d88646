// The methods of tuples, lists, sets and dicts.
#include "python/ContainerParts.h"
#include "python/Interpreter.h"
#include "python/Native.h"

namespace tw::python {
namespace {

Sequence &selfOf(Call &call) { return *call.self.as<Sequence>(); }
Dict &dictOf(Call &call) { return *call.self.as<Dict>(); }

/// Runs a method that changes its object. If the method fails, the object is no longer known.
template <Value (*Method)(Call &)>
Value changing(Call &call) {
  Object &self = *call.self.object();
  Value result = call.python.beginChange(self) ? Method(call) : Value(self.taint ? self.taint : call.python.stopped());
  if (call.failure && !call.failure->isMistake())
    self.taint = call.failure;
  return result;
}

Value addItem(Call &call) {
  selfOf(call).add(call.python, call["item"]);
  return {};
}

Value addItems(Call &call) {
  selfOf(call).extend(call.python, call["items"]);
  return {};
}

Value indexOfItem(Call &call) {
  Value found = searchItems(call.python, selfOf(call).items, call["item"]);
  return found.isNone() ? call.fail(Code::BadValue, "item", repr(call["item"]) + " is not among the items") : found;
}

Value takeAt(Call &call, Value position) {
  Values &items = selfOf(call).items;
  if (!call.check(position) || position.asInt() >= items.size())
    return {};
  call.python.spend(static_cast<int64_t>((items.size() - position.asInt()) / 64));
  Value taken = items[position.asInt()];
  items.erase(items.begin() + static_cast<ptrdiff_t>(position.asInt()));
  return taken;
}

Value popItem(Call &call) {
  return takeAt(call,
                positionOf(call.python, Value::integer(call.integer("index", -1)), selfOf(call).items.size(), "list"));
}

Value removeItem(Call &call) {
  takeAt(call, indexOfItem(call));
  return {};
}

Value insertItem(Call &call) {
  Values &items = selfOf(call).items;
  auto size = static_cast<int64_t>(items.size());
  int64_t position = call.integer("index");
  call.python.spend(size / 64);
  items.insert(items.begin() + std::clamp<int64_t>(position < 0 ? position + size : position, 0, size), call["item"]);
  return {};
}

Value sortItems(Call &call) {
  call.keywords.push_back({call.self});
  Value sorted = call.python.call(*findPythonBuiltin(call.python, "sorted"), call.keywords);
  if (call.check(sorted))
    selfOf(call).items = sorted.as<Sequence>()->items;
  return {};
}

Value reverseItems(Call &call) {
  selfOf(call).items = call.itemsOf(call.self);
  std::ranges::reverse(selfOf(call).items);
  return {};
}

Value countItems(Call &call) {
  Integer count = 0;
  for (Value item : call.itemsOf(call.self))
    if (Value isEqual = call.python.equal(item, call["item"]); call.check(isEqual))
      count += isEqual.asInt();
  return Value::integer(count);
}

const Builtin sequenceMethods[] = {
    {"index", "item", indexOfItem, Builtin::Partial},
    {"count", "item", countItems},
    // A tensor's shape is a tuple.
    {"numel", "",
     [](Call &call) {
       return call.python.call(*resolveStandardLibrary(call.python, "math.prod"), Argument{call.self});
     }},
    {"copy", "", [](Call &call) { return call.python.sequence(selfOf(call).kind, selfOf(call).items); }},
};

const Builtin changingMethods[] = {
    {"append", "item", addItem, Builtin::SeesUnknown},
    {"add", "item", addItem, Builtin::SeesUnknown},
    {"extend", "items", addItems, Builtin::SeesUnknown},
    {"update", "items", addItems, Builtin::SeesUnknown},
    {"insert", "index, item", changing<insertItem>, Builtin::SeesUnknown},
    {"pop", "index=", changing<popItem>, Builtin::SeesUnknown},
    {"remove", "item", changing<removeItem>, Builtin::SeesUnknown},
    {"sort", "**options", changing<sortItems>, Builtin::SeesUnknown},
    {"reverse", "", changing<reverseItems>},
};

Value listEntries(Call &call, bool keys, bool values) {
  Values items;
  for (auto [key, value] : dictOf(call).entries)
    items.push_back(keys && values ? call.python.tuple({key, value}) : keys ? key : value);
  return call.python.list(std::move(items));
}

Value popEntry(Call &call) {
  std::optional<Value> found = dictOf(call).find(call.python, call["key"]);
  if (!found)
    return call.find("default") ? call["default"] : call.python.item(call.self, call["key"]);
  dictOf(call).erase(call.python, call["key"]);
  return *found;
}

Value setDefault(Call &call) {
  if (std::optional<Value> found = dictOf(call).find(call.python, call["key"]))
    return *found;
  dictOf(call).setItem(call.python, call["key"], call["default"]);
  return call["default"];
}

Value updateEntries(Call &call) {
  for (const Argument &source : call.rest)
    dictOf(call).update(call.python, source.value);
  for (const Argument &keyword : call.keywords)
    dictOf(call).setItem(call.python, call.python.string(keyword.name), keyword.value);
  return {};
}

const Builtin dictMethods[] = {
    {"keys", "", [](Call &call) { return listEntries(call, true, false); }},
    {"values", "", [](Call &call) { return listEntries(call, false, true); }},
    {"items", "", [](Call &call) { return listEntries(call, true, true); }},
    {"get",
     "key, default=", [](Call &call) { return dictOf(call).find(call.python, call["key"]).value_or(call["default"]); },
     Builtin::SeesUnknown},
    {"pop", "key, default=", popEntry, Builtin::SeesUnknown},
    {"setdefault", "key, default=", setDefault, Builtin::SeesUnknown},
    {"update", "*sources, **entries", updateEntries, Builtin::SeesUnknown},
    {"copy", "", [](Call &call) { return call.python.binary(Op::BitOr, call.self, call.python.make<Dict>()); }},
};

/// A method that we do not model may change the container.
Value unmodelledMethod(Interpreter &python, Object &container, StringRef name) {
  Unknown *result = python.unknown("the method `" + name + "` of a " + container.typeName() + " is not evaluated");
  if (container.isMutable())
    container.taint = result;
  return result;
}

} // namespace

std::optional<Value> Sequence::attribute(Interpreter &python, StringRef name) {
  std::optional<Value> method = findBuiltin(python, sequenceMethods, name, this);
  if (!method && isMutable())
    method = findBuiltin(python, changingMethods, name, this);
  return method ? *method : unmodelledMethod(python, *this, name);
}

std::optional<Value> Dict::attribute(Interpreter &python, StringRef name) {
  std::optional<Value> method = findBuiltin(python, dictMethods, name, this);
  return method ? *method : unmodelledMethod(python, *this, name);
}

} // namespace tw::python
