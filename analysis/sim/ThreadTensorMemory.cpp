// Allocating tensor memory, and moving data between it and registers.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::threads {
namespace {

constexpr int columnBytes = TensorMemory::columnBytes;
constexpr int leastColumns = 32;
constexpr int mostRegisters = 128;

/// One repeat of a shape.
struct Repeat {
  int lanes;
  int columns;

  int registers() const { return lanes * columns / warpSize; }
};

Repeat repeatOf(MoveShape shape) {
  if (shape == MoveShape::Lanes32Bits32)
    return {32, 1};
  return {16, shape == MoveShape::Lanes16Bits128 ? 4 : 8};
}

/// The lane and column of a thread's register, from the instruction's address on.
Patch cellOf(MoveShape shape, int thread, int number) {
  if (shape == MoveShape::Lanes32Bits32)
    return {thread, number};
  if (shape == MoveShape::Lanes16Bits128)
    return {thread / 4 + number % 2 * 8, number / 2 * 4 + thread % 4};
  return {thread / 4 + number / 2 % 2 * 8, number / 4 * 8 + thread % 4 * 2 + number % 2};
}

} // namespace

bool ThreadMachine::execute(Warp &warp, const BlackwellOp &op) {
  return std::visit(
      [&](const auto &instruction) {
        if constexpr (std::is_void_v<decltype(execute(warp, instruction))>) {
          execute(warp, instruction);
          return !std::exchange(lacksLanes_, false);
        } else {
          bool goesOn = execute(warp, instruction);
          lacksLanes_ = false;
          return goesOn;
        }
      },
      op);
}

bool ThreadMachine::requireTensorMemory(const Warp &warp, std::optional<bool> isPair) {
  if (!gpu_.hasTmem())
    return refuse(Code::DeviceFault, warp, std::nullopt, "needs sm_100a, but the target is " + gpu_.target);
  if (!isPair)
    return true;
  if (worksInPairs_.value_or(*isPair) != *isPair)
    return refuse(Code::DeviceFault, warp, std::nullopt,
                  "differs in `.cta_group` from the kernel's other instructions");
  worksInPairs_ = isPair;
  return !*isPair || cluster_.blocks.size() % 2 == 0 ||
         refuse(Code::DeviceFault, warp, std::nullopt, "is for a pair of blocks, but the cluster's size is odd");
}

// The manual lets the first of the two warps wait for the other, so here it does.
bool ThreadMachine::meetPeer(Warp &warp) {
  if (!std::exchange(warp.awaitsPeer, true))
    ++pairMeetings_;
  const auto &peer = static_cast<const ThreadMachine &>(*cluster_.blocks[rank_ ^ 1]);
  if (peer.pairMeetings_ < pairMeetings_)
    return wait(warp.team, warp.team.lanes(),
                [&] { return "at a " + mnemonic(warp.team.position()) + ", for a warp of " + peer.describeBlock(); });
  warp.awaitsPeer = false;
  return true;
}

bool ThreadMachine::execute(Warp &warp, const AllocateColumns &allocate) {
  if (!requireTensorMemory(warp, allocate.isPair) || !requireFullWarp(warp) || !requireAgreed(warp, allocate.offset))
    return false;
  if (!warp.awaitsPeer) {
    if (!llvm::isPowerOf2_32(allocate.columns) || allocate.columns < leastColumns || allocate.columns > tmemColumns)
      return refuse(Code::DeviceFault, warp, std::nullopt,
                    "takes a power of two from 32 to 512 columns, not " + llvm::Twine(allocate.columns));
    if (std::exchange(hasRelinquished_, true))
      return refuse(Code::DeviceFault, warp, std::nullopt, "comes after the block has given up its right to allocate");
    int first = *tensorMemory_.allocate(allocate.columns, device_.poisonFor("tensor memory"), warp.team.position());
    scratch_.write(0, DType::Int32, {static_cast<Bits>(first)});
    if (!write(warp, 0, {std::nullopt, allocate.offset}, scratch_, 0, columnBytes))
      return false;
    // The store is the whole warp's.
    Clock stored;
    ordering_.release(warp.number, warp.activeLanes(), stored);
    ordering_.acquire(warp.number, warp.activeLanes(), stored);
  }
  return !allocate.isPair || meetPeer(warp);
}

bool ThreadMachine::execute(Warp &warp, const FreeColumns &free) {
  if (!requireTensorMemory(warp, free.isPair) || !requireFullWarp(warp) || !requireAgreed(warp, free.address) ||
      (free.isPair && !meetPeer(warp)))
    return false;
  Patch patch = Patch::at(warp.team.get(free.address, 0).bits, tmemLanes, free.columns);
  int lane = warpSize - 1;
  // Both warps of a pair must come after all that either block has done with it.
  for (int rank : {rank_ ^ (free.isPair ? 1 : 0), rank_}) {
    auto &block = static_cast<ThreadMachine &>(*cluster_.blocks[rank]);
    if (block.tensorMemory_.isAllocated(patch) &&
        !block.useCells(warp, lane, TensorMemory::Use::Free, now(warp, lane), patch))
      return false;
  }
  return tensorMemory_.free(patch) ||
         refuse(Code::DeviceFault, warp, std::nullopt,
                llvm::formatv("frees {0} columns at address {1:x}, which is not what the block allocated", free.columns,
                              warp.team.get(free.address, 0).bits));
}

void ThreadMachine::execute(Warp &warp, const MoveColumns &move) {
  if (!requireTensorMemory(warp) || !requireFullWarp(warp) || !requireAgreed(warp, move.address))
    return;
  Repeat repeat = repeatOf(move.shape);
  int count = move.count * repeat.registers();
  if (!llvm::isPowerOf2_32(move.count) || count > mostRegisters) {
    refuse(Code::DeviceFault, warp, std::nullopt, "has no form that repeats " + llvm::Twine(move.count) + " times");
    return;
  }
  Patch patch = Patch::at(warp.team.get(move.address, 0).bits, repeat.lanes, repeat.columns * move.count);
  int own = warp.index % warpsPerGroup * warpSize;
  if (patch.lane < own || patch.lane + patch.lanes > own + warpSize || patch.lane % patch.lanes != 0) {
    refuse(Code::TmemLanes, warp, std::nullopt,
           llvm::formatv("takes lanes {0}-{1} of tensor memory, but warp {2} owns lanes {3}-{4}", patch.lane,
                         patch.lane + patch.lanes - 1, warp.index, own, own + warpSize - 1));
    return;
  }
  std::optional<Registers> registers = locateOperand(warp, move.slot, int64_t{count} * columnBytes, true);
  if (!registers || !useCells(warp, warpSize - 1, move.isStore ? TensorMemory::Use::Store : TensorMemory::Use::Load,
                              open(warp.columnMoves[move.isStore ? 1 : 0]), patch))
    return;
  for (int thread = 0; thread < warpSize; ++thread) {
    for (int number = 0; number < count; ++number) {
      Patch cell = cellOf(move.shape, thread, number);
      int64_t inMemory = TensorMemory::offsetOf(patch.lane + cell.lane, patch.column + cell.column);
      int64_t inArray = registers->at(thread, int64_t{number} * columnBytes);
      if (move.isStore)
        tensorMemory_.cells.copy(inMemory, registers->memory, inArray, columnBytes);
      else
        registers->memory.copy(inArray, tensorMemory_.cells, inMemory, columnBytes);
    }
  }
  (move.isStore ? activity_.changesShared : activity_.changesOwn) = true;
  spend(count);
}

} // namespace tw::sim::threads
