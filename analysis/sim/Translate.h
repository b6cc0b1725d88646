// Turns IR into routines. Callers need no MLIR.
#pragma once

#include "analysis/sim/Routine.h"
#include "ir/Program.h"

namespace tw::sim {

struct TileLaunch {
  Routine routine;
  tiles::Declarations declarations;
};

struct ThreadKernel {
  Routine routine;
  threads::Declarations declarations;
};

/// The launches in program order.
std::vector<TileLaunch> translateLaunches(const ir::Program &tileProgram);

/// Gives nothing if the program has no kernel of that name.
std::optional<ThreadKernel> translateKernel(const ir::Program &threadProgram, llvm::StringRef name);

} // namespace tw::sim
