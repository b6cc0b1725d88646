// Blocks, buffers and access to single elements.
#include "analysis/sim/TileMachine.h"

#include "support/Text.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace tw::sim::tiles {
namespace {

/// Far more than a block has on any GPU.
constexpr int64_t maxBlockBytes = int64_t{256} << 20;

/// No GPU runs more blocks at once.
int64_t maxResidentBlocks(int threads) {
  int64_t most = 0;
  for (const Gpu &gpu : knownGpus())
    most = std::max(most, int64_t{gpu.smCount} * computeOccupancy(gpu, threads, 0, 1).blocksPerSm);
  return most;
}

void checkLimits(Device &device, const Site &launch, const Declarations &declarations) {
  if (declarations.threads < 1 || declarations.threads > maxThreadsPerBlock)
    device.fault(Code::LaunchLimit, launch,
                 llvm::formatv("a block has from 1 to {0} threads, not {1}", maxThreadsPerBlock, declarations.threads));
  int64_t bytes = 0;
  for (const Allocation &allocation : declarations.allocations)
    bytes += std::min(allocation.bytes, maxBlockBytes + 1) * allocation.copies(declarations.threads);
  if (bytes > maxBlockBytes)
    device.fault(Code::Unsupported, launch,
                 "the simulator cannot hold a block whose buffers take more than " + formatBytes(maxBlockBytes));
}

} // namespace

TileMachine::TileMachine(Grid &grid, Cluster &cluster, int rank, const Declarations &declarations)
    : Machine(grid, cluster, rank), declarations_(declarations), allocations_(declarations.allocations.size()),
      loopStarts_(routine_.loops.size()) {
  auto values = llvm::map_to_vector<8>(llvm::seq<int>(device_.signature.parameters.size()),
                                       [&](int parameter) { return device_.valueOf(parameter); });
  teams_.emplace_back(routine_, 0, declarations.threads, values);
  while (!hasStopped() && !hasFault())
    resume();
}

llvm::Error TileMachine::run(Device &device, const TileLaunch &launch) {
  const Declarations &declarations = launch.declarations;
  checkLimits(device, launch.routine.launch(), declarations);
  if (device.hasFault)
    return llvm::Error::success();
  Grid grid(device, launch.routine,
            {.cluster = declarations.cluster,
             .threads = declarations.threads,
             .residentBlocks = maxResidentBlocks(declarations.threads)});
  Cluster none;
  TileMachine host(grid, none, 0, declarations);
  llvm::transform(declarations.grid, grid.shape.blocks.begin(),
                  [&](Register size) { return host.teams_.front().integer(size, 0); });
  if (device.hasFault || std::ranges::min(grid.shape.blocks) <= 0)
    return llvm::Error::success();
  return grid.run(
      [&](Cluster &cluster, int rank) { return std::make_unique<TileMachine>(grid, cluster, rank, declarations); });
}

void TileMachine::reset() {
  mbarriers_.clear();
  for (auto [memory, allocation] : llvm::zip_equal(allocations_, declarations_.allocations)) {
    memory.reset(allocation.bytes * allocation.copies(declarations_.threads),
                 device_.poisonFor('`' + allocation.name + '`'));
    std::vector<Phases> &barriers = mbarriers_.emplace_back();
    for (int32_t arrivals : allocation.arrivals)
      barriers.push_back({arrivals});
  }
}

bool TileMachine::execute(Team &team) {
  return std::visit(
      [&](const auto &op) {
        if constexpr (std::is_void_v<decltype(execute(team, op))>)
          return execute(team, op), true;
        else
          return execute(team, op);
      },
      std::get<Op>(team.instruction()));
}

std::optional<int64_t> TileMachine::View::offsetOf(llvm::ArrayRef<int64_t> indices, int lane) const {
  uint64_t offset = start + lane * threadBytes;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (indices[axis] < 0 || indices[axis] >= sizes[axis])
      return std::nullopt;
    offset += static_cast<uint64_t>(indices[axis]) * strideBytes[axis];
  }
  if (buffer.lanes)
    offset = start + offsetInLanes(indices);
  if (!memory.contains(static_cast<int64_t>(offset), bytesOf(buffer.dtype)))
    return std::nullopt;
  return offset;
}

// Each 128 rows, and each matrix of the leading axes, take the next columns. 64 rows take 16 lanes of each 32.
int64_t TileMachine::View::offsetInLanes(llvm::ArrayRef<int64_t> indices) const {
  size_t axis = indices.size() - 2;
  int64_t row = indices[axis];
  int64_t band = 0;
  for (size_t outer = 0; outer < axis; ++outer)
    band = band * sizes[outer] + indices[outer];
  band = band * llvm::divideCeilSigned(sizes[axis], int64_t{tmemLanes}) + row / tmemLanes;
  int64_t lane = sizes[axis] == tmemLanes / 2 ? row / 16 * warpSize + row % 16 : row % tmemLanes;
  return lane * buffer.lanes->laneBytes + buffer.lanes->startBytes + band * buffer.lanes->rowBytes +
         indices.back() * bytesOf(buffer.dtype);
}

std::string TileMachine::View::describe(int64_t offset, int lane) const {
  if (buffer.lanes) {
    Indices strides = llvm::to_vector<4>(launch::denseStrides({sizes.begin(), sizes.end()}));
    for (auto element : llvm::seq(static_cast<int64_t>(countOf(sizes))))
      if (Indices indices = indicesAt(element, sizes, strides); start + offsetInLanes(indices) == offset)
        return formatElement(buffer.name, indices);
  }
  return formatElement(buffer.name, indicesAt(offset - start - lane * threadBytes, sizes, strideBytes));
}

bool TileMachine::isOfThread(uint32_t site) const {
  const auto *op = std::get_if<Op>(&routine_.instructions[site]);
  auto isCollective = []<typename Each>(const Each &) {
    return llvm::is_one_of<Each, Copy, Fill, Reduce, Scan, TmaLoad, TmaStore, PeerCopy, BlackwellOp,
                           BeginParallel>::value;
  };
  return parallelAt(site) == nullptr && routine_.sites[site].mnemonic != "gemm" &&
         (op == nullptr || !std::visit(isCollective, *op));
}

TileMachine::View TileMachine::viewOf(const Team &team, int number, int lane) {
  const Buffer &buffer = declarations_.buffers[number];
  std::optional<Device::Place> place = buffer.isGlobal ? follow(team, lane, buffer.storage) : std::nullopt;
  View view{buffer,
            place             ? device_.tensor(place->parameter)
            : buffer.isGlobal ? nowhere_
                              : allocations_[buffer.storage],
            0};
  for (auto [size, stride] : llvm::zip_equal(buffer.sizes, buffer.strideElements)) {
    view.sizes.push_back(team.integer(size, lane));
    view.strideBytes.push_back(team.integer(stride, lane) * bytesOf(buffer.dtype));
  }
  if (place) {
    view.parameter = place->parameter;
    view.start = place->offset;
  } else if (buffer.slot) {
    view.start = team.integer(*buffer.slot, lane) *
                 (buffer.lanes ? buffer.lanes->laneBytes * tmemLanes : countOf(view.sizes) * bytesOf(buffer.dtype));
  }
  if (!buffer.isGlobal) {
    const Allocation &allocation = declarations_.allocations[buffer.storage];
    view.threadBytes = allocation.isPrivate ? allocation.bytes : 0;
    view.start += allocation.bytes *
                  llvm::count_if(allocation.owners, [&](Crew owner) { return owner.first + owner.count <= lane; });
  }
  view.loop = parallelAt(team.position());
  view.mayRace = buffer.isGlobal ? place && device_.isWritable(place->parameter)
                                 : view.loop != nullptr && llvm::is_contained(view.loop->contested, buffer.storage);
  activity_.readsShared |= view.threadBytes == 0;
  return view;
}

void TileMachine::faultOnBounds(const Team &team, std::optional<int> lane, const View &view,
                                llvm::ArrayRef<int64_t> indices) {
  fault(Code::OutOfBounds, team, lane,
        llvm::formatv("`{0}[{1}]` is outside its shape {2}", view.buffer.name,
                      llvm::make_range(indices.begin(), indices.end()), formatShape(view.sizes)));
}

Scalar TileMachine::peek(const Team &team, int lane, const View &view, int64_t offset) {
  Scalar value = view.memory.read(offset, view.buffer.dtype);
  if (value.poison != 0)
    value.poison = device_.poisonAfterRead(value.poison, routine_.sites[team.position()], [&] {
      return view.describe(offset, lane) + " (" + describePlace(team, lane) + ')';
    });
  return value;
}

Scalar TileMachine::read(const Team &team, int lane, const View &view, int64_t offset) {
  if (view.mayRace)
    track(team, lane, view, offset, Kind::Read, false);
  return peek(team, lane, view, offset);
}

void TileMachine::write(const Team &team, int lane, const View &view, int64_t offset, Scalar value,
                        std::optional<Kind> kind) {
  bool changes = view.memory.write(offset, view.buffer.dtype, value);
  (view.threadBytes != 0 ? activity_.changesOwn : activity_.changesShared) |= changes;
  // A value from unwritten memory has its own finding, and its bits mean nothing.
  if (view.mayRace && kind)
    track(team, lane, view, offset, *kind, !changes || value.poison != 0);
  if (!view.buffer.isGlobal)
    return;
  checkStored(team, lane, view.parameter, offset, bytesOf(view.buffer.dtype));
  if (device_.options.observations != nullptr)
    measureTile(view.parameter, offset);
}

void TileMachine::checkIndices(const Team &team, int lane, const View &view, Poison poison) {
  if (poison != 0)
    warnOfUnwritten(team, lane, poison, "is used to index `" + llvm::Twine(view.buffer.name) + "`");
}

template <typename Action>
void TileMachine::forEachElement(Team &team, const Element &element, Action action) {
  const Buffer &buffer = declarations_.buffers[element.buffer];
  auto agrees = [&](Register value) { return team.agreesOn(value); };
  bool isAgreed = !buffer.isGlobal || (agrees(buffer.storage) && llvm::all_of(buffer.sizes, agrees) &&
                                       llvm::all_of(buffer.strideElements, agrees));
  std::optional<View> seen;
  Indices indices(element.indices.size());
  for (int lane : team.lanes()) {
    const View &view = seen && isAgreed ? *seen : seen.emplace(viewOf(team, element.buffer, lane));
    Poison poison = 0;
    for (auto [index, source] : llvm::zip(indices, element.indices)) {
      index = team.integer(source, lane);
      poison = std::max(poison, team.get(source, lane).poison);
    }
    std::optional<int64_t> offset = view.offsetOf(indices, lane);
    if (!offset && !view.buffer.isGlobal) {
      checkIndices(team, lane, view, poison);
      return faultOnBounds(team, lane, view, indices);
    }
    action(view, lane, offset, poison);
  }
}

void TileMachine::execute(Team &team, const Load &load) {
  forEachElement(team, load.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    Scalar value = offset ? read(team, lane, view, *offset) : Scalar{};
    team.set(load.result, lane, {value.bits, std::max(value.poison, poison)});
  });
}

void TileMachine::execute(Team &team, const Store &store) {
  forEachElement(team, store.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    checkIndices(team, lane, view, poison);
    Scalar value = team.get(store.value, lane);
    if (offset)
      write(team, lane, view, *offset, {value.bits, std::max(value.poison, poison)});
  });
}

Scalar TileMachine::update(const Team &team, int lane, const View &view, int64_t offset, Combiner combiner,
                           Scalar value) {
  Scalar old = peek(team, lane, view, offset);
  if (combiner != Combiner::Keep)
    write(team, lane, view, offset, combineScalars(combiner, view.buffer.dtype, old, value),
          storesNibble(combiner, view.buffer.dtype) ? std::nullopt : std::optional(Kind::Atomic));
  return old;
}

void TileMachine::execute(Team &team, const Atomic &atomic) {
  activity_.isAtomic = true;
  forEachElement(team, atomic.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
    checkIndices(team, lane, view, poison);
    Scalar value = team.get(atomic.value, lane);
    value.poison = std::max(value.poison, poison);
    team.set(atomic.result, lane, offset ? update(team, lane, view, *offset, atomic.combiner, value) : Scalar{});
    if (offset)
      order(atomic, view, *offset);
  });
}

void TileMachine::execute(Team &team, const Accumulate &accumulate) {
  forEachElement(
      team, accumulate.element, [&](const View &view, int lane, std::optional<int64_t> offset, Poison poison) {
        Scalar value = team.get(accumulate.value, lane);
        if (!accumulate.isOnce || lane == team.lanes().front())
          update(team, lane, view, *offset, accumulate.combiner,
                 {contribution(accumulate.combiner, view.buffer.dtype, value.bits), std::max(value.poison, poison)});
      });
}

// Each allocation has its own stretch of a window, since tile IR has not placed them yet.
void TileMachine::execute(Team &team, const AddressOf &address) {
  for (int lane : team.lanes()) {
    View view = viewOf(team, address.element.buffer, lane);
    Bits bits = view.buffer.isGlobal ? team.get(view.buffer.storage, lane).bits
                                     : (view.threadBytes != 0 ? privateWindow : sharedWindow) +
                                           view.buffer.storage * maxBlockBytes + view.start;
    for (auto [index, stride] : llvm::zip_equal(address.element.indices, view.strideBytes))
      bits += team.get(index, lane).bits * stride;
    team.set(address.result, lane, {bits});
  }
}

} // namespace tw::sim::tiles
