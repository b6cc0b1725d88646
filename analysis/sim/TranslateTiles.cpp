#include "analysis/sim/Simulator.h"
#include "analysis/sim/Translate.h"
#include "analysis/sim/TranslateHolders.h"
#include "analysis/sim/TranslateMatrix.h"
#include "analysis/sim/TranslateWatches.h"
#include "ir/Blackwell.h"
#include "ir/Location.h"
#include "ir/Roles.h"
#include "ir/Thread.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tw::sim {
namespace {

using namespace tiles;

bool isInParallel(Operation *op) { return op->getParentOfType<tile::ParallelOp>() != nullptr; }

/// Whether the threads of the op's role or block must all have got there.
bool gathers(Operation *op) {
  if (auto fill = dyn_cast<tile::FillOp>(op))
    return !isPrivate(fill.getDest());
  if (auto gemm = dyn_cast<blackwell::GemmOp>(op))
    return gemm.getWaits();
  if (isa<blackwell::BlackwellDialect>(op->getDialect()))
    return false;
  return isa<tile::SyncOp>(op) || (isa<tile::AccumulateOp>(op) && !isInParallel(op)) ||
         (ir::isCollective(op) && !isa<tile::TmaLoadOp>(op));
}

class TileTranslator : public TileMatrixTranslator {
public:
  explicit TileTranslator(ArrayRef<WatchPoint> watches) : watches_(watches) { checksSteering_ = true; }

  TileLaunch translateLaunch(tile::LaunchOp launch) {
    Block &host = *launch->getBlock();
    declareArguments(host);
    for (Operation &op : llvm::make_range(host.begin(), launch->getIterator()))
      if (!isa<tile::LaunchOp>(op))
        translate(op);
    declarations_.threads = static_cast<int>(launch.getThreads());
    declarations_.grid = {use(launch.getGridX()), use(launch.getGridY()), use(launch.getGridZ())};
    if (std::optional<ArrayRef<int32_t>> cluster = launch.getCluster())
      llvm::copy(*cluster, declarations_.cluster.begin());
    Routine routine = finish(launch);
    return {std::move(routine), std::move(declarations_)};
  }

private:
  void follow(Operation *op) override {
    for (const WatchPoint &point : watches_)
      if (point.op == op)
        emit(op, Op(Look{point.watch, buffers_.lookup(point.buffer)}));
  }

  /// Blocks can wait for one another only by reading a tensor again and again.
  void noteSignals(Operation *op, Value buffer) {
    declarations_.maySignal |= tile::bufferTypeOf(buffer).getScope() == tile::Scope::Global && !op->use_empty() &&
                               (isa<tile::AtomicOp>(op) || op->getParentOfType<scf::WhileOp>());
  }

  bool translateDialectOp(Operation *op) override {
    if (!gathers(op))
      return translateAlone(op);
    Performers performers = findPerformers(op);
    if (performers.needsAll)
      emit(op, Op(Gather{crewOf(op)}));
    bool isKnown = !performers.roles.empty() || translateAlone(op);
    for (Crew role : performers.roles)
      translateAmong(op, role, [&] {
        emit(op, Op(Gather{role}));
        isKnown &= translateAlone(op);
      });
    return isKnown;
  }

  bool translateAlone(Operation *op) {
    for (auto convert : {&TileTranslator::convertAccess, &TileTranslator::convertAsync}) {
      if (std::optional<Op> converted = (this->*convert)(op)) {
        emit(op, std::move(*converted));
        return true;
      }
    }
    bool isKnown = true;
    // Asynchronous work is done when it is issued, and a reducer has only one copy. A region is read where it is used.
    TypeSwitch<Operation *>(op)
        .Case<tile::SyncOp, tile::CommitOp, tile::WaitOp, tile::FenceOp, tile::FinalizeOp, tile::RegionOp,
              thread::SetMaxRegistersOp, blackwell::FenceOp, blackwell::OutlineOp>([](auto) {})
        .Case([&](tile::TensorOp tensor) { declareTensor(tensor); })
        .Case([&](tile::AllocOp alloc) { declareAllocation(alloc); })
        .Case([&](tile::ViewOp view) {
          Buffer source = declarations_.buffers[buffers_.lookup(view.getSource())];
          if (auto name = view->getAttrOfType<StringAttr>(blackwell::nameAttr))
            source.name = name.str();
          declareDense(view,
                       {source.name, view.getType().getDType(), source.isGlobal, source.storage, {}, {}, source.slot});
        })
        .Case([&](tile::SlotOp slot) {
          Buffer buffer = declarations_.buffers[buffers_.lookup(slot.getBuffer())];
          buffer.slot = use(slot.getIndex());
          declare(slot, std::move(buffer));
        })
        .Case([&](tile::RoleOp role) {
          Crew crew{static_cast<int>(role.getFirst()), role.getSingle() ? 1 : static_cast<int>(role.getCount())};
          translateAmong(role, crew, [&] { translate(*role.getBody()); });
        })
        .Case([&](tile::ParallelOp loop) { translateParallel(loop); })
        .Default([&](Operation *) { isKnown = false; });
    return isKnown;
  }

  std::optional<Op> convertAccess(Operation *op) {
    if (std::optional<MatrixOp> gemm = convertGemm(op))
      return *gemm;
    if (std::optional<BlackwellOp> converted = convertBlackwell(op))
      return std::move(*converted);
    return TypeSwitch<Operation *, std::optional<Op>>(op)
        .Case([&](tile::LoadOp load) {
          noteSignals(load, load.getBuffer());
          return Load{define(load), elementOf(load)};
        })
        .Case([&](tile::StoreOp store) { return Store{use(store.getValue()), elementOf(store)}; })
        .Case([&](tile::AtomicOp atomic) {
          auto [acquires, releases] = convertOrder(atomic.getOrder(), atomic.getCombiner());
          declarations_.acquires |= acquires;
          noteSignals(atomic, atomic.getBuffer());
          return Atomic{define(atomic),
                        convertCombiner(atomic.getCombiner()),
                        use(atomic.getValue()),
                        elementOf(atomic),
                        acquires,
                        releases};
        })
        .Case([&](tile::AccumulateOp update) {
          return Accumulate{convertCombiner(update.getCombiner()), use(update.getValue()), elementOf(update),
                            !isInParallel(update)};
        })
        .Case([&](tile::AddressOp address) { return AddressOf{define(address), boxOf(address.getRegion()).corner}; })
        .Case([&](tile::CopyOp copy) { return copyOf(copy); })
        .Case([&](tile::FillOp fill) { return Fill{use(fill.getValue()), boxOf(fill.getDest())}; })
        .Case([&](tile::ReduceOp reduce) {
          return Reduce{convertCombiner(reduce.getCombiner()), boxOf(reduce.getSource()), boxOf(reduce.getDest()),
                        reduce.getAxis(), reduce.getClear()};
        })
        .Case([&](tile::ScanOp scan) {
          return Scan{convertCombiner(scan.getCombiner()), boxOf(scan.getTarget()), scan.getAxis(), scan.getReverse()};
        })
        .Default([](Operation *) { return std::nullopt; });
  }

  std::optional<Op> convertAsync(Operation *op) {
    return TypeSwitch<Operation *, std::optional<Op>>(op)
        .Case([&](tile::SignalOp signal) {
          return Signal{mbarrierOf(signal), signal.getKind() != tile::Signal::Expect,
                        signal.getBytes() ? use(signal.getBytes()) : constant(0),
                        signal.getRank() ? use(signal.getRank()) : clusterRankRegister};
        })
        .Case([&](tile::ArriveOp arrive) {
          return Signal{mbarrierOf(arrive), true, constant(arrive.getExpectBytes().value_or(0)), clusterRankRegister,
                        !arrive.getExpectBytes()};
        })
        .Case([&](tile::AwaitOp await) { return Await{mbarrierOf(await), use(await.getParity())}; })
        .Case([&](tile::TmaLoadOp load) {
          return TmaLoad{copyOf(load),        crewOf(load),        mbarrierOf(load),
                         load.getAnnounces(), load.getMulticast(), load->hasAttr(blackwell::toLeaderAttr)};
        })
        .Case([&](tile::TmaStoreOp store) { return TmaStore{copyOf(store), convertCombiner(store.getCombiner())}; })
        .Case([&](tile::CpAsyncOp copy) { return CpAsync{copyOf(copy), use(copy.getValid())}; })
        .Case([&](tile::PeerCopyOp copy) {
          return PeerCopy{copyOf(copy), use(copy.getRank()),
                          copy.getBarriers() ? std::optional(mbarrierOf(copy)) : std::nullopt};
        })
        .Default([](Operation *) { return std::nullopt; });
  }

  template <typename Access>
  Copy copyOf(Access access) const {
    return {boxOf(access.getSource()), boxOf(access.getDest())};
  }

  template <typename Access>
  Mbarrier mbarrierOf(Access access) const {
    return {buffers_.lookup(access.getBarriers()), use(access.getIndex())};
  }

  template <typename Access>
  Element elementOf(Access access) const {
    return {buffers_.lookup(access.getBuffer()), use(access.getIndices())};
  }

  Box boxOf(Value value) const override {
    tile::RegionOp region = tile::regionOf(value);
    return {{buffers_.lookup(region.getBuffer()), use(region.getOffsets())}, llvm::to_vector<4>(region.getExtents())};
  }

  int numberOf(Value buffer) const override { return buffers_.lookup(buffer); }

  void declare(Value value, Buffer buffer) {
    buffers_[value] = static_cast<int>(declarations_.buffers.size());
    declarations_.buffers.push_back(std::move(buffer));
  }

  void declareTensor(tile::TensorOp tensor) {
    auto pointer = static_cast<int>(use(tensor.getPointer()));
    declare(tensor, {tensor.getName().str(), tensor.getType().getDType(), true, pointer, use(tensor.getSizes()),
                     use(tensor.getStrides())});
  }

  /// Gives the buffer's size in bytes, or the largest int64 if that overflows.
  int64_t declareDense(Value value, Buffer buffer) {
    tile::BufferType type = tile::bufferTypeOf(value);
    uint64_t elements = 1;
    for (int64_t size : llvm::reverse(type.getShape())) {
      buffer.sizes.insert(buffer.sizes.begin(), constant(size));
      buffer.strideElements.insert(buffer.strideElements.begin(), constant(elements));
      elements = llvm::SaturatingMultiply<uint64_t>(elements, size);
    }
    std::optional<LanePlace> lanes = buffer.lanes = lanePlaceOf(value);
    declare(value, std::move(buffer));
    if (lanes)
      return lanes->laneBytes * tmemLanes;
    return std::min<uint64_t>(llvm::SaturatingMultiply<uint64_t>(elements, bytesOf(type.getDType())), INT64_MAX);
  }

  void declareAllocation(tile::AllocOp alloc) {
    std::string name = alloc.getName().str();
    int64_t bytes = declareDense(
        alloc, {name, alloc.getType().getDType(), false, static_cast<int>(declarations_.allocations.size())});
    declarations_.allocations.push_back({name, bytes * static_cast<int64_t>(alloc.getSlots().value_or(1)),
                                         isPrivate(alloc), alloc.getArrivals().value_or(ArrayRef<int32_t>()).vec(),
                                         findOwners(alloc)});
  }

  void translateAmong(Operation *op, Crew crew, function_ref<void()> translateBody) {
    emit(op, Fork{});
    uint32_t keep = emit(op, KeepRange{crew});
    translateBody();
    land<KeepRange>(keep);
    emit(op, Join{});
  }

  void translateParallel(tile::ParallelOp loop) {
    Deal deal{.extents = use(loop.getExtents())};
    if (findPerformers(loop).roles.empty())
      deal.shares = findShares(loop);
    for (Value index : loop.getBody()->getArguments())
      deal.indices.push_back(define(index));
    Loop described{.extents = deal.extents, .isStatic = loop.getStaticShape().has_value()};
    for (Value buffer : findContested(loop))
      described.contested.push_back(declarations_.buffers[buffers_.lookup(buffer)].storage);
    emit(loop, Op(BeginParallel{loopCount()}));
    emit(loop, Fork{});
    uint32_t top = emit(loop, std::move(deal));
    enterLoop(loop, loop.getBody()->getArguments(), std::move(described));
    translate(*loop.getBody());
    leaveLoop();
    emit(loop, Jump{top});
    land<Deal>(top);
    emit(loop, Join{});
  }

  ArrayRef<WatchPoint> watches_;
  Declarations declarations_;
  DenseMap<Value, int> buffers_;
};

} // namespace

std::vector<SourceRange> findBarriers(const ir::Program &tileProgram) {
  std::vector<SourceRange> ranges;
  tileProgram.module().walk([&](tile::SyncOp sync) { ranges.push_back(ir::originOf(sync.getLoc()).range); });
  return ranges;
}

llvm::Expected<std::vector<TileLaunch>> translateLaunches(const ir::Program &tileProgram,
                                                          MutableArrayRef<Watch> watches) {
  llvm::Expected<std::vector<WatchPoint>> points = placeWatches(tileProgram.module(), watches);
  if (!points)
    return points.takeError();
  std::vector<TileLaunch> launches;
  for (auto func : tileProgram.module().getOps<tile::FuncOp>())
    for (auto launch : func.getOps<tile::LaunchOp>())
      launches.push_back(TileTranslator(*points).translateLaunch(launch));
  return launches;
}

} // namespace tw::sim
