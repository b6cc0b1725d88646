// A page is a list of `##` sections, as docs/api/README.md describes them.
#include "analysis/ApiPages.h"

#include "language/UpstreamNames.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

#include <map>

using llvm::StringRef;

namespace tw::analysis {
namespace {

using syntax::Passing;

constexpr std::pair<StringRef, StringRef> pages[] = {
#include "analysis/ApiPages.inc"
};

constexpr StringRef passConfigs = "tilelang.PassConfigKey.";
constexpr int usualRank = 500;
constexpr int rareRank = 600;
constexpr int unsupportedRank = 700;

struct ParameterNote {
  StringRef fallback; ///< The default, as Python writes it.
  std::string text;
};

struct Section {
  StringRef heading;
  std::string prose;
  llvm::MapVector<StringRef, ParameterNote> notes;
  std::vector<std::pair<StringRef, StringRef>> rows; ///< Names and their meaning.
};

Section readSection(StringRef text) {
  auto [heading, body] = text.split('\n');
  Section section{heading};
  while (!body.empty()) {
    StringRef line;
    std::tie(line, body) = body.split('\n');
    if (line.starts_with("- `") && line.contains("`: ")) {
      size_t colon = line.find("`: ") + 1;
      std::string note = line.substr(colon + 2).str();
      for (; body.starts_with("  "); body = body.split('\n').second)
        note += body.split('\n').first.drop_front();
      for (StringRef parameter : codeSpansOf(line.take_front(colon)))
        section.notes[parameter.split('=').first] = {parameter.split('=').second, note};
    } else if (line.starts_with("| `")) {
      section.rows.push_back(line.trim("| ").split(" | "));
    } else if (!line.starts_with('|')) {
      section.prose += (line + "\n").str();
    }
  }
  section.prose = StringRef(section.prose).trim().str();
  return section;
}

/// The first is what comes before any heading.
std::vector<Section> readPage(StringRef text) {
  std::vector<Section> sections;
  for (StringRef part : llvm::split(text, "\n## "))
    sections.push_back(readSection(part));
  return sections;
}

/// Each parameter takes its note from the first of `sources` that has one.
std::vector<ApiParameter> parametersOf(StringRef signature, llvm::ArrayRef<const Section *> sources) {
  std::vector<ApiParameter> parameters;
  Passing passing = Passing::Either;
  for (StringRef part : llvm::split(signature, ", ")) {
    ApiParameter parameter{part.trim("*=").str(), part.str(), passing};
    if (part.starts_with('*')) {
      parameter.passing = part.starts_with("**") ? Passing::ExtraKeywords : Passing::ExtraPositional;
      passing = Passing::KeywordOnly;
    }
    const auto *source =
        llvm::find_if(sources, [&](const Section *each) { return each->notes.contains(parameter.name); });
    ParameterNote note = source == sources.end() ? ParameterNote() : (*source)->notes.lookup(parameter.name);
    parameter.note = note.text;
    if (part.ends_with('='))
      parameter.label += note.fallback.empty() ? "..." : note.fallback;
    if (!parameter.name.empty())
      parameters.push_back(std::move(parameter));
  }
  return parameters;
}

/// Puts the keywords that a name's own section describes before the `**options` that takes them.
std::string withDescribedKeywords(StringRef signature, const Section &section) {
  size_t options = signature.find("**");
  if (options == StringRef::npos || !section.rows.empty())
    return signature.str();
  std::string named = signature.take_front(options).str();
  for (StringRef name : llvm::make_first_range(section.notes))
    if (!signature.contains(name))
      named += (name + "=, ").str();
  return named + signature.substr(options).str();
}

std::vector<ApiEntry> readEntries() {
  std::map<StringRef, std::vector<Section>> sectionsOf;
  for (auto [stem, text] : pages)
    sectionsOf[stem] = readPage(text);
  const Section &overview = sectionsOf.at("README").front();
  llvm::SmallVector<StringRef> mostUsed = codeSpansOf(sectionsOf.at("README").at(1).prose);

  std::vector<ApiEntry> entries;
  std::vector<std::string> names;
  std::vector<std::array<const Section *, 3>> sources;
  for (const auto &[stem, sections] : sectionsOf) {
    auto add = [&](StringRef list, const Section &section, StringRef meaning) {
      for (StringRef name : codeSpansOf(list)) {
        names.push_back(((stem == "pass-configs" ? passConfigs : "") + name).str());
        entries.push_back({.name = names.back(),
                           .text = StringRef((meaning + "\n\n" + section.prose).str()).trim().str(),
                           .topic = stem,
                           .rank = stem == "internals" ? rareRank : usualRank});
        sources.push_back({&section, &sections.front(), &overview});
      }
    };
    for (const Section &section : sections) {
      add(section.heading, section, "");
      for (auto [list, meaning] : section.rows)
        add(list, section, meaning);
    }
  }
  for (auto [entry, support, notes] : llvm::zip_equal(entries, language::supportOf(names), sources)) {
    entry.support = support;
    entry.parameters = parametersOf(withDescribedKeywords(support.signature.value_or(""), *notes[0]), notes);
    if (const auto *place = llvm::find(mostUsed, entry.name); place != mostUsed.end())
      entry.rank = static_cast<int>(place - mostUsed.begin());
    else if (!support.isSupported && entry.parent() == "T")
      entry.rank = unsupportedRank;
  }
  llvm::stable_sort(entries, [](const ApiEntry &left, const ApiEntry &right) { return left.rank < right.rank; });
  return entries;
}

std::optional<ApiEntry> findEntry(llvm::function_ref<bool(const ApiEntry &)> matches) {
  const ApiEntry *found = llvm::find_if(allApiEntries(), matches);
  return found == allApiEntries().end() ? std::nullopt : std::optional(*found);
}

std::optional<ApiEntry> findExactly(StringRef name) {
  return findEntry([&](const ApiEntry &entry) { return entry.name == name; });
}

std::optional<ApiEntry> findVectorDType(StringRef name) {
  auto [element, lanes] = name.rsplit('x');
  std::optional<ApiEntry> entry = findExactly(element);
  if (!entry || !entry->support.isDType || !llvm::is_contained({"2", "4", "8", "16", "32", "64"}, lanes))
    return std::nullopt;
  entry->name = name;
  entry->text = ("A vector of " + lanes + " `" + element + "` values, held and moved as one.").str();
  return entry;
}

} // namespace

llvm::ArrayRef<ApiEntry> allApiEntries() {
  static const std::vector<ApiEntry> entries = readEntries();
  return entries;
}

std::string usualApiPath(StringRef path) {
  std::string dotted = (path + ".").str();
  StringRef rest = dotted;
  if (size_t at = rest.find(".PassConfigKey."); at != StringRef::npos)
    return ("tilelang" + rest.substr(at).drop_back()).str();
  if (size_t at = rest.find(".GemmWarpPolicy."); at != StringRef::npos)
    return ("T" + rest.substr(at).drop_back()).str();
  if (rest.consume_front("tilelang.language.") || rest.consume_front("tilelang.cuda.language."))
    return rest.empty() ? "T" : ("T." + rest.drop_back()).str();
  return path.str();
}

std::optional<ApiEntry> findApiEntry(StringRef path) {
  std::string usual = usualApiPath(path);
  if (std::optional<ApiEntry> entry = findExactly(usual))
    return entry;
  // As in the front end, a function that lies deeper in the package is known by its last part.
  auto [parent, name] = StringRef(usual).rsplit('.');
  if (parent == "T")
    return findVectorDType(usual);
  if (!parent.contains('.'))
    return std::nullopt;
  bool isInLanguage = parent.starts_with("T.") || parent.contains("intrinsics") || parent.ends_with("dtypes");
  return findEntry([&, name = name](const ApiEntry &entry) {
    return entry.lastName() == name && (entry.support.signature || entry.support.isDType) &&
           (isInLanguage || entry.parent() != "T");
  });
}

std::optional<ApiEntry> findPassConfig(StringRef key) {
  for (auto [member, text] : language::upstreamPassConfigs)
    if (text == key)
      return findExactly((passConfigs + member).str());
  return std::nullopt;
}

SignatureLabel signatureLabelOf(const ApiEntry &entry) {
  SignatureLabel label{entry.name + "("};
  bool hasStar = false;
  for (auto [index, parameter] : llvm::enumerate(entry.parameters)) {
    auto needsItsPlace = [](const ApiParameter &later) { return later.takesPosition() && !later.isIgnored(); };
    if (parameter.isIgnored() && llvm::none_of(llvm::drop_begin(entry.parameters, index), needsItsPlace))
      continue;
    label.text += label.spans.empty() ? "" : ", ";
    if (!hasStar && parameter.passing == Passing::KeywordOnly)
      label.text += "*, ";
    hasStar = !parameter.takesPosition();
    label.spans.push_back({&parameter, label.text.size(), label.text.size() + parameter.label.size()});
    label.text += parameter.label;
  }
  label.text += ")";
  return label;
}

std::string markdownOf(const ApiEntry &entry) {
  SignatureLabel label = signatureLabelOf(entry);
  std::string title = entry.support.signature ? label.text : entry.name;
  for (auto [member, key] : language::upstreamPassConfigs)
    if (entry.lastName() == member)
      title += (" = \"" + key + "\"").str();
  std::string markdown = "```python\n" + title + "\n```\n\n" + entry.text + "\n";

  std::string notes;
  std::string names;
  for (auto [index, span] : llvm::enumerate(label.spans)) {
    const std::string &note = span.parameter->note;
    if (note.empty())
      continue;
    if (std::string name = "`" + span.parameter->name + "`"; names != name)
      names += (names.empty() ? "" : ", ") + name;
    if (index + 1 == label.spans.size() || label.spans[index + 1].parameter->note != note)
      notes += "- " + std::exchange(names, "") + ": " + note + "\n";
  }
  if (!notes.empty())
    markdown += "\n" + notes;
  if (!entry.support.isSupported)
    markdown += entry.parent() == "T"
                    ? "\n**Tilewright does not support this.** A kernel that needs it is skipped as `unsupported`.\n"
                    : "\nTilewright does not evaluate this, which matters only if a kernel needs its value.\n";
  return markdown;
}

llvm::SmallVector<StringRef> codeSpansOf(StringRef markdown) {
  llvm::SmallVector<StringRef> spans;
  bool isInside = false;
  for (StringRef part : llvm::split(markdown, '`'))
    if (std::exchange(isInside, !isInside))
      spans.push_back(part);
  return spans;
}

} // namespace tw::analysis
