// `tl-analyze explain`: the page of a finding's code, or of a name of TileLang.
#include "analysis/ApiPages.h"
#include "analysis/Rules.h"
#include "cli/Command.h"
#include "cli/FindingsText.h"
#include "cli/ReportJson.h"
#include "python/Native.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::cli {
namespace {

constexpr llvm::StringLiteral everyCode = "all";
constexpr llvm::StringLiteral everyName = "names";

void printIndex(Terminal &terminal) {
  constexpr int codeWidth = 22;
  constexpr int severityWidth = 9;
  for (Code code : allCodes()) {
    llvm::StringRef severity = nameOf(defaultSeverity(code));
    terminal.write(nameOf(code), Style::Bold).pad(codeWidth - widthOf(nameOf(code)));
    terminal.write(severity, styleOf(defaultSeverity(code))).pad(severityWidth - widthOf(severity));
    terminal.write(meaningOf(code)).endLine();
  }
}

/// Stays Markdown, so that a kernel can be copied out as it is.
void printPage(Terminal &terminal, Code code) {
  bool isCode = false;
  for (llvm::StringRef line : llvm::split(analysis::pageOf(code).rtrim(), '\n')) {
    Style style = !isCode && line.starts_with('#') ? Style::Bold : Style::Plain;
    if (line.starts_with("```")) {
      isCode = !isCode;
      style = Style::Dim;
    }
    terminal.write(line, line.contains("# expect:") ? styleOf(defaultSeverity(code)) : style).endLine();
  }
}

llvm::json::Value toJson(Code code) {
  return llvm::json::Object{{"code", nameOf(code)},
                            {"severity", nameOf(defaultSeverity(code))},
                            {"summary", meaningOf(code)},
                            {"page", analysis::pageOf(code)}};
}

void printEntry(const analysis::ApiEntry &entry, bool isJson) {
  std::string page = analysis::markdownOf(entry);
  if (isJson)
    return printJson(
        llvm::json::Object{{"name", entry.name}, {"supported", entry.support.isSupported}, {"page", page}});
  Terminal terminal = Terminal::out();
  for (llvm::StringRef line : llvm::split(llvm::StringRef(page).rtrim(), '\n'))
    terminal.write(line, line.starts_with("```") ? Style::Dim : Style::Plain).endLine();
}

void printNames(bool isJson) {
  auto entries = llvm::to_vector(llvm::make_pointer_range(analysis::allApiEntries()));
  llvm::sort(entries, [](const auto *left, const auto *right) { return left->name < right->name; });
  Terminal terminal = Terminal::out();
  llvm::json::Array names;
  for (const analysis::ApiEntry *entry : entries) {
    std::optional<std::string> signature;
    if (entry->support.signature)
      signature = analysis::signatureLabelOf(*entry).text;
    if (isJson) {
      names.push_back(llvm::json::Object{{"name", entry->name},
                                         {"topic", entry->topic},
                                         {"signature", signature},
                                         {"supported", entry->support.isSupported}});
      continue;
    }
    terminal.write(signature.value_or(entry->name));
    if (!entry->support.isSupported)
      terminal.write(entry->parent() == "T" ? "  not supported" : "  not evaluated", Style::Dim);
    terminal.endLine();
  }
  if (isJson)
    printJson(llvm::json::Object{{"names", std::move(names)}});
}

class ExplainCommand : public Command {
public:
  const char *name() const override { return "explain"; }
  const char *summary() const override { return "Print what a finding's code or a name of TileLang means"; }

  void declare(Arguments &arguments) override {
    arguments.positional(
        "CODE", name_,
        "A code such as data-race, or a name such as T.copy; `all` lists the codes, and `names` the names");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (llvm::StringRef(name_).contains('.'))
      return explainName(options);
    if (name_ == everyName) {
      printNames(options.json);
      return ExitCode::Clean;
    }
    std::optional<Code> code = findCode(name_);
    if (!code && name_ != everyCode) {
      if (analysis::findApiEntry("T." + name_))
        return fail(ExitCode::BadUsage, "no finding has the code '" + name_ + "'; did you mean `T." + name_ + "`?");
      auto names = llvm::map_to_vector(allCodes(), [](Code each) { return nameOf(each); });
      std::string nearest = python::suggest(name_, names);
      return fail(ExitCode::BadUsage, "no finding has the code '" + name_ + "'" +
                                          (nearest.empty() ? "; `tl-analyze explain all` lists them" : nearest));
    }
    Terminal terminal = Terminal::out();
    if (options.json)
      printJson(code ? *toJson(*code).getAsObject()
                     : llvm::json::Object{{"rules", llvm::json::Array(llvm::map_range(
                                                        allCodes(), [](Code each) { return toJson(each); }))}});
    else if (code)
      printPage(terminal, *code);
    else
      printIndex(terminal);
    return ExitCode::Clean;
  }

private:
  llvm::Expected<ExitCode> explainName(const Options &options) const {
    std::optional<analysis::ApiEntry> entry = analysis::findApiEntry(name_);
    if (!entry)
      entry = analysis::findPassConfig(name_);
    if (!entry) {
      auto names = llvm::map_to_vector(analysis::allApiEntries(),
                                       [](const analysis::ApiEntry &each) { return llvm::StringRef(each.name); });
      return fail(ExitCode::BadUsage, "no page describes '" + name_ + "'" + python::suggest(name_, names));
    }
    printEntry(*entry, options.json);
    return ExitCode::Clean;
  }

  std::string name_;
};

} // namespace

std::unique_ptr<Command> createExplainCommand() { return std::make_unique<ExplainCommand>(); }

} // namespace tw::cli
