#include "cli/Kernels.h"

#include "analysis/Lowering.h"
#include "analysis/fixes/Trial.h"
#include "analysis/foreign/Job.h"
#include "cli/FindingsText.h"
#include "cli/ReportJson.h"
#include "language/Records.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace tw::cli {
namespace {

using analysis::FileBuild;
using analysis::FileReport;
using analysis::KernelBuild;
using analysis::Status;

llvm::Expected<FileBuild> traceFile(const language::Request &request, const Options &options) {
  FileBuild file = analysis::trace(request);
  for (KernelBuild &kernel : file.kernels) {
    llvm::append_range(kernel.cudaFlags, options.cudaFlags);
    kernel.report.foreign.outerFlags = kernel.cudaFlags;
  }
  // Inputs are meant for one kernel, so with several the mistake to report is that none was chosen.
  bool isAmbiguous = (request.hasAllInputs || !request.inputs.empty()) && options.kernel.empty() &&
                     std::set(file.header.kernelNames.begin(), file.header.kernelNames.end()).size() > 1;
  if (!file.usageErrors.empty() && !isAmbiguous)
    return fail(ExitCode::BadUsage, file.usageErrors.front());
  // What is not a kernel's file may not be Python at all, and one finding says so.
  std::vector<Diagnostic> &findings = file.header.diagnostics;
  if (!file.header.usesTileLang && file.header.kernelNames.empty() && findings.size() > 1)
    findings.erase(findings.begin() + 1, findings.end());
  return file;
}

void checkForeignCode(analysis::KernelReport &kernel) {
  static std::set<std::string> noticesGiven;
  foreign::Verdict verdict = foreign::judge(foreign::jobOf(kernel));
  foreign::addVerdict(kernel, verdict);
  if (!verdict.problem.empty() && noticesGiven.insert(verdict.problem).second)
    printNotice(verdict.problem);
}

/// Returns what is missing if the stage needs NVRTC and there is none.
std::optional<std::string> advance(KernelBuild &kernel, Stage stage, bool isChecked, const passes::Options &options,
                                   const decltype(KernelRequest::afterCompile) &afterCompile = nullptr) {
  if (stage >= Stage::Compiled)
    analysis::compile(kernel, options);
  if (afterCompile && kernel.report.status == Status::Compiled)
    afterCompile(kernel);
  if (isChecked)
    analysis::check(kernel);
  std::optional<std::string> missing = stage >= Stage::Figures ? analysis::assemble(kernel) : std::nullopt;
  // Clang has nothing to add once NVRTC has accepted the kernel.
  if ((isChecked || stage >= Stage::Figures) && !kernel.binary && !kernel.report.foreign.isEmpty())
    checkForeignCode(kernel.report);
  return missing;
}

/// Checks that `--kernel` and each `-D` mean something in at least one file.
class SelectionCheck {
public:
  explicit SelectionCheck(const Options &options) : options_(options) {}

  void add(const FileBuild &file) {
    for (const std::string &name : file.header.kernelNames)
      if (!llvm::is_contained(kernelNames_, name))
        kernelNames_.push_back(name);
    hasKernel_ |= !file.kernels.empty();
    // What is meant may be in the part of the file that does not parse.
    isBroken_ |= file.header.usesTileLang && llvm::any_of(file.header.diagnostics, [](const Diagnostic &finding) {
                   return finding.code == Code::SyntaxError;
                 });
    for (const language::Definition &definition : options_.definitions)
      if (!file.kernels.empty() && !llvm::is_contained(file.unusedDefinitions, definition.name))
        usedDefinitions_.insert(definition.name);
  }

  llvm::Error verdict() const {
    constexpr size_t mostNamesListed = 20;
    if (isBroken_ || kernelNames_.empty())
      return llvm::Error::success();
    if (!hasKernel_)
      return fail(ExitCode::BadUsage,
                  llvm::formatv("no kernel is named '{0}'; choose from {1}{2}", options_.kernel,
                                llvm::join(llvm::ArrayRef(kernelNames_).take_front(mostNamesListed), ", "),
                                kernelNames_.size() > mostNamesListed ? ", ..." : ""));
    for (const language::Definition &definition : options_.definitions)
      if (!usedDefinitions_.contains(definition.name))
        return fail(ExitCode::BadUsage, llvm::formatv("-D {0}: no kernel takes a value named '{0}'", definition.name));
    return llvm::Error::success();
  }

private:
  const Options &options_;
  std::vector<std::string> kernelNames_;
  std::set<std::string> usedDefinitions_;
  bool hasKernel_ = false;
  bool isBroken_ = false;
};

llvm::Error requireOneKernel(FileBuild &file, const Options &options) {
  if (file.kernels.size() <= 1)
    return llvm::Error::success();
  std::set<std::string> names(file.header.kernelNames.begin(), file.header.kernelNames.end());
  if (options.kernel.empty() && names.size() > 1)
    return fail(ExitCode::BadUsage,
                llvm::formatv("{0} has {1} kernels; choose one with --kernel: {2}", file.header.path,
                              file.kernels.size(), llvm::join(file.header.kernelNames, ", ")));
  // As in Python, the last definition of a name is the one that counts.
  const analysis::KernelReport &last = file.kernels.back().report;
  printNotice(llvm::formatv("{0} kernels are named '{1}'; this is the one on line {2}", file.kernels.size(), last.name,
                            last.range.begin.line));
  file.kernels.erase(file.kernels.begin(), file.kernels.end() - 1);
  return llvm::Error::success();
}

bool isBuilt(const analysis::KernelReport &kernel) {
  return kernel.status == Status::Traced || kernel.status == Status::Compiled;
}

/// A kernel with a proven mistake may still give right results by luck, and `check` is the gate for that. So the
/// mistake does not keep a compiled kernel from being built or launched.
void keepWhatMattersToALaunch(analysis::KernelReport &kernel) {
  llvm::erase_if(kernel.diagnostics, [](const Diagnostic &finding) { return finding.severity == Severity::Hint; });
  if (isBuilt(kernel))
    for (Diagnostic &finding : kernel.diagnostics)
      finding.severity = std::max(finding.severity, Severity::Warning);
}

} // namespace

ExitCode exitCodeOf(llvm::ArrayRef<FileReport> reports, const Options &options) {
  bool hasKernel = false;
  bool hasErrors = false;
  bool isIncomplete = false;
  for (const FileReport &report : reports) {
    hasKernel |= !report.kernels.empty();
    // A kernel that is not built says why. If the author has silenced that, it is excused.
    for (const analysis::KernelReport &kernel : report.kernels)
      if (!isBuilt(kernel) && kernel.status != Status::Failed)
        isIncomplete |= llvm::any_of(analysis::findingsOf(kernel, report.policy), [](const Diagnostic &finding) {
          return finding.code == Code::NeedsValues || finding.code == Code::Unsupported;
        });
    for (const Diagnostic &finding : analysis::findingsOf(report)) {
      if (finding.code == Code::InternalError)
        return ExitCode::InternalFault;
      isIncomplete |= finding.code == Code::Unsupported && report.kernels.empty();
      hasErrors |= finding.severity == Severity::Error || (options.strict && finding.severity == Severity::Warning);
    }
  }
  if (hasErrors)
    return ExitCode::Findings;
  return isIncomplete || !hasKernel ? ExitCode::Incomplete : ExitCode::Clean;
}

llvm::Expected<language::Request> requestFor(const KernelRequest &request, const Options &options, Sources &sources) {
  language::FileReader readFile = request.readFile ? request.readFile : readerOf(options.unsaved);
  if (request.readFile)
    sources.readOnlyFrom(request.readFile);
  else
    sources.prefer(options.unsaved);
  llvm::Expected<const analysis::SourceText &> source = sources.read(request.path);
  if (!source)
    return source.takeError();
  std::vector<language::Choice> choices;
  if (llvm::StringRef id = options.option; id.consume_front(language::recordChoiceKey)) {
    choices.push_back({language::recordChoiceKey.str(), id.str()});
  } else if (llvm::StringRef key = options.kernel; !options.option.empty()) {
    key.consume_back("#1");
    choices.push_back({key.str(), options.option});
  }
  return language::Request{.path = request.path,
                           .text = source->text(),
                           .readFile = std::move(readFile),
                           .kernel = options.kernel,
                           .definitions = options.definitions,
                           .gpu = options.gpu,
                           .inputs = request.inputs,
                           .hasAllInputs = request.hasAllInputs,
                           .choices = std::move(choices),
                           .recordsFile = options.recordsFile};
}

llvm::Expected<Survey> surveyFiles(llvm::ArrayRef<FoundFile> files, const Options &options, Stage stage) {
  Survey survey;
  SelectionCheck selection(options);
  std::optional<std::string> missingNvrtc;
  for (const FoundFile &found : files) {
    llvm::Expected<language::Request> request = requestFor({.path = found.path}, options, survey.sources);
    llvm::Expected<FileBuild> file = request ? traceFile(*request, options) : request.takeError();
    if (!file)
      return file.takeError();
    selection.add(*file);
    for (KernelBuild &kernel : file->kernels)
      if (std::optional<std::string> missing =
              advance(kernel, stage, stage >= Stage::Compiled, {.tuning = options.tuning}))
        missingNvrtc = std::move(missing);
    if (found.isNamed || !file->kernels.empty() || (file->header.usesTileLang && !file->header.diagnostics.empty()))
      analysis::confirmFixes(*request, options.tuning, survey.reports.emplace_back(file->report()),
                             [&](const Diagnostic &) { return stage >= Stage::Compiled; });
  }
  if (llvm::Error error = selection.verdict())
    return error;
  if (missingNvrtc)
    printNotice(analysis::describeEstimates(*missingNvrtc));
  return survey;
}

std::string describeNoKernel(llvm::ArrayRef<std::string> paths) {
  return "no kernel found in " + llvm::join(paths, ", ") +
         "; a kernel is a function under @tilelang.jit or @T.prim_func";
}

llvm::Expected<LoadedKernel> loadKernel(const KernelRequest &request, const Options &options) {
  Sources sources;
  llvm::Expected<language::Request> source = requestFor(request, options, sources);
  llvm::Expected<FileBuild> file = source ? traceFile(*source, options) : source.takeError();
  if (!file)
    return file.takeError();
  SelectionCheck selection(options);
  selection.add(*file);
  if (llvm::Error error = selection.verdict())
    return error;
  if (llvm::Error error = requireOneKernel(*file, options))
    return error;

  std::optional<std::string> missingNvrtc;
  for (KernelBuild &kernel : file->kernels) {
    if (request.afterStep && kernel.tileProgram)
      request.afterStep(analysis::importStep, kernel.tileProgram.print());
    missingNvrtc = advance(kernel, request.stage, request.isChecked,
                           {.tuning = options.tuning, .afterPass = request.afterStep}, request.afterCompile);
  }
  FileReport report = file->report();
  // Whatever keeps the command from going on must be told.
  if (!llvm::all_of(report.kernels, isBuilt))
    report.policy = {};
  for (analysis::KernelReport &kernel : report.kernels)
    keepWhatMattersToALaunch(kernel);
  analysis::confirmFixes(*source, options.tuning, report, [&](const Diagnostic &) { return request.isChecked; });
  ExitCode code = exitCodeOf(report, options);
  bool isUsable = exitCodeOf(report, {}) == ExitCode::Clean;
  if (options.json && !isUsable)
    printJson(toJson(report, {}));
  else
    printFindings(Terminal::err(), report, sources);
  if (!isUsable)
    return fail(code, report.kernels.empty() && report.diagnostics.empty() ? describeNoKernel(request.path) : "");
  if (missingNvrtc && request.stage == Stage::Binary)
    return fail(ExitCode::Incomplete, *missingNvrtc);
  if (missingNvrtc)
    printNotice(analysis::describeEstimates(*missingNvrtc));
  return LoadedKernel{std::move(file->kernels.front()), std::move(sources), code};
}

} // namespace tw::cli
