#include "support/Process.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

#include <sys/mman.h>

namespace tw {
namespace {

/// A file with no name on disk. A child opens `path` before it executes, while it still has the descriptor.
struct MemoryFile {
  int descriptor = memfd_create("tilewright", MFD_CLOEXEC);
  llvm::raw_fd_ostream stream{descriptor, /*shouldClose=*/true};
  std::string path = "/proc/self/fd/" + std::to_string(descriptor);
};

std::string chosenFolder;

} // namespace

llvm::Expected<ProcessResult> runProcess(llvm::ArrayRef<llvm::StringRef> command,
                                         llvm::function_ref<void(llvm::raw_ostream &)> writeInput) {
  MemoryFile input;
  MemoryFile output;
  MemoryFile errors;
  if (input.descriptor < 0 || output.descriptor < 0 || errors.descriptor < 0)
    return llvm::createFileError(command.front(), llvm::errnoAsErrorCode());
  writeInput(input.stream);
  input.stream.flush();
  if (std::error_code error = input.stream.error()) {
    input.stream.clear_error();
    return llvm::createFileError(command.front(), error);
  }

  std::string problem;
  bool failedToStart = false;
  int status = llvm::sys::ExecuteAndWait(command.front(), command, std::nullopt, {input.path, output.path, errors.path},
                                         /*SecondsToWait=*/0, /*MemoryLimit=*/0, &problem, &failedToStart);
  if (failedToStart)
    return llvm::createFileError(command.front(), llvm::createStringError(problem));
  auto outputText = llvm::MemoryBuffer::getFile(output.path);
  auto errorText = llvm::MemoryBuffer::getFile(errors.path);
  if (!outputText || !errorText)
    return llvm::createFileError(command.front(), outputText ? errorText.getError() : outputText.getError());
  return ProcessResult{status, std::move(*outputText), ((*errorText)->getBuffer() + problem).str()};
}

void setProgramFolder(std::string folder) { chosenFolder = std::move(folder); }

std::string programFolder() {
  if (!chosenFolder.empty())
    return chosenFolder;
  return llvm::sys::path::parent_path(llvm::sys::fs::getMainExecutable("", nullptr)).str();
}

} // namespace tw
