#include "language/values/KernelFindings.h"

#include "language/checks/Traps.h"
#include "language/values/RecordedValues.h"
#include "syntax/Variables.h"

namespace tw::language {
namespace {

using syntax::Kind;

constexpr size_t maxFindings = 50;

bool isError(const Diagnostic &finding) { return finding.severity == Severity::Error; }

/// Whether an expression is written out, so that no other wrong value has led to it.
bool isLiteral(const Node &node) {
  return node.kind < Kind::Block && !syntax::holds(node, [](const Node &part) { return part.is(Kind::Name); });
}

} // namespace

Value KernelFindings::missing(StringRef name) {
  if (!llvm::is_contained(missing_, name))
    missing_.push_back(name.str());
  return session_.python.unknown(name, nullptr, Code::NeedsValues);
}

void KernelFindings::add(Code code, const Origin &origin, const std::string &message, bool isIndependent) {
  bool isRepeat = llvm::any_of(kernel_.diagnostics, [&](const Diagnostic &earlier) {
    bool hasOneCause = code == Code::Unsupported || code == Code::UndefinedName || code == Code::ShapeMismatch;
    // One wrong value is usually wrong in several places.
    return earlier.code == code && (earlier.range == origin.range || (code == Code::BadValue && !isIndependent) ||
                                    (hasOneCause && earlier.message == message));
  });
  if (!isRepeat && kernel_.diagnostics.size() < maxFindings)
    kernel_.diagnostics.emplace_back(code, origin, message);
}

void KernelFindings::report(const Unknown &cause, const python::Site &neededAt) {
  hasFailed_ = hasFailed_ || cause.isMistake();
  needsValues_ = needsValues_ || cause.code == Code::NeedsValues;
  isUnsupported_ = isUnsupported_ || cause.code == Code::Unsupported;
  const Node *where = cause.where.node;
  bool isOwnFile = where && where->tree == &session_.module.tree();
  if (cause.code == Code::NeedsValues || (cause.code == Code::SyntaxError && isOwnFile))
    return;
  bool isPlaced = where && !where->tree->path().empty() && (cause.isMistake() || cause.aroseInTrace);
  python::Site site = isPlaced ? cause.where : neededAt.node ? neededAt : python::Site{&definition_.definition()[0]};
  size_t before = kernel_.diagnostics.size();
  add(cause.code, site.origin(),
      isPlaced || StringRef(cause.reason).ends_with("yet")
          ? cause.reason
          : "the kernel needs a value that cannot be worked out: " + cause.reason,
      isPlaced && isLiteral(*where));
  if (kernel_.diagnostics.size() == before)
    return;
  Diagnostic &finding = kernel_.diagnostics.back();
  if (!isPlaced && where && where != site.node && !where->tree->path().empty())
    finding.related.push_back({where->range(), "the value comes from here"});
  llvm::append_range(finding.related, cause.related);
  finding.fixes = cause.fixes;
}

void KernelFindings::report(const Interpreter::Outcome &outcome) {
  for (const Interpreter::Finding &finding : outcome.findings)
    report(*finding.cause, finding.neededAt);
  for (const Diagnostic &warning : outcome.warnings)
    if (kernel_.diagnostics.size() < maxFindings && !llvm::is_contained(kernel_.diagnostics, warning))
      kernel_.diagnostics.push_back(warning);
}

/// Next to a syntax error, only the findings that do not rest on other statements can be trusted.
void KernelFindings::dropFollowOns() {
  bool isBroken = llvm::any_of(session_.module.tree().diagnostics, [&](const Diagnostic &mistake) {
    return kernel_.extent.begin <= mistake.range.begin && mistake.range.begin <= kernel_.extent.end &&
           mistake.code == Code::SyntaxError;
  });
  if (!isBroken)
    return;
  hasFailed_ = true;
  needsValues_ = false;
  kernel_.foreign = {};
  std::erase_if(kernel_.diagnostics, [](const Diagnostic &finding) {
    return finding.code != Code::UnknownApi && finding.code != Code::BadCall;
  });
}

/// A default of None that the kernel cannot work with stands for a value that callers must give.
void KernelFindings::treatNoneAsMissing() {
  auto blamesNone = [](const Diagnostic &finding) {
    return finding.code == Code::BadValue && StringRef(finding.message).contains("None");
  };
  auto isBlank = [](const KernelValue &value) { return value.source == ValueSource::Default && value.text == "None"; };
  bool wasCalled = session_.log.calls.contains(&definition_.definition()) &&
                   !session_.log.tuningConfigs.contains(&definition_.definition());
  if (wasCalled || given_.record || llvm::none_of(kernel_.diagnostics, blamesNone) ||
      llvm::none_of(kernel_.values, isBlank))
    return;
  for (const KernelValue &value : llvm::make_filter_range(kernel_.values, isBlank))
    missing_.push_back(value.name);
  std::erase_if(kernel_.values, isBlank);
  std::erase_if(kernel_.diagnostics, blamesNone);
  needsValues_ = true;
  hasFailed_ = llvm::any_of(kernel_.diagnostics, isError);
}

/// Values that are meant for another branch of the enclosing function say nothing about this kernel.
void KernelFindings::excuseOtherBranch() {
  auto restsOnValues = [](const Diagnostic &finding) {
    return isError(finding) && finding.code != Code::UnknownApi && finding.code != Code::UndefinedName;
  };
  if (!isUnreached_ || std::erase_if(kernel_.diagnostics, restsOnValues) == 0)
    return;
  hasFailed_ = llvm::any_of(kernel_.diagnostics, isError);
  needsValues_ = true;
  for (const Node *outer : llvm::drop_end(definition_.chain))
    for (const Node *parameter : missing_.empty() ? (*outer)[2].children : ArrayRef<const Node *>())
      missing_.push_back(parameter->text.str());
}

void KernelFindings::askForValues() {
  std::string names, flags, directive;
  for (const std::string &name : missing_) {
    names += (names.empty() ? "`" : &name == &missing_.back() ? " and `" : ", `") + name + "`";
    flags += " -D " + name + "=...";
    directive += (directive.empty() ? " " : ", ") + name + "=...";
  }
  add(Code::NeedsValues, {kernel_.range, {}},
      missing_.empty()
          ? "`" + kernel_.name + "` was given a value that cannot be evaluated"
          : "`" + kernel_.name + "` needs " + (missing_.size() == 1 ? "a value" : "values") + " for " + names +
                ": write `# <typecheck>" + directive + "` above it, or pass `" + flags.substr(1) + "`");
}

std::vector<std::string> KernelFindings::conclude() {
  for (Unknown *blocker : blockers_)
    report(*blocker, {});
  if (llvm::any_of(kernel_.values, [](const KernelValue &value) { return value.source == ValueSource::Record; }))
    llvm::append_range(kernel_.diagnostics, given_.record->callerNotices);
  treatNoneAsMissing();
  excuseOtherBranch();
  dropFollowOns();
  // What was not traced may be what defines a function.
  if (hasFailed_ || isUnsupported_)
    std::erase_if(kernel_.foreign.calls, [](const ForeignCall &call) { return !call.isEntry; });
  if (needsValues_) {
    traps::checkWithoutValues(definition_.definition(), kernel_.diagnostics);
    askForValues();
  }
  kernel_.status = hasFailed_       ? KernelStatus::Failed
                   : needsValues_   ? KernelStatus::NeedsValues
                   : isUnsupported_ ? KernelStatus::Unsupported
                                    : KernelStatus::Traced;
  return needsValues_ ? missing_ : std::vector<std::string>();
}

} // namespace tw::language
