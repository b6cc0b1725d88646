#include "cli/gate/Workers.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MemoryBuffer.h"

#include <csignal>
#include <cstring>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw::cli {
namespace {

std::string takeContents(int descriptor) {
  auto buffer = llvm::MemoryBuffer::getOpenFile(descriptor, "result", -1, false, /*IsVolatile=*/true);
  close(descriptor);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

[[noreturn]] void serve(llvm::function_ref<std::string()> work, int result, int errors, pid_t parent, int seconds) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent)
    _exit(1);
  dup2(errors, STDERR_FILENO);
  signal(SIGALRM, SIG_DFL);
  alarm(seconds);
  llvm::raw_fd_ostream out(result, /*shouldClose=*/false);
  out << work();
  out.flush();
  _exit(out.has_error());
}

} // namespace

void Workers::start(llvm::function_ref<std::string()> work, Receiver receive) {
  while (std::ssize(running_) >= most_)
    collectOne();
  // An ignored SIGCHLD is inherited, and would lose the workers' statuses.
  signal(SIGCHLD, SIG_DFL);
  Running running{memfd_create("result", MFD_CLOEXEC), memfd_create("errors", MFD_CLOEXEC), std::move(receive)};
  pid_t parent = getpid();
  pid_t process = running.result < 0 || running.errors < 0 ? -1 : fork();
  if (process == 0)
    serve(work, running.result, running.errors, parent, secondsEach_);
  if (process > 0) {
    running_.emplace(process, std::move(running));
    return;
  }
  close(running.result);
  close(running.errors);
  running.receive(work());
}

void Workers::finish() {
  while (!running_.empty())
    collectOne();
}

void Workers::collectOne() {
  int status = 0;
  auto ended = running_.extract(waitpid(-1, &status, 0));
  if (!ended)
    return;
  std::string result = takeContents(ended.mapped().result);
  std::string errors = takeContents(ended.mapped().errors);
  if (status == 0) {
    llvm::errs() << errors;
    return ended.mapped().receive(std::move(result));
  }
  llvm::StringRef said = llvm::StringRef(errors).trim();
  said.consume_front("tl-analyze: ");
  std::string reason = said.empty() ? "the compiler ended without a result" : said.str();
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
    reason = llvm::formatv("the compiler was stopped after {0} s on this file; see --time-limit", secondsEach_);
  else if (WIFSIGNALED(status))
    reason = llvm::formatv("the compiler was ended by SIG{0} on this file{1}", sigabbrev_np(WTERMSIG(status)),
                           WTERMSIG(status) == SIGKILL ? "; if memory ran out, try fewer --jobs" : "");
  ended.mapped().receive(llvm::createStringError(reason));
}

} // namespace tw::cli
