// An autotune list as the evaluator holds it.
#pragma once

#include "language/Configs.h"
#include "language/Session.h"

namespace tw::language {

/// The key of a config that holds options of the compiler, and names no parameter.
constexpr llvm::StringLiteral passConfigsKey = "pass_configs";

/// A dict of lists stands for every combination, the last name varying fastest. Anything else is given back.
Value expandConfigs(Interpreter &python, Value configs);
ConfigList describeConfigs(ArrayRef<Value> configs, const SourceRange &range, size_t most);

} // namespace tw::language
