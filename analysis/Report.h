// Everything that Tilewright knows about a file, as plain data. The terminal, CI and the editor are views of it.
//
// Invariant: a report holds no IR and refers to nothing but the table of GPUs, so it can cross a process boundary.
#pragma once

#include "analysis/Policy.h"
#include "cuda/Cubin.h"
#include "language/Frontend.h"
#include "passes/Compile.h"

namespace tw::analysis {

enum class Status : uint8_t {
  Traced, ///< The front end built tile IR, and nobody has asked for more.
  Compiled,
  Failed,
  NeedsValues,
  Unsupported,
};

/// "compiled", "failed", "needs-values", "unsupported" or "traced".
llvm::StringRef nameOf(Status status);

struct LaunchReport {
  passes::LaunchSummary summary;
  std::optional<cuda::Resources> ptxas;

  /// From ptxas if it ran, else the estimate.
  int registers() const { return ptxas ? ptxas->registers : summary.estimatedRegisters; }
  Occupancy occupancy(const Gpu &gpu) const;
};

struct KernelTimings {
  double passesMs = 0;
  double printMs = 0;
  double checksMs = 0;
  double nvrtcMs = 0;
};

/// A corner of a buffer's layout, drawn for the editor (Pictures.h).
struct LayoutPicture {
  /// A use that needs elements in threads which do not hold them.
  struct Conflict {
    Origin origin;
    std::string partner; ///< The fragment that it meets there. May be empty.
    std::string window;
    std::string held, needed; ///< Two grids of threads.
  };

  std::string buffer;
  Origin origin;
  std::string layout; ///< In a few words.
  std::string window; ///< The elements that are drawn: "[0:16, 0:32]".
  std::string grid;   ///< Of a fragment's threads or a shared buffer's banks, in a fixed-width font.
  int registers = 0;  ///< Of a fragment, in each thread.
  std::vector<Conflict> conflicts;
};

struct KernelReport {
  std::string name;
  SourceRange range;  ///< The function's name in its `def`.
  SourceRange extent; ///< The whole definition.
  const Gpu *gpu = nullptr;
  std::string targetReason;
  std::vector<language::KernelValue> values;
  Status status = Status::Failed;
  bool isChecked = false; ///< Whether the checks have run on its IR.
  std::vector<LaunchReport> launches;
  std::vector<passes::Note> notes;
  std::vector<Diagnostic> diagnostics;
  KernelTimings timings;
  std::map<size_t, Origin> foreignSites; ///< As in `cuda::Source`.
  std::vector<cuda::Site> sites;         ///< The same, for what ptxas says later.
  ForeignCode foreign;
  std::optional<language::Evaluation> evaluation; ///< If the request asks for it.
  std::vector<LayoutPicture> pictures;            ///< Only beside an evaluation.
  SourceRange record;                             ///< As in `language::Kernel`.
};

struct FileReport {
  std::string path;
  std::vector<std::string> kernelNames; ///< Selected or not.
  std::vector<KernelReport> kernels;    ///< The selected ones.
  std::vector<Diagnostic> diagnostics;  ///< About the file itself.
  bool usesTileLang = false;
  double frontEndMs = 0;
  Policy policy;
};

/// What the author is told of the files and of their kernels, in source order (Findings.cpp). The policy is applied, a
/// symptom gives way to its cause, and a finding that several kernels share comes once.
std::vector<Diagnostic> findingsOf(llvm::ArrayRef<FileReport> reports);
/// The same for one kernel.
std::vector<Diagnostic> findingsOf(const KernelReport &kernel, const Policy &policy);

} // namespace tw::analysis
