// Compiles every kernel of some files for each of its recorded calls, cases and targets.
//
// Invariant: a kernel that the package would refuse to compile has no entry, and the result does not depend on the
// number of jobs.
#pragma once

#include "cli/gate/Survey.h"
#include "export/Bundle.h"

namespace tw::cli {

struct BundleBuilds {
  std::vector<exports::BundleEntry> entries;
  std::vector<analysis::FileReport> reports; ///< Only statuses and findings.
  std::set<std::string> notices;
};

/// A null among `gpus` stands for those of each file's configuration.
/// Fails on bad usage, and where NVRTC cannot do its part.
llvm::Expected<BundleBuilds> buildForBundle(llvm::ArrayRef<FoundFile> files, llvm::ArrayRef<const Gpu *> gpus,
                                            const Options &options, const SurveyFlags &flags);

} // namespace tw::cli
