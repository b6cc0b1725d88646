#include "python/launcher/Driver.h"

#include "launch/DriverVersion.h"
#include "launch/MapTypes.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/ScopeExit.h"

#include <dlfcn.h>

namespace tw::launcher {
namespace {

// The part of cuda.h that we call, so that the package builds where there are no CUDA headers. 0 is success.
constexpr int smCountAttribute = 16, majorAttribute = 75, minorAttribute = 76, sharedLimitAttribute = 97;
constexpr int dynamicSharedAttribute = 8, largeClustersAttribute = 14;
constexpr int relaxedCapture = 2, promoteTo128Bytes = 2, cooperativeLaunchTooLarge = 720;
constexpr int portableClusterBlocks = 8;
constexpr size_t maxMapAxes = 5;

struct alignas(128) TensorMap {
  char bytes[128];
};

class Api {
  void *library_ = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);

  struct Entry {
    void *address;
    template <typename Function>
    operator Function *() const {
      return reinterpret_cast<Function *>(address);
    }
  };

  Entry find(const char *name) {
    void *address = library_ ? dlsym(library_, name) : nullptr;
    if (library_ && !address)
      problem = std::string("the NVIDIA driver has no ") + name + ". Install driver 580 or newer";
    return {address};
  }

public:
  std::string problem = library_ ? "" : "there is no NVIDIA driver (libcuda.so.1)";
  int (*init)(unsigned) = find("cuInit");
  int (*getVersion)(int *) = find("cuDriverGetVersion");
  int (*errorName)(int, const char **) = find("cuGetErrorName");
  int (*errorText)(int, const char **) = find("cuGetErrorString");
  int (*countDevices)(int *) = find("cuDeviceGetCount");
  int (*getDevice)(int *, int) = find("cuDeviceGet");
  int (*getName)(char *, int, int) = find("cuDeviceGetName");
  int (*getAttribute)(int *, int, int) = find("cuDeviceGetAttribute");
  int (*retainContext)(void **, int) = find("cuDevicePrimaryCtxRetain");
  int (*getContext)(void **) = find("cuCtxGetCurrent");
  int (*setContext)(void *) = find("cuCtxSetCurrent");
  int (*swapCaptureMode)(int *) = find("cuThreadExchangeStreamCaptureMode");
  int (*loadModule)(void **, const void *) = find("cuModuleLoadData");
  int (*getFunction)(void **, void *, const char *) = find("cuModuleGetFunction");
  int (*setAttribute)(void *, int, int) = find("cuFuncSetAttribute");
  int (*encodeMap)(TensorMap *, int, uint32_t, int64_t, const int64_t *, const int64_t *, const int *, const int *, int,
                   int, int, int) = find("cuTensorMapEncodeTiled");
  int (*launch)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **,
                void **) = find("cuLaunchKernel");
  int (*launchTogether)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *,
                        void **) = find("cuLaunchCooperativeKernel");

  Api() {
    if (problem.empty())
      if (int result = init(0))
        problem = "there is no GPU to run on: " + explain(result);
  }

  std::string explain(int result) const {
    const char *name = nullptr;
    const char *meaning = nullptr;
    errorName(result, &name);
    errorText(result, &meaning);
    return name && meaning ? std::string(meaning) + " (" + name + ")" : "CUDA error " + std::to_string(result);
  }

  llvm::Error check(int result, const llvm::Twine &what) const {
    if (result == 0)
      return llvm::Error::success();
    return llvm::createStringError("the driver could not " + what + ": " + explain(result));
  }
};

const Api &api() {
  static const Api opened;
  return opened;
}

/// Makes a context the thread's for as long as it lives.
class InContext {
public:
  explicit InContext(void *context) {
    api().getContext(&before_);
    hasSwitched_ = before_ != context;
    if (hasSwitched_)
      api().setContext(context);
  }
  ~InContext() {
    if (hasSwitched_)
      api().setContext(before_);
  }
  InContext(const InContext &) = delete;
  InContext &operator=(const InContext &) = delete;

private:
  void *before_ = nullptr;
  bool hasSwitched_;
};

int encode(const launch::ResolvedTensorMap &map, int64_t address, TensorMap &encoded) {
  static constexpr int steps[maxMapAxes] = {1, 1, 1, 1, 1};
  // The driver refuses a null array, even for a map of one axis.
  int64_t strides[maxMapAxes] = {};
  llvm::copy(map.strideBytes, strides);
  int swizzle = map.swizzleBytes == 128 ? 3 : map.swizzleBytes / 32;
  return api().encodeMap(&encoded, launch::mapTypeOf(map.dtype).number, map.sizes.size(), address, map.sizes.data(),
                         strides, map.box.data(), steps, /*interleave=*/0, swizzle, promoteTo128Bytes, /*fill=*/0);
}

llvm::Expected<void *> prepare(void *module, const launch::Launch &launch, const Card &card) {
  if (launch.sharedBytes > card.maxSharedBytesPerBlock)
    return llvm::createStringError("it needs " + formatBytes(launch.sharedBytes) + " of shared memory, but the " +
                                   card.name + " gives a block " + formatBytes(card.maxSharedBytesPerBlock));
  void *function = nullptr;
  int result = api().getFunction(&function, module, launch.kernel.c_str());
  if (result == 0)
    result = api().setAttribute(function, dynamicSharedAttribute, static_cast<int>(launch.sharedBytes));
  if (result == 0 && launch.cluster[0] * launch.cluster[1] * launch.cluster[2] > portableClusterBlocks)
    result = api().setAttribute(function, largeClustersAttribute, 1);
  if (llvm::Error error = api().check(result, "prepare `" + launch.kernel + "`"))
    return error;
  return function;
}

} // namespace

int countCards() {
  int count = 0;
  return api().problem.empty() && api().countDevices(&count) == 0 ? count : 0;
}

llvm::Expected<Card> describeCard(int device) {
  if (!api().problem.empty())
    return llvm::createStringError(api().problem);
  int handle = 0;
  if (llvm::Error error = api().check(api().getDevice(&handle, device), "find GPU " + llvm::Twine(device)))
    return error;
  std::array<char, 256> name{};
  api().getName(name.data(), name.size() - 1, handle);
  auto attribute = [&](int which) {
    int value = 0;
    api().getAttribute(&value, which, handle);
    return value;
  };
  return Card{name.data(), attribute(majorAttribute) * 10 + attribute(minorAttribute), attribute(smCountAttribute),
              attribute(sharedLimitAttribute)};
}

llvm::Expected<Module> Module::load(int device, llvm::StringRef image, const launch::LaunchPlan &plan) {
  llvm::Expected<Card> card = describeCard(device);
  if (!card)
    return card.takeError();
  if (int version = 0; api().getVersion(&version) == 0)
    if (llvm::Error error = launch::checkDriverVersion(image, version))
      return error;
  Module loaded;
  loaded.smCount_ = card->smCount;
  int handle = 0;
  api().getDevice(&handle, device);
  if (llvm::Error error = api().check(api().retainContext(&loaded.context_, handle), "use the " + card->name))
    return error;
  InContext current(loaded.context_);
  // A kernel's first call may come while a graph is being captured.
  int mode = relaxedCapture;
  api().swapCaptureMode(&mode);
  llvm::scope_exit restore([&] { api().swapCaptureMode(&mode); });

  void *module = nullptr;
  if (llvm::Error error = api().check(api().loadModule(&module, image.data()),
                                      "load code for " + plan.target + " on the " + card->name))
    return error;
  for (const launch::Variant &variant : plan.variants)
    for (const launch::Launch &launch : variant.launches) {
      llvm::Expected<void *> function = prepare(module, launch, *card);
      if (!function)
        return function.takeError();
      loaded.functions_.emplace_back(launch.kernel, *function);
    }
  return loaded;
}

llvm::Error Module::launch(llvm::ArrayRef<launch::ResolvedLaunch> launches, llvm::MutableArrayRef<int64_t> slots,
                           void *stream) const {
  const Api &cuda = api();
  InContext current(context_);
  for (const launch::ResolvedLaunch &launch : launches) {
    // The driver reads as many bytes as a parameter has, and a narrow value is the low bytes of its slot.
    llvm::SmallVector<void *, 48> arguments;
    for (int parameter : launch.parameters)
      arguments.push_back(&slots[parameter]);
    // A SmallVector would not keep the alignment on the heap.
    std::array<TensorMap, 8> few;
    std::vector<TensorMap> many(launch.tensorMaps.size() > few.size() ? launch.tensorMaps.size() : 0);
    TensorMap *encoded = many.empty() ? few.data() : many.data();
    for (const launch::ResolvedTensorMap &map : launch.tensorMaps) {
      if (int result = encode(map, slots[map.parameter], *encoded))
        return cuda.check(result, "make a tensor map");
      arguments.push_back(encoded++);
    }
    void *function = llvm::find_if(functions_, [&](const auto &entry) { return entry.first == launch.kernel; })->second;
    // The shape of a cluster is compiled into the function.
    auto start = [&](auto *entry, auto... extra) {
      return entry(function, launch.grid[0], launch.grid[1], launch.grid[2], launch.threads, 1, 1, launch.sharedBytes,
                   stream, arguments.data(), extra...);
    };
    int result = launch.cooperative ? start(cuda.launchTogether) : start(cuda.launch, nullptr);
    if (result == cooperativeLaunchTooLarge)
      return llvm::createStringError("it synchronises its grid, but its blocks do not all fit on the GPU at once; "
                                     "launch fewer");
    if (result != 0)
      return cuda.check(result, "launch it");
  }
  return llvm::Error::success();
}

} // namespace tw::launcher
