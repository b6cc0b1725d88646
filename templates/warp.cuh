// Exchanges among the 32 lanes of a warp, all of which must take part.
namespace tw {

enum class Shuffle { idx, bfly, up, down };

template <Shuffle Kind, typename T>
TW_DEVICE T shuffle(T value, int lane) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
#pragma unroll
  for (unsigned &bits : words) {
    if constexpr (Kind == Shuffle::idx)
      bits = __shfl_sync(~0u, bits, lane);
    else if constexpr (Kind == Shuffle::bfly)
      bits = __shfl_xor_sync(~0u, bits, lane);
    else if constexpr (Kind == Shuffle::up)
      bits = __shfl_up_sync(~0u, bits, lane);
    else
      bits = __shfl_down_sync(~0u, bits, lane);
  }
  memcpy(&value, words, sizeof(T));
  return value;
}

} // namespace tw
