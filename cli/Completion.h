// `tl-analyze completion`: a script that teaches a shell the commands.
//
// Invariant: it is printed from what the commands declare, so it cannot fall behind them.
#pragma once

#include "cli/Command.h"

namespace tw::cli {

/// `commands` is read when this one runs.
std::unique_ptr<Command> createCompletionCommand(const std::vector<std::unique_ptr<Command>> &commands);

} // namespace tw::cli
