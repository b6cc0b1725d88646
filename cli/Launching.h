// What the commands that launch a kernel share.
#pragma once

#include "analysis/Build.h"
#include "launch/Arguments.h"

namespace tw::cli {

/// What `-D` gave for the kernel's run-time scalars and sizes.
launch::Scalars scalarsOf(const analysis::KernelBuild &kernel);

/// Gives an error of the runner its exit code.
llvm::Error gpuFailure(llvm::Error error);

} // namespace tw::cli
