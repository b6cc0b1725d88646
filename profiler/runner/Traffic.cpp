// SASS metrics: CUPTI patches each memory instruction to count what it costs, and what it would at best.
#include "profiler/runner/Cupti.h"

#include "llvm/ADT/STLExtras.h"

#include <cupti_profiler_target.h>
#include <cupti_sass_metrics.h>

namespace tw::profiler {
namespace {

constexpr std::pair<const char *, int64_t Traffic::*> metrics[] = {
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared", &Traffic::wavefronts},
    {"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal", &Traffic::idealWavefronts},
    {"smsp__sass_sectors_mem_global", &Traffic::sectors},
    {"smsp__sass_sectors_mem_global_ideal", &Traffic::idealSectors},
};

/// By CUPTI's id for each metric.
using Fields = std::map<uint64_t, int64_t Traffic::*>;

Fields configure(const Cupti &cupti, const Driver &driver) {
  const char *chip = cupti.startProfiling(driver);
  Fields fields;
  std::vector<CUpti_SassMetrics_Config> settings;
  for (auto [name, field] : metrics) {
    auto found =
        cupti.exchange(TW_ENTRY(cuptiSassMetricsGetProperties),
                       TW_BLOCK(CUpti_SassMetrics_GetProperties_Params, .pChipName = chip, .pMetricName = name));
    fields[found.metric.metricId] = field;
    settings.push_back({found.metric.metricId, CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU});
  }
  cupti.exchange(TW_ENTRY(cuptiSassMetricsSetConfig),
                 TW_BLOCK(CUpti_SassMetricsSetConfig_Params, .numOfMetricConfig = settings.size(),
                          .pConfigs = settings.data(), .deviceIndex = static_cast<uint32_t>(driver.getHandle())));
  return fields;
}

std::vector<InstructionTraffic> collect(const Cupti &cupti, const Driver &driver, const Fields &fields) {
  auto sizes = cupti.exchange(TW_ENTRY(cuptiSassMetricsGetDataProperties),
                              TW_BLOCK(CUpti_SassMetricsGetDataProperties_Params, .ctx = driver.getContext()));
  if (sizes.numOfPatchedInstructionRecords == 0)
    fail(failure::unavailable, "CUPTI found no load or store to count in this kernel");
  // The header leaves open whether the instances are those of one metric or of all, so there is room for either.
  size_t room = sizes.numOfInstances * fields.size();
  std::vector<CUpti_SassMetrics_InstanceValue> values(sizes.numOfPatchedInstructionRecords * room);
  std::vector<CUpti_SassMetrics_Data> records(sizes.numOfPatchedInstructionRecords);
  for (auto [index, record] : llvm::enumerate(records))
    record = {.structSize = sizeof(record), .pInstanceValues = values.data() + index * room};
  cupti.exchange(TW_ENTRY(cuptiSassMetricsFlushData),
                 TW_BLOCK(CUpti_SassMetricsFlushData_Params, .ctx = driver.getContext(),
                          .numOfPatchedInstructionRecords = records.size(), .numOfInstances = sizes.numOfInstances,
                          .pMetricsData = records.data()));

  std::map<std::pair<std::string, uint64_t>, Traffic> sums;
  for (const CUpti_SassMetrics_Data &record : records)
    for (const CUpti_SassMetrics_InstanceValue &each : llvm::ArrayRef(record.pInstanceValues, room))
      if (auto field = fields.find(each.metricId); field != fields.end() && each.value > 0)
        sums[{record.functionName ? record.functionName : "", record.pcOffset}].*field->second +=
            static_cast<int64_t>(each.value);
  std::vector<InstructionTraffic> instructions;
  instructions.reserve(sums.size());
  for (const auto &[where, traffic] : sums)
    instructions.push_back({where.first, where.second, traffic});
  return instructions;
}

} // namespace

PatchedCode countTraffic(const Cupti &cupti, const Driver &driver, const Call &call) {
  Fields fields = configure(cupti, driver);
  Workload workload(driver, call);
  workload.prepareMeasuredPass();
  cupti.exchange(TW_ENTRY(cuptiSassMetricsEnable),
                 TW_BLOCK(CUpti_SassMetricsEnable_Params, .ctx = driver.getContext(), .enableLazyPatching = 1));
  workload.launchAll();
  PatchedCode patched{collect(cupti, driver, fields), workload.getCubin().str()};
  cupti.exchange(TW_ENTRY(cuptiSassMetricsDisable),
                 TW_BLOCK(CUpti_SassMetricsDisable_Params, .ctx = driver.getContext()));
  return patched;
}

} // namespace tw::profiler
