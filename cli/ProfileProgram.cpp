// `tl-analyze profile -- COMMAND`: ranks every kernel that a program launches by its time on the GPU.
#include "cli/Launching.h"
#include "cli/ReportJson.h"
#include "cli/Sources.h"
#include "cli/Terminal.h"
#include "cli/Watching.h"
#include "cuda/Toolkit.h"
#include "profiler/Ranking.h"
#include "support/Process.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

#include <array>

namespace tw::cli {
namespace {

using profiler::RankedKernel;
using profiler::Ranking;

constexpr llvm::StringLiteral injectionVariable = "CUDA_INJECTION64_PATH";

std::string formatDuration(double nanoseconds) {
  if (nanoseconds < 1e6)
    return llvm::formatv("{0:f1} µs", nanoseconds / 1e3);
  return nanoseconds < 1e9 ? llvm::formatv("{0:f2} ms", nanoseconds / 1e6).str()
                           : llvm::formatv("{0:f2} s", nanoseconds / 1e9).str();
}

RankedKernel sumOf(llvm::ArrayRef<RankedKernel> kernels) {
  RankedKernel sum;
  for (const RankedKernel &kernel : kernels) {
    sum.launches += kernel.launches;
    sum.totalNanoseconds += kernel.totalNanoseconds;
  }
  return sum;
}

double shareOf(const RankedKernel &kernel, const RankedKernel &whole) {
  return static_cast<double>(kernel.totalNanoseconds) /
         static_cast<double>(std::max<int64_t>(whole.totalNanoseconds, 1));
}

class Table {
public:
  explicit Table(const Ranking &ranking) : ranking_(ranking), whole_(sumOf(ranking.kernels)) {}

  void print(size_t most, double seconds) {
    terminal_.write(llvm::formatv("{0} in {1} of {2}", formatDuration(static_cast<double>(whole_.totalNanoseconds)),
                                  whole_.launches == 1 ? "1 launch" : std::to_string(whole_.launches) + " launches",
                                  formatCount(std::ssize(ranking_.kernels), "kernel")),
                    Style::Bold);
    terminal_.write(llvm::formatv("; the command took {0:f1} s", seconds)).endLine();
    terminal_.write("measured by CUPTI" +
                        (ranking_.devices.empty() ? "" : " on " + llvm::join(ranking_.devices, ", ")) +
                        ", with the caches and clocks as the program left them",
                    Style::Dim);
    terminal_.endLine();
    terminal_.endLine();
    printCells({"share", "time", "launches", "mean"}, Style::Dim);
    terminal_.write("kernel", Style::Dim).endLine();
    llvm::ArrayRef<RankedKernel> kernels = ranking_.kernels;
    size_t shown = most == 0 || most + 1 >= kernels.size() ? kernels.size() : most;
    for (const RankedKernel &kernel : kernels.take_front(shown))
      printKernel(kernel);
    if (shown < kernels.size()) {
      printFigures(sumOf(kernels.drop_front(shown)), Style::Dim);
      terminal_.write(llvm::formatv("{0} others; --top 0 lists them", kernels.size() - shown), Style::Dim).endLine();
    }
    const auto *first = llvm::find_if(kernels, [](const RankedKernel &kernel) { return kernel.source.has_value(); });
    if (first == kernels.end())
      return;
    terminal_.endLine();
    llvm::StringRef name = first->source->name;
    terminal_.write("To see its lines, run the command under `tl-analyze record`, and then: tl-analyze profile " +
                        pathFromHere(first->source->path) + " --kernel " + name.substr(name.rfind('.') + 1),
                    Style::Dim);
    terminal_.endLine();
  }

private:
  static constexpr std::array widths = {6, 10, 8, 10};
  static constexpr int figuresWidth = 42;

  void printCells(const std::array<std::string, widths.size()> &cells, Style style) {
    for (auto [cell, width] : llvm::zip(cells, widths))
      terminal_.pad(std::max(width - widthOf(cell), 0)).write(cell, style).pad(2);
  }

  void printFigures(const RankedKernel &kernel, Style style) {
    auto total = static_cast<double>(kernel.totalNanoseconds);
    printCells({llvm::formatv("{0:f1}%", 100 * shareOf(kernel, whole_)).str(), formatDuration(total),
                std::to_string(kernel.launches),
                formatDuration(total / static_cast<double>(std::max<int64_t>(kernel.launches, 1)))},
               style);
  }

  void printKernel(const RankedKernel &kernel) {
    printFigures(kernel, Style::Plain);
    if (!kernel.source) {
      std::string name = profiler::shortenKernelName(kernel.name);
      auto room = static_cast<size_t>(std::max(terminal_.width() - figuresWidth, 40));
      return terminal_.write(name.size() > room ? name.substr(0, room - 3) + "..." : name).endLine();
    }
    terminal_.write(kernel.source->name, Style::Bold);
    if (llvm::count_if(ranking_.kernels, [&](const RankedKernel &other) { return other.source == kernel.source; }) > 1)
      terminal_.write(" (" + kernel.name + ")");
    terminal_.pad(2).write(pathFromHere(kernel.source->path) + ":" + llvm::Twine(kernel.source->line), Style::Cyan);
    terminal_.pad(2).write(kernel.source->compiler, Style::Dim).endLine();
  }

  const Ranking &ranking_;
  RankedKernel whole_;
  Terminal terminal_ = Terminal::out();
};

llvm::json::Object rankingJson(const Ranking &ranking, const Watch::Outcome &outcome) {
  RankedKernel whole = sumOf(ranking.kernels);
  llvm::json::Array kernels;
  for (const RankedKernel &kernel : ranking.kernels) {
    llvm::json::Value source = nullptr;
    if (kernel.source)
      source = llvm::json::Object{{"path", jsonText(pathFromHere(kernel.source->path))},
                                  {"line", kernel.source->line},
                                  {"name", kernel.source->name},
                                  {"compiler", kernel.source->compiler}};
    kernels.push_back(llvm::json::Object{{"name", jsonText(kernel.name)},
                                         {"source", std::move(source)},
                                         {"launches", kernel.launches},
                                         {"share", shareOf(kernel, whole)},
                                         {"totalNanoseconds", kernel.totalNanoseconds},
                                         {"shortestNanoseconds", kernel.shortestNanoseconds},
                                         {"longestNanoseconds", kernel.longestNanoseconds}});
  }
  return llvm::json::Object{{"kernels", std::move(kernels)},
                            {"totalNanoseconds", whole.totalNanoseconds},
                            {"devices", llvm::json::Array(llvm::map_range(ranking.devices, jsonText))},
                            {"processes", ranking.processes},
                            {"lostLaunches", ranking.lostLaunches},
                            {"status", outcome.status},
                            {"seconds", outcome.seconds},
                            {"notes", llvm::json::Array(llvm::map_range(outcome.notes, jsonText))}};
}

class ProfileProgramCommand : public Command {
public:
  const char *name() const override { return "profile"; }
  const char *summary() const override { return "Run a program, and rank its kernels by time: profile -- COMMAND"; }
  bool runsProgram() const override { return true; }

  void declare(Arguments &arguments) override {
    arguments.option("--top", "N", most_, 0, "List this many kernels, and sum the rest; 0 lists all");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (options.program.empty())
      return fail(ExitCode::BadUsage, "name the command after --, as in: tl-analyze profile -- python train.py");
    if (!llvm::sys::Process::GetEnv(injectionVariable).value_or("").empty())
      return fail(ExitCode::BadUsage, injectionVariable + " is set, so another profiler is at work; run one at a time");
    std::string timer = programFolder() + "/libtl-timer.so";
    if (!llvm::sys::fs::exists(timer)) // As installed.
      timer = (llvm::sys::path::parent_path(programFolder()) + "/libexec/tilewright/libtl-timer.so").str();
    if (!llvm::sys::fs::exists(timer))
      return fail(ExitCode::Incomplete, timer + " is missing; it is built where CMake finds CUDA 13");
    llvm::Expected<std::string> cupti = cuda::findCupti();
    if (!cupti)
      return gpuFailure(cupti.takeError());
    llvm::Expected<std::unique_ptr<Watch>> watch = Watch::create();
    if (!watch)
      return watch.takeError();
    std::string folder = (*watch)->folder() + "/times";
    if (std::error_code error = llvm::sys::fs::create_directory(folder))
      return llvm::createFileError(folder, error);

    llvm::Expected<Watch::Outcome> outcome = (*watch)->run(
        options, llvm::json::Object{{"root", jsonText(absolutePath("."))}, {"timer", jsonText(timer)}},
        {{injectionVariable.str(), timer}, {"TILEWRIGHT_TIMER_FOLDER", folder}, {"TILEWRIGHT_TIMER_CUPTI", *cupti}});
    if (!outcome)
      return outcome.takeError();
    return report(profiler::readRanking(folder), *outcome, options);
  }

private:
  llvm::Expected<ExitCode> report(const Ranking &ranking, Watch::Outcome &outcome, const Options &options) const {
    llvm::append_range(outcome.notes, ranking.problems);
    if (ranking.lostLaunches > 0)
      outcome.notes.push_back(llvm::formatv("{0} of the launches had not ended with their process, and are left out",
                                            ranking.lostLaunches));
    if (ranking.processesCutShort > 0)
      outcome.notes.push_back(llvm::formatv("{0} of the processes ended abruptly, so the last launches may be missing",
                                            ranking.processesCutShort));
    if (options.json)
      printJson(llvm::json::Object{{"ranking", rankingJson(ranking, outcome)}});
    else if (!ranking.kernels.empty())
      Table(ranking).print(most_, outcome.seconds);
    llvm::outs().flush();
    for (const std::string &note : outcome.notes)
      printNotice(note);
    if (outcome.status != 0)
      return fail(ExitCode::Findings, describeStatus(outcome.status));
    if (ranking.kernels.empty())
      return fail(ExitCode::Incomplete, ranking.processes == 0
                                            ? "no kernel was timed, as the command did not start CUDA on this machine"
                                            : "the command launched no kernel, or runs a profiler of its own");
    return ExitCode::Clean;
  }

  int most_ = 30;
};

} // namespace

std::unique_ptr<Command> createProfileProgramCommand() { return std::make_unique<ProfileProgramCommand>(); }

} // namespace tw::cli
