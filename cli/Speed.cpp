// `tl-analyze speed`: times each kernel that a change has touched against a git revision, for a pull request.
#include "cli/CompareRevision.h"
#include "cli/Progress.h"
#include "cli/ReportJson.h"
#include "cli/RunnerFlags.h"
#include "cli/Terminal.h"
#include "cli/gate/SpeedTable.h"
#include "cli/gate/Survey.h"
#include "cli/gate/Workers.h"
#include "profiler/Agreement.h"
#include "profiler/Profile.h"
#include "support/Files.h"
#include "support/Process.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"

#include <cmath>

namespace tw::cli {
namespace {

using Outcome = SpeedRow::Outcome;

/// By file, kernel and values.
using CodeHashes = std::map<std::tuple<std::string, std::string, std::string>, std::string>;

/// What is needed of the JSON of `compare`.
struct Comparison {
  struct Side {
    std::string failure;
    std::optional<profiler::TimedTurns> time;
  };

  std::string summary;
  Side subject, baseline;
  std::optional<profiler::Device> device;
  profiler::Conditions conditions;
  std::optional<profiler::Margin> margin;
  std::vector<profiler::Gap> gaps;
};

bool fromJSON(const llvm::json::Value &value, Comparison::Side &side, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(value, path);
  return fields && fields.map("failure", side.failure) && fields.map("time", side.time);
}

bool fromJSON(const llvm::json::Value &value, Comparison &result, llvm::json::Path path) {
  llvm::json::ObjectMapper fields(value, path);
  return fields && fields.map("summary", result.summary) && fields.map("subject", result.subject) &&
         fields.map("baseline", result.baseline) && fields.map("device", result.device) &&
         fields.map("conditions", result.conditions) && fields.map("margin", result.margin) &&
         fields.map("gaps", result.gaps);
}

std::string lastLineOf(llvm::StringRef text) {
  llvm::StringRef line = text.rtrim().substr(text.rtrim().rfind('\n') + 1);
  line.consume_front("tl-analyze: error: ");
  return line.str();
}

class SpeedCommand : public Command {
public:
  const char *name() const override { return "speed"; }
  const char *summary() const override { return "Time the kernels that have changed since a revision, on a GPU"; }
  std::vector<std::string> ownFormats() const override { return {"markdown"}; }

  void declare(Arguments &arguments) override {
    arguments.positional("PATH", paths_, "Python files, and folders to search for them");
    arguments.option("--against", "REVISION", against_, "A git revision, such as origin/main", Arguments::Optional);
    arguments.option("--threshold", "PERCENT", threshold_, "Fail on a kernel that takes this much longer, beyond noise",
                     Arguments::Optional);
    arguments.option("--markdown", "FILE", markdownPath_, "Also write the table there", Arguments::Optional);
    arguments.option("--rounds", "N", rounds_, profiler::fewestRounds, "How many timed turns each side gets");
    arguments.option("--rtol", "X", relative_, "As for compare", Arguments::Optional);
    arguments.option("--atol", "X", absolute_, "As for compare", Arguments::Optional);
    arguments.flag("--all-records", surveyFlags_.takesAllRecords,
                   "Time all the recorded calls, and not only the first");
    where_.declare(arguments);
  }

  llvm::Expected<ExitCode> run(const Options &given) override {
    Options options = given;
    SpeedTable table{.against = against_, .cache = where_.cache};
    if (llvm::Error error = checkFlags(options, table))
      return error;
    llvm::Expected<std::vector<FoundFile>> files = findFiles(paths_);
    if (!files)
      return files.takeError();
    std::string inside = llvm::sys::fs::is_directory(paths_.front()) ? paths_.front() + "/any.py" : paths_.front();
    llvm::Expected<compare::Revision> revision = compare::openCommit(against_, inside);
    if (!revision)
      return revision.takeError();
    table.commit = revision->commit;
    if (llvm::Error error = chooseTarget(options))
      return error;
    llvm::Expected<Survey> now = surveyProject(*files, options, Stage::Compiled, surveyFlags_);
    if (!now)
      return now.takeError();
    llvm::Expected<CodeHashes> before = hashesAt(*revision, *now, options);
    if (!before)
      return before.takeError();
    addRows(*now, *before, options, table);
    std::ranges::stable_sort(table.rows, {}, &SpeedRow::outcome);
    if (!markdownPath_.empty())
      if (llvm::Error error = writeFile(markdownPath_, [&](llvm::raw_ostream &out) { table.writeMarkdown(out); }))
        return error;
    if (options.json)
      printJson(llvm::json::Object{{"speed", table.toJson()}});
    else if (options.format == "markdown")
      table.writeMarkdown(llvm::outs());
    else
      table.print();
    return table.exitCode();
  }

private:
  llvm::Error checkFlags(const Options &options, SpeedTable &table) const {
    llvm::StringRef number = threshold_;
    number.consume_back("%");
    if (!llvm::to_float(number, table.thresholdPercent) || !std::isfinite(table.thresholdPercent) ||
        table.thresholdPercent < 0)
      return fail(ExitCode::BadUsage, "--threshold takes a percentage that is not negative, not '" + threshold_ + "'");
    if (llvm::StringRef(markdownPath_).ends_with(".py"))
      return fail(ExitCode::BadUsage, "--markdown would overwrite '" + markdownPath_ + "'; give it a file of its own");
    if (!options.unsaved.empty() || overridesSchedule(options))
      return fail(ExitCode::BadUsage,
                  "`speed` times the files as they are; --unsaved and --schedule are for `compare`");
    return profiler::Tolerance::parse(relative_, absolute_).takeError();
  }

  /// That of the runner's GPU, whatever the project lists. The runner starts threads, so it is asked in a worker.
  llvm::Error chooseTarget(Options &options) const {
    if (options.gpu || where_.isSimulated()) {
      options.gpu = options.gpu ? options.gpu : findTarget("sm_90a");
      return llvm::Error::success();
    }
    std::string answer;
    Workers(1, 0).start(
        [&]() -> std::string {
          llvm::Expected<profiler::Runner> runner = where_.open(*findTarget("sm_90a"));
          llvm::Expected<profiler::Device> device = runner ? runner->device() : runner.takeError();
          return device ? "sm_" + std::to_string(device->capability) : llvm::toString(device.takeError());
        },
        [&](llvm::Expected<std::string> text) { answer = text ? *text : llvm::toString(text.takeError()); });
    options.gpu = findTarget(answer);
    if (options.gpu)
      return llvm::Error::success();
    return fail(ExitCode::Incomplete,
                answer.starts_with("sm_") ? "the runner's GPU is " + answer + "; name a target with --target" : answer);
  }

  llvm::Expected<CodeHashes> hashesAt(const compare::Revision &revision, const Survey &now, Options options) const {
    std::vector<FoundFile> files;
    for (const analysis::FileReport &report : now.reports)
      if (revision.read(report.path))
        files.push_back({report.path});
    options.kernel.clear();
    llvm::Expected<Survey> survey = surveyProject(files, options, Stage::Compiled, surveyFlags_, revision.read);
    if (!survey)
      return fail(ExitCode::Incomplete, "in " + against_ + ": " + llvm::toString(survey.takeError()));
    CodeHashes hashes;
    for (auto [report, variants] : llvm::zip_equal(survey->reports, survey->variants))
      for (const Variant &variant : variants)
        hashes[{report.path, variant.key, variant.label}] = variant.codeHash;
    return hashes;
  }

  void addRows(const Survey &now, const CodeHashes &before, const Options &options, SpeedTable &table) const {
    Progress progress(options);
    for (auto [report, variants] : llvm::zip_equal(now.reports, now.variants)) {
      auto problem =
          llvm::find_if(report.diagnostics, [](const Diagnostic &each) { return each.severity == Severity::Error; });
      if (report.kernels.empty() && problem != report.diagnostics.end())
        table.rows.push_back({report.path, problem->range.begin.line, "?", "", Outcome::Failed, problem->message});
      for (auto [kernel, variant] : llvm::zip_equal(report.kernels, variants)) {
        SpeedRow row{report.path, kernel.range.begin.line, variant.key, variant.label};
        auto old = before.find({report.path, variant.key, variant.label});
        bool wasBuilt = old != before.end() && !old->second.empty();
        if (variant.codeHash.empty() && !wasBuilt)
          continue; // That is for `check` to tell.
        if (variant.codeHash.empty()) {
          row.outcome = kernel.status == analysis::Status::Failed ? Outcome::Failed : Outcome::NotTimed;
          row.reason = "it no longer compiles; `tl-analyze check` says why";
        } else if (!wasBuilt) {
          row.outcome = Outcome::New;
        } else if (old->second != variant.codeHash) {
          progress.report("Timing " + variant.key + " of " + report.path);
          time(variant, options, row, table);
        }
        table.rows.push_back(std::move(row));
      }
    }
    progress.clear();
  }

  std::vector<std::string> compareCommand(const Variant &variant, const Options &options,
                                          const SpeedTable &table) const {
    std::vector<std::string> words = {programFolder() + "/tl-analyze", "compare", "--format=json"};
    auto add = [&](const char *flag, const std::string &value) {
      if (!value.empty())
        words.push_back(std::string(flag) + "=" + value);
    };
    add("--against", table.commit);
    add("--kernel", variant.key.find('#') == std::string::npos ? variant.key + "#1" : variant.key);
    add("--option", variant.option);
    add("--gpu", options.gpu->name.str());
    add("--rounds", std::to_string(rounds_));
    add("--rtol", relative_);
    add("--atol", absolute_);
    add("--on", where_.on);
    add("--cache", where_.cache);
    add("--time-limit", std::to_string(where_.timeLimitSeconds));
    add("--runner", where_.runners.empty() ? "" : where_.runners.front());
    add("--records", options.recordsFile.value_or(""));
    if (options.recordsFile == "")
      words.emplace_back("--no-records");
    for (const language::Definition &definition : options.definitions)
      llvm::append_values(words, "-D", definition.name + "=" + definition.expression);
    llvm::append_range(words, options.cudaFlags);
    return words;
  }

  /// In a process of its own, so that one kernel's trouble is one row's.
  void time(const Variant &variant, const Options &options, SpeedRow &row, SpeedTable &table) const {
    std::vector<std::string> words = compareCommand(variant, options, table);
    llvm::append_values(words, "--", row.path);
    llvm::Expected<ProcessResult> done =
        runProcess(llvm::to_vector_of<llvm::StringRef>(words), [](llvm::raw_ostream &) {});
    row.outcome = Outcome::NotTimed;
    if (!done) {
      row.reason = llvm::toString(done.takeError());
      return;
    }
    std::optional<llvm::json::Value> document = llvm::expectedToOptional(llvm::json::parse(done->output->getBuffer()));
    Comparison result;
    llvm::json::Path::Root root;
    if (!document || !document->getAsObject() || !llvm::json::ObjectMapper(*document, root).map("compare", result)) {
      row.reason = lastLineOf(done->errors);
      return;
    }
    table.device = result.device ? result.device : table.device;
    for (const std::string &warning : result.conditions.warnings)
      if (!llvm::is_contained(table.warnings, warning))
        table.warnings.push_back(warning);
    if (!result.margin) {
      row.outcome = result.subject.failure.empty() ? Outcome::NotTimed : Outcome::Failed;
      row.reason = !result.subject.failure.empty() ? result.subject.failure
                   : result.gaps.empty()           ? result.summary
                                                   : result.gaps.back().why;
      row.reason = llvm::StringRef(row.reason).split('\n').first.str();
      return;
    }
    row.margin = result.margin;
    row.beforeNanoseconds = result.baseline.time->medianNanoseconds;
    row.afterNanoseconds = result.subject.time->medianNanoseconds;
    if (row.margin->outcome == profiler::Margin::Outcome::Slower)
      row.outcome = 100 * (1 / row.margin->speedup - 1) > table.thresholdPercent ? Outcome::Slower : Outcome::Tolerated;
    else
      row.outcome = row.margin->outcome == profiler::Margin::Outcome::Faster ? Outcome::Faster : Outcome::WithinNoise;
  }

  std::vector<std::string> paths_;
  std::string against_ = "HEAD";
  std::string threshold_ = "3";
  std::string markdownPath_;
  int rounds_ = profiler::defaultRounds;
  std::string relative_;
  std::string absolute_;
  SurveyFlags surveyFlags_;
  RunnerFlags where_;
};

} // namespace

std::unique_ptr<Command> createSpeedCommand() { return std::make_unique<SpeedCommand>(); }

} // namespace tw::cli
