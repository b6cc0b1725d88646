#include "analysis/Hints.h"

#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <array>
#include <map>

namespace tw::analysis {
namespace {

std::string describeSource(const language::KernelValue &value, const std::string &here) {
  std::string source = nameOf(value.source).str();
  if (value.range.isKnown() && value.source != language::ValueSource::Default &&
      value.source != language::ValueSource::Record)
    source += ", " + describeLine(value.range, here);
  return source;
}

llvm::StringRef describeLimit(const Occupancy &occupancy) {
  if (occupancy.limit == "shared")
    return "shared memory";
  if (occupancy.limit == "tmem")
    return "tensor memory";
  return occupancy.limit == "blocks" ? "the SM's block slots" : occupancy.limit;
}

/// The largest first. Barriers and the like are summed.
std::string describeBuffers(const passes::LaunchSummary &launch) {
  constexpr size_t mostNamed = 8;
  constexpr int64_t leastNamedBytes = 256;
  auto sizeOf = [](const passes::SharedBuffer &buffer) { return buffer.slotBytes * buffer.slots; };
  std::vector<passes::SharedBuffer> buffers = launch.buffers;
  std::ranges::stable_sort(buffers, std::greater(), sizeOf);

  std::vector<std::string> parts;
  int64_t totalBytes = 0;
  int64_t otherBytes = 0;
  for (const passes::SharedBuffer &buffer : buffers) {
    totalBytes += sizeOf(buffer);
    if (parts.empty() || (parts.size() < mostNamed && sizeOf(buffer) >= leastNamedBytes))
      parts.push_back(buffer.name + " " + formatBytes(sizeOf(buffer)));
    else
      otherBytes += sizeOf(buffer);
  }
  if (otherBytes > 0)
    parts.push_back("others " + formatBytes(otherBytes));
  std::string text = llvm::join(parts, ", ");
  if (totalBytes > launch.sharedBytes)
    text += "; reuse saves " + formatBytes(totalBytes - launch.sharedBytes);
  return text;
}

/// An author's role is named after its threads.
bool isByHand(const passes::Role &role) { return llvm::StringRef(role.name).starts_with("threads "); }

std::string describeRegisterSplit(const passes::LaunchSummary &launch) {
  std::vector<std::string> parts;
  for (const passes::Role &role : launch.roles)
    if (role.registers)
      parts.push_back(llvm::formatv(isByHand(role) ? "{1} in {0}" : "{0} {1}", role.name, *role.registers));
  return parts.empty() ? "" : "at the start; then " + llvm::join(parts, ", ");
}

HintKind kindOf(passes::Note::Kind kind) {
  switch (kind) {
  case passes::Note::Kind::Buffer:
    return HintKind::Buffer;
  case passes::Note::Kind::Copy:
    return HintKind::Copy;
  case passes::Note::Kind::Gemm:
    return HintKind::Gemm;
  case passes::Note::Kind::Reduce:
    return HintKind::Reduce;
  case passes::Note::Kind::Loop:
    return HintKind::Loop;
  case passes::Note::Kind::Schedule:
    return HintKind::Schedule;
  }
  llvm_unreachable("unknown kind of note");
}

/// Takes the distinct hints of one construct.
void nameCallsWhereTheyDiffer(std::vector<Hint> &hints) {
  for (Hint &hint : hints) {
    auto differs = [&](const Hint &other) { return other.kind == hint.kind && other.origin != hint.origin; };
    if (!hint.origin.calls.empty() && llvm::any_of(hints, differs))
      hint.summary += " (call at " + describeLine(hint.origin.calls.back(), hint.origin.range.file) + ")";
  }
}

Hint launchHint(const LaunchReport &launch, const Gpu &gpu) {
  Occupancy occupancy = launch.occupancy(gpu);
  std::string bytes = formatBytes(launch.summary.sharedBytes);
  llvm::StringRef used = bytes;
  used.consume_back(" KiB");
  std::string summary =
      llvm::formatv("shared {0} of {1}, {2}{3} registers", used, formatBytes(gpu.maxSharedBytesPerBlock()),
                    launch.ptxas ? "" : "~", launch.registers());
  if (launch.summary.tmemColumns != 0)
    summary += llvm::formatv(", tensor memory {0} of {1} columns", launch.summary.tmemColumns, tmemColumns);
  if (launch.ptxas && launch.ptxas->spillBytes > 0)
    summary += ", spills " + formatBytes(launch.ptxas->spillBytes);
  summary += llvm::formatv(", {0}/SM (limit: {1})", formatCount(occupancy.blocksPerSm, "block"), occupancy.limit);

  std::vector<std::string> lines = {describeBlock(launch.summary)};
  for (const BudgetRow &row : budgetOf(launch, gpu))
    lines.push_back(llvm::formatv("{0}: {1} ({2}){3}{4}", row.label, row.text, nameOf(row.provenance),
                                  row.parts.empty() ? "" : " · ", row.parts));
  return {HintKind::Launch, launch.summary.origin, summary, llvm::join(lines, "\n")};
}

} // namespace

llvm::StringRef nameOf(Provenance provenance) {
  constexpr std::array names = {"computed", "estimated", "ptxas"};
  return names[static_cast<size_t>(provenance)];
}

llvm::StringRef nameOf(HintKind kind) {
  constexpr std::array names = {"buffer", "copy", "gemm", "reduce", "loop", "schedule", "launch", "kernel"};
  return names[static_cast<size_t>(kind)];
}

std::vector<BudgetRow> budgetOf(const LaunchReport &launch, const Gpu &gpu) {
  auto share = [](int64_t used, int64_t allowed) { return static_cast<double>(used) / static_cast<double>(allowed); };
  const passes::LaunchSummary &summary = launch.summary;
  int threads = std::max(summary.threads, 1);
  int64_t sharedLimit = gpu.maxSharedBytesPerBlock();
  int registerLimit = std::max(registerBudget(threads, 1), 1);
  Occupancy occupancy = launch.occupancy(gpu);

  std::vector<BudgetRow> rows;
  rows.push_back({"shared", formatBytes(summary.sharedBytes) + " of " + formatBytes(sharedLimit),
                  share(summary.sharedBytes, sharedLimit), Provenance::Computed, summary.sharedBytes > sharedLimit,
                  describeBuffers(summary)});
  if (summary.tmemColumns != 0)
    rows.push_back({tensorLabel.str(), llvm::formatv("{0} of {1} columns", summary.tmemColumns, tmemColumns),
                    share(summary.tmemColumns, tmemColumns), Provenance::Computed, summary.tmemColumns > tmemColumns});
  rows.push_back({"registers", llvm::formatv("{0} of {1} per thread", launch.registers(), registerLimit),
                  share(launch.registers(), registerLimit), launch.ptxas ? Provenance::Ptxas : Provenance::Estimated,
                  launch.registers() > registerLimit, describeRegisterSplit(summary)});
  if (launch.ptxas) {
    int64_t spills = launch.ptxas->spillBytes;
    rows.push_back({"spills", spills > 0 ? formatBytes(spills) + " per thread" : "none", std::nullopt,
                    Provenance::Ptxas, spills > 0});
    for (const std::string &warning : launch.ptxas->warnings)
      rows.push_back({"remark", warning, std::nullopt, Provenance::Ptxas, true});
  }
  rows.push_back({"blocks/SM", llvm::formatv("{0}, limited by {1}", occupancy.blocksPerSm, describeLimit(occupancy)),
                  std::nullopt, launch.ptxas ? Provenance::Computed : Provenance::Estimated,
                  occupancy.blocksPerSm == 0});
  return rows;
}

std::string describeLine(const SourceRange &place, const std::string &here) {
  if (place.file == here)
    return llvm::formatv("line {0}", place.begin.line);
  return llvm::formatv("{0}:{1}", llvm::sys::path::filename(place.file), place.begin.line);
}

std::string describeBlock(const passes::LaunchSummary &launch) {
  std::string text = llvm::formatv("grid {0}, {1}", launch.grid, formatCount(launch.threads, "thread"));
  for (auto [index, role] : llvm::enumerate(launch.roles))
    text +=
        (index == 0 ? ": " : ", ") + (isByHand(role) ? "a role in " : std::to_string(role.threads) + " ") + role.name;
  return text;
}

std::string describeTarget(const KernelReport &kernel) {
  std::string reason = kernel.targetReason == "default"  ? "assumed"
                       : kernel.targetReason == "choice" ? "chosen"
                                                         : "from the " + kernel.targetReason;
  return llvm::formatv("{0} on {1} ({2})", kernel.gpu->target, kernel.gpu->name, reason);
}

std::vector<std::string> describeValues(const KernelReport &kernel) {
  std::vector<std::pair<std::string, std::vector<std::string>>> groups;
  std::vector<language::KernelValue> values = kernel.values;
  std::ranges::stable_sort(values, {}, &language::KernelValue::source);
  for (const language::KernelValue &value : values) {
    std::string source = describeSource(value, kernel.range.file);
    auto group = llvm::find_if(groups, [&](const auto &entry) { return entry.first == source; });
    if (group == groups.end())
      group = groups.insert(group, {source, {}});
    group->second.push_back(value.name + "=" + value.text);
  }
  std::vector<std::string> entries;
  entries.reserve(groups.size());
  for (const auto &[source, assignments] : groups)
    entries.push_back(llvm::formatv("{0} ({1})", llvm::join(assignments, ", "), source));
  return entries;
}

int lastLineOf(const SourceRange &range) {
  return std::max(range.begin.line, range.end.line - (range.end.column <= 1 ? 1 : 0));
}

std::vector<Hint> decisionHints(const KernelReport &kernel) {
  std::map<SourceRange, std::vector<Hint>> byConstruct;
  for (const passes::Note &note : kernel.notes) {
    if (!note.origin.range.isKnown())
      continue;
    std::vector<Hint> &hints = byConstruct[note.origin.range];
    if (llvm::none_of(hints, [&](const Hint &hint) { return hint.summary == note.summary; }))
      hints.push_back({kindOf(note.kind), note.origin, note.summary, note.detail});
  }
  std::vector<Hint> all;
  for (std::vector<Hint> &hints : llvm::make_second_range(byConstruct)) {
    nameCallsWhereTheyDiffer(hints);
    llvm::append_range(all, hints);
  }
  return all;
}

std::vector<Hint> overviewHints(const KernelReport &kernel) {
  std::vector<Hint> hints = {
      {HintKind::Kernel, {kernel.range}, describeTarget(kernel), llvm::join(describeValues(kernel), "\n")}};
  for (const LaunchReport &launch : kernel.launches)
    hints.push_back(launchHint(launch, *kernel.gpu));
  return hints;
}

} // namespace tw::analysis
