#include "cli/Sources.h"

#include "cli/Command.h"
#include "cli/gate/Ignored.h"
#include "support/Files.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;

/// Far past what the front end takes, so that it refuses a huge file without our reading all of it.
constexpr uint64_t mostBytesRead = 64 << 20;

llvm::Error cannotRead(llvm::StringRef path, const llvm::Twine &reason) {
  return fail(ExitCode::BadUsage, "cannot read '" + path + "': " + reason);
}

const std::string *findUnsaved(const UnsavedTexts &texts, const std::string &path) {
  if (texts.empty())
    return nullptr;
  if (auto exact = texts.find(absolutePath(path)); exact != texts.end())
    return &exact->second;
  for (const auto &[other, text] : texts)
    if (llvm::sys::path::filename(other) == llvm::sys::path::filename(path) && fs::equivalent(other, path))
      return &text;
  return nullptr;
}

} // namespace

std::string absolutePath(llvm::StringRef path) {
  llvm::SmallString<128> absolute = path;
  std::ignore = fs::make_absolute(absolute);
  llvm::sys::path::remove_dots(absolute, /*remove_dot_dot=*/true);
  return absolute.str().str();
}

std::string pathFromHere(llvm::StringRef path) {
  std::string whole = absolutePath(path);
  llvm::StringRef rest = whole;
  rest.consume_front(absolutePath(".") + "/");
  return rest.str();
}

llvm::Expected<UnsavedTexts> readUnsaved(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  llvm::Expected<UnsavedTexts> given = llvm::json::parse<UnsavedTexts>((*buffer)->getBuffer(), "the file");
  if (!given)
    return fail(ExitCode::BadUsage,
                "--unsaved takes a JSON object of texts by path: " + llvm::toString(given.takeError()));
  UnsavedTexts texts;
  for (auto &[file, text] : *given)
    texts[absolutePath(file)] = std::move(text);
  return texts;
}

language::FileReader readerOf(UnsavedTexts texts) {
  return [unsaved = std::make_shared<const UnsavedTexts>(std::move(texts))](const std::string &path) {
    const std::string *text = findUnsaved(*unsaved, path);
    return text ? *text : language::readFromDisk(path);
  };
}

llvm::Expected<const analysis::SourceText &> Sources::read(const std::string &path) {
  if (auto known = files_.find(path); known != files_.end())
    return known->second;
  if (reader_) {
    std::optional<std::string> text = reader_(path);
    if (!text)
      return cannotRead(path, "there is no such file");
    return files_.try_emplace(path, std::move(*text)).first->second;
  }
  if (const std::string *text = findUnsaved(unsaved_, path))
    return files_.try_emplace(path, *text).first->second;
  fs::file_status status;
  if (std::error_code error = fs::status(path, status))
    return cannotRead(path, error.message());
  if (!fs::is_regular_file(status))
    return cannotRead(path, fs::is_directory(status) ? "it is a folder, and this command takes one file"
                                                     : "it is not a regular file");
  auto buffer = llvm::MemoryBuffer::getFileSlice(path, std::min(status.getSize(), mostBytesRead), 0, true);
  if (!buffer)
    return cannotRead(path, buffer.getError().message());
  return files_.try_emplace(path, (*buffer)->getBuffer().str()).first->second;
}

const analysis::SourceText &Sources::textOf(const std::string &path) {
  llvm::consumeError(read(path).takeError());
  return files_[path];
}

llvm::Expected<std::vector<FoundFile>> findFiles(llvm::ArrayRef<std::string> paths, bool takesIgnored) {
  std::vector<FoundFile> found;
  for (const std::string &path : paths) {
    if (!fs::is_directory(path)) {
      found.push_back({path, true});
      continue;
    }
    Ignored ignored(path);
    FolderListing listing = listPythonFilesExcept(path, [&](const std::string &entry, bool isFolder) {
      return !takesIgnored && ignored.contains(entry, isFolder);
    });
    if (!listing.unreadable.empty())
      return cannotRead(listing.unreadable[0].first, listing.unreadable[0].second.message());
    for (const std::string &file : listing.files)
      found.push_back({file});
  }
  std::vector<FoundFile> files;
  std::map<fs::UniqueID, size_t> seen;
  for (const FoundFile &file : found) {
    fs::UniqueID identity;
    // Whoever reads a missing file says so, unless it has unsaved text.
    if (fs::getUniqueID(file.path, identity)) {
      files.push_back(file);
      continue;
    }
    auto [earlier, isNew] = seen.try_emplace(identity, files.size());
    if (isNew)
      files.push_back(file);
    files[earlier->second].isNamed |= file.isNamed;
  }
  return files;
}

} // namespace tw::cli
