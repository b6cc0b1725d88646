// `tl-analyze records`: lists the recorded calls, with the ids that `--record` takes.
#include "cli/RecordStore.h"
#include "cli/ReportJson.h"
#include "cli/Terminal.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::cli {
namespace {

using language::Record;

bool isOf(const Record &record, llvm::StringRef kernel) {
  return kernel.empty() || llvm::is_contained(llvm::split(record.kernel, '.'), kernel);
}

void print(llvm::ArrayRef<Record> records) {
  constexpr int idWidth = 17;
  constexpr int indent = 2 + idWidth + 2;
  Terminal terminal = Terminal::out();
  const Record *last = nullptr;
  for (const Record &record : records) {
    if (!last || last->file != record.file || last->kernel != record.kernel)
      terminal.write(record.file + ": ", Style::Dim).write(record.kernel, Style::Bold).endLine();
    last = &record;
    terminal.pad(2).write(record.id, Style::Cyan).pad(indent - 2 - std::min(idWidth, widthOf(record.id)));
    terminal.write(record.origin, Style::Dim);
    if (record.hasFailed || !record.launch())
      terminal.write(record.hasFailed ? ", failed" : ", never launched", Style::Yellow);
    terminal.endLine();
    for (const std::string &line : wrap(llvm::join(record.describeValues(), ", "), terminal.width() - 4))
      terminal.pad(4).write(line).endLine();
  }
}

class RecordsCommand : public Command {
public:
  const char *name() const override { return "records"; }
  const char *summary() const override { return "List the recorded calls of the project in this folder"; }
  void declare(Arguments &arguments) override {}

  llvm::Expected<ExitCode> run(const Options &options) override {
    llvm::Expected<RecordStore> store = RecordStore::locate(options);
    if (!store)
      return store.takeError();
    if (!store->exists())
      return fail(ExitCode::Incomplete, "there is no " + store->path() + "; make it with tl-analyze record -- COMMAND");
    llvm::Expected<language::RecordFile> file = store->read();
    if (!file)
      return file.takeError();
    std::vector<Record> &records = file->records;
    std::erase_if(records, [&](const Record &record) { return !isOf(record, options.kernel); });
    std::ranges::stable_sort(records, {}, [](const Record &record) { return std::tie(record.file, record.kernel); });
    if (options.json) {
      auto fields = llvm::map_range(
          records, [](const Record &record) -> llvm::json::Value { return llvm::json::Object(record.fields); });
      printJson(llvm::json::Object{
          {"path", jsonText(file->path)}, {"root", jsonText(file->root)}, {"records", llvm::json::Array(fields)}});
    } else {
      print(records);
    }
    if (records.empty())
      return fail(ExitCode::Incomplete,
                  file->path + " has no call" + (options.kernel.empty() ? "" : " of '" + options.kernel + "'"));
    return ExitCode::Clean;
  }
};

} // namespace

std::unique_ptr<Command> createRecordsCommand() { return std::make_unique<RecordsCommand>(); }

} // namespace tw::cli
