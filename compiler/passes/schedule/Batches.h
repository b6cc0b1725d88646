// The marks by which schedules know the ops that go round a ring of slots.
#pragma once

#include "passes/Cursor.h"
#include "passes/schedule/Schedule.h"

namespace tw::passes::schedule {

/// Marks what `build` creates with `attrs::acquires`, `releases` or `batch`, so that schedules move it as one step.
inline void markBatch(ir::Builder &builder, llvm::StringRef name, int64_t batch, llvm::function_ref<void()> build) {
  mlir::Operation *start = mlir::arith::ConstantIntOp::create(builder, 0, 32);
  build();
  for (mlir::Operation &op : llvm::make_range(start->getIterator(), builder.getInsertionPoint()))
    if (name == attrs::batch ? mlir::isa<tile::SlotOp>(op) : !mlir::isMemoryEffectFree(&op))
      op.setAttr(name, builder.getI64IntegerAttr(batch));
  start->erase();
}

} // namespace tw::passes::schedule
