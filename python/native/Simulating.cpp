// `_native.simulate`: runs a kernel's generated code on tensors in the CPU's memory.
#include "analysis/Build.h"
#include "analysis/sim/Simulator.h"
#include "passes/PackSubBytes.h"
#include "python/native/Kernels.h"
#include "python/native/Loan.h"
#include "python/native/Module.h"

#include <mutex>

namespace tw::native {
namespace {

using Findings = std::vector<Diagnostic>;

bool isFault(const Diagnostic &finding) { return finding.severity != Severity::Warning; }

/// Tile IR says a bad index or a race in the author's own terms.
Findings retell(const analysis::KernelBuild &kernel, launch::Arguments before, sim::Options options, Findings found) {
  options.output = nullptr;
  llvm::Expected<ir::Program> program = passes::withPackedBytes(kernel.tileProgram, *kernel.report.gpu);
  llvm::Expected<Findings> ofTiles =
      program ? sim::runTiles(*program, kernel.plan.signature, before, options) : program.takeError();
  if (ofTiles)
    return sim::mergeFindings(std::move(*ofTiles), std::move(found));
  llvm::consumeError(ofTiles.takeError());
  return found;
}

llvm::Expected<Findings> run(const analysis::KernelBuild &kernel, launch::Arguments &arguments, sim::Options options) {
  // A program serves one thread at a time, and Python's threads may share a kernel.
  static std::mutex turn;
  std::lock_guard lock(turn);
  options.authoredBarriers = sim::findBarriers(kernel.tileProgram);
  for (auto [parameter, tensor] : llvm::zip_equal(kernel.plan.signature.parameters, arguments.tensors))
    if (parameter.kind != launch::Parameter::Kind::Input)
      std::ranges::fill(tensor.bytes, UINT8_MAX);
  launch::Arguments before = arguments;
  llvm::Expected<Findings> found =
      sim::runThreads(kernel.threadProgram, kernel.plan, *kernel.report.gpu, arguments, options);
  if (!found || found->empty() || llvm::is_contained({Code::StepLimit, Code::Unsupported}, found->back().code))
    return found;
  return retell(kernel, std::move(before), options, std::move(*found));
}

PyObject *simulate(PyObject *, PyObject *given) {
  PyObject *self = nullptr;
  PyObject *slots = nullptr;
  PyObject *spans = nullptr;
  PyObject *write = nullptr;
  const analysis::KernelBuild *kernel =
      PyArg_ParseTuple(given, "OOOO", &self, &slots, &spans, &write) ? buildOf(self) : nullptr;
  std::unique_ptr<Loan> loan = kernel ? Loan::take(kernel->plan.signature, slots, spans) : nullptr;
  if (!loan)
    return nullptr;
  std::string printed;
  std::string problem;
  llvm::raw_string_ostream output(printed);
  sim::Meter meter;
  Findings findings;
  auto work = [&] {
    if (llvm::Error error = run(*kernel, loan->arguments, {.output = &output, .meter = &meter}).moveInto(findings))
      problem = llvm::toString(std::move(error));
  };
  if (!runInterruptibly(work, [&] { meter.isOverdue = true; }))
    return nullptr;
  if (!printed.empty() && !Ref::steal(PyObject_CallFunctionObjArgs(write, makeString(printed).get(), nullptr)))
    return nullptr;
  if (!problem.empty())
    return raiseAs("ArgumentError", problem);
  // A fault stopped the run, so no comment can wave it through.
  if (llvm::any_of(findings, isFault))
    return raise(makeError(findings, treesOf(self)));
  policyOf(self).apply(findings);
  return makeString(render(findings, treesOf(self))).release();
}

} // namespace

bool addSimulating(PyObject *module) {
  static PyMethodDef functions[] = {{"simulate", simulate, METH_VARARGS, nullptr}, {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
