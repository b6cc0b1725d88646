#include "analysis/Crash.h"
#include "lsp/Server.h"
#include "lsp/Worker.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <unistd.h>

namespace {

constexpr int badUsage = 2;
constexpr int internalFault = 101;

constexpr llvm::StringLiteral usage =
    R"(Tilewright's language server. An editor starts it and speaks LSP on stdin and stdout.
Usage: tl-lsp [OPTIONS]

Options:
  --stdio                    Speak on stdin and stdout, which is the default
  --compile-timeout=SECONDS  Give up on a kernel after this long (30)
  --version                  Print the version
  -h,--help                  Print this help
)";

} // namespace

int main(int argc, char **argv) {
  tw::analysis::exitOnCrash("tl-lsp", internalFault);
  std::signal(SIGPIPE, SIG_IGN);
  tw::lsp::ServerOptions options;
  for (llvm::StringRef argument : llvm::ArrayRef(argv + 1, argv + argc)) {
    if (argument == tw::lsp::workerFlag)
      return tw::lsp::serveAsWorker();
    if (argument == "--help" || argument == "-h" || argument == "--version") {
      llvm::outs() << (argument == "--version" ? "tl-lsp " TILEWRIGHT_VERSION "\n" : usage.data());
      return 0;
    }
    llvm::StringRef value = argument;
    int seconds = 0;
    if (value.consume_front("--compile-timeout=") && llvm::to_integer(value, seconds, 10) && seconds > 0) {
      options.compileTimeLimit = std::chrono::seconds(seconds);
    } else if (argument != "--stdio" && !argument.starts_with("--clientProcessId=")) {
      llvm::errs() << "tl-lsp: error: cannot understand '" << argument << "'; see tl-lsp --help\n";
      return badUsage;
    }
  }
  return tw::lsp::serve(STDIN_FILENO, STDOUT_FILENO, options);
}
