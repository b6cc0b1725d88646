#include "analysis/sim/Machine.h"

#include "support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim {
namespace {

/// The limit on the bytes that an mbarrier waits for.
constexpr int64_t maxMbarrierBytes = (1 << 20) - 1;
constexpr int64_t stepsPerPoll = 20;

} // namespace

std::string Phases::describe() const {
  std::string lacks =
      llvm::formatv("whose phase {0} lacks {1} of {2}", phases, pendingArrivals, formatCount(arrivals, "arrival"));
  return pendingBytes == 0 ? lacks : llvm::formatv("{0} and {1} bytes", lacks, pendingBytes).str();
}

LaneMask Machine::Gang::mask() const {
  LaneMask mask = 0;
  for (int lane : lanes)
    mask |= LaneMask{1} << (lane - firstLane);
  return mask;
}

void Machine::start(const BlockIndex &block) {
  steps_ = 0;
  teamSteps_.clear();
  hasBeenRefused_ = false;
  namedBarriers_.clear();
  standings_.assign(grid_.shape.threads, {});
  for (Team &team : teams_)
    team.enterBlock(block, grid_.shape.blocks[0], rank_);
  reset();
}

bool Machine::resume() {
  Meter *meter = device_.options.meter;
  if (meter != nullptr && meter->isOverdue)
    steps_ = device_.options.maxSteps + 1;
  int64_t stepsBefore = steps_;
  bool hasMoved = false;
  teamSteps_.resize(teams_.size()); // The host's code runs without a `start`.
  for (auto [team, steps] : llvm::zip_equal(teams_, teamSteps_)) {
    lead_ = steps - steps_;
    hasMoved |= !hasFault() && team.resume(*this);
    steps = teamSteps();
  }
  if (meter != nullptr)
    meter->launchSteps.back() += steps_ - stepsBefore;
  return std::exchange(hasArrived_, false) || hasMoved;
}

bool Machine::split() {
  bool hasSplit = false;
  for (Team &team : teams_)
    hasSplit |= team.split();
  return hasSplit;
}

bool Machine::hasExited(int thread) const {
  const Team &team = teams_[thread / teams_.front().width()];
  return team.hasExited(thread - team.firstThread());
}

int Machine::threadOf(const Team &team, int lane) const {
  return rank_ * static_cast<int>(llvm::alignTo(grid_.shape.threads, warpSize)) + team.firstThread() + lane;
}

bool Machine::dispatch(Team &team) {
  const auto *shared = std::get_if<common::Op>(&team.instruction());
  if (shared == nullptr)
    return execute(team);
  Lanes waiting;
  for (llvm::ArrayRef<uint16_t> rest = team.lanes(); !rest.empty() && !hasFault();) {
    int first = rest.front() - rest.front() % warpSize;
    Gang gang{first, rest.take_while([&](int lane) { return lane < first + warpSize; })};
    if (!std::visit([&](const auto &op) { return execute(team, gang, op); }, *shared))
      llvm::append_range(waiting, gang.lanes);
    rest = rest.drop_front(gang.lanes.size());
  }
  return passAllBut(team, waiting);
}

bool Machine::passAllBut(Team &team, llvm::ArrayRef<uint16_t> waiting) {
  if (waiting.size() == team.lanes().size())
    return false;
  if (!waiting.empty())
    team.holdBack(waiting);
  return true;
}

bool Machine::wait(const Team &team, llvm::ArrayRef<uint16_t> lanes, Reason reason, bool lacksLanes) {
  if (grid_.waits)
    grid_.waits->push_back(
        {&team, Lanes(lanes), team.position(), reason(), describeIteration(team, lanes.front()), lacksLanes});
  return false;
}

Activity Machine::takeActivity() {
  grid_.activity.add(activity_);
  return std::exchange(activity_, {});
}

void Machine::notePoll(const Team &team) {
  grid_.hasPolled = true;
  // Blocks that spin side by side share one allowance, or a launch of many would outlast anyone's patience.
  spend(stepsPerPoll * grid_.runningBlocks());
  wait(team, team.lanes(), [] { return "in a loop on memory that nothing changes"; });
}

bool Machine::count(const Team &team, int lane, Phases &barrier, bool arrives, int64_t bytes) {
  if (arrives && barrier.pendingArrivals == 0)
    return refuse(Code::DeviceFault, team, lane,
                  llvm::formatv("is one too many: phase {0} has had all its arrivals, and still counts {1} bytes",
                                barrier.phases, barrier.pendingBytes));
  barrier.pendingArrivals -= arrives ? 1 : 0;
  barrier.pendingBytes += bytes;
  activity_.changesShared = true;
  return std::abs(barrier.pendingBytes) <= maxMbarrierBytes ||
         refuse(Code::DeviceFault, team, lane, "leaves the mbarrier with more bytes than it can count");
}

std::optional<int64_t> Machine::parityOf(const Team &team, int lane, Register parity) {
  int64_t value = team.integer(parity, lane);
  if (value == 0 || value == 1)
    return value;
  refuse(Code::DeviceFault, team, lane, "takes a parity of 0 or 1, not " + llvm::Twine(value));
  return std::nullopt;
}

std::optional<Device::Place> Machine::follow(const Team &team, int lane, Register pointer) {
  Bits address = team.get(pointer, lane).bits;
  std::optional<Device::Place> place = device_.placeOf(address);
  if (!place)
    fault(
        Code::Unsupported, team, lane,
        llvm::formatv("the simulator follows pointers only into the kernel's tensors, and {0:x} is in none", address));
  return place;
}

Machine *Machine::findPeer(const Team &team, int lane, int64_t rank) {
  if (rank >= 0 && rank < std::ssize(cluster_.blocks))
    return cluster_.blocks[rank].get();
  refuse(Code::DeviceFault, team, lane,
         llvm::formatv("names rank {0}, but the cluster has {1}", rank, formatCount(cluster_.blocks.size(), "block")));
  return nullptr;
}

} // namespace tw::sim
