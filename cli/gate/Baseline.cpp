#include "cli/gate/Baseline.h"

#include "support/Files.h"
#include "support/ShallowJson.h"
#include "support/Text.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"

#include <filesystem>

namespace tw::cli {

namespace json = llvm::json;

// NOLINTBEGIN(misc-use-internal-linkage): LLVM finds these by their arguments.
bool fromJSON(const json::Value &value, Baseline::Finding &finding, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("code", finding.code) && fields.map("kernel", finding.kernel) &&
         fields.map("text", finding.text) && fields.map("message", finding.message);
}

bool fromJSON(const json::Value &value, Baseline::Launch &launch, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("blocksPerSm", launch.blocksPerSm) && fields.map("sharedBytes", launch.sharedBytes) &&
         fields.map("registers", launch.registers) && fields.map("spillBytes", launch.spillBytes);
}

bool fromJSON(const json::Value &value, Baseline::Kernel &kernel, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("name", kernel.name) && fields.map("gpu", kernel.gpu) &&
         fields.map("values", kernel.values) && fields.map("launches", kernel.launches);
}

bool fromJSON(const json::Value &value, Baseline::File &file, json::Path path) {
  json::ObjectMapper fields(value, path);
  return fields && fields.map("findings", file.findings) && fields.map("kernels", file.kernels);
}
// NOLINTEND(misc-use-internal-linkage)

namespace {

using analysis::validUtf8;

constexpr int version = 1;
constexpr llvm::StringLiteral formatName = "tilewright-baseline";
constexpr int mostCharactersKept = 200;

json::Value fileJson(const Baseline::File &file) {
  json::Array findings, kernels;
  for (const Baseline::Finding &each : file.findings)
    findings.push_back(
        json::Object{{"code", each.code}, {"kernel", each.kernel}, {"text", each.text}, {"message", each.message}});
  for (const Baseline::Kernel &each : file.kernels) {
    json::Array launches;
    for (const Baseline::Launch &launch : each.launches)
      launches.push_back(json::Object{{"blocksPerSm", launch.blocksPerSm},
                                      {"sharedBytes", launch.sharedBytes},
                                      {"registers", launch.registers},
                                      {"spillBytes", launch.spillBytes}});
    kernels.push_back(json::Object{
        {"name", each.name}, {"gpu", each.gpu}, {"values", each.values}, {"launches", std::move(launches)}});
  }
  return json::Object{{"findings", std::move(findings)}, {"kernels", std::move(kernels)}};
}

Baseline::Kernel figuresOf(const analysis::KernelReport &kernel, const Variant &variant) {
  Baseline::Kernel figures{validUtf8(variant.key), kernel.gpu->name.str(), validUtf8(variant.label)};
  for (const analysis::LaunchReport &launch : kernel.launches)
    figures.launches.push_back({launch.occupancy(*kernel.gpu).blocksPerSm, launch.summary.sharedBytes,
                                launch.registers(),
                                launch.ptxas ? std::optional(launch.ptxas->spillBytes) : std::nullopt});
  return figures;
}

void compare(const Baseline::Launch &old, const Baseline::Launch &now, const std::string &where, const Origin &origin,
             std::vector<Diagnostic> &findings) {
  if (old.spillBytes && now.spillBytes && *now.spillBytes > *old.spillBytes)
    findings.emplace_back(Code::Regression, origin,
                          llvm::formatv("{0} this launch spills {1} bytes a thread, and {2} in the baseline", where,
                                        *now.spillBytes, *old.spillBytes));
  if (old.spillBytes.has_value() == now.spillBytes.has_value() && now.blocksPerSm < old.blocksPerSm)
    findings.emplace_back(
        Code::Regression, origin,
        llvm::formatv(
            "{0} an SM holds {1} of this launch, and {2} in the baseline\nShared memory went from {3} to {4}, "
            "and registers from {5} to {6} ({7}).",
            where, formatCount(now.blocksPerSm, "block"), old.blocksPerSm, formatBytes(old.sharedBytes),
            formatBytes(now.sharedBytes), old.registers, now.registers, now.spillBytes ? "ptxas" : "estimated"));
}

} // namespace

Baseline::Baseline(const std::string &path) : folder_(llvm::sys::path::parent_path(absolutePath(path)).str()) {}

std::string Baseline::usualPathFor(const std::string &path) {
  language::Configuration configuration =
      language::readConfiguration(llvm::sys::fs::is_directory(path) ? path + "/any.py" : path, language::readFromDisk);
  return pathFromHere(
      configuration.baselineFile.value_or(configuration.root.value_or(".") + "/tilewright-baseline.json"));
}

std::string Baseline::keyOf(const std::string &file) const {
  return validUtf8(std::filesystem::path(absolutePath(file)).lexically_relative(folder_).string());
}

llvm::Expected<Baseline> Baseline::read(const std::string &path) {
  auto buffer = llvm::MemoryBuffer::getFile(path, false, false, /*IsVolatile=*/true);
  if (!buffer)
    return fail(ExitCode::BadUsage, "cannot read the baseline '" + path + "': " + buffer.getError().message() +
                                        "; --update-baseline makes it");
  auto damaged = [&](const llvm::Twine &reason) {
    return fail(ExitCode::BadUsage, "'" + path + "' is not a baseline (" + reason +
                                        "); restore it, or remove it and run with --update-baseline");
  };
  llvm::StringRef text = (*buffer)->getBuffer();
  text.consume_front("\xEF\xBB\xBF");
  llvm::Expected<json::Value> value = parseShallowJson(text);
  if (!value)
    return damaged(llvm::toString(value.takeError()));
  const json::Object *top = value->getAsObject();
  if (!top || top->getString("format") != formatName || !top->getInteger("version"))
    return damaged("it names another format");
  if (*top->getInteger("version") > version)
    return fail(
        ExitCode::BadUsage,
        llvm::formatv("'{0}' has version {1} of the format, and this Tilewright reads up to version {2}; upgrade it",
                      path, *top->getInteger("version"), version));
  Baseline baseline(path);
  json::Path::Root root("the file");
  if (!json::ObjectMapper(*value, root).map("files", baseline.files_))
    return damaged(llvm::toString(root.getError()));
  return baseline;
}

std::vector<std::pair<std::string, Baseline::Finding>> Baseline::describe(llvm::ArrayRef<Diagnostic> findings,
                                                                          Survey &survey) const {
  std::map<std::string, std::vector<const analysis::KernelReport *>> kernels;
  for (const analysis::FileReport &report : survey.reports)
    llvm::append_range(kernels[report.path], llvm::make_pointer_range(report.kernels));
  std::vector<std::pair<std::string, Finding>> described;
  PassingSources sources(survey.sources);
  for (const Diagnostic &finding : findings) {
    const SourceRange &range = finding.range;
    llvm::StringRef line = sources.at(range.file).textOf(range.file).line(range.begin.line).trim();
    Finding each{nameOf(finding.code).str(), "", validUtf8(analysis::textBefore(line, mostCharactersKept)),
                 validUtf8(llvm::StringRef(finding.message).split('\n').first)};
    for (const analysis::KernelReport *kernel : kernels[range.file])
      if (kernel->extent.begin <= range.begin && range.begin <= kernel->extent.end)
        each.kernel = validUtf8(kernel->name);
    described.emplace_back(keyOf(range.file), std::move(each));
  }
  return described;
}

llvm::Error Baseline::update(const std::string &path, llvm::ArrayRef<FoundFile> files, Survey &survey) {
  FolderLock lock(path);
  llvm::Expected<Baseline> baseline = llvm::sys::fs::exists(path) ? read(path) : Baseline(path);
  if (!baseline)
    return baseline.takeError();
  std::map<std::string, File> &entries = baseline->files_;
  std::erase_if(entries,
                [&](const auto &entry) { return !llvm::sys::fs::exists(baseline->folder_ + "/" + entry.first); });
  for (const FoundFile &file : files)
    entries.erase(baseline->keyOf(file.path));
  // A finding may lie in an imported file that was not checked, and so still has its own.
  std::map<std::string, std::multiset<Finding>> fresh;
  for (auto &[key, finding] : baseline->describe(analysis::findingsOf(survey.reports), survey))
    if (finding.code != nameOf(Code::InternalError))
      fresh[key].insert(std::move(finding));
  for (const auto &[key, findings] : fresh) {
    std::vector<Finding> kept = std::exchange(entries[key].findings, {});
    llvm::sort(kept);
    std::ranges::set_union(kept, findings, std::back_inserter(entries[key].findings));
  }
  for (auto [report, variants] : llvm::zip_equal(survey.reports, survey.variants))
    for (auto [kernel, variant] : llvm::zip_equal(report.kernels, variants))
      if (!kernel.launches.empty())
        entries[baseline->keyOf(report.path)].kernels.push_back(figuresOf(kernel, variant));
  json::Object stored;
  for (const auto &[key, file] : entries)
    stored[key] = fileJson(file);
  json::Value document = json::Object{{"format", formatName}, {"version", version}, {"files", std::move(stored)}};
  return writeFile(path, [&](llvm::raw_ostream &out) { out << llvm::formatv("{0:2}\n", document); });
}

int64_t Baseline::addRegressions(Survey &survey) const {
  int64_t uncompared = 0;
  for (auto [report, variants] : llvm::zip_equal(survey.reports, survey.variants)) {
    auto file = files_.find(keyOf(report.path));
    if (file == files_.end())
      continue;
    for (auto [kernel, variant] : llvm::zip_equal(report.kernels, variants)) {
      Kernel now = figuresOf(kernel, variant);
      auto old = llvm::find_if(file->second.kernels, [&](const Kernel &each) {
        return std::tie(each.name, each.gpu, each.values) == std::tie(now.name, now.gpu, now.values);
      });
      // With a launch more or fewer, which is which cannot be told.
      if (old == file->second.kernels.end() || old->launches.size() != now.launches.size())
        continue;
      std::string where = "on " + kernel.gpu->target.str() + (variant.label.empty() ? "" : " with " + variant.label);
      for (auto [before, after, launch] : llvm::zip_equal(old->launches, now.launches, kernel.launches)) {
        compare(before, after, where, launch.summary.origin, kernel.diagnostics);
        uncompared += before.spillBytes && !after.spillBytes;
      }
    }
  }
  return uncompared;
}

std::vector<bool> Baseline::match(llvm::ArrayRef<Diagnostic> findings, Survey &survey) const {
  std::vector<std::pair<std::string, Finding>> described = describe(findings, survey);
  std::vector<bool> areOld(findings.size());
  std::set<const Finding *> taken;
  // A finding stays the same one if its line is edited or its numbers change, but not if both do.
  for (auto [byText, byMessage] : {std::pair(true, true), {true, false}, {false, true}}) {
    auto keyFor = [&](const std::string &file, const Finding &finding) {
      return std::tuple(file, finding.code, finding.kernel, byText ? finding.text : "",
                        byMessage ? finding.message : "");
    };
    std::multimap<decltype(keyFor("", Finding())), const Finding *> left;
    for (const auto &[key, file] : files_)
      for (const Finding &finding : file.findings)
        if (!taken.contains(&finding))
          left.emplace(keyFor(key, finding), &finding);
    for (auto [index, each] : llvm::enumerate(described)) {
      // A budget that was passed already must not be passed by more.
      Code code = findings[index].code;
      if (areOld[index] || code == Code::InternalError || code == Code::Regression ||
          (code == Code::OverBudget && !byMessage))
        continue;
      if (auto old = left.extract(keyFor(each.first, each.second))) {
        taken.insert(old.mapped());
        areOld[index] = true;
      }
    }
  }
  return areOld;
}

int64_t Baseline::countFindings(llvm::ArrayRef<FoundFile> files) const {
  int64_t count = 0;
  for (const FoundFile &file : files)
    if (auto found = files_.find(keyOf(file.path)); found != files_.end())
      count += std::ssize(found->second.findings);
  return count;
}

} // namespace tw::cli
