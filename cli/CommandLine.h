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

/// An option or a positional argument, as `--help` shows it.
struct ArgumentSyntax {
  std::vector<std::string> names; ///< With their dashes; a positional has one, without.
  std::string valueName;          ///< Empty for a flag. Choices are joined by `|`, and brackets make it optional.
  std::string help;
};

/// Its own arguments, and those of every command.
std::vector<ArgumentSyntax> syntaxOf(Command &command);

} // namespace tw::cli
