// `tilewright._launcher`: calls a kernel from its plan and its cubin. It holds nothing of the compiler.
#include "launch/PlanJson.h"
#include "python/launcher/Call.h"
#include "support/Gpu.h"

namespace tw::launcher {
namespace {

using native::Ref;
using LauncherBox = native::Box<Launcher>;

PyObject *observer = nullptr;

Launcher *&heldBy(PyObject *self) { return reinterpret_cast<LauncherBox *>(self)->held; }

int initialize(PyObject *self, PyObject *arguments, PyObject *) {
  const char *text = nullptr;
  if (!PyArg_ParseTuple(arguments, "s", &text))
    return -1;
  if (heldBy(self))
    return PyErr_SetString(PyExc_TypeError, "a launcher takes its plan once"), -1;
  llvm::Expected<llvm::json::Value> json = llvm::json::parse(text);
  llvm::Expected<launch::LaunchPlan> plan = json ? launch::parsePlan(*json) : json.takeError();
  if (!plan)
    return raiseError("LaunchError", "the launch plan is damaged: " + llvm::toString(plan.takeError())), -1;
  heldBy(self) = new Launcher(std::move(*plan));
  return 0;
}

PyObject *callLauncher(PyObject *self, PyObject *arguments, PyObject *keywords) {
  if (!heldBy(self))
    return PyErr_Format(PyExc_TypeError, "this launcher has no plan");
  if (keywords && PyDict_Size(keywords) > 0)
    return PyObject_CallMethod(self, "_call_by_name", "OO", arguments, keywords);
  return call(self, *heldBy(self), arguments, Ref::borrow(observer).get()).release();
}

PyObject *setObserver(PyObject *, PyObject *function) {
  Py_XDECREF(std::exchange(observer, function == Py_None ? nullptr : Py_NewRef(function)));
  return Py_NewRef(Py_None);
}

PyObject *countDevices(PyObject *, PyObject *) { return PyLong_FromLong(countCards()); }

PyObject *describeDevice(PyObject *, PyObject *arguments) {
  int device = 0;
  if (!PyArg_ParseTuple(arguments, "i", &device))
    return nullptr;
  llvm::Expected<Card> card = describeCard(device);
  if (!card)
    return raiseError("LaunchError", llvm::toString(card.takeError())), nullptr;
  return Py_BuildValue("siii", card->name.c_str(), card->capability, card->smCount, card->maxSharedBytesPerBlock);
}

PyObject *listGpus(PyObject *, PyObject *) {
  Ref list = Ref::steal(PyList_New(0));
  for (const Gpu &gpu : knownGpus()) {
    Ref entry = Ref::steal(Py_BuildValue("sssiiL", gpu.name.str().c_str(), gpu.productName.str().c_str(),
                                         gpu.target.str().c_str(), gpu.capability, gpu.smCount,
                                         static_cast<long long>(gpu.maxSharedBytesPerBlock())));
    if (!list || !entry || PyList_Append(list.get(), entry.get()) != 0)
      return nullptr;
  }
  return list.release();
}

Ref makeModule() {
  static PyMethodDef functions[] = {{"set_observer", setObserver, METH_O},
                                    {"count_devices", countDevices, METH_NOARGS},
                                    {"describe_device", describeDevice, METH_VARARGS},
                                    {"known_gpus", listGpus, METH_NOARGS},
                                    {}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tilewright._launcher", "Launches kernels.", -1, functions};
  static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void *>(PyType_GenericNew)},
                                {Py_tp_init, reinterpret_cast<void *>(initialize)},
                                {Py_tp_call, reinterpret_cast<void *>(callLauncher)},
                                {Py_tp_dealloc, reinterpret_cast<void *>(LauncherBox::destroy)},
                                {}};
  static PyType_Spec spec = {"tilewright._launcher.Launcher", sizeof(LauncherBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  Ref module = Ref::steal(PyModule_Create(&definition));
  Ref type = module ? Ref::steal(PyType_FromSpec(&spec)) : Ref();
  bool isMade = type && PyModule_AddObjectRef(module.get(), "Launcher", type.get()) == 0 &&
                PyModule_AddStringConstant(module.get(), "version", TILEWRIGHT_VERSION) == 0;
  return isMade ? module : Ref();
}

} // namespace
} // namespace tw::launcher

// NOLINTNEXTLINE(readability-identifier-naming): CPython dictates the name.
PyMODINIT_FUNC PyInit__launcher() { return tw::launcher::makeModule().release(); }
