#include "cli/CommandLine.h"

#include "cli/Sources.h"
#include "language/Records.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

#include <CLI/CLI.hpp>

namespace tw::cli {
namespace {

std::string withDefault(const std::string &help, const std::string &value) {
  return value.empty() ? help : help + " (default: " + value + ")";
}

class ParserArguments : public Arguments {
public:
  explicit ParserArguments(CLI::App &app) : app_(app) {}

  void positional(const char *name, std::string &value, const char *help) override {
    app_.add_option(name, value, help)->required()->type_name("");
  }
  void positional(const char *name, std::vector<std::string> &values, const char *help) override {
    app_.add_option(name, values, help)->required()->type_name("");
  }
  void flag(const char *names, bool &value, const char *help) override { app_.add_flag(names, value, help); }
  void option(const char *names, const char *valueName, std::string &value, const char *help,
              Presence presence) override {
    CLI::Option *option =
        app_.add_option(names, value, withDefault(help, value))->type_name(valueName)->required(presence == Required);
    // A value whose name is in brackets may be left out, and is then "default".
    if (valueName[0] == '[')
      option->expected(0, 1)->default_str("default");
  }
  void option(const char *names, const char *valueName, std::vector<std::string> &values, const char *help) override {
    app_.add_option(names, values, help)->type_name(valueName);
  }
  void option(const char *names, const char *valueName, int &value, int minimum, const char *help) override {
    auto check = [minimum](const std::string &text) -> std::string {
      int number = 0;
      if (llvm::to_integer(text, number, 10) && number >= minimum)
        return "";
      return llvm::formatv("'{0}' is not a whole number of at least {1}", text, minimum);
    };
    app_.add_option(names, value, withDefault(help, value < minimum ? "" : std::to_string(value)))
        ->type_name(valueName)
        ->check(check);
  }
  void choice(const char *names, std::string &value, const std::vector<std::string> &choices,
              const char *help) override {
    auto check = [choices](const std::string &text) -> std::string {
      if (llvm::is_contained(choices, text))
        return "";
      return llvm::formatv("'{0}' is not one of {1}", text, llvm::join(choices, ", "));
    };
    app_.add_option(names, value, withDefault(help, value))->type_name(llvm::join(choices, "|"))->check(check);
  }

private:
  CLI::App &app_;
};

/// The common flags as they were typed.
struct CommonFlags {
  std::string target;
  std::string gpu;
  std::string kernel;
  std::vector<std::string> definitions;
  std::vector<std::string> schedule;
  std::vector<std::string> includeFolders;
  std::vector<std::string> includeFiles;
  std::string format = "text";
  bool strict = false;
  std::string option;
  int caseNumber = 0;
  std::string record;
  std::string recordsFile;
  bool ignoresRecords = false;
  std::string unsaved;
  bool reportsProgress = false;
};

std::string listOfGpus(llvm::StringRef Gpu::*field) {
  std::vector<llvm::StringRef> names;
  for (const Gpu &gpu : knownGpus())
    if (!llvm::is_contained(names, gpu.*field))
      names.push_back(gpu.*field);
  return llvm::join(names, ", ");
}

void declareCommonFlags(CLI::App &app, CommonFlags &flags, const Command &command) {
  app.option_defaults()->group("Options of every command");
  app.add_option("--target", flags.target, listOfGpus(&Gpu::target) + "; without it the file decides, else sm_90a")
      ->type_name("TARGET");
  app.add_option("--gpu", flags.gpu, listOfGpus(&Gpu::name))->type_name("NAME");
  app.add_option("--kernel", flags.kernel, "Only the kernel of this name; NAME#2 is the second that has it")
      ->type_name("NAME");
  app.add_option("-D", flags.definitions, "Give a kernel's argument a value, as a Python expression")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  app.add_option("--schedule", flags.schedule, "Override a choice of the compiler, such as stages=4")
      ->type_name("NAME=VALUE")
      ->allow_extra_args(false);
  app.add_option("-I", flags.includeFolders, "Look here for the headers that foreign CUDA includes")
      ->type_name("DIR")
      ->allow_extra_args(false);
  app.add_option("--include", flags.includeFiles, "Include this ahead of foreign CUDA; also spelt -include")
      ->type_name("FILE")
      ->allow_extra_args(false);
  ParserArguments arguments(app);
  std::vector<std::string> formats = {"text", "json"};
  if (command.drawsPictures())
    formats.emplace_back("svg");
  llvm::append_range(formats, command.ownFormats());
  arguments.option("--case", "N", flags.caseNumber, 1, "Take the values of the kernel's Nth case in pyproject.toml");
  arguments.option("--record", "ID", flags.record, "Take the values of this recorded call; `records` lists them",
                   Arguments::Optional);
  arguments.option("--records", "FILE", flags.recordsFile, "The file of recorded calls, in place of the project's",
                   Arguments::Optional);
  arguments.flag("--no-records", flags.ignoresRecords, "Take no values from recorded calls");
  arguments.choice("--format", flags.format, formats, "The form of the output");
  arguments.flag("--strict", flags.strict, "Exit with 1 on warnings too");
  app.option_defaults()->group("Options for an editor");
  arguments.option("--option", "ID", flags.option, "Build --kernel with one of the options that tl-lsp lists for it",
                   Arguments::Optional);
  arguments.option("--unsaved", "FILE", flags.unsaved,
                   "A JSON object of texts by path, read in place of those files; - is standard input",
                   Arguments::Optional);
  arguments.flag("--progress", flags.reportsProgress, "Report each step as a line of JSON on standard error");
}

llvm::Expected<const Gpu *> chooseGpu(const CommonFlags &flags) {
  const Gpu *ofTarget = findTarget(flags.target);
  if (!flags.target.empty() && !ofTarget)
    return fail(ExitCode::BadUsage, "unknown target '" + flags.target + "'; choose from " + listOfGpus(&Gpu::target));
  if (flags.gpu.empty())
    return ofTarget;
  const Gpu *card = findGpu(flags.gpu);
  if (!card)
    return fail(ExitCode::BadUsage, "unknown GPU '" + flags.gpu + "'; choose from " + listOfGpus(&Gpu::name));
  if (ofTarget && ofTarget->target != card->target)
    return fail(ExitCode::BadUsage,
                llvm::formatv("the {0} is {1}, but --target says {2}", card->name, card->target, flags.target));
  return card;
}

llvm::Expected<Options> checkFlags(const CommonFlags &flags) {
  Options options{.kernel = flags.kernel,
                  .json = flags.format == "json",
                  .svg = flags.format == "svg",
                  .strict = flags.strict,
                  .option = flags.option,
                  .reportsProgress = flags.reportsProgress,
                  .format = flags.format};
  if (flags.ignoresRecords && !(flags.record + flags.recordsFile).empty())
    return fail(ExitCode::BadUsage, "--no-records cannot go with --record or --records");
  if (flags.ignoresRecords || !flags.recordsFile.empty())
    options.recordsFile = flags.recordsFile;
  if (!flags.record.empty() + !flags.option.empty() + (flags.caseNumber > 0) > 1)
    return fail(ExitCode::BadUsage, "--case, --record and --option each choose the values; give one");
  if (flags.caseNumber > 0)
    options.option = language::caseChoiceKey.str() + std::to_string(flags.caseNumber);
  if (!flags.record.empty())
    options.option = language::recordChoiceKey.str() + flags.record;
  if (!flags.option.empty() && flags.kernel.empty())
    return fail(ExitCode::BadUsage, "--option needs --kernel");
  if (!flags.unsaved.empty())
    if (llvm::Error error = readUnsaved(flags.unsaved).moveInto(options.unsaved))
      return error;
  if (llvm::Error error = chooseGpu(flags).moveInto(options.gpu))
    return error;
  for (llvm::StringRef definition : flags.definitions) {
    auto [name, expression] = definition.split('=');
    if (name.trim().empty() || expression.trim().empty())
      return fail(ExitCode::BadUsage, "-D takes NAME=VALUE, as in -D M=1024, not '" + definition + "'");
    llvm::erase_if(options.definitions, [&](const auto &earlier) { return earlier.name == name.trim(); });
    options.definitions.push_back({name.trim().str(), expression.trim().str()});
  }
  for (const std::string &assignment : flags.schedule)
    if (llvm::Error error = options.tuning.set(assignment))
      return fail(ExitCode::BadUsage, "--schedule: " + llvm::toString(std::move(error)));
  for (const std::string &folder : flags.includeFolders) {
    if (!llvm::sys::fs::is_directory(folder))
      return fail(ExitCode::BadUsage, "-I needs a folder, and '" + folder + "' is not one");
    options.cudaFlags.insert(options.cudaFlags.end(), {"-I", folder});
  }
  for (const std::string &file : flags.includeFiles)
    options.cudaFlags.insert(options.cudaFlags.end(), {"-include", file});
  return options;
}

llvm::Error explain(const CLI::App &app, const CLI::ParseError &error, llvm::ArrayRef<std::unique_ptr<Command>> known) {
  if (app.got_subcommand("record") && dynamic_cast<const CLI::ExtrasError *>(&error))
    return fail(ExitCode::BadUsage, llvm::Twine(error.what()) + "; put -- before the command that is to be run");
  if (!app.get_subcommands().empty())
    return fail(ExitCode::BadUsage,
                llvm::formatv("{0}; see tl-analyze {1} --help", error.what(), app.get_subcommands()[0]->get_name()));
  auto names = llvm::map_range(known, [](const auto &command) { return llvm::StringRef(command->name()); });
  std::string problem = app.remaining().empty() ? "no command given" : "'" + app.remaining()[0] + "' is not a command";
  return fail(ExitCode::BadUsage, problem + "; choose from " + llvm::join(names, ", ") + ", or see tl-analyze --help");
}

} // namespace

std::vector<ArgumentSyntax> syntaxOf(Command &command) {
  CLI::App app;
  ParserArguments arguments(app);
  command.declare(arguments);
  CommonFlags flags;
  declareCommonFlags(app, flags, command);
  std::vector<ArgumentSyntax> syntax;
  for (const CLI::Option *option : app.get_options()) {
    std::string names = option->get_name(/*positional=*/true, /*all_options=*/true);
    auto each = llvm::split(names, ',');
    syntax.push_back({{each.begin(), each.end()},
                      option->get_items_expected_max() == 0 ? "" : option->get_type_name(),
                      option->get_description()});
  }
  return syntax;
}

llvm::Expected<Invocation> parseCommandLine(int argc, const char *const *argv,
                                            llvm::ArrayRef<std::unique_ptr<Command>> commands) {
  CLI::App app("Checks, explains, compiles and profiles TileLang kernels.", "tl-analyze");
  app.set_version_flag("--version", "tl-analyze " TILEWRIGHT_VERSION, "Print the version and exit");
  app.require_subcommand(1);
  app.get_formatter()->label("SUBCOMMAND", "COMMAND");
  app.footer("Exit codes: 0 clean, 1 errors (warnings too with --strict), 2 bad usage,\n"
             "3 incomplete (a kernel was skipped, or none was found), 101 a fault in Tilewright.");
  CommonFlags flags;
  for (const std::unique_ptr<Command> &command : commands) {
    CLI::App *parser = app.add_subcommand(command->name(), command->summary())->group("Commands");
    ParserArguments arguments(*parser);
    command->declare(arguments);
    declareCommonFlags(*parser, flags, *command);
  }

  std::vector<const char *> words(argv, argv + argc);
  auto named =
      llvm::find_if(commands, [&](const auto &each) { return argc > 1 && llvm::StringRef(argv[1]) == each->name(); });
  std::vector<std::string> program;
  if (auto dashes = llvm::find_if(words, [](llvm::StringRef word) { return word == "--"; });
      named != commands.end() && (*named)->runsProgram() && dashes != words.end()) {
    program.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  std::ranges::replace_if(words, [](llvm::StringRef word) { return word == "-include"; }, +"--include");
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success &request) {
    app.exit(request);
    return Invocation{};
  } catch (const CLI::ParseError &error) {
    return explain(app, error, commands);
  }

  llvm::Expected<Options> options = checkFlags(flags);
  if (!options)
    return options.takeError();
  options->program = std::move(program);
  const auto *chosen =
      llvm::find_if(commands, [&](const auto &command) { return app.got_subcommand(command->name()); });
  return Invocation{chosen->get(), std::move(*options)};
}

} // namespace tw::cli
