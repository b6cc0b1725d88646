// The part of each dialect's translator that knows the tensor-core operations.
#pragma once

#include "analysis/sim/Translator.h"

namespace tw::sim {

/// Gives nothing for a buffer that is not in tensor memory.
std::optional<tiles::LanePlace> lanePlaceOf(mlir::Value buffer);

class TileMatrixTranslator : public Translator {
protected:
  /// Gives nothing for any other op.
  std::optional<tiles::MatrixOp> convertGemm(mlir::Operation *op);
  std::optional<tiles::BlackwellOp> convertBlackwell(mlir::Operation *op);
  virtual tiles::Box boxOf(mlir::Value region) const = 0;
  virtual int numberOf(mlir::Value buffer) const = 0;
};

class ThreadMatrixTranslator : public Translator {
protected:
  /// Gives nothing for any other op.
  std::optional<threads::MatrixOp> convertMatrix(mlir::Operation *op);
  std::optional<threads::BlackwellOp> convertBlackwell(mlir::Operation *op);
  static bool feedsWgmma(mlir::Value array);
  static DType dtypeOf(mlir::Type type, bool isUnsigned);

  threads::Slot slotOf(mlir::Value array, mlir::Value index) const { return {numbers_.at(array), use(index)}; }
  template <typename Access>
  threads::Slot slotOf(Access access) const {
    return slotOf(access.getArray(), access.getIndex());
  }

  llvm::DenseMap<mlir::Value, int> numbers_; ///< Of the arrays.
};

} // namespace tw::sim
