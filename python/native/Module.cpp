#include "python/native/Module.h"

// NOLINTNEXTLINE(readability-identifier-naming): CPython dictates the name.
PyMODINIT_FUNC PyInit__native() {
  using namespace tw::native;
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "tilewright._native", "Tilewright's compiler.", -1};
  Ref module = Ref::steal(PyModule_Create(&definition));
  if (!module)
    return nullptr;
  for (auto add : {
           addDefinitions,
           addKernels,
           addOperations,
           addPlaces,
           addProducts,
           addSimulating,
           addTraces,
           addTuning,
       })
    if (!add(module.get()))
      return nullptr;
  return module.release();
}
