// The thread dialect as calls to the device headers.
#include "cuda/PrintThread.h"
#include "ir/KernelHints.h"
#include "ir/ScheduleHints.h"

#include "ir/Scalars.h"

using namespace mlir;

namespace tw::cuda {
namespace {

class InstructionPrinter : public ThreadPrinter {
public:
  using ThreadPrinter::ThreadPrinter;

  std::string printValueOrAccess(Operation *op) {
    return TypeSwitch<Operation *, std::string>(op)
        .Case([&](thread::ThreadIdOp) {
          return format("tw::threadIndex<{0}>()", op->getParentOfType<thread::KernelOp>().getThreads());
        })
        .Case([&](thread::BlockIdOp block) { return format("int(blockIdx.{0})", "xyz"[block.getAxis()]); })
        .Case([&](thread::BlockCountOp) { return "int(gridDim.x)"; })
        .Case([&](thread::SharedBaseOp) {
          // In a cluster, the bits above these hold the block's rank.
          return isInCluster(op) ? "int(tw::sharedAddress(0) & 0xffffff)" : "int(tw::sharedAddress(0))";
        })
        .Case([&](thread::GetOp get) {
          if (get->hasAttr(thread::wholeWordAttr))
            return from("packed", format("packed::wordAround<{0}>({1})", get.getArray().getType().getSize(),
                                         list(get->getOperands())));
          return element(get.getArray(), get.getIndex());
        })
        .Case([&](thread::SetOp set) { return element(set.getArray(), set.getIndex()) + " = " + text(set.getValue()); })
        .Case([&](thread::ConvertPairOp pair) {
          return format("tw::narrowPair({0}, {1})", start(pair.getDest(), pair.getDestIndex()),
                        start(pair.getSource(), pair.getSourceIndex()));
        })
        .Case([&](thread::LoadOp load) { return place(load, load.getType()); })
        .Case([&](thread::StoreOp store) {
          return place(store, store.getValue().getType()) + " = " + text(store.getValue());
        })
        .Case([&](thread::LoadVectorOp load) { return vector("load", load); })
        .Case([&](thread::StoreVectorOp store) { return vector("store", store); })
        .Case([&](thread::CpAsyncOp copy) {
          return from("cp_async", format("cpAsync<{0}>({1}, {2}, {3})", copy.getBytes(), text(copy.getSharedOffset()),
                                         address(copy), text(copy.getValid())));
        })
        .Default([&](Operation *) { return printSynchronization(op); });
  }

private:
  std::string element(Value array, Value index) const { return text(array) + "[" + text(index) + "]"; }
  std::string start(Value array, Value index) const { return "&" + element(array, index); }

  template <typename Op>
  std::string place(Op op, Type type) {
    return format("tw::at<{0}>({1})", prelude_.typeName(type), address(op));
  }

  template <typename Op>
  std::string vector(StringRef direction, Op op) {
    int64_t bytes = op.getCount() * bytesOf(ir::dtypeOf(op.getArray().getType().getElementType()));
    return from("vector",
                format("{0}Vector<{1}>({2}, {3})", direction, bytes, start(op.getArray(), op.getIndex()), address(op)));
  }

  std::string queueCall(StringRef verb, tile::Queue queue, const std::string &arguments) {
    constexpr std::array<std::pair<StringRef, StringRef>, 3> queues = {
        {{"cp_async", "Copies"}, {"tma", "Stores"}, {"wgmma", "Gemms"}}};
    auto [header, noun] = queues[static_cast<size_t>(queue)];
    return from(header, (verb + noun + arguments + "()").str());
  }

  std::string printSynchronization(Operation *op) {
    return TypeSwitch<Operation *, std::string>(op)
        .Case([&](thread::BarrierOp barrier) {
          return from("barrier", format("barrier<{0}, {1}>()", barrier.getId(), barrier.getCount()));
        })
        .Case([&](thread::SyncWarpOp) { return "__syncwarp(" + list(op->getOperands()) + ")"; })
        .Case([&](thread::ShuffleOp shuffle) {
          return from("warp", format("shuffle<tw::Shuffle::{0}>({1})", tile::stringifyShuffleKind(shuffle.getKind()),
                                     list(op->getOperands())));
        })
        .Case([&](thread::CommitOp commit) { return queueCall("commit", commit.getQueue(), ""); })
        .Case([&](thread::WaitOp wait) {
          if (wait->hasAttr(tile::afterWorkAttr))
            return from("wgmma", format("waitGemmsAfterWork<{0}>()", wait.getPending()));
          return queueCall("wait", wait.getQueue(),
                           format("<{0}{1}>", wait.getPending(), wait.getLanded() ? ", true" : ""));
        })
        .Case([&](thread::ElectOp) { return from("roles", "elect()"); })
        .Case([&](thread::FenceProxyOp) { return from("roles", "fenceProxy()"); })
        .Case([&](thread::MbarrierInitOp init) {
          return from("roles", format("mbarrierInit({0}, {1})", text(init.getOffset()), init.getArrivals()));
        })
        .Case([&](thread::MbarrierArriveOp arrive) {
          if (arrive->hasAttr(thread::atPeerAttr))
            return from("cluster", format("releaseToPeer({0})", text(arrive.getOffset())));
          std::optional<uint64_t> bytes = arrive.getExpectBytes();
          return from("roles", bytes ? format("mbarrierArriveExpecting({0}, {1})", text(arrive.getOffset()), *bytes)
                                     : format("mbarrierArrive({0})", text(arrive.getOffset())));
        })
        .Case([&](thread::SetMaxRegistersOp set) {
          return from("roles", format("setMaxRegisters<{0}, {1}>()", set.getCount(), set.getIncrease()));
        })
        .Default([&](Operation *) { return printMatrix(op); });
  }

  std::string printMatrix(Operation *op) {
    auto metadata = [&](auto mma) { return mma.getMetadata() ? ", " + text(mma.getMetadata()) : ""; };
    return TypeSwitch<Operation *, std::string>(op)
        .Case<thread::LdMatrixOp, thread::StMatrixOp>([&](auto move) {
          return format("{0}({1}, {2})",
                        defineMatrixMove(prelude_, isa<thread::StMatrixOp>(op),
                                         move.getArray().getType().getElementType(), static_cast<int>(move.getCount()),
                                         move.getTranspose()),
                        start(move.getArray(), move.getIndex()), text(move.getSharedOffset()));
        })
        .Case([&](thread::MmaOp mma) {
          return format("{0}({1}, {2}, {3}{4})", defineMma(prelude_, mma), start(mma.getC(), mma.getCIndex()),
                        start(mma.getA(), mma.getAIndex()), start(mma.getB(), mma.getBIndex()), metadata(mma));
        })
        .Case([&](thread::WgmmaOp mma) {
          return format("{0}({1}, {2}, {3}, {4}{5})", defineWgmma(prelude_, mma), start(mma.getC(), mma.getCIndex()),
                        mma.getA() ? start(mma.getA(), mma.getAIndex()) : text(mma.getADescriptor()),
                        text(mma.getBDescriptor()), text(mma.getAccumulate()), metadata(mma));
        })
        .Case([&](thread::WgmmaFenceOp) { return from("wgmma", "wgmmaFence()"); })
        .Case([&](thread::PinOp pin) {
          return definePin(prelude_, pin.getArray().getType()) + "(" + text(pin.getArray()) + ")";
        })
        .Default([&](Operation *) { return op->getName().getStringRef().str() + "()"; });
  }
};

} // namespace

Expression printInstruction(Operation *op, Operands operands, Prelude &prelude) {
  InstructionPrinter printer(operands, prelude);
  for (auto family : {&ThreadPrinter::printAtomic, &ThreadPrinter::printBulkCopy, &ThreadPrinter::printGroupOp,
                      &ThreadPrinter::printForeign})
    if (std::optional<std::string> text = (printer.*family)(op))
      return {std::move(*text)};
  return {printer.printValueOrAccess(op)};
}

} // namespace tw::cuda
