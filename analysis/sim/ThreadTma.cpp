// `cp.async.bulk`, of runs and of tiled boxes. `launch::resolveLaunches` has checked what the driver demands of a map.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <numeric>

namespace tw::sim::threads {
namespace {

constexpr int chunkBytes = RaceDetector::chunkBytes;
constexpr int sharedAlignment = 128;

int64_t rowBytesOf(const launch::ResolvedTensorMap &map) { return int64_t{map.box.front()} * bytesOf(map.dtype); }

int64_t boxBytesOf(const launch::ResolvedTensorMap &map) {
  return std::accumulate(map.box.begin(), map.box.end(), int64_t{bytesOf(map.dtype)}, std::multiplies());
}

/// `CU_TENSOR_MAP_DATA_TYPE_16U4_ALIGN16B`: sixteen elements take 8 bytes of the tensor, and the first half of a chunk.
bool hasGaps(const launch::ResolvedTensorMap *map) { return map != nullptr && isSubByte(map->dtype); }

/// `.tile::gather4` and `.tile::scatter4` take a box of one row, and then a column and four rows.
bool isOfFourRows(const launch::ResolvedTensorMap &map, llvm::ArrayRef<int64_t> corner) {
  return corner.size() == 5 && map.box.size() == 2 && map.box.back() == 1;
}

/// The part of a chunk that is inside the tensor. It starts where the chunk does, since boxes start on a chunk.
struct Span {
  int64_t offset = 0;
  int bytes = 0;
};

/// `position` counts bytes through the dense box.
Span locateInTensor(const launch::ResolvedTensorMap &map, llvm::ArrayRef<int64_t> corner, int64_t position) {
  if (isOfFourRows(map, corner))
    return locateInTensor(map, {corner[0], corner[1 + position / rowBytesOf(map)]}, position % rowBytesOf(map));
  int64_t elementBytes = bytesOf(map.dtype);
  int64_t offset = corner[0] * elementBytes + position % rowBytesOf(map);
  int64_t bytes = std::min<int64_t>(map.sizes[0] * elementBytes - offset, chunkBytes);
  if (offset < 0 || bytes <= 0)
    return {};
  if (hasGaps(&map)) {
    offset /= 2;
    bytes /= 2;
  }
  int64_t row = position / rowBytesOf(map);
  for (size_t axis = 1; axis < corner.size(); row /= map.box[axis++]) {
    int64_t index = corner[axis] + row % map.box[axis];
    if (index < 0 || index >= map.sizes[axis])
      return {};
    offset += index * map.strideBytes[axis - 1];
  }
  return {offset, static_cast<int>(bytes)};
}

} // namespace

/// Where the chunks of one copy lie in their tensor.
struct ThreadMachine::Transfer {
  int parameter;
  int64_t bytes;
  const launch::ResolvedTensorMap *map; ///< Null for a run.
  llvm::SmallVector<int64_t, 5> corner; ///< A box's coordinates, or a run's offset.

  Span locate(int64_t position) const {
    return map != nullptr ? locateInTensor(*map, corner, position) : Span{corner.front() + position, chunkBytes};
  }
};

std::optional<ThreadMachine::Transfer> ThreadMachine::planBox(const Warp &warp, int lane, const Tma &tma,
                                                              const Tma::Box &box) {
  auto problem = [&](const llvm::Twine &message) {
    refuse(Code::DeviceFault, warp, lane, message);
    return std::nullopt;
  };
  const launch::ResolvedTensorMap &map = launch_.tensorMaps[box.map - launch_.parameters.size()];
  auto corner = llvm::map_to_vector<5>(box.coordinates, [&](Register index) { return warp.team.integer(index, lane); });
  if (corner.size() != map.box.size() && !isOfFourRows(map, corner))
    return problem(llvm::formatv("has {0} coordinates for a map of {1} axes", corner.size(), map.box.size()));
  if (int64_t offset = warp.team.integer(tma.sharedOffset, lane); offset % sharedAlignment != 0)
    return problem(llvm::formatv("has its box at shared byte {0}, not a multiple of {1}", offset, sharedAlignment));
  if (int64_t start = corner[0] * bytesOf(map.dtype); start % chunkBytes != 0)
    return problem(llvm::formatv("starts {0} bytes into a row, not a multiple of {1}", start, chunkBytes));
  if (hasGaps(&map) && (!tma.barrierOffset || corner[0] % 128 != 0))
    return problem("moves 4-bit elements with gaps, which only a load from a multiple of 128 columns does");
  if (!tma.barrierOffset && std::ranges::min(corner) < 0)
    return problem("has a negative coordinate, which only a load may have");
  if (map.swizzleBytes != 0 && rowBytesOf(map) != map.swizzleBytes)
    return problem(llvm::formatv("has rows of {0} bytes under a swizzle of {1}, whose layout the manual does not give",
                                 rowBytesOf(map), map.swizzleBytes));
  return Transfer{map.parameter, boxBytesOf(map) * (isOfFourRows(map, corner) ? 4 : 1), &map, std::move(corner)};
}

std::optional<ThreadMachine::Transfer> ThreadMachine::planRun(const Warp &warp, int lane, const Tma::Run &run) {
  std::optional<Place> start = placeOf(warp, lane, run.start);
  if (!start || !checkAddress(warp, lane, start->parameter, start->offset, chunkBytes))
    return std::nullopt;
  if (run.bytes % chunkBytes == 0)
    return Transfer{*start->parameter, run.bytes, nullptr, {start->offset}};
  refuse(Code::DeviceFault, warp, lane, llvm::formatv("moves {0} bytes, not a multiple of {1}", run.bytes, chunkBytes));
  return std::nullopt;
}

bool ThreadMachine::move(const Warp &warp, int lane, const Tma &tma, const Transfer &transfer, Stamp stamp) {
  Memory &tensor = device_.tensor(transfer.parameter);
  int64_t start = sharedBase + warp.team.integer(tma.sharedOffset, lane);
  bool isLoad = tma.barrierOffset.has_value();
  int spanBytes = std::max(transfer.map != nullptr ? transfer.map->swizzleBytes : 0, chunkBytes);
  spend(transfer.bytes / chunkBytes);
  for (int64_t position = 0; position < transfer.bytes; position += chunkBytes) {
    int64_t offset = swizzle(start + position, spanBytes) - sharedBase;
    if (!accessShared(warp, lane, isLoad ? Kind::Write : Kind::Read, stamp, offset, chunkBytes))
      return false;
    if (isLoad)
      shared_.fill(offset, chunkBytes, 0, 0);
    Span span = transfer.locate(position);
    if (span.bytes == 0)
      continue;
    if (!tensor.contains(span.offset, span.bytes))
      return checkAddress(warp, lane, transfer.parameter, span.offset, span.bytes);
    if (isLoad) {
      shared_.copy(offset, tensor, span.offset, span.bytes);
      continue;
    }
    if (tma.combiner == Combiner::Replace) {
      tensor.copy(span.offset, shared_, offset, span.bytes);
    } else {
      DType dtype = transfer.map->dtype;
      for (int byte = 0; byte < span.bytes; byte += bytesOf(dtype))
        tensor.write(span.offset + byte, dtype,
                     combineScalars(tma.combiner, dtype, tensor.read(span.offset + byte, dtype),
                                    shared_.read(offset + byte, dtype)));
    }
    checkStored(warp.team, lane, transfer.parameter, span.offset, span.bytes);
  }
  return true;
}

bool ThreadMachine::receive(const Warp &warp, int lane, const Tma &tma, const Transfer &transfer) {
  ThreadMachine *owner = tma.signalsLeader ? reachPeer(warp, lane, rank_ & ~1) : this;
  Mbarrier *barrier = owner != nullptr ? owner->findMbarrier(warp, lane, *tma.barrierOffset) : nullptr;
  if (barrier == nullptr)
    return false;
  Stamp stamp{barrier->agent, barrier->counts.phases + 1};
  // The engine reaches the mbarrier through its own proxy, so the initialisation needs a fence too.
  if (!owner->checkRace(warp, lane,
                        {Kind::Read, warp.thread(lane), stamp, warp.team.position(),
                         warp.team.integer(*tma.barrierOffset, lane), mbarrierBytes}) ||
      !move(warp, lane, tma, transfer, stamp) ||
      !count(warp.team, lane, barrier->counts, false, -transfer.bytes / (hasGaps(transfer.map) ? 2 : 1)))
    return false;
  barrier->lastLoad = {stamp, warp.team.position()};
  if (&warp == &warps_[warp.index])
    signalAtStep(barrier->gathered);
  owner->advance(warp, lane, *barrier);
  return true;
}

void ThreadMachine::execute(Warp &warp, const Tma &tma) {
  if (!requireCapability(warp, 90))
    return;
  activity_.changesShared = true;
  for (int lane : warp.team.lanes()) {
    const auto *box = std::get_if<Tma::Box>(&tma.global);
    std::optional<Transfer> transfer =
        box != nullptr ? planBox(warp, lane, tma, *box) : planRun(warp, lane, std::get<Tma::Run>(tma.global));
    if (!transfer)
      return;
    if (!tma.barrierOffset) {
      warp.lastStores[lane] = {ordering_.now(Channel::Stores, warp.thread(lane)), warp.team.position()};
      move(warp, lane, tma, *transfer, warp.lastStores[lane]->stamp);
      continue;
    }
    for (uint32_t ranks = tma.multicast != 0 ? tma.multicast : 1U << rank_; ranks != 0; ranks &= ranks - 1) {
      ThreadMachine *receiver = reachPeer(warp, lane, std::countr_zero(ranks));
      if (receiver == nullptr || !receiver->receive(warp, lane, tma, *transfer))
        return;
    }
  }
}

} // namespace tw::sim::threads
