// What the interpreter asks of CPython.
#include "python/native/World.h"

#include "language/Api.h"
#include "language/Hosted.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace tw::native {
namespace {

thread_local World *currentWorld = nullptr;

std::shared_ptr<const syntax::Tree> blankTree() {
  static const std::shared_ptr<const syntax::Tree> tree = syntax::parse("", "pass\n");
  return tree;
}

Ref takeException() {
  PyObject *type = nullptr;
  PyObject *value = nullptr;
  PyObject *traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback)
    PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return Ref::steal(value);
}

} // namespace

Ref makeTuple(ArrayRef<Ref> items) {
  if (!llvm::all_of(items, [](const Ref &item) { return static_cast<bool>(item); }))
    return {};
  Ref tuple = Ref::steal(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t index = 0; tuple && index < std::ssize(items); ++index)
    PyTuple_SetItem(tuple.get(), index, Ref(items[index]).release());
  return tuple;
}

Ref callHost(const char *function, ArrayRef<Ref> arguments) {
  static PyObject *module = nullptr;
  Ref tuple = makeTuple(arguments);
  if (tuple && !module)
    module = PyImport_ImportModule("tilewright._host");
  Ref callee = tuple && module ? attributeOf(module, function) : Ref();
  return callee ? Ref::steal(PyObject_Call(callee.get(), tuple.get(), nullptr)) : Ref();
}

World::World(const Gpu &gpu)
    : python(language::readFromDisk, gpu), blank(*python.make<python::SourceModule>(blankTree(), false)),
      outer_(std::exchange(currentWorld, this)) {
  auto &log = *python.make<language::CallLog>();
  log.readFile = language::readFromDisk;
  language::installTileLang(python, log);
  // Traps are for `check` to find: they read the source of calls, and those that plain Python makes have none.
  python.observers.clear();
  attach(python, *this);
}

World::~World() { currentWorld = outer_; }

World *World::current() { return currentWorld; }

bool World::owns(Value value) const {
  return value.as<Handle>() || (value.as<python::Native>() && value.as<python::Native>()->self.as<Handle>());
}

Unknown *World::caught() {
  Ref exception = takeException();
  for (const auto &[reported, cause] : reported_)
    if (reported.get() == exception.get())
      return python.abort(cause);
  if (python.stopped())
    return python.stopped();
  Ref name = Ref::steal(PyType_GetName(Py_TYPE(exception.get())));
  Unknown *cause = python.unknown("this raises " + (name ? *textOf(name.get()) : ""), nullptr, Code::BadValue);
  raised_[cause] = exception;
  return python.abort(cause);
}

Ref World::errorFor(Unknown &cause, StringRef also) {
  if (hasRaised(cause))
    return raised_[&cause];
  // Its traceback has the lines of the helpers that it came through.
  for (const auto &[reported, earlier] : reported_)
    if (earlier == &cause && also.empty())
      return reported;
  Ref error = makeError(language::diagnosticOf(cause), trees, cause.exception.empty() ? also : cause.exception);
  if (error)
    reported_.emplace_back(error, &cause);
  return error;
}

Value World::exceptionOf(Unknown &raised) {
  Ref error = errorFor(raised);
  return error ? fromPython(error.get()) : caught();
}

Value World::cross(ArrayRef<Value> operands, llvm::function_ref<Ref(ArrayRef<Ref>)> work) {
  if (python.stopped())
    return python.stopped();
  for (Value operand : operands)
    if (Unknown *inside = python::findUnknown(operand))
      return python.demand(inside);
  Ref result;
  {
    llvm::SmallVector<Ref> objects;
    for (Value operand : operands)
      if (!objects.emplace_back(toPython(operand)))
        return caught();
    if (updatePython())
      result = work(objects);
  }
  Ref exception = result ? Ref() : takeException();
  updateInterpreter();
  if (!result) {
    raise(exception);
    return caught();
  }
  Value value = fromPython(result.get());
  result = {};
  forgetUnsharedTwins();
  return python.stopped() ? python.stopped() : value;
}

Value World::ask(StringRef operation, ArrayRef<Value> operands) {
  return cross(operands, [&](ArrayRef<Ref> objects) { return callHost(operation.str().c_str(), objects); });
}

bool World::setFree(python::SourceModule &module, StringRef name, Value value) {
  Ref cells = namespaces_.lookup(&module).cells;
  PyObject *cell = cells ? PyDict_GetItemString(cells.get(), name.str().c_str()) : nullptr;
  if (cell)
    ask("set_attribute", {fromPython(cell), python.string("cell_contents"), value});
  return cell != nullptr;
}

Value World::globalsOf(python::SourceModule &module) { return namespaces_.lookup(&module).globals; }

std::optional<Value> World::findGlobal(python::SourceModule &module, StringRef name) {
  Ref key = makeString(name);
  Namespace own = namespaces_.lookup(&module);
  if (!own.globals || !key)
    return std::nullopt;
  if (PyObject *cell = PyDict_GetItem(own.cells.get(), key.get())) {
    if (Ref held = attributeOf(cell, "cell_contents"))
      return fromPython(held.get());
    PyErr_Clear();
    return std::nullopt;
  }
  for (PyObject *names : {own.globals->object.get(), PyEval_GetBuiltins()})
    if (Ref found = Ref::borrow(PyDict_GetItem(names, key.get())))
      return fromPython(found.get());
  return std::nullopt;
}

python::Function *World::makeFunction(PyObject *description) {
  PyObject *source = nullptr;
  PyObject *globals = nullptr;
  PyObject *cells = nullptr;
  PyObject *defaults = nullptr;
  const Definition *definition = nullptr;
  if (PyArg_ParseTuple(description, "OO!O!O!", &source, &PyDict_Type, &globals, &PyDict_Type, &cells, &PyDict_Type,
                       &defaults))
    definition = definitionOf(source);
  if (!definition) {
    caught();
    return nullptr;
  }
  if (!llvm::is_contained(trees, definition->tree))
    trees.push_back(definition->tree);
  auto *module = python.make<python::SourceModule>(blankTree(), false);
  namespaces_[module] = {Ref::borrow(cells), python.make<Handle>(*this, Ref::borrow(globals), "dict")};
  auto *function = python.make<python::Function>(*definition->node, *module, nullptr);
  for (const syntax::Node *parameter : function->parameters()) {
    PyObject *fallback = PyDict_GetItemString(defaults, parameter->text.str().c_str());
    function->defaults.push_back(fallback ? std::optional(fromPython(fallback)) : std::nullopt);
  }
  return python.stopped() ? nullptr : function;
}

std::optional<Value> Handle::attribute(python::Interpreter &python, StringRef name) {
  return world_.ask("attribute", {this, python.string(name)});
}

std::optional<Value> Handle::call(python::Interpreter &python, python::Arguments arguments) {
  auto values = llvm::map_to_vector(arguments, [](const python::Argument &argument) { return argument.value; });
  return world_.cross(values, [&](ArrayRef<Ref> objects) {
    llvm::SmallVector<Ref> positional;
    Ref keywords = Ref::steal(PyDict_New());
    for (auto [argument, given] : llvm::zip_equal(arguments, objects))
      if (argument.name.empty())
        positional.push_back(given);
      else if (!keywords || PyDict_SetItemString(keywords.get(), argument.name.str().c_str(), given.get()) != 0)
        return Ref();
    Ref tuple = makeTuple(positional);
    return tuple ? Ref::steal(PyObject_Call(object.get(), tuple.get(), keywords.get())) : Ref();
  });
}

std::optional<Value> Handle::item(python::Interpreter &python, Value index) {
  return world_.ask("item", {this, index});
}

std::optional<Value> Handle::unary(python::Interpreter &python, syntax::Op op) {
  return world_.ask("unary", {python.string(syntax::spellingOf(op)), this});
}

std::optional<Value> Handle::elements(python::Interpreter &python) { return world_.ask("elements", {this}); }

Value Handle::truth(python::Interpreter &python) { return world_.ask("truth", {this}); }

bool Handle::setAttribute(python::Interpreter &python, StringRef name, Value value) {
  world_.ask("set_attribute", {this, python.string(name), value});
  return true;
}

bool Handle::setItem(python::Interpreter &python, Value index, Value value) {
  world_.ask("set_item", {this, index, value});
  return true;
}

} // namespace tw::native
