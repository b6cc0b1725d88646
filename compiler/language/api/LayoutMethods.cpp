// What an author can ask of a layout, or derive from it: `repeat`, `replicate`, `reshape` and their kin.
#include "language/api/Layouts.h"

namespace tw::language {
namespace {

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
  if (axis < -rank || axis >= rank || count < 1 || count > maxLayoutExtent)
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

} // namespace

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

} // namespace tw::language
