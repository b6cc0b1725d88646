// The related places and fixes of the mistakes that concern buffers and run-time values.
#pragma once

#include "language/Buffers.h"
#include "python/Mistakes.h"
#include "python/Observer.h"

namespace tw::language {

/// Adds to each refused call where its buffers come from, and which function of TileLang would take its arguments.
class Adviser final : public python::Observer {
public:
  void onBuiltin(Call &call, Value result) override;
};

/// Notes the run-time block in which a buffer is allocated.
void noteAllocation(Interpreter &python, const Buffer &buffer, const Lifetime &block);
/// Warns if the buffer's own name is read after that block: TileLang rejects it, though its meaning is plain.
void checkBufferName(Interpreter &python, StringRef name, const Buffer &buffer);

void addDeclaration(Unknown &mistake, const Buffer &buffer);
/// For a call that has just failed: offers to give its argument, which has this position if it has no keyword, another
/// value.
void offerArgument(Call &call, size_t position, StringRef keyword, const llvm::Twine &value);
/// Likewise, to allocate a buffer with another dtype.
void offerDType(Call &call, const Buffer &buffer, DType dtype);
/// For a Name that is read after the run-time block that computed `value`: offers to make it a `T.alloc_var`.
void offerVariable(Unknown &mistake, const Expr &value);
/// For an operator that run-time values lack: offers `//` for `/`, and `T.pow` for `**`.
void offerOperator(Unknown &mistake);

} // namespace tw::language
