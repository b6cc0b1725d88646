// Turns what went wrong while a kernel was traced into its findings and its status.
//
// Invariant: a cause is reported once, and what may only follow from missing values or a syntax error not at all.
#pragma once

#include "language/Session.h"

namespace tw::language {

class KernelFindings {
public:
  KernelFindings(Session &session, const KernelDefinition &definition, const GivenValues &given, Kernel &kernel)
      : session_(session), definition_(definition), given_(given), kernel_(kernel) {}

  void report(const Interpreter::Outcome &outcome);
  void add(Code code, const Origin &origin, const std::string &message, bool isIndependent = false);
  /// What stopped the kernel before it was traced.
  void noteBlocker(Unknown &blocker) { blockers_.push_back(&blocker); }
  /// The parameters of the kernel, or of a function around it, do not parse.
  void noteBrokenDefinition() { hasFailed_ = true; }
  /// With these values, an enclosing function does not run the kernel's `def`.
  void noteUnreached() { isUnreached_ = true; }
  /// What stands for a name that has no value. It is reported only if the kernel needs it.
  Value missing(StringRef name);

  /// Sets the kernel's status, and gives the names that it needs values for.
  std::vector<std::string> conclude();

private:
  void report(const Unknown &cause, const python::Site &neededAt);
  void dropFollowOns();
  void treatNoneAsMissing();
  void excuseOtherBranch();
  void askForValues();

  Session &session_;
  const KernelDefinition &definition_;
  const GivenValues &given_;
  Kernel &kernel_;
  std::vector<std::string> missing_;
  std::vector<Unknown *> blockers_;
  bool hasFailed_ = false;
  bool needsValues_ = false;
  bool isUnreached_ = false;
  bool isUnsupported_ = false;
};

} // namespace tw::language
