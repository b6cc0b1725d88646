// Values on their way between CPython and the interpreter.
#include "python/native/World.h"

#include "language/Hosted.h"
#include "python/Torch.h"

#include "llvm/Support/SaveAndRestore.h"

namespace tw::native {
namespace {

using python::Dict;
using python::Sequence;

/// A longer list or dict stays in Python, since twins are compared at every crossing.
constexpr Py_ssize_t maxTwinSize = 1024;
constexpr int maxNesting = 64;

Ref makeInteger(python::Integer value) {
  if (value == static_cast<int64_t>(value))
    return Ref::steal(PyLong_FromLongLong(static_cast<int64_t>(value)));
  return Ref::steal(PyLong_FromString(python::repr(Value::integer(value)).c_str(), nullptr, 10));
}

std::optional<int64_t> smallInteger(PyObject *object) {
  int overflow = 0;
  int64_t value = PyLong_Check(object) ? PyLong_AsLongLongAndOverflow(object, &overflow) : 0;
  return PyLong_Check(object) && overflow == 0 ? std::optional(value) : std::nullopt;
}

/// Of a dict, each key and then its value.
std::vector<Ref> contentsOf(PyObject *container) {
  std::vector<Ref> items;
  PyObject *key = nullptr;
  PyObject *value = nullptr;
  if (PyDict_Check(container))
    for (Py_ssize_t position = 0; PyDict_Next(container, &position, &key, &value);)
      llvm::append_values(items, Ref::borrow(key), Ref::borrow(value));
  for (Py_ssize_t index = 0; PyList_Check(container) && index < PyList_Size(container); ++index)
    items.push_back(Ref::borrow(PyList_GetItem(container, index)));
  return items;
}

python::Values contentsOf(Value container) {
  if (auto *sequence = container.as<Sequence>())
    return sequence->items;
  python::Values items;
  for (auto [key, value] : container.as<Dict>()->entries)
    llvm::append_values(items, key, value);
  return items;
}

Value callHandle(python::Call &call) {
  llvm::append_range(call.rest, call.keywords);
  return call.python.call(call.self, call.rest);
}

/// `int`, `float` and `bool` are Python's, and the language knows them by name as dtypes.
const python::Builtin namedType{"type", "*arguments, **keywords", callHandle};

} // namespace

Value World::remember(PyObject *object, Value value) {
  values_[object] = {Ref::borrow(object), value};
  if (value.object())
    objects_.try_emplace(value.object(), object);
  return value;
}

Value World::fromPython(PyObject *object) {
  if (object == Py_None)
    return {};
  if (PyBool_Check(object))
    return Value::boolean(object == Py_True);
  if (PyFloat_Check(object))
    return Value::real(PyFloat_AsDouble(object));
  if (std::optional<int64_t> number = PyLong_CheckExact(object) ? smallInteger(object) : std::nullopt)
    return Value::integer(*number);
  if (PyUnicode_CheckExact(object)) {
    std::optional<StringRef> text = textOf(object);
    return text ? python.string(*text) : caught();
  }
  if (auto known = values_.find(object); known != values_.end())
    return known->second.second;
  if (python.stopped())
    return python.stopped();
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  bool isShort = (PyList_CheckExact(object) || PyDict_CheckExact(object)) && PyObject_Size(object) <= maxTwinSize;
  return (isShort || PyTuple_Check(object)) && depth_ < maxNesting ? fromContainer(object) : fromOther(object);
}

/// A named tuple is a tuple too. Its attributes are read from the original.
Value World::fromContainer(PyObject *object) {
  if (PyTuple_Check(object)) {
    python::Values items;
    for (Py_ssize_t index = 0; index < PyTuple_Size(object); ++index)
      items.push_back(fromPython(PyTuple_GetItem(object, index)));
    return remember(object, python.tuple(std::move(items)));
  }
  Value value = PyList_Check(object) ? Value(python.make<Sequence>(Sequence::Kind::List, python::Values()))
                                     : Value(python.make<Dict>());
  read(twins_.emplace_back(Ref::borrow(object), remember(object, value).object()));
  return value;
}

Value World::fromOther(PyObject *object) {
  Ref answer = callHost("classify", Ref::borrow(object));
  const char *tag = nullptr;
  PyObject *detail = nullptr;
  if (!answer || !PyArg_ParseTuple(answer.get(), "sO", &tag, &detail))
    return caught();
  StringRef kind = tag;
  StringRef name = PyUnicode_Check(detail) ? textOf(detail).value_or("") : "";
  auto part = [&](Py_ssize_t index) { return fromPython(PyTuple_GetItem(detail, index)); };
  auto number = [&](Py_ssize_t index) { return part(index).index().value_or(0); };
  Value value;
  if (kind == "plain")
    value = fromPython(detail);
  else if (kind == "wide")
    value = Value::integer(python::Integer{number(0)} << 64 | static_cast<uint64_t>(number(1)));
  else if (kind == "range")
    value = python.make<python::Range>(number(0), number(1), number(2));
  else if (kind == "slice")
    value = python.make<python::Slice>(part(0), part(1), part(2));
  else if (kind == "dtype")
    value = language::dtypeObject(python, name);
  else if (kind == "torch")
    value = python::torchDType(python, name);
  else if (kind == "builtin")
    value = python::findPythonBuiltin(python, name).value_or(Value());
  else if (kind == "type")
    value =
        python.make<python::Native>(namedType, name.str(), python.make<Handle>(*this, Ref::borrow(object), "class"));
  else if (kind == "value")
    value = replay(detail);
  else if (python::Function *function = kind == "macro" ? makeFunction(detail) : nullptr)
    value = language::makeMacro(python, *function);
  if (value.isNone() || (kind == "torch" && value.isUnknown()))
    value = python.make<Handle>(*this, Ref::borrow(object), (kind == "path" ? kind : name).str(), smallInteger(object));
  if (kind == "path")
    value.as<Handle>()->path = python.string(name).string();
  return python.stopped() ? python.stopped() : remember(object, value);
}

/// A recipe is None, or a step of `values.apply` and the indices that lead to the value in what that step gives.
Value World::replay(PyObject *recipe) {
  if (recipe == Py_None)
    return python.fail(Code::PossiblyUnbound, "this value belongs to another kernel, or to one that has been traced");
  llvm::SaveAndRestore flat(depth_, 0);
  PyObject *step = PyTuple_GetItem(recipe, 0);
  Value value = values_.lookup(step).second;
  if (!values_.contains(step)) {
    value = perform(*textOf(PyTuple_GetItem(step, 0)), PyTuple_GetItem(step, 1), PyTuple_GetItem(step, 2));
    if (!python.stopped())
      values_[step] = {Ref::borrow(step), value};
  }
  for (Py_ssize_t index = 1; index < PyTuple_Size(recipe); ++index)
    value = python.item(value, fromPython(PyTuple_GetItem(recipe, index)));
  return value;
}

Ref World::toPython(Value value, Births *births) {
  if (value.isNone())
    return Ref::borrow(Py_None);
  if (value.isBool())
    return Ref::steal(PyBool_FromLong(static_cast<long>(value.asInt())));
  if (value.isNumber())
    return value.isInt() ? makeInteger(value.asInt()) : Ref::steal(PyFloat_FromDouble(value.asFloat()));
  if (auto *handle = value.as<Handle>())
    return handle->object;
  if (PyObject *known = objects_.lookup(value.object()))
    return Ref::borrow(known);
  if (auto *string = value.as<python::String>())
    return makeString(string->text);
  llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  auto *sequence = value.as<Sequence>();
  bool isContainer = value.as<Dict>() || (sequence && sequence->kind <= Sequence::Kind::List);
  return isContainer && depth_ < maxNesting ? toContainer(value, births) : toOther(value, births);
}

Ref World::toContainer(Value value, Births *births) {
  if (value.object()->isMutable()) {
    Ref object = Ref::steal(value.as<Dict>() ? PyDict_New() : PyList_New(0));
    if (!object || !write(twins_.emplace_back(object, remember(object.get(), value).object()), births))
      return {};
    return object;
  }
  std::optional<std::vector<Ref>> items = toObjects(value.as<Sequence>()->items, births);
  return items ? makeTuple(*items) : Ref();
}

std::optional<std::vector<Ref>> World::toObjects(ArrayRef<Value> values, Births *births) {
  std::vector<Ref> objects;
  for (auto [index, value] : llvm::enumerate(values)) {
    if (births)
      births->path.push_back(makeInteger(index));
    if (!objects.emplace_back(toPython(value, births)))
      return std::nullopt;
    if (births)
      births->path.pop_back();
  }
  return objects;
}

Ref World::toOther(Value value, Births *births) {
  if (auto *slice = value.as<python::Slice>()) {
    if (slice->step.string() == "...")
      return Ref::borrow(Py_Ellipsis);
    std::optional<std::vector<Ref>> parts = toObjects({slice->start, slice->stop, slice->step}, nullptr);
    return parts ? Ref::steal(PySlice_New((*parts)[0].get(), (*parts)[1].get(), (*parts)[2].get())) : Ref();
  }
  if (auto *range = value.as<python::Range>())
    return callHost("make_range", {makeInteger(range->start), makeInteger(range->stop), makeInteger(range->step)});
  if (auto *dtype = value.as<language::DTypeObject>())
    return callHost("make_dtype", makeString(dtype->name));
  if (auto *dtype = value.as<python::TorchDType>())
    return callHost("make_torch_dtype", makeString(dtype->name));
  auto *function = value.as<python::Native>();
  auto *module = value.as<python::NativeModule>();
  Ref object = callHost("make_value", {makeString(value.typeName()), makeString(function ? function->name
                                                                                : module ? module->path
                                                                                         : "")});
  if (!object)
    return {};
  remember(object.get(), value);
  if (births && !language::belongsToKernel(value))
    births->made.push_back(makeTuple({object, makeTuple(births->path)}));
  return object;
}

void World::read(Twins &twins) {
  // Converting may call Python, after which twins that nothing else holds are forgotten.
  Ref container = twins.object;
  twins.objects = contentsOf(container.get());
  python::Values values;
  for (const Ref &object : std::vector(twins.objects))
    values.push_back(fromPython(object.get()));
  twins.values = values;
  if (auto *sequence = Value(twins.value).as<Sequence>()) {
    sequence->items = std::move(values);
    return;
  }
  auto &entries = Value(twins.value).as<Dict>()->entries;
  entries.clear();
  for (size_t index = 0; index < values.size(); index += 2)
    entries.emplace_back(values[index], values[index + 1]);
}

bool World::write(Twins &twins, Births *births) {
  PyObject *container = twins.object.get();
  twins.values = contentsOf(twins.value);
  std::optional<std::vector<Ref>> objects =
      toObjects(python::Values(twins.values), PyList_Check(container) ? births : nullptr);
  Ref items = objects ? makeTuple(*objects) : Ref();
  if (!items)
    return false;
  if (PyList_Check(container) && PyList_SetSlice(container, 0, PY_SSIZE_T_MAX, items.get()) != 0)
    return false;
  if (PyDict_Check(container)) {
    PyDict_Clear(container);
    for (size_t index = 0; index < objects->size(); index += 2)
      if (PyDict_SetItem(container, (*objects)[index].get(), (*objects)[index + 1].get()) != 0)
        return false;
  }
  twins.objects = contentsOf(container);
  return true;
}

// Converting may add twins, so these two go by index.

bool World::updatePython() {
  for (size_t index = 0; index < twins_.size(); ++index) { // NOLINT(modernize-loop-convert)
    Twins &twins = twins_[index];
    auto isSame = [](Value left, Value right) { return left.isSame(right); };
    if (!std::ranges::equal(contentsOf(twins.value), twins.values, isSame) && !write(twins, nullptr))
      return false;
  }
  return true;
}

void World::updateInterpreter() {
  for (size_t index = 0; index < twins_.size(); ++index) // NOLINT(modernize-loop-convert)
    if (Twins &twins = twins_[index];
        !std::ranges::equal(contentsOf(twins.object.get()), twins.objects, {}, &Ref::get, &Ref::get))
      read(twins);
}

/// Most lists cross as an argument or a result, and Python then drops them.
void World::forgetUnsharedTwins() {
  constexpr Py_ssize_t ownReferences = 2;
  while (!twins_.empty() && Py_REFCNT(twins_.back().object.get()) == ownReferences) {
    objects_.erase(twins_.back().value);
    values_.erase(twins_.back().object.get());
    twins_.pop_back();
  }
}

} // namespace tw::native
