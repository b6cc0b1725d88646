#include "analysis/sim/Translate.h"
#include "analysis/sim/TranslateMatrix.h"
#include "ir/Blackwell.h"
#include "ir/KernelHints.h"
#include "ir/Probe.h"
#include "ir/Scalars.h"
#include "ir/SharedMap.h"
#include "ir/Thread.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::sim {
namespace {

using namespace threads;

static_assert(tile::getMaxEnumValForQueue() == static_cast<unsigned>(Queue::Gemms));

unsigned positionOf(Value argument) { return cast<BlockArgument>(argument).getArgNumber(); }

std::vector<PlacedBuffer> buffersOf(thread::KernelOp kernel) {
  std::vector<PlacedBuffer> buffers;
  for (auto entry : thread::sharedMapOf(kernel).getAsRange<ArrayAttr>()) {
    auto numbers = [&](int field) { return cast<DenseI64ArrayAttr>(entry[field]).asArrayRef(); };
    ArrayRef<int64_t> place = numbers(2);
    buffers.push_back(
        {cast<StringAttr>(entry[0]).str(), numbers(1), place[0], place[1], place[2], place[3], place[4], numbers(3)});
  }
  return buffers;
}

class ThreadTranslator : public ThreadMatrixTranslator {
public:
  ThreadKernel translateKernel(thread::KernelOp kernel) {
    declareArguments(*kernel.getBody());
    Routine routine = finish(kernel);
    return {std::move(routine),
            {static_cast<int>(kernel.getThreads()), static_cast<int>(kernel.getMinBlocks()),
             static_cast<int64_t>(kernel.getSharedBytes()), std::move(arrays_), acquires_, buffersOf(kernel)}};
  }

private:
  using Converter = TypeSwitch<Operation *, std::optional<threads::Op>>;

  bool translateDialectOp(Operation *op) override {
    if (op->hasAttr(thread::wholeWordAttr)) {
      translateWholeWord(cast<thread::GetOp>(op));
      return true;
    }
    if (std::optional<MatrixOp> converted = convertMatrix(op)) {
      emit(op, Op(*converted));
      return true;
    }
    if (std::optional<BlackwellOp> converted = convertBlackwell(op)) {
      emit(op, Op(std::move(*converted)));
      return true;
    }
    for (auto convert : {&ThreadTranslator::convertMemory, &ThreadTranslator::convertSync}) {
      if (std::optional<Op> converted = (this->*convert)(op)) {
        emit(op, std::move(*converted));
        return true;
      }
    }
    bool isKnown = true;
    TypeSwitch<Operation *>(op)
        .Case<thread::PinOp, thread::PrefetchMapOp, blackwell::OutlineOp>([](auto) {})
        .Case([&](thread::AddressOp address) { translateAddress(address); })
        .Case([&](thread::ConvertPairOp pair) { translatePair(pair); })
        .Case([&](thread::SharedBaseOp base) { alias(base, constant(sharedBase)); })
        .Default([&](Operation *) { isKnown = false; });
    return isKnown;
  }

  std::optional<Op> convertMemory(Operation *op) {
    return Converter(op)
        .Case([&](thread::ArrayOp array) { return declareArray(array); })
        .Case([&](thread::GetOp get) { return Get{define(get), slotOf(get)}; })
        .Case([&](thread::SetOp set) { return Set{use(set.getValue()), slotOf(set)}; })
        .Case([&](thread::LoadOp load) { return Load{define(load), ir::dtypeOf(load.getType()), addressOf(load)}; })
        .Case([&](thread::StoreOp store) {
          return Store{use(store.getValue()), ir::dtypeOf(store.getValue().getType()), addressOf(store)};
        })
        .Case<thread::LoadVectorOp, thread::StoreVectorOp>([&](auto move) {
          return MoveVector{isa<thread::StoreVectorOp>(op), slotOf(move), addressOf(move), move.getCount()};
        })
        .Case([&](thread::AddVectorOp add) { return AddVector{slotOf(add), addressOf(add), add.getCount()}; })
        .Case([&](thread::AtomicOp atomic) { return convertAtomic(atomic); })
        .Case([&](thread::StorePeerOp store) {
          return StorePeer{use(store.getValue()), ir::dtypeOf(store.getValue().getType()), use(store.getOffset()),
                           use(store.getRank())};
        })
        .Case([&](thread::CpAsyncOp copy) {
          return CpAsync{use(copy.getSharedOffset()), addressOf(copy), use(copy.getValid()), copy.getBytes()};
        })
        .Case([&](probe::ClockOp clock) { return ReadClock{define(clock)}; })
        .Case([&](probe::RecordOp record) {
          return Record{use(record.getCondition()), addressOf(record), use(record.getWords())};
        })
        .Case([&](thread::TmaLoadOp load) { return loadOf(load, boxOf(load)); })
        .Case([&](thread::BulkLoadOp load) { return loadOf(load, runOf(load)); })
        .Case([&](thread::TmaStoreOp store) {
          return Tma{boxOf(store), use(store.getSharedOffset()), std::nullopt, 0, convertCombiner(store.getCombiner())};
        })
        .Case([&](thread::BulkStoreOp store) { return Tma{runOf(store), use(store.getSharedOffset())}; })
        .Default([](Operation *) { return std::nullopt; });
  }

  std::optional<Op> convertSync(Operation *op) {
    return Converter(op)
        .Case([](thread::CommitOp commit) { return Commit{static_cast<Queue>(commit.getQueue())}; })
        .Case([](thread::WaitOp wait) { return Wait{static_cast<Queue>(wait.getQueue()), wait.getPending()}; })
        .Case([](thread::FenceProxyOp) { return FenceProxy{}; })
        .Case([&](thread::MbarrierInitOp init) { return MbarrierInit{use(init.getOffset()), init.getArrivals()}; })
        .Case([&](thread::MbarrierArriveOp arrive) {
          return MbarrierSignal{common::Signal::ArriveExpect, use(arrive.getOffset()),
                                constant(arrive.getExpectBytes().value_or(0)), rankOf(arrive)};
        })
        .Case([&](thread::MbarrierSignalOp signal) {
          return MbarrierSignal{static_cast<common::Signal>(signal.getKind()), use(signal.getOffset()),
                                signal.getBytes() ? use(signal.getBytes()) : constant(0),
                                signal.getRank() ? use(signal.getRank()) : clusterRankRegister};
        })
        .Case([&](thread::MbarrierWaitOp wait) { return MbarrierWait{use(wait.getOffset()), use(wait.getParity())}; })
        .Case([](thread::SetMaxRegistersOp set) { return SetMaxRegisters{set.getCount(), set.getIncrease()}; })
        .Default([](Operation *) { return std::nullopt; });
  }

  Declare declareArray(thread::ArrayOp array) {
    int number = numbers_[array] = static_cast<int>(arrays_.size());
    arrays_.push_back({array.getName().str(), ir::dtypeOf(array.getType().getElementType()), array.getType().getSize(),
                       feedsWgmma(array), array->hasAttr(probe::stateAttr)});
    return {number};
  }

  template <typename Access>
  Address addressOf(Access access) const {
    Value pointer = access.getPointer();
    return {pointer ? std::optional(use(pointer)) : std::nullopt, use(access.getOffset())};
  }

  template <typename Access>
  Tma::Box boxOf(Access access) const {
    return {positionOf(access.getMap()), use(access.getCoordinates())};
  }

  template <typename Access>
  Tma::Run runOf(Access access) const {
    return {addressOf(access), access.getBytes()};
  }

  template <typename Access>
  Tma loadOf(Access load, std::variant<Tma::Box, Tma::Run> source) const {
    return {std::move(source),   use(load.getSharedOffset()), use(load.getBarrierOffset()),
            load.getMulticast(), Combiner::Replace,           load->hasAttr(blackwell::toLeaderAttr)};
  }

  Atomic convertAtomic(thread::AtomicOp atomic) {
    auto [acquires, releases] = convertOrder(atomic.getOrder(), atomic.getCombiner());
    acquires_ |= acquires;
    return {define(atomic),
            convertCombiner(atomic.getCombiner()),
            use(atomic.getValue()),
            dtypeOf(atomic.getType(), atomic.getIsUnsigned()),
            addressOf(atomic),
            acquires,
            releases};
  }

  void translateAddress(thread::AddressOp address) {
    Value base = address.getBase();
    Register start = base && isa<tile::PointerType>(base.getType())
                         ? use(base)
                         : constant(base ? privateWindow : sharedWindow + sharedBase);
    emit(address, Compute{findLaneFunction("arith.addi"),
                          define(address),
                          {start, use(address.getOffset()), start},
                          DType::Int64,
                          DType::Int64});
  }

  Register rankOf(thread::MbarrierArriveOp arrive) {
    if (!arrive->hasAttr(thread::atPeerAttr))
      return clusterRankRegister;
    Register rank = allocate();
    emit(arrive, Compute{findLaneFunction("arith.xori"),
                         rank,
                         {clusterRankRegister, constant(1), constant(1)},
                         DType::Int32,
                         DType::Int32});
    return rank;
  }

  void translateWholeWord(thread::GetOp get) {
    Register word = define(get);
    Register byte = allocate();
    emit(get, Op(Get{byte, slotOf(get)}));
    emit(get, Compute{findLaneFunction("byte among others"),
                      word,
                      {byte, use(get.getIndex()), byte},
                      DType::Int32,
                      DType::Int32});
  }

  void translatePair(thread::ConvertPairOp pair) {
    DType narrow = ir::dtypeOf(pair.getDest().getType().getElementType());
    for (Bits step : {0, 1}) {
      auto slotIn = [&](Value array, Value first) {
        Register index = allocate();
        emit(pair, Compute{findLaneFunction("arith.addi"),
                           index,
                           {use(first), constant(step), use(first)},
                           DType::Int32,
                           DType::Int32});
        return Slot{numbers_.at(array), index};
      };
      Register wide = allocate();
      Register result = allocate();
      emit(pair, Op(Get{wide, slotIn(pair.getSource(), pair.getSourceIndex())}));
      emit(pair, Compute{findLaneFunction("arith.truncf"),
                         result,
                         {wide, wide, wide},
                         ir::dtypeOf(pair.getSource().getType().getElementType()),
                         narrow});
      emit(pair, Op(Set{result, slotIn(pair.getDest(), pair.getDestIndex())}));
    }
  }

  std::vector<Array> arrays_;
  bool acquires_ = false;
};

} // namespace

std::optional<ThreadKernel> translateKernel(const ir::Program &threadProgram, StringRef name) {
  for (auto kernel : threadProgram.module().getOps<thread::KernelOp>())
    if (kernel.getName() == name)
      return ThreadTranslator().translateKernel(kernel);
  return std::nullopt;
}

} // namespace tw::sim
