// A float32 tile that only ever holds a tensor's 16-bit floats holds them as they are, and is widened where it is read.
// Its loads then convert nothing, so they can be asynchronous, and it takes half of the shared memory.
#include "ir/Scalars.h"
#include "passes/Latency.h"
#include "passes/Rewrite.h"
#include "passes/SourceTiles.h"
#include "passes/Tiles.h"

using namespace mlir;

namespace tw::passes {
namespace {

tile::BufferType typeOf(Value region) { return tile::regionOf(region).getBufferType(); }

/// The dtype of all that is put into the tile, if only whole loads in pipelined loops do so and only threads read it.
std::optional<DType> sourceTypeOf(tile::AllocOp tile, ArrayRef<facts::Access> accesses) {
  std::optional<DType> found;
  for (const facts::Access &access : accesses) {
    if (access.root != tile || isa<tile::LoadOp>(access.op()))
      continue;
    auto copy = dyn_cast<tile::CopyOp>(access.op());
    if (copy && !access.writes && typeOf(copy.getDest()).getScope() == tile::Scope::Fragment)
      continue;
    if (!copy || !access.writes || copy.getAsync() || !pipelineAround(copy) ||
        !tile::regionOf(copy.getDest()).isWhole() || typeOf(copy.getSource()).getScope() != tile::Scope::Global ||
        (found && found != typeOf(copy.getSource()).getDType()))
      return std::nullopt;
    found = typeOf(copy.getSource()).getDType();
  }
  return found;
}

void narrow(tile::AllocOp tile, DType dtype) {
  tile->getResult(0).setType(
      tile::BufferType::get(tile.getContext(), tile.getType().getShape(), dtype, tile::Scope::Shared));
  for (Operation *user : llvm::to_vector(tile->getUsers())) {
    if (!isa<tile::LoadOp>(user))
      continue;
    Value value = user->getResult(0);
    SmallVector<OpOperand *> uses(llvm::make_pointer_range(value.getUses()));
    value.setType(tile.getType().getValueType());
    OpBuilder builder(user->getContext());
    builder.setInsertionPointAfter(user);
    Value wide = ir::createCast(builder, user->getLoc(), value, dtype, DType::Float32);
    for (OpOperand *use : uses)
      use->set(wide);
  }
}

} // namespace

void narrowTiles(tile::LaunchOp launch, PassContext &context) {
  if (context.tuning.choice("resize").value_or(keepsSourceTiles() ? 0 : 2) == 0)
    return;
  SmallVector<facts::Access> accesses;
  for (tile::AllocOp tile : collect<tile::AllocOp>(launch)) {
    if (tile.getType().getScope() != tile::Scope::Shared || tile.getType().getDType() != DType::Float32 ||
        tile.getSwizzled() || !tile->getDiscardableAttrs().empty() || facts::hasViews(tile))
      continue;
    if (accesses.empty())
      accesses = facts::accessesOf(launch);
    std::optional<DType> dtype = sourceTypeOf(tile, accesses);
    // What is too large as the author wrote it stays so.
    if ((dtype != DType::Float16 && dtype != DType::BFloat16) ||
        sharedBytesOf(launch) > context.gpu.maxSharedBytesPerBlock())
      continue;
    narrow(tile, *dtype);
    context.note(Note::Kind::Schedule, launch.getLoc(),
                 llvm::formatv("`{0}` holds {1}, not float32", tile.getName(), nameOf(*dtype)),
                 "its loads then convert nothing; `--schedule resize=0` keeps yours");
  }
}

} // namespace tw::passes
