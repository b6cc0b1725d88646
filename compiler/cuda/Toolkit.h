// Finds NVIDIA's libraries and programs at run time, of CUDA 13 or of 12.8 and later.
//
// The search goes by folder, in the order of docs/installing.md: those of our own installation, then the system's
// toolkits. Within one, 13 comes first. A folder may be a toolkit, a conda environment, or the `nvidia` folder of pip's
// wheels. $TILEWRIGHT_CUDA_DIR replaces the whole list, and $TILEWRIGHT_CUDA_MAJOR admits only one major version.
#pragma once

#include "cuda/Unavailable.h"

#include <optional>
#include <string>

namespace tw::cuda {

constexpr int newestMajor = 13;
constexpr int oldestMajor = 12;

struct Component {
  llvm::StringLiteral name;    ///< What messages call it.
  llvm::StringLiteral file;    ///< After a final dot comes the major version, as in "libnvrtc.so.".
  llvm::StringLiteral wheel;   ///< The pip package that holds it in CUDA 13.
  llvm::StringLiteral wheel12; ///< Its folder in `nvidia` in CUDA 12. Empty if that of 13 serves both.
};

constexpr Component nvrtcComponent{"NVRTC", "libnvrtc.so.", "nvidia-cuda-nvrtc", "cuda_nvrtc"};
constexpr Component nvdisasmComponent{"nvdisasm", "nvdisasm", "nvidia-cuda-nvdisasm", ""};

/// A folder in which to look for one major version.
struct Toolkit {
  std::string root;
  int major = newestMajor;

  std::optional<std::string> find(const Component &component) const;
};

/// The first that has an NVRTC of 12.8 or later. Fails with `Unavailable`, as do the next two.
llvm::Expected<Toolkit> findNvrtc();

/// Its path: in NVRTC's toolkit if it is there, else in any of the same major version.
llvm::Expected<std::string> findComponent(const Component &component);

/// The path of the newest CUPTI that a driver for this major version can serve. It need not be NVRTC's version.
llvm::Expected<std::string> findCupti(int driverMajor = newestMajor);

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
