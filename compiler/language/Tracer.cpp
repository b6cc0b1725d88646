// The traced function's names, stores and expression statements.
#include "language/Tracer.h"

#include "ir/Location.h"
#include "ir/Scalars.h"
#include "language/api/Copies.h"
#include "language/api/Layouts.h"
#include "language/api/Vectors.h"
#include "language/checks/Advice.h"
#include "language/checks/Traps.h"
#include "python/Generators.h"

namespace tw::language {
namespace {

bool loadsFragment(const Expr &expr, int &budget) {
  if (!expr.touchesMemory || --budget < 0)
    return false;
  return (expr.buffer && expr.buffer->scope == tile::Scope::Fragment) ||
         llvm::any_of(expr.operands, [&](const Expr *operand) { return loadsFragment(*operand, budget); });
}

/// Whether one thread alone carries out a store that stands outside every parallel loop.
bool runsOnce(const Expr &element, const Expr &value) {
  int budget = 256;
  return (element.buffer->scope == tile::Scope::Global || element.buffer->scope == tile::Scope::Shared) &&
         !element.variesByThread && !element.variesByBlock && !value.variesByThread && !value.variesByBlock &&
         (loadsFragment(value, budget) || loadsFragment(element, budget));
}

/// Whether assigning it to the name of a variable of a vector dtype is a store. A new variable takes the name instead.
bool isStorable(Value value) {
  return isVectorVariable(value) ? value.as<Region>()->buffer.isNamed
                                 : isVector(value) || value.isNumber() || value.as<Expr>() || value.isUnknown();
}

size_t countStatements(Interpreter &python) {
  return llvm::count_if(*activeTracer(python)->builder.getInsertionBlock(), [](mlir::Operation &op) {
    return !mlir::isa<tile::AllocOp>(op) && !mlir::isMemoryEffectFree(&op);
  });
}

} // namespace

Tracer::Tracer(Interpreter &python, ir::Program program, const Node &definition)
    : python(python), exprs(python), builder(program.context()), program_(std::move(program)), definition_(definition),
      outer_(std::exchange(python.staging(), this)), functionLifetime_(python.make<Lifetime>("function")),
      lifetime_(functionLifetime_) {
  python.taskState<python::StatementCounter>().count = countStatements;
  builder.setInsertionPointToEnd(program_.module().getBody());
  func_ = tile::FuncOp::create(builder, locate({&definition[0]}), definition.text, builder.getArrayAttr({}),
                               ArrayRef<int32_t>(), builder.getDictionaryAttr({}));
  builder.setInsertionPointToEnd(&func_.getBodyRegion().emplaceBlock());
}

Tracer::~Tracer() {
  functionLifetime_->isOpen = false;
  python.staging() = outer_;
}

Expr *Tracer::bound(mlir::Value value, DType dtype, std::optional<Bounds> bounds) {
  Expr *expr = exprs.make(Expr::Kind::Bound, dtype);
  expr->value = value;
  expr->lifetime = lifetime_;
  if (bounds && bounds->low <= bounds->high && expr->bounds.contains(*bounds))
    expr->bounds = *bounds;
  return expr;
}

Expr *Tracer::let(Expr *expr) {
  if (expr->kind <= Expr::Kind::Bound || (!launch && !expr->touchesMemory) || !allowsStatement("reading a tensor"))
    return expr;
  traps::noteUse(*this, *expr);
  Expr *result = bound(emit(expr), expr->dtype, expr->bounds);
  result->definition = expr;
  result->variesByThread = expr->variesByThread;
  result->variesByBlock = expr->variesByBlock;
  return result;
}

Value Tracer::bind(StringRef name, Value value, std::optional<Value> old, Binding binding) {
  auto *variable = old && binding != Binding::LoopTarget && name != "_" ? old->as<Reference>() : nullptr;
  if (variable && variable->lifetime.isOpen && (value.isNumber() || value.as<Expr>() || value.isUnknown())) {
    store(variable->element, value);
    return variable;
  }
  if (old && isVectorVariable(*old) && old->as<Region>()->boundIn->isOpen && binding != Binding::LoopTarget &&
      isStorable(value)) {
    storeVector(python, *old, value);
    return *old;
  }
  if (auto *expr = value.as<Expr>()) {
    if (expr->isIntegerConstant() && expr->dtype == DType::Int32)
      return hostIfConstant(expr);
    // `total += x` on a Python number only builds an expression.
    bool wasLet = old && old->as<Expr>() && old->as<Expr>()->kind == Expr::Kind::Bound;
    Expr *result = binding == Binding::Update && !wasLet ? expr : let(expr);
    if (result->kind == Expr::Kind::Bound && name != "_" && !ir::constantOf(result->value))
      ir::giveName(result->value, name);
    return result;
  }
  if (auto *loop = value.as<LoopRequest>(); loop && loop->kind == LoopRequest::Kind::Thread && launch)
    return threadIndex(loop->group);
  if (auto *type = value.as<TensorType>(); type && type->isOutput)
    value = declareTensor(*addParameter(name, "output"), *type);
  if (auto *buffer = value.as<Reference>() ? value.as<Reference>()->element.buffer : value.as<Buffer>()) {
    if (Parameter *parameter = parameterOf(*buffer); parameter && parameter->kind == "scratch" && !buffer->isNamed)
      parameter->name = name;
    buffer->adoptName(name);
  }
  if (isVector(value))
    return bindVector(*this, name, value);
  if (value.as<Address>()) {
    Region *region = toRegion(python, value);
    for (Expr *&offset : region->offsets)
      offset = let(offset);
    return python.make<Address>(*region, value.as<Address>()->access);
  }
  return value;
}

Unknown *Tracer::outlived(StringRef name, const Lifetime &lifetime) {
  std::string subject = name.empty() ? "part of this value" : "`" + name.str() + "`";
  if (lifetime.construct == "kernel" || lifetime.construct == "function")
    return python.fail(Code::PossiblyUnbound, subject + " belongs to a `T.Kernel` that has ended");
  return python.fail(Code::PossiblyUnbound, subject + " is bound inside a run-time " + lifetime.construct +
                                                " that has ended; to carry a value out, keep it in a `T.alloc_var`");
}

Value Tracer::read(StringRef name, Value value) {
  Expr *expr = value.as<Reference>() ? &value.as<Reference>()->element : value.as<Expr>();
  Buffer *buffer = value.as<Reference>() ? expr->buffer : value.as<Buffer>();
  if (Lifetime *lifetime = buffer ? buffer->lifetime : expr ? expr->lifetime : nullptr; lifetime && !lifetime->isOpen) {
    Unknown *&mistake = value.object()->taint;
    if (mistake)
      return mistake;
    mistake = outlived(name, *lifetime);
    if (mistake->where.node == python.site().node && expr)
      offerVariable(*mistake, *expr);
    return mistake;
  }
  if (buffer)
    checkBufferName(python, name, *buffer);
  return value.as<Reference>() ? exprs.load(*buffer, expr->operands) : value;
}

bool Tracer::allowsStatement(const llvm::Twine &what) {
  if (!launch)
    python.unsupported(what + " outside `with T.Kernel(...)` is not supported");
  else if (isInExpression_)
    python.unsupported(what + " inside a run-time `and`, `or` or conditional expression is not supported");
  return launch && !isInExpression_;
}

bool Tracer::allowsTileOperation(StringRef what) {
  if (!isInParallel_)
    return allowsStatement("`" + what + "`");
  python.fail(Code::Misplaced,
              "`" + what + "` is carried out by the whole block, so it cannot stand inside `T.Parallel`");
  return false;
}

void Tracer::store(Expr &element, Value stored) {
  const Node *target = python.site().node;
  stored = toExpr(python, stored);
  if (stored.isUnknown())
    python.demand(stored.as<Unknown>());
  else if (!element.buffer->lifetime->isOpen)
    outlived(element.buffer->name, *element.buffer->lifetime);
  if (stored.isUnknown() || !element.buffer->lifetime->isOpen || !allowsStatement("a store"))
    return;
  traps::noteStore(*this, element, *stored.as<Expr>());
  Expr *value = exprs.cast(stored.as<Expr>(), element.dtype);
  if (updateByAssignment(*this, element, *value))
    return;
  if (Buffer *storage = element.buffer->storage; storage && storage->dtype != element.dtype)
    return storeRetyped(*this, element, value);
  auto build = [&](ArrayRef<Expr *>) {
    mlir::Value computed = emit(value);
    auto [buffer, indices] = place(*element.buffer, element.operands);
    tile::StoreOp::create(builder, locate(python.site(target)), computed, buffer->value, emit(indices));
  };
  if (!isInParallel_ && !isThreadDependent_ && runsOnce(element, *value))
    parallel(exprs.integer(1), python.site(), build);
  else
    build({});
}

void Tracer::discard(Value value) {
  if (auto *expr = value.as<Expr>(); expr && expr->hasEffects)
    let(expr);
  else if (value.as<LaunchRequest>())
    python.unsupported("`T.Kernel` without `with` is not supported");
  else if (value.isUnknown() && launch)
    python.demand(value.as<Unknown>());
}

void Tracer::callUnknown(Unknown &callee, python::Arguments arguments) {
  // Outside a launch, only a call that is given a tensor could hold one.
  bool takesTensor =
      llvm::any_of(arguments, [](const python::Argument &argument) { return argument.value.as<Buffer>(); });
  if (launch || takesTensor || callee.isMistake() || StringRef(callee.reason).starts_with("`T."))
    python.demand(&callee);
}

Tracer *activeTracer(Interpreter &python) { return static_cast<Tracer *>(python.staging()); }

Tracer *statementTracer(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  if (!call.failure && (!tracer || !tracer->allowsStatement("`" + call.name + "`")))
    call.check(call.python.placeholder());
  return call.failure ? nullptr : tracer;
}

Tracer *launchTracer(Call &call) {
  Tracer *tracer = activeTracer(call.python);
  return tracer && tracer->launch && !call.failure ? tracer : statementTracer(call);
}

Tracer *tileTracer(Call &call) {
  Tracer *tracer = statementTracer(call);
  if (tracer && !tracer->allowsTileOperation(call.name))
    call.check(call.python.placeholder());
  return call.failure ? nullptr : tracer;
}

} // namespace tw::language
