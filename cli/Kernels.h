// Builds the kernels that a command names, and turns what became of them into an exit code.
#pragma once

#include "analysis/Build.h"
#include "cli/Command.h"
#include "cli/Sources.h"

namespace tw::cli {

/// How far to take a kernel.
enum class Stage : uint8_t {
  Traced,   ///< Tile IR.
  Compiled, ///< Thread IR, the launch plan and CUDA.
  Figures,  ///< Also ptxas's figures, or one notice where there is no NVRTC.
  Binary,   ///< Also the cubin; a command that needs it is incomplete where there is no NVRTC.
};

ExitCode exitCodeOf(llvm::ArrayRef<analysis::FileReport> reports, const Options &options);

/// "no kernel found in ...", with what makes a kernel.
std::string describeNoKernel(llvm::ArrayRef<std::string> paths);

struct KernelRequest {
  std::string path;
  Stage stage = Stage::Compiled;
  /// Whether to run the checks, whose findings are then warnings at most.
  bool isChecked = false;
  std::vector<language::TensorArgument> inputs;
  bool hasAllInputs = false; ///< As in `language::Request`.
  /// Called with the IR of `analysis::importStep`, then with that after each pass.
  decltype(passes::Options::afterPass) afterStep;
  /// Called once the kernel is compiled, before the checks and NVRTC.
  std::function<void(const analysis::KernelBuild &)> afterCompile;
  /// If it is set, it alone gives the text of the file and of its imports, as for a git revision.
  language::FileReader readFile;
};

/// Reads the file.
llvm::Expected<language::Request> requestFor(const KernelRequest &request, const Options &options, Sources &sources);

/// `-I` and `-include`.
void addCudaFlags(analysis::FileBuild &file, const Options &options);
/// Does that too. Fails on bad usage only.
llvm::Expected<analysis::FileBuild> traceFile(const language::Request &request, const Options &options);

/// What this machine lacked, if anything.
struct Shortfall {
  std::string nvrtc;
  std::string foreign; ///< Why foreign CUDA went unchecked.
};

/// Takes a traced kernel to the stage.
Shortfall advance(analysis::KernelBuild &kernel, Stage stage, bool isChecked, const passes::Options &options,
                  const decltype(KernelRequest::afterCompile) &afterCompile = nullptr);

struct LoadedKernel {
  analysis::KernelBuild build;
  Sources sources;
  /// What to exit with if the rest of the command goes well: not clean when `--strict` met a warning.
  ExitCode exitCode = ExitCode::Clean;
};

/// The file's only kernel, or the one that `--kernel` names, built up to the stage; its findings go to stderr.
/// If it does not get that far, the error has the contract's exit code, and with `--format json` the findings go to
/// stdout as `check` prints them. The command just returns that error.
llvm::Expected<LoadedKernel> loadKernel(const KernelRequest &request, const Options &options);

} // namespace tw::cli
