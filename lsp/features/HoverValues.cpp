// What a name held, and where that came from.
#include "analysis/Hints.h"
#include "lsp/features/HoverParts.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::lsp {
namespace {

using analysis::KernelReport;
using language::Held;
using language::KernelValue;
using language::Sighting;
using language::ValueSource;
using llvm::StringRef;

constexpr size_t maxIngredients = 12;
constexpr int maxQuotedLines = 6;
constexpr size_t maxQuotedBytes = 600;

std::string describeSource(const KernelValue &value, const std::string &here) {
  std::string place = value.range.isKnown() ? " at " + analysis::describeLine(value.range, here) : "";
  switch (value.source) {
  case ValueSource::Flag:
  case ValueSource::Input:
    return "the command line";
  case ValueSource::Directive:
    return "the directive" + place;
  case ValueSource::Case:
    return "a case of pyproject.toml";
  case ValueSource::Record:
    return "a recorded call";
  case ValueSource::CallSite:
    return "the call" + place;
  case ValueSource::Autotune:
    return "an autotune config" + place;
  case ValueSource::Default:
    return "the default" + place;
  }
  llvm_unreachable("unknown source");
}

const KernelValue *givenValueOf(const KernelReport &kernel, const Sighting &sighting) {
  auto found = llvm::find_if(kernel.values, [&](const KernelValue &value) {
    return value.name == sighting.name && value.range == sighting.binding;
  });
  return found == kernel.values.end() ? nullptr : &*found;
}

std::string headline(const std::string &name, const Held &held) {
  if (held.kind == Held::Kind::Constant)
    return name + " = " + held.text;
  if (held.kind == Held::Kind::RunTime)
    return name + ": " + held.type + "  # run-time" + (held.text.empty() ? " value" : ", " + held.text);
  return name + "  # " + (held.text == name ? "has no value" : "depends on " + held.text + ", which has no value");
}

/// The constants that an assignment reads, in source order.
std::vector<std::string> ingredientsOf(const KernelReport &kernel, const Sighting &derived) {
  std::map<Position, std::string> found;
  for (const Sighting &other : kernel.evaluation->sightings) {
    if (other.binding == derived.binding || other.values.size() != 1 || other.values[0].kind != Held::Kind::Constant)
      continue;
    auto place = llvm::find_if(other.places, [&](const SourceRange &each) { return covers(derived.binding, each); });
    if (place == other.places.end())
      continue;
    const KernelValue *given = givenValueOf(kernel, other);
    found[place->begin] =
        headline(other.name, other.values[0]) + (given ? "  # from " + describeSource(*given, kernel.range.file) : "");
  }
  auto lines = llvm::make_second_range(found);
  return {lines.begin(), std::next(lines.begin(), static_cast<ptrdiff_t>(std::min(found.size(), maxIngredients)))};
}

/// Without the indentation of its first line. Empty if it is too long to help.
std::string quote(const Snapshot &snapshot, const SourceRange &statement) {
  StringRef text = textOf(snapshot, statement);
  if (statement.end.line - statement.begin.line >= maxQuotedLines || text.size() > maxQuotedBytes)
    return "";
  StringRef indentation = snapshot.source.line(statement.begin.line).take_while(llvm::isSpace);
  std::vector<StringRef> lines;
  for (StringRef line : llvm::split(text, '\n')) {
    line.consume_front(indentation);
    lines.push_back(line.rtrim());
  }
  return llvm::join(lines, "\n");
}

} // namespace

void describeValue(const Snapshot &snapshot, Seen seen, Markup &out) {
  const Sighting &sighting = *seen.sighting;
  std::vector<std::string> lines;
  for (const Held &held : sighting.values)
    if (held.kind != Held::Kind::Buffer)
      lines.push_back(headline(sighting.name, held));
  std::string headlines = llvm::join(lines, "\n");
  out.addBlock(headlines + (sighting.hasMoreValues ? "\n..." : ""), "python");
  if (lines.size() > 1)
    out.addParagraph("It held each of these in turn, in the rounds of a loop or the calls of a function.");
  if (const KernelValue *given = givenValueOf(*seen.kernel, sighting))
    return out.addParagraph("From " + describeSource(*given, snapshot.path()) + ".");
  if (sighting.values[0].kind == Held::Kind::Missing)
    out.addParagraph("Give one above the kernel: `# <typecheck> " + sighting.values[0].text + "=...`");
  if (!sighting.binding.isKnown() || sighting.binding.file != snapshot.path())
    return;
  std::string line = analysis::describeLine(sighting.binding, snapshot.path());
  std::string definition = quote(snapshot, sighting.binding);
  if (definition.empty() || definition == sighting.name || definition == headlines)
    return out.addParagraph("Bound at " + line + ".");
  out.addParagraph("From " + line + ":");
  out.addBlock(definition, "python");
  if (std::vector<std::string> ingredients = ingredientsOf(*seen.kernel, sighting); !ingredients.empty()) {
    out.addParagraph("where");
    out.addBlock(llvm::join(ingredients, "\n"), "python");
  }
}

void describeKernel(const KernelReport &kernel, Markup &out) {
  std::string status = kernel.status == analysis::Status::NeedsValues   ? "needs values to be compiled"
                       : kernel.status == analysis::Status::Failed      ? "does not compile"
                       : kernel.status == analysis::Status::Unsupported ? "is not supported yet"
                                                                        : "is compiled";
  out.addParagraph("Kernel `" + kernel.name + "` " + status + " for " + analysis::describeTarget(kernel) + ".");
  std::vector<std::string> lines;
  lines.reserve(kernel.values.size());
  for (const KernelValue &value : kernel.values)
    lines.push_back(value.name + " = " + value.text + "  # from " + describeSource(value, kernel.range.file));
  if (!lines.empty())
    out.addBlock(llvm::join(lines, "\n"), "python");
}

} // namespace tw::lsp
