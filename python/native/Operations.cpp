// What plain Python does with the interpreter's values.
#include "python/native/Module.h"
#include "python/native/World.h"

#include "language/UpstreamNames.h"

namespace tw::native {
namespace {

syntax::Op operatorOf(Value spelling) {
  auto op = syntax::Op::Add;
  while (op != syntax::Op::Invert && syntax::spellingOf(op) != spelling.string())
    op = static_cast<syntax::Op>(static_cast<int>(op) + 1);
  return op;
}

/// Below its top level a package knows a name by its last part, so the module need not be one that it models.
Value member(python::Interpreter &python, StringRef path, StringRef name) {
  auto *root = python.findPackage("tilelang")->as<python::NativeModule>();
  return python.attribute(python.make<python::NativeModule>(path.str(), root->resolver), name);
}

/// Python tries the other operand's method if it gets `NotImplemented`.
Value combine(World &world, syntax::Op op, std::array<Value, 2> sides) {
  for (Value &side : sides) {
    if (world.owns(side) && !side.index())
      return world.fromPython(Py_NotImplemented);
    if (world.owns(side))
      side = Value::integer(*side.index());
  }
  return world.python.binary(op, sides[0], sides[1]);
}

/// Whether `getattr`, `iter` and their kin should see the exception that they look for.
StringRef expectedException(StringRef operation) {
  return operation == "attribute" || operation == "name" ? "AttributeError"
         : operation == "elements"                       ? "TypeError"
                                                         : "";
}

/// Gives the result, and the values in it that are new.
PyObject *applyIn(World &world, StringRef operation, PyObject *operands, PyObject *keywords) {
  Value result = world.python.attempt([&] {
    world.updateInterpreter();
    return world.perform(operation, operands, keywords);
  });
  if (!world.updatePython())
    return nullptr;
  // A name that we lack can be imported. It fails where it is used.
  if (auto *cause = result.as<Unknown>(); cause && (operation != "name" || cause->isMistake() || cause->isFatal))
    return raise(world.errorFor(*cause, expectedException(operation)));
  World::Births births;
  Ref object = world.toPython(result, &births);
  return object ? makeTuple({object, makeTuple(births.made)}).release() : nullptr;
}

PyObject *apply(PyObject *, PyObject *arguments) {
  const char *operation = nullptr;
  PyObject *operands = nullptr;
  PyObject *keywords = nullptr;
  if (!PyArg_ParseTuple(arguments, "sO!O!", &operation, &PyTuple_Type, &operands, &PyDict_Type, &keywords))
    return nullptr;
  if (World *world = World::current())
    return applyIn(*world, operation, operands, keywords);
  World world(*findTarget("sm_90a"));
  PyObject *result = nullptr;
  world.python.runTask(world.blank, [&] {
    world.python.at(*world.blank.tree().root, [&] { result = applyIn(world, operation, operands, keywords); });
  });
  return result;
}

PyObject *languageNames(PyObject *, PyObject *) {
  std::vector<Ref> names;
  for (StringRef name : language::upstreamLanguageNames)
    names.push_back(makeString(name));
  return makeTuple(names).release();
}

} // namespace

Value World::perform(StringRef operation, PyObject *operands, PyObject *keywords) {
  llvm::SmallVector<python::Argument> arguments;
  for (Py_ssize_t index = 0; index < PyTuple_Size(operands); ++index)
    arguments.push_back({fromPython(PyTuple_GetItem(operands, index))});
  PyObject *key = nullptr;
  PyObject *given = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(keywords, &position, &key, &given);)
    arguments.push_back({fromPython(given), fromPython(key).string().value_or("?")});
  if (python.stopped())
    return python.stopped();
  auto operand = [&](size_t index) { return index < arguments.size() ? arguments[index].value : Value(); };
  auto text = [&](size_t index) { return operand(index).string().value_or(""); };
  if (operation == "name")
    return member(python, text(0), text(1));
  if (operation == "binary")
    return combine(*this, operatorOf(operand(0)), {operand(1), operand(2)});
  if (operation == "unary")
    return python.unary(operatorOf(operand(0)), operand(1));
  if (!operand(0).object() || operand(0).isUnknown())
    return operand(0);
  python::Object &subject = *operand(0).object();
  if (operation == "call")
    return python.call(&subject, ArrayRef(arguments).drop_front());
  if (operation == "builtin")
    return python.call(python::findPythonBuiltin(python, text(0)).value_or(Value()), ArrayRef(arguments).drop_front());
  if (operation == "attribute")
    return python.attribute(&subject, text(1));
  if (operation == "item")
    return python.item(&subject, operand(1));
  if (operation == "truth")
    return python.truth(&subject);
  if (operation == "elements")
    return python.elements(&subject);
  if (operation == "enter")
    return python.unsupported("`with` on " + describe(&subject) + " works only in traced code: make this a `@T.macro`");
  if (operation == "index")
    return subject.index() ? Value::integer(*subject.index()) : Value();
  bool isDone = operation == "set_item" ? subject.setItem(python, operand(1), operand(2))
                                        : subject.setAttribute(python, text(1), operand(2));
  return isDone ? Value() : python.fail(Code::TypeMismatch, "cannot assign to a part of " + describe(&subject));
}

bool addOperations(PyObject *module) {
  static PyMethodDef functions[] = {
      {"apply", apply, METH_VARARGS, nullptr}, {"language_names", languageNames, METH_NOARGS, nullptr}, {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
