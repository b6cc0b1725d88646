// Cluster launch control (sm_100 and later). An answer is 16 opaque bytes of shared memory.
namespace tw {

template <bool Multicast>
TW_DEVICE void tryCancel(int offset, int barrier) {
  if constexpr (Multicast)
    asm volatile("clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes"
                 ".multicast::cluster::all.b128 [%0], [%1];" ::"r"(sharedAddress(offset)),
                 "r"(sharedAddress(barrier))
                 : "memory");
  else
    asm volatile(
        "clusterlaunchcontrol.try_cancel.async.shared::cta.mbarrier::complete_tx::bytes.b128 [%0], [%1];" ::"r"(
            sharedAddress(offset)),
        "r"(sharedAddress(barrier))
        : "memory");
}

TW_DEVICE int wasCancelled(int offset) {
  int result;
  asm volatile("{ .reg .b128 answer; .reg .pred p; ld.shared.b128 answer, [%1];"
               " clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, answer; selp.b32 %0, 1, 0, p; }"
               : "=r"(result)
               : "r"(sharedAddress(offset))
               : "memory");
  return result;
}

// Asking where a cluster starts is undefined unless there is one; this then gives 0.
template <int Axis>
TW_DEVICE int cancelledBlock(int offset) {
  int index[3] = {};
  asm volatile("{ .reg .b128 answer; .reg .pred p; ld.shared.b128 answer, [%3];"
               " clusterlaunchcontrol.query_cancel.is_canceled.pred.b128 p, answer;"
               " @p clusterlaunchcontrol.query_cancel.get_first_ctaid.v4.b32.b128 {%0, %1, %2, _}, answer; }"
               : "+r"(index[0]), "+r"(index[1]), "+r"(index[2])
               : "r"(sharedAddress(offset))
               : "memory");
  return index[Axis];
}

} // namespace tw
