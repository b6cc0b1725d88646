// The tiles that gemms, reductions and scans are given.
#pragma once

#include "language/Api.h"
#include "language/Tracer.h"

namespace tw::language {

inline std::string quoted(const Region &region) { return "`" + region.buffer.name + "`"; }

/// A region of static extents in any memory of the block.
inline Region *staticArgument(Call &call, StringRef parameter) {
  Region *region = regionArgument(call, parameter);
  if (region && region->buffer.scope == tile::Scope::Global)
    call.fail(Code::TypeMismatch, parameter,
              "`" + call.name + "` cannot work on " + quoted(*region) + " in global memory: copy it to a tile first");
  else if (region && (region->form == Region::Form::Point || !region->isStatic()))
    call.fail(Code::Unsupported, parameter,
              "`" + call.name + "` is supported only on a buffer or a slice of static size");
  return call.failure ? nullptr : region;
}

/// The same in registers or shared memory.
inline Region *tileArgument(Call &call, StringRef parameter) {
  Region *region = staticArgument(call, parameter);
  if (region && region->buffer.scope == tile::Scope::Tmem)
    call.fail(Code::TypeMismatch, parameter,
              "`" + call.name + "` cannot work on " + quoted(*region) +
                  " in tensor memory: copy it to a fragment first");
  return call.failure ? nullptr : region;
}

/// A tile operation needs a real buffer, so a reshaped one is copied to a new one first, and back if it is written.
class Operand {
public:
  Operand(Call &call, Tracer &tracer, Region &region, bool isRead) : tracer_(tracer), region_(region) {
    Buffer *buffer = region.buffer.storage ? allocateLike(call, region) : nullptr;
    held_ = buffer ? toRegion(call.python, buffer) : &region;
    if (buffer && isRead)
      emitCopy(tracer, region, *held_);
    value = tracer.emit(*held_);
  }

  void writeBack() {
    if (held_ != &region_)
      emitCopy(tracer_, *held_, region_);
  }

  mlir::Value value;

private:
  Tracer &tracer_;
  Region &region_;
  Region *held_;
};

inline llvm::SmallVector<int64_t, 4> sizesOf(const Region &region) {
  return llvm::map_to_vector<4>(region.extents, [](Expr *extent) { return extent->index().value_or(1); });
}

} // namespace tw::language
