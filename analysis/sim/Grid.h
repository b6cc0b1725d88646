// Runs the blocks of one launch. Those of a cluster run together, and clusters run one after another for as long as
// none has to wait for a later one.
//
// Invariant: a deadlock is reported only when no thread could go on in any order.
#pragma once

#include "analysis/sim/AccessHistory.h"
#include "analysis/sim/Device.h"
#include "analysis/sim/Ordering.h"
#include "analysis/sim/Team.h"

namespace tw::sim {

struct Cluster {
  int64_t number = 0;                           ///< In the order of the grid.
  Clock acquired;                               ///< In tile IR, what its atomics have learnt of other clusters.
  std::vector<std::unique_ptr<Machine>> blocks; ///< By rank.
  /// Its threads are those of each block in turn, in whole warps. It has none where races are not looked for.
  Ordering ordering;
  /// What the arrivals at the barriers of the cluster and the grid released, in even rounds and in odd ones.
  std::array<Clock, 2> clusterClocks;
  std::array<Clock, 2> gridClocks;
  /// For the stamp of each group of tcgen05 mmas and copies: what their thread had done when it issued the first.
  llvm::DenseMap<std::pair<Agent, Tick>, Stamp> productStarts;
};

class Grid {
public:
  struct Shape {
    BlockIndex blocks{};
    std::array<int, 3> cluster{};
    int threads = 0;
    int64_t residentBlocks = 0; ///< How many can run at once.
    bool findsRaces = false;
  };

  /// Some threads that cannot go on.
  struct Wait {
    const Team *team;
    Lanes lanes;
    uint32_t site;
    std::string reason;
    std::string iteration;
    bool lacksLanes; ///< They wait for threads that should have come with them.
  };

  /// The corners of the box around what one block has stored to a tensor.
  struct StoredBox {
    uint32_t block;
    Indices low;
    Indices high;
  };

  using MakeBlock = llvm::function_ref<std::unique_ptr<Machine>(Cluster &cluster, int rank)>;

  Grid(Device &device, const Routine &routine, const Shape &shape);
  ~Grid();
  Grid(const Grid &) = delete;
  Grid &operator=(const Grid &) = delete;

  /// Runs each block that the options select.
  llvm::Error run(MakeBlock makeBlock);

  /// Keeps the next cluster from starting, and gives its first block; nothing if all have started.
  std::optional<BlockIndex> cancel();

  /// Blocks are numbered by cluster, and then by rank.
  BlockIndex blockOf(int64_t number) const;
  std::string describeBlock(const BlockIndex &block) const;
  int64_t runningBlocks() const { return std::ssize(resident_) * clusterSize(); }
  int64_t blockCount() const { return shape.blocks[0] * shape.blocks[1] * shape.blocks[2]; }

  Device &device;
  const Routine &routine;
  Shape shape;
  int64_t arrivals = 0; ///< Of threads at the grid's barrier, over all its rounds.
  AccessHistory history;

  // For tile IR.
  Tick time = 1;
  Tick barrierTime = 0;                              ///< When the grid's barrier last completed.
  std::map<std::pair<int, int64_t>, Clock> released; ///< By atomics, in each tensor.
  std::map<int, StoredBox> storedBoxes;

  // What has happened in this round, in which every team has one turn.
  Activity activity;
  bool hasPolled = false;
  /// Present in the round that explains a deadlock.
  std::optional<std::vector<Wait>> waits;

private:
  /// Loops that have polled for this many rounds, while nothing that they could read changed, need other threads to
  /// run.
  static constexpr int roundsBeforeHelp = 4;

  int clusterSize() const { return shape.cluster[0] * shape.cluster[1] * shape.cluster[2]; }
  llvm::Error select();
  /// Starts the next cluster, if there is one and it has room.
  bool admit(MakeBlock makeBlock);
  /// About doubles the number of clusters that run. Returns whether it started any.
  bool admitMore(MakeBlock makeBlock);
  /// Returns whether any thread got anywhere.
  bool runRound();
  bool split();
  void faultOnDeadlock();
  /// Adds a line for each group of threads that stand alike.
  void describeWaits(const Machine &block, std::string &message, std::vector<RelatedPlace> &places) const;

  BlockIndex clusters_{};
  int64_t next_ = 0;
  int64_t end_ = 0;
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::unique_ptr<Cluster> spare_;
};

} // namespace tw::sim
