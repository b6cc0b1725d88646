// From a kernel that is traced to a `_native.Kernel`.
#pragma once

#include "python/native/World.h"

#include "analysis/Policy.h"
#include "language/Frontend.h"

namespace tw::native {

/// Runs the passes and prints CUDA. Null, with our exception set, if the kernel does not compile.
Ref compileKernel(language::Kernel traced, const Trees &trees);

// Both take a `_native.Kernel`.
const Trees &treesOf(PyObject *kernel);
/// From the ignore comments of its files, and from its pyproject.toml.
analysis::Policy policyOf(PyObject *kernel);

} // namespace tw::native
