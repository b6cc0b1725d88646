// Runs the two sides on the same inputs, and times them only if their results agree.
#include "cli/Compare.h"
#include "cli/Launching.h"

namespace tw::cli::compare {
namespace {

struct Entrant {
  const Candidate &candidate;
  Side &side;
  profiler::Job job;
  launch::Arguments before;
  launch::Arguments after;

  const launch::Signature &signature() const { return job.plan.signature; }
};

class Runs {
public:
  Runs(const Candidate &subject, const Candidate &baseline, const Trial &trial, Progress &progress, Result &result)
      : trial_(trial), progress_(progress), result_(result),
        subject_{subject, result.subject, trial.where.jobFor(subject.kernel())},
        baseline_{baseline, result.baseline, trial.where.jobFor(baseline.kernel())} {
    if (baseline.upstream)
      baseline_.job.conventions = baseline.upstream->conventions;
    result.inputs = trial.inputs.describe();
    result.cache = subject_.job.cache;
  }

  /// Any error is a `Failure`, whose message is the reason.
  llvm::Error run() {
    if (trial_.where.isSimulated() && baseline_.candidate.upstream)
      return fail(ExitCode::Incomplete, "the simulator cannot run upstream's binary; that needs a GPU");
    if (!trial_.where.isSimulated() && !subject_.candidate.kernel().binary)
      return fail(ExitCode::Incomplete, "a run on a GPU needs NVRTC; --on sim does not");
    llvm::Expected<profiler::Runner> runner = trial_.where.open(*subject_.candidate.kernel().report.gpu);
    if (!runner)
      return fail(ExitCode::BadUsage, llvm::toString(runner.takeError()));
    runner->onStatus([&](llvm::StringRef status) { progress_.report(status); });
    progress_.report("Starting the runner");
    llvm::Expected<profiler::Device> device = runner->device();
    if (!device)
      return gpuFailure(device.takeError());
    if (llvm::Error error = bindInputs())
      return error;
    for (Entrant *entrant : {&subject_, &baseline_}) {
      progress_.report("Running " + entrant->side.label);
      entrant->after = entrant->before;
      result_.device = *device;
      if (llvm::Error error = runner->run(entrant->job, entrant->after))
        return blame(*entrant, std::move(error), *runner);
    }
    if (llvm::Error error = checkResults())
      return error;
    return time(*runner);
  }

private:
  llvm::Error bindInputs() {
    progress_.report("Making the inputs");
    for (Entrant *entrant : {&subject_, &baseline_})
      if (llvm::Error error = trial_.inputs.bind(entrant->candidate.kernel()).moveInto(entrant->before))
        return error;
    result_.inputs = trial_.inputs.describe();
    if (llvm::Error error =
            profiler::shareInputs({subject_.signature(), subject_.before}, baseline_.signature(), baseline_.before))
      return fail(ExitCode::Incomplete, "the two sides cannot be given the same inputs and checked: " +
                                            llvm::toString(std::move(error)) + "; -D sets a value on both sides");
    return baseline_.candidate.upstream ? baseline_.candidate.upstream->check(baseline_.before)
                                        : llvm::Error::success();
  }

  llvm::Error blame(Entrant &entrant, llvm::Error error, profiler::Runner &runner) {
    if (!error.isA<profiler::KernelFailure>())
      return gpuFailure(std::move(error));
    if (!entrant.candidate.upstream) {
      progress_.report("Running " + entrant.side.label + " again, to see where it fails");
      error =
          profiler::explainFailure(std::move(error), runner, entrant.candidate.kernel(), entrant.job, entrant.before);
    }
    llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &problem) {
      entrant.side.failure = problem.message();
      if (problem.isA<profiler::ExplainedFailure>())
        entrant.side.guard = static_cast<const profiler::ExplainedFailure &>(problem).report;
    });
    return fail(ExitCode::Findings, "the run of " + entrant.side.label + " failed");
  }

  llvm::Error checkResults() {
    progress_.report("Comparing the results");
    profiler::AgreementOptions options = trial_.agreement;
    for (const Entrant *entrant : {&subject_, &baseline_})
      options.roundsToTf32 |= profiler::mayRoundToTf32(entrant->candidate.loaded.build.report, entrant->signature());
    if (llvm::Error error = profiler::checkAgreement({subject_.signature(), subject_.after},
                                                     {baseline_.signature(), baseline_.after}, options)
                                .moveInto(result_.agreement))
      return error;
    subject_.after = baseline_.after = {};
    if (result_.agreement->agrees())
      return llvm::Error::success();
    bool differs = result_.agreement->outcome == profiler::Agreement::Outcome::Different;
    return fail(differs ? ExitCode::Findings : ExitCode::Incomplete, result_.agreement->describe());
  }

  llvm::Error time(profiler::Runner &runner) {
    llvm::Expected<profiler::Contest> contest =
        profiler::holdContest(runner, {{subject_.job, subject_.before}, {baseline_.job, baseline_.before}},
                              trial_.rounds, [&](int64_t done, int64_t total) {
                                progress_.report(trial_.where.isSimulated() ? "Counting steps" : "Timing", done, total);
                              });
    if (!contest)
      return gpuFailure(contest.takeError());
    for (auto [entrant, turns] : llvm::zip(std::array{&subject_, &baseline_}, contest->standings)) {
      if (!turns.failure.empty())
        return blame(*entrant, llvm::make_error<profiler::KernelFailure>(turns.failure), runner);
      if (turns.passes == 0)
        return fail(ExitCode::Incomplete, "with these values the grid of " + entrant->side.label + " is empty");
    }
    subject_.side.time = contest->standings[0];
    baseline_.side.time = contest->standings[1];
    result_.conditions = contest->conditions;
    result_.margin = contest->margin(0, 1);
    return llvm::Error::success();
  }

  const Trial &trial_;
  Progress &progress_;
  Result &result_;
  Entrant subject_;
  Entrant baseline_;
};

} // namespace

ExitCode compareRuns(const Candidate &subject, const Candidate &baseline, const Trial &trial, Progress &progress,
                     Result &result) {
  std::string pair = subject.label + " against " + baseline.label + ": ";
  llvm::Error error = Runs(subject, baseline, trial, progress, result).run();
  if (!error) {
    result.summary = pair + result.margin->describe() +
                     (result.margin->isSimulated ? " on the simulator, which says nothing of time" : "");
    return ExitCode::Clean;
  }
  ExitCode code = ExitCode::BadUsage;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &problem) {
    if (problem.isA<Failure>())
      code = static_cast<const Failure &>(problem).code();
    result.gaps.push_back({result.agreement ? "time" : "run", problem.message()});
  });
  bool differs = result.agreement && result.agreement->outcome == profiler::Agreement::Outcome::Different;
  result.summary = pair + (differs                      ? "the results differ, so nothing was timed"
                           : code == ExitCode::Findings ? result.gaps.back().why
                           : result.agreement           ? "not timed"
                                                        : "not run");
  return code;
}

} // namespace tw::cli::compare
