// What else Python may ask of a compiled kernel: the checks, its PTX and SASS, and what ptxas gave it.
#include "analysis/Build.h"
#include "python/native/Kernels.h"
#include "python/native/Loan.h"
#include "python/native/Module.h"

namespace tw::native {
namespace {

PyObject *check(PyObject *, PyObject *self) {
  analysis::KernelBuild *kernel = buildOf(self);
  if (!kernel)
    return nullptr;
  if (!kernel->report.isChecked)
    analysis::check(*kernel);
  std::vector<Diagnostic> findings = analysis::findingsOf(kernel->report, policyOf(self));
  std::erase_if(findings, [](const Diagnostic &finding) { return finding.severity != Severity::Error; });
  return findings.empty() ? Py_NewRef(Py_None) : raise(makeError(findings, treesOf(self)));
}

const cuda::Binary *binaryOf(PyObject *self) {
  const analysis::KernelBuild *kernel = buildOf(self);
  if (kernel && !kernel->binary)
    PyErr_SetString(PyExc_ValueError, "the kernel has not been assembled");
  return kernel && kernel->binary ? &*kernel->binary : nullptr;
}

PyObject *ptxOf(PyObject *, PyObject *self) {
  const cuda::Binary *binary = binaryOf(self);
  return binary ? makeString(binary->ptx).release() : nullptr;
}

PyObject *sassOf(PyObject *, PyObject *self) {
  const cuda::Binary *binary = binaryOf(self);
  if (!binary)
    return nullptr;
  llvm::Expected<std::string> text = cuda::disassemble(*binary);
  return text ? makeString(*text).release() : raiseAs("TilewrightError", llvm::toString(text.takeError()));
}

PyObject *resourcesOf(PyObject *, PyObject *self) {
  const cuda::Binary *binary = binaryOf(self);
  Ref all = Ref::steal(binary ? PyDict_New() : nullptr);
  if (!all)
    return nullptr;
  for (const auto &[name, resources] : cuda::readResources(*binary)) {
    Ref usage = Ref::steal(Py_BuildValue("{sisL}", "n_regs", resources.registers, "n_spills",
                                         static_cast<long long>(resources.spillBytes)));
    if (!usage || PyDict_SetItemString(all.get(), name.c_str(), usage.get()) != 0)
      return nullptr;
  }
  return all.release();
}

PyObject *threadIrOf(PyObject *, PyObject *self) {
  const analysis::KernelBuild *kernel = buildOf(self);
  return kernel ? makeString(kernel->threadProgram.print(/*withLocations=*/true)).release() : nullptr;
}

} // namespace

bool addProducts(PyObject *module) {
  static PyMethodDef functions[] = {{"check", check, METH_O, nullptr},
                                    {"ptx_of", ptxOf, METH_O, nullptr},
                                    {"sass_of", sassOf, METH_O, nullptr},
                                    {"resources_of", resourcesOf, METH_O, nullptr},
                                    {"thread_ir_of", threadIrOf, METH_O, nullptr},
                                    {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
