// The annotated source that `show` prints and `profile` adds to.
#pragma once

#include "cli/Listing.h"

namespace tw::cli {

/// A kernel's budgets, choices and findings as remarks on its source.
Listing annotate(const analysis::KernelReport &kernel, llvm::ArrayRef<Diagnostic> findings = {});

/// The first column of tensor memory, and the one past the last.
using ColumnRange = std::pair<int64_t, int64_t>;
/// "0-63, 128-191".
std::string describeColumns(llvm::ArrayRef<ColumnRange> ranges);
/// Their place among `whole` columns, of which those past the GPU's are shaded.
std::string drawColumns(llvm::ArrayRef<ColumnRange> ranges, int64_t whole);

} // namespace tw::cli
