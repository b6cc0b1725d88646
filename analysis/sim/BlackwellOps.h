// The blackwell dialect's operations as plain data. compiler/ir/Blackwell*.td says what each means.
#pragma once

#include "analysis/sim/Operands.h"

#include <optional>
#include <variant>

namespace tw::sim::tiles {

/// Where a buffer lies in its allocation of tensor memory, which is kept lane after lane.
struct LanePlace {
  int64_t laneBytes;  ///< Of the allocation.
  int64_t startBytes; ///< Along each lane.
  int64_t rowBytes;   ///< In whole columns.
};

struct TensorGemm {
  struct Scales {
    Box words;
    int64_t granularity;
  };

  struct Scaling {
    Scales a;
    Scales b;
    Register firstK;
    bool isE4m3;
    bool isChunked;
  };

  Box a;
  Box b;
  Box c;
  Register clear;
  std::optional<Scaling> scaling;
  bool transposeA;
  bool transposeB;
  bool hasNibbles;
  bool isPair;
  Crew crew;
};

struct TensorCommit {
  Mbarrier barrier;
  bool isPair;
  bool reachesBoth;
  Crew crew;
};

struct CopyScales {
  Box source;
  Box dest;
  bool isPair;
  Crew crew;
};

struct TransposeScales {
  Box target;
  Crew crew;
};

struct Cancel {
  Element answer;
  Mbarrier barrier;
  bool isMulticast;
};

struct Answer {
  Register result;
  Element answer;
  std::optional<unsigned> axis;
};

using BlackwellOp = std::variant<TensorGemm, TensorCommit, CopyScales, TransposeScales, Cancel, Answer>;

} // namespace tw::sim::tiles

namespace tw::sim::threads {

enum class MmaKind : uint8_t { F16, Tf32, F8F6F4, I8, MxF8F6F4, MxF4NvF4 };
enum class MoveShape : uint8_t { Lanes32Bits32, Lanes16Bits128, Lanes16Bits256 };

struct AllocateColumns {
  Register offset;
  int columns;
  bool isPair;
};

struct FreeColumns {
  Register address;
  int columns;
  bool isPair;
};

/// `tcgen05.ld` or `tcgen05.st`.
struct MoveColumns {
  bool isStore;
  Slot slot;
  Register address;
  MoveShape shape;
  int count;
};

struct WaitColumns {
  bool stores;
};

struct TensorFence {
  bool isAfter;
};

struct TensorMma {
  Register d;
  Register a;
  bool isAInTensorMemory;
  Register b;
  Register instruction;
  Register accumulate;
  llvm::SmallVector<Register, 2> scales;
  MmaKind kind;
  int scaleVector;
  bool isPair;
};

struct TensorCopy {
  Register address;
  Register descriptor;
  bool isPair;
};

struct TensorCommit {
  Register offset;
  uint32_t multicast;
  bool isPair;
};

struct ScaledMma {
  Slot a;
  Slot b;
  Slot c;
  Register scaleA;
  Register scaleB;
  int scaleVector;
};

struct TryCancel {
  Register offset;
  Register barrierOffset;
  bool isMulticast;
};

struct QueryCancel {
  Register result;
  Register offset;
  std::optional<unsigned> axis;
};

using BlackwellOp = std::variant<AllocateColumns, FreeColumns, MoveColumns, WaitColumns, TensorFence, TensorMma,
                                 TensorCopy, TensorCommit, ScaledMma, TryCancel, QueryCancel>;

} // namespace tw::sim::threads
