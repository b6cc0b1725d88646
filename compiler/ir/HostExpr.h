// Turns integer arithmetic on a function's parameters into an expression that a launcher can evaluate.
#pragma once

#include "launch/Expr.h"

#include "mlir/IR/Value.h"

namespace tw::ir {

/// Gives nothing if the value depends on anything but scalar parameters, or uses an operation that `Expr` lacks.
std::optional<launch::Expr> toHostExpr(mlir::Value value);

} // namespace tw::ir
