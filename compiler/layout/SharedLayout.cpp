#include "layout/SharedLayout.h"

#include "llvm/ADT/STLExtras.h"

namespace tw::layout {

int64_t SharedLayout::widestPanelBytes(llvm::ArrayRef<int64_t> shape, int64_t elementBytes) {
  if (shape.size() < 2 || shape[shape.size() - 2] % 8 != 0)
    return 0;
  for (int64_t panel : {128, 64, 32, 16})
    if (shape.back() * elementBytes % panel == 0)
      return panel;
  return 0;
}

int64_t SharedLayout::sizeBytes() const { return llvm::product_of(shape, elementBytes); }

int64_t SharedLayout::alignmentBytes() const { return panelBytes == 0 ? 16 : 8 * panelBytes; }

int64_t SharedLayout::strideBytes(size_t axis) const {
  if (panelBytes != 0 && axis + 2 == shape.size())
    return panelBytes;
  return llvm::product_of(llvm::ArrayRef(shape).drop_front(axis + 1), elementBytes);
}

int64_t SharedLayout::offsetBytes(llvm::ArrayRef<int64_t> element) const {
  int64_t offset = 0;
  for (auto [axis, coordinate] : llvm::enumerate(element)) {
    if (panelBytes != 0 && axis + 1 == shape.size())
      offset += coordinate / panelElements() * panelStrideBytes() + coordinate % panelElements() * elementBytes;
    else
      offset += coordinate * strideBytes(axis);
  }
  return offset ^ (offset >> 3 & swizzleMask());
}

std::string SharedLayout::str() const {
  if (panelBytes == 0)
    return "row-major";
  return panelBytes == 16 ? "16 B panels" : std::to_string(panelBytes) + " B swizzle";
}

} // namespace tw::layout
