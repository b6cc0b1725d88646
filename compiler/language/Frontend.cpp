#include "language/Frontend.h"

#include "language/Api.h"
#include "language/Recorder.h"
#include "language/checks/Advice.h"
#include "language/checks/SourceChecks.h"
#include "language/values/Chooser.h"
#include "language/values/ConfigValues.h"
#include "language/values/RecordedValues.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

#include <array>
#include <map>

namespace tw::language {
namespace {

constexpr uint64_t maxReadBytes = uint64_t{16} << 20;
constexpr size_t maxKernels = 500;

/// A selected kernel on its way.
struct Job {
  const KernelDefinition *definition;
  Session *session;
  const syntax::Directive *directive;
  GivenValues given;
  Kernel kernel;
  std::unique_ptr<Chooser> chooser;
  std::vector<std::string> missing = {};
};

class Importer {
public:
  explicit Importer(const Request &request) : request_(request), tree_(syntax::parse(request.path, request.text)) {}

  FileResult run() {
    result_.tree = tree_;
    result_.diagnostics = tree_->diagnostics;
    result_.usesTileLang =
        importsTileLang(*tree_) || (tree_->text().empty() && StringRef(request_.text).contains("import tilelang"));
    configuration_ = readConfiguration(request_.path, request_.readFile);
    if (const Gpu *gpu = chosenGpu(targetChoiceKey))
      configuration_.gpu = gpu;
    Session &first = sessionFor(request_.gpu ? *request_.gpu : configuration_.gpu ? *configuration_.gpu : defaultGpu());
    definitions_ = discoverKernels(first.python, first.module);
    if (definitions_.size() > maxKernels) {
      result_.diagnostics.emplace_back(Code::Unsupported, Origin{definitions_[maxKernels].definition()[0].range(), {}},
                                       "only the first 500 kernels of a file are read");
      definitions_.resize(maxKernels);
    }
    for (const KernelDefinition &definition : definitions_)
      result_.kernelNames.push_back(definition.definition().text.str());
    if (result_.hasKernels()) {
      result_.usesTileLang = true;
      result_.usageErrors = configuration_.errors;
      directives_ = syntax::readDirectives(*tree_, result_.diagnostics);
      checkDirectives();
      loadRecords();
      traceSelected();
    }
    if (result_.usesTileLang && request_.kernel.empty())
      checkMacros(first);
    for (const Definition &flag : request_.definitions)
      if (llvm::none_of(sessions_, [&](const auto &entry) { return entry.second.usedDefinitions.contains(flag.name); }))
        result_.unusedDefinitions.push_back(flag.name);
    return std::move(result_);
  }

  std::vector<Option> listOptions(StringRef key) {
    listed_ = key;
    run();
    return std::move(options_);
  }

  std::vector<ConfigList> listConfigs(size_t most) {
    mostConfigs_ = most;
    run();
    return std::move(configLists_);
  }

private:
  void watchConfigs(GivenValues &given) {
    if (size_t index = 0; choiceFor(configChoiceKey) && llvm::to_integer(choiceFor(configChoiceKey)->option, index))
      given.pickConfig = [index](ArrayRef<Value> configs, const SourceRange &) {
        return index < configs.size() ? std::optional(index) : std::nullopt;
      };
    if (!mostConfigs_)
      return;
    given.pickConfig = [this, kernel = configLists_.size()](ArrayRef<Value> configs, const SourceRange &range) {
      configLists_[kernel] = describeConfigs(configs, range, *mostConfigs_);
      return std::nullopt;
    };
    configLists_.emplace_back();
  }

  const Choice *choiceFor(StringRef key) const {
    auto found = llvm::find_if(request_.choices, [&](const Choice &choice) { return choice.kernel == key; });
    return found == request_.choices.end() ? nullptr : &*found;
  }

  const Gpu *chosenGpu(StringRef key) const { return choiceFor(key) ? findGpu(choiceFor(key)->gpu) : nullptr; }
  const Gpu &defaultGpu() const { return chosenGpu("") ? *chosenGpu("") : *findTarget("sm_90a"); }

  std::string keyOf(const KernelDefinition &definition) const {
    return kernelKey(result_.kernelNames, &definition - definitions_.data());
  }

  /// A session with an `owner` serves only that kernel.
  Session &sessionFor(const Gpu &gpu, StringRef owner = {}) {
    Session &session =
        sessions_.try_emplace((gpu.name + " " + owner).str(), request_, configuration_, tree_, gpu).first->second;
    if (request_.recordsEvaluation)
      recorders_.try_emplace(&session, session.python, session.module);
    return session;
  }

  void loadRecords() {
    if (llvm::Error error = readRecords(request_, configuration_).moveInto(records_))
      result_.usageErrors.push_back(llvm::toString(std::move(error)));
    if (!records_.records.empty())
      qualifiedNames_ = qualifiedNames(*tree_);
  }

  static const Record *usualRecord(ArrayRef<const Record *> records) {
    const auto *found = llvm::find_if(records, [](const Record *record) { return !record->fields.get("expected"); });
    return found == records.end() ? nullptr : *found;
  }

  /// The one that the request names by its id, if it is this kernel's.
  const Record *namedRecord(const KernelDefinition &definition) const {
    if (const Choice *choice = choiceFor(recordChoiceKey))
      for (const Record *record : recordsOf(records_, definition, qualifiedNames_))
        if (StringRef(record->id).starts_with(choice->option))
          return record;
    return nullptr;
  }

  /// A kernel's cases are the first that matches it, and those that name the same file and kernel.
  const Case *numberedCase(const KernelDefinition &definition) const {
    const Case *first = chooseCase(configuration_, definition);
    int number = 0;
    if (!first || !choiceFor(caseChoiceKey) || !llvm::to_integer(choiceFor(caseChoiceKey)->option, number))
      return nullptr;
    for (const Case &each : configuration_.cases)
      if (each.kernel == first->kernel && each.file == first->file && --number == 0)
        return &each;
    return nullptr;
  }

  void checkDirectives() {
    for (const syntax::Directive &directive : directives_) {
      std::string problem;
      targetOf(directive, &problem);
      const Node *name = directive.find("kernel");
      if (name &&
          llvm::none_of(definitions_, [&](const KernelDefinition &kernel) { return answersTo(kernel, name->text); }))
        problem = "this directive is ignored: the file has no kernel named `" + name->text.str() + "`";
      if (!problem.empty())
        result_.diagnostics.emplace_back(Code::BadDirective, Origin{directive.range, {}}, problem);
    }
  }

  std::pair<const Gpu *, const char *> chooseTarget(const KernelDefinition &definition, const syntax::Directive *chosen,
                                                    const Case *chosenCase, bool prefersCase) const {
    if (request_.gpu)
      return {request_.gpu, "flag"};
    if (const Gpu *gpu = chosenGpu(keyOf(definition)))
      return {gpu, "choice"};
    if (prefersCase && chosenCase->gpu)
      return {chosenCase->gpu, "configuration"};
    if (const Gpu *gpu = chosen ? targetOf(*chosen) : nullptr)
      return {gpu, "directive"};
    for (const syntax::Directive &directive : llvm::reverse(directives_))
      if (const Gpu *gpu = chooseDirective(directive, definition) ? targetOf(directive) : nullptr)
        return {gpu, "directive"};
    if (const Gpu *gpu = chosenCase && chosenCase->gpu ? chosenCase->gpu : configuration_.gpu)
      return {gpu, "configuration"};
    return {&defaultGpu(), chosenGpu("") ? "setting" : "default"};
  }

  Job prepare(const KernelDefinition &definition) {
    std::string key = keyOf(definition);
    const Choice *choice = choiceFor(key);
    auto chooser = std::make_unique<Chooser>(definition, choice ? StringRef(choice->option) : "", listed_.has_value());
    const syntax::Directive *picked = chooser->pickDirective(directives_);
    const syntax::Directive *directive = picked ? picked : chooseDirective(directives_, definition);
    const Case *pickedCase = chooser->pickCase(configuration_);
    const Case *chosenCase = pickedCase ? pickedCase : numberedCase(definition);
    chosenCase = chosenCase ? chosenCase : chooseCase(configuration_, definition);
    const Node &node = definition.definition();
    Kernel kernel{.name = node.text.str(), .range = node[0].range(), .extent = node.range()};
    std::tie(kernel.gpu, kernel.targetReason) = chooseTarget(definition, directive, chosenCase, pickedCase != nullptr);
    std::vector<const Record *> records = recordsOf(records_, definition, qualifiedNames_);
    const Record *pickedRecord = chooser->pickRecord(records_, records);
    pickedRecord = pickedRecord ? pickedRecord : namedRecord(definition);
    bool looksForCall = chooser->looksFor(ValueSource::CallSite);
    const Record *record = pickedRecord || looksForCall ? pickedRecord : usualRecord(records);
    Session &session = sessionFor(*kernel.gpu, looksForCall || (record && record->fields.get("globals")) ? key : "");
    session.log.watched.insert(definition.chain.begin(), definition.chain.end());
    GivenValues given(session, directive, chosenCase);
    if (pickedCase)
      given.prefer(*pickedCase);
    if (pickedRecord)
      given.preferRecord();
    if (record) {
      given.record = std::make_shared<RecordedValues>(session, records_, *record, definition);
      kernel.record = given.record->range();
    }
    if (looksForCall)
      chooser->pickCall(session, given);
    chooser->watchConfigs(given);
    watchConfigs(given);
    return {&definition, &session, directive, std::move(given), std::move(kernel), std::move(chooser)};
  }

  /// Only a factory whose parameters are all given is sure to gain nothing from a call.
  bool needsCallSite(const Job &job) const {
    if (job.chooser->looksFor(ValueSource::CallSite))
      return false;
    // A plain factory's options are in the source too, where it is compiled.
    if (job.given.record && job.definition->style <= KernelDefinition::Style::Factory)
      return lacksValues(job) || job.given.record->hasOpaqueArguments();
    auto isGiven = [&](const Node *parameter) { return job.given.has(parameter->text); };
    return job.definition->style != KernelDefinition::Style::Factory ||
           llvm::any_of(job.definition->chain,
                        [&](const Node *node) { return !llvm::all_of((*node)[2].children, isGiven); });
  }

  bool lacksValues(const Job &job) const {
    const RecordedValues *record = job.given.record.get();
    return llvm::any_of(requiredNames(*job.definition, request_.inputs.empty() && !record),
                        [&](StringRef name) { return !job.given.has(name) && !(record && record->has(name)); });
  }

  void trace(Job &job) {
    auto recorder = recorders_.find(job.session);
    if (recorder != recorders_.end())
      recorder->second.beginKernel();
    job.missing = specialize(*job.session, *job.definition, job.given, job.kernel);
    if (recorder != recorders_.end())
      job.kernel.evaluation = recorder->second.finishKernel(*job.definition, job.kernel.values);
  }

  void checkSource(Job &job) {
    syntax::Variables variables(*job.definition->chain.front());
    SourceUnit unit{job.definition->definition(), variables, job.kernel.diagnostics};
    if (!variables.isIncomplete()) {
      checkUnreached(unit, *job.session, coverage_);
      checkOneArmedNames(unit, coverage_);
      checkUnusedLocals(unit);
      checkUnusedParameters(unit, *job.definition, job.kernel);
    }
    tryMadeUpValues(unit, *job.session, *job.definition, job.directive, job.missing, job.kernel);
  }

  /// The macros that stand outside every kernel, whether or not one calls them.
  void checkMacros(Session &session) {
    std::vector<Diagnostic> findings;
    for (const Kernel &kernel : result_.kernels)
      llvm::append_range(findings, kernel.diagnostics);
    size_t known = findings.size();
    syntax::walk(*tree_->root, [&](const Node &node) {
      if (!syntax::hasDecorator(node, "macro"))
        return node.kind >= syntax::Kind::Block && !node.is(syntax::Kind::Def);
      if (syntax::Variables variables(node); !variables.isIncomplete()) {
        checkUnreached({node, variables, findings}, session, coverage_);
        checkOneArmedNames({node, variables, findings}, coverage_);
        checkUnusedLocals({node, variables, findings});
      }
      return false;
    });
    llvm::append_range(result_.diagnostics, llvm::drop_begin(findings, known));
  }

  bool isSelected(const KernelDefinition &definition) const {
    if (listed_)
      return keyOf(definition) == *listed_;
    if ((choiceFor(recordChoiceKey) && !namedRecord(definition)) ||
        (choiceFor(caseChoiceKey) && !numberedCase(definition)))
      return false;
    if (auto [name, number] = StringRef(request_.kernel).split('#'); !number.empty())
      return keyOf(definition) == (number == "1" ? name : StringRef(request_.kernel));
    return request_.kernel.empty() ||
           (llvm::is_contained(result_.kernelNames, request_.kernel) ? definition.definition().text == request_.kernel
                                                                     : answersTo(definition, request_.kernel));
  }

  void traceSelected() {
    std::vector<Job> jobs;
    for (const KernelDefinition &definition : definitions_)
      if (isSelected(definition))
        jobs.push_back(prepare(definition));
    for (auto &[name, session] : sessions_) {
      std::vector<WantedCall> wanted;
      for (const Job &job : jobs)
        if (job.session == &session && needsCallSite(job))
          wanted.push_back({job.definition, lacksValues(job) || job.given.record});
      findCallSites(session, wanted);
    }
    for (auto &[name, session] : sessions_)
      llvm::append_values(session.python.observers, &coverage_, &adviser_);
    for (Job &job : jobs)
      trace(job);
    for (auto &[name, session] : sessions_)
      std::erase(session.python.observers, &coverage_);
    for (Job &job : jobs) {
      checkSource(job);
      if (listed_)
        options_ = job.chooser->options();
      // The configs of a kernel with a mistake may not have been reached.
      if (job.chooser->isLost() && job.kernel.status != KernelStatus::Failed)
        job.kernel.diagnostics.emplace_back(Code::NeedsValues, Origin{job.kernel.range, {}}, lostOptionNotice.str());
      result_.kernels.push_back(std::move(job.kernel));
    }
    for (auto &[name, session] : sessions_)
      for (const std::string &error : session.usageErrors)
        if (!llvm::is_contained(result_.usageErrors, error))
          result_.usageErrors.push_back(error);
  }

  const Request &request_;
  std::shared_ptr<const syntax::Tree> tree_;
  Configuration configuration_;
  std::vector<KernelDefinition> definitions_;
  std::vector<syntax::Directive> directives_;
  RecordFile records_;
  llvm::DenseMap<const Node *, std::string> qualifiedNames_;
  Coverage coverage_;
  Adviser adviser_;
  std::map<const Session *, Recorder> recorders_;
  std::map<std::string, Session> sessions_;
  std::optional<StringRef> listed_; ///< The key of the kernel whose options are wanted.
  std::vector<Option> options_;
  std::optional<size_t> mostConfigs_; ///< Set if the autotune lists are wanted.
  std::vector<ConfigList> configLists_;
  FileResult result_;
};

} // namespace

Session::Session(const Request &request, const Configuration &configuration, std::shared_ptr<const syntax::Tree> tree,
                 const Gpu &gpu)
    : request(request), configuration(configuration), python(request.readFile, gpu), log(*python.make<CallLog>()),
      module(python.addModule(std::move(tree), true)) {
  log.readFile = request.readFile;
  installTileLang(python, log);
  python.searchPath = searchPathOf(request.path, configuration);
}

std::optional<std::string> readFromDisk(const std::string &file) {
  llvm::sys::fs::file_status status;
  if (llvm::sys::fs::status(file, status) || !llvm::sys::fs::is_regular_file(status) || status.getSize() > maxReadBytes)
    return std::nullopt;
  auto buffer =
      llvm::MemoryBuffer::getFile(file, /*IsText=*/false, /*RequiresNullTerminator=*/false, /*IsVolatile=*/true);
  return buffer ? std::optional((*buffer)->getBuffer().str()) : std::nullopt;
}

llvm::StringRef nameOf(ValueSource source) {
  constexpr std::array names = {"-D", "input", "directive", "case", "record", "call", "autotune", "default"};
  return names[static_cast<size_t>(source)];
}

FileResult importFile(const Request &request) { return Importer(request).run(); }

std::vector<ConfigList> listConfigs(const Request &request, size_t most) { return Importer(request).listConfigs(most); }

std::vector<Option> listOptions(const Request &request, StringRef kernelKey) {
  return Importer(request).listOptions(kernelKey);
}

} // namespace tw::language
