// Whether the NVIDIA driver is new enough for a piece of code. The driver's own answer is "invalid image".
//
// Invariant: code that does not say which CUDA made it is left for the driver to judge.
#pragma once

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace tw::launch {

/// What to do with code of CUDA 13 and a driver for CUDA 12.
constexpr llvm::StringLiteral cureForDriver12 = "Install driver 580 or newer, or compile with NVRTC 12.8: `pip install "
                                                "nvidia-cuda-nvrtc-cu12`, and set TILEWRIGHT_CUDA_MAJOR=12";

/// "12.8", from 12080 as `cuDriverGetVersion` gives it.
std::string cudaVersionName(int version);

/// `image` is a cubin, which needs a driver of its major version, or PTX, which needs one of its minor version too.
llvm::Error checkDriverVersion(llvm::StringRef image, int driverVersion);

} // namespace tw::launch
