// What bounds a kernel: a unit that is near its peak, else too little to do, else whatever its warps mostly wait for.
#include "profiler/reading/Evidence.h"
#include "support/Text.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::profiler {
namespace {

/// Starting and draining a grid takes about half of this.
constexpr double briefNanoseconds = 5000;
constexpr double leastShareNamed = 0.005;

struct Finding {
  Bound bound;
  double share;
  std::string words;
};

std::vector<Finding> unitsOf(const Evidence &evidence) {
  std::vector<Finding> units;
  auto add = [&](Bound bound, std::optional<double> share, const char *pattern) {
    if (share > leastShareNamed)
      units.push_back({bound, *share, llvm::formatv(pattern, percent(*share))});
  };
  add(Bound::TensorCores, evidence.tensorCores,
      evidence.isTensorShareMeasured ? "the tensor cores are busy {0} of the time"
                                     : "the gemms run at {0} of the tensor cores' peak");
  add(Bound::Arithmetic, evidence.alus, "the float arithmetic runs at {0} of its peak");
  add(Bound::Dram, evidence.dram,
      evidence.isDramShareMeasured ? "DRAM runs at {0} of its peak" : "the tensors move at {0} of DRAM's peak");
  add(Bound::SharedMemory, evidence.sharedMemory, "shared memory is busy {0} of the time");
  std::ranges::stable_sort(units, std::greater(), &Finding::share);
  return units;
}

Finding mainStallOf(const Evidence &evidence) {
  std::map<Bound, double> shares;
  for (const auto &[line, tally] : evidence.lines) {
    double memory = evidence.shareOf(tally, memoryReasons), barriers = evidence.shareOf(tally, barrierReasons);
    double queues = evidence.shareOf(tally, queueReasons), gemms = evidence.shareOf(tally, tensorReasons);
    shares[Bound::Latency] += memory;
    shares[Bound::Synchronisation] += barriers;
    // Special functions share their queue with shared memory.
    bool isShared = evidence.usesSharedMemory() && !evidence.itemAt(line, work::Kind::Function);
    shares[isShared ? Bound::SharedMemory : Bound::Arithmetic] += queues;
    shares[Bound::TensorCores] += gemms;
    shares[evidence.itemAt(line, work::Kind::Gemm) ? Bound::TensorCores : Bound::Arithmetic] +=
        evidence.shareOf(tally) - memory - barriers - queues - gemms;
  }
  // Waiting for idle tensor cores is a want of other work to overlap with them.
  const std::map<Bound, const char *> words = {{Bound::Latency, "waiting for global memory or an mbarrier"},
                                               {Bound::Synchronisation, "waiting at barriers"},
                                               {Bound::SharedMemory, "held up by shared memory"},
                                               {Bound::TensorCores, "in gemms that too little overlaps with"},
                                               {Bound::Arithmetic, "in scalar instructions"}};
  auto [bound, share] = *llvm::max_element(shares, llvm::less_second());
  return {bound == Bound::TensorCores ? Bound::Latency : bound, share,
          percent(share) + " of the busy warps' samples are " + words.at(bound)};
}

} // namespace

Verdict findBound(const Evidence &evidence) {
  std::vector<Finding> units = unitsOf(evidence);
  if (!units.empty() && units.front().share >= boundingShare)
    return {units.front().bound, sentence(units.front().words + (units.size() > 1 ? ", and " + units[1].words : ""))};

  std::string slack = units.empty() ? "" : " No unit is near its peak: at most, " + units.front().words + ".";
  const LaunchShape *launch = evidence.mainLaunch();
  if (launch && 2 * launch->blocks <= evidence.profile.device.smCount)
    return {Bound::Size, llvm::formatv("The grid has {0} for {1} SMs.{2}", formatCount(launch->blocks, "block"),
                                       evidence.profile.device.smCount, slack)};
  if (evidence.nanoseconds < briefNanoseconds)
    return {Bound::Size, llvm::formatv("In {0:F1} µs, much of the time goes to starting and ending the grid.{1}",
                                       evidence.nanoseconds / 1000, slack)};
  if (evidence.all.total() == 0)
    return {Bound::Unknown, "Without PC samples, what holds the warps up is not known." + slack};
  Finding stall = mainStallOf(evidence);
  return {stall.bound, sentence(stall.words) + slack};
}

} // namespace tw::profiler
