#include "analysis/sim/Simulator.h"

#include "analysis/sim/ThreadMachine.h"
#include "analysis/sim/TileMachine.h"

namespace tw::sim {
namespace {

/// Does nothing once the device has faulted.
llvm::Error runLaunch(Device &device, const Routine &routine, Machine &&machine) {
  if (routine.unknown && !std::exchange(device.hasFault, true))
    device.findings.emplace_back(Code::Unsupported, routine.unknown->origin(),
                                 "the simulator cannot run `" + routine.unknown->mnemonic.str() + "` yet");
  return device.hasFault ? llvm::Error::success() : machine.run();
}

} // namespace

llvm::Expected<std::vector<Diagnostic>> runTiles(const ir::Program &tileProgram, const launch::Signature &signature,
                                                 launch::Arguments &arguments, const Options &options) {
  Device device(signature, arguments, options);
  for (const TileLaunch &launch : translateLaunches(tileProgram))
    if (llvm::Error error = runLaunch(device, launch.routine, tiles::TileMachine(device, launch)))
      return error;
  return std::move(device.findings);
}

llvm::Expected<std::vector<Diagnostic>> runThreads(const ir::Program &threadProgram, const launch::LaunchPlan &plan,
                                                   const Gpu &gpu, launch::Arguments &arguments,
                                                   const Options &options) {
  auto launches = launch::resolveLaunches(plan, arguments.values, gpu.smCount);
  if (!launches)
    return launches.takeError();
  Device device(plan.signature, arguments, options);
  for (const launch::ResolvedLaunch &launch : *launches) {
    std::optional<ThreadKernel> kernel = translateKernel(threadProgram, launch.kernel);
    assert(kernel && "a plan names only its program's kernels");
    if (llvm::Error error = runLaunch(device, kernel->routine, threads::ThreadMachine(device, *kernel, launch, gpu)))
      return error;
  }
  return std::move(device.findings);
}

} // namespace tw::sim
