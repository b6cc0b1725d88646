// `tl-analyze check`: the findings of files and folders.
#include "cli/FindingsText.h"
#include "cli/Fixing.h"
#include "cli/ReportJson.h"
#include "cli/gate/Baseline.h"
#include "cli/gate/Formats.h"
#include "support/Files.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

using analysis::FileReport;
using analysis::Status;

/// The findings, and what the baseline makes of them.
struct Verdict {
  std::vector<Diagnostic> findings;
  std::vector<bool> areOld; ///< Empty with no baseline.
  std::string baseline;
  int64_t gone = 0; ///< The baseline's findings that are no more.
  ExitCode code = ExitCode::Clean;

  auto newFindings() const {
    return llvm::make_filter_range(
        findings, [this](const Diagnostic &finding) { return areOld.empty() || !areOld[&finding - findings.data()]; });
  }
};

struct Tally {
  int64_t kernels = 0;
  int64_t compiled = 0;
  int64_t failed = 0;
  int64_t errors = 0;
  int64_t warnings = 0;
  int64_t fixable = 0;

  int64_t skipped() const { return kernels - compiled - failed; }
};

Tally tallyOf(llvm::ArrayRef<FileReport> reports, const Verdict &verdict) {
  Tally tally;
  for (const FileReport &report : reports)
    for (const analysis::KernelReport &kernel : report.kernels) {
      ++tally.kernels;
      tally.compiled += kernel.status == Status::Compiled;
      tally.failed += kernel.status == Status::Failed;
    }
  for (const Diagnostic &finding : verdict.newFindings()) {
    tally.errors += finding.severity == Severity::Error;
    tally.warnings += finding.severity == Severity::Warning;
    tally.fixable += llvm::any_of(finding.fixes, std::mem_fn(&Fix::isSafe));
  }
  return tally;
}

void printTimings(Terminal &terminal, llvm::ArrayRef<FileReport> reports) {
  for (const FileReport &report : reports) {
    terminal.write(llvm::formatv("{0}: front end {1:f1} ms", report.path, report.frontEndMs), Style::Dim).endLine();
    for (const analysis::KernelReport &kernel : report.kernels) {
      const analysis::KernelTimings &time = kernel.timings;
      terminal.write(llvm::formatv("  {0}: passes {1:f1} ms, print {2:f1} ms, checks {3:f1} ms, NVRTC {4:f1} ms",
                                   kernel.name, time.passesMs, time.printMs, time.checksMs, time.nvrtcMs),
                     Style::Dim);
      terminal.endLine();
    }
  }
}

/// Against a baseline a new warning fails too, and what is old neither fails nor leaves the check incomplete.
ExitCode exitCodeAgainstBaseline(const Verdict &verdict, const Tally &tally) {
  auto hasNew = [&](Code code) {
    return llvm::is_contained(llvm::map_range(verdict.newFindings(), std::mem_fn(&Diagnostic::code)), code);
  };
  if (hasNew(Code::InternalError))
    return ExitCode::InternalFault;
  if (tally.errors + tally.warnings > 0)
    return ExitCode::Findings;
  bool isIncomplete =
      tally.kernels == 0 || (tally.skipped() > 0 && (hasNew(Code::NeedsValues) || hasNew(Code::Unsupported)));
  return isIncomplete ? ExitCode::Incomplete : ExitCode::Clean;
}

llvm::json::Object reportJson(const Survey &survey, const Verdict &verdict, bool hasTimings) {
  llvm::json::Object document = toJson(survey.reports, {.timings = hasTimings});
  std::map<std::string, std::pair<llvm::json::Object *, size_t>> files;
  for (llvm::json::Value &file : *document.getArray("files"))
    files[file.getAsObject()->getString("path")->str()] = {file.getAsObject(), 0};
  for (auto [report, variants] : llvm::zip_equal(survey.reports, survey.variants))
    for (auto [kernel, variant] :
         llvm::zip(*files[analysis::validUtf8(report.path)].first->getArray("kernels"), variants))
      (*kernel.getAsObject())["variant"] = jsonText(variant.flags());
  for (auto [finding, isOld] : llvm::zip(verdict.findings, verdict.areOld)) {
    auto &[file, next] = files[analysis::validUtf8(finding.range.file)];
    if (llvm::json::Array &listed = *file->getArray("diagnostics"); next < listed.size())
      (*listed[next++].getAsObject())["baseline"] = isOld ? "old" : "new";
  }
  return document;
}

void printTally(Terminal &terminal, const Tally &tally, const Verdict &verdict) {
  ExitCode code = verdict.code;
  std::string line = llvm::formatv("{0} checked: {1} compiled, {2} failed, {3} skipped; {4}, {5}",
                                   formatCount(tally.kernels, "kernel"), tally.compiled, tally.failed, tally.skipped(),
                                   formatCount(tally.errors, "error"), formatCount(tally.warnings, "warning"));
  if (int64_t old = llvm::count(verdict.areOld, true); old > 0)
    line += llvm::formatv("; {0} in {1}", formatCount(old, "old finding"), verdict.baseline);
  if (verdict.gone > 0)
    terminal
        .write(
            llvm::formatv("{0} of the baseline's findings did not come up; --update-baseline drops them", verdict.gone),
            Style::Dim)
        .endLine();
  if (tally.fixable > 0)
    terminal.write(llvm::formatv("--fix can mend {0} safely", formatCount(tally.fixable, "finding")), Style::Dim)
        .endLine();
  Style style = Style::Red;
  if (code == ExitCode::Clean || code == ExitCode::Incomplete)
    style = code == ExitCode::Clean && tally.warnings == 0 ? Style::Green : Style::Yellow;
  terminal.write(line, style).endLine();
}

class CheckCommand : public Command {
public:
  const char *name() const override { return "check"; }
  const char *summary() const override { return "Find mistakes in the kernels of files and folders"; }

  std::vector<std::string> ownFormats() const override { return {"sarif", "github"}; }

  void declare(Arguments &arguments) override {
    arguments.positional("PATH", paths_, "Python files, and folders to search for them");
    arguments.flag("--fix", fixes_, "Apply the safe fixes to the files, then report what is left");
    arguments.flag("--no-ptxas", skipsPtxas_, "Stop once CUDA is printed: faster, but blind to spills");
    arguments.flag("--timings", showsTimings_, "Also report how long each stage took; nothing comes from the cache");
    arguments.option("--baseline", "FILE", baselinePath_,
                     "Fail only on what is new or worse; by default the project's tilewright-baseline.json",
                     Arguments::Optional);
    arguments.flag("--no-baseline", ignoresBaseline_, "Report the old findings too");
    arguments.flag("--update-baseline", updatesBaseline_, "Accept these files' findings and figures as they are");
    arguments.option("--sarif", "FILE", sarifPath_, "Also write the findings there as SARIF", Arguments::Optional);
    arguments.flag("--allow-empty", allowsEmpty_, "Exit with 0 if the files have no kernel, as a commit hook needs");
    surveyFlags_.declare(arguments);
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (llvm::Error error = checkFlags(options))
      return error;
    llvm::Expected<std::vector<FoundFile>> files = findFiles(paths_, surveyFlags_.takesIgnored);
    if (!files)
      return files.takeError();
    std::optional<Baseline> baseline;
    if (!ignoresBaseline_ && (!updatesBaseline_ || llvm::sys::fs::exists(baselinePath_)))
      if (llvm::Error error = Baseline::read(baselinePath_).moveInto(baseline))
        return error;
    std::vector<Diagnostic> mended;
    if (fixes_) {
      // Bad usage must end the command before a file changes.
      if (llvm::Error error = surveyFiles(*files, options, Stage::Traced).takeError())
        return error;
      if (llvm::Error error = fixFiles(*files, options).moveInto(mended))
        return error;
    }
    surveyFlags_.keepsDetails = options.json;
    surveyFlags_.skipsCache |= showsTimings_;
    llvm::Expected<Survey> survey =
        surveyProject(*files, options, skipsPtxas_ ? Stage::Compiled : Stage::Figures, surveyFlags_);
    if (!survey)
      return survey.takeError();
    if (updatesBaseline_)
      if (llvm::Error error = updateBaseline(*files, *survey, options).moveInto(baseline))
        return error;
    Verdict verdict = judge(*files, *survey, baseline, options);
    if (!sarifPath_.empty())
      if (llvm::Error error = writeFile(sarifPath_, [&](llvm::raw_ostream &out) {
            writeSarif(out, verdict.findings, verdict.areOld, static_cast<int>(verdict.code));
          }))
        return error;
    print(*survey, verdict, mended, options);
    return verdict.code;
  }

private:
  static bool changesKernels(const Options &options) {
    return !options.definitions.empty() || !options.option.empty() || overridesSchedule(options);
  }

  llvm::Error checkFlags(const Options &options) {
    if (ignoresBaseline_ && (updatesBaseline_ || !baselinePath_.empty()))
      return fail(ExitCode::BadUsage, "--no-baseline cannot go with --baseline or --update-baseline");
    if (updatesBaseline_ && (changesKernels(options) || !options.kernel.empty() || !options.unsaved.empty()))
      return fail(ExitCode::BadUsage, "a baseline is for whole files as they are, so --update-baseline cannot go with "
                                      "--kernel, -D, --schedule, --case or --record");
    if (llvm::StringRef(sarifPath_).ends_with(".py"))
      return fail(ExitCode::BadUsage, "--sarif would overwrite '" + sarifPath_ + "'; give it a file of its own");
    if (!baselinePath_.empty())
      return llvm::Error::success();
    baselinePath_ = Baseline::usualPathFor(paths_.front());
    ignoresBaseline_ |= !updatesBaseline_ && (!llvm::sys::fs::exists(baselinePath_) || changesKernels(options));
    return llvm::Error::success();
  }

  llvm::Expected<Baseline> updateBaseline(llvm::ArrayRef<FoundFile> files, Survey &survey,
                                          const Options &options) const {
    if (exitCodeOf(survey.reports, options) == ExitCode::InternalFault) {
      printFindings(Terminal::err(), survey.reports, survey.sources);
      return fail(ExitCode::InternalFault, "the baseline is left as it was");
    }
    if (survey.lacksNvrtc)
      return fail(ExitCode::Incomplete, "the baseline is left as it was, since it would lack spills; to have one "
                                        "without them, pass --no-ptxas");
    if (llvm::Error error = Baseline::update(baselinePath_, files, survey))
      return error;
    printNotice("wrote " + baselinePath_ + "; commit it");
    return Baseline::read(baselinePath_);
  }

  Verdict judge(llvm::ArrayRef<FoundFile> files, Survey &survey, const std::optional<Baseline> &baseline,
                const Options &options) const {
    bool lacksFigures = (baseline && baseline->addRegressions(survey) > 0) || survey.hasUncheckedBudget;
    Verdict verdict{.findings = analysis::findingsOf(survey.reports), .baseline = baselinePath_};
    if (baseline)
      verdict.areOld = baseline->match(verdict.findings, survey);
    if (baseline && options.kernel.empty() && !options.gpu && !lacksFigures)
      verdict.gone = std::max<int64_t>(baseline->countFindings(files) - llvm::count(verdict.areOld, true), 0);
    Tally tally = tallyOf(survey.reports, verdict);
    verdict.code = baseline ? exitCodeAgainstBaseline(verdict, tally) : exitCodeOf(survey.reports, options);
    if (lacksFigures && survey.lacksNvrtc) {
      printNotice("without ptxas, the budgets and the baseline cannot be checked for registers, spills and occupancy");
      verdict.code = verdict.code == ExitCode::Clean ? ExitCode::Incomplete : verdict.code;
    }
    if (tally.kernels == 0 && verdict.findings.empty() && allowsEmpty_)
      verdict.code = ExitCode::Clean;
    else if (tally.kernels == 0 && verdict.findings.empty())
      printError(describeNoKernel(paths_));
    return verdict;
  }

  void print(Survey &survey, const Verdict &verdict, llvm::ArrayRef<Diagnostic> mended, const Options &options) const {
    if (options.format == "sarif")
      return writeSarif(llvm::outs(), verdict.findings, verdict.areOld, static_cast<int>(verdict.code));
    if (options.json) {
      llvm::json::Object document = reportJson(survey, verdict, showsTimings_);
      if (fixes_)
        document["fixed"] = llvm::json::Array(
            llvm::map_range(mended, [](const Diagnostic &each) -> llvm::json::Value { return toJson(each); }));
      return printJson(std::move(document));
    }
    Terminal terminal = Terminal::out();
    for (const Diagnostic &finding : mended) {
      terminal.write(describePlace(finding.range) + ": ", Style::Bold);
      terminal.write("fixed[" + nameOf(finding.code) + "] ", Style::Green).write(finding.fixes.front().title).endLine();
    }
    PassingSources sources(survey.sources);
    for (const Diagnostic &finding : verdict.newFindings())
      if (options.format == "github")
        writeAnnotation(llvm::outs(), finding);
      else
        printFinding(terminal, finding, sources.at(finding.range.file));
    if (showsTimings_)
      printTimings(terminal, survey.reports);
    printTally(terminal, tallyOf(survey.reports, verdict), verdict);
  }

  SurveyFlags surveyFlags_;
  std::string baselinePath_;
  std::string sarifPath_;
  bool ignoresBaseline_ = false;
  bool updatesBaseline_ = false;
  bool allowsEmpty_ = false;
  std::vector<std::string> paths_;
  bool fixes_ = false;
  bool skipsPtxas_ = false;
  bool showsTimings_ = false;
};

} // namespace

std::unique_ptr<Command> createCheckCommand() { return std::make_unique<CheckCommand>(); }

} // namespace tw::cli
