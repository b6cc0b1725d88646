#include "support/Diagnostic.h"

#include <array>

namespace tw {
namespace {

struct Row {
  const char *code;
  Severity severity;
};

constexpr std::array table = {
#define DIAGNOSTIC(Name, code, severity, meaning) Row{code, Severity::severity},
#include "support/Diagnostics.def"
#undef DIAGNOSTIC
};

} // namespace

llvm::StringRef nameOf(Severity severity) {
  constexpr std::array names = {"error", "warning", "info", "hint"};
  return names[static_cast<size_t>(severity)];
}

llvm::StringRef nameOf(Code code) { return table[static_cast<size_t>(code)].code; }

Severity defaultSeverity(Code code) { return table[static_cast<size_t>(code)].severity; }

Diagnostic::Diagnostic(Code code, const Origin &origin, std::string message)
    : code(code), severity(defaultSeverity(code)), range(origin.range), message(std::move(message)) {
  for (const SourceRange &call : origin.calls)
    related.push_back({call, "in the macro called here"});
}

} // namespace tw
