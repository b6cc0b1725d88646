// Writes findings for the tools of a CI service.
//
// Invariant: a name or a message from a user's file stays text in each.
#pragma once

#include "support/Diagnostic.h"

#include "llvm/Support/raw_ostream.h"

namespace tw::cli {

/// SARIF 2.1.0 (Sarif.cpp). `areOld` is empty with no baseline.
void writeSarif(llvm::raw_ostream &out, llvm::ArrayRef<Diagnostic> findings, const std::vector<bool> &areOld,
                int exitCode);

/// A workflow command of GitHub Actions, which shows the finding on its line (Annotations.cpp).
void writeAnnotation(llvm::raw_ostream &out, const Diagnostic &finding);

/// From the root of the checkout on a CI runner, or else from the working folder, if it is under that.
std::string pathForService(llvm::StringRef path);

} // namespace tw::cli
