#include "cli/Kernels.h"

#include "analysis/Lowering.h"
#include "analysis/fixes/Trial.h"
#include "analysis/foreign/Job.h"
#include "cli/FindingsText.h"
#include "cli/ReportJson.h"
#include "cli/Selection.h"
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

void addCudaFlags(FileBuild &file, const Options &options) {
  for (KernelBuild &kernel : file.kernels) {
    llvm::append_range(kernel.cudaFlags, options.cudaFlags);
    kernel.report.foreign.outerFlags = kernel.cudaFlags;
  }
}

llvm::Expected<FileBuild> traceFile(const language::Request &request, const Options &options) {
  FileBuild file = analysis::trace(request);
  addCudaFlags(file, options);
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

Shortfall advance(KernelBuild &kernel, Stage stage, bool isChecked, const passes::Options &options,
                  const decltype(KernelRequest::afterCompile) &afterCompile) {
  if (stage >= Stage::Compiled)
    analysis::compile(kernel, options);
  if (afterCompile && kernel.report.status == Status::Compiled)
    afterCompile(kernel);
  if (isChecked)
    analysis::check(kernel);
  Shortfall shortfall{stage >= Stage::Figures ? analysis::assemble(kernel).value_or("") : ""};
  // Clang has nothing to add once NVRTC has accepted the kernel.
  if ((isChecked || stage >= Stage::Figures) && !kernel.binary && !kernel.report.foreign.isEmpty()) {
    foreign::Verdict verdict = foreign::judge(foreign::jobOf(kernel.report));
    foreign::addVerdict(kernel.report, verdict);
    shortfall.foreign = verdict.problem;
  }
  return shortfall;
}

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
  } else if (id.consume_front(language::caseChoiceKey)) {
    choices.push_back({language::caseChoiceKey.str(), id.str()});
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
  selection.add(selectionOf(*file));
  if (llvm::Error error = selection.verdict())
    return error;
  if (llvm::Error error = requireOneKernel(*file, options))
    return error;

  Shortfall shortfall;
  for (KernelBuild &kernel : file->kernels) {
    if (request.afterStep && kernel.tileProgram)
      request.afterStep(analysis::importStep, kernel.tileProgram.print());
    shortfall = advance(kernel, request.stage, request.isChecked,
                        {.tuning = options.tuning, .afterPass = request.afterStep}, request.afterCompile);
  }
  if (!shortfall.foreign.empty())
    printNotice(shortfall.foreign);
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
  if (!shortfall.nvrtc.empty() && request.stage == Stage::Binary)
    return fail(ExitCode::Incomplete, shortfall.nvrtc);
  if (!shortfall.nvrtc.empty())
    printNotice(analysis::describeEstimates(shortfall.nvrtc));
  return LoadedKernel{std::move(file->kernels.front()), std::move(sources), code};
}

} // namespace tw::cli
