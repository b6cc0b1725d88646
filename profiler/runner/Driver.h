// The CUDA driver, opened at run time, with a context on the first visible GPU.
//
// Invariant: a call that fails ends the runner with a reply that names the call and the reason.
#pragma once

#include "cuda/Toolkit.h"
#include "profiler/runner/Reply.h"

#include <cuda.h>

// cuda.h renames functions by macro (cuMemAlloc is cuMemAlloc_v2), so the name is expanded before it is quoted.
#define TW_QUOTE(name) #name
#define TW_ENTRY(function)                                                                                             \
  ::tw::profiler::Entry<decltype(function)> { TW_QUOTE(function) }

namespace tw::profiler {

/// A library function's name, with its type from the header.
template <typename Function>
struct Entry {
  const char *name;

  Function *in(const cuda::Library &library) const {
    Function *function = library.find<Function>(name);
    if (!function)
      fail(failure::unavailable, llvm::Twine("NVIDIA's libraries here are too old: they have no ") + name);
    return function;
  }
};

/// The newest CUDA that the driver supports, such as 12080. It needs no GPU, and fails if the driver is too old.
int driverVersion();
/// The same, but it never fails.
std::optional<int> driverVersionIfAny();

class Driver {
public:
  Driver();

  template <typename Function, typename... Arguments>
  CUresult tryCall(Entry<Function> entry, Arguments... arguments) const {
    return entry.in(library)(arguments...);
  }

  template <typename Function, typename... Arguments>
  void call(Entry<Function> entry, Arguments... arguments) const {
    if (CUresult result = tryCall(entry, arguments...); result != CUDA_SUCCESS)
      fail(failure::unavailable, llvm::Twine("the GPU refused ") + entry.name + ": " + explain(result));
  }

  /// "out of memory (CUDA_ERROR_OUT_OF_MEMORY)".
  std::string explain(CUresult result) const;
  int attribute(CUdevice_attribute which) const;
  CUdeviceptr allocate(size_t bytes) const;
  /// A buffer of each size. Those that were given back are used again where they fit, and freed where they do not.
  std::vector<CUdeviceptr> borrow(llvm::ArrayRef<size_t> sizes) const;
  void giveBack(CUdeviceptr buffer, size_t bytes) const { spareBuffers.emplace(bytes, buffer); }
  /// Pushes everything else out of the L2 cache.
  void flushCache() const;

  const Device &getDevice() const { return device; }
  CUcontext getContext() const { return context; }
  CUdevice getHandle() const { return handle; }

private:
  cuda::Library library;
  CUdevice handle = 0;
  CUcontext context = nullptr;
  Device device;
  mutable std::multimap<size_t, CUdeviceptr> spareBuffers;
  mutable CUdeviceptr evictionBuffer = 0;
};

} // namespace tw::profiler
