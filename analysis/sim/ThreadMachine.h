// Gives thread IR the meaning that the PTX manual gives its instructions. Each warp is a team.
//
// Asynchronous work moves its data when it is issued. The race detector keeps it live until the wait that covers it,
// so a program that passes gives the same result whenever the data really moves.
// Invariant: what the manual leaves undefined is a fault, even where a GPU happens to allow it.
#pragma once

#include "analysis/sim/Descriptors.h"
#include "analysis/sim/Fragments.h"
#include "analysis/sim/Machine.h"
#include "analysis/sim/RaceDetector.h"
#include "analysis/sim/TensorMemory.h"
#include "analysis/sim/Translate.h"
#include "launch/Resolve.h"

#include "llvm/ADT/Hashing.h"

#include <map>

namespace tw::sim::threads {

class ThreadMachine : public Machine {
public:
  ThreadMachine(Grid &grid, Cluster &cluster, int rank, const Declarations &declarations,
                const launch::ResolvedLaunch &launch, const Gpu &gpu);

  static llvm::Error run(Device &device, const ThreadKernel &kernel, const launch::ResolvedLaunch &launch,
                         const Gpu &gpu);

private:
  using Channel = Ordering::Channel;
  using Kind = RaceDetector::Kind;

  /// How wgmma stands with one element of an array, in all the lanes of a warp.
  struct Hold {
    Tick group = 0;       ///< The last group that uses it.
    uint32_t site = 0;    ///< That wgmma.
    uint32_t touched = 0; ///< How many wgmma fences came before its last ordinary access.
    bool isAccumulator = false;
  };

  /// One array, with the copy of each lane after that of the lane before.
  struct PrivateArray {
    Memory memory;
    std::vector<Hold> holds;
  };

  /// An asynchronous operation that must be waited for before the block ends.
  struct Pending {
    Stamp stamp;
    uint32_t site;
  };

  /// Asynchronous tcgen05 instructions of one kind, in groups that a wait, a commit or a fence closes.
  struct TensorQueue {
    std::optional<Agent> agent; ///< The first of its two.
    Tick closed = 0;
    bool isOpen = false;

    Stamp close() {
      isOpen = false;
      return {*agent, ++closed};
    }
  };

  struct Warp {
    Team &team;
    int index;  ///< In its block.
    int number; ///< In its cluster, as `Ordering` knows it.
    std::vector<PrivateArray> arrays;
    Agent gemmAgent;
    Tick gemmsCommitted = 0;
    Tick gemmsCompleted = 0;
    uint32_t gemmFences = 0;
    std::optional<Pending> lastGemm;
    std::array<std::optional<Pending>, warpSize> lastStores{};
    /// Of the instructions that a whole warp group must execute alike.
    llvm::hash_code groupTrace{0};
    std::optional<uint32_t> lastGroupSite;
    int registers = 0;                        ///< For each thread.
    uint32_t registersSite = 0;               ///< What last set them.
    std::array<TensorQueue, 2> columnMoves{}; ///< Its loads from tensor memory, and its stores.
    std::array<TensorQueue, warpSize> products{};
    /// What each lane knew at its last `fence::after_thread_sync`.
    std::array<std::shared_ptr<const Clock>, warpSize> afterFences{};
    bool awaitsPeer = false;

    int thread(int lane) const { return number * warpSize + lane; }
    LaneMask activeLanes() const { return Gang{0, team.lanes()}.mask(); }
  };

  /// A byte of a tensor, or with no parameter, of shared memory.
  struct Place {
    std::optional<int> parameter;
    int64_t offset;
  };

  /// Some lanes of a warp that passed a wait together.
  struct Passage {
    llvm::SmallVector<Stamp, 0> stamps;
    uint32_t site;
  };

  struct Mbarrier {
    int64_t offset;
    Agent agent;
    Phases counts;
    Tick phasesAwaited = 0;
    Clock gathered;
    Clock published;
    std::optional<Pending> lastLoad;
    std::vector<Passage> waits; ///< That passed during this phase.
  };

  // ThreadMachine.cpp: blocks, and the checks that every instruction uses.
  void reset() override;
  bool execute(Team &team) override;
  void finish() override;
  void checkExit();
  void checkRegisters();
  bool refuse(Code code, const Warp &warp, std::optional<int> lane, const llvm::Twine &message,
              llvm::ArrayRef<RelatedPlace> related = {}) {
    return Machine::refuse(code, warp.team, lane, message, related);
  }
  /// Refuses what depends on timing, unless the author wrote the barriers: then it warns, and returns true.
  bool tolerate(Code code, const Warp &warp, int lane, const llvm::Twine &message,
                llvm::ArrayRef<RelatedPlace> related = {});
  /// Faults and gives null unless the cluster has such a block, and it is still running.
  ThreadMachine *reachPeer(const Warp &warp, int lane, int64_t rank);
  /// An instruction that gets false must have done nothing yet: it may be tried again when the other lanes are here.
  bool requireConverged(const Warp &warp);
  bool requireFullWarp(const Warp &warp);
  bool requireAgreed(const Warp &warp, Register value);
  bool requireCapability(const Warp &warp, int capability);
  bool joinWarpGroup(Warp &warp, llvm::hash_code operands);

  // ThreadMemory.cpp. What returns bool or an optional has faulted if it gives false or nothing.
  /// The offset in the array's memory of a lane's `bytes` at `slot`, for an ordinary access.
  std::optional<int64_t> touch(Warp &warp, int lane, Slot slot, int64_t bytes);
  std::optional<int64_t> locate(const Warp &warp, int lane, Slot slot, int64_t bytes);
  bool checkAddress(const Warp &warp, int lane, std::optional<int> parameter, int64_t offset, int64_t bytes);
  /// Checks one aligned access of at most 16 bytes, and gives it to the race detector.
  bool accessShared(const Warp &warp, int lane, Kind kind, Stamp stamp, int64_t offset, int bytes,
                    bool changesNothing = false);
  std::optional<Place> placeOf(const Warp &warp, int lane, const Address &address);
  /// For an address that `read` has taken.
  int64_t offsetOf(const Warp &warp, int lane, const Address &address) { return placeOf(warp, lane, address)->offset; }
  /// Gives the memory that holds the bytes, or null.
  const Memory *read(const Warp &warp, int lane, const Address &address, int bytes);
  bool writeShared(const Warp &warp, int lane, Stamp stamp, int64_t offset, const Memory &source, int64_t sourceOffset,
                   int bytes);
  bool write(const Warp &warp, int lane, const Address &address, const Memory &source, int64_t sourceOffset, int bytes);
  Stamp now(const Warp &warp, int lane) const { return ordering_.now(Channel::Program, warp.thread(lane)); }
  void execute(Warp &warp, const Declare &declare);
  void execute(Warp &warp, const Get &get);
  void execute(Warp &warp, const Set &set);
  void execute(Warp &warp, const Load &load);
  void execute(Warp &warp, const Store &store);
  void execute(Warp &warp, const MoveVector &move);
  void execute(Warp &warp, const AddVector &add);
  void order(const Warp &warp, int lane, const Atomic &atomic, Place place);
  void execute(Warp &warp, const Atomic &atomic);
  void execute(Warp &warp, const StorePeer &store);
  void execute(Warp &warp, const CpAsync &copy);

  // ThreadRaces.cpp. Those that return bool say whether the run goes on.
  std::string describeShared(int64_t offset, uint32_t site) const;
  std::string describeThread(int thread) const;
  bool reportRace(const Warp &warp, int lane, const RaceDetector::Access &access,
                  const RaceDetector::Conflict &conflict, std::optional<int> parameter);
  bool checkRace(const Warp &warp, int lane, const RaceDetector::Access &access);
  /// For an address that `checkAddress` has taken.
  bool accessGlobal(const Warp &warp, int lane, Kind kind, Device::Place place, int bytes, bool changesNothing = false);

  // ThreadTma.cpp
  struct Transfer;
  std::optional<Transfer> planBox(const Warp &warp, int lane, const Tma &tma, const Tma::Box &box);
  std::optional<Transfer> planRun(const Warp &warp, int lane, const Tma::Run &run);
  /// Moves the bytes between a tensor and this block's shared memory. The warp may be a peer's.
  bool move(const Warp &warp, int lane, const Tma &tma, const Transfer &transfer, Stamp stamp);
  bool receive(const Warp &warp, int lane, const Tma &tma, const Transfer &transfer);
  void execute(Warp &warp, const Tma &tma);

  // ThreadSync.cpp. Those that return bool say whether the warp may go on.
  Mbarrier *findMbarrier(const Warp &warp, int lane, Register offset);
  void advance(const Warp &warp, int lane, Mbarrier &barrier);
  bool execute(Warp &warp, const MbarrierWait &wait);
  void execute(Warp &warp, const Commit &commit);
  void execute(Warp &warp, const Wait &wait);
  void execute(Warp &warp, const FenceProxy &fence);
  void execute(Warp &warp, const MbarrierInit &init);
  void execute(Warp &warp, const MbarrierSignal &signal);
  void execute(Warp &warp, const SetMaxRegisters &set);

  // ThreadProbes.cpp
  void execute(Warp &warp, const ReadClock &clock);
  void execute(Warp &warp, const Record &record);

  // ThreadMatrix.cpp
  /// `isOrdinary` is false for wgmma, which may use registers that another has in flight.
  std::optional<Registers> locateOperand(Warp &warp, Slot slot, int64_t bytes, bool isOrdinary);
  /// Reads this block's shared memory. The warp may be a peer's.
  std::optional<Factor> readSharedFactor(const Warp &warp, int lane, Stamp stamp, llvm::Expected<SharedMatrix> matrix,
                                         FactorType type, int firstLine, int lines, int depthBytes, bool isTransposed);
  void multiply(Warp &warp, Factor &a, const Factor &b, std::optional<Register> metadata, Registers totals,
                DType totalType, MatrixShape shape, bool keepsOld);
  bool checkWgmma(Warp &warp, const Wgmma &wgmma);
  std::optional<Registers> hold(Warp &warp, Slot slot, int64_t bytes, bool isAccumulator);
  void execute(Warp &warp, const MatrixOp &op);
  void execute(Warp &warp, const MoveMatrix &move);
  void execute(Warp &warp, const Mma &mma);
  void execute(Warp &warp, const Wgmma &wgmma);
  void execute(Warp &warp, const WgmmaFence &fence);

  // ThreadTensorMemory.cpp. Those that return bool say whether the warp may go on.
  bool requireTensorMemory(const Warp &warp, std::optional<bool> isPair = std::nullopt);
  bool meetPeer(Warp &warp);
  bool execute(Warp &warp, const BlackwellOp &op);
  bool execute(Warp &warp, const AllocateColumns &allocate);
  bool execute(Warp &warp, const FreeColumns &free);
  void execute(Warp &warp, const MoveColumns &move);

  // ThreadTensorOrder.cpp
  enum class Lack : uint8_t { Nothing, Wait, FenceBefore, FenceAfter };
  /// The stamp of an instruction that joins a queue now.
  Stamp open(TensorQueue &queue);
  Stamp issueProduct(Warp &warp, int lane);
  Lack findLack(const Warp &warp, int lane, const TensorMemory::Mark &earlier, const TensorMemory::Mark &later) const;
  /// Checks a use of this block's tensor memory, and remembers it. The warp may be a peer's.
  bool useCells(const Warp &warp, int lane, TensorMemory::Use use, Stamp stamp, Patch patch);
  void fenceBefore(Warp &warp, LaneMask lanes);
  void execute(Warp &warp, const WaitColumns &wait);
  void execute(Warp &warp, const TensorFence &fence);
  void execute(Warp &warp, const TensorCommit &commit);

  // ThreadTensorCores.cpp. What takes a `Share` works on this block, and the warp may be a peer's.
  struct Share;
  /// This block, or its pair in the order of their ranks. Faults and gives none if the other has exited.
  llvm::SmallVector<ThreadMachine *, 2> reachBlocks(const Warp &warp, int lane, bool isPair);
  bool useRows(const Warp &warp, int lane, const Share &share, TensorMemory::Use use, int column, int columns);
  std::optional<Factor> readA(const Warp &warp, int lane, const Share &share);
  bool applyScales(const Warp &warp, int lane, const Share &share, bool isOfA, Factor &factor);
  bool computeShare(const Warp &warp, int lane, const Share &share, Factor b);
  bool issue(Warp &warp, int lane, const TensorMma &mma);
  void execute(Warp &warp, const TensorMma &mma);
  void execute(Warp &warp, const TensorCopy &copy);
  void execute(Warp &warp, const ScaledMma &mma);

  // LaunchControl.cpp
  void execute(Warp &warp, const TryCancel &cancel);
  void execute(Warp &warp, const QueryCancel &query);

  const Declarations &declarations_;
  const launch::ResolvedLaunch &launch_;
  const Gpu &gpu_;
  bool isByHand_;           ///< Whether the author wrote barriers.
  bool lacksLanes_ = false; ///< The instruction that is running must wait for the rest of its warp.
  /// Sixteen bytes to pass a value to `write` in.
  Memory scratch_;

  // The state of the block that is running.
  std::vector<Warp> warps_;
  Memory shared_;
  RaceDetector races_{ordering_};
  /// What atomics have released at each place that they wrote.
  std::map<std::pair<std::optional<int>, int64_t>, Clock> released_;
  std::map<int64_t, Mbarrier> mbarriers_;
  std::vector<bool> holdsMbarrier_; ///< For each eight bytes of shared memory.
  TensorMemory tensorMemory_;
  std::optional<bool> worksInPairs_; ///< The `.cta_group` of its first tcgen05 instruction.
  int pairMeetings_ = 0;             ///< How many allocations and frees it has come to, of those that a pair does.
  bool hasRelinquished_ = false;
};

constexpr int mbarrierBytes = 8;
constexpr int warpsPerGroup = warpGroupSize / warpSize;

} // namespace tw::sim::threads
