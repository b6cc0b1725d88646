// One block's tensor memory: its cells, the columns that are allocated, and the latest uses of each cell.
//
// Every instruction takes 16 or 32 lanes at a time, so uses are kept for each 16 lanes of a column.
// Invariant: callers check that a patch is allocated before they touch its cells.
#pragma once

#include "analysis/sim/Memory.h"
#include "analysis/sim/Ordering.h"
#include "support/Gpu.h"

#include "llvm/ADT/SmallVector.h"

#include <map>

namespace tw::sim::threads {

/// Some lanes of some columns.
struct Patch {
  int lane;
  int column;
  int lanes = 0;
  int columns = 0;

  static Patch at(Bits address, int lanes = 0, int columns = 0) {
    return {static_cast<int>(address >> 16 & 0xffff), static_cast<int>(address & 0xffff), lanes, columns};
  }
};

class TensorMemory {
public:
  static constexpr int columnBytes = 4;
  static constexpr int bandLanes = 16;

  enum class Use : uint8_t {
    Load,
    Store,
    Operand, ///< A, or scales.
    Accumulator,
    Copy,
    Free,
  };

  struct Mark {
    Use use;
    Stamp stamp;
    int thread; ///< Who issued it; for a warp's instruction, its last lane.
    uint32_t site;

    bool writes() const { return use != Use::Load && use != Use::Operand; }
    /// Whether it is work that `tcgen05.commit` tracks.
    bool isQueued() const { return use == Use::Operand || use == Use::Accumulator || use == Use::Copy; }
  };

  struct Conflict {
    Mark earlier;
    Patch cell;
  };

  /// Forgets everything, for a new block.
  void reset();
  /// Gives the first column, or nothing if there is no room. The last columns go first, so that code which takes its
  /// allocation to start at 0 is caught.
  std::optional<int> allocate(int columns, Poison poison, uint32_t site);
  /// Returns whether that was one whole allocation.
  bool free(Patch patch);
  bool isAllocated(Patch patch) const;
  /// The instruction that made an allocation which still stands.
  std::optional<uint32_t> findLeak() const;
  /// Counts the column from the start of its allocation, as the views of memory do.
  std::string describe(Patch cell) const;

  /// Remembers a use, unless it conflicts with an earlier one that `isOrdered` does not take.
  std::optional<Conflict> add(Patch patch, const Mark &mark, llvm::function_ref<bool(const Mark &)> isOrdered);

  static int64_t offsetOf(int lane, int column) { return (int64_t{lane} * tmemColumns + column) * columnBytes; }

  Memory cells;

private:
  struct Allocation {
    int columns;
    uint32_t site;
  };

  /// The last write, and each agent's last read since.
  using History = llvm::SmallVector<Mark, 2>;

  std::map<int, Allocation> allocations_;
  std::vector<History> histories_;
};

} // namespace tw::sim::threads
