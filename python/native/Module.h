// The parts of `tilewright._native`. `_native.pyi` describes what Python sees of them.
#pragma once

#include "python/native/CPython.h"

namespace tw::analysis {
struct KernelBuild;
} // namespace tw::analysis

namespace tw::native {

// Each adds its types and functions to the module, or returns false with an exception set.
bool addDefinitions(PyObject *module);
bool addKernels(PyObject *module);
bool addOperations(PyObject *module);
bool addPlaces(PyObject *module);
bool addProducts(PyObject *module);
bool addSimulating(PyObject *module);
bool addTraces(PyObject *module);
bool addTuning(PyObject *module);

/// What a `_native.Kernel` holds, for as long as the object lives. Null, with a `TypeError` set, for anything else.
analysis::KernelBuild *buildOf(PyObject *kernel);

} // namespace tw::native
