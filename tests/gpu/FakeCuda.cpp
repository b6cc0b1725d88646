// Stands in for NVIDIA's driver, so that tl-runner's failures can be tested on any machine. It runs no kernel.
//
// FAKE_GPU picks what goes wrong: no-device, old-driver, ampere, full, reserved, no-memory, no-pinning, fault, hang,
// crash, crowded (no room for a cooperative grid) or assertion, which also prints as a kernel would.
// With mixed, the second of its two cards is an Ampere.
// Each launch writes FAKE_GPU_WATCHED into pinned memory, if there is any. The file FAKE_GPU_LOG gets a line, with the
// process's id, for each thing that is made, freed or launched.
// FAKE_GPU_NANOSECONDS, as in "5000 6000", gives a launch's time for each loading of code in turn.
// The file FAKE_GPU_CALLS gets a line of JSON for each tensor map, and for each launch by cuLaunchKernelEx with the
// first eight bytes of FAKE_GPU_ARGUMENTS arguments. A tensor map starts with its tensor's address.
// FAKE_GPU_EVERY_CALL adds the other launches, with their stream and device.
#include "Fake.h"

#include <cuda.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <vector>

#include <unistd.h>

using namespace fake;

namespace {

char *pinned = nullptr;
/// One more than its device's index.
thread_local CUcontext currentContext = nullptr;

template <typename T, typename U>
CUresult answer(T *result, U value) {
  *result = value;
  return CUDA_SUCCESS;
}

CUresult note(const char *event) {
  const char *path = std::getenv("FAKE_GPU_LOG");
  if (FILE *log = path ? std::fopen(path, "a") : nullptr) {
    std::fprintf(log, "%d %s\n", getpid(), event);
    std::fclose(log);
  }
  return CUDA_SUCCESS;
}

template <typename T>
std::string listOf(const T *items, size_t count) {
  std::string text;
  for (size_t index = 0; index < count; ++index)
    text += (index == 0 ? "" : ", ") + std::to_string(items[index]);
  return "[" + text + "]";
}

std::string listOf(std::initializer_list<uint64_t> items) { return listOf(items.begin(), items.size()); }

void noteCall(const std::string &members) {
  if (const char *path = std::getenv("FAKE_GPU_CALLS"))
    std::ofstream(path, std::ios::app) << "{" << members << "}\n";
}

std::string listArguments(void **given) {
  const char *count = std::getenv("FAKE_GPU_ARGUMENTS");
  std::vector<uint64_t> arguments(count ? std::stoul(count) : 0);
  for (size_t index = 0; index < arguments.size(); ++index)
    std::memcpy(&arguments[index], given[index], sizeof(uint64_t));
  return listOf(arguments.data(), arguments.size());
}

void notePlainLaunch(std::initializer_list<uint64_t> grid, unsigned threads, unsigned shared, CUstream stream,
                     void **given, const char *isCooperative) {
  if (std::getenv("FAKE_GPU_EVERY_CALL"))
    noteCall(R"("grid": )" + listOf(grid) + R"(, "threads": )" + std::to_string(threads) + R"(, "shared": )" +
             std::to_string(shared) + R"(, "stream": )" + std::to_string(reinterpret_cast<uint64_t>(stream)) +
             R"(, "device": )" + std::to_string(reinterpret_cast<intptr_t>(currentContext) - 1) + R"(, "arguments": )" +
             listArguments(given) + R"(, "cooperative": )" + isCooperative);
}

CUresult launch() {
  if (const char *text = std::getenv("FAKE_GPU_WATCHED"); text && pinned)
    std::string(text).copy(pinned, std::string::npos);
  ++launches;
  return note("launch");
}

} // namespace

CUresult cuInit(unsigned) { return is("no-device") ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { return answer(version, is("old-driver") ? 12040 : 13000); }
CUresult cuDeviceGet(CUdevice *device, int index) { return answer(device, index); }
CUresult cuDeviceGetCount(int *count) { return answer(count, 2); }
CUresult cuCtxSetCurrent(CUcontext context) { return answer(&currentContext, context); }
CUresult cuCtxGetCurrent(CUcontext *context) { return answer(context, currentContext); }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *) { return CUDA_SUCCESS; }
CUresult cuGetErrorName(CUresult, const char **name) { return answer(name, "FAKE_ERROR"); }
CUresult cuGetErrorString(CUresult, const char **meaning) { return answer(meaning, "as asked"); }

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1);
  if (is("full"))
    return CUDA_ERROR_OUT_OF_MEMORY;
  return is("reserved") ? CUDA_ERROR_DEVICE_UNAVAILABLE : note("context");
}

CUresult cuDeviceGetName(char *name, int length, CUdevice) {
  std::strncpy(name, "Fake GPU", length);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute which, CUdevice device) {
  switch (which) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return answer(value, is("ampere") || (is("mixed") && device == 1) ? 8 : 9);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return answer(value, 0);
  case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
    return answer(value, 227 * 1024);
  case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
  case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE:
    return answer(value, 1'000'000);
  case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH:
    return answer(value, 4000);
  default:
    return answer(value, 132);
  }
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  note("allocate");
  return is("no-memory") ? CUDA_ERROR_OUT_OF_MEMORY
                         : answer(address, reinterpret_cast<CUdeviceptr>(std::malloc(bytes)));
}

CUresult cuMemFree(CUdeviceptr address) {
  std::free(reinterpret_cast<void *>(address));
  return note("free");
}

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  *free = is("no-memory") ? 1024 : size_t{1} << 30;
  return answer(total, size_t{1} << 30);
}

CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned) {
  return answer(memory, pinned = static_cast<char *>(std::malloc(bytes)));
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned) {
  return answer(address, reinterpret_cast<CUdeviceptr>(memory));
}

CUresult cuMemHostRegister(void *, size_t, unsigned) {
  return is("no-pinning") ? CUDA_ERROR_NOT_SUPPORTED : note("pin");
}

CUresult cuMemHostUnregister(void *) { return note("unpin"); }

CUresult cuMemFreeHost(void *memory) {
  std::free(memory);
  return answer(&pinned, nullptr);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  std::memset(reinterpret_cast<void *>(to), value, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  std::memcpy(reinterpret_cast<void *>(to), from, bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
  std::memcpy(to, reinterpret_cast<void *>(from), bytes);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *, const void *) {
  static char *times = std::getenv("FAKE_GPU_NANOSECONDS");
  if (times != nullptr && *times != '\0')
    launchNanoseconds = std::strtoull(times, &times, 10);
  return note("load");
}

CUresult cuModuleUnload(CUmodule) { return note("unload"); }
CUresult cuModuleGetFunction(CUfunction *, CUmodule, const char *name) { return answer(&lastKernel, strdup(name)); }
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }

CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, cuuint32_t rank, void *address,
                                const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                                const cuuint32_t *, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  noteCall(R"("map": )" + std::to_string(reinterpret_cast<uint64_t>(address)) + R"(, "sizes": )" + listOf(sizes, rank) +
           R"(, "strides": )" + listOf(strides, rank - 1) + R"(, "box": )" + listOf(box, rank) + R"(, "format": )" +
           listOf({type, swizzle, promotion, fill}));
  return answer(map->opaque, reinterpret_cast<uint64_t>(address));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction, void **given, void **) {
  std::string members = R"("grid": )" + listOf({config->gridDimX, config->gridDimY, config->gridDimZ}) +
                        R"(, "block": )" + listOf({config->blockDimX, config->blockDimY, config->blockDimZ}) +
                        R"(, "shared": )" + std::to_string(config->sharedMemBytes) + R"(, "arguments": )" +
                        listArguments(given);
  for (unsigned index = 0; index < config->numAttrs; ++index) {
    const CUlaunchAttribute &attribute = config->attrs[index];
    const auto &cluster = attribute.value.clusterDim;
    members += attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION
                   ? R"(, "cluster": )" + listOf({cluster.x, cluster.y, cluster.z})
                   : R"(, "cooperative": )" + std::to_string(attribute.value.cooperative);
  }
  noteCall(members);
  return launch();
}

CUresult cuLaunchKernel(CUfunction, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned,
                        unsigned shared, CUstream stream, void **given, void **) {
  notePlainLaunch({x, y, z}, threads, shared, stream, given, "false");
  return launch();
}

CUresult cuLaunchCooperativeKernel(CUfunction, unsigned x, unsigned y, unsigned z, unsigned threads, unsigned, unsigned,
                                   unsigned shared, CUstream stream, void **given) {
  notePlainLaunch({x, y, z}, threads, shared, stream, given, "true");
  return is("crowded") ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE : launch();
}

CUresult cuStreamSynchronize(CUstream) {
  if (is("assertion")) {
    std::printf("printed by the kernel\n");
    for (int thread : {3, 4})
      std::fprintf(stderr, ":0: : block: [1,0,0], thread: [%d,0,0] Assertion `x is negative` failed.\n", thread);
    return CUDA_ERROR_ASSERT;
  }
  while (is("hang"))
    pause();
  if (is("crash"))
    std::raise(SIGKILL);
  return is("fault") ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}
