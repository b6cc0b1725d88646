// Runs pieces of work side by side, each in a process of its own.
//
// Invariant: a piece that crashes, hangs or runs out of memory costs only its own result, and no worker outlives this
// process. The caller must have started no thread.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"

#include <functional>
#include <map>

namespace tw::cli {

class Workers {
public:
  /// Takes the bytes that the work gave, or a sentence on how it ended without.
  using Receiver = std::function<void(llvm::Expected<std::string>)>;

  /// With 0 seconds there is no limit.
  Workers(int most, int secondsEach) : most_(most), secondsEach_(secondsEach) {}
  ~Workers() { finish(); }
  Workers(const Workers &) = delete;
  Workers &operator=(const Workers &) = delete;

  /// First waits for room. Receivers are called from here and from `finish`.
  void start(llvm::function_ref<std::string()> work, Receiver receive);
  void finish();

private:
  struct Running {
    int result; ///< Descriptors of files in memory.
    int errors;
    Receiver receive;
  };

  void collectOne();

  int most_;
  int secondsEach_;
  std::map<int, Running> running_;
};

} // namespace tw::cli
