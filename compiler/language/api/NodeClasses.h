// TVM's classes of expressions and buffers, as far as `isinstance` needs them.
#pragma once

#include "language/DTypes.h"

namespace tw::language {

/// `tirx.PrimExpr` and its kin. Calling the class calls `constructor`, if there is one.
std::optional<Value> findNodeClass(Interpreter &python, StringRef name, std::optional<Value> constructor);

} // namespace tw::language
