// Turns what is left of copies and fills into parallel loops, and gives each mma its operands in registers.
// After this, layouts and vector widths need to be worked out for parallel loops only.
#include "ir/Scalars.h"
#include "passes/Gemms.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// Two parts of one buffer may overlap, and the copy reads all of its source before it writes.
void separateOverlap(tile::CopyOp copy) {
  tile::RegionOp source = tile::regionOf(copy.getSource());
  if (facts::rootOf(source) != facts::rootOf(copy.getDest()) ||
      source.getBufferType().getScope() == tile::Scope::Global)
    return;
  ir::Builder builder(copy.getLoc(), copy);
  Value held = wholeOf(builder, createBuffer(builder, facts::nameOf(source) + ".held", source.getSqueezedShape(),
                                             source.getBufferType().getDType(), tile::Scope::Fragment));
  tile::CopyOp::create(builder, source, held, false);
  copy.getSourceMutable().set(held);
}

void expandCopy(tile::CopyOp copy) {
  ir::Builder builder(copy.getLoc(), copy);
  tile::RegionOp source = tile::regionOf(copy.getSource());
  tile::RegionOp dest = tile::regionOf(copy.getDest());
  tile::ParallelOp loop = createParallel(builder, dest.getSqueezedShape(), [&](ValueRange at) {
    // A tile's rows may run over several axes of the source.
    SmallVector<Value> from(at);
    for (SmallVector<int64_t, 4> shape = source.getSqueezedShape(); from.size() < shape.size();) {
      int64_t extent = shape[shape.size() - from.size()];
      ir::Int row(builder, from.front());
      from.front() = row % extent;
      from.insert(from.begin(), row / extent);
    }
    Value value = ir::createCast(builder, copy.getLoc(), loadFromRegion(builder, source, from),
                                 source.getBufferType().getDType(), dest.getBufferType().getDType());
    storeToRegion(builder, value, dest, at);
  });
  loop.setLayoutAttr(copy.getLayoutAttr());
  loop->setDiscardableAttrs(copy->getDiscardableAttrDictionary());
  copy.erase();
}

void expandFill(tile::FillOp fill) {
  ir::Builder builder(fill.getLoc(), fill);
  tile::RegionOp dest = tile::regionOf(fill.getDest());
  createParallel(builder, dest.getSqueezedShape(),
                 [&](ValueRange at) { storeToRegion(builder, fill.getValue(), dest, at); });
  fill.erase();
}

} // namespace

void expandTileOps(tile::LaunchOp launch, PassContext &) {
  expandGemms(launch);
  llvm::for_each(collect<tile::CopyOp>(launch), separateOverlap);
  llvm::for_each(collect<tile::CopyOp>(launch), expandCopy);
  llvm::for_each(collect<tile::FillOp>(launch), expandFill);
}

} // namespace tw::passes
