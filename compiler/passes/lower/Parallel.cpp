// A parallel loop becomes a loop over a thread's groups of slots: wide loads, the group's iterations, wide stores.
#include "passes/lower/Lowering.h"

#include "facts/Ownership.h"
#include "ir/Scalars.h"
#include "passes/PackedRuns.h"
#include "passes/ShuffledRuns.h"

using namespace mlir;
using tw::ir::Int;
using tw::layout::Source;

namespace tw::passes {
namespace {

/// A loop with more groups than this, and no fragment to keep in registers, stays rolled.
constexpr int64_t maxUnrolledGroups = 32;

int64_t integerOf(Operation *op, StringRef name) {
  auto attribute = op->getAttrOfType<IntegerAttr>(name);
  return attribute ? attribute.getInt() : 0;
}

int64_t stepsPerElementOf(Operation *op) { return std::max<int64_t>(integerOf(op, stepsPerElementAttr), 1); }

scf::IfOp guardOf(tile::ParallelOp loop) {
  Block *body = loop.getBody();
  return !body->empty() && body->back().hasAttr(attrs::groupGuard) ? cast<scf::IfOp>(body->back()) : scf::IfOp();
}

/// The ops that run for an iteration once its group's guard has passed.
SmallVector<Operation *> workOf(tile::ParallelOp loop) {
  SmallVector<Operation *> work(llvm::make_pointer_range(*loop.getBody()));
  if (scf::IfOp guard = guardOf(loop)) {
    work.pop_back();
    llvm::append_range(work, llvm::make_pointer_range(guard.thenBlock()->without_terminator()));
  }
  return work;
}

} // namespace

Ints Lowering::coordinatesOf(const layout::Layout &layout, Source source, Int index) {
  int64_t count = source == Source::Thread ? layout.threads() : layout.slots();
  Ints coordinates;
  for (const layout::Axis &axis : layout.axes()) {
    Int coordinate = number(0);
    int64_t weight = 1;
    for (const layout::Digit &digit : axis.digits) {
      if (digit.source == source) {
        Int value = index / digit.stride;
        coordinate = coordinate + (digit.stride * digit.extent == count ? value : value % digit.extent) * weight;
      }
      weight *= digit.extent;
    }
    coordinates.push_back(coordinate);
  }
  return coordinates;
}

Value Lowering::isInside(const layout::Layout &layout, ArrayRef<Int> element) {
  Value inside;
  for (auto [axis, coordinate] : llvm::zip_equal(layout.axes(), element))
    if (axis.isMasked())
      inside = ir::createAnd(builder_, inside, coordinate < axis.extent);
  return inside;
}

Value Lowering::isFirstOf(const layout::Digits &digits) {
  Value first;
  for (const layout::Digit &digit : digits)
    first = ir::createAnd(builder_, first, (thread() / digit.stride % digit.extent).equals(0));
  return first;
}

/// Binds the loop's variables to the iteration in `slot`, and returns them.
Ints Lowering::enter(ArrayRef<Int> threadPart, Int slot) {
  tile::ParallelOp loop = iteration_.loop;
  Ints element = coordinatesOf(loop.getLayoutAttr().getValue(), Source::Slot, slot);
  iteration_.slot = slot;
  iteration_.slotCoordinates.assign(element.begin(), element.end());
  for (auto [variable, coordinate, part] : llvm::zip_equal(loop.getBody()->getArguments(), element, threadPart)) {
    coordinate = part + coordinate;
    mapping_.map(variable, Value(coordinate));
  }
  return element;
}

/// Lowers just the ops of the loop that compute `values`.
void Lowering::lowerSlice(ValueRange values) {
  SmallPtrSet<Operation *, 16> needed;
  for (Value value : values)
    facts::dependsOn(value, [&](Value part) {
      needed.insert(part.getDefiningOp());
      return false;
    });
  Location location = builder_.getLoc();
  for (Operation *op : workOf(iteration_.loop))
    if (needed.contains(op))
      lower(op);
  builder_.setLoc(location);
}

/// Lane `l` gives the address of row `l % 8` of matrix `l / 8`. That row starts with the element which lane
/// `4 * (l % 8)` holds first; transposed, it is held by lane `l % 8 / 2`, first or second.
Ints Lowering::matrixRowPart(const layout::Layout &layout, int64_t matrices, int64_t elements) {
  Int row = thread() % 8;
  Int holder = thread() / warpSize * warpSize + (matrices < 0 ? row / 2 : row * 4);
  Int slot = thread() / 8 % std::abs(matrices) * (elements / std::abs(matrices));
  Ints part = coordinatesOf(layout, Source::Thread, holder);
  Ints inMatrices = coordinatesOf(layout, Source::Slot, matrices < 0 ? slot + row % 2 : slot);
  for (auto [coordinate, more] : llvm::zip_equal(part, inMatrices))
    coordinate = coordinate + more;
  return part;
}

void Lowering::moveVector(Operation *op, Value array, Int index, int64_t count) {
  facts::Access access = facts::accessesOf(op).front();
  Type type = cast<thread::ArrayType>(array.getType()).getElementType();
  auto addressAt = [&](Int step) {
    Ints values = intsOf(access.indices());
    values.back() = values.back() + step;
    return addressOf(access.operand->get(), access.indices(), values);
  };
  Address first = addressAt(number(0));
  auto moveWhole = [&] {
    if (count == 1)
      return (void)thread::SetOp::create(builder_, thread::LoadOp::create(builder_, type, first.pointer, first.offset),
                                         array, index);
    if (!access.writes)
      return (void)thread::LoadVectorOp::create(builder_, array, index, first.pointer, first.offset, count);
    ir::createIf(builder_, iteration_.mayStore, [&] {
      if (isa<tile::AtomicOp>(op))
        thread::AddVectorOp::create(builder_, array, index, first.pointer, first.offset, count);
      else
        thread::StoreVectorOp::create(builder_, array, index, first.pointer, first.offset, count);
    });
  };
  bool isRagged = op->hasAttr(attrs::ragged);
  Value isWhole = ir::createAnd(builder_, first.inBounds, isRagged ? addressAt(number(count - 1)).inBounds : Value());
  if (!isWhole || (access.writes && !isRagged))
    return ir::createIf(builder_, isWhole, moveWhole);

  auto branch = scf::IfOp::create(builder_, isWhole, true);
  OpBuilder::InsertionGuard guard(builder_);
  builder_.setInsertionPointToStart(branch.thenBlock());
  moveWhole();
  builder_.setInsertionPointToStart(branch.elseBlock());
  ir::createUnrolled(builder_, count, [&](Int step) {
    if (access.writes)
      return storeElement(addressAt(step), thread::GetOp::create(builder_, type, array, index + step));
    Value value = isRagged ? loadElement(addressAt(step), type)
                           : ir::createNumber(builder_, builder_.getLoc(), 0, ir::dtypeOf(type));
    thread::SetOp::create(builder_, value, array, index + step);
  });
}

/// Moves one load's or store's elements for a whole group between memory and its array.
void Lowering::moveGroup(Operation *op, ArrayRef<Int> threadPart, Int firstSlot) {
  builder_.setLoc(op->getLoc());
  facts::Access access = facts::accessesOf(op).front();
  Value array = iteration_.staged.lookup(op);
  int64_t count = integerOf(op, attrs::vector);
  int64_t matrices = integerOf(op, attrs::matrices);
  Ints part =
      matrices == 0 ? Ints(threadPart) : matrixRowPart(iteration_.loop.getLayoutAttr().getValue(), matrices, count);
  int64_t steps = stepsPerElementOf(op);
  ir::createUnrolled(builder_, cast<thread::ArrayType>(array.getType()).getSize() * steps / count, [&](Int step) {
    Int index = step * count;
    if (auto shuffle = op->getAttrOfType<DenseI64ArrayAttr>(shuffleAttr)) {
      for (auto [slot, place] : llvm::enumerate(shuffle.asArrayRef().drop_front())) {
        if (place % shuffle[0] != 0)
          continue;
        enter(part, firstSlot + index + static_cast<int64_t>(slot));
        lowerSlice(access.indices());
        moveVector(op, array, index + place, shuffle[0]);
      }
      return;
    }
    enter(part, firstSlot + index);
    lowerSlice(access.indices());
    if (matrices == 0)
      return moveVector(op, array, index / steps, count / steps);
    Value offset = addressOf(access.operand->get(), access.indices(), intsOf(access.indices())).offset;
    if (access.reads)
      thread::LdMatrixOp::create(builder_, array, index, offset, std::abs(matrices), matrices < 0);
    else
      ir::createIf(builder_, iteration_.mayStore, [&] {
        thread::StMatrixOp::create(builder_, array, index, offset, std::abs(matrices), matrices < 0);
      });
  });
}

void Lowering::lowerAsyncCopy(tile::ParallelOp loop) {
  SmallVector<Address, 2> addresses;
  for (const facts::Access &access : llvm::filter_to_vector(facts::accessesOf(loop), isInMemory)) {
    lowerSlice(access.indices());
    addresses.push_back(addressOf(access.operand->get(), access.indices(), intsOf(access.indices())));
  }
  Value valid = addresses[0].inBounds ? addresses[0].inBounds : Value(Int(builder_, 1, 1));
  thread::CpAsyncOp::create(builder_, addresses[1].offset, addresses[0].pointer, addresses[0].offset, valid,
                            integerOf(loop, attrs::asyncBytes));
}

void Lowering::lowerGroup(ArrayRef<Int> threadPart, Int firstSlot) {
  tile::ParallelOp loop = iteration_.loop;
  if (loop->hasAttr(attrs::asyncBytes))
    return lowerAsyncCopy(loop);
  auto size = static_cast<int64_t>(loop.getGroup().value_or(1));
  SmallVector<Operation *> work = workOf(loop);
  SmallVector<Operation *> wide =
      llvm::filter_to_vector(work, [](Operation *op) { return op->hasAttr(attrs::vector); });
  for (Operation *op : wide) {
    Value buffer = facts::accessesOf(op).front().operand->get();
    iteration_.staged[op] = createArray(facts::nameOf(buffer) + (isa<tile::LoadOp>(op) ? ".in" : ".out"),
                                        size / stepsPerElementOf(op), tile::bufferTypeOf(buffer).getValueType());
    if (isa<tile::LoadOp>(op))
      moveGroup(op, threadPart, firstSlot);
  }
  builder_.setLoc(loop.getLoc());
  ir::createUnrolled(builder_, size, [&](Int inGroup) {
    iteration_.inGroup = inGroup;
    enter(threadPart, firstSlot + inGroup);
    for (Operation *op : work)
      lower(op);
  });
  for (Operation *op : wide)
    if (!isa<tile::LoadOp>(op))
      moveGroup(op, threadPart, firstSlot);
}

void Lowering::lowerParallel(tile::ParallelOp loop) {
  const layout::Layout &layout = loop.getLayoutAttr().getValue();
  SmallVector<facts::Access> accesses = facts::accessesOf(loop);
  bool usesFragment =
      llvm::any_of(accesses, [](const facts::Access &access) { return access.scope == tile::Scope::Fragment; });
  bool isOwn = loop->hasAttr(attrs::eachThread);
  Value isFirstReplica = isOwn ? Value() : isFirstOf(layout.replicas());
  bool runsInAll = !isFirstReplica || facts::runsInEveryReplica(loop);
  // A widened serial loop may stand in a parallel one.
  Iteration outer = std::exchange(iteration_, Iteration());
  iteration_.loop = loop;
  iteration_.outer = outer.loop ? &outer : nullptr;
  iteration_.mayStore = isOwn ? outer.mayStore : (runsInAll ? isFirstReplica : Value());
  Ints threadPart = coordinatesOf(layout, Source::Thread, thread());
  auto size = static_cast<int64_t>(loop.getGroup().value_or(1));
  auto body = [&](Int group) {
    Int firstSlot = group * size;
    ir::createIf(builder_, isInside(layout, enter(threadPart, firstSlot)), [&] {
      scf::IfOp guard = guardOf(loop);
      if (guard)
        lowerSlice(guard.getCondition());
      if (!guard || !guard.elseBlock())
        return ir::createIf(builder_, guard ? valueOf(guard.getCondition()) : Value(),
                            [&] { lowerGroup(threadPart, firstSlot); });
      auto branch = scf::IfOp::create(builder_, valueOf(guard.getCondition()), true);
      OpBuilder::InsertionGuard afterBranch(builder_);
      builder_.setInsertionPointToStart(branch.thenBlock());
      lowerGroup(threadPart, firstSlot);
      builder_.setInsertionPointToStart(branch.elseBlock());
      ir::createUnrolled(builder_, size, [&](Int inGroup) {
        enter(threadPart, firstSlot + inGroup);
        for (Block *block : {loop.getBody(), guard.elseBlock()})
          for (Operation &op : llvm::make_range(block->begin(), block->back().getIterator()))
            lower(&op);
      });
    });
  };
  ir::createIf(builder_, runsInAll ? Value() : isFirstReplica, [&] {
    int64_t groups = layout.slots() / size;
    ir::createLoop(builder_, groups,
                   usesFragment || isOwn
                       ? (loop->hasAttr(attrs::asyncBytes) ? groups : layout.slots()) <= ir::maxUnrolledSlots
                       : groups <= maxUnrolledGroups,
                   body);
  });
  iteration_ = std::move(outer);
  builder_.setLoc(loop.getLoc());
  if (goesVia(loop, attrs::viaAsync))
    thread::CommitOp::create(builder_, tile::Queue::Copies);
}

/// With extents known only at run time, threads take the iterations in turn.
void Lowering::lowerDynamicParallel(tile::ParallelOp loop) {
  Ints extents = intsOf(loop.getExtents());
  Int total(builder_, 1, extents.size() == 1 ? 32 : 64);
  for (Int extent : extents)
    total = total * extent.max(extent.like(0));
  ir::createFor(builder_, total.like(0) + thread(), total, total.like(threads_.count), [&](Int flat) {
    for (size_t axis = extents.size(); axis-- > 0;) {
      mapping_.map(loop.getBody()->getArgument(axis), Value((axis == 0 ? flat : flat % extents[axis]).resize(32)));
      flat = flat / extents[axis];
    }
    lowerBlock(*loop.getBody());
  });
}

} // namespace tw::passes
