// Runs the user's program with the recorder of cli/recorder in each Python that it starts.
//
// Invariant: the program keeps its terminal, and an interrupt ends the program but not this command.
#pragma once

#include "cli/Command.h"

#include "llvm/Support/JSON.h"

namespace tw::cli {

/// A temporary folder with the recorder in it, for as long as this lives.
class Watch {
public:
  static llvm::Expected<std::unique_ptr<Watch>> create();
  ~Watch();
  Watch(const Watch &) = delete;
  Watch &operator=(const Watch &) = delete;

  const std::string &folder() const { return folder_; }

  struct Outcome {
    int status = 0; ///< The exit status; negative when a signal ended it.
    double seconds = 0;
    std::vector<std::string> notes; ///< What the recorder left out, and why.
  };

  /// `settings` are the fields of the recorder's `Settings`. With `--format json` the program's output goes to stderr.
  llvm::Expected<Outcome> run(const Options &options, llvm::json::Object settings,
                              std::map<std::string, std::string> environment = {}) const;

private:
  explicit Watch(std::string folder) : folder_(std::move(folder)) {}

  std::string folder_;
};

/// "the command exited with 2" or "the command was ended by signal 9 (Killed)".
std::string describeStatus(int status);

} // namespace tw::cli
