// The file of recorded calls that `tl-analyze record` writes; docs/records.md gives its format. Callers need no MLIR.
//
// Invariant: a record is data. Reading one runs nothing, and a damaged line costs only itself.
#pragma once

#include "language/Configuration.h"

#include "llvm/Support/JSON.h"

namespace tw::language {

constexpr int recordsVersion = 1;
constexpr llvm::StringLiteral recordsFormat = "tilewright-records";
/// Under a project's root.
constexpr llvm::StringLiteral usualRecordsPath = ".tilewright/records.jsonl";
/// As `Choice::kernel`, it makes `Choice::option` the start of a record's id, and selects that record's kernel.
constexpr llvm::StringLiteral recordChoiceKey = "<record>";

struct RecordedTensor {
  std::string dtype; ///< As PyTorch names it.
  std::vector<int64_t> shape, strides;
  std::string contents; ///< The stem of a file in `tensorFolderOf`. Empty if they were not kept.
};

/// Nothing if the value is not a well-formed tensor.
std::optional<RecordedTensor> recordedTensorOf(const llvm::json::Value &value);

struct Record {
  std::string id;   ///< A hash of what the kernel was built from; then, if it was launched, "-" and one of the launch.
  std::string file; ///< From the root.
  std::string kernel; ///< The qualified name of the `@tilelang.jit` function, else of the `@T.prim_func`.
  std::string origin; ///< The test or the script that made the call.
  bool hasFailed = false;
  int line = 0;
  std::string text; ///< The whole line.
  llvm::json::Object fields;

  llvm::StringRef buildId() const { return llvm::StringRef(id).split('-').first; }
  /// Null if the kernel was never launched.
  const llvm::json::Object *launch() const { return fields.getObject("launch"); }
  /// Each as "M=1024" or "A=float16[128, 64]": the arguments, and then those of the launch.
  std::vector<std::string> describeValues() const;
};

struct RecordFile {
  std::string path;
  std::string root; ///< Absolute, with links resolved.
  /// In the order in which they first came. Of two with one id the better stays, and one with no launch gives way to
  /// those of the same build that have one.
  std::vector<Record> records;

  SourceRange rangeOf(const Record &record) const { return {path, {record.line, 1}, {record.line, 1}}; }
};

/// With `subject`, keeps only the records of that Python file. Fails for another format or a newer version.
llvm::Expected<RecordFile> parseRecords(const std::string &path, llvm::StringRef text, llvm::StringRef subject = {});
/// The records of the request's file. With no file of records, the result has an empty path.
llvm::Expected<RecordFile> readRecords(const Request &request, const Configuration &configuration);

/// The first line of a file of records at `path`, for a project at `root`.
std::string recordsHeader(llvm::StringRef path, llvm::StringRef root);
std::string tensorFolderOf(llvm::StringRef recordsPath);

} // namespace tw::language
