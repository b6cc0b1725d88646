#include "language/api/Layouts.h"

namespace tw::language {
namespace {

Expr *substitute(const Exprs &exprs, Expr *expr, llvm::DenseMap<Expr *, Expr *> &done) {
  if (Expr *known = done.lookup(expr))
    return known;
  auto operands = llvm::map_to_vector<2>(expr->operands, [&](Expr *part) { return substitute(exprs, part, done); });
  Expr *result = expr;
  if (operands == expr->operands)
    return done[expr] = expr;
  if (expr->kind == Expr::Kind::Apply)
    result = exprs.apply(expr->operation, operands[0], operands[1]);
  else if (expr->kind == Expr::Kind::Select)
    result = exprs.select(operands[0], operands[1], operands[2]);
  else
    result = exprs.cast(operands[0], expr->dtype);
  return done[expr] = result;
}

/// Whether it is arithmetic that `substitute` can rebuild.
bool isArithmetic(Expr *expr, llvm::SmallPtrSetImpl<Expr *> &seen) {
  bool isKnown = expr->operands.empty() || expr->kind == Expr::Kind::Apply || expr->kind == Expr::Kind::Select ||
                 expr->kind == Expr::Kind::Cast;
  return !seen.insert(expr).second || (isKnown && !expr->touchesMemory && llvm::all_of(expr->operands, [&](Expr *part) {
                                         return isArithmetic(part, seen);
                                       }));
}

ExprList resultsOf(Call &call, Value result) {
  ExprList indices;
  llvm::SmallPtrSet<Expr *, 32> seen;
  for (Value index : result.as<python::Sequence>() ? call.itemsOf(result) : Values{result})
    if (!isArithmetic(indices.emplace_back(indexOf(call, index, nullptr, "an index that a layout gives")), seen))
      call.fail(Code::Unsupported, {}, "a layout's function is supported only where it is integer arithmetic");
  return indices;
}

Value callOn(Call &call, StringRef function, const FunctionLayout &layout, bool withReplica) {
  auto arguments = llvm::map_to_vector(layout.variables, [](Expr *index) { return python::Argument{index}; });
  if (withReplica && layout.replicas > 1)
    arguments.push_back({layout.replica});
  Value result = call.python.call(call[function], arguments);
  return call.check(result) ? result : Value::integer(0);
}

Value functionLayout(Call &call) {
  FunctionLayout *layout = newLayout(call, shapeOf(call, call["shape"], call.nodeOf("shape")));
  if (!call.failure)
    layout->place = resultsOf(call, callOn(call, "forward_fn", *layout, false));
  return layout;
}

Value fragmentLayout(Call &call) {
  FunctionLayout *layout =
      newLayout(call, shapeOf(call, call["shape"], call.nodeOf("shape")), call.integer("replicate", 1));
  bool givesBoth = call.has("forward_fn");
  if (!givesBoth && !call.has("forward_thread_fn"))
    call.fail(Code::BadCall, {}, "`" + call.name + "` needs `forward_fn` or `forward_thread_fn`");
  if (call.failure)
    return {};
  Value thread = callOn(call, givesBoth ? "forward_fn" : "forward_thread_fn", *layout, true);
  Value slot = !givesBoth && call.has("forward_index_fn") ? callOn(call, "forward_index_fn", *layout, false) : Value();
  if (auto *pair = thread.as<python::Sequence>(); givesBoth && pair && pair->items.size() == 2)
    std::tie(thread, slot) = std::pair(pair->items[0], pair->items[1]);
  else if (givesBoth)
    return call.fail(Code::BadValue, "forward_fn",
                     "`forward_fn` must give a thread and a slot, not " + describe(thread));
  ExprList threads = resultsOf(call, thread);
  if (threads.size() != 1)
    return call.fail(Code::BadValue, {}, "a fragment's function must give one thread for each element");
  layout->thread = threads[0];
  if (!slot.isNone())
    layout->place = resultsOf(call, slot);
  return layout;
}

ExprList shapeOfBuffer(Call &call) {
  Region *region = regionArgument(call, "buffer");
  return region ? region->buffer.shape : ExprList();
}

Value linearLayout(Call &call) {
  FunctionLayout *layout = newLayout(call, shapeOfBuffer(call));
  layout->place = layout->variables;
  return layout;
}

Value replicatedLayout(Call &call) {
  FunctionLayout *layout = newLayout(call, shapeOfBuffer(call), call.integer("threads"));
  layout->place = layout->variables;
  layout->thread = layout->replica;
  return layout;
}

/// One 8x8 matrix as a warp holds it: four lanes to a row, with two neighbours each.
template <bool IsTransposed>
Value matrixLayout(Call &call) {
  Exprs exprs(call.python);
  FunctionLayout *layout = newLayout(call, {exprs.integer(8), exprs.integer(8)});
  Expr *row = layout->variables[IsTransposed ? 1 : 0];
  Expr *column = layout->variables[IsTransposed ? 0 : 1];
  layout->thread =
      exprs.apply(Operation::Add, exprs.apply(Operation::Mul, row, 4), exprs.apply(Operation::FloorDiv, column, 2));
  layout->place = {exprs.apply(Operation::FloorMod, column, 2)};
  return layout;
}

template <int PanelBytes>
Value swizzledLayout(Call &call) {
  return call.python.make<SwizzleRequest>(PanelBytes);
}

Value mmaSwizzledLayout(Call &call) {
  Region *region = regionArgument(call, "buffer");
  int64_t rowBits = region && !region->buffer.shape.empty()
                        ? region->buffer.shape.back()->index().value_or(1) * bitsOf(region->buffer.dtype)
                        : 0;
  return call.flag("is_smooth") || rowBits % 512 != 0 ? linearLayout(call) : swizzledLayout<128>(call);
}

const python::Builtin functions[] = {
    {"Layout", "shape, forward_fn", functionLayout, demands},
    {"Fragment", "shape, forward_fn=, forward_thread_fn=, replicate=, forward_index_fn=", fragmentLayout, demands},
    {"PartialFragment",
     "shape, forward_fn=, forward_thread_fn=, replicate=, forward_index_fn=, combine=", fragmentLayout, demands},
    {"make_linear_layout", "buffer", linearLayout, demands | python::Builtin::Partial},
    {"make_fully_replicated_layout_fragment", "buffer, threads", replicatedLayout, demands},
    {"make_gemm_fragment_8x8", "", matrixLayout<false>},
    {"make_gemm_fragment_8x8_transposed", "", matrixLayout<true>},
    {"make_swizzled_layout", "buffer, k_major=, allow_pad=", swizzledLayout<128>, demands},
    {"make_wgmma_swizzled_layout", "buffer, continuity=, k_major=", swizzledLayout<128>, demands},
    {"make_mma_swizzle_layout", "buffer, is_smooth=", mmaSwizzledLayout, demands | python::Builtin::Partial},
    {"make_full_bank_swizzled_layout", "*buffer, **options", swizzledLayout<128>, demands},
    {"make_half_bank_swizzled_layout", "*buffer, **options", swizzledLayout<64>, demands},
    {"make_quarter_bank_swizzled_layout", "*buffer, **options", swizzledLayout<32>, demands},
};

} // namespace

ArrayRef<python::Builtin> layoutFunctions() { return functions; }

FunctionLayout *newLayout(Call &call, ExprList shape, Integer replicas) {
  if (replicas < 1 || replicas > maxLayoutExtent)
    call.fail(Code::BadValue, "replicate",
              "the number of replicas must be positive, and no more than a block's threads");
  return call.python.make<FunctionLayout>(Exprs(call.python), std::move(shape),
                                          call.failure ? 1 : static_cast<int64_t>(replicas));
}

FunctionLayout::FunctionLayout(const Exprs &exprs, ExprList shape, int64_t replicas)
    : shape(std::move(shape)), replicas(replicas), replica(exprs.symbol("replica", DType::Int32)) {
  replica->bounds = {0, replicas - 1};
  for (Expr *size : this->shape)
    variables.emplace_back(exprs.symbol("index", size->dtype))->bounds = {0, size->bounds.high - 1};
}

Expr *FunctionLayout::apply(const Exprs &exprs, Expr *expr, ArrayRef<Expr *> element, Expr *replica) const {
  llvm::DenseMap<Expr *, Expr *> done = {{this->replica, replica ? replica : exprs.integer(0)}};
  for (auto [variable, index] : llvm::zip_equal(variables, element))
    done[variable] = index;
  return substitute(exprs, expr, done);
}

ExprList FunctionLayout::placeOf(const Exprs &exprs, ArrayRef<Expr *> element) const {
  return llvm::map_to_vector<4>(place, [&](Expr *index) { return apply(exprs, index, element); });
}

ExprList FunctionLayout::outputShape(const Exprs &exprs) const {
  return llvm::map_to_vector<4>(place, [&](Expr *index) -> Expr * {
    if (const auto *variable = llvm::find(variables, index); variable != variables.end())
      return shape[variable - variables.begin()];
    return index->bounds.low >= 0 && index->bounds.high < maxLayoutExtent / 8 ? exprs.integer(index->bounds.high + 1)
                                                                              : nullptr;
  });
}

Expr *FunctionLayout::flatPlace(const Exprs &exprs) const {
  Expr *flat = exprs.integer(0);
  for (auto [index, extent] : llvm::zip_equal(place, outputShape(exprs))) {
    if (!extent)
      return nullptr;
    flat = exprs.apply(Operation::Add, exprs.apply(Operation::Mul, flat, extent), index);
  }
  return flat;
}

} // namespace tw::language
