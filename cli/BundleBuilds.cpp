// Tracing is cheap and NVRTC is not. So one worker for each file finds its distinct kernels, and then each of those has
// a worker of its own, which keeps all cores busy on a library that has most of its calls in one file.
#include "cli/BundleBuilds.h"

#include "analysis/Identity.h"
#include "cli/gate/Workers.h"
#include "cuda/Cache.h"
#include "language/Records.h"
#include "launch/PlanJson.h"
#include "support/Wire.h"

#include "llvm/Support/FormatVariadic.h"

#include <filesystem>

namespace tw::cli {
namespace {

using analysis::FileReport;
using analysis::KernelBuild;
using analysis::KernelReport;
using analysis::validUtf8;
using Path = std::filesystem::path;

/// What gets one build of a kernel from its file.
struct Recipe {
  std::vector<language::Choice> choices;
  const Gpu *gpu = nullptr;
  std::string kernel;
  SourceRange range;
  std::vector<int64_t> wonAt; ///< As in `exports::BundleEntry`.
};

struct FileRecipes {
  std::string usageError;
  Selection selection;
  std::optional<FileReport> report; ///< With the kernels that could not be traced.
  std::vector<Recipe> recipes;
};

struct Outcome {
  KernelReport report;
  std::optional<exports::BundleEntry> entry;
  std::string lackOfNvrtc;
  std::vector<std::string> notices;
};

analysis::Identity identityOf(const KernelBuild &kernel) {
  return analysis::identityOf(kernel.tileProgram, !kernel.report.foreign.isEmpty(), kernel.cudaFlags);
}

/// Its findings say how another command gets them.
KernelReport verdictOn(KernelReport kernel, llvm::ArrayRef<language::Choice> choices) {
  std::string flags = "with " + targetFlagOf(*kernel.gpu);
  for (const language::Choice &choice : choices)
    if (std::string more = Variant{.option = choice.kernel + choice.option}.flags(); !more.empty())
      flags += " " + more;
  for (Diagnostic &finding : kernel.diagnostics) {
    // Nothing here tries them.
    finding.fixes.clear();
    if (finding.code != Code::NeedsValues || kernel.record.isKnown())
      finding.related.push_back({kernel.range, flags});
  }
  return {.name = std::move(kernel.name),
          .range = std::move(kernel.range),
          .extent = std::move(kernel.extent),
          .gpu = kernel.gpu,
          .status = kernel.status,
          .diagnostics = std::move(kernel.diagnostics)};
}

/// Nothing unless a tuner chose the call's config.
std::optional<int64_t> elementsOfWinner(const language::Record &record) {
  if (llvm::none_of(*record.fields.getArray("calls"), [](const llvm::json::Value &call) {
        return call.getAsObject() && call.getAsObject()->get("tuned");
      }))
    return std::nullopt;
  constexpr double most = 1e18;
  double elements = 0;
  for (const auto &argument : record.launch() ? *record.launch() : llvm::json::Object())
    if (std::optional<language::RecordedTensor> tensor = language::recordedTensorOf(argument.second))
      elements += llvm::product_of(tensor->shape, 1.0);
  return static_cast<int64_t>(std::min(elements, most));
}

class Lister {
public:
  Lister(language::Request source, const Options &options)
      : source_(std::move(source)), options_(options),
        configuration_(language::readConfiguration(source_.path, source_.readFile)) {
    if (auto records = llvm::expectedToOptional(readRecords(source_, configuration_)))
      for (const language::Record &record : records->records)
        if (std::optional<int64_t> elements = elementsOfWinner(record))
          winnersByLine_[record.line] = *elements;
  }

  llvm::Expected<FileRecipes> run(llvm::ArrayRef<const Gpu *> gpus) {
    Options chosen = options_;
    for (const Gpu *gpu : gpus) {
      source_.gpu = chosen.gpu = gpu;
      if (llvm::Error error = add(source_, true))
        return error;
      if (!found_.selection.hasKernel)
        break;
      for (const std::vector<language::Choice> &choices : otherChoices(source_, configuration_, chosen, true)) {
        language::Request other = source_;
        llvm::append_range(other.choices, choices);
        if (llvm::Error error = add(other, false))
          return error;
      }
    }
    return std::move(found_);
  }

private:
  llvm::Error add(const language::Request &request, bool isUsual) {
    analysis::FileBuild file = analysis::trace(request);
    // A case or a record may be for no kernel that the file has now.
    if (!file.usageErrors.empty() && (isUsual || !file.kernels.empty()))
      return fail(ExitCode::BadUsage, file.usageErrors.front());
    addCudaFlags(file, options_);
    if (isUsual && !found_.report && file.header.usesTileLang) {
      found_.selection = selectionOf(file);
      found_.report = file.header;
    }
    for (KernelBuild &kernel : file.kernels) {
      KernelReport &report = kernel.report;
      if (report.status != analysis::Status::Traced) {
        found_.report->kernels.push_back(verdictOn(std::move(report), request.choices));
        continue;
      }
      analysis::Identity identity = identityOf(kernel);
      auto [known, isNew] =
          recipes_.try_emplace({report.range, report.gpu, identity.key, identity.headers}, found_.recipes.size());
      if (isNew)
        found_.recipes.push_back({request.choices, request.gpu, report.name, report.range});
      std::vector<int64_t> &wonAt = found_.recipes[known->second].wonAt;
      // A case that sets the config too is no winner, but a record of the same kernel then comes by its own id.
      auto won = winnersByLine_.find(report.record.begin.line);
      bool isRecord = llvm::none_of(report.values, [](const language::KernelValue &value) {
        return value.source < language::ValueSource::Record;
      });
      if (won != winnersByLine_.end() && isRecord && !llvm::is_contained(wonAt, won->second))
        wonAt.insert(llvm::upper_bound(wonAt, won->second), won->second);
    }
    return llvm::Error::success();
  }

  language::Request source_;
  const Options &options_;
  language::Configuration configuration_;
  std::map<int, int64_t> winnersByLine_;
  std::map<std::tuple<SourceRange, const Gpu *, std::string, std::map<std::string, std::string>>, size_t> recipes_;
  FileRecipes found_;
};

FileRecipes listKernels(const FoundFile &file, llvm::ArrayRef<const Gpu *> gpus, const Options &options) {
  Sources sources;
  llvm::Expected<language::Request> source = requestFor({.path = file.path}, options, sources);
  llvm::Expected<FileRecipes> recipes = source ? Lister(std::move(*source), options).run(gpus) : source.takeError();
  return recipes ? std::move(*recipes) : FileRecipes{.usageError = llvm::toString(recipes.takeError())};
}

exports::BundleEntry entryOf(const KernelBuild &kernel, const analysis::Identity &identity,
                             const language::Request &source) {
  Path file = absolutePath(source.path);
  Path root = language::readConfiguration(source.path, source.readFile).root.value_or(file.parent_path());
  exports::BundleEntry entry{.file = validUtf8(file.lexically_relative(root).string()),
                             .kernel = validUtf8(kernel.report.name),
                             .gpu = kernel.report.gpu->name.str(),
                             .key = identity.key,
                             .sourceSha256 = cuda::hashContents(source.text),
                             .plan = llvm::formatv("{0}", toJSON(kernel.plan)),
                             .cubin = kernel.binary->cubin};
  for (const language::KernelValue &value : kernel.report.values)
    entry.values[validUtf8(value.name)] = validUtf8(value.text);
  for (const auto &[name, sha256] : identity.headers) {
    Path header = absolutePath(name);
    bool isOwn = *header.lexically_relative(root).begin() != "..";
    entry.headers[validUtf8((isOwn ? header.lexically_relative(file.parent_path()) : header).string())] = sha256;
  }
  return entry;
}

llvm::Expected<Outcome> compile(const FoundFile &file, const Recipe &recipe, const Options &options) {
  Sources sources;
  llvm::Expected<language::Request> source = requestFor({.path = file.path}, options, sources);
  if (!source)
    return source.takeError();
  source->choices = recipe.choices;
  source->gpu = recipe.gpu;
  source->kernel = recipe.kernel;
  analysis::FileBuild traced = analysis::trace(*source);
  addCudaFlags(traced, options);
  auto kernel = llvm::find_if(traced.kernels, [&](const KernelBuild &one) { return one.report.range == recipe.range; });
  if (kernel == traced.kernels.end() || !kernel->tileProgram)
    return llvm::createStringError("'" + file.path + "' changed while it was being built");
  analysis::Identity identity = identityOf(*kernel);
  Outcome outcome{.lackOfNvrtc = advance(*kernel, Stage::Binary, true, {.tuning = options.tuning}).nvrtc};
  if (kernel->binary) {
    outcome.entry = entryOf(*kernel, identity, *source);
    outcome.entry->wonAt = recipe.wonAt;
  }
  std::string name = "`" + recipe.kernel + "` in " + file.path;
  if (recipe.wonAt.empty() && llvm::any_of(kernel->report.values, [](const language::KernelValue &value) {
        return value.source == language::ValueSource::Autotune;
      }))
    outcome.notices.push_back(name +
                              " has its first autotune config, which was not timed; to bundle the winner, record "
                              "a run on a GPU or give the config in a case");
  if (!identity.hasAllHeaders)
    outcome.notices.push_back(name + " includes a header that a macro names; after editing that one, build again, "
                                     "since the package cannot see the change");
  outcome.report = verdictOn(std::move(kernel->report), recipe.choices);
  return outcome;
}

template <class Result>
void startWorker(Workers &workers, llvm::function_ref<llvm::Expected<Result>()> work,
                 std::function<void(llvm::Expected<Result>)> receive) {
  using Reply = std::variant<Result, std::string>;
  auto answer = [&] {
    llvm::Expected<Result> result = work();
    std::string bytes;
    wire::put(bytes, result ? Reply(std::move(*result)) : Reply(llvm::toString(result.takeError())));
    return bytes;
  };
  workers.start(answer, [receive = std::move(receive)](llvm::Expected<std::string> bytes) {
    if (!bytes)
      return receive(bytes.takeError());
    llvm::StringRef rest = *bytes;
    auto reply = wire::take<Reply>(rest);
    if (auto *problem = std::get_if<std::string>(&reply))
      return receive(llvm::createStringError(*problem));
    receive(std::get<Result>(std::move(reply)));
  });
}

Diagnostic faultAt(const SourceRange &range, llvm::Error error) {
  return {Code::InternalError, Origin{range, {}}, llvm::toString(std::move(error))};
}

} // namespace

llvm::Expected<BundleBuilds> buildForBundle(llvm::ArrayRef<FoundFile> files, llvm::ArrayRef<const Gpu *> gpus,
                                            const Options &options, const SurveyFlags &flags) {
  std::vector<FileRecipes> found(files.size());
  std::map<std::pair<size_t, size_t>, Outcome> outcomes;
  Workers workers(flags.jobCount(), flags.secondsPerFile);
  for (size_t index = 0; index < files.size(); ++index)
    if (const FoundFile &file = files[index]; mayHoldKernels(file, readerOf(options.unsaved)))
      startWorker<FileRecipes>(
          workers, [&]() -> llvm::Expected<FileRecipes> { return listKernels(file, gpus, options); },
          [&file, &recipes = found[index]](llvm::Expected<FileRecipes> result) {
            if (llvm::Error error = std::move(result).moveInto(recipes))
              recipes.report = FileReport{.path = file.path,
                                          .diagnostics = {faultAt({file.path, {1, 1}, {1, 1}}, std::move(error))}};
          });
  workers.finish();
  SelectionCheck selection(options);
  for (const FileRecipes &recipes : found) {
    if (!recipes.usageError.empty())
      return fail(ExitCode::BadUsage, recipes.usageError);
    selection.add(recipes.selection);
  }
  if (llvm::Error error = selection.verdict())
    return error;

  for (size_t index = 0; index < files.size(); ++index)
    for (size_t number = 0; number < found[index].recipes.size(); ++number) {
      const Recipe &recipe = found[index].recipes[number];
      startWorker<Outcome>(
          workers, [&] { return compile(files[index], recipe, options); },
          [&recipe, &outcome = outcomes[{index, number}]](llvm::Expected<Outcome> result) {
            if (llvm::Error error = std::move(result).moveInto(outcome))
              outcome.report = {.name = recipe.kernel,
                                .range = recipe.range,
                                .diagnostics = {faultAt(recipe.range, std::move(error))}};
          });
    }
  workers.finish();

  BundleBuilds builds;
  for (auto &[place, outcome] : outcomes) {
    if (!outcome.lackOfNvrtc.empty())
      return fail(ExitCode::Incomplete, outcome.lackOfNvrtc);
    found[place.first].report->kernels.push_back(std::move(outcome.report));
    builds.notices.insert(outcome.notices.begin(), outcome.notices.end());
    if (outcome.entry)
      builds.entries.push_back(std::move(*outcome.entry));
  }
  for (FileRecipes &recipes : found)
    if (recipes.report)
      builds.reports.push_back(std::move(*recipes.report));
  return builds;
}

} // namespace tw::cli
