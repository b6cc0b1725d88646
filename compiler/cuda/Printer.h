// Prints thread IR as self-contained CUDA. It decides nothing. Callers need no MLIR.
#pragma once

#include "ir/Program.h"
#include "support/Source.h"

namespace tw::cuda {

/// What a line of generated code came from.
struct Site {
  Origin origin;
  std::string role; ///< The warp role that runs it; empty where all threads do.
};

/// The file that `#line` directives name. Its line `n` is `Source::sites[n - 1]`.
/// The path is absolute, or NVRTC would write the working folder into the cubin.
constexpr llvm::StringLiteral siteFile = "/tilewright/sites";

struct Source {
  /// One translation unit with an `extern "C"` function for each kernel. It includes nothing.
  std::string text;
  /// The same code with a `#line` before each statement, so that it does not change when the source only moves.
  std::string numberedText;
  std::vector<Site> sites;
  bool fastMath = false; ///< Compile with `--use_fast_math`.
};

Source print(const ir::Program &threadProgram);

} // namespace tw::cuda
