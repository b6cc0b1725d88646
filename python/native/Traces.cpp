// `_native.Trace`: a function traced to tile IR.
#include "python/native/Kernels.h"
#include "python/native/Module.h"

#include "analysis/Identity.h"
#include "language/Configuration.h"
#include "language/Hosted.h"
#include "launch/PlanJson.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::native {
namespace {

struct Trace {
  language::Kernel kernel;
  Trees trees;
  const syntax::Node *definition;
};

using TraceBox = Box<Trace>;

PyObject *traceType = nullptr;

/// Null, with an exception set, unless it names a card or a target.
const Gpu *gpuOf(PyObject *name) {
  std::optional<StringRef> text = textOf(name);
  const Gpu *gpu = !text ? nullptr : findGpu(*text) ? findGpu(*text) : findTarget(*text);
  if (text && !gpu)
    PyErr_Format(PyExc_ValueError, "Tilewright knows no card or target named %R", name);
  return gpu;
}

python::Members membersOf(World &world, PyObject *dict) {
  python::Members members;
  PyObject *key = nullptr;
  PyObject *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(dict, &position, &key, &value);)
    members[world.fromPython(key).string().value_or("?")] = world.fromPython(value);
  return members;
}

Ref describeWanted(ArrayRef<language::WantedConst> wanted) {
  std::vector<Ref> rows;
  for (const language::WantedConst &each : wanted)
    rows.push_back(
        makeTuple({makeString(each.name), makeString(each.parameter), Ref::steal(PyBool_FromLong(each.isStride)),
                   Ref::steal(PyLong_FromSize_t(each.axis)), Ref::steal(PyLong_FromLong(each.packedBits))}));
  return makeTuple(rows);
}

/// Python's own exception stays what it is, and gets a note that shows the kernel's line.
Ref failureOf(World &world, const language::HostedTrace &result) {
  if (!result.cause && (result.kernel.program || !result.wanted.empty()))
    return Ref::borrow(Py_None);
  if (!result.cause)
    return makeError(result.kernel.diagnostics, world.trees);
  Ref error = world.errorFor(*result.cause);
  if (!world.hasRaised(*result.cause))
    return error;
  return callHost("add_note", {error, makeString(render(result.kernel.diagnostics, world.trees))});
}

PyObject *trace(PyObject *, PyObject *arguments) {
  PyObject *description = nullptr;
  PyObject *values = nullptr;
  PyObject *annotations = nullptr;
  PyObject *consts = nullptr;
  int isEager = 0;
  PyObject *card = nullptr;
  if (!PyArg_ParseTuple(arguments, "O!O!O!O!pO", &PyTuple_Type, &description, &PyDict_Type, &values, &PyDict_Type,
                        &annotations, &PyDict_Type, &consts, &isEager, &card))
    return nullptr;
  const Gpu *gpu = gpuOf(card);
  PyObject *source = gpu ? PyTuple_GetItem(description, 0) : nullptr;
  const Definition *definition = source ? definitionOf(source) : nullptr;
  if (!definition)
    return nullptr;
  World world(*gpu);
  language::HostedTrace result = language::traceHosted(world.python, world.blank, [&] {
    language::HostedCall call;
    world.python.at((*definition->node)[0], [&] {
      call = {world.makeFunction(description), isEager != 0, membersOf(world, values), membersOf(world, annotations),
              membersOf(world, consts)};
    });
    return call;
  });
  Ref failure = world.updatePython() ? failureOf(world, result) : Ref();
  if (!failure)
    return nullptr;
  bool isTraced = failure.get() == Py_None && result.wanted.empty();
  Ref traced = isTraced ? TraceBox::make(traceType, std::move(result.kernel), world.trees, definition->node)
                        : Ref::borrow(Py_None);
  return makeTuple({traced, describeWanted(result.wanted), failure}).release();
}

/// Takes a name, `out_idx`, `pass_configs` and `compile_flags`. Nothing, with an exception set, if they are wrong.
std::optional<language::Kernel> configured(const Trace &traced, PyObject *arguments) {
  const char *name = nullptr;
  std::array<PyObject *, 3> options{};
  if (!PyArg_ParseTuple(arguments, "sOOO", &name, &options[0], &options[1], &options[2]))
    return std::nullopt;
  language::Kernel kernel;
  {
    World world(*traced.kernel.gpu);
    kernel = language::withOptions(world.python, world.blank, *traced.definition, traced.kernel, [&] {
      return language::HostedOptions{name, world.fromPython(options[0]), world.fromPython(options[1]),
                                     world.fromPython(options[2])};
    });
  }
  if (kernel.program)
    return kernel;
  raise(makeError(kernel.diagnostics.back(), traced.trees));
  return std::nullopt;
}

PyObject *compile(PyObject *self, PyObject *arguments) {
  const Trace &traced = TraceBox::of(self);
  std::optional<language::Kernel> kernel = configured(traced, arguments);
  return kernel ? compileKernel(std::move(*kernel), traced.trees).release() : nullptr;
}

PyObject *identify(PyObject *self, PyObject *arguments) {
  std::optional<language::Kernel> kernel = configured(TraceBox::of(self), arguments);
  if (!kernel)
    return nullptr;
  bool isForeign = !kernel->foreign.isEmpty();
  analysis::Identity identity =
      analysis::identityOf(kernel->program, isForeign,
                           isForeign ? language::readConfiguration(kernel->range.file, language::readFromDisk).cudaFlags
                                     : std::vector<std::string>());
  std::vector<Ref> headers;
  headers.reserve(identity.headers.size());
  for (const auto &[path, sha256] : identity.headers)
    headers.push_back(makeTuple({makeString(path), makeString(sha256)}));
  return makeTuple({makeString(identity.key), makeTuple(headers)}).release();
}

PyObject *options(PyObject *self, void *) {
  const language::Kernel &kernel = TraceBox::of(self).kernel;
  World world(*kernel.gpu);
  Ref result;
  world.python.runTask(world.blank, [&] {
    language::HostedOptions own = language::optionsOf(world.python, kernel);
    result = world.toPython(world.python.tuple({own.outIdx, own.passConfigs, own.compileFlags}));
  });
  return result.release();
}

PyObject *signature(PyObject *self, void *) {
  const language::Kernel &kernel = TraceBox::of(self).kernel;
  launch::LaunchPlan plan{kernel.gpu->target.str()};
  if (llvm::Error error = kernel.program.signature().moveInto(plan.signature))
    return raise(makeError(Diagnostic(Code::InternalError, {kernel.range}, llvm::toString(std::move(error))), {}));
  return makeString(llvm::formatv("{0}", launch::toJSON(plan)).str()).release();
}

PyObject *cardOf(PyObject *, PyObject *name) {
  const Gpu *gpu = gpuOf(name);
  return gpu ? makeString(gpu->name).release() : nullptr;
}

} // namespace

bool addTraces(PyObject *module) {
  static PyGetSetDef properties[] = {
      {"ir", [](PyObject *self, void *) { return makeString(TraceBox::of(self).kernel.program.print()).release(); }},
      {"options", options},
      {"signature", signature},
      {}};
  static PyMethodDef methods[] = {
      {"compile", compile, METH_VARARGS, nullptr}, {"identify", identify, METH_VARARGS, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void *>(TraceBox::destroy)},
                                {Py_tp_getset, properties},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"tilewright._native.Trace", sizeof(TraceBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  static PyMethodDef functions[] = {{"trace", trace, METH_VARARGS, nullptr}, {"card_of", cardOf, METH_O, nullptr}, {}};
  traceType = PyType_FromSpec(&spec);
  return traceType && PyModule_AddObjectRef(module, "Trace", traceType) == 0 &&
         PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
