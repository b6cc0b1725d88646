// The pure operations of `arith` and `math`, each applied to a run of lanes.
//
// Invariant: no operand traps, since lanes that are switched off are computed too. Dividing by zero sets every bit.
#pragma once

#include "analysis/sim/Numbers.h"

#include <array>

namespace tw::sim {

/// Operands that an operation lacks repeat the first. `result` may be an operand.
struct LaneRun {
  Bits *result;
  std::array<const Bits *, 3> operands;
  int count;
  DType firstType;
  DType resultType;
};

using LaneFunction = void (*)(const LaneRun &);

/// Takes an op's name, followed by its predicate ("arith.cmpi slt") or, for a second result, by " 1". Gives null for
/// a name that it does not know.
LaneFunction findLaneFunction(llvm::StringRef name);

} // namespace tw::sim
