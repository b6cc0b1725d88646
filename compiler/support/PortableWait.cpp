// `std::condition_variable::wait` is all that we would need of a libstdc++ after GCC 11's, which RHEL 9 and many conda
// environments have. cmake/Portable.cmake sends its calls here. It is a file of its own, since tl-runner cannot link
// it.
#if defined(__x86_64__)

extern "C" void firstWait(void *condition, void *lock);
__asm__(".symver firstWait, _ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE@GLIBCXX_3.4.11");

// NOLINTNEXTLINE(readability-identifier-naming): the linker dictates the name.
extern "C" void __wrap__ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE(void *condition, void *lock) {
  firstWait(condition, lock);
}

#endif
