// The worker's side: it takes one job at a time and blocks on its socket in between.
#include "analysis/Crash.h"
#include "lsp/CompileCache.h"
#include "lsp/Errands.h"
#include "lsp/Framing.h"

#include "llvm/Support/Errno.h"
#include "llvm/Support/raw_ostream.h"

#include <array>
#include <csignal>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

namespace tw::lsp {
namespace {

class JobRunner {
public:
  void serve() {
    analysis::publishActivity(board_.activity);
    while (std::optional<ToWorker> message = receive()) {
      if (auto *job = std::get_if<CompileJob>(&*message))
        compile(*job);
      else if (auto *errand = std::get_if<ErrandJob>(&*message))
        send(ErrandDone{errandFunctions()[errand->function](requestFor(errand->subject), errand->input)});
      else
        assemble(std::get<AssembleJob>(*message));
    }
  }

private:
  std::optional<ToWorker> receive() {
    for (;;) {
      if (std::optional<std::string> bytes = llvm::cantFail(reader_.next()))
        return decodeToWorker(*bytes);
      std::array<char, 65536> chunk;
      ssize_t count = llvm::sys::RetryAfterSignal(-1, read, workerDescriptor, chunk.data(), chunk.size());
      if (count <= 0)
        return std::nullopt;
      reader_.feed({chunk.data(), static_cast<size_t>(count)});
    }
  }

  void send(const FromWorker &message) {
    socket_ << frame(encode(message));
    socket_.clear_error(); // The server has hung up, which the next read finds too.
  }

  std::optional<std::string> readFile(const std::string &path) {
    send(FileWanted{path});
    std::optional<ToWorker> answer = receive();
    if (answer && std::get<FileAnswer>(*answer).text)
      return std::get<FileAnswer>(*answer).text;
    return language::readFromDisk(path);
  }

  language::Request requestFor(const Subject &subject) {
    return {.path = subject.path,
            .text = subject.text,
            .readFile = [this](const std::string &path) { return readFile(path); },
            .choices = subject.choices};
  }

  void compile(const CompileJob &job) {
    language::Request request = requestFor(job.subject);
    request.recordsEvaluation = true;
    analysis::FileBuild file = analysis::trace(request);
    send(Traced{file.report(), file.usageErrors});
    for (const std::string &path : job.closed)
      cache_.forget(path);
    cache_.trim(file);
    for (size_t index = job.firstKernel; index < file.kernels.size(); ++index) {
      analysis::KernelBuild &kernel = file.kernels[index];
      if (kernel.report.status != analysis::Status::Traced)
        continue;
      CompileCache::Outcome outcome = board_.isCancelled
                                          ? CompileCache::Outcome::Abandoned
                                          : cache_.build(file, index, [&] { return !board_.isCancelled; });
      if (outcome == CompileCache::Outcome::Abandoned)
        return send(Abandoned{});
      kernel.source.sites.clear();
      send(Compiled{index,
                    kernel.report,
                    {std::move(kernel.source), kernel.report.gpu->target.str()},
                    outcome == CompileCache::Outcome::Reused});
    }
  }

  void assemble(const AssembleJob &job) {
    std::optional<cuda::Binary> binary;
    send(analysis::runNvrtc(job.source, job.target, binary));
  }

  Board &board_ = mapBoard(boardDescriptor);
  CompileCache cache_;
  FrameReader reader_;
  llvm::raw_fd_ostream socket_{workerDescriptor, /*shouldClose=*/false, /*unbuffered=*/true};
};

} // namespace

int serveAsWorker() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  prctl(PR_SET_NAME, "tl-lsp-worker");
  // Where the two meet on one core, a query is answered before the compile goes on.
  constexpr int deference = 5;
  setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + deference);
  JobRunner().serve();
  return 0;
}

} // namespace tw::lsp
