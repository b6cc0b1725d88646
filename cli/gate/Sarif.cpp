#include "analysis/Rules.h"
#include "cli/ReportJson.h"
#include "cli/gate/Formats.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <map>

namespace tw::cli {
namespace {

using llvm::json::Array;
using llvm::json::Object;

Array only(Object object) {
  Array array;
  array.push_back(std::move(object));
  return array;
}

const char *levelOf(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

/// In a message of SARIF, `[text](target)` is a link.
Object messageOf(llvm::StringRef text) {
  std::string plain;
  for (auto [index, letter] : llvm::enumerate(text))
    plain += letter == ']' && text.substr(index + 1).starts_with("(") ? "] " : std::string(1, letter);
  return Object{{"text", jsonText(plain)}};
}

Object artifactOf(llvm::StringRef file) {
  std::string path = pathForService(file);
  std::string uri;
  for (char letter : path)
    uri += llvm::isAlnum(letter) || llvm::StringRef("/-._~").contains(letter)
               ? std::string(1, letter)
               : "%" + llvm::toHex(llvm::StringRef(&letter, 1));
  return path.starts_with('/') ? Object{{"uri", "file://" + uri}} : Object{{"uri", uri}, {"uriBaseId", "%SRCROOT%"}};
}

Object regionOf(const SourceRange &range) {
  Position begin = std::max(range.begin, Position{1, 1});
  Position end = std::max(range.end, begin);
  return Object{{"startLine", begin.line},
                {"startColumn", std::max(begin.column, 1)},
                {"endLine", end.line},
                {"endColumn", std::max(end.column, 1)}};
}

Object locationOf(const SourceRange &range) {
  return Object{
      {"physicalLocation", Object{{"artifactLocation", artifactOf(range.file)}, {"region", regionOf(range)}}}};
}

Object fixOf(const Fix &fix) {
  std::map<std::string, Array> replacements;
  for (const Edit &edit : fix.edits)
    replacements[edit.range.file].push_back(
        Object{{"deletedRegion", regionOf(edit.range)}, {"insertedContent", Object{{"text", jsonText(edit.text)}}}});
  Array changes;
  for (auto &[file, edits] : replacements)
    changes.push_back(Object{{"artifactLocation", artifactOf(file)}, {"replacements", std::move(edits)}});
  return Object{{"description", messageOf(fix.title)}, {"artifactChanges", std::move(changes)}};
}

Object ruleOf(Code code) {
  llvm::StringRef page = analysis::pageOf(code);
  return Object{{"id", nameOf(code)},
                {"shortDescription", Object{{"text", meaningOf(code)}}},
                {"help", Object{{"text", page}, {"markdown", page}}},
                {"defaultConfiguration", Object{{"level", levelOf(defaultSeverity(code))}}}};
}

Object resultOf(const Diagnostic &finding, int64_t rule) {
  Array related, fixes;
  for (auto [index, place] : llvm::enumerate(finding.related)) {
    Object location = locationOf(place.range);
    location["id"] = static_cast<int64_t>(index);
    location["message"] = messageOf(place.message);
    related.push_back(std::move(location));
  }
  for (const Fix &fix : finding.fixes)
    if (!fix.edits.empty() && !llvm::is_contained(fixes, llvm::json::Value(fixOf(fix))))
      fixes.push_back(fixOf(fix));
  return Object{{"ruleId", nameOf(finding.code)},
                {"ruleIndex", rule},
                {"level", levelOf(finding.severity)},
                {"message", messageOf(finding.message)},
                {"locations", only(locationOf(finding.range))},
                {"relatedLocations", std::move(related)},
                {"fixes", std::move(fixes)}};
}

} // namespace

void writeSarif(llvm::raw_ostream &out, llvm::ArrayRef<Diagnostic> findings, const std::vector<bool> &areOld,
                int exitCode) {
  Array rules, results;
  std::map<Code, int64_t> indices;
  for (auto [index, finding] : llvm::enumerate(findings)) {
    auto [rule, isNew] = indices.try_emplace(finding.code, rules.size());
    if (isNew)
      rules.push_back(ruleOf(finding.code));
    Object result = resultOf(finding, rule->second);
    if (!areOld.empty())
      result["baselineState"] = areOld[index] ? "unchanged" : "new";
    results.push_back(std::move(result));
  }
  Object driver{{"name", "Tilewright"}, {"version", TILEWRIGHT_VERSION}, {"rules", std::move(rules)}};
  Object run{{"tool", Object{{"driver", std::move(driver)}}},
             {"invocations", only(Object{{"executionSuccessful", exitCode <= 3}, {"exitCode", exitCode}})},
             {"columnKind", "unicodeCodePoints"},
             {"results", std::move(results)}};
  llvm::json::Value log = Object{{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
                                 {"version", "2.1.0"},
                                 {"runs", only(std::move(run))}};
  out << llvm::formatv("{0:2}\n", log);
}

} // namespace tw::cli
