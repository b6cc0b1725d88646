#include "cuda/Cache.h"

#include "support/CacheEntries.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SHA256.h"

#include <mutex>

namespace tw::cuda {
namespace {

constexpr uint64_t maxCacheBytes = uint64_t{1} << 30;

std::mutex folderMutex;
std::optional<std::string> chosenFolder;

/// Empty where there is no cache.
std::string cubinFolder() {
  std::lock_guard lock(folderMutex);
  return !chosenFolder ? cache::folderOf("cubins") : chosenFolder->empty() ? "" : *chosenFolder + "/cubins";
}

} // namespace

void setCacheFolder(std::string folder) {
  std::lock_guard lock(folderMutex);
  chosenFolder = std::move(folder);
}

std::string hashContents(llvm::StringRef contents) {
  return llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(contents)), /*LowerCase=*/true);
}

// An entry is the log, the PTX and the cubin, with a zero byte between them.
std::optional<Binary> loadCached(llvm::StringRef recipe) {
  std::optional<std::string> body = cache::read(cubinFolder(), hashContents(recipe));
  if (!body)
    return std::nullopt;
  auto [log, code] = llvm::StringRef(*body).split('\0');
  auto [ptx, cubin] = code.split('\0');
  return Binary{cubin.str(), ptx.str(), log.str()};
}

void storeCached(llvm::StringRef recipe, const Binary &binary) {
  std::string folder = cubinFolder();
  std::string body = binary.log + '\0' + binary.ptx + '\0' + binary.cubin;
  if (!llvm::errorToBool(cache::write(folder, hashContents(recipe), body)))
    cache::prune(folder, maxCacheBytes);
}

} // namespace tw::cuda
