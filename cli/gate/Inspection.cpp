#include "cli/gate/Inspection.h"

#include "analysis/fixes/Trial.h"
#include "cuda/Cache.h"
#include "language/Options.h"
#include "language/Records.h"
#include "launch/PlanJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

using analysis::FileBuild;
using analysis::FileReport;
using analysis::KernelBuild;
using analysis::KernelReport;
using language::Choice;

std::string describeValues(const KernelReport &kernel, std::optional<language::ValueSource> only = std::nullopt) {
  std::vector<std::string> texts;
  for (const language::KernelValue &value : kernel.values)
    if (!only || value.source == only)
      texts.push_back(value.name + "=" + value.text);
  return llvm::join(texts, ", ");
}

/// Drops what only `show` and the editor read, so that a large project's reports stay small.
void lighten(KernelReport &kernel) {
  kernel.notes = {};
  kernel.sites = {};
  kernel.foreignSites = {};
  kernel.foreign = {.calls = std::vector<ForeignCall>(!kernel.foreign.isEmpty())};
  for (analysis::LaunchReport &launch : kernel.launches)
    if (launch.ptxas)
      launch.ptxas->localAccesses = {};
}

std::vector<Choice> otherValues(const language::Request &source, const language::Configuration &configuration,
                                bool takesAllRecords) {
  std::vector<Choice> choices;
  std::map<std::pair<std::string, std::string>, size_t> counts;
  for (const language::Case &each : configuration.cases)
    if (size_t number = ++counts[{each.file, each.kernel}]; number > choices.size() + 1)
      choices.push_back({language::caseChoiceKey.str(), std::to_string(number)});
  auto records = takesAllRecords ? llvm::expectedToOptional(readRecords(source, configuration)) : std::nullopt;
  for (const language::Record &record : records ? llvm::ArrayRef(records->records) : llvm::ArrayRef<language::Record>())
    if (!record.hasFailed)
      choices.push_back({language::recordChoiceKey.str(), record.id});
  return choices;
}

class Inspector {
public:
  Inspector(const InspectionRequest &request, const Options &options, language::Request source)
      : request_(request), options_(options), source_(std::move(source)) {}

  llvm::Expected<Inspection> run(bool isNamed) {
    llvm::Expected<FileBuild> file = traceFile(source_, options_);
    if (!file)
      return file.takeError();
    result_.selection = selectionOf(*file);
    if (!isNamed && file->kernels.empty() && !(file->header.usesTileLang && !file->header.diagnostics.empty()))
      return std::move(result_);
    std::vector<std::string> names;
    for (const KernelBuild &kernel : file->kernels) {
      names.push_back(kernel.report.name);
      keys_[kernel.report.range] = language::kernelKey(names, names.size() - 1);
    }
    configuration_ = language::readConfiguration(source_.path, source_.readFile);
    build(*file, source_, options_.option);
    if (request_.isForGate && !keys_.empty())
      if (llvm::Error error = buildOthers())
        return error;
    sayWhichVariants();
    return std::move(result_);
  }

private:
  llvm::Error buildOthers() {
    for (const std::vector<Choice> &choices :
         otherChoices(source_, configuration_, options_, request_.takesAllRecords)) {
      language::Request source = source_;
      llvm::append_range(source.choices, choices);
      FileBuild file = analysis::trace(source);
      // A case or a record may be for no kernel that the file has now.
      if (file.kernels.empty())
        continue;
      if (!file.usageErrors.empty())
        return fail(ExitCode::BadUsage, file.usageErrors.front());
      addCudaFlags(file, options_);
      const Choice &first = choices.front();
      build(file, source, first.kernel == language::targetChoiceKey ? options_.option : first.kernel + first.option);
    }
    return llvm::Error::success();
  }

  /// Only the kernels that have not been built with the same values for the same card.
  void build(FileBuild &file, const language::Request &source, const std::string &option) {
    std::erase_if(file.kernels, [&](const KernelBuild &kernel) {
      return !built_.emplace(kernel.report.range, kernel.report.gpu, describeValues(kernel.report)).second;
    });
    FileReport report = file.header;
    for (KernelBuild &each : file.kernels) {
      KernelBuild kernel = std::move(each);
      Shortfall shortfall =
          advance(kernel, request_.stage, request_.stage >= Stage::Compiled, {.tuning = options_.tuning});
      result_.shortfall.nvrtc = std::max(result_.shortfall.nvrtc, shortfall.nvrtc);
      result_.shortfall.foreign = std::max(result_.shortfall.foreign, shortfall.foreign);
      if (request_.onKernel)
        request_.onKernel(kernel);
      result_.variants.push_back(variantOf(kernel, option));
      report.kernels.push_back(std::move(kernel.report));
    }
    if (result_.report)
      report.diagnostics.clear();
    analysis::confirmFixes(source, options_.tuning, report,
                           [&](const Diagnostic &) { return request_.stage >= Stage::Compiled; });
    for (KernelReport &kernel :
         request_.isForGate ? llvm::MutableArrayRef(report.kernels) : llvm::MutableArrayRef<KernelReport>()) {
      result_.hasUncheckedBudget |= !checkBudgets(kernel, configuration_);
      lighten(kernel);
    }
    if (!result_.report) {
      result_.report = std::move(report);
      return;
    }
    result_.report->frontEndMs += report.frontEndMs;
    llvm::append_range(result_.report->kernels, report.kernels);
    for (const analysis::Ignore &ignore : report.policy.ignores)
      if (llvm::none_of(result_.report->policy.ignores, [&](const analysis::Ignore &known) {
            return known.range == ignore.range && known.code == ignore.code;
          }))
        result_.report->policy.ignores.push_back(ignore);
  }

  Variant variantOf(const KernelBuild &kernel, const std::string &option) {
    Variant variant{keys_[kernel.report.range], option, describeValues(kernel.report, language::ValueSource::Case)};
    if (llvm::StringRef id = option; id.consume_front(language::recordChoiceKey))
      variant.label = "record " + id.str();
    if (kernel.report.status == analysis::Status::Compiled)
      variant.codeHash = cuda::hashContents(kernel.source.text + llvm::formatv("{0}", toJSON(kernel.plan)).str());
    return variant;
  }

  /// A finding that only some of a kernel's variants have says how to get it.
  void sayWhichVariants() {
    constexpr int mostNamed = 3;
    std::vector<KernelReport> &kernels = result_.report->kernels;
    auto keyOf = [](const KernelReport &kernel, const Diagnostic &finding) {
      return std::tuple(kernel.range, finding.range, finding.code,
                        llvm::StringRef(finding.message).split('\n').first.str());
    };
    std::map<SourceRange, size_t> variants;
    std::map<decltype(keyOf(kernels[0], kernels[0].diagnostics[0])), std::pair<size_t, int>> counts;
    for (const KernelReport &kernel : kernels) {
      ++variants[kernel.range];
      for (const Diagnostic &finding : kernel.diagnostics)
        ++counts[keyOf(kernel, finding)].first;
    }
    for (auto [kernel, variant] : llvm::zip_equal(kernels, result_.variants))
      for (Diagnostic &finding : kernel.diagnostics)
        if (auto &[count, named] = counts[keyOf(kernel, finding)];
            count < variants[kernel.range] && ++named <= mostNamed)
          finding.related.push_back({kernel.range, "with " + targetFlagOf(*kernel.gpu) +
                                                       (variant.flags().empty() ? "" : " ") + variant.flags()});
  }

  const InspectionRequest &request_;
  const Options &options_;
  language::Request source_;
  language::Configuration configuration_;
  std::map<SourceRange, std::string> keys_;
  std::set<std::tuple<SourceRange, const Gpu *, std::string>> built_;
  Inspection result_;
};

} // namespace

std::vector<std::vector<Choice>> otherChoices(const language::Request &source,
                                              const language::Configuration &configuration, const Options &options,
                                              bool takesAllRecords) {
  std::vector<std::vector<Choice>> values = {{}}, all;
  for (Choice &choice :
       options.option.empty() ? otherValues(source, configuration, takesAllRecords) : std::vector<Choice>())
    values.push_back({std::move(choice)});
  for (const std::vector<Choice> &choices : values) {
    if (!choices.empty())
      all.push_back(choices);
    for (const Gpu *gpu : options.gpu ? llvm::ArrayRef<const Gpu *>() : llvm::ArrayRef(configuration.targets))
      if (gpu != configuration.gpu)
        all.emplace_back(choices).push_back({language::targetChoiceKey.str(), "", gpu->name.str()});
  }
  return all;
}

std::string targetFlagOf(const Gpu &gpu) {
  return findTarget(gpu.target) == &gpu ? "--target " + gpu.target.str() : "--gpu " + gpu.name.str();
}

std::string Variant::flags() const {
  llvm::StringRef rest = option;
  if (rest.consume_front(language::caseChoiceKey))
    return "--case " + rest.str();
  return rest.consume_front(language::recordChoiceKey) ? "--record " + rest.str() : "";
}

Inspection inspect(const FoundFile &file, const InspectionRequest &request, const Options &options, Sources &sources) {
  llvm::Expected<language::Request> source =
      requestFor({.path = file.path, .readFile = request.readFile}, options, sources);
  llvm::Expected<Inspection> result =
      source ? Inspector(request, options, std::move(*source)).run(file.isNamed) : source.takeError();
  return result ? std::move(*result) : Inspection{.usageError = llvm::toString(result.takeError())};
}

} // namespace tw::cli
