#include "lsp/features/Lenses.h"

#include "analysis/Hints.h"
#include "analysis/Lowering.h"
#include "language/Options.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::lsp {
namespace {

using analysis::KernelReport;
using analysis::Status;
using language::ValueSource;

constexpr size_t maxValuesLength = 60;
constexpr size_t maxLaunchesShown = 3;

const language::Choice *choiceOf(llvm::ArrayRef<language::Choice> choices, llvm::StringRef key) {
  const auto *found = llvm::find_if(choices, [&](const language::Choice &choice) { return choice.kernel == key; });
  return found == choices.end() ? nullptr : found;
}

/// The card is named only if it is not the target's usual one.
std::string targetTitle(const KernelReport &kernel) {
  std::string title = analysis::describeTarget(kernel);
  std::string card = " on " + kernel.gpu->name.str();
  return findTarget(kernel.gpu->target) == kernel.gpu ? title.erase(title.find(card), card.size()) : title;
}

/// The values of the source that counts most come first, and it is the one that is named.
std::string valuesTitle(const KernelReport &kernel, const language::Choice *choice) {
  bool isLost = llvm::any_of(kernel.diagnostics,
                             [](const Diagnostic &finding) { return finding.message == language::lostOptionNotice; });
  llvm::StringRef option = choice && !isLost ? llvm::StringRef(choice->option) : "";
  std::string remark = isLost ? " (the chosen values are gone)" : option.empty() ? "" : " (chosen)";
  if (kernel.status == Status::NeedsValues)
    return "needs values" + remark;
  if (kernel.values.empty())
    return "no values" + remark;
  auto values = llvm::to_vector(llvm::make_pointer_range(kernel.values));
  std::ranges::stable_sort(values, {}, [&](const language::KernelValue *value) {
    return std::pair(!option.starts_with(nameOf(value->source)), value->source);
  });
  auto texts = llvm::map_range(values, [](const auto *value) { return value->name + "=" + value->text; });
  const language::KernelValue &first = *values.front();
  std::string source = "by default";
  if (first.source == ValueSource::Autotune)
    source = "from an autotune config";
  else if (first.source == ValueSource::Record)
    source = "from a recorded call";
  else if (first.source != ValueSource::Default)
    source = "from " + (first.range.isKnown() ? analysis::describeLine(first.range, kernel.range.file)
                                              : "a " + nameOf(first.source).str());
  return shortenValues(llvm::join(texts, ", "), maxValuesLength) + " " + source + remark;
}

std::string budgetTitle(const KernelReport &kernel, bool isStale) {
  if (kernel.launches.empty())
    return kernel.status == Status::Failed        ? "not compiled: it has an error"
           : kernel.status == Status::Unsupported ? "not compiled: not supported here yet"
                                                  : "";
  std::vector<std::string> launches;
  for (const analysis::LaunchReport &launch : llvm::ArrayRef(kernel.launches).take_front(maxLaunchesShown)) {
    launches.push_back(llvm::formatv("shared {0} of {1}, {2}{3} registers", formatBytes(launch.summary.sharedBytes),
                                     formatBytes(kernel.gpu->maxSharedBytesPerBlock()), launch.ptxas ? "" : "~",
                                     launch.registers()));
    if (launch.ptxas && launch.ptxas->spillBytes > 0)
      launches.back() += ", spills " + formatBytes(launch.ptxas->spillBytes);
    launches.back() += ", " + formatCount(launch.occupancy(*kernel.gpu).blocksPerSm, "block") + "/SM";
  }
  if (kernel.launches.size() > maxLaunchesShown)
    launches.emplace_back("...");
  return llvm::join(launches, "; ") + (isStale ? " (before the error)" : "");
}

/// The last good report stands for a kernel that now fails, unless that is with other values or for another card.
const KernelReport *reportToDescribe(const Snapshot &snapshot, const KernelReport &shown) {
  auto isSame = [](const language::KernelValue &left, const language::KernelValue &right) {
    return left.name == right.name && left.text == right.text;
  };
  bool isBroken = llvm::any_of(snapshot.report.diagnostics,
                               [](const Diagnostic &finding) { return finding.code == Code::SyntaxError; });
  for (const KernelReport &fresh : snapshot.report.kernels)
    if (fresh.range.begin.line == shown.range.begin.line &&
        (fresh.gpu != shown.gpu || (!isBroken && !std::ranges::equal(fresh.values, shown.values, isSame))))
      return &fresh;
  return &shown;
}

bool hasIr(const Snapshot &snapshot, const KernelReport &kernel) {
  return !kernel.launches.empty() ? !snapshot.isCurrent || !snapshot.isStale(kernel) : kernel.isChecked;
}

} // namespace

std::vector<KeyedKernel> keyedKernelsOf(const Snapshot &snapshot) {
  std::vector<KeyedKernel> kernels;
  std::vector<std::string> names;
  for (const KernelReport *kernel : snapshot.kernelsToShow()) {
    names.push_back(kernel->name);
    kernels.push_back({language::kernelKey(names, names.size() - 1), reportToDescribe(snapshot, *kernel)});
  }
  return kernels;
}

std::optional<KeyedKernel> kernelAt(const Snapshot &snapshot, int line) {
  std::vector<KeyedKernel> kernels = keyedKernelsOf(snapshot);
  for (const KeyedKernel &kernel : llvm::reverse(kernels))
    if (kernel.report->extent.begin.line <= line && line <= analysis::lastLineOf(kernel.report->extent))
      return kernel;
  SourceRange lines = statementLinesAt(snapshot, line);
  for (const KeyedKernel &kernel : kernels)
    if (llvm::any_of(kernel.report->sites,
                     [&](const cuda::Site &site) { return analysis::comesFrom(site.origin, lines); }))
      return kernel;
  return std::nullopt;
}

SourceRange statementLinesAt(const Snapshot &snapshot, int line) {
  SourceRange lines{snapshot.path(), {line, 1}, {line, 1}};
  size_t begin = snapshot.source.lineStart(line);
  size_t end = snapshot.source.lineStart(line + 1);
  syntax::walk(*snapshot.tree().root, [&](const syntax::Node &node) {
    if (node.kind < syntax::Kind::Block || node.end <= begin || node.begin >= end)
      return false;
    if (node.is(syntax::Kind::Block))
      return true;
    int last = analysis::lastLineOf(node.range());
    for (const syntax::Node *child : node.children)
      if (child && child->is(syntax::Kind::Block) && !child->children.empty())
        last = std::min(last, (*child)[0].range().begin.line - 1);
    if (line <= last)
      lines = {snapshot.path(), {node.range().begin.line, 1}, {last, 1}};
    return true;
  });
  return lines;
}

std::vector<KernelCommand> lensesOf(const Snapshot &snapshot, llvm::ArrayRef<language::Choice> choices) {
  std::vector<KernelCommand> lenses;
  for (const KeyedKernel &kernel : keyedKernelsOf(snapshot)) {
    const KernelReport &report = *kernel.report;
    auto add = [&](std::string title, llvm::StringRef name) {
      if (!title.empty() && report.range.isKnown())
        lenses.push_back({std::move(title), name, kernel.key, report.range});
    };
    const language::Choice *choice = choiceOf(choices, kernel.key);
    add(targetTitle(report), chooseTargetCommand);
    add(valuesTitle(report, choice), chooseValuesCommand);
    add(budgetTitle(report, snapshot.isStale(report)), showBudgetCommand);
    add(hasIr(snapshot, report) ? "Show lowering" : "", showLoweringCommand);
    add(choice ? "Reset" : "", resetChoicesCommand);
  }
  return lenses;
}

std::vector<KernelCommand> commandsAt(const Snapshot &snapshot, llvm::ArrayRef<language::Choice> choices, int line) {
  std::optional<KeyedKernel> kernel = kernelAt(snapshot, line);
  if (!kernel)
    return {};
  const KernelReport &report = *kernel->report;
  std::vector<KernelCommand> commands;
  auto add = [&](const llvm::Twine &title, llvm::StringRef name) -> KernelCommand & {
    return commands.emplace_back(KernelCommand{title.str(), name, kernel->key, report.range});
  };
  if (line != report.range.begin.line) {
    SourceRange lines = statementLinesAt(snapshot, line);
    auto isThere = [&](const auto &item) { return analysis::comesFrom(item.origin, lines); };
    auto isBlamed = [&](const Diagnostic &finding) { return analysis::comesFrom({finding.range, {}}, lines); };
    if (hasIr(snapshot, report) && (llvm::any_of(report.sites, isThere) || llvm::any_of(report.notes, isThere) ||
                                    llvm::any_of(report.diagnostics, isBlamed)))
      add("Show the lowering of this statement", showLoweringCommand).line = line;
    return commands;
  }
  const language::Choice *choice = choiceOf(choices, kernel->key);
  add("Choose the target: now " + targetTitle(report), chooseTargetCommand);
  add("Choose the values: now " + valuesTitle(report, choice), chooseValuesCommand);
  if (!report.launches.empty())
    add("Show the budget of `" + report.name + "`", showBudgetCommand);
  if (hasIr(snapshot, report))
    add("Show the lowering of `" + report.name + "`", showLoweringCommand);
  if (choice)
    add("Reset the chosen values and target", resetChoicesCommand);
  return commands;
}

std::string describeBudget(const KernelReport &kernel) {
  std::string text = "`" + kernel.name + "` for " + analysis::describeTarget(kernel);
  for (const analysis::Hint &hint : analysis::overviewHints(kernel))
    if (hint.kind == analysis::HintKind::Launch)
      text += "\n" + hint.detail;
  if (!kernel.launches.empty())
    return text;
  for (const Diagnostic &finding : analysis::findingsOf(kernel, {}))
    if (finding.severity == Severity::Error || finding.code == Code::Unsupported || finding.code == Code::NeedsValues)
      return text + " was not compiled: " + analysis::describeLine(finding.range, kernel.range.file) + ": " +
             finding.message;
  return text + " was not compiled: it has a syntax error";
}

std::string shortenValues(llvm::StringRef values, size_t limit) {
  llvm::StringRef line = values.take_until([](char letter) { return letter == '\n' || letter == '\r'; });
  if (line.size() == values.size() && line.size() <= limit)
    return line.str();
  line = line.take_front(limit);
  return line.substr(0, line.rfind(", ")).str() + " ...";
}

} // namespace tw::lsp
