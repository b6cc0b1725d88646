// `tl-analyze mcp`: serves the Model Context Protocol on stdio, a JSON-RPC message to a line.
//
// Invariant: each call runs in a process of its own, so the server outlives it, answers meanwhile, and can cancel it.
#include "cli/Command.h"
#include "cli/ReportJson.h"
#include "cli/mcp/Child.h"
#include "support/ShallowJson.h"

#include "llvm/Support/FormatVariadic.h"

#include <array>
#include <csignal>
#include <list>
#include <poll.h>
#include <unistd.h>

namespace tw::cli::mcp {
namespace {

namespace json = llvm::json;
using llvm::StringRef;

/// The newest first. Tools work alike in all of them.
constexpr std::array<StringRef, 4> protocolVersions = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};
constexpr size_t maxMessageBytes = size_t{16} << 20;
constexpr size_t maxResultBytes = 100'000;
constexpr int maxRunning = 4;
constexpr int pollMilliseconds = 10;

enum class RpcError : int16_t { Parse = -32700, InvalidRequest = -32600, NoMethod = -32601, InvalidParams = -32602 };

StringRef describeExit(int status) {
  switch (static_cast<ExitCode>(status)) {
  case ExitCode::Clean:
    return "clean";
  case ExitCode::Findings:
    return "there are errors";
  case ExitCode::BadUsage:
    return "bad usage";
  case ExitCode::Incomplete:
    return "incomplete, so this is no pass";
  default:
    return "a fault in Tilewright";
  }
}

std::string shortened(StringRef text) {
  if (text.size() <= maxResultBytes)
    return text.str();
  return llvm::formatv("{0}\n[{1} more bytes are left out; ask about fewer files, one kernel or one pass]",
                       text.take_front(maxResultBytes), text.size() - maxResultBytes);
}

class Server {
public:
  Server(Permissions permissions, int secondsEach) : permissions_(std::move(permissions)), secondsEach_(secondsEach) {}

  /// Until the input ends, and the calls that came before that have been answered.
  void serve() {
    for (bool isOpen = true; (isOpen || !calls_.empty()) && !llvm::outs().has_error();) {
      pollfd input{isOpen ? STDIN_FILENO : -1, POLLIN, 0};
      if (poll(&input, 1, calls_.empty() ? -1 : pollMilliseconds) > 0)
        isOpen = readSome();
      advanceCalls();
    }
  }

private:
  struct Call {
    json::Value id;
    Invocation invocation;
    std::unique_ptr<Child> child; ///< Null while it waits for its turn.
  };

  bool readSome() {
    std::array<char, 65536> buffer;
    ssize_t count = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
      return true;
    for (char letter : count > 0 ? StringRef(buffer.data(), count) : "\n") {
      if (letter == '\n')
        handleLine(std::exchange(line_, {}));
      else if (line_.size() <= maxMessageBytes)
        line_ += letter;
    }
    return count > 0;
  }

  void handleLine(StringRef line) {
    if (line.trim().empty())
      return;
    if (line.size() > maxMessageBytes)
      return refuse(nullptr, RpcError::InvalidRequest, "a message may take 16 MiB at most");
    llvm::Expected<json::Value> value = parseShallowJson(line);
    if (!value)
      return refuse(nullptr, RpcError::Parse, llvm::toString(value.takeError()));
    const json::Object *message = value->getAsObject();
    const json::Value *id = message ? message->get("id") : nullptr;
    if (!message || !message->getString("method"))
      return refuse(id ? *id : nullptr, RpcError::InvalidRequest, "a message is one object with a `method`");
    const json::Object none;
    const json::Object &parameters = message->getObject("params") ? *message->getObject("params") : none;
    if (id)
      answer(*id, *message->getString("method"), parameters);
    else if (message->getString("method") == "notifications/cancelled" && parameters.get("requestId"))
      calls_.remove_if([&](const Call &call) { return call.id == *parameters.get("requestId"); });
  }

  void answer(const json::Value &id, StringRef method, const json::Object &parameters) {
    if (method == "ping")
      return reply(id, {});
    if (method == "tools/list")
      return reply(id, json::Object{{"tools", listTools(permissions_)}});
    if (method == "tools/call")
      return startCall(id, parameters);
    if (method != "initialize")
      return refuse(id, RpcError::NoMethod, "there is no method `" + method + "`");
    StringRef wanted = parameters.getString("protocolVersion").value_or("");
    reply(id,
          json::Object{
              {"protocolVersion", llvm::is_contained(protocolVersions, wanted) ? wanted : protocolVersions.front()},
              {"capabilities", json::Object{{"tools", json::Object()}}},
              {"serverInfo", json::Object{{"name", "tilewright"}, {"version", TILEWRIGHT_VERSION}}},
              {"instructions", "Tools for TileLang GPU kernels. After editing one, call `check`; `explain` a finding "
                               "that is unclear; `run` it with small `values` to test its results."}});
  }

  void startCall(const json::Value &id, const json::Object &parameters) {
    StringRef name = parameters.getString("name").value_or("");
    if (!hasTool(name, permissions_))
      return refuse(id, RpcError::InvalidParams,
                    "there is no tool `" + name + "`" + (hasTool(name, {.gpu = true}) ? " without --allow-gpu" : ""));
    const json::Object *arguments = parameters.getObject("arguments");
    llvm::Expected<Invocation> invocation = invocationOf(name, arguments ? *arguments : json::Object(), permissions_);
    if (!invocation)
      return replyWithTexts(id, {llvm::toString(invocation.takeError())}, true);
    calls_.push_back({id, std::move(*invocation), nullptr});
  }

  void advanceCalls() {
    int running = 0;
    calls_.remove_if([&](Call &call) {
      if (running == maxRunning)
        return false;
      ++running;
      return advance(call);
    });
  }

  /// Returns whether the call has been answered.
  bool advance(Call &call) const {
    if (!call.child)
      if (llvm::Error error = Child::start(call.invocation).moveInto(call.child)) {
        replyWithTexts(call.id, {llvm::toString(std::move(error))}, true);
        return true;
      }
    std::optional<int> status = call.child->status();
    if (!status && call.child->age() < std::chrono::seconds(secondsEach_))
      return false;
    std::string ending =
        status ? llvm::formatv("exit {0}: {1}", *status, describeExit(*status)).str()
               : llvm::formatv("stopped after {0} s; try smaller values, or one block", secondsEach_).str();
    // A finding is an answer, and not a failure of the tool.
    replyWithTexts(call.id, {shortened(call.child->output()), shortened(call.child->errors()) + ending},
                   !llvm::is_contained({0, 1, 3}, status.value_or(-1)));
    return true;
  }

  static void send(const json::Value &id, StringRef key, json::Object body) {
    llvm::outs() << json::Value(json::Object{{"jsonrpc", "2.0"}, {"id", id}, {key, std::move(body)}}) << '\n';
    llvm::outs().flush();
  }

  static void reply(const json::Value &id, json::Object result) { send(id, "result", std::move(result)); }

  static void refuse(const json::Value &id, RpcError code, const llvm::Twine &message) {
    send(id, "error", json::Object{{"code", static_cast<int>(code)}, {"message", jsonText(message.str())}});
  }

  static void replyWithTexts(const json::Value &id, llvm::ArrayRef<std::string> texts, bool isError) {
    json::Array content;
    for (const std::string &text : texts)
      if (!text.empty())
        content.push_back(json::Object{{"type", "text"}, {"text", jsonText(text)}});
    reply(id, json::Object{{"content", std::move(content)}, {"isError", isError}});
  }

  Permissions permissions_;
  int secondsEach_;
  std::string line_;
  std::list<Call> calls_;
};

class McpCommand : public Command {
public:
  const char *name() const override { return "mcp"; }
  const char *summary() const override { return "Serve check, show, ir, explain and run to a coding agent, by MCP"; }

  void declare(Arguments &arguments) override {
    arguments.flag("--allow-gpu", permissions_.gpu, "Also offer profile, compare and runs on a GPU");
    arguments.option("--runner", "WHERE", permissions_.runner, "Where that GPU is, as for profile",
                     Arguments::Optional);
    arguments.option("--time-limit", "SECONDS", secondsEach_, 1, "Stop a call that takes this long");
  }

  llvm::Expected<ExitCode> run(const Options &options) override {
    if (!permissions_.runner.empty() && !permissions_.gpu)
      return fail(ExitCode::BadUsage, "--runner needs --allow-gpu");
    signal(SIGCHLD, SIG_DFL);
    Server(permissions_, secondsEach_).serve();
    return ExitCode::Clean;
  }

private:
  Permissions permissions_;
  int secondsEach_ = 300;
};

} // namespace
} // namespace tw::cli::mcp

std::unique_ptr<tw::cli::Command> tw::cli::createMcpCommand() { return std::make_unique<mcp::McpCommand>(); }
