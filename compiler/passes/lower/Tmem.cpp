// Tensor memory: its allocation and addresses, moves to and from registers, and launch control.
#include "passes/lower/Lowering.h"

#include "facts/Liveness.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {
namespace {

/// An address has the lane above the column.
constexpr int64_t laneUnit = 1 << 16;

int64_t integerOf(Operation *op, StringRef name) {
  auto number = op->getAttrOfType<IntegerAttr>(name);
  return number ? number.getInt() : 0;
}

Value addressHolderOf(tile::LaunchOp launch) {
  return *llvm::find_if(launch.getOps<tile::AllocOp>(), [](Operation *op) { return op->hasAttr(attrs::tmemAddress); });
}

} // namespace

bool Lowering::hasTmem() { return launch_->hasAttr(attrs::tmemColumns); }

void Lowering::requestTmem() {
  ir::createIf(builder_, warp().equals(integerOf(launch_, blackwell::allocWarpAttr)), [&] {
    // Thread 0 has just been away, initialising barriers.
    thread::SyncWarpOp::create(builder_);
    blackwell::AllocOp::create(builder_, sharedBase(addressHolderOf(launch_)), integerOf(launch_, attrs::tmemColumns),
                               isPair(launch_));
  });
  blackwell::FenceOp::create(builder_, false);
}

void Lowering::receiveTmem() {
  blackwell::FenceOp::create(builder_, true);
  // All the columns can only start at the first, and a constant spares every role a register.
  if (integerOf(launch_, attrs::tmemColumns) == tmemColumns)
    tmemBase_ = number(0);
  else
    tmemBase_ = thread::LoadOp::create(builder_, builder_.getI32Type(), Value(), sharedBase(addressHolderOf(launch_)));
}

/// It also is the barrier that ends a kernel with clusters.
void Lowering::releaseTmem() {
  blackwell::FenceOp::create(builder_, false);
  if (plan_.threads % warpSize == 0)
    thread::SyncWarpOp::create(builder_);
  if (launch_.getCluster())
    createClusterBarrier();
  else
    thread::BarrierOp::create(builder_, 0, llvm::alignTo(plan_.threads, warpSize));
  ir::createIf(builder_, warp().equals(integerOf(launch_, blackwell::allocWarpAttr)), [&] {
    blackwell::FenceOp::create(builder_, true);
    blackwell::DeallocOp::create(builder_, tmemBase_, integerOf(launch_, attrs::tmemColumns), isPair(launch_));
  });
}

/// In lane 0, of the column that holds the region's element `[row, column]`.
Int Lowering::tmemAddressOf(Value region, Int row, Int column) {
  tile::RegionOp box = tile::regionOf(region);
  tile::BufferType type = box.getBufferType();
  blackwell::TmemShape shape(type);
  Ints element = llvm::map_to_vector<4>(box.getOffsets(), [&](Value offset) { return intOf(offset).resize(32); });
  auto slot = box.getBuffer().getDefiningOp<tile::SlotOp>();
  Int band = slot ? intOf(slot.getIndex()) : number(0);
  for (auto [index, size] : llvm::zip(element, type.getShape().drop_back(2)))
    band = band * size + index;
  auto first = static_cast<int64_t>(*facts::allocOf(region).getOffset());
  if (int64_t folds = blackwell::foldsOf(facts::allocOf(region)); folds != 1)
    return Int(builder_, tmemBase_) +
           (band * shape.rows + element.end()[-2] + row) / (tmemLanes / folds) * (shape.rowColumns / folds) +
           (element.back() + column) / folds + first;
  if (shape.rows > tmemLanes)
    band = band * llvm::divideCeilSigned(shape.rows, tmemLanes) + (element.end()[-2] + row) / tmemLanes;
  first += blackwell::overlayColumnOf(region);
  return Int(builder_, tmemBase_) + band * shape.rowColumns +
         (element.back() + column) / (32 / bitsOf(type.getDType())) + first;
}

void Lowering::lowerMove(blackwell::MoveOp move) {
  bool isLoad = isInTmem(move.getSource());
  tile::RegionOp tmem = tile::regionOf(move->getOperand(isLoad ? 0 : 1));
  tile::RegionOp registers = tile::regionOf(move->getOperand(isLoad ? 1 : 0));
  Spread spread = *Spread::of(tmem, threads_);
  int64_t rowStep = tmemLanes * spread.rowGroups / spread.folds;
  // A thread has one run of columns in each so many of the region's.
  int64_t period = spread.folds == 1 ? tmem.getExtents().back() : spread.foldedWidth;
  int64_t columns = period / spread.folds / spread.columnGroups;
  int64_t repeats = spread.repeatsFor(tmem.getExtents().back(), launch_);
  int64_t columnStep = repeats * spread.columnUnit();
  Int group = warp() / 4;
  Int firstRow = spread.rowGroups == 1 ? number(0) : group % spread.rowGroups * tmemLanes;
  Int firstColumn = spread.columnGroups == 1 ? number(0) : group / spread.rowGroups * columns;
  Int lanes = Int(builder_, warpInBlock_) % 4 * (warpSize * laneUnit);
  Value array = arrayOf(registers);
  ir::createUnrolled(builder_, llvm::divideCeilSigned(tmem.getExtents().take_back(2)[0], rowStep), [&](Int band) {
    int64_t pieces = columns / columnStep;
    int64_t runs = tmem.getExtents().back() / period;
    ir::createUnrolled(builder_, runs * pieces, [&](Int step) {
      Int start = runs == 1 ? number(0) : step / pieces * period;
      Int piece = runs == 1 ? step : step % pieces;
      Ints element = intsOf(registers.getOffsets());
      element.end()[-2] = band * rowStep;
      element.back() = element.back().resize(32) + start + piece * columnStep;
      Value index = slotOf(facts::allocOf(registers).getLayoutAttr().getValue(), element);
      Value address =
          tmemAddressOf(tmem, firstRow + band * rowStep, start + (firstColumn + piece * columnStep) * spread.folds) +
          lanes;
      if (isLoad)
        blackwell::LdOp::create(builder_, array, index, address, spread.instructionShape(), repeats);
      else
        blackwell::StOp::create(builder_, array, index, address, spread.instructionShape(), repeats);
    });
  });
  blackwell::WaitOp::create(builder_, !isLoad);
  // A fragment that is larger than the registers can fit them only if it is narrowed as it arrives.
  if (isLoad && facts::registersOf(facts::allocOf(registers)) <= maxRegistersPerThread)
    thread::PinOp::create(builder_, array);
}

void Lowering::lowerBlackwell(Operation *op) {
  TypeSwitch<Operation *>(op)
      .Case([&](blackwell::MoveOp move) { lowerMove(move); })
      .Case([&](blackwell::GemmOp gemm) { inOneThread([&] { lowerTcgen05(gemm); }); })
      .Case([&](blackwell::CopyScalesOp copy) { inOneThread([&] { lowerCopyScales(copy); }); })
      .Case([&](blackwell::TransposeScalesOp transpose) { lowerTransposeScales(transpose); })
      .Case([&](blackwell::ScaledStepOp step) { lowerScaledStep(step); })
      .Case([&](blackwell::CommitOp commit) {
        inOneThread([&] {
          blackwell::MmaCommitOp::create(builder_, barrierOffset(commit.getBarriers(), commit.getIndex()),
                                         commit.getBoth() ? 0b11 : 0, commit.getPair());
        });
      })
      .Case([&](blackwell::CancelOp cancel) {
        Value answer = addressOf(cancel.getAnswer()).offset;
        blackwell::TryCancelOp::create(builder_, answer, barrierOffset(cancel.getBarriers(), cancel.getIndex()),
                                       cancel.getMulticast());
      })
      .Case([&](blackwell::AnswerOp answer) {
        Value offset = addressOf(answer.getAnswer()).offset;
        mapping_.map(answer.getResult(),
                     blackwell::QueryCancelOp::create(builder_, builder_.getI32Type(), offset, answer.getAxisAttr()));
      })
      .Default([&](Operation *) { builder_.clone(*op, mapping_); });
}

} // namespace tw::passes
