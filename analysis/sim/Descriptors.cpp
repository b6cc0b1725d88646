#include "analysis/sim/Descriptors.h"

#include "analysis/sim/Fragments.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {
namespace {

int field(uint64_t bits, int first, int count) {
  return static_cast<int>(bits >> first & llvm::maskTrailingOnes<uint64_t>(count));
}

SharedMatrix withSpan(uint64_t bits, int64_t spanBytes) {
  auto bytesAt = [&](int first) { return int64_t{field(bits, first, 14)} << 4; };
  return {bytesAt(0), bytesAt(16), bytesAt(32), spanBytes};
}

template <typename... Values>
llvm::Error problem(const char *format, Values &&...values) {
  return llvm::createStringError(llvm::formatv(format, std::forward<Values>(values)...));
}

bool isScaled(MmaKind kind) { return kind == MmaKind::MxF8F6F4 || kind == MmaKind::MxF4NvF4; }

/// The 6-bit floats have no dtype here.
std::optional<FactorType> operandType(MmaKind kind, int code) {
  auto among = [&](std::initializer_list<std::pair<int, DType>> types) -> std::optional<FactorType> {
    for (auto [number, dtype] : types)
      if (number == code)
        return FactorType{dtype, kind == MmaKind::MxF4NvF4};
    return std::nullopt;
  };
  switch (kind) {
  case MmaKind::F16:
    return among({{0, DType::Float16}, {1, DType::BFloat16}});
  case MmaKind::Tf32:
    return among({{2, DType::Float32}});
  case MmaKind::I8:
    return among({{0, DType::UInt8}, {1, DType::Int8}});
  case MmaKind::MxF4NvF4:
    return among({{1, DType::Float4E2M1}});
  default:
    return among({{0, DType::Float8E4M3}, {1, DType::Float8E5M2}, {5, DType::Float4E2M1}});
  }
}

bool hasTypes(const Product &product, MmaKind kind) {
  DType a = product.a.type.dtype;
  if (kind == MmaKind::F16 && a != product.b.type.dtype)
    return false;
  if (product.totalType == DType::Float16)
    return a == DType::Float16 || kind == MmaKind::F8F6F4;
  return (product.totalType == DType::Int32) == (kind == MmaKind::I8);
}

bool hasShape(const Product &product, const TensorMma &mma) {
  // Only `.ws` has 32 rows.
  if (product.rows == 32)
    return !mma.isPair && !isScaled(mma.kind) && llvm::is_contained({64, 128, 256}, product.columns);
  int blocks = mma.isPair ? 2 : 1;
  bool takesWiderSteps = (mma.kind == MmaKind::I8 && (mma.isPair || product.columns > 32)) ||
                         (product.b.isTransposed && bytesOf(product.b.type.dtype) == 1);
  int step = (takesWiderSteps ? 16 : 8) * blocks;
  bool hasRows = product.rows == 128 * blocks || (product.rows == 64 * blocks && (mma.isPair || !isScaled(mma.kind)));
  return hasRows && product.columns >= step && product.columns <= 256 && product.columns % step == 0;
}

llvm::Error checkOperand(const Product::Operand &operand, const TensorMma &mma) {
  DType dtype = operand.type.dtype;
  if (operand.isTransposed && isSubByte(dtype))
    return problem("cannot transpose a 4-bit operand");
  if (operand.isTransposed && mma.kind == MmaKind::Tf32)
    return problem("transposes tf32, which needs the swizzle of 128 bytes in runs of 32");
  if (operand.isNegated && mma.kind == MmaKind::I8)
    return problem("cannot negate integers");
  if (isScaled(mma.kind) && operand.firstScaleByte % mma.scaleVector != 0)
    return problem("takes {0} scales from byte {1} of a word on", mma.scaleVector, operand.firstScaleByte);
  return llvm::Error::success();
}

llvm::Error checkScales(const Product &product, const TensorMma &mma) {
  bool isE8m0 = product.scaleType == DType::Float8E8M0;
  bool fits = mma.kind == MmaKind::MxF8F6F4   ? mma.scaleVector == 1 && isE8m0
              : mma.kind == MmaKind::MxF4NvF4 ? mma.scaleVector == 4 || (mma.scaleVector == 2 && isE8m0)
                                              : mma.scaleVector == 0;
  if (fits && mma.scales.size() == (isScaled(mma.kind) ? 2 : 0))
    return llvm::Error::success();
  return problem("has no form of its kind with {0} scales of {1} to a row", mma.scaleVector, nameOf(product.scaleType));
}

} // namespace

llvm::Expected<SharedMatrix> SharedMatrix::ofWgmma(uint64_t descriptor) {
  // The base offset, which no aligned tile needs, and the bits that mean nothing.
  constexpr uint64_t unusedBits = 0x3fffc000c000c000;
  if ((descriptor & unusedBits) != 0)
    return problem("has stray bits in its descriptor {0:x16}", descriptor);
  return withSpan(descriptor, std::array{16, 128, 64, 32}[descriptor >> 62]);
}

llvm::Expected<SharedMatrix> SharedMatrix::ofTcgen05(uint64_t descriptor) {
  // The base offset and the absolute leading address, neither of which an aligned tile needs, and the bits between.
  constexpr uint64_t unusedBits = 0x1ffe0000c000c000;
  if ((descriptor & unusedBits) != 0)
    return problem("has stray bits in its descriptor {0:x16}", descriptor);
  if (field(descriptor, 46, 3) != 1)
    return problem("lacks the fixed 0b001 in bits 46 to 48 of its descriptor {0:x16}", descriptor);
  int mode = field(descriptor, 61, 3);
  if (mode % 2 != 0)
    return problem("has swizzling mode {0} in its descriptor {1:x16}", mode, descriptor);
  return withSpan(descriptor, std::array{16, 128, 64, 32}[mode / 2]);
}

int64_t SharedMatrix::alongK(int line, int run) const {
  int64_t runBytes = spanBytes == lineBytes ? leadingBytes : lineBytes;
  return swizzle(start + line / 8 * strideBytes + line % 8 * spanBytes + run * runBytes, spanBytes);
}

int64_t SharedMatrix::acrossLines(int group, int k) const {
  if (spanBytes == lineBytes)
    return start + group * strideBytes + k % 8 * lineBytes + k / 8 * leadingBytes;
  int64_t groupsPerSpan = spanBytes / lineBytes;
  return swizzle(start + group / groupsPerSpan * leadingBytes + group % groupsPerSpan * lineBytes + k % 8 * spanBytes +
                     k / 8 * strideBytes,
                 spanBytes);
}

llvm::Expected<Product> Product::decode(uint32_t descriptor, const TensorMma &mma) {
  // What is reserved, or is only for sparse matrices, saturation, shifts of `.ws` or a K of 96.
  uint32_t unusedBits = isScaled(mma.kind) ? 0x8700004f : 0xe080004f;
  if ((descriptor & unusedBits) != 0)
    return problem("has stray bits in its instruction descriptor {0:x8}", descriptor);
  std::optional<FactorType> a = operandType(mma.kind, field(descriptor, 7, 3));
  std::optional<FactorType> b = operandType(mma.kind, field(descriptor, 10, 3));
  if (!a || !b || (!isScaled(mma.kind) && field(descriptor, 4, 2) == 3))
    return problem("names a type that its kind lacks in its instruction descriptor {0:x8}", descriptor);
  auto isSet = [&](int bit) { return field(descriptor, bit, 1) != 0; };
  Product product{field(descriptor, 24, 5) << 4,
                  field(descriptor, 17, 6) << 3,
                  {*a, isSet(13), isSet(15)},
                  {*b, isSet(14), isSet(16)}};
  if (isScaled(mma.kind)) {
    product.a.firstScaleByte = field(descriptor, 29, 2);
    product.b.firstScaleByte = field(descriptor, 4, 2);
    product.scaleType = isSet(23) ? DType::Float8E8M0 : DType::Float8E4M3;
  } else {
    product.totalType = std::array{DType::Float16, DType::Float32, DType::Int32}[field(descriptor, 4, 2)];
  }
  if (!hasTypes(product, mma.kind))
    return problem("cannot multiply {0} by {1} into {2}", nameOf(a->dtype), nameOf(b->dtype),
                   nameOf(product.totalType));
  if (!hasShape(product, mma))
    return problem("has no form with M = {0} and N = {1} for {2}", product.rows, product.columns,
                   mma.isPair ? "a pair of blocks" : "one block");
  if (product.a.isTransposed && mma.isAInTensorMemory)
    return problem("cannot transpose an operand in tensor memory");
  if (llvm::Error error = checkScales(product, mma))
    return error;
  for (const Operand &operand : {product.a, product.b})
    if (llvm::Error error = checkOperand(operand, mma))
      return error;
  return product;
}

} // namespace tw::sim::threads
