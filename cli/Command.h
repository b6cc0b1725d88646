// What a command of tl-analyze is: the arguments it declares, the options all share, and how it ends.
//
// Invariant: only CommandLine.cpp knows the argument parser.
#pragma once

#include "language/Frontend.h"
#include "passes/Compile.h"

#include "llvm/Support/Error.h"

#include <map>
#include <memory>

namespace tw::cli {

enum class ExitCode : uint8_t { Clean = 0, Findings = 1, BadUsage = 2, Incomplete = 3, InternalFault = 101 };

/// Ends a command with `code` and one message on stderr. Any other llvm::Error ends it as bad usage.
class Failure : public llvm::ErrorInfo<Failure> {
public:
  static inline char ID = 0;

  Failure(ExitCode code, std::string message) : code_(code), message_(std::move(message)) {}
  ExitCode code() const { return code_; }
  void log(llvm::raw_ostream &out) const override { out << message_; }
  std::error_code convertToErrorCode() const override { return llvm::inconvertibleErrorCode(); }

private:
  ExitCode code_;
  std::string message_;
};

/// With no message, the command has already said what is wrong.
inline llvm::Error fail(ExitCode code, const llvm::Twine &message = "") {
  return llvm::make_error<Failure>(code, message.str());
}

/// The flags that every command takes, already checked.
struct Options {
  const Gpu *gpu = nullptr; ///< Null leaves the choice to the file.
  std::string kernel;
  std::vector<language::Definition> definitions;
  passes::Tuning tuning;
  std::vector<std::string> cudaFlags; ///< `-I` and `-include`, a word each.
  bool json = false;
  bool svg = false; ///< Only for a command that `drawsPictures`.
  bool strict = false;
  /// One of the kernel's call sites, cases or configs, by the id that the editor has for it. Or
  /// `language::recordChoiceKey`, or `caseChoiceKey`, and then what that takes.
  std::string option;
  /// Text that takes the place of what is on the disk, by absolute path.
  std::map<std::string, std::string> unsaved;
  bool reportsProgress = false; ///< As lines of JSON; see Progress.h.
  std::string format = "text";
  std::optional<std::string> recordsFile; ///< As in `language::Request`.
  std::vector<std::string> program;       ///< The words after `--`, for a command that `runsProgram`.
};

/// Binds a command's own arguments to its members. `names` is as in "--out-dir" or "-o,--output"; `valueName` is what
/// the help calls the value. A string or a number that is set beforehand is the default.
class Arguments {
public:
  enum Presence : uint8_t { Optional, Required };

  virtual ~Arguments() = default;
  virtual void positional(const char *name, std::string &value, const char *help) = 0;
  /// One or more.
  virtual void positional(const char *name, std::vector<std::string> &values, const char *help) = 0;
  virtual void flag(const char *names, bool &value, const char *help) = 0;
  virtual void option(const char *names, const char *valueName, std::string &value, const char *help,
                      Presence presence) = 0;
  /// Takes one or more values, and may be repeated.
  virtual void option(const char *names, const char *valueName, std::vector<std::string> &values, const char *help) = 0;
  virtual void option(const char *names, const char *valueName, int &value, int minimum, const char *help) = 0;
  virtual void choice(const char *names, std::string &value, const std::vector<std::string> &choices,
                      const char *help) = 0;
};

class Command {
public:
  virtual ~Command() = default;
  virtual const char *name() const = 0;
  /// One line for `--help`.
  virtual const char *summary() const = 0;
  /// Whether `--format` takes `svg` too.
  virtual bool drawsPictures() const { return false; }
  /// What else `--format` takes.
  virtual std::vector<std::string> ownFormats() const { return {}; }
  /// Whether its arguments end in `-- PROGRAM...`.
  virtual bool runsProgram() const { return false; }
  virtual void declare(Arguments &arguments) = 0;
  /// Results go to llvm::outs(), and anything else to llvm::errs().
  virtual llvm::Expected<ExitCode> run(const Options &options) = 0;
};

// Each is defined in the file of its name, and listed in Main.cpp.
std::unique_ptr<Command> createCheckCommand();
std::unique_ptr<Command> createShowCommand();
std::unique_ptr<Command> createExplainCommand();
std::unique_ptr<Command> createLayoutCommand();
std::unique_ptr<Command> createIrCommand();
std::unique_ptr<Command> createRunCommand();
std::unique_ptr<Command> createBuildCommand();
std::unique_ptr<Command> createProfileCommand();
std::unique_ptr<Command> createCompareCommand();
std::unique_ptr<Command> createTuneCommand();
std::unique_ptr<Command> createDoctorCommand();
std::unique_ptr<Command> createSpeedCommand();
std::unique_ptr<Command> createMcpCommand();
std::unique_ptr<Command> createRecordCommand();
std::unique_ptr<Command> createRecordsCommand();
std::unique_ptr<Command> createProfileProgramCommand();

} // namespace tw::cli
