#include "cli/Completion.h"

#include "cli/CommandLine.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace tw::cli {
namespace {

using llvm::StringRef;

/// What a shell offers as a value.
enum class Offer : uint8_t { Nothing, Words, Files, Folders };

struct Argument : ArgumentSyntax {
  Offer offer = Offer::Nothing;
  std::string words; ///< With spaces between. None of them needs quotes.

  bool isOption() const { return names.front().starts_with("-"); }
  bool needsValue() const { return !valueName.empty() && !valueName.starts_with("["); }
};

struct Entry {
  std::string name;
  std::string summary;
  std::vector<Argument> options;
  Argument positional; ///< The first.
};

std::vector<StringRef> choicesOf(const ArgumentSyntax &syntax) {
  StringRef name = syntax.names.back();
  std::vector<StringRef> words;
  if (name == "--target" || name == "--targets" || name == "--gpu") {
    for (const Gpu &gpu : knownGpus())
      if (StringRef word = name == "--gpu" ? gpu.name : gpu.target; !llvm::is_contained(words, word))
        words.push_back(word);
  } else if (name == "--pass") {
    llvm::append_range(words, llvm::split(StringRef(syntax.help).split(": ").second, ", "));
  } else if (name == "CODE") {
    llvm::append_range(words, llvm::map_range(allCodes(), [](Code code) { return nameOf(code); }));
    words.emplace_back("all");
  } else if (name == "SHELL") {
    words = {"bash", "zsh", "fish"};
  } else if (llvm::is_contained(syntax.valueName, '|')) {
    llvm::append_range(words, llvm::split(syntax.valueName, '|'));
  }
  return words;
}

Argument describe(const ArgumentSyntax &syntax) {
  Argument argument{syntax, Offer::Nothing, llvm::join(choicesOf(syntax), " ")};
  StringRef value = argument.isOption() ? syntax.valueName : syntax.names.front();
  if (!argument.words.empty())
    argument.offer = Offer::Words;
  else if (value == "DIR")
    argument.offer = Offer::Folders;
  else if (value.contains('.') || value == "FILE" || value == "PATH" || value == "PROGRAM")
    argument.offer = Offer::Files;
  return argument;
}

/// Commands of one name, as `profile` has two, become one entry.
void addCommand(std::vector<Entry> &entries, Command &command) {
  auto entry = llvm::find_if(entries, [&](const Entry &each) { return each.name == command.name(); });
  if (entry == entries.end())
    entry = entries.insert(entry, {command.name(), command.summary()});
  for (const ArgumentSyntax &syntax : syntaxOf(command)) {
    Argument argument = describe(syntax);
    if (!argument.isOption() && entry->positional.names.empty())
      entry->positional = argument;
    if (argument.isOption() &&
        llvm::none_of(entry->options, [&](const Argument &known) { return known.names == argument.names; }))
      entry->options.push_back(argument);
  }
}

std::string escaped(StringRef text, StringRef special) {
  std::string result;
  for (char letter : text)
    result += special.contains(letter) ? std::string{'\\', letter} : std::string{letter};
  return result;
}

std::string bashOffer(const Argument &argument) {
  switch (argument.offer) {
  case Offer::Nothing:
    return "";
  case Offer::Words:
    return "words='" + argument.words + "'";
  case Offer::Files:
    return "compopt -o default";
  case Offer::Folders:
    return "compopt -o dirnames";
  }
  llvm_unreachable("every offer has a case");
}

void printBash(llvm::raw_ostream &out, llvm::ArrayRef<Entry> entries) {
  out << R"sh(_tl_analyze() {
  local word=$2 before=$3 words=
  [[ $before != = ]] || before=${COMP_WORDS[COMP_CWORD - 2]}
  if [[ " ${COMP_WORDS[*]:0:COMP_CWORD} " == *" -- "* ]]; then
    compopt -o bashdefault -o default
    return
  fi
  case $COMP_CWORD:${COMP_WORDS[1]}:$before:$word in
  1:*) words='--help --version)sh";
  for (const Entry &entry : entries)
    out << ' ' << entry.name;
  out << "' ;;\n";
  for (const Entry &entry : entries) {
    std::vector<std::string> names;
    for (const Argument &option : entry.options) {
      llvm::append_range(names, option.names);
      for (const std::string &name : option.names)
        if (option.needsValue())
          out << "  *:" << entry.name << ':' << name << ":*) " << bashOffer(option) << " ;;\n";
    }
    out << "  *:" << entry.name << ":*:-*) words='" << llvm::join(names, " ") << "' ;;\n";
    out << "  *:" << entry.name << ":*) " << bashOffer(entry.positional) << " ;;\n";
  }
  out << R"sh(  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -F _tl_analyze tl-analyze
)sh";
}

std::string zshOffer(const Argument &argument) {
  if (argument.offer == Offer::Words)
    return "(" + argument.words + ")";
  return argument.offer == Offer::Nothing ? " " : argument.offer == Offer::Files ? "_files" : "_files -/";
}

std::string zshQuoted(StringRef text) { return "'" + llvm::join(llvm::split(text, '\''), "'\\''") + "'"; }

void printZsh(llvm::raw_ostream &out, llvm::ArrayRef<Entry> entries) {
  out << "#compdef tl-analyze\n_tl-analyze() {\n  local -a known=(\n";
  for (const Entry &entry : entries)
    out << "    " << zshQuoted(entry.name + ":" + entry.summary) << '\n';
  out << R"sh(  )
  if ((CURRENT == 2)); then
    [[ $PREFIX == -* ]] && compadd -- --help --version || _describe command known
    return
  fi
  local dashes=$words[(i)--]
  if ((dashes < CURRENT)); then
    shift $dashes words && ((CURRENT -= dashes)) && _normal
    return
  fi
  shift words && ((CURRENT--))
  case $words[1] in
)sh";
  for (const Entry &entry : entries) {
    out << "  " << entry.name << ") _arguments";
    for (const Argument &option : entry.options)
      for (const std::string &name : option.names) {
        std::string value = option.needsValue() ? ":" + escaped(option.valueName, ":") + ":" + zshOffer(option) : "";
        out << " \\\n    "
            << zshQuoted("*" + name + (option.needsValue() && name.starts_with("--") ? "=[" : "[") +
                         escaped(option.help, "\\[]:") + "]" + value);
      }
    out << " \\\n    " << zshQuoted("*:argument:" + zshOffer(entry.positional)) << " ;;\n";
  }
  out << R"sh(  esac
}
if [[ $funcstack[1] == _tl-analyze && $zsh_eval_context[-1] == loadautofunc ]]; then
  _tl-analyze "$@"
else
  compdef _tl-analyze tl-analyze
fi
)sh";
}

std::string fishOffer(const Argument &argument) {
  if (argument.offer == Offer::Words)
    return " -f -a '" + argument.words + "'";
  if (argument.offer == Offer::Folders)
    return " -f -a '(__fish_complete_directories)'";
  return argument.offer == Offer::Files ? " -F" : " -f";
}

void printFish(llvm::raw_ostream &out, llvm::ArrayRef<Entry> entries) {
  out << R"sh(function __tl_analyze_in
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"; and not contains -- -- $words
end
complete -c tl-analyze -n __tl_analyze_in -l help -l version
)sh";
  for (const Entry &entry : entries) {
    out << "complete -c tl-analyze -n __tl_analyze_in -f -a " << entry.name << " -d '" << escaped(entry.summary, "\\'")
        << "'\n";
    std::string start = "complete -c tl-analyze -n '__tl_analyze_in " + entry.name + "'";
    if (entry.positional.offer != Offer::Files)
      out << start << fishOffer(entry.positional) << '\n';
    for (const Argument &option : entry.options) {
      out << start;
      for (StringRef name : option.names)
        out << (name.starts_with("--") ? " -l " : " -s ") << name.ltrim('-');
      out << (option.needsValue() ? " -r" + fishOffer(option) : "") << " -d '" << escaped(option.help, "\\'") << "'\n";
    }
  }
}

class CompletionCommand : public Command {
public:
  explicit CompletionCommand(const std::vector<std::unique_ptr<Command>> &commands) : commands_(commands) {}

  const char *name() const override { return "completion"; }
  const char *summary() const override { return "Print the script with which a shell completes these commands"; }
  void declare(Arguments &arguments) override { arguments.positional("SHELL", shell_, "bash, zsh or fish"); }

  llvm::Expected<ExitCode> run(const Options &) override {
    auto *print = shell_ == "bash" ? printBash : shell_ == "zsh" ? printZsh : shell_ == "fish" ? printFish : nullptr;
    if (!print)
      return fail(ExitCode::BadUsage, "there is no completion for '" + shell_ + "'; choose from bash, zsh, fish");
    std::vector<Entry> entries;
    for (const std::unique_ptr<Command> &command : commands_)
      addCommand(entries, *command);
    addCommand(entries, *createProfileProgramCommand());
    print(llvm::outs(), entries);
    return ExitCode::Clean;
  }

private:
  const std::vector<std::unique_ptr<Command>> &commands_;
  std::string shell_;
};

} // namespace

std::unique_ptr<Command> createCompletionCommand(const std::vector<std::unique_ptr<Command>> &commands) {
  return std::make_unique<CompletionCommand>(commands);
}

} // namespace tw::cli
