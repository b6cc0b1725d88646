// Where a launch keeps its buffers, and during which statements: in shared and tensor memory, and in each role's
// registers.
//
// Invariant: the buffers, the barriers and the padding, less what is reused, come to exactly the launch's bytes.
#pragma once

#include "support/Source.h"

#include <cstdint>

namespace tw::anatomy {

struct MemoryMap {
  struct Buffer {
    std::string name;
    Origin origin;
    std::string type;     ///< "(128, 64) float16".
    bool isAdded = false; ///< By the compiler.
    /// The statements that read it and that write it.
    std::vector<int> reads, writes;
  };

  struct Shared {
    Buffer buffer;
    bool isBarrier = false;
    std::string layout;
    int64_t offsetBytes = 0;
    int64_t tileBytes = 0;
    int64_t slotBytes = 0; ///< From one stage to the next.
    int64_t slots = 1;
    int first = 0, last = 0; ///< The statements between which its bytes are kept, both included.
    std::vector<int> sharesWith;

    int64_t endBytes() const { return offsetBytes + slotBytes * slots; }
  };

  struct Gap {
    int64_t offsetBytes = 0;
    int64_t bytes = 0;
  };

  struct Span {
    int64_t firstColumn = 0;
    int64_t columns = 0;
  };

  struct Tensor {
    Buffer buffer;
    std::string parent; ///< The allocation that an overlay lies over; else empty.
    /// All of an allocation. Of an overlay, the columns that it may touch.
    std::vector<Span> spans;
    int64_t slots = 1;
    int first = 0, last = 0; ///< As for `Shared`; an overlay's are its first use and its last.
  };

  struct Held {
    Buffer buffer;
    int64_t registers = 0; ///< In each thread.
  };

  struct Role {
    std::string name;
    int64_t firstThread = 0;
    int64_t threads = 0;
    int64_t limit = 0;
    bool isLimitSet = false; ///< By `setmaxnreg`.
    std::vector<Held> buffers;
    /// For each statement, the buffers that are live where it needs the most. Empty if the role does not run it.
    std::vector<std::vector<int>> live;
    int64_t peak = 0; ///< Of buffers only: scalars and addresses come on top.
  };

  Origin origin;
  bool isPersistent = false; ///< A block goes on to further tiles, so its shared buffers are kept throughout.
  int64_t sharedBytes = 0;
  int64_t limitBytes = 0;
  /// The most that a block may use for two, three and four to fit on an SM.
  std::vector<int64_t> bytesForMoreBlocks;
  int64_t bufferBytes = 0, barrierBytes = 0, paddingBytes = 0, reusedBytes = 0;

  /// In the order of the source, and in the function that holds the launch: a macro's call is one.
  std::vector<SourceRange> statements;
  std::vector<Shared> shared; ///< By offset.
  std::vector<Gap> gaps;
  int64_t tensorColumns = 0;  ///< What the block allocates.
  std::vector<Tensor> tensor; ///< Allocations by column, and then overlays.
  std::vector<Role> roles;
};

} // namespace tw::anatomy
