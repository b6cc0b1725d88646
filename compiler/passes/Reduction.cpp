#include "passes/Reduction.h"

#include "facts/Accesses.h"
#include "support/Gpu.h"

namespace tw::passes {

Reduction::Reduction(tile::ReduceOp reduce) {
  const layout::Layout &source = facts::allocOf(reduce.getSource()).getLayoutAttr().getValue();
  for (const layout::Digit &digit : source.axes()[reduce.getAxis()].digits) {
    if (!digit.isThread())
      continue;
    int64_t lanes = 1;
    if (source.threads() % warpSize == 0 && llvm::isPowerOf2_64(digit.stride))
      while (digit.extent % (2 * lanes) == 0 && 2 * lanes * digit.stride <= warpSize)
        lanes *= 2;
    if (lanes > 1)
      shuffled.push_back(layout::Digit::thread(lanes, digit.stride));
    if (lanes < digit.extent)
      staged.push_back(layout::Digit::thread(digit.extent / lanes, digit.stride * lanes));
  }
}

} // namespace tw::passes
