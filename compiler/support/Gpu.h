// Targets and cards, as data. The limits are those of the CUDA programming guide's compute-capability table.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>

namespace tw {

constexpr int warpSize = 32;
constexpr int warpGroupSize = 128;
constexpr int maxThreadsPerBlock = 1024;
constexpr int maxRegistersPerThread = 255;
constexpr int registersPerSm = 65536;
/// An SM's tensor memory is cells of 32 bits.
constexpr int tmemLanes = 128;
constexpr int tmemColumns = 512;

struct Gpu {
  llvm::StringRef name;        ///< What `--gpu` takes, such as "H100".
  llvm::StringRef productName; ///< What the driver calls it.
  llvm::StringRef target;      ///< Such as "sm_90a".
  int capability;              ///< Major * 10 + minor.
  int smCount;
  int maxThreadsPerSm;
  int maxBlocksPerSm;
  int64_t sharedBytesPerSm;

  /// The driver keeps 1 KiB of shared memory for each block.
  int64_t maxSharedBytesPerBlock() const { return sharedBytesPerSm - 1024; }
  bool hasTma() const { return capability >= 90; }
  /// `setmaxnreg` exists only on the architecture-specific targets.
  bool canMoveRegisters() const { return target.ends_with("a"); }
  bool hasWgmma() const { return capability == 90; }
  /// Tensor memory and the tcgen05 instructions.
  bool hasTmem() const { return capability / 10 == 10; }
  bool hasScaledMma() const { return capability / 10 == 12; }
  bool hasLaunchControl() const { return capability >= 100; }
};

/// The first card of each target is its default.
llvm::ArrayRef<Gpu> knownGpus();
/// The default card of a target ("sm_90" means "sm_90a"), or null.
const Gpu *findTarget(llvm::StringRef target);
/// A card by name, in any case, or null.
const Gpu *findGpu(llvm::StringRef name);

struct Occupancy {
  int blocksPerSm;
  llvm::StringRef limit; ///< "shared", "registers", "threads" or "blocks".
};

Occupancy computeOccupancy(const Gpu &gpu, int threads, int64_t sharedBytes, int registersPerThread);

/// The most registers that each thread may have for `blocksPerSm` blocks of `threads` to run together.
int registerBudget(int threads, int blocksPerSm);

/// The same for `threads` in whole warp groups, after one more warp group has given up all but `kept` a thread.
int registerBudgetBesideProducer(int threads, int blocksPerSm, int kept);

} // namespace tw
