// `_native.Kernel`: one kernel's build.
#include "python/native/Kernels.h"

#include "analysis/Build.h"
#include "language/Configuration.h"
#include "launch/PlanJson.h"
#include "python/native/Module.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::native {
namespace {

struct Compiled {
  analysis::KernelBuild build;
  Trees trees;
};

using KernelBox = Box<Compiled>;

PyObject *kernelType = nullptr;

analysis::KernelBuild &buildIn(PyObject *self) { return KernelBox::of(self).build; }

PyObject *raiseFindings(const Compiled &kernel) {
  std::vector<Diagnostic> findings = analysis::findingsOf(kernel.build.report, {});
  std::erase_if(findings, [](const Diagnostic &finding) {
    return finding.severity != Severity::Error && finding.code != Code::Unsupported;
  });
  return raise(makeError(findings, kernel.trees));
}

PyObject *warnings(PyObject *self, void *) {
  std::vector<Diagnostic> findings = analysis::findingsOf(buildIn(self).report, policyOf(self));
  std::erase_if(findings, [](const Diagnostic &finding) { return finding.severity != Severity::Warning; });
  return makeString(render(findings, KernelBox::of(self).trees)).release();
}

PyObject *assemble(PyObject *self, PyObject *) {
  analysis::KernelBuild &build = buildIn(self);
  if (!build.binary && build.report.status == analysis::Status::Compiled) {
    std::optional<cuda::Binary> binary;
    analysis::Assembly assembly;
    {
      WithoutGil others;
      assembly = analysis::runNvrtc(build.source, build.report.gpu->target, binary);
    }
    if (assembly.outcome == analysis::Assembly::Outcome::Unavailable)
      return raise(callHost("make_error", {makeString(assembly.problem), makeTuple({}), makeString("")}));
    // Another thread may have done the same meanwhile.
    if (!build.binary && build.report.status == analysis::Status::Compiled) {
      build.binary = std::move(binary);
      analysis::addAssembly(build.report, assembly);
    }
  }
  if (!build.binary)
    return raiseFindings(KernelBox::of(self));
  return PyBytes_FromStringAndSize(build.binary->cubin.data(), std::ssize(build.binary->cubin));
}

PyObject *plan(PyObject *self, void *) {
  return makeString(llvm::formatv("{0}", launch::toJSON(buildIn(self).plan)).str()).release();
}

} // namespace

Ref compileKernel(language::Kernel traced, const Trees &trees) {
  Compiled kernel{{.report = {.name = std::move(traced.name),
                              .range = std::move(traced.range),
                              .extent = std::move(traced.extent),
                              .gpu = traced.gpu,
                              .status = analysis::Status::Traced,
                              .diagnostics = std::move(traced.diagnostics),
                              .foreign = std::move(traced.foreign)},
                   .tileProgram = std::move(traced.program)},
                  trees};
  kernel.build.files = std::make_shared<syntax::Forest>(language::readFromDisk);
  for (const auto &tree : trees)
    kernel.build.files->add(tree);
  if (!kernel.build.report.foreign.isEmpty())
    kernel.build.cudaFlags =
        language::readConfiguration(kernel.build.report.range.file, language::readFromDisk).cudaFlags;
  analysis::compile(kernel.build, {});
  if (kernel.build.report.status != analysis::Status::Compiled)
    return Ref::steal(raiseFindings(kernel));
  return KernelBox::make(kernelType, std::move(kernel));
}

const Trees &treesOf(PyObject *kernel) { return KernelBox::of(kernel).trees; }

analysis::Policy policyOf(PyObject *kernel) {
  const std::string &file = buildIn(kernel).report.range.file;
  analysis::Policy policy{.severities = language::readConfiguration(file, language::readFromDisk).severities};
  for (const auto &tree : treesOf(kernel))
    if (analysis::mayHaveIgnores(tree->text()))
      llvm::append_range(policy.ignores, analysis::readIgnores(*tree));
  return policy;
}

analysis::KernelBuild *buildOf(PyObject *kernel) {
  if (reinterpret_cast<PyObject *>(Py_TYPE(kernel)) == kernelType)
    return &buildIn(kernel);
  PyErr_SetString(PyExc_TypeError, "expected a kernel");
  return nullptr;
}

bool addKernels(PyObject *module) {
  static PyGetSetDef properties[] = {
      {"name", [](PyObject *self, void *) { return makeString(buildIn(self).report.name).release(); }},
      {"gpu", [](PyObject *self, void *) { return makeString(buildIn(self).report.gpu->name).release(); }},
      {"target", [](PyObject *self, void *) { return makeString(buildIn(self).report.gpu->target).release(); }},
      {"source", [](PyObject *self, void *) { return makeString(buildIn(self).source.text).release(); }},
      {"plan", plan},
      {"warnings", warnings},
      {}};
  static PyMethodDef methods[] = {{"assemble", assemble, METH_NOARGS, nullptr}, {}};
  static PyType_Slot slots[] = {{Py_tp_dealloc, reinterpret_cast<void *>(KernelBox::destroy)},
                                {Py_tp_getset, properties},
                                {Py_tp_methods, methods},
                                {}};
  static PyType_Spec spec = {"tilewright._native.Kernel", sizeof(KernelBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  kernelType = PyType_FromSpec(&spec);
  return kernelType && PyModule_AddObjectRef(module, "Kernel", kernelType) == 0;
}

} // namespace tw::native
