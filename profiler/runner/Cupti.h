// CUPTI, opened at run time, and the measurements that are made with it.
//
// Invariant: as with `Driver`, a call that fails ends the runner with a reply.
#pragma once

#include "profiler/runner/Workload.h"

#include <cupti_result.h>

namespace tw::profiler {

/// A parameter block of the profiling interfaces. Each starts with its size, which a macro named after it gives.
#define TW_BLOCK(Type, ...)                                                                                            \
  Type { .structSize = Type##_STRUCT_SIZE, __VA_ARGS__ }

class Cupti {
public:
  Cupti();

  const std::string &getPath() const { return path; }

  template <typename Function, typename... Arguments>
  CUptiResult tryCall(Entry<Function> entry, Arguments... arguments) const {
    return entry.in(library)(arguments...);
  }

  template <typename Function, typename... Arguments>
  void call(Entry<Function> entry, Arguments... arguments) const {
    if (CUptiResult result = tryCall(entry, arguments...); result != CUPTI_SUCCESS)
      refuse(entry.name, result);
  }

  /// Gives the block back, with what the call has filled in.
  template <typename Block>
  Block exchange(Entry<CUptiResult(Block *)> entry, Block block) const {
    call(entry, &block);
    return block;
  }

  /// Starts the profiling interfaces, and gives the name that they have for the GPU's chip, such as "GH100".
  const char *startProfiling(const Driver &driver) const;

  [[noreturn]] void refuse(llvm::StringRef function, CUptiResult result) const;

private:
  std::string path;
  cuda::Library library;
};

/// How long each launch runs on the GPU in each of several passes, from CUPTI's activity records.
Timing timeLaunches(const Cupti &cupti, const Driver &driver, const Call &call);

struct SampledCode {
  Samples samples;
  std::string cubin;
};

/// Samples the program counter over enough passes, given that one takes `passNanoseconds`.
SampledCode sampleLaunches(const Cupti &cupti, const Driver &driver, const Call &call, int64_t passNanoseconds);

/// Reads the hardware's counters with the range profiler, over as many passes as they need.
Counters countLaunches(const Cupti &cupti, const Driver &driver, const Call &call);

struct PatchedCode {
  std::vector<InstructionTraffic> instructions;
  std::string cubin;
};

/// Counts each instruction's wavefronts and sectors in one pass, which CUPTI patches the code for.
PatchedCode countTraffic(const Cupti &cupti, const Driver &driver, const Call &call);

} // namespace tw::profiler
