// Integer helpers and plain memory access. Offsets count bytes.
#define TW_DEVICE __device__ __forceinline__

extern __shared__ __align__(1024) char sharedMemory[];

namespace tw {

using int8 = signed char;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint64 = unsigned long long;

template <typename To, typename From>
TW_DEVICE To bitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

template <typename T>
TW_DEVICE T floorDivide(T left, T right) {
  T quotient = left / right;
  return quotient - (quotient * right != left && (left < 0) != (right < 0));
}

// With the bound, tests of a mask that no thread can fail fold away.
template <int Threads>
TW_DEVICE int threadIndex() {
  __builtin_assume(threadIdx.x < Threads);
  return int(threadIdx.x);
}

TW_DEVICE unsigned sharedAddress(int offset) { return unsigned(__cvta_generic_to_shared(sharedMemory)) + offset; }

template <typename T>
TW_DEVICE T &at(char *address) {
  return *reinterpret_cast<T *>(address);
}

// The 32-bit register that holds `values[0]` and its neighbours.
template <typename T>
TW_DEVICE unsigned word(const T *values) {
  unsigned bits;
  memcpy(&bits, values, 4);
  return bits;
}

template <typename T>
TW_DEVICE void setWord(T *values, unsigned bits) {
  memcpy(values, &bits, 4);
}

} // namespace tw
