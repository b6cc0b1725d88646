// `tl-analyze run`: one kernel on tensors from .npy files or random ones, in the simulator or on a GPU.
#include "cli/FindingsText.h"
#include "cli/Inputs.h"
#include "cli/Kernels.h"
#include "cli/Launching.h"
#include "cli/Progress.h"
#include "cli/ReportJson.h"
#include "cli/RunComparison.h"
#include "cli/RunExecution.h"
#include "cli/RunReference.h"
#include "cli/RunWatch.h"
#include "launch/Npy.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

constexpr llvm::StringLiteral onTile = "tile";
constexpr llvm::StringLiteral onSim = "sim";
constexpr llvm::StringLiteral onGpu = "gpu";

/// A tensor that the run gives back.
struct Result {
  size_t parameter;
  std::string path; ///< Empty without `--out-dir`.
};

/// All that a run has to tell.
struct Outcome {
  std::vector<Diagnostic> findings;
  sim::Observations observations;
  std::vector<Result> results;
  std::vector<Comparison> comparisons;

  bool hasFinished() const { return findings.empty() || findings.back().severity == Severity::Warning; }
};

llvm::Expected<std::array<int64_t, 3>> parseBlock(llvm::StringRef text) {
  llvm::SmallVector<llvm::StringRef, 3> parts;
  text.split(parts, ',');
  std::array<int64_t, 3> block{};
  bool isValid = parts.size() <= block.size();
  for (auto [part, index] : llvm::zip(parts, block))
    isValid &= llvm::to_integer(part.trim(), index, 10) && index >= 0;
  if (!isValid)
    return fail(ExitCode::BadUsage, "--block takes up to three indices, as in 2,0, not '" + text + "'");
  return block;
}

class RunCommand : public Command {
public:
  const char *name() const override { return "run"; }
  const char *summary() const override { return "Run a kernel on .npy files, in the simulator or on a GPU"; }

  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path_, "A Python file with a kernel");
    arguments.choice("--on", where_, {onTile.str(), onSim.str(), onGpu.str()},
                     "Simulate the program as written, simulate the generated code, or use a GPU");
    runnerFlags_.declareRunner(arguments);
    arguments.option("--time-limit", "SECONDS", runnerFlags_.timeLimitSeconds, 1,
                     "With --on gpu, stop a kernel that runs for this long");
    arguments.option("--in", "A.npy", inputPaths_,
                     "The input tensors in call order; bfloat16 and float8 as unsigned bits");
    arguments.option("--inputs", "FUNC", called_.function,
                     "Run this Python function for the inputs: NAME in FILE, other.py:NAME or module:NAME",
                     Arguments::Optional);
    arguments.option("--out-dir", "DIR", outDirectory_,
                     "Gets out0.npy, out1.npy, ..., and NAME.npy for each input that changed", Arguments::Optional);
    arguments.option("--seed", "N", seed_, 0, "Without --in, seeds the random float inputs; 0 unless given");
    arguments.option("--reference", "FUNC", reference_.function,
                     "Run this Python function on the inputs, and compare: NAME in FILE, other.py:NAME or module:NAME",
                     Arguments::Optional);
    arguments.option("--python", "PATH", reference_.python,
                     "For --inputs and --reference; else $TILEWRIGHT_PYTHON, or python3", Arguments::Optional);
    arguments.option("--rtol", "X", relative_, "The relative tolerance; by default from the dtypes",
                     Arguments::Optional);
    arguments.option("--atol", "X", absolute_, "The absolute tolerance; by default rtol times the median wanted size",
                     Arguments::Optional);
    arguments.option("--watch", "BUFFER@LINE", watches_,
                     "Print a buffer after a line's last visit; add :k=3 for an iteration, or :all");
    arguments.option("--block", "X,Y", block_, "Simulate only this block of the grid", Arguments::Optional);
    arguments.option("--sms", "N", smCount_, 0,
                     "With --on sim, spread persistent launches over this many SMs; 0 is the card's");
    arguments.option("--max-steps", "N", maxSteps_, "Take a simulated block to be endless after this many steps",
                     Arguments::Optional);
  }

  llvm::Expected<ExitCode> run(const Options &commonOptions) override {
    Options options = commonOptions;
    reference_.unsaved = options.unsaved;
    Outcome outcome;
    if (llvm::Error error = checkFlags(options))
      return error;
    if (llvm::Error error = checkDebuggingFlags(outcome.observations))
      return error;
    llvm::Expected<std::vector<launch::Input>> inputs = readInputs(inputPaths_);
    if (!inputs)
      return inputs.takeError();
    KernelRequest request{
        .path = path_, .stage = stage(), .inputs = describeInputs(*inputs), .hasAllInputs = !isRandom()};
    called_.seed = seed();
    isRecorded_ = inputPaths_.empty() && !isCalled() && hasRecord(path_, options);
    if (isCalled() || isRecorded_) {
      called_.python = reference_.python;
      if (llvm::Error error = called_.load(path_, options))
        return error;
      request.inputs = called_.shapes();
      request.hasAllInputs = false;
    }
    llvm::Expected<LoadedKernel> kernel = loadKernel(request, options);
    if (!kernel)
      return kernel.takeError();
    if (llvm::Error error = bind(kernel->build, std::move(*inputs)))
      return error;

    if (llvm::Error error = execute(outcome, options))
      return error;
    return report(*kernel, outcome, options);
  }

private:
  llvm::Error execute(Outcome &outcome, const Options &options) {
    // On a terminal, what the kernel prints would run into the line of progress.
    auto announce = [&](const llvm::Twine &step) {
      if (options.reportsProgress)
        Progress(options).report(step);
    };
    std::map<int, launch::Tensor> wanted;
    if (!reference_.function.empty()) {
      announce("calling the reference");
      reference_.unsaved = options.unsaved;
      if (llvm::Error error = callReference(reference_, signature(), execution_->arguments()).moveInto(wanted))
        return error;
    }
    announce(where_ == onGpu ? "running on the GPU" : "simulating");
    if (llvm::Error error = execution_->run(outcome.observations).moveInto(outcome.findings))
      return where_ == onGpu ? gpuFailure(std::move(error), options) : std::move(error);
    if (!outcome.hasFinished())
      return llvm::Error::success();
    if (llvm::Error error = writeResults(outcome.results))
      return error;
    return compareAll(*execution_, std::move(wanted), tolerance_, outcome.observations).moveInto(outcome.comparisons);
  }

  const launch::Signature &signature() const { return execution_->signature(); }
  const launch::Tensor &tensor(size_t parameter) const { return execution_->arguments().tensors[parameter]; }
  bool isDebugging() const { return !reference_.function.empty() || !watches_.empty(); }
  bool isCalled() const { return !called_.function.empty(); }
  /// A run that only writes files never makes up its inputs unasked.
  bool isRandom() const {
    return inputPaths_.empty() && !isCalled() && !isRecorded_ && (outDirectory_.empty() || seed_ >= 0 || isDebugging());
  }
  int seed() const { return std::max(seed_, 0); }

  Where where() const {
    if (where_ == onTile)
      return Where::Tile;
    return where_ == onSim ? Where::Sim : Where::Gpu;
  }

  Stage stage() const {
    if (where_ == onTile)
      return Stage::Traced;
    return where_ == onSim ? Stage::Compiled : Stage::Binary;
  }

  llvm::Error checkFlags(Options &options) {
    if (isCalled() && !inputPaths_.empty())
      return fail(ExitCode::BadUsage, "--in and --inputs both give the inputs; choose one");
    if (outDirectory_.empty() && !inputPaths_.empty() && !isDebugging())
      return fail(ExitCode::BadUsage, "--out-dir is required, unless --reference or --watch is given");
    if (llvm::sys::fs::exists(outDirectory_) && !llvm::sys::fs::is_directory(outDirectory_))
      return fail(ExitCode::BadUsage, "--out-dir needs a folder, and '" + outDirectory_ + "' is not one");
    if (!llvm::to_integer(maxSteps_, simulation_.maxSteps, 10) || simulation_.maxSteps < 1)
      return fail(ExitCode::BadUsage, "--max-steps takes a positive whole number, not '" + maxSteps_ + "'");
    if (where_ != onGpu && !runnerFlags_.runners.empty())
      return fail(ExitCode::BadUsage, "--runner says where the GPU is; use it with --on gpu");
    if (where_ != onGpu && runnerFlags_.timeLimitSeconds != profiler::defaultTimeLimitSeconds)
      return fail(ExitCode::BadUsage, "--time-limit is for --on gpu; the simulator takes --max-steps");
    simulation_.output = options.json ? &llvm::errs() : &llvm::outs();
    if (block_.empty())
      return llvm::Error::success();
    if (where_ == onGpu)
      return fail(ExitCode::BadUsage, "--block is for the simulator; use it with --on tile or --on sim");
    // The generated code's blocks are the author's only if each does one tile, in the author's order.
    options.tuning.persistent = false;
    options.tuning.tileGroup = 1;
    options.tuning.choices["resize"] = std::min(options.tuning.choice("resize").value_or(1), 1);
    return parseBlock(block_).moveInto(simulation_.block);
  }

  llvm::Error checkDebuggingFlags(sim::Observations &observations) {
    reference_.kernelFile = path_;
    if (reference_.function.empty() && !(relative_ + absolute_ + (isCalled() ? "" : reference_.python)).empty())
      return fail(ExitCode::BadUsage, "--rtol, --atol and --python are for --reference");
    if (seed_ >= 0 && !inputPaths_.empty())
      return fail(ExitCode::BadUsage, "--seed is for random inputs, and cannot go with --in");
    if (!watches_.empty() && where_ == onGpu)
      return fail(ExitCode::BadUsage, "--watch is for the simulator; use it with --on tile or --on sim");
    for (const std::string &text : watches_)
      if (llvm::Error error = parseWatch(text, path_).moveInto(observations.watches.emplace_back()))
        return error;
    return Tolerance::parse(relative_, absolute_).moveInto(tolerance_);
  }

  llvm::Expected<launch::Arguments> argumentsFor(const analysis::KernelBuild &kernel,
                                                 std::vector<launch::Input> inputs) const {
    if (isCalled() || isRecorded_)
      return called_.bind(kernel);
    if (isRandom())
      return makeRandomArguments(kernel.plan.signature, scalarsOf(kernel), seed());
    return launch::bindArguments(kernel.plan.signature, std::move(inputs), scalarsOf(kernel));
  }

  llvm::Error bind(analysis::KernelBuild &kernel, std::vector<launch::Input> inputs) {
    llvm::Expected<launch::Signature> signature =
        where_ == onTile ? kernel.tileProgram.signature() : kernel.plan.signature;
    if (!signature)
      return fail(ExitCode::Incomplete, llvm::toString(signature.takeError()));
    kernel.plan.signature = *signature; // A kernel that is only traced has no plan.
    llvm::Expected<launch::Arguments> arguments = argumentsFor(kernel, std::move(inputs));
    if (!arguments)
      return arguments.takeError();
    Gpu gpu = *kernel.report.gpu;
    gpu.smCount = smCount_ == 0 ? gpu.smCount : smCount_;
    execution_.emplace(kernel, where(), gpu, std::move(*signature), std::move(*arguments), simulation_, runnerFlags_);
    return llvm::Error::success();
  }

  llvm::Error writeResults(std::vector<Result> &results) const {
    auto add = [&](size_t parameter, const llvm::Twine &name) {
      llvm::SmallString<128> path(outDirectory_);
      llvm::sys::path::append(path, name + ".npy");
      // An input may itself be called out0.
      if (llvm::any_of(results, [&](const Result &result) { return result.path == path; }))
        llvm::sys::path::replace_extension(path, "input.npy");
      results.push_back({parameter, outDirectory_.empty() ? "" : path.str().str()});
    };
    for (auto [position, parameter] : llvm::enumerate(signature().results))
      add(parameter, "out" + llvm::Twine(position));
    for (size_t parameter : execution_->changedInputs())
      add(parameter, signature().parameters[parameter].name);
    for (const Result &result : results)
      if (llvm::Error error =
              result.path.empty() ? llvm::Error::success() : launch::writeNpy(result.path, tensor(result.parameter)))
        return error;
    return llvm::Error::success();
  }

  llvm::Expected<ExitCode> report(LoadedKernel &kernel, const Outcome &outcome, const Options &options) const {
    analysis::FileReport file{.path = path_, .diagnostics = outcome.findings};
    if (!options.json)
      printFindings(Terminal::err(), file, kernel.sources);
    file.kernels = {kernel.build.report};
    if (llvm::Error error = options.json ? printAsJson(file, outcome) : print(outcome))
      return error;
    if (ExitCode code = exitCodeOf(file, options); code != ExitCode::Clean)
      return code;
    if (!outcome.hasFinished())
      return ExitCode::Incomplete;
    return llvm::all_of(outcome.comparisons, std::mem_fn(&Comparison::passes)) ? ExitCode::Clean : ExitCode::Findings;
  }

  llvm::Error print(const Outcome &outcome) const {
    Terminal terminal = Terminal::out();
    if (isRandom())
      terminal.write(llvm::formatv("inputs: random normal, --seed {0}", seed())).endLine();
    if (isCalled() || isRecorded_)
      terminal.write("inputs: " + called_.describe()).endLine();
    if (!watches_.empty() && where_ == onSim)
      terminal.write("watches: from the program as written, as with --on tile").endLine();
    for (const sim::Watch &watch : outcome.observations.watches)
      if (llvm::Error error = printWatch(watch, outDirectory_))
        return error;
    for (const Result &result : outcome.results) {
      if (result.path.empty() && isDebugging())
        continue;
      const launch::Tensor &values = tensor(result.parameter);
      terminal.write(result.path.empty() ? "computed" : result.path, Style::Bold)
          .write(llvm::formatv(": {0}, {1} {2}", signature().parameters[result.parameter].name,
                               formatShape(values.shape), nameOf(values.dtype)))
          .endLine();
    }
    for (const Comparison &comparison : outcome.comparisons)
      comparison.print();
    if (outcome.results.empty() && outcome.findings.empty())
      printNotice("'" + signature().name + "' returned nothing and changed no input, so no file is written");
    return llvm::Error::success();
  }

  llvm::Error printAsJson(const analysis::FileReport &file, const Outcome &outcome) const {
    llvm::json::Array outputs;
    for (const Result &result : outcome.results)
      outputs.push_back(llvm::json::Object{{"name", jsonText(signature().parameters[result.parameter].name)},
                                           {"path", result.path.empty() ? nullptr : jsonText(result.path)},
                                           {"dtype", nameOf(tensor(result.parameter).dtype)},
                                           {"shape", llvm::json::Array(tensor(result.parameter).shape)}});
    llvm::json::Array comparisons;
    for (const Comparison &comparison : outcome.comparisons)
      comparisons.push_back(comparison.toJson());
    llvm::json::Array watches;
    for (const sim::Watch &watch : outcome.observations.watches) {
      llvm::Expected<llvm::json::Object> object = watchToJson(watch, outDirectory_);
      if (!object)
        return object.takeError();
      watches.push_back(std::move(*object));
    }
    llvm::json::Object document = toJson(file, {});
    document["on"] = where_;
    document["outputs"] = std::move(outputs);
    if (isCalled() || isRecorded_)
      document["inputs"] = jsonText(called_.describe());
    if (isRandom() || isCalled() || isRecorded_)
      document["seed"] = seed();
    if (!reference_.function.empty())
      document["comparisons"] = std::move(comparisons);
    if (!watches.empty())
      document["watches"] = std::move(watches);
    printJson(std::move(document));
    return llvm::Error::success();
  }

  std::string path_;
  std::string where_ = onSim.str();
  std::vector<std::string> inputPaths_;
  Inputs called_; ///< Only for `--inputs` and for a record.
  bool isRecorded_ = false;
  std::string outDirectory_;
  std::string block_;
  int smCount_ = 0;
  std::string maxSteps_ = std::to_string(sim::defaultMaxSteps);
  sim::Options simulation_;
  RunnerFlags runnerFlags_;
  int seed_ = -1;
  Reference reference_;
  std::string relative_;
  std::string absolute_;
  Tolerance tolerance_;
  std::vector<std::string> watches_;
  std::optional<Execution> execution_;
};

} // namespace

std::unique_ptr<Command> createRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace tw::cli
