#include "cli/ProfileSetup.h"

#include "cli/Launching.h"
#include "cli/Terminal.h"
#include "profiler/Peer.h"

namespace tw::cli {

Setup::~Setup() {
  if (!outcome_.valid())
    return;
  // The build has failed, and nobody wants a runner that may still be in a queue.
  profiler::Peer::abandonAll();
  llvm::consumeError(outcome_.get());
}

void Setup::start(const analysis::KernelBuild &kernel) {
  if (where_.isSimulated() || llvm::expectedToOptional(cuda::nvrtcVersion()))
    begin(kernel);
}

void Setup::begin(const analysis::KernelBuild &kernel) {
  // The build goes on changing, so the thread gets a copy of what it reads.
  analysis::KernelBuild copy{
      .report = {.gpu = kernel.report.gpu, .values = kernel.report.values, .record = kernel.report.record},
      .runtimeValues = kernel.runtimeValues,
      .plan = kernel.plan};
  // A kernel that is only traced has no plan yet.
  llvm::Error error =
      kernel.threadProgram ? llvm::Error::success() : kernel.tileProgram.signature().moveInto(copy.plan.signature);
  if (error)
    outcome_ = std::async(std::launch::async,
                          [why = llvm::toString(std::move(error))] { return fail(ExitCode::Incomplete, why); });
  else
    outcome_ = std::async(std::launch::async, [this, copy = std::move(copy)] { return work(copy); });
}

llvm::Error Setup::work(const analysis::KernelBuild &kernel) {
  if (llvm::Error error = inputs_.check(kernel))
    return error;
  llvm::Expected<profiler::Runner> runner = where_.open(*kernel.report.gpu);
  if (!runner)
    return runner.takeError();
  runner->onStatus([this](llvm::StringRef status) {
    std::lock_guard lock(mutex_);
    statuses_.push_back(status.str());
  });
  Stand &stand = stand_.emplace(Stand{std::move(*runner)});
  if (llvm::Error error = stand.runner.device().moveInto(stand.device))
    return gpuFailure(std::move(error));
  return inputs_.share(kernel).moveInto(stand.arguments);
}

llvm::Expected<Stand> Setup::finish(const analysis::KernelBuild &kernel, Progress &progress, const Options &options) {
  constexpr std::chrono::milliseconds patience(50);
  auto tell = [&progress, isShown = options.reportsProgress || llvm::errs().is_displayed()](llvm::StringRef status) {
    isShown ? progress.report(status) : printNotice(status);
  };
  if (!outcome_.valid())
    begin(kernel);
  progress.report("starting the runner");
  for (bool isReady = false; !isReady;) {
    isReady = outcome_.wait_for(patience) == std::future_status::ready;
    std::lock_guard lock(mutex_);
    llvm::for_each(std::exchange(statuses_, {}), tell);
  }
  if (llvm::Error error = outcome_.get())
    return error;
  stand_->runner.onStatus(tell);
  return std::move(*stand_);
}

} // namespace tw::cli
