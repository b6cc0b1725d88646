// Keeps a report for each open document, compiling the latest edit first.
//
// Invariant: a snapshot that is handed out describes the document's current text; older work is dropped or killed.
#pragma once

#include "lsp/Assembler.h"
#include "lsp/Snapshot.h"

#include <deque>
#include <set>

namespace tw::lsp {

class Scheduler {
public:
  /// Called after the compiler's passes, and again each time that ptxas adds to the snapshot.
  using OnSnapshot = std::function<void(const std::string &path, const Snapshot &)>;
  /// Called once for each problem of the set-up, such as NVRTC missing.
  using OnNotice = std::function<void(const std::string &message)>;

  /// `timeLimit` is for the front end, and then for each kernel.
  Scheduler(EventLoop &loop, std::chrono::seconds timeLimit, OnSnapshot onSnapshot, OnNotice onNotice);

  /// Opens a document or replaces its text.
  void setText(const std::string &path, analysis::SourceText text);
  void close(const std::string &path);

  /// Null if the document is not open.
  const analysis::SourceText *textOf(const std::string &path) const;
  /// Null while the current text is being compiled.
  const Snapshot *snapshotOf(const std::string &path) const;

private:
  struct AwaitedFigures {
    size_t kernel;
    Assembler::Key key;
    std::shared_ptr<const AssembleJob> job;
  };

  struct Document {
    Snapshot snapshot;
    bool isCurrent = false;
    std::set<std::string> filesRead;
    std::vector<AwaitedFigures> awaited;
  };

  struct Run {
    std::string path;
    std::chrono::steady_clock::time_point start;
    bool isSuperseded = false;
    bool isTracing = true;
    size_t firstKernel = 0; ///< Those before it were dealt with by a worker that is lost.
    analysis::FileReport report;
    std::vector<AwaitedFigures> awaited;
  };

  void invalidate(const std::string &path);
  void invalidateReadersOf(const std::string &path);
  void startNext();
  void sendJob(size_t firstKernel);
  void onMessage(const FileWanted &wanted);
  void onMessage(Traced traced);
  void onMessage(Compiled compiled);
  void onMessage(const analysis::Assembly &);
  void onWorkerLost(const std::string &what);
  void continueRun();
  void finishRun();
  void onAssembly(Assembler::Key key, const analysis::Assembly &assembly);
  void updateAssembler();
  void notice(const std::string &message);

  std::chrono::seconds timeLimit_;
  OnSnapshot onSnapshot_;
  OnNotice onNotice_;
  std::map<std::string, Document> documents_;
  std::deque<std::string> queue_;
  std::optional<Run> run_;
  std::set<std::string> noticesGiven_;
  Worker worker_;
  Timer patience_;
  Assembler assembler_;
};

} // namespace tw::lsp
