// Traces a function of a running program, whose values a `python::Host` supplies. Callers need no MLIR.
//
// Invariant: the IR is what `importFile` builds from the same source and values.
#pragma once

#include "language/DTypes.h"
#include "language/Frontend.h"
#include "python/Interpreter.h"

namespace tw::language {

struct HostedCall {
  python::Function *function = nullptr;
  bool isEager = false;
  python::Members values;      ///< Of the host parameters.
  python::Members annotations; ///< Of the run-time parameters, in order. None where the body has it.
  python::Members consts;
};

/// A `T.const` that was given no value, and the first size or stride of a parameter that it is.
struct WantedConst {
  std::string name;
  std::string parameter; ///< Empty if there is none.
  bool isStride = false;
  size_t axis = 0;
  int packedBits = 0; ///< If it counts elements of less than a byte, which tensors hold packed: their width.
};

struct HostedTrace {
  Kernel kernel;
  /// If there are any, tracing ended early, and is to be done again with their values.
  std::vector<WantedConst> wanted;
  Unknown *cause = nullptr; ///< Of the first finding.
};

/// `describe` gives the call, inside the task that traces it.
HostedTrace traceHosted(Interpreter &python, python::SourceModule &module, llvm::function_ref<HostedCall()> describe);

struct HostedOptions {
  std::string name;
  Value outIdx, passConfigs, compileFlags;
};

/// A copy of a kernel that is traced, as if the options had been given to `tilelang.jit`. `definition` is its `def`.
Kernel withOptions(Interpreter &python, python::SourceModule &module, const Node &definition, const Kernel &traced,
                   llvm::function_ref<HostedOptions()> describe);

/// What the kernel's own body has set. Its outputs are counted from its last parameter.
HostedOptions optionsOf(Interpreter &python, const Kernel &traced);

Diagnostic diagnosticOf(const Unknown &cause);
/// Whether it stands for something inside one kernel, so that making it again would not give the same thing.
bool belongsToKernel(Value value);
/// What `@T.macro` gives.
Value makeMacro(Interpreter &python, python::Function &function);

} // namespace tw::language
