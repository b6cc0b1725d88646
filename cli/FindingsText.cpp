#include "cli/FindingsText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

/// Of a very long line, only this many characters are shown on each side of where the finding begins.
constexpr int mostCharactersAround = 120;

void printSnippet(Terminal &terminal, const SourceRange &range, Style style, char mark, Sources &sources) {
  llvm::StringRef line = sources.textOf(range.file).line(range.begin.line);
  if (line.trim().empty())
    return;
  size_t first = analysis::textBefore(line, range.begin.column - mostCharactersAround).size();
  size_t last = analysis::textBefore(line, range.begin.column + mostCharactersAround).size();
  size_t begin = analysis::textBefore(line, range.begin.column).size();
  size_t end = range.end.line > range.begin.line ? last : analysis::textBefore(line, range.end.column).size();
  llvm::StringRef opening = first > 0 ? "..." : "";

  terminal.write(llvm::formatv("{0,5} │ ", range.begin.line), Style::Dim).write(opening, Style::Dim);
  terminal.write(line.slice(first, last)).write(last < line.size() ? "..." : "", Style::Dim).endLine();
  terminal.write("      │ ", Style::Dim).pad(widthOf(opening) + widthOf(line.slice(first, begin)));
  terminal.write(std::string(std::max(widthOf(line.slice(begin, std::min(end, last))), 1), mark), style).endLine();
}

} // namespace

Style styleOf(Severity severity) {
  if (severity == Severity::Error)
    return Style::Red;
  return severity == Severity::Warning ? Style::Yellow : Style::Cyan;
}

std::string labelOf(const Diagnostic &finding) {
  return llvm::formatv("{0}[{1}]", nameOf(finding.severity), nameOf(finding.code));
}

std::string describePlace(const SourceRange &range) {
  return llvm::formatv("{0}:{1}:{2}", range.file, range.begin.line, range.begin.column);
}

void printFinding(Terminal &terminal, const Diagnostic &finding, Sources &sources) {
  Style style = styleOf(finding.severity);
  auto [headline, more] = llvm::StringRef(finding.message).split('\n');
  terminal.write(describePlace(finding.range) + ": ", Style::Bold).write(labelOf(finding), style);
  terminal.write(" ").write(headline, Style::Bold).endLine();
  printSnippet(terminal, finding.range, style, '^', sources);
  if (!more.empty())
    for (llvm::StringRef line : llvm::split(more, '\n'))
      terminal.write("      = ", Style::Dim).write(line).endLine();
  for (const RelatedPlace &place : finding.related) {
    terminal.write("  " + describePlace(place.range) + ": ").write("note: ", Style::Blue);
    terminal.write(place.message).endLine();
    printSnippet(terminal, place.range, Style::Blue, '-', sources);
  }
  terminal.endLine();
}

void printFindings(Terminal terminal, llvm::ArrayRef<analysis::FileReport> reports, Sources &sources) {
  for (const Diagnostic &finding : analysis::findingsOf(reports))
    printFinding(terminal, finding, sources);
}

} // namespace tw::cli
