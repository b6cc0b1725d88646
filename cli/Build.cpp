// `tl-analyze build`: a kernel's CUDA and cubins, launchers for C and PyTorch, and a manifest. Or a library's bundle.
#include "cli/BuildBundle.h"
#include "cli/BuildProducts.h"
#include "cli/ReportJson.h"
#include "cli/Terminal.h"
#include "cuda/SourceLines.h"
#include "support/Files.h"
#include "support/StagedFile.h"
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
  const char *summary() const override { return "Export a kernel for C and PyTorch, or bundle a library's kernels"; }

  void declare(Arguments &arguments) override {
    arguments.positional("PATH", paths_, "A Python file with a kernel; for --bundle, any files and folders");
    arguments.option("-o,--out-dir", "DIR", folder_, "Gets the kernel's CUDA, cubins, C launcher and PyTorch op",
                     Arguments::Optional);
    arguments.option("--targets", "TARGET,...", targets_, "Build for each, and let the launchers choose",
                     Arguments::Optional);
    arguments.flag("--source-lines", hasSourceLines_, "Name the .py files in the line table, for NVIDIA's tools");
    arguments.option("--bundle", "FILE", bundle_.output,
                     "Gets every kernel, for all its recorded calls and cases, for the Python package",
                     Arguments::Optional);
    arguments.choice("--missing", missing_, {"compile", "error"},
                     "What the package does about a kernel that the bundle lacks; by default it compiles");
    arguments.option("-j,--jobs", "N", bundle_.flags.jobs, 1, "Compile this many of a bundle's kernels at once");
    arguments.flag("--no-ignore", bundle_.flags.takesIgnored, "Also bundle what .gitignore or `exclude` leaves out");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (!bundle_.output.empty())
      return runForBundle(options);
    if (paths_.size() > 1 || !missing_.empty() || llvm::sys::fs::is_directory(paths_.front()))
      return fail(ExitCode::BadUsage, "-o exports one kernel of one file; several files, a folder and --missing need "
                                      "--bundle FILE");
    path_ = paths_.front();
    if (folder_.empty())
      return fail(ExitCode::BadUsage, "--out-dir is required, or else --bundle");
    if (llvm::sys::fs::exists(folder_) && !llvm::sys::fs::is_directory(folder_))
      return fail(ExitCode::BadUsage, "-o needs a folder, and '" + folder_ + "' is not one");
    llvm::Expected<std::vector<LoadedKernel>> builds = buildAll(options);
    if (!builds)
      return builds.takeError();
    llvm::Expected<std::vector<Product>> products = makeProducts(*builds, path_);
    if (!products)
      return products.takeError();
    if (llvm::Error error = writeTogether(*products))
      return error;
    if (options.json)
      printAsJson(*builds, *products);
    else
      print(*products);
    return std::ranges::max_element(*builds, {}, &LoadedKernel::exitCode)->exitCode;
  }

private:
  llvm::Expected<ExitCode> runForBundle(const Options &options) {
    if (!folder_.empty() || hasSourceLines_)
      return fail(ExitCode::BadUsage, "--bundle cannot go with -o or --source-lines, which are for one kernel");
    if (!missing_.empty())
      bundle_.missing = missing_;
    llvm::Expected<std::vector<const Gpu *>> gpus = chooseGpus(options);
    return gpus ? buildBundle(paths_, *gpus, bundle_, options) : gpus.takeError();
  }

  /// A header of one build beside the launcher of another would pass wrong arguments. So none takes its place until
  /// all are on the disk, and two builds take turns.
  llvm::Error writeTogether(llvm::ArrayRef<Product> products) const {
    std::vector<StagedFile> files;
    for (const Product &product : products) {
      llvm::Expected<StagedFile> file =
          StagedFile::write(pathOf(product.file), [&](llvm::raw_ostream &out) { out << product.contents; });
      if (llvm::Error error = file ? file->sync() : file.takeError())
        return error;
      files.push_back(std::move(*file));
    }
    FolderLock lock(pathOf(products.front().file));
    for (StagedFile &file : files)
      if (llvm::Error error = file.commit())
        return error;
    return llvm::Error::success();
  }

  llvm::Expected<std::vector<const Gpu *>> chooseGpus(const Options &options) const {
    if (targets_.empty())
      return std::vector{options.gpu};
    if (options.gpu)
      return fail(ExitCode::BadUsage, "--targets takes the place of --target and --gpu; give only one");
    std::vector<const Gpu *> gpus;
    for (llvm::StringRef target : llvm::split(targets_, ',')) {
      const Gpu *gpu = findTarget(target.trim());
      // Only a bundle can hold two builds for one target.
      if (!gpu && !bundle_.output.empty())
        gpu = findGpu(target.trim());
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
      // Findings do not name their target.
      if (gpus->size() > 1 && !options.json)
        printNotice("building for " + gpu->target);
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

  std::vector<std::string> paths_;
  std::string path_; ///< The only one, unless this is a bundle.
  std::string folder_;
  std::string targets_;
  bool hasSourceLines_ = false;
  std::string missing_;
  BundleRequest bundle_;
};

} // namespace

std::unique_ptr<Command> createBuildCommand() { return std::make_unique<BuildCommand>(); }

} // namespace tw::cli
