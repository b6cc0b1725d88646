#include "lsp/Diagnostics.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::lsp {
namespace {

void moveIntoFile(Diagnostic &finding, const std::string &path, const SourceRange &fallback) {
  if (finding.range.file == path)
    return;
  RelatedPlace original{finding.range, "found here"};
  auto call = llvm::find_if(finding.related, [&](const RelatedPlace &place) { return place.range.file == path; });
  finding.range = call == finding.related.end() ? fallback : call->range;
  if (call != finding.related.end())
    finding.related.erase(call);
  finding.related.insert(finding.related.begin(), std::move(original));
}

} // namespace

std::vector<Diagnostic> diagnosticsOf(const Snapshot &snapshot) {
  analysis::FileReport report = snapshot.report;
  if (report.kernels.empty() && !report.usesTileLang)
    llvm::erase_if(report.diagnostics, [](const Diagnostic &finding) { return finding.code != Code::InternalError; });
  for (Diagnostic &finding : report.diagnostics)
    moveIntoFile(finding, report.path, {report.path, {1, 1}, {1, 1}});
  for (analysis::KernelReport &kernel : report.kernels)
    for (Diagnostic &finding : kernel.diagnostics)
      moveIntoFile(finding, report.path, kernel.range);
  return analysis::findingsOf(report);
}

} // namespace tw::lsp
