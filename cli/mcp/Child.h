// One run of tl-analyze that the server waits for without blocking.
//
// Invariant: when this is destroyed, the process and all that it started have been killed.
#pragma once

#include "cli/mcp/Tools.h"

#include <chrono>

namespace tw::cli::mcp {

class Child {
public:
  static llvm::Expected<std::unique_ptr<Child>> start(const Invocation &invocation);
  ~Child();
  Child(const Child &) = delete;
  Child &operator=(const Child &) = delete;

  /// Nothing while it runs; negative when a signal ended it.
  std::optional<int> status();
  std::chrono::steady_clock::duration age() const { return std::chrono::steady_clock::now() - start_; }
  std::string output() const;
  std::string errors() const;

private:
  Child();

  int process_ = 0;
  int input_, output_, errors_; ///< Files in memory.
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

} // namespace tw::cli::mcp
