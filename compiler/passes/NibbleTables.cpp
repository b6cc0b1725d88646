#include "passes/NibbleTables.h"

#include "ir/Scalars.h"
#include "ir/Thread.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::passes {
namespace {

using Tables = llvm::MapVector<Value, NibbleTable>;
using Bits = std::optional<APInt>;

unsigned widthOf(Value value) { return value.getType().getIntOrFloatBitWidth(); }

bool fitsWord(Value value) { return value.getType().isIntOrFloat() && widthOf(value) <= 32; }

const llvm::fltSemantics &semanticsOf(Value value) { return cast<FloatType>(value.getType()).getFloatSemantics(); }

bool isFromFloat4(Operation *op) {
  auto function = dyn_cast<thread::FunctionOp>(op);
  return function && function.getName() == "tw::fromFloat4";
}

/// Looks through changes of width. `kept` falls to the number of low bits that none of them changes.
Value beforeCasts(Value value, unsigned &kept) {
  while (true) {
    kept = std::min(kept, widthOf(value));
    Operation *op = value.getDefiningOp();
    if (!isa_and_present<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) || !fitsWord(op->getOperand(0)))
      return value;
    value = op->getOperand(0);
  }
}

/// Where the low four bits of an integer come from.
std::optional<Nibble> lowNibbleOf(Value value, facts::Indices &facts) {
  unsigned kept = 32;
  value = beforeCasts(value, kept);
  Operation *op = value.getDefiningOp();
  if (kept < nibbleBits)
    return std::nullopt;
  if (!isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(op))
    return Nibble{value};
  kept = 32;
  Value carrier = beforeCasts(op->getOperand(0), kept);
  Value shift = op->getOperand(1);
  if (facts.alignmentOf(shift) < nibbleBits || !facts.rangeOf(shift).isWithin(0, int64_t{kept} - nibbleBits))
    return std::nullopt;
  return Nibble{carrier, shift};
}

Bits convertExactly(APFloat number, const llvm::fltSemantics &to) {
  bool isInexact = false;
  bool isPlain = number.isFinite() && !number.isDenormal();
  number.convert(to, APFloat::rmNearestTiesToEven, &isInexact);
  return isPlain && !isInexact && number.isFinite() && !number.isDenormal() ? Bits(number.bitcastToAPInt()) : Bits();
}

Bits evaluateFloat(Operation *op, const APInt &operand) {
  const llvm::fltSemantics &to = semanticsOf(op->getResult(0));
  if (isa<arith::SIToFPOp, arith::UIToFPOp>(op))
    return convertExactly(APFloat(operand.roundToDouble(isa<arith::SIToFPOp>(op))), to);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return convertExactly(APFloat(semanticsOf(op->getOperand(0)), operand), to);
  if (isFromFloat4(op))
    return convertExactly(APFloat(APFloat(APFloat::Float4E2M1FN(), operand.trunc(nibbleBits)).convertToDouble()), to);
  return std::nullopt;
}

Bits evaluate(Operation *op, ArrayRef<APInt> in) {
  Value result = op->getResult(0);
  if (isa<arith::BitcastOp>(op))
    return in[0];
  if (isa<arith::SelectOp, scf::IfOp>(op))
    return in[0].isZero() ? in[2] : in[1];
  if (result.getType().isFloat())
    return evaluateFloat(op, in[0]);
  if (isa<arith::ShLIOp, arith::ShRUIOp, arith::ShRSIOp>(op) && in[1].uge(widthOf(result)))
    return std::nullopt;
  return TypeSwitch<Operation *, Bits>(op)
      .Case([&](arith::AddIOp) { return in[0] + in[1]; })
      .Case([&](arith::SubIOp) { return in[0] - in[1]; })
      .Case([&](arith::MulIOp) { return in[0] * in[1]; })
      .Case([&](arith::AndIOp) { return in[0] & in[1]; })
      .Case([&](arith::OrIOp) { return in[0] | in[1]; })
      .Case([&](arith::XOrIOp) { return in[0] ^ in[1]; })
      .Case([&](arith::ShLIOp) { return in[0].shl(in[1]); })
      .Case([&](arith::ShRUIOp) { return in[0].lshr(in[1]); })
      .Case([&](arith::ShRSIOp) { return in[0].ashr(in[1]); })
      .Case([&](arith::ExtSIOp) { return in[0].sext(widthOf(result)); })
      .Case<arith::ExtUIOp, arith::TruncIOp>([&](auto) { return in[0].zextOrTrunc(widthOf(result)); })
      .Case([&](arith::CmpIOp test) { return APInt(1, arith::applyCmpPredicate(test.getPredicate(), in[0], in[1])); })
      .Default([](Operation *) { return std::nullopt; });
}

Bits constantBitsOf(Value value) {
  auto constant = value.getDefiningOp<arith::ConstantOp>();
  if (!constant)
    return std::nullopt;
  auto number = dyn_cast<FloatAttr>(constant.getValue());
  return number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(constant.getValue()).getValue();
}

/// A branch gives one of two values, as a selection does.
SmallVector<Value, 3> inputsOf(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return {branch.getCondition(), branch.thenYield().getOperand(0), branch.elseYield().getOperand(0)};
  return op->getOperands();
}

/// The op's table, if each operand is a constant or is given by `tableOf`, and those have one source.
std::optional<NibbleTable> tabulate(Operation *op, function_ref<const NibbleTable *(Value)> tableOf) {
  std::optional<NibbleTable> result;
  SmallVector<Value, 3> inputs = inputsOf(op);
  for (Value operand : inputs) {
    const NibbleTable *table = tableOf(operand);
    if (table ? result && result->source != table->source : !constantBitsOf(operand))
      return std::nullopt;
    if (table)
      result = NibbleTable{table->source};
  }
  for (unsigned code = 0; result && code < nibbleValues; ++code) {
    Bits bits = evaluate(op, llvm::map_to_vector<3>(inputs, [&](Value operand) {
                           const NibbleTable *table = tableOf(operand);
                           return table ? APInt(widthOf(operand), table->bits[code]) : *constantBitsOf(operand);
                         }));
    if (!bits)
      return std::nullopt;
    result->bits[code] = bits->getZExtValue();
  }
  return result;
}

/// The table of an op that sees only four bits of its first operand.
std::optional<NibbleTable> isolate(Operation *op, facts::Indices &facts) {
  Value operand = op->getOperand(0);
  int64_t right = op->getNumOperands() == 2 ? ir::constantOf(op->getOperand(1)).value_or(-1) : -1;
  unsigned top = widthOf(operand) - nibbleBits;
  bool takesTop = isa<arith::ShRUIOp, arith::ShRSIOp>(op) && right == top;
  if (!takesTop && !isFromFloat4(op) && !(isa<arith::AndIOp>(op) && right == nibbleValues - 1) &&
      !(isa<arith::ShLIOp>(op) && right == top))
    return std::nullopt;
  std::optional<Nibble> source = lowNibbleOf(takesTop ? op->getResult(0) : operand, facts);
  if (!source)
    return std::nullopt;
  source->isAlone = isFromFloat4(op) && !source->shift;
  NibbleTable seen{*source};
  for (unsigned code = 0; code < nibbleValues; ++code)
    seen.bits[code] = takesTop ? code << top : code;
  return tabulate(op, [&](Value value) { return value == operand ? &seen : nullptr; });
}

} // namespace

Tables findNibbleTables(Operation *root) {
  Tables tables;
  facts::Indices facts;
  auto tableOf = [&](Value value) -> const NibbleTable * {
    const auto *found = tables.find(value);
    return found == tables.end() ? nullptr : &found->second;
  };
  root->walk([&](Operation *op) {
    bool isChoice = isa<scf::IfOp>(op) && tableOf(op->getOperand(0));
    if ((!isa<arith::ArithDialect>(op->getDialect()) && !isFromFloat4(op) && !isChoice) || op->getNumResults() != 1 ||
        op->getNumOperands() == 0 || !fitsWord(op->getResult(0)) || !llvm::all_of(op->getOperands(), fitsWord))
      return;
    std::optional<NibbleTable> table = tabulate(op, tableOf);
    if (!table && widthOf(op->getOperand(0)) > nibbleBits)
      table = isolate(op, facts);
    if (table)
      tables[op->getResult(0)] = *table;
  });
  return tables;
}

} // namespace tw::passes
