// The places that a kernel could take its values from, one of which a `Choice` names. Callers need no MLIR.
//
// Invariant: an id finds its option again after an edit that moves it, or that changes it but not how many there are.
#pragma once

#include "language/Frontend.h"

namespace tw::language {

struct Option {
  std::string id;
  ValueSource source = ValueSource::Directive; ///< A directive, a case, a call or an autotune config.
  SourceRange range;
  std::vector<std::string> values; ///< Each as "M=1024".
  bool isChosen = false;
  std::string origin; ///< What made a recorded call, such as a test.
};

/// The message of the notice on a kernel whose choice names no option.
constexpr llvm::StringLiteral lostOptionNotice =
    "the values that were chosen for this kernel are gone, so the usual ones are used: choose again, or reset";

/// What `Choice::kernel` calls one of a file's kernels: its name, and "#2" after that of the second with the same name.
/// A choice for no kernel gives the card of the kernels whose file names none.
std::string kernelKey(llvm::ArrayRef<std::string> kernelNames, size_t index);

/// The distinct ones, in order of precedence. Empty if the file has no such kernel (Frontend.cpp).
std::vector<Option> listOptions(const Request &request, llvm::StringRef kernelKey);

} // namespace tw::language
