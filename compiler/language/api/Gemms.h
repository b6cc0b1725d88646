// What the gemms into registers and those into tensor memory have in common.
#pragma once

#include "language/api/Operands.h"

namespace tw::language {

/// An operand, with its rows and columns as the product takes them.
struct Matrix {
  Region *region = nullptr;
  StringRef flag; ///< The parameter that transposes it.
  bool isTransposed = false;
  int64_t rows = 0;
  int64_t columns = 0;

  DType dtype() const { return region->buffer.dtype; }
  tile::Scope scope() const { return region->buffer.scope; }
  Matrix flipped() const { return {region, flag, !isTransposed, columns, rows}; }
  std::string str() const {
    return quoted(*region) + " is " + formatExtents(region->extents) + (isTransposed ? " transposed" : "");
  }
};

/// These are in the manner of Call's accessors. The matrix may be in any memory of the block.
Matrix matrixArgument(Call &call, StringRef parameter, StringRef flag = {});
void checkShapes(Call &call, Matrix a, Matrix b, Matrix c, bool isSparse);
void checkDTypes(Call &call, Matrix a, Matrix b, Matrix c);

/// Replaces a matrix by a copy of it in shared memory.
void stage(Call &call, Tracer &tracer, Matrix &matrix, DType dtype);

/// `T.gemm`, wherever its accumulator is.
Value denseGemm(Call &call);
/// `T.gemm_sp`, likewise.
Value sparseGemm(Call &call);
/// `T.gemm` where that is tensor memory.
Value gemmIntoTmem(Call &call, bool waits);

} // namespace tw::language
