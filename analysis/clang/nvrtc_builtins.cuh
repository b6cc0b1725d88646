// What NVRTC has in scope before the first line, from CUDA's public headers. Clang reads it as plain C++, where
// `__device__` and its kin are attributes that mean nothing.
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#endif
#define __CUDACC_VER_BUILD__ 0
#define __NV_BUILTIN_INITIALIZER_LIST 1
#define __NV_BUILTIN_MOVE_FORWARD 1
#define NULL 0
#undef __clang__

using size_t = unsigned long;
using ptrdiff_t = long;
using clock_t = long;

namespace std {

template <typename T>
constexpr __remove_reference_t(T) &&move(T &&value) noexcept {
  return static_cast<__remove_reference_t(T) &&>(value);
}

template <typename T>
constexpr T &&forward(__remove_reference_t(T) &value) noexcept {
  return static_cast<T &&>(value);
}

template <typename T>
class initializer_list {
public:
  constexpr const T *begin() const { return first; }
  constexpr const T *end() const { return first + count; }
  constexpr size_t size() const { return count; }

private:
  const T *first = nullptr;
  size_t count = 0;
};

} // namespace std

#include <cuda_runtime.h>
#include <nv/target>
