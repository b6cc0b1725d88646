// Reads the command line into a command and its options.
#pragma once

#include "cli/Command.h"

namespace tw::cli {

struct Invocation {
  Command *command = nullptr; ///< Null when `--help` or `--version` has been answered.
  Options options;
};

llvm::Expected<Invocation> parseCommandLine(int argc, const char *const *argv,
                                            llvm::ArrayRef<std::unique_ptr<Command>> commands);

} // namespace tw::cli
