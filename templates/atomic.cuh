// Relaxed atomics on any type, by compare-and-swap on the word that holds it. Types that the hardware has an
// instruction for do not come here.
namespace tw {

template <typename T, typename Update>
TW_DEVICE T atomicUpdate(char *address, Update update) {
  auto offset = reinterpret_cast<uint64>(address) % (sizeof(T) == 8 ? 8 : 4);
  auto swap = [&](uint64 expected, uint64 wanted) -> uint64 {
    if constexpr (sizeof(T) == 8)
      return atomicCAS(reinterpret_cast<uint64 *>(address), expected, wanted);
    else
      return atomicCAS(reinterpret_cast<unsigned *>(address - offset), unsigned(expected), unsigned(wanted));
  };
  constexpr uint64 mask = ~uint64() >> (64 - 8 * sizeof(T));
  for (uint64 seen = 0;;) {
    T old = bitCast<T>(seen >> 8 * offset);
    T value = update(old);
    uint64 bits = 0;
    memcpy(&bits, &value, sizeof(T));
    uint64 found = swap(seen, (seen & ~(mask << 8 * offset)) | bits << 8 * offset);
    if (found == seen)
      return old;
    seen = found;
  }
}

} // namespace tw
