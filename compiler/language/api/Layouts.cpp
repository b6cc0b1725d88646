#include "language/api/Layouts.h"

#include "layout/DigitSum.h"

namespace tw::language {
namespace {

using layout::Digit;
using layout::DigitSum;

constexpr int64_t maxExtent = int64_t{1} << 30;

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

/// Reads expressions of the variables as sums of their digits.
class DigitReader {
public:
  explicit DigitReader(const FunctionLayout &layout) : variables_(layout.variables) {
    variables_.push_back(layout.replica);
  }

  std::optional<DigitSum> read(Expr *expr) {
    DigitSum sum;
    if (--budget_ < 0 || expr->bounds.low < -maxExtent || expr->bounds.high > maxExtent)
      return std::nullopt;
    if (auto *variable = llvm::find(variables_, expr); variable != variables_.end()) {
      sum.add({static_cast<unsigned>(variable - variables_.begin()), 1, static_cast<int64_t>(expr->bounds.high) + 1, 1,
               true});
      return sum;
    }
    if (expr->isIntegerConstant())
      return DigitSum{.constant = static_cast<int64_t>(expr->bounds.low)};
    if (expr->kind == Expr::Kind::Cast && bitsOf(expr->dtype) >= 32 && isInteger(expr->dtype))
      return read(expr->operands[0]);
    std::optional<DigitSum> left = expr->kind == Expr::Kind::Apply ? read(expr->operands[0]) : std::nullopt;
    std::optional<DigitSum> right = left ? read(expr->operands[1]) : std::nullopt;
    return right ? join(*expr, *left, *right) : std::nullopt;
  }

private:
  static std::optional<DigitSum> join(const Expr &expr, DigitSum left, DigitSum right) {
    using enum Operation;
    Operation operation = expr.operation;
    if (operation == Add || operation == Sub) {
      left.add(right, operation == Add ? 1 : -1);
      return left;
    }
    if ((operation == Mul || operation == And) && left.pieces.empty())
      std::swap(left, right);
    int64_t number = right.constant;
    bool shifts = operation == ShiftLeft || operation == ShiftRight;
    if (!right.pieces.empty() || number < 0 || (shifts && number > 30) ||
        (operation == And && !llvm::isMask_64(number)))
      return std::nullopt;
    number = shifts ? int64_t{1} << number : number + (operation == And ? 1 : 0);
    if (operation == Mul || operation == ShiftLeft) {
      DigitSum product;
      product.add(left, number);
      return product;
    }
    auto parts = number > 0 && expr.operands[0]->bounds.low >= 0 ? left.split(number) : std::nullopt;
    if (parts && llvm::is_contained({FloorMod, TruncMod, And}, operation))
      return parts->first;
    if (parts && llvm::is_contained({FloorDiv, TruncDiv, ShiftRight}, operation))
      return parts->second;
    return std::nullopt;
  }

  ExprList variables_;
  int budget_ = 4096;
};

/// The thread takes some digits of an axis, and the others are slots, in the order that `slot` gives them.
std::optional<layout::Axis> axisOf(unsigned variable, int64_t extent, const DigitSum &thread, const DigitSum &slot) {
  constexpr int64_t afterTheOthers = int64_t{1} << 40;
  auto pieceAt = [&](const DigitSum &sum, int64_t weight) {
    const auto *found = llvm::find_if(
        sum.pieces, [&](const layout::Piece &piece) { return piece.variable == variable && piece.stride == weight; });
    return found == sum.pieces.end() ? nullptr : found;
  };
  auto taken = llvm::filter_to_vector(thread.pieces, [&](auto piece) { return piece.variable == variable; });
  llvm::sort(taken, [](auto left, auto right) { return left.stride < right.stride; });
  layout::Axis axis{extent, {}};
  auto fillTo = [&](int64_t weight, bool isExact) {
    for (int64_t size = 0; size = llvm::divideCeilSigned(weight, axis.cover()), size > 1;) {
      const layout::Piece *own = pieceAt(slot, axis.cover());
      axis.digits.push_back(
          Digit::slot(own && size % own->extent == 0 ? own->extent : size, own ? own->factor : afterTheOthers));
    }
    return !isExact || axis.cover() == weight;
  };
  for (const layout::Piece &piece : taken) {
    if (piece.factor < 1 || !fillTo(piece.stride, true))
      return std::nullopt;
    axis.digits.push_back(Digit::thread(piece.extent, piece.factor));
  }
  fillTo(extent, false);
  return axis;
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

FunctionLayout *newLayout(Call &call, ExprList shape, Integer replicas = 1) {
  if (replicas < 1 || replicas > maxExtent)
    call.fail(Code::BadValue, "replicate",
              "the number of replicas must be positive, and no more than a block's threads");
  return call.python.make<FunctionLayout>(Exprs(call.python), std::move(shape),
                                          call.failure ? 1 : static_cast<int64_t>(replicas));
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

// ---- Methods

FunctionLayout &selfOf(Call &call) { return *call.self.as<FunctionLayout>(); }

Value listOf(Call &call, ArrayRef<Expr *> exprs) {
  if (llvm::is_contained(exprs, nullptr))
    return call.fail(Code::Unsupported, {}, "this layout's extents are not known before it runs");
  Values items;
  llvm::append_range(items, llvm::map_range(exprs, hostIfConstant));
  return call.python.tuple(items);
}

ExprList elementArgument(Call &call, Value indices) {
  ExprList element;
  for (Value index : call.itemsOf(indices))
    element.push_back(indexOf(call, index, nullptr, "an index"));
  if (element.size() != selfOf(call).shape.size())
    call.fail(Code::ShapeMismatch, {},
              "a layout of shape " + formatExtents(selfOf(call).shape) + " takes an index for each axis");
  element.resize(selfOf(call).shape.size(), Exprs(call.python).integer(0));
  return element;
}

Value mapIndex(Call &call) {
  return listOf(call, selfOf(call).placeOf(Exprs(call.python), elementArgument(call, call["indices"])));
}

Value mapThread(Call &call) {
  FunctionLayout &self = selfOf(call);
  return listOf(call, self.apply(Exprs(call.python), self.thread, elementArgument(call, call["indices"])));
}

Integer threadCountOf(const FunctionLayout &layout) { return layout.thread->bounds.high + 1; }

/// Copies of the fragment side by side, on further threads or in further slots.
Value repeatFragment(Call &call) {
  FunctionLayout &self = selfOf(call);
  Exprs exprs(call.python);
  ExprList counts = shapeOf(call, call["repeats"], call.nodeOf("repeats"));
  if (counts.size() != self.shape.size())
    return call.fail(Code::ShapeMismatch, "repeats", "`repeat` takes a count for each axis");
  ExprList shape;
  for (auto [size, count] : llvm::zip_equal(self.shape, counts))
    shape.push_back(exprs.apply(Operation::Mul, size, count));
  FunctionLayout *result = newLayout(call, shape, self.replicas);
  ExprList inCopy;
  for (auto [variable, size] : llvm::zip_equal(result->variables, self.shape))
    inCopy.push_back(exprs.apply(Operation::FloorMod, variable, size));
  Expr *copy = exprs.integer(0);
  for (size_t step = 0; step < shape.size(); ++step) {
    size_t axis = call.flag("lower_dim_first", true) ? step : shape.size() - 1 - step;
    copy = exprs.apply(Operation::Add, exprs.apply(Operation::Mul, copy, counts[axis]),
                       exprs.apply(Operation::FloorDiv, result->variables[axis], self.shape[axis]));
  }
  auto afterCopies = [&](Expr *first) {
    return exprs.apply(Operation::Add, first, exprs.apply(Operation::Mul, copy, first->bounds.high + 1));
  };
  result->thread = self.apply(exprs, self.thread, inCopy, result->replica);
  result->place = self.placeOf(exprs, inCopy);
  if (call.flag("repeat_on_thread"))
    result->thread = afterCopies(result->thread);
  else if (Expr *slot = self.place.empty() ? nullptr : self.flatPlace(exprs))
    result->place = {afterCopies(self.apply(exprs, slot, inCopy))};
  return result;
}

Value replicateFragment(Call &call) {
  FunctionLayout &self = selfOf(call);
  Exprs exprs(call.python);
  FunctionLayout *result = newLayout(call, self.shape, Integer{self.replicas} * call.integer("replicate"));
  Expr *group = exprs.apply(Operation::FloorDiv, result->replica, self.replicas);
  Expr *inGroup = exprs.apply(Operation::FloorMod, result->replica, self.replicas);
  result->thread = exprs.apply(Operation::Add, self.apply(exprs, self.thread, result->variables, inGroup),
                               exprs.apply(Operation::Mul, group, threadCountOf(self)));
  result->place = self.placeOf(exprs, result->variables);
  return result;
}

/// Copies of the layout along one axis, one after another in memory.
Value repeatLayout(Call &call) {
  FunctionLayout &self = selfOf(call);
  Exprs exprs(call.python);
  auto rank = static_cast<int64_t>(self.shape.size());
  int64_t axis = call.integer("dim");
  int64_t count = call.integer("factor", 1);
  if (axis < -rank || axis >= rank || count < 1 || count > maxExtent)
    return call.fail(Code::BadValue, {}, "`repeat` takes one of the layout's axes and a positive factor");
  if (count == 1)
    return call.self;
  axis = llvm::mod(axis, rank);
  ExprList shape = self.shape;
  shape[axis] = exprs.apply(Operation::Mul, shape[axis], count);
  FunctionLayout *result = newLayout(call, shape);
  ExprList inCopy = result->variables;
  inCopy[axis] = exprs.apply(Operation::FloorMod, inCopy[axis], self.shape[axis]);
  result->place = {exprs.apply(Operation::FloorDiv, result->variables[axis], self.shape[axis])};
  llvm::append_range(result->place, self.placeOf(exprs, inCopy));
  return result;
}

Value expandLayout(Call &call) {
  FunctionLayout &self = selfOf(call);
  ExprList shape = shapeOf(call, call["leading_shape"], call.nodeOf("leading_shape"));
  llvm::append_range(shape, self.shape);
  FunctionLayout *result = newLayout(call, shape);
  ArrayRef<Expr *> variables = result->variables;
  result->place = ExprList(variables.drop_back(self.shape.size()));
  llvm::append_range(result->place, self.placeOf(Exprs(call.python), variables.take_back(self.shape.size())));
  return result;
}

Value reshapeLayout(Call &call) {
  FunctionLayout &self = selfOf(call);
  Exprs exprs(call.python);
  FunctionLayout *result = newLayout(call, shapeOf(call, call["shape"], call.nodeOf("shape")), self.replicas);
  auto elementsOf = [](ArrayRef<Expr *> shape) {
    return llvm::product_of(llvm::map_range(shape, [](Expr *size) { return Integer{size->index().value_or(0)}; }));
  };
  if (elementsOf(self.shape) == 0 || elementsOf(self.shape) != elementsOf(result->shape))
    return call.fail(Code::ShapeMismatch, "shape",
                     formatExtents(result->shape) + " has not as many elements as " + formatExtents(self.shape));
  ExprList element = reshapeIndices(exprs, result->variables, result->shape, self.shape);
  result->place = self.placeOf(exprs, element);
  result->thread = self.thread ? self.apply(exprs, self.thread, element, result->replica) : nullptr;
  return result;
}

const python::Builtin layoutMethods[] = {
    {"repeat", "dim, factor", repeatLayout},
    {"expand", "leading_shape", expandLayout},
    {"reshape", "shape", reshapeLayout, python::Builtin::Partial},
    {"map_forward_index", "indices", mapIndex},
    {"get_input_shape", "", [](Call &call) { return listOf(call, selfOf(call).shape); }},
    {"get_output_shape", "", [](Call &call) { return listOf(call, selfOf(call).outputShape(Exprs(call.python))); }},
};

const python::Builtin fragmentMethods[] = {
    {"repeat", "repeats, repeat_on_thread=, lower_dim_first=", repeatFragment},
    {"replicate", "replicate", replicateFragment},
    {"map_forward_thread", "indices", mapThread},
    {"get_thread_size", "", [](Call &call) { return Value::integer(threadCountOf(selfOf(call))); }},
    // Replicas are whichever threads no digit reads, so there is nothing to condense.
    {"condense_rep_var", "", [](Call &call) { return call.self; }},
};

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

FunctionLayout::FunctionLayout(const Exprs &exprs, ExprList shape, int64_t replicas)
    : shape(std::move(shape)), replicas(replicas), replica(exprs.symbol("replica", DType::Int32)) {
  replica->bounds = {0, replicas - 1};
  for (Expr *size : this->shape)
    variables.emplace_back(exprs.symbol("index", size->dtype))->bounds = {0, size->bounds.high - 1};
}

std::optional<Value> FunctionLayout::attribute(Interpreter &python, StringRef member) {
  std::optional<Value> method = thread ? findBuiltin(python, fragmentMethods, member, this) : std::nullopt;
  return method ? method : findBuiltin(python, layoutMethods, member, this);
}

std::optional<Value> FunctionLayout::call(Interpreter &python, python::Arguments arguments) {
  Values indices;
  for (const python::Argument &argument : arguments)
    indices.push_back(argument.value);
  return python.call(*attribute(python, "map_forward_index"), {{python.tuple(indices)}});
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
    return index->bounds.low >= 0 && index->bounds.high < maxExtent / 8 ? exprs.integer(index->bounds.high + 1)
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

std::optional<layout::Layout> FunctionLayout::toDigits(const Exprs &exprs) const {
  DigitReader reader(*this);
  std::optional<DigitSum> holder = reader.read(thread);
  Expr *flat = flatPlace(exprs);
  DigitSum slot = (flat ? reader.read(flat) : std::nullopt).value_or(DigitSum());
  if (!holder || holder->constant != 0)
    return std::nullopt;
  llvm::SmallVector<layout::Axis, 2> axes;
  for (auto [variable, size] : llvm::enumerate(shape)) {
    std::optional<layout::Axis> axis = size->index() ? axisOf(variable, *size->index(), *holder, slot) : std::nullopt;
    if (!axis)
      return std::nullopt;
    axes.push_back(*axis);
  }
  int64_t threads = 1;
  for (const layout::Piece &piece : holder->pieces) {
    if (piece.factor < threads)
      return std::nullopt;
    threads = piece.factor * piece.extent;
  }
  return layout::Layout(axes, threads).over(threads);
}

} // namespace tw::language
