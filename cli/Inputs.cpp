#include "cli/Inputs.h"

#include "cli/InputFunction.h"
#include "cli/Launching.h"
#include "cli/RandomInputs.h"
#include "cli/RecordedInputs.h"
#include "launch/PlanJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>
#include <set>

namespace tw::cli {

using launch::Parameter;

struct Inputs::State {
  std::mutex mutex;
  UserFunction function;
  std::shared_ptr<const GivenInputs> given;
  std::shared_ptr<RecordedInputs> recorded; ///< Of the first kernel that has a record, so that all get the same.
  std::vector<language::TensorArgument> shapes;
  bool usesContents = false;       ///< Whether the record gave any of the last kernel's tensors.
  std::vector<std::string> seeded; ///< The tensors of the last kernel that were left to the seed.

  std::mutex sharedMutex;
  std::string sharedKey;
  std::shared_ptr<const GivenInputs> sharedGiven;
  std::shared_ptr<const launch::Arguments> shared;
};

/// A kernel's parameters, and what was given for each.
struct Inputs::Binding {
  /// An input that is left to the seed is scratch here, so that binding allocates it.
  launch::Signature signature;
  std::vector<size_t> seeded;
  launch::Scalars scalars;
  std::shared_ptr<const GivenInputs> given;
  std::vector<const GivenInputs::Entry *> tensors;

  llvm::Expected<launch::Arguments> allocate() const {
    std::vector<launch::Input> inputs;
    inputs.reserve(tensors.size());
    for (const GivenInputs::Entry *entry : tensors)
      inputs.push_back({entry->label, *entry->tensor});
    return launch::bindArguments(signature, std::move(inputs), scalars);
  }

  llvm::Expected<launch::Arguments> make(int seed) const {
    llvm::Expected<launch::Arguments> arguments = allocate();
    if (arguments)
      for (auto [ordinal, index] : llvm::enumerate(seeded))
        fillQuickly(arguments->tensors[index], seed, ordinal);
    return arguments;
  }

  /// The same for bindings that give the same arguments from the same `given`.
  std::string key() const {
    launch::LaunchPlan plan{.signature = signature};
    std::string text = llvm::formatv("{0}", toJSON(plan));
    for (const Parameter &parameter : signature.parameters)
      if (auto value = scalars.find(parameter.name); value != scalars.end())
        text += " " + value->first + "=" + value->second;
    return text;
  }
};

namespace {

/// Empty unless every input tensor is given. With no signature, tensors by name are taken to be in call order.
std::vector<language::TensorArgument> shapesOf(const GivenInputs &given, const launch::Signature *signature) {
  std::vector<const GivenInputs::Entry *> tensors;
  if (given.isByName && signature) {
    auto assigned = llvm::expectedToOptional(assign(given, *signature));
    for (auto [index, parameter] : llvm::enumerate(signature->parameters))
      if (parameter.kind == Parameter::Kind::Input)
        tensors.push_back(assigned ? (*assigned)[index] : nullptr);
  } else {
    for (const GivenInputs::Entry &entry : given.entries)
      if (entry.number.empty())
        tensors.push_back(&entry);
  }
  std::vector<language::TensorArgument> shapes;
  for (const GivenInputs::Entry *entry : tensors) {
    if (!entry || !entry->tensor)
      return {};
    shapes.push_back({entry->tensor->shape, entry->tensor->dtype});
  }
  return shapes;
}

/// Nothing where `loadKernel` is about to say what is wrong.
std::optional<analysis::KernelBuild> traceForValues(const std::string &path, const Options &options) {
  Sources sources;
  std::optional<language::Request> request = llvm::expectedToOptional(requestFor({.path = path}, options, sources));
  if (!request)
    return std::nullopt;
  analysis::FileBuild file = analysis::trace(*request);
  std::set names(file.header.kernelNames.begin(), file.header.kernelNames.end());
  if (file.kernels.empty() || !file.usageErrors.empty() || (options.kernel.empty() && names.size() > 1))
    return std::nullopt;
  return std::move(file.kernels.back());
}

} // namespace

bool hasRecord(const std::string &kernelFile, const Options &options) {
  language::Request request{.path = kernelFile, .recordsFile = options.recordsFile};
  auto records =
      llvm::expectedToOptional(readRecords(request, language::readConfiguration(kernelFile, request.readFile)));
  std::optional<analysis::KernelBuild> kernel =
      records && !records->records.empty() ? traceForValues(kernelFile, options) : std::nullopt;
  return kernel && kernel->report.record.isKnown();
}

Inputs::Inputs() : state_(std::make_shared<State>()) {}

void Inputs::declare(Arguments &arguments) {
  arguments.option("--in", "A.npy", paths, "The input tensors in call order; without it, floats are random");
  arguments.option("--inputs", "FUNC", function,
                   "Run this Python function for the inputs: NAME in FILE, other.py:NAME or module:NAME",
                   Arguments::Optional);
  arguments.option("--seed", "N", seed, 0, "Seeds the random inputs");
  arguments.option("--python", "PROGRAM", python, "The Python that runs your code (default: python3)",
                   Arguments::Optional);
}

llvm::Error Inputs::load(const std::string &kernelFile, const Options &options) {
  if (!paths.empty() && !function.empty())
    return fail(ExitCode::BadUsage, "--in and --inputs both give the inputs; choose one");
  state_ = std::make_shared<State>();
  state_->function = {"inputs_driver", "--inputs", "the input function", function, python, kernelFile, options.unsaved};
  GivenInputs given{.isByName = paths.empty()};
  std::optional<launch::Signature> signature;
  if (function.empty()) {
    llvm::Expected<std::vector<launch::Input>> files = readInputs(paths);
    if (!files)
      return files.takeError();
    for (launch::Input &file : *files)
      given.entries.push_back({.label = std::move(file.label), .tensor = std::move(file.tensor)});
  } else {
    std::optional<analysis::KernelBuild> kernel = traceForValues(kernelFile, options);
    if (!kernel)
      return llvm::Error::success();
    if (llvm::Error error = callInputFunction(state_->function, *kernel, seed).moveInto(given)) {
      if (kernel->report.status != analysis::Status::Failed)
        return error;
      // The kernel's own mistake is the likelier cause, and is about to be told.
      llvm::consumeError(std::move(error));
      return llvm::Error::success();
    }
    if (kernel->tileProgram)
      signature = llvm::expectedToOptional(kernel->tileProgram.signature());
  }
  state_->shapes = shapesOf(given, signature ? &*signature : nullptr);
  state_->given = std::make_shared<const GivenInputs>(std::move(given));
  return llvm::Error::success();
}

std::vector<language::TensorArgument> Inputs::shapes() const { return state_->shapes; }

llvm::Expected<Inputs::Binding> Inputs::prepare(const analysis::KernelBuild &kernel) const {
  std::lock_guard lock(state_->mutex);
  if (!state_->given || !state_->given->suits(kernel)) {
    llvm::Expected<GivenInputs> given = state_->function.function.empty()
                                            ? GivenInputs{.isByName = true}
                                            : callInputFunction(state_->function, kernel, seed);
    if (!given)
      return given.takeError();
    state_->given = std::make_shared<const GivenInputs>(std::move(*given));
  }
  Binding binding{.signature = kernel.plan.signature, .scalars = scalarsOf(kernel), .given = state_->given};
  llvm::Expected<std::vector<const GivenInputs::Entry *>> assigned = assign(*binding.given, binding.signature);
  if (!assigned)
    return assigned.takeError();
  if (!state_->recorded && paths.empty() && function.empty() && kernel.report.record.isKnown())
    if (llvm::Error error = RecordedInputs::load(kernel.report.record).moveInto(state_->recorded))
      return error;
  RecordedInputs *recorded = state_->recorded.get();
  if (recorded)
    recorded->addSymbols(binding.signature, binding.scalars);
  state_->seeded.clear();
  for (auto [index, parameter, entry] : llvm::enumerate(binding.signature.parameters, *assigned)) {
    if (recorded && parameter.kind == Parameter::Kind::Input && recorded->isAbsent(parameter))
      parameter.kind = Parameter::Kind::Scratch;
    if (recorded && parameter.kind == Parameter::Kind::Input)
      if (llvm::Error error = recorded->contentsOf(binding.signature, parameter, binding.scalars).moveInto(entry))
        return error;
    if (entry && entry->tensor) {
      binding.tensors.push_back(entry);
    } else if (entry && !entry->number.empty()) {
      binding.scalars.try_emplace(parameter.name, entry->number);
    } else if (parameter.kind == Parameter::Kind::Input) {
      if (!isFloat(parameter.dtype))
        return fail(
            ExitCode::BadUsage,
            "'" + parameter.name + "' is a tensor of " + nameOf(parameter.dtype) + ", and only floats are made up; " +
                (function.empty() ? "pass every input with --in, or name a function that gives it with --inputs, "
                                    "or record a call"
                                  : "return it from " + function));
      parameter.kind = Parameter::Kind::Scratch;
      binding.seeded.push_back(index);
      state_->seeded.push_back(parameter.name);
    }
  }
  state_->usesContents = !binding.tensors.empty();
  return binding;
}

llvm::Error Inputs::check(const analysis::KernelBuild &kernel) const {
  llvm::Expected<Binding> binding = prepare(kernel);
  if (!binding)
    return binding.takeError();
  // What is not given cannot be wrong, so it shrinks to one element.
  for (Parameter &parameter : binding->signature.parameters)
    if (parameter.kind != Parameter::Kind::Input)
      parameter.shape = parameter.strideElements = {};
  return binding->allocate().takeError();
}

llvm::Expected<launch::Arguments> Inputs::bind(const analysis::KernelBuild &kernel) const {
  llvm::Expected<Binding> binding = prepare(kernel);
  return binding ? binding->make(seed) : binding.takeError();
}

llvm::Expected<std::shared_ptr<const launch::Arguments>> Inputs::share(const analysis::KernelBuild &kernel) const {
  llvm::Expected<Binding> binding = prepare(kernel);
  if (!binding)
    return binding.takeError();
  std::string key = binding->key();
  std::lock_guard lock(state_->sharedMutex);
  if (!state_->shared || state_->sharedKey != key || state_->sharedGiven != binding->given) {
    state_->shared.reset();
    llvm::Expected<launch::Arguments> arguments = binding->make(seed);
    if (!arguments)
      return arguments.takeError();
    state_->shared = std::make_shared<const launch::Arguments>(std::move(*arguments));
    state_->sharedKey = std::move(key);
    state_->sharedGiven = binding->given;
  }
  return state_->shared;
}

std::string Inputs::describe() const {
  if (!paths.empty())
    return llvm::join(paths, ", ");
  std::string seedText = "seed " + std::to_string(seed);
  std::lock_guard lock(state_->mutex);
  if (state_->recorded && !state_->usesContents)
    return "standard normal, " + seedText + ", for " + state_->recorded->describe();
  if (state_->recorded)
    return "from " + state_->recorded->describe() +
           (state_->seeded.empty() ? ""
                                   : ", but " + llvm::join(state_->seeded, ", ") + " standard normal, " + seedText);
  if (function.empty())
    return "standard normal, " + seedText;
  return "from " + function + "(), " +
         (state_->seeded.empty() ? "" : "but " + llvm::join(state_->seeded, ", ") + " standard normal, ") + seedText;
}

} // namespace tw::cli
