// Runs another program to its end.
//
// Invariant: its three standard streams are files in memory, so nothing can block on a pipe or be left on disk.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw {

struct ProcessResult {
  int status = 0; ///< The exit status; negative when a signal ended it.
  std::unique_ptr<llvm::MemoryBuffer> output;
  std::string errors;
};

/// `command` starts with the program's path. Fails only when the program cannot be started.
llvm::Expected<ProcessResult> runProcess(llvm::ArrayRef<llvm::StringRef> command,
                                         llvm::function_ref<void(llvm::raw_ostream &)> writeInput);

/// The folder that holds this program, with links resolved.
std::string programFolder();
/// For a library in a program that is not ours. No other thread may be running our code.
void setProgramFolder(std::string folder);

} // namespace tw
