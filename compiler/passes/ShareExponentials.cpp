// An SM's special-function units do 16 exponentials in a clock, and its other units 128 operations. Under fast math, a
// loop of `exp2` can leave every Nth to a polynomial, which is as exact as the instruction.
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Finishing.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// Of 2^x on [0, 1], highest first.
constexpr std::array coefficients = {0.0018671387, 0.009017012, 0.055799928, 0.24016444, 0.6931513, 1.0};

Value createPolynomial(ir::Builder &builder, Value x) {
  auto number = [&](double value) { return ir::createNumber(builder, builder.getLoc(), value, DType::Float32); };
  // Comparisons leave a NaN as it is.
  auto limit = [&](arith::CmpFPredicate beyond, double bound) {
    x = arith::SelectOp::create(builder, arith::CmpFOp::create(builder, beyond, x, number(bound)), number(bound), x);
  };
  limit(arith::CmpFPredicate::OLT, -127);
  limit(arith::CmpFPredicate::OGT, 128);
  // The sum's lowest bits hold the biased exponent, which is that of zero at -127 and of infinity at 128.
  constexpr double shift = 12582912 + 127;
  Value below = arith::SubFOp::create(builder, x, number(0.5 - 0x1p-17));
  Value shifted = arith::AddFOp::create(builder, below, number(shift));
  Value fraction = arith::SubFOp::create(builder, x, arith::SubFOp::create(builder, shifted, number(shift)));
  Value sum = number(coefficients[0]);
  for (double coefficient : ArrayRef(coefficients).drop_front())
    sum = math::FmaOp::create(builder, sum, fraction, number(coefficient));
  Value bits = arith::BitcastOp::create(builder, builder.getI32Type(), shifted);
  Value exponent = arith::ShLIOp::create(builder, bits, Int(builder, 23));
  return arith::MulFOp::create(builder, sum, arith::BitcastOp::create(builder, builder.getF32Type(), exponent));
}

} // namespace

void shareExponentials(ModuleOp module, PassContext &context) {
  constexpr int64_t leastTrips = 16;
  int every = context.tuning.choice("exp2-share").value_or(0);
  for (math::Exp2Op exponential : every == 0 ? SmallVector<math::Exp2Op>() : collect<math::Exp2Op>(module)) {
    auto loop = dyn_cast<scf::ForOp>(exponential->getParentOp());
    if (!exponential->getParentOfType<thread::KernelOp>().getFastMath() || !exponential.getType().isF32() || !loop ||
        !loop->hasAttr(tile::unrollAttr) || ir::constantOf(loop.getLowerBound()) != 0 ||
        ir::constantOf(loop.getUpperBound()).value_or(0) < leastTrips)
      continue;
    ir::Builder builder(exponential.getLoc(), exponential->getNextNode());
    Value isShared = (Int(builder, loop.getInductionVar()) % every).equals(0);
    Value polynomial = createPolynomial(builder, exponential.getOperand());
    auto chosen = arith::SelectOp::create(builder, isShared, polynomial, exponential.getResult());
    exponential.getResult().replaceAllUsesExcept(chosen.getResult(), chosen.getOperation());
    context.note(Note::Kind::Loop, exponential.getLoc(), llvm::formatv("one `exp2` in {0} by a polynomial", every),
                 "`--schedule` asks for it, and fast math allows it");
  }
}

} // namespace tw::passes
