// Finds the options of one kernel, and makes the chosen one win. Listing and choosing walk the options in the same way.
#pragma once

#include "language/Options.h"
#include "language/Records.h"
#include "language/Session.h"

namespace tw::language {

class Chooser {
public:
  /// `chosen` is the id of an option, or empty. With `lists`, every option is looked for and none is taken.
  Chooser(const KernelDefinition &kernel, StringRef chosen, bool lists)
      : kernel_(kernel), chosen_(chosen), lists_(lists) {}

  /// Each gives the chosen option, or null if it is not of that kind or is gone.
  const syntax::Directive *pickDirective(ArrayRef<syntax::Directive> directives);
  const Case *pickCase(const Configuration &configuration);
  const Record *pickRecord(const RecordFile &file, ArrayRef<const Record *> records);
  /// It runs more of the file than `findCallSites` does, so the session must serve nothing else.
  void pickCall(Session &session, GivenValues &given);
  /// The configs are known only while the kernel gets its values, so this object must live until then.
  void watchConfigs(GivenValues &given);

  bool looksFor(ValueSource source) const;
  bool isLost() const { return !chosen_.empty() && !isFound_; }
  const std::vector<Option> &options() const { return options_; }

private:
  /// Takes all the options of one kind, which have no ids yet, and gives the index of the one to use.
  std::optional<size_t> pick(std::vector<Option> found);
  bool concernsKernel(const syntax::Directive &directive) const;

  const KernelDefinition &kernel_;
  StringRef chosen_;
  bool lists_;
  bool isFound_ = false;
  std::vector<Option> options_;
};

} // namespace tw::language
