#include "cli/FindingsText.h"
#include "cli/gate/Formats.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

namespace tw::cli {
namespace {

std::string escaped(llvm::StringRef text, llvm::StringRef separators = "") {
  std::string result;
  for (char letter : analysis::validUtf8(text))
    if (letter == '%' || letter == '\r' || letter == '\n' || separators.contains(letter))
      result += llvm::formatv("%{0:X-2}", static_cast<int>(letter));
    else
      result += static_cast<unsigned char>(letter) < ' ' ? ' ' : letter;
  return result;
}

} // namespace

std::string pathForService(llvm::StringRef path) {
  std::string whole = absolutePath(path);
  std::string checkout = llvm::sys::Process::GetEnv("GITHUB_WORKSPACE").value_or("");
  llvm::StringRef rest = whole;
  return !checkout.empty() && rest.consume_front(absolutePath(checkout) + "/") ? rest.str() : pathFromHere(path);
}

void writeAnnotation(llvm::raw_ostream &out, const Diagnostic &finding) {
  const SourceRange &range = finding.range;
  const char *level = finding.severity == Severity::Error     ? "error"
                      : finding.severity == Severity::Warning ? "warning"
                                                              : "notice";
  out << llvm::formatv("::{0} file={1},line={2},endLine={3}", level, escaped(pathForService(range.file), ":,"),
                       range.begin.line, range.end.line);
  // GitHub takes columns only within one line.
  if (range.begin.line == range.end.line)
    out << llvm::formatv(",col={0},endColumn={1}", range.begin.column, range.end.column);
  // The log shows only the message, so that starts with the place.
  std::string message = describePlace(range) + ": " + finding.message;
  for (const RelatedPlace &place : finding.related)
    message += "\n" + describePlace(place.range) + ": " + place.message;
  for (const Fix &fix : finding.fixes)
    message += "\nfix: " + fix.title;
  out << ",title=" << nameOf(finding.code) << "::" << escaped(message) << '\n';
}

} // namespace tw::cli
