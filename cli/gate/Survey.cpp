#include "cli/gate/Survey.h"

#include "cli/Terminal.h"
#include "cli/gate/InspectionCache.h"
#include "cli/gate/Shelf.h"
#include "cli/gate/Workers.h"
#include "support/Wire.h"

#include "llvm/Support/Threading.h"

#include <array>

namespace tw::cli {
namespace {

Inspection faultOf(const FoundFile &file, std::string reason) {
  analysis::FileReport report{.path = file.path, .usesTileLang = true};
  report.diagnostics.emplace_back(Code::InternalError, Origin{{file.path, {1, 1}, {1, 1}}, {}}, std::move(reason));
  return {.selection = {.isBroken = true}, .report = std::move(report)};
}

void dropDetails(analysis::KernelReport &kernel) {
  std::exchange(kernel.values, {});
  for (analysis::LaunchReport &launch : kernel.launches)
    std::exchange(launch.summary.buffers, {});
}

llvm::Expected<Survey> gather(std::map<size_t, Inspection> inspections, const Options &options, Survey survey) {
  SelectionCheck selection(options);
  std::set<std::string> notices;
  for (auto &[index, inspection] : inspections) {
    if (!inspection.usageError.empty())
      return fail(ExitCode::BadUsage, inspection.usageError);
    selection.add(inspection.selection);
    if (!inspection.shortfall.foreign.empty())
      notices.insert(inspection.shortfall.foreign);
    if (!inspection.shortfall.nvrtc.empty())
      notices.insert(analysis::describeEstimates(inspection.shortfall.nvrtc));
    survey.lacksNvrtc |= !inspection.shortfall.nvrtc.empty();
    survey.hasUncheckedBudget |= inspection.hasUncheckedBudget;
    if (inspection.report) {
      survey.reports.push_back(std::move(*inspection.report));
      survey.variants.push_back(std::move(inspection.variants));
    }
  }
  if (llvm::Error error = selection.verdict())
    return error;
  for (const std::string &notice : notices)
    printNotice(notice);
  return survey;
}

} // namespace

bool mayHoldKernels(const FoundFile &file, const language::FileReader &read) {
  std::optional<std::string> text = file.isNamed ? std::nullopt : read(file.path);
  return !text || llvm::any_of(std::array{"tilelang", "tilewright", "jit", "prim_func", "T.Kernel"},
                               [&](const char *word) { return llvm::StringRef(*text).contains(word); });
}

bool overridesSchedule(const Options &options) {
  std::string given, usual;
  wire::put(given, options.tuning);
  wire::put(usual, passes::Tuning());
  return given != usual;
}

void SurveyFlags::declare(Arguments &arguments) {
  arguments.option("-j,--jobs", "N", jobs, 1, "Work on this many files at once; by default one for each core");
  arguments.option("--time-limit", "SECONDS", secondsPerFile, 1, "Give up on a file that takes this long to compile");
  arguments.flag("--no-cache", skipsCache, "Neither read nor keep the results of earlier checks");
  arguments.flag("--no-ignore", takesIgnored, "Also take the files that .gitignore or `exclude` leaves out");
  arguments.flag("--all-records", takesAllRecords,
                 "Build each kernel for all its recorded calls, and not only the first");
}

int SurveyFlags::jobCount() const {
  return jobs > 0 ? jobs : static_cast<int>(llvm::hardware_concurrency().compute_thread_count());
}

llvm::Expected<Survey> surveyFiles(llvm::ArrayRef<FoundFile> files, const Options &options, Stage stage) {
  Survey survey;
  std::map<size_t, Inspection> inspections;
  for (auto [index, file] : llvm::enumerate(files))
    inspections[index] = inspect(file, {.stage = stage}, options, survey.sources);
  return gather(std::move(inspections), options, std::move(survey));
}

llvm::Expected<Survey> surveyProject(llvm::ArrayRef<FoundFile> files, const Options &options, Stage stage,
                                     const SurveyFlags &flags, const language::FileReader &readFile) {
  InspectionRequest request{stage, /*isForGate=*/true, flags.takesAllRecords, readFile};
  std::optional<InspectionCache> cache;
  if (!flags.skipsCache && !readFile && options.unsaved.empty())
    cache.emplace(request, options);
  language::FileReader read = readFile ? readFile : readerOf(options.unsaved);
  Shelf shelf;
  Workers workers(flags.jobCount(), flags.secondsPerFile);
  for (auto [index, file] : llvm::enumerate(files)) {
    if (!mayHoldKernels(file, read))
      continue;
    if (std::optional<Inspection> known = cache ? cache->load(file) : std::nullopt) {
      shelf.put(index, *known);
      continue;
    }
    auto work = [&] {
      Sources sources;
      std::string bytes;
      wire::put(bytes, cache ? cache->fill(file) : inspect(file, request, options, sources));
      return bytes;
    };
    workers.start(work, [&shelf, files, index](llvm::Expected<std::string> bytes) {
      if (bytes)
        shelf.put(index, std::move(*bytes));
      else
        shelf.put(index, faultOf(files[index], llvm::toString(bytes.takeError())));
    });
  }
  workers.finish();
  if (cache)
    cache->prune();
  std::map<size_t, Inspection> inspections;
  if (llvm::Error error = shelf.takeAll([&](size_t index, Inspection inspection) {
        if (inspection.report && !flags.keepsDetails)
          llvm::for_each(inspection.report->kernels, dropDetails);
        inspections[index] = std::move(inspection);
      }))
    return error;
  Survey survey;
  survey.sources.prefer(options.unsaved);
  return gather(std::move(inspections), options, std::move(survey));
}

} // namespace tw::cli
