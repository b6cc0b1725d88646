// Clusters (sm_90 and later): their barrier, and the shared memory and mbarriers of a peer, which is named by its rank.
namespace tw {

TW_DEVICE int clusterRank() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

template <bool Relaxed>
TW_DEVICE void clusterArrive() {
  if constexpr (Relaxed)
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  else
    asm volatile("barrier.cluster.arrive.release;" ::: "memory");
}

TW_DEVICE void clusterWait() { asm volatile("barrier.cluster.wait.acquire;" ::: "memory"); }

// A generic address.
TW_DEVICE char *peerMemory(int offset, int rank) {
  char *address;
  asm("mapa.u64 %0, %1, %2;" : "=l"(address) : "l"(sharedMemory + offset), "r"(rank));
  return address;
}

TW_DEVICE unsigned peerAddress(int offset, int rank) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(sharedAddress(offset)), "r"(rank));
  return address;
}

TW_DEVICE void peerArrive(int offset, int rank) {
  asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(peerAddress(offset, rank))
               : "memory");
}

// Tells the other block of a pair that a slot has been read. That publishes no write, so it needs no cluster-wide
// fence.
TW_DEVICE void releaseToPeer(int offset) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(peerAddress(offset, clusterRank() ^ 1)) : "memory");
}

TW_DEVICE void peerExpect(int offset, int bytes, int rank) {
  asm volatile("mbarrier.expect_tx.relaxed.cluster.shared::cluster.b64 [%0], %1;" ::"r"(peerAddress(offset, rank)),
               "r"(bytes)
               : "memory");
}

TW_DEVICE void peerArriveExpecting(int offset, int bytes, int rank) {
  asm volatile(
      "mbarrier.arrive.expect_tx.release.cluster.shared::cluster.b64 _, [%0], %1;" ::"r"(peerAddress(offset, rank)),
      "r"(bytes)
      : "memory");
}

TW_DEVICE void mbarrierWaitForPeers(int offset, int parity) {
  asm volatile("{ .reg .pred done; again: mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 done, [%0], %1;"
               " @!done bra again; }" ::"r"(sharedAddress(offset)),
               "r"(parity)
               : "memory");
}

} // namespace tw
