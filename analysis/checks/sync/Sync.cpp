// The author's barriers, waits and register splits.
//
// A launch that synchronises by hand is cut down to a `Script`, which gives a `Trace` for its first block and its last.
// A `Schedule` plays that, and the first thing to go wrong, by cause and not by time, is the finding.
#include "analysis/checks/Families.h"

#include "analysis/checks/sync/Reporter.h"

using namespace mlir;

namespace tw::checks {
namespace sync {
namespace {

/// Run-time sizes to try. Both are whole numbers of the usual tiles and rings, as kernels often take for granted.
constexpr std::array<int64_t, 2> guesses = {1536, 3072};

void diagnose(const Trace &trace, Context &context) {
  Reporter reporter{context, trace};
  if (reportTallies(reporter, trace))
    return;
  Schedule played = schedule(trace);
  if (reportMeetings(reporter, played))
    return;
  Overlaps overlaps(trace);
  std::vector<Hazard> hazards = findHazards(played, overlaps);
  if (!reportMbarrierCause(reporter, played, hazards, overlaps) && !reportHazards(reporter, hazards) &&
      !reportHang(reporter, played) && !reportOverlays(reporter, played))
    reportUnwrittenColumns(reporter, played);
}

std::deque<Diagnostic> findingsFor(const Script &script, int64_t guess, const Context &outer) {
  Context context{outer.gpu, outer.source, facts::Indices()};
  Trace first = trace(script, Corner::First, guess);
  diagnose(first, context);
  if (!script.readsBlockIndex || !context.findings.empty())
    return std::move(context.findings);
  Trace last = trace(script, Corner::Last, guess);
  Reporter ofFirst{context, first};
  Reporter ofLast{context, last};
  if (!reportTallies(ofFirst, last) && !reportTallies(ofLast, first))
    diagnose(last, context);
  return std::move(context.findings);
}

void checkTraces(tile::LaunchOp launch, Context &context) {
  Variance variance(launch, Variance::Among::Threads);
  std::optional<Script> script = writeScript(launch, variance, context.gpu, context.indices);
  if (!script)
    return;
  std::deque<Diagnostic> findings = findingsFor(*script, guesses[0], context);
  if (script->guesses && !findings.empty()) {
    std::deque<Diagnostic> again = findingsFor(*script, guesses[1], context);
    llvm::erase_if(findings, [&](const Diagnostic &finding) {
      return llvm::none_of(
          again, [&](const Diagnostic &other) { return other.code == finding.code && other.range == finding.range; });
    });
  }
  llvm::append_range(context.findings, findings);
}

} // namespace
} // namespace sync

void checkSync(tile::FuncOp func, Context &context) {
  for (auto launch : func.getOps<tile::LaunchOp>()) {
    if (launch.getThreads() > maxThreadsPerBlock)
      continue;
    sync::checkRegisters(launch, context);
    sync::checkLanes(launch, context);
    if (!sync::checkDivergence(launch, context) && sync::needsScript(launch))
      sync::checkTraces(launch, context);
  }
}

} // namespace tw::checks
