// The error for something of NVIDIA's that this machine lacks: a library, a GPU or a permission.
//
// It is neither the author's mistake nor ours, so a command reports it once and ends as incomplete.
#pragma once

#include "llvm/Support/Error.h"

namespace tw::cuda {

/// Test for it with `error.isA<Unavailable>()`. Its message says what to do.
class Unavailable : public llvm::ErrorInfo<Unavailable, llvm::StringError> {
public:
  static inline char ID = 0; // NOLINT(readability-identifier-naming): LLVM looks for this name.

  explicit Unavailable(const llvm::Twine &message) : ErrorInfo(message, llvm::inconvertibleErrorCode()) {}
};

inline llvm::Error unavailable(const llvm::Twine &message) { return llvm::make_error<Unavailable>(message); }

} // namespace tw::cuda
