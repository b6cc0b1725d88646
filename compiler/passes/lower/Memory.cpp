// Where each element lives: byte offsets in global and shared memory, and slots in a thread's arrays.
#include "passes/lower/Lowering.h"

#include "facts/Ownership.h"
#include "ir/Location.h"
#include "ir/Scalars.h"
#include "ir/SharedMap.h"
#include "passes/Contiguity.h"
#include "passes/Finishing.h"
#include "passes/PackedRuns.h"
#include "passes/Rewrite.h"
#include "passes/ShuffledRuns.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

bool isInRegisters(Value buffer) {
  tile::Scope scope = tile::bufferTypeOf(buffer).getScope();
  return scope == tile::Scope::Fragment || scope == tile::Scope::Local;
}

/// 32 where every byte offset into the tensor provably fits, else 64.
unsigned offsetBitsOf(tile::TensorOp tensor, facts::Indices &facts) {
  double elements = 1;
  for (auto [size, stride] : llvm::zip_equal(tensor.getSizes(), tensor.getStrides())) {
    facts::Range range = facts.rangeOf(stride);
    elements += (static_cast<double>(facts.rangeOf(size).high) - 1) *
                std::max(std::abs(static_cast<double>(range.low)), std::abs(static_cast<double>(range.high)));
  }
  return elements * bytesOf(tensor.getType().getDType()) < INT32_MAX ? 32 : 64;
}

/// Where a wide load has put the element of a step of its group.
Int placeInStaged(ir::Builder &builder, tile::LoadOp load, Int step) {
  if (auto steps = load->getAttrOfType<IntegerAttr>(stepsPerElementAttr))
    return step / steps.getInt();
  auto shuffle = load->getAttrOfType<DenseI64ArrayAttr>(shuffleAttr);
  if (!shuffle)
    return step;
  // There are at most 16 places, so one constant holds them all.
  ArrayRef<int64_t> places = shuffle.asArrayRef().drop_front();
  uint64_t table = 0;
  for (int64_t place : llvm::reverse(places))
    table = table << 4 | place;
  Int inRun = step % std::ssize(places);
  Value bits =
      builder.createOrFold<arith::ShRUIOp>(Int(builder, static_cast<int64_t>(table), 64), (inRun * 4).resize(64));
  return step - inRun + (Int(builder, bits).resize(32) & 15);
}

void addLines(Value buffer, SmallVectorImpl<int64_t> &lines) {
  for (Operation *user : buffer.getUsers()) {
    if (isa<tile::RegionOp, tile::ViewOp, tile::SlotOp>(user))
      addLines(user->getResult(0), lines);
    else
      lines.push_back(ir::originOf(user->getLoc()).range.begin.line);
  }
}

ArrayAttr sharedMapEntryOf(tile::AllocOp alloc) {
  SmallVector<int64_t> lines;
  addLines(alloc, lines);
  llvm::sort(lines);
  lines.erase(llvm::unique(lines), lines.end());
  layout::SharedLayout layout = sharedLayoutOf(alloc);
  mlir::Builder builder(alloc);
  return builder.getArrayAttr(
      {alloc.getNameAttr(), builder.getDenseI64ArrayAttr(layout.shape),
       builder.getDenseI64ArrayAttr({layout.elementBytes, layout.panelBytes, alloc.getOffsetAttr().getInt(),
                                     slotBytesOf(alloc), static_cast<int64_t>(alloc.getSlots().value_or(1))}),
       builder.getDenseI64ArrayAttr(lines)});
}

} // namespace

Value Lowering::createArray(const Twine &name, int64_t size, Type type) {
  return thread::ArrayOp::create(builder_, thread::ArrayType::get(builder_.getContext(), size, type), name.str());
}

void Lowering::lowerAlloc(tile::AllocOp alloc) {
  if (alloc.getOffset() && alloc.getType().getScope() == tile::Scope::Shared)
    thread::addToSharedMap(kernel_, sharedMapEntryOf(alloc));
  if (!isInRegisters(alloc))
    return;
  int64_t size = alloc.getLayoutAttr() ? alloc.getLayoutAttr().getValue().slots()
                                       : llvm::product_of(alloc.getType().getShape(), int64_t{1});
  mapping_.map(alloc.getResult(), createArray(alloc.getName(), size, alloc.getType().getValueType()));
  if (alloc->hasAttr(blackwell::ownAttr))
    valueOf(alloc).getDefiningOp()->setAttr(blackwell::ownAttr, builder_.getUnitAttr());
}

Value Lowering::arrayOf(Value memory) const { return valueOf(facts::rootOf(memory)); }

Int Lowering::sharedBase(Value buffer) {
  tile::AllocOp alloc = facts::allocOf(buffer);
  Int base = number(static_cast<int64_t>(alloc.getOffset().value_or(0)));
  auto slot = buffer.getDefiningOp<tile::SlotOp>();
  return slot ? intOf(slot.getIndex()) * slotBytesOf(alloc) + base : base;
}

/// Rows and panels are kept out of the XOR, so that their steps become immediate offsets.
Int Lowering::sharedOffset(const layout::SharedLayout &layout, ArrayRef<Int> indices, bool swizzled) {
  Int offset = number(0);
  for (auto [axis, index] : llvm::enumerate(indices.drop_back(layout.panelBytes == 0 ? 0 : 1)))
    offset = offset + index.resize(32) * layout.strideBytes(axis);
  if (layout.panelBytes == 0)
    return offset;
  Int column = indices.back().resize(32);
  Int inPanel = column % layout.panelElements() * layout.elementBytes;
  if (swizzled && layout.swizzleMask() != 0)
    inPanel = inPanel ^ (indices[indices.size() - 2].resize(32) * (layout.panelBytes / 8) & layout.swizzleMask());
  if (layout.shape.back() > layout.panelElements())
    offset = offset + column / layout.panelElements() * layout.panelStrideBytes();
  return offset + inPanel;
}

Int Lowering::barrierOffset(Value barriers, Value index) { return intOf(index) * 8 + sharedBase(barriers); }

Lowering::Address Lowering::addressOf(Value buffer, ValueRange indices, ArrayRef<Int> values) {
  auto tensor = buffer.getDefiningOp<tile::TensorOp>();
  if (!tensor) {
    Int base = sharedBase(buffer);
    return {{}, base + sharedOffset(sharedLayoutOf(buffer), values, true), {}};
  }
  unsigned bits = offsetBitsOf(tensor, facts_);
  Address address{valueOf(tensor.getPointer())};
  Int offset(builder_, 0, bits);
  for (auto [axis, index, value] : llvm::enumerate(indices, values)) {
    offset = offset + value.resize(bits) * intOf(tensor.getStrides()[axis]).resize(bits);
    if (!needsGuard(tensor, axis, index, facts_) || (iteration_.loop && iteration_.loop->hasAttr(interiorAttr)))
      continue;
    // As unsigned, a negative index is larger than any size.
    Int size = intOf(tensor.getSizes()[axis]);
    if (facts_.rangeOf(tensor.getSizes()[axis]).isWithin(0, INT32_MAX))
      size = size.resize(32);
    address.inBounds = ir::createAnd(builder_, address.inBounds, value.compare(arith::CmpIPredicate::ult, size));
  }
  address.offset = offset * bytesOf(tensor.getType().getDType());
  return address;
}

Int Lowering::slotOf(const layout::Layout &layout, ArrayRef<Int> element) {
  Int slot = number(0);
  for (auto [axis, coordinate] : llvm::zip_equal(layout.axes(), element)) {
    int64_t weight = 1;
    for (const layout::Digit &digit : axis.digits) {
      if (!digit.isThread()) {
        Int value = coordinate.resize(32) / weight;
        slot = slot + (&digit == &axis.digits.back() ? value : value % digit.extent) * digit.stride;
      }
      weight *= digit.extent;
    }
  }
  return slot;
}

Value Lowering::inThreadZero(Value index) {
  const Iteration &shared = iteration_.outer ? *iteration_.outer : iteration_;
  auto isVariable = [&](Value value) {
    return isa<BlockArgument>(value) && value.getParentBlock()->getParentOp() == shared.loop;
  };
  if (isVariable(index))
    return shared.slotCoordinates[cast<BlockArgument>(index).getArgNumber()];
  if (index.getDefiningOp<tile::ThreadIdOp>())
    return number(threads_.first);
  if (!facts::dependsOn(index, [&](Value part) { return isVariable(part) || part.getDefiningOp<tile::ThreadIdOp>(); }))
    return valueOf(index);
  Operation *op = index.getDefiningOp();
  SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), [&](Value part) { return inThreadZero(part); });
  // Layout checks accept a floormod only of operands that are not negative.
  if (isa<tile::FloorModOp>(op))
    return Int(builder_, operands[0]) % Int(builder_, operands[1]);
  Operation *twin = builder_.clone(*op);
  twin->setOperands(operands);
  return twin->getResult(0);
}

/// All threads use one slot for an axis that they share, so thread 0's index gives it, and it is a constant once the
/// loop over slots is unrolled.
Int Lowering::slotOf(Value buffer, ValueRange indices) {
  tile::AllocOp alloc = facts::allocOf(buffer);
  if (!alloc.getLayoutAttr())
    return slotOf(layout::Layout::replicated(alloc.getType().getShape(), 1), intsOf(indices));
  const layout::Layout &layout = alloc.getLayoutAttr().getValue();
  if (iteration_.slot && iteration_.loop.getLayoutAttr() == alloc.getLayoutAttr() &&
      llvm::equal(indices, iteration_.loop.getBody()->getArguments()))
    return {builder_, iteration_.slot};
  Ints element;
  for (auto [axis, index] : llvm::zip_equal(layout.axes(), indices))
    element.emplace_back(builder_, facts::hasThreadDigits(axis) ? inThreadZero(index) : valueOf(index));
  return slotOf(layout, element);
}

Value Lowering::loadElement(const Address &address, Type type) {
  return ir::createOrZero(builder_, address.inBounds, type, [&]() -> Value {
    return thread::LoadOp::create(builder_, type, address.pointer, address.offset);
  });
}

void Lowering::storeElement(const Address &address, Value value) {
  ir::createIf(builder_, ir::createAnd(builder_, address.inBounds, iteration_.mayStore),
               [&] { thread::StoreOp::create(builder_, value, address.pointer, address.offset); });
}

void Lowering::lowerLoad(tile::LoadOp load) {
  Value value;
  if (Value staged = iteration_.staged.lookup(load))
    value = thread::GetOp::create(builder_, load.getType(), staged,
                                  placeInStaged(builder_, load, Int(builder_, iteration_.inGroup)));
  else if (isInRegisters(load.getBuffer()))
    value = thread::GetOp::create(builder_, load.getType(), arrayOf(load.getBuffer()),
                                  slotOf(load.getBuffer(), load.getIndices()));
  else
    value = loadElement(addressOf(load.getBuffer(), load.getIndices(), intsOf(load.getIndices())), load.getType());
  mapping_.map(load.getResult(), value);
}

void Lowering::lowerStore(tile::StoreOp store) {
  Value value = valueOf(store.getValue());
  if (Value staged = iteration_.staged.lookup(store))
    thread::SetOp::create(builder_, value, staged, iteration_.inGroup);
  else if (isInRegisters(store.getBuffer()))
    thread::SetOp::create(builder_, value, arrayOf(store.getBuffer()), slotOf(store.getBuffer(), store.getIndices()));
  else
    storeElement(addressOf(store.getBuffer(), store.getIndices(), intsOf(store.getIndices())), value);
}

/// An iteration counts once, however many threads run it.
void Lowering::lowerAccumulate(tile::AccumulateOp update) {
  Value partials = update.getBuffer();
  ir::createIf(builder_, update->getParentOfType<tile::ParallelOp>() ? iteration_.mayStore : thread().equals(0), [&] {
    Int slot = slotOf(partials, update.getIndices());
    Value old = thread::GetOp::create(builder_, update.getValue().getType(), arrayOf(partials), slot);
    Value value = ir::createCombine(builder_, update.getLoc(), update.getCombiner(),
                                    tile::bufferTypeOf(partials).getDType(), old, valueOf(update.getValue()));
    thread::SetOp::create(builder_, value, arrayOf(partials), slot);
  });
}

void Lowering::lowerAtomic(tile::AtomicOp atomic) {
  if (Value staged = iteration_.staged.lookup(atomic))
    return (void)thread::SetOp::create(builder_, valueOf(atomic.getValue()), staged, iteration_.inGroup);
  Address address = addressOf(atomic.getBuffer(), atomic.getIndices(), intsOf(atomic.getIndices()));
  Value happens = ir::createAnd(builder_, address.inBounds, iteration_.mayStore);
  mapping_.map(atomic.getResult(), ir::createOrZero(builder_, happens, atomic.getType(), [&]() -> Value {
                 return thread::AtomicOp::create(builder_, atomic.getType(), atomic.getCombiner(),
                                                 valueOf(atomic.getValue()), address.pointer, address.offset,
                                                 isUnsigned(atomic.getBuffer().getType().getDType()));
               }));
}

} // namespace tw::passes
