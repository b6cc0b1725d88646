#include "analysis/Build.h"

#include "analysis/Crash.h"
#include "analysis/Pictures.h"
#include "analysis/Rejection.h"
#include "analysis/Spills.h"
#include "analysis/checks/Checks.h"
#include "analysis/fixes/Budgets.h"
#include "analysis/foreign/Spans.h"
#include "language/Configuration.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <chrono>
#include <set>

namespace tw::analysis {
namespace {

/// Stores the length of its life.
class Stopwatch {
public:
  explicit Stopwatch(double &milliseconds) : milliseconds_(milliseconds) {}
  ~Stopwatch() { milliseconds_ = std::chrono::duration<double, std::milli>(Clock::now() - start_).count(); }
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;

private:
  using Clock = std::chrono::steady_clock;

  double &milliseconds_;
  Clock::time_point start_ = Clock::now();
};

Status statusOf(language::KernelStatus status) {
  switch (status) {
  case language::KernelStatus::Traced:
    return Status::Traced;
  case language::KernelStatus::Failed:
    return Status::Failed;
  case language::KernelStatus::NeedsValues:
    return Status::NeedsValues;
  case language::KernelStatus::Unsupported:
    return Status::Unsupported;
  }
  llvm_unreachable("unknown status");
}

/// What has no place of its own is the whole kernel's.
void addFindings(KernelReport &kernel, std::vector<Diagnostic> findings) {
  for (Diagnostic &finding : findings) {
    if (!finding.range.isKnown())
      finding.range = kernel.range;
    llvm::erase_if(finding.related, [](const RelatedPlace &place) { return !place.range.isKnown(); });
    kernel.diagnostics.push_back(std::move(finding));
  }
}

KernelBuild beginBuild(language::Kernel kernel) {
  KernelBuild build{.report = {.name = std::move(kernel.name),
                               .range = std::move(kernel.range),
                               .extent = std::move(kernel.extent),
                               .gpu = kernel.gpu,
                               .targetReason = std::move(kernel.targetReason),
                               .values = std::move(kernel.values),
                               .status = statusOf(kernel.status),
                               .evaluation = std::move(kernel.evaluation)},
                    .tileProgram = std::move(kernel.program),
                    .runtimeValues = std::move(kernel.runtimeValues)};
  build.report.record = std::move(kernel.record);
  build.report.foreign = std::move(kernel.foreign);
  addFindings(build.report, std::move(kernel.diagnostics));
  return build;
}

} // namespace

FileReport FileBuild::report() const {
  FileReport whole = header;
  for (const KernelBuild &kernel : kernels)
    whole.kernels.push_back(kernel.report);
  return whole;
}

FileBuild trace(const language::Request &request) {
  Activity activity("reading " + request.path);
  FileBuild file;
  language::FileResult result;
  std::set<std::string> commented;
  std::map<std::string, std::string> imported;
  if (mayHaveIgnores(request.text))
    commented.insert(request.path);
  {
    Stopwatch stopwatch(file.header.frontEndMs);
    language::Request watched = request;
    watched.readFile = [&](const std::string &path) {
      std::optional<std::string> text = request.readFile(path);
      if (text && path.ends_with(".py") && mayHaveIgnores(*text))
        commented.insert(path);
      if (text && path.ends_with(".py"))
        imported[path] = *text;
      return text;
    };
    result = language::importFile(watched);
  }
  file.header.path = request.path;
  file.header.kernelNames = std::move(result.kernelNames);
  file.header.diagnostics = std::move(result.diagnostics);
  file.header.usesTileLang = result.usesTileLang;
  file.usageErrors = std::move(result.usageErrors);
  file.unusedDefinitions = std::move(result.unusedDefinitions);
  for (language::Kernel &kernel : result.kernels)
    file.kernels.push_back(beginBuild(std::move(kernel)));
  if (!file.header.usesTileLang)
    return file;
  language::Configuration configuration = language::readConfiguration(request.path, request.readFile);
  auto files = std::make_shared<syntax::Forest>(
      [request](const std::string &path) { return path == request.path ? request.text : request.readFile(path); });
  files->add(result.tree);
  for (KernelBuild &kernel : file.kernels) {
    kernel.cudaFlags = configuration.cudaFlags;
    kernel.files = files;
    kernel.report.foreign.outerFlags = configuration.cudaFlags;
    for (ForeignText &pasted : kernel.report.foreign.texts)
      foreign::findSpans(pasted, *files, imported);
  }
  file.header.policy.severities = std::move(configuration.severities);
  for (const std::string &path : commented)
    if (const syntax::Tree *tree = files->treeOf(path))
      llvm::append_range(file.header.policy.ignores, readIgnores(*tree));
  return file;
}

Translation translate(KernelBuild &kernel, const passes::Options &options) {
  KernelReport &report = kernel.report;
  Activity activity("compiling " + report.name + " in " + report.range.file);
  Translation result;
  {
    Stopwatch stopwatch(report.timings.passesMs);
    std::optional<Activity> step;
    passes::Options watched = options;
    watched.beforePass = [&](llvm::StringRef pass) {
      step.emplace("running the pass `" + pass + "` on " + report.name + " in " + report.range.file);
      return !options.beforePass || options.beforePass(pass);
    };
    watched.onPlacement = [&](const passes::Placement &placement) { result.placements.push_back(placement); };
    result.compilation = passes::compile(kernel.tileProgram, *report.gpu, watched);
  }
  if (result.compilation.threadProgram) {
    Stopwatch stopwatch(report.timings.printMs);
    result.source = cuda::print(result.compilation.threadProgram, kernel.cudaFlags);
  }
  return result;
}

void adopt(KernelBuild &kernel, Translation translation) {
  KernelReport &report = kernel.report;
  passes::Compilation &compilation = translation.compilation;
  kernel.placements = std::move(translation.placements);
  for (passes::LaunchSummary &launch : compilation.launches)
    report.launches.push_back({std::move(launch)});
  report.notes = std::move(compilation.notes);
  if (report.evaluation)
    llvm::append_range(report.pictures, llvm::map_range(kernel.placements, pictureOf));
  for (Diagnostic &finding : compilation.diagnostics)
    if (finding.severity == Severity::Hint)
      kernel.hints.push_back(std::move(finding));
    else
      addFindings(report, {std::move(finding)});
  if (!translation.source) {
    auto isError = [](const Diagnostic &finding) { return finding.severity == Severity::Error; };
    report.status = llvm::any_of(report.diagnostics, isError) ? Status::Failed : Status::Unsupported;
    return;
  }
  kernel.threadProgram = std::move(compilation.threadProgram);
  kernel.plan = std::move(compilation.plan);
  kernel.source = std::move(*translation.source);
  report.foreignSites = std::exchange(kernel.source.foreignSites, {});
  report.sites = kernel.source.sites;
  report.status = Status::Compiled;
}

void compile(KernelBuild &kernel, const passes::Options &options) {
  if (kernel.report.status == Status::Traced)
    adopt(kernel, translate(kernel, options));
}

void check(KernelBuild &kernel) {
  KernelReport &report = kernel.report;
  Activity activity("checking " + report.name + " in " + report.range.file);
  Stopwatch stopwatch(report.timings.checksMs);
  proposeFixes(kernel);
  if (!kernel.tileProgram)
    return;
  report.isChecked = true;
  if (report.status == Status::Compiled)
    addFindings(report, std::exchange(kernel.hints, {}));
  addFindings(report,
              checks::check(kernel.tileProgram, kernel.threadProgram, kernel.placements, *report.gpu, *kernel.files));
}

Assembly runNvrtc(const cuda::Source &source, llvm::StringRef target, std::optional<cuda::Binary> &binary) {
  Assembly assembly;
  {
    Stopwatch stopwatch(assembly.milliseconds);
    if (llvm::Error error = cuda::compile(source, target).moveInto(binary)) {
      assembly.outcome = error.isA<cuda::Unavailable>() ? Assembly::Outcome::Unavailable : Assembly::Outcome::Rejected;
      assembly.problem = llvm::toString(std::move(error));
    } else {
      assembly.resources = cuda::readResources(*binary);
    }
  }
  return assembly;
}

void addAssembly(KernelReport &kernel, const Assembly &assembly) {
  kernel.timings.nvrtcMs = assembly.milliseconds;
  // NVRTC has the last word, but Clang says better what is wrong.
  if (assembly.outcome == Assembly::Outcome::Done && !kernel.foreign.findings.empty()) {
    for (const Diagnostic &overruled : std::exchange(kernel.foreign.findings, {}))
      std::erase(kernel.diagnostics, overruled);
    kernel.status = Status::Compiled;
  }
  if (assembly.outcome == Assembly::Outcome::Rejected && kernel.foreign.findings.empty()) {
    Diagnostic finding = explainRejection(kernel, assembly.problem);
    kernel.status = finding.code == Code::Unsupported ? Status::Unsupported : Status::Failed;
    addFindings(kernel, {std::move(finding)});
  }
  for (LaunchReport &launch : kernel.launches) {
    auto found = assembly.resources.find(launch.summary.kernel);
    if (found == assembly.resources.end())
      continue;
    launch.ptxas = found->second;
  }
  if (assembly.outcome == Assembly::Outcome::Done)
    reportSpills(kernel);
}

std::optional<std::string> assemble(KernelBuild &kernel) {
  if (kernel.report.status != Status::Compiled)
    return std::nullopt;
  Activity activity("running NVRTC on " + kernel.report.name + " in " + kernel.report.range.file);
  Assembly assembly = runNvrtc(kernel.source, kernel.report.gpu->target, kernel.binary);
  addAssembly(kernel.report, assembly);
  if (assembly.outcome == Assembly::Outcome::Unavailable)
    return assembly.problem;
  return std::nullopt;
}

std::string describeEstimates(llvm::StringRef missing) {
  return "registers are estimated and spills are not checked: " + missing.str();
}

} // namespace tw::analysis
