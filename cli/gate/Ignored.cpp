#include "cli/gate/Ignored.h"

#include "cli/Sources.h"
#include "language/Configuration.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

#include <fnmatch.h>

namespace tw::cli {
namespace {

namespace path = llvm::sys::path;
using llvm::StringRef;

/// `reached[n]` says whether the parts so far match the first n names, so no pattern takes long.
bool matches(llvm::ArrayRef<std::string> parts, llvm::ArrayRef<std::string> names) {
  std::vector<bool> reached(names.size() + 1);
  reached[0] = true;
  for (auto [index, part] : llvm::enumerate(parts)) {
    std::vector<bool> next(names.size() + 1);
    // At the end, `**` stands for what is inside, and so for at least one name.
    next[0] = part == "**" && reached[0] && index + 1 < parts.size();
    for (size_t count = 1; count <= names.size(); ++count)
      next[count] = part == "**" ? next[count - 1] || reached[count - 1] || (reached[count] && index + 1 < parts.size())
                                 : reached[count - 1] && fnmatch(part.c_str(), names[count - 1].c_str(), 0) == 0;
    reached = std::move(next);
  }
  return reached.back();
}

std::vector<std::string> partsOf(StringRef text) {
  std::vector<std::string> parts;
  for (StringRef part : llvm::split(text, '/'))
    if (!part.empty())
      parts.push_back(part.str());
  return parts;
}

} // namespace

Ignored::Ignored(const std::string &folder) : gitTop_(absolutePath(folder)) {
  for (StringRef above = gitTop_; !above.empty(); above = path::parent_path(above))
    if (llvm::sys::fs::exists(above + "/.git")) {
      gitTop_ = above.str();
      break;
    }
  std::string root = language::readConfiguration(folder + "/any.py", language::readFromDisk).root.value_or(gitTop_);
  top_ = root.size() < gitTop_.size() ? root : gitTop_;
}

void Ignored::addRule(StringRef line, std::vector<Rule> &rules) {
  line.consume_back("\r");
  while (line.ends_with(" ") && !line.ends_with("\\ "))
    line = line.drop_back();
  if (line.starts_with("#"))
    return;
  Rule rule;
  rule.isNegated = line.consume_front("!");
  rule.isForFolders = line.consume_back("/");
  rule.parts = partsOf(line);
  if (rule.parts.empty())
    return;
  if (!line.contains('/'))
    rule.parts.insert(rule.parts.begin(), "**");
  rules.push_back(std::move(rule));
}

const std::vector<Ignored::Rule> &Ignored::rulesOf(StringRef folder) {
  if (auto known = rules_.find(folder); known != rules_.end())
    return known->second;
  std::vector<Rule> &rules = rules_[folder.str()];
  for (const char *name : {"/.git/info/exclude", "/.gitignore"}) {
    std::string text = folder.size() >= gitTop_.size() ? language::readFromDisk(folder.str() + name).value_or("") : "";
    StringRef rest = text;
    rest.consume_front("\xEF\xBB\xBF");
    for (StringRef line : llvm::split(rest, '\n'))
      addRule(line, rules);
  }
  if (llvm::sys::fs::exists(folder + "/pyproject.toml"))
    for (StringRef pattern : language::readConfiguration(folder.str() + "/any.py", language::readFromDisk).excluded)
      addRule(pattern.starts_with("./") ? pattern.drop_front() : pattern, rules);
  return rules;
}

/// The nearest folder that has a rule for it decides, by its last such rule.
bool Ignored::contains(const std::string &file, bool isFolder) {
  std::string whole = absolutePath(file);
  for (StringRef folder = path::parent_path(whole); folder.size() >= top_.size(); folder = path::parent_path(folder)) {
    const std::vector<Rule> &rules = rulesOf(folder);
    std::vector<std::string> names =
        rules.empty() ? std::vector<std::string>() : partsOf(StringRef(whole).substr(folder.size()));
    for (const Rule &rule : llvm::reverse(rules))
      if ((isFolder || !rule.isForFolders) && matches(rule.parts, names))
        return !rule.isNegated;
  }
  return false;
}

} // namespace tw::cli
