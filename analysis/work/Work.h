// The arithmetic and the traffic of one call of a kernel, counted from its tile IR. Callers need no MLIR.
//
// Invariant: the counts are of what the source asks for, whichever compiler builds it. A tile that hangs over an edge
// or is masked is multiplied whole.
#pragma once

#include "ir/Program.h"
#include "launch/Arguments.h"
#include "support/Source.h"

namespace tw::work {

enum class Kind : uint8_t {
  Gemm,
  Copy, ///< From global memory to shared memory.
  Load, ///< Any other read of global memory.
  Store,
  Atomic,
  Reduction,
  Function, ///< A division, a root, or a transcendental function.
  Arithmetic,
};

/// What one op does over the whole call.
struct Item {
  Kind kind;
  Origin origin;
  DType dtype;
  double flops = 0;
  double bytes = 0;   ///< Of global memory, counted each time that they are reached.
  std::string tensor; ///< Where those bytes lie.
  /// The innermost serial loop around it, and that loop's `num_stages`.
  SourceRange loop;
  int stages = 0;
  bool isOneInstruction = false; ///< Of a function: it has no cheaper form.
};

struct Work {
  std::vector<Item> items;
  /// Those of the gemms. Without any, those of the float arithmetic.
  double flops = 0;
  bool usesTensorCores = false;
  DType dtype = DType::Float32; ///< Of the operands of most of them.
  bool sumsInFloat32 = false;
  /// Of global memory, read plus written, with no tile counted twice and no tensor for more than its size.
  double bytes = 0;
  bool isExact = true;   ///< Else data decides a part of the work, and the counts are upper bounds.
  bool isBounded = true; ///< Else data decides how long a loop runs, and the counts mean nothing.
};

Work countWork(const ir::Program &tileProgram, const launch::Arguments &arguments);

} // namespace tw::work
