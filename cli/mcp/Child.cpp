#include "cli/mcp/Child.h"

#include "support/Process.h"

#include "llvm/Support/MemoryBuffer.h"

#include <csignal>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace tw::cli::mcp {
namespace {

std::string contentsOf(int descriptor) {
  auto buffer = llvm::MemoryBuffer::getOpenFile(descriptor, "output", -1, false, /*IsVolatile=*/true);
  return buffer ? (*buffer)->getBuffer().str() : "";
}

} // namespace

Child::Child()
    : input_(memfd_create("input", MFD_CLOEXEC)), output_(memfd_create("output", MFD_CLOEXEC)),
      errors_(memfd_create("errors", MFD_CLOEXEC)) {}

llvm::Expected<std::unique_ptr<Child>> Child::start(const Invocation &invocation) {
  std::unique_ptr<Child> child(new Child());
  std::string program = programFolder() + "/tl-analyze";
  std::vector<const char *> words = {program.c_str()};
  for (const std::string &word : invocation.arguments)
    words.push_back(word.c_str());
  words.push_back(nullptr);
  const std::string &input = invocation.input;
  bool isReady = child->output_ >= 0 && child->errors_ >= 0 &&
                 pwrite(child->input_, input.data(), input.size(), 0) == std::ssize(input);
  pid_t process = isReady ? fork() : -1;
  if (process < 0)
    return llvm::createFileError(program, llvm::errnoAsErrorCode());
  if (process == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(child->input_, STDIN_FILENO);
    dup2(child->output_, STDOUT_FILENO);
    dup2(child->errors_, STDERR_FILENO);
    unsetenv("FORCE_COLOR");
    execv(words[0], const_cast<char *const *>(words.data()));
    llvm::errs() << "cannot run " << program << ": " << llvm::errnoAsErrorCode().message() << '\n';
    _exit(127);
  }
  setpgid(process, process);
  child->process_ = process;
  return child;
}

/// The process is reaped only here, so that until then its number names our group and no other.
Child::~Child() {
  if (process_ > 0) {
    kill(-process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  for (int descriptor : {input_, output_, errors_})
    close(descriptor);
}

std::optional<int> Child::status() {
  siginfo_t info = {};
  if (waitid(P_PID, process_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0)
    return std::nullopt;
  return info.si_code == CLD_EXITED ? info.si_status : -info.si_status;
}

std::string Child::output() const { return contentsOf(output_); }
std::string Child::errors() const { return contentsOf(errors_); }

} // namespace tw::cli::mcp
