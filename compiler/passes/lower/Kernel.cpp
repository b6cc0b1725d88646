// The kernel's frame, its roles, control flow and synchronisation.
#include "passes/lower/Lowering.h"

#include "facts/Accesses.h"
#include "facts/Liveness.h"
#include "ir/Holds.h"
#include "ir/HostExpr.h"
#include "ir/KernelHints.h"
#include "ir/Scalars.h"
#include "passes/Clone.h"
#include "passes/Multicast.h"
#include "passes/Tiles.h"

using namespace mlir;
using tw::ir::Int;

namespace tw::passes {

std::string kernelNameOf(tile::LaunchOp launch) {
  auto func = launch->getParentOfType<tile::FuncOp>();
  std::string name = llvm::StringRef(func.getName()).ltrim('_').str();
  llvm::erase_if(name, [](char letter) { return !llvm::isAlnum(letter) && letter != '_'; });
  if (name.empty() || !llvm::isAlpha(name.front()))
    name.insert(0, "tile");
  auto launches = func.getOps<tile::LaunchOp>();
  auto index = std::distance(launches.begin(), llvm::find(launches, launch));
  return name + "_kernel" + (index == 0 ? "" : "_" + std::to_string(index));
}

Lowering::Lowering(tile::LaunchOp launch, PassContext &context)
    : launch_(launch), context_(context), builder_(launch.getLoc(), launch->getParentOp()) {}

void Lowering::run() {
  describeLaunch();
  createKernel();
  for (Operation &op : llvm::make_range(launch_->getBlock()->begin(), launch_->getIterator()))
    if (!isa<tile::LaunchOp>(op))
      lower(&op);
  auto roles = llvm::to_vector(launch_.getOps<tile::RoleOp>());
  if (!roles.empty() && roles[0]->hasAttr(attrs::added)) {
    for (Operation &op : *launch_.getBody())
      if (!isa<tile::RoleOp>(op))
        lower(&op);
    lowerAddedRoles(roles[0], roles[1]);
  } else {
    if (hasTmem() ||
        llvm::any_of(launch_.getOps<tile::AllocOp>(), [](tile::AllocOp alloc) { return alloc.getArrivalsAttr(); }))
      initializeBarriers();
    else if (!collect<tile::PeerCopyOp>(launch_).empty())
      createClusterBarrier();
    lowerBlock(*launch_.getBody());
    // A block's shared memory must outlive what its peers do to it.
    builder_.setLoc(launch_.getLoc());
    if (launch_.getCluster() && !hasTmem())
      createClusterBarrier();
  }
  if (hasTmem())
    releaseTmem();

  SmallVector<Attribute> names(kernel_.getArgumentNames().getValue());
  for (const launch::TensorMap &map : plan_.tensorMaps)
    names.push_back(builder_.getStringAttr(cast<StringAttr>(names[map.parameter]).getValue() + ".map"));
  kernel_.setArgumentNamesAttr(builder_.getArrayAttr(names));
  context_.variant.launches.push_back(plan_);
}

void Lowering::describeLaunch() {
  plan_.kernel = kernelNameOf(launch_) + (context_.isGeneralVariant ? "_general" : "");
  plan_.threads = launchedThreadsOf(launch_);
  plan_.sharedBytes = static_cast<int64_t>(launch_.getSharedBytes().value_or(0));
  if (std::optional<ArrayRef<int32_t>> cluster = launch_.getCluster())
    llvm::copy(*cluster, plan_.cluster.begin());
  plan_.cooperative = !collect<thread::GridSyncOp>(launch_).empty();
  for (auto [extent, value] : llvm::zip_equal(plan_.grid, launch_->getOperands())) {
    if (std::optional<launch::Expr> expr = ir::toHostExpr(value))
      extent = *expr;
    else
      context_.fail(Code::Unsupported, launch_.getLoc(), "a grid that is not integer arithmetic on sizes and scalars");
  }
  using Kind = launch::Expr::Kind;
  auto with = [](Kind kind, const launch::Expr &left, int64_t right) {
    return launch::Expr::binary(kind, left, launch::Expr::constant(right));
  };
  bool isPaired = launch_->hasAttr(attrs::paired);
  if (std::optional<uint32_t> resident = launch_.getResident()) {
    launch::Expr most = with(Kind::Mul, {Kind::SmCount}, *resident);
    plan_.grid[0] = launch::Expr::binary(
        Kind::Min, plan_.grid[0], isPaired ? with(Kind::Max, with(Kind::FloorDiv, most, blocksInPair), 1) : most);
  }
  if (isPaired)
    plan_.grid[0] = with(Kind::Mul, plan_.grid[0], blocksInPair);
}

void Lowering::createKernel() {
  auto func = launch_->getParentOfType<tile::FuncOp>();
  SmallVector<Attribute> names;
  for (auto parameter : func.getParameters().getAsRange<DictionaryAttr>()) {
    plan_.parameters.push_back(static_cast<int>(names.size()));
    names.push_back(parameter.get("name"));
  }
  kernel_ = thread::KernelOp::create(
      builder_, plan_.kernel, builder_.getArrayAttr(names), plan_.threads, launch_.getMinBlocks().value_or(1),
      plan_.sharedBytes, func.isEnabled("tl.enable_fast_math"), launch_.getClusterAttr(), launch_.getPreludeAttr(),
      func.getConfig().getAs<ArrayAttr>("tl.device_compile_flags"));
  // A block that waits for its loads and then for a reduction needs many others beside it.
  constexpr int64_t fewRegisters = 104;
  if (!launch_.getMinBlocks() && ir::holdsAny<tile::ReduceOp>(launch_) &&
      !ir::holdsAny<tile::GemmOp, tile::RoleOp>(launch_) &&
      countBlocks(launch_).value_or(INT64_MAX) > 8 * context_.gpu.smCount &&
      facts::peakBufferRegisters(launch_) <= fewRegisters)
    kernel_->setAttr(thread::manyBlocksAttr, builder_.getUnitAttr());
  if (launch_->hasAttr(attrs::paired))
    kernel_->setAttr(thread::pairedAttr, builder_.getUnitAttr());
  Block &body = kernel_.getBodyRegion().emplaceBlock();
  for (BlockArgument parameter : func.getBody()->getArguments())
    mapping_.map(parameter, body.addArgument(parameter.getType(), parameter.getLoc()));
  builder_.setInsertionPointToStart(&body);
  threads_ = ir::threadsOf(launch_);
  thread_ = threadInBlock_ = thread::ThreadIdOp::create(builder_);
  warp_ = thread() / warpSize;
  // Through a shuffle, ptxas knows that the index is uniform, and keeps descriptors in uniform registers.
  bool needsUniformWarp =
      hasTmem() || llvm::any_of(collect<tile::RoleOp>(launch_), isNamed) ||
      llvm::any_of(collect<tile::GemmOp>(launch_), [](tile::GemmOp gemm) { return gemm.getWgmma(); });
  if (needsUniformWarp)
    warp_ = thread::ShuffleOp::create(builder_, tile::ShuffleKind::Index, warp_, number(0));
  warpInBlock_ = warp_;
}

void Lowering::lowerBlock(Block &block) {
  for (Operation *op = block.empty() ? nullptr : &block.front(); op; op = op->getNextNode()) {
    if (auto role = dyn_cast<tile::RoleOp>(op))
      op = lowerRoles(role);
    else
      lower(op);
  }
}

Ints Lowering::intsOf(ValueRange values) {
  return llvm::map_to_vector<4>(values, [&](Value value) { return intOf(value); });
}

void Lowering::lowerControl(Operation *op) {
  Operation *twin = builder_.cloneWithoutRegions(*op, mapping_);
  twin->removeAttr(tile::stagesAttr);
  if (isa<scf::ForOp>(op) && ir::holdsAny<tile::AwaitOp, tile::WaitOp, tile::GemmOp>(op))
    twin->setAttr(thread::rolledAttr, builder_.getUnitAttr());
  // A register array stays in registers only if the loops that index it are unrolled.
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && loop.getStaticTripCount()) {
    constexpr uint64_t maxUnrolledTrips = 256;
    auto indexesRegisters = [&](const facts::Access &access) {
      return (access.scope == tile::Scope::Fragment || access.scope == tile::Scope::Local) &&
             llvm::any_of(access.indices(),
                          [&](Value index) { return facts::dependsOn(index, loop.getInductionVar()); });
    };
    if (loop.getStaticTripCount().value_or(APInt()).ule(maxUnrolledTrips) &&
        llvm::any_of(facts::accessesOf(op), indexesRegisters))
      twin->setAttr(tile::unrollAttr, builder_.getUnitAttr());
  }
  cloneBlocks(builder_, op, twin, mapping_, [&](Block &block) { lowerBlock(block); });
}

void Lowering::lowerFloorMod(tile::FloorModOp op) {
  Int divisor = intOf(op.getRhs());
  Int remainder(builder_, builder_.createOrFold<arith::RemSIOp>(valueOf(op.getLhs()), Value(divisor)));
  Value differs = remainder.compare(arith::CmpIPredicate::ne, divisor.like(0));
  differs = ir::createAnd(builder_, differs, (remainder ^ divisor) < 0);
  Int correction(builder_, builder_.createOrFold<arith::SelectOp>(differs, divisor, divisor.like(0)));
  mapping_.map(op.getResult(), Value(remainder + correction));
}

std::pair<Value, Value> Lowering::pointerTo(Value region) {
  tile::RegionOp box = tile::regionOf(region);
  tile::BufferType type = box.getBufferType();
  auto pointerType = tile::PointerType::get(builder_.getContext());
  if (type.getScope() == tile::Scope::Local || type.getScope() == tile::Scope::Fragment) {
    Int offset = slotOf(box.getBuffer(), box.getOffsets()) * bytesOf(type.getDType());
    return {thread::AddressOp::create(builder_, pointerType, offset, arrayOf(region)), {}};
  }
  Address address = addressOf(region);
  return {thread::AddressOp::create(builder_, pointerType, address.offset, address.pointer), address.inBounds};
}

void Lowering::lowerCall(tile::CallOp call) {
  SmallVector<Value> arguments;
  Value happens;
  for (Value argument : call.getArguments()) {
    auto [value, inBounds] = tile::regionOf(argument) ? pointerTo(argument) : std::pair(valueOf(argument), Value());
    arguments.push_back(value);
    happens = ir::createAnd(builder_, happens, inBounds);
  }
  auto create = [&] {
    return thread::CallOp::create(builder_, call.getResultTypes(), call.getPattern(), arguments, call.getDtypes())
        .getResult();
  };
  if (call.getResult())
    mapping_.map(call.getResult(), ir::createOrZero(builder_, happens, call.getResult().getType(), create));
  else
    ir::createIf(builder_, happens, create);
}

void Lowering::lower(Operation *op) {
  builder_.setLoc(op->getLoc());
  auto define = [&](Value value) { mapping_.map(op->getResult(0), value); };
  auto defineAlong = [&](unsigned axis, Value blocks) {
    define(Int(builder_, blocks) / (axis == 0 && launch_->hasAttr(attrs::paired) ? blocksInPair : 1));
  };
  TypeSwitch<Operation *>(op)
      // Views of memory are resolved where they are used.
      .Case<tile::TensorOp, tile::RegionOp, tile::ViewOp, tile::SlotOp>([](auto) {})
      .Case([&](tile::ThreadIdOp) { define(threadInBlock_); })
      .Case([&](tile::BlockIdOp block) {
        defineAlong(block.getAxis(), thread::BlockIdOp::create(builder_, block.getAxis()));
      })
      .Case([&](tile::BlockCountOp) { defineAlong(0, thread::BlockCountOp::create(builder_)); })
      .Case([&](tile::FloorModOp modulo) { lowerFloorMod(modulo); })
      .Case([&](tile::AllocOp alloc) { lowerAlloc(alloc); })
      .Case([&](tile::LoadOp load) { lowerLoad(load); })
      .Case([&](tile::StoreOp store) { lowerStore(store); })
      .Case([&](tile::AccumulateOp update) { lowerAccumulate(update); })
      .Case([&](tile::AtomicOp atomic) { lowerAtomic(atomic); })
      .Case([&](tile::ParallelOp loop) { loop.getLayoutAttr() ? lowerParallel(loop) : lowerDynamicParallel(loop); })
      .Case([&](tile::ReduceOp reduce) { lowerReduce(reduce); })
      .Case<tile::GemmOp, tile::MmaOp, tile::LdMatrixOp, tile::GemmFenceOp>([&](auto) { lowerMatrix(op); })
      .Case([&](tile::SyncOp) { createBarrier(); })
      .Case([&](tile::SyncWarpOp sync) { thread::SyncWarpOp::create(builder_, mapping_.lookupOrNull(sync.getMask())); })
      .Case([&](tile::CallOp call) { lowerCall(call); })
      .Case([&](tile::AddressOp address) {
        define(thread::PointerCastOp::create(builder_, builder_.getI64Type(), pointerTo(address.getRegion()).first));
      })
      .Case([&](tile::ShuffleOp shuffle) {
        define(thread::ShuffleOp::create(builder_, tile::ShuffleKind::Index, valueOf(shuffle.getValue()),
                                         valueOf(shuffle.getLane()), mapping_.lookupOrNull(shuffle.getMask())));
      })
      .Case<scf::ForOp, scf::IfOp, scf::WhileOp>([&](auto) { lowerControl(op); })
      .Default([&](Operation *) {
        if (isa<blackwell::BlackwellDialect>(op->getDialect()))
          lowerBlackwell(op);
        else if (!isa<tile::TileDialect>(op->getDialect()))
          builder_.clone(*op, mapping_);
        else if (!lowerAsync(op))
          context_.fail(Code::InternalError, op->getLoc(),
                        ("`" + op->getName().getStringRef() + "` was not expanded").str());
      });
}

void lowerToThread(ModuleOp module, PassContext &context) {
  for (tile::FuncOp func : collect<tile::FuncOp>(module)) {
    for (auto launch : func.getOps<tile::LaunchOp>())
      Lowering(launch, context).run();
    func.erase();
  }
}

} // namespace tw::passes
