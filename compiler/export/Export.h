// The files that let other programs launch a compiled kernel with no compiler: C, CMake and PyTorch.
//
// Invariant: a name from the author's file appears only as an identifier of ours, or escaped inside a string.
#pragma once

#include "launch/LaunchPlan.h"

#include "llvm/ADT/StringRef.h"

namespace tw::exports {

/// The kernel's name and its parameters', as distinct ASCII words that C, C++ and PyTorch's schemas all take.
struct Identifiers {
  explicit Identifiers(const launch::Signature &signature);

  std::string name;
  std::vector<std::string> parameters;
};

struct TargetBuild {
  const launch::LaunchPlan &plan;
  llvm::StringRef cubin;
};

std::string printHeader(const launch::Signature &signature);
/// One C file that holds the header and the cubins. The builds must have one signature, and be by NVRTC `cudaMajor`.
std::string printLauncher(llvm::ArrayRef<TargetBuild> builds, int cudaMajor);
/// For a file that is named as the launcher is.
std::string printCMake(const launch::Signature &signature);
/// It is the same for every kernel, and reads the manifest that is named as it is.
llvm::StringRef torchModule();

} // namespace tw::exports
