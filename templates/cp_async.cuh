// Asynchronous global-to-shared copies (sm_80 and later). Both addresses must be aligned to Bytes.
// Other threads may read the data only after this thread's wait and then a barrier.
namespace tw {

// Where `valid` is false, nothing is read and the destination is filled with zeros.
template <int Bytes>
TW_DEVICE void cpAsync(int offset, char *source, bool valid) {
  if constexpr (Bytes == 16)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(sharedAddress(offset)),
                 "l"(__cvta_generic_to_global(source)), "r"(valid ? 16 : 0)
                 : "memory");
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(sharedAddress(offset)),
                 "l"(__cvta_generic_to_global(source)), "n"(Bytes), "r"(valid ? Bytes : 0)
                 : "memory");
}

TW_DEVICE void commitCopies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int Pending>
TW_DEVICE void waitCopies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

} // namespace tw
