// A slot that a peer also fills is empty only once both blocks have read it. And since a block must outlive its peer's
// arrivals, its producer ends by waiting until every such slot is empty.
#include "passes/Cursor.h"
#include "passes/Multicast.h"

using namespace mlir;

namespace tw::passes {
namespace {

/// The producer's wait for the slot that the load fills.
tile::AwaitOp awaitBefore(tile::TmaLoadOp load) {
  Operation *op = load;
  while (op && !isa<tile::AwaitOp>(op))
    op = op->getPrevNode();
  return cast_if_present<tile::AwaitOp>(op);
}

void shareRing(tile::AllocOp empty, ArrayRef<tile::AwaitOp> awaits) {
  auto producer = awaits.front()->getParentOfType<tile::RoleOp>();
  auto builder = ir::Builder::atBlockBegin(producer.getLoc(), producer.getBody());
  empty->setAttr(attrs::paired, builder.getUnitAttr());
  int64_t slots = empty.getType().getShape().front();
  Cursor cursor(builder, empty.getName() + ".next", slots, 1);
  for (tile::AwaitOp await : awaits) {
    builder.setInsertionPointAfter(await);
    cursor.advance(builder);
  }
  builder.setInsertionPointToEnd(producer.getBody());
  for (int64_t waited = 0; waited < slots; ++waited) {
    Value slot = cursor.slot(builder);
    tile::AwaitOp::create(builder, empty, slot, cursor.phase(builder));
    cursor.advance(builder);
  }
}

} // namespace

void shareRings(tile::LaunchOp launch, PassContext &context) {
  if (!launch->hasAttr(attrs::paired))
    return;
  launch.setCluster(ArrayRef<int32_t>{blocksInPair, 1, 1});
  SetVector<Operation *> shared;
  SetVector<Value> rings;
  for (tile::TmaLoadOp load : collect<tile::TmaLoadOp>(launch)) {
    if (!load->hasAttr(attrs::paired))
      continue;
    tile::AwaitOp await = awaitBefore(load);
    if (!await)
      return (void)context.fail(Code::InternalError, load.getLoc(), "a multicast does not wait for its slot");
    shared.insert(await);
    rings.insert(await.getBarriers());
  }
  for (Value empty : rings) {
    SmallVector<tile::AwaitOp> awaits;
    for (Operation *user : empty.getUsers()) {
      if (shared.contains(user))
        awaits.push_back(cast<tile::AwaitOp>(user));
      else if (!isa<tile::ArriveOp>(user))
        return (void)context.fail(Code::InternalError, user->getLoc(), "a ring is only partly shared by two blocks");
    }
    shareRing(facts::allocOf(empty), awaits);
  }
}

} // namespace tw::passes
