// The 16-bit floats. What has no instruction here is done in float, which rounds the basic operations correctly.
namespace tw {

struct float16 {
  uint16 bits;

  float16() = default;
  TW_DEVICE explicit float16(float value) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  TW_DEVICE explicit operator float() const {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
  }
};

struct bfloat16 {
  uint16 bits;

  bfloat16() = default;
  TW_DEVICE explicit bfloat16(float value) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value)); }
  TW_DEVICE explicit operator float() const { return bitCast<float>(unsigned(bits) << 16); }
};

// With no rounding named, these round to nearest even, and ptxas may fuse a product into a sum as it does for float.
#define TW_NATIVE(Type, suffix, name, symbol)                                                                          \
  TW_DEVICE Type name(Type left, Type right) {                                                                         \
    asm(#name "." suffix " %0, %0, %1;" : "+h"(left.bits) : "h"(right.bits));                                          \
    return left;                                                                                                       \
  }
#define TW_IN_FLOAT(Type, suffix, name, symbol)                                                                        \
  TW_DEVICE Type name(Type left, Type right) { return Type(float(left) symbol float(right)); }
#define TW_ARITHMETIC(DEFINE, Type, suffix)                                                                            \
  DEFINE(Type, suffix, add, +) DEFINE(Type, suffix, sub, -) DEFINE(Type, suffix, mul, *)

TW_ARITHMETIC(TW_NATIVE, float16, "f16")
#if __CUDA_ARCH__ >= 900
TW_ARITHMETIC(TW_NATIVE, bfloat16, "bf16")
#else
TW_ARITHMETIC(TW_IN_FLOAT, bfloat16, "bf16")
#endif

#undef TW_ARITHMETIC
#undef TW_IN_FLOAT
#undef TW_NATIVE

} // namespace tw
