// Several narrow elements in one word.
namespace tw::packed {

// The word that holds `bytes[index]`.
template <int Size, typename T>
TW_DEVICE int wordAround(const T *bytes, int index) {
  int first = index & ~3, bits = 0;
  if (first + 4 <= Size)
    memcpy(&bits, bytes + first, 4);
  else
    memcpy(&bits, bytes + first, Size % 4);
  return bits;
}

// ptxas drops this where the halves are joined again, which it does not do for a shift.
TW_DEVICE short takeHalf(int pair, int which) {
  short low, high;
  asm("mov.b32 {%0, %1}, %2;" : "=h"(low), "=h"(high) : "r"(pair));
  return which == 0 ? low : high;
}

// Byte `i` of the result is that one of the eight which bits `4 * i` to `4 * i + 2` of `selectors` name.
TW_DEVICE int permute(int low, int high, int selectors) { return __byte_perm(low, high, selectors & 0x7777); }

// `bits & mask ^ flip`, which with two constants would otherwise be two instructions.
TW_DEVICE int maskAndFlip(int bits, int mask, int flip) {
  asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(bits) : "r"(mask), "r"(flip));
  return bits;
}

TW_DEVICE int subtractFloat16(int left, int right) {
  asm("sub.rn.f16x2 %0, %0, %1;" : "+r"(left) : "r"(right));
  return left;
}

// Before sm_90 only the fused form exists.
TW_DEVICE int subtractBFloat16(int left, int right) {
  asm("fma.rn.bf16x2 %0, %0, %1, %2;" : "+r"(left) : "r"(0x3f803f80), "r"(right ^ 0x80008000));
  return left;
}

// The low two bytes, as two float16s. From sm_89 on.
TW_DEVICE int widenE4M3(int bytes) {
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(bytes) : "h"(uint16(bytes)));
  return bytes;
}

TW_DEVICE int widenE5M2(int bytes) {
  asm("cvt.rn.f16x2.e5m2x2 %0, %1;" : "=r"(bytes) : "h"(uint16(bytes)));
  return bytes;
}

} // namespace tw::packed
