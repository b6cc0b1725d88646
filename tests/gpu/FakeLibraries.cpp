// The part of the stand-in driver that exported launchers use beside FakeCuda.cpp.
//
// FAKE_GPU may be no-context. An address is on the GPU whose index is in its bits from 32 up, less one.
#include "Fake.h"

#include <cuda.h>

using namespace fake;

CUresult cuCtxGetDevice(CUdevice *device) {
  *device = 0;
  return is("no-context") ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr address) {
  if (address >> 32 == 0)
    return CUDA_ERROR_INVALID_VALUE;
  *static_cast<int *>(value) = static_cast<int>(address >> 32) - 1;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) {
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *, void **, unsigned, CUlibraryOption *,
                           void **, unsigned) {
  *library = static_cast<CUlibrary>(const_cast<void *>(code));
  return cuModuleLoadData(nullptr, code);
}

CUresult cuLibraryUnload(CUlibrary) { return cuModuleUnload(nullptr); }

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *) {
  *kernel = reinterpret_cast<CUkernel>(library);
  return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute, int, CUkernel, CUdevice) { return CUDA_SUCCESS; }
