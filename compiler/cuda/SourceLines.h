// CUDA that names the author's lines: in its line table for NVIDIA's tools, or in comments for people.
//
// Invariant: only `#line` directives and comments change, so the machine code is the same.
#pragma once

#include "cuda/Printer.h"

namespace tw::cuda {

/// Both of its texts are the same, and paths are absolute. `ownPath` is where the text will be kept: the tools show the
/// device headers at its top from there. Fails on a path that a line table cannot hold.
llvm::Expected<Source> withSourceLines(Source source, llvm::StringRef ownPath);

/// `Source::text`, with each line of the author's quoted above the code that it gave. Files are named without folders.
std::string quoteSource(const Source &source, llvm::function_ref<llvm::StringRef(const SourceRange &)> firstLineOf);

} // namespace tw::cuda
