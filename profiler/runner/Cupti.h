// CUPTI, opened at run time, and the two measurements that are made with it.
//
// Invariant: as with `Driver`, a call that fails ends the runner with a reply.
#pragma once

#include "profiler/runner/Workload.h"

#include <cupti_result.h>

namespace tw::profiler {

class Cupti {
public:
  Cupti();

  template <typename Function, typename... Arguments>
  CUptiResult tryCall(Entry<Function> entry, Arguments... arguments) const {
    return entry.in(library)(arguments...);
  }

  template <typename Function, typename... Arguments>
  void call(Entry<Function> entry, Arguments... arguments) const {
    if (CUptiResult result = tryCall(entry, arguments...); result != CUPTI_SUCCESS)
      refuse(entry.name, result);
  }

  [[noreturn]] void refuse(llvm::StringRef function, CUptiResult result) const;

private:
  cuda::Library library;
};

/// How long each launch runs on the GPU in each of several cold passes, from CUPTI's activity records.
std::vector<LaunchTimes> timeLaunches(const Cupti &cupti, const Driver &driver, const Call &call);

struct SampledCode {
  Samples samples;
  std::string cubin;
};

/// Samples the program counter over enough cold passes, given that one takes `passNanoseconds`.
SampledCode sampleLaunches(const Cupti &cupti, const Driver &driver, const Call &call, int64_t passNanoseconds);

} // namespace tw::profiler
