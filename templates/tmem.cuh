// Tensor memory (sm_100a and sm_103a). `Blocks` is 2 in a pair. Gemms, loads and stores are printed for each form in
// use.

// NVRTC 12.8 has only the older names of fp4's block sizes, and sm_103a only the newer.
#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 9
#define TW_BLOCK_32 ".scale_vec::2X"
#define TW_BLOCK_16 ".scale_vec::4X"
#else
#define TW_BLOCK_32 ".block32"
#define TW_BLOCK_16 ".block16"
#endif

namespace tw {

TW_DEVICE void fenceTmemBefore() { asm volatile("tcgen05.fence::before_thread_sync;" ::: "memory"); }
TW_DEVICE void fenceTmemAfter() { asm volatile("tcgen05.fence::after_thread_sync;" ::: "memory"); }
TW_DEVICE void waitTmemLoads() { asm volatile("tcgen05.wait::ld.sync.aligned;" ::: "memory"); }
TW_DEVICE void waitTmemStores() { asm volatile("tcgen05.wait::st.sync.aligned;" ::: "memory"); }

// A block allocates once, and then lets the SM's next block do so.
template <int Blocks, int Columns>
TW_DEVICE void allocateTmem(int offset) {
  asm volatile("tcgen05.alloc.cta_group::%0.sync.aligned.shared::cta.b32 [%1], %2;"
               " tcgen05.relinquish_alloc_permit.cta_group::%0.sync.aligned;" ::"n"(Blocks),
               "r"(sharedAddress(offset)), "n"(Columns)
               : "memory");
}

template <int Blocks, int Columns>
TW_DEVICE void freeTmem(int address) {
  asm volatile("tcgen05.dealloc.cta_group::%0.sync.aligned.b32 %1, %2;" ::"n"(Blocks), "r"(address), "n"(Columns)
               : "memory");
}

template <int Blocks, int Multicast>
TW_DEVICE void commitTmem(int offset) {
  if constexpr (Multicast == 0)
    asm volatile("tcgen05.commit.cta_group::%0.mbarrier::arrive::one.shared::cluster.b64 [%1];" ::"n"(Blocks),
                 "r"(sharedAddress(offset))
                 : "memory");
  else
    asm volatile(
        "tcgen05.commit.cta_group::%0.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%1], %2;" ::"n"(
            Blocks),
        "r"(sharedAddress(offset)), "h"(uint16(Multicast))
        : "memory");
}

template <int Blocks>
TW_DEVICE void copyScales(int address, int64 descriptor) {
  asm volatile("tcgen05.cp.cta_group::%0.32x128b.warpx4 [%1], %2;" ::"n"(Blocks), "r"(address), "l"(descriptor)
               : "memory");
}

} // namespace tw
