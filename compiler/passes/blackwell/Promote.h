// Moves the gemms of plain loops from registers to tensor memory. Promote.cpp chooses which, and Stays.cpp does it.
#pragma once

#include "ir/Blackwell.h"
#include "passes/Pass.h"

namespace tw::passes {

/// On a fragment whose gemms now work in tensor memory.
constexpr llvm::StringLiteral promotedAttr = "blackwell.promoted";
/// On its buffer there, if the gemms of each stay need nothing that it held before.
constexpr llvm::StringLiteral afreshAttr = "blackwell.afresh";

/// A stretch of the program for which an accumulator is in tensor memory.
struct Stay {
  tile::AllocOp fragment;
  llvm::SmallVector<tile::GemmOp> gemms;
  /// Null if it is a run of gemms in one block, with no other use of the fragment between them.
  mlir::scf::ForOp loop;
  /// Whether the loop's other statements use the fragment too. They then fetch it, and put it back.
  bool isVisited = false;
  /// Of a run: the statement that sets the fragment before it, if what that sets can be added afterwards instead.
  mlir::Operation *start = nullptr;
};

void promoteAccumulators(tile::LaunchOp launch, PassContext &context);

/// The `start` for a run of gemms, or null.
mlir::Operation *findStart(const Stay &run);
/// A gemm into `sum` before `gemm`, which it is to replace. An A in registers gets a buffer in tensor memory too.
blackwell::GemmOp createTwin(tile::GemmOp gemm, mlir::Value sum);
/// Every stay of a launch moves at once.
void moveToTmem(llvm::ArrayRef<Stay> stays);

/// Whether a gemm with this `clear` overwrites its accumulator in the loop's first trip.
bool clearsAtFirst(mlir::scf::ForOp loop, mlir::Value clear);

} // namespace tw::passes
