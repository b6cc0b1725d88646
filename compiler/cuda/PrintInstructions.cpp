// The thread dialect as calls to the device headers.
#include "cuda/PrintOps.h"

#include "ir/Scalars.h"

using namespace mlir;

namespace tw::cuda {
namespace {

class InstructionPrinter {
public:
  InstructionPrinter(Operands operands, Prelude &prelude) : operands_(operands), prelude_(prelude) {}

  std::string printValueOrAccess(Operation *op) {
    return TypeSwitch<Operation *, std::string>(op)
        .Case([&](thread::ThreadIdOp) { return "int(threadIdx.x)"; })
        .Case([&](thread::BlockIdOp block) { return format("int(blockIdx.{0})", "xyz"[block.getAxis()]); })
        .Case([&](thread::BlockCountOp) { return "int(gridDim.x)"; })
        .Case([&](thread::SharedBaseOp) { return "int(tw::sharedAddress(0))"; })
        .Case([&](thread::GetOp get) { return element(get.getArray(), get.getIndex()); })
        .Case([&](thread::SetOp set) { return element(set.getArray(), set.getIndex()) + " = " + text(set.getValue()); })
        .Case([&](thread::LoadOp load) { return place(load, load.getType()); })
        .Case([&](thread::StoreOp store) {
          return place(store, store.getValue().getType()) + " = " + text(store.getValue());
        })
        .Case([&](thread::LoadVectorOp load) { return vector("load", load); })
        .Case([&](thread::StoreVectorOp store) { return vector("store", store); })
        .Case([&](thread::AtomicOp atomic) { return printAtomic(atomic); })
        .Case([&](thread::CpAsyncOp copy) {
          return from("cp_async", format("cpAsync<{0}>({1}, {2}, {3})", copy.getBytes(), text(copy.getSharedOffset()),
                                         address(copy), text(copy.getValid())));
        })
        .Case<thread::TmaLoadOp, thread::TmaStoreOp>([&](auto copy) {
          return defineTma(prelude_, isa<thread::TmaStoreOp>(op), static_cast<int>(copy.getCoordinates().size())) +
                 "(" + list(op->getOperands()) + ")";
        })
        .Case(
            [&](thread::PrefetchMapOp prefetch) { return from("tma", "prefetchMap(" + text(prefetch.getMap()) + ")"); })
        .Default([&](Operation *) { return printSynchronization(op); });
  }

private:
  template <typename... Arguments>
  static std::string format(const char *pattern, Arguments &&...arguments) {
    return llvm::formatv(pattern, std::forward<Arguments>(arguments)...);
  }

  std::string text(Value value) const { return operands_(value).text; }
  std::string list(ValueRange values) const {
    return llvm::join(llvm::map_to_vector(values, [&](Value value) { return text(value); }), ", ");
  }
  std::string element(Value array, Value index) const { return text(array) + "[" + text(index) + "]"; }
  std::string start(Value array, Value index) const { return "&" + element(array, index); }

  std::string from(StringRef header, const std::string &call) {
    prelude_.use(header);
    return "tw::" + call;
  }

  template <typename Op>
  std::string address(Op op) const {
    return (op.getPointer() ? text(op.getPointer()) : "sharedMemory") + " + " +
           operands_(op.getOffset()).atLeast(Expression::Product);
  }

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

  std::string printAtomic(thread::AtomicOp op) {
    Type type = op.getType();
    bool isSum = op.getCombiner() == tile::Combiner::Sum;
    bool isMax = op.getCombiner() == tile::Combiner::Max;
    std::string result = prelude_.typeName(type);
    std::string stored = type.isInteger() && (op.getIsUnsigned() || isSum) ? unsignedTypeName(type) : result;
    std::string value = stored == result ? text(op.getValue()) : stored + "(" + text(op.getValue()) + ")";
    if (type.getIntOrFloatBitWidth() >= 32 && (type.isInteger() || isSum))
      return format("{0}(atomic{1}(&tw::at<{2}>({3}), {4}))", result, isSum ? "Add" : (isMax ? "Max" : "Min"), stored,
                    address(op), value);
    std::string wide = type.isInteger() ? "int" : (type.isF64() ? "double" : "float");
    std::string combined = isSum ? format("{0}(old) + {0}({1})", wide, value)
                                 : format("{2}({0}(old), {0}({1}))", wide, value, isMax ? "max" : "min");
    return result + "(" +
           from("atomic",
                format("atomicUpdate<{0}>({1}, [&]({0} old) {{ return {0}({2}); })", stored, address(op), combined)) +
           ")";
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
        .Case([&](thread::SyncWarpOp) { return "__syncwarp()"; })
        .Case([&](thread::ShuffleOp shuffle) {
          return from("warp", format("shuffle<tw::Shuffle::{0}>({1})", tile::stringifyShuffleKind(shuffle.getKind()),
                                     list(op->getOperands())));
        })
        .Case([&](thread::CommitOp commit) { return queueCall("commit", commit.getQueue(), ""); })
        .Case([&](thread::WaitOp wait) {
          return queueCall("wait", wait.getQueue(),
                           format("<{0}{1}>", wait.getPending(), wait.getLanded() ? ", true" : ""));
        })
        .Case([&](thread::ElectOp) { return from("roles", "elect()"); })
        .Case([&](thread::FenceProxyOp) { return from("roles", "fenceProxy()"); })
        .Case([&](thread::MbarrierInitOp init) {
          return from("roles", format("mbarrierInit({0}, {1})", text(init.getOffset()), init.getArrivals()));
        })
        .Case([&](thread::MbarrierArriveOp arrive) {
          std::optional<uint64_t> bytes = arrive.getExpectBytes();
          return from("roles", bytes ? format("mbarrierArriveExpecting({0}, {1})", text(arrive.getOffset()), *bytes)
                                     : format("mbarrierArrive({0})", text(arrive.getOffset())));
        })
        .Case([&](thread::MbarrierWaitOp) { return from("roles", "mbarrierWait(" + list(op->getOperands()) + ")"); })
        .Case([&](thread::SetMaxRegistersOp set) {
          return from("roles", format("setMaxRegisters<{0}, {1}>()", set.getCount(), set.getIncrease()));
        })
        .Default([&](Operation *) { return printMatrix(op); });
  }

  std::string printMatrix(Operation *op) {
    return TypeSwitch<Operation *, std::string>(op)
        .Case<thread::LdMatrixOp, thread::StMatrixOp>([&](auto move) {
          return format("{0}({1}, {2})",
                        defineMatrixMove(prelude_, isa<thread::StMatrixOp>(op),
                                         move.getArray().getType().getElementType(), static_cast<int>(move.getCount()),
                                         move.getTranspose()),
                        start(move.getArray(), move.getIndex()), text(move.getSharedOffset()));
        })
        .Case([&](thread::MmaOp mma) {
          return format("{0}({1}, {2}, {3})", defineMma(prelude_, mma), start(mma.getC(), mma.getCIndex()),
                        start(mma.getA(), mma.getAIndex()), start(mma.getB(), mma.getBIndex()));
        })
        .Case([&](thread::WgmmaOp mma) {
          return format("{0}({1}, {2}, {3}, {4})", defineWgmma(prelude_, mma), start(mma.getC(), mma.getCIndex()),
                        mma.getA() ? start(mma.getA(), mma.getAIndex()) : text(mma.getADescriptor()),
                        text(mma.getBDescriptor()), text(mma.getAccumulate()));
        })
        .Case([&](thread::WgmmaFenceOp) { return from("wgmma", "wgmmaFence()"); })
        .Case([&](thread::PinOp pin) {
          return definePin(prelude_, pin.getArray().getType()) + "(" + text(pin.getArray()) + ")";
        })
        .Default([&](Operation *) { return op->getName().getStringRef().str() + "()"; });
  }

  Operands operands_;
  Prelude &prelude_;
};

} // namespace

Expression printInstruction(Operation *op, Operands operands, Prelude &prelude) {
  return {InstructionPrinter(operands, prelude).printValueOrAccess(op)};
}

} // namespace tw::cuda
