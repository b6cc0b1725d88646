// One instruction narrows two floats to fp8, and leaves them packed. An unrolled loop that narrows an element on each
// trip keeps the floats instead, and a second loop narrows them in pairs. ptxas does this itself for 16-bit floats.
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Finishing.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

void pair(thread::SetOp set) {
  auto narrow = set.getValue().getDefiningOp<arith::TruncFOp>();
  auto loop = dyn_cast<scf::ForOp>(set->getParentOp());
  if (!narrow || narrow.getType().getIntOrFloatBitWidth() != 8 || narrow.getIn().getType().isF64() || !loop ||
      !loop->hasAttr(tile::unrollAttr) || ir::constantOf(loop.getLowerBound()) != 0 ||
      ir::constantOf(loop.getStep()) != 1 || !loop.isDefinedOutsideOfLoop(set.getArray()))
    return;
  int64_t count = ir::constantOf(loop.getUpperBound()).value_or(1);
  auto sum = set.getIndex().getDefiningOp<arith::AddIOp>();
  bool isOffset = sum && sum.getRhs() == loop.getInductionVar() && loop.isDefinedOutsideOfLoop(sum.getLhs());
  auto isOtherInLoop = [&](Operation *user) { return user != set && loop->isAncestor(user); };
  if (count % 2 != 0 || count > ir::maxUnrolledSlots || (!isOffset && set.getIndex() != loop.getInductionVar()) ||
      llvm::any_of(set.getArray().getUsers(), isOtherInLoop))
    return;

  ir::Builder builder(set.getLoc(), loop);
  // The instruction takes float32s and float16s.
  Value wide = narrow.getIn();
  Type type = wide.getType().isF16() ? wide.getType() : builder.getF32Type();
  Value floats = thread::ArrayOp::create(builder, thread::ArrayType::get(set.getContext(), count, type), "unpaired");
  builder.setInsertionPoint(set);
  if (wide.getType() != type)
    wide = arith::ExtFOp::create(builder, type, wide);
  builder.setInsertionPointAfter(loop);
  ir::createUnrolled(builder, count / 2, [&](Int index) {
    Int first = index * 2;
    Value dest = isOffset ? Int(builder, sum.getLhs()) + first : first;
    thread::ConvertPairOp::create(builder, floats, first, set.getArray(), dest);
  });
  set->setOperands({wide, floats, loop.getInductionVar()});
}

} // namespace

void pairConversions(ModuleOp module, PassContext &context) {
  if (context.gpu.capability >= 89)
    llvm::for_each(collect<thread::SetOp>(module), pair);
}

} // namespace tw::passes
