// Whether two accesses can reach the same memory.
#pragma once

#include "facts/Accesses.h"
#include "ir/Overlap.h"

namespace tw::facts {

/// True of one buffer, and of any two tensors if the author has said that they may overlap.
inline bool mayAlias(const Access &left, const Access &right) {
  return left.root == right.root ||
         (left.scope == tile::Scope::Global && right.scope == tile::Scope::Global && ir::tensorsMayOverlap(left.op()));
}

} // namespace tw::facts
