#include "profiler/runner/Needs.h"

#include "launch/DriverVersion.h"
#include "profiler/Client.h"
#include "profiler/runner/Cupti.h"

#include <cupti_pcsampling.h>

namespace tw::profiler {
namespace {

/// Only the attempt is sure: a container or a virtual GPU may forbid what the driver's settings allow.
std::string findCounterPermission() {
  Driver driver;
  CUpti_PCSamplingEnableParams parameters{};
  parameters.size = sizeof(parameters);
  parameters.ctx = driver.getContext();
  Cupti().call(TW_ENTRY(cuptiPCSamplingEnable), &parameters);
  return "this user may read them";
}

} // namespace

std::string findNeed(const Message &request) {
  switch (field<Need>(request, "need")) {
  case Need::Runner:
    return releaseName().str();
  case Need::Driver:
    return "supports CUDA " + launch::cudaVersionName(driverVersion());
  case Need::Cupti:
    return Cupti().getPath();
  case Need::CounterPermission:
    return findCounterPermission();
  }
  llvm_unreachable("every need has a case");
}

} // namespace tw::profiler
