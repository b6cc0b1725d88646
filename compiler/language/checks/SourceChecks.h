// The checks that read a function's source instead of its trace, and so cover the branches that are not taken.
//
// Invariant: they give only warnings, and none that follows from a finding already in the list.
#pragma once

#include "language/Session.h"
#include "python/Observer.h"
#include "syntax/Variables.h"

namespace tw::language {

/// Notes which Names were evaluated while kernels were traced.
class Coverage final : public python::Observer {
public:
  void onRead(const Node &name, Value value) override {
    lacksValue_[&name] = value.isUnknown() && value.as<Unknown>()->code == Code::NeedsValues;
  }

  bool wasRead(const Node &name) const { return lacksValue_.contains(&name); }
  bool lackedValue(const Node &name) const { return lacksValue_.lookup(&name); }

private:
  llvm::DenseMap<const Node *, bool> lacksValue_;
};

/// A kernel's or a macro's `def`, and the list that its findings go to.
struct SourceUnit {
  const Node &definition;
  const syntax::Variables &variables; ///< Of the outermost `def` around it.
  std::vector<Diagnostic> &findings;

  Diagnostic &warn(Code code, const Node &node, const llvm::Twine &message) const {
    Diagnostic &finding = findings.emplace_back(code, Origin{node.range(), {}}, message.str());
    finding.severity = Severity::Warning;
    return finding;
  }
};

/// Undefined names, names that TileLang lacks and calls that cannot fit, where no trace went (Unreached.cpp).
void checkUnreached(const SourceUnit &unit, Session &session, const Coverage &coverage);
/// Names that only one arm of an `if` on a missing value binds (Unreached.cpp).
void checkOneArmedNames(const SourceUnit &unit, const Coverage &coverage);
/// Allocations and `T.const` names that nothing uses (UnusedSymbols.cpp).
void checkUnusedLocals(const SourceUnit &unit);
/// The same for a kernel's tensors and host parameters.
void checkUnusedParameters(const SourceUnit &unit, const KernelDefinition &definition, const Kernel &kernel);

/// For a kernel that lacks the `missing` values: traces it with made-up ones, keeps the findings that do not depend on
/// them, and offers them as a directive (Trials.cpp).
void tryMadeUpValues(const SourceUnit &unit, Session &session, const KernelDefinition &definition,
                     const syntax::Directive *directive, ArrayRef<std::string> missing, Kernel &kernel);

} // namespace tw::language
