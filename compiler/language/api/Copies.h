// What the operations that move elements have in common: pairing two regions, looping over them and testing bounds.
#pragma once

#include "language/Tracer.h"

namespace tw::language {

/// Makes the extents of the two sides agree. The side in the innermost memory decides them.
bool pairUp(Call &call, Region &source, Region &dest);
/// The element of `region` at `indices`, which go with its axes wider than 1.
Expr *elementAt(Tracer &tracer, const Region &region, ArrayRef<Expr *> indices = {});
/// The element `step` places after the region's first, along the last axis.
Expr *elementAfter(Tracer &tracer, const Region &region, int64_t step);
Expr *elementAfter(Tracer &tracer, const Region &region, Expr *step);
/// Runs `body` in a parallel loop over `dest`, with its element and that of `source`, or else `scalar`.
void forEachElement(Tracer &tracer, const Region *source, Expr *scalar, const Region &dest,
                    llvm::function_ref<void(Expr &element, Expr *value)> body);

/// `left and right`, less a side that is constantly true.
Expr *both(const Exprs &exprs, Expr *left, Expr *right);
inline Expr *negation(const Exprs &exprs, Expr *condition) {
  return exprs.apply(Operation::Xor, condition, exprs.integer(1, DType::Bool));
}
Expr *isInBounds(const Exprs &exprs, const Expr &element);
/// Whether each global element that the values surely load is in bounds.
Expr *loadsAreInBounds(const Exprs &exprs, ArrayRef<Expr *> values);

/// The buffer and index of an mbarrier, in the manner of Call's accessors.
std::pair<mlir::Value, mlir::Value> barrierArgument(Call &call, Tracer &tracer, StringRef parameter);
/// New mbarriers that expect these numbers of arrivals; null after a failure.
Buffer *allocateBarriers(Call &call, ArrayRef<int32_t> arrivals);

} // namespace tw::language
