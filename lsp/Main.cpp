#include "analysis/Crash.h"
#include "lsp/Server.h"
#include "lsp/Worker.h"
#include "lsp/jobs/Children.h"
#include "passes/SourceTiles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/raw_ostream.h"

#include <csignal>
#include <fcntl.h>
#include <unistd.h>

namespace {

constexpr int badUsage = 2;
constexpr int internalFault = 101;

constexpr llvm::StringLiteral usage =
    R"(Tilewright's language server. An editor starts it and speaks LSP on stdin and stdout.
Usage: tl-lsp [OPTIONS]

Options:
  --stdio                    Speak on stdin and stdout, which is the default
  --port=PORT                Serve one editor on this TCP port of 127.0.0.1; 0 picks one
  --socket=PORT              Connect to an editor that listens on this port of 127.0.0.1
  --compile-timeout=SECONDS  Give up on a kernel after this long (30)
  --version                  Print the version
  -h,--help                  Print this help
)";

int refuse(const llvm::Twine &problem) {
  llvm::errs() << "tl-lsp: error: " << problem << '\n';
  return badUsage;
}

int serveOnTcp(uint16_t port, bool connects, const tw::lsp::ServerOptions &options) {
  auto announce = [](uint16_t chosen) { llvm::errs() << "tl-lsp: listening on 127.0.0.1:" << chosen << '\n'; };
  llvm::Expected<int> socket = connects ? tw::lsp::connectOnLoopback(port) : tw::lsp::acceptOnLoopback(port, announce);
  if (!socket)
    return refuse("cannot use port " + llvm::Twine(port) + ": " + llvm::toString(socket.takeError()));
  return tw::lsp::serve(*socket, fcntl(*socket, F_DUPFD_CLOEXEC, 0), options);
}

} // namespace

int main(int argc, char **argv) {
  tw::passes::keepSourceTiles();
  tw::analysis::exitOnCrash("tl-lsp", internalFault);
  std::signal(SIGPIPE, SIG_IGN);
  tw::lsp::ServerOptions options;
  std::optional<uint16_t> port;
  bool connects = false;
  for (int index = 1; index < argc; ++index) {
    llvm::StringRef argument = argv[index];
    if (argument == tw::lsp::workerFlag)
      return tw::lsp::serveAsWorker();
    if (argument == tw::lsp::guardFlag)
      return tw::lsp::serveAsGuard();
    if (argument == "--help" || argument == "-h" || argument == "--version") {
      llvm::outs() << (argument == "--version" ? "tl-lsp " TILEWRIGHT_VERSION "\n" : usage.data());
      return 0;
    }
    auto [name, value] = argument.split('=');
    if (value.empty() && index + 1 < argc && llvm::isDigit(argv[index + 1][0]))
      value = argv[++index];
    connects |= name == "--socket";
    int seconds = 0;
    if (uint16_t number = 0; (name == "--port" || name == "--socket") && llvm::to_integer(value, number, 10))
      port = number;
    else if (name == "--compile-timeout" && llvm::to_integer(value, seconds, 10) && seconds > 0)
      options.compileTimeLimit = std::chrono::seconds(seconds);
    else if (argument != "--stdio" && argument != "--socket" && name != "--clientProcessId")
      return refuse("cannot understand '" + argument + "'; see tl-lsp --help");
  }
  if (connects && !port)
    return refuse("--socket needs a port");
  return port ? serveOnTcp(*port, connects, options) : tw::lsp::serve(STDIN_FILENO, STDOUT_FILENO, options);
}
