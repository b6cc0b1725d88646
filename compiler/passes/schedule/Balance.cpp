#include "passes/schedule/Balance.h"

#include "ir/Scalars.h"
#include "passes/Pass.h"
#include "passes/Rewrite.h"

using namespace mlir;

namespace tw::passes::schedule {
namespace {

constexpr int64_t maxTiles = 1 << 17;
constexpr int64_t maxExtent = 2048;
/// A tile's start and end take about as long as this many trips, of which persistence hides most.
constexpr double edgeTrips = 2;

bool varies(Value value) {
  return facts::dependsOn(
      value, [](Value part) { return isa_and_present<tile::BlockIdOp, tile::LoadOp>(part.getDefiningOp()); });
}

/// The loop whose length differs between blocks, if nothing else about the loads does; null if none does.
std::optional<scf::ForOp> unevenLoopOf(tile::LaunchOp launch) {
  scf::ForOp uneven;
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch)) {
    SmallVector<Value> inputs = goesVia(copy, attrs::viaTma) ? facts::Fills::inputsOf(copy) : SmallVector<Value>(1);
    if (llvm::none_of(llvm::drop_begin(inputs), varies))
      continue;
    auto loop = dyn_cast<scf::ForOp>(copy->getParentOp());
    if (!loop || loop->getParentOp() != launch || (uneven && uneven != loop))
      return std::nullopt;
    uneven = loop;
  }
  return uneven;
}

/// The loop's trips at each place along one axis of the grid; empty if they follow anything else.
std::vector<int64_t> tripsAlong(tile::LaunchOp launch, scf::ForOp loop, unsigned axis, int64_t extent) {
  std::vector<int64_t> trips;
  SmallVector<std::pair<Value, int64_t>> indices;
  for (tile::BlockIdOp index : collect<tile::BlockIdOp>(launch))
    if (index.getAxis() == axis)
      indices.emplace_back(index, 0);
  for (int64_t place = 0; place < extent && extent <= maxExtent; ++place) {
    for (auto &index : indices)
      index.second = place;
    std::optional<int64_t> start = facts::evaluate(loop.getLowerBound(), indices);
    std::optional<int64_t> stop = facts::evaluate(loop.getUpperBound(), indices);
    if (!start || !stop)
      return {};
    trips.push_back(std::max<int64_t>(*stop - *start, 0));
  }
  return trips;
}

} // namespace

Balance balanceOf(tile::LaunchOp launch, int64_t blocks) {
  std::optional<scf::ForOp> loop = unevenLoopOf(launch);
  if (!loop || !*loop)
    return {.isEven = loop.has_value()};
  SmallVector<int64_t, 3> grid;
  for (Value extent : launch->getOperands())
    grid.push_back(std::min(ir::constantOf(extent).value_or(0), maxTiles));
  int64_t tiles = llvm::product_of(grid);
  if (llvm::any_of(grid, [](int64_t extent) { return extent < 1; }) || tiles >= maxTiles ||
      launch->hasAttr(attrs::tileGroup))
    return {};
  int64_t stride = 1;
  for (auto [axis, extent] : llvm::enumerate(grid)) {
    std::vector<int64_t> trips = tripsAlong(launch, *loop, axis, extent);
    if (trips.empty()) {
      stride *= extent;
      continue;
    }
    std::vector<double> forward(blocks);
    std::vector<double> alternating(blocks);
    for (int64_t tile = 0; tile < tiles; ++tile) {
      auto work = static_cast<double>(trips[tile / stride % extent]);
      forward[tile % blocks] += work;
      alternating[tile / blocks % 2 == 0 ? tile % blocks : blocks - 1 - tile % blocks] += work;
    }
    double longest = std::min(*llvm::max_element(forward), *llvm::max_element(alternating));
    // The hardware deals evenly, but for half of a long tile at the end.
    double byHardware = (llvm::sum_of(forward) + edgeTrips * static_cast<double>(tiles)) / static_cast<double>(blocks) +
                        static_cast<double>(*llvm::max_element(trips)) / 2;
    auto wholeRounds = tiles / blocks;
    return {longest + edgeTrips * static_cast<double>(wholeRounds) / 2 < byHardware,
            longest < *llvm::max_element(forward)};
  }
  return {};
}

} // namespace tw::passes::schedule
