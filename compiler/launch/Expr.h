// Integer expressions that the host evaluates at launch: shapes, grids and tensor maps.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <cstdint>
#include <optional>
#include <vector>

namespace tw::launch {

struct Expr {
  enum class Kind : uint8_t {
    Constant,  ///< `value`.
    Parameter, ///< The scalar or symbol parameter with index `value`.
    SmCount,   ///< How many SMs the GPU has.
    Add,
    Sub,
    Mul,
    FloorDiv,
    FloorMod,
    Min,
    Max,
  };

  Kind kind = Kind::Constant;
  int64_t value = 0;
  std::vector<Expr> operands;

  static Expr constant(int64_t value) { return {Kind::Constant, value, {}}; }
  static Expr parameter(int64_t index) { return {Kind::Parameter, index, {}}; }
  /// Folds when both sides are constants.
  static Expr binary(Kind kind, Expr left, Expr right);

  /// `parameters` has an entry for each parameter of the plan. Gives nothing on overflow or division by zero.
  std::optional<int64_t> evaluate(llvm::ArrayRef<int64_t> parameters, int smCount) const;

  bool operator==(const Expr &) const = default;
};

} // namespace tw::launch
