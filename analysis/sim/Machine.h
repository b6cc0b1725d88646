// One running block, and the instructions that both dialects have. A subclass adds its dialect's memory and operations.
//
// An instruction that returns bool says whether its lanes may go on. If not, they try it again later.
#pragma once

#include "analysis/sim/Grid.h"

#include <deque>
#include <map>

namespace tw::sim {

/// The counts of an mbarrier.
struct Phases {
  int64_t arrivals = 0;
  int64_t pendingArrivals = arrivals;
  int64_t pendingBytes = 0;
  Tick phases = 0; ///< How many are complete.

  bool isDue() const { return pendingArrivals == 0 && pendingBytes == 0; }
  bool holds(int64_t parity) const { return phases % 2 == parity; }
  void startNext() {
    pendingArrivals = arrivals;
    ++phases;
  }
  std::string describe() const;
};

/// "reads", "writes" or "updates".
const char *verbOf(RaceDetector::Kind kind);

class Machine {
public:
  Machine(Grid &grid, Cluster &cluster, int rank)
      : grid_(grid), cluster_(cluster), device_(grid.device), routine_(grid.routine), ordering_(cluster.ordering),
        rank_(rank) {}
  virtual ~Machine() = default;

  // For the grid. A machine may be started again once it has stopped.
  void start(const BlockIndex &block);
  bool resume();
  bool split();
  /// Checks what the block has left undone, once its whole cluster has stopped.
  virtual void finish() {}
  const BlockIndex &index() const { return teams_.front().block(); }
  bool hasStopped() const { return std::ranges::all_of(teams_, &Team::hasStopped); }
  bool hasExited(int thread) const;

  // For its teams.
  bool dispatch(Team &team);
  Activity &activity() { return activity_; }
  Activity takeActivity();
  void notePoll(const Team &team);
  bool hasFault() const { return device_.hasFault; }
  /// Counts work, and returns whether the block has any allowance left.
  bool spend(int64_t steps) { return (steps_ += steps) <= device_.options.maxSteps; }
  void faultOnSteps(const Team &team);
  /// Warns if a condition or an extent comes from unwritten memory.
  void checkSteering(const Team &team, Register value);

protected:
  using Reason = llvm::function_ref<std::string()>;

  /// The active lanes of one warp of a team.
  struct Gang {
    int firstLane; ///< The team's lane that is lane 0 of the warp.
    llvm::ArrayRef<uint16_t> lanes;

    LaneMask mask() const;
  };

  /// Two accesses that conflict, in the author's terms.
  struct Race {
    struct Side {
      RaceDetector::Kind kind;
      std::string actor;
      uint32_t site;
    };

    std::string element;
    std::string otherElement; ///< What the earlier access calls those bytes, if that differs.
    Side later;
    Side earlier;
    std::string rival; ///< Such as "another block".
    std::string lack;  ///< Why nothing orders them.
    std::string doubt; ///< With one, the race is only a warning.
  };

  virtual void reset() = 0;
  /// Whether a lane at the team's instruction stands for a real thread, and not for whichever the compiler picks.
  virtual bool hasOwnThread(const Team &) const { return true; }
  /// Carries out the dialect's instruction that `team` is at.
  virtual bool execute(Team &team) = 0;

  /// Reports on the instruction that `team` is at, naming the block and, if given, the thread of a lane.
  void fault(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
             llvm::ArrayRef<RelatedPlace> related = {});
  void faultAt(Code code, uint32_t site, const llvm::Twine &message) {
    device_.fault(code, routine_.sites[site], message);
  }
  /// Faults with the instruction's name before `message`, and returns false.
  bool refuse(Code code, const Team &team, std::optional<int> lane, const llvm::Twine &message,
              llvm::ArrayRef<RelatedPlace> related = {});
  /// Returns whether the run goes on.
  bool report(const Race &race);
  /// `use` is what the value does, such as "decides a branch".
  void warnOfUnwritten(const Team &team, int lane, Poison poison, const llvm::Twine &use);
  /// What messages call an instruction.
  std::string mnemonic(uint32_t site) const;
  /// The counters of the loops that a lane is in, outermost first.
  std::string describeIteration(const Team &team, int lane) const;
  std::string describePlace(const Team &team, std::optional<int> lane) const;
  uint32_t blockNumber() const { return cluster_.number * cluster_.blocks.size() + rank_; }
  RelatedPlace related(uint32_t site, const llvm::Twine &message) const;
  std::string describeBlock() const { return grid_.describeBlock(index()); }
  /// Call after writing to a tensor. Poisoned bytes become garbage, with one warning for each line.
  void checkStored(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes);
  /// Faults and gives nothing unless the address is a tensor's.
  std::optional<Device::Place> follow(const Team &team, int lane, Register pointer);
  /// Faults and gives null unless the cluster has such a block.
  Machine *findPeer(const Team &team, int lane, int64_t rank);

  /// Says where `lanes` wait, should that turn out to be for ever, and returns false.
  bool wait(const Team &team, llvm::ArrayRef<uint16_t> lanes, Reason reason, bool lacksLanes = false);
  /// Returns whether any lane goes on. If so, those in `waiting` stay behind.
  static bool passAllBut(Team &team, llvm::ArrayRef<uint16_t> waiting);
  /// Whether the whole warp is here, as `.aligned` instructions need. If not, it waits or has faulted.
  bool gatherWarp(const Team &team, const Gang &gang);
  /// Counts arrivals and bytes. Faults and returns false if the mbarrier cannot take them.
  bool count(const Team &team, int lane, Phases &barrier, bool arrives, int64_t bytes);
  /// Faults and gives nothing unless it is 0 or 1.
  std::optional<int64_t> parityOf(const Team &team, int lane, Register parity);

  // LaunchControl.cpp
  static constexpr int answerBytes = 16;
  /// Asks to cancel a cluster, and gives the answer unless that faults.
  std::optional<Memory> cancelCluster(const Team &team, int lane);
  /// Whether a cluster was cancelled, or the index of its first block along `axis`.
  Scalar decodeAnswer(const Memory &memory, int64_t offset, std::optional<unsigned> axis);

  /// The steps of the team that is running, as if all teams ran side by side: its own, and those that it waited for.
  int64_t teamSteps() const { return steps_ + lead_; }
  void signalAtStep(Clock &target) const { target.step = std::max(target.step, teamSteps()); }
  void waitUntilStep(const Clock &source) { lead_ = std::max(lead_, source.step - steps_); }

  /// The number that `Ordering` knows a lane's thread by.
  int threadOf(const Team &team, int lane) const;

  Grid &grid_;
  Cluster &cluster_;
  Device &device_;
  const Routine &routine_;
  Ordering &ordering_;
  int rank_;
  std::deque<Team> teams_;
  Activity activity_;

private:
  /// One use of a named barrier.
  struct Round {
    struct Arrival {
      Stamp stamp;
      int warp;
      uint32_t site;
    };

    int64_t threads = 0;
    llvm::SmallVector<Arrival> arrivals;
    int64_t votes = 0;
    Clock clock;

    bool isComplete() const { return std::ssize(arrivals) * warpSize == threads; }
  };

  struct NamedBarrier {
    std::shared_ptr<Round> current;
    std::shared_ptr<Round> previous;
  };

  /// Where a thread stands with each kind of barrier.
  struct Standing {
    std::shared_ptr<Round> awaited;
    int64_t clusterArrivals = 0;
    int64_t clusterWaits = 0;
    int64_t gridArrivals = 0;
    int64_t gridWaits = 0;
  };

  void observeStore(const Team &team, int lane, int parameter, int64_t offset, int64_t bytes);
  std::string describeBarrier(uint32_t site, int64_t id) const;
  Standing &standingOf(const Team &team, int lane) { return standings_[team.firstThread() + lane]; }

  // Exchanges.cpp: within a warp, and with the person who runs the kernel.
  /// Whether all that the lanes' masks name are here or have exited. If not, they wait or have faulted.
  bool gatherMasks(const Team &team, const Gang &gang, Register mask);
  bool execute(Team &team, const Gang &gang, const common::SyncWarp &sync);
  bool execute(Team &team, const Gang &gang, const common::Shuffle &shuffle);
  bool execute(Team &team, const Gang &gang, const common::Vote &vote);
  bool execute(Team &team, const Gang &gang, const common::Elect &elect);
  bool execute(Team &team, const Gang &gang, const common::Print &print);
  bool execute(Team &team, const Gang &gang, const common::Assert &check);

  // Barriers.cpp
  void release(const Team &team, const Gang &gang, Clock &target);
  void acquire(const Team &team, const Gang &gang, const Clock &source);
  bool arrive(const Team &team, const Gang &gang, int64_t id, int64_t threads, int votes);
  /// Gives the round that the lanes arrived in, once it is complete.
  std::shared_ptr<Round> leave(const Team &team, const Gang &gang, int64_t id);
  bool execute(Team &team, const Gang &gang, const common::Barrier &barrier);
  bool execute(Team &team, const Gang &gang, const common::BlockVote &vote);
  bool execute(Team &team, const Gang &gang, const common::ClusterArrive &arrive);
  bool execute(Team &team, const Gang &gang, const common::ClusterWait &wait);
  bool execute(Team &team, const Gang &gang, const common::GridSync &sync);

  int64_t steps_ = 0;
  int64_t lead_ = 0;               ///< Of the running team's steps over the block's.
  std::vector<int64_t> teamSteps_; ///< Of each team, at the end of its last turn.
  bool hasArrived_ = false;        ///< At a barrier in this turn, which is progress even for threads that then wait.
  bool hasBeenRefused_ = false;    ///< It has read that a request to cancel a cluster failed.
  std::map<int64_t, NamedBarrier> namedBarriers_;
  std::vector<Standing> standings_; ///< For each thread.
};

} // namespace tw::sim
