// Words for what a trace shows, and the findings that are drawn from it.
#pragma once

#include "analysis/checks/sync/Hazards.h"
#include "analysis/checks/sync/Rules.h"

namespace tw::checks::sync {

struct Reporter {
  Context &context;
  const Trace &trace;

  /// An error, unless something is unproven or the trace rests on a guess that `holdsForAnySize` does not excuse.
  Diagnostic &report(Code code, mlir::Location location, std::string message, llvm::StringRef unproven = {},
                     bool holdsForAnySize = false);

  /// "threads 0-127": those that run the op with the strand.
  std::string who(Place place) const;
  /// " at k = 3", or nothing outside loops.
  std::string when(Place place) const;
  /// "`full[1]`".
  std::string nameOf(int mbarrier) const;
  /// Links the allocation and every arrive, load and wait of its barriers.
  void linkUses(Diagnostic &finding, int mbarrier) const;
};

/// "thread 3", "threads 0-127" or "4 threads from 0 to 96".
std::string describe(const Threads &threads);
/// The author's name for a loop's variable, or nothing.
llvm::StringRef variableOf(mlir::Operation *loop);

// Each of these says whether it had a finding.

/// Named barriers whose threads or counts do not match.
bool reportMeetings(Reporter &reporter, const Schedule &schedule);
/// Barriers of a cluster or a grid that some threads pass more often. `other` is a trace of other blocks, or the same.
bool reportTallies(Reporter &reporter, const Trace &other);
/// The cause of a hang or of hazards, where it is an mbarrier's count or a wait's parity.
bool reportMbarrierCause(Reporter &reporter, const Schedule &schedule, llvm::ArrayRef<Hazard> hazards,
                         Overlaps &overlaps);
/// What is left to say of a hang with no such cause.
bool reportHang(Reporter &reporter, const Schedule &schedule);
bool reportHazards(Reporter &reporter, llvm::ArrayRef<Hazard> hazards);
/// Writes through an overlay of tensor memory that spoil what another buffer has yet to read.
bool reportOverlays(Reporter &reporter, const Schedule &schedule);
/// Reads of tensor memory that nothing has written, where that depends on other roles, blocks or overlays.
bool reportUnwrittenColumns(Reporter &reporter, const Schedule &schedule);

/// Proposes the parity that `repair` gives the waits at one place of the source.
void proposeParity(Reporter &reporter, Diagnostic &finding, Place wait, const Repair &repair);
/// Proposes the counts of `repair` for the allocation of an mbarrier.
void proposeCounts(Reporter &reporter, Diagnostic &finding, int mbarrier, const Repair &repair);
/// Proposes the wait that a hazard lacks.
void proposeWait(Reporter &reporter, Diagnostic &finding, const Hazard &hazard);

} // namespace tw::checks::sync
