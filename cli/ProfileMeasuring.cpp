#include "cli/ProfileMeasuring.h"

#include "analysis/Build.h"
#include "analysis/Hints.h"
#include "cuda/Cache.h"
#include "launch/Resolve.h"
#include "profiler/Guard.h"

#include <charconv>
#include <ctime>

namespace tw::cli {
namespace {

using profiler::Profile;

std::string now() {
  std::time_t time = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M UTC", gmtime_r(&time, &parts))};
}

std::string textOf(const language::RuntimeValue &given) {
  std::array<char, 32> text{};
  auto write = [&](auto number) { return std::to_chars(text.data(), text.data() + text.size(), number).ptr; };
  return {text.data(), std::visit(write, given.value)};
}

profiler::LaunchShape shapeOf(const launch::ResolvedLaunch &launch, const analysis::KernelBuild &kernel,
                              const std::map<std::string, cuda::Resources> &resources) {
  profiler::LaunchShape shape{.kernel = launch.kernel,
                              .blocks = launch.grid[0] * launch.grid[1] * launch.grid[2],
                              .threads = launch.threads,
                              .sharedBytes = launch.sharedBytes};
  std::optional<Occupancy> byColumns;
  // The report describes the first variant, whose launches the others repeat under other names.
  for (const launch::Variant &variant : kernel.plan.variants)
    for (auto [each, report] : llvm::zip(variant.launches, kernel.report.launches))
      if (each.kernel == launch.kernel) {
        shape.line = profiler::lineOf(report.summary.origin.range);
        shape.sharedBytes = std::max(shape.sharedBytes, report.summary.sharedBytes);
        shape.registers = report.registers();
        if (Occupancy planned = report.occupancy(*kernel.report.gpu); planned.limit == "tmem")
          byColumns = planned;
      }
  if (auto found = resources.find(launch.kernel); found != resources.end()) {
    shape.registers = found->second.registers;
    shape.spillBytes = found->second.spillBytes;
  }
  Occupancy occupancy = computeOccupancy(*kernel.report.gpu, shape.threads, shape.sharedBytes, shape.registers);
  if (byColumns && byColumns->blocksPerSm < occupancy.blocksPerSm)
    occupancy = *byColumns;
  shape.blocksPerSm = occupancy.blocksPerSm;
  shape.occupancyLimit = occupancy.limit;
  return shape;
}

class Measurer {
public:
  Measurer(Profile &profile, const Measuring &measuring) : profile_(profile), with_(measuring) {}

  llvm::Error run() {
    bool isReal = !profile_.device.isSimulated;
    total_ = isReal ? 2 + (with_.wantsCounters ? 2 : 0) + (with_.wantsTimeline ? 1 : 0) : 2;
    begin(isReal ? "timing on " + profile_.device.name : "running in the simulator");
    if (llvm::Error error = with_.runner.time(with_.job, with_.arguments).moveInto(profile_.timing))
      return error;
    if (profile_.timing.launches.empty())
      return cuda::unavailable("with these values the grid is empty, so there is nothing to time");
    if (isReal)
      if (llvm::Error error = readHardware())
        return error;
    if (!with_.wantsTimeline && (profile_.samples.total() > 0 || !with_.job.threadProgram))
      return llvm::Error::success();
    total_ = done_ + 1;
    begin("recording the timeline");
    keepGap("timeline", addTimeline());
    return llvm::Error::success();
  }

private:
  void begin(const llvm::Twine &step) { with_.progress.report(step, done_++, total_); }

  void keepGap(const char *what, llvm::Error error) {
    if (error)
      profile_.gaps.push_back({what, llvm::toString(std::move(error))});
  }

  llvm::Error readHardware() {
    begin("sampling");
    llvm::Error error = addSamples();
    if (error.isA<profiler::KernelFailure>())
      return error;
    keepGap("samples", std::move(error));
    if (!with_.wantsCounters)
      return llvm::Error::success();
    // One permission covers all three.
    if (!profile_.gaps.empty() && llvm::StringRef(profile_.gaps.back().why).contains("ERR_NVGPUCTRPERM")) {
      for (const char *what : {"counters", "traffic"})
        profile_.gaps.push_back({what, profile_.gaps.back().why});
      return llvm::Error::success();
    }
    // These replay or patch the kernel, so a time limit that they pass is not the kernel's fault.
    begin("reading the counters");
    keepGap("counters", with_.runner.count(with_.job, with_.arguments).moveInto(profile_.counters));
    begin("counting bank conflicts and sectors");
    keepGap("traffic", addTraffic());
    return llvm::Error::success();
  }

  int64_t passNanoseconds() const { return profiler::summarize(profile_.timing.launches).medianNanoseconds; }

  llvm::Error addSamples() {
    auto sampled = with_.runner.sample(with_.job, with_.arguments, passNanoseconds());
    if (!sampled)
      return sampled.takeError();
    llvm::Expected<cuda::LineTable> table = cuda::LineTable::read(sampled->cubin);
    if (!table)
      return table.takeError();
    profile_.samples = profiler::attribute(sampled->found, *table, with_.kernel.source.sites);
    if (profile_.samples.total() == 0)
      return cuda::unavailable("the sampler caught no warp of this kernel; try larger sizes");
    return llvm::Error::success();
  }

  llvm::Error addTraffic() {
    auto counted = with_.runner.traffic(with_.job, with_.arguments);
    if (!counted)
      return counted.takeError();
    llvm::Expected<cuda::LineTable> table = cuda::LineTable::read(counted->cubin);
    if (!table)
      return table.takeError();
    profile_.traffic = profiler::attribute(counted->found, *table, with_.kernel.source.sites);
    return llvm::Error::success();
  }

  llvm::Error addTimeline() {
    return profiler::recordTimeline(with_.runner, with_.kernel, with_.job, with_.arguments, profile_.timing)
        .moveInto(profile_.timeline);
  }

  Profile &profile_;
  const Measuring &with_;
  int done_ = 0;
  int total_ = 0;
};

} // namespace

llvm::Error describeKernel(Profile &profile, const analysis::KernelBuild &kernel, const launch::Arguments &arguments) {
  const analysis::KernelReport &report = kernel.report;
  profile.kernel = report.name;
  profile.definition = profiler::lineOf(report.range);
  profile.firstLine = report.extent.begin.line;
  profile.lastLine = analysis::lastLineOf(report.extent);
  profile.target = report.gpu->target;
  profile.measuredAt = now();
  for (const language::KernelValue &value : report.values)
    profile.values.push_back({value.name, value.text});
  for (const language::RuntimeValue &value : kernel.runtimeValues)
    if (!llvm::is_contained(llvm::map_range(report.values, std::mem_fn(&language::KernelValue::name)), value.name))
      profile.values.push_back({value.name, textOf(value)});
  for (const analysis::Hint &hint : analysis::decisionHints(report))
    if (hint.kind != analysis::HintKind::Buffer)
      profile.choices.push_back({profiler::lineOf(hint.origin.range), hint.summary});

  std::map<std::string, cuda::Resources> resources;
  if (kernel.binary) {
    profile.cubinSha256 = cuda::hashContents(kernel.binary->cubin);
    resources = cuda::readResources(*kernel.binary);
  }
  auto launches = launch::resolveLaunches(kernel.plan, arguments.values, profile.device.smCount);
  if (!launches)
    return launches.takeError();
  for (const launch::ResolvedLaunch &launch : *launches)
    profile.launches.push_back(shapeOf(launch, kernel, resources));
  return llvm::Error::success();
}

llvm::Error measure(Profile &profile, const Measuring &measuring) {
  llvm::Error error = Measurer(profile, measuring).run();
  if (!error.isA<profiler::KernelFailure>() || !measuring.job.threadProgram)
    return error;
  measuring.progress.report("the kernel failed; running it again to see where");
  return profiler::explainFailure(std::move(error), measuring.runner, measuring.kernel, measuring.job,
                                  measuring.arguments);
}

} // namespace tw::cli
