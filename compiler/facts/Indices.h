// What is known about the integers of tile IR: their ranges, their alignment and their linear forms.
//
// Invariant: answers are cached by value, so an instance must not outlive the erasure of an op that it has seen.
#pragma once

#include "ir/Tile.h"

namespace tw::facts {

/// In a parameter's dictionary: the symbol may be assumed to be a positive multiple of this.
constexpr llvm::StringLiteral multipleKey = "multiple";

/// Signed and inclusive.
struct Range {
  int64_t low;
  int64_t high;
  bool isWithin(int64_t first, int64_t last) const { return low >= first && high <= last; }
};

/// `constant + sum(coefficient * value)`, where no value is itself a sum or a constant multiple.
struct LinearForm {
  int64_t constant = 0;
  llvm::SmallVector<std::pair<mlir::Value, int64_t>, 4> terms;
};

LinearForm linearFormOf(mlir::Value value);

/// Whether computing `value` reads any value that `isSource` accepts. Loads count through their indices only.
bool dependsOn(mlir::Value value, llvm::function_ref<bool(mlir::Value)> isSource);
bool dependsOn(mlir::Value value, mlir::Value source);

class Indices {
public:
  Range rangeOf(mlir::Value value);
  /// The largest power of two known to divide the value, up to `maxAlignment`.
  int64_t alignmentOf(mlir::Value value);
  int64_t alignmentOf(const LinearForm &form);

  static constexpr int64_t maxAlignment = 1 << 20;

private:
  mlir::ConstantIntRanges rangesOf(mlir::Value value);
  mlir::ConstantIntRanges inferRanges(mlir::Value value);
  std::optional<Range> rangeOfArgument(mlir::BlockArgument argument);
  int64_t inferAlignment(mlir::Value value);

  llvm::DenseMap<mlir::Value, mlir::ConstantIntRanges> ranges_;
  llvm::DenseMap<mlir::Value, int64_t> alignments_;
  int depth_ = 0;
};

/// The value of an integer expression, given values for its variables; nothing if it reads anything else.
std::optional<int64_t> evaluate(mlir::Value value, llvm::ArrayRef<std::pair<mlir::Value, int64_t>> variables);

} // namespace tw::facts
