// Reads tensors and streams through DLPack's C exchange table, which takes no call into Python.
//
// Invariant: a type with no table, or one of another major version, gives nothing, and the caller then asks Python.
#pragma once

#include "python/launcher/Binding.h"
#include "python/native/CPython.h"

namespace tw::launcher {

struct Exchange;

/// Null if the object's type has none.
const Exchange *exchangeOf(PyObject *object);

// These return false with an exception set.
bool readTensor(const Exchange &exchange, PyObject *tensor, View &view);
bool readStream(const Exchange &exchange, int device, void *&stream);

} // namespace tw::launcher
