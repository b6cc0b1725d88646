// Gives tile IR its meaning. A block's threads are one team, and a fragment is one array that they all see.
//
// Asynchronous work is done when it is issued.
// Invariant: a tile operation reads all of its operands before it writes any.
#pragma once

#include "analysis/sim/Machine.h"
#include "analysis/sim/Matrix.h"
#include "analysis/sim/Translate.h"

namespace tw::sim::tiles {

/// The number of elements in a box, or the largest uint64 if that overflows.
uint64_t countOf(llvm::ArrayRef<int64_t> extents);

class TileMachine : public Machine {
public:
  TileMachine(Grid &grid, Cluster &cluster, int rank, const Declarations &declarations);

  static llvm::Error run(Device &device, const TileLaunch &launch);

private:
  using Kind = RaceDetector::Kind;

  /// A buffer as one thread sees it.
  struct View {
    const Buffer &buffer;
    Memory &memory;
    int64_t threadBytes; ///< From one thread's copy to the next. Zero unless the buffer is private.
    int parameter = 0;   ///< Of a global buffer.
    int64_t start = 0;   ///< In bytes.
    Indices sizes;
    Indices strideBytes;
    const Loop *loop = nullptr; ///< The parallel loop that uses it.
    bool mayRace = false;

    /// Gives nothing for an element that is out of bounds.
    std::optional<int64_t> offsetOf(llvm::ArrayRef<int64_t> indices, int lane) const;
    std::string describe(int64_t offset, int lane) const;
    /// In tensor memory, for an element that is in bounds.
    int64_t offsetInLanes(llvm::ArrayRef<int64_t> indices) const;
  };

  void reset() override;
  bool execute(Team &team) override;
  bool hasOwnThread(const Team &team) const override { return isOfThread(team.position()); }
  /// Whether each thread carries out the instruction for itself.
  bool isOfThread(uint32_t site) const;

  View viewOf(const Team &team, int buffer, int lane);
  View viewOf(const Team &team, int buffer) { return viewOf(team, buffer, team.lanes().front()); }
  void faultOnBounds(const Team &team, std::optional<int> lane, const View &view, llvm::ArrayRef<int64_t> indices);
  /// Gives an unwritten value the mark of this read.
  Scalar peek(const Team &team, int lane, const View &view, int64_t offset);
  Scalar read(const Team &team, int lane, const View &view, int64_t offset);
  /// With no `kind`, it races with nothing.
  void write(const Team &team, int lane, const View &view, int64_t offset, Scalar value,
             std::optional<Kind> kind = Kind::Write);
  /// Warns if the indices of a write, or of an access out of bounds, come from unwritten memory.
  void checkIndices(const Team &team, int lane, const View &view, Poison poison);
  /// Combines a value into an element, and gives the old one.
  Scalar update(const Team &team, int lane, const View &view, int64_t offset, Combiner combiner, Scalar value);
  /// Calls `action(view, lane, offset, poison of the indices)` for each active lane. The offset is missing for an
  /// element outside a global tensor. Outside any other buffer is a fault.
  template <typename Action>
  void forEachElement(Team &team, const Element &element, Action action);

  void execute(Team &team, const Load &load);
  void execute(Team &team, const Store &store);
  void execute(Team &team, const Atomic &atomic);
  void execute(Team &team, const Accumulate &accumulate);
  void execute(Team &team, const AddressOf &address);

  // TileRaces.cpp
  const Loop *parallelAt(uint32_t site) const;
  /// Whether an access was made in the run of the view's parallel loop that is going on.
  bool isSameRun(const View &view, const AccessHistory::Access &earlier) const;
  void track(const Team &team, int lane, const View &view, int64_t offset, Kind kind, bool changesNothing);
  void order(const Atomic &atomic, const View &view, int64_t offset);
  std::string describeActor(const Team &team, int lane, const View &view, const AccessHistory::Access &access) const;
  void reportRace(const Team &team, int lane, const View &view, const AccessHistory::Access &access,
                  const AccessHistory::Conflict &conflict);
  void execute(Team &team, const BeginParallel &begin);

  // TileWatch.cpp
  void measureTile(int parameter, int64_t offset);
  void execute(Team &team, const Look &look);

  // TileAsync.cpp
  /// Faults and gives null if the index is out of bounds.
  Phases *findMbarrier(const Team &team, int lane, Mbarrier barrier);
  /// Signals this block's mbarrier. The team may be a peer's.
  void signal(const Team &team, int lane, Mbarrier barrier, bool arrives, int64_t bytes);
  TileMachine *peerOf(const Team &team, int lane, int64_t rank) {
    return static_cast<TileMachine *>(findPeer(team, lane, rank));
  }
  bool execute(Team &team, const Gather &gather);
  bool execute(Team &team, const Await &await);
  void execute(Team &team, const Signal &signal);
  void execute(Team &team, const TmaLoad &load);
  void execute(Team &team, const TmaStore &store);
  void execute(Team &team, const CpAsync &copy);
  void execute(Team &team, const PeerCopy &copy);

  /// The lanes that each carry out the whole of a tile operation: all if it is private to a thread, else one.
  llvm::ArrayRef<uint16_t> performers(const Team &team, llvm::ArrayRef<const Box *> boxes,
                                      llvm::ArrayRef<Register> scalars = {});
  /// Calls `action(offset)` for each element in row-major order. Elements out of bounds are a fault unless `clips`.
  template <typename Action>
  void forEachInBox(const Team &team, int lane, const View &view, const Box &box, bool clips, Action action);
  std::vector<Scalar> readBox(const Team &team, int lane, const Box &box, bool clips = false);
  void writeBox(const Team &team, int lane, const Box &box, llvm::ArrayRef<Scalar> values, bool clips = false,
                Combiner combiner = Combiner::Replace);
  DType dtypeOf(const Box &box) const { return declarations_.buffers[box.corner.buffer].dtype; }

  /// The source's elements, in the dtype of the destination.
  std::vector<Scalar> readSource(const Team &team, int lane, const Copy &copy);
  void execute(Team &team, const Copy &copy);
  void execute(Team &team, const Fill &fill);
  void execute(Team &team, const Reduce &reduce);
  void execute(Team &team, const Scan &scan);

  // TileMatrix.cpp
  class HeldSlots;
  /// These fault and give nothing unless all the bytes are in the buffer.
  std::optional<int64_t> locateRun(const Team &team, int lane, const Element &first, int64_t bytes);
  std::optional<HeldSlots> holdSlots(const Team &team, int firstLane, const Slots &slots, int64_t bytes);
  /// The first lane of each active warp. Faults if one is only partly active.
  llvm::SmallVector<int> wholeWarps(const Team &team);
  void execute(Team &team, const MatrixOp &op);
  void execute(Team &team, const Gemm &gemm);
  void execute(Team &team, const Mma &mma);
  void execute(Team &team, const LoadMatrix &load);

  // TileTensorCores.cpp
  /// Whether the active lanes stand for the one thread that starts an op for its role. The others need not be here.
  static bool leads(const Team &team, Crew crew);
  /// The blocks that such an op works on, in the order of their ranks; none if these lanes do not start it.
  llvm::SmallVector<TileMachine *, 2> blocksOf(const Team &team, Crew crew, bool isPair);
  void applyScales(const Team &team, const TensorGemm::Scaling &scaling, const TensorGemm::Scales &scales,
                   Factor &factor);
  void execute(Team &team, const BlackwellOp &op);
  void execute(Team &team, const TensorGemm &gemm);
  void execute(Team &team, const TensorCommit &commit);
  void execute(Team &team, const CopyScales &copy);
  void execute(Team &team, const TransposeScales &transpose);

  // LaunchControl.cpp
  void execute(Team &team, const Cancel &cancel);
  void execute(Team &team, const Answer &answer);

  const Declarations &declarations_;
  std::vector<Memory> allocations_;
  Memory nowhere_;                             ///< What a bad pointer leads to. It has no bytes.
  std::vector<std::vector<Phases>> mbarriers_; ///< For each allocation.
  std::vector<Tick> loopStarts_;               ///< When each parallel loop last began.
};

} // namespace tw::sim::tiles
