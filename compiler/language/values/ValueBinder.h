// Chooses the value of each parameter and size of one kernel, in the order that docs/values.md gives.
//
// Invariant: each value that is chosen for a compile is listed in the kernel, with where it came from.
#pragma once

#include "language/values/KernelFindings.h"

#include "llvm/ADT/DenseSet.h"

namespace tw::language {

class ValueBinder {
public:
  using Function = python::Function;
  using Scope = python::Scope;

  ValueBinder(Session &session, GivenValues &given, Kernel &kernel, KernelFindings &findings)
      : session_(session), python_(session.python), log_(session.log), given_(given), kernel_(kernel),
        findings_(findings) {}

  /// The function around this `def` has just called it.
  void noteCalledByOuter(const Node &definition) { calledByOuter_.insert(&definition); }
  /// Whether the given values leave nothing to a tuner.
  bool hasAllValues(const Function &function) const;
  /// A scope with a value, or Unknown, for each parameter but those in `skipped`.
  Scope *bindValues(Function &function, ArrayRef<const Node *> skipped);
  /// Those of the autotune config that was bound, which win over the decorator's.
  const python::Argument &tunedPassConfigs() const { return tunedPassConfigs_; }

  /// Reads the sizes of an eager kernel off the tensors that it is called with, if any are known.
  void probeConsts(ir::Program &program, Function &function, const Scope &values, ArrayRef<const Node *> runtime,
                   ArrayRef<const Node *> tensors);
  /// The value of a `T.const`.
  Value findConst(const Function &function, StringRef name);
  /// Finds the scalars and dynamic sizes to launch the kernel with.
  void collectRuntimeValues(const Function &traced, const launch::Signature &signature);

private:
  std::optional<SourcedValue> fromCall(const Function &function, StringRef name) const;
  std::optional<SourcedValue> fromEvaluatedCall(const Function &function, StringRef name) const;
  std::optional<SourcedValue> actualTensor(const Function &function, ArrayRef<const Node *> tensors, StringRef name);
  std::pair<python::Dict *, bool> findConfig(const Function &function, const Scope &scope);
  void keep(StringRef name, const SourcedValue &sourced);

  Session &session_;
  Interpreter &python_;
  CallLog &log_;
  GivenValues &given_;
  Kernel &kernel_;
  KernelFindings &findings_;
  llvm::StringMap<SourcedValue> constsFromTensors_;
  python::Argument tunedPassConfigs_;
  llvm::DenseSet<const Node *> calledByOuter_;
};

} // namespace tw::language
