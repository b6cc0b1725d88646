#include "cli/RecordStore.h"

#include "cli/Sources.h"
#include "support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;
using language::Record;

llvm::Expected<std::string> readText(const std::string &file) {
  auto buffer = llvm::MemoryBuffer::getFile(file, false, false, /*IsVolatile=*/true);
  if (!buffer)
    return fail(ExitCode::BadUsage, "cannot read '" + file + "': " + buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

/// Only files that are named as the recorder names them.
void removeUnusedTensors(const std::string &folder, llvm::ArrayRef<Record> records) {
  constexpr size_t stemLength = 24;
  llvm::StringSet<> used;
  for (const Record &record : records)
    for (const auto &entry : record.launch() ? *record.launch() : llvm::json::Object())
      if (std::optional<language::RecordedTensor> tensor = language::recordedTensorOf(entry.second))
        used.insert(tensor->contents);
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    auto [stem, rest] = path::filename(entry->path()).split('.');
    if (stem.size() == stemLength && llvm::all_of(stem, llvm::isHexDigit) && rest.starts_with("npy") &&
        (rest != "npy" || !used.contains(stem)))
      std::ignore = fs::remove(entry->path());
  }
}

} // namespace

llvm::Expected<RecordStore> RecordStore::locate(const Options &options) {
  if (options.recordsFile && options.recordsFile->empty())
    return fail(ExitCode::BadUsage, "--no-records makes no sense for this command");
  std::string inside = absolutePath("any.py");
  language::Configuration configuration = language::readConfiguration(inside, language::readFromDisk);
  if (!configuration.errors.empty())
    return fail(ExitCode::BadUsage, configuration.errors.front());
  std::string root = configuration.root.value_or(path::parent_path(inside).str());
  const std::optional<std::string> &named = options.recordsFile ? options.recordsFile : configuration.recordsFile;
  if (named && named->empty())
    return fail(ExitCode::BadUsage, root + "/pyproject.toml has `records = false`; name a file with --records");
  if (named)
    return RecordStore(absolutePath(*named), root);
  for (llvm::StringRef folder = path::parent_path(inside); !folder.empty(); folder = path::parent_path(folder)) {
    std::string candidate = (folder.rtrim('/') + "/" + language::usualRecordsPath).str();
    if (fs::exists(candidate) || configuration.root == folder)
      return RecordStore(candidate, folder.str());
  }
  return RecordStore(root + "/" + language::usualRecordsPath.str(), root);
}

bool RecordStore::exists() const { return fs::exists(path_); }

llvm::Expected<language::RecordFile> RecordStore::read() const {
  llvm::Expected<std::string> text = readText(path_);
  return text ? language::parseRecords(path_, *text) : text.takeError();
}

llvm::Expected<language::RecordFile> RecordStore::open() const {
  if (std::error_code error = fs::create_directories(path::parent_path(path_)))
    return llvm::createFileError(path::parent_path(path_), error);
  FolderLock lock(path_);
  if (!exists())
    if (llvm::Error error =
            writeFile(path_, [&](llvm::raw_ostream &out) { out << language::recordsHeader(path_, root_) << '\n'; }))
      return error;
  return read();
}

llvm::Expected<std::vector<Record>> RecordStore::settle(llvm::StringRef run, bool dropsOthers) const {
  FolderLock lock(path_);
  llvm::Expected<std::string> text = readText(path_);
  if (!text)
    return text.takeError();
  // The mark ends each line that the run wrote.
  std::string mark = R"(,"run":")" + run.str() + "\"}";
  llvm::StringRef header = llvm::StringRef(*text).split('\n').first;
  std::string ownText = header.str() + "\n";
  for (llvm::StringRef line : llvm::split(*text, '\n'))
    if (line.ends_with(mark))
      ownText += line.str() + "\n";
  llvm::Expected<language::RecordFile> own = language::parseRecords(path_, ownText);
  if (!own)
    return own.takeError();
  llvm::Expected<language::RecordFile> kept =
      language::parseRecords(path_, dropsOthers && !own->records.empty() ? ownText : *text);
  if (!kept)
    return kept.takeError();
  if (llvm::Error error = writeFile(path_, [&](llvm::raw_ostream &out) {
        out << header << '\n';
        for (const Record &record : kept->records)
          if (llvm::StringRef line = record.text; line.consume_back(mark))
            out << line << "}\n";
          else
            out << line << '\n';
      }))
    return error;
  removeUnusedTensors(language::tensorFolderOf(path_), kept->records);
  return std::move(own->records);
}

} // namespace tw::cli
