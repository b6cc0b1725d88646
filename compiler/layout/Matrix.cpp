#include "layout/Matrix.h"

#include "support/Gpu.h"

namespace tw::layout {
namespace {

const Digit laneInGroup = Digit::thread(4, 1);
const Digit laneGroup = Digit::thread(8, 4);

// Slot strides below give only the order of the digits; `Layout` packs them.

Axis rowAxis(int64_t m, WarpGrid warps) {
  return {m, {laneGroup, Digit::slot(2, 2), Digit::thread(warps.rows, warpSize), Digit::slot(m / 16 / warps.rows, 9)}};
}

Digit warpColumn(WarpGrid warps) { return Digit::thread(warps.columns, warpSize * warps.rows); }

Axis depthAxis(int64_t k, int64_t elementBytes) {
  int64_t steps = k * elementBytes / instructionKBytes;
  return {k, {Digit::slot(4 / elementBytes, 1), laneInGroup, Digit::slot(2, 3), Digit::slot(steps, 5)}};
}

int64_t threadsOf(WarpGrid warps) { return warpSize * warps.rows * warps.columns; }

bool startsWith(const Axis &axis, const Digits &prefix) {
  auto parts = splitDigits(axis.digits, Axis{1, prefix}.cover());
  return parts && parts->first == prefix;
}

} // namespace

Layout accumulatorLayout(int64_t m, int64_t n, WarpGrid warps) {
  Axis columns{n, {Digit::slot(2, 1), laneInGroup, Digit::slot(n / 8 / warps.columns, 3), warpColumn(warps)}};
  return {{rowAxis(m, warps), columns}, threadsOf(warps)};
}

Layout operandALayout(int64_t m, int64_t k, int64_t elementBytes, WarpGrid warps) {
  return {{rowAxis(m, warps), depthAxis(k, elementBytes)}, threadsOf(warps)};
}

Layout operandBLayout(int64_t k, int64_t n, int64_t elementBytes, WarpGrid warps) {
  Axis columns{n, {laneGroup, Digit::slot(n / 8 / warps.columns, 4), warpColumn(warps)}};
  return {{depthAxis(k, elementBytes), columns}, threadsOf(warps)};
}

bool holdsMatrices(const Layout &layout, size_t groupAxis, size_t packedAxis, int64_t elementBytes) {
  if (elementBytes > 4 || layout.isMasked() || layout.threads() % warpSize != 0)
    return false;
  Digits packed = {laneInGroup};
  if (elementBytes < 4)
    packed.insert(packed.begin(), Digit::slot(4 / elementBytes, 1));
  return startsWith(layout.axes()[packedAxis], packed) && startsWith(layout.axes()[groupAxis], {laneGroup});
}

} // namespace tw::layout
