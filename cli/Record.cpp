// `tl-analyze record -- COMMAND`: runs a program, and stores the kernel calls that it makes.
#include "cli/RecordStore.h"
#include "cli/ReportJson.h"
#include "cli/Sources.h"
#include "cli/Terminal.h"
#include "cli/Watching.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"

#include <filesystem>
#include <random>

namespace tw::cli {
namespace {

using language::Record;

/// What the front end reads of any file.
constexpr int64_t maxFileBytes = int64_t{16} << 20;

struct Count {
  int64_t calls = 0;
  int64_t added = 0;
  int64_t failed = 0;
};

/// By file and kernel.
using Counts = std::map<std::pair<std::string, std::string>, Count>;

Counts countCalls(llvm::ArrayRef<Record> made, llvm::ArrayRef<Record> earlier) {
  llvm::StringSet<> known;
  for (const Record &record : earlier) {
    known.insert(record.id);
    known.insert(record.buildId());
  }
  Counts counts;
  for (const Record &record : made) {
    Count &count = counts[{record.file, record.kernel}];
    ++count.calls;
    count.added += !known.contains(record.id);
    count.failed += record.hasFailed;
  }
  return counts;
}

void printCounts(const Counts &counts, const std::string &path) {
  Terminal terminal = Terminal::err();
  Count total;
  for (const auto &[kernel, count] : counts) {
    terminal.write(kernel.first + ": ", Style::Dim).write(kernel.second, Style::Bold);
    terminal.write(", " + formatCount(count.calls, "call"));
    if (count.failed > 0)
      terminal.write(llvm::formatv(", {0} failed", count.failed), Style::Yellow);
    terminal.endLine();
    total.calls += count.calls;
    total.added += count.added;
  }
  terminal.write(llvm::formatv("{0} of {1} recorded in {2}; {3} new", formatCount(total.calls, "distinct call"),
                               formatCount(std::ssize(counts), "kernel"), path, total.added),
                 Style::Green);
  terminal.endLine();
}

class RecordCommand : public Command {
public:
  const char *name() const override { return "record"; }
  const char *summary() const override { return "Run a program, and store its kernel calls: record -- COMMAND"; }
  bool runsProgram() const override { return true; }

  void declare(Arguments &arguments) override {
    arguments.flag("--replace", replaces_, "Drop the earlier records, once the command has made new ones");
    arguments.flag("--floats", keepsFloats_, "Keep the contents of float tensors too");
    arguments.option("--max-tensor", "MIB", tensorMebibytes_, 0, "Keep the contents of tensors up to this size");
    arguments.option("--max-total", "MIB", totalMebibytes_, 0, "Keep this much of all their contents");
    arguments.option("--max-calls", "N", callsPerKernel_, 1,
                     "Keep this many sets of sizes and scalars for each compiled kernel, in each process");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (options.program.empty())
      return fail(ExitCode::BadUsage, "name the command after --, as in: tl-analyze record -- pytest tests");
    llvm::Expected<RecordStore> store = RecordStore::locate(options);
    if (!store)
      return store.takeError();
    llvm::Expected<std::unique_ptr<Watch>> watch = Watch::create();
    if (!watch)
      return watch.takeError();
    llvm::Expected<language::RecordFile> earlier = store->open();
    if (!earlier)
      return earlier.takeError();

    // What is about to be dropped must not keep the new calls out.
    int64_t room = maxFileBytes;
    for (const Record &record : earlier->records)
      room += replaces_ ? std::ssize(record.text) : 0;
    std::string run = llvm::utohexstr(std::random_device()(), /*LowerCase=*/true);
    llvm::Expected<Watch::Outcome> outcome =
        (*watch)->run(options, llvm::json::Object{{"root", jsonText(earlier->root)},
                                                  {"records", jsonText(store->path())},
                                                  {"tensors", jsonText(language::tensorFolderOf(store->path()))},
                                                  {"run", run},
                                                  {"floats", keepsFloats_},
                                                  {"tensor_bytes", int64_t{tensorMebibytes_} << 20},
                                                  {"total_bytes", int64_t{totalMebibytes_} << 20},
                                                  {"file_bytes", room},
                                                  {"calls_per_kernel", callsPerKernel_}});
    if (!outcome)
      return outcome.takeError();
    llvm::Expected<std::vector<Record>> made = store->settle(run, replaces_);
    if (!made)
      return made.takeError();
    report(options, *store, countCalls(*made, earlier->records), *outcome);
    if (outcome->status != 0)
      return fail(ExitCode::Findings, describeStatus(outcome->status));
    if (made->empty())
      return fail(ExitCode::Incomplete, "the command called no kernel, or its Python ignores PYTHONPATH, as under -I, "
                                        "-E or -S, or in a container");
    return ExitCode::Clean;
  }

private:
  static void report(const Options &options, const RecordStore &store, const Counts &counts,
                     const Watch::Outcome &outcome) {
    for (const std::string &note : outcome.notes)
      printNotice(note);
    std::string path = std::filesystem::path(store.path()).lexically_proximate(absolutePath(".")).string();
    if (!options.json)
      return counts.empty() ? void() : printCounts(counts, path);
    llvm::json::Array kernels;
    for (const auto &[kernel, count] : counts)
      kernels.push_back(llvm::json::Object{{"file", kernel.first},
                                           {"kernel", kernel.second},
                                           {"calls", count.calls},
                                           {"new", count.added},
                                           {"failed", count.failed}});
    printJson(llvm::json::Object{{"path", jsonText(path)},
                                 {"status", outcome.status},
                                 {"kernels", std::move(kernels)},
                                 {"notes", llvm::json::Array(llvm::map_range(outcome.notes, jsonText))}});
  }

  bool replaces_ = false;
  bool keepsFloats_ = false;
  int tensorMebibytes_ = 16;
  int totalMebibytes_ = 256;
  int callsPerKernel_ = 16;
};

} // namespace

std::unique_ptr<Command> createRecordCommand() { return std::make_unique<RecordCommand>(); }

} // namespace tw::cli
