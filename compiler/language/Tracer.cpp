// The traced function's parameters, assignments and branches.
#include "language/Tracer.h"

#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "language/api/Copies.h"
#include "language/api/Layouts.h"
#include "language/api/Vectors.h"
#include "language/checks/Advice.h"
#include "language/checks/Traps.h"
#include "support/Text.h"

#include "llvm/Support/SaveAndRestore.h"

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

const Expr *definitionOf(const Expr *expr) { return expr->definition ? definitionOf(&*expr->definition) : expr; }

/// Whether a condition parts the block into ranges of whole warps, each of which then acts as the block did.
bool partsWarps(const Expr &condition, const Expr *thread) {
  const Expr &test = *definitionOf(&condition);
  if (test.kind != Expr::Kind::Apply)
    return false;
  const Expr &left = *definitionOf(test.operands[0]);
  if (test.operation == Operation::And)
    return test.dtype == DType::Bool && partsWarps(left, thread) && partsWarps(*test.operands[1], thread);
  auto isWholeWarps = [](const Expr &count) { return count.index().value_or(1) % warpSize == 0; };
  if (!isComparison(test.operation) || !test.operands[1]->index())
    return false;
  if (&left == thread)
    return (test.operation == Operation::Less || test.operation == Operation::GreaterEqual) &&
           isWholeWarps(*test.operands[1]);
  return left.kind == Expr::Kind::Apply && left.operation == Operation::FloorDiv && left.operands[0] == thread &&
         isWholeWarps(*left.operands[1]);
}

/// Whether assigning it to the name of a variable of a vector dtype is a store. A new variable takes the name instead.
bool isStorable(Value value) {
  return isVectorVariable(value) ? value.as<Region>()->buffer.isNamed
                                 : isVector(value) || value.isNumber() || value.as<Expr>() || value.isUnknown();
}

} // namespace

Tracer::Tracer(Interpreter &python, ir::Program program, const Node &definition)
    : python(python), exprs(python), builder(program.context()), program_(std::move(program)), definition_(definition),
      outer_(std::exchange(python.staging(), this)), functionLifetime_(python.make<Lifetime>("function")),
      lifetime_(functionLifetime_) {
  builder.setInsertionPointToEnd(program_.module().getBody());
  func_ = tile::FuncOp::create(builder, locate({&definition[0]}), definition.text, builder.getArrayAttr({}),
                               ArrayRef<int32_t>(), builder.getDictionaryAttr({}));
  builder.setInsertionPointToEnd(&func_.getBodyRegion().emplaceBlock());
}

Tracer::~Tracer() {
  functionLifetime_->isOpen = false;
  python.staging() = outer_;
}

Pointer *Tracer::addParameter(StringRef name, StringRef kind) {
  parameters_.push_back({name.str(), kind});
  return python.make<Pointer>(func_.getBody()->addArgument(builder.getType<tile::PointerType>(), here()));
}

mlir::Value Tracer::symbol(Expr &expr) {
  mlir::Value &value = symbols_[&expr];
  if (!value) {
    traps::checkSymbol(*this, expr, llvm::to_vector(symbols_.keys()));
    parameters_.push_back({expr.name, "symbol", expr.dtype, true});
    value = func_.getBody()->addArgument(ir::valueTypeOf(builder.getContext(), expr.dtype), locate(expr.site));
  }
  return value;
}

std::vector<Tracer::Passed> Tracer::arguments() {
  std::vector<Passed> passed;
  for (auto [parameter, argument] : llvm::zip_equal(parameters_, func_.getBody()->getArguments()))
    passed.push_back({parameter.name, argument, parameter.dtype});
  return passed;
}

Tracer::Parameter *Tracer::parameterOf(const Buffer &buffer) {
  auto tensor = buffer.lifetime == functionLifetime_ ? buffer.value.getDefiningOp<tile::TensorOp>() : nullptr;
  return tensor ? &parameters_[mlir::cast<mlir::BlockArgument>(tensor.getPointer()).getArgNumber()] : nullptr;
}

Value Tracer::declareTensor(Pointer &pointer, const TensorType &type) {
  // A tensor over a computed address stands in the kernel, and so may its sizes.
  auto argument = mlir::dyn_cast<mlir::BlockArgument>(pointer.value);
  auto number = [&](Expr *expr) {
    mlir::Value onHost = argument || !expr->touchesMemory ? emitOnHost(expr, DType::Int64) : nullptr;
    return onHost || argument ? onHost : emit(exprs.cast(expr, DType::Int64));
  };
  auto sizes = llvm::map_to_vector<4>(type.shape, number);
  auto strides = llvm::map_to_vector<4>(type.strides.empty() ? denseStrides(python, type.shape) : type.strides, number);
  auto shape =
      llvm::map_to_vector<4>(type.shape, [](Expr *size) { return size->index().value_or(mlir::ShapedType::kDynamic); });
  if (llvm::is_contained(sizes, nullptr) || llvm::is_contained(strides, nullptr) ||
      (argument && argument.getOwner() != func_.getBody()))
    return python.unsupported("a tensor whose shape is not known before the launch is not supported yet");
  Parameter *parameter = argument ? &parameters_[argument.getArgNumber()] : nullptr;
  if (parameter && !std::exchange(parameter->isDeclared, true))
    parameter->dtype = type.dtype;
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (launch && argument)
    builder.setInsertionPoint(launch->op);
  auto bufferType = tile::BufferType::get(builder.getContext(), shape, type.dtype, tile::Scope::Global);
  auto op = tile::TensorOp::create(builder, here(), bufferType, pointer.value, sizes, strides,
                                   parameter ? parameter->name : "tensor");
  auto *buffer = python.make<Buffer>(op, type.shape, argument ? functionLifetime_ : lifetime_);
  buffer->strides = type.strides;
  buffer->lanes = type.lanes;
  return buffer;
}

Value Tracer::annotate(StringRef name, Value held, Value annotation) {
  auto *pointer = held.as<Pointer>();
  if (!pointer)
    return held;
  if (annotation.isUnknown())
    return python.demand(annotation.as<Unknown>());
  if (auto *type = annotation.as<TensorType>()) {
    if (probe)
      probe(name, *type);
    Value buffer = declareTensor(*pointer, *type);
    if (buffer.as<Buffer>())
      buffer.as<Buffer>()->adoptName(name);
    return buffer;
  }
  std::optional<StringRef> dtypeName = dtypeNameOf(annotation);
  if (dtypeName == "handle" || (!dtypeName && annotation.as<python::Native>()))
    return held;
  if (!dtypeName && annotation.typeName() == "class")
    return python.unsupported("`" + name + "` is annotated with a class; only a tensor or a dtype is supported");
  if (!dtypeName)
    return python.fail(Code::BadValue, "`" + name + "` must be annotated as a tensor or with a dtype, not with " +
                                           describe(annotation));
  std::optional<DType> dtype = parseDType(*dtypeName);
  if (!dtype || !pointer->value.use_empty())
    return python.unsupported("a scalar parameter of dtype " + *dtypeName + " is not supported yet");
  auto argument = mlir::cast<mlir::BlockArgument>(pointer->value);
  argument.setType(ir::valueTypeOf(builder.getContext(), *dtype));
  parameters_[argument.getArgNumber()] = {name.str(), "scalar", *dtype, true};
  Expr *scalar = bound(argument, *dtype);
  scalar->lifetime = functionLifetime_;
  scalar->name = name;
  return scalar;
}

void Tracer::setConfig(StringRef key, mlir::Attribute value, bool overrides) {
  if (!key.empty() && (overrides || !config_.get(key)))
    config_.set(key, value);
}

std::vector<int32_t> Tracer::returnedOutputs(Value returned) {
  std::vector<int32_t> outputs;
  Values items = returned.as<python::Sequence>() ? returned.as<python::Sequence>()->items
                 : returned.isNone()             ? Values()
                                                 : Values{returned};
  for (Value item : items) {
    auto *buffer = item.as<Buffer>();
    if (Parameter *parameter = buffer ? parameterOf(*buffer) : nullptr; parameter && parameter->kind == "output")
      outputs.push_back(static_cast<int32_t>(parameter - parameters_.data()));
    else if (item.isUnknown())
      python.demand(item.as<Unknown>());
    else
      python.fail(Code::BadValue, "a kernel can return only tensors made by `T.empty`", definition_[3].children.back());
  }
  for (auto [index, parameter] : llvm::enumerate(parameters_))
    if (parameter.kind == "output" && !llvm::is_contained(outputs, static_cast<int32_t>(index)) &&
        !python.hasFindings())
      python.fail(Code::BadValue, "`" + parameter.name + "` is made by `T.empty` and must be returned",
                  &definition_[0]);
  return outputs;
}

std::vector<int32_t> Tracer::indexedOutputs(Value outIdx, const Node *node) {
  std::vector<int32_t> outputs;
  auto count = static_cast<int64_t>(definition_[2].children.size());
  for (Value item : outIdx.as<python::Sequence>() ? outIdx.as<python::Sequence>()->items : Values{outIdx}) {
    int64_t index = item.index().value_or(count);
    index += index < 0 ? count : 0;
    if (item.isUnknown()) {
      python.demand(item.as<Unknown>());
    } else if (index < 0 || index >= count || static_cast<size_t>(index) >= parameters_.size() ||
               parameters_[index].kind == "scalar") {
      python.fail(Code::BadValue,
                  "`out_idx` has " + python::repr(item) + ", which is no tensor among the " +
                      formatCount(count, "parameter") + " of `" + definition_.text + "`",
                  node);
    } else {
      parameters_[index].kind = "output";
      outputs.push_back(static_cast<int32_t>(index));
    }
  }
  return outputs;
}

void Tracer::finish(Value returned, Value outIdx, const Node *outIdxNode) {
  traps::finishTrace(*this);
  std::vector<int32_t> outputs = returnedOutputs(returned);
  if (!outIdx.isNone() && (!outputs.empty() || findConst))
    python.fail(Code::BadCall, "`out_idx` does not apply to a kernel that returns its outputs from `T.empty`",
                outIdxNode);
  else if (!outIdx.isNone())
    outputs = indexedOutputs(outIdx, outIdxNode);
  llvm::SmallVector<mlir::Attribute> entries;
  for (const Parameter &parameter : parameters_) {
    if (!parameter.isDeclared && !python.hasFindings())
      python.unsupported("the parameter `" + parameter.name + "` is a bare pointer, which is not supported yet",
                         &definition_[0]);
    entries.push_back(
        builder.getDictionaryAttr({builder.getNamedAttr("name", builder.getStringAttr(parameter.name)),
                                   builder.getNamedAttr("dtype", builder.getStringAttr(nameOf(parameter.dtype))),
                                   builder.getNamedAttr("kind", builder.getStringAttr(parameter.kind))}));
  }
  if (func_.getOps<tile::LaunchOp>().empty() && !python.hasFindings())
    python.unsupported("`" + definition_.text + "` has no `with T.Kernel(...)`, so there is nothing to compile",
                       &definition_[0]);
  func_.setParametersAttr(builder.getArrayAttr(entries));
  func_.setReturns(outputs);
  func_.setConfigAttr(config_.getDictionary(builder.getContext()));
  if (func_.isEnabled("tl.disable_thread_storage_sync") && !python.hasFindings())
    for (tile::LaunchOp each : func_.getOps<tile::LaunchOp>())
      ir::joinRoleBarriers(each);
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

bool Tracer::isStaged(Value condition) {
  return condition.as<Reference>() || (condition.as<Expr>() && !condition.as<Expr>()->isIntegerConstant());
}

void Tracer::inBlock(mlir::Block &block, StringRef construct, Body body) {
  mlir::OpBuilder::InsertionGuard guard(builder);
  if (block.mightHaveTerminator())
    builder.setInsertionPoint(block.getTerminator());
  else
    builder.setInsertionPointToEnd(&block);
  llvm::SaveAndRestore inner(lifetime_, python.make<Lifetime>(construct));
  traps::enterBlock(*this, block);
  body();
  lifetime_->isOpen = false;
}

void Tracer::branch(Value condition, Body then, Body otherwise) {
  Expr *test = exprs.toBool(toExpr(python, condition).as<Expr>());
  if (!launch && !test->touchesMemory) {
    for (auto [holds, arm] : {std::pair(test, then), std::pair(negation(exprs, test), otherwise)}) {
      hostConditions_.push_back(holds);
      arm();
      hostConditions_.pop_back();
    }
    return;
  }
  allowsStatement("a run-time `if`");
  traps::noteUse(*this, *test);
  llvm::SaveAndRestore divergence(isThreadDependent_,
                                  isThreadDependent_ ||
                                      (test->variesByThread && !(launch && partsWarps(*test, launch->thread))));
  auto op = mlir::scf::IfOp::create(builder, here(), emit(test), true);
  inBlock(*op.thenBlock(), "`if`", then);
  inBlock(*op.elseBlock(), "`if`", otherwise);
  if (op.elseBlock()->without_terminator().empty())
    op.elseBlock()->erase();
}

void Tracer::guarded(Expr *condition, Body body) {
  if (!condition->isIntegerConstant())
    branch(condition, body, [] {});
  else if (condition->bounds.low != 0)
    body();
}

void Tracer::check(Value condition, StringRef message) {
  Expr *test = exprs.toBool(toExpr(python, condition).as<Expr>());
  if (!launch && !test->touchesMemory) {
    for (Expr *open : hostConditions_)
      test = exprs.apply(Operation::Or, negation(exprs, open), test);
    hostChecks_.emplace_back(test, message);
  } else if (test->index().value_or(0) == 0 && allowsStatement("an `assert` on a run-time value")) {
    thread::AssertOp::create(builder, here(), emit(test), message);
  }
}

Value Tracer::inExpression(Operand operand) {
  llvm::SaveAndRestore inside(isInExpression_, true);
  return operand();
}

Value Tracer::select(Value condition, Operand then, Operand otherwise) {
  Value first = inExpression(then);
  return selectChecked(python, condition, first, inExpression(otherwise));
}

Value Tracer::logical(syntax::Kind kind, Value left, Operand right) {
  bool isAnd = kind == syntax::Kind::And;
  Value other = toExpr(python, kind == syntax::Kind::Not ? Value::boolean(true) : inExpression(right));
  if (other.isUnknown())
    return other;
  Expr *first = toExpr(python, left).as<Expr>();
  Expr *second = other.as<Expr>();
  for (Expr *operand : {first, second})
    if (operand->dtype != DType::Bool)
      return python.fail(Code::TypeMismatch, "`and`, `or` and `not` take run-time bools, not " +
                                                 nameOf(operand->dtype) + ": compare it with 0");
  if (kind == syntax::Kind::Not || isHarmless(*second))
    return exprs.apply(kind == syntax::Kind::Not ? Operation::Xor
                       : isAnd                   ? Operation::And
                                                 : Operation::Or,
                       first, second);
  Expr *decided = exprs.integer(isAnd ? 0 : 1, DType::Bool);
  return exprs.select(first, isAnd ? second : decided, isAnd ? decided : second);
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
