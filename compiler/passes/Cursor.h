// How a role goes round a ring of slots and mbarriers.
#pragma once

#include "passes/Rewrite.h"

namespace tw::passes {

/// One role's place in a ring, in two variables.
class Cursor {
public:
  Cursor(ir::Builder &builder, const llvm::Twine &name, int64_t slots, int firstPhase)
      : slot_(slots == 1 ? mlir::Value() : createVariable(builder, name + ".slot", 0)),
        phase_(createVariable(builder, name + ".phase", firstPhase)), slots_(slots) {}

  ir::Int slot(ir::Builder &builder) const { return slot_ ? read(builder, slot_) : ir::Int(builder, 0); }
  ir::Int phase(ir::Builder &builder) const { return read(builder, phase_); }

  mlir::Value previousSlot(ir::Builder &builder) const {
    ir::Int current = slot(builder);
    return builder.createOrFold<mlir::arith::SelectOp>(current.equals(0), current.like(slots_ - 1), current - 1);
  }

  void advance(ir::Builder &builder) const {
    ir::Int current = slot(builder);
    ir::Int parity = phase(builder);
    mlir::Value wraps = current.equals(slots_ - 1);
    mlir::Value next = builder.createOrFold<mlir::arith::SelectOp>(wraps, current.like(0), current + 1);
    if (slot_)
      tile::StoreOp::create(builder, next, slot_, mlir::ValueRange());
    tile::StoreOp::create(builder, builder.createOrFold<mlir::arith::SelectOp>(wraps, parity ^ 1, parity), phase_,
                          mlir::ValueRange());
  }

private:
  static mlir::Value createVariable(ir::Builder &builder, const llvm::Twine &name, int start) {
    mlir::Value variable = createBuffer(builder, name, {}, DType::Int32, tile::Scope::Local);
    tile::StoreOp::create(builder, ir::Int(builder, start), variable, mlir::ValueRange());
    return variable;
  }

  static ir::Int read(ir::Builder &builder, mlir::Value variable) {
    return {builder, tile::LoadOp::create(builder, variable, mlir::ValueRange())};
  }

  mlir::Value slot_;
  mlir::Value phase_;
  int64_t slots_;
};

} // namespace tw::passes
