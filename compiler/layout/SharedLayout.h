// Where each element of a shared tile lies.
//
// A tile is row-major, or its last axis is cut into panels of 16, 32, 64 or 128 bytes. Each panel is stored whole,
// row after row, and the 16-byte chunks of a row are permuted by XOR with the row, so that eight rows of one chunk lie
// in different banks. Those are the forms that TMA writes and wgmma reads. Any axes before the last two are outermost.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <string>

namespace tw::layout {

struct SharedLayout {
  llvm::SmallVector<int64_t, 4> shape;
  int64_t elementBytes = 1;
  int64_t panelBytes = 0; ///< 0 for row-major.

  /// The widest panel that divides a row of the tile, or 0 if it cannot have panels.
  static int64_t widestPanelBytes(llvm::ArrayRef<int64_t> shape, int64_t elementBytes);

  int64_t sizeBytes() const;
  /// The swizzle repeats every eight rows of a panel and is a function of the address, so tiles start on that period.
  int64_t alignmentBytes() const;
  int64_t panelElements() const { return panelBytes / elementBytes; }
  /// From one panel to the next.
  int64_t panelStrideBytes() const { return shape[shape.size() - 2] * panelBytes; }
  /// The address bits that are XORed with the bits three places higher.
  int64_t swizzleMask() const { return panelBytes == 0 ? 0 : panelBytes - 16; }
  /// The step along an axis; for the last axis, within a panel.
  int64_t strideBytes(size_t axis) const;

  int64_t offsetBytes(llvm::ArrayRef<int64_t> element) const;
  /// "row-major", "128 B swizzle".
  std::string str() const;
};

} // namespace tw::layout
