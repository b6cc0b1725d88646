// Accesses of 2, 4, 8 or 16 bytes between registers and memory. The address must be aligned to the size.
namespace tw {

template <int Bytes>
struct __attribute__((may_alias)) alignas(Bytes) Packet {
  unsigned words[Bytes / 4];
};

template <>
struct __attribute__((may_alias)) Packet<2> {
  uint16 bits;
};

template <int Bytes, typename T>
TW_DEVICE void loadVector(T *values, char *address) {
  Packet<Bytes> packet = at<Packet<Bytes>>(address);
  if constexpr (Bytes == 2) {
    memcpy(values, &packet, 2);
  } else {
#pragma unroll
    for (int index = 0; index < Bytes / 4; ++index)
      setWord(reinterpret_cast<char *>(values) + 4 * index, packet.words[index]);
  }
}

template <int Bytes, typename T>
TW_DEVICE void storeVector(const T *values, char *address) {
  Packet<Bytes> packet;
  if constexpr (Bytes == 2) {
    memcpy(&packet, values, 2);
  } else {
#pragma unroll
    for (int index = 0; index < Bytes / 4; ++index)
      packet.words[index] = word(reinterpret_cast<const char *>(values) + 4 * index);
  }
  at<Packet<Bytes>>(address) = packet;
}

} // namespace tw
