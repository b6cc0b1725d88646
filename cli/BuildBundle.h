// `tl-analyze build --bundle`: one file with all the kernels of a library, for the Python package.
//
// Invariant: a bundle is replaced in one step, and only by a build with no error.
#pragma once

#include "cli/gate/Survey.h"

namespace tw::cli {

struct BundleRequest {
  std::string output;
  std::string missing = "compile"; ///< As in `exports::Bundle`.
  SurveyFlags flags;
};

/// `gpus` is as for `buildForBundle`.
llvm::Expected<ExitCode> buildBundle(llvm::ArrayRef<std::string> paths, llvm::ArrayRef<const Gpu *> gpus,
                                     const BundleRequest &request, const Options &options);

} // namespace tw::cli
