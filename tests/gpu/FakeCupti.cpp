// Stands in for CUPTI. Each launch takes 5 µs, and each of the first instructions gets the same samples.
//
// With FAKE_GPU=no-permission, the counters are forbidden.
#include "Fake.h"

#include <cupti_activity.h>
#include <cupti_pcsampling.h>
#include <cupti_version.h>

#include <algorithm>
#include <cstring>
#include <utility>

using namespace fake;

namespace {

constexpr size_t sampledInstructions = 256;
constexpr const char *counters[] = {
    "smsp__pcsamp_sample_count",
    "smsp__pcsamp_warps_issue_stalled_selected",
    "smsp__pcsamp_warps_issue_stalled_barrier",
    "smsp__pcsamp_warps_issue_stalled_barrier_not_issued",
};
constexpr uint32_t counts[] = {4, 3, 1, 1};

CUpti_BuffersCallbackRequestFunc requestBuffer = nullptr;
CUpti_BuffersCallbackCompleteFunc completeBuffer = nullptr;
size_t launchesReported = 0;

} // namespace

CUptiResult cuptiGetVersion(uint32_t *version) {
  *version = is("old-cupti") ? 24 : 26;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind) {
  launchesReported = launches;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind) { return CUPTI_SUCCESS; }

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  requestBuffer = request;
  completeBuffer = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityFlushAll(uint32_t) {
  uint8_t *bytes = nullptr;
  size_t size = 0;
  size_t mostRecords = 0;
  requestBuffer(&bytes, &size, &mostRecords);
  auto *records = reinterpret_cast<CUpti_ActivityKernel10 *>(bytes);
  size_t count = std::min(launches - std::exchange(launchesReported, launches), size / sizeof(*records));
  for (size_t index = 0; index < count; ++index) {
    records[index].kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    records[index].start = index * launchNanoseconds;
    records[index].end = (index + 1) * launchNanoseconds;
  }
  completeBuffer(nullptr, 0, bytes, size, count * sizeof(*records));
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *bytes, size_t validBytes, CUpti_Activity **record) {
  uint8_t *next = *record ? reinterpret_cast<uint8_t *>(*record) + sizeof(CUpti_ActivityKernel10) : bytes;
  *record = reinterpret_cast<CUpti_Activity *>(next);
  return next < bytes + validBytes ? CUPTI_SUCCESS : CUPTI_ERROR_MAX_LIMIT_REACHED;
}

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *) {
  return is("no-permission") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPCSamplingStart(CUpti_PCSamplingStartParams *) { return CUPTI_SUCCESS; }
CUptiResult cuptiPCSamplingStop(CUpti_PCSamplingStopParams *) { return CUPTI_SUCCESS; }
CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *) { return CUPTI_SUCCESS; }

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *parameters) {
  *parameters->numStallReasons = std::size(counters);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *parameters) {
  for (uint32_t index = 0; index < std::size(counters); ++index) {
    parameters->stallReasonIndex[index] = index;
    std::strncpy(parameters->stallReasons[index], counters[index], CUPTI_STALL_REASON_STRING_SIZE);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *parameters) {
  auto *data = static_cast<CUpti_PCSamplingData *>(parameters->pcSamplingData);
  data->totalNumPcs = sampledInstructions;
  data->droppedSamples = 6;
  for (size_t index = 0; index < sampledInstructions; ++index) {
    CUpti_PCSamplingPCData &instruction = data->pPcData[index];
    instruction.functionName = lastKernel;
    instruction.pcOffset = 16 * index;
    instruction.stallReasonCount = std::size(counts);
    for (uint32_t reason = 0; reason < std::size(counts); ++reason)
      instruction.stallReason[reason] = {reason, counts[reason]};
  }
  return CUPTI_SUCCESS;
}
