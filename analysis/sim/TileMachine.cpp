// Blocks, buffers and access to single elements.
#include "analysis/sim/TileMachine.h"

#include "support/Text.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::tiles {
namespace {

/// Far more than a block has on any GPU.
constexpr int64_t maxBlockBytes = int64_t{256} << 20;

} // namespace

bool TileMachine::checkLimits() {
  uint32_t launch = routine_.blockStart - 1;
  if (declarations_.threads < 1 || declarations_.threads > maxThreadsPerBlock)
    faultAt(Code::LaunchLimit, launch,
            llvm::formatv("a block has from 1 to {0} threads, not {1}", maxThreadsPerBlock, declarations_.threads));
  int64_t bytes = 0;
  for (const Allocation &allocation : declarations_.allocations)
    bytes += std::min(allocation.bytes, maxBlockBytes + 1) * (allocation.isPrivate ? declarations_.threads : 1);
  if (bytes > maxBlockBytes)
    faultAt(Code::Unsupported, launch,
            "the simulator cannot hold a block whose buffers take more than " + formatBytes(maxBlockBytes));
  return !hasFault();
}

llvm::Error TileMachine::run() {
  if (!checkLimits())
    return llvm::Error::success();
  finish(team_.emplace(routine_, 0, declarations_.threads, device_.arguments.values));
  std::array<int64_t, 3> grid{};
  llvm::transform(declarations_.grid, grid.begin(), [&](Register size) { return team_->integer(size, 0); });
  if (hasFault() || std::ranges::min(grid) <= 0)
    return llvm::Error::success();
  allocations_.resize(declarations_.allocations.size());
  return runGrid(grid);
}

void TileMachine::runBlock() {
  for (auto [memory, allocation] : llvm::zip_equal(allocations_, declarations_.allocations))
    memory.reset(allocation.bytes * (allocation.isPrivate ? declarations_.threads : 1),
                 device_.poisonFor('`' + allocation.name + '`'));
  team_->enterBlock(block_, grid_[0]);
  finish(*team_);
}

void TileMachine::finish(Team &team) {
  while (!team.hasStopped() && !hasFault())
    team.resume(*this);
}

bool TileMachine::execute(Team &team) {
  std::visit([&](const auto &op) { execute(team, op); }, std::get<Op>(team.instruction()));
  return true;
}

std::optional<int64_t> TileMachine::View::offsetOf(llvm::ArrayRef<int64_t> indices, int lane) const {
  uint64_t offset = lane * threadBytes;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis] < 0 || indices[axis] >= sizes[axis])
      return std::nullopt;
    offset += static_cast<uint64_t>(indices[axis]) * strideBytes[axis];
  }
  if (!memory.contains(static_cast<int64_t>(offset), bytesOf(buffer.dtype)))
    return std::nullopt;
  return offset;
}

TileMachine::View TileMachine::viewOf(const Team &team, int number) {
  const Buffer &buffer = declarations_.buffers[number];
  View view{buffer, buffer.isGlobal ? device_.tensor(buffer.storage) : allocations_[buffer.storage], 0};
  if (!buffer.isGlobal && declarations_.allocations[buffer.storage].isPrivate)
    view.threadBytes = declarations_.allocations[buffer.storage].bytes;
  int lane = team.lanes().front();
  for (auto [size, stride] : llvm::zip_equal(buffer.sizes, buffer.strideElements)) {
    view.sizes.push_back(team.integer(size, lane));
    view.strideBytes.push_back(team.integer(stride, lane) * bytesOf(buffer.dtype));
  }
  return view;
}

void TileMachine::faultOnBounds(const Team &team, std::optional<int> lane, const View &view,
                                llvm::ArrayRef<int64_t> indices) {
  fault(Code::OutOfBounds, team, lane,
        llvm::formatv("`{0}[{1}]` is outside its shape {2}", view.buffer.name,
                      llvm::make_range(indices.begin(), indices.end()), formatShape(view.sizes)));
}

void TileMachine::write(const Team &team, int lane, const View &view, int64_t offset, Scalar value) {
  view.memory.write(offset, view.buffer.dtype, value);
  if (view.buffer.isGlobal && value.poison != 0)
    checkStored(team, lane, view.buffer.storage, offset, bytesOf(view.buffer.dtype));
}

template <typename Action>
void TileMachine::forEachElement(Team &team, const Element &element, Action action) {
  View view = viewOf(team, element.buffer);
  Indices indices(element.indices.size());
  for (int lane : team.lanes()) {
    Poison poison = 0;
    for (auto [index, source] : llvm::zip(indices, element.indices)) {
      index = team.integer(source, lane);
      poison = std::max(poison, team.get(source, lane).poison);
    }
    std::optional<int64_t> offset = view.offsetOf(indices, lane);
    if (!offset && !view.buffer.isGlobal)
      return faultOnBounds(team, lane, view, indices);
    action(view, lane, offset, poison);
  }
}

void TileMachine::execute(Team &team, const Load &load) {
  forEachElement(team, load.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    Scalar value = offset ? view.memory.read(*offset, view.buffer.dtype) : Scalar{};
    team.set(load.result, lane, {value.bits, std::max(value.poison, poison)});
  });
}

void TileMachine::execute(Team &team, const Store &store) {
  forEachElement(team, store.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    Scalar value = team.get(store.value, lane);
    if (offset)
      write(team, lane, view, *offset, {value.bits, std::max(value.poison, poison)});
  });
}

void TileMachine::execute(Team &team, const Atomic &atomic) {
  forEachElement(team, atomic.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    Scalar old = offset ? view.memory.read(*offset, view.buffer.dtype) : Scalar{};
    Scalar value = team.get(atomic.value, lane);
    if (offset)
      write(team, lane, view, *offset,
            {combine(atomic.combiner, view.buffer.dtype, old.bits, value.bits),
             std::max({old.poison, value.poison, poison})});
    team.set(atomic.result, lane, old);
  });
}

void TileMachine::execute(Team &team, const Shuffle &shuffle) {
  for (int lane : team.lanes()) {
    auto source = static_cast<int>(lane - lane % warpSize + (team.integer(shuffle.lane, lane) & (warpSize - 1)));
    team.set(shuffle.result, lane,
             llvm::binary_search(team.lanes(), source)
                 ? team.get(shuffle.value, source)
                 : Scalar{0, device_.poisonFor("a lane that does not take part")});
  }
}

} // namespace tw::sim::tiles
