// `tl-analyze build`: a kernel's CUDA and cubins, launchers for C and PyTorch, and a manifest.
#include "cli/BuildProducts.h"
#include "cli/ReportJson.h"
#include "cli/Terminal.h"
#include "cuda/SourceLines.h"
#include "support/Files.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

using llvm::json::Object;

class BuildCommand : public Command {
public:
  const char *name() const override { return "build"; }
  const char *summary() const override { return "Export a kernel: CUDA, cubins, a C launcher and a PyTorch op"; }

  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path_, "A Python file with a kernel");
    arguments.option("-o,--out-dir", "DIR", folder_, "Gets the files, which are named after the kernel",
                     Arguments::Required);
    arguments.option("--targets", "TARGET,...", targets_, "Build for each, and let the launchers choose",
                     Arguments::Optional);
    arguments.flag("--source-lines", hasSourceLines_, "Name the .py files in the line table, for NVIDIA's tools");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (folder_.empty() || (llvm::sys::fs::exists(folder_) && !llvm::sys::fs::is_directory(folder_)))
      return fail(ExitCode::BadUsage, "-o needs a folder, and '" + folder_ + "' is not one");
    llvm::Expected<std::vector<LoadedKernel>> builds = buildAll(options);
    if (!builds)
      return builds.takeError();
    llvm::Expected<std::vector<Product>> products = makeProducts(*builds, path_);
    if (!products)
      return products.takeError();
    for (const Product &product : *products)
      if (llvm::Error error = writeFile(pathOf(product.file), [&](llvm::raw_ostream &out) { out << product.contents; }))
        return error;
    if (options.json)
      printAsJson(*builds, *products);
    else
      print(*products);
    return std::ranges::max_element(*builds, {}, &LoadedKernel::exitCode)->exitCode;
  }

private:
  llvm::Expected<std::vector<const Gpu *>> chooseGpus(const Options &options) const {
    if (targets_.empty())
      return std::vector{options.gpu};
    if (options.gpu)
      return fail(ExitCode::BadUsage, "--targets takes the place of --target and --gpu; give only one");
    std::vector<const Gpu *> gpus;
    for (llvm::StringRef target : llvm::split(targets_, ',')) {
      const Gpu *gpu = findTarget(target.trim());
      if (!gpu)
        return fail(ExitCode::BadUsage, "--targets has '" + target + "', which is no target; --help lists them");
      if (!llvm::is_contained(gpus, gpu))
        gpus.push_back(gpu);
    }
    return gpus;
  }

  llvm::Expected<std::vector<LoadedKernel>> buildAll(Options options) const {
    llvm::Expected<std::vector<const Gpu *>> gpus = chooseGpus(options);
    if (!gpus)
      return gpus.takeError();
    std::vector<LoadedKernel> builds;
    for (const Gpu *gpu : *gpus) {
      options.gpu = gpu;
      llvm::Expected<LoadedKernel> kernel =
          loadKernel({.path = path_, .stage = Stage::Binary, .isChecked = true}, options);
      if (!kernel)
        return kernel.takeError();
      builds.push_back(std::move(*kernel));
      if (llvm::Error error = nameSource(builds.back(), pathOf(fileFor(builds, builds.size() - 1, ".cu"))))
        return error;
    }
    return builds;
  }

  llvm::Error nameSource(LoadedKernel &kernel, const std::string &cudaPath) const {
    analysis::KernelBuild &build = kernel.build;
    if (!hasSourceLines_) {
      build.source.text = cuda::quoteSource(build.source, [&](const SourceRange &range) {
        return kernel.sources.textOf(range.file).line(range.begin.line);
      });
      return llvm::Error::success();
    }
    if (llvm::Error error = cuda::withSourceLines(build.source, cudaPath).moveInto(build.source))
      return error;
    return cuda::compile(build.source, build.plan.target).moveInto(build.binary);
  }

  std::string pathOf(const std::string &file) const {
    llvm::SmallString<128> path(folder_);
    llvm::sys::path::append(path, file);
    return path.str().str();
  }

  void print(llvm::ArrayRef<Product> products) const {
    Terminal terminal = Terminal::out();
    for (const Product &product : products) {
      terminal.write(pathOf(product.file), Style::Bold);
      terminal.write(": " + formatBytes(std::ssize(product.contents))).endLine();
    }
  }

  void printAsJson(llvm::ArrayRef<LoadedKernel> builds, llvm::ArrayRef<Product> products) const {
    Object outputs;
    for (const Product &product : products)
      outputs[product.kind] = jsonText(pathOf(product.file));
    analysis::FileReport report{.path = path_};
    for (const LoadedKernel &kernel : builds)
      report.kernels.push_back(kernel.build.report);
    Object document = toJson(report, {});
    document["outputs"] = std::move(outputs);
    printJson(std::move(document));
  }

  std::string path_;
  std::string folder_;
  std::string targets_;
  bool hasSourceLines_ = false;
};

} // namespace

std::unique_ptr<Command> createBuildCommand() { return std::make_unique<BuildCommand>(); }

} // namespace tw::cli
