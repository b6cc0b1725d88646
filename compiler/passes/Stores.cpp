#include "passes/Stores.h"

#include "passes/Rewrite.h"
#include "passes/Tma.h"

using namespace mlir;

namespace tw::passes {

std::string obstacleToTmaStore(tile::CopyOp copy, const layout::SharedLayout &tile, DType dtype,
                               const PassContext &context) {
  std::string obstacle = obstacleToTma(copy, tile, dtype, context);
  if (!obstacle.empty())
    return obstacle;
  auto launch = copy->getParentOfType<tile::LaunchOp>();
  Value tensor = facts::rootOf(copy.getDest());
  for (const facts::Access &access : facts::accessesOf(launch))
    if (access.root == tensor && access.op() != copy)
      return llvm::formatv("the kernel touches `{0}` elsewhere too", facts::nameOf(copy.getDest()));
  return "";
}

void replaceByTmaStore(tile::CopyOp copy, Value source, PassContext &context, StringRef reason) {
  context.note(Note::Kind::Copy, copy.getLoc(),
               describeTma("store", sharedLayoutOf(tile::regionOf(source).getBuffer())), reason.str());
  ir::Builder builder(copy.getLoc(), copy);
  tile::TmaStoreOp::create(builder, source, copy.getDest());
  copy.erase();
}

std::optional<layout::SharedLayout> stagingTileOf(tile::CopyOp copy, const PassContext &context) {
  tile::RegionOp source = tile::regionOf(copy.getSource());
  tile::BufferType dest = tile::regionOf(copy.getDest()).getBufferType();
  if (source.getBufferType().getScope() != tile::Scope::Fragment || dest.getScope() != tile::Scope::Global ||
      pipelineAround(copy))
    return std::nullopt;
  layout::SharedLayout tile{source.getSqueezedShape(), bytesOf(dest.getDType())};
  tile.panelBytes = layout::SharedLayout::widestPanelBytes(tile.shape, tile.elementBytes);
  if (tile.panelBytes == 0 || !obstacleToTmaStore(copy, tile, dest.getDType(), context).empty())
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
