// Stands in for the driver and CUPTI in a program that `profile -- COMMAND` runs. The program calls `fakeLaunch`.
#include <cupti.h>

#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

CUpti_BuffersCallbackRequestFunc requestBuffer = nullptr;
CUpti_BuffersCallbackCompleteFunc completeBuffer = nullptr;
CUpti_CallbackFunc subscriber = nullptr;
std::mutex mutex;
auto &pending = *new std::vector<CUpti_ActivityKernel10>;
auto &names = *new std::set<std::string>;
uint32_t lastCorrelation = 0;

void start() {
  void *library = dlopen(std::getenv("CUDA_INJECTION64_PATH"), RTLD_NOW);
  reinterpret_cast<int (*)()>(dlsym(library, "InitializeInjection"))();
}

} // namespace

enum How { Launched, Captured, Replayed };

extern "C" void fakeLaunch(const char *name, unsigned nanoseconds, How how) {
  static std::once_flag started;
  std::call_once(started, start);
  cuLaunchKernel_params parameters{.gridDimX = 4, .gridDimY = 1, .gridDimZ = 1, .blockDimX = 128};
  CUpti_CallbackData call{.callbackSite = CUPTI_API_ENTER, .functionParams = &parameters, .symbolName = name};
  call.correlationId = ++lastCorrelation;
  if (how != Replayed)
    subscriber(nullptr, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, &call);
  if (how == Captured)
    return;
  std::scoped_lock lock(mutex);
  CUpti_ActivityKernel10 &record = pending.emplace_back();
  record.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  record.name = names.insert(name).first->c_str();
  record.start = 1;
  record.end = 1 + nanoseconds;
  record.gridX = 4, record.gridY = 1, record.gridZ = 1, record.blockX = 128;
  record.correlationId = call.correlationId;
  record.graphId = how == Replayed;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }
CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext, uint32_t, size_t *) { return CUPTI_SUCCESS; }
CUptiResult cuptiEnableCallback(uint32_t, CUpti_SubscriberHandle, CUpti_CallbackDomain, CUpti_CallbackId) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *, CUpti_CallbackFunc callback, void *) {
  subscriber = callback;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  requestBuffer = request;
  completeBuffer = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  std::scoped_lock lock(mutex);
  uint8_t *bytes = nullptr;
  size_t size = 0;
  size_t mostRecords = 0;
  requestBuffer(&bytes, &size, &mostRecords);
  size_t validBytes = pending.size() * sizeof(CUpti_ActivityKernel10);
  std::memcpy(bytes, pending.data(), validBytes);
  pending.clear();
  completeBuffer(nullptr, 0, bytes, size, validBytes);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t validBytes, CUpti_Activity **record) {
  uint8_t *next = *record ? reinterpret_cast<uint8_t *>(*record) + sizeof(CUpti_ActivityKernel10) : bytes;
  *record = reinterpret_cast<CUpti_Activity *>(next);
  return next < bytes + validBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}
