// Index arithmetic that reads like arithmetic: `Int(builder, row) * 64 + column` builds the ops and folds constants.
//
// Invariant: no result overflows, and `/` and `%` are used only where both sides are not negative.
#pragma once

#include "ir/Tile.h"

namespace tw::ir {

using Builder = mlir::ImplicitLocOpBuilder;

class Int {
public:
  Int(Builder &builder, mlir::Value value);
  Int(Builder &builder, int64_t constant, unsigned bits = 32) : builder_(&builder), constant_(constant), bits_(bits) {}

  /// Creates the constant, if it is one.
  operator mlir::Value() const; // NOLINT(google-explicit-constructor)
  std::optional<int64_t> constant() const { return value_ ? std::nullopt : std::optional(constant_); }
  /// Sign-extends or truncates.
  Int resize(unsigned bits) const;

  Int operator+(Int right) const;
  Int operator-(Int right) const;
  Int operator*(Int right) const;
  Int operator/(Int right) const;
  Int operator%(Int right) const;
  Int operator^(Int right) const;
  Int operator&(Int right) const;
  Int min(Int right) const;
  Int max(Int right) const;
  mlir::Value compare(mlir::arith::CmpIPredicate predicate, Int right) const;
  mlir::Value operator<(Int right) const { return compare(mlir::arith::CmpIPredicate::slt, right); }
  mlir::Value equals(int64_t right) const { return compare(mlir::arith::CmpIPredicate::eq, like(right)); }

  Int operator+(int64_t right) const { return *this + like(right); }
  Int operator-(int64_t right) const { return *this - like(right); }
  Int operator*(int64_t right) const { return *this * like(right); }
  Int operator/(int64_t right) const { return *this / like(right); }
  Int operator%(int64_t right) const { return *this % like(right); }
  Int operator^(int64_t right) const { return *this ^ like(right); }
  Int operator&(int64_t right) const { return *this & like(right); }
  mlir::Value operator<(int64_t right) const { return *this < like(right); }

  /// A constant of this one's width.
  Int like(int64_t constant) const { return {*builder_, constant, bits_}; }

private:
  template <typename Op, typename... Flags>
  Int create(Int right, Flags... flags) const;
  bool is(int64_t constant) const { return !value_ && constant_ == constant; }

  Builder *builder_;
  mlir::Value value_;
  int64_t constant_ = 0; ///< 0 where there is a value.
  unsigned bits_;
};

/// `left && right`, where a null value stands for true.
mlir::Value createAnd(Builder &builder, mlir::Value left, mlir::Value right);

/// Builds `body` under `condition`, or in place if that is null.
void createIf(Builder &builder, mlir::Value condition, llvm::function_ref<void()> body);
/// `condition ? body() : 0` for a scalar of `type`; just `body()` if the condition is null.
mlir::Value createOrZero(Builder &builder, mlir::Value condition, mlir::Type type,
                         llvm::function_ref<mlir::Value()> body);
/// An array this long is in memory whatever is done, and unrolling its loops would only make NVRTC slow.
constexpr int64_t maxUnrolledSlots = 512;
/// A loop from 0 to `count` for NVRTC to unroll, up to that limit; no loop if it would run once.
void createUnrolled(Builder &builder, int64_t count, llvm::function_ref<void(Int)> body);
void createLoop(Builder &builder, int64_t count, bool isUnrolled, llvm::function_ref<void(Int)> body);
mlir::scf::ForOp createFor(Builder &builder, mlir::Value start, mlir::Value stop, mlir::Value step,
                           llvm::function_ref<void(Int)> body);

} // namespace tw::ir
