// The inputs of a kernel that is measured: from files, a function, a record or a seed.
//
// Invariant: an integer tensor is never made up.
#pragma once

#include "cli/Kernels.h"
#include "launch/Arguments.h"

namespace tw::cli {

class Inputs {
public:
  Inputs();
  void declare(Arguments &arguments);
  /// Reads the files or calls the function. Comes before all that follows, which any thread may then call.
  llvm::Error load(const std::string &kernelFile, const Options &options);

  /// For `KernelRequest::inputs`.
  std::vector<language::TensorArgument> shapes() const;
  /// Fails where `bind` would over what was given, but makes no tensor that was not.
  llvm::Error check(const analysis::KernelBuild &kernel) const;
  /// Kernels with the same input tensors get the same contents. A failure is bad usage. The function is called again
  /// if a value that it takes is not what it was.
  llvm::Expected<launch::Arguments> bind(const analysis::KernelBuild &kernel) const;
  /// The same, for a caller that changes nothing. It costs nothing if the last kernel had the same parameters.
  llvm::Expected<std::shared_ptr<const launch::Arguments>> share(const analysis::KernelBuild &kernel) const;
  /// "standard normal, seed 0".
  std::string describe() const;

  std::vector<std::string> paths;
  std::string function;
  int seed = 0;
  /// What runs the author's Python. Empty for $TILEWRIGHT_PYTHON, or else `python3`.
  std::string python;

private:
  struct State;
  struct Binding;
  llvm::Expected<Binding> prepare(const analysis::KernelBuild &kernel) const;

  std::shared_ptr<State> state_;
};

/// Whether the kernel that the options select takes its values from a record.
bool hasRecord(const std::string &kernelFile, const Options &options);

} // namespace tw::cli
