// The 8-bit floats, as storage. Narrowing rounds to nearest even and saturates. Before sm_89 it has no instruction.
namespace tw {

template <int MantissaBits>
struct Float8 {
  static constexpr int bias = MantissaBits == 3 ? 7 : 15;
  uint8 bits;

  Float8() = default;

  TW_DEVICE explicit Float8(float value) {
#if __CUDA_ARCH__ >= 890
    uint16 pair;
    if constexpr (MantissaBits == 3)
      asm("cvt.rn.satfinite.e4m3x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(value));
    else
      asm("cvt.rn.satfinite.e5m2x2.f32 %0, 0f00000000, %1;" : "=h"(pair) : "f"(value));
    bits = uint8(pair);
#else
    float magnitude = fminf(fabsf(value), MantissaBits == 3 ? 448.0f : 57344.0f);
    int exponent = max(int(bitCast<unsigned>(magnitude) >> 23) - 127, 1 - bias);
    int steps = __float2int_rn(magnitude * bitCast<float>((127 + MantissaBits - exponent) << 23));
    int code = ((exponent + bias - 1) << MantissaBits) + steps;
    bits = value != value ? 0x7f : code | (bitCast<unsigned>(value) >> 24 & 0x80);
#endif
  }

  TW_DEVICE explicit operator float() const {
#if __CUDA_ARCH__ >= 890
    if constexpr (MantissaBits == 3) {
      float value;
      asm("{ .reg .b32 pair; .reg .b16 low, high; cvt.rn.f16x2.e4m3x2 pair, %1; mov.b32 {low, high}, pair;"
          " cvt.f32.f16 %0, low; }"
          : "=f"(value)
          : "h"(uint16(bits)));
      return value;
    }
#endif
    // e5m2 is the top byte of a float16. So is e4m3 moved down one bit, but for its bias and its NaN.
    uint16 half = MantissaBits == 2 ? bits << 8 : (bits & 0x80) << 8 | (bits & 0x7f) << 7;
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half));
    if constexpr (MantissaBits == 3)
      value = (bits & 0x7f) == 0x7f ? bitCast<float>(0x7fffffff) : value * 256.0f;
    return value;
  }
};

// From sm_89 on.
template <int MantissaBits>
TW_DEVICE void narrowPair(Float8<MantissaBits> *narrow, const float *wide) {
  uint16 pair;
  if constexpr (MantissaBits == 3)
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(wide[0]), "f"(wide[1]));
  else
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(wide[0]), "f"(wide[1]));
  memcpy(narrow, &pair, 2);
}

struct float16;

template <int MantissaBits>
TW_DEVICE void narrowPair(Float8<MantissaBits> *narrow, const float16 *wide) {
  uint16 pair;
  if constexpr (MantissaBits == 3)
    asm("cvt.rn.satfinite.e4m3x2.f16x2 %0, %1;" : "=h"(pair) : "r"(word(wide)));
  else
    asm("cvt.rn.satfinite.e5m2x2.f16x2 %0, %1;" : "=h"(pair) : "r"(word(wide)));
  memcpy(narrow, &pair, 2);
}

using float8_e4m3fn = Float8<3>;
using float8_e5m2 = Float8<2>;

} // namespace tw
