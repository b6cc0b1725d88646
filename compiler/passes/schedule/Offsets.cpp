#include "passes/schedule/Offsets.h"

#include "facts/Indices.h"
#include "ir/Scalars.h"

#include <numeric>

using namespace mlir;
using tw::ir::Int;

namespace tw::passes::schedule {
namespace {

constexpr int maxDepth = 10;
constexpr int64_t maxOffset = 1 << 20;

bool isInside(Value value, tile::ParallelOp loop) { return loop->isAncestor(value.getParentBlock()->getParentOp()); }

bool varies(Value value, tile::ParallelOp loop) {
  return facts::dependsOn(value, [&](Value part) { return isa<BlockArgument>(part) && isInside(part, loop); });
}

bool divides(Operation *op) { return isa<arith::DivUIOp, arith::FloorDivSIOp, arith::ShRSIOp>(op); }
bool wraps(Operation *op) { return isa<arith::RemUIOp, tile::FloorModOp, arith::AndIOp>(op); }

/// What an op multiplies or divides by; 0 if that is no small constant.
int64_t factorOf(Operation *op) {
  int64_t factor = ir::constantOf(op->getOperand(1)).value_or(-1);
  if (factor < 0 || factor >= maxOffset)
    return 0;
  if (isa<arith::ShRSIOp>(op))
    return factor < llvm::Log2_64(maxOffset) ? int64_t{1} << factor : 0;
  if (isa<arith::AndIOp>(op))
    return llvm::isPowerOf2_64(factor + 1) ? factor + 1 : 0;
  return factor;
}

struct Parts {
  Offsets offsets;
  /// Divides the index in the first iteration; 0 if that is 0.
  int64_t alignment = 0;
};

std::optional<Parts> scale(Parts parts, Operation *op, int64_t factor) {
  auto follows = [](const std::vector<int64_t> &table) { return llvm::any_of(table, [](int64_t at) { return at; }); };
  bool multiplies = isa<arith::MulIOp>(op);
  if (!multiplies && (parts.alignment % factor != 0 || llvm::count_if(parts.offsets.tables, follows) > 1))
    return std::nullopt;
  auto apply = [&](int64_t value) {
    return multiplies ? value * factor : divides(op) ? value / factor : value % factor;
  };
  for (std::vector<int64_t> &table : parts.offsets.tables)
    llvm::transform(table, table.begin(), apply);
  parts.alignment = multiplies && parts.alignment > maxOffset ? parts.alignment : apply(parts.alignment);
  return parts.offsets.largest() < maxOffset ? std::optional(parts) : std::nullopt;
}

std::optional<Parts> partsOf(Value value, tile::ParallelOp loop, ArrayRef<int64_t> shape, int depth) {
  Operation *op = value.getDefiningOp();
  if (!op && isInside(value, loop) && value.getParentBlock() != loop.getBody())
    return std::nullopt;
  if (!op || !varies(value, loop)) {
    auto isOpaque = [&](Value part) {
      Operation *source = part.getDefiningOp();
      return source && (isa<tile::ThreadIdOp>(source) ||
                        (isInside(part, loop) && (source->getNumRegions() != 0 || !isMemoryEffectFree(source))));
    };
    if (facts::dependsOn(value, isOpaque))
      return std::nullopt;
    Parts parts;
    for (int64_t extent : shape)
      parts.offsets.tables.emplace_back(extent);
    if (!op && isInside(value, loop))
      for (auto [position, offset] : llvm::enumerate(parts.offsets.tables[cast<BlockArgument>(value).getArgNumber()]))
        offset = static_cast<int64_t>(position);
    else if (ir::constantOf(value) != 0)
      parts.alignment = facts::Indices().alignmentOf(value);
    return parts;
  }
  if (depth > maxDepth || !value.getType().isInteger() || value.getType().getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  auto of = [&](unsigned operand) { return partsOf(op->getOperand(operand), loop, shape, depth + 1); };
  if (isa<arith::ExtSIOp>(op))
    return of(0);
  if (isa<arith::AddIOp>(op)) {
    std::optional<Parts> left = of(0);
    std::optional<Parts> right = left ? of(1) : std::nullopt;
    if (!right)
      return std::nullopt;
    for (auto [sums, terms] : llvm::zip_equal(left->offsets.tables, right->offsets.tables))
      std::ranges::transform(sums, terms, sums.begin(), std::plus());
    left->alignment = std::gcd(left->alignment, right->alignment);
    return left;
  }
  if (!isa<arith::MulIOp>(op) && !divides(op) && !wraps(op))
    return std::nullopt;
  std::optional<Parts> parts = factorOf(op) != 0 ? of(0) : std::nullopt;
  return parts ? scale(*parts, op, factorOf(op)) : std::nullopt;
}

} // namespace

std::optional<Offsets> Offsets::of(Value index, tile::ParallelOp loop) {
  std::optional<SmallVector<int64_t, 4>> shape = loop.getStaticShape();
  if (!shape || llvm::any_of(*shape, [](int64_t extent) { return extent < 1 || extent > maxOffset; }))
    return std::nullopt;
  std::optional<Parts> parts = partsOf(index, loop, *shape, 0);
  return parts ? std::optional(parts->offsets) : std::nullopt;
}

int64_t Offsets::largest() const {
  int64_t sum = 0;
  for (const std::vector<int64_t> &table : tables)
    sum += *llvm::max_element(table);
  return sum;
}

Int createOffset(ir::Builder &builder, Value index, tile::ParallelOp loop) {
  Operation *op = index.getDefiningOp();
  if (!varies(index, loop))
    return {builder, 0};
  if (!op)
    return {builder, index};
  Int left = createOffset(builder, op->getOperand(0), loop);
  if (isa<arith::ExtSIOp>(op))
    return left;
  if (isa<arith::AddIOp>(op))
    return left + createOffset(builder, op->getOperand(1), loop);
  int64_t factor = factorOf(op);
  return divides(op) ? left / factor : wraps(op) ? left % factor : left * factor;
}

Value createStart(ir::Builder &builder, Value index, tile::ParallelOp loop) {
  Operation *op = index.getDefiningOp();
  if (!isInside(index, loop))
    return index;
  if (!op || (wraps(op) && varies(index, loop)))
    return Int(builder, 0, index.getType().getIntOrFloatBitWidth());
  auto operands = llvm::map_to_vector(op->getOperands(), [&](Value part) { return createStart(builder, part, loop); });
  if (isa<arith::AddIOp, arith::MulIOp>(op) && varies(index, loop)) {
    Int left(builder, operands[0]);
    return isa<arith::AddIOp>(op) ? left + Int(builder, operands[1]) : left * Int(builder, operands[1]);
  }
  if (divides(op) && ir::constantOf(operands[0]) == 0)
    return operands[0];
  Operation *twin = builder.clone(*op);
  twin->setOperands(operands);
  return twin->getResult(cast<OpResult>(index).getResultNumber());
}

bool fillsBox(ArrayRef<Offsets> indices) {
  if (indices.empty())
    return false;
  SmallVector<std::vector<int64_t>, 2> flat;
  int64_t iterations = 1;
  for (const std::vector<int64_t> &table : indices.front().tables) {
    flat.emplace_back(table.size());
    iterations = std::min(iterations * std::ssize(table), maxOffset);
  }
  int64_t elements = 1;
  for (const Offsets &index : llvm::reverse(indices)) {
    for (auto [sums, terms] : llvm::zip_equal(flat, index.tables))
      for (auto [sum, term] : llvm::zip_equal(sums, terms))
        sum += term * elements;
    elements = std::min(elements * (index.largest() + 1), maxOffset);
  }
  if (elements != iterations || elements == maxOffset)
    return false;
  std::vector<int64_t> places = {0};
  for (const std::vector<int64_t> &table : flat)
    for (int64_t place : std::exchange(places, {}))
      for (int64_t term : table)
        places.push_back(place + term);
  std::vector<bool> isTaken(elements);
  for (int64_t place : places)
    isTaken[place] = true;
  return !llvm::is_contained(isTaken, false);
}

} // namespace tw::passes::schedule
