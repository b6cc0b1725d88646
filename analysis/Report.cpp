#include "analysis/Report.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <map>

namespace tw::analysis {

llvm::StringRef nameOf(Status status) {
  constexpr std::array names = {"traced", "compiled", "failed", "needs-values", "unsupported"};
  return names[static_cast<size_t>(status)];
}

Occupancy LaunchReport::occupancy(const Gpu &gpu) const {
  return computeOccupancy(gpu, std::max(summary.threads, 1), summary.sharedBytes, registers());
}

std::vector<Diagnostic> findingsOf(llvm::ArrayRef<FileReport> reports) {
  std::map<std::tuple<SourceRange, Code, std::string>, Diagnostic> findings;
  auto add = [&](llvm::ArrayRef<Diagnostic> diagnostics) {
    for (const Diagnostic &diagnostic : diagnostics) {
      Diagnostic &kept =
          findings.try_emplace({diagnostic.range, diagnostic.code, diagnostic.message}, diagnostic).first->second;
      for (const RelatedPlace &place : diagnostic.related)
        if (!llvm::is_contained(kept.related, place))
          kept.related.push_back(place);
    }
  };
  for (const FileReport &report : reports) {
    add(report.diagnostics);
    for (const KernelReport &kernel : report.kernels)
      add(kernel.diagnostics);
  }
  auto inOrder = llvm::make_second_range(findings);
  return {inOrder.begin(), inOrder.end()};
}

} // namespace tw::analysis
