// A call's tensors in the caller's own memory, as the simulator and the runner take them.
//
// Invariant: nothing is copied, so arguments that share memory still do. Each tensor spans what its plan says.
#pragma once

#include "launch/Arguments.h"
#include "python/native/CPython.h"

#include <memory>

namespace tw::native {

class Loan {
public:
  /// `slots` and `spans` are what the launcher gives `_simulate`. Null, with an exception set, if they do not fit.
  static std::unique_ptr<Loan> take(const launch::Signature &signature, PyObject *slots, PyObject *spans);
  ~Loan();

  launch::Arguments arguments;

private:
  std::vector<size_t> borrowed_;
};

/// Raises the class of that name from `tilewright.errors`, and gives null.
PyObject *raiseAs(const char *type, const llvm::Twine &message);

/// Does `work` on another thread, without the GIL. If Python is interrupted meanwhile, it calls `stop`, waits for the
/// work to end, and returns false with the exception set.
bool runInterruptibly(llvm::function_ref<void()> work, llvm::function_ref<void()> stop);

} // namespace tw::native
