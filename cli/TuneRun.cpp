#include "cli/TuneRun.h"

#include "cli/Launching.h"
#include "cli/Progress.h"
#include "cli/RunReference.h"
#include "cli/Tune.h"
#include "profiler/tuning/Finals.h"
#include "profiler/tuning/Lookups.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

using namespace profiler::tuning;

class TuningRun final : Listener {
public:
  TuningRun(const Space &space, const TuneFlags &flags, const Options &options, Result &result)
      : space_(space), flags_(flags), options_(options), progress_(options), result_(result) {}

  llvm::Expected<ExitCode> run() {
    bool isSimulated = flags_.where.isSimulated();
    if (!flags_.isDryRun)
      if (llvm::Error error = prepareToLaunch())
        return error;
    int places = std::min<int>(flags_.jobs > 0 ? flags_.jobs : defaultPlaces(), std::ssize(space_.candidates));
    llvm::Expected<std::unique_ptr<Workshop>> workshop =
        openWorkshop(space_, {isSimulated, !flags_.isDryRun}, places,
                     {flags_.compileSeconds, int64_t{flags_.compileMebibytes} << 20});
    if (!workshop)
      return fail(ExitCode::Incomplete, llvm::toString(workshop.takeError()));
    examined_ = examineAll(space_, **workshop, flags_.keepsSpills, *this);
    if (llvm::Error error = describe())
      return error;
    onResult(result_, 0, 0);
    if (!first_)
      return explainNoCandidate();
    if (flags_.isDryRun)
      return ExitCode::Clean;
    Trials trials(result_, examined_, **workshop, trialOptions(), *this);
    return launch(trials);
  }

private:
  void onStep(const std::string &message, int64_t done, int64_t total) override { report(message, done, total); }

  /// A runner that waits says so from a thread of its own.
  void report(const llvm::Twine &message, int64_t done = 0, int64_t total = 0, llvm::json::Object details = {}) {
    std::scoped_lock lock(progressMutex_);
    progress_.report(message, done, total, std::move(details));
  }

  void onResult(const Result &, int64_t done, int64_t total) override {
    result_.summary = summarizeRows(result_);
    report(result_.summary, done, total, llvm::json::Object{{"tuning", result_}});
  }

  void onRow(const Row &row, int64_t done, int64_t total) override {
    if (row.time && !row.finalTime && (!best_ || row.time->median < best_->second))
      best_ = {row.number, row.time->median};
    std::string message = row.finalTime ? "timing the finalists" : "running the trials";
    if (best_ && !row.finalTime)
      message += llvm::formatv("; row {0} leads with {1}", best_->first, formatTime(best_->second, result_.unit));
    report(message, done, total, llvm::json::Object{{"row", row}});
  }

  /// Whatever can be refused is refused before the long work. It starts no thread, since the workshop has yet to fork.
  llvm::Error prepareToLaunch() {
    if (!flags_.where.isSimulated())
      if (llvm::Error error = cuda::nvrtcVersion().takeError())
        return gpuFailure(std::move(error));
    if (!flags_.winnersPath.empty())
      return readWinners(flags_.winnersPath).takeError();
    return llvm::Error::success();
  }

  llvm::Error describe() {
    auto runnable = llvm::find_if(examined_, [](const Examined &each) { return each.row.status == Status::Waiting; });
    if (runnable != examined_.end())
      if (llvm::Error error =
              compileKernel(space_, space_.subjectOf(space_.candidates[runnable->row.number]), false).moveInto(first_))
        return error;
    if (flags_.baseline >= 0 && (std::cmp_greater_equal(flags_.baseline, examined_.size()) ||
                                 (flags_.baseline == 0 && !examined_[0].row.isCurrent) ||
                                 examined_[flags_.baseline].row.status != Status::Waiting))
      return fail(
          ExitCode::BadUsage,
          llvm::formatv("--baseline {0}: no such row can run; --dry-run lists those that can", flags_.baseline));
    if (first_ && !flags_.isDryRun)
      if (llvm::Error error = flags_.inputs.check(*first_))
        return error;
    for (const std::string &name : first_ ? flags_.ignored : std::vector<std::string>())
      if (llvm::none_of(first_->plan.signature.parameters, [&](const auto &each) { return each.name == name; }))
        return fail(ExitCode::BadUsage, "--ignore: '" + space_.current.name + "' has no tensor named '" + name + "'");
    result_ = {.path = flags_.path,
               .kernel = space_.current.name,
               .line = space_.current.range.begin.line,
               .target = space_.current.gpu->target.str(),
               .source = space_.source,
               .names = space_.names,
               .values = first_ ? space_.fixedValues(*first_) : space_.fixedValues({.report = space_.current}),
               .unit = flags_.where.isSimulated() ? Unit::Steps : Unit::Nanoseconds,
               .isDryRun = flags_.isDryRun,
               .inputs = flags_.inputs.describe(),
               .cache = flags_.where.cache == "warm" ? profiler::Cache::Warm : profiler::Cache::Flushed};
    bool hasOwnRow = examined_[0].row.isCurrent && space_.current.status != analysis::Status::NeedsValues;
    for (const Examined &each : llvm::drop_begin(examined_, hasOwnRow ? 0 : 1))
      result_.rows.push_back(each.row);
    return llvm::Error::success();
  }

  ExitCode explainNoCandidate() {
    result_.verdict = "No candidate can run.";
    if (llvm::any_of(result_.rows, [](const Row &row) { return row.status == Status::Invalid && row.resources; }))
      result_.verdict += " To tune in spite of a check's finding, put `# tl: ignore[RULE]` on its line.";
    bool isOurs = llvm::all_of(result_.rows, [](const Row &row) {
      return row.status == Status::Unsupported || row.status == Status::CompileFailed ||
             row.reason.ends_with("[needs-values]");
    });
    return isOurs ? ExitCode::Incomplete : ExitCode::Findings;
  }

  TrialOptions trialOptions() const {
    return {.isFresh = flags_.isFresh,
            .baseline = flags_.baseline < 0 ? std::nullopt : std::optional(flags_.baseline),
            .compileKey = llvm::formatv("{0} {1} {2}", compilerVersion(flags_.where.isSimulated()),
                                        flags_.compileSeconds, flags_.compileMebibytes),
            .runKey = llvm::formatv("{0} {1}", flags_.where.cache, flags_.where.timeLimitSeconds)};
  }

  llvm::Error openBenches() {
    const Gpu &card = *space_.current.gpu;
    llvm::Expected<std::vector<profiler::Runner>> runners = flags_.where.openAll(card);
    if (!runners)
      return runners.takeError();
    for (profiler::Runner &runner : *runners) {
      if (options_.reportsProgress)
        runner.onStatus([this](llvm::StringRef status) { report(status); });
      benches_.emplace_back(std::move(runner), flags_.where.timeLimitSeconds, result_.cache);
    }
    report("starting the runners");
    if (llvm::Error error = findDevice(benches_, result_.notes).moveInto(result_.device))
      return gpuFailure(std::move(error));
    for (const Bench &bench : benches_)
      if (!bench.isLost)
        result_.runners.push_back(bench.name());
    int capability = result_.device->capability;
    if (card.target.ends_with("a") ? capability != card.capability : capability < card.capability)
      return fail(ExitCode::Incomplete, llvm::formatv("the {0} is sm_{1}, and cannot run {2}; choose with --target",
                                                      result_.device->name, capability, card.target));
    return llvm::Error::success();
  }

  llvm::Error makeJudge() {
    const launch::Signature &signature = first_->plan.signature;
    auto inputs = flags_.inputs.share(*first_);
    if (!inputs)
      return inputs.takeError();
    judge_.emplace(signature, *inputs, scalarsOf(*first_),
                   profiler::AgreementOptions{flags_.tolerance, profiler::mayRoundToTf32(first_->report, signature),
                                              flags_.ignored});
    if (flags_.reference.empty()) {
      if (llvm::StringRef name = findReferenceName(*space_.files->treeOf(space_.subject.request.path)); !name.empty())
        result_.notes.push_back(llvm::formatv(
            "The file's autotuner has a reference, which is run only on request: pass --reference {0}.", name));
      return llvm::Error::success();
    }
    report("calling the reference");
    auto wanted =
        callReference({flags_.reference, flags_.inputs.python, flags_.path, options_.unsaved}, signature, **inputs);
    if (!wanted)
      return wanted.takeError();
    judge_->expect(std::move(*wanted));
    result_.checkedAgainst = "the function `" + flags_.reference + "`";
    return llvm::Error::success();
  }

  llvm::Expected<ExitCode> launch(Trials &trials) {
    // A runner and the random numbers each take a while. `makeJudge` asks again, and gets the same.
    std::jthread making([&] { llvm::consumeError(flags_.inputs.share(*first_).takeError()); });
    if (llvm::Error error = openBenches())
      return error;
    report("making the inputs");
    making.join();
    if (llvm::Error error = makeJudge())
      return error;
    if (llvm::Error error = trials.run(benches_, *judge_))
      return gpuFailure(std::move(error));
    std::optional<Champion> champion;
    if (!trials.findDispute())
      if (llvm::Error error = holdFinals(space_, result_, trials, benches_, *judge_,
                                         {flags_.finalists, flags_.usesUpstream(), flags_.inputs.python}, *this)
                                  .moveInto(champion))
        return gpuFailure(std::move(error));
    if (std::optional<std::string> dispute = trials.findDispute()) {
      result_.winner.reset();
      result_.isDisputed = true;
      result_.verdict = "There is no winner: " + *dispute +
                        ". Pass --reference FUNCTION, or --baseline ROW for a row that you trust.";
      return ExitCode::Findings;
    }
    if (!champion) {
      result_.verdict = "There is no winner, since no row gave results that are known to be right.";
      bool isAtFault = llvm::any_of(result_.rows, [](const Row &row) {
        return llvm::is_contained({Status::Wrong, Status::Crashed, Status::Hung}, row.status);
      });
      return isAtFault ? ExitCode::Findings : ExitCode::Incomplete;
    }
    if (result_.unit == Unit::Steps)
      result_.verdict += " Steps are not time, so this is no GPU's winner.";
    if (llvm::Error error = store(*champion))
      return error;
    return ExitCode::Clean;
  }

  llvm::Error store(const Champion &champion) {
    if (flags_.winnersPath.empty())
      return llvm::Error::success();
    const Row &row = *result_.find(champion.number);
    bool isSimulated = flags_.where.isSimulated();
    Winner winner{.file = fileNameIn(flags_.winnersPath, flags_.path),
                  .kernel = result_.kernel,
                  .values = space_.fixedValues(champion.kernel),
                  .shapes = shapesOf(champion.kernel, space_.subject.request.inputs),
                  .card = space_.current.gpu->name.str(),
                  .device = isSimulated ? simulatorName.str() : result_.device->name,
                  .compiler = flags_.compiler,
                  .compilerVersion = flags_.usesUpstream() ? champion.upstreamVersion : compilerVersion(isSimulated),
                  .sourceHash = examined_[row.number].sourceHash,
                  .codeHash = examined_[row.number].codeHash,
                  .config = row.values,
                  .unit = result_.unit,
                  .time = *row.finalTime,
                  .candidates = static_cast<int>(space_.candidates.size()) - 1,
                  .checkedAgainst = judge_->hasReference() ? "a reference" : "the other candidates"};
    if (llvm::Error error = storeWinner(flags_.winnersPath, winner))
      return fail(ExitCode::Incomplete, "the winner is not stored: " + llvm::toString(std::move(error)));
    result_.stored = flags_.winnersPath;
    return llvm::Error::success();
  }

  const Space &space_;
  const TuneFlags &flags_;
  const Options &options_;
  std::mutex progressMutex_;
  Progress progress_;
  Result &result_;
  std::vector<Examined> examined_;
  std::optional<analysis::KernelBuild> first_; ///< The first that can run. The inputs are bound to it.
  std::vector<Bench> benches_;
  std::optional<Judge> judge_;
  std::optional<std::pair<int, int64_t>> best_;
};

} // namespace

std::string compilerVersion(bool isSimulated) {
  if (isSimulated)
    return TILEWRIGHT_VERSION;
  std::optional<std::string> nvrtc = llvm::expectedToOptional(cuda::nvrtcVersion());
  return nvrtc ? TILEWRIGHT_VERSION " with NVRTC " + *nvrtc : "";
}

llvm::Expected<ExitCode> runTuning(const Space &space, const TuneFlags &flags, const Options &options, Result &result) {
  llvm::Expected<ExitCode> code = TuningRun(space, flags, options, result).run();
  result.summary = summarizeRows(result);
  return code;
}

} // namespace tw::cli
