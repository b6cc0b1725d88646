// Tensor maps and TMA stores' queue (sm_90 and later). The copies themselves are printed for each rank in use.
namespace tw {

// A CUtensorMap.
struct alignas(64) TensorMap {
  uint64 opaque[16];
};

TW_DEVICE void prefetchMap(const TensorMap &map) { asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory"); }

TW_DEVICE void commitStores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Afterwards the stores have read their source, and with `Landed`, written their destination.
template <int Pending, bool Landed = false>
TW_DEVICE void waitStores() {
  if constexpr (Landed)
    asm volatile("cp.async.bulk.wait_group %0;" ::"n"(Pending) : "memory");
  else
    asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

} // namespace tw
