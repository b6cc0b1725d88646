#include "language/Outgrown.h"

#include "ir/Location.h"
#include "ir/Scalars.h"

#include "llvm/ADT/StringExtras.h"

namespace tw::language {
namespace {

using Shape = llvm::SmallVector<int64_t, 4>;

/// Empty unless the op is a load or a store whose every index is a parallel loop's variable.
Shape extentsReachedBy(mlir::Operation *op) {
  if (!mlir::isa<tile::LoadOp, tile::StoreOp>(op))
    return {};
  Shape extents;
  for (mlir::Value index : op->getOperands().drop_front(mlir::isa<tile::LoadOp>(op) ? 1 : 2)) {
    auto variable = mlir::dyn_cast<mlir::BlockArgument>(index);
    auto loop = variable ? mlir::dyn_cast<tile::ParallelOp>(variable.getOwner()->getParentOp()) : nullptr;
    std::optional<int64_t> extent = loop ? ir::constantOf(loop.getExtents()[variable.getArgNumber()]) : std::nullopt;
    if (!extent)
      return {};
    extents.push_back(*extent);
  }
  return extents;
}

std::string describe(ArrayRef<int64_t> shape) {
  return "(" + llvm::join(llvm::map_range(shape, llvm::itostr), ", ") + (shape.size() == 1 ? ",)" : ")");
}

} // namespace

void growOutgrownFragments(Interpreter &python, tile::LaunchOp launch, const python::Site &site) {
  for (tile::AllocOp alloc : launch.getOps<tile::AllocOp>()) {
    tile::BufferType type = alloc.getType();
    if (type.getScope() != tile::Scope::Fragment || alloc->use_empty() || alloc.getLayoutAttr())
      continue;
    Shape reached = extentsReachedBy(*alloc->user_begin());
    // A store under a condition may be what keeps the loop inside the declared shape.
    auto agrees = [&](mlir::Operation *user) {
      return mlir::isa<tile::ParallelOp>(user->getParentOp()) && extentsReachedBy(user) == reached;
    };
    if (reached.empty() || llvm::equal(reached, type.getShape()) ||
        !llvm::equal(reached, type.getShape(), std::greater_equal()) || !llvm::all_of(alloc->getUsers(), agrees))
      continue;
    if (Diagnostic *finding = python.warn(Code::OutOfBounds,
                                          "`" + alloc.getName() + "` is " + describe(type.getShape()) +
                                              ", but every loop that uses it covers " + describe(reached) +
                                              "\nTilewright gives it that shape. In TileLang its elements may alias.",
                                          site))
      finding->range = ir::originOf(alloc.getLoc()).range;
    alloc.getResult().setType(tile::BufferType::get(type.getContext(), reached, type.getDType(), type.getScope()));
  }
}

} // namespace tw::language
