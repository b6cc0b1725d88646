// Brings the work on tensor memory into the forms that the later passes take, before fragments are given to roles.
#include "ir/Scalars.h"
#include "ir/Thread.h"
#include "passes/Rewrite.h"
#include "passes/blackwell/Fragments.h"
#include "passes/blackwell/Gaps.h"
#include "passes/blackwell/Passes.h"
#include "passes/blackwell/Promote.h"
#include "passes/blackwell/Tmem.h"

using namespace mlir;

namespace tw::passes {
namespace {

void checkUses(tile::LaunchOp launch, PassContext &context) {
  for (const facts::Access &access : tmemAccessesOf(launch))
    if (!context.failed && !isa<tile::CopyOp, tile::FillOp, blackwell::GemmOp, blackwell::CopyScalesOp>(access.op()))
      context.fail(Code::Unsupported, access.op()->getLoc(),
                   llvm::formatv("`{0}` is in tensor memory, where only gemms, fills and copies of tiles are supported",
                                 facts::nameOf(access.operand->get())));
  if (!context.failed && !tmemAccessesOf(launch).empty() && launch.getThreads() < warpSize)
    context.fail(Code::Unsupported, launch.getLoc(),
                 "tensor memory is allocated by a whole warp, and the block has none");
  // The author of a tensor map has chosen a swizzle, which only code that indexes the tile could tell from ours.
  for (tile::TmaLoadOp load : collect<tile::TmaLoadOp>(launch))
    if (load->hasAttr(blackwell::toLeaderAttr) && !load.getAnnounces())
      for (const facts::Access &access : facts::accessesOf(launch))
        if (!context.failed && access.root == facts::rootOf(load.getDest()) && !access.indices().empty())
          context.fail(Code::Unsupported, access.op()->getLoc(), "indexing a tile that `T.tma_load_2sm` fills");
  launch.walk([&](blackwell::GemmOp gemm) {
    if (!context.failed && gemm.getPair() != isPair(launch))
      context.fail(Code::Unsupported, gemm.getLoc(), "a gemm without `use_2cta` in a kernel that has it elsewhere");
  });
}

/// The hardware gives a float16 accumulator a whole cell for each element, so a float32 one costs nothing more.
void widenAccumulators(tile::LaunchOp launch) {
  for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
    tile::AllocOp alloc = facts::allocOf(gemm.getC());
    tile::BufferType type = alloc.getType();
    bool isOperand = llvm::any_of(collect<blackwell::GemmOp>(launch),
                                  [&](blackwell::GemmOp other) { return facts::allocOf(other.getA()) == alloc; });
    if (!isInTmem(alloc) || type.getDType() != DType::Float16 || facts::hasViews(alloc) || isOperand)
      continue;
    alloc.getResult().setType(
        tile::BufferType::get(type.getContext(), type.getShape(), DType::Float32, type.getScope()));
    for (tile::FillOp fill : collect<tile::FillOp>(launch))
      if (ir::Builder builder(fill.getLoc(), fill); facts::allocOf(fill.getDest()) == alloc)
        fill.getValueMutable().set(
            ir::createCast(builder, fill.getLoc(), fill.getValue(), DType::Float16, DType::Float32));
  }
}

/// An mbarrier that only tells a gemm's own threads, at once, that it is complete is replaced by `waits`. The kernel
/// then arranges nothing by hand, and its loads may be given a producer.
void absorbWaits(tile::AllocOp barriers) {
  SmallVector<std::pair<blackwell::GemmOp, blackwell::CommitOp>> gemms;
  SmallVector<Operation *> absorbed;
  for (Operation *user : barriers->getUsers()) {
    auto commit = dyn_cast<blackwell::CommitOp>(user);
    auto gemm = dyn_cast_if_present<blackwell::GemmOp>(commit ? previousStatement(commit) : nullptr);
    if (!gemm || commit.getPair())
      continue;
    auto await = dyn_cast_if_present<tile::AwaitOp>(nextStatement(commit));
    if (await && await.getBarriers() == commit.getBarriers() && await.getIndex() == commit.getIndex())
      absorbed.push_back(await);
    else if (!gemm.getWaits())
      return;
    absorbed.push_back(commit);
    gemms.emplace_back(gemm, commit);
  }
  if (absorbed.empty() || std::cmp_not_equal(absorbed.size(), llvm::range_size(barriers->getUsers())) ||
      !llvm::all_of(*barriers.getArrivals(), [](int32_t count) { return count == 1; }))
    return;
  for (blackwell::GemmOp gemm : llvm::make_first_range(gemms))
    gemm.setWaits(true);
  for (Operation *op : absorbed)
    op->erase();
}

/// Instructions of 32 rows, and of 64 in each block of a pair, spread their columns over all the lanes.
void foldAccumulators(tile::LaunchOp launch) {
  for (blackwell::GemmOp gemm : collect<blackwell::GemmOp>(launch)) {
    tile::AllocOp alloc = facts::allocOf(gemm.getC());
    ArrayRef<int64_t> shape = alloc.getType().getShape().take_back(2);
    int64_t rows = gemm.getPair() ? tmemLanes / 2 : warpSize;
    bool hasOwnForm =
        gemm.getM() % tmemLanes == 0 || (gemm.getM() == tmemLanes / 2 && !gemm.getPair() && shape[0] == gemm.getM());
    bool hasColumns = gemm.getPair() ? shape[1] % 16 == 0 && shape[1] <= 256 : shape[1] % 64 == 0;
    if (!hasOwnForm && hasColumns && shape[0] % rows == 0 && bitsOf(alloc.getType().getDType()) == 32 &&
        !facts::hasViews(alloc))
      alloc->setAttr(blackwell::foldsAttr, Builder(gemm).getI64IntegerAttr(tmemLanes / rows));
  }
}

/// A slice of a folded accumulator is stored with the rest of its rows, which no other threads may then be using.
void checkFoldedSlices(tile::LaunchOp launch, PassContext &context) {
  SmallVector<facts::Access> moves = llvm::filter_to_vector(tmemAccessesOf(launch), [](const facts::Access &access) {
    return isa<tile::CopyOp, tile::FillOp>(access.op()) && blackwell::foldsOf(facts::allocOf(access.root)) != 1;
  });
  for (const facts::Access &slice : moves) {
    tile::RegionOp region = tile::regionOf(slice.operand->get());
    auto isRival = [&](const facts::Access &other) {
      return other.root == slice.root && (slice.writes || other.writes) &&
             ir::threadsOf(other.op()) != ir::threadsOf(slice.op());
    };
    if (region.getExtents().back() != region.getBufferType().getShape().back() && llvm::any_of(moves, isRival))
      return (void)context.fail(
          Code::Unsupported, slice.op()->getLoc(),
          llvm::formatv("`{0}` has its columns spread over the lanes, so roles cannot share them out",
                        facts::nameOf(region)));
  }
}

void splitCopyWithin(tile::CopyOp copy) {
  ir::Builder builder(copy.getLoc(), copy);
  tile::RegionOp source = tile::regionOf(copy.getSource());
  Value held = wholeOf(builder, createBuffer(builder, facts::nameOf(source) + ".held", source.getExtents(),
                                             source.getBufferType().getDType(), tile::Scope::Fragment));
  tile::CopyOp::create(builder, source, held, false);
  copy.getSourceMutable().set(held);
}

/// Leaves a copy or a fill to those of its threads that can reach its lanes.
void narrow(const facts::Access &access, PassContext &context) {
  Operation *op = access.op();
  tile::RegionOp region = tile::regionOf(access.operand->get());
  ir::ThreadRange threads = ir::threadsOf(op);
  std::optional<Spread> spread = Spread::of(region, threads);
  if (!spread) {
    StringRef name = facts::nameOf(region);
    context.fail(
        Code::Unsupported, op->getLoc(),
        Spread::of(region, {0, warpGroupSize})
            ? llvm::formatv("threads {0} to {1} hold no warp group, or part of one, whose lanes are these rows "
                            "of `{2}`",
                            threads.first, threads.end() - 1, name)
                  .str()
            : llvm::formatv("this slice of `{0}` is not made of whole warps' rows and whole instructions' columns",
                            name)
                  .str());
  } else if (spread->threads != threads) {
    OpBuilder builder(op);
    Block *body = ir::createRole(builder, op->getLoc(), spread->threads).getBody();
    op->moveBefore(body, body->end());
  }
}

void outlineRoles(tile::LaunchOp launch) {
  for (tile::RoleOp role : collect<tile::RoleOp>(launch)) {
    if (!isNamed(role) || !role.getOps<tile::RoleOp>().empty() || !role.getOps<blackwell::OutlineOp>().empty())
      continue;
    OpBuilder builder = OpBuilder::atBlockBegin(role.getBody());
    for (auto request : role.getOps<thread::SetMaxRegistersOp>())
      builder.setInsertionPointAfter(request);
    blackwell::OutlineOp::create(builder, role.getLoc());
  }
}

} // namespace

void shapeTmem(tile::LaunchOp launch, PassContext &context) {
  if (launch->getParentOfType<tile::FuncOp>().isEnabled("tl.outline_warp_spec_branches"))
    outlineRoles(launch);
  openGaps(launch, context);
  if (!context.gpu.hasTmem())
    return;
  checkUses(launch, context);
  if (context.failed)
    return;
  promoteAccumulators(launch, context);
  if (tmemAccessesOf(launch).empty())
    return;
  widenAccumulators(launch);
  foldAccumulators(launch);
  checkFoldedSlices(launch, context);
  for (tile::AllocOp alloc : collect<tile::AllocOp>(launch)) {
    if (alloc.getArrivals())
      absorbWaits(alloc);
    else if (alloc.getType().getScope() == tile::Scope::Fragment)
      relieveFragment(alloc, context);
  }
  for (tile::CopyOp copy : collect<tile::CopyOp>(launch))
    if (isInTmem(copy.getSource()) && isInTmem(copy.getDest()))
      splitCopyWithin(copy);
  for (const facts::Access &access : tmemAccessesOf(launch))
    if (!context.failed && isa<tile::CopyOp, tile::FillOp>(access.op()))
      narrow(access, context);
}

} // namespace tw::passes
