// One version of a document with its report: all that a feature may look at.
#pragma once

#include "analysis/Report.h"
#include "analysis/SourceText.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

namespace tw::lsp {

struct Snapshot {
  analysis::SourceText source;
  analysis::FileReport report;
};

/// The spelling of a path by which documents are known: no "." and no "..".
inline std::string normalPath(llvm::StringRef path) {
  llvm::SmallString<128> normal = path;
  llvm::sys::path::remove_dots(normal, /*remove_dot_dot=*/true);
  return normal.str().str();
}

} // namespace tw::lsp
