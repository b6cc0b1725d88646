// The range profiler: a range for each launch. The counters do not all fit the hardware at once, and we replay the pass
// ourselves, so that each replay starts from the same inputs and the same cache.
#include "profiler/runner/Cupti.h"

#include "llvm/ADT/STLExtras.h"

#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>

#include <array>

namespace tw::profiler {
namespace {

enum Metric : uint8_t { Cycles, TensorPercent, DramRead, DramWritten, L2Hits, L2Misses, MetricCount };
using Names = std::array<const char *, MetricCount>;
using Values = std::array<double, MetricCount>;

constexpr int mostReplays = 16;

/// What the host's half of CUPTI knows of one chip's metrics.
class Catalogue {
public:
  Catalogue(const Cupti &cupti, const Driver &driver) : cupti(cupti) {
    const char *chip = cupti.startProfiling(driver);
    auto ask = TW_BLOCK(CUpti_Profiler_GetCounterAvailability_Params, .ctx = driver.getContext());
    ask = cupti.exchange(TW_ENTRY(cuptiProfilerGetCounterAvailability), ask);
    availability.resize(ask.counterAvailabilityImageSize);
    ask.pCounterAvailabilityImage = availability.data();
    cupti.exchange(TW_ENTRY(cuptiProfilerGetCounterAvailability), ask);
    host = cupti
               .exchange(TW_ENTRY(cuptiProfilerHostInitialize),
                         TW_BLOCK(CUpti_Profiler_Host_Initialize_Params,
                                  .profilerType = CUPTI_PROFILER_TYPE_RANGE_PROFILER, .pChipName = chip,
                                  .pCounterAvailabilityImage = availability.data()))
               .pHostObject;

    // The GeForce Blackwells have other names for these two.
    auto query =
        TW_BLOCK(CUpti_Profiler_Host_GetMetricProperties_Params, .pHostObject = host, .pMetricName = names[DramRead]);
    if (cupti.tryCall(TW_ENTRY(cuptiProfilerHostGetMetricProperties), &query) != CUPTI_SUCCESS) {
      names[DramRead] = "dram__bytes_op_read.sum";
      names[DramWritten] = "dram__bytes_op_write.sum";
    }
  }

  std::vector<uint8_t> makeConfiguration() {
    cupti.exchange(TW_ENTRY(cuptiProfilerHostConfigAddMetrics),
                   TW_BLOCK(CUpti_Profiler_Host_ConfigAddMetrics_Params, .pHostObject = host,
                            .ppMetricNames = names.data(), .numMetrics = names.size()));
    auto size = cupti.exchange(TW_ENTRY(cuptiProfilerHostGetConfigImageSize),
                               TW_BLOCK(CUpti_Profiler_Host_GetConfigImageSize_Params, .pHostObject = host));
    std::vector<uint8_t> image(size.configImageSize);
    cupti.exchange(TW_ENTRY(cuptiProfilerHostGetConfigImage),
                   TW_BLOCK(CUpti_Profiler_Host_GetConfigImage_Params, .pHostObject = host,
                            .configImageSize = image.size(), .pConfigImage = image.data()));
    return image;
  }

  Values evaluate(llvm::ArrayRef<uint8_t> data, size_t range) {
    Values values{};
    cupti.exchange(TW_ENTRY(cuptiProfilerHostEvaluateToGpuValues),
                   TW_BLOCK(CUpti_Profiler_Host_EvaluateToGpuValues_Params, .pHostObject = host,
                            .pCounterDataImage = data.data(), .counterDataImageSize = data.size(), .rangeIndex = range,
                            .ppMetricNames = names.data(), .numMetrics = names.size(), .pMetricValues = values.data()));
    for (auto [name, value] : llvm::zip(names, values))
      if (!std::isfinite(value))
        fail(failure::unavailable, llvm::Twine("CUPTI has no value for ") + name + " on this GPU");
    return values;
  }

  Names names = {"sm__cycles_elapsed.avg",        "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
                 "dram__bytes_read.sum",          "dram__bytes_write.sum",
                 "lts__t_sectors_lookup_hit.sum", "lts__t_sectors_lookup_miss.sum"};

private:
  const Cupti &cupti;
  std::vector<uint8_t> availability;
  CUpti_Profiler_Host_Object *host = nullptr;
};

/// The counter data of the workload's launches.
std::vector<uint8_t> collect(const Cupti &cupti, const Driver &driver, Catalogue &catalogue, Workload &workload) {
  size_t ranges = workload.getLaunches().size();
  std::vector<uint8_t> configuration = catalogue.makeConfiguration();
  CUpti_RangeProfiler_Object *profiler =
      cupti
          .exchange(TW_ENTRY(cuptiRangeProfilerEnable),
                    TW_BLOCK(CUpti_RangeProfiler_Enable_Params, .ctx = driver.getContext()))
          .pRangeProfilerObject;
  auto size = cupti.exchange(TW_ENTRY(cuptiRangeProfilerGetCounterDataSize),
                             TW_BLOCK(CUpti_RangeProfiler_GetCounterDataSize_Params, .pRangeProfilerObject = profiler,
                                      .pMetricNames = catalogue.names.data(), .numMetrics = catalogue.names.size(),
                                      .maxNumOfRanges = ranges, .maxNumRangeTreeNodes = static_cast<uint32_t>(ranges)));
  std::vector<uint8_t> data(size.counterDataSize);
  cupti.exchange(TW_ENTRY(cuptiRangeProfilerCounterDataImageInitialize),
                 TW_BLOCK(CUpti_RangeProfiler_CounterDataImage_Initialize_Params, .pRangeProfilerObject = profiler,
                          .counterDataSize = data.size(), .pCounterData = data.data()));
  cupti.exchange(TW_ENTRY(cuptiRangeProfilerSetConfig),
                 TW_BLOCK(CUpti_RangeProfiler_SetConfig_Params, .pRangeProfilerObject = profiler,
                          .configSize = configuration.size(), .pConfig = configuration.data(),
                          .counterDataImageSize = data.size(), .pCounterDataImage = data.data(),
                          .range = CUPTI_AutoRange, .replayMode = CUPTI_UserReplay, .maxRangesPerPass = ranges,
                          .numNestingLevels = 1, .minNestingLevel = 1, .targetNestingLevel = 1));

  bool isComplete = false;
  for (int replay = 0; replay < mostReplays && !isComplete; ++replay) {
    workload.prepareMeasuredPass();
    driver.call(TW_ENTRY(cuStreamSynchronize), nullptr);
    cupti.exchange(TW_ENTRY(cuptiRangeProfilerStart),
                   TW_BLOCK(CUpti_RangeProfiler_Start_Params, .pRangeProfilerObject = profiler));
    workload.launchAll();
    isComplete = cupti
                     .exchange(TW_ENTRY(cuptiRangeProfilerStop),
                               TW_BLOCK(CUpti_RangeProfiler_Stop_Params, .pRangeProfilerObject = profiler))
                     .isAllPassSubmitted != 0;
  }
  cupti.exchange(TW_ENTRY(cuptiRangeProfilerDecodeData),
                 TW_BLOCK(CUpti_RangeProfiler_DecodeData_Params, .pRangeProfilerObject = profiler));
  auto found = cupti.exchange(TW_ENTRY(cuptiRangeProfilerGetCounterDataInfo),
                              TW_BLOCK(CUpti_RangeProfiler_GetCounterDataInfo_Params, .pCounterDataImage = data.data(),
                                       .counterDataImageSize = data.size()));
  if (found.numTotalRanges == 0 && cupti.getPath().ends_with(".12") && driverVersion() >= 13000)
    fail(failure::unavailable, "CUPTI 12's range profiler counts nothing with this driver, which is for CUDA 13. "
                               "CUPTI 13's does: `pip install nvidia-cuda-cupti`");
  if (!isComplete || found.numTotalRanges != ranges)
    fail(failure::unavailable,
         "CUPTI's range profiler did not count every launch; another profiler may be using this GPU");
  cupti.exchange(TW_ENTRY(cuptiRangeProfilerDisable),
                 TW_BLOCK(CUpti_RangeProfiler_Disable_Params, .pRangeProfilerObject = profiler));
  return data;
}

} // namespace

Counters countLaunches(const Cupti &cupti, const Driver &driver, const Call &call) {
  Catalogue catalogue(cupti, driver);
  Workload workload(driver, call);
  if (workload.getLaunches().empty())
    return {};
  workload.runMeasuredPass();
  std::vector<uint8_t> data = collect(cupti, driver, catalogue, workload);

  Values sums{};
  for (size_t range = 0; range < workload.getLaunches().size(); ++range) {
    Values values = catalogue.evaluate(data, range);
    values[TensorPercent] *= values[Cycles]; // Each launch weighs as much as it lasts.
    for (auto [sum, value] : llvm::zip(sums, values))
      sum += value;
  }
  auto share = [](double part, double whole) { return whole > 0 ? std::clamp(part / whole, 0.0, 1.0) : 0; };
  return {share(sums[TensorPercent], 100 * sums[Cycles]), std::llround(sums[DramRead]), std::llround(sums[DramWritten]),
          share(sums[L2Hits], sums[L2Hits] + sums[L2Misses])};
}

} // namespace tw::profiler
