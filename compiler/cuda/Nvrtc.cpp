#include "cuda/Nvrtc.h"

#include "cuda/Cache.h"
#include "cuda/FileTimes.h"
#include "cuda/Includes.h"
#include "cuda/Toolkit.h"
#include "support/Process.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace tw::cuda {
namespace {

/// Absolute for the same reason as `siteFile`.
constexpr const char *programName = "/tilewright/kernel.cu";

/// The part of nvrtc.h that we call, so that the compiler builds where there are no CUDA headers. 0 is success.
class Nvrtc {
public:
  static llvm::Expected<Nvrtc> open() {
    llvm::Expected<Toolkit> toolkit = findNvrtc();
    if (!toolkit)
      return toolkit.takeError();
    std::string path = toolkit->find(nvrtcComponent).value_or(toolkit->root);
    llvm::Expected<Library> library = Library::open(path);
    if (!library)
      return library.takeError();
    auto *getVersion = library->find<int(int *, int *)>("nvrtcVersion");
    int major = 0;
    int minor = 0;
    if (!getVersion || getVersion(&major, &minor) != 0)
      return unavailable(path + " is not NVRTC");
    return Nvrtc(*library, path, std::to_string(major) + "." + std::to_string(minor));
  }

  const std::string &getVersion() const { return version; }

  /// Patch releases have the same version, but not the same size.
  std::string identity() const {
    uint64_t size = 0;
    return llvm::sys::fs::file_size(path, size) ? version : version + " " + std::to_string(size);
  }

  llvm::Expected<Binary> compile(const std::string &text, llvm::ArrayRef<std::string> flags) const {
    // NVRTC asks the loader for this by name, which finds it only once it is loaded.
    llvm::Expected<Library> builtins =
        Library::open((llvm::sys::path::parent_path(path) + "/libnvrtc-builtins.so." + version).str());
    if (!builtins)
      return builtins.takeError();

    void *program = nullptr;
    llvm::ArrayRef<const char *> headers = replacedHeaders();
    const std::vector<const char *> empty(headers.size(), "\n");
    if (call("nvrtcCreateProgram", &program, text.c_str(), programName, static_cast<int>(headers.size()), empty.data(),
             headers.data()) != 0)
      return llvm::createStringError("NVRTC could not start a compile");
    llvm::scope_exit destroy([&] { call("nvrtcDestroyProgram", &program); });
    std::vector<const char *> options;
    for (const std::string &flag : flags)
      options.push_back(flag.c_str());
    int status = call("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data());
    std::string log = fetchText(program, "ProgramLog");
    if (status == invalidOption && llvm::StringRef(log).contains("--gpu-architecture"))
      return unavailable("NVRTC " + version + " cannot compile for " +
                         llvm::StringRef(flags.front()).split('=').second +
                         ". Install a newer one: CUDA 13's knows every target");
    if (status != 0)
      return llvm::createStringError("NVRTC rejected the generated CUDA:\n" + llvm::StringRef(log).trim());
    Binary binary{fetch(program, "CUBIN"), fetchText(program, "PTX"), log};
    eraseFileTimes(binary.cubin);
    return binary;
  }

private:
  static constexpr int invalidOption = 5;

  Nvrtc(Library library, std::string path, std::string version)
      : library(library), path(std::move(path)), version(std::move(version)) {}

  template <typename... Arguments>
  int call(const std::string &name, Arguments... arguments) const {
    return library.find<int(Arguments...)>(name.c_str())(arguments...);
  }

  std::string fetch(void *program, const std::string &product) const {
    size_t size = 0;
    call("nvrtcGet" + product + "Size", program, &size);
    std::string bytes(size, '\0');
    call("nvrtcGet" + product, program, bytes.data());
    return bytes;
  }

  std::string fetchText(void *program, const std::string &product) const {
    std::string text = fetch(program, product);
    std::erase(text, '\0');
    return text;
  }

  Library library;
  std::string path;
  std::string version;
};

/// Code for sm_120 also runs on later cards, unless it has instructions that only sm_120a has.
std::string architectureFor(const Source &source, llvm::StringRef target) {
  llvm::StringRef text = source.text;
  bool isSpecific = target == "sm_120" && (text.contains(".block_scale") || text.contains("tw::tryCancel<"));
  return target.str() + (isSpecific ? "a" : "");
}

} // namespace

llvm::Expected<std::string> nvrtcVersion() {
  llvm::Expected<Nvrtc> nvrtc = Nvrtc::open();
  if (!nvrtc)
    return nvrtc.takeError();
  return nvrtc->getVersion();
}

std::vector<std::string> compileFlags(const Source &source, llvm::StringRef target) {
  // NVRTC's own cache starts the driver and loses ptxas's report. `--minimal` leaves out textures and the device
  // runtime, which it would otherwise parse for every compile.
  std::vector<std::string> flags = {"--gpu-architecture=" + architectureFor(source, target), "--std=c++17",
                                    "--generate-line-info", "--ptxas-options=--verbose", "--minimal"};
  // It has had a cache, and this flag, since 12.9.
  if (llvm::expectedToOptional(nvrtcVersion()) != "12.8")
    flags.emplace_back("--no-cache");
  if (source.fastMath && !llvm::is_contained(source.flags.codeGeneration, "--use_fast_math"))
    flags.emplace_back("--use_fast_math");
  for (const std::string &flag : source.flags.codeGeneration) {
    if (flag.starts_with("--std="))
      llvm::erase(flags, "--std=c++17");
    flags.push_back(flag);
  }
  if (!source.hasForeignCode)
    return flags;
  llvm::erase(flags, "--minimal");
  flags.emplace_back("--device-as-default-execution-space");
  llvm::append_range(flags, source.flags.macros);
  for (const std::string &folder : source.flags.includeFolders)
    flags.push_back("--include-path=" + folder);
  return flags;
}

llvm::Expected<Binary> compile(const Source &source, llvm::StringRef target) {
  llvm::Expected<Nvrtc> nvrtc = Nvrtc::open();
  if (!nvrtc)
    return nvrtc.takeError();
  std::vector<std::string> flags = compileFlags(source, target);
  std::optional<std::string> included = "";
  if (source.hasForeignCode) {
    llvm::Expected<std::vector<std::string>> folders = findCudaHeaders();
    if (!folders)
      return folders.takeError();
    for (const std::string &folder : *folders)
      flags.push_back("--include-path=" + folder);
    included = fingerprintIncludes(source.numberedText, source.flags.includeFolders);
  }
  if (!included)
    return nvrtc->compile(source.numberedText, flags);
  std::string recipe = nvrtc->identity() + "\n" + llvm::join(flags, " ") + "\n" + *included + source.numberedText;
  if (std::optional<Binary> cached = loadCached(recipe))
    return std::move(*cached);
  llvm::Expected<Binary> binary = nvrtc->compile(source.numberedText, flags);
  if (binary)
    storeCached(recipe, *binary);
  return binary;
}

llvm::Expected<std::string> disassemble(const Binary &binary) {
  llvm::Expected<std::string> program = findComponent(nvdisasmComponent);
  if (!program)
    return program.takeError();
  llvm::Expected<ProcessResult> result =
      runProcess({*program, "--print-code", "/dev/stdin"}, [&](llvm::raw_ostream &out) { out << binary.cubin; });
  if (!result)
    return unavailable(llvm::toString(result.takeError()));
  if (result->status != 0)
    return unavailable(*program + " cannot read this cubin: " + llvm::StringRef(result->errors).trim());
  return result->output->getBuffer().str();
}

} // namespace tw::cuda
