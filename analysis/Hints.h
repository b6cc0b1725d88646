// Words a kernel's report as remarks on its source. `show` prints them and the editor inlays them.
//
// Invariant: each figure says whether it is computed, estimated or from ptxas.
#pragma once

#include "analysis/Report.h"

namespace tw::analysis {

enum class Provenance : uint8_t { Computed, Estimated, Ptxas };

/// "computed", "estimated" or "ptxas".
llvm::StringRef nameOf(Provenance provenance);

/// One figure of a launch.
struct BudgetRow {
  std::string label;           ///< "shared".
  std::string text;            ///< "48 KiB of 227 KiB".
  std::optional<double> share; ///< Of what the GPU allows; above 1 when over.
  Provenance provenance = Provenance::Computed;
  bool isTrouble = false;
  std::string parts; ///< What the figure is made of: "a 48 KiB, b 96 KiB". May be empty.
};

constexpr llvm::StringLiteral tensorLabel = "tensor";

/// Shared memory, tensor memory if it is used, registers, spills if ptxas ran, and blocks per SM.
std::vector<BudgetRow> budgetOf(const LaunchReport &launch, const Gpu &gpu);
/// "line 40", or "macros.py:40" if the place is not in the file `here`.
std::string describeLine(const SourceRange &place, const std::string &here);
/// "grid (8, 8), 256 threads: 128 producer, 128 consumer".
std::string describeBlock(const passes::LaunchSummary &launch);
/// "sm_90a on H100 (assumed)".
std::string describeTarget(const KernelReport &kernel);
/// "M=1024, N=1024 (call, line 40)": one entry for each place that gave values.
std::vector<std::string> describeValues(const KernelReport &kernel);

/// The line under or after which a remark on `range` goes.
int lastLineOf(const SourceRange &range);

enum class HintKind : uint8_t { Buffer, Copy, Gemm, Reduce, Loop, Schedule, Launch, Kernel };

llvm::StringRef nameOf(HintKind kind);

struct Hint {
  HintKind kind = HintKind::Buffer;
  Origin origin;
  std::string summary; ///< Fits at the end of a line.
  std::string detail;  ///< The reason. May be empty, or have several lines.
};

/// The compiler's decisions, in source order. What a macro or an unrolled loop decides again comes once; where the
/// calls of a macro are decided differently, each summary names its call.
std::vector<Hint> decisionHints(const KernelReport &kernel);
/// The target and values at the `def`, and the budget at each launch, each cut down to one line.
std::vector<Hint> overviewHints(const KernelReport &kernel);

} // namespace tw::analysis
