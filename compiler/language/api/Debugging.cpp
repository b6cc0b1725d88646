// `T.print` and assertions on the device.
#include "ir/Thread.h"
#include "language/Api.h"
#include "language/api/Copies.h"

namespace tw::language {
namespace {

using tile::Scope;

/// One line of output. It says where it comes from, and then what `add` was given.
class Line {
public:
  Line(Tracer &tracer, StringRef message) : tracer_(tracer) {
    add("msg='" + message + "' BlockIdx=(");
    for (size_t axis = 0; axis < 3; ++axis)
      add(axis == 0 ? "" : ", ", tracer.launch->blockIndices[axis]);
    add("), ThreadIdx=(");
    for (size_t axis = 0; axis < 3; ++axis)
      add(axis == 0 ? "" : ", ", tracer.threadIndex(axis));
    add(")");
  }

  Line &add(const llvm::Twine &text, Expr *value = nullptr) {
    for (char letter : text.str())
      format_.append(letter == '%' ? 2 : letter == '\0' ? 0 : 1, letter);
    if (!value)
      return *this;
    bool isWide = bitsOf(value->dtype) == 64;
    DType passed = isFloat(value->dtype) ? DType::Float64 : bitsOf(value->dtype) < 32 ? DType::Int32 : value->dtype;
    format_ += isFloat(passed) ? "%f" : std::string(isWide ? "%ll" : "%") + (isUnsigned(passed) ? "u" : "d");
    if (isFloat(passed) && !isWide)
      value = tracer_.exprs.cast(value, DType::Float32);
    values_.push_back(tracer_.exprs.cast(value, passed));
    return *this;
  }

  Line &addValue(Expr *value) { return add("dtype=" + nameOf(value->dtype) + " value=", value); }

  void print() { thread::PrintOp::create(tracer_.builder, tracer_.here(), format_ + "\n", tracer_.emit(values_)); }

private:
  Tracer &tracer_;
  std::string format_;
  ExprList values_;
};

void printElements(Tracer &tracer, Buffer &buffer, StringRef name, StringRef message) {
  const Exprs &exprs = tracer.exprs;
  tracer.grid(buffer.shape, [&](ArrayRef<Expr *> indices) {
    Expr *flat = exprs.integer(0);
    for (auto [index, size] : llvm::zip_equal(indices, buffer.shape))
      flat = exprs.apply(Operation::Add, exprs.apply(Operation::Mul, flat, size), index);
    Line(tracer, message)
        .add(": buffer=" + name + ", index=", flat)
        .add(", ")
        .addValue(exprs.load(buffer, indices))
        .print();
  });
}

/// Every thread prints a local or global buffer. One prints a tile of the block, a fragment by way of shared memory.
void printBuffer(Call &call, Tracer &tracer, Buffer &buffer, std::string message) {
  if (message.empty())
    message = "buffer<" + buffer.name + ", " + nameOf(buffer.dtype).str() + ">";
  if (buffer.scope == Scope::Local || buffer.scope == Scope::Global)
    return printElements(tracer, buffer, buffer.name, message);
  Integer printer =
      Integer{call.integer("warp_group_id")} * warpGroupSize + Integer{call.integer("warp_id")} * warpSize;
  Buffer *tile = &buffer;
  if (buffer.scope == Scope::Fragment) {
    tile = tileTracer(call) ? allocate(call, buffer.shape, buffer.dtype, Scope::Shared) : nullptr;
    if (!tile)
      return;
    tile->adoptName(buffer.name + ".printed");
    emitCopy(tracer, *toRegion(call.python, &buffer), *toRegion(call.python, tile));
  }
  tracer.guarded(tracer.exprs.apply(Operation::Equal, tracer.launch->thread, printer),
                 [&] { printElements(tracer, *tile, buffer.name, message); });
}

Value print(Call &call) {
  StringRef message = call.string("msg");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  if (auto *buffer = call["obj"].as<Buffer>()) {
    printBuffer(call, *tracer, *buffer, message.str());
  } else if (!call.has("obj") || call["obj"].string()) {
    Line(*tracer, call["obj"].string().value_or(message)).print();
  } else {
    const Node *node = call.nodeOf("obj");
    Line(*tracer, message.empty() && node ? "expr<" + node->source().str() + ">" : message.str())
        .add(": ")
        .addValue(exprArgument(call, "obj"))
        .print();
  }
  return {};
}

Value deviceAssert(Call &call) {
  Expr *condition = exprArgument(call, "condition");
  StringRef message = call.string("msg");
  const Node *node = call.nodeOf("condition");
  if (Tracer *tracer = statementTracer(call))
    tracer->check(condition, message.empty() && node ? node->source() : message);
  return {};
}

const python::Builtin functions[] = {
    {"print", "obj=, msg=, warp_group_id=, warp_id=", print, demands},
    {"device_assert", "condition, msg=, no_stack_info=", deviceAssert, demands},
};

} // namespace

ArrayRef<python::Builtin> debuggingFunctions() { return functions; }

} // namespace tw::language
