// Applies an author's layouts: `T.annotate_layout` to buffers, and `loop_layout` to loops and copies.
#include "ir/LayoutHints.h"
#include "language/api/Layouts.h"
#include "layout/SharedLayout.h"

namespace tw::language {
namespace {

bool isSameShape(ArrayRef<Expr *> left, ArrayRef<Expr *> right) {
  return llvm::equal(left, right, [](Expr *one, Expr *other) { return constantDifference(*one, *other) == 0; });
}

/// The product of the sizes that are constants.
Integer staticElementsOf(ArrayRef<Expr *> shape) {
  return llvm::product_of(llvm::map_range(shape, [](Expr *size) { return Integer{size->index().value_or(1)}; }));
}

mlir::NamedAttribute holdersAttribute(Call &call, Tracer &tracer, const FunctionLayout &layout) {
  mlir::OpBuilder &builder = tracer.builder;
  std::optional<layout::Layout> digits = layout.toDigits(tracer.exprs);
  if (!digits)
    return builder.getNamedAttr(tile::unfollowedAttr, builder.getUnitAttr());
  if (tracer.launch && digits->threads() > tracer.launch->op.getThreads())
    call.fail(Code::BadValue, {},
              "this layout names " + llvm::Twine(digits->threads()) + " threads, but the block has " +
                  llvm::Twine(tracer.launch->op.getThreads()));
  return builder.getNamedAttr("layout", tile::LayoutAttr::get(builder.getContext(), *digits));
}

/// The tensor's memory is taken as a dense array with an axis for each index that the function gives.
void rearrangeTensor(Call &call, Tracer &tracer, Buffer &tensor, FunctionLayout &layout) {
  auto declared = tensor.value.getDefiningOp<tile::TensorOp>();
  bool isUsed =
      llvm::any_of(declared->getUsers(), [&](mlir::Operation *user) { return tracer.launch->op->isAncestor(user); });
  TensorType type;
  type.dtype = tensor.dtype;
  type.shape = layout.outputShape(tracer.exprs);
  auto dynamicSizes = [](ArrayRef<Expr *> shape) {
    return llvm::count_if(shape, [](Expr *size) { return !size->index(); });
  };
  if (isUsed || tensor.storage || !tensor.strides.empty())
    call.fail(Code::Unsupported, {}, "a layout of a tensor is supported only on a dense one, before its first use");
  else if (type.shape.empty() || llvm::is_contained(type.shape, nullptr) ||
           staticElementsOf(type.shape) != staticElementsOf(tensor.shape) ||
           dynamicSizes(type.shape) != dynamicSizes(tensor.shape))
    call.fail(Code::Unsupported, {},
              "a layout of a tensor is supported only where it plainly fills the tensor's memory");
  if (call.failure)
    return;
  tensor.storage = tracer.declareTensor(*call.python.make<Pointer>(declared.getPointer()), type).as<Buffer>();
  tensor.placement = &layout;
  tracer.launch->rearranged.push_back(&tensor);
}

void setPanels(tile::AllocOp alloc, int64_t panelBytes) {
  tile::BufferType type = alloc.getType();
  alloc.setSwizzled(panelBytes != 0);
  if (panelBytes != 0 && panelBytes < layout::SharedLayout::widestPanelBytes(type.getShape(), bytesOf(type.getDType())))
    alloc.setPanelBytes(panelBytes);
}

/// The panels that the function amounts to, where 0 is row-major. It is judged by a swizzle's whole period of rows and
/// chunks, and by the far end of each axis.
std::optional<int64_t> panelsOf(const Exprs &exprs, const FunctionLayout &layout, tile::BufferType type) {
  Expr *flat = layout.flatPlace(exprs);
  ArrayRef<int64_t> shape = type.getShape();
  layout::SharedLayout tile{llvm::SmallVector<int64_t, 4>(shape), bytesOf(type.getDType())};
  auto agreesAt = [&](ArrayRef<int64_t> element) {
    auto indices = llvm::map_to_vector<4>(element, [&](int64_t index) { return exprs.integer(index); });
    return layout.apply(exprs, flat, indices)->index() == tile.offsetBytes(element) / tile.elementBytes;
  };
  auto agrees = [&] {
    constexpr int64_t samples = 96;
    for (int64_t sample = 0; sample < samples; ++sample) {
      layout::Coordinates element;
      for (auto [axis, size] : llvm::enumerate(shape))
        element.push_back(sample == 0 ? size - 1 : (sample * (2 * static_cast<int64_t>(axis) + 1) * 37 / 7) % size);
      if (!agreesAt(element))
        return false;
    }
    return true;
  };
  int64_t widest = layout::SharedLayout::widestPanelBytes(shape, tile.elementBytes);
  for (int64_t panelBytes : {0, 128, 64, 32}) {
    tile.panelBytes = panelBytes;
    if (flat && panelBytes <= widest && agrees())
      return panelBytes;
  }
  return std::nullopt;
}

/// Any other layout moves the elements to a new buffer, with an axis for each index that the function gives.
void rearrangeShared(Call &call, Tracer &tracer, Buffer &buffer, tile::AllocOp alloc, FunctionLayout &layout) {
  if (std::optional<int64_t> panelBytes = panelsOf(tracer.exprs, layout, alloc.getType()))
    return setPanels(alloc, *panelBytes);
  ExprList shape = layout.outputShape(tracer.exprs);
  if (!alloc->use_empty() || buffer.storage || shape.empty() || llvm::is_contained(shape, nullptr))
    return alloc->setAttr(tile::unfollowedAttr, tracer.builder.getUnitAttr());
  if (staticElementsOf(shape) < staticElementsOf(buffer.shape))
    call.fail(Code::BadValue, {},
              "this layout puts the " + formatExtents(buffer.shape) + " elements of `" + buffer.name + "` in " +
                  formatExtents(shape) + " places, so some would share one");
  buffer.storage = call.failure ? nullptr : allocate(call, shape, buffer.dtype, buffer.scope);
  if (!buffer.storage)
    return;
  buffer.storage->value.getDefiningOp<tile::AllocOp>().setName(buffer.name);
  buffer.placement = &layout;
  alloc->setAttr(tile::supersededAttr, tracer.builder.getUnitAttr());
}

void annotate(Call &call, Tracer &tracer, Buffer &buffer, Value given) {
  auto *layout = given.as<FunctionLayout>();
  auto *swizzle = given.as<SwizzleRequest>();
  bool isFragment = buffer.scope == tile::Scope::Fragment;
  if (!(layout || swizzle) || isFragment != (layout && layout->thread)) {
    call.fail(Code::TypeMismatch, {},
              "`" + buffer.name + "` is " + stringifyScope(buffer.scope) + ", so its layout must be a " +
                  (isFragment ? "`T.Fragment`" : "`T.Layout`") + ", not " + describe(given));
    return;
  }
  // The instructions decide where the elements of tensor memory lie.
  if (buffer.scope == tile::Scope::Tmem)
    return;
  // TileLang stretches a layout over a buffer's leading axes, or reshapes it to the buffer.
  if (layout && !isSameShape(layout->shape, buffer.shape)) {
    bool isLeading = !isFragment && layout->shape.size() < buffer.shape.size() &&
                     isSameShape(layout->shape, ArrayRef(buffer.shape).take_back(layout->shape.size()));
    ArrayRef<Expr *> sizes = ArrayRef(buffer.shape).drop_back(isLeading ? layout->shape.size() : 0);
    Value fitted = call.python.call(*layout->attribute(call.python, isLeading ? "expand" : "reshape"),
                                    {{call.python.tuple(Values(sizes.begin(), sizes.end()))}});
    if (!call.check(fitted))
      return;
    layout = fitted.as<FunctionLayout>();
  }
  mlir::Value root = buffer.value;
  if (auto view = root.getDefiningOp<tile::ViewOp>())
    root = view.getSource();
  auto alloc = root.getDefiningOp<tile::AllocOp>();
  if (!alloc && layout)
    return rearrangeTensor(call, tracer, buffer, *layout);
  if (!alloc)
    call.fail(Code::Unsupported, {}, "a swizzle of a global tensor is not supported");
  // How a reducer's partial results are shared out, and the order of a private array, change no result.
  else if (alloc->hasAttr(tile::reducerAttr) || buffer.scope == tile::Scope::Local)
    return;
  else if (root != buffer.value || (isFragment && buffer.storage))
    alloc->setAttr(tile::unfollowedAttr, tracer.builder.getUnitAttr());
  else if (isFragment)
    applyHints(alloc, holdersAttribute(call, tracer, *layout));
  else if (swizzle)
    setPanels(alloc, swizzle->panelBytes);
  else
    rearrangeShared(call, tracer, buffer, alloc, *layout);
}

} // namespace

Value annotateLayout(Call &call) {
  auto *layouts = call["layout_map"].as<python::Dict>();
  if (!layouts)
    return call.mismatch("layout_map", "a dict from buffers to layouts");
  Tracer *tracer = statementTracer(call);
  if (!tracer)
    return {};
  for (auto [key, value] : std::vector(layouts->entries)) {
    auto *buffer = key.as<Buffer>();
    if (!buffer || !buffer->lifetime->isOpen)
      return call.mismatch("layout_map", "a dict from this kernel's buffers to layouts");
    if (value.typeName() == "function")
      value = call.python.call(*findBuiltin(call.python, layoutFunctions(), "Layout"),
                               {{*buffer->attribute(call.python, "shape")}, {value}});
    if (call.check(value))
      annotate(call, *tracer, *buffer, value);
  }
  return {};
}

llvm::SmallVector<mlir::NamedAttribute, 2> layoutHintsOf(Call &call) {
  llvm::SmallVector<mlir::NamedAttribute, 2> hints;
  Tracer *tracer = activeTracer(call.python);
  auto *layout = call["loop_layout"].as<FunctionLayout>();
  if (call.has("loop_layout") && !(layout && layout->thread))
    call.mismatch("loop_layout", "a `T.Fragment`");
  else if (layout && tracer)
    hints.push_back(holdersAttribute(call, *tracer, *layout));
  if (int64_t width = call.has("coalesced_width") ? call.integer("coalesced_width") : 0; width > 0 && tracer)
    hints.emplace_back(tile::coalescedWidthAttr,
                       tracer->builder.getI64IntegerAttr(static_cast<int64_t>(llvm::MinAlign(width, 64))));
  return hints;
}

void applyHintsToCopy(Call &call, Tracer &tracer) {
  mlir::Block::iterator end = tracer.builder.getInsertionPoint();
  if (end != tracer.builder.getInsertionBlock()->begin() && mlir::isa<tile::CopyOp, tile::ParallelOp>(*std::prev(end)))
    applyHints(&*std::prev(end), layoutHintsOf(call));
}

std::pair<Buffer *, ExprList> Tracer::place(Buffer &buffer, ArrayRef<Expr *> indices) {
  if (buffer.scope == tile::Scope::Tmem)
    python.fail(Code::TypeMismatch,
                "`" + buffer.name +
                    "` is in tensor memory, which is not reached by element: use `T.copy` and a fragment");
  Buffer *storage = buffer.storage;
  if (!storage || buffer.safeValue)
    return {storage ? storage : &buffer, ExprList(indices)};
  auto *layout = buffer.placement.as<FunctionLayout>();
  if (!layout)
    return {storage, reshapeIndices(exprs, indices, buffer.shape, storage->shape)};
  ExprList placed = layout->placeOf(exprs, indices);
  // What is outside a tensor must stay outside its storage. An index that keeps its own axis does so by itself.
  for (auto [index, size, variable] : llvm::zip_equal(indices, buffer.shape, layout->variables)) {
    if (buffer.scope != tile::Scope::Global || llvm::is_contained(layout->place, variable))
      continue;
    if (index->bounds.low < 0)
      placed[0] = exprs.select(exprs.apply(Operation::Less, index, Integer{0}), exprs.integer(-1), placed[0]);
    if (index->bounds.high >= size->bounds.low)
      placed[0] = exprs.select(exprs.apply(Operation::Less, index, size), placed[0], exprs.integer(-1));
  }
  return {storage, placed};
}

} // namespace tw::language
