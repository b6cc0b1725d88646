// Where the module finds our programs, NVRTC and the cache, since the running program is Python.
#include "cuda/Cache.h"
#include "python/native/Loan.h"
#include "python/native/Module.h"
#include "support/Process.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <dlfcn.h>

namespace tw::native {
namespace {

/// The package is in PREFIX/lib/python3.N/site-packages, in a folder of pip's `--target`, or in a checkout.
void findPrograms() {
  Dl_info module{};
  llvm::SmallString<128> path;
  if (dladdr(reinterpret_cast<void *>(findPrograms), &module) == 0 || llvm::sys::fs::real_path(module.dli_fname, path))
    return;
  using llvm::sys::path::parent_path;
  llvm::StringRef packages = parent_path(parent_path(path));
  if (llvm::sys::fs::exists(packages + "/bin/tl-analyze"))
    setProgramFolder((packages + "/bin").str());
  else if (packages.ends_with("-packages"))
    setProgramFolder((parent_path(parent_path(parent_path(packages))) + "/bin").str());
  else
    setProgramFolder((parent_path(packages) + "/build/bin").str());
}

PyObject *setCacheFolder(PyObject *, PyObject *folder) {
  PyObject *bytes = nullptr;
  if (folder != Py_None && !PyUnicode_FSConverter(folder, static_cast<void *>(&bytes)))
    return nullptr;
  cuda::setCacheFolder(bytes ? PyBytes_AsString(Ref::steal(bytes).get()) : "");
  return Py_NewRef(Py_None);
}

PyObject *nvrtcVersion(PyObject *, PyObject *) {
  llvm::Expected<std::string> version = cuda::nvrtcVersion();
  return version ? makeString(*version).release() : raiseAs("TilewrightError", llvm::toString(version.takeError()));
}

} // namespace

bool addPlaces(PyObject *module) {
  findPrograms();
  static PyMethodDef functions[] = {
      {"set_cache_folder", setCacheFolder, METH_O, nullptr}, {"nvrtc_version", nvrtcVersion, METH_NOARGS, nullptr}, {}};
  return PyModule_AddFunctions(module, functions) == 0;
}

} // namespace tw::native
