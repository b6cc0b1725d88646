// How the runner ends: with one reply.
//
// Invariant: nothing else reaches the standard output, and no destructor or driver shutdown runs afterwards, since
// either could wait for a kernel that never ends. The operating system reclaims the GPU.
#pragma once

#include "profiler/Protocol.h"

namespace tw::profiler {

/// Keeps the standard output for the reply. What libraries and kernels print goes to the standard error.
void reserveOutput();

[[noreturn]] void reply(Message message);
/// `kind` is from the `failure` namespace.
[[noreturn]] void fail(llvm::StringRef kind, const llvm::Twine &message);

template <typename T>
T require(llvm::StringRef kind, llvm::Expected<T> value) {
  if (!value)
    fail(kind, llvm::toString(value.takeError()));
  return std::move(*value);
}

/// While one exists, a kernel failure with `message` is the reply once `seconds` have passed.
class TimeLimit {
public:
  TimeLimit(int seconds, const llvm::Twine &message);
  ~TimeLimit();
  TimeLimit(const TimeLimit &) = delete;
  TimeLimit &operator=(const TimeLimit &) = delete;

private:
  std::string text;
};

} // namespace tw::profiler
