#include "lsp/Server.h"

#include "lsp/Diagnostics.h"
#include "lsp/JsonRpc.h"
#include "lsp/Protocol.h"
#include "lsp/Scheduler.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::lsp {
namespace {

using llvm::json::Array;
using llvm::json::Object;
using llvm::json::Value;

enum class MessageType : uint8_t { Error = 1, Warning = 2 };

class Server {
public:
  Server(int input, int output, const ServerOptions &options)
      : channel_(loop_, input, output,
                 {[this](llvm::Expected<std::string> body) { receive(readMessage(std::move(body))); },
                  [this] { receive({.kind = RpcMessage::Kind::Notification, .method = "exit"}); }}),
        scheduler_(
            loop_, options.compileTimeLimit,
            [this](const std::string &path, const Snapshot &snapshot) { onSnapshot(path, snapshot); },
            [this](const std::string &message) { log(MessageType::Warning, message); }),
        later_(loop_) {}

  int run() {
    loop_.run();
    return exitCode_.value_or(1);
  }

private:
  enum class Phase : uint8_t { Starting, Running, ShutDown };

  struct OpenDocument {
    std::string uri;
    std::optional<int64_t> version;
    std::optional<std::vector<Diagnostic>> published; ///< For this version.
    bool hasHints = false;                            ///< Whether the editor was given any for this version.
  };

  /// A request that is answered from the snapshot of the text that the editor had when it asked.
  struct Query {
    Value id;
    std::string path;
    std::function<Value(const Snapshot &)> answer;
  };

  void receive(RpcMessage message) {
    inbox_.push_back(std::move(message));
    drainInbox();
  }

  /// `shutdown` waits for the answers to what was asked before it.
  void drainInbox() {
    while (!inbox_.empty() && !exitCode_ && (inbox_.front().method != "shutdown" || queries_.empty())) {
      RpcMessage message = std::move(inbox_.front());
      inbox_.pop_front();
      if (message.kind == RpcMessage::Kind::Invalid)
        refuse(message.id, message.code, message.problem);
      else if (message.kind == RpcMessage::Kind::Request)
        onRequest(message);
      else if (message.kind == RpcMessage::Kind::Notification)
        onNotification(message);
    }
  }

  void onRequest(const RpcMessage &request) {
    if (phase_ == Phase::ShutDown)
      return refuse(request.id, RpcCode::InvalidRequest, "the server has been shut down");
    if (request.method == "initialize")
      return initialize(request);
    if (phase_ == Phase::Starting)
      return refuse(request.id, RpcCode::ServerNotInitialized, "send initialize first");
    if (request.method == "shutdown") {
      phase_ = Phase::ShutDown;
      return channel_.send(writeResult(request.id, nullptr));
    }
    if (request.method == "textDocument/inlayHint")
      return inlayHint(request);
    refuse(request.id, RpcCode::MethodNotFound, "unknown method " + request.method);
  }

  void onNotification(const RpcMessage &notification) {
    static const std::map<std::string, void (Server::*)(const std::string &, const DocumentParams &)> handlers = {
        {"textDocument/didOpen", &Server::didOpen},
        {"textDocument/didChange", &Server::didChange},
        {"textDocument/didClose", &Server::didClose}};
    if (notification.method == "exit") {
      exitCode_ = phase_ == Phase::ShutDown ? 0 : 1;
      return channel_.flush([this] { loop_.stop(); });
    }
    if (phase_ != Phase::Running)
      return;
    if (notification.method == "$/cancelRequest")
      return cancel(notification.params);
    auto handler = handlers.find(notification.method);
    if (handler == handlers.end())
      return;
    if (llvm::Expected<DocumentParams> params = readDocumentParams(notification.params))
      (this->*handler->second)(pathOf(params->document.uri), *params);
    else
      log(MessageType::Error, notification.method + ": " + llvm::toString(params.takeError()));
  }

  void initialize(const RpcMessage &request) {
    if (phase_ != Phase::Starting)
      return refuse(request.id, RpcCode::InvalidRequest, "the server is already initialized");
    phase_ = Phase::Running;
    capabilities_ = readCapabilities(request.params);
    channel_.send(writeResult(request.id, initializeResult(capabilities_.encoding)));
  }

  void didOpen(const std::string &path, const DocumentParams &params) {
    if (!params.document.text)
      return log(MessageType::Error, "textDocument/didOpen has no text");
    setText(path, params.document, analysis::SourceText(*params.document.text));
  }

  void didChange(const std::string &path, const DocumentParams &params) {
    if (!documents_.contains(path))
      return log(MessageType::Error, "textDocument/didChange for " + params.document.uri + ", which is not open");
    analysis::SourceText source = *scheduler_.textOf(path);
    for (const TextChange &change : params.changes) {
      size_t begin = change.range ? offsetOf(source, change.range->start, capabilities_.encoding) : 0;
      size_t end = change.range ? offsetOf(source, change.range->end, capabilities_.encoding) : source.text().size();
      if (end < begin)
        std::swap(begin, end);
      source = analysis::SourceText(source.text().substr(0, begin) + change.text + source.text().substr(end));
    }
    setText(path, params.document, std::move(source));
  }

  void setText(const std::string &path, const DocumentItem &item, analysis::SourceText source) {
    dropQueries(path);
    documents_[path] = {item.uri, item.version};
    scheduler_.setText(path, std::move(source));
  }

  void didClose(const std::string &path, const DocumentParams &params) {
    if (documents_.erase(path) == 0)
      return;
    dropQueries(path);
    scheduler_.close(path);
    publish({params.document.uri}, {});
  }

  void inlayHint(const RpcMessage &request) {
    llvm::Expected<DocumentParams> params = readDocumentParams(request.params);
    if (!params)
      return refuse(request.id, RpcCode::InvalidParams, llvm::toString(params.takeError()));
    if (!params->range)
      return refuse(request.id, RpcCode::InvalidParams, "missing value at params.range");
    std::string path = pathOf(params->document.uri);
    ask({request.id, path, [this, path, range = *params->range](const Snapshot &snapshot) {
           Array hints;
           for (const InlayHint &hint : inlayHintsOf(snapshot, range.start.line + 1, range.end.line + 1))
             hints.push_back(toJson(hint, snapshot.source, capabilities_.encoding));
           documents_.at(path).hasHints = true;
           return Value(std::move(hints));
         }});
  }

  void ask(Query query) {
    if (!documents_.contains(query.path))
      channel_.send(writeResult(query.id, nullptr));
    else if (const Snapshot *snapshot = scheduler_.snapshotOf(query.path))
      channel_.send(writeResult(query.id, query.answer(*snapshot)));
    else
      queries_.push_back(std::move(query));
  }

  void cancel(const Value &params) {
    const Value *id = params.getAsObject() ? params.getAsObject()->get("id") : nullptr;
    refuseQueries([&](const Query &query) { return id && query.id == *id; }, RpcCode::RequestCancelled, "cancelled");
  }

  void dropQueries(const std::string &path) {
    refuseQueries([&](const Query &query) { return query.path == path; }, RpcCode::ContentModified,
                  "the document has changed");
  }

  void refuseQueries(llvm::function_ref<bool(const Query &)> matches, RpcCode code, llvm::StringRef message) {
    for (const Query &query : llvm::make_filter_range(queries_, matches))
      refuse(query.id, code, message);
    llvm::erase_if(queries_, matches);
  }

  void onSnapshot(const std::string &path, const Snapshot &snapshot) {
    if (phase_ != Phase::Running)
      return;
    OpenDocument &document = documents_.at(path);
    std::vector<Diagnostic> findings = diagnosticsOf(snapshot);
    if (document.published != findings) {
      publish(document, toJsonArray(findings, snapshot));
      document.published = std::move(findings);
    }
    if (capabilities_.refreshesHints && std::exchange(document.hasHints, false))
      channel_.send(writeRequest(++requestsSent_, "workspace/inlayHint/refresh"));
    for (Query &query : std::exchange(queries_, {}))
      ask(std::move(query));
    // Not at once: a message could change the documents under the scheduler, which is the caller.
    if (!inbox_.empty())
      later_.set({}, [this] { drainInbox(); });
  }

  Array toJsonArray(llvm::ArrayRef<Diagnostic> findings, const Snapshot &snapshot) {
    std::map<std::string, EditorFile> files;
    auto findFile = [&](const std::string &path) -> const EditorFile & {
      auto [file, isNew] = files.try_emplace(path);
      if (isNew && documents_.contains(path))
        file->second = {documents_.at(path).uri, *scheduler_.textOf(path)};
      else if (isNew)
        file->second = {uriOf(path), analysis::SourceText(language::readFromDisk(path).value_or(""))};
      return file->second;
    };
    Array array;
    for (const Diagnostic &finding : findings)
      array.push_back(toJson(finding, snapshot.source, capabilities_.encoding, findFile));
    return array;
  }

  void publish(const OpenDocument &document, Array diagnostics) {
    Object params{{"uri", document.uri}, {"diagnostics", std::move(diagnostics)}};
    if (document.version)
      params["version"] = *document.version;
    channel_.send(writeNotification("textDocument/publishDiagnostics", std::move(params)));
  }

  void refuse(const Value &id, RpcCode code, llvm::StringRef message) { channel_.send(writeError(id, code, message)); }

  void log(MessageType type, llvm::StringRef message) {
    channel_.send(writeNotification(
        "window/logMessage", Object{{"type", static_cast<int>(type)}, {"message", analysis::validUtf8(message)}}));
  }

  EventLoop loop_;
  Channel channel_;
  Scheduler scheduler_;
  Timer later_;
  Phase phase_ = Phase::Starting;
  std::optional<int> exitCode_;
  Capabilities capabilities_;
  std::deque<RpcMessage> inbox_;
  std::map<std::string, OpenDocument> documents_;
  std::vector<Query> queries_;
  int64_t requestsSent_ = 0;
};

} // namespace

int serve(int input, int output, const ServerOptions &options) { return Server(input, output, options).run(); }

} // namespace tw::lsp
