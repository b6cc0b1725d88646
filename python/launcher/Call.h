// One call of a kernel from Python: reads and checks the arguments, allocates the outputs, and launches.
//
// Whatever is slow or belongs to an array library is a method of the Python object, which `_launcher.pyi` lists.
// Invariant: all that one call changes is on its stack, so other threads may call the same kernel meanwhile.
#pragma once

#include "python/launcher/Driver.h"
#include "python/native/CPython.h"

#include <list>
#include <map>
#include <memory>

namespace tw::launcher {

/// A plan, and what earlier calls have prepared for later ones. The GIL guards it.
struct Launcher {
  explicit Launcher(launch::LaunchPlan plan);

  /// What allocates the outputs of calls whose first tensor has one type and device.
  struct Allocators {
    native::Ref type;
    int device = 0;
    std::vector<native::Ref> byParameter;
  };

  struct Code {
    Module module;
    native::Ref standIn; ///< Called in this kernel's place, on a card that needs other code.
  };

  struct Resolution {
    std::vector<int64_t> values;
    int smCount = 0;
    std::vector<launch::ResolvedLaunch> launches;
  };

  launch::LaunchPlan plan;
  std::vector<int> passed;    ///< The parameters that a caller gives, in order.
  std::vector<int> allocated; ///< Outputs and scratch.
  std::list<Allocators> allocators;
  std::map<int, Code> byDevice;
  std::shared_ptr<const Resolution> lastResolution;
};

/// `arguments` is a tuple. An `observer` is called with `self` and them, once they have passed every check.
native::Ref call(PyObject *self, Launcher &launcher, PyObject *arguments, PyObject *observer);

/// Raises the class of that name from `tilewright.errors`, and returns false.
bool raiseError(const char *type, const llvm::Twine &message);

} // namespace tw::launcher
