#include "ir/Scalars.h"

#include "ir/Thread.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tw::ir {
namespace {

Value createIntegerBits(OpBuilder &builder, Location location, const APInt &bits) {
  return arith::ConstantOp::create(builder, location,
                                   builder.getIntegerAttr(builder.getIntegerType(bits.getBitWidth()), bits));
}

/// The device functions that turn a float32 into a dtype which the IR has no type for, and back.
std::pair<StringRef, StringRef> convertersOf(DType dtype) {
  if (dtype == DType::Float4E2M1)
    return {"tw::toFloat4", "tw::fromFloat4"};
  if (dtype == DType::Float8E8M0)
    return {"tw::toScale", "tw::fromScale"};
  return {"tw::toTFloat32", "tw::fromTFloat32"};
}

Value castFloat(OpBuilder &builder, Location location, Value value, DType from, DType to) {
  Type type = valueTypeOf(builder.getContext(), to);
  // So few bits need no rounding.
  if (to == DType::TFloat32 && bitsOf(from) <= 16)
    return castFloat(builder, location, value, from, DType::Float32);
  // float32 holds every narrower float exactly. TileLang also rounds a float64 to it first.
  if (from != DType::Float32 && to != DType::Float32)
    return castFloat(builder, location, castFloat(builder, location, value, from, DType::Float32), DType::Float32, to);
  if (holderOf(to) != to)
    return createFunction(builder, location, convertersOf(to).first, to, value);
  if (holderOf(from) != from)
    return createFunction(builder, location, convertersOf(from).second, to, value);
  if (bitsOf(to) > bitsOf(from))
    return builder.createOrFold<arith::ExtFOp>(location, type, value);
  return builder.createOrFold<arith::TruncFOp>(location, type, value);
}

/// The low four bits of a byte, extended as `dtype` is.
Value wrapNibble(OpBuilder &builder, Location location, Value byte, DType dtype) {
  if (isUnsigned(dtype))
    return builder.createOrFold<arith::AndIOp>(location, byte, createInt(builder, location, 15, 8));
  Value four = createInt(builder, location, 4, 8);
  return builder.createOrFold<arith::ShRSIOp>(location, builder.createOrFold<arith::ShLIOp>(location, byte, four),
                                              four);
}

/// Whether the IR's float ops cannot compute in it.
bool isCodedFloat(DType dtype) { return isFloat(dtype) && holderOf(dtype) != dtype; }

} // namespace

Type valueTypeOf(MLIRContext *context, DType dtype) {
  switch (holderOf(dtype)) {
  case DType::Bool:
    return IntegerType::get(context, 1);
  case DType::Float8E4M3:
    return Float8E4M3FNType::get(context);
  case DType::Float8E5M2:
    return Float8E5M2Type::get(context);
  case DType::Float16:
    return Float16Type::get(context);
  case DType::BFloat16:
    return BFloat16Type::get(context);
  case DType::Float32:
    return Float32Type::get(context);
  case DType::Float64:
    return Float64Type::get(context);
  default:
    return IntegerType::get(context, 8 * bytesOf(dtype));
  }
}

DType dtypeOf(Type type) {
  if (isa<Float8E4M3FNType>(type))
    return DType::Float8E4M3;
  if (isa<Float8E5M2Type>(type))
    return DType::Float8E5M2;
  if (type.isBF16())
    return DType::BFloat16;
  switch (type.getIntOrFloatBitWidth()) {
  case 1:
    return DType::Bool;
  case 8:
    return DType::Int8;
  case 16:
    return type.isFloat() ? DType::Float16 : DType::Int16;
  case 32:
    return type.isFloat() ? DType::Float32 : DType::Int32;
  default:
    return type.isFloat() ? DType::Float64 : DType::Int64;
  }
}

std::optional<int64_t> constantOf(Value value) {
  if (auto constant = value.getDefiningOp<arith::ConstantOp>())
    if (auto integer = dyn_cast<IntegerAttr>(constant.getValue()))
      return integer.getValue().getSExtValue();
  return std::nullopt;
}

Value createInt(OpBuilder &builder, Location location, int64_t value, unsigned bits) {
  return createIntegerBits(builder, location, APInt(64, value, true).trunc(bits));
}

Value createNumber(OpBuilder &builder, Location location, double value, DType dtype) {
  Type type = valueTypeOf(builder.getContext(), dtype);
  if (!isFloat(dtype))
    return createInt(builder, location, static_cast<int64_t>(value), type.getIntOrFloatBitWidth());
  // TileLang writes the constants of narrow floats as those of float32.
  if (dtype < DType::Float32)
    value = static_cast<float>(value);
  bool isZero = value == 0 && !std::signbit(value);
  if (isCodedFloat(dtype) && !isZero)
    return castFloat(builder, location, createNumber(builder, location, value, DType::Float32), DType::Float32, dtype);
  return arith::ConstantOp::create(builder, location,
                                   isZero ? builder.getZeroAttr(type) : builder.getFloatAttr(type, value));
}

Value createFunction(OpBuilder &builder, Location location, StringRef name, DType result, ValueRange arguments) {
  return thread::FunctionOp::create(builder, location, valueTypeOf(builder.getContext(), result), name, arguments);
}

Value createCast(OpBuilder &builder, Location location, Value value, DType from, DType to) {
  Type type = valueTypeOf(builder.getContext(), to);
  if (from == to)
    return value;
  if (isFloat(from) && isFloat(to))
    return castFloat(builder, location, value, from, to);
  if (!isFloat(to) && isSubByte(to))
    return wrapNibble(builder, location, createCast(builder, location, value, from, holderOf(to)), to);
  if (!isFloat(from) && !isFloat(to) && value.getType() == type)
    return value;
  // Between an integer and a small float, the way is through float32.
  if ((isFloat(from) && from < DType::Float32) || (isFloat(to) && to < DType::Float32))
    return createCast(builder, location, createCast(builder, location, value, from, DType::Float32), DType::Float32,
                      to);
  if (to == DType::Bool) {
    Value zero = createNumber(builder, location, 0, from);
    return isFloat(from) ? builder.createOrFold<arith::CmpFOp>(location, arith::CmpFPredicate::UNE, value, zero)
                         : builder.createOrFold<arith::CmpIOp>(location, arith::CmpIPredicate::ne, value, zero);
  }
  if (isFloat(from))
    return isUnsigned(to) ? builder.createOrFold<arith::FPToUIOp>(location, type, value)
                          : builder.createOrFold<arith::FPToSIOp>(location, type, value);
  if (isFloat(to))
    return isUnsigned(from) ? builder.createOrFold<arith::UIToFPOp>(location, type, value)
                            : builder.createOrFold<arith::SIToFPOp>(location, type, value);
  if (type.getIntOrFloatBitWidth() < value.getType().getIntOrFloatBitWidth())
    return builder.createOrFold<arith::TruncIOp>(location, type, value);
  return isUnsigned(from) ? builder.createOrFold<arith::ExtUIOp>(location, type, value)
                          : builder.createOrFold<arith::ExtSIOp>(location, type, value);
}

Value createIdentity(OpBuilder &builder, Location location, tile::Combiner combiner, DType dtype) {
  Type type = valueTypeOf(builder.getContext(), dtype);
  unsigned bits = type.getIntOrFloatBitWidth();
  if (combiner == tile::Combiner::BitAnd)
    return createIntegerBits(builder, location, APInt::getAllOnes(bits));
  if (combiner != tile::Combiner::Max && combiner != tile::Combiner::Min)
    return createNumber(builder, location, 0, dtype);
  bool lowest = combiner == tile::Combiner::Max;
  if (isCodedFloat(dtype))
    return createNumber(builder, location, lowest ? (dtype == DType::Float8E8M0 ? 0 : -INFINITY) : INFINITY, dtype);
  if (auto floatType = dyn_cast<FloatType>(type)) {
    const llvm::fltSemantics &semantics = floatType.getFloatSemantics();
    APFloat limit = APFloat::semanticsHasInf(semantics) ? APFloat::getInf(semantics, lowest)
                                                        : APFloat::getLargest(semantics, lowest);
    return arith::ConstantOp::create(builder, location, builder.getFloatAttr(type, limit));
  }
  if (isUnsigned(dtype))
    return createIntegerBits(builder, location, lowest ? APInt::getZero(bits) : APInt::getAllOnes(bits));
  return createIntegerBits(builder, location, lowest ? APInt::getSignedMinValue(bits) : APInt::getSignedMaxValue(bits));
}

Value createContribution(OpBuilder &builder, Location location, tile::Combiner combiner, DType dtype, Value element) {
  if ((combiner != tile::Combiner::AbsSum && combiner != tile::Combiner::AbsMax) || isUnsigned(dtype))
    return element;
  if (isCodedFloat(dtype)) {
    Value wide = castFloat(builder, location, element, dtype, DType::Float32);
    return castFloat(builder, location, math::AbsFOp::create(builder, location, wide), DType::Float32, dtype);
  }
  if (isFloat(dtype))
    return math::AbsFOp::create(builder, location, element);
  return math::AbsIOp::create(builder, location, element);
}

Value createCombine(OpBuilder &builder, Location location, tile::Combiner combiner, DType dtype, Value left,
                    Value right) {
  if (isCodedFloat(dtype) && combiner < tile::Combiner::BitAnd) {
    left = castFloat(builder, location, left, dtype, DType::Float32);
    right = castFloat(builder, location, right, dtype, DType::Float32);
    return castFloat(builder, location, createCombine(builder, location, combiner, DType::Float32, left, right),
                     DType::Float32, dtype);
  }
  auto pick = [&]<typename Float, typename Signed, typename Unsigned>() -> Value {
    if (isFloat(dtype))
      return Float::create(builder, location, left, right);
    if (isUnsigned(dtype))
      return Unsigned::create(builder, location, left, right);
    return Signed::create(builder, location, left, right);
  };
  switch (combiner) {
  case tile::Combiner::Sum:
  case tile::Combiner::AbsSum:
    if (dtype == DType::Bool)
      return arith::OrIOp::create(builder, location, left, right);
    return pick.operator()<arith::AddFOp, arith::AddIOp, arith::AddIOp>();
  case tile::Combiner::Max:
  case tile::Combiner::AbsMax:
    return pick.operator()<arith::MaxNumFOp, arith::MaxSIOp, arith::MaxUIOp>();
  case tile::Combiner::Min:
    return pick.operator()<arith::MinNumFOp, arith::MinSIOp, arith::MinUIOp>();
  case tile::Combiner::BitAnd:
    return arith::AndIOp::create(builder, location, left, right);
  case tile::Combiner::BitOr:
    return arith::OrIOp::create(builder, location, left, right);
  case tile::Combiner::BitXor:
    return arith::XOrIOp::create(builder, location, left, right);
  case tile::Combiner::Replace:
    return right;
  case tile::Combiner::Keep:
    return left;
  }
  llvm_unreachable("every combiner is handled");
}

} // namespace tw::ir
