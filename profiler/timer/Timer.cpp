// libtl-timer.so: times every kernel of the process that it is loaded into, from CUPTI's activity records. The CUDA
// driver loads it because CUDA_INJECTION64_PATH names it. profiler/Ranking.h reads what it writes.
//
// Invariant: it never ends the process or waits for its GPU. What goes wrong is a line of its file.
#include <cupti.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <dlfcn.h>
#include <fcntl.h>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <thread>
#include <tuple>
#include <unistd.h>
#include <unordered_map>
#include <utility>

#define TW_EXPORT extern "C" __attribute__((visibility("default")))
#define TW_CUPTI(function, ...) reinterpret_cast<decltype(&(function))>(dlsym(state().cupti, #function))(__VA_ARGS__)

namespace {

constexpr size_t bufferBytes = size_t{4} << 20;
constexpr std::chrono::milliseconds flushPeriod(250);
constexpr int noSource = 0;

/// A kernel's name, grid and block.
using Shape = std::tuple<std::string, unsigned, unsigned, unsigned, unsigned>;

struct State {
  void *cupti = nullptr;
  pid_t process = 0; ///< That in which timing runs, and not a fork of it.
  std::mutex flushing;
  bool hasEnded = false;

  std::mutex mutex; ///< For the rest.
  int sourceCount = 0;
  std::unordered_map<uint32_t, int> sourcesByLaunch;
  /// A graph's replay calls no launch function, so its kernels are known only by what they look like.
  std::map<Shape, int> sourcesByShape;
  std::set<uint32_t> devices, namedDevices;
};

/// Never destroyed, since CUPTI's threads may outlive `exit`.
State &state() {
  static auto *only = new State;
  return *only;
}

thread_local int currentSource = noSource;

/// They are written with the next times, since the process that launches may be a fork of the one that added them.
std::string &unwrittenSources() {
  static auto *lines = new std::string;
  return *lines;
}

void append(const std::string &lines) {
  const char *folder = std::getenv("TILEWRIGHT_TIMER_FOLDER");
  std::string path = std::string(folder ? folder : "") + "/" + std::to_string(getpid());
  int file = folder ? open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600) : -1;
  if (file < 0)
    return;
  std::ignore = write(file, lines.data(), lines.size());
  close(file);
}

bool succeeds(const char *step, CUptiResult result) {
  const char *name = "an unknown error";
  if (result != CUPTI_SUCCESS) {
    TW_CUPTI(cuptiGetResultString, result, &name);
    append(std::string("problem\tCUPTI could not ") + step + " (" + name + "); another profiler may be at work\n");
  }
  return result == CUPTI_SUCCESS;
}

Shape shapeOf(CUpti_CallbackId function, const CUpti_CallbackData &call) {
  std::string name = call.symbolName ? call.symbolName : "";
  if (function == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx ||
      function == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz) {
    const CUlaunchConfig &launch = *static_cast<const cuLaunchKernelEx_params *>(call.functionParams)->config;
    return {name, launch.gridDimX, launch.gridDimY, launch.gridDimZ, launch.blockDimX};
  }
  // The parameters of the other launch functions start alike.
  const auto &launch = *static_cast<const cuLaunchKernel_params *>(call.functionParams);
  return {name, launch.gridDimX, launch.gridDimY, launch.gridDimZ, launch.blockDimX};
}

void noteLaunch(void *, CUpti_CallbackDomain, CUpti_CallbackId function, const void *data) {
  const auto &call = *static_cast<const CUpti_CallbackData *>(data);
  if (currentSource == noSource || call.callbackSite != CUPTI_API_ENTER)
    return;
  std::scoped_lock lock(state().mutex);
  state().sourcesByLaunch[call.correlationId] = currentSource;
  int &source = state().sourcesByShape.try_emplace(shapeOf(function, call), currentSource).first->second;
  source = source == currentSource ? source : noSource;
}

int takeSource(const CUpti_ActivityKernel10 &kernel, const char *name) {
  if (auto launch = state().sourcesByLaunch.extract(kernel.correlationId))
    return launch.mapped();
  auto alike = kernel.graphId == 0
                   ? state().sourcesByShape.end()
                   : state().sourcesByShape.find({name, kernel.gridX, kernel.gridY, kernel.gridZ, kernel.blockX});
  return alike == state().sourcesByShape.end() ? noSource : alike->second;
}

void provideBuffer(uint8_t **bytes, size_t *size, size_t *mostRecords) {
  *bytes = static_cast<uint8_t *>(std::malloc(bufferBytes));
  *size = *bytes ? bufferBytes : 0;
  *mostRecords = 0; // As many as fit.
}

void acceptBuffer(CUcontext context, uint32_t stream, uint8_t *bytes, size_t, size_t validBytes) {
  struct Sum {
    uint64_t count = 0, total = 0, shortest = UINT64_MAX, longest = 0;
  };
  std::map<std::pair<int, const char *>, Sum> sums; // CUPTI keeps one copy of each name.
  size_t lost = 0;
  TW_CUPTI(cuptiActivityGetNumDroppedRecords, context, stream, &lost);
  std::scoped_lock lock(state().mutex);
  static auto *next =
      reinterpret_cast<decltype(&cuptiActivityGetNextRecord)>(dlsym(state().cupti, "cuptiActivityGetNextRecord"));
  for (CUpti_Activity *record = nullptr; next(bytes, validBytes, &record) == CUPTI_SUCCESS;) {
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
      continue;
    const auto &kernel = *reinterpret_cast<const CUpti_ActivityKernel10 *>(record);
    const char *name = kernel.name ? kernel.name : "?";
    int source = takeSource(kernel, name);
    if (kernel.start == 0 || kernel.end < kernel.start) {
      ++lost;
      continue;
    }
    state().devices.insert(kernel.deviceId);
    uint64_t time = kernel.end - kernel.start;
    Sum &sum = sums[{source, name}];
    sum = {sum.count + 1, sum.total + time, std::min(sum.shortest, time), std::max(sum.longest, time)};
  }
  std::string lines = std::exchange(unwrittenSources(), {});
  for (const auto &[kernel, sum] : sums) {
    lines += "kernel";
    for (uint64_t number : {static_cast<uint64_t>(kernel.first), sum.count, sum.total, sum.shortest, sum.longest})
      lines += "\t" + std::to_string(number);
    lines += "\t" + std::string(kernel.second) + "\n";
  }
  append(lines + (lost > 0 ? "lost\t" + std::to_string(lost) + "\n" : ""));
  std::free(bytes);
}

bool hasDriverFor12() {
  void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto *ask = driver ? reinterpret_cast<decltype(&cuDriverGetVersion)>(dlsym(driver, "cuDriverGetVersion")) : nullptr;
  int version = 0;
  return ask && ask(&version) == CUDA_SUCCESS && version / 1000 == 12;
}

/// The driver may not be called from CUPTI's callbacks.
void nameDevices() {
  std::set<uint32_t> devices;
  {
    std::scoped_lock lock(state().mutex);
    devices = state().devices;
  }
  static void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto *getName = driver ? reinterpret_cast<decltype(&cuDeviceGetName)>(dlsym(driver, "cuDeviceGetName")) : nullptr;
  for (uint32_t device : devices)
    if (char name[256] = ""; getName && state().namedDevices.insert(device).second &&
                             getName(name, sizeof name, static_cast<CUdevice>(device)) == CUDA_SUCCESS)
      append("device\t" + std::string(name) + "\n");
}

bool flush(bool isLast) {
  if (state().process != getpid())
    return false;
  std::scoped_lock lock(state().flushing);
  if (state().hasEnded)
    return false;
  state().hasEnded = isLast;
  TW_CUPTI(cuptiActivityFlushAll, isLast ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  nameDevices();
  if (isLast)
    append("end\n");
  return true;
}

void followLaunches() {
  CUpti_SubscriberHandle subscriber = nullptr;
  if (!succeeds("follow launches, so kernels lack their sources",
                TW_CUPTI(cuptiSubscribe, &subscriber, noteLaunch, nullptr)))
    return;
  for (CUpti_CallbackId function :
       {CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz,
        CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel, CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz})
    TW_CUPTI(cuptiEnableCallback, 1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, function);
}

} // namespace

/// `description` is a line of JSON. Gives the number for `tilewrightSetSource`.
TW_EXPORT int tilewrightAddSource(const char *description) {
  std::scoped_lock lock(state().mutex);
  unwrittenSources() += "source\t" + std::to_string(++state().sourceCount) + "\t" + description + "\n";
  return state().sourceCount;
}

/// What this thread launches from now on comes from that source; 0 is none.
TW_EXPORT void tilewrightSetSource(int source) { currentSource = source; }

/// For a process that is about to end without `exit`.
TW_EXPORT void tilewrightFinish() { flush(true); }

// NOLINTNEXTLINE(readability-identifier-naming): the driver calls it by this name.
TW_EXPORT int InitializeInjection() {
  const char *path = std::getenv("TILEWRIGHT_TIMER_CUPTI");
  if (state().cupti || !path)
    return 1;
  // PyTorch brings its own copy, and two in one process get in each other's way.
  for (const char *name : {"libcupti.so.13", "libcupti.so.12"})
    state().cupti = state().cupti ? state().cupti : dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  if (!state().cupti && std::string_view(path).ends_with(".so.13") && hasDriverFor12()) {
    append(
        std::string("problem\t") + path +
        " needs a driver for CUDA 13 (580 or newer). Install that, or CUPTI 12.8 and set TILEWRIGHT_CUDA_MAJOR=12\n");
    return 1;
  }
  state().cupti = state().cupti ? state().cupti : dlopen(path, RTLD_LAZY);
  if (!state().cupti) {
    append(std::string("problem\tcannot load ") + dlerror() + "\n");
    return 1;
  }
  if (!succeeds("take records", TW_CUPTI(cuptiActivityRegisterCallbacks, provideBuffer, acceptBuffer)) ||
      !succeeds("time kernels", TW_CUPTI(cuptiActivityEnable, CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)))
    return 1;
  followLaunches();
  state().process = getpid();
  append("start\n");
  std::atexit(tilewrightFinish);
  // So that a process that is killed leaves nearly all of its times.
  std::thread([] {
    do
      std::this_thread::sleep_for(flushPeriod);
    while (flush(false));
  }).detach();
  return 1;
}
