#include "cli/Watching.h"

#include "cli/ReportJson.h"
#include "cli/Sources.h"
#include "support/Files.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Process.h"

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw::cli {
namespace {

using Embedded = std::pair<llvm::StringLiteral, llvm::StringLiteral>;

constexpr Embedded startupFiles[] = {
#include "RecorderStartup.inc"
};
constexpr Embedded recorderFiles[] = {
#include "Recorder.inc"
};

constexpr size_t maxNotes = 20;

std::atomic<pid_t> child = 0;

/// A terminal sends an interrupt to the program by itself.
void passOn(int signal, siginfo_t *info, void *) {
  if (pid_t process = child; process > 0 && info->si_code != SI_KERNEL)
    kill(process, signal);
}

class SignalRelay {
public:
  SignalRelay() {
    struct sigaction action = {};
    action.sa_sigaction = passOn;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    for (auto [signal, earlier] : llvm::zip(signals, earlier_)) {
      sigaction(signal, nullptr, &earlier);
      // As under `nohup`, for the program to inherit.
      if (earlier.sa_handler != SIG_IGN)
        sigaction(signal, &action, nullptr);
    }
  }
  ~SignalRelay() {
    child = 0;
    for (auto [signal, earlier] : llvm::zip(signals, earlier_))
      sigaction(signal, &earlier, nullptr);
  }
  SignalRelay(const SignalRelay &) = delete;
  SignalRelay &operator=(const SignalRelay &) = delete;

private:
  static constexpr std::array signals = {SIGINT, SIGQUIT, SIGTERM, SIGHUP};
  std::array<struct sigaction, signals.size()> earlier_ = {};
};

std::vector<char *> pointersTo(std::vector<std::string> &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string &word : words)
    pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

llvm::Expected<int> runToEnd(std::vector<std::string> words, const std::map<std::string, std::string> &changes,
                             bool divertsOutput) {
  std::vector<std::string> environment;
  for (char **entry = environ; *entry; ++entry)
    if (!changes.contains(llvm::StringRef(*entry).split('=').first.str()))
      environment.emplace_back(*entry);
  for (const auto &[name, value] : changes)
    environment.push_back(name + "=" + value);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (divertsOutput)
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t restored;
  sigemptyset(&restored);
  sigaddset(&restored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &restored);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

  SignalRelay relay;
  pid_t process = 0;
  int problem = posix_spawnp(&process, words[0].c_str(), &actions, &attributes, pointersTo(words).data(),
                             pointersTo(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (problem != 0)
    return fail(ExitCode::BadUsage, "cannot run '" + words[0] + "': " + std::strerror(problem) +
                                        (words[0].ends_with(".py") ? "; try -- python " + words[0] : ""));
  child = process;
  int status = 0;
  while (waitpid(process, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

llvm::Error unpack(llvm::ArrayRef<Embedded> files, const std::string &folder) {
  for (const auto &[stem, text] : files)
    if (llvm::Error error = writeFile(folder + "/" + stem.str() + ".py", [&](llvm::raw_ostream &out) { out << text; }))
      return error;
  return llvm::Error::success();
}

} // namespace

llvm::Expected<std::unique_ptr<Watch>> Watch::create() {
  llvm::SmallString<128> folder;
  if (std::error_code error = llvm::sys::fs::createUniqueDirectory("tilewright-watch", folder))
    return fail(ExitCode::BadUsage, "cannot make a temporary folder: " + error.message() + "; set TMPDIR");
  std::unique_ptr<Watch> watch(new Watch(absolutePath(folder)));
  if (llvm::Error error = unpack(startupFiles, watch->folder_ + "/python"))
    return error;
  if (llvm::Error error = unpack(recorderFiles, watch->folder_ + "/python/tilewright_recorder"))
    return error;
  return watch;
}

Watch::~Watch() { std::ignore = llvm::sys::fs::remove_directories(folder_); }

llvm::Expected<Watch::Outcome> Watch::run(const Options &options, llvm::json::Object settings,
                                          std::map<std::string, std::string> environment) const {
  std::string notes = folder_ + "/notes";
  settings["notes"] = jsonText(notes);
  environment["TILEWRIGHT_RECORDER"] = llvm::formatv("{0}", llvm::json::Value(std::move(settings)));
  std::string others = llvm::sys::Process::GetEnv("PYTHONPATH").value_or("");
  environment["PYTHONPATH"] = folder_ + "/python" + (others.empty() ? "" : ":" + others);

  Outcome outcome;
  auto start = std::chrono::steady_clock::now();
  if (llvm::Error error = runToEnd(options.program, environment, options.json).moveInto(outcome.status))
    return error;
  outcome.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  std::string text = language::readFromDisk(notes).value_or("");
  for (llvm::StringRef note : llvm::split(text, '\n'))
    if (!note.empty() && outcome.notes.size() < maxNotes && !llvm::is_contained(outcome.notes, note))
      outcome.notes.push_back(note.str());
  return outcome;
}

std::string describeStatus(int status) {
  return status >= 0 ? "the command exited with " + std::to_string(status)
                     : llvm::formatv("the command was ended by signal {0} ({1})", -status, strsignal(-status)).str();
}

} // namespace tw::cli
