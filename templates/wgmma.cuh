// Ordering around wgmma (sm_90a). The instructions themselves are printed for each shape in use.

// CUDA 12's ptxas serialises every wgmma if an accumulator starts undefined, even one that the first wgmma overwrites.
#if __CUDACC_VER_MAJOR__ < 13
#define TW_ACCUMULATOR = {}
#else
#define TW_ACCUMULATOR
#endif

namespace tw {

TW_DEVICE void wgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

TW_DEVICE void commitGemms() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
TW_DEVICE void waitGemms() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

/// ptxas moves a wait up through its basic block, past the work that was to overlap the wgmma. This ends the block
/// with a branch round a sleep that never happens.
template <int Pending>
TW_DEVICE void waitGemmsAfterWork() {
  asm volatile(
      "{ .reg .pred p; .reg .b32 n; mov.u32 n, %dynamic_smem_size; setp.eq.u32 p, n, -1; @p nanosleep.u32 0; }");
  waitGemms<Pending>();
}

} // namespace tw
