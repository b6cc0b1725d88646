// Lowers one planned launch to a `thread.kernel`. It applies decisions and makes none.
//
// The class is implemented by family: Kernel.cpp (structure and scalar code), Roles.cpp, Async.cpp (signals and
// waits), Memory.cpp (addresses), Parallel.cpp, Reduce.cpp, Gemm.cpp, Tma.cpp, Tmem.cpp and Tcgen05.cpp.
#pragma once

#include "facts/Indices.h"
#include "ir/Blackwell.h"
#include "ir/Roles.h"
#include "ir/Thread.h"
#include "layout/SharedLayout.h"
#include "passes/Pass.h"

namespace tw::passes {

using Ints = llvm::SmallVector<ir::Int, 4>;

class Lowering {
public:
  Lowering(tile::LaunchOp launch, PassContext &context);
  void run();

private:
  /// An element of global or shared memory.
  struct Address {
    mlir::Value pointer; ///< Null for shared memory.
    mlir::Value offset;
    mlir::Value inBounds; ///< Null if it always is.
  };

  /// The iteration of a parallel loop that is being lowered.
  struct Iteration {
    tile::ParallelOp loop;
    mlir::Value slot;
    /// What thread 0's variables are in this slot; fragments' slots follow from these.
    llvm::SmallVector<mlir::Value> slotCoordinates;
    /// Null unless only one replica may write memory.
    mlir::Value mayStore;
    /// The place in the group, and the arrays that hold the group's wide loads and stores.
    mlir::Value inGroup;
    llvm::DenseMap<mlir::Operation *, mlir::Value> staged;
    /// Of the parallel loop around a widened serial one.
    const Iteration *outer = nullptr;
  };

  // Kernel.cpp
  void createKernel();
  void describeLaunch();
  void lowerBlock(mlir::Block &block);
  void lower(mlir::Operation *op);
  void lowerControl(mlir::Operation *op);
  void lowerFloorMod(tile::FloorModOp op);
  void lowerCall(tile::CallOp call);
  /// A generic pointer to a region's first element, and whether that is in bounds (null if it always is).
  std::pair<mlir::Value, mlir::Value> pointerTo(mlir::Value region);
  mlir::Value valueOf(mlir::Value value) const { return mapping_.lookup(value); }
  ir::Int intOf(mlir::Value value) { return {builder_, valueOf(value)}; }
  Ints intsOf(mlir::ValueRange values);
  ir::Int number(int64_t value) { return {builder_, value}; }
  /// Counted from the first of `threads_`.
  ir::Int thread() { return {builder_, thread_}; }
  ir::Int warp() { return {builder_, warp_}; }

  // Roles.cpp
  void lowerAddedRoles(tile::RoleOp producer, tile::RoleOp consumer);
  /// Lowers a role with those that follow it and share none of its threads; gives the last of them.
  mlir::Operation *lowerRoles(tile::RoleOp first);
  void lowerRoleBody(tile::RoleOp role);
  mlir::Value isAmong(ir::ThreadRange threads, ir::ThreadRange candidates);
  /// A barrier among `threads_`.
  void createBarrier();
  int barrierIdOf(ir::ThreadRange threads);
  void inOneThread(llvm::function_ref<void()> body);

  // Async.cpp
  void initializeBarriers();
  void createClusterBarrier();
  bool lowerAsync(mlir::Operation *op);
  void lowerArrive(tile::ArriveOp arrive);
  void lowerWait(tile::WaitOp wait);
  void lowerCpAsync(tile::CpAsyncOp copy);
  void lowerPeerCopy(tile::PeerCopyOp copy);
  Address addressOf(mlir::Value region);

  // Memory.cpp
  mlir::Value createArray(const llvm::Twine &name, int64_t size, mlir::Type type);
  void lowerAlloc(tile::AllocOp alloc);
  mlir::Value arrayOf(mlir::Value memory) const;
  ir::Int sharedBase(mlir::Value buffer);
  /// From the buffer's start; with `swizzled` false, as descriptors and TMA give it.
  ir::Int sharedOffset(const layout::SharedLayout &layout, llvm::ArrayRef<ir::Int> indices, bool swizzled);
  ir::Int barrierOffset(mlir::Value barriers, mlir::Value index);
  /// `indices` are in tile IR, for what is known of them; `values` are what they are here.
  Address addressOf(mlir::Value buffer, mlir::ValueRange indices, llvm::ArrayRef<ir::Int> values);
  ir::Int slotOf(const layout::Layout &layout, llvm::ArrayRef<ir::Int> element);
  ir::Int slotOf(mlir::Value buffer, mlir::ValueRange indices);
  mlir::Value inThreadZero(mlir::Value index);
  mlir::Value loadElement(const Address &address, mlir::Type type);
  void storeElement(const Address &address, mlir::Value value);
  void lowerLoad(tile::LoadOp load);
  void lowerStore(tile::StoreOp store);
  void lowerAccumulate(tile::AccumulateOp update);
  void lowerAtomic(tile::AtomicOp atomic);

  // Parallel.cpp
  /// The part of each coordinate that the digits of one source give.
  Ints coordinatesOf(const layout::Layout &layout, layout::Source source, ir::Int index);
  mlir::Value isInside(const layout::Layout &layout, llvm::ArrayRef<ir::Int> element);
  mlir::Value isFirstOf(const layout::Digits &digits);
  Ints enter(llvm::ArrayRef<ir::Int> threadPart, ir::Int slot);
  void lowerSlice(mlir::ValueRange values);
  void lowerParallel(tile::ParallelOp loop);
  void lowerDynamicParallel(tile::ParallelOp loop);
  void lowerGroup(llvm::ArrayRef<ir::Int> threadPart, ir::Int firstSlot);
  void lowerAsyncCopy(tile::ParallelOp loop);
  void moveGroup(mlir::Operation *op, llvm::ArrayRef<ir::Int> threadPart, ir::Int firstSlot);
  void moveVector(mlir::Operation *op, mlir::Value array, ir::Int index, int64_t count);
  Ints matrixRowPart(const layout::Layout &layout, int64_t matrices, int64_t elements);

  // Reduce.cpp
  void lowerReduce(tile::ReduceOp reduce);
  void combineThroughScratch(tile::ReduceOp reduce);

  // Gemm.cpp
  void lowerMatrix(mlir::Operation *op);
  mlir::Value loadMetadata(tile::GemmOp gemm, ir::Int row, ir::Int step);
  void lowerMma(tile::GemmOp gemm);
  void lowerWgmma(tile::GemmOp gemm);
  ir::Int registerIndex(tile::GemmOp gemm, unsigned operand, ir::Int row, ir::Int column);
  std::function<mlir::Value(ir::Int, ir::Int)> describeOperand(tile::GemmOp gemm, unsigned operand, ir::Int start);
  std::function<mlir::Value(ir::Int, ir::Int)> describeMatrix(tile::RegionOp region, bool depthIsLast, ir::Int start,
                                                              ir::Int base, int64_t otherFields);

  // Tmem.cpp
  bool hasTmem();
  /// On either side of the barrier that starts the kernel.
  void requestTmem();
  void receiveTmem();
  void releaseTmem();
  ir::Int tmemAddressOf(mlir::Value region, ir::Int row, ir::Int column);
  void lowerMove(blackwell::MoveOp move);
  void lowerBlackwell(mlir::Operation *op);

  // Tcgen05.cpp
  void lowerTcgen05(blackwell::GemmOp gemm);
  void lowerCopyScales(blackwell::CopyScalesOp copy);
  void lowerTransposeScales(blackwell::TransposeScalesOp transpose);
  mlir::Value loadScales(blackwell::ScaledStepOp step, unsigned side, ir::Int row);
  void lowerScaledStep(blackwell::ScaledStepOp step);

  // Tma.cpp
  mlir::Value tensorMapOf(tile::RegionOp global, const layout::SharedLayout &tile, llvm::ArrayRef<int64_t> box);
  /// Starts a TMA load that signals `barrier`, or if that is null, a store.
  void issueTma(mlir::Operation *op, mlir::Value barrier, uint32_t multicast);
  void lowerTmaLoad(tile::TmaLoadOp load);

  tile::LaunchOp launch_;
  PassContext &context_;
  ir::Builder builder_;
  mlir::IRMapping mapping_;
  facts::Indices facts_;
  thread::KernelOp kernel_;
  launch::Launch plan_;
  /// The threads that run what is being lowered.
  ir::ThreadRange threads_;
  mlir::Value thread_;
  mlir::Value warp_;
  mlir::Value threadInBlock_;
  mlir::Value warpInBlock_;
  mlir::Value tmemBase_;
  /// Who meets at each named barrier; no threads where it is the author's.
  std::array<std::optional<ir::ThreadRange>, 16> barrierUsers_;
  Iteration iteration_;
};

} // namespace tw::passes
