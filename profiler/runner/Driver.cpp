#include "profiler/runner/Driver.h"

#include "support/Text.h"

#include <array>

namespace tw::profiler {
namespace {

constexpr int oldestDriver = 13000;

[[noreturn]] void failWithoutGpu(const llvm::Twine &reason) {
  fail(failure::unavailable, "no GPU to run on: " + reason);
}

cuda::Library openDriver() {
  llvm::Expected<cuda::Library> library = cuda::Library::open("libcuda.so.1");
  if (!library) {
    llvm::consumeError(library.takeError());
    failWithoutGpu("this machine has no NVIDIA driver (libcuda.so.1)");
  }
  return *library;
}

} // namespace

Driver::Driver() : library(openDriver()) {
  CUresult result = tryCall(TW_ENTRY(cuInit), 0);
  if (result == CUDA_SUCCESS)
    result = tryCall(TW_ENTRY(cuDeviceGet), &handle, 0);
  if (result != CUDA_SUCCESS)
    failWithoutGpu(explain(result));
  int version = 0;
  call(TW_ENTRY(cuDriverGetVersion), &version);
  if (version < oldestDriver)
    fail(failure::unavailable, "the NVIDIA driver supports CUDA " + llvm::Twine(version / 1000) + "." +
                                   llvm::Twine(version % 1000 / 10) + ", but CUDA 13 is needed (driver 580 or newer)");

  std::array<char, 256> name{};
  call(TW_ENTRY(cuDeviceGetName), name.data(), static_cast<int>(name.size()) - 1, handle);
  device = {name.data(),
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
  call(TW_ENTRY(cuDevicePrimaryCtxRetain), &context, handle);
  call(TW_ENTRY(cuCtxSetCurrent), context);
}

std::string Driver::explain(CUresult result) const {
  const char *name = nullptr;
  const char *meaning = nullptr;
  tryCall(TW_ENTRY(cuGetErrorName), result, &name);
  tryCall(TW_ENTRY(cuGetErrorString), result, &meaning);
  if (!name || !meaning)
    return "CUDA error " + std::to_string(result);
  return std::string(meaning) + " (" + name + ")";
}

int Driver::attribute(CUdevice_attribute which) const {
  int value = 0;
  call(TW_ENTRY(cuDeviceGetAttribute), &value, which, handle);
  return value;
}

CUdeviceptr Driver::allocate(size_t bytes) const {
  CUdeviceptr address = 0;
  // The driver refuses a size of zero, but an empty tensor still needs an address.
  if (CUresult result = tryCall(TW_ENTRY(cuMemAlloc), &address, std::max<size_t>(bytes, 1)); result != CUDA_SUCCESS)
    fail(failure::unavailable, "cannot allocate " + formatBytes(static_cast<int64_t>(bytes)) + " on the " +
                                   device.name + ": " + explain(result));
  return address;
}

} // namespace tw::profiler
