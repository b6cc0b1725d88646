#include "cli/BuildBundle.h"

#include "cli/BundleBuilds.h"
#include "cli/FindingsText.h"
#include "cli/ReportJson.h"
#include "support/Files.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tw::cli {
namespace {

namespace fs = llvm::sys::fs;

llvm::Error requireRoomFor(const std::string &output) {
  if (fs::is_directory(output))
    return fail(ExitCode::BadUsage, "--bundle needs a file, and '" + output + "' is a folder; the package looks for " +
                                        llvm::StringRef(output).rtrim('/') + "/tilewright.bundle");
  auto old = fs::is_regular_file(output) ? llvm::MemoryBuffer::getFile(output, false, false) : std::errc::io_error;
  if (old && (*old)->getBufferSize() > 0 && !exports::startsAsBundle((*old)->getBuffer()))
    return fail(ExitCode::BadUsage, "--bundle would overwrite '" + output + "', which is no bundle; remove it first");
  return llvm::Error::success();
}

/// What fails the build or leaves a kernel out. The rest is for `check` to say.
std::vector<Diagnostic> findingsThatMatter(llvm::ArrayRef<analysis::FileReport> reports, const Options &options) {
  constexpr size_t mostPlaces = 4;
  std::vector<Diagnostic> findings = analysis::findingsOf(reports);
  std::erase_if(findings, [&](const Diagnostic &finding) {
    return finding.severity > (options.strict ? Severity::Warning : Severity::Error) &&
           finding.code != Code::NeedsValues && finding.code != Code::Unsupported;
  });
  for (Diagnostic &finding : findings)
    finding.related.resize(std::min(finding.related.size(), mostPlaces));
  return findings;
}

void printSummary(const llvm::json::Array &entries, const std::string &output, int64_t leftOut) {
  std::map<std::pair<llvm::StringRef, llvm::StringRef>, std::map<llvm::StringRef, int64_t>> kernels;
  for (const llvm::json::Value &value : entries) {
    const llvm::json::Object &entry = *value.getAsObject();
    ++kernels[{*entry.getString("file"), *entry.getString("kernel")}][*entry.getString("target")];
  }
  Terminal terminal = Terminal::out();
  for (const auto &[kernel, counts] : kernels) {
    std::vector<std::string> parts;
    for (const auto &[target, count] : counts)
      parts.push_back(llvm::formatv("{0} for {1}", count, target));
    terminal.write(kernel.first + ": ").write(kernel.second, Style::Bold).write(", " + llvm::join(parts, ", "));
    terminal.endLine();
  }
  uint64_t bytes = 0;
  std::ignore = fs::file_size(output, bytes);
  terminal.write(output, Style::Bold);
  constexpr double mebibyte = 1 << 20;
  terminal.write(llvm::formatv(": {0} of {1}, {2:f2} MiB", formatCount(std::ssize(entries), "build"),
                               formatCount(std::ssize(kernels), "kernel"), static_cast<double>(bytes) / mebibyte));
  if (leftOut > 0)
    terminal.write("; " + formatCount(leftOut, "kernel") + " left out for some or all values", Style::Yellow);
  terminal.endLine();
}

int64_t countLeftOut(llvm::ArrayRef<analysis::FileReport> reports) {
  std::set<SourceRange> kernels;
  for (const analysis::FileReport &report : reports)
    for (const analysis::KernelReport &kernel : report.kernels)
      if (kernel.status != analysis::Status::Compiled)
        kernels.insert(kernel.range);
  return std::ssize(kernels);
}

} // namespace

llvm::Expected<ExitCode> buildBundle(llvm::ArrayRef<std::string> paths, llvm::ArrayRef<const Gpu *> gpus,
                                     const BundleRequest &request, const Options &options) {
  if (llvm::Error error = requireRoomFor(request.output))
    return error;
  llvm::Expected<std::vector<FoundFile>> files = findFiles(paths, request.flags.takesIgnored);
  if (!files)
    return files.takeError();
  llvm::Expected<std::string> nvrtc = cuda::nvrtcVersion();
  if (!nvrtc)
    return fail(ExitCode::Incomplete, llvm::toString(nvrtc.takeError()));
  llvm::Expected<BundleBuilds> builds = buildForBundle(*files, gpus, options, request.flags);
  if (!builds)
    return builds.takeError();

  ExitCode code = exitCodeOf(builds->reports, options);
  std::vector<Diagnostic> findings = findingsThatMatter(builds->reports, options);
  bool isWritten = !builds->entries.empty() && (code == ExitCode::Clean || code == ExitCode::Incomplete);
  llvm::json::Object index;
  if (isWritten)
    if (llvm::Error error = writeFile(request.output, [&](llvm::raw_ostream &out) {
          index = exports::writeBundle(
              out, {"tilewright " TILEWRIGHT_VERSION, *nvrtc, request.missing, std::move(builds->entries)});
        }))
      return error;

  Sources sources;
  Terminal errors = Terminal::err();
  for (const Diagnostic &finding : options.json ? llvm::ArrayRef<Diagnostic>() : llvm::ArrayRef(findings))
    printFinding(errors, finding, sources);
  for (const std::string &notice : builds->notices)
    printNotice(notice);
  if (options.json) {
    llvm::json::Array listed;
    for (const Diagnostic &finding : findings) {
      llvm::json::Object described = toJson(finding);
      described["path"] = jsonText(finding.range.file);
      listed.push_back(std::move(described));
    }
    printJson(llvm::json::Object{{"bundle", isWritten ? llvm::json::Value(std::move(index)) : nullptr},
                                 {"diagnostics", std::move(listed)}});
  } else if (isWritten) {
    printSummary(*index.getArray("entries"), request.output, countLeftOut(builds->reports));
  }
  if (isWritten)
    return code;
  return fail(code == ExitCode::Clean ? ExitCode::Incomplete : code,
              findings.empty() ? describeNoKernel(paths) : "'" + request.output + "' was not written");
}

} // namespace tw::cli
