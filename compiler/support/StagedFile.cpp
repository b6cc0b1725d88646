#include "support/StagedFile.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tw {
namespace {

namespace fs = llvm::sys::fs;

constexpr mode_t usualMode = 0666;
/// It leaves room for the rest of a name in 255 bytes.
constexpr size_t longestStem = 200;

std::string folderOf(llvm::StringRef path) {
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder.str();
}

/// It starts as the file's own name does, so that the pruning of a cache finds what a kill has left there.
std::string partialNameFor(llvm::StringRef path) {
  llvm::SmallString<32> suffix;
  fs::createUniquePath(".%%%%%%%%%%%%.partial", suffix, /*MakeAbsolute=*/false);
  return (folderOf(path) + "/" + llvm::sys::path::filename(path).take_front(longestStem) + suffix).str();
}

std::error_code errorUnless(bool isDone) { return isDone ? std::error_code() : llvm::errnoAsErrorCode(); }

llvm::Error errorOf(llvm::StringRef path, std::error_code error) {
  return error ? llvm::createFileError(path, error) : llvm::Error::success();
}

} // namespace

StagedFile::StagedFile(StagedFile &&other) noexcept
    : path_(std::move(other.path_)), target_(std::move(other.target_)), partial_(std::exchange(other.partial_, "")),
      descriptor_(std::exchange(other.descriptor_, -1)) {}

StagedFile::~StagedFile() {
  if (descriptor_ >= 0)
    close(descriptor_);
  if (!partial_.empty())
    unlink(partial_.c_str());
}

std::error_code StagedFile::open() {
  struct stat old{};
  bool exists = stat(path_.c_str(), &old) == 0;
  if (exists && !S_ISREG(old.st_mode)) {
    target_.clear();
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    return errorUnless(descriptor_ >= 0);
  }
  if (llvm::SmallString<128> real; exists && !fs::real_path(path_, real))
    target_ = real.str();
  if (fs::exists("/proc/self/fd"))
    descriptor_ = ::open(folderOf(target_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, usualMode);
  if (descriptor_ < 0) {
    std::string partial = partialNameFor(target_);
    descriptor_ = ::open(partial.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, usualMode);
    if (descriptor_ < 0)
      return llvm::errnoAsErrorCode();
    partial_ = std::move(partial);
  }
  if (exists)
    fchmod(descriptor_, old.st_mode & ALLPERMS);
  return {};
}

std::error_code StagedFile::giveName() {
  std::string own = "/proc/self/fd/" + std::to_string(descriptor_);
  partial_ = partialNameFor(target_);
  if (linkat(AT_FDCWD, own.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) == 0)
    return {};
  return fs::copy_file(own, partial_);
}

llvm::Expected<StagedFile> StagedFile::write(llvm::StringRef path,
                                             llvm::function_ref<void(llvm::raw_ostream &)> contents) {
  if (std::error_code error = fs::create_directories(folderOf(path)))
    return llvm::createFileError(folderOf(path), error);
  StagedFile file(path);
  if (std::error_code error = file.open())
    return llvm::createFileError(path, error);
  llvm::raw_fd_ostream out(file.descriptor_, /*shouldClose=*/false);
  contents(out);
  out.flush();
  std::error_code error = out.error();
  out.clear_error();
  if (error)
    return llvm::createFileError(path, error);
  return file;
}

llvm::Error StagedFile::sync() {
  // Some file systems cannot, and others say only now that they are full.
  return errorOf(path_, errorUnless(target_.empty() || fdatasync(descriptor_) == 0 || errno == EINVAL));
}

llvm::Error StagedFile::commit() {
  std::error_code error = partial_.empty() && !target_.empty() ? giveName() : std::error_code();
  if (!error)
    error = errorUnless(close(std::exchange(descriptor_, -1)) == 0);
  if (!error && !target_.empty())
    error = errorUnless(rename(partial_.c_str(), target_.c_str()) == 0);
  if (!error)
    partial_.clear();
  return errorOf(path_, error);
}

} // namespace tw
