#include "profiler/runner/Driver.h"

#include "launch/DriverVersion.h"
#include "support/Text.h"

#include <array>

namespace tw::profiler {
namespace {

constexpr int oldestDriver = 12000;

[[noreturn]] void failWithoutGpu(const llvm::Twine &reason) {
  fail(failure::unavailable, "no GPU to run on: " + reason);
}

cuda::Library openDriver() {
  llvm::Expected<cuda::Library> library = cuda::Library::open("libcuda.so.1");
  if (!library) {
    llvm::consumeError(library.takeError());
    failWithoutGpu("there is no NVIDIA driver (libcuda.so.1). Install driver 580 or newer");
  }
  return *library;
}

} // namespace

int driverVersion() {
  int version = 0;
  if (TW_ENTRY(cuDriverGetVersion).in(openDriver())(&version) != CUDA_SUCCESS)
    failWithoutGpu("the NVIDIA driver (libcuda.so.1) does not give its version, and may be a stub");
  if (version < oldestDriver)
    fail(failure::unavailable, "the NVIDIA driver supports CUDA " + launch::cudaVersionName(version) +
                                   ", but 12 or 13 is needed. Install driver 580 or newer");
  return version;
}

std::optional<int> driverVersionIfAny() {
  std::optional<cuda::Library> library = llvm::expectedToOptional(cuda::Library::open("libcuda.so.1"));
  int version = 0;
  if (!library || TW_ENTRY(cuDriverGetVersion).in(*library)(&version) != CUDA_SUCCESS)
    return std::nullopt;
  return version;
}

Driver::Driver() : library(openDriver()) {
  CUresult result = tryCall(TW_ENTRY(cuInit), 0);
  if (result == CUDA_SUCCESS)
    result = tryCall(TW_ENTRY(cuDeviceGet), &handle, 0);
  if (result != CUDA_SUCCESS)
    failWithoutGpu(explain(result));
  driverVersion();

  std::array<char, 256> name{};
  call(TW_ENTRY(cuDeviceGetName), name.data(), static_cast<int>(name.size()) - 1, handle);
  device = {name.data(),
            attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
  // The clocks are in kHz, and memory moves its bus's width twice in each cycle.
  auto known = [&](CUdevice_attribute which) {
    int value = 0;
    return tryCall(TW_ENTRY(cuDeviceGetAttribute), &value, which, handle) == CUDA_SUCCESS ? value : 0;
  };
  device.maxSmMegahertz = known(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1000;
  device.dramGigabytesPerSecond =
      2e-6 * known(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE) * known(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8;

  result = tryCall(TW_ENTRY(cuDevicePrimaryCtxRetain), &context, handle);
  if (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_DEVICE_UNAVAILABLE)
    fail(failure::unavailable, "the " + device.name + " is " +
                                   (result == CUDA_ERROR_OUT_OF_MEMORY ? "full" : "reserved by another process") +
                                   ": " + explain(result) + ". nvidia-smi shows who is using it");
  if (result != CUDA_SUCCESS)
    failWithoutGpu(explain(result));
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
  CUresult result = tryCall(TW_ENTRY(cuMemAlloc), &address, std::max<size_t>(bytes, 1));
  if (result == CUDA_SUCCESS)
    return address;
  auto format = [](size_t count) { return formatBytes(static_cast<int64_t>(count)); };
  std::string message = "cannot allocate " + format(bytes) + " on the " + device.name + ": " + explain(result);
  if (size_t free = 0, total = 0; tryCall(TW_ENTRY(cuMemGetInfo), &free, &total) == CUDA_SUCCESS)
    message += ". It has " + format(free) + " free of " + format(total) + "; nvidia-smi shows who else is using it";
  fail(failure::unavailable, message);
}

std::vector<CUdeviceptr> Driver::borrow(llvm::ArrayRef<size_t> sizes) const {
  std::vector<CUdeviceptr> buffers;
  for (size_t bytes : sizes) {
    auto spare = spareBuffers.extract(bytes);
    buffers.push_back(spare ? spare.mapped() : 0);
  }
  for (auto [bytes, buffer] : std::exchange(spareBuffers, {}))
    call(TW_ENTRY(cuMemFree), buffer);
  for (auto [buffer, bytes] : llvm::zip(buffers, sizes))
    if (buffer == 0)
      buffer = allocate(bytes);
  return buffers;
}

void Driver::flushCache() const {
  size_t bytes = size_t{2} * attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  if (evictionBuffer == 0)
    evictionBuffer = allocate(bytes);
  call(TW_ENTRY(cuMemsetD8), evictionBuffer, 0, bytes);
  // Reading it back leaves clean lines. The kernel would otherwise pay for writing the dirty ones to DRAM.
  constexpr size_t piece = size_t{1} << 20;
  for (size_t start = piece; start + piece <= bytes; start += piece)
    call(TW_ENTRY(cuMemcpyDtoD), evictionBuffer, evictionBuffer + start, piece);
}

} // namespace tw::profiler
