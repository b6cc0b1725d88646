#include "lsp/InlayHints.h"

#include "analysis/Hints.h"

#include "llvm/ADT/STLExtras.h"

#include <limits>
#include <set>

namespace tw::lsp {

std::vector<InlayHint> inlayHintsOf(const Snapshot &snapshot, int firstLine, int lastLine) {
  std::vector<InlayHint> hints;
  std::set<std::pair<SourceRange, std::string>> seen; // Kernels may share a macro.
  for (const analysis::KernelReport &kernel : snapshot.report.kernels) {
    for (const std::vector<analysis::Hint> &group : {analysis::overviewHints(kernel), analysis::decisionHints(kernel)})
      for (const analysis::Hint &hint : group) {
        const SourceRange &range = hint.origin.range;
        int line = analysis::lastLineOf(range);
        if (range.file == snapshot.report.path && line >= firstLine && line <= lastLine &&
            seen.emplace(range, hint.summary).second)
          hints.push_back({{line, std::numeric_limits<int>::max()}, hint.summary, hint.detail});
      }
  }
  llvm::stable_sort(hints, [](const InlayHint &a, const InlayHint &b) { return a.position < b.position; });
  return hints;
}

} // namespace tw::lsp
