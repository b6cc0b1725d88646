// Rewrites each address in thread IR as a sum whose last term is a constant once loops are unrolled. A thread then
// keeps one register for all its slots, and the constants become the instructions' immediate offsets.
//
// A shift or a mask goes to both terms of a sum only where no bit is set in both, so that nothing carries across it.
#include "passes/SplitAddresses.h"

#include "ir/Scalars.h"
#include "ir/Thread.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

constexpr int maxDepth = 24;
constexpr uint64_t anyBits = ~uint64_t{0};

uint64_t bitsUpTo(uint64_t value) { return llvm::maskTrailingOnes<uint64_t>(llvm::bit_width(value)); }
uint64_t bitsFromLowest(uint64_t bits) { return bits == 0 ? 0 : anyBits << llvm::countr_zero(bits); }

/// `rest + constant`. A null value is 0.
struct Sum {
  Value rest, constant;
};

class Splitter {
public:
  void split(OpOperand &address) {
    Sum sum = sumOf(address.get(), 0);
    ir::Builder builder(address.getOwner()->getLoc(), address.getOwner());
    if (sum.rest && sum.rest != address.get())
      address.set(sum.constant ? Value(Int(builder, sum.rest) + Int(builder, sum.constant)) : sum.rest);
  }

private:
  static scf::ForOp unrolledLoopOf(Value value) {
    scf::ForOp loop = scf::getForInductionVarOwner(value);
    return loop && loop->hasAttr(tile::unrollAttr) && ir::constantOf(loop.getLowerBound()) == 0 &&
                   ir::constantOf(loop.getUpperBound()) > 0
               ? loop
               : scf::ForOp();
  }

  /// The bits that may be set, were the value sign-extended.
  uint64_t bitsOf(Value value, int depth = 0) {
    if (auto known = bits_.find(value); known != bits_.end())
      return known->second;
    uint64_t bits = depth > maxDepth ? anyBits : inferBits(value, depth);
    // Past its type, a value would have wrapped.
    if (bits >> (value.getType().getIntOrFloatBitWidth() - 1) != 0)
      bits |= anyBits << (value.getType().getIntOrFloatBitWidth() - 1);
    return bits_[value] = bits;
  }

  uint64_t inferBits(Value value, int depth) {
    if (std::optional<int64_t> constant = ir::constantOf(value))
      return static_cast<uint64_t>(*constant);
    if (scf::ForOp loop = unrolledLoopOf(value))
      return bitsUpTo(*ir::constantOf(loop.getUpperBound()) - 1);
    Operation *op = value.getDefiningOp();
    if (isa_and_present<thread::ThreadIdOp>(op))
      return bitsUpTo(maxThreadsPerBlock - 1);
    if (isa_and_present<arith::ExtSIOp>(op))
      return bitsOf(op->getOperand(0), depth + 1);
    if (!isa_and_present<arith::AddIOp, arith::MulIOp, arith::AndIOp, arith::XOrIOp, arith::ShRSIOp, arith::DivUIOp,
                         arith::RemUIOp>(op))
      return anyBits;
    uint64_t left = bitsOf(op->getOperand(0), depth + 1);
    uint64_t right = bitsOf(op->getOperand(1), depth + 1);
    bool areSmall = llvm::isUInt<31>(left | right);
    int64_t constant = ir::constantOf(op->getOperand(1)).value_or(-1);
    if (isa<arith::AndIOp>(op))
      return left & right;
    if (isa<arith::XOrIOp>(op) || (isa<arith::AddIOp>(op) && (left & right) == 0))
      return left | right;
    if (isa<arith::AddIOp>(op))
      return bitsFromLowest(left | right) & (areSmall ? bitsUpTo(left + right) : anyBits);
    if (isa<arith::MulIOp>(op) && areSmall && llvm::isPowerOf2_64(right))
      return left * right;
    if (isa<arith::MulIOp>(op))
      return bitsFromLowest(bitsFromLowest(left) * bitsFromLowest(right)) &
             (areSmall ? bitsUpTo(left * right) : anyBits);
    if (constant < 0 || (!areSmall && !isa<arith::ShRSIOp>(op)))
      return anyBits;
    if (isa<arith::ShRSIOp>(op))
      return constant < 32 ? static_cast<uint64_t>(static_cast<int64_t>(left) >> constant) : anyBits;
    return constant == 0 ? anyBits : bitsUpTo(isa<arith::DivUIOp>(op) ? left / constant : constant - 1);
  }

  Sum sumOf(Value value, int depth) {
    if (auto known = sums_.find(value); known != sums_.end())
      return known->second;
    Sum sum = depth > maxDepth ? Sum{value} : infer(value, depth);
    return sums_[value] = sum;
  }

  Sum infer(Value value, int depth) {
    if (ir::constantOf(value) || unrolledLoopOf(value))
      return {{}, value};
    Operation *op = value.getDefiningOp();
    if (!op || !isa<arith::ArithDialect>(op->getDialect()) || op->getNumResults() != 1 ||
        !llvm::all_of(op->getOperandTypes(), [](Type type) { return type.isInteger(32) || type.isInteger(64); }))
      return {value};
    SmallVector<Sum, 2> operands =
        llvm::map_to_vector<2>(op->getOperands(), [&](Value operand) { return sumOf(operand, depth + 1); });
    if (!value.getType().isInteger(32) && !value.getType().isInteger(64))
      return {value};
    if (llvm::none_of(operands, [](Sum sum) { return static_cast<bool>(sum.rest); }))
      return {{}, value};
    auto flags = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
    if (flags && !flags.hasNoSignedWrap())
      return {value};
    ir::Builder builder(op->getLoc(), op);
    unsigned width = value.getType().getIntOrFloatBitWidth();
    auto number = [&](Value part) { return part ? Int(builder, part) : Int(builder, 0, width); };
    auto orNull = [](Int part) { return part.constant() == 0 ? Value() : Value(part); };
    auto each = [&](function_ref<Int(Int)> apply) {
      return Sum{orNull(apply(number(operands[0].rest))), orNull(apply(number(operands[0].constant)))};
    };
    if (isa<arith::XOrIOp>(op)) {
      // What a mask has dropped from an operand no longer tells one slot's result from another's.
      auto whole = [&](Sum sum) { return number(sum.rest) + number(sum.constant); };
      return {whole(operands[0]) ^ whole(operands[1])};
    }
    if (llvm::all_of(op->getOperands(), [&](Value operand) { return sums_.lookup(operand).rest == operand; }))
      return {value};
    if (isa<arith::AddIOp>(op))
      return {orNull(number(operands[0].rest) + number(operands[1].rest)),
              orNull(number(operands[0].constant) + number(operands[1].constant))};
    if (isa<arith::ExtSIOp>(op))
      return each([&](Int part) { return part.resize(width); });
    int64_t right = op->getNumOperands() == 2 ? ir::constantOf(op->getOperand(1)).value_or(-1) : -1;
    if (right < 0 || operands[0].rest == op->getOperand(0))
      return {value};
    if (isa<arith::MulIOp>(op))
      return each([&](Int part) { return part * right; });
    uint64_t common = operands[0].constant ? bitsOf(operands[0].rest) & bitsOf(operands[0].constant) : 0;
    auto isApartBelow = [&](int64_t limit) { return llvm::isPowerOf2_64(limit) && (common & (limit - 1)) == 0; };
    if (isa<arith::AndIOp>(op) && (common & bitsUpTo(right)) == 0)
      return each([&](Int part) { return (bitsOf(part) & right) == 0 ? part.like(0) : part & right; });
    if (isa<arith::ShRSIOp>(op) && right < 31 && isApartBelow(int64_t{1} << right))
      return each([&](Int part) { return part / (int64_t{1} << right); });
    return {value};
  }

  DenseMap<Value, uint64_t> bits_;
  DenseMap<Value, Sum> sums_;
};

} // namespace

void splitAddresses(ModuleOp module, PassContext &context) {
  if (!context.tuning.choice("split-addresses").value_or(1))
    return;
  Splitter splitter;
  for (Operation *op : collect<Operation *>(module))
    TypeSwitch<Operation *>(op)
        .Case<thread::LoadOp, thread::StoreOp, thread::LoadVectorOp, thread::StoreVectorOp, thread::AddVectorOp,
              thread::AtomicOp>([&](auto access) { splitter.split(access.getOffsetMutable()); })
        .Case<thread::LdMatrixOp, thread::StMatrixOp>([&](auto move) { splitter.split(move.getSharedOffsetMutable()); })
        .Case([&](thread::CpAsyncOp copy) {
          splitter.split(copy.getSharedOffsetMutable());
          splitter.split(copy.getOffsetMutable());
        });
}

} // namespace tw::passes
