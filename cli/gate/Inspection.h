// Builds the kernels of one file for each of their targets and cases, and holds them to their budgets.
//
// Invariant: an inspection is plain data, so that it can come from another process or from the cache.
#pragma once

#include "cli/Kernels.h"
#include "cli/Selection.h"
#include "language/Configuration.h"

namespace tw::cli {

/// One way of building a kernel.
struct Variant {
  std::string key;    ///< What `--kernel` takes.
  std::string option; ///< As in `Options`; empty for the usual values.
  /// What sets its values apart, in words that stay while the kernel is edited: those of its case, or a record's id.
  std::string label;
  std::string codeHash; ///< Of its CUDA and launch plan. Empty unless it compiled.

  /// "--case 2" or "--record 1f0c9a2e", or nothing.
  std::string flags() const;
};

struct Inspection {
  std::string usageError; ///< If it is set, nothing else is.
  Selection selection;
  /// It has one if it has a kernel, was named, or imports TileLang and has findings.
  std::optional<analysis::FileReport> report;
  std::vector<Variant> variants; ///< One for each kernel of the report.
  Shortfall shortfall;
  bool hasUncheckedBudget = false; ///< One that needs ptxas's figures.
};

struct InspectionRequest {
  Stage stage = Stage::Figures;
  /// Without this, a kernel is built once, as other commands build it, and its report is whole.
  bool isForGate = false;
  bool takesAllRecords = false;
  language::FileReader readFile; ///< As in `KernelRequest`.
  /// Told of each kernel once it is built.
  std::function<void(const analysis::KernelBuild &)> onKernel;
};

Inspection inspect(const FoundFile &file, const InspectionRequest &request, const Options &options, Sources &sources);

/// What to add to a request's choices for each other case, record and target of its file.
std::vector<std::vector<language::Choice>> otherChoices(const language::Request &source,
                                                        const language::Configuration &configuration,
                                                        const Options &options, bool takesAllRecords);
/// "--target sm_80" or "--gpu H200".
std::string targetFlagOf(const Gpu &gpu);

/// Adds the findings of the budgets that apply. Returns whether all of them could be checked (Budgets.cpp).
bool checkBudgets(analysis::KernelReport &kernel, const language::Configuration &configuration);

} // namespace tw::cli
