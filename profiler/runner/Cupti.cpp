#include "profiler/runner/Cupti.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <cupti_version.h>

namespace tw::profiler {
namespace {

/// What `cuptiGetVersion` gives in CUDA 12.8. All that we use is the same from there to 13.
constexpr uint32_t oldestInterface = 26;

std::string findForDriver() {
  std::optional<int> driver = driverVersionIfAny();
  return require(failure::unavailable, cuda::findCupti(driver ? *driver / 1000 : cuda::newestMajor));
}

cuda::Library openCupti(const std::string &path) {
  // CUPTI asks the loader for these by name, which finds them only once they are loaded.
  for (llvm::StringRef name : {"libnvperf_host.so", "libnvperf_target.so"})
    if (std::string helper = (llvm::sys::path::parent_path(path) + "/" + name).str(); llvm::sys::fs::exists(helper))
      require(failure::unavailable, cuda::Library::open(helper));
  return require(failure::unavailable, cuda::Library::open(path));
}

} // namespace

Cupti::Cupti() : path(findForDriver()), library(openCupti(path)) {
  uint32_t version = oldestInterface;
  if (path.ends_with(".12"))
    call(TW_ENTRY(cuptiGetVersion), &version);
  if (version < oldestInterface)
    fail(failure::unavailable, path + " is older than CUDA 12.8. Install a newer CUPTI, as with "
                                      "`pip install --upgrade nvidia-cuda-cupti-cu12`");
}

const char *Cupti::startProfiling(const Driver &driver) const {
  exchange(TW_ENTRY(cuptiProfilerInitialize), TW_BLOCK(CUpti_Profiler_Initialize_Params));
  auto index = static_cast<size_t>(driver.getHandle());
  return exchange(TW_ENTRY(cuptiDeviceGetChipName), TW_BLOCK(CUpti_Device_GetChipName_Params, .deviceIndex = index))
      .pChipName;
}

void Cupti::refuse(llvm::StringRef function, CUptiResult result) const {
  if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
    fail(failure::unavailable,
         "this user may not read the GPU's performance counters (ERR_NVGPUCTRPERM). Run as root (in a container, with "
         "CAP_SYS_ADMIN), or have an administrator put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in "
         "/etc/modprobe.d and reboot");
  const char *name = "an unknown error";
  tryCall(TW_ENTRY(cuptiGetResultString), result, &name);
  fail(failure::unavailable, "CUPTI refused " + function + " with " + name +
                                 "; another profiler may be using this GPU, or it may be virtual or partitioned");
}

} // namespace tw::profiler
