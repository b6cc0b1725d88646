// Lets the first warp group keep in registers what it writes to shared memory for the others, and go on at once.
//
// The others wait for the tile at an mbarrier, and free it at another as soon as they have read it. So the groups drift
// apart: the first starts its next gemms while the others still multiply what it gave them.
#include "passes/schedule/HandOver.h"

#include "ir/Roles.h"
#include "passes/Cursor.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace tw::passes {
namespace {

constexpr ir::ThreadRange firstGroup{0, warpGroupSize};

/// The first group stores a whole tile, and then every group loads all of it into a fragment.
struct Relay {
  tile::StoreOp store;
  tile::ParallelOp writer, reader;
  tile::AllocOp fragment;
  Operation *firstUse = nullptr;

  Operation *role() const { return writer->getParentOp(); }
};

layout::Layout among(const layout::Layout &layout, int64_t threads) {
  return {SmallVector<layout::Axis, 2>(layout.axes()), threads};
}

/// The parallel loop in which an access reaches each element of its buffer once, or null.
tile::ParallelOp loopOver(const facts::Access &access) {
  auto loop = dyn_cast<tile::ParallelOp>(access.op()->getParentOp());
  bool isWhole = loop && loop.getLayoutAttr() && !loop.getLayoutAttr().getValue().isMasked() &&
                 access.operand->get() == access.root &&
                 llvm::equal(access.indices(), loop.getBody()->getArguments()) &&
                 llvm::equal(loop.getLayoutAttr().getValue().shape(), tile::bufferTypeOf(access.root).getShape());
  return isWhole ? loop : nullptr;
}

bool isHeldByEachGroup(const layout::Layout &layout) {
  return llvm::all_of(layout.axes(), [](const layout::Axis &axis) {
    return llvm::all_of(axis.digits, [](const layout::Digit &digit) {
      return !digit.isThread() || warpGroupSize % (digit.stride * digit.extent) == 0;
    });
  });
}

using AccessesByRoot = llvm::MapVector<Value, SmallVector<facts::Access>>;

std::optional<Relay> relayOf(ArrayRef<facts::Access> accesses, const AccessesByRoot &all) {
  if (accesses.size() != 2 || accesses[0].scope != tile::Scope::Shared || !isa<tile::LoadOp>(accesses[1].op()))
    return std::nullopt;
  Relay relay{dyn_cast<tile::StoreOp>(accesses[0].op()), loopOver(accesses[0]), loopOver(accesses[1])};
  if (!relay.store || !relay.writer || !relay.reader || !llvm::hasNItems(*relay.reader.getBody(), 2) ||
      !isa<tile::RoleOp>(relay.role()) || ir::threadsOf(relay.writer) != firstGroup ||
      relay.role()->getBlock() != relay.reader->getBlock() || !isa<scf::ForOp>(relay.reader->getParentOp()))
    return std::nullopt;
  auto keep = dyn_cast<tile::StoreOp>(relay.reader.getBody()->back());
  if (!keep || keep.getValue().getDefiningOp() != accesses[1].op() ||
      keep.getBuffer().getType().getScope() != tile::Scope::Fragment)
    return std::nullopt;
  relay.fragment = facts::allocOf(keep.getBuffer());
  ArrayRef<facts::Access> uses = all.find(relay.fragment)->second;
  const layout::Layout &layout = relay.reader.getLayoutAttr().getValue();
  if (uses.size() < 2 || uses.front().op() != keep || !loopOver(uses.front()) ||
      relay.fragment.getLayoutAttr() != relay.reader.getLayoutAttr() || layout.threads() <= warpGroupSize ||
      layout.threads() % warpGroupSize != 0 || !isHeldByEachGroup(layout) ||
      !among(layout, warpGroupSize).hasSameHolders(relay.writer.getLayoutAttr().getValue()))
    return std::nullopt;
  // The first group sets its copy earlier than the program does, so nothing may need the old one by then.
  Block *block = relay.reader->getBlock();
  for (const facts::Access &use : uses.drop_front()) {
    auto gemm = dyn_cast<tile::GemmOp>(use.op());
    if (!block->findAncestorOpInBlock(*use.op()) || (gemm && gemm.getAsync()))
      return std::nullopt;
  }
  relay.firstUse = block->findAncestorOpInBlock(*uses[1].op());
  return relay;
}

/// They are in the order of their writers, all of which come before the first use of any.
void handOver(MutableArrayRef<Relay> relays, PassContext &context) {
  Relay &first = relays.front();
  Relay &last = relays.back();
  ir::ThreadRange others{warpGroupSize, ir::threadsOf(first.reader).count - warpGroupSize};
  StringRef name = facts::nameOf(first.store.getBuffer());
  Operation *outermost = first.reader;
  while (!isa<tile::LaunchOp>(outermost->getParentOp()) && !outermost->getParentOp()->hasAttr(attrs::added))
    outermost = outermost->getParentOp();
  ir::Builder builder(first.writer.getLoc(), outermost);
  Cursor cursor(builder, name + ".handed", 1, 0);
  auto barrier = [&](StringRef suffix, ir::ThreadRange threads) {
    tile::AllocOp alloc = createBuffer(builder, name + suffix, 1, DType::Int64, tile::Scope::Shared);
    alloc.setArrivals(ArrayRef{static_cast<int32_t>(threads.count / warpSize)});
    return alloc;
  };
  Value full = barrier(".full", firstGroup);
  Value empty = barrier(".empty", others);

  builder.setInsertionPoint(first.writer);
  tile::AwaitOp::create(builder, empty, cursor.slot(builder), cursor.phase(builder) ^ 1);
  builder.setInsertionPointAfter(last.writer);
  tile::ArriveOp::create(builder, full, cursor.slot(builder), IntegerAttr());
  builder.setInsertionPointAfter(last.role());
  builder.setLoc(first.reader.getLoc());
  tile::RoleOp role = ir::createRole(builder, builder.getLoc(), others);
  cursor.advance(builder);
  builder.setInsertionPointToStart(role.getBody());
  tile::AwaitOp::create(builder, full, cursor.slot(builder), cursor.phase(builder));
  for (Relay &relay : relays) {
    const layout::Layout &layout = relay.reader.getLayoutAttr().getValue();
    SmallVector<Value> extents;
    for (int64_t extent : layout.shape())
      extents.push_back(ir::Int(builder, extent));
    relay.reader->setOperands(extents);
    relay.reader.setLayoutAttr(tile::LayoutAttr::get(builder.getContext(), among(layout, others.count)));
    relay.reader->moveBefore(role.getBody(), role.getBody()->end());
    OpBuilder inner(relay.store);
    tile::StoreOp::create(inner, relay.store.getLoc(), relay.store.getValue(), relay.fragment,
                          relay.store.getIndices());
    facts::allocOf(relay.store.getBuffer())->setAttr(attrs::handedOver, builder.getUnitAttr());
  }
  tile::ArriveOp::create(builder, empty, cursor.slot(builder), IntegerAttr());
  context.note(Note::Kind::Loop, role->getParentOp()->getLoc(), "the first warp group runs ahead of the others",
               llvm::formatv("it hands them `{0}`, keeps its own copy in registers, and goes on to its next gemms",
                             name.split('.').first));
}

} // namespace

void handOverTiles(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasWgmma() || collect<tile::RoleOp>(launch).size() < 2 || ir::synchronizesByHand(launch) ||
      context.tuning.choice("hand-over") == 0)
    return;
  AccessesByRoot accesses;
  for (const facts::Access &access : facts::accessesOf(launch))
    accesses[access.root].push_back(access);
  SmallVector<SmallVector<Relay>> groups;
  for (auto &[root, own] : accesses) {
    std::optional<Relay> relay = relayOf(own, accesses);
    if (!relay)
      continue;
    auto isStillUnused = [&](const Relay &other) {
      return other.role()->getBlock() == relay->role()->getBlock() && relay->role()->isBeforeInBlock(other.firstUse);
    };
    if (groups.empty() || !llvm::all_of(groups.back(), isStillUnused))
      groups.emplace_back();
    groups.back().push_back(*relay);
  }
  for (SmallVector<Relay> &group : groups)
    handOver(group, context);
}

} // namespace tw::passes
