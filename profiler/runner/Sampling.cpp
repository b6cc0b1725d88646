#include "profiler/runner/Cupti.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cupti_pcsampling.h>

#include <chrono>

namespace tw::profiler {
namespace {

using Clock = std::chrono::steady_clock;

/// The period is a power of two of cycles. The hardware's buffer holds this long at the shortest, flushes included, so
/// a pass that takes longer gets a longer period.
constexpr std::chrono::nanoseconds sampledTime = std::chrono::milliseconds(16);
constexpr Clock::duration shortestPass = std::chrono::microseconds(10);
constexpr uint32_t shortestPeriod = 10;
constexpr uint32_t longestPeriod = 31;
constexpr size_t instructionsPerBuffer = 8192;
constexpr size_t scratchBytes = size_t{16} << 20;
constexpr size_t hardwareBytes = size_t{128} << 20;

/// CUPTI's parameter blocks all start with their own size, a null pointer and the context.
template <typename Parameters>
Parameters parametersFor(const Driver &driver) {
  Parameters parameters{};
  parameters.size = sizeof(Parameters);
  parameters.ctx = driver.getContext();
  return parameters;
}

/// Room for CUPTI to write samples into.
struct SampleBuffer {
  explicit SampleBuffer(size_t reasonCount) : counts(instructionsPerBuffer * reasonCount) {
    for (auto [index, instruction] : llvm::enumerate(instructions)) {
      instruction.size = sizeof(instruction);
      instruction.stallReason = &counts[index * reasonCount];
    }
    data.size = sizeof(data);
    data.collectNumPcs = instructions.size();
    data.pPcData = instructions.data();
  }

  std::vector<CUpti_PCSamplingStallReason> counts;
  std::vector<CUpti_PCSamplingPCData> instructions = std::vector<CUpti_PCSamplingPCData>(instructionsPerBuffer);
  CUpti_PCSamplingData data{};
};

class Sampler {
public:
  Sampler(const Cupti &cupti, const Driver &driver, uint32_t period) : cupti(cupti), driver(driver) {
    control<CUpti_PCSamplingEnableParams>(TW_ENTRY(cuptiPCSamplingEnable));
    readReasons();
    configure(period);
  }

  Samples sample(Workload &workload) {
    Clock::time_point start = Clock::now();
    workload.runMeasuredPass();
    int64_t passes = sampledTime / std::max(Clock::now() - start, shortestPass);
    workload.prepareMeasuredPass();
    control<CUpti_PCSamplingStartParams>(TW_ENTRY(cuptiPCSamplingStart));
    workload.launchAll();
    for (int64_t pass = 1; pass < passes; ++pass)
      workload.runMeasuredPass();
    control<CUpti_PCSamplingStopParams>(TW_ENTRY(cuptiPCSamplingStop));

    Samples samples;
    SampleBuffer buffer(counterCount);
    auto parameters = parametersFor<CUpti_PCSamplingGetDataParams>(driver);
    parameters.pcSamplingData = &buffer.data;
    do {
      cupti.call(TW_ENTRY(cuptiPCSamplingGetData), &parameters);
      samples.dropped += static_cast<int64_t>(buffer.data.droppedSamples);
      for (const CUpti_PCSamplingPCData &instruction : llvm::ArrayRef(buffer.data.pPcData, buffer.data.totalNumPcs))
        add(instruction, samples);
    } while (buffer.data.remainingNumPcs > 0 && buffer.data.totalNumPcs > 0);
    control<CUpti_PCSamplingDisableParams>(TW_ENTRY(cuptiPCSamplingDisable));
    return samples;
  }

private:
  template <typename Parameters, typename Function>
  void control(Entry<Function> entry) const {
    auto parameters = parametersFor<Parameters>(driver);
    cupti.call(entry, &parameters);
  }

  void readReasons() {
    auto count = parametersFor<CUpti_PCSamplingGetNumStallReasonsParams>(driver);
    count.numStallReasons = &counterCount;
    cupti.call(TW_ENTRY(cuptiPCSamplingGetNumStallReasons), &count);

    std::vector<uint32_t> indices(counterCount);
    std::vector<std::array<char, CUPTI_STALL_REASON_STRING_SIZE>> names(counterCount);
    auto pointers = llvm::to_vector(llvm::map_range(names, [](auto &name) { return name.data(); }));
    auto list = parametersFor<CUpti_PCSamplingGetStallReasonsParams>(driver);
    list.numStallReasons = counterCount;
    list.stallReasonIndex = indices.data();
    list.stallReasons = pointers.data();
    cupti.call(TW_ENTRY(cuptiPCSamplingGetStallReasons), &list);
    // The other counters are totals, and each "_not_issued" one is a subset of its twin.
    for (auto [index, pointer] : llvm::zip(indices, pointers))
      if (llvm::StringRef name = pointer;
          name.consume_front("smsp__pcsamp_warps_issue_stalled_") && !name.ends_with("_not_issued"))
        reasons[index] = name.str();
  }

  void configure(uint32_t period) {
    std::vector<CUpti_PCSamplingConfigurationInfo> settings;
    auto set = [&](CUpti_PCSamplingConfigurationAttributeType type) -> auto & {
      return settings.emplace_back(CUpti_PCSamplingConfigurationInfo{type}).attributeData;
    };
    ownBuffer.emplace(counterCount);
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD).samplingPeriodData = {period};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SCRATCH_BUFFER_SIZE).scratchBufferSizeData = {scratchBytes};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_HARDWARE_BUFFER_SIZE).hardwareBufferSizeData = {hardwareBytes};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE).collectionModeData = {
        CUPTI_PC_SAMPLING_COLLECTION_MODE_CONTINUOUS};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_ENABLE_START_STOP_CONTROL).enableStartStopControlData = {1};
    set(CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER).samplingDataBufferData = {&ownBuffer->data};
    auto parameters = parametersFor<CUpti_PCSamplingConfigurationInfoParams>(driver);
    parameters.numAttributes = settings.size();
    parameters.pPCSamplingConfigurationInfo = settings.data();
    cupti.call(TW_ENTRY(cuptiPCSamplingSetConfigurationAttribute), &parameters);
  }

  void add(const CUpti_PCSamplingPCData &instruction, Samples &samples) const {
    InstructionSamples found{instruction.functionName ? instruction.functionName : "", instruction.pcOffset, {}};
    for (const auto &count : llvm::ArrayRef(instruction.stallReason, instruction.stallReasonCount))
      if (auto reason = reasons.find(count.pcSamplingStallReasonIndex); reason != reasons.end() && count.samples > 0)
        found.byReason[reason->second] += count.samples;
    samples.instructions.push_back(std::move(found));
  }

  const Cupti &cupti;
  const Driver &driver;
  size_t counterCount = 0;
  std::map<uint32_t, std::string> reasons;
  /// CUPTI stages samples here. It then hands out the same ones, so this is never read.
  std::optional<SampleBuffer> ownBuffer;
};

} // namespace

SampledCode sampleLaunches(const Cupti &cupti, const Driver &driver, const Call &call, int64_t passNanoseconds) {
  uint32_t doublings = llvm::Log2_64_Ceil(1 + std::max<int64_t>(passNanoseconds, 0) / sampledTime.count());
  // CUPTI must see the module load.
  Sampler sampler(cupti, driver, std::min(shortestPeriod + doublings, longestPeriod));
  Workload workload(driver, call);
  workload.runMeasuredPass();
  return {sampler.sample(workload), workload.getCubin().str()};
}

} // namespace tw::profiler
