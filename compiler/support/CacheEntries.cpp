#include "support/CacheEntries.h"

#include "support/StagedFile.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/xxhash.h"

namespace tw::cache {
namespace {

constexpr llvm::StringLiteral formatAndVersion = "tilewright-cache 1 ";
constexpr std::chrono::hours maxUnusedTime{24 * 30};

/// LLVM's pruning removes only files whose names start so.
std::string pathOf(llvm::StringRef folder, llvm::StringRef key) { return (folder + "/llvmcache-" + key).str(); }

std::string firstLineOf(llvm::StringRef key, llvm::StringRef body) {
  return (formatAndVersion + key + " " + llvm::utohexstr(llvm::xxh3_64bits(body))).str();
}

} // namespace

std::string folderOf(llvm::StringRef name) {
  llvm::SmallString<128> path;
  bool isKnown = llvm::sys::path::cache_directory(path) && llvm::sys::path::is_absolute(path);
  return isKnown ? (path + "/tilewright/" + name).str() : "";
}

std::optional<std::string> read(llvm::StringRef folder, llvm::StringRef key) {
  if (folder.empty() || !llvm::sys::fs::is_regular_file(pathOf(folder, key)))
    return std::nullopt;
  auto file = llvm::MemoryBuffer::getFile(pathOf(folder, key), /*IsText=*/false, /*RequiresNullTerminator=*/false,
                                          /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  auto [firstLine, body] = (*file)->getBuffer().split('\n');
  return firstLine == firstLineOf(key, body) ? std::optional(body.str()) : std::nullopt;
}

llvm::Error write(llvm::StringRef folder, llvm::StringRef key, llvm::StringRef body) {
  if (folder.empty())
    return llvm::createStringError("there is no cache folder; set XDG_CACHE_HOME");
  // The checksum finds what a loss of power has cut short, so nothing waits for the disk.
  llvm::Expected<StagedFile> file = StagedFile::write(pathOf(folder, key), [&](llvm::raw_ostream &out) {
    out << firstLineOf(key, body) << '\n' << body;
  });
  return file ? file->commit() : file.takeError();
}

void remove(llvm::StringRef folder, llvm::StringRef key) {
  if (!folder.empty())
    std::ignore = llvm::sys::fs::remove(pathOf(folder, key));
}

void prune(llvm::StringRef folder, uint64_t maxBytes) {
  llvm::CachePruningPolicy policy;
  policy.Expiration = maxUnusedTime;
  policy.MaxSizeBytes = maxBytes;
  policy.MaxSizePercentageOfAvailableSpace = 0;
  llvm::pruneCache(folder, policy);
}

} // namespace tw::cache
