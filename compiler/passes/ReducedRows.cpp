#include "passes/ReducedRows.h"

#include "support/Gpu.h"

using namespace mlir;
using tw::layout::Digit;

namespace tw::passes {

layout::Layout withFewerLanesToRow(const layout::Layout &free, const LoopWishes &wishes,
                                   ArrayRef<tile::ReduceOp> reduces) {
  // Eight vectors side by side still fill their sectors.
  constexpr int64_t leastLanes = 8;
  constexpr int64_t leastRows = 4;
  layout::Coordinates shape = free.shape();
  auto isAlong = [&](size_t axis) {
    return llvm::any_of(reduces, [&](tile::ReduceOp reduce) {
      return reduce.getAxis() == axis && llvm::equal(facts::allocOf(reduce.getSource()).getType().getShape(), shape);
    });
  };
  // A thread adds its terms one after another, and in a narrow float each of them costs precision.
  auto roundsEachTerm = [](tile::ReduceOp reduce) {
    DType dtype = facts::allocOf(reduce.getDest()).getType().getDType();
    return isFloat(dtype) && bitsOf(dtype) < 32 &&
           llvm::is_contained({tile::Combiner::Sum, tile::Combiner::AbsSum}, reduce.getCombiner());
  };
  if (llvm::any_of(reduces, roundsEachTerm))
    return free;
  if (shape.size() != 2 || wishes.fastestAxis != 1 || wishes.vector < 4 || free.isMasked() || free.replication() != 1 ||
      wishes.axes[0].staysInThread || !isAlong(1) || isAlong(0))
    return free;
  int64_t lanes = 1;
  for (const Digit &digit : free.axes()[1].digits)
    lanes *= digit.isThread() ? digit.extent : 1;
  int64_t rows = shape[0] * lanes / free.threads();
  if (lanes <= leastLanes || warpSize % lanes != 0 || rows % leastRows != 0 ||
      shape[1] % (leastLanes * wishes.vector) != 0)
    return free;
  int64_t groups = free.threads() / leastLanes;
  int64_t vectors = shape[1] / leastLanes / wishes.vector;
  layout::Axis down{shape[0],
                    {Digit::thread(groups, leastLanes), Digit::slot(shape[0] / groups, vectors * wishes.vector)}};
  layout::Axis across{
      shape[1], {Digit::slot(wishes.vector, 1), Digit::thread(leastLanes, 1), Digit::slot(vectors, wishes.vector)}};
  return {{down, across}, free.threads()};
}

} // namespace tw::passes
