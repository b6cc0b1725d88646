// A generator runs to its end when it is made, where Python would run it an item at a time.
//
// Invariant: if that could put the statements of a kernel in another order, the kernel is `unsupported`.
#pragma once

#include "python/Value.h"

namespace tw::python {

/// The state of a task that traces.
class StatementCounter final : public Object {
public:
  std::string typeName() const override { return "counter"; }
  /// How many statements that touch memory stand in the block being traced.
  size_t (*count)(Interpreter &) = nullptr;
};

/// Gives the result of `generate`, which runs the generator that the node being evaluated makes.
Value runAhead(Interpreter &python, llvm::function_ref<Value()> generate);

} // namespace tw::python
