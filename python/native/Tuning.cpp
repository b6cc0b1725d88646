// The tuner's parts, for `autotune`: its workshop for compiles, its runner for trials, and its rule of agreement.
#include "cuda/Unavailable.h"
#include "launch/PlanJson.h"
#include "profiler/Agreement.h"
#include "profiler/Attribution.h"
#include "profiler/Contest.h"
#include "profiler/tuning/Workshop.h"
#include "python/native/Loan.h"
#include "python/native/Module.h"

#include <atomic>

#include <unistd.h>

namespace tw::native {
namespace {

using profiler::tuning::Workshop;

constexpr int64_t mostCompileBytes = int64_t{4} << 30;

/// Runs in a forked worker, which ends when it returns.
std::string doPiece(PyObject *function, int64_t piece) {
  PyOS_AfterFork_Child();
  Ref reply = Ref::steal(PyObject_CallFunction(function, "L", static_cast<long long>(piece)));
  char *bytes = nullptr;
  Py_ssize_t size = 0;
  if (!reply || PyBytes_AsStringAndSize(reply.get(), &bytes, &size) != 0)
    _exit(1);
  return {bytes, static_cast<size_t>(size)};
}

PyObject *inWorkshop(PyObject *, PyObject *given) {
  PyObject *function = nullptr;
  int pieces = 0;
  int places = 0;
  int seconds = 0;
  if (!PyArg_ParseTuple(given, "Oiii", &function, &pieces, &places, &seconds))
    return nullptr;
  places = std::clamp(places > 0 ? places : profiler::tuning::defaultPlaces(), 1, std::max(pieces, 1));
  // CPython mends its own locks in the child, and no other thread is in the compiler while this one has the GIL.
  PyOS_BeforeFork();
  auto workshop =
      Workshop::open(places, {seconds, mostCompileBytes}, [&](int64_t piece) { return doPiece(function, piece); });
  PyOS_AfterFork_Parent();
  if (!workshop)
    return raiseAs("TilewrightError", llvm::toString(workshop.takeError()));
  std::vector<Workshop::Outcome> outcomes(std::max(pieces, 0));
  std::atomic<int64_t> taken = 0;
  auto next = [&] {
    int64_t piece = taken++;
    return piece < pieces ? std::optional(piece) : std::nullopt;
  };
  auto keep = [&](int64_t piece, Workshop::Outcome outcome) { outcomes[piece] = std::move(outcome); };
  if (!runInterruptibly([&] { (*workshop)->run(next, keep); }, [&] { (*workshop)->close(); }))
    return nullptr;
  Ref list = Ref::steal(PyList_New(0));
  for (const Workshop::Outcome &outcome : outcomes) {
    Ref item = outcome.problem.empty()
                   ? Ref::steal(PyBytes_FromStringAndSize(outcome.reply.data(), std::ssize(outcome.reply)))
                   : makeString(outcome.problem);
    if (!list || !item || PyList_Append(list.get(), item.get()) != 0)
      return nullptr;
  }
  return list.release();
}

/// A candidate and its tensors.
struct Entry {
  launch::LaunchPlan plan;
  cuda::Binary binary;
  ir::Program threadProgram;
  std::unique_ptr<Loan> loan;

  /// False, with an exception set, unless it is what `_native.pyi` calls a `Call`.
  bool read(PyObject *call) {
    const char *json = nullptr;
    const char *cubin = nullptr;
    Py_ssize_t cubinBytes = 0;
    const char *ptx = nullptr;
    const char *threadIr = nullptr;
    PyObject *slots = nullptr;
    PyObject *spans = nullptr;
    if (!PyArg_ParseTuple(call, "(sy#ss)OO", &json, &cubin, &cubinBytes, &ptx, &threadIr, &slots, &spans))
      return false;
    binary = {std::string(cubin, cubinBytes), ptx, ""};
    llvm::Expected<llvm::json::Value> parsed = llvm::json::parse(json);
    llvm::Error error = parsed ? launch::parsePlan(*parsed).moveInto(plan) : parsed.takeError();
    if (!error && *threadIr != 0)
      error = ir::Program::parse(threadIr, "thread IR").moveInto(threadProgram);
    if (error)
      return raiseAs("TilewrightError", llvm::toString(std::move(error))), false;
    loan = Loan::take(plan.signature, slots, spans);
    return loan != nullptr;
  }
};

struct Bench {
  profiler::Runner runner;
  int seconds;

  profiler::Job jobFor(const Entry &entry) const { return {entry.plan, entry.binary, seconds, entry.threadProgram}; }
};

using BenchBox = Box<Bench>;

PyObject *benchType = nullptr;

PyObject *raiseFailure(llvm::Error error) {
  const char *type = error.isA<cuda::Unavailable>() ? "LaunchError" : "KernelError";
  return raiseAs(type, llvm::toString(std::move(error)));
}

template <typename Work>
auto withoutGil(Work work) {
  WithoutGil others;
  return work();
}

PyObject *openBench(PyObject *, PyObject *given) {
  const char *address = nullptr;
  const char *simulatedCard = nullptr;
  int seconds = 0;
  if (!PyArg_ParseTuple(given, "ssi", &address, &simulatedCard, &seconds))
    return nullptr;
  llvm::Expected<profiler::Runner> runner = profiler::Runner::at({address, simulatedCard});
  if (!runner)
    return raiseFailure(runner.takeError());
  if (llvm::Error error = withoutGil([&] { return runner->device().takeError(); }))
    return raiseAs("LaunchError", llvm::toString(std::move(error)));
  return BenchBox::make(benchType, std::move(*runner), seconds).release();
}

PyObject *run(PyObject *self, PyObject *call) {
  Bench &bench = BenchBox::of(self);
  Entry entry;
  if (!entry.read(call))
    return nullptr;
  llvm::Error error = withoutGil([&] { return bench.runner.run(bench.jobFor(entry), entry.loan->arguments); });
  return error ? raiseFailure(std::move(error)) : Py_NewRef(Py_None);
}

PyObject *timeOnce(PyObject *self, PyObject *call) {
  Bench &bench = BenchBox::of(self);
  Entry entry;
  if (!entry.read(call))
    return nullptr;
  llvm::Expected<profiler::Timing> timing = withoutGil(
      [&] { return bench.runner.time(bench.jobFor(entry), entry.loan->arguments, profiler::Effort::Glance); });
  if (!timing)
    return raiseFailure(timing.takeError());
  return PyLong_FromLongLong(timing->launches.empty() ? 0 : profiler::summarize(timing->launches).medianNanoseconds);
}

PyObject *contest(PyObject *self, PyObject *calls) {
  Bench &bench = BenchBox::of(self);
  Py_ssize_t count = PyList_Size(calls);
  if (count < 0)
    return nullptr;
  std::vector<Entry> entries(count);
  std::vector<profiler::Job> jobs;
  std::vector<profiler::Contestant> contestants;
  jobs.reserve(count);
  for (auto [index, entry] : llvm::enumerate(entries)) {
    if (!entry.read(PyList_GetItem(calls, static_cast<Py_ssize_t>(index))))
      return nullptr;
    contestants.push_back({jobs.emplace_back(bench.jobFor(entry)), entry.loan->arguments});
  }
  auto held = withoutGil([&] { return profiler::holdContest(bench.runner, contestants, profiler::fewestRounds); });
  if (!held)
    return raiseFailure(held.takeError());
  Ref list = Ref::steal(PyList_New(count));
  for (Py_ssize_t index = 0; list && index < count; ++index) {
    const profiler::TimedTurns &turns = held->standings[index];
    PyList_SetItem(list.get(), index,
                   turns.failure.empty() ? PyLong_FromLongLong(turns.medianNanoseconds)
                                         : makeString(turns.failure).release());
  }
  return list.release();
}

PyObject *disagreement(PyObject *, PyObject *given) {
  PyObject *first = nullptr;
  PyObject *second = nullptr;
  Entry got;
  Entry wanted;
  if (!PyArg_ParseTuple(given, "OO", &first, &second) || !got.read(first) || !wanted.read(second))
    return nullptr;
  profiler::AgreementOptions options{.roundsToTf32 = true};
  for (const launch::Parameter &parameter : got.plan.signature.parameters)
    if (parameter.kind == launch::Parameter::Kind::Input && !parameter.isUsed)
      options.ignored.push_back(parameter.name);
  llvm::Expected<profiler::Agreement> agreement = withoutGil([&] {
    return profiler::checkAgreement({got.plan.signature, got.loan->arguments},
                                    {wanted.plan.signature, wanted.loan->arguments}, options);
  });
  if (!agreement)
    return raiseAs("ArgumentError", llvm::toString(agreement.takeError()));
  bool differs = agreement->outcome == profiler::Agreement::Outcome::Different;
  return differs ? makeString(agreement->describe()).release() : Py_NewRef(Py_None);
}

} // namespace

bool addTuning(PyObject *module) {
  static PyMethodDef methods[] = {
      {"run", run, METH_O, nullptr}, {"time", timeOnce, METH_O, nullptr}, {"contest", contest, METH_O, nullptr}, {}};
  static PyType_Slot slots[] = {
      {Py_tp_dealloc, reinterpret_cast<void *>(BenchBox::destroy)}, {Py_tp_methods, methods}, {}};
  static PyType_Spec spec = {"tilewright._native.Bench", sizeof(BenchBox), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
  static PyMethodDef functions[] = {{"in_workshop", inWorkshop, METH_VARARGS, nullptr},
                                    {"open_bench", openBench, METH_VARARGS, nullptr},
                                    {"disagreement", disagreement, METH_VARARGS, nullptr},
                                    {}};
  benchType = PyType_FromSpec(&spec);
  return benchType && PyModule_AddObjectRef(module, "Bench", benchType) == 0 &&
         PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
