// Checks arguments and drives the GPU. The first failure stays in the call, and later steps then do nothing.
#include <inttypes.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define TW_HELPER static inline __attribute__((unused))

enum { TW_MAX_GPUS = 64, TW_ALIGNMENT = 16, TW_PORTABLE_CLUSTER = 8 };

typedef struct {
  const char *kernel;
  CUstream stream;
  CUdevice gpu;
  int64_t sm_count;
  tw_status status;
} tw_call;

typedef struct {
  const char *name;
  int capability; // Major * 10 + minor.
  bool is_exact;  // Else it also runs on later cards of its major version.
  const unsigned char *cubin;
  _Atomic(CUlibrary) library;
} tw_target;

typedef struct {
  const char *name;
  unsigned threads, shared_bytes, cluster[3];
  bool is_cooperative;
  _Atomic(CUkernel) on[TW_MAX_GPUS];
} tw_function;

TW_HELPER bool tw_ok(const tw_call *call) { return call->status.code == TW_OK; }

TW_HELPER __attribute__((format(printf, 3, 4))) void tw_fail(tw_call *call, tw_code code, const char *format, ...) {
  if (!tw_ok(call))
    return;
  char *message = call->status.message;
  int used = snprintf(message, sizeof call->status.message, "%.100s: ", call->kernel);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, sizeof call->status.message - (size_t)used, format, arguments);
  va_end(arguments);
  call->status.code = code;
}

TW_HELPER bool tw_driver(tw_call *call, const char *step, CUresult result) {
  const char *meaning = "an unknown error";
  if (result == CUDA_SUCCESS)
    return true;
  cuGetErrorString(result, &meaning);
  tw_fail(call, TW_DRIVER_ERROR, "%s failed: %s (%d)", step, meaning ? meaning : "an unknown error", (int)result);
  return false;
}

// Sizes.

TW_HELPER int64_t tw_overflow(tw_call *call) {
  tw_fail(call, TW_BAD_ARGUMENT, "with these arguments a size overflows or divides by zero");
  return 0;
}

TW_HELPER int64_t tw_add(tw_call *call, int64_t a, int64_t b) {
  return __builtin_add_overflow(a, b, &a) ? tw_overflow(call) : a;
}

TW_HELPER int64_t tw_sub(tw_call *call, int64_t a, int64_t b) {
  return __builtin_sub_overflow(a, b, &a) ? tw_overflow(call) : a;
}

TW_HELPER int64_t tw_mul(tw_call *call, int64_t a, int64_t b) {
  return __builtin_mul_overflow(a, b, &a) ? tw_overflow(call) : a;
}

TW_HELPER int64_t tw_div(tw_call *call, int64_t a, int64_t b) {
  if (b == 0 || (a == INT64_MIN && b == -1))
    return tw_overflow(call);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

TW_HELPER int64_t tw_mod(tw_call *call, int64_t a, int64_t b) {
  return tw_sub(call, a, tw_mul(call, tw_div(call, a, b), b));
}

TW_HELPER int64_t tw_min(int64_t a, int64_t b) { return a < b ? a : b; }
TW_HELPER int64_t tw_max(int64_t a, int64_t b) { return a > b ? a : b; }
TW_HELPER bool tw_is_multiple(int64_t value, int64_t of) { return value > 0 && value % of == 0; }

// Arguments.

typedef struct {
  char text[120];
} tw_tuple;

TW_HELPER tw_tuple tw_format(int rank, const int64_t *values) {
  tw_tuple tuple = {"("};
  for (int axis = 0; axis < rank; ++axis) {
    size_t used = strlen(tuple.text);
    snprintf(tuple.text + used, sizeof tuple.text - 1 - used, "%s%" PRId64, axis ? ", " : "", values[axis]);
  }
  tuple.text[strlen(tuple.text)] = ')';
  return tuple;
}

TW_HELPER void tw_expect(tw_call *call, const char *name, const tw_tensor *given, const char *dtype, int rank) {
  if (!given || !given->dtype)
    tw_fail(call, TW_BAD_ARGUMENT, "'%s' must be a %s tensor, but it or its dtype is null", name, dtype);
  else if (strcmp(given->dtype, dtype) != 0)
    tw_fail(call, TW_BAD_ARGUMENT, "'%s' must be %s, but is %s", name, dtype, given->dtype);
  else if (given->rank != rank)
    tw_fail(call, TW_BAD_ARGUMENT, "'%s' must have rank %d, but has rank %d", name, rank, given->rank);
}

TW_HELPER int64_t tw_bind(tw_call *call, const char *symbol, const char *source, int64_t value, int64_t most) {
  if (value < 0 || value > most)
    tw_fail(call, TW_BAD_ARGUMENT, "%s must be from 0 to %" PRId64 ", but '%s' makes it %" PRId64, symbol, most, source,
            value);
  return value;
}

TW_HELPER bool tw_is_empty(const tw_tensor *tensor) {
  for (int axis = 0; axis < tensor->rank; ++axis)
    if (tensor->shape[axis] == 0)
      return true;
  return false;
}

TW_HELPER void tw_expect_address(tw_call *call, const char *name, const void *data) {
  if ((uintptr_t)data % TW_ALIGNMENT != 0)
    tw_fail(call, TW_BAD_ARGUMENT, "'%s' must start at a multiple of %d bytes, but starts at %p", name, TW_ALIGNMENT,
            data);
  int gpu = call->gpu;
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (cuPointerGetAttribute(&gpu, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)(uintptr_t)data) != CUDA_SUCCESS) {
    // What a graph allocates is nowhere until it runs.
    cuStreamIsCapturing(call->stream, &capture);
    if (!data || capture == CU_STREAM_CAPTURE_STATUS_NONE)
      tw_fail(call, TW_BAD_ARGUMENT, "'%s' must be on GPU %d, but %p is not a GPU's memory", name, call->gpu, data);
  } else if (gpu != call->gpu) {
    tw_fail(call, TW_WRONG_GPU, "'%s' must be on the current GPU, %d, but is on GPU %d", name, call->gpu, gpu);
  }
}

TW_HELPER void tw_expect_layout(tw_call *call, const char *name, const tw_tensor *given, const int64_t *shape,
                                const int64_t *strides) {
  int rank = given->rank;
  if (memcmp(given->shape, shape, (size_t)rank * sizeof *shape) != 0)
    tw_fail(call, TW_BAD_ARGUMENT, "'%s' must have shape %s, but has %s", name, tw_format(rank, shape).text,
            tw_format(rank, given->shape).text);
  if (tw_is_empty(given))
    return;
  for (int axis = 0; axis < rank; ++axis)
    if (given->strides[axis] != strides[axis] && shape[axis] > 1)
      tw_fail(call, TW_BAD_ARGUMENT, "'%s' must have strides %s, but has %s", name, tw_format(rank, strides).text,
              tw_format(rank, given->strides).text);
  tw_expect_address(call, name, given->data);
}

TW_HELPER void tw_describe(tw_call *call, tw_output *output, const char *dtype, int bits, int rank,
                           const int64_t *shape, const int64_t *strides) {
  output->tensor = (tw_tensor){NULL, dtype, rank, {0}, {0}};
  int64_t span = 1;
  for (int axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 0)
      tw_fail(call, TW_BAD_ARGUMENT, "with these arguments an output has shape %s", tw_format(rank, shape).text);
    output->tensor.shape[axis] = shape[axis];
    output->tensor.strides[axis] = strides[axis];
    span = tw_add(call, span, tw_mul(call, shape[axis] - 1, strides[axis]));
  }
  output->bytes = tw_is_empty(&output->tensor) ? 0 : (size_t)tw_add(call, tw_mul(call, span, bits), 7) / 8;
}

// The GPU.

// The index of the best target for the current GPU.
TW_HELPER int tw_choose(tw_call *call, const tw_target *targets, int count, const char *names) {
  int major = 0, minor = 0, sm_count = 0, best = -1;
  if (cuCtxGetDevice(&call->gpu) != CUDA_SUCCESS) {
    tw_fail(call, TW_WRONG_GPU, "this thread has no current GPU; call cudaSetDevice first");
    return best;
  }
  cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, call->gpu);
  cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, call->gpu);
  cuDeviceGetAttribute(&sm_count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, call->gpu);
  call->sm_count = sm_count;
  for (int index = 0; index < count; ++index) {
    int ahead = minor - targets[index].capability % 10;
    if (targets[index].capability / 10 == major && (targets[index].is_exact ? ahead == 0 : ahead >= 0) &&
        (best < 0 || targets[index].capability > targets[best].capability))
      best = index;
  }
  if (best < 0)
    tw_fail(call, TW_WRONG_GPU, "it was built for %s, but GPU %d is sm_%d%d", names, call->gpu, major, minor);
  if (call->gpu >= TW_MAX_GPUS)
    tw_fail(call, TW_WRONG_GPU, "it runs on the first %d GPUs, but this is GPU %d", TW_MAX_GPUS, call->gpu);
  return best;
}

TW_HELPER CUlibrary tw_load(tw_call *call, tw_target *target) {
  CUlibrary library = atomic_load(&target->library), first = NULL;
  int version = 0;
  if (library)
    return library;
  if (cuDriverGetVersion(&version) == CUDA_SUCCESS && version / 1000 < TW_CUDA_MAJOR)
    tw_fail(call, TW_DRIVER_ERROR, "its cubin needs a driver for CUDA %d, but this one is for CUDA %d.%d",
            TW_CUDA_MAJOR, version / 1000, version % 1000 / 10);
  if (!tw_ok(call) ||
      !tw_driver(call, "loading the cubin", cuLibraryLoadData(&library, target->cubin, NULL, NULL, 0, NULL, NULL, 0)))
    return NULL;
  if (atomic_compare_exchange_strong(&target->library, &first, library))
    return library;
  cuLibraryUnload(library); // Another thread was quicker.
  return first;
}

TW_HELPER CUkernel tw_find(tw_call *call, tw_target *target, tw_function *function) {
  CUkernel kernel = atomic_load(&function->on[call->gpu]);
  if (kernel)
    return kernel;
  CUlibrary library = tw_load(call, target);
  if (!library || !tw_driver(call, "finding the kernel", cuLibraryGetKernel(&kernel, library, function->name)))
    return NULL;
  tw_driver(call, "asking for shared memory",
            cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)function->shared_bytes, kernel,
                                 call->gpu));
  if (function->cluster[0] * function->cluster[1] * function->cluster[2] > TW_PORTABLE_CLUSTER)
    tw_driver(call, "asking for a large cluster",
              cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1, kernel, call->gpu));
  if (tw_ok(call))
    atomic_store(&function->on[call->gpu], kernel);
  return kernel;
}

// Axes run from the innermost out.
TW_HELPER void tw_encode(tw_call *call, CUtensorMap *map, const char *name, void *data, CUtensorMapDataType type,
                         CUtensorMapSwizzle swizzle, int rank, const int64_t *sizes, const int64_t *stride_bytes,
                         const cuuint32_t *box) {
  static const cuuint32_t steps[] = {1, 1, 1, 1, 1};
  if (tw_ok(call) &&
      cuTensorMapEncodeTiled(map, type, (cuuint32_t)rank, data, (const cuuint64_t *)sizes,
                             (const cuuint64_t *)stride_bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle,
                             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS)
    tw_fail(call, TW_BAD_ARGUMENT, "TMA cannot address '%s' with sizes %s and byte strides %s", name,
            tw_format(rank, sizes).text, tw_format(rank - 1, stride_bytes).text);
}

// Whether there is anything to launch.
TW_HELPER bool tw_has_blocks(tw_call *call, const tw_function *function, const int64_t *grid) {
  static const int64_t most[] = {INT32_MAX, 65535, 65535};
  const int64_t cluster[] = {function->cluster[0], function->cluster[1], function->cluster[2]};
  if (grid[0] <= 0 || grid[1] <= 0 || grid[2] <= 0)
    return false;
  for (int axis = 0; axis < 3; ++axis) {
    if (grid[axis] > most[axis])
      tw_fail(call, TW_BAD_ARGUMENT, "with these arguments the grid is %s, but a GPU allows %s",
              tw_format(3, grid).text, tw_format(3, most).text);
    if (grid[axis] % cluster[axis] != 0)
      tw_fail(call, TW_BAD_ARGUMENT, "with these arguments the grid is %s, which is not whole clusters of %s",
              tw_format(3, grid).text, tw_format(3, cluster).text);
  }
  return tw_ok(call);
}

// The shape of a cluster is compiled into the function.
TW_HELPER void tw_launch(tw_call *call, tw_target *target, tw_function *function, const int64_t *grid,
                         void **arguments) {
  CUkernel kernel = tw_ok(call) ? tw_find(call, target, function) : NULL;
  CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value = {.cooperative = 1}};
  CUlaunchConfig config = {.gridDimX = (unsigned)grid[0],
                           .gridDimY = (unsigned)grid[1],
                           .gridDimZ = (unsigned)grid[2],
                           .blockDimX = function->threads,
                           .blockDimY = 1,
                           .blockDimZ = 1,
                           .sharedMemBytes = function->shared_bytes,
                           .hStream = call->stream,
                           .attrs = &cooperative,
                           .numAttrs = function->is_cooperative};
  if (tw_ok(call))
    tw_driver(call, "the launch", cuLaunchKernelEx(&config, (CUfunction)kernel, arguments, NULL));
}
