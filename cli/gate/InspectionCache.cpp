#include "cli/gate/InspectionCache.h"

#include "cuda/Cache.h"
#include "cuda/ForeignScope.h"
#include "cuda/Includes.h"
#include "support/CacheEntries.h"
#include "support/Files.h"
#include "support/Process.h"
#include "support/Wire.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

constexpr uint64_t maxCacheBytes = uint64_t{256} << 20;
/// Past this the hashes of files are forgotten, so that memory does not grow with the project.
constexpr size_t maxHashesKept = 20'000;
constexpr size_t maxListedEntries = 20'000;

/// The headers that a kernel's foreign CUDA includes.
struct Headers {
  std::string directives;
  std::vector<std::string> folders;
  std::optional<std::string> fingerprint;
};

struct Entry {
  std::map<std::string, uint64_t> files;
  std::vector<Headers> headers;
  Inspection inspection;
};

/// A folder with no `__init__.py` is a package all the same.
uint64_t hashOf(llvm::StringRef file, const std::optional<std::string> &text) {
  if (text)
    return llvm::xxh3_64bits(*text);
  return path::filename(file) == "__init__.py" && fs::is_directory(path::parent_path(file));
}

Headers headersOf(const analysis::KernelBuild &kernel) {
  Headers headers;
  for (const ForeignText &pasted : kernel.report.foreign.texts) {
    for (llvm::StringRef line : llvm::split(pasted.text, '\n'))
      if (line.contains("include"))
        headers.directives += line.str() + "\n";
    if (!pasted.file.empty())
      headers.folders.push_back(path::parent_path(pasted.file).str());
  }
  cuda::Flags flags;
  flags.read(kernel.report.foreign.ownFlags, path::parent_path(kernel.report.range.file));
  flags.read(kernel.cudaFlags, "");
  headers.directives += cuda::includeDirectives(flags.includeFiles);
  llvm::append_range(headers.folders, flags.includeFolders);
  headers.folders.push_back(absolutePath("."));
  headers.fingerprint = cuda::fingerprintIncludes(headers.directives, headers.folders);
  return headers;
}

/// By content, so that an entry outlives a fresh install of the same version.
uint64_t hashOfProgram(const std::string &file) {
  auto buffer = llvm::MemoryBuffer::getFile(file, false, false);
  return buffer ? llvm::xxh3_64bits((*buffer)->getBuffer()) : 0;
}

} // namespace

InspectionCache::InspectionCache(const InspectionRequest &request, const Options &options)
    : request_(request), options_(options), folder_(cache::folderOf("checks")) {
  Options same = options;
  same.json = same.strict = same.reportsProgress = false;
  same.format = "";
  wire::put(recipe_, same);
  wire::put(recipe_, std::pair(request.stage, request.takesAllRecords));
  wire::put(recipe_, std::pair(absolutePath("."), hashOfProgram("/proc/self/exe")));
  // Even with no ptxas, Clang and NVRTC judge foreign CUDA.
  wire::put(recipe_, fs::exists(programFolder() + "/tl-clang"));
  wire::put(recipe_, llvm::expectedToOptional(cuda::nvrtcVersion()));
}

uint64_t InspectionCache::listingHashOf(const std::string &folder, bool descends) {
  auto [known, isNew] = listingHashes_.try_emplace(folder + (descends ? "/**" : ""));
  if (isNew)
    known->second = llvm::xxh3_64bits(llvm::join(
        descends ? listPythonFiles(folder, maxListedEntries).files
                 : listPythonFilesExcept(folder, [](const std::string &, bool isFolder) { return isFolder; }).files,
        "\n"));
  return known->second;
}

/// The front end lists these folders in search of tests that call a kernel.
std::string InspectionCache::keyOf(const FoundFile &file) {
  std::string folder = path::parent_path(absolutePath(file.path)).str();
  std::string recipe = recipe_;
  wire::put(recipe, file);
  wire::put(recipe, listingHashOf(folder, false));
  for (llvm::StringRef above = folder; !above.empty(); above = path::parent_path(above))
    for (const char *name : {"/tests", "/test"})
      if (above.size() >= path::parent_path(folder).size() || fs::exists(above + "/pyproject.toml"))
        wire::put(recipe, listingHashOf(above.str() + name, true));
  return cuda::hashContents(recipe);
}

std::optional<Inspection> InspectionCache::load(const FoundFile &file) {
  std::optional<std::string> stored = cache::read(folder_, keyOf(file));
  if (!stored)
    return std::nullopt;
  llvm::StringRef body = *stored;
  auto entry = wire::take<Entry>(body);
  if (fileHashes_.size() > maxHashesKept)
    fileHashes_.clear();
  for (const auto &[name, hash] : entry.files) {
    auto [known, isNew] = fileHashes_.try_emplace(name);
    known->second = isNew ? hashOf(name, language::readFromDisk(name)) : known->second;
    if (known->second != hash)
      return std::nullopt;
  }
  for (const Headers &headers : entry.headers)
    if (!headers.fingerprint || headers.fingerprint != cuda::fingerprintIncludes(headers.directives, headers.folders))
      return std::nullopt;
  return std::move(entry.inspection);
}

Inspection InspectionCache::fill(const FoundFile &file) {
  Entry entry;
  std::string key = keyOf(file);
  bool isSteady = true;
  InspectionRequest request = request_;
  request.readFile = [&](const std::string &name) {
    std::optional<std::string> text = language::readFromDisk(name);
    uint64_t hash = hashOf(name, text);
    isSteady &= entry.files.try_emplace(name, hash).first->second == hash;
    return text;
  };
  request.onKernel = [&](const analysis::KernelBuild &kernel) {
    if (Headers headers = headersOf(kernel); !headers.directives.empty())
      entry.headers.push_back(std::move(headers));
  };
  Sources sources;
  // A reader could not say why a file is unreadable.
  if (!request.readFile(file.path))
    return inspect(file, request_, options_, sources);
  entry.inspection = inspect(file, request, options_, sources);
  const std::optional<analysis::FileReport> &report = entry.inspection.report;
  auto isFault = [](const Diagnostic &finding) { return finding.code == Code::InternalError; };
  bool mayPass = !entry.inspection.usageError.empty() ||
                 (!entry.inspection.shortfall.foreign.empty() && fs::exists(programFolder() + "/tl-clang")) ||
                 (report && llvm::any_of(analysis::findingsOf(*report), isFault));
  if (isSteady && !mayPass) {
    std::string body;
    wire::put(body, entry);
    llvm::consumeError(cache::write(folder_, key, body));
  }
  return std::move(entry.inspection);
}

void InspectionCache::prune() const { cache::prune(folder_, maxCacheBytes); }

} // namespace tw::cli
