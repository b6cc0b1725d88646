#include "support/Gpu.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <array>

namespace tw {
namespace {

constexpr int64_t kib = 1024;
// An SM has four partitions, each with a quarter of the registers; a warp takes them in units of 8 a thread.
constexpr int partitions = 4;
constexpr int registerUnit = 8;
constexpr int registersPerLane = registersPerSm / partitions / warpSize;

constexpr std::array<Gpu, 12> gpus = {{
    {"A100", "NVIDIA A100-SXM4-80GB", "sm_80", 80, 108, 2048, 32, 164 * kib},
    {"RTX3090", "NVIDIA GeForce RTX 3090", "sm_86", 86, 82, 1536, 16, 100 * kib},
    {"A10", "NVIDIA A10", "sm_86", 86, 72, 1536, 16, 100 * kib},
    {"RTX4090", "NVIDIA GeForce RTX 4090", "sm_89", 89, 128, 1536, 24, 100 * kib},
    {"L40S", "NVIDIA L40S", "sm_89", 89, 142, 1536, 24, 100 * kib},
    {"H100", "NVIDIA H100 80GB HBM3", "sm_90a", 90, 132, 2048, 32, 228 * kib},
    {"H100-PCIe", "NVIDIA H100 PCIe", "sm_90a", 90, 114, 2048, 32, 228 * kib},
    {"H200", "NVIDIA H200", "sm_90a", 90, 132, 2048, 32, 228 * kib},
    {"B200", "NVIDIA B200", "sm_100a", 100, 148, 2048, 32, 228 * kib},
    {"B300", "NVIDIA B300", "sm_103a", 103, 148, 2048, 32, 228 * kib},
    {"RTX5090", "NVIDIA GeForce RTX 5090", "sm_120", 120, 170, 1536, 24, 100 * kib},
    {"GB10", "NVIDIA GB10", "sm_121a", 121, 48, 1536, 24, 100 * kib},
}};

int warpsOf(int threads) { return (threads + warpSize - 1) / warpSize; }

} // namespace

llvm::ArrayRef<Gpu> knownGpus() { return gpus; }

const Gpu *findTarget(llvm::StringRef target) {
  target.consume_back("a");
  const auto *found = std::ranges::find_if(gpus, [&](const Gpu &gpu) { return gpu.target.rtrim('a') == target; });
  return found == gpus.end() ? nullptr : found;
}

const Gpu *findGpu(llvm::StringRef name) {
  const auto *found = std::ranges::find_if(gpus, [&](const Gpu &gpu) { return gpu.name.equals_insensitive(name); });
  return found == gpus.end() ? nullptr : found;
}

Occupancy computeOccupancy(const Gpu &gpu, int threads, int64_t sharedBytes, int registersPerThread) {
  int warps = warpsOf(threads);
  int allocated = static_cast<int>(llvm::alignTo(std::max(registersPerThread, 1), registerUnit));
  auto blockBytes = static_cast<int64_t>(llvm::alignTo(sharedBytes + kib, 128));
  std::array<Occupancy, 4> limits = {{
      {static_cast<int>(gpu.sharedBytesPerSm / blockBytes), "shared"},
      {gpu.maxThreadsPerSm / warpSize / warps, "threads"},
      {registersPerLane / allocated * partitions / warps, "registers"},
      {gpu.maxBlocksPerSm, "blocks"},
  }};
  return *std::ranges::min_element(limits, {}, &Occupancy::blocksPerSm);
}

int registerBudgetBesideProducer(int threads, int blocksPerSm, int kept) {
  int all = threads + warpGroupSize;
  int left = registerBudget(all, blocksPerSm) * all - kept * warpGroupSize;
  return std::min(left / threads, maxRegistersPerThread) / registerUnit * registerUnit;
}

int registerBudget(int threads, int blocksPerSm) {
  int warpsPerPartition = (warpsOf(threads) * blocksPerSm + partitions - 1) / partitions;
  return std::min(maxRegistersPerThread, registersPerLane / warpsPerPartition / registerUnit * registerUnit);
}

} // namespace tw
