// `cp.async.bulk.tensor` in tiled mode. `launch::resolveLaunches` has checked what the driver demands of a map.
#include "analysis/sim/ThreadMachine.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <numeric>

namespace tw::sim::threads {
namespace {

constexpr int chunkBytes = RaceDetector::chunkBytes;
constexpr int sharedAlignment = 128;

int64_t rowBytesOf(const launch::ResolvedTensorMap &map) { return int64_t{map.box.front()} * bytesOf(map.dtype); }

int64_t boxBytesOf(const launch::ResolvedTensorMap &map) {
  return std::accumulate(map.box.begin(), map.box.end(), int64_t{bytesOf(map.dtype)}, std::multiplies());
}

/// The part of a chunk that is inside the tensor. It starts where the chunk does, since boxes start on a chunk.
struct Span {
  int64_t offset = 0;
  int bytes = 0;
};

/// `position` counts bytes through the dense box.
Span locateInTensor(const launch::ResolvedTensorMap &map, llvm::ArrayRef<int64_t> corner, int64_t position) {
  int64_t elementBytes = bytesOf(map.dtype);
  int64_t offset = corner[0] * elementBytes + position % rowBytesOf(map);
  int64_t bytes = std::min<int64_t>(map.sizes[0] * elementBytes - offset, chunkBytes);
  if (offset < 0 || bytes <= 0)
    return {};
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

bool ThreadMachine::checkBox(const Warp &warp, int lane, const Tma &tma, const launch::ResolvedTensorMap &map) {
  auto problem = [&](const llvm::Twine &message) { return refuse(Code::DeviceFault, warp, lane, message); };
  if (tma.coordinates.size() != map.box.size())
    return problem(llvm::formatv("has {0} coordinates for a map of {1} axes", tma.coordinates.size(), map.box.size()));
  if (int64_t offset = warp.team.integer(tma.sharedOffset, lane); offset % sharedAlignment != 0)
    return problem(llvm::formatv("has its box at shared byte {0}, not a multiple of {1}", offset, sharedAlignment));
  if (int64_t start = warp.team.integer(tma.coordinates[0], lane) * bytesOf(map.dtype); start % chunkBytes != 0)
    return problem(llvm::formatv("starts {0} bytes into a row, not a multiple of {1}", start, chunkBytes));
  if (!tma.barrierOffset &&
      llvm::any_of(tma.coordinates, [&](Register index) { return warp.team.integer(index, lane) < 0; }))
    return problem("has a negative coordinate, which only a load may have");
  if (map.swizzleBytes != 0 && rowBytesOf(map) != map.swizzleBytes)
    return problem(llvm::formatv("has rows of {0} bytes under a swizzle of {1}, whose layout the manual does not give",
                                 rowBytesOf(map), map.swizzleBytes));
  return true;
}

bool ThreadMachine::moveBox(const Warp &warp, int lane, const Tma &tma, const launch::ResolvedTensorMap &map,
                            Stamp stamp) {
  auto corner = llvm::map_to_vector<5>(tma.coordinates, [&](Register index) { return warp.team.integer(index, lane); });
  Memory &tensor = device_.tensor(map.parameter);
  int64_t start = sharedBase + warp.team.integer(tma.sharedOffset, lane);
  bool isLoad = tma.barrierOffset.has_value();
  int64_t boxBytes = boxBytesOf(map);
  spend(boxBytes / chunkBytes);
  for (int64_t position = 0; position < boxBytes; position += chunkBytes) {
    int64_t offset = swizzle(start + position, std::max(map.swizzleBytes, chunkBytes)) - sharedBase;
    if (!accessShared(warp, lane, isLoad ? Kind::Write : Kind::Read, stamp, offset, chunkBytes))
      return false;
    if (isLoad)
      shared_.fill(offset, chunkBytes, 0, 0);
    Span span = locateInTensor(map, corner, position);
    if (span.bytes == 0)
      continue;
    if (!tensor.contains(span.offset, span.bytes))
      return checkAddress(warp, lane, map.parameter, span.offset, span.bytes);
    if (isLoad) {
      shared_.copy(offset, tensor, span.offset, span.bytes);
    } else {
      tensor.copy(span.offset, shared_, offset, span.bytes);
      checkStored(warp.team, lane, map.parameter, span.offset, span.bytes);
    }
  }
  return true;
}

void ThreadMachine::execute(Warp &warp, const Tma &tma) {
  if (!requireCapability(warp, 90))
    return;
  const launch::ResolvedTensorMap &map = launch_.tensorMaps[tma.map - launch_.parameters.size()];
  for (int lane : warp.team.lanes()) {
    if (!checkBox(warp, lane, tma, map))
      return;
    if (!tma.barrierOffset) {
      warp.lastStores[lane] = {ordering_.now(Channel::Stores, warp.thread(lane)), warp.team.position()};
      moveBox(warp, lane, tma, map, warp.lastStores[lane]->stamp);
      continue;
    }
    Mbarrier *barrier = findMbarrier(warp, lane, *tma.barrierOffset);
    if (barrier == nullptr)
      return;
    Stamp stamp{barrier->agent, barrier->phases + 1};
    // The engine reaches the mbarrier through its own proxy, so the initialisation needs a fence too.
    if (!checkRace(warp, lane,
                   {Kind::Read, warp.thread(lane), stamp, warp.team.position(),
                    warp.team.integer(*tma.barrierOffset, lane), mbarrierBytes}) ||
        !moveBox(warp, lane, tma, map, stamp))
      return;
    barrier->lastLoad = {stamp, warp.team.position()};
    barrier->pendingBytes -= boxBytesOf(map);
    advance(warp, lane, *barrier);
  }
}

} // namespace tw::sim::threads
