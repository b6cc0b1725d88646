// The tools that `tl-analyze mcp` offers. Each is a command of tl-analyze, with its flags as named arguments.
//
// Invariant: no argument can become another flag, and none launches on a GPU or writes a file unless that is allowed.
#pragma once

#include "llvm/Support/JSON.h"

namespace tw::cli::mcp {

struct Permissions {
  bool gpu = false;
  std::string runner; ///< As `--runner`.
};

/// The `tools` of `tools/list`.
llvm::json::Array listTools(const Permissions &permissions);
bool hasTool(llvm::StringRef name, const Permissions &permissions);

struct Invocation {
  std::vector<std::string> arguments; ///< Of tl-analyze.
  std::string input;
};

/// The error is for the agent, to mend its call by.
llvm::Expected<Invocation> invocationOf(llvm::StringRef tool, const llvm::json::Object &arguments,
                                        const Permissions &permissions);

} // namespace tw::cli::mcp
