// tl-runner: answers requests on its standard input. It is the only program that loads the CUDA driver and CUPTI.
#include "profiler/runner/Cupti.h"
#include "profiler/runner/Needs.h"
#include "profiler/runner/Pins.h"
#include "profiler/runner/Session.h"
#include "profiler/runner/Simulation.h"

#include "llvm/Support/Process.h"

#include <unistd.h>

namespace tw::profiler {
namespace {

using llvm::json::Object;

/// The context lasts as long as the process.
const Driver &driver() {
  static const Driver *const opened = new Driver();
  return *opened;
}

/// For the commands that share a process.
Call readRepeatedCall(const Message &request) {
  static Pins pins;
  Call call = readCall(request);
  pins.follow(driver(), request);
  return call;
}

void answerRun(const Call &call) {
  Workload(driver(), call).runPass();
  reply({Object{{"device", driver().getDevice()}}, call.resultBlobs()});
}

void answerTime(const Call &call) {
  const Driver &gpu = driver();
  Timing timing = timeLaunches(Cupti(), gpu, call);
  reply({Object{{"device", gpu.getDevice()}, {"launches", timing.launches}, {"conditions", timing.conditions}},
         call.resultBlobs()});
}

void answerCount(const Call &call) {
  const Driver &gpu = driver();
  reply({Object{{"device", gpu.getDevice()}, {"counters", countLaunches(Cupti(), gpu, call)}}});
}

void answerTraffic(const Call &call) {
  const Driver &gpu = driver();
  PatchedCode patched = countTraffic(Cupti(), gpu, call);
  reply({Object{{"device", gpu.getDevice()}, {"traffic", patched.instructions}}, {patched.cubin}});
}

void answerSample(const Call &call, int64_t passNanoseconds) {
  const Driver &gpu = driver();
  SampledCode sampled = sampleLaunches(Cupti(), gpu, call, passNanoseconds);
  reply({Object{{"device", gpu.getDevice()}, {"samples", sampled.samples}}, {sampled.cubin}});
}

void answer(const Message &request) {
  beginRequest();
  auto command = field<std::string>(request, "command");
  if (command == "find")
    return reply({Object{{"found", encode(findNeed(request))}}});
  if (request.fields.get("simulatedCard"))
    return answerInSimulator(request);
  if (command == "device")
    return reply({Object{{"device", driver().getDevice()}}});
  if (command == "run")
    return answerRun(readRepeatedCall(request));
  if (command == "time")
    return answerTime(readRepeatedCall(request));
  if (command == "sample")
    return answerSample(readCall(request), field<int64_t>(request, "passNanoseconds"));
  if (command == "count")
    return answerCount(readCall(request));
  if (command == "traffic")
    return answerTraffic(readCall(request));
  fail(failure::request, "unknown command '" + command + "'");
}

} // namespace
} // namespace tw::profiler

int main(int argumentCount, char **arguments) {
  using namespace tw::profiler;
  if (argumentCount == 2 && llvm::StringRef(arguments[1]) == "--version") {
    llvm::outs() << "tl-runner " << releaseName() << '\n';
    return 0;
  }
  if (argumentCount > 1 || llvm::sys::Process::StandardInIsUserInput()) {
    llvm::errs() << "tl-runner launches kernels for tl-analyze. It takes no arguments but --version, and reads "
                    "requests (protocol "
                 << protocolVersion << ") on its standard input.\n";
    return 2;
  }
  reserveOutput();
  MessageReader input(STDIN_FILENO);
  std::optional<Message> request = require(failure::request, input.readMessage());
  if (!request)
    fail(failure::request, "the message does not start with a line of JSON: the input is empty");
  if (request->fields.getString("command") == "hello")
    serveSession(*request, answer);
  answer(*request);
  _exit(0);
}
