// One call of a kernel, loaded onto the GPU and ready to be launched any number of times.
//
// Invariant: every pass starts from the tensors of the request, and ends within the request's time limit.
#pragma once

#include "launch/Resolve.h"
#include "profiler/runner/Driver.h"

namespace tw::profiler {

/// A request to run, time or sample. Every vector has an entry for each parameter of the plan.
struct Call {
  launch::LaunchPlan plan;
  llvm::StringRef cubin;
  llvm::StringRef ptx;
  std::vector<int64_t> values;
  std::vector<uint64_t> tensorBytes;
  std::vector<llvm::StringRef> contents; ///< Empty for a tensor that starts with every bit set.
  int timeLimitSeconds = 0;
};

class Workload {
public:
  Workload(const Driver &driver, const Call &call);

  /// Makes the launches in order, and waits for them.
  void runPass();
  /// The same, after pushing the tensors out of the L2 cache.
  void runColdPass();

  std::string download(size_t parameter) const;
  llvm::ArrayRef<launch::ResolvedLaunch> getLaunches() const { return launches; }
  /// The code that runs.
  llvm::StringRef getCubin() const { return cubin; }

private:
  struct Kernel {
    CUfunction function = nullptr;
    std::vector<CUtensorMap> tensorMaps;
  };

  void chooseCode();
  Kernel prepare(CUmodule module, const launch::ResolvedLaunch &launch) const;
  CUtensorMap encode(const launch::ResolvedTensorMap &map) const;
  void restore();
  void launchAll();

  const Driver &driver;
  const Call &call;
  llvm::StringRef cubin;
  std::vector<launch::ResolvedLaunch> launches;
  std::vector<Kernel> kernels;
  /// A tensor's address, or a scalar's value: what is passed to the kernel.
  std::vector<uint64_t> slots;
  bool hasRun = false;
  CUdeviceptr evictionBuffer = 0;
};

} // namespace tw::profiler
