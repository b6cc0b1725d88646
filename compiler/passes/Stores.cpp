#include "passes/Stores.h"

#include "facts/Aliasing.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace tw::passes {

namespace {

/// Whether one run of the launch's body takes at most one of two ops.
bool areAlternatives(Operation *left, Operation *right) {
  Region *side = left->getParentRegion();
  while (!side->getParentOp()->isAncestor(right))
    side = side->getParentRegion();
  Operation *branch = side->getParentOp();
  return isa<scf::IfOp>(branch) && !side->isAncestor(right->getParentRegion()) &&
         !branch->getParentOfType<LoopLikeOpInterface>();
}

} // namespace

Obstacle obstacleToTmaStore(const TmaCopy &store, const PassContext &context) {
  Obstacle obstacle = store.obstacle(context);
  if (!obstacle.reason.empty() && obstacle.cure.empty())
    return obstacle;
  facts::Access own = facts::accessesOf(store.op).back();
  for (const facts::Access &access : facts::accessesOf(store.op->getParentOfType<tile::LaunchOp>()))
    if (facts::mayAlias(access, own) && access.op() != store.op && !facts::areDisjoint(access, own) &&
        !areAlternatives(access.op(), store.op))
      return {obstacle.reason.empty()
                  ? llvm::formatv("the kernel touches `{0}` elsewhere too", facts::nameOf(own.operand->get()))
                  : obstacle.reason};
  return obstacle;
}

void replaceByTmaStore(tile::CopyOp copy, Value source, PassContext &context, StringRef reason) {
  ir::Builder builder(copy.getLoc(), copy);
  commitToTma(tile::TmaStoreOp::create(builder, source, copy.getDest()), context, reason);
  copy.erase();
}

std::optional<layout::SharedLayout> stagingTileOf(tile::CopyOp copy, const PassContext &context) {
  tile::RegionOp source = tile::regionOf(copy.getSource());
  tile::BufferType dest = tile::regionOf(copy.getDest()).getBufferType();
  if (!llvm::is_contained({tile::Scope::Fragment, tile::Scope::Tmem}, source.getBufferType().getScope()) ||
      dest.getScope() != tile::Scope::Global || pipelineAround(copy))
    return std::nullopt;
  layout::SharedLayout tile{source.getSqueezedShape(), bytesOf(dest.getDType())};
  tile.panelBytes = layout::SharedLayout::widestPanelBytes(tile.shape, tile.elementBytes);
  if (tile.panelBytes == 0 || !obstacleToTmaStore(TmaCopy(copy, tile), context).reason.empty())
    return std::nullopt;
  return tile;
}

void stageStore(tile::CopyOp copy, const layout::SharedLayout &tile, PassContext &context) {
  ir::Builder builder(copy.getLoc(), copy);
  tile::AllocOp buffer = createBuffer(builder, facts::nameOf(copy.getSource()) + ".staged", tile.shape,
                                      tile::regionOf(copy.getDest()).getBufferType().getDType(), tile::Scope::Shared);
  buffer.setPanelBytes(tile.panelBytes);
  Value whole = wholeOf(builder, buffer);
  tile::CopyOp::create(builder, copy.getSource(), whole, false)->setAttr(attrs::why, builder.getStringAttr(""));
  replaceByTmaStore(copy, whole, context, "through shared memory, since a tensor-core fragment holds no whole rows");
}

} // namespace tw::passes
