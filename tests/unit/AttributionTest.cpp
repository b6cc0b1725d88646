// data/scale-samples.json was recorded on an H100 from data/scale.cubin, which is data/scale.cu built by NVRTC 13.0.
#include "profiler/Attribution.h"
#include "profiler/Protocol.h"
#include "tests/unit/ScaleKernel.h"

#include <numeric>
#include <random>

using namespace tw;
using namespace tw::profiler;
using namespace tw::test;

namespace {

constexpr int64_t recordedTotal = 2930868;

Samples recordedSamples() { return valueOf(llvm::json::parse<Samples>(readData("scale-samples.json"))); }

Attribution attributeToScale(const Samples &samples) {
  return attribute(samples, valueOf(cuda::LineTable::read(readData("scale.cubin"))), scaleSource().sites);
}

} // namespace

TEST_CASE("recorded samples reach their lines through inlined calls") {
  Attribution attribution = attributeToScale(recordedSamples());
  CHECK(attribution.total() == recordedTotal);
  CHECK(attribution.unattributed.total() == 0);

  std::map<SourceLine, Tally> lines = attribution.byLine();
  const Tally &arithmetic = lines[{"scale.py", 50}];
  CHECK(arithmetic.work > recordedTotal / 2);
  CHECK(arithmetic.waiting == 0);
  CHECK(attribution.byCall()[{"scale.py", 45}].work == arithmetic.work);
  const Tally &mbarrier = lines[{"scale.py", 30}];
  CHECK(mbarrier.waiting > 10 * mbarrier.work);
}

TEST_CASE("a warp that is parked at the closing barrier counts as waiting") {
  Tally shared = attributeToScale(recordedSamples()).byRole()[""];
  CHECK(shared.byReason["barrier"] > recordedTotal / 10);
  CHECK(shared.work < recordedTotal / 50);
}

// data/gemm.cubin is examples/gemm.py for sm_90a. An H100 reported barrier stalls at the WARPGROUP.DEPBAR at 0xA90.
TEST_CASE("waiting for wgmma is tensor-core work, and any other barrier is waiting") {
  Samples samples{{{"gemm_kernel", 0xA90, {{"barrier", 7}}}, {"gemm_kernel", 0xA80, {{"barrier", 2}}}}};
  Tally tally = attribute(samples, valueOf(cuda::LineTable::read(readData("gemm.cubin"))), {}).unattributed;
  CHECK(tally.byReason == ReasonCounts{{"barrier", 2}, {"gmma", 7}});
  CHECK(tally.work == 7);
}

TEST_CASE("samples with no line still count") {
  Samples samples{{{"scale", 1 << 20, {{"selected", 3}}}, {"other", 0, {{"barrier", 4}, {"new_reason", 1}}}}, 5};
  Attribution attribution = attributeToScale(samples);
  CHECK(attribution.places.empty());
  CHECK(attribution.unattributed.waiting == 4);
  CHECK(attribution.total() == 13);
}

TEST_CASE("rounded shares sum to a whole, and none is off by a tenth") {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    std::vector<int64_t> counts(1 + random() % 40);
    for (int64_t &count : counts)
      count = static_cast<int64_t>(random() >> random() % 32);
    ++counts.front();
    int64_t total = std::accumulate(counts.begin(), counts.end(), int64_t{0});
    std::vector<int> shares = apportion(counts);
    REQUIRE(std::accumulate(shares.begin(), shares.end(), 0) == 1000);
    for (size_t index = 0; index < counts.size(); ++index)
      REQUIRE(std::abs(shares[index] * total - counts[index] * 1000) < total);
  }
}

TEST_CASE("a pass takes the sum of its launches") {
  TimeSummary time = summarize({{"a", {10, 50, 20, 30}}, {"b", {2, 2, 100, 4}}});
  CHECK(time.medianNanoseconds == 43);
  CHECK(time.minNanoseconds == 12);
  CHECK(time.maxNanoseconds == 120);
}
