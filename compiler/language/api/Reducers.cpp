// Reducers: fragments that many iterations update, and that are read only once they are finalised.
#include "ir/LayoutHints.h"
#include "ir/Scalars.h"
#include "language/api/Layouts.h"

namespace tw::language {
namespace {

using tile::Combiner;

constexpr std::array<std::pair<Combiner, Operation>, 6> operations = {{{Combiner::Sum, Operation::Add},
                                                                       {Combiner::Max, Operation::Max},
                                                                       {Combiner::Min, Operation::Min},
                                                                       {Combiner::BitAnd, Operation::And},
                                                                       {Combiner::BitOr, Operation::Or},
                                                                       {Combiner::BitXor, Operation::Xor}}};

std::optional<Combiner> combinerOf(const Buffer &buffer) {
  mlir::Operation *alloc = buffer.value.getDefiningOp();
  auto name = alloc && !buffer.storage ? alloc->getAttrOfType<mlir::StringAttr>(tile::reducerAttr) : nullptr;
  return name ? tile::symbolizeCombiner(name.getValue()) : std::nullopt;
}

Value allocateReducer(Call &call) {
  StringRef name = call.string("op", "sum");
  std::optional<Combiner> combiner = tile::symbolizeCombiner(name);
  if (!combiner || !llvm::is_contained(llvm::make_first_range(operations), *combiner))
    return call.mismatch("op", "'sum', 'max', 'min', 'bitand', 'bitor' or 'bitxor'");
  if (call.has("replication") && !llvm::is_contained({"all", "none"}, call.string("replication")))
    return call.mismatch("replication", "'all' or 'none'");
  if (isFloat(dtypeArgument(call, "dtype")) && *combiner >= Combiner::BitAnd)
    return call.fail(Code::TypeMismatch, "dtype", "a `" + name + "` reducer holds integers or bools");
  Buffer *buffer = allocate(call, shapeOf(call, call["shape"], call.nodeOf("shape")), dtypeArgument(call, "dtype"),
                            tile::Scope::Fragment);
  if (!buffer)
    return {};
  buffer->value.getDefiningOp()->setAttr(tile::reducerAttr, mlir::StringAttr::get(buffer->value.getContext(), name));
  return buffer;
}

Region *reducerArgument(Call &call, StringRef parameter, Region::Form form) {
  Region *region = regionArgument(call, parameter);
  if (region && (!combinerOf(region->buffer) || region->form != form))
    call.mismatch(parameter,
                  form == Region::Form::Whole ? "a reducer from `T.alloc_reducer`" : "an element of a reducer");
  return call.failure ? nullptr : region;
}

void emitUpdate(Tracer &tracer, Buffer &reducer, ArrayRef<Expr *> indices, Expr *value) {
  auto varies = [](Expr *expr) { return expr->variesByThread; };
  if (!tracer.isInParallel() && (varies(value) || llvm::any_of(indices, varies)))
    tracer.python.unsupported("an update of a reducer that differs between threads is supported only in `T.Parallel`");
  mlir::Value contribution = tracer.emit(tracer.exprs.cast(value, reducer.dtype));
  tile::AccumulateOp::create(tracer.builder, tracer.here(), *combinerOf(reducer), contribution, reducer.value,
                             tracer.emit(indices));
}

Value initialize(Call &call) {
  Region *reducer = reducerArgument(call, "reducer", Region::Form::Whole);
  Expr *start = call.has("init") ? exprArgument(call, "init") : nullptr;
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  DType dtype = reducer->buffer.dtype;
  mlir::Value value = start ? tracer->emit(tracer->exprs.cast(start, dtype))
                            : ir::createIdentity(tracer->builder, tracer->here(), *combinerOf(reducer->buffer), dtype);
  tile::FillOp::create(tracer->builder, tracer->here(), value, tracer->emit(*reducer));
  return {};
}

Value update(Call &call) {
  Region *target = reducerArgument(call, "target", Region::Form::Point);
  Expr *value = exprArgument(call, "value");
  if (Tracer *tracer = statementTracer(call))
    emitUpdate(*tracer, target->buffer, target->offsets, value);
  return {};
}

Value finalize(Call &call) {
  Region *reducer = reducerArgument(call, "reducer", Region::Form::Whole);
  Region *dest = call.has("dst") ? regionArgument(call, "dst") : reducer;
  if (call.integer("batch", 1) < 1)
    call.mismatch("batch", "a positive int");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  auto sameSize = [](Expr *left, Expr *right) { return left->index() == right->index(); };
  if (!llvm::equal(reducer->extents, dest->extents, sameSize))
    return call.fail(Code::ShapeMismatch, "dst",
                     "`" + reducer->buffer.name + "` is " + formatExtents(reducer->extents) + " but `" +
                         dest->buffer.name + "` is " + formatExtents(dest->extents));
  tile::FinalizeOp::create(tracer->builder, tracer->here(), *combinerOf(reducer->buffer), tracer->emit(*reducer));
  if (&dest->buffer != &reducer->buffer)
    emitCopy(*tracer, *reducer, *dest);
  return {};
}

bool isSame(Expr *left, Expr *right) {
  return left == right || constantDifference(*left, *right) == 0 ||
         (left->kind == right->kind && left->dtype == right->dtype && left->operation == right->operation &&
          left->buffer == right->buffer && left->name == right->name && !left->operands.empty() &&
          llvm::equal(left->operands, right->operands, isSame));
}

Expr *withoutCasts(Expr *expr) { return expr->kind == Expr::Kind::Cast ? withoutCasts(expr->operands[0]) : expr; }

/// What is left of a chain of `operation` without the one link that reads the element; null if no link does.
Expr *contributionIn(const Exprs &exprs, Expr *value, Operation operation, Expr &element) {
  Expr *chain = withoutCasts(value);
  bool subtracts = operation == Operation::Add && chain->operation == Operation::Sub;
  if (chain->kind != Expr::Kind::Apply || (chain->operation != operation && !subtracts))
    return nullptr;
  for (size_t side = 0; side < (subtracts ? 1U : 2U); ++side) {
    Expr *own = withoutCasts(chain->operands[side]);
    Expr *other = chain->operands[1 - side];
    if (own->kind == Expr::Kind::Load && own->buffer == element.buffer &&
        llvm::equal(own->operands, element.operands, isSame))
      return subtracts ? exprs.apply(Operation::Sub, exprs.cast(exprs.integer(0), other->dtype), other) : other;
    if (Expr *rest = contributionIn(exprs, own, operation, element))
      return exprs.apply(chain->operation, rest, other);
  }
  return nullptr;
}

const python::Builtin functions[] = {
    {"alloc_reducer", "shape, dtype, op=, replication=", allocateReducer, demands},
    {"reducer_init", "reducer, init=", initialize, demands},
    {"reducer_update", "target, value", update, demands},
    {"finalize_reducer", "reducer, dst=, batch=, annotations=", finalize, demands},
};

} // namespace

ArrayRef<python::Builtin> reducerFunctions() { return functions; }

bool updateByAssignment(Tracer &tracer, Expr &element, Expr &value) {
  std::optional<Combiner> combiner = combinerOf(*element.buffer);
  if (!combiner)
    return false;
  const auto *entry = llvm::find_if(operations, [&](auto pair) { return pair.first == *combiner; });
  if (Expr *contribution = contributionIn(tracer.exprs, &value, entry->second, element)) {
    emitUpdate(tracer, *element.buffer, element.operands, contribution);
    return true;
  }
  // Anything else may set it, but a value computed from the reducer would lose other threads' updates.
  auto reads = [&](auto &self, Expr *expr) -> bool {
    return expr->buffer == element.buffer || (expr->definition && expr->definition->buffer == element.buffer) ||
           (expr->touchesMemory && llvm::any_of(expr->operands, [&](Expr *part) { return self(self, part); }));
  };
  if (reads(reads, &value))
    tracer.python.fail(Code::Misplaced, "`" + element.buffer->name + "` is a `" + stringifyCombiner(*combiner) +
                                            "` reducer, so an assignment can only combine an element with a value in "
                                            "that way");
  return false;
}

} // namespace tw::language
