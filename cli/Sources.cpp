#include "cli/Sources.h"

#include "cli/Command.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;

/// Far past what the front end takes, so that it refuses a huge file without our reading all of it.
constexpr uint64_t mostBytesRead = 64 << 20;

llvm::Error cannotRead(llvm::StringRef path, const llvm::Twine &reason) {
  return fail(ExitCode::BadUsage, "cannot read '" + path + "': " + reason);
}

bool holdsNoKernels(llvm::StringRef folder) {
  llvm::StringRef name = llvm::sys::path::filename(folder);
  return name.starts_with(".") || name == "__pycache__" || name == "node_modules" || name == "site-packages" ||
         fs::exists(folder + "/pyvenv.cfg");
}

llvm::Error addFolder(const std::string &folder, std::vector<FoundFile> &files) {
  std::vector<std::string> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error))
    entries.push_back(llvm::sys::path::remove_leading_dotslash(entry->path()).str());
  if (error)
    return cannotRead(folder, error.message());
  llvm::sort(entries);
  for (const std::string &path : entries) {
    if (path.ends_with(".py") && fs::is_regular_file(path))
      files.push_back({path});
    else if (fs::is_directory(path) && !fs::is_symlink_file(path) && !holdsNoKernels(path))
      if (llvm::Error failure = addFolder(path, files))
        return failure;
  }
  return llvm::Error::success();
}

} // namespace

llvm::Expected<const analysis::SourceText &> Sources::read(const std::string &path) {
  if (auto known = files_.find(path); known != files_.end())
    return known->second;
  fs::file_status status;
  if (std::error_code error = fs::status(path, status))
    return cannotRead(path, error.message());
  if (!fs::is_regular_file(status))
    return cannotRead(path, fs::is_directory(status) ? "it is a folder, and this command takes one file"
                                                     : "it is not a regular file");
  auto buffer = llvm::MemoryBuffer::getFileSlice(path, std::min(status.getSize(), mostBytesRead), 0, true);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  return files_.try_emplace(path, (*buffer)->getBuffer().str()).first->second;
}

const analysis::SourceText &Sources::textOf(const std::string &path) {
  llvm::consumeError(read(path).takeError());
  return files_[path];
}

llvm::Expected<std::vector<FoundFile>> findFiles(llvm::ArrayRef<std::string> paths) {
  std::vector<FoundFile> found;
  for (const std::string &path : paths) {
    if (!fs::is_directory(path))
      found.push_back({path, true});
    else if (llvm::Error error = addFolder(path, found))
      return error;
  }
  std::vector<FoundFile> files;
  std::map<fs::UniqueID, size_t> seen;
  for (const FoundFile &file : found) {
    fs::UniqueID identity;
    if (std::error_code error = fs::getUniqueID(file.path, identity))
      return cannotRead(file.path, error.message());
    auto [earlier, isNew] = seen.try_emplace(identity, files.size());
    if (isNew)
      files.push_back(file);
    files[earlier->second].isNamed |= file.isNamed;
  }
  return files;
}

} // namespace tw::cli
