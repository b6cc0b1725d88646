// Lets each warp hand TMA the part of a tile that it wrote itself, so that no barrier stands around the store.
#include "ir/Roles.h"
#include "passes/Rewrite.h"
#include "passes/Tma.h"
#include "passes/schedule/Offsets.h"
#include "passes/schedule/Schedule.h"

#include "llvm/ADT/MapVector.h"

#include <span>

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

using namespace schedule;
using layout::Coordinates;

/// More and smaller boxes than this cost TMA more than the barriers do.
constexpr size_t maxBoxesOfWarp = 8;
constexpr int64_t leastBoxBytes = 1024;

struct Box {
  Coordinates origin, extents;
  bool operator==(const Box &) const = default;
};

/// The boxes of warp 0, and how far they move with each digit of the warp's index.
struct Shares {
  SmallVector<Box> boxes;
  SmallVector<std::pair<layout::Digit, Coordinates>> steps;
  bool operator==(const Shares &) const = default;
};

/// The runs of coordinates along an axis, as their starts and lengths, that a warp holds.
SmallVector<std::pair<int64_t, int64_t>> runsOf(const layout::Axis &axis, int64_t warp) {
  SmallVector<std::pair<int64_t, int64_t>> runs = {{0, 1}};
  int64_t weight = 1;
  for (const layout::Digit &digit : axis.digits) {
    if (digit.isThread() && digit.stride >= warpSize) {
      for (auto &run : runs)
        run.first += digit.valueAt(warp * warpSize) * weight;
    } else if (runs.size() == 1 && runs[0].second == weight) {
      runs[0].second *= digit.extent;
    } else {
      for (size_t count = runs.size(), at = count; at < count * digit.extent; ++at)
        runs.emplace_back(runs[at - count].first + weight, runs[0].second);
    }
    weight *= digit.extent;
  }
  return runs;
}

/// Empty if what the warp writes is not a few boxes.
SmallVector<Box> boxesOf(const layout::Layout &layout, ArrayRef<Offsets> indices, int64_t warp) {
  SmallVector<Box> boxes = {{Coordinates(indices.size(), 0), Coordinates(indices.size(), 1)}};
  int64_t elements = 1;
  for (auto [variable, axis] : llvm::enumerate(layout.axes())) {
    SmallVector<std::pair<int64_t, int64_t>> runs = runsOf(axis, warp);
    if (boxes.size() * runs.size() > maxBoxesOfWarp)
      return {};
    elements *= runs[0].second;
    for (const Box &old : std::exchange(boxes, {}))
      for (auto [start, length] : runs) {
        Box &box = boxes.emplace_back(old);
        for (auto [index, origin, extent] : llvm::zip_equal(indices, box.origin, box.extents)) {
          auto [low, high] = std::ranges::minmax(std::span(index.tables[variable]).subspan(start, length));
          origin += low;
          extent += high - low;
        }
      }
  }
  auto isFull = [&](const Box &box) { return llvm::product_of(box.extents) == elements; };
  return llvm::all_of(boxes, isFull) ? boxes : SmallVector<Box>();
}

/// Whether each thread digit reads either the lane or the warp.
bool partsAtWarps(const layout::Layout &layout) {
  return llvm::all_of(layout.axes(), [](const layout::Axis &axis) {
    return llvm::all_of(axis.digits, [](const layout::Digit &digit) {
      return !digit.isThread() || digit.stride % warpSize == 0 || warpSize % (digit.stride * digit.extent) == 0;
    });
  });
}

std::optional<Shares> sharesOf(tile::StoreOp store) {
  auto loop = dyn_cast<tile::ParallelOp>(store->getParentOp());
  if (!loop || !loop.getLayoutAttr() || loop->hasAttr(attrs::via) || loop->hasAttr(attrs::eachThread))
    return std::nullopt;
  const layout::Layout &layout = loop.getLayoutAttr().getValue();
  if (layout.replication() != 1 || layout.isMasked() || !partsAtWarps(layout))
    return std::nullopt;
  SmallVector<Offsets> indices;
  for (auto [index, size] : llvm::zip_equal(store.getIndices(), store.getBuffer().getType().getShape())) {
    std::optional<Offsets> offsets = Offsets::of(index, loop);
    if (!offsets || offsets->largest() + 1 != size || !facts::Indices().rangeOf(index).isWithin(0, size - 1))
      return std::nullopt;
    indices.push_back(*offsets);
  }
  Shares shares{fillsBox(indices) ? boxesOf(layout, indices, 0) : SmallVector<Box>()};
  if (shares.boxes.empty())
    return std::nullopt;
  for (const layout::Axis &axis : layout.axes())
    for (const layout::Digit &digit : axis.digits)
      if (digit.isThread() && digit.stride >= warpSize) {
        SmallVector<Box> moved = boxesOf(layout, indices, digit.stride / warpSize);
        if (moved.empty())
          return std::nullopt;
        shares.steps.emplace_back(digit, moved[0].origin);
      }
  for (int64_t warp = 0; warp < layout.threads() / warpSize; ++warp) {
    SmallVector<Box> expected = shares.boxes;
    for (Box &box : expected)
      for (auto &[digit, step] : shares.steps)
        for (auto [origin, distance] : llvm::zip_equal(box.origin, step))
          origin += digit.valueAt(warp * warpSize) * distance;
    if (expected != boxesOf(layout, indices, warp))
      return std::nullopt;
  }
  return shares;
}

/// Stores of one tile that overlap must land in order, and other warps may make the next.
bool mayOvertake(tile::TmaStoreOp store, tile::LaunchOp launch) {
  for (Operation *op = store->getParentOp(); op != launch; op = op->getParentOp())
    if (isa<LoopLikeOpInterface>(op) && !(launch.getResident() && op->getParentOp() == consumerOf(launch)))
      return store.getCombiner() != tile::Combiner::Sum;
  return false;
}

/// Puts a store for each box before `whole`, and gives them.
SmallVector<tile::TmaStoreOp> createParts(tile::TmaStoreOp whole, const Shares &shares) {
  ir::Builder builder(whole.getLoc(), whole);
  Value thread = tile::ThreadIdOp::create(builder);
  Int first = Int(builder, thread) - ir::threadsOf(whole).first;
  // Through a shuffle, ptxas knows that the index is uniform.
  Int warp(builder, tile::ShuffleOp::create(builder, first / warpSize, Int(builder, 0)));
  tile::RegionOp dest = tile::regionOf(whole.getDest());
  SmallVector<tile::TmaStoreOp> parts;
  for (const Box &box : shares.boxes) {
    SmallVector<Value> origin;
    SmallVector<Value> offsets(dest.getOffsets());
    SmallVector<int64_t> extents(dest.getExtents());
    size_t axis = 0;
    for (auto [position, size] : llvm::enumerate(tile::regionOf(whole.getSource()).getExtents())) {
      Int start(builder, box.origin[position]);
      for (const auto &[digit, step] : shares.steps)
        start = start + warp / (digit.stride / warpSize) % digit.extent * step[position];
      origin.push_back(start);
      if (size == 1)
        continue;
      while (dest.getExtents()[axis] == 1)
        ++axis;
      offsets[axis] = Int(builder, offsets[axis]) + start.resize(offsets[axis].getType().getIntOrFloatBitWidth());
      extents[axis++] = box.extents[position];
    }
    Value source = tile::RegionOp::create(builder, facts::rootOf(whole.getSource()), origin, box.extents);
    parts.push_back(cast<tile::TmaStoreOp>(builder.clone(*whole)));
    builder.setInsertionPoint(parts.back());
    parts.back()->setOperands({source, tile::RegionOp::create(builder, dest.getBuffer(), offsets, extents)});
    parts.back()->setAttr(attrs::byWarp, builder.getUnitAttr());
    builder.setInsertionPoint(whole);
  }
  return parts;
}

bool isWorthIt(tile::TmaStoreOp part, size_t parts, const PassContext &context) {
  TmaCopy copy(part);
  std::optional<TmaBoxes> boxes = copy.obstacle(context).reason.empty() ? copy.boxes() : std::nullopt;
  // Extents of 1 would no longer pair up with the tensor's axes.
  return boxes && !llvm::is_contained(copy.extents, 1) && boxes->origins.size() * parts <= maxBoxesOfWarp &&
         copy.bytes() / std::ssize(boxes->origins) >= leastBoxBytes;
}

void splitStoresOf(ArrayRef<facts::Access> accesses, tile::LaunchOp launch, PassContext &context) {
  SmallVector<tile::TmaStoreOp> wholes;
  SmallVector<Operation *> writers;
  std::optional<Shares> shares;
  Operation *firstUser = accesses.front().op()->getParentOp();
  ir::ThreadRange threads = ir::threadsOf(accesses.front().op());
  for (const facts::Access &access : accesses) {
    auto whole = dyn_cast<tile::TmaStoreOp>(access.op());
    auto store = dyn_cast<tile::StoreOp>(access.op());
    if (ir::threadsOf(access.op()) != threads || !threads.isWholeWarps() || threads.count == warpSize)
      return;
    if (whole && !whole.getAwaitedByHand() && !whole->hasAttr(attrs::bulk) && !mayOvertake(whole, launch) &&
        tile::regionOf(whole.getSource()).isWhole()) {
      wholes.push_back(whole);
      continue;
    }
    std::optional<Shares> own = store ? sharesOf(store) : std::nullopt;
    if (!own || (shares && own != shares))
      return;
    shares = own;
    writers.push_back(store->getParentOp());
  }
  if (!shares || wholes.empty())
    return;
  SmallVector<tile::TmaStoreOp> parts;
  for (tile::TmaStoreOp whole : wholes)
    llvm::append_range(parts, createParts(whole, *shares));
  bool splits =
      llvm::all_of(parts, [&](tile::TmaStoreOp part) { return isWorthIt(part, shares->boxes.size(), context); });
  for (size_t at = 0; splits && at < parts.size(); at += shares->boxes.size()) {
    ir::Builder builder(parts[at].getLoc(), parts[at]);
    tile::FenceOp::create(builder);
    tile::SyncWarpOp::create(builder);
    context.note(Note::Kind::Copy, parts[at].getLoc(), "each warp stores its part", "so no warp waits for another");
  }
  for (tile::TmaStoreOp unused : splits ? wholes : parts)
    unused.erase();
  for (Operation *writer : splits ? writers : SmallVector<Operation *>()) {
    ir::Builder builder(writer->getLoc(), writer);
    facts::allocOf(parts.front().getSource())->setAttr(attrs::byWarp, builder.getUnitAttr());
    if (writer == firstUser && !writer->getParentOfType<LoopLikeOpInterface>())
      continue;
    tile::WaitOp::create(builder, tile::Queue::Stores, 0, ValueRange());
    tile::SyncWarpOp::create(builder);
  }
}

} // namespace

void storeByWarps(tile::LaunchOp launch, PassContext &context) {
  if (!context.gpu.hasWgmma() || !consumerOf(launch) || !context.tuning.choice("warp-stores").value_or(1))
    return;
  llvm::MapVector<Value, SmallVector<facts::Access>> byTile;
  for (tile::TmaStoreOp store : collect<tile::TmaStoreOp>(launch))
    if (tile::AllocOp tile = facts::allocOf(store.getSource()); !facts::hasViews(tile) && !tile.getSlots())
      byTile[tile];
  for (const facts::Access &access : facts::accessesOf(launch))
    if (byTile.contains(access.root))
      byTile[access.root].push_back(access);
  for (auto &[tile, accesses] : byTile)
    splitStoresOf(accesses, launch, context);
}

} // namespace tw::passes
