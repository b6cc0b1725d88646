// The run-time arguments that a record gives a kernel: dynamic sizes and strides, and the contents of tensors.
//
// Invariant: contents are used only where they fit the kernel as it is now.
#pragma once

#include "cli/InputFunction.h"
#include "language/Records.h"

namespace tw::cli {

class RecordedInputs {
public:
  /// `place` is a kernel's `record`. Contents are read as they are asked for.
  static llvm::Expected<std::shared_ptr<RecordedInputs>> load(const SourceRange &place);

  const SourceRange &place() const { return place_; }
  /// "the recorded call 1f0c9a2e-77b01c3d of test_moe.py::test_gate".
  std::string describe() const;

  /// Adds the `T.dynamic` sizes and strides that `scalars` lacks.
  void addSymbols(const launch::Signature &signature, launch::Scalars &scalars) const;
  /// Whether `None` was passed for this tensor.
  bool isAbsent(const launch::Parameter &parameter) const;
  /// Null for a tensor of floats whose contents were not kept, or no longer fit. For one of integers that is an error.
  llvm::Expected<const GivenInputs::Entry *>
  contentsOf(const launch::Signature &signature, const launch::Parameter &parameter, const launch::Scalars &scalars);

private:
  std::optional<language::RecordedTensor> tensorFor(const launch::Parameter &parameter) const;

  SourceRange place_;
  language::Record record_;
  std::map<std::string, GivenInputs::Entry> contents_;
};

} // namespace tw::cli
