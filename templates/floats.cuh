// Conversions of the floats that have no type of their own here, and functions that approximate or flush.
namespace tw {

// e2m1, in the low bits of a byte. It rounds to nearest even and saturates; NaN gives 6.
TW_DEVICE int8 toFloat4(float value) {
  float magnitude = fminf(fabsf(value), 6.0f);
  int binade = max(int(bitCast<unsigned>(magnitude) >> 23) - 127, 0);
  int code = 2 * binade + __float2int_rn(magnitude * bitCast<float>((128 - binade) << 23));
  return value != value ? 7 : code | (bitCast<unsigned>(value) >> 28 & 8);
}

// As the low exponent bits of a float16 it is too small by 2^14, its one subnormal included.
TW_DEVICE float fromFloat4(int8 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(uint16((code & 8) << 12 | (code & 7) << 9)));
  return value * 16384.0f;
}

// e8m0, a power of two from 2^-127 to 2^127. The magnitude is rounded up.
TW_DEVICE int8 toScale(float value) {
  unsigned magnitude = bitCast<unsigned>(value) & 0x7fffffff;
  return magnitude > 0x7f800000 ? 255 : magnitude <= 0x400000 ? 0 : min((magnitude + 0x7fffff) >> 23, 254u);
}

TW_DEVICE float fromScale(uint8 code) { return bitCast<float>(code == 255 ? 0x7fffffff : max(code << 23, 0x400000)); }

// Whatever reads a tfloat32 drops its low 13 bits, so adding half of their range rounds it.
TW_DEVICE float toTFloat32(float value) {
  asm("{ .reg .pred finite; .reg .f32 size; abs.f32 size, %0; setp.lt.f32 finite, size, 0f7f800000;"
      " .reg .b32 bits; mov.b32 bits, %0; @finite add.u32 bits, bits, 0x1000; mov.b32 %0, bits; }"
      : "+f"(value));
  return value;
}

TW_DEVICE float fromTFloat32(float value) { return bitCast<float>(bitCast<unsigned>(value) & ~0x1fffu); }

TW_DEVICE float fastReciprocal(float value) {
  asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

TW_DEVICE float fastExp2(float value) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

TW_DEVICE float maxFlushed(float left, float right) {
  asm("max.ftz.f32 %0, %0, %1;" : "+f"(left) : "f"(right));
  return left;
}

} // namespace tw
