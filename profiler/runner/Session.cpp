#include "profiler/runner/Session.h"

#include "profiler/runner/BlobStore.h"
#include "profiler/runner/Reply.h"
#include "profiler/runner/Slurm.h"
#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Process.h"

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw::profiler {
namespace {

using llvm::json::Object;
using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr std::chrono::milliseconds beatTime = 500ms;
/// A client whose network went away closes nothing, and must not hold a GPU for ever.
constexpr Clock::duration longestIdleTime = 10min;
/// For the driver to take a GPU back from a worker that was killed.
constexpr Clock::duration longestDyingTime = 20s;
constexpr size_t mostPrintedBytes = size_t{32} << 20;
constexpr size_t lastWordsBytes = 1000;

/// CUPTI's interfaces work in one process in this order. All but the first leave it unfit for timing.
enum class Stage : uint8_t { Plain, Sampled, Counted, Patched, Alone };

Stage stageOf(llvm::StringRef command) {
  return llvm::StringSwitch<Stage>(command)
      .Cases({"device", "run", "time"}, Stage::Plain)
      .Case("sample", Stage::Sampled)
      .Case("count", Stage::Counted)
      .Case("traffic", Stage::Patched)
      .Default(Stage::Alone);
}

bool mayFollow(Stage next, Stage last) { return next != Stage::Alone && (last == Stage::Plain || next > last); }

/// Slurm passes output on by whole lines, so one ends after the blobs.
void sendToClient(const Message &message) {
  reply(message);
  writeAll(replyStream(), "\n");
}

[[noreturn]] void abandon(llvm::StringRef kind, const llvm::Twine &text) {
  Message message = failureMessage(kind, text);
  message.fields["isLast"] = true;
  sendToClient(message);
  _exit(1);
}

[[noreturn]] void abandonFor(llvm::StringRef attempt) {
  abandon(failure::unavailable, "tl-runner cannot " + attempt + ": " + llvm::sys::StrError());
}

size_t readSome(int descriptor, llvm::MutableArrayRef<char> room) {
  return std::max<ssize_t>(llvm::sys::RetryAfterSignal(-1, read, descriptor, room.data(), room.size()), 0);
}

void chooseGpu(int index) {
  std::string chosen = std::to_string(index);
  if (std::optional<std::string> visible = llvm::sys::Process::GetEnv("CUDA_VISIBLE_DEVICES")) {
    llvm::SmallVector<llvm::StringRef> names;
    llvm::SplitString(*visible, names, ",");
    if (index < 0 || index >= std::ssize(names))
      abandon(failure::unavailable, "there is no GPU " + chosen + " among CUDA_VISIBLE_DEVICES=" + *visible);
    chosen = names[index].str();
  }
  setenv("CUDA_VISIBLE_DEVICES", chosen.c_str(), /*overwrite=*/1);
}

class Session {
public:
  explicit Session(Answer answer) : answer(answer) {
    if (printed < 0 || fcntl(printed, F_SETFL, O_APPEND) != 0 || !blobs.isOpen())
      abandonFor("make a file in memory");
  }

  [[noreturn]] void serve() {
    MessageReader client([this](llvm::MutableArrayRef<char> room) { return llvm::Expected<size_t>(readClient(room)); });
    for (;; isBusy = false) {
      llvm::Expected<std::optional<Message>> request = client.readMessage();
      if (!request)
        abandon(failure::request, llvm::toString(request.takeError()));
      if (!*request)
        leave();
      if (llvm::Error error = blobs.keep(**request))
        abandon(failure::unavailable, llvm::toString(std::move(error)));
      sendToClient(delegate(**request));
    }
  }

private:
  [[noreturn]] void leave() {
    isBusy = false;
    stopWorker();
    _exit(0);
  }

  /// Tells the client that the request is in hand.
  void beat() {
    if (!isBusy || Clock::now() < lastBeat + beatTime)
      return;
    lastBeat = Clock::now();
    if (!writeAll(replyStream(), "\n"))
      leave();
  }

  size_t readClient(llvm::MutableArrayRef<char> room) {
    Clock::time_point end = Clock::now() + longestIdleTime;
    for (pollfd input{STDIN_FILENO, POLLIN, 0}; poll(&input, 1, beatTime.count()) <= 0; beat())
      if (Clock::now() > end)
        leave();
    if (!std::exchange(isBusy, true))
      lastBeat = Clock::now();
    beat();
    return readSome(STDIN_FILENO, room);
  }

  size_t readWorker(llvm::MutableArrayRef<char> room) {
    for (;;) {
      beat();
      std::array<pollfd, 2> streams = {{{STDIN_FILENO, POLLRDHUP, 0}, {channel, POLLIN, 0}}};
      poll(streams.data(), streams.size(), beatTime.count());
      if (streams[0].revents != 0)
        leave();
      if (streams[1].revents != 0)
        return readSome(channel, room);
    }
  }

  [[noreturn]] void work(pid_t parent, int stream) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
      _exit(1);
    dup2(stream, STDIN_FILENO);
    dup2(stream, replyStream());
    dup2(printed, STDOUT_FILENO);
    dup2(printed, STDERR_FILENO);
    // Each run downloads its results into fresh memory, whose page faults would take longer than the copy.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, INT_MAX);
    MessageReader session(STDIN_FILENO);
    while (std::optional<Message> request = require(failure::request, session.readMessage())) {
      if (llvm::Error error = blobs.lend(*request))
        fail(failure::unavailable, llvm::toString(std::move(error)));
      answer(*request);
    }
    _exit(0);
  }

  void startWorker() {
    std::array<int, 2> ends{};
    pid_t self = getpid();
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      abandonFor("make a socket");
    worker = fork();
    if (worker < 0)
      abandonFor("start a process");
    close(ends[worker == 0 ? 0 : 1]);
    if (worker == 0)
      work(self, ends[1]);
    channel = ends[0];
  }

  /// Gives its status, as `waitpid` does.
  int stopWorker() {
    if (worker == 0)
      return 0;
    pid_t dying = std::exchange(worker, 0);
    kill(dying, SIGKILL);
    close(channel);
    int status = 0;
    for (Clock::time_point end = Clock::now() + longestDyingTime;
         waitpid(dying, &status, WNOHANG) == 0 && Clock::now() < end; beat())
      poll(nullptr, 0, 1);
    return status;
  }

  std::string takePrinted() const {
    size_t size = std::max<off_t>(lseek(printed, 0, SEEK_END), 0);
    std::string text(std::min(size, mostPrintedBytes), '\0');
    text.resize(std::max<ssize_t>(pread(printed, text.data(), text.size(), 0), 0));
    std::ignore = ftruncate(printed, 0);
    if (size > mostPrintedBytes)
      text = text.substr(0, text.rfind('\n') + 1) + "(cut short at " + formatBytes(mostPrintedBytes) + ")\n";
    return text;
  }

  Message describeCrash() {
    int status = stopWorker();
    std::string ending = WIFSIGNALED(status) ? std::string("signal ") + strsignal(WTERMSIG(status))
                                             : "status " + std::to_string(WEXITSTATUS(status));
    std::string words = llvm::StringRef(takePrinted()).trim().take_back(lastWordsBytes).str();
    return failureMessage(failure::unavailable,
                          "tl-runner ended without a reply (" + ending + ")" + (words.empty() ? "" : ": " + words));
  }

  Message delegate(const Message &request) {
    llvm::StringRef command = request.fields.getString("command").value_or("");
    Stage next = stageOf(command);
    if (pollfd idle{channel, POLLIN, 0}; !mayFollow(next, stage) || (worker != 0 && poll(&idle, 1, 0) > 0))
      stopWorker();
    if (worker == 0)
      startWorker();
    stage = next;
    writeMessage(channel, request);
    MessageReader reader([this](llvm::MutableArrayRef<char> room) { return llvm::Expected<size_t>(readWorker(room)); });
    std::optional<Message> answered = llvm::expectedToOptional(reader.readMessage()).value_or(std::nullopt);
    if (!answered)
      return describeCrash();
    bool hasFailed = answered->fields.get("failure") != nullptr;
    if (stage == Stage::Alone || hasFailed)
      stopWorker();
    if (std::string text = takePrinted(); !text.empty() && (hasFailed || command == "run"))
      answered->fields["printed"] = encode(text);
    return std::move(*answered);
  }

  Answer answer;
  BlobStore blobs;
  /// What the worker, its libraries and its kernels print.
  int printed = memfd_create("printed", MFD_CLOEXEC);
  pid_t worker = 0;
  int channel = -1;
  Stage stage = Stage::Plain; ///< Of the last request.
  bool isBusy = false;
  Clock::time_point lastBeat;
};

} // namespace

void serveSession(const Message &hello, Answer answer) {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  Message greeting{Object{{"release", releaseName()},
                          {"host", encode(std::string(host.data()))},
                          {"path", encode(llvm::sys::fs::getMainExecutable("", nullptr))}}};
  if (hello.fields.get("slurmOptions"))
    handToSlurm(field<std::vector<std::string>>(hello, "slurmOptions"), greeting);
  if (auto index = field(hello, "gpuIndex", std::optional<int>()))
    chooseGpu(*index);
  std::signal(SIGPIPE, SIG_IGN);
  Session session(answer);
  sendToClient(greeting);
  session.serve();
}

} // namespace tw::profiler
