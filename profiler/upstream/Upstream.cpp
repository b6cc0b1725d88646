#include "profiler/upstream/Upstream.h"

#include "launch/PlanJson.h"
#include "profiler/Place.h"
#include "support/Process.h"
#include "support/PythonProgram.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Program.h"

#include <filesystem>

namespace tw::profiler::upstream {

using profiler::fromJSON;

// What the driver answers, beside the plan and its conventions.
namespace reply {

using profiler::fromJSON;

struct Role {
  std::string name;
  int firstThread = 0;
  int threads = 0;
};
TW_JSON(Role, name, firstThread, threads)

struct Launch {
  int64_t staticSharedBytes = 0;
  std::vector<Role> roles;
};
TW_JSON(Launch, staticSharedBytes, roles)

struct Whole {
  std::string error;
  std::string version;
  std::string text;
  std::string numberedText;
  std::string ptx;
  std::string log;
  std::vector<Place> sites;
  std::vector<Launch> launches;
  std::vector<std::string> remarks;
  std::vector<std::string> requirements;
};
TW_JSON(Whole, error, version, text, numberedText, ptx, log, sites, launches, remarks, requirements)

} // namespace reply

namespace {

using llvm::json::Object;

constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> driver[] = {
#include "UpstreamDriver.inc"
};

llvm::Expected<std::string> findPython(llvm::StringRef python) {
  std::string name = choosePython(python);
  llvm::ErrorOr<std::string> program = llvm::sys::findProgramByName(name);
  if (!program || !llvm::sys::fs::can_execute(*program))
    return llvm::createStringError("upstream TileLang needs Python, and there is no '" + name +
                                   "'; name one with --python");
  return *program;
}

llvm::Expected<Object> requestFor(const analysis::KernelBuild &ours) {
  const analysis::KernelReport &report = ours.report;
  launch::LaunchPlan plan{.target = report.gpu->target.str()};
  if (llvm::Error error = ours.tileProgram.signature().moveInto(plan.signature))
    return error;
  llvm::json::Array values;
  for (const language::KernelValue &value : report.values)
    values.push_back(Object{{"name", encode(value.name)},
                            {"text", encode(value.text)},
                            {"isDefault", value.source == language::ValueSource::Default}});
  std::vector<SourceLine> launchLines;
  launchLines.reserve(report.launches.size());
  for (const analysis::LaunchReport &launch : report.launches)
    launchLines.push_back(lineOf(launch.summary.origin.range));
  return Object{{"path", encode(report.range.file)},
                {"line", report.range.begin.line},
                {"kernel", encode(report.name)},
                {"values", std::move(values)},
                {"target", plan.target},
                {"card", Object{{"name", report.gpu->productName},
                                {"capability", report.gpu->capability},
                                {"smCount", report.gpu->smCount},
                                {"sharedBytesPerBlock", report.gpu->maxSharedBytesPerBlock()}}},
                {"plan", launch::toJSON(plan)},
                {"launchLines", encode(launchLines)},
                {"siteFile", cuda::siteFile}};
}

llvm::Expected<ProcessResult> runDriver(const std::string &python, Object request) {
  Object modules;
  llvm::StringRef start;
  for (const auto &[name, text] : driver)
    if (name == "start")
      start = text;
    else
      modules[name] = text;
  return runProcess({python, "-c", start}, [&](llvm::raw_ostream &out) {
    out << llvm::json::Value(std::move(modules)) << '\n' << llvm::json::Value(std::move(request)) << '\n';
  });
}

/// Python gives absolute paths, and our front end spells each as it did the kernel's file.
SourceRange rangeOf(const SourceLine &line, const std::string &kernelFile) {
  std::filesystem::path path(line.path);
  std::error_code ignored;
  if (llvm::sys::fs::equivalent(line.path, kernelFile))
    path = kernelFile;
  else if (path.is_absolute() && std::filesystem::path(kernelFile).is_relative())
    path = path.lexically_proximate(std::filesystem::current_path(ignored));
  return {path.string(), {line.line, 1}, {line.line, 1}};
}

std::vector<cuda::Site> sitesOf(llvm::ArrayRef<Place> places, const std::string &kernelFile) {
  std::vector<cuda::Site> sites;
  for (const Place &place : places) {
    cuda::Site &site = sites.emplace_back(Origin{rangeOf(place.line, kernelFile)}, place.role);
    for (const SourceLine &call : place.calls)
      site.origin.calls.push_back(rangeOf(call, kernelFile));
  }
  return sites;
}

std::string describeGrid(const launch::Launch &launch) {
  llvm::SmallVector<std::string, 3> sizes;
  for (const launch::Expr &size : launch.grid)
    sizes.push_back(size.kind == launch::Expr::Kind::Constant ? std::to_string(size.value) : "?");
  while (sizes.size() > 1 && sizes.back() == "1")
    sizes.pop_back();
  return "(" + llvm::join(sizes, ", ") + (sizes.size() == 1 ? ",)" : ")");
}

void addLaunches(analysis::KernelBuild &kernel, llvm::ArrayRef<reply::Launch> described,
                 const analysis::KernelReport &ours) {
  std::map<std::string, cuda::Resources> resources = cuda::readResources(*kernel.binary);
  for (auto [index, launch, extra] : llvm::enumerate(kernel.plan.variants.front().launches, described)) {
    analysis::LaunchReport &report = kernel.report.launches.emplace_back();
    Origin origin = ours.launches.size() == described.size() ? ours.launches[index].summary.origin : Origin{ours.range};
    report.summary = {.origin = origin,
                      .kernel = launch.kernel,
                      .grid = describeGrid(launch),
                      .threads = launch.threads,
                      .sharedBytes = launch.sharedBytes + extra.staticSharedBytes,
                      .largestFragment = origin};
    for (const reply::Role &role : extra.roles)
      report.summary.roles.push_back({role.name, role.firstThread, role.threads});
    if (resources.contains(launch.kernel))
      report.ptxas = resources[launch.kernel];
  }
}

llvm::Expected<Build> readBuild(const llvm::json::Value &json, llvm::StringRef cubin,
                                const analysis::KernelBuild &ours) {
  reply::Whole whole;
  llvm::json::Path::Root root("reply");
  if (!fromJSON(json, whole, root))
    return root.getError();
  if (!whole.error.empty())
    return llvm::createStringError(whole.error);
  const llvm::json::Value *plan = json.getAsObject()->get("plan");
  const llvm::json::Value *conventions = json.getAsObject()->get("conventions");
  if (!plan || !conventions)
    return llvm::createStringError("the reply has no plan");

  Build built{.version = whole.version, .remarks = whole.remarks, .requirements = whole.requirements};
  analysis::KernelBuild &kernel = built.kernel;
  if (llvm::Error error = launch::parsePlan(*plan).moveInto(kernel.plan))
    return error;
  if (llvm::Error error = launch::parseConventions(*conventions, kernel.plan).moveInto(built.conventions))
    return error;
  const analysis::KernelReport &report = ours.report;
  kernel.runtimeValues = ours.runtimeValues;
  kernel.files = ours.files;
  kernel.binary = {cubin.str(), std::move(whole.ptx), std::move(whole.log)};
  kernel.source = {std::move(whole.text), std::move(whole.numberedText), sitesOf(whole.sites, report.range.file)};
  kernel.report = {.name = report.name,
                   .range = report.range,
                   .extent = report.extent,
                   .gpu = report.gpu,
                   .targetReason = report.targetReason,
                   .values = report.values,
                   .status = analysis::Status::Compiled,
                   .sites = kernel.source.sites,
                   .record = report.record};
  addLaunches(kernel, whole.launches, report);
  return built;
}

} // namespace

llvm::Error Build::check(const launch::Arguments &arguments) const {
  for (auto [precondition, message] : llvm::zip(kernel.plan.variants.front().preconditions, requirements))
    if (precondition.value.evaluate(arguments.values, kernel.report.gpu->smCount).value_or(0) <= 0)
      return llvm::createStringError("TileLang's host code would reject these values: " + message);
  return llvm::Error::success();
}

llvm::Expected<Build> build(const analysis::KernelBuild &ours, llvm::StringRef python) {
  llvm::Expected<std::string> program = findPython(python);
  if (!program)
    return program.takeError();
  llvm::Expected<Object> request = requestFor(ours);
  llvm::Expected<ProcessResult> child = request ? runDriver(*program, std::move(*request)) : request.takeError();
  if (!child)
    return child.takeError();
  auto [header, cubin] = child->output->getBuffer().split('\n');
  std::optional<llvm::json::Value> json = llvm::expectedToOptional(llvm::json::parse(header));
  if (!json) {
    constexpr size_t mostBytesQuoted = 1500;
    llvm::StringRef errors = llvm::StringRef(child->errors).trim().take_back(mostBytesQuoted);
    return cuda::unavailable(llvm::formatv("{0} ended with status {1} before TileLang had built '{2}'{3}{4}", *program,
                                           child->status, ours.report.name, errors.empty() ? "" : ":\n", errors));
  }
  llvm::Expected<Build> built = readBuild(*json, cubin, ours);
  if (!built)
    return cuda::unavailable(llvm::toString(built.takeError()));
  return built;
}

} // namespace tw::profiler::upstream
