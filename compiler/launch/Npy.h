// Reads and writes NumPy's .npy files, versions 1 to 3.
//
// Invariant: a tensor that was read is row-major and little-endian, whatever the file was. Nothing is unpickled.
#pragma once

#include "launch/Tensor.h"

#include <string>

namespace tw::launch {

llvm::Expected<Tensor> parseNpy(llvm::StringRef contents);
/// Errors name the file.
llvm::Expected<Tensor> readNpy(llvm::StringRef path);

/// Writes row-major elements of type `carrierOf(tensor.dtype)`. Errors name the file.
llvm::Error writeNpy(llvm::StringRef path, const Tensor &tensor);

} // namespace tw::launch
