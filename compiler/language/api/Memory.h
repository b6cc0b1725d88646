// What allocations and views have in common.
#pragma once

#include "language/Tracer.h"

namespace tw::language {

/// 0 if a size is not constant.
Integer elementCount(ArrayRef<Expr *> shape);
/// These are in the manner of Call's accessors. With no `strides` argument the list is empty.
tile::BufferType tileType(Call &call, Tracer &tracer, ArrayRef<Expr *> shape, DType dtype, tile::Scope scope);
Buffer *allocate(Call &call, ArrayRef<Expr *> shape, DType dtype, tile::Scope scope);
ExprList stridesOf(Call &call, ArrayRef<Expr *> shape);

/// `T.view` of the argument `src`.
Value view(Call &call);
/// A view for which the IR has no op, as of registers: each access is rewritten to accesses of the source.
Buffer *reindexed(Interpreter &python, Buffer &source, const ExprList &shape, DType dtype);

} // namespace tw::language
