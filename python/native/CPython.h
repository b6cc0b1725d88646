// CPython's stable ABI, with ownership in the types.
//
// Invariant: a null `Ref` from a call means that a Python exception is set. All of this needs the GIL.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "llvm/ADT/StringRef.h"

#include <optional>
#include <utility>

namespace tw::native {

/// An owned reference.
class Ref {
public:
  Ref() = default;
  Ref(const Ref &other) : object_(Py_XNewRef(other.object_)) {}
  Ref(Ref &&other) noexcept : object_(other.release()) {}
  Ref &operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() { Py_XDECREF(object_); }

  static Ref steal(PyObject *object) { return Ref(object); }
  static Ref borrow(PyObject *object) { return Ref(Py_XNewRef(object)); }

  explicit operator bool() const { return object_ != nullptr; }
  PyObject *get() const { return object_; }
  PyObject *release() { return std::exchange(object_, nullptr); }

private:
  explicit Ref(PyObject *object) : object_(object) {}
  PyObject *object_ = nullptr;
};

inline Ref makeString(llvm::StringRef text) {
  return Ref::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

/// It lives as long as the object. Nothing, with an exception set, if that is no `str`.
inline std::optional<llvm::StringRef> textOf(PyObject *object) {
  Py_ssize_t size = 0;
  const char *data = PyUnicode_AsUTF8AndSize(object, &size);
  return data ? std::optional(llvm::StringRef(data, size)) : std::nullopt;
}

inline Ref attributeOf(PyObject *object, const char *name) { return Ref::steal(PyObject_GetAttrString(object, name)); }

/// Lets other Python threads run for as long as it lives.
class WithoutGil {
public:
  WithoutGil() = default;
  WithoutGil(const WithoutGil &) = delete;
  WithoutGil &operator=(const WithoutGil &) = delete;
  ~WithoutGil() { PyEval_RestoreThread(state_); }

private:
  PyThreadState *state_ = PyEval_SaveThread();
};

/// A Python object whose whole state is a `T`. Its type takes `sizeof(Box<T>)` and `Box<T>::destroy`.
template <typename T>
struct Box {
  PyObject head;
  T *held;

  static T &of(PyObject *object) { return *reinterpret_cast<Box *>(object)->held; }

  template <typename... Parts>
  static Ref make(PyObject *type, Parts &&...parts) {
    Ref object = Ref::steal(PyType_GenericAlloc(reinterpret_cast<PyTypeObject *>(type), 0));
    if (object)
      reinterpret_cast<Box *>(object.get())->held = new T{std::forward<Parts>(parts)...};
    return object;
  }

  static void destroy(PyObject *object) {
    PyTypeObject *type = Py_TYPE(object);
    if (PyType_IS_GC(type))
      PyObject_GC_UnTrack(object);
    delete reinterpret_cast<Box *>(object)->held;
    reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(object);
    Py_DECREF(reinterpret_cast<PyObject *>(type));
  }
};

} // namespace tw::native
