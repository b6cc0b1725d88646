// Ordering around wgmma (sm_90a). The instructions themselves are printed for each shape in use.
namespace tw {

TW_DEVICE void wgmmaFence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

TW_DEVICE void commitGemms() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
TW_DEVICE void waitGemms() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

} // namespace tw
