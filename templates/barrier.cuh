// Named barriers. `Threads` counts whole warps.
namespace tw {

template <int Id, int Threads>
TW_DEVICE void barrier() {
  asm volatile("bar.sync %0, %1;" ::"n"(Id), "n"(Threads) : "memory");
}

} // namespace tw
