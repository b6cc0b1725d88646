#include "language/Configuration.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/GlobPattern.h"
#include "llvm/Support/Path.h"

#include <toml++/toml.h>

namespace tw::language {
namespace {

namespace path = llvm::sys::path;

/// Strings are expressions already.
std::optional<std::string> expressionOf(const toml::node &node) {
  if (const auto *text = node.as_string())
    return text->get();
  if (const auto *flag = node.as_boolean())
    return flag->get() ? "True" : "False";
  if (const auto *integer = node.as_integer())
    return std::to_string(integer->get());
  if (const auto *real = node.as_floating_point())
    return llvm::formatv("float('{0:e17}')", real->get()).str();
  if (const auto *table = node.as_table()) {
    std::string dict = "{";
    for (const auto &[key, item] : *table) {
      std::optional<std::string> expression = expressionOf(item);
      if (!expression || key.str().find_first_of("'\\\n") != std::string_view::npos)
        return std::nullopt;
      dict += "'" + std::string(key.str()) + "': (" + *expression + "),";
    }
    return dict + "}";
  }
  if (!node.is_array())
    return std::nullopt;
  std::string tuple = "(";
  for (const toml::node &item : *node.as_array()) {
    std::optional<std::string> expression = expressionOf(item);
    if (!expression)
      return std::nullopt;
    tuple += *expression + ",";
  }
  return tuple + ")";
}

class Reader {
public:
  Reader(std::string file, llvm::StringRef subject, Configuration &result)
      : file_(std::move(file)), subject_(subject), result_(result) {}

  void read(llvm::StringRef text) {
    if (!text.contains("tilewright"))
      return;
    toml::parse_result parsed = toml::parse(std::string_view(text));
    if (!parsed)
      return complain(parsed.error().source(), std::string(parsed.error().description()));
    const toml::table *table = parsed["tool"]["tilewright"].as_table();
    if (!table)
      return;
    result_.gpu = targetOf(*table);
    readGate(*table);
    readPaths(*table, "include-paths", "-I");
    readPaths(*table, "includes", "-include");
    if (const toml::node *records = table->get("records"))
      readRecordsFile(*records);
    if (const toml::node *severities = table->get("severity"))
      readSeverities(*severities);
    const toml::node *cases = table->get("cases");
    if (cases && !cases->is_array_of_tables())
      return complain(cases->source(), "write each case under `[[tool.tilewright.cases]]`");
    if (cases)
      for (const toml::node &entry : *cases->as_array())
        readCase(*entry.as_table());
  }

private:
  void complain(const toml::source_region &where, const std::string &message) {
    result_.errors.push_back(llvm::formatv("{0}:{1}: {2}", file_, where.begin.line, message));
  }

  std::string stringOf(const toml::table &table, const char *key) {
    const toml::node *node = table.get(key);
    if (node && !node->is_string())
      complain(node->source(), std::string("`") + key + "` must be a string");
    return node ? node->value_or(std::string()) : std::string();
  }

  std::vector<std::string> stringsOf(const toml::table &table, const char *key) {
    const toml::node *node = table.get(key);
    if (!node)
      return {};
    if (!node->is_array() ||
        !llvm::all_of(*node->as_array(), [](const toml::node &item) { return item.is_string(); })) {
      complain(node->source(), std::string("`") + key + "` must be an array of strings");
      return {};
    }
    std::vector<std::string> strings;
    for (const toml::node &item : *node->as_array())
      strings.push_back(item.value_or(std::string()));
    return strings;
  }

  void readGate(const toml::table &table) {
    for (const std::string &target : stringsOf(table, "targets"))
      if (const Gpu *gpu = findTarget(target) ? findTarget(target) : findGpu(target))
        result_.targets.push_back(gpu);
      else
        complain(table.get("targets")->source(), "`" + target + "` is not a target that Tilewright knows");
    if (!result_.gpu && !result_.targets.empty())
      result_.gpu = result_.targets.front();
    result_.excluded = stringsOf(table, "exclude");
    if (std::string name = stringOf(table, "baseline"); !name.empty())
      result_.baselineFile = path::is_relative(name) ? (path::parent_path(file_) + "/" + name).str() : name;
    const toml::node *budgets = table.get("budgets");
    if (budgets && !budgets->is_array_of_tables())
      return complain(budgets->source(), "write each budget under `[[tool.tilewright.budgets]]`");
    if (budgets)
      for (const toml::node &entry : *budgets->as_array())
        readBudget(*entry.as_table());
  }

  void readBudget(const toml::table &table) {
    Budget budget{stringOf(table, "kernel"), targetOf(table)};
    const std::map<std::string_view, std::optional<Budget::Limit> *> limits = {
        {"max-shared-bytes", &budget.sharedBytes},
        {"max-registers", &budget.registers},
        {"max-spill-bytes", &budget.spillBytes},
        {"min-blocks-per-sm", &budget.blocksPerSm}};
    for (const auto &[key, node] : table) {
      auto limit = limits.find(key.str());
      if (limit != limits.end() && node.is_integer() && node.as_integer()->get() >= 0)
        *limit->second = {node.as_integer()->get(), rangeOf(node)};
      else if (limit != limits.end())
        complain(node.source(), "`" + std::string(key.str()) + "` must be a whole number that is not negative");
      else if (!llvm::is_contained({"file", "kernel", "target"}, key.str()))
        complain(key.source(), "a budget takes `file`, `kernel`, `target`, `max-shared-bytes`, `max-registers`, "
                               "`max-spill-bytes` and `min-blocks-per-sm`, not `" +
                                   std::string(key.str()) + "`");
    }
    if (appliesHere(table))
      result_.budgets.push_back(std::move(budget));
  }

  void readPaths(const toml::table &table, const char *key, const char *flag) {
    for (const std::string &name : stringsOf(table, key)) {
      std::string beside = (path::parent_path(file_) + "/" + name).str();
      // A file that is not there is looked for along the include paths.
      result_.cudaFlags.insert(result_.cudaFlags.end(),
                               {flag, path::is_relative(name) && llvm::sys::fs::exists(beside) ? beside : name});
    }
  }

  void readRecordsFile(const toml::node &node) {
    std::string name = node.value_or(std::string());
    if (name.empty() && !node.is_boolean())
      complain(node.source(), "`records` is the path of a file, or false");
    else if (!name.empty())
      result_.recordsFile = path::is_relative(name) ? (path::parent_path(file_) + "/" + name).str() : name;
    else if (!node.value_or(true))
      result_.recordsFile = "";
  }

  void readSeverities(const toml::node &table) {
    if (!table.is_table())
      return complain(table.source(),
                      "write severities under `[tool.tilewright.severity]`, as in `dead-store = \"error\"`");
    for (const auto &[key, node] : *table.as_table()) {
      std::optional<Code> code = findCode(key.str());
      std::string word = node.value_or(std::string());
      std::optional<Severity> severity;
      for (Severity each : {Severity::Error, Severity::Warning, Severity::Info, Severity::Hint})
        severity = nameOf(each) == word ? each : severity;
      if (!code)
        complain(key.source(), "no finding has the code `" + std::string(key.str()) + "`");
      else if (!severity && word != "off" && word != "ignore")
        complain(node.source(), R"(a severity is "error", "warning", "info", "hint" or "off")");
      else
        result_.severities[*code] = severity;
    }
  }

  const Gpu *targetOf(const toml::table &table) {
    std::string target = stringOf(table, "target");
    const Gpu *gpu = findTarget(target);
    if (!gpu && !target.empty())
      complain(table.get("target")->source(), "`" + target + "` is not a target that Tilewright knows");
    return gpu;
  }

  bool appliesHere(const toml::table &table) {
    std::string file = stringOf(table, "file");
    llvm::StringRef pattern = path::remove_leading_dotslash(file);
    llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(pattern);
    if (!glob)
      complain(table.source(), "`file` is not a valid pattern: " + llvm::toString(glob.takeError()));
    return pattern.empty() || (glob && glob->match(subject_));
  }

  void readCase(const toml::table &table) {
    for (const auto &[key, node] : table)
      if (!llvm::is_contained({"file", "kernel", "target", "values"}, key.str()))
        complain(key.source(),
                 "a case takes `file`, `kernel`, `target` and `values`, not `" + std::string(key.str()) + "`");
    Case entry{stringOf(table, "kernel"), targetOf(table), {}};
    entry.file = table["file"].value_or(std::string());
    if (const toml::node *kernel = table.get("kernel"))
      entry.kernelRange = rangeOf(*kernel);
    const toml::node *values = table.get("values");
    if (values && !values->is_table())
      return complain(values->source(), "`values` must be a table, as in `values = { M = 1024 }`");
    if (values)
      for (const auto &[key, node] : *values->as_table())
        readValue(key, node, entry);
    if (appliesHere(table))
      result_.cases.push_back(std::move(entry));
  }

  static Position positionOf(toml::source_position place) {
    return {static_cast<int>(place.line), static_cast<int>(place.column)};
  }

  SourceRange rangeOf(const toml::node &node) const {
    return {file_, positionOf(node.source().begin), positionOf(node.source().end)};
  }

  void readValue(const toml::key &key, const toml::node &node, Case &entry) {
    std::string name(key.str());
    if (std::optional<std::string> expression = expressionOf(node))
      entry.values.push_back({std::move(name), *expression, rangeOf(node), positionOf(key.source().begin)});
    else
      complain(node.source(),
               "`" + name + "` must be a number, a boolean, an array, a table, or a string that holds an expression");
  }

  std::string file_;
  llvm::StringRef subject_;
  Configuration &result_;
};

} // namespace

Configuration readConfiguration(const std::string &file, const FileReader &readFile) {
  llvm::SmallString<128> absolute(file);
  std::ignore = llvm::sys::fs::make_absolute(absolute);
  path::remove_dots(absolute, true);
  Configuration result;
  for (llvm::StringRef folder = path::parent_path(absolute); !folder.empty(); folder = path::parent_path(folder)) {
    std::string candidate = folder.rtrim('/').str() + "/pyproject.toml";
    if (std::optional<std::string> text = readFile(candidate)) {
      result.root = folder.str();
      Reader(candidate, absolute.substr(folder.size()).ltrim('/'), result).read(*text);
      break;
    }
  }
  return result;
}

std::vector<std::string> searchPathOf(const std::string &file, const Configuration &configuration) {
  std::string folder = path::parent_path(file).str();
  std::vector<std::string> folders;
  for (const char *above : {"", "..", "../..", "../../.."})
    folders.push_back(folder.empty() ? above : folder + "/" + above);
  if (configuration.root)
    folders.insert(folders.end(), {*configuration.root, *configuration.root + "/src"});
  return folders;
}

} // namespace tw::language
