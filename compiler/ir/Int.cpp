#include "ir/Int.h"

#include "ir/Scalars.h"

using namespace mlir;

namespace tw::ir {

constexpr auto noWrap = arith::IntegerOverflowFlags::nsw;

Int::Int(Builder &builder, Value value) : builder_(&builder), bits_(value.getType().getIntOrFloatBitWidth()) {
  if (std::optional<int64_t> constant = constantOf(value))
    constant_ = *constant;
  else
    value_ = value;
}

Int::operator Value() const { return value_ ? value_ : createInt(*builder_, builder_->getLoc(), constant_, bits_); }

Int Int::resize(unsigned bits) const {
  if (!value_)
    return {*builder_, constant_, bits};
  if (bits == bits_)
    return *this;
  Type type = builder_->getIntegerType(bits);
  return {*builder_, bits > bits_ ? builder_->createOrFold<arith::ExtSIOp>(type, value_)
                                  : builder_->createOrFold<arith::TruncIOp>(type, value_)};
}

template <typename Op, typename... Flags>
Int Int::create(Int right, Flags... flags) const {
  unsigned bits = std::max(bits_, right.bits_);
  Value left = resize(bits);
  return {*builder_, builder_->createOrFold<Op>(left, Value(right.resize(bits)), flags...)};
}

Int Int::operator+(Int right) const {
  unsigned bits = std::max(bits_, right.bits_);
  if (!value_ && !right.value_)
    return {*builder_, constant_ + right.constant_, bits};
  if (is(0) || right.is(0))
    return (is(0) ? right : *this).resize(bits);
  return create<arith::AddIOp>(right, noWrap);
}

Int Int::operator-(Int right) const { return create<arith::SubIOp>(right, noWrap); }

Int Int::operator*(Int right) const {
  unsigned bits = std::max(bits_, right.bits_);
  if ((!value_ && !right.value_) || is(0) || right.is(0))
    return {*builder_, constant_ * right.constant_, bits};
  if (is(1) || right.is(1))
    return (is(1) ? right : *this).resize(bits);
  return create<arith::MulIOp>(right, noWrap);
}

Int Int::operator/(Int right) const {
  if (is(0) || right.is(1))
    return *this;
  if (llvm::isPowerOf2_64(right.constant_))
    return create<arith::ShRSIOp>(right.like(llvm::Log2_64(right.constant_)));
  return create<arith::DivUIOp>(right);
}

Int Int::operator%(Int right) const {
  if (is(0) || right.is(1))
    return like(0);
  return llvm::isPowerOf2_64(right.constant_) ? *this & (right - 1) : create<arith::RemUIOp>(right);
}

Int Int::operator^(Int right) const { return create<arith::XOrIOp>(right); }

Int Int::operator&(Int right) const { return create<arith::AndIOp>(right); }

Int Int::min(Int right) const { return create<arith::MinSIOp>(right); }

Int Int::max(Int right) const { return create<arith::MaxSIOp>(right); }

Value Int::compare(arith::CmpIPredicate predicate, Int right) const {
  unsigned bits = std::max(bits_, right.bits_);
  Value left = resize(bits);
  return builder_->createOrFold<arith::CmpIOp>(predicate, left, Value(right.resize(bits)));
}

Value createAnd(Builder &builder, Value left, Value right) {
  if (!left || !right)
    return left ? left : right;
  return builder.createOrFold<arith::AndIOp>(left, right);
}

void createIf(Builder &builder, Value condition, function_ref<void()> body) {
  if (!condition || constantOf(condition).value_or(0) != 0)
    return body();
  auto branch = scf::IfOp::create(builder, condition, /*withElseRegion=*/false);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  body();
}

Value createOrZero(Builder &builder, Value condition, Type type, function_ref<Value()> body) {
  if (!condition)
    return body();
  auto branch = scf::IfOp::create(builder, type, condition, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(builder, body());
  builder.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(builder, createNumber(builder, builder.getLoc(), 0, dtypeOf(type)));
  return branch.getResult(0);
}

scf::ForOp createFor(Builder &builder, Value start, Value stop, Value step, function_ref<void(Int)> body) {
  auto loop = scf::ForOp::create(builder, start, stop, step);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(loop.getBody());
  body(Int(builder, loop.getInductionVar()));
  return loop;
}

void createUnrolled(Builder &builder, int64_t count, function_ref<void(Int)> body) {
  createLoop(builder, count, count <= maxUnrolledSlots, body);
}

void createLoop(Builder &builder, int64_t count, bool isUnrolled, function_ref<void(Int)> body) {
  Int zero(builder, 0);
  if (count == 1)
    return body(zero);
  scf::ForOp loop = createFor(builder, zero, zero + count, zero + 1, body);
  if (isUnrolled)
    loop->setAttr(tile::unrollAttr, builder.getUnitAttr());
}

} // namespace tw::ir
