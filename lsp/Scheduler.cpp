#include "lsp/Scheduler.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::lsp {
namespace {

using analysis::KernelReport;
using analysis::Status;
using Clock = std::chrono::steady_clock;

/// A superseded compile may run this long in all, since most end sooner than a new worker starts.
constexpr std::chrono::milliseconds patienceWithOldWork{100};

bool isTraced(const KernelReport &kernel) { return kernel.status == Status::Traced; }

Diagnostic lostWork(const SourceRange &range, llvm::StringRef subject, llvm::StringRef what) {
  return {Code::InternalError, Origin{range},
          ("Tilewright's compiler " + what + " on this " + subject + ". This is not a mistake in your code").str()};
}

} // namespace

Scheduler::Scheduler(EventLoop &loop, std::chrono::seconds timeLimit, OnSnapshot onSnapshot, OnNotice onNotice)
    : timeLimit_(timeLimit), onSnapshot_(std::move(onSnapshot)), onNotice_(std::move(onNotice)),
      worker_(loop,
              {[this](FromWorker message) { std::visit([&](auto &each) { onMessage(std::move(each)); }, message); },
               [this](const std::string &what) { onWorkerLost(what); }}),
      patience_(loop),
      assembler_(loop, [this](Assembler::Key key, const analysis::Assembly &assembly) { onAssembly(key, assembly); }) {}

void Scheduler::setText(const std::string &path, analysis::SourceText text) {
  documents_[path].snapshot = {std::move(text)};
  invalidateReadersOf(path);
  invalidate(path);
  startNext();
}

void Scheduler::close(const std::string &path) {
  invalidate(path);
  std::erase(queue_, path);
  documents_.erase(path);
  invalidateReadersOf(path);
  updateAssembler();
  startNext();
}

const analysis::SourceText *Scheduler::textOf(const std::string &path) const {
  auto found = documents_.find(path);
  return found == documents_.end() ? nullptr : &found->second.snapshot.source;
}

const Snapshot *Scheduler::snapshotOf(const std::string &path) const {
  auto found = documents_.find(path);
  return found != documents_.end() && found->second.isCurrent ? &found->second.snapshot : nullptr;
}

void Scheduler::invalidate(const std::string &path) {
  documents_[path].isCurrent = false;
  std::erase(queue_, path);
  queue_.push_front(path);
  if (!run_ || run_->path != path || std::exchange(run_->isSuperseded, true))
    return;
  auto spent = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - run_->start);
  patience_.set(patienceWithOldWork - spent, [this] {
    worker_.kill();
    finishRun();
  });
}

void Scheduler::invalidateReadersOf(const std::string &path) {
  for (const auto &[reader, document] : documents_)
    if (document.filesRead.contains(path))
      invalidate(reader);
}

void Scheduler::startNext() {
  if (run_ || queue_.empty())
    return;
  run_ = Run{queue_.front(), Clock::now()};
  queue_.pop_front();
  documents_.at(run_->path).filesRead.clear();
  sendJob(0);
}

void Scheduler::sendJob(size_t firstKernel) {
  run_->isTracing = true;
  run_->firstKernel = firstKernel;
  worker_.send(CompileJob{run_->path, textOf(run_->path)->text(), firstKernel});
  worker_.expectWithin(timeLimit_);
}

void Scheduler::onMessage(const FileWanted &wanted) {
  std::string path = normalPath(wanted.path);
  if (!run_->isSuperseded)
    documents_.at(run_->path).filesRead.insert(path);
  const analysis::SourceText *open = textOf(path);
  worker_.send(FileAnswer{open ? std::optional(open->text()) : std::nullopt});
}

void Scheduler::onMessage(Traced traced) {
  for (const std::string &problem : traced.usageErrors)
    notice(problem);
  // After a crash the file is traced again, and what the earlier kernels gave is kept.
  std::vector<KernelReport> &kernels = traced.report.kernels;
  for (size_t index = 0; index < std::min(run_->firstKernel, kernels.size()); ++index)
    kernels[index] = std::move(run_->report.kernels[index]);
  run_->report = std::move(traced.report);
  run_->isTracing = false;
  continueRun();
}

void Scheduler::onMessage(Compiled compiled) {
  KernelReport &kernel = run_->report.kernels[compiled.kernel] = std::move(compiled.report);
  if (kernel.status == Status::Compiled) {
    Assembler::Key key = Assembler::keyOf(compiled.next);
    if (const analysis::Assembly *known = assembler_.find(key))
      analysis::addAssembly(kernel, *known);
    else
      run_->awaited.push_back({compiled.kernel, key, std::make_shared<AssembleJob>(std::move(compiled.next))});
  }
  continueRun();
}

void Scheduler::onMessage(const analysis::Assembly &) { llvm_unreachable("this worker is never asked to assemble"); }

void Scheduler::onWorkerLost(const std::string &what) {
  if (!run_)
    return;
  analysis::FileReport &report = run_->report;
  if (run_->isTracing) {
    report.path = run_->path;
    report.diagnostics.push_back(lostWork({run_->path, {1, 1}, {1, 1}}, "file", what));
    return finishRun();
  }
  auto culprit = llvm::find_if(report.kernels, isTraced);
  culprit->status = Status::Failed;
  culprit->diagnostics.push_back(lostWork(culprit->range, "kernel", what));
  if (run_->isSuperseded || llvm::none_of(report.kernels, isTraced))
    return finishRun();
  sendJob(culprit - report.kernels.begin() + 1);
}

void Scheduler::continueRun() {
  if (llvm::any_of(run_->report.kernels, isTraced))
    worker_.expectWithin(timeLimit_);
  else
    finishRun();
}

void Scheduler::finishRun() {
  Run run = *std::exchange(run_, std::nullopt);
  worker_.expectNothing();
  patience_.cancel();
  startNext();
  if (run.isSuperseded)
    return;
  Document &document = documents_.at(run.path);
  document.snapshot.report = std::move(run.report);
  document.awaited = std::move(run.awaited);
  document.isCurrent = true;
  updateAssembler();
  onSnapshot_(run.path, document.snapshot);
}

void Scheduler::onAssembly(Assembler::Key key, const analysis::Assembly &assembly) {
  if (assembly.outcome == analysis::Assembly::Outcome::Unavailable)
    notice(analysis::describeEstimates(assembly.problem));
  auto awaitsIt = [&](const AwaitedFigures &figures) { return figures.key == key; };
  for (auto &[path, document] : documents_) {
    if (document.isCurrent)
      for (const AwaitedFigures &figures : llvm::make_filter_range(document.awaited, awaitsIt))
        analysis::addAssembly(document.snapshot.report.kernels[figures.kernel], assembly);
    if (std::erase_if(document.awaited, awaitsIt) > 0 && document.isCurrent)
      onSnapshot_(path, document.snapshot);
  }
}

void Scheduler::updateAssembler() {
  std::map<Assembler::Key, std::shared_ptr<const AssembleJob>> jobs;
  for (const Document &document : llvm::make_second_range(documents_))
    for (const AwaitedFigures &figures : document.awaited)
      jobs[figures.key] = figures.job;
  assembler_.want(std::move(jobs));
}

void Scheduler::notice(const std::string &message) {
  if (noticesGiven_.insert(message).second)
    onNotice_(message);
}

} // namespace tw::lsp
