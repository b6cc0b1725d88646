#include "support/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace tw {

llvm::Error writeFile(llvm::StringRef path, llvm::function_ref<void(llvm::raw_ostream &)> write) {
  llvm::StringRef folder = llvm::sys::path::parent_path(path);
  if (!folder.empty())
    if (std::error_code error = llvm::sys::fs::create_directories(folder))
      return llvm::createFileError(folder, error);
  llvm::Expected<llvm::sys::fs::TempFile> file = llvm::sys::fs::TempFile::create(path + ".%%%%%%%%.partial");
  if (!file)
    return llvm::createFileError(path, file.takeError());

  llvm::raw_fd_ostream out(file->FD, /*shouldClose=*/false);
  write(out);
  out.flush();
  std::error_code failure = out.error();
  out.clear_error();
  llvm::Error error = failure ? llvm::joinErrors(llvm::errorCodeToError(failure), file->discard()) : file->keep(path);
  return error ? llvm::createFileError(path, std::move(error)) : llvm::Error::success();
}

} // namespace tw
