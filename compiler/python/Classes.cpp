// Classes and their instances: plain ones, dataclasses, named tuples, enums and PyTorch's two wrappers.
#include "python/Interpreter.h"
#include "python/Native.h"

#include <array>

namespace tw::python {
namespace {

using Kind = Class::Kind;

/// In the order of `Op`.
constexpr std::array operatorNames = {"add",    "sub", "mul", "truediv", "floordiv", "mod",    "pow",
                                      "matmul", "and", "or",  "xor",     "lshift",   "rshift", "lt",
                                      "le",     "gt",  "ge",  "eq",      "ne"};

/// What a member of a class gives when it is read through `self`, which is null if it is read through the class.
Value bindMember(Interpreter &python, Value member, Instance *self, Class &type) {
  auto *descriptor = member.as<Descriptor>();
  if (!descriptor)
    return self && member.object() && member.object()->bindsSelf() ? python.make<Partial>(member, Argument{self})
                                                                   : member;
  if (descriptor->kind == Descriptor::Kind::Property)
    return self ? python.call(descriptor->function, Argument{self}) : member;
  if (descriptor->kind == Descriptor::Kind::ClassMethod)
    return python.make<Partial>(descriptor->function, Argument{&type});
  return descriptor->function;
}

bool hasFields(const Class &type) { return type.kind == Kind::Dataclass || type.kind == Kind::NamedTuple; }

Value fieldsOf(Interpreter &python, const Instance &instance) {
  Values items;
  for (StringRef field : instance.type.fields)
    items.push_back(instance.members.lookup(field));
  return python.tuple(std::move(items));
}

Value setFields(Interpreter &python, Instance &instance, Arguments arguments) {
  const Class &type = instance.type;
  size_t next = 0;
  for (const Argument &argument : arguments) {
    StringRef field = !argument.name.empty() ? argument.name : next < type.fields.size() ? type.fields[next++] : "";
    if (!llvm::is_contained(type.fields, field) || !instance.members.insert({field, argument.value}).second)
      return python.fail(Code::BadCall, "`" + type.name + "` has no field left for this argument", argument.node);
  }
  for (StringRef field : type.fields) {
    if (instance.members.contains(field))
      continue;
    std::optional<Value> fallback = type.find(field);
    if (!fallback)
      return python.fail(Code::BadCall, "`" + type.name + "` needs a value for `" + field + "`");
    auto *factory = fallback->as<DefaultFactory>();
    Value value = factory ? python.call(factory->factory, {}) : *fallback;
    instance.members[field] = value;
  }
  return instance.callMethod(python, "__post_init__").value_or(Value());
}

Value findEnumMember(Interpreter &python, Class &type, Value wanted) {
  for (auto [name, member] : Members(type.members)) {
    Value isEqual =
        member.as<Instance>() ? python.equal(member.as<Instance>()->members["value"], wanted) : Value::boolean(false);
    if (isEqual.isUnknown() || isEqual.asInt() != 0)
      return isEqual.isUnknown() ? isEqual : member;
  }
  return python.fail(Code::BadValue, repr(wanted) + " is no value of `" + type.name + "`");
}

Value saveForBackward(Call &call) {
  Values saved;
  for (const Argument &tensor : call.rest)
    saved.push_back(tensor.value);
  call.self.object()->setAttribute(call.python, "saved_tensors", call.python.tuple(std::move(saved)));
  return {};
}

/// `backward` is called too, with gradients shaped like the outputs, since it is where its kernels get their values.
Value forwardAndBackward(Call &call) {
  static const Builtin save{"save_for_backward", "*tensors", saveForBackward, Builtin::SeesUnknown};
  Interpreter &python = call.python;
  Value context = makeRecord(python, "context", {});
  context.object()->setAttribute(python, save.name, python.make<Native>(save, save.name.str(), context));
  call.rest.insert(call.rest.begin(), Argument{context});
  Value outputs = python.call(python.attribute(call.self, "forward"), call.rest);
  if (auto *backward = python.attribute(call.self, "backward").as<Function>()) {
    std::vector<Argument> gradients{{context}};
    for (int64_t index = 0; gradients.size() < backward->parameters().size(); ++index)
      gradients.push_back({outputs.as<Sequence>() ? python.item(outputs, Value::integer(index)) : outputs});
    python.speculate(python.unknown("`backward` may never be called"), [&] { python.call(backward, gradients); });
  }
  return outputs;
}

const Builtin applyFunction{"apply", "*inputs", forwardAndBackward, Builtin::SeesUnknown | Builtin::Partial};

class Super final : public Object {
public:
  Super(Class &owner, Value self) : owner_(owner), self_(self) {}
  std::string typeName() const override { return "super"; }
  std::optional<Value> attribute(Interpreter &python, StringRef name) override {
    std::optional<Value> member = owner_.find(name, true);
    return member ? std::optional(bindMember(python, *member, self_.as<Instance>(), owner_)) : std::nullopt;
  }

private:
  Class &owner_;
  Value self_;
};

} // namespace

void Class::inherit(Value base) {
  auto *parent = base.as<Class>();
  if (!parent) {
    unknownBase = base.isUnknown() ? base.as<Unknown>() : unknownBase;
    return;
  }
  for (Class *ancestor : llvm::concat<Class *const>(ArrayRef(parent), parent->ancestors)) {
    std::erase(ancestors, ancestor);
    ancestors.push_back(ancestor);
  }
  kind = std::max(kind, parent->kind);
  unknownBase = unknownBase ? unknownBase : parent->unknownBase;
  if (fields.empty())
    fields = parent->fields;
}

void Class::finish(Interpreter &python) {
  Integer counter = 0;
  for (auto &[member, value] : members) {
    if (auto *method = (value.as<Descriptor>() ? value.as<Descriptor>()->function : value).as<Function>()) {
      method->owner = this;
    } else if ((kind == Kind::Enum || kind == Kind::IntEnum) && !member.starts_with("_")) {
      // `enum.auto()` gives None.
      Value given = value.isNone() ? Value::integer(counter + 1) : value;
      counter = given.index().value_or(0);
      auto *instance = python.make<Instance>(*this);
      instance->members["name"] = python.string(member);
      instance->members["value"] = given;
      value = instance;
    }
  }
}

std::optional<Value> Class::find(StringRef member, bool skipOwn) const {
  if (!skipOwn && members.contains(member))
    return members.lookup(member);
  for (const Class *ancestor : ancestors)
    if (ancestor->members.contains(member))
      return ancestor->members.lookup(member);
  return std::nullopt;
}

std::optional<Value> Class::attribute(Interpreter &python, StringRef member) {
  if (std::optional<Value> found = find(member))
    return bindMember(python, *found, nullptr, *this);
  if (member == "apply" && kind == Kind::TorchFunction)
    return python.make<Native>(applyFunction, "apply", this);
  return member == "__name__" ? std::optional(python.string(name)) : std::nullopt;
}

bool Class::setAttribute(Interpreter &python, StringRef member, Value value) {
  if (python.beginChange(*this))
    members[member] = value;
  return true;
}

std::optional<Value> Class::call(Interpreter &python, Arguments arguments) {
  if ((kind == Kind::Enum || kind == Kind::IntEnum) && arguments.size() == 1)
    return findEnumMember(python, *this, arguments[0].value);
  if (find("__new__"))
    return python.unknown("a class with `__new__` is not evaluated");
  auto *instance = python.make<Instance>(*this);
  bool usesFields = hasFields(*this) && !members.contains("__init__");
  std::optional<Value> outcome =
      usesFields ? setFields(python, *instance, arguments) : instance->callMethod(python, "__init__", arguments);
  if (outcome && outcome->isUnknown())
    return outcome;
  return instance;
}

std::optional<Value> Class::item(Interpreter &python, Value index) {
  if (index.isUnknown() || (kind != Kind::Enum && kind != Kind::IntEnum))
    return index.isUnknown() ? index : this;
  return python.attribute(this, str(index));
}

std::string Instance::repr() const {
  std::string text = type.name + "(";
  for (auto [name, value] : members)
    text +=
        (text.ends_with('(') ? "" : ", ") + name.str() + "=" + (value.object() && !value.string() ? "..." : str(value));
  return text + ")";
}

std::optional<int64_t> Instance::index() const {
  Value value = members.lookup("value");
  return type.kind == Kind::IntEnum && value.isInt() ? value.index() : std::nullopt;
}

std::optional<Value> Instance::attribute(Interpreter &python, StringRef name) {
  if (members.contains(name))
    return members[name];
  if (std::optional<Value> found = type.find(name))
    return bindMember(python, *found, this, type);
  if (name == "__class__")
    return &type;
  if (std::optional<Value> dynamic = callMethod(python, "__getattr__", Argument{python.string(name)}))
    return dynamic;
  if (type.kind == Kind::TorchModule && llvm::is_contained({"cuda", "to", "half", "eval", "train"}, name)) {
    static const Builtin itself{"to", "*rest, **options", [](Call &call) { return call.self; }, Builtin::SeesUnknown};
    return python.make<Native>(itself, name.str(), this);
  }
  if (type.unknownBase || type.kind == Kind::TorchModule || name.starts_with("_"))
    return python.unknown("the attribute `" + name + "` of " + describe(this) + " is not evaluated");
  return std::nullopt;
}

bool Instance::setAttribute(Interpreter &python, StringRef name, Value value) {
  // Only this attribute is in doubt, not the whole object.
  if (Unknown *earlier = taint; !python.beginChange(*this) && taint != earlier)
    value = std::exchange(taint, earlier);
  members[name] = value;
  return true;
}

std::optional<Value> Instance::callMethod(Interpreter &python, StringRef name, Arguments arguments) {
  std::optional<Value> method = type.find(name);
  return method ? std::optional(python.call(bindMember(python, *method, this, type), arguments)) : std::nullopt;
}

std::optional<Value> Instance::call(Interpreter &python, Arguments arguments) {
  std::optional<Value> result = callMethod(python, type.kind == Kind::TorchModule ? "forward" : "__call__", arguments);
  return !result && type.unknownBase ? type.unknownBase : result;
}

std::optional<Value> Instance::item(Interpreter &python, Value index) {
  if (type.kind == Kind::NamedTuple)
    return python.item(fieldsOf(python, *this), index);
  std::optional<Value> result = callMethod(python, "__getitem__", Argument{index});
  return !result && type.unknownBase ? type.unknownBase : result;
}

bool Instance::setItem(Interpreter &python, Value index, Value value) {
  return callMethod(python, "__setitem__", {{index}, {value}}) || type.unknownBase;
}

std::optional<Value> Instance::binary(Interpreter &python, Op op, Value left, Value right) {
  bool isLeft = left.object() == this;
  std::string method = std::string(isLeft ? "__" : "__r") + operatorNames[static_cast<size_t>(op)] + "__";
  if (std::optional<Value> result = callMethod(python, method, Argument{isLeft ? right : left}))
    return result;
  if (std::optional<int64_t> number = index())
    return python.binary(op, isLeft ? Value::integer(*number) : left, isLeft ? right : Value::integer(*number));
  if (auto *other = right.as<Instance>(); isLeft && other && &other->type == &type && hasFields(type))
    return python.binary(op, fieldsOf(python, *this), fieldsOf(python, *other));
  return type.unknownBase ? std::optional<Value>(type.unknownBase) : std::nullopt;
}

std::optional<Value> Instance::elements(Interpreter &python) {
  if (type.kind == Kind::NamedTuple)
    return fieldsOf(python, *this);
  std::optional<Value> iterator = callMethod(python, "__iter__");
  if (iterator && !iterator->as<Instance>())
    return python.elements(*iterator);
  return python.unknown("iterating over " + describe(this) + " is not evaluated");
}

Value Instance::truth(Interpreter &python) {
  std::optional<Value> answer = callMethod(python, type.find("__bool__") ? "__bool__" : "__len__");
  return answer && !answer->as<Instance>() ? python.truth(*answer) : Value::boolean(index() != 0);
}

Value makeRecord(Interpreter &python, StringRef typeName, ArrayRef<std::pair<StringRef, Value>> members) {
  auto *type = python.make<Class>(typeName.str());
  type->unknownBase = python.unknown("this use of a " + typeName + " is not evaluated");
  auto *record = python.make<Instance>(*type);
  for (const auto &member : members)
    record->members[member.first] = member.second;
  return record;
}

Value makeSuper(Interpreter &python, Class &owner, Value self) { return python.make<Super>(owner, self); }

} // namespace tw::python
