// `tl-analyze show`: the source, annotated with layouts, budgets and choices.
#include "cli/Show.h"

#include "analysis/Hints.h"
#include "cli/FindingsText.h"
#include "cli/ReportJson.h"
#include "cli/gate/Survey.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

using analysis::HintKind;

constexpr int barCells = 12;

Style colourOf(HintKind kind) {
  if (kind == HintKind::Buffer)
    return Style::Cyan;
  return kind == HintKind::Loop || kind == HintKind::Schedule ? Style::Magenta : Style::Green;
}

std::string padded(const std::string &text, int width) {
  return text + std::string(std::max(width - widthOf(text), 0) + 2, ' ');
}

/// A line for each buffer, in the order in which their lives begin.
void addColumns(Listing &listing, const passes::LaunchSummary &launch) {
  auto rangeOf = [](const passes::TmemBuffer &buffer) {
    return ColumnRange(buffer.firstColumn, buffer.firstColumn + buffer.slotColumns * buffer.slots);
  };
  std::vector<passes::TmemBuffer> buffers = launch.tmemBuffers;
  std::ranges::stable_sort(buffers, {}, [](const passes::TmemBuffer &buffer) { return buffer.liveFrom.begin.line; });
  int64_t whole = tmemColumns;
  for (const passes::TmemBuffer &buffer : buffers)
    whole = std::max(whole, rangeOf(buffer).second);
  for (const passes::TmemBuffer &buffer : buffers) {
    std::string life = !buffer.liveFrom.isKnown() ? "throughout"
                       : buffer.liveTo.isKnown()
                           ? llvm::formatv("lines {0}-{1}", buffer.liveFrom.begin.line, buffer.liveTo.begin.line).str()
                           : llvm::formatv("from line {0}", buffer.liveFrom.begin.line).str();
    listing.remarks.push_back(
        {launch.origin.range,
         {{"  " + drawColumns(rangeOf(buffer), whole) + "  ",
           rangeOf(buffer).second > tmemColumns ? Style::Red : Style::Blue},
          {buffer.name + " ", Style::Cyan},
          {describeColumns(rangeOf(buffer)) + ", " + (buffer.parent.empty() ? life : "over " + buffer.parent)}}});
  }
}

void addBudget(Listing &listing, const analysis::LaunchReport &launch, const Gpu &gpu) {
  constexpr int labelWidth = 9;
  constexpr int figureWidth = 22;
  const SourceRange &range = launch.summary.origin.range;
  listing.remarks.push_back({range, {{analysis::describeBlock(launch.summary), Style::Bold}}});
  for (const analysis::BudgetRow &row : analysis::budgetOf(launch, gpu)) {
    Style style = row.isTrouble ? Style::Red : Style::Blue;
    std::vector<Span> head = {{padded(row.label, labelWidth), Style::Bold}};
    if (row.share) {
      head.push_back({padded(drawBar(*row.share, barCells), barCells), style});
      head.push_back({padded(row.text, figureWidth), row.isTrouble ? style : Style::Plain});
    } else {
      head.push_back({padded(row.text, barCells + 2 + figureWidth), row.isTrouble ? style : Style::Plain});
    }
    head.push_back({nameOf(row.provenance).str(), Style::Dim});
    listing.remarks.push_back({range, std::move(head), row.parts});
    if (row.label == analysis::tensorLabel)
      addColumns(listing, launch.summary);
  }
}

Remark remarkOf(const Diagnostic &finding) {
  std::string places;
  for (const RelatedPlace &place : finding.related)
    places += llvm::formatv("{0}{1}: {2}", places.empty() ? "" : "\n",
                            analysis::describeLine(place.range, finding.range.file), place.message);
  for (const Fix &fix : finding.fixes)
    places += (places.empty() ? "fix: " : "\nfix: ") + fix.title;
  return {finding.range, {{labelOf(finding) + " ", styleOf(finding.severity)}, {finding.message, Style::Bold}}, places};
}

void printKernel(Terminal &terminal, const analysis::KernelReport &kernel, const analysis::Policy &policy,
                 Sources &sources) {
  printKernelHeading(terminal, kernel);
  terminal.endLine();
  printListing(terminal, annotate(kernel, analysis::findingsOf(kernel, policy)), sources);
}

class ShowCommand : public Command {
public:
  const char *name() const override { return "show"; }
  const char *summary() const override { return "Print the source with its layouts, budgets and instruction choices"; }

  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path_, "A Python file with kernels");
    arguments.flag("--no-ptxas", skipsPtxas_, "Estimate registers instead of asking ptxas");
    arguments.flag("--timings", showsTimings_, "With --format json, also report how long each stage took");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    llvm::Expected<Survey> survey =
        surveyFiles(FoundFile{path_, true}, options, skipsPtxas_ ? Stage::Compiled : Stage::Figures);
    if (!survey)
      return survey.takeError();
    const analysis::FileReport &report = survey->reports.front();
    if (report.kernels.empty() && report.diagnostics.empty())
      printError(describeNoKernel(path_));
    if (options.json) {
      printJson(toJson(report, {.hints = true, .timings = showsTimings_}));
      return exitCodeOf(report, options);
    }
    Terminal terminal = Terminal::out();
    for (const Diagnostic &finding :
         analysis::findingsOf(analysis::FileReport{.diagnostics = report.diagnostics, .policy = report.policy}))
      printFinding(terminal, finding, survey->sources);
    for (const analysis::KernelReport &kernel : report.kernels) {
      if (&kernel != &report.kernels.front())
        terminal.endLine();
      printKernel(terminal, kernel, report.policy, survey->sources);
    }
    return exitCodeOf(report, options);
  }

private:
  std::string path_;
  bool skipsPtxas_ = false;
  bool showsTimings_ = false;
};

} // namespace

std::string describeColumns(llvm::ArrayRef<ColumnRange> ranges) {
  std::vector<std::string> parts;
  for (auto [first, end] : ranges)
    parts.push_back(llvm::formatv("{0}-{1}", first, end - 1));
  return llvm::join(parts, ", ");
}

std::string drawColumns(llvm::ArrayRef<ColumnRange> ranges, int64_t whole) {
  constexpr int64_t cells = 32;
  std::string bar;
  for (int64_t cell = 0; cell < cells; ++cell) {
    bool isAllowed = cell * whole < tmemColumns * cells;
    bool isTaken = llvm::any_of(ranges, [&](ColumnRange range) {
      return range.first * cells < (cell + 1) * whole && cell * whole < range.second * cells;
    });
    bar += isTaken ? (isAllowed ? "█" : "▒") : isAllowed ? "·" : " ";
  }
  return bar;
}

Listing annotate(const analysis::KernelReport &kernel, llvm::ArrayRef<Diagnostic> findings) {
  Listing listing{.extent = kernel.extent};
  for (const analysis::LaunchReport &launch : kernel.launches)
    addBudget(listing, launch, *kernel.gpu);
  for (const analysis::Hint &hint : analysis::decisionHints(kernel))
    listing.remarks.push_back({hint.origin.range, {{hint.summary, colourOf(hint.kind)}}, hint.detail});
  for (const Diagnostic &finding : findings)
    listing.remarks.push_back(remarkOf(finding));
  return listing;
}

std::unique_ptr<Command> createShowCommand() { return std::make_unique<ShowCommand>(); }

} // namespace tw::cli
