#include "cli/gate/SpeedTable.h"

#include "analysis/SourceText.h"
#include "cli/ReportJson.h"
#include "cli/Terminal.h"
#include "profiler/ProfileView.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

#include <array>

namespace tw::cli {
namespace {

using Outcome = SpeedRow::Outcome;

struct Wording {
  const char *key;
  const char *words;
  Style style;
};

Wording wordingOf(Outcome outcome) {
  constexpr std::array<Wording, 8> all = {{{"failed", "failed", Style::Red},
                                           {"slower", "slower", Style::Red},
                                           {"not-timed", "not timed", Style::Yellow},
                                           {"within-threshold", "slower within the threshold", Style::Yellow},
                                           {"faster", "faster", Style::Green},
                                           {"within-noise", "within noise", Style::Plain},
                                           {"new", "new", Style::Plain},
                                           {"unchanged", "unchanged", Style::Plain}}};
  return all[static_cast<size_t>(outcome)];
}

/// A code span, in which nothing is a link, a mention or markup, and which no character ends early.
std::string asCode(llvm::StringRef text) {
  std::string inner;
  for (char letter : analysis::validUtf8(text))
    inner += letter == '|' ? "\\|"
                           : std::string(1, letter == '`'    ? '\''
                                            : letter == '\\' ? '/'
                                                             : std::max<unsigned char>(letter, ' '));
  return inner.empty() ? "" : "`" + inner + "`";
}

std::string summaryOf(const SpeedTable &table) {
  std::map<Outcome, int> counts;
  for (const SpeedRow &row : table.rows)
    ++counts[row.outcome];
  auto parts = llvm::map_range(
      counts, [](const auto &count) { return std::to_string(count.second) + " " + wordingOf(count.first).words; });
  return counts.empty() ? "no kernel" : llvm::join(parts, ", ");
}

bool isSimulated(const SpeedTable &table) {
  return llvm::any_of(table.rows, [](const SpeedRow &row) { return row.margin && row.margin->isSimulated; });
}

std::string methodOf(const SpeedTable &table) {
  std::string rule = llvm::formatv("A kernel fails if it is over {0}% slower, and its whole 95% interval says slower.",
                                   llvm::format("%g", table.thresholdPercent));
  if (isSimulated(table))
    return "These are steps of the simulator, which say nothing of time. " + rule;
  return (table.device ? "Medians by CUPTI, in alternating turns on one GPU with a " + table.cache + " cache. " : "") +
         rule;
}

std::string timeOf(const SpeedTable &table, const SpeedRow &row, int64_t nanoseconds) {
  return row.margin && table.device ? profiler::formatTime(nanoseconds, *table.device) : "";
}

} // namespace

ExitCode SpeedTable::exitCode() const {
  auto has = [&](Outcome outcome) {
    return llvm::any_of(rows, [&](const SpeedRow &row) { return row.outcome == outcome; });
  };
  if (has(Outcome::Failed) || has(Outcome::Slower))
    return ExitCode::Findings;
  return has(Outcome::NotTimed) || rows.empty() ? ExitCode::Incomplete : ExitCode::Clean;
}

void SpeedTable::print() const {
  Terminal terminal = Terminal::out();
  for (const SpeedRow &row : rows) {
    if (row.outcome == Outcome::Unchanged)
      continue;
    terminal.write(row.path + ":" + llvm::Twine(row.line) + ": ").write(row.kernel, Style::Bold);
    terminal.write(row.values.empty() ? "" : " (" + row.values + ")", Style::Dim).write(": ");
    Wording wording = wordingOf(row.outcome);
    if (row.margin)
      terminal.write(timeOf(*this, row, row.beforeNanoseconds) + " → " + timeOf(*this, row, row.afterNanoseconds) +
                     ", ");
    terminal.write(row.margin ? row.margin->describe() : wording.words, wording.style);
    terminal.write(row.reason.empty() ? "" : ": " + row.reason).endLine();
  }
  for (const std::string &warning : warnings)
    terminal.write(warning, Style::Yellow).endLine();
  terminal.write(methodOf(*this), Style::Dim).endLine();
  terminal.write("against " + against + (device ? " on " + device->name : "") + ": " + summaryOf(*this),
                 exitCode() == ExitCode::Findings ? Style::Red
                 : exitCode() == ExitCode::Clean  ? Style::Green
                                                  : Style::Yellow);
  terminal.endLine();
}

void SpeedTable::writeMarkdown(llvm::raw_ostream &out) const {
  constexpr size_t shortHashLength = 10;
  out << "### Kernel speed against " << asCode(against) << " (" << commit.substr(0, shortHashLength) << ")\n\n";
  out << "**" << summaryOf(*this) << "**" << (device ? " on " + asCode(device->name) : "") << "\n\n";
  if (!rows.empty() && rows.front().outcome != Outcome::Unchanged)
    out << "| Result | Kernel | Values | Before | After | Change |\n|---|---|---|--:|--:|---|\n";
  for (const SpeedRow &row : rows) {
    if (row.outcome == Outcome::Unchanged)
      continue;
    const char *stress = row.outcome <= Outcome::Slower ? "**" : "";
    out << llvm::formatv("| {0}{1}{0} | {2} in {3} | {4} | {5} | {6} | {7} |\n", stress, wordingOf(row.outcome).words,
                         asCode(row.kernel), asCode(row.path), asCode(row.values),
                         timeOf(*this, row, row.beforeNanoseconds), timeOf(*this, row, row.afterNanoseconds),
                         row.margin ? row.margin->describe() : asCode(row.reason));
  }
  for (const std::string &warning : warnings)
    out << "\nWarning: " << asCode(warning) << "\n";
  out << "\n" << methodOf(*this) << " A kernel whose generated code is unchanged is not run.\n";
}

llvm::json::Object SpeedTable::toJson() const {
  llvm::json::Array listed;
  for (const SpeedRow &row : rows)
    listed.push_back(
        llvm::json::Object{{"path", jsonText(row.path)},
                           {"line", row.line},
                           {"kernel", jsonText(row.kernel)},
                           {"values", jsonText(row.values)},
                           {"outcome", wordingOf(row.outcome).key},
                           {"reason", jsonText(row.reason)},
                           {"beforeNanoseconds", row.margin ? llvm::json::Value(row.beforeNanoseconds) : nullptr},
                           {"afterNanoseconds", row.margin ? llvm::json::Value(row.afterNanoseconds) : nullptr},
                           {"margin", profiler::encode(row.margin)}});
  return llvm::json::Object{{"against", jsonText(against)},
                            {"commit", commit},
                            {"thresholdPercent", thresholdPercent},
                            {"device", profiler::encode(device)},
                            {"warnings", llvm::json::Array(warnings)},
                            {"rows", std::move(listed)}};
}

} // namespace tw::cli
