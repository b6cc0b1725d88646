// The CUDA for one op, given the CUDA for its operands.
#pragma once

#include "cuda/PrintPrelude.h"

namespace tw::cuda {

struct Expression {
  /// How tightly the text binds; everything below a sum is parenthesised wherever it is an operand.
  enum Precedence : uint8_t { Loose, Sum, Product, Atom };

  std::string text;
  Precedence precedence = Atom;

  /// The text, fit to stand where an operand must bind at least this tightly.
  std::string atLeast(Precedence needed) const { return precedence >= needed ? text : "(" + text + ")"; }
};

using Operands = llvm::function_ref<Expression(mlir::Value)>;

/// For an op of `arith` or `math`. One that has no CUDA form gives a call to a name that does not exist.
Expression printScalar(mlir::Operation *op, Operands operands, Prelude &prelude);
/// For an op of the thread dialect: its value, or the statement without its semicolon.
Expression printInstruction(mlir::Operation *op, Operands operands, Prelude &prelude);

std::string unsignedTypeName(mlir::Type type);
inline bool isSmallFloat(mlir::Type type) { return type.isFloat() && type.getIntOrFloatBitWidth() < 32; }

} // namespace tw::cuda
