// Decides which of a report's findings the author is told.
#include "analysis/Report.h"
#include "python/Native.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <map>
#include <set>

namespace tw::analysis {
namespace {

bool isAboutSpeed(Code code) {
  return llvm::is_contained({Code::BankConflict, Code::UncoalescedAccess, Code::LayoutConflict, Code::LostTma,
                             Code::LostWgmma, Code::NarrowAccess},
                            code);
}

/// Whether the first is only a result of the second, when both are on one line.
bool isSymptom(const Diagnostic &finding, const Diagnostic &cause) {
  // How fast a statement is does not matter while it is wrong.
  if (isAboutSpeed(finding.code))
    return !isAboutSpeed(cause.code) && (cause.severity == Severity::Error || cause.code == Code::DataRace);
  return finding.code == Code::OutOfBounds && finding.severity == Severity::Warning &&
         (cause.code == Code::CopyExtents || cause.code == Code::ShortSlice);
}

void dropSymptoms(std::vector<Diagnostic> &findings) {
  std::map<std::pair<std::string, int>, std::vector<Diagnostic>> byLine;
  for (const Diagnostic &finding : findings)
    byLine[{finding.range.file, finding.range.begin.line}].push_back(finding);
  llvm::erase_if(findings, [&](const Diagnostic &finding) {
    return llvm::any_of(byLine[{finding.range.file, finding.range.begin.line}],
                        [&](const Diagnostic &other) { return isSymptom(finding, other); });
  });
}

/// The compiler refuses an op that only some threads reach, and the finding on that op says why.
void dropRefusals(std::vector<Diagnostic> &findings) {
  std::set<SourceRange> explained;
  for (const Diagnostic &finding : findings)
    if (llvm::is_contained({Code::LostIterations, Code::BarrierDivergence, Code::TmemLanes}, finding.code))
      explained.insert(finding.range);
  llvm::erase_if(findings, [&](const Diagnostic &finding) {
    return finding.code == Code::Unsupported && explained.contains(finding.range);
  });
}

/// Whether everything that could give this code has looked at the comment's lines.
bool wasLookedFor(const Ignore &ignore, std::optional<Code> code, const FileReport &report) {
  auto holdsIt = [&](const KernelReport &kernel) {
    return kernel.extent.begin.line <= ignore.firstLine && ignore.firstLine <= kernel.extent.end.line;
  };
  // These come from the project's gate, and not from a compile.
  if (code == Code::OverBudget || code == Code::Regression)
    return false;
  bool needsPtxas = !code || code == Code::RegisterSpill || code == Code::ForeignCode;
  bool isInKernel = llvm::any_of(report.kernels, holdsIt);
  if (!isInKernel && (report.kernels.empty() || report.kernels.size() != report.kernelNames.size()))
    return false;
  return llvm::all_of(report.kernels, [&](const KernelReport &kernel) {
    return (isInKernel && !holdsIt(kernel)) ||
           (kernel.status == Status::Compiled && kernel.isChecked &&
            ((!needsPtxas && (code != Code::BadCall || kernel.foreign.isEmpty())) ||
             llvm::all_of(kernel.launches, [](const LaunchReport &launch) { return launch.ptxas.has_value(); })));
  });
}

std::optional<Diagnostic> reportUnused(const Ignore &ignore, const FileReport &report) {
  std::optional<Code> code = findCode(ignore.code);
  if (!code && !ignore.code.empty()) {
    auto names = llvm::map_to_vector(allCodes(), [](Code each) { return nameOf(each); });
    return Diagnostic(Code::UnusedIgnore, {ignore.range},
                      "no finding has the code `" + ignore.code + "`" + python::suggest(ignore.code, names));
  }
  auto isSilenced = [&](const Diagnostic &finding) { return ignore.silences(finding); };
  if (code == Code::UnusedIgnore || !wasLookedFor(ignore, code, report) ||
      llvm::any_of(report.diagnostics, isSilenced) ||
      llvm::any_of(report.kernels, [&](const auto &kernel) { return llvm::any_of(kernel.diagnostics, isSilenced); }))
    return std::nullopt;
  Diagnostic finding(Code::UnusedIgnore, {ignore.range},
                     "this line has no " + (code ? "`" + ignore.code + "`" : "finding") +
                         " to ignore\nNot proven: other values or another target may give one.");
  finding.fixes.push_back({"remove it", {ignore.removal}});
  return finding;
}

} // namespace

std::vector<Diagnostic> findingsOf(const KernelReport &kernel, const Policy &policy) {
  return findingsOf(FileReport{.diagnostics = kernel.diagnostics, .policy = policy});
}

std::vector<Diagnostic> findingsOf(llvm::ArrayRef<FileReport> reports) {
  std::map<std::tuple<SourceRange, Code, std::string>, Diagnostic> findings;
  auto add = [&](std::vector<Diagnostic> diagnostics, const Policy &policy) {
    dropSymptoms(diagnostics);
    policy.apply(diagnostics);
    dropRefusals(diagnostics);
    for (const Diagnostic &diagnostic : diagnostics) {
      std::string headline = llvm::StringRef(diagnostic.message).split('\n').first.str();
      Diagnostic &kept = findings.try_emplace({diagnostic.range, diagnostic.code, headline}, diagnostic).first->second;
      // What is only suspected in one file or kernel may be proven in another.
      if (diagnostic.severity < kept.severity)
        kept = diagnostic;
      for (const RelatedPlace &place : diagnostic.related)
        if (!llvm::is_contained(kept.related, place))
          kept.related.push_back(place);
    }
  };
  for (const FileReport &report : reports) {
    add(report.diagnostics, report.policy);
    for (const KernelReport &kernel : report.kernels)
      add(kernel.diagnostics, report.policy);
    // Only the comments that name it can silence an unused comment, and there may be thousands of others.
    Policy ofComments{.severities = report.policy.severities};
    llvm::copy_if(report.policy.ignores, std::back_inserter(ofComments.ignores),
                  [](const Ignore &ignore) { return ignore.code == nameOf(Code::UnusedIgnore); });
    for (const Ignore &ignore : report.policy.ignores)
      if (auto unused = ignore.range.file == report.path ? reportUnused(ignore, report) : std::nullopt)
        add({*unused}, ofComments);
  }
  auto inOrder = llvm::make_second_range(findings);
  return {inOrder.begin(), inOrder.end()};
}

} // namespace tw::analysis
