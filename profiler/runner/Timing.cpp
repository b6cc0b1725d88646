#include "profiler/runner/Cupti.h"
#include "profiler/runner/Monitor.h"

#include "llvm/ADT/STLExtras.h"

#include <cupti_activity.h>

#include <chrono>
#include <list>
#include <mutex>
#include <thread>

namespace tw::profiler {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

struct Stint {
  Clock::duration warmUp;
  Clock::duration measuring;
  size_t fewestPasses;
  size_t mostPasses;
  int rest; ///< After each pass, in multiples of its length.
};

// An H100 that multiplies without a pause lowers its clock after some 40 ms.
constexpr Stint full{25ms, 100ms, 5, 200, 2};
constexpr Stint glance{3ms, 8ms, 3, 25, 0};
constexpr Clock::duration longestRest = 20ms;
constexpr size_t bufferWords = size_t{1} << 17;

struct Buffer {
  std::vector<uint64_t> words = std::vector<uint64_t>(bufferWords); ///< Records are aligned to 8 bytes.
  size_t validBytes = 0;

  uint8_t *bytes() { return reinterpret_cast<uint8_t *>(words.data()); }
};

// CUPTI's callbacks take no context, and may come from its own thread.
std::mutex buffersMutex;
std::list<Buffer> buffers;

void provideBuffer(uint8_t **bytes, size_t *size, size_t *mostRecords) {
  std::scoped_lock lock(buffersMutex);
  *bytes = buffers.emplace_back().bytes();
  *size = bufferWords * sizeof(uint64_t);
  *mostRecords = 0; // As many as fit.
}

void acceptBuffer(CUcontext, uint32_t, uint8_t *bytes, size_t, size_t validBytes) {
  std::scoped_lock lock(buffersMutex);
  for (Buffer &buffer : buffers)
    if (buffer.bytes() == bytes)
      buffer.validBytes = validBytes;
}

/// The length of every kernel that ran, by the time it started.
std::map<uint64_t, int64_t> collectDurations(const Cupti &cupti) {
  cupti.call(TW_ENTRY(cuptiActivityFlushAll), CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  cupti.call(TW_ENTRY(cuptiActivityDisable), CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  std::scoped_lock lock(buffersMutex);
  std::map<uint64_t, int64_t> durations;
  for (Buffer &buffer : buffers) {
    CUpti_Activity *record = nullptr;
    while (cupti.tryCall(TW_ENTRY(cuptiActivityGetNextRecord), buffer.bytes(), buffer.validBytes, &record) ==
           CUPTI_SUCCESS) {
      // CUDA 12's record is the same, but for a last field.
      const auto *kernel = reinterpret_cast<const CUpti_ActivityKernel10 *>(record);
      if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        durations[kernel->start] = static_cast<int64_t>(kernel->end - kernel->start);
    }
  }
  buffers.clear();
  return durations;
}

size_t repeatPasses(Workload &workload, const Stint &stint, Clock::duration time, size_t fewest) {
  size_t passes = 0;
  Clock::time_point end = Clock::now() + time;
  for (; passes < fewest || (passes < stint.mostPasses && Clock::now() < end); ++passes) {
    workload.prepareMeasuredPass();
    Clock::time_point start = Clock::now();
    workload.launchAll();
    std::this_thread::sleep_for(std::min(stint.rest * (Clock::now() - start), longestRest));
  }
  return passes;
}

} // namespace

Timing timeLaunches(const Cupti &cupti, const Driver &driver, const Call &call) {
  const Stint &stint = call.isGlance ? glance : full;
  static const std::optional<Monitor> monitor = Monitor::open(driver); // A process has one GPU.
  cupti.call(TW_ENTRY(cuptiActivityRegisterCallbacks), provideBuffer, acceptBuffer);
  cupti.call(TW_ENTRY(cuptiActivityEnable), CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  Workload workload(driver, call);
  std::vector<LaunchTimes> times;
  for (const launch::ResolvedLaunch &launch : workload.getLaunches())
    times.push_back({launch.kernel, {}});
  if (times.empty()) {
    collectDurations(cupti);
    return {};
  }

  workload.runMeasuredPass(); // The first also uploads the tensors.
  size_t warmUps = 1 + repeatPasses(workload, stint, stint.warmUp, 0);
  size_t passes = warmUps + repeatPasses(workload, stint, stint.measuring, stint.fewestPasses);
  Conditions conditions = monitor ? monitor->read() : Conditions();
  std::map<uint64_t, int64_t> durations = collectDurations(cupti);
  if (durations.size() != passes * times.size())
    fail(failure::unavailable, "CUPTI timed " + llvm::Twine(durations.size()) + " of " +
                                   llvm::Twine(passes * times.size()) +
                                   " launches; another profiler may be using this GPU");
  for (auto [index, duration] : llvm::enumerate(llvm::make_second_range(durations)))
    if (index / times.size() >= warmUps)
      times[index % times.size()].nanoseconds.push_back(duration);
  return {std::move(times), std::move(conditions)};
}

} // namespace tw::profiler
