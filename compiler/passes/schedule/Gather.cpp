#include "passes/schedule/Gather.h"

#include "passes/Contiguity.h"
#include "passes/schedule/Graph.h"
#include "passes/schedule/Schedule.h"

using namespace mlir;
using tw::layout::Digit;

namespace tw::passes {
namespace schedule {

Gather::Gather(tile::ParallelOp loop) : loop(loop) {
  if (!loop.getBody()->empty())
    store = dyn_cast<tile::StoreOp>(loop.getBody()->back());
  if (store)
    load = store.getValue().getDefiningOp<tile::LoadOp>();
}

SmallVector<tile::LoadOp> Gather::lookups() {
  return llvm::filter_to_vector(collect<tile::LoadOp>(loop), [&](tile::LoadOp other) { return other != load; });
}

SmallVector<facts::Access> Gather::uses() {
  SmallVector<facts::Access> uses = facts::accessesOf(loop->getParentOfType<tile::LaunchOp>());
  llvm::erase_if(uses,
                 [&](const facts::Access &access) { return access.root != store.getBuffer() || access.op() == store; });
  return uses;
}

SmallVector<Value> Gather::inputs() {
  SmallVector<Value> values = inputsOf(loop);
  llvm::erase(values, Value(store.getBuffer()));
  for (Operation *parent = loop->getParentOp(); isa<scf::ForOp, scf::IfOp>(parent); parent = parent->getParentOp())
    llvm::append_range(values, parent->getOperands());
  return values;
}

std::optional<layout::Layout> Gather::layout(int64_t threads) {
  constexpr int64_t lanesInLine = 8;
  constexpr int64_t mostRowsOfThread = 16;
  ArrayRef<int64_t> shape = buffer().getType().getShape();
  int64_t vector = maxVectorBytes / bytesOf(buffer().getType().getDType());
  auto lanes = static_cast<int64_t>(llvm::MinAlign(shape[1] / vector, lanesInLine));
  while (threads / lanes > shape[0] && shape[1] / vector % (2 * lanes) == 0)
    lanes *= 2;
  int64_t rows = threads / lanes;
  if (shape[1] % vector != 0 || threads % lanes != 0 || shape[0] % rows != 0 || shape[0] / rows > mostRowsOfThread ||
      shape[0] * shape[1] / vector / threads > ir::maxUnrolledSlots / 4)
    return std::nullopt;
  layout::Axis down{shape[0], {Digit::thread(rows, lanes), Digit::slot(shape[0] / rows, shape[1] / lanes)}};
  layout::Axis across{
      shape[1], {Digit::slot(vector, 1), Digit::thread(lanes, 1), Digit::slot(shape[1] / vector / lanes, vector)}};
  return layout::Layout({down, across}, threads);
}

SmallVector<Value> Gather::createTables(ir::Builder &builder, int64_t threads) {
  layout::Layout rows = layout(threads)->project(0);
  SmallVector<Value> tables;
  for (tile::LoadOp lookup : lookups()) {
    tile::AllocOp table = createBuffer(builder, facts::nameOf(lookup.getBuffer()) + ".rows", rows.shape(),
                                       lookup.getBuffer().getType().getDType(), tile::Scope::Fragment);
    table.setLayoutAttr(tile::LayoutAttr::get(builder.getContext(), rows));
    tables.push_back(table);
  }
  return tables;
}

void Gather::lookUp(ir::Builder &builder, IRMapping mapping, ValueRange tables) {
  if (tables.empty())
    return;
  tile::AllocOp first = facts::allocOf(tables.front());
  createParallel(builder, first.getType().getShape(), [&](ValueRange row) {
    mapping.map(loop.getBody()->getArgument(0), row[0]);
    for (Operation &op : *loop.getBody())
      if (&op != store &&
          llvm::none_of(op.getOperands(), [&](Value operand) { return facts::dependsOn(operand, column()); }))
        builder.clone(op, mapping);
    for (auto [lookup, table] : llvm::zip_equal(lookups(), tables))
      tile::StoreOp::create(builder, mapping.lookup(lookup.getResult()), table, row);
  }).setLayoutAttr(first.getLayoutAttr());
}

void Gather::copy(ir::Builder &builder, IRMapping mapping, ValueRange tables, Value slot, int64_t threads) {
  Value dest = tile::SlotOp::create(builder, buffer(), slot);
  Gather twin(cast<tile::ParallelOp>(builder.clone(*loop, mapping)));
  for (auto [lookup, table] : llvm::zip_equal(twin.lookups(), tables))
    lookup->setOperands({table, twin.loop.getBody()->getArgument(0)});
  twin.store.getBufferMutable().set(dest);
  twin.loop.setLayoutAttr(tile::LayoutAttr::get(builder.getContext(), *layout(threads)));
  twin.loop->setAttr(attrs::via, builder.getStringAttr(attrs::viaPrefetch));
}

} // namespace schedule
namespace {

using schedule::Gather;

bool hasForm(Gather gather, const DenseSet<Value> &written) {
  std::optional<SmallVector<int64_t, 4>> shape = gather.loop.getStaticShape();
  if (!gather.load || !shape || shape->size() != 2 || !gather.buffer() || gather.loop.getLayoutAttr() ||
      gather.load->getParentOp() != gather.loop || gather.buffer().getType().getScope() != tile::Scope::Shared ||
      gather.buffer().getType().getShape() != ArrayRef(*shape) || facts::hasViews(gather.buffer()) ||
      !llvm::equal(gather.store.getIndices(), gather.loop.getBody()->getArguments()))
    return false;
  for (Operation &op : *gather.loop.getBody()) {
    auto load = dyn_cast<tile::LoadOp>(op);
    if (!load && &op != gather.store &&
        (op.getNumRegions() != 0 || !isMemoryEffectFree(&op) || isa<tile::ThreadIdOp>(op)))
      return false;
    if (load && (load.getBuffer().getType().getScope() != tile::Scope::Global ||
                 written.contains(facts::rootOf(load.getBuffer())) ||
                 (load != gather.load && facts::dependsOn(load, gather.column()))))
      return false;
  }
  facts::Indices facts;
  return contiguityOf(facts::accessesOf(gather.load).front(), gather.column(), facts).uncutElements *
             bytesOf(gather.buffer().getType().getDType()) >=
         maxVectorBytes;
}

bool canRunAhead(Gather gather, const facts::Fills &fills) {
  Operation *parent = gather.loop->getParentOp();
  while (isa<scf::ForOp, scf::IfOp>(parent) && parent->getNumResults() == 0)
    parent = parent->getParentOp();
  scf::ForOp pipeline = pipelineAround(gather.loop);
  SmallVector<facts::Access> uses = gather.uses();
  return isa<tile::LaunchOp>(parent) && !uses.empty() && fills.sliceOf(gather.inputs()) &&
         llvm::all_of(uses, [&](const facts::Access &use) {
           Operation *statement = gather.loop->getBlock()->findAncestorOpInBlock(*use.op());
           auto gemm = dyn_cast<tile::GemmOp>(use.op());
           // Any other op might go on using the slot after its own statement.
           return statement && gather.loop->isBeforeInBlock(statement) && !use.writes &&
                  (gemm ? !gemm.getAsync() && gemm->getParentOfType<scf::ForOp>() == pipeline
                        : isa<tile::LoadOp, tile::CopyOp>(use.op()));
         });
}

bool canPrefetch(Gather gather, const facts::Fills &fills) {
  Operation *pipeline = pipelineAround(gather.loop);
  return gather.loop->getParentOp() == pipeline && llvm::none_of(*fills.sliceOf(gather.inputs()), [&](Operation *op) {
           return isa<tile::StoreOp>(op) && pipeline->isAncestor(op);
         });
}

std::string obstacleToProducer(Gather gather, tile::LaunchOp launch, const PassContext &context) {
  if (!context.gpu.hasWgmma())
    return "producers gather only on sm_90a";
  if (launch->getParentOfType<tile::FuncOp>().isEnabled("tl.disable_warp_specialized"))
    return "`tl.disable_warp_specialized` is set";
  if (context.tuning.choice("gathers") == 1)
    return "a producer is switched off";
  if (arrangesOwnThreads(launch))
    return "the kernel arranges its own threads, so no producer is added";
  if (launch.getThreads() % warpGroupSize != 0 || launch.getThreads() > 2 * warpGroupSize)
    return "only one or two warp groups leave a producer enough registers";
  return gather.layout(schedule::gatherThreads) ? "" : "the tile does not divide among a producer's threads";
}

} // namespace

tile::AllocOp schedule::tileOfComputedRows(tile::ParallelOp loop, const facts::Fills &fills) {
  Gather gather(loop);
  bool isGathered = gather.load && gather.lookups().empty() &&
                    hasForm(gather, facts::writtenRoots(loop->getParentOfType<tile::LaunchOp>())) &&
                    canRunAhead(gather, fills);
  return isGathered ? gather.buffer() : nullptr;
}

SmallVector<tile::ParallelOp> gathersOf(Operation *root, StringRef mark) {
  return llvm::filter_to_vector(collect<tile::ParallelOp>(root),
                                [&](tile::ParallelOp loop) { return loop->hasAttr(mark); });
}

void planGathers(tile::LaunchOp launch, PassContext &context) {
  if (context.ambition == Ambition::NoRoles || context.tuning.choice("gathers") == 0)
    return;
  DenseSet<Value> written = facts::writtenRoots(launch);
  std::optional<facts::Fills> fills;
  for (tile::ParallelOp loop : collect<tile::ParallelOp>(launch)) {
    Gather gather(loop);
    scf::ForOp pipeline = pipelineAround(loop);
    int64_t stages = pipeline ? context.tuning.stages.value_or(stagesOf(pipeline)) : 0;
    if (stages == 0 || !hasForm(gather, written) || !canRunAhead(gather, fills ? *fills : fills.emplace(launch)))
      continue;
    bool isComputed = gather.lookups().empty();
    if (isComputed && stages == 1)
      continue;
    std::string obstacle = obstacleToProducer(gather, launch, context);
    if (!obstacle.empty() && (stages == 1 || !gather.layout(launch.getThreads()) || !canPrefetch(gather, *fills)))
      continue;
    loop->setAttr(obstacle.empty() ? attrs::gathers : attrs::prefetches, UnitAttr::get(launch.getContext()));
    gather.buffer().setSlots(stages);
    context.hasLowerRung = true;
    context.note(Note::Kind::Loop, loop.getLoc(),
                 obstacle.empty() ? "gathered ahead by 2 producer warps" : "gathered ahead",
                 !obstacle.empty() ? obstacle
                 : isComputed      ? "its rows are no box that TMA could load"
                                   : "its rows follow from tensors that the kernel does not write");
  }
}

} // namespace tw::passes
