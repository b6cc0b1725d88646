// Schedules the warps of a block, and checks how it ends.
#include "analysis/sim/ThreadMachine.h"

#include "support/Text.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {

LaneMask ThreadMachine::Warp::activeLanes() const {
  LaneMask mask = 0;
  for (int lane : team.lanes())
    mask |= LaneMask{1} << lane;
  return mask;
}

ThreadMachine::ThreadMachine(Device &device, const ThreadKernel &kernel, const launch::ResolvedLaunch &launch,
                             const Gpu &gpu)
    : Machine(device, kernel.routine), declarations_(kernel.declarations), launch_(launch), gpu_(gpu) {
  scratch_.reset(RaceDetector::chunkBytes, 0);
}

llvm::Error ThreadMachine::run() {
  uint32_t kernel = routine_.blockStart - 1;
  if (launch_.threads != declarations_.threads || launch_.sharedBytes != declarations_.sharedBytes)
    faultAt(Code::DeviceFault, kernel, "the launch plan and the kernel disagree on threads or shared memory");
  if (launch_.threads < 1 || launch_.threads > maxThreadsPerBlock ||
      launch_.sharedBytes > gpu_.maxSharedBytesPerBlock())
    faultAt(Code::LaunchLimit, kernel,
            llvm::formatv("{0} cannot run a block of {1} threads and {2} of shared memory", gpu_.name, launch_.threads,
                          formatBytes(launch_.sharedBytes)));
  if (hasFault())
    return llvm::Error::success();
  auto values =
      llvm::map_to_vector<8>(launch_.parameters, [&](int parameter) { return device_.arguments.values[parameter]; });
  for (int first = 0; first < launch_.threads; first += warpSize)
    teams_.emplace_back(routine_, first, std::min(warpSize, launch_.threads - first), values);
  return runGrid(launch_.grid);
}

void ThreadMachine::runBlock() {
  shared_.reset(launch_.sharedBytes, device_.poisonFor("shared memory"));
  ordering_ = Ordering(launch_.threads);
  races_.reset(launch_.sharedBytes);
  namedBarriers_.clear();
  mbarriers_.clear();
  holdsMbarrier_.assign(launch_.sharedBytes / mbarrierBytes + 1, false);
  warps_.clear();
  for (auto [index, team] : llvm::enumerate(teams_)) {
    team.enterBlock(block_, grid_[0]);
    warps_.push_back({.team = team,
                      .index = static_cast<int>(index),
                      .arrays = std::vector<PrivateArray>(declarations_.arrays.size()),
                      .gemmAgent = ordering_.addAgent(),
                      .registers = registerBudget(launch_.threads, std::max(declarations_.minBlocks, 1))});
  }
  for (bool hasMoved = true; hasMoved && !hasFault();) {
    hasMoved = false;
    for (Team &team : teams_)
      hasMoved |= !hasFault() && team.resume(*this);
  }
  if (hasFault())
    return;
  if (!std::ranges::all_of(teams_, &Team::hasStopped))
    return faultOnDeadlock();
  checkExit();
  checkRegisters();
}

bool ThreadMachine::execute(Team &team) {
  Warp &warp = warps_[team.firstThread() / warpSize];
  return std::visit(
      [&](const auto &op) {
        if constexpr (std::is_void_v<decltype(execute(warp, op))>) {
          execute(warp, op);
          return true;
        } else {
          return execute(warp, op);
        }
      },
      std::get<Op>(team.instruction()));
}

std::string ThreadMachine::describeWait(const Warp &warp) const {
  if (warp.team.hasStopped())
    return "exited";
  const Op &op = std::get<Op>(warp.team.instruction());
  if (const auto *barrier = std::get_if<Barrier>(&op))
    return llvm::formatv("at barrier {0}, which has {1} of its {2} threads", barrier->id,
                         namedBarriers_.at(barrier->id).arrived.size() * warpSize, barrier->count);
  int64_t offset = warp.team.integer(std::get<MbarrierWait>(op).offset, warp.team.lanes().front());
  const Mbarrier &barrier = mbarriers_.at(offset);
  return llvm::formatv("at the mbarrier at shared byte {0}, whose phase {1} lacks {2} of {3} and {4} bytes", offset,
                       barrier.phases, barrier.pendingArrivals, formatCount(barrier.arrivals, "arrival"),
                       barrier.pendingBytes);
}

void ThreadMachine::faultOnDeadlock() {
  std::vector<std::string> states;
  std::vector<RelatedPlace> places;
  for (size_t first = 0, end = 1; first < warps_.size(); first = end++) {
    const Team &team = teams_[first];
    std::string wait = describeWait(warps_[first]);
    while (end < warps_.size() && teams_[end].position() == team.position() && describeWait(warps_[end]) == wait)
      ++end;
    std::string who = end == first + 1 ? llvm::formatv("warp {0}", first).str()
                                       : llvm::formatv("warps {0} to {1}", first, end - 1).str();
    states.push_back(who + ' ' + wait);
    if (!team.hasStopped())
      places.push_back(related(team.position(), who + (end == first + 1 ? " waits here" : " wait here")));
  }
  fault(Code::Deadlock, *std::ranges::find_if_not(teams_, &Team::hasStopped), std::nullopt,
        "no warp can go on: " + llvm::join(states, "; "), std::move(places));
}

void ThreadMachine::checkExit() {
  auto faultInFlight = [&](const Pending &pending) {
    faultAt(Code::DeviceFault, pending.site,
            describeBlock() + " ends while this " + mnemonic(pending.site) + " is in flight: nothing waits for it");
  };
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
  if (excess > 0)
    faultAt(Code::Deadlock, routine_.blockStart - 1,
            llvm::formatv("set_max_registers asks for {0} more registers than the block has at {1} for each thread",
                          excess, launched));
}

bool ThreadMachine::refuse(Code code, const Warp &warp, std::optional<int> lane, const llvm::Twine &message,
                           std::vector<RelatedPlace> related) {
  fault(code, warp.team, lane, mnemonic(warp.team.position()) + ' ' + message, std::move(related));
  return false;
}

RelatedPlace ThreadMachine::related(uint32_t site, const llvm::Twine &message) const {
  return {routine_.sites[site].origin().range, message.str()};
}

bool ThreadMachine::requireConverged(const Warp &warp) {
  return warp.team.isConverged() || refuse(Code::BarrierDivergence, warp, std::nullopt,
                                           llvm::formatv("needs the whole of warp {0}, but only lanes {1:x8} reach it",
                                                         warp.index, warp.activeLanes()));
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
  if (!gpu_.hasWgmma() && !std::holds_alternative<SetMaxRegisters>(std::get<Op>(warp.team.instruction())))
    return refuse(Code::DeviceFault, warp, std::nullopt, "needs sm_90a, but the target is " + gpu_.target);
  if ((warp.index / warpsPerGroup + 1) * warpGroupSize > launch_.threads)
    return refuse(Code::DeviceFault, warp, 0, "needs a whole warp group");
  warp.lastGroupSite = warp.team.position();
  warp.groupTrace = llvm::hash_combine(warp.groupTrace, warp.team.position(), operands);
  return requireConverged(warp);
}

} // namespace tw::sim::threads
