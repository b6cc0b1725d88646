// What `tl-analyze profile` found, and its two views.
#pragma once

#include "cli/Kernels.h"
#include "profiler/Attribution.h"

namespace tw::cli {

struct Profile {
  profiler::Measurement measurement;
  profiler::Attribution attribution;   ///< Empty when there are no samples.
  std::vector<std::string> inputPaths; ///< Empty when the inputs were drawn from `seed`.
  int seed = 0;
};

void printProfile(LoadedKernel &kernel, const Profile &profile);
void printProfileAsJson(const analysis::KernelBuild &kernel, const std::string &path, const Profile &profile);

} // namespace tw::cli
