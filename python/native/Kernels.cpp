// `_native.Kernel`: one kernel's build.
#include "python/native/Module.h"

#include "analysis/Build.h"

namespace tw::native {
namespace {

using KernelBox = Box<analysis::KernelBuild>;

PyObject *kernelType = nullptr;

} // namespace

analysis::KernelBuild *buildOf(PyObject *kernel) {
  if (reinterpret_cast<PyObject *>(Py_TYPE(kernel)) == kernelType)
    return &KernelBox::of(kernel);
  PyErr_SetString(PyExc_TypeError, "expected a kernel");
  return nullptr;
}

bool addKernels(PyObject *module) {
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void *>(KernelBox::destroy)}, {}};
  static PyType_Spec spec = {"tilewright._native.Kernel", sizeof(KernelBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  kernelType = PyType_FromSpec(&spec);
  return kernelType && PyModule_AddObjectRef(module, "Kernel", kernelType) == 0;
}

} // namespace tw::native
