// Runs a compiled kernel on a GPU, through `tl-runner`.
//
// Invariant: this process never loads the CUDA driver, so a kernel that faults or hangs ends only the runner.
#pragma once

#include "cuda/Nvrtc.h"
#include "launch/Arguments.h"
#include "profiler/Measurement.h"

namespace tw::profiler {

/// The error for a kernel that faulted or ran past the time limit. Test for it with `error.isA<KernelFailure>()`.
class KernelFailure : public llvm::ErrorInfo<KernelFailure, llvm::StringError> {
public:
  static inline char ID = 0; // NOLINT(readability-identifier-naming): LLVM looks for this name.

  explicit KernelFailure(const llvm::Twine &message) : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
};

constexpr int defaultTimeLimitSeconds = 20;

struct Job {
  const launch::LaunchPlan &plan;
  /// A card that is newer than the plan's target runs the PTX.
  const cuda::Binary &binary;
  /// How long one pass over the launches may take.
  int timeLimitSeconds = defaultTimeLimitSeconds;
};

// Each call fails with `cuda::Unavailable` (no driver, no GPU, a card that cannot run the target or hold the tensors:
// exit 3), with `KernelFailure` (exit 1), or with a plain error (the values do not fit the plan: exit 2).

/// The GPU that jobs run on.
llvm::Expected<Device> findDevice();

/// Runs the launches once, and copies every tensor that the kernel may write back into `arguments`.
llvm::Error run(const Job &job, launch::Arguments &arguments);

/// Times the launches, then samples them. Every pass starts from `arguments`.
llvm::Expected<Measurement> profile(const Job &job, const launch::Arguments &arguments);

} // namespace tw::profiler
