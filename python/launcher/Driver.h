// Loads and launches kernels through NVIDIA's driver, which is opened on first use.
//
// Invariant: work goes to a device's primary context, as PyTorch's does, and the thread's own context is left as it
// was. Code is never unloaded, since a CUDA graph may launch it after its kernel is gone.
#pragma once

#include "launch/Resolve.h"

namespace tw::launcher {

struct Card {
  std::string name;
  int capability = 0; ///< Major * 10 + minor.
  int smCount = 0;
  int maxSharedBytesPerBlock = 0;
};

/// Zero where there is no driver.
int countCards();
/// It makes no context.
llvm::Expected<Card> describeCard(int device);

/// A plan's code on one device.
class Module {
public:
  /// `image` is a cubin, or PTX that a zero byte follows.
  static llvm::Expected<Module> load(int device, llvm::StringRef image, const launch::LaunchPlan &plan);

  int smCount() const { return smCount_; }
  /// `slots` has the address or the value of each parameter. It does not wait for the GPU.
  llvm::Error launch(llvm::ArrayRef<launch::ResolvedLaunch> launches, llvm::MutableArrayRef<int64_t> slots,
                     void *stream) const;

private:
  void *context_ = nullptr;
  int smCount_ = 0;
  std::vector<std::pair<std::string, void *>> functions_;
};

} // namespace tw::launcher
