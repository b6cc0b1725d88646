// Finds NVIDIA's libraries and programs at run time.
//
// The search takes the first of these that has the file: `cuda` beside the binaries' folder (CMake links it),
// $CUDA_HOME, /usr/local/cuda, /usr/local/cuda-13, /opt/cuda, /usr. $TILEWRIGHT_CUDA_DIR replaces the whole list.
// Both a toolkit's layout and the wheels' are understood.
#pragma once

#include "cuda/Unavailable.h"

#include <string>

namespace tw::cuda {

struct Component {
  llvm::StringLiteral name;  ///< What messages call it.
  llvm::StringLiteral file;  ///< Such as "libnvrtc.so.13".
  llvm::StringLiteral wheel; ///< The pip package that holds it.
};

constexpr Component cuptiComponent{"CUPTI", "libcupti.so.13", "nvidia-cuda-cupti"};

/// Its path. Fails with `Unavailable`.
llvm::Expected<std::string> findComponent(const Component &component);

/// A shared library, which stays loaded until the process ends.
class Library {
public:
  /// Fails with `Unavailable`.
  static llvm::Expected<Library> open(const std::string &path);

  /// Null if the library has no such function.
  template <typename Function>
  Function *find(const char *name) const {
    return reinterpret_cast<Function *>(findAddress(name));
  }

private:
  explicit Library(void *handle) : handle(handle) {}
  void *findAddress(const char *name) const;

  void *handle;
};

} // namespace tw::cuda
