// `_native.Definition`: the `def`s of a file, and what their source says before anything is traced.
#include "python/native/Module.h"
#include "python/native/World.h"

#include "language/Discovery.h"

namespace tw::native {
namespace {

using syntax::Node;
using DefinitionBox = Box<Definition>;

PyObject *definitionType = nullptr;

/// Each `def` with its name, and the lines from its first decorator to its name.
PyObject *parse(PyObject *, PyObject *arguments) {
  const char *path = nullptr;
  const char *text = nullptr;
  Py_ssize_t size = 0;
  if (!PyArg_ParseTuple(arguments, "ss#", &path, &text, &size))
    return nullptr;
  std::shared_ptr<const syntax::Tree> tree = syntax::parse(path, StringRef(text, size));
  std::vector<Ref> found;
  syntax::walk(*tree->root, [&](const Node &node) {
    if (node.is(syntax::Kind::Def) && !node[2].is(syntax::Kind::Broken)) {
      int last = node[0].range().begin.line;
      int first = std::min(node.range().begin.line, node[1].children.empty() ? last : node[1][0].range().begin.line);
      found.push_back(makeTuple({makeString(node.text), Ref::steal(PyLong_FromLong(first)),
                                 Ref::steal(PyLong_FromLong(last)), DefinitionBox::make(definitionType, tree, &node)}));
    }
    return node.kind >= syntax::Kind::Block;
  });
  return makeTuple(found).release();
}

const Node &nodeOf(PyObject *self) { return *DefinitionBox::of(self).node; }

PyObject *parameters(PyObject *self, void *) {
  std::vector<Ref> rows;
  for (const Node *parameter : nodeOf(self)[2].children) {
    const Node *inBody = language::bodyAnnotationOf(nodeOf(self), parameter->text);
    const Node *annotation = inBody ? inBody : parameter->children[0];
    bool isTensor = annotation && language::isTensorAnnotation(*annotation);
    rows.push_back(makeTuple({makeString(parameter->text), Ref::steal(PyBool_FromLong(isTensor)),
                              inBody ? makeString(inBody->source()) : Ref::borrow(Py_None)}));
  }
  return makeTuple(rows).release();
}

} // namespace

const Definition *definitionOf(PyObject *object) {
  if (reinterpret_cast<PyObject *>(Py_TYPE(object)) == definitionType)
    return &DefinitionBox::of(object);
  PyErr_SetString(PyExc_TypeError, "expected a definition");
  return nullptr;
}

bool addDefinitions(PyObject *module) {
  static PyGetSetDef properties[] = {
      {"parameters", parameters},
      {"is_eager", [](PyObject *self, void *) { return PyBool_FromLong(language::isEager(nodeOf(self))); }},
      {"source", [](PyObject *self, void *) { return makeString(nodeOf(self).source()).release(); }},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(DefinitionBox::destroy)}, {Py_tp_getset, properties}, {}};
  static PyType_Spec spec = {"tilewright._native.Definition", sizeof(DefinitionBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  static PyMethodDef functions[] = {{"parse", parse, METH_VARARGS, nullptr}, {}};
  definitionType = PyType_FromSpec(&spec);
  return definitionType && PyModule_AddObjectRef(module, "Definition", definitionType) == 0 &&
         PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
