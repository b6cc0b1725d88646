// Prints findings as a compiler does: `file:line:column: severity[code] message`, then the source with carets.
#pragma once

#include "analysis/Report.h"
#include "cli/Sources.h"
#include "cli/Terminal.h"

namespace tw::cli {

Style styleOf(Severity severity);
/// "error[bad-call]".
std::string labelOf(const Diagnostic &finding);
/// "gemm.py:20:13".
std::string describePlace(const SourceRange &range);

void printFinding(Terminal &terminal, const Diagnostic &finding, Sources &sources);
/// Prints nothing if there are none. A finding that several files share comes once.
void printFindings(Terminal terminal, llvm::ArrayRef<analysis::FileReport> reports, Sources &sources);

} // namespace tw::cli
