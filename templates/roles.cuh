// What warp roles need (sm_90 and later): mbarriers in shared memory, proxy fences, and moving registers.
namespace tw {

TW_DEVICE void mbarrierInit(int offset, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(sharedAddress(offset)), "r"(arrivals) : "memory");
}

TW_DEVICE void mbarrierArrive(int offset) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(sharedAddress(offset)) : "memory");
}

TW_DEVICE void mbarrierArriveExpecting(int offset, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(sharedAddress(offset)), "r"(bytes)
               : "memory");
}

TW_DEVICE void mbarrierWait(int offset, int parity) {
  asm volatile(
      "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
          sharedAddress(offset)),
      "r"(parity)
      : "memory");
}

TW_DEVICE void fenceProxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

TW_DEVICE bool elect() {
  unsigned elected;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xffffffff; selp.u32 %0, 1, 0, one; }" : "=r"(elected));
  return elected;
}

template <int Count, bool Increase>
TW_DEVICE void setMaxRegisters() {
  if constexpr (Increase)
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
  else
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

} // namespace tw
