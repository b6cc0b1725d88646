// What every Tilewright export shares. Several may be included in one file.
#ifndef TILEWRIGHT_INTERFACE_1
#define TILEWRIGHT_INTERFACE_1

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

enum { TW_MAX_RANK = 16 };

// Sizes and strides count elements. Those of four bits lie two to a byte.
typedef struct {
  void *data;        // On the GPU, at a multiple of 16 bytes.
  const char *dtype; // TileLang's name, such as "float16".
  int rank;
  int64_t shape[TW_MAX_RANK];
  int64_t strides[TW_MAX_RANK];
} tw_tensor;

typedef enum { TW_OK, TW_BAD_ARGUMENT, TW_WRONG_GPU, TW_DRIVER_ERROR } tw_code;

typedef struct {
  tw_code code;
  char message[380]; // Empty with TW_OK.
} tw_status;

// A row-major tensor with no gaps.
static inline __attribute__((unused)) tw_tensor tw_dense(void *data, const char *dtype, int rank,
                                                         const int64_t *shape) {
  tw_tensor tensor = {data, dtype, rank, {0}, {0}};
  int64_t stride = 1;
  for (int axis = rank - 1; axis >= 0 && rank <= TW_MAX_RANK; --axis) {
    tensor.shape[axis] = shape[axis];
    tensor.strides[axis] = stride;
    stride *= shape[axis];
  }
  return tensor;
}

// What a launch needs the caller to allocate.
typedef struct {
  tw_tensor tensor; // All but `data` is filled in.
  size_t bytes;
} tw_output;

#endif
