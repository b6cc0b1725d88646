// A profile's measurements beside what the compiler knows of the same lines: all that a verdict is drawn from.
#pragma once

#include "analysis/Report.h"
#include "analysis/work/Work.h"
#include "profiler/Profile.h"

namespace tw::profiler {

/// The role that the compiler adds to run copies ahead. When it waits, it is early.
constexpr llvm::StringLiteral addedProducer = "producer";

/// A unit is near its peak from this share of it on.
constexpr double boundingShare = 0.6;

class Evidence {
public:
  Evidence(const Profile &profile, const analysis::KernelReport &report, const work::Work &work);

  /// Of the samples that count, the share that has one of `reasons`, or with none given, any.
  double shareOf(const Tally &tally, llvm::ArrayRef<llvm::StringLiteral> reasons = {}) const;
  double shareAt(const SourceLine &line, llvm::ArrayRef<llvm::StringLiteral> reasons = {}) const;
  /// The costliest op of a kind on a line, or null.
  const work::Item *itemAt(const SourceLine &line, work::Kind kind) const;
  /// These two are of our compile, so they give null for the binary of another compiler.
  const Diagnostic *findingAt(const SourceLine &line, Code code) const;
  const passes::Note *noteAt(const SourceLine &line, passes::Note::Kind kind) const;
  /// The launch that takes the longest, or null.
  const LaunchShape *mainLaunch() const;
  /// Without it, the stalls that it shares are those of special functions and special registers.
  bool usesSharedMemory() const { return mainLaunch() && mainLaunch()->sharedBytes > 0; }
  bool isOurs() const { return profile.compiler.name == Compiler().name; }

  const Profile &profile;
  const analysis::KernelReport &report;
  const work::Work &work;
  double nanoseconds;
  /// The samples that count. Those of a producer that waits, and of warps that have nothing left to do, do not.
  std::map<SourceLine, Tally> lines;
  Tally all;
  // How busy each unit is, where that is known.
  std::optional<double> tensorCores, alus, dram, sharedMemory;
  bool isTensorShareMeasured = false;
  bool isDramShareMeasured = false;
  double smCycles = 0; ///< Of all SMs together. Zero where the clock is not known.
};

// The stall reasons by what they speak of.
constexpr llvm::StringLiteral memoryReasons[] = {"long_scoreboard", "lg_throttle", "tex_throttle", "drain"};
constexpr llvm::StringLiteral barrierReasons[] = {"barrier", "membar", "sleeping"};
constexpr llvm::StringLiteral queueReasons[] = {"mio_throttle", "short_scoreboard"};
constexpr llvm::StringLiteral tensorReasons[] = {"gmma", "warpgroup_arrive"};

/// With a capital and a full stop.
std::string sentence(std::string words);
/// "37%".
std::string percent(double share);

/// Leaves the advice empty.
Verdict findBound(const Evidence &evidence);
std::vector<Advice> advise(const Evidence &evidence, Bound bound);

} // namespace tw::profiler
