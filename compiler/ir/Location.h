// Source origins as MLIR locations: a range, wrapped in a call site for each macro call.
#pragma once

#include "support/Source.h"

#include "mlir/IR/Location.h"

namespace tw::ir {

mlir::Location toLocation(mlir::MLIRContext *context, const Origin &origin);
/// An origin whose range is not known for a location that names no source.
Origin originOf(mlir::Location location);

} // namespace tw::ir
