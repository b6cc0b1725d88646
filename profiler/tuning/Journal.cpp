#include "profiler/tuning/Journal.h"

#include "cuda/Cache.h"
#include "support/CacheEntries.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <mutex>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace tw::profiler::tuning {
namespace {

constexpr uint64_t maxJournalBytes = uint64_t{256} << 20;

std::string journalFolder() { return cache::folderOf("trials"); }

} // namespace

std::optional<Trial> recall(llvm::StringRef key) {
  std::optional<std::string> text = cache::read(journalFolder(), cuda::hashContents(key));
  std::optional<Trial> trial = text ? llvm::expectedToOptional(llvm::json::parse<Trial>(*text)) : std::nullopt;
  bool isWhole = trial && trial->status != Status::Waiting && trial->time.has_value() == (trial->status == Status::Ok);
  return isWhole ? trial : std::nullopt;
}

llvm::Error record(llvm::StringRef key, const Trial &trial) {
  std::string text = llvm::formatv("{0}\n", toJSON(trial));
  if (llvm::Error error = cache::write(journalFolder(), cuda::hashContents(key), text))
    return error;
  static std::once_flag pruned;
  std::call_once(pruned, [] { cache::prune(journalFolder(), maxJournalBytes); });
  return llvm::Error::success();
}

void forget(llvm::StringRef key) { cache::remove(journalFolder(), cuda::hashContents(key)); }

FileLock::FileLock(const std::string &path)
    : descriptor_(open(path.c_str(), O_CLOEXEC | (llvm::sys::fs::is_directory(path) ? O_RDONLY : O_RDWR | O_CREAT),
                       S_IRUSR | S_IWUSR)) {
  if (descriptor_ >= 0)
    llvm::sys::RetryAfterSignal(-1, flock, descriptor_, LOCK_EX);
}

FileLock FileLock::named(llvm::StringRef name) {
  std::string folder = journalFolder();
  bool hasFolder = !name.empty() && !folder.empty() && !llvm::sys::fs::create_directories(folder);
  return FileLock(hasFolder ? folder + "/lock-" + cuda::hashContents(name) : "");
}

FileLock::~FileLock() {
  if (descriptor_ < 0)
    return;
  // A child that is being started may have the descriptor too.
  flock(descriptor_, LOCK_UN);
  close(descriptor_);
}

} // namespace tw::profiler::tuning
