// tl-clang: answers one request of Protocol.h. It is a program of its own so that the others stay small, and so that
// a crash or a hang in Clang costs one answer.
#include "analysis/clang/Parse.h"

#include "llvm/Support/MemoryBuffer.h"

#include <csignal>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace {

constexpr unsigned mostSeconds = 30;
constexpr rlim_t mostBytes = rlim_t{2} << 30;

void limitSelf() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  alarm(mostSeconds);
  const rlimit noCore{0, 0};
  setrlimit(RLIMIT_CORE, &noCore);
  // ASan reserves far more than it uses.
  const rlimit memory{mostBytes, mostBytes};
  if (!LLVM_ADDRESS_SANITIZER_BUILD)
    setrlimit(RLIMIT_DATA, &memory);
}

} // namespace

int main(int count, char **arguments) {
  if (count == 2 && llvm::StringRef(arguments[1]) == "--version") {
    llvm::outs() << "tl-clang " TILEWRIGHT_VERSION "\n";
    return 0;
  }
  auto input = count == 1 && isatty(STDIN_FILENO) == 0 ? llvm::MemoryBuffer::getSTDIN()
                                                       : std::make_error_code(std::errc::invalid_argument);
  if (!input) {
    llvm::errs() << "tl-clang is started by tl-analyze and tl-lsp, and takes its request on standard input\n";
    return 2;
  }
  limitSelf();
  llvm::Expected<tw::foreign::ParseRequest> request = tw::foreign::decodeRequest((*input)->getBuffer());
  if (!request) {
    llvm::errs() << llvm::toString(request.takeError()) << "\n";
    return 2;
  }
  llvm::outs() << encode(parse(*request));
  return 0;
}
