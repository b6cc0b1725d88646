// Cluster launch control: a running block cancels one that has not started, and does its work.
#include "ir/Blackwell.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"

namespace tw::language {
namespace {

constexpr int answerBits = 128;

/// The 16 bytes from the start of the argument; null after a failure.
mlir::Value answerArgument(Call &call, Tracer *tracer) {
  if (!call.python.gpu.hasLaunchControl())
    call.fail(Code::Unsupported, {},
              "`" + call.name + "` needs sm_100a or later, and the target is " + call.python.gpu.target);
  Region *answer = regionArgument(call, "result");
  if (!tracer || call.failure)
    return {};
  int elements = answerBits / bitsOf(answer->buffer.dtype);
  if (answer->buffer.scope != tile::Scope::Shared || answer->buffer.storage || isSubByte(answer->buffer.dtype) ||
      answer->offsets.back()->bounds.low + elements > answer->buffer.shape.back()->bounds.high) {
    call.mismatch("result", "16 bytes of a row in shared memory");
    return {};
  }
  llvm::fill(answer->extents, tracer->exprs.integer(1));
  answer->extents.back() = tracer->exprs.integer(elements);
  return tracer->emit(*answer);
}

template <bool IsMulticast>
Value cancel(Call &call) {
  Tracer *tracer = statementTracer(call);
  mlir::Value answer = answerArgument(call, tracer);
  if (!answer)
    return {};
  auto [barriers, index] = barrierArgument(call, *tracer, "mbarrier");
  if (!call.failure)
    blackwell::CancelOp::create(tracer->builder, tracer->here(), answer, barriers, index,
                                IsMulticast && tracer->launch->op.getCluster());
  return {};
}

/// With a negative axis, whether a cluster was cancelled.
template <int Axis>
Value read(Call &call) {
  Tracer *tracer = statementTracer(call);
  mlir::Value answer = answerArgument(call, tracer);
  if (!answer)
    return {};
  mlir::OpBuilder &builder = tracer->builder;
  mlir::Value number = blackwell::AnswerOp::create(builder, tracer->here(), builder.getI32Type(), answer,
                                                   Axis < 0 ? mlir::IntegerAttr() : builder.getI32IntegerAttr(Axis));
  Expr *result = Axis < 0 ? tracer->bound(number, DType::Int32, Bounds{0, 1}) : tracer->bound(number, DType::UInt32);
  result->variesByBlock = true;
  return result;
}

const python::Builtin functions[] = {
    {"clc_try_cancel", "result, mbarrier", cancel<false>, demands},
    {"clc_try_cancel_multicast", "result, mbarrier", cancel<true>, demands},
    {"clc_is_canceled", "result", read<-1>, demands},
    {"clc_get_first_ctaid_x", "result", read<0>, demands},
    {"clc_get_first_ctaid_y", "result", read<1>, demands},
    {"clc_get_first_ctaid_z", "result", read<2>, demands},
};

} // namespace

ArrayRef<python::Builtin> launchControlFunctions() { return functions; }

} // namespace tw::language
