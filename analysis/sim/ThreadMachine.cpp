// Starts blocks, and checks how they end.
#include "analysis/sim/ThreadMachine.h"

#include "support/Text.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {
namespace {

/// The compiler's own schedules use other ops, but for the commit, which has only one form.
bool isWrittenByHand(const Site &site) {
  return site.mnemonic == "mbarrier_signal" || site.mnemonic == "named_barrier" ||
         site.mnemonic == "blackwell.mma_commit";
}

} // namespace

ThreadMachine::ThreadMachine(Grid &grid, Cluster &cluster, int rank, const Declarations &declarations,
                             const launch::ResolvedLaunch &launch, const Gpu &gpu)
    : Machine(grid, cluster, rank), declarations_(declarations), launch_(launch), gpu_(gpu),
      isByHand_(llvm::any_of(routine_.sites, isWrittenByHand)) {
  scratch_.reset(RaceDetector::chunkBytes, 0);
  auto values = llvm::map_to_vector<8>(launch_.parameters, [&](int parameter) { return device_.valueOf(parameter); });
  for (int first = 0; first < launch_.threads; first += warpSize)
    teams_.emplace_back(routine_, first, std::min(warpSize, launch_.threads - first), values);
}

llvm::Error ThreadMachine::run(Device &device, const ThreadKernel &kernel, const launch::ResolvedLaunch &launch,
                               const Gpu &gpu) {
  const Site &site = kernel.routine.launch();
  if (launch.threads != kernel.declarations.threads || launch.sharedBytes != kernel.declarations.sharedBytes ||
      (kernel.routine.syncsGrid() && !launch.cooperative))
    device.fault(Code::DeviceFault, site,
                 "the launch plan and the kernel disagree on threads, shared memory or being cooperative");
  if (launch.threads < 1 || launch.threads > maxThreadsPerBlock || launch.sharedBytes > gpu.maxSharedBytesPerBlock())
    device.fault(Code::LaunchLimit, site,
                 llvm::formatv("{0} cannot run a block of {1} threads and {2} of shared memory", gpu.name,
                               launch.threads, formatBytes(launch.sharedBytes)));
  if (device.hasFault)
    return llvm::Error::success();
  // Only ptxas knows the registers, so this is the most that could fit.
  int64_t resident = int64_t{gpu.smCount} * computeOccupancy(gpu, launch.threads, launch.sharedBytes, 1).blocksPerSm;
  Grid grid(device, kernel.routine, {launch.grid, launch.cluster, launch.threads, resident, true});
  return grid.run([&](Cluster &cluster, int rank) {
    return std::make_unique<ThreadMachine>(grid, cluster, rank, kernel.declarations, launch, gpu);
  });
}

void ThreadMachine::reset() {
  shared_.reset(launch_.sharedBytes, device_.poisonFor("shared memory"));
  races_.reset(launch_.sharedBytes);
  released_.clear();
  mbarriers_.clear();
  holdsMbarrier_.assign(launch_.sharedBytes / mbarrierBytes + 1, false);
  tensorMemory_.reset();
  pairMeetings_ = 0;
  hasRelinquished_ = false;
  warps_.clear();
  for (auto [index, team] : llvm::enumerate(teams_))
    warps_.push_back({.team = team,
                      .index = static_cast<int>(index),
                      .number = threadOf(team, 0) / warpSize,
                      .arrays = std::vector<PrivateArray>(declarations_.arrays.size()),
                      .gemmAgent = ordering_.addAgent(),
                      .registers = registerBudget(launch_.threads, std::max(declarations_.minBlocks, 1))});
}

void ThreadMachine::finish() {
  checkExit();
  checkRegisters();
}

bool ThreadMachine::execute(Team &team) {
  Warp &warp = warps_[team.firstThread() / warpSize];
  return std::visit(
      [&]<typename Kind>(const Kind &op) {
        if constexpr (std::is_void_v<decltype(execute(warp, op))>) {
          execute(warp, op);
          activity_.changesOwn |= llvm::is_one_of<Kind, MoveVector, MatrixOp>::value;
          return !std::exchange(lacksLanes_, false);
        } else {
          return execute(warp, op);
        }
      },
      std::get<Op>(team.instruction()));
}

bool ThreadMachine::tolerate(Code code, const Warp &warp, int lane, const llvm::Twine &message,
                             llvm::ArrayRef<RelatedPlace> related) {
  if (!isByHand_)
    return refuse(code, warp, lane, message, related);
  device_.warn(code, routine_.sites[warp.team.position()],
               "this " + mnemonic(warp.team.position()) + " " + message + " (" + describePlace(warp.team, lane) +
                   ")\nNot proven to happen: it depends on timing.",
               related);
  return true;
}

ThreadMachine *ThreadMachine::reachPeer(const Warp &warp, int lane, int64_t rank) {
  auto *peer = static_cast<ThreadMachine *>(findPeer(warp.team, lane, rank));
  if (peer == nullptr || peer == this || !peer->hasStopped())
    return peer;
  refuse(Code::DeviceFault, warp, lane, "reaches the shared memory of " + peer->describeBlock() + ", which has exited");
  return nullptr;
}

void ThreadMachine::checkExit() {
  auto faultInFlight = [&](const Pending &pending) {
    faultAt(Code::DeviceFault, pending.site,
            describeBlock() + " ends while this " + mnemonic(pending.site) + " is in flight: nothing waits for it");
  };
  if (std::optional<uint32_t> site = tensorMemory_.findLeak())
    faultAt(Code::DeviceFault, *site, describeBlock() + " ends without freeing this tensor memory");
  for (const auto &[offset, barrier] : mbarriers_)
    if (barrier.lastLoad && barrier.lastLoad->stamp.tick > barrier.phasesAwaited)
      faultInFlight(*barrier.lastLoad);
  for (const Warp &warp : warps_) {
    if (warp.lastGemm && warp.lastGemm->stamp.tick > warp.gemmsCompleted)
      faultInFlight(*warp.lastGemm);
    for (int lane = 0; lane < warpSize; ++lane)
      if (const auto &store = warp.lastStores[lane]; store && !ordering_.isBefore(store->stamp, warp.thread(lane)))
        faultInFlight(*store);
    const Warp &leader = warps_[warp.index - warp.index % warpsPerGroup];
    if (warp.groupTrace != leader.groupTrace)
      faultAt(Code::BarrierDivergence, warp.lastGroupSite ? *warp.lastGroupSite : *leader.lastGroupSite,
              llvm::formatv("warps {0} and {1} of {2} are one warp group, but do not execute the same warp-group "
                            "instructions on the same operands",
                            leader.index, warp.index, describeBlock()));
  }
}

// A warp that asks for more registers waits until others have given that many back.
void ThreadMachine::checkRegisters() {
  int launched = registerBudget(launch_.threads, std::max(declarations_.minBlocks, 1));
  int excess = 0;
  for (const Warp &warp : warps_)
    excess += (warp.registers - launched) * warpSize;
  if (excess <= 0)
    return;
  const Warp &greediest = *std::ranges::max_element(warps_, {}, &Warp::registers);
  faultAt(Code::Deadlock, greediest.registersSite,
          llvm::formatv("this waits for ever: the warps ask for {0} more registers than the block has\n"
                        "Each of its {1} threads starts with {2}, and warp {3} asks for {4}.",
                        excess, launch_.threads, launched, greediest.index, greediest.registers));
}

bool ThreadMachine::requireConverged(const Warp &warp) {
  lacksLanes_ = !warp.team.isConverged() && !gatherWarp(warp.team, {0, warp.team.lanes()});
  return !lacksLanes_;
}

bool ThreadMachine::requireFullWarp(const Warp &warp) {
  return requireConverged(warp) &&
         (warp.team.width() == warpSize ||
          refuse(Code::DeviceFault, warp, std::nullopt,
                 llvm::formatv("needs 32 lanes, but warp {0} has {1}", warp.index, warp.team.width())));
}

bool ThreadMachine::requireAgreed(const Warp &warp, Register value) {
  return warp.team.agreesOn(value) ||
         refuse(Code::BarrierDivergence, warp, std::nullopt,
                llvm::formatv("has an operand that differs among the lanes of warp {0}", warp.index));
}

bool ThreadMachine::requireCapability(const Warp &warp, int capability) {
  return gpu_.capability >= capability ||
         refuse(Code::DeviceFault, warp, std::nullopt,
                llvm::formatv("needs sm_{0}, but the target is {1}", capability, gpu_.target));
}

bool ThreadMachine::joinWarpGroup(Warp &warp, llvm::hash_code operands) {
  bool setsRegisters = std::holds_alternative<SetMaxRegisters>(std::get<Op>(warp.team.instruction()));
  if (!gpu_.hasWgmma() && !setsRegisters)
    return refuse(Code::DeviceFault, warp, std::nullopt, "needs sm_90a, but the target is " + gpu_.target);
  if ((warp.index / warpsPerGroup + 1) * warpGroupSize > launch_.threads)
    return refuse(Code::DeviceFault, warp, 0, "needs a whole warp group");
  if (!requireConverged(warp))
    return false;
  warp.lastGroupSite = warp.team.position();
  // Roles of one warp each set the same count in their own branches, as CUTLASS's kernels for sm_100 do.
  warp.groupTrace = llvm::hash_combine(warp.groupTrace, setsRegisters ? 0 : warp.team.position(), operands);
  return true;
}

} // namespace tw::sim::threads
