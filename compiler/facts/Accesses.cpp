#include "facts/Accesses.h"

#include "facts/Indices.h"
#include "ir/Blackwell.h"
#include "ir/Overlap.h"

using namespace mlir;

namespace tw::facts {
namespace {

void appendAccesses(Operation *op, SmallVectorImpl<Access> &accesses) {
  auto add = [&](OpOperand &operand, bool reads, bool writes) {
    Value buffer = operand.get();
    if (tile::RegionOp region = tile::regionOf(buffer))
      buffer = region.getBuffer();
    accesses.push_back({&operand, rootOf(buffer), tile::bufferTypeOf(buffer).getScope(), reads, writes});
  };
  TypeSwitch<Operation *>(op)
      .Case([&](tile::LoadOp load) { add(load.getBufferMutable(), true, false); })
      .Case([&](tile::StoreOp store) { add(store.getBufferMutable(), false, true); })
      .Case([&](tile::AtomicOp atomic) {
        add(atomic.getBufferMutable(), true, atomic.getCombiner() != tile::Combiner::Keep);
      })
      .Case([&](tile::AddressOp address) { add(address.getRegionMutable(), true, true); })
      .Case([&](tile::CallOp call) {
        for (auto [argument, access] : llvm::zip(call->getOpOperands(), call.getAccesses()))
          if (tile::regionOf(argument.get()))
            add(argument, (access & 1) != 0, (access & 2) != 0);
      })
      .Case([&](tile::FillOp fill) { add(fill.getDestMutable(), false, true); })
      .Case([&](tile::AccumulateOp update) { add(update.getBufferMutable(), true, true); })
      .Case<tile::ScanOp, tile::FinalizeOp>([&](auto whole) { add(whole.getTargetMutable(), true, true); })
      .Case<tile::CopyOp, tile::TmaLoadOp, tile::TmaStoreOp, tile::CpAsyncOp, tile::PeerCopyOp, blackwell::CopyScalesOp,
            blackwell::MoveOp>([&](auto copy) {
        add(copy.getSourceMutable(), true, false);
        add(copy.getDestMutable(), false, true);
      })
      .Case([&](tile::GemmOp gemm) {
        add(gemm.getAMutable(), true, false);
        add(gemm.getBMutable(), true, false);
        add(gemm.getCMutable(), true, true);
        for (OpOperand &metadata : gemm.getMetadataMutable())
          add(metadata, true, false);
      })
      .Case<blackwell::GemmOp, blackwell::ScaledStepOp>([&](auto gemm) {
        for (OpOperand &operand : gemm->getOpOperands())
          if (tile::regionOf(operand.get()))
            add(operand, true, &operand == &gemm.getCMutable());
      })
      .Case([&](blackwell::TransposeScalesOp transpose) { add(transpose.getTargetMutable(), true, true); })
      .Case([&](blackwell::CancelOp cancel) { add(cancel.getAnswerMutable(), false, true); })
      .Case([&](blackwell::AnswerOp answer) { add(answer.getAnswerMutable(), true, false); })
      .Case([&](tile::MmaOp mma) {
        for (OpOperand &operand : mma->getOpOperands())
          add(operand, true, &operand == &mma.getCMutable());
      })
      .Case([&](tile::LdMatrixOp load) {
        add(load.getSourceMutable(), true, false);
        add(load.getDestMutable(), false, true);
      })
      .Case([&](tile::GemmFenceOp fence) {
        for (OpOperand &registers : fence.getRegistersMutable())
          add(registers, true, false);
      })
      .Case([&](tile::ReduceOp reduce) {
        add(reduce.getSourceMutable(), true, false);
        add(reduce.getDestMutable(), !reduce.getClear(), true);
        for (OpOperand &scratch : reduce.getScratchMutable())
          add(scratch, true, true);
      })
      .Case([&](tile::WaitOp wait) {
        for (OpOperand &filled : wait.getFilledMutable())
          add(filled, true, false);
      });
}

} // namespace

OperandRange Access::indices() const {
  bool isElement = isa<tile::LoadOp, tile::StoreOp, tile::AtomicOp, tile::AccumulateOp>(op());
  return op()->getOperands().drop_front(isElement ? operand->getOperandNumber() + 1 : op()->getNumOperands());
}

Value rootOf(Value memory) {
  while (isa_and_present<tile::RegionOp, tile::ViewOp, tile::SlotOp, tile::TensorOp>(memory.getDefiningOp()))
    memory = memory.getDefiningOp()->getOperand(0);
  return memory;
}

StringRef nameOf(Value memory) {
  while (isa<tile::RegionOp, tile::ViewOp, tile::SlotOp>(memory.getDefiningOp())) {
    if (auto name = memory.getDefiningOp()->getAttrOfType<StringAttr>(blackwell::nameAttr))
      return name;
    memory = memory.getDefiningOp()->getOperand(0);
  }
  if (auto tensor = memory.getDefiningOp<tile::TensorOp>())
    return tensor.getName();
  return memory.getDefiningOp<tile::AllocOp>().getName();
}

SmallVector<Access> accessesOf(Operation *op) {
  SmallVector<Access> accesses;
  op->walk([&](Operation *inner) { appendAccesses(inner, accesses); });
  return accesses;
}

DenseSet<Value> writtenRoots(Operation *op) {
  SmallVector<Access> accesses = accessesOf(op);
  auto writesTensor = [](const Access &access) { return access.writes && access.scope == tile::Scope::Global; };
  bool writesAllTensors = llvm::any_of(accesses, writesTensor) && ir::tensorsMayOverlap(op);
  DenseSet<Value> roots;
  for (const Access &access : accesses)
    if (access.writes || (writesAllTensors && access.scope == tile::Scope::Global))
      roots.insert(access.root);
  return roots;
}

bool isStartedOnTensorCores(Operation *op) {
  auto gemm = dyn_cast<blackwell::GemmOp>(op);
  return gemm ? !gemm.getWaits() : isa<blackwell::CopyScalesOp>(op);
}

bool isByWgmma(const Access &access) {
  if (isa<blackwell::GemmOp, blackwell::CopyScalesOp>(access.op()))
    return true;
  auto gemm = dyn_cast<tile::GemmOp>(access.op());
  if (auto wait = dyn_cast<tile::WaitOp>(access.op()))
    return wait.getQueue() == tile::Queue::Gemms;
  return gemm && gemm.getWgmma() && access.operand->get() != gemm.getMetadata();
}

bool hasViews(tile::AllocOp alloc) {
  return llvm::any_of(alloc->getUsers(), [&](Operation *user) {
    return isa<tile::ViewOp>(user) || (isa<tile::RegionOp>(user) && !alloc.getSwizzled() &&
                                       llvm::any_of(user->getUsers(), llvm::IsaPred<tile::AddressOp, tile::CallOp>));
  });
}

bool areDisjoint(const Access &left, const Access &right) {
  // These may go on from the element that they are given.
  if (llvm::any_of(std::array{left.op(), right.op()},
                   llvm::IsaPred<tile::AddressOp, tile::CallOp, tile::LdMatrixOp, tile::MmaOp>))
    return false;
  auto bufferOf = [](const Access &access) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    return region ? region.getBuffer() : access.operand->get();
  };
  if (bufferOf(left) != bufferOf(right))
    return false;
  Indices facts;
  auto spanOf = [&](const Access &access, size_t axis) {
    tile::RegionOp region = tile::regionOf(access.operand->get());
    Range range = facts.rangeOf(region ? region.getOffsets()[axis] : access.indices()[axis]);
    return Range{range.low,
                 std::min<int64_t>(range.high, INT64_MAX / 2) + (region ? region.getExtents()[axis] - 1 : 0)};
  };
  return llvm::any_of(llvm::seq<size_t>(tile::bufferTypeOf(bufferOf(left)).getRank()), [&](size_t axis) {
    Range first = spanOf(left, axis);
    Range second = spanOf(right, axis);
    return first.high < second.low || second.high < first.low;
  });
}

} // namespace tw::facts
