#include "analysis/sim/Translator.h"

#include "ir/Location.h"
#include "ir/Scalars.h"
#include "ir/Thread.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::sim {
namespace {

/// Blackwell's ops keep their dialect, since several have namesakes.
Site siteOf(Operation *op) {
  OperationName name = op->getName();
  return {name.getDialectNamespace() == "blackwell" ? name.getStringRef() : name.stripDialect(),
          op->getLoc().getAsOpaquePointer()};
}

bool isScalar(Type type) {
  if (isa<FloatType>(type))
    return ir::valueTypeOf(type.getContext(), ir::dtypeOf(type)) == type;
  return type.isSignlessInteger() && llvm::is_contained({1U, 8U, 16U, 32U, 64U}, type.getIntOrFloatBitWidth());
}

Bits bitsOfConstant(arith::ConstantOp op) {
  auto number = dyn_cast<FloatAttr>(op.getValue());
  APInt bits = number ? number.getValue().bitcastToAPInt() : cast<IntegerAttr>(op.getValue()).getValue();
  return normalize(bits.getZExtValue(), ir::dtypeOf(op.getType()));
}

std::string functionName(OpResult result) {
  Operation *op = result.getOwner();
  if (auto function = dyn_cast<thread::FunctionOp>(op))
    return function.getName().str();
  std::string name = op->getName().getStringRef().str();
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return name + ' ' + stringifyEnum(compare.getPredicate()).str();
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return name + ' ' + stringifyEnum(compare.getPredicate()).str();
  return result.getResultNumber() == 0 ? name : name + " 1";
}

std::optional<Bits> absorbingOperand(Operation *op, DType dtype) {
  if (isa<arith::AndIOp, arith::MulIOp>(op))
    return 0;
  if (isa<arith::OrIOp>(op))
    return normalize(~uint64_t{0}, dtype);
  return std::nullopt;
}

} // namespace

Origin Site::origin() const { return ir::originOf(Location::getFromOpaquePointer(location)); }

Combiner Translator::convertCombiner(tile::Combiner combiner) {
  static_assert(tile::getMaxEnumValForCombiner() == static_cast<unsigned>(Combiner::Keep));
  return static_cast<Combiner>(combiner);
}

std::pair<bool, bool> Translator::convertOrder(tile::Order order, tile::Combiner combiner) {
  return {order != tile::Order::Relaxed && order != tile::Order::Release,
          order != tile::Order::Relaxed && order != tile::Order::Acquire && combiner != tile::Combiner::Keep};
}

std::string Loop::describe(ArrayRef<int64_t> values) const {
  if (llvm::is_contained(names, ""))
    return llvm::formatv("index {0} of the loop on line {1}", llvm::make_range(values.begin(), values.end()), line);
  SmallVector<std::string> parts;
  for (auto [name, value] : llvm::zip_equal(names, values))
    parts.push_back(name + " = " + std::to_string(value));
  return llvm::join(parts, ", ");
}

void Translator::enterLoop(Operation *op, ValueRange counters, Loop loop) {
  loop.parent = loop_;
  loop.line = ir::originOf(op->getLoc()).range.begin.line;
  loop.counters = use(counters);
  for (Value counter : counters)
    loop.names.push_back(ir::givenName(counter).str());
  loop_ = loopCount();
  routine_.loops.push_back(std::move(loop));
}

Register Translator::allocate() {
  if (free_.empty())
    free_.push_back(routine_.registerCount++);
  live_.push_back(free_.back());
  free_.pop_back();
  return live_.back();
}

Register Translator::constant(Bits bits) {
  auto [entry, isNew] = constants_.try_emplace(bits, routine_.registerCount);
  if (isNew)
    routine_.constants.push_back({routine_.registerCount++, bits});
  return entry->second;
}

SmallVector<Register, 4> Translator::use(ValueRange values) const {
  return llvm::map_to_vector<4>(values, [&](Value value) { return use(value); });
}

SmallVector<Register, 4> Translator::defineAll(ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return define(value); });
}

uint32_t Translator::emit(Operation *op, Instruction instruction) {
  routine_.instructions.push_back(std::move(instruction));
  routine_.sites.push_back(siteOf(op));
  routine_.sites.back().loop = loop_;
  return here() - 1;
}

void Translator::declareArguments(Block &body) {
  for (BlockArgument argument : body.getArguments())
    if (isScalar(argument.getType()))
      routine_.scalars.push_back({define(argument), argument.getArgNumber(), ir::dtypeOf(argument.getType())});
    else if (isa<tile::PointerType>(argument.getType()))
      routine_.scalars.push_back({define(argument), argument.getArgNumber(), DType::Int64});
}

Routine Translator::finish(Operation *launch) {
  emit(launch, Stop{});
  routine_.blockStart = here();
  translate(launch->getRegion(0).front());
  emit(launch, Stop{});
  return std::move(routine_);
}

void Translator::translate(Block &block) {
  for (Operation &op : block)
    if (!op.hasTrait<OpTrait::IsTerminator>())
      translate(op);
}

void Translator::translate(Operation &op) {
  size_t liveAfter = live_.size() + op.getNumResults();
  bool isKnown = true;
  TypeSwitch<Operation *>(&op)
      .Case([&](scf::IfOp branch) { translateIf(branch); })
      .Case([&](scf::ForOp loop) { translateFor(loop); })
      .Case([&](scf::WhileOp loop) { translateWhile(loop); })
      .Default([&](Operation *other) {
        isKnown = translateArithmetic(other) || translateDialectOp(other) || translateCommon(other);
      });
  if (!isKnown) {
    routine_.unknown = routine_.unknown.value_or(siteOf(&op));
    defineAll(op.getResults());
  }
  follow(&op);
  // Results are allocated first, so the rest belong to the op's regions.
  for (; live_.size() > liveAfter; live_.pop_back())
    free_.push_back(live_.back());
}

bool Translator::translateArithmetic(Operation *op) {
  if (op->getNumResults() == 0 || !llvm::all_of(op->getResultTypes(), isScalar) ||
      !llvm::all_of(op->getOperandTypes(), isScalar))
    return false;
  if (auto number = dyn_cast<arith::ConstantOp>(op)) {
    alias(number, constant(bitsOfConstant(number)));
    return true;
  }
  SmallVector<Register, 4> operands = use(op->getOperands());
  if (isa<arith::SelectOp>(op)) {
    emit(op, Select{define(op->getResult(0)), operands[0], operands[1], operands[2]});
    return true;
  }
  for (OpResult result : op->getResults()) {
    LaneFunction function = findLaneFunction(functionName(result));
    if (function == nullptr)
      return false;
    operands.resize(3, operands.front());
    DType resultType = ir::dtypeOf(result.getType());
    emit(op, Compute{function,
                     define(result),
                     {operands[0], operands[1], operands[2]},
                     ir::dtypeOf(op->getOperand(0).getType()),
                     resultType,
                     absorbingOperand(op, resultType)});
  }
  return true;
}

void Translator::moveAll(Operation *op, ArrayRef<Register> targets, ValueRange sources) {
  SmallVector<Register, 4> values = use(sources);
  for (Register &value : values) {
    if (!llvm::is_contained(targets, value))
      continue;
    Register copy = allocate();
    emit(op, Move{copy, value, value});
    value = copy;
  }
  for (auto [target, value] : llvm::zip_equal(targets, values))
    emit(op, Move{target, value, value});
}

void Translator::translateIf(scf::IfOp op) {
  SmallVector<Register, 4> results = defineAll(op.getResults());
  Register condition = use(op.getCondition());
  auto translateArm = [&](Block *arm) {
    translate(*arm);
    for (auto [result, value] : llvm::zip_equal(results, arm->getTerminator()->getOperands()))
      emit(op, Move{result, use(value), condition});
  };
  emit(op, Fork{});
  uint32_t keep = emit(op, Keep{.condition = condition, .steers = checksSteering_ && results.empty()});
  translateArm(op.thenBlock());
  land<Keep>(keep);
  if (op.elseBlock() != nullptr) {
    uint32_t otherwise = emit(op, Otherwise{condition});
    translateArm(op.elseBlock());
    land<Otherwise>(otherwise);
  }
  emit(op, Join{});
}

void Translator::translateFor(scf::ForOp op) {
  SmallVector<Register, 4> carried = defineAll(op.getResults());
  for (auto [argument, value] : llvm::zip_equal(op.getRegionIterArgs(), carried))
    alias(argument, value);
  Register counter = define(op.getInductionVar());
  Register goesOn = allocate();
  DType dtype = ir::dtypeOf(op.getInductionVar().getType());
  auto emitOnCounter = [&](StringRef name, Register result, Value other, DType resultType) {
    emit(op, Compute{findLaneFunction(name), result, {counter, use(other), counter}, dtype, resultType});
  };

  moveAll(op, counter, op.getLowerBound());
  moveAll(op, carried, op.getInitArgs());
  emit(op, Fork{});
  uint32_t top = here();
  emitOnCounter(op.getUnsignedCmp() ? "arith.cmpi ult" : "arith.cmpi slt", goesOn, op.getUpperBound(), DType::Bool);
  uint32_t keep = emit(op, Keep{.condition = goesOn, .steers = checksSteering_});
  enterLoop(op, op.getInductionVar());
  translate(*op.getBody());
  moveAll(op, carried, op.getYieldedValues());
  emitOnCounter("arith.addi", counter, op.getStep(), dtype);
  emit(op, Jump{top});
  leaveLoop();
  land<Keep>(keep);
  emit(op, Join{});
}

void Translator::translateWhile(scf::WhileOp op) {
  SmallVector<Register, 4> results = defineAll(op.getResults());
  for (auto [argument, value] : llvm::zip_equal(op.getAfterArguments(), results))
    alias(argument, value);
  SmallVector<Register, 4> carried = defineAll(op.getBeforeArguments());

  moveAll(op, carried, op.getInits());
  emit(op, Fork{});
  uint32_t top = here();
  translate(*op.getBeforeBody());
  moveAll(op, results, op.getConditionOp().getArgs());
  uint32_t keep = emit(op, Keep{.condition = use(op.getConditionOp().getCondition()), .steers = checksSteering_});
  translate(*op.getAfterBody());
  moveAll(op, carried, op.getYieldOp().getOperands());
  emit(op, Jump{top, true, !carried.empty()});
  land<Keep>(keep);
  emit(op, Join{});
}

} // namespace tw::sim
