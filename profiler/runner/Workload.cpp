#include "profiler/runner/Workload.h"

#include "launch/DriverVersion.h"
#include "launch/MapTypes.h"
#include "support/Gpu.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace tw::profiler {
namespace {

using Argument = launch::Convention::Argument;

constexpr int portableClusterBlocks = 8;

CUtensorMapDataType mapTypeOf(DType dtype) { return static_cast<CUtensorMapDataType>(launch::mapTypeOf(dtype).number); }

CUtensorMapSwizzle swizzleOf(int bytes) {
  switch (bytes) {
  case 32:
    return CU_TENSOR_MAP_SWIZZLE_32B;
  case 64:
    return CU_TENSOR_MAP_SWIZZLE_64B;
  case 128:
    return CU_TENSOR_MAP_SWIZZLE_128B;
  default:
    return CU_TENSOR_MAP_SWIZZLE_NONE;
  }
}

/// The driver compiles the PTX for its card. Linking, unlike loading, hands back the cubin with its line table.
std::string compilePtx(const Driver &driver, std::string ptx) {
  CUjit_option option = CU_JIT_GENERATE_LINE_INFO;
  void *isOn = reinterpret_cast<void *>(1);
  CUlinkState linker = nullptr;
  void *cubin = nullptr;
  size_t size = 0;
  driver.call(TW_ENTRY(cuLinkCreate), 1, &option, &isOn, &linker);
  driver.call(TW_ENTRY(cuLinkAddData), linker, CU_JIT_INPUT_PTX, ptx.data(), ptx.size() + 1, "kernel.ptx", 0, nullptr,
              nullptr);
  driver.call(TW_ENTRY(cuLinkComplete), linker, &cubin, &size);
  std::string bytes(static_cast<const char *>(cubin), size);
  driver.call(TW_ENTRY(cuLinkDestroy), linker);
  return bytes;
}

[[noreturn]] void failOnThisCard(const Device &device, const llvm::Twine &problem) {
  const auto *own = llvm::find_if(knownGpus(), [&](const Gpu &gpu) { return gpu.capability == device.capability; });
  fail(failure::unavailable, "this GPU (" + device.name + ", sm_" + llvm::Twine(device.capability) + ") " + problem +
                                 (own == knownGpus().end() ? "" : "; pass --target " + own->target.str()));
}

} // namespace

Workload::Workload(const Driver &driver, const Call &call)
    : driver(driver), call(call),
      launches(require(failure::request, launch::resolveLaunches(call.plan, call.values, driver.getDevice().smCount))),
      slots(call.values.begin(), call.values.end()) {
  chooseCode();
  driver.call(TW_ENTRY(cuModuleLoadData), &module, cubin.c_str());
  placeTensors();
  for (const launch::ResolvedLaunch &launch : launches)
    kernels.push_back(prepare(launch));
}

Workload::~Workload() {
  call.results.resize(slots.size());
  for (auto [index, result] : llvm::enumerate(call.results))
    if (hasRun && call.returns(index))
      result = download(index);
  watch({});
  for (auto [index, slot] : llvm::enumerate(slots))
    if (isOnDevice(index))
      driver.giveBack(slot, call.tensorBytes[index]);
  if (call.watchedParameter)
    driver.tryCall(TW_ENTRY(cuMemFreeHost), watched.data());
  driver.tryCall(TW_ENTRY(cuModuleUnload), module);
}

bool Workload::isOnDevice(size_t parameter) const {
  return call.plan.signature.parameters[parameter].isTensor() && call.watchedParameter != static_cast<int>(parameter);
}

void Workload::placeTensors() {
  auto placed = llvm::make_filter_range(llvm::seq(slots.size()), [&](size_t index) { return isOnDevice(index); });
  std::vector<size_t> sizes;
  for (size_t index : placed)
    sizes.push_back(call.tensorBytes[index]);
  std::vector<CUdeviceptr> buffers = driver.borrow(sizes);
  for (auto [index, buffer] : llvm::zip(placed, buffers))
    slots[index] = buffer;
  if (!call.watchedParameter)
    return;
  size_t bytes = call.tensorBytes[*call.watchedParameter];
  void *memory = nullptr;
  CUdeviceptr address = 0;
  driver.call(TW_ENTRY(cuMemHostAlloc), &memory, std::max<size_t>(bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP);
  driver.call(TW_ENTRY(cuMemHostGetDevicePointer), &address, memory, 0);
  slots[*call.watchedParameter] = address;
  watched = {static_cast<char *>(memory), bytes};
  watch({watched.data(), bytes});
}

// A cubin runs on later cards of its own major version, and PTX on every later card. Code for a target such as
// sm_90a runs only on that very version.
void Workload::chooseCode() {
  const Gpu *target = findTarget(call.plan.target);
  if (!target)
    fail(failure::request, "unknown target '" + call.plan.target + "'");
  int capability = driver.getDevice().capability;
  if (capability < target->capability || (target->target.ends_with("a") && capability != target->capability))
    failOnThisCard(driver.getDevice(), "cannot run code for " + target->target);
  if (capability / 10 != target->capability / 10 && call.ptx.empty())
    failOnThisCard(driver.getDevice(), "cannot run a cubin for " + target->target + ", and there is no PTX");
  bool takesCubin = capability / 10 == target->capability / 10;
  if (llvm::Error error = launch::checkDriverVersion(takesCubin ? call.cubin : call.ptx, driverVersion()))
    fail(failure::unavailable, llvm::toString(std::move(error)));
  cubin = takesCubin ? call.cubin.str() : compilePtx(driver, call.ptx.str());
}

Workload::Kernel Workload::prepare(const launch::ResolvedLaunch &launch) const {
  int sharedLimit = driver.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  if (launch.sharedBytes > sharedLimit)
    failOnThisCard(driver.getDevice(), "gives a block " + formatBytes(sharedLimit) +
                                           " of shared memory, but the kernel needs " +
                                           formatBytes(launch.sharedBytes));
  Kernel kernel;
  driver.call(TW_ENTRY(cuModuleGetFunction), &kernel.function, module, launch.kernel.c_str());
  driver.call(TW_ENTRY(cuFuncSetAttribute), kernel.function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
              static_cast<int>(launch.sharedBytes));
  if (launch.cluster[0] * launch.cluster[1] * launch.cluster[2] > portableClusterBlocks)
    driver.call(TW_ENTRY(cuFuncSetAttribute), kernel.function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
  std::vector<const Argument *> formats(launch.tensorMaps.size());
  if (auto found = call.conventions.find(launch.kernel); found != call.conventions.end()) {
    kernel.convention = &found->second;
    for (const Argument &argument : found->second.arguments) {
      std::optional<int64_t> value = argument.value.evaluate(call.values, driver.getDevice().smCount);
      if (!value)
        fail(failure::request, "with these values an argument of '" + launch.kernel + "' overflows or divides by zero");
      kernel.values.push_back(*value);
      if (argument.kind == Argument::Kind::TensorMap)
        formats[argument.index] = &argument;
    }
  }
  for (auto [map, format] : llvm::zip(launch.tensorMaps, formats))
    kernel.tensorMaps.push_back(encode(map, format));
  return kernel;
}

CUtensorMap Workload::encode(const launch::ResolvedTensorMap &map, const Argument *format) const {
  std::vector<cuuint64_t> sizes(map.sizes.begin(), map.sizes.end());
  std::vector<cuuint64_t> strides(map.strideBytes.begin(), map.strideBytes.end());
  strides.push_back(0); // Never read, but the driver refuses a null array.
  std::vector<cuuint32_t> box(map.box.begin(), map.box.end());
  std::vector<cuuint32_t> steps(sizes.size(), 1);
  CUtensorMap encoded;
  driver.call(TW_ENTRY(cuTensorMapEncodeTiled), &encoded,
              format ? static_cast<CUtensorMapDataType>(format->dataType) : mapTypeOf(map.dtype),
              static_cast<cuuint32_t>(sizes.size()), std::bit_cast<void *>(slots[map.parameter]), sizes.data(),
              strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzleOf(map.swizzleBytes),
              format ? static_cast<CUtensorMapL2promotion>(format->l2Promotion) : CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
              format ? static_cast<CUtensorMapFloatOOBfill>(format->outOfBoundsFill)
                     : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  return encoded;
}

CUresult Workload::launchForeign(const launch::ResolvedLaunch &launch, Kernel &kernel) {
  llvm::SmallVector<void *> arguments;
  for (auto [argument, value] : llvm::zip(kernel.convention->arguments, kernel.values)) {
    if (argument.kind == Argument::Kind::Parameter)
      arguments.push_back(&slots[argument.index]);
    else if (argument.kind == Argument::Kind::TensorMap)
      arguments.push_back(&kernel.tensorMaps[argument.index]);
    else
      arguments.push_back(&value);
  }
  auto size = [](int64_t count) { return static_cast<unsigned>(count); };
  llvm::SmallVector<CUlaunchAttribute, 2> attributes;
  if (launch.cluster != launch::noCluster) {
    attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION});
    attributes.back().value.clusterDim = {size(launch.cluster[0]), size(launch.cluster[1]), size(launch.cluster[2])};
  }
  if (launch.cooperative) {
    attributes.push_back({.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE});
    attributes.back().value.cooperative = 1;
  }
  const std::array<int, 3> &block = kernel.convention->block;
  CUlaunchConfig config{.gridDimX = size(launch.grid[0]),
                        .gridDimY = size(launch.grid[1]),
                        .gridDimZ = size(launch.grid[2]),
                        .blockDimX = size(block[0]),
                        .blockDimY = size(block[1]),
                        .blockDimZ = size(block[2]),
                        .sharedMemBytes = size(launch.sharedBytes),
                        .attrs = attributes.empty() ? nullptr : attributes.data(),
                        .numAttrs = size(std::ssize(attributes))};
  return driver.tryCall(TW_ENTRY(cuLaunchKernelEx), &config, kernel.function, arguments.data(), nullptr);
}

// Each call uploads its inputs afresh, since the kernel before may have strayed into them.
void Workload::restore(bool onlyInputs) {
  for (auto [index, parameter, bytes, contents, address] :
       llvm::enumerate(call.plan.signature.parameters, call.tensorBytes, call.contents, slots)) {
    bool isStale = !hasRun || (parameter.isWritten && (!onlyInputs || !contents.empty()));
    if (!parameter.isTensor() || bytes == 0 || !isStale)
      continue;
    if (!isOnDevice(index) && contents.empty())
      std::memset(watched.data(), UINT8_MAX, bytes);
    else if (!isOnDevice(index))
      llvm::copy(contents, watched.begin());
    else if (contents.empty())
      driver.call(TW_ENTRY(cuMemsetD8), address, UINT8_MAX, bytes);
    else
      driver.call(TW_ENTRY(cuMemcpyHtoD), address, contents.bytes_begin(), bytes);
  }
  hasRun = true;
}

void Workload::launchAll() {
  const std::string &name = call.plan.signature.name;
  TimeLimit limit(call.timeLimitSeconds, "'" + name + "' was still running on the GPU after " +
                                             formatCount(call.timeLimitSeconds, "second") + ", and was stopped");
  auto check = [&](CUresult result) {
    if (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
      fail(failure::kernel, "'" + name + "' synchronises its grid, but its blocks do not all fit on the " +
                                driver.getDevice().name + " at once; launch fewer");
    if (result != CUDA_SUCCESS)
      fail(failure::kernel, "'" + name + "' failed on the GPU: " + driver.explain(result));
  };
  for (auto [launch, kernel] : llvm::zip(launches, kernels)) {
    if (kernel.convention) {
      check(launchForeign(launch, kernel));
      continue;
    }
    // The driver reads as many bytes as a parameter has, and a narrow value is the low bytes of its slot.
    llvm::SmallVector<void *> arguments;
    for (int parameter : launch.parameters)
      arguments.push_back(&slots[parameter]);
    for (CUtensorMap &map : kernel.tensorMaps)
      arguments.push_back(&map);
    // The shape of a cluster is compiled into the function.
    auto start = [&](auto entry, auto... extra) {
      return driver.tryCall(entry, kernel.function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads, 1,
                            1, launch.sharedBytes, nullptr, arguments.data(), extra...);
    };
    check(launch.cooperative ? start(TW_ENTRY(cuLaunchCooperativeKernel)) : start(TW_ENTRY(cuLaunchKernel), nullptr));
  }
  check(driver.tryCall(TW_ENTRY(cuStreamSynchronize), nullptr));
}

void Workload::runPass() {
  restore(/*onlyInputs=*/false);
  launchAll();
}

// Filling the outputs again would push the inputs out of a warm cache.
void Workload::prepareMeasuredPass() {
  restore(/*onlyInputs=*/call.cache == Cache::Warm);
  if (call.cache == Cache::Flushed)
    driver.flushCache();
}

void Workload::runMeasuredPass() {
  prepareMeasuredPass();
  launchAll();
}

std::string Workload::download(size_t parameter) const {
  if (!isOnDevice(parameter))
    return {watched.data(), watched.size()};
  std::string bytes(call.tensorBytes[parameter], '\0');
  if (!bytes.empty())
    driver.call(TW_ENTRY(cuMemcpyDtoH), bytes.data(), slots[parameter], bytes.size());
  return bytes;
}

} // namespace tw::profiler
