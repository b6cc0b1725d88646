// Stand-ins for what glibc has only after 2.34, so that programs built on Debian 12 also run on RHEL 9 and
// Ubuntu 22.04. tests/project/test_binaries.py holds that limit.
#include <cstdint>
#include <cstdlib>
#include <unistd.h>

/// LLVM's archives call it.
extern "C" uint32_t arc4random() noexcept {
  uint32_t value = 0;
  if (getentropy(&value, sizeof value) != 0)
    std::abort();
  return value;
}

#if defined(__x86_64__)

extern "C" double firstHypot(double, double);
__asm__(".symver firstHypot, hypot@GLIBC_2.2.5");

/// cmake/Portable.cmake sends calls here.
// NOLINTNEXTLINE(readability-identifier-naming): the linker dictates the name.
extern "C" double __wrap_hypot(double x, double y) { return firstHypot(x, y); }

#endif
