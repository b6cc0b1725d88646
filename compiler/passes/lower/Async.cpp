// mbarriers, waits, and the copies that are not TMA's and yet end later than they start.
#include "passes/lower/Lowering.h"

#include "facts/Accesses.h"
#include "ir/KernelHints.h"
#include "ir/Scalars.h"
#include "passes/Multicast.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {

void Lowering::initializeBarriers() {
  ir::createIf(builder_, thread().equals(0), [&] {
    for (auto alloc : launch_.getOps<tile::AllocOp>())
      for (auto [index, arrivals] : llvm::enumerate(alloc.getArrivals().value_or(ArrayRef<int32_t>())))
        thread::MbarrierInitOp::create(builder_, sharedBase(alloc) + static_cast<int64_t>(index) * 8,
                                       arrivals * (alloc->hasAttr(attrs::paired) ? blocksInPair : 1));
    thread::FenceProxyOp::create(builder_);
  });
  if (hasTmem())
    requestTmem();
  if (launch_.getCluster())
    createClusterBarrier();
  else
    thread::BarrierOp::create(builder_, 0, llvm::alignTo(plan_.threads, warpSize));
  if (hasTmem())
    receiveTmem();
}

void Lowering::createClusterBarrier() {
  thread::ClusterArriveOp::create(builder_);
  thread::ClusterWaitOp::create(builder_);
}

void Lowering::lowerArrive(tile::ArriveOp arrive) {
  Value offset = barrierOffset(arrive.getBarriers(), arrive.getIndex());
  auto create = [&] { return thread::MbarrierArriveOp::create(builder_, offset, arrive.getExpectBytesAttr()); };
  if (arrive.getExpectBytes())
    return (void)create();
  thread::SyncWarpOp::create(builder_);
  ir::createIf(builder_, (thread() % warpSize).equals(0), [&] {
    create();
    if (facts::allocOf(arrive.getBarriers())->hasAttr(attrs::paired))
      create()->setAttr(thread::atPeerAttr, builder_.getUnitAttr());
  });
}

void Lowering::lowerWait(tile::WaitOp wait) {
  thread::WaitOp::create(builder_, wait.getQueue(), wait.getPending(), wait.getLanded())
      ->setDiscardableAttrs(wait->getDiscardableAttrDictionary());
  for (Value region : wait.getFilled())
    if (tile::regionOf(region).getBufferType().getScope() == tile::Scope::Fragment)
      thread::PinOp::create(builder_, arrayOf(region));
}

Lowering::Address Lowering::addressOf(Value region) {
  tile::RegionOp box = tile::regionOf(region);
  return addressOf(box.getBuffer(), box.getOffsets(), intsOf(box.getOffsets()));
}

void Lowering::lowerCpAsync(tile::CpAsyncOp copy) {
  tile::RegionOp dest = tile::regionOf(copy.getDest());
  Address source = addressOf(copy.getSource());
  thread::CpAsyncOp::create(builder_, addressOf(dest).offset, source.pointer, source.offset,
                            ir::createAnd(builder_, source.inBounds, valueOf(copy.getValid())),
                            llvm::product_of(dest.getExtents(), int64_t{bytesOf(dest.getBufferType().getDType())}));
}

void Lowering::lowerPeerCopy(tile::PeerCopyOp copy) {
  tile::RegionOp source = tile::regionOf(copy.getSource());
  tile::RegionOp dest = tile::regionOf(copy.getDest());
  auto offsetOf = [&](tile::RegionOp region, Int flat) {
    Ints element = intsOf(region.getOffsets());
    for (auto [index, extent] : llvm::zip_equal(llvm::reverse(element), llvm::reverse(region.getExtents()))) {
      index = index.resize(32) + flat % extent;
      flat = flat / extent;
    }
    return addressOf(region.getBuffer(), region.getOffsets(), element).offset;
  };
  Int elements = number(llvm::product_of(dest.getExtents(), int64_t{1}));
  ir::createFor(builder_, thread(), elements, number(threads_.count), [&](Int flat) {
    Value value = loadElement({{}, offsetOf(source, flat), {}}, source.getBufferType().getValueType());
    value = ir::createCast(builder_, copy.getLoc(), value, source.getBufferType().getDType(),
                           dest.getBufferType().getDType());
    thread::StorePeerOp::create(builder_, value, offsetOf(dest, flat), valueOf(copy.getRank()));
  });
  if (!copy.getBarriers())
    return;
  createBarrier();
  ir::createIf(builder_, thread().equals(0), [&] {
    thread::MbarrierSignalOp::create(builder_, tile::Signal::Arrive, barrierOffset(copy.getBarriers(), copy.getIndex()),
                                     Value(), valueOf(copy.getRank()));
  });
}

/// Returns whether the op is one of this file's or Tma.cpp's.
bool Lowering::lowerAsync(Operation *op) {
  bool isKnown = true;
  TypeSwitch<Operation *>(op)
      .Case([&](tile::FenceOp) { thread::FenceProxyOp::create(builder_); })
      .Case([&](tile::CommitOp commit) { thread::CommitOp::create(builder_, commit.getQueue()); })
      .Case([&](tile::WaitOp wait) { lowerWait(wait); })
      .Case([&](tile::ArriveOp arrive) { lowerArrive(arrive); })
      .Case([&](tile::SignalOp signal) {
        thread::MbarrierSignalOp::create(
            builder_, signal.getKind(), barrierOffset(signal.getBarriers(), signal.getIndex()),
            mapping_.lookupOrNull(signal.getBytes()), mapping_.lookupOrNull(signal.getRank()));
      })
      .Case([&](tile::AwaitOp await) {
        thread::MbarrierWaitOp::create(builder_, barrierOffset(await.getBarriers(), await.getIndex()),
                                       valueOf(await.getParity()));
      })
      .Case([&](tile::CpAsyncOp copy) { lowerCpAsync(copy); })
      .Case([&](tile::PeerCopyOp copy) { lowerPeerCopy(copy); })
      .Case([&](tile::TmaLoadOp load) { inOneThread([&] { lowerTmaLoad(load); }); })
      .Case([&](tile::TmaStoreOp store) {
        ir::createIf(builder_,
                     op->hasAttr(attrs::byWarp) ? Value(thread::ElectOp::create(builder_)) : thread().equals(0), [&] {
                       issueTma(store, {}, 0);
                       thread::CommitOp::create(builder_, tile::Queue::Stores);
                     });
      })
      .Default([&](Operation *) { isKnown = false; });
  return isKnown;
}

} // namespace tw::passes
