#include "cuda/Cache.h"

#include "support/Files.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Support/xxhash.h"

#include <mutex>

namespace tw::cuda {
namespace {

constexpr uint64_t maxCacheBytes = uint64_t{1} << 30;
constexpr std::chrono::hours maxUnusedTime{24 * 30};

std::mutex folderMutex;
std::optional<std::string> chosenFolder;

std::string cacheFolder() {
  if (std::lock_guard lock(folderMutex); chosenFolder)
    return *chosenFolder;
  llvm::SmallString<128> path;
  bool isKnown = llvm::sys::path::cache_directory(path) && llvm::sys::path::is_absolute(path);
  return isKnown ? (path + "/tilewright").str() : "";
}

/// LLVM's pruning removes only files whose names start with "llvmcache-".
std::optional<std::string> entryPath(llvm::StringRef recipe) {
  llvm::SmallString<128> path(cacheFolder());
  if (path.empty())
    return std::nullopt;
  llvm::sys::path::append(path, "cubins", "llvmcache-" + hashContents(recipe));
  return path.str().str();
}

std::string checksumOf(llvm::StringRef body) { return llvm::utohexstr(llvm::xxh3_64bits(body)); }

} // namespace

void setCacheFolder(std::string folder) {
  std::lock_guard lock(folderMutex);
  chosenFolder = std::move(folder);
}

std::string hashContents(llvm::StringRef contents) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(contents)), /*LowerCase=*/true);
}

// An entry is a line with the checksum of the rest, then the log, the PTX and the cubin with a zero byte between them.
std::optional<Binary> loadCached(llvm::StringRef recipe) {
  std::optional<std::string> path = entryPath(recipe);
  if (!path)
    return std::nullopt;
  auto file = llvm::MemoryBuffer::getFile(*path, /*IsText=*/false, /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [checksum, body] = (*file)->getBuffer().split('\n');
  if (checksum != checksumOf(body))
    return std::nullopt;
  auto [log, code] = body.split('\0');
  auto [ptx, cubin] = code.split('\0');
  return Binary{cubin.str(), ptx.str(), log.str()};
}

void storeCached(llvm::StringRef recipe, const Binary &binary) {
  std::optional<std::string> path = entryPath(recipe);
  if (!path)
    return;
  std::string body = binary.log + '\0' + binary.ptx + '\0' + binary.cubin;
  if (llvm::errorToBool(writeFile(*path, [&](llvm::raw_ostream &out) { out << checksumOf(body) << '\n' << body; })))
    return;
  llvm::CachePruningPolicy policy;
  policy.Expiration = maxUnusedTime;
  policy.MaxSizeBytes = maxCacheBytes;
  policy.MaxSizePercentageOfAvailableSpace = 0;
  llvm::pruneCache(llvm::sys::path::parent_path(*path), policy);
}

} // namespace tw::cuda
