#include "support/Files.h"

#include "support/StagedFile.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace tw {
namespace {

namespace fs = llvm::sys::fs;

bool holdsNoKernels(llvm::StringRef folder) {
  llvm::StringRef name = llvm::sys::path::filename(folder);
  return name.starts_with(".") || name == "__pycache__" || name == "node_modules" || name == "site-packages" ||
         fs::exists(folder + "/pyvenv.cfg");
}

void addFolder(const std::string &folder, size_t &entriesLeft, FolderListing &listing,
               llvm::function_ref<bool(const std::string &, bool)> skips = nullptr) {
  std::vector<std::string> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    listing.isCut = entriesLeft == 0;
    if (listing.isCut)
      return;
    --entriesLeft;
    entries.push_back(llvm::sys::path::remove_leading_dotslash(entry->path()).str());
  }
  if (error)
    listing.unreadable.emplace_back(folder, error);
  llvm::sort(entries);
  for (const std::string &path : entries) {
    if (path.ends_with(".py") && fs::is_regular_file(path) && !(skips && skips(path, false)))
      listing.files.push_back(path);
    else if (fs::is_directory(path) && !fs::is_symlink_file(path) && !holdsNoKernels(path) &&
             !(skips && skips(path, true)))
      addFolder(path, entriesLeft, listing, skips);
  }
}

} // namespace

FolderListing listPythonFiles(const std::string &folder, size_t maxEntries) {
  FolderListing listing;
  addFolder(folder, maxEntries, listing);
  return listing;
}

FolderListing listPythonFilesExcept(const std::string &folder,
                                    llvm::function_ref<bool(const std::string &path, bool isFolder)> skips) {
  FolderListing listing;
  size_t entriesLeft = SIZE_MAX;
  addFolder(folder, entriesLeft, listing, skips);
  return listing;
}

FolderLock::FolderLock(llvm::StringRef file) {
  llvm::StringRef folder = llvm::sys::path::parent_path(file);
  descriptor_ = open(folder.empty() ? "." : folder.str().c_str(), O_RDONLY | O_CLOEXEC);
  flock(descriptor_, LOCK_EX);
}

FolderLock::~FolderLock() { close(descriptor_); }

llvm::Error writeFile(llvm::StringRef path, llvm::function_ref<void(llvm::raw_ostream &)> write) {
  llvm::Expected<StagedFile> file = StagedFile::write(path, write);
  if (!file)
    return file.takeError();
  if (llvm::Error error = file->sync())
    return error;
  return file->commit();
}

} // namespace tw
