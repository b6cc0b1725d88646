#include "language/Records.h"

#include "support/ShallowJson.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <filesystem>

namespace tw::language {
namespace {

namespace json = llvm::json;
namespace path = llvm::sys::path;
using llvm::StringRef;

constexpr size_t maxTextLength = 60;

std::filesystem::path resolved(const std::filesystem::path &name) {
  std::error_code error;
  std::filesystem::path whole = std::filesystem::absolute(name.empty() ? "." : name, error);
  std::filesystem::path real = std::filesystem::weakly_canonical(whole, error);
  return error ? whole.lexically_normal() : real;
}

std::optional<json::Object> parseLine(StringRef line) {
  std::optional<json::Value> value = llvm::expectedToOptional(parseShallowJson(line));
  return value && value->getAsObject() ? std::optional(std::move(*value->getAsObject())) : std::nullopt;
}

std::optional<Record> parseRecord(StringRef line, int number) {
  std::optional<json::Object> fields = parseLine(line);
  if (!fields || !fields->getArray("calls"))
    return std::nullopt;
  auto text = [&](StringRef key) { return fields->getString(key).value_or("").str(); };
  Record record{text("id"), text("file"), text("kernel"), text("origin"), fields->getBoolean("failed").value_or(false),
                number,     line.str()};
  record.fields = std::move(*fields);
  return record.id.empty() || record.kernel.empty() ? std::nullopt : std::optional(std::move(record));
}

/// A failure is written after the record that it is about. One of a later run may have had a passing cause.
bool supersedes(const Record &later, const Record &earlier) {
  auto contentsOf = [](const Record &record) { return StringRef(record.text).count("\"contents\":"); };
  if (later.hasFailed != earlier.hasFailed)
    return !later.hasFailed || later.fields.getString("run") == earlier.fields.getString("run");
  return contentsOf(later) >= contentsOf(earlier);
}

std::string describe(const json::Value &value);

std::string describeAll(const json::Value &items) {
  const json::Array *array = items.getAsArray();
  return array ? llvm::join(llvm::map_range(*array, describe), ", ") : "";
}

/// JSON keeps no order, so this one is that of the names.
std::vector<std::string> describeFields(const json::Object *fields) {
  std::vector<std::string> texts;
  for (const auto *entry : fields ? json::sortedElements(*fields) : std::vector<const json::Object::value_type *>())
    texts.push_back(entry->first.str() + "=" + describe(entry->second));
  return texts;
}

std::string describeTensor(const RecordedTensor &tensor) {
  bool isDense = true;
  uint64_t span = 1;
  for (auto [size, stride] : llvm::reverse(llvm::zip(tensor.shape, tensor.strides))) {
    isDense = isDense && (size <= 1 || static_cast<uint64_t>(stride) == span);
    span *= size;
  }
  std::string text =
      llvm::formatv("{0}[{1}]", tensor.dtype, llvm::make_range(tensor.shape.begin(), tensor.shape.end()));
  return isDense ? text
                 : llvm::formatv("{0} by ({1})", text, llvm::make_range(tensor.strides.begin(), tensor.strides.end()));
}

std::string describe(const json::Value &value) {
  if (std::optional<RecordedTensor> tensor = recordedTensorOf(value))
    return describeTensor(*tensor);
  if (value.getAsNull())
    return "None";
  if (std::optional<bool> flag = value.getAsBoolean())
    return *flag ? "True" : "False";
  if (std::optional<StringRef> text = value.getAsString())
    return text->size() > maxTextLength ? "'...'" : "'" + text->str() + "'";
  if (value.getAsArray())
    return "[" + describeAll(value) + "]";
  const json::Object *object = value.getAsObject();
  if (!object || object->size() != 1)
    return object ? "?" : llvm::formatv("{0}", value).str();
  const auto &[kind, content] = *object->begin();
  if (const json::Object *inner = content.getAsObject()) {
    std::string name = inner->getString("name").value_or("?").str();
    return kind == "object" ? name + "(" + llvm::join(describeFields(inner->getObject("fields")), ", ") + ")" : name;
  }
  if (content.getAsArray())
    return kind == "tuple" ? "(" + describeAll(content) + ")" : "{" + describeAll(content) + "}";
  return kind == "unknown" ? "?" : content.getAsString().value_or("?").str();
}

} // namespace

std::optional<RecordedTensor> recordedTensorOf(const json::Value &value) {
  const json::Value *fields = value.getAsObject() ? value.getAsObject()->get("tensor") : nullptr;
  if (!fields)
    return std::nullopt;
  RecordedTensor tensor;
  json::Path::Root root;
  json::ObjectMapper reader(*fields, root);
  auto isCount = [](int64_t number) { return number >= 0 && number < int64_t{1} << 56; };
  bool isWhole = reader && reader.map("dtype", tensor.dtype) && reader.map("shape", tensor.shape) &&
                 reader.map("strides", tensor.strides) && reader.mapOptional("contents", tensor.contents) &&
                 tensor.shape.size() == tensor.strides.size() && llvm::all_of(tensor.shape, isCount) &&
                 llvm::all_of(tensor.strides, isCount) && llvm::all_of(tensor.contents, llvm::isHexDigit);
  return isWhole ? std::optional(std::move(tensor)) : std::nullopt;
}

std::vector<std::string> Record::describeValues() const {
  std::vector<std::string> values;
  for (const json::Value &call : *fields.getArray("calls"))
    for (const char *key : {"arguments", "tuned"})
      llvm::append_range(values, describeFields(call.getAsObject() ? call.getAsObject()->getObject(key) : nullptr));
  llvm::append_range(values, describeFields(launch()));
  return values;
}

llvm::Expected<RecordFile> parseRecords(const std::string &file, StringRef text, StringRef subject) {
  text.consume_front("\xEF\xBB\xBF");
  auto [first, rest] = text.split('\n');
  std::optional<json::Object> header = parseLine(first);
  if (!header || header->getString("format") != recordsFormat || !header->getInteger("version"))
    return llvm::createStringError(file + " is not a file of recorded calls; remove it, and record again");
  if (*header->getInteger("version") > recordsVersion)
    return llvm::createStringError(
        llvm::formatv("{0} has version {1} of the format, and this Tilewright reads up to version {2}; upgrade it",
                      file, *header->getInteger("version"), recordsVersion));
  RecordFile result{file, resolved(resolved(file).parent_path() / header->getString("root").value_or(".").str())};
  std::string key = subject.empty() ? "" : resolved(subject.str()).lexically_relative(result.root).string();
  // Most lines are about other files, and are not worth parsing.
  StringRef word = path::filename(key).take_while([](char letter) { return llvm::isAlnum(letter) || letter == '_'; });
  llvm::StringMap<size_t> positions;
  llvm::StringSet<> launched;
  int number = 1;
  for (StringRef line : llvm::split(rest, '\n')) {
    ++number;
    std::optional<Record> record = line.contains(word) ? parseRecord(line.rtrim('\r'), number) : std::nullopt;
    if (!record || (!subject.empty() && record->file != key))
      continue;
    if (record->launch())
      launched.insert(record->buildId());
    auto [position, isNew] = positions.try_emplace(record->id, result.records.size());
    if (isNew)
      result.records.push_back(std::move(*record));
    else if (supersedes(*record, result.records[position->second]))
      result.records[position->second] = std::move(*record);
  }
  std::erase_if(result.records, [&](const Record &record) { return launched.contains(record.id); });
  return result;
}

llvm::Expected<RecordFile> readRecords(const Request &request, const Configuration &configuration) {
  // A reader of a git revision lacks the files that git ignores.
  auto read = [&](const std::string &file) {
    std::optional<std::string> text = request.readFile(file);
    return text ? text : readFromDisk(file);
  };
  if (const std::optional<std::string> &named = request.recordsFile ? request.recordsFile : configuration.recordsFile) {
    std::optional<std::string> text = named->empty() ? std::nullopt : read(*named);
    if (!text && request.recordsFile && !named->empty())
      return llvm::createStringError("cannot read the records in '" + *named + "'");
    return text ? parseRecords(*named, *text, request.path) : RecordFile();
  }
  std::string whole = std::filesystem::path(resolved(path::parent_path(request.path).str()) / "file").string();
  for (StringRef folder = path::parent_path(whole); !folder.empty(); folder = path::parent_path(folder)) {
    std::string candidate = (folder.rtrim('/') + "/" + usualRecordsPath).str();
    if (std::optional<std::string> text = read(candidate))
      return parseRecords(candidate, *text, request.path);
  }
  return RecordFile();
}

std::string recordsHeader(StringRef file, StringRef root) {
  std::string relative = resolved(root.str()).lexically_relative(resolved(file.str()).parent_path()).string();
  return llvm::formatv(R"({{"format":"{0}","version":{1},"root":{2}})", recordsFormat, recordsVersion,
                       json::Value(json::fixUTF8(relative)));
}

std::string tensorFolderOf(StringRef recordsPath) {
  recordsPath.consume_back(".jsonl");
  return recordsPath.str() + ".tensors";
}

} // namespace tw::language
