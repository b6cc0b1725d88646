// `tl-analyze memory`: shared and tensor memory by offset and lifetime, and registers by buffer and role.
#include "analysis/Hints.h"
#include "cli/Anatomy.h"
#include "cli/Show.h"
#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::cli {
namespace {

using anatomy::MemoryMap;

constexpr int64_t mapCells = 24;

std::vector<Span> headings(std::initializer_list<const char *> titles) {
  std::vector<Span> row;
  for (const char *title : titles)
    row.push_back({title, Style::Dim});
  return row;
}

std::string describeLines(const MemoryMap &map, int first, int last) {
  int from = map.statements[first].begin.line;
  int to = map.statements[last].begin.line;
  return from == to ? std::to_string(from) : llvm::formatv("{0}-{1}", from, to).str();
}

/// Its place among the bytes that the block uses, or may use if those are more.
std::string drawExtent(const MemoryMap &map, const MemoryMap::Shared &shared) {
  int64_t whole = std::max(map.sharedBytes, map.limitBytes);
  int64_t first = std::min((shared.offsetBytes * mapCells + whole / 2) / whole, mapCells - 1);
  int64_t end = std::max((shared.endBytes() * mapCells + whole / 2) / whole, first + 1);
  std::string bar;
  for (int64_t cell = 0; cell < mapCells; ++cell) {
    bool isAllowed = cell * whole < map.limitBytes * mapCells;
    bar += cell < first || cell >= end ? (isAllowed ? "·" : " ") : isAllowed ? "█" : "▒";
  }
  return bar;
}

void printShared(Terminal &terminal, const MemoryMap &map) {
  bool isOver = map.sharedBytes > map.limitBytes;
  terminal.write("Shared memory: ", Style::Bold)
      .write(formatBytes(map.sharedBytes) + " of " + formatBytes(map.limitBytes) +
                 (isOver ? ", " + formatBytes(map.sharedBytes - map.limitBytes) + " too much" : ""),
             isOver ? Style::Red : Style::Plain)
      .write(" (computed)", Style::Dim)
      .endLine();
  if (map.shared.empty())
    return;
  std::vector<std::vector<Span>> rows = {headings({"buffer", "offset", "size", "lines", "", ""})};
  for (const MemoryMap::Shared &shared : map.shared) {
    auto others = llvm::map_range(shared.sharesWith, [&](int other) { return map.shared[other].buffer.name; });
    rows.push_back(
        {{shared.buffer.name, Style::Cyan},
         {std::to_string(shared.offsetBytes)},
         {formatBytes(shared.tileBytes) + (shared.slots == 1 ? "" : " x " + formatCount(shared.slots, "stage"))},
         {describeLines(map, shared.first, shared.last)},
         {drawExtent(map, shared), shared.endBytes() > map.limitBytes ? Style::Red : Style::Blue},
         {others.empty() ? shared.buffer.type : "shares bytes with " + llvm::join(others, ", "), Style::Dim}});
  }
  printTable(terminal, rows);
  terminal.pad(2)
      .write(llvm::formatv("buffers {0} + barriers {1} + padding {2} - reuse {3}", formatBytes(map.bufferBytes),
                           formatBytes(map.barrierBytes), formatBytes(map.paddingBytes), formatBytes(map.reusedBytes)),
             Style::Dim)
      .endLine();
}

void printTensor(Terminal &terminal, const MemoryMap &map) {
  int64_t whole = tmemColumns;
  for (const MemoryMap::Tensor &tensor : map.tensor)
    whole = std::max(whole, tensor.spans.back().firstColumn + tensor.spans.back().columns);
  terminal.write("Tensor memory: ", Style::Bold)
      .write(llvm::formatv("{0} of {1} columns", map.tensorColumns, tmemColumns),
             whole > tmemColumns ? Style::Red : Style::Plain)
      .write(" (computed)", Style::Dim)
      .endLine();
  std::vector<std::vector<Span>> rows = {headings({"buffer", "columns", "lines", "", ""})};
  for (const MemoryMap::Tensor &tensor : map.tensor) {
    std::vector<ColumnRange> ranges;
    ranges.reserve(tensor.spans.size());
    for (MemoryMap::Span span : tensor.spans)
      ranges.emplace_back(span.firstColumn, span.firstColumn + span.columns);
    rows.push_back({{tensor.buffer.name, Style::Cyan},
                    {describeColumns(ranges)},
                    {describeLines(map, tensor.first, tensor.last)},
                    {drawColumns(ranges, whole), ranges.back().second > tmemColumns ? Style::Red : Style::Blue},
                    {tensor.buffer.type + (tensor.parent.empty() ? "" : ", over " + tensor.parent), Style::Dim}});
  }
  printTable(terminal, rows);
  terminal.endLine();
}

void printRole(Terminal &terminal, const MemoryMap &map, const MemoryMap::Role &role) {
  terminal.pad(2)
      .write(role.name + ": ", Style::Bold)
      .write(llvm::formatv(role.peak == 0 ? "{0} in buffers, of {1}" : "up to {0} in buffers, of {1}", role.peak,
                           role.limit),
             role.peak > role.limit ? Style::Red : Style::Plain)
      .write(role.isLimitSet ? " (estimated; the limit is set by setmaxnreg)" : " (estimated)", Style::Dim)
      .endLine();
  std::vector<std::vector<Span>> rows;
  for (auto [index, held] : llvm::enumerate(role.buffers)) {
    std::vector<int> statements;
    for (auto [statement, live] : llvm::enumerate(role.live))
      if (llvm::is_contained(live, static_cast<int>(index)))
        statements.push_back(static_cast<int>(statement));
    rows.push_back({{"  " + held.buffer.name, Style::Cyan},
                    {formatCount(held.registers, "reg")},
                    {statements.empty() ? ""
                                        : (statements.size() == 1 ? "line " : "lines ") +
                                              describeLines(map, statements.front(), statements.back())},
                    {held.buffer.type, Style::Dim}});
  }
  printTable(terminal, rows);
}

void printLaunch(Terminal &terminal, const MemoryMap &map, const analysis::LaunchReport &launch) {
  terminal.endLine();
  terminal
      .write(llvm::formatv("Line {0}: {1}", map.origin.range.begin.line, analysis::describeBlock(launch.summary)),
             Style::Bold)
      .endLine();
  terminal.endLine();
  printShared(terminal, map);
  terminal.endLine();
  if (!map.tensor.empty())
    printTensor(terminal, map);
  terminal.write("Registers: ", Style::Bold).write(llvm::formatv("{0} per thread at launch", launch.registers()));
  if (launch.ptxas && launch.ptxas->spillBytes > 0)
    terminal.write(", and " + formatBytes(launch.ptxas->spillBytes) + " spilled", Style::Red);
  terminal.write(launch.ptxas ? " (ptxas)" : " (estimated)", Style::Dim).endLine();
  for (const MemoryMap::Role &role : map.roles)
    printRole(terminal, map, role);
}

class MemoryCommand : public Command {
public:
  const char *name() const override { return "memory"; }
  const char *summary() const override { return "List shared buffers by offset and lifetime, and registers by role"; }

  void declare(Arguments &arguments) override {
    arguments.positional("FILE", path_, "A Python file with a kernel");
    arguments.flag("--no-ptxas", skipsPtxas_, "Estimate registers instead of asking ptxas");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    llvm::Expected<DissectedKernel> loaded =
        loadAnatomy(path_, options, anatomy::Part::Memory, skipsPtxas_ ? Stage::Compiled : Stage::Figures);
    if (!loaded)
      return loaded.takeError();
    auto launches = llvm::zip(loaded->anatomy.memory, loaded->report().launches);
    if (options.json) {
      llvm::json::Array list;
      for (auto [map, launch] : launches) {
        llvm::json::Object object = toJson(map, [&](const SourceRange &range) { return loaded->placeJson(range); });
        object["registers"] =
            llvm::json::Object{{"count", launch.registers()},
                               {"fromPtxas", launch.ptxas.has_value()},
                               {"spillBytes", launch.ptxas ? llvm::json::Value(launch.ptxas->spillBytes) : nullptr}};
        list.push_back(std::move(object));
      }
      loaded->printJsonWith(std::move(list));
    } else {
      Terminal terminal = Terminal::out();
      printKernelHeading(terminal, loaded->report());
      for (auto [map, launch] : launches)
        printLaunch(terminal, map, launch);
    }
    return loaded->kernel.exitCode;
  }

private:
  std::string path_;
  bool skipsPtxas_ = false;
};

} // namespace

std::unique_ptr<Command> createMemoryCommand() { return std::make_unique<MemoryCommand>(); }

} // namespace tw::cli
