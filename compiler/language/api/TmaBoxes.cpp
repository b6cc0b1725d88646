// Blackwell's TMA copies whose boxes the author names: four chosen rows, and loads by a tensor map in a pair.
#include "ir/BlackwellForms.h"
#include "ir/LayoutHints.h"
#include "language/api/Blackwell.h"
#include "language/api/Copies.h"

namespace tw::language {
namespace {

using blackwell::gatheredRows;
using tile::Scope;

/// TMA decides how the rows lie, so a layout of the author's own that nothing has relied on yet is given up.
void dropLayout(Buffer &rows) {
  mlir::Operation *alloc = rows.value.getDefiningOp();
  if (!rows.storage || !rows.storage->value.use_empty() || !alloc->removeAttr(tile::supersededAttr))
    return;
  mlir::UnitAttr mark = mlir::UnitAttr::get(alloc->getContext());
  alloc->setAttr(tile::unfollowedAttr, mark);
  rows.storage->value.getDefiningOp()->setAttr(tile::supersededAttr, mark);
  rows.storage = nullptr;
  rows.placement = {};
}

/// Each row is a copy of its own until the four are lowered.
template <bool IsLoad>
Value moveRows(Call &call) {
  Region *tensor = needsTmem(call) ? regionArgument(call, IsLoad ? "src" : "dst") : nullptr;
  Region *rows = tensor ? regionArgument(call, IsLoad ? "dst" : "src") : nullptr;
  if (!rows)
    return {};
  dropLayout(rows->buffer);
  Values chosen = call.items("rows");
  if (tensor->buffer.scope != Scope::Global || tensor->form != Region::Form::Whole || tensor->extents.size() != 2)
    call.mismatch(IsLoad ? "src" : "dst", "a matrix in global memory");
  else if (rows->buffer.scope != Scope::Shared || rows->buffer.dtype != tensor->buffer.dtype || !rows->isStatic() ||
           rows->extents.size() != 2 || rows->extents[0]->index() != gatheredRows)
    call.mismatch(IsLoad ? "dst" : "src", "a shared tile of four rows, of the matrix's dtype");
  else if (chosen.size() != gatheredRows)
    call.mismatch("rows", "four indices");
  else if (tensor->buffer.storage || rows->buffer.storage)
    call.fail(Code::Unsupported, {}, "`" + call.name + "` is supported only with no layout");
  Expr *column = indexArgument(call, "col");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  auto [barriers, index] = IsLoad ? barrierArgument(call, *tracer, "barrier") : std::pair<mlir::Value, mlir::Value>();
  rows->extents[0] = tracer->exprs.integer(1);
  tensor->extents = rows->extents;
  for (auto [number, row] : llvm::enumerate(chosen)) {
    tensor->offsets = {indexOf(call, row, call.nodeOf("rows"), "a row"), column};
    if (call.failure)
      return {};
    mlir::Value global = tracer->emit(*tensor);
    mlir::Value shared = tracer->emit(*rows);
    mlir::Operation *copy = nullptr;
    if (IsLoad)
      copy = tile::TmaLoadOp::create(tracer->builder, tracer->here(), global, shared, barriers, index, false, 0);
    else
      copy = tile::TmaStoreOp::create(tracer->builder, tracer->here(), shared, global, true, tile::Combiner::Replace);
    copy->setAttr(blackwell::rowAttr, tracer->builder.getI64IntegerAttr(static_cast<int64_t>(number)));
    rows->offsets[0] = tracer->exprs.apply(Operation::Add, rows->offsets[0], 1);
  }
  return {};
}

Value bytesOfRows(Call &call) {
  int64_t columns = call.integer("K_box");
  return Value::integer(Integer{gatheredRows} * columns * bitsOf(dtypeArgument(call, "dtype")) / 8);
}

class TensorMap final : public python::Object {
public:
  TensorMap(Buffer &tensor, ExprList box) : tensor(tensor), box(std::move(box)) {}
  std::string typeName() const override { return "tensor map"; }

  Buffer &tensor;
  const ExprList box;
};

/// After the tensor come its sizes, its strides in bytes, the box and the steps within it, each from the innermost axis
/// out, and then the interleave, the swizzle, the L2 promotion and the fill.
Value createMap(Call &call) {
  auto rank = static_cast<size_t>(call.integer("rank"));
  auto *source = call["tensor"].as<Buffer>();
  auto declared = source && source->lifetime->isOpen ? source->value.getDefiningOp<tile::TensorOp>() : nullptr;
  Tracer *tracer = activeTracer(call.python);
  if (!declared || !tracer || source->storage || isSubByte(source->dtype))
    return call.fail(Code::Unsupported, "tensor", "`" + call.name + "` is supported only on a whole, plain tensor");
  if (rank < 1 || rank > 5 || call.rest.size() != 4 * rank + 4)
    return call.fail(Code::BadCall, {}, "`" + call.name + "` takes a rank from 1 to 5, and 7 + 4 * rank arguments");
  auto list = [&](size_t which) {
    ExprList numbers;
    for (const python::Argument &number : llvm::reverse(ArrayRef(call.rest).slice(which * rank, rank)))
      numbers.push_back(indexOf(call, number.value, number.node, "a size"));
    return numbers;
  };
  TensorType type;
  type.dtype = source->dtype;
  type.shape = list(0);
  for (Expr *bytes : list(1))
    type.strides.push_back(tracer->exprs.apply(Operation::FloorDiv, bytes, bytesOf(type.dtype)));
  type.strides.back() = tracer->exprs.integer(1);
  if (!llvm::all_of(list(3), [](Expr *step) { return step->index() == 1; }) ||
      !llvm::all_of(list(2), [](Expr *extent) { return extent->index() > 0; }) ||
      call.rest[4 * rank].value.index() != 0 || call.rest.back().value.index() != 0)
    call.fail(Code::Unsupported, {},
              "a tensor map is supported only with a static, dense box that is filled with zeros");
  if (call.failure)
    return {};
  Value tensor = tracer->declareTensor(*call.python.make<Pointer>(declared.getPointer()), type);
  return tensor.as<Buffer>() ? call.python.make<TensorMap>(*tensor.as<Buffer>(), list(2)) : tensor;
}

/// The box goes to the elements of the tile from the given one on. The author tells the leader's barrier of its bytes.
Value loadInPair(Call &call) {
  auto *map = call["descriptor"].as<TensorMap>();
  if (!needsTmem(call) || !map)
    return call.mismatch("descriptor", "a result of `T.create_tma_descriptor`");
  if (call.rest.size() != map->box.size() + 1)
    return call.fail(Code::BadCall, {}, "`" + call.name + "` takes a coordinate for each axis, and an eviction policy");
  Region *source = toRegion(call.python, &map->tensor);
  Region *dest = regionArgument(call, "smem_addr");
  Tracer *tracer = tileTracer(call);
  if (!tracer)
    return {};
  source->extents = map->box;
  for (auto [offset, coordinate] : llvm::zip(llvm::reverse(source->offsets), call.rest))
    offset = indexOf(call, coordinate.value, coordinate.node, "a coordinate");
  llvm::SmallVector<size_t, 4> axes = source->wideAxes();
  bool fits = dest->buffer.scope == Scope::Shared && dest->buffer.dtype == map->tensor.dtype && !dest->buffer.storage &&
              axes.size() <= dest->extents.size() && llvm::product_of(tracer->launch->request->cluster) == 2;
  llvm::fill(dest->extents, tracer->exprs.integer(1));
  for (auto [axis, offset, extent, size] : llvm::zip(llvm::reverse(axes), llvm::reverse(dest->offsets),
                                                     llvm::reverse(dest->extents), llvm::reverse(dest->buffer.shape))) {
    extent = map->box[axis];
    fits = fits && offset->bounds.low + extent->bounds.low <= size->bounds.high;
  }
  if (!fits)
    return call.fail(Code::Unsupported, "smem_addr",
                     "`" + call.name + "` is supported only in a pair, into a box of a shared tile of the map's dtype");
  auto [barriers, index] = barrierArgument(call, *tracer, "mbarrier");
  if (call.failure)
    return {};
  mlir::Value from = tracer->emit(*source);
  tile::TmaLoadOp::create(tracer->builder, tracer->here(), from, tracer->emit(*dest), barriers, index, false, 0)
      ->setAttr(blackwell::toLeaderAttr, tracer->builder.getUnitAttr());
  return {};
}

const python::Builtin functions[] = {
    {"tma_gather4", "src, dst, col, rows, *, barrier, swizzle=, eviction_policy=, annotations=", moveRows<true>,
     demands},
    {"tma_scatter4", "src, dst, col, rows, *, swizzle=, eviction_policy=, annotations=", moveRows<false>, demands},
    {"tma_gather4_bytes", "K_box, dtype", bytesOfRows, demands},
    {"create_tma_descriptor", "data_type, rank, tensor, *sizes", createMap, demands},
    {"tma_load_2sm", "descriptor, mbarrier, smem_addr, *coordinates", loadInPair, demands},
};

} // namespace

ArrayRef<python::Builtin> tmaBoxFunctions() { return functions; }

} // namespace tw::language
